# SPDX-License-Identifier: Apache-2.0
"""Each event finds planted costs at their stacks, by the planted code's own measurements."""

import fcntl
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
from harness import wait_until
from sampling import Session, is_rooted, measure, measure_pages, php, start_planted

MS = 1_000_000


@pytest.fixture(scope="module")
def server(start_module_server, stack):
    server = start_planted(start_module_server, stack)
    server.load(php("pid"), count=8)
    return server


def assert_found(profile, truths, tolerance=0.1):
    for name, truth in truths.items():
        assert all(is_rooted(stack) for stack in profile.stacks(name)), profile
        with harness.timing():
            assert profile.value(name) == pytest.approx(truth, rel=tolerance), f"{name}\n{profile}"


@harness.three_tries
def test_cpu_recovers_a_split_in_c_and_in_php(server):
    """A thread that shares a core can miss several ticks, which its next function then gets."""
    profile, truths = measure_pages(server, "/planted/cpu", php("cpu"), duration=2, interval=MS)
    for prefix in ("planted_", "Planted\\"):
        names = [prefix + name for name in ("seventy", "twenty", "ten")]
        found = sum(profile.value(name) for name in names)
        planted = sum(truths[name] for name in names)
        with harness.timing():
            assert found == pytest.approx(planted, rel=0.1)
            for name in names:
                share = truths[name] / planted
                assert profile.value(name) / found == pytest.approx(share, abs=0.03)
    assert_found(profile, {name: truths[name] for name in ("planted_seventy", "Planted\\seventy")})
    assert profile.stacks("zend_execute", "execute_ex", "planted.php",
                          "Planted\\page_cpu", "Planted\\seventy", "Planted\\burn"), profile


def measure_allocations(server, path):
    """A session for each page: after another's burst, a worker would take too few samples."""
    profile, truths = measure_pages(server, path, event="alloc", interval=65536)
    assert_found(profile, truths)
    return profile


def test_alloc_finds_bytes_from_malloc_pools_and_php(server):
    profile = measure_allocations(server, "/planted/alloc")
    assert profile.heaviest("planted_malloc")[-2:] == ("planted_malloc", "malloc") \
        or harness.SANITIZED
    assert profile.heaviest("planted_pool")[-2:] == ("planted_pool", "apr_palloc")
    profile = measure_allocations(server, php("alloc"))
    assert profile.heaviest("Planted\\big_strings", "str_repeat")[-1] == "_emalloc"


def is_waited_for(path):
    return re.search(rf"-> FLOCK .*:{os.stat(path).st_ino} ", Path("/proc/locks").read_text())


def fetch_against_lock(server, page, path, release=lambda: time.sleep(0.1)):
    path.touch()
    os.chown(path, harness.build.WEB_USER.pw_uid, -1)
    with ThreadPoolExecutor(1) as pool, open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        reply = pool.submit(server.json, php(page), file=path)
        wait_until(lambda: is_waited_for(path), "PHP to wait for the lock", interval=0.005)
        release()
        fcntl.flock(file, fcntl.LOCK_UN)
        return reply.result()


@harness.three_tries
def test_lock_finds_waits_for_mutexes_files_and_sessions(server):
    def work():
        return {**server.json("/planted/lock"),
                **fetch_against_lock(server, "flock", server.dir / "tmp/locked"),
                **fetch_against_lock(server, "session", server.dir / "tmp/sess_planted")}

    profile, truths = measure(server, work, event="lock")
    assert_found(profile, truths)
    assert profile.heaviest("planted_semaphore")[-1] == "semop"
    assert profile.heaviest("Planted\\wait_for_session", "session_start")[-1] == "flock"


@harness.three_tries
def test_wall_finds_sleeping_and_running_time(server):
    profile, truths = measure_pages(server, "/planted/wall", php("wall"), event="wall", duration=2,
                                    interval=2 * MS)
    # A running thread is sampled at its next turn on a core, which may be after it has slept.
    assert_found(profile, truths, tolerance=0.2)
    assert profile.stacks("planted_sleep", "apr_sleep")
    assert profile.stacks("Planted\\nap", "usleep")
    # Idle workers are left out. Under PHP-FPM, an httpd thread waits for each PHP request.
    with harness.timing():
        assert profile.total < 2 * sum(truths.values()), profile


@harness.three_tries
def test_wall_shows_a_request_that_was_stuck_before_the_session(server):
    profiles = []
    fetch_against_lock(server, "flock", server.dir / "tmp/stuck",
                       lambda: profiles.append(Session(server, event="wall").profile()))
    stack = profiles[0].heaviest("Planted\\wait_for_file", "flock")
    assert is_rooted(stack) and stack[-1] == "flock"
    with harness.timing():
        assert 500 * MS <= profiles[0].values[stack] <= 1050 * MS


def test_page_faults_are_counted_where_memory_is_first_touched(server):
    if not machine_counts("page-faults"):
        pytest.skip("perf events are forbidden here")
    profile, truths = measure_pages(server, "/planted/faults", event="page-faults")
    assert_found(profile, truths)


def machine_counts(event):
    """What perf says, run as the web user."""
    user = harness.build.WEB_USER.pw_uid if harness.build.IS_ROOT else None
    result = subprocess.run(["perf", "stat", "-x,", "-e", f"{event}:u", "true"], user=user,
                            capture_output=True, text=True)
    return result.returncode == 0 and result.stderr[:1].isdigit()


@pytest.mark.parametrize("mpm, mechanism", [("prefork", "pthread"), ("worker", "sysvsem")])
def test_lock_leaves_out_the_accept_mutex(start_server, mpm, mechanism):
    """httpd takes that mutex only when it has several listeners."""
    server = start_server(mpm, files={"a.txt": "a"}, directives=(
        f"Listen 127.0.0.1:{harness.free_port()}\nMutex {mechanism} mpm-accept"))
    with server.traffic("/a.txt", concurrency=1, pause=0.02):
        profile = Session(server, event="lock").profile()
    assert not [stack for stack in profile.values
                if any(frame.startswith("libapr-1") for frame in stack[-2:])], profile


class TestOneStack:
    @pytest.fixture(scope="class")
    def server(self, start_module_server):
        return start_planted(start_module_server, harness.PREFORK)

    @pytest.mark.parametrize("event", ["cycles", "cache-misses", "LLC-load-misses"])
    def test_a_hardware_event_is_counted_or_refused(self, server, event):
        if machine_counts(event):
            profile, _ = measure_pages(server, php("alloc"), event=event, interval=100)
            assert profile.total > 0
        else:
            reply = server.api.get("/prof", event=event)
            assert reply.status == 500
            assert reply.text.startswith(f"Profiler error: The event {event} cannot be counted: ")
            assert server.api.json("/api/health")["session"] is None

    def test_context_switches_are_refused_with_advice(self, server):
        reply = server.api.get("/prof", event="context-switches")
        assert reply.status == 500 and "event=wall" in reply.text

    def test_a_lock_wait_that_outlasts_the_session_is_charged(self, server):
        session = Session(server, 2, event="lock")
        session.wait_for_workers()
        seen = []
        fetch_against_lock(server, "flock", server.dir / "tmp/long",
                           lambda: seen.extend([session.deadline - time.monotonic(),
                                                session.profile()]))
        least_seconds, profile = seen
        assert profile.value("Planted\\wait_for_file") >= least_seconds * 1000 * MS > 0

    def test_alloc_reaches_a_script_that_is_already_running(self, server):
        flag = server.dir / "tmp/go-on"
        flag.touch()
        with ThreadPoolExecutor(1) as pool:
            reply = pool.submit(server.json, php("endless"), file=flag)
            wait_until(lambda: (server.dir / "tmp/go-on.started").exists(), "the script to start")
            profile = Session(server, event="alloc").profile()
            flag.unlink()
            reply.result()
        assert profile.value("Planted\\page_endless", "str_repeat") > 0.9 * profile.total > 0

    def test_a_counted_heap_keeps_its_limit_and_its_caches(self, server):
        def work():
            return server.get(php("exhaust")).status, server.json(php("caches"))

        profile, replies = measure(server, work, event="alloc")
        assert replies == (500, {"freed": True})
        assert "Allowed memory size of 8388608 bytes exhausted" in server.logs()
        assert profile.value("Planted\\page_exhaust") > 4_000_000
