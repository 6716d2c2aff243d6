# SPDX-License-Identifier: Apache-2.0
"""Servers as operators set them up: each gives traces and monitors."""

import re
from pathlib import Path

import pytest

import harness
from harness import build, php, scratch, wait_until
from monitoring import watching
from recording import SHOW_ID, trace_of
from sampling import Session

PAGE = """<?php function work() { trigger_error('planted'); }
    function spin() { for ($end = hrtime(true) + 2e8; hrtime(true) < $end;); }
    work(); isset($_GET['spin']) and spin(); echo posix_geteuid();"""
NOBODY = 65534
needs_root = pytest.mark.skipif(not build.IS_ROOT, reason="needs root, to mount and change user")


def start(start_server, stack=harness.EVENT_FPM, directives="", **options):
    return start_server(stack, files={"page.php": PAGE}, directives=SHOW_ID + directives, **options)


def assert_traces_and_monitors(server, user=build.WEB_USER.pw_uid):
    with watching(server, "work") as monitor:
        replies = server.load("/page.php", 8)
        assert monitor.total() == 8
    assert {reply.text for reply in replies} == {str(user)}
    traces = [trace_of(server, reply) for reply in replies]
    assert len({trace["id"] for trace in traces}) == 8
    for trace in traces:
        assert [error["stack"] for error in trace["errors"]] == [
            ["page.php", "work", "trigger_error"]]
    assert server.api.json("/api/health")["problems"] == []


def with_mounts(script, *namespaces):
    """A launcher that runs the script in a mount namespace of its own, and then the server."""
    return ("unshare", "--mount", "--propagation=private", *namespaces,
            "sh", "-ec", f'{script}; exec "$@"', "sh")


def test_an_apr_that_prefers_sysv_memory(start_server):
    library = build.compile_library(
        Path(__file__).with_name("sysv_apr.c"), scratch.new_directory("apr") / "sysv.so",
        "-D_GNU_SOURCE", f"-I{build.apxs('APR_INCLUDEDIR')}")
    assert_traces_and_monitors(start(start_server, env={"LD_PRELOAD": library}))


def start_in_chroot(start_server, page, **options):
    php.require("fpm")
    jail = scratch.new_directory("jail")
    server = start(start_server, pool=f"chroot = {jail}\n", **options)
    docroot = jail / server.docroot.relative_to("/")
    docroot.mkdir(parents=True)
    (docroot / "page.php").write_text(page)
    server.write("page.php", "not the chroot's page")
    return server


@needs_root
def test_a_pool_in_a_chroot(start_server):
    assert_traces_and_monitors(start_in_chroot(start_server, PAGE))


@needs_root
def test_a_chrooted_worker_in_a_container_is_not_taken_for_dead(start_server):
    pids = range(int(Path("/proc/sys/kernel/pid_max").read_text()) - 10, 0, -1)
    unused = next(pid for pid in pids if not Path(f"/proc/{pid}").exists())
    server = start_in_chroot(
        start_server, "<?php usleep(1500000); trigger_error('late'); echo getmypid();", workers=1,
        fpm_launcher=with_mounts(f"echo {unused - 1} >/proc/sys/kernel/ns_last_pid",
                                 "--pid", "--kill-child", "--mount-proc"))
    try:
        reply = server.get("/page.php")
        trace = trace_of(server, reply)
    finally:
        server.php.kill()  # unshare does not pass SIGTERM on.
    assert int(reply.text) >= unused
    assert not trace["partial"] and [error["message"] for error in trace["errors"]] == ["late"]


@needs_root
@pytest.mark.parametrize("path", ["the same", "another"])
def test_containers_that_share_only_the_state_directory(start_server, path):
    php.require("fpm")
    server = start(start_server, started=False)
    state = server.state_dir
    mounts = f"mount -t tmpfs none /dev/shm; mount --bind -o ro {state} "
    if path == "the same":
        mounts += str(state)
    else:
        mounts += f"/mnt; mount -t tmpfs none {state}"
        server.configure(ini={"xprof.state_dir": "/mnt"})
    server.configure(fpm_launcher=with_mounts(
        mounts, "--net", "--ipc", "--uts", "--pid", "--kill-child", "--mount-proc"))
    server.start_httpd()
    server.start_php()
    try:
        wait_until((state / "probe.sock").exists, "the socket")
        assert_traces_and_monitors(server)
        server.restart_httpd()
        wait_until((state / "probe.sock").exists, "the new socket")
        assert_traces_and_monitors(server)
    finally:
        server.php.kill()  # unshare does not pass SIGTERM on.


@needs_root
def test_private_tmp_and_a_read_only_system(start_server):
    php.require("fpm")
    server = start(start_server, started=False)
    ours, state = server.dir.parent, server.state_dir
    sandbox = (f"mount --bind {ours} /mnt; "
               "for path in /tmp /var/tmp /dev/shm; do mount -t tmpfs none $path; done; "
               f"mkdir -p {ours}; mount --move /mnt {ours}; mount -o remount,bind,ro /")
    server.configure(launcher=with_mounts(sandbox, "--ipc"), fpm_launcher=with_mounts(
        f"{sandbox}; mount --bind -o ro {state} {state}", "--ipc"))
    server.start_httpd()
    server.start_php()
    assert_traces_and_monitors(server)


def privileges(status):
    return re.search(r"Uid:\t(.*)", status)[1].split(), int(
        re.search(r"CapPrm:\t(\w+)", status)[1], 16)


@needs_root
@pytest.mark.parametrize("capabilities", ["On", "Off"])
def test_mpm_itk(start_server, capabilities):
    php.require("mod_php")
    module = build.packaged(f"{build.apxs('LIBEXECDIR')}/mpm_itk.so")
    shipped = re.search(r"<IfModule mpm_itk.*?</IfModule>",
                        (harness.ROOT / "conf/xprof.conf").read_text(), re.S)[0]
    server = start(start_server, harness.PREFORK, f"""
        LoadModule mpm_itk_module {module}
        EnableCapabilities {capabilities}
        AssignUserID nobody nogroup
        <Location /xprof>
        {shipped}
        </Location>""")
    assert_traces_and_monitors(server, NOBODY)

    collector = Path(f"/proc/{server.collector_pid()}/status").read_text()
    assert privileges(collector) == ([str(build.WEB_USER.pw_uid)] * 4, 0)
    server.write("threads.php", """<?php echo json_encode(array_map(
        'file_get_contents', glob('/proc/self/task/*/status')));""")
    threads = server.get("/threads.php").json()
    assert len(threads) > 1
    assert all(privileges(status) == ([str(NOBODY)] * 4, 0) for status in threads)

    if capabilities == "On":
        session = Session(server, 2, event="wall")
        while server.api.json("/api/health")["session"]:
            server.get("/page.php", spin=1)
        assert session.profile().stacks("ap_run_handler", "spin")
