# SPDX-License-Identifier: Apache-2.0
"""How PHP workers get the segment, and that nobody can take it away from them."""

import contextlib
import mmap
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from harness import php, scratch, wait_until
from harness.build import IS_ROOT, WEB_USER
from harness.process import send_signal
from recording import SHOW_ID, trace_of

PAGE = "<?php function work() { trigger_error('planted'); } work(); echo 'page';"
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root, to run as other users")

# Asks for the segment as the probe does, then tries each change and prints the errors' names.
RESIZE = """
import errno, fcntl, os, socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
(file,) = socket.recv_fds(connection, 1, 1)[1]
F_SEAL_FUTURE_WRITE = 0x10
for change in (lambda: os.ftruncate(file, 0), lambda: os.ftruncate(file, 1 << 40),
               lambda: fcntl.fcntl(file, fcntl.F_ADD_SEALS, F_SEAL_FUTURE_WRITE)):
    try:
        change()
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def start(start_server, stack=harness.EVENT_FPM, **options):
    return start_server(stack, files={"page.php": PAGE}, directives=SHOW_ID, workers=1, **options)


def get_page(server):
    reply = server.get("/page.php")
    assert (reply.status, reply.text) == (200, "page")
    return reply


def assert_recorded(server, reply=None):
    trace = trace_of(server, reply or get_page(server))
    assert [error["stack"] for error in trace["errors"]] == [["page.php", "work", "trigger_error"]]


@contextlib.contextmanager
def collector_stopped(server):
    def is_stopped():
        return all(") T " in stat.read_text() for stat in Path(f"/proc/{pid}/task").glob("*/stat"))

    pid = server.collector_pid()
    send_signal(pid, signal.SIGSTOP)
    try:
        wait_until(is_stopped, "each thread to stop", interval=0.01)
        yield
    finally:
        send_signal(pid, signal.SIGCONT)


def test_the_web_user_cannot_resize_the_segment(start_server):
    server = start(start_server)
    path = server.state_dir / "probe.sock"
    wait_until(path.exists, "the socket")
    user = {"user": WEB_USER.pw_uid, "group": WEB_USER.pw_gid} if IS_ROOT else {}
    result = subprocess.run(["/usr/bin/python3", "-I", "-c", RESIZE, path], capture_output=True,
                            text=True, **user)
    assert result.stdout.split() == ["EPERM"] * 3, result
    assert_recorded(server)


def test_new_workers_record_after_all_that_has_a_name_is_removed(start_server):
    server = start(start_server)
    assert_recorded(server)
    maps = Path(f"/proc/{server.httpd.pid}/maps").read_text().splitlines()
    assert not [line for line in maps if " rw-s " in line and not line.endswith("(deleted)")]

    path = server.state_dir / "probe.sock"
    path.unlink()
    wait_until(path.exists, "the socket to be made again")
    server.state_dir.rename(server.dir / "deleted")
    shutil.rmtree(server.dir / "deleted", ignore_errors=True)
    server.restart_php()
    get_page(server)
    (worker,) = server.worker_pids()
    server.graceful()  # This makes the directory again, which would otherwise take up to 10 s.
    wait_until(path.exists, "the socket in the new directory")
    assert_recorded(server)
    assert "xprof:" not in server.log("php.log") + server.error_log().replace("[xprof:", "")
    assert server.worker_pids() == [worker]


def test_each_workers_first_request_is_recorded(start_server):
    php.require("fpm")
    server = start(start_server, pool="pm.max_requests = 1\n")
    replies = [get_page(server) for _ in range(4)]
    for reply in replies:
        assert_recorded(server, reply)
    assert len({trace_of(server, reply)["pid"] for reply in replies}) == 4


def test_a_worker_does_not_wait_for_a_stopped_collector_and_attaches_later(start_server):
    server = start(start_server, ini={"xprof.attach_wait_ms": 5})
    with collector_stopped(server):
        early = get_page(server)
        assert server.api.json("/api/health")["probes"] == []
    assert trace_of(server, early)["php"] is None
    assert_recorded(server)


def test_a_worker_waits_only_once(start_server):
    server = start(start_server, ini={"xprof.attach_wait_ms": 1500})
    with collector_stopped(server):
        replies = [get_page(server) for _ in range(4)]
    durations = [trace_of(server, reply)["duration_ms"] for reply in replies]
    assert durations[0] >= 1500 > max(durations[1:])


def test_mod_php_needs_no_collector_to_attach(start_server):
    php.require("mod_php")
    server = start_server(harness.PREFORK, files={"page.php": PAGE}, directives=SHOW_ID)
    with collector_stopped(server):
        reply = get_page(server)
    assert_recorded(server, reply)


def test_a_state_directory_with_a_long_path_has_its_socket(start_server):
    server = start(start_server, state_dir=scratch.new_directory("long") / ("d" * 200))
    wait_until((server.state_dir / "probe.sock").is_socket, "the socket")
    assert_recorded(server)


@needs_root
@pytest.mark.parametrize("is_member", [True, False])
def test_a_supplementary_group_is_enough(start_server, is_member):
    groups = f"--groups=1,{WEB_USER.pw_gid}" if is_member else "--groups=1"
    server = start(start_server, "event+cgi", started=False, fpm_launcher=(
        "sh", "-c", 'umask 0; exec "$@"', "sh",  # so that httpd may use PHP's socket
        "setpriv", "--reuid=65534", "--regid=65534", groups))
    server.start_httpd()
    server.start_php(user=None)
    assert (trace_of(server, get_page(server))["php"] is not None) == is_member
    assert ("Add it to httpd's group" in server.logs()) != is_member


def test_the_probe_in_one_pools_settings_serves_pages_and_says_why_it_is_off(start_server):
    php.require("fpm")
    server = start(start_server, probe=False,
                   pool=f"php_admin_value[extension] = {scratch.libraries() / 'xprof.so'}\n")
    server.write("calls.php", "<?php var_export(xprof_trace_id()); phpinfo(INFO_MODULES);")
    for _ in range(3):
        get_page(server)
    page = server.get("/calls.php").text
    assert page.startswith("NULL") and "Load it in php.ini" in page
    health = server.api.json("/api/health")
    (probe,), (problem,) = health["probes"], health["problems"]
    assert "php_admin_value[extension]" in probe["message"] and probe["message"] in problem
    assert server.error_log().count("Load it in php.ini") == 1


def test_overwritten_settings_are_put_back(start_server):
    server = start(start_server)
    assert_recorded(server)
    setting = bytes(server.state_dir)
    with open(server.segment(), "r+b") as file, mmap.mmap(file.fileno(), 4096) as header:
        # The magic number, the settings' hash, and a setting that leaves the hash as it was.
        for at, length in [(0, 8), (24, 8), (header.find(setting), len(setting))]:
            whole = header[at:at + length]
            assert len(whole) == length
            header[at:at + length] = b"x" * length
            wait_until(lambda: header[at:at + length] == whole, "the repair")
    server.restart_php()
    assert_recorded(server)
