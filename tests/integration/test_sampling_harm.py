# SPDX-License-Identifier: Apache-2.0
"""Sessions never harm the site, and outlast restarts and deaths."""

import os
import re
import signal
from pathlib import Path

import pytest

import harness
from harness import wait_until
from harness.process import is_asleep, open_files, steady, threads
from sampling import Session, measure, measure_pages, php, start_planted

MS = 1_000_000
# Each at its shortest interval.
EVENTS = ("cpu", "wall", "alloc", "lock", "page-faults")
STEADY = {"slept": True, "selected": 0, "timed out": True, "child": "born\n"}


def available(server):
    listed = {event["name"]: event for event in server.api.json("/prof/events")["events"]}
    return [name for name in EVENTS if not listed[name]["unavailable"]]


def test_every_event_back_to_back_under_load_and_restarts(start_server, stack):
    server = start_planted(start_server, stack, workers=4)
    server.write("static.txt", "static\n" * 20000)
    paths = [php("steady"), "/planted/naps", "/static.txt"]
    expected = {server.get(path).body for path in paths}
    assert server.json(php("steady")).items() >= STEADY.items()
    assert b'{"interrupted": 0, "child": 7}' in expected

    with server.traffic(paths, concurrency=3, pause=0.01) as traffic:
        for event in available(server):
            session = Session(server, event=event, interval=1)
            traffic.wait_for(6)
            server.graceful()
            assert session.profile().total > 0 or event == "lock"
            if event in ("wall", "lock"):
                server.graceful()
    assert not traffic.errors
    assert {reply.body for reply in traffic.replies} == expected


def test_ffi_frees_phps_memory_during_an_alloc_session(start_server):
    harness.php.require("mod_php")
    server = start_server(harness.PREFORK, ini={"extension": "ffi", "ffi.enable": 1}, files={
        "free.php": "<?php $block = FFI::new('char[100]', false); FFI::free(FFI::addr($block));"
                    "function after() { return str_repeat('x', (int) $_GET['n']); }"
                    "echo strlen(after());"})
    profile, reply = measure(server, lambda: server.get("/free.php", n=8 << 20), event="alloc")
    assert reply.text == str(8 << 20)
    assert profile.value("after") > 0


@pytest.mark.parametrize("restart", ["graceful", "restart"])
def test_a_session_keeps_its_samples_and_takes_in_new_workers(start_server, restart):
    server = start_planted(start_server, harness.PREFORK)

    def work():
        before = server.json("/planted/private")
        collector = server.collector_pid()
        getattr(server, restart)()
        wait_until(lambda: server.collector_pid() != collector, "a new collector")
        return {**before, **server.json("/planted/cpu")}

    profile, truths = measure(server, work, duration=2, interval=MS)
    # A function's error is the ticks that its thread missed at the end, whatever its length.
    for name in ("planted_private", "planted_seventy"):
        assert profile.value(name) == pytest.approx(truths[name], abs=28 * MS)
    wait_until(lambda: not (server.state_dir / "running-session").exists(), "the checkpoint to go")


def test_php_fpm_follows_httpd_to_a_new_segment_in_mid_session(start_server):
    server = start_planted(start_server, harness.EVENT_FPM, workers=1)
    Session(server, 60, event="alloc")
    server.json(php("alloc"))
    server.restart_httpd()
    profile, truths = measure_pages(server, php("cpu"), interval=MS)
    assert profile.value("Planted\\seventy") == pytest.approx(truths["Planted\\seventy"], rel=0.1)


def test_workers_join_the_successor_of_a_session_that_was_overwritten(start_server):
    server = start_planted(start_server, "event")
    Session(server, 3600).wait_for_workers()
    path = server.segment()
    with open(path, "r+b") as segment:
        segment.write(bytes(path.stat().st_size))
    wait_until(lambda: not server.api.json("/api/health")["problems"], "the segment to heal")

    profile, _ = measure_pages(server, "/planted/private", interval=MS)
    assert profile.value("planted_private") > 0


def test_killed_processes_never_leave_a_session_running(start_server):
    server = start_planted(start_server, harness.PREFORK)
    server.expect_crashes()
    session = Session(server, 2, interval=MS)
    session.wait_for_workers()
    wait_until(lambda: server.json("/planted/private") and session.state()["samples"] >= 90,
               "90 samples", interval=0)
    for pid in (server.collector_pid(), *server.worker_pids()):
        os.kill(pid, signal.SIGKILL)
    assert session.reply().status == 200
    # What the dead collector held is reported as dropped.
    counts = re.findall(r"(?im)^(?:total|dropped) samples\s*: (\d+)", session.summary())
    assert sum(map(int, counts)) >= 90
    Session(server)


def test_a_signal_that_is_taken_is_left_alone_and_reported(start_server):
    server = start_planted(start_server, "prefork")
    pid = server.json("/planted/signal")["pid"]
    reply = Session(server, pid=pid).reply()
    assert reply.status == 500 and "other code there handles SIGURG" in reply.text


def test_a_seccomp_filter_that_kills_refuses_events_and_no_worker_dies(start_server):
    server = start_planted(start_server, "prefork", workers=1)
    assert server.json("/planted/confine") == {"result": 0}
    reply = server.api.get("/prof", event="page-faults")
    assert reply.status == 500 and "seccomp" in reply.text
    with server.traffic("/planted/naps", concurrency=1):
        reply = Session(server, event="wall").reply()
    assert reply.status == 500 and "Operation not permitted" in reply.text


def resources(pid):
    """What a session could leave behind in a process."""
    proc = Path(f"/proc/{pid}")
    return {
        "timers": (proc / "timers").read_text().count("signal: 23/"),
        "counters": sum("perf_event" in name for name in open_files(pid)),
        "caught": re.search(r"SigCgt:\s*(\w+)", (proc / "status").read_text()).group(1),
        "libraries": [line for line in (proc / "maps").read_text().splitlines() if ".so" in line],
    }


def control_thread_wakeups(pid):
    thread, = (path for path, name in threads(pid).items() if name == "xprof-control")
    return re.findall(r"ctxt_switches:\s*(\d+)", (thread / "status").read_text())


@pytest.mark.skipif(not harness.build.IS_ROOT, reason="reads other processes' procfs")
def test_a_session_leaves_nothing_behind_and_no_process_dumpable(start_server):
    server = start_planted(start_server, harness.EVENT_FPM, workers=1)
    server.json(php("pid"))
    pids = set(server.httpd.children() + server.php.children()) - {server.collector_pid()}
    # A child that has served nothing may still be starting, and installs handlers until then.
    for pid in pids - set(server.php.children()):
        wait_until(lambda: len(threads(pid)) > 8, "a child's workers to start")
    wait_until(lambda: all(is_asleep(pid) for pid in pids), "every thread to be idle")
    before = steady(lambda: {pid: resources(pid) for pid in pids})
    Session(server, event="page-faults" if "page-faults" in available(server) else "cpu").profile()
    Session(server, event="wall").profile()
    wait_until(lambda: {pid: resources(pid) for pid in pids} == before, "all to be undone")
    # Root owns the procfs files of one that is not. php-cgi drops no privileges, so it always is.
    guarded = pids if server.sapi == "fpm" else pids - set(server.php.children())
    assert {os.stat(f"/proc/{pid}/mem").st_uid for pid in guarded} == {0}

    def stays_asleep():
        wakeups = [control_thread_wakeups(pid) for pid in pids]
        server.load([php("steady"), "/planted/naps"], count=8)
        return wakeups == [control_thread_wakeups(pid) for pid in pids]

    wait_until(stays_asleep, "the control threads to sleep through requests")
