# SPDX-License-Identifier: Apache-2.0
"""Faults under steady load, with every feature on: no page fails, and the product recovers."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import struct
import time
import uuid
from email.utils import parsedate_to_datetime
from pathlib import Path

import pytest

import harness
from harness import php, scratch, wait_until
from harness.build import IS_ROOT, WEB_USER, compile_library
from harness.process import is_alive, send_signal, stat_fields

PAGE = """<?php
function digest($text) { usleep(500); return md5($text); }
$database = new PDO('sqlite::memory:');
@$missing++;
echo digest($database->query("SELECT 'page'")->fetchColumn());
"""
EXPECTED = (200, "71860c77c6745379b0d44304d66b6a13")  # md5sum of "page"
MONITORED = ["digest", "md5", "hook:mod_rewrite:translate_name"]
BOTH_KINDS = [harness.PREFORK, harness.EVENT_FPM]
LAYOUT_VERSION_OFFSET = 4096 + 16  # in every release: see engine/shm/segment.h


@pytest.fixture
def start_site(start_server):
    def start(stack, directives="", files=None, **options):
        server = start_server(stack, files={"page.php": PAGE, **(files or {})},
                              directives=f"XProfCallGraph 20%\n{directives}", **options)
        upload(server)
        switch_on(server)
        return server

    return start


def upload(server):
    profile = {"main()": {"ct": 1, "wt": 9}, "main()==>uploaded": {"ct": 1, "wt": 5}}
    body = json.dumps({"id": uuid.uuid4().hex, "labels": {"app": "kept"}, "profile": profile})
    reply = server.api.post("/profile", body, headers={"Content-Type": "application/json"})
    assert reply.status == 202, reply


def monitor_of(server, query):
    entry = next(entry for entry in server.api.json("/api/mon_get_all") if entry["query"] == query)
    return dict(zip(("mod", "fun", "arity"), entry["mfa"]))


def switch_on(server):
    """Monitors with captures, and a sampling session. What is on already stays on."""
    server.get("/page.php")
    for query in MONITORED:
        reply = server.api.get("/api/mon_start", query=query)
        assert reply.status in (204, 409), reply
        reply = server.api.get("/api/capture", **monitor_of(server, query), threshold=0, limit=1000)
        assert reply.status == 202, reply
    reply = server.api.get("/prof", event="wall", duration=300)
    assert reply.status in (202, 409), reply


@contextlib.contextmanager
def steady_load(server):
    with server.traffic("/page.php", pause=0.01) as traffic:
        traffic.wait_for(5)
        yield traffic
        traffic.wait_for(5)
    assert traffic.errors == []
    assert {(reply.status, reply.text) for reply in traffic.replies} == {EXPECTED}


def assert_working(server, clock_shift=0):
    """New requests are traced with their queries, calls are counted, and the upload is there."""
    path = f"/page.php?mark={uuid.uuid4().hex}"
    now = int(time.time()) + clock_shift

    def traced():
        server.get(path)
        reply = server.api.get("/api/traces", filter=f'http.url contains "{path}"', limit=1)
        return reply.status == 200 and any(
            server.api.json(f"/api/traces/{trace['id']}")["queries"]
            for trace in reply.json()["traces"])

    def counted():
        server.get(path)
        return all(any(sample["count"] for sample in
                       server.api.json("/api/data", **monitor_of(server, query), last_ts=now))
                   for query in MONITORED)

    wait_until(traced, "a new trace")
    wait_until(counted, "the monitors to count")
    server.api.json("/profile/symbol", symbol="uploaded", aggregate='{"labels": {"app": "kept"}}')


def next_collector(server, old):
    return wait_until(lambda: (pid := server.collector_pid()) != old and pid, "a new collector")


@pytest.mark.parametrize("stack", BOTH_KINDS)
def test_a_killed_collector_is_replaced(start_site, stack):
    server = start_site(stack)
    with steady_load(server):
        for _ in range(2):
            collector = server.collector_pid()
            os.kill(collector, signal.SIGKILL)
            next_collector(server, collector)
    assert server.api.json("/api/health")["collector"]["restarts"] == 2
    assert_working(server)


def test_a_stopped_collector_is_reported_and_then_replaced(start_site):
    server = start_site(harness.EVENT_FPM)
    collector = server.collector_pid()
    with steady_load(server):
        os.kill(collector, signal.SIGSTOP)
        problems = wait_until(lambda: server.api.json("/api/health")["problems"], "the report")
        assert "collector is not running" in problems[0]
        next_collector(server, collector)
    assert not is_alive(collector)
    assert_working(server)


def resources(server):
    """What httpd's parent holds, and so what every later child inherits."""
    parent = Path(f"/proc/{server.httpd.pid}")
    maps = (parent / "maps").read_text()
    return {
        "descriptors": len(os.listdir(parent / "fd")),
        "shared mappings": len(re.findall(r"^\S+ rw-s", maps, re.M)),
        "segments": server.segments(),
        "files": sorted(os.listdir(server.dir / "run")),
    }


def count_semaphores():
    return len(Path("/proc/sysvipc/sem").read_text().splitlines())


def anonymous_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_a_hundred_graceful_restarts_leak_nothing(start_site):
    server = start_site(harness.EVENT_FPM, directives="Mutex sysvsem xprof")
    semaphores = count_semaphores()
    with steady_load(server) as traffic:
        for count in range(105):
            server.graceful()
            traffic.wait_for(1)
            if count == 4:
                before, memory = resources(server), anonymous_kib(server.httpd.pid)
    assert resources(server) == before
    assert count_semaphores() - semaphores < 10  # The count is the machine's, other tests' too.
    if not harness.SANITIZED:  # ASan holds freed memory back.
        assert anonymous_kib(server.httpd.pid) - memory < 400
    assert server.api.json("/api/health")["collector"]["restarts"] == 0
    assert_working(server)

    def collectors():
        return [pid for pid in server.pids() if "collector" in name_of(pid)]

    wait_until(lambda: len(collectors()) == 1, "earlier collectors to end")


def name_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text()
    return ""


def test_mod_php_is_reloaded_by_graceful_restarts(start_site):
    server = start_site(harness.PREFORK, directives="Mutex file:${DIR}/run xprof")
    before = resources(server)
    with steady_load(server) as traffic:
        for _ in range(10):
            server.graceful()
            traffic.wait_for(2)
    assert resources(server) == before
    server.restart()
    assert_working(server)


def mapped_segments(pid):
    return re.findall(r"/dev/shm/.*", Path(f"/proc/{pid}/maps").read_text())


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_httpd_is_restarted_under_a_running_fpm(start_site, how):
    server = start_site(harness.EVENT_FPM, workers=1)
    assert_working(server)
    workers, segments = server.worker_pids(), server.segments()
    if how == "killed":
        server.httpd.kill()
    server.stop_httpd()
    assert [segment.exists() for segment in segments] == [how == "killed"]

    server.start_httpd()
    assert server.segments() == segments, "a crash's segment must be replaced, not left behind"
    switch_on(server)
    with steady_load(server):
        assert_working(server)
    assert server.worker_pids() == workers
    with contextlib.suppress(PermissionError):  # Only root may look into a worker.
        assert mapped_segments(workers[0]) == [str(segments[0])]


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_fpm_is_restarted_under_a_running_httpd(start_site, how):
    server = start_site(harness.EVENT_FPM, directives="<Proxy fcgi://localhost>\nProxySet retry=0\n"
                                                      "</Proxy>")
    with server.traffic("/page.php") as traffic:
        traffic.wait_for(10)
        if how == "killed":
            server.php.kill()
        server.restart_php()
    with steady_load(server):
        assert_working(server)


def test_the_collector_ends_with_a_killed_parent(start_site):
    server = start_site(harness.EVENT_FPM)
    collector = server.collector_pid()
    server.httpd.signal(signal.SIGKILL)
    wait_until(lambda: not is_alive(collector), "the collector to end")


@pytest.mark.parametrize("stack", BOTH_KINDS)
def test_random_bytes_in_the_segment_fail_no_page(start_site, stack):
    server = start_site(stack)
    (path,) = server.segments()
    size, chance = path.stat().st_size, random.Random(7)
    with steady_load(server) as traffic, open(path, "r+b", buffering=0) as segment:
        for _ in range(2):
            segment.seek(0)
            segment.write(chance.randbytes(size))
            traffic.wait_for(20)
    switch_on(server)
    assert_working(server)


def test_a_probe_of_another_version_stands_aside_and_is_reported(start_site):
    server = start_site(harness.EVENT_FPM)
    collector = server.collector_pid()
    # The segment is relabelled, while the collector cannot put the true label back.
    os.kill(collector, signal.SIGSTOP)
    wait_until(lambda: stat_fields(collector)[0] == "T", "the collector to stop")
    with open(server.segments()[0], "r+b", buffering=0) as segment:
        segment.seek(LAYOUT_VERSION_OFFSET)
        segment.write(b"\xff" * 4)
    server.restart_php()
    with steady_load(server):
        assert "another version" in " ".join(server.api.json("/api/health")["problems"])
    send_signal(collector, signal.SIGCONT)
    assert_working(server)


def test_the_wall_clock_may_jump(start_site):
    directory = scratch.new_directory("clock")
    shift = directory / "shift"
    shift.write_bytes(struct.pack("q", 0))
    library = compile_library(Path(__file__).with_name("shifted_clock.c"), directory / "shift.so")
    server = start_site(harness.EVENT_FPM, env={"LD_PRELOAD": library, "CLOCK_SHIFT_FILE": shift})
    with steady_load(server), open(shift, "r+b") as file:
        for seconds in (2 * 86400, -3600, 0):
            os.pwrite(file.fileno(), struct.pack("q", seconds), 0)
            date = parsedate_to_datetime(server.get("/page.php").headers["Date"])
            assert date.timestamp() - time.time() == pytest.approx(seconds, abs=600)
            assert_working(server, seconds)


@pytest.mark.parametrize("mechanism", ["pthread", "sysvsem", "fcntl:${DIR}/run"])
def test_a_worker_killed_while_it_holds_the_mutex(start_site, mechanism):
    directory = scratch.new_directory("holder", writable=True)
    directory.chmod(0o777)
    library = compile_library(Path(__file__).with_name("dying_holder.c"), directory / "holder.so",
                              "-D_GNU_SOURCE")
    server = start_site(harness.PREFORK, directives=f"Mutex {mechanism} xprof",
                        env={"LD_PRELOAD": library, "DIE_HOLDING_FILE": directory / "now"})
    with steady_load(server):
        (directory / "now").touch()
        with pytest.raises(ConnectionError):
            server.api.get("/api/mon_start", query="first")
        assert server.api.get("/api/mon_start", query="second").status == 204
    assert_working(server)


def test_a_deleted_state_directory_comes_back(start_site):
    server = start_site(harness.EVENT_FPM)
    assert_working(server)
    with steady_load(server):
        server.state_dir.rename(server.dir / "deleted")
        shutil.rmtree(server.dir / "deleted", ignore_errors=True)
        wait_until(server.state_dir.exists, "the directory")
    wait_until(lambda: server.api.json("/api/health")["dropped"]["deleted_stores"], "the report")
    upload(server)
    assert_working(server)


@pytest.mark.skipif(not IS_ROOT, reason="needs root, to run pools as other users")
@pytest.mark.parametrize("in_group", [True, False])
def test_a_pool_of_another_user_is_profiled_if_it_is_in_httpds_group(start_server, in_group):
    php.require("fpm")
    pool = php.fpm_pool("other", "${DIR}/tmp/other.sock", 1, user="nobody")
    pool += f"group = {WEB_USER.pw_gid}\n" if in_group else ""
    handler = ('<Location /other.php>\nSetHandler "proxy:unix:${DIR}/tmp/other.sock|fcgi://other"\n'
               "</Location>")
    server = start_server(harness.EVENT_FPM, files={"page.php": PAGE, "other.php": PAGE},
                          pool=pool, directives=handler)
    reply = server.get("/other.php")
    assert (reply.status, reply.text) == EXPECTED
    assert bool(server.api.json("/api/health")["probes"]) == in_group
    assert ("Add it to httpd's group" in server.logs()) != in_group

    # Both pools share the opcache that monitors patch.
    switch_on(server)
    with steady_load(server):
        assert {(reply.status, reply.text) for reply in server.load("/other.php", 50)} == {EXPECTED}


@pytest.mark.parametrize("peer, ini, start", [
    ("xdebug", {"xdebug.mode": "develop,coverage"}, "xdebug_start_code_coverage();"),
    ("tideways_xhprof", {}, "tideways_xhprof_enable();"),
    ("excimer", {}, "$excimer = new ExcimerProfiler(); $excimer->setPeriod(0.0002); "
                    "$excimer->start();"),
], ids=["xdebug", "tideways_xhprof", "excimer"])
def test_another_profiler_may_run_too(start_site, peer, ini, start):
    php.require("fpm")  # They are built for Debian's PHP.
    kind = "zend_extension" if peer == "xdebug" else "extension"
    server = start_site(harness.EVENT_FPM, files={"page.php": f"<?php {start} ?>{PAGE}"},
                        ini={kind: php.extension(peer), "xprof.observer": 1, **ini})
    with steady_load(server):
        assert_working(server)
