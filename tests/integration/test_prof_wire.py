# SPDX-License-Identifier: Apache-2.0
"""/prof on the wire, with real sessions: statuses, headers, parameters and single flight."""

import os
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PREFORK, wait_until

BUSY = """<?php
namespace Shop;
function spin() { for ($end = hrtime(true) + 20e6; hrtime(true) < $end;); }
spin();
"""
EVENTS = ("cpu wall alloc lock page-faults context-switches cycles instructions cache-references "
          "cache-misses branches branch-misses bus-cycles L1-dcache-load-misses LLC-load-misses "
          "dTLB-load-misses mem:breakpoint trace:tracepoint").split()


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server(PREFORK, files={"busy.php": BUSY})


def refresh_of(reply):
    seconds, url = re.fullmatch(r"(\d+);(/\S+)", reply.headers["Refresh"]).groups()
    return int(seconds), url


def result_of(server, started):
    assert started.status == 202, started
    _, url = refresh_of(started)
    wait_until(lambda: "Refresh" not in server.get(url).headers, "the session to end")
    return server.get(url)


def running(server):
    return server.api.json("/prof/results")["running"]


@pytest.mark.parametrize("prefix", ["/xprof", ""], ids=["prefix", "root"])
def test_a_session_from_start_to_result(start_server, prefix):
    server = start_server(PREFORK, prefix=prefix, files={"busy.php": BUSY})
    with server.traffic("/busy.php", concurrency=1) as traffic:
        traffic.wait_for(1)
        started = server.api.get("/prof?duration=2&refreshDelay=3&output=Collapsed&event=CPU")
        seconds, url = refresh_of(started)
        waiting = server.get(url + "?simple")
        result = result_of(server, started)

    assert started.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert "Access-Control-Allow-Origin" not in started.headers
    assert started.text.startswith("Started [cpu] profiling.") and url in started.text
    assert seconds == 5 and "5 seconds" in started.text
    assert re.fullmatch(rf"{prefix}/prof/results/\d{{8}}-\d{{6}}-cpu-[0-9a-f]{{8}}\.collapsed", url)
    assert (waiting.status, waiting.headers["Refresh"]) == (200, f"2;{url}?simple")
    assert result.status == 200 and ";Shop\\spin" in result.text
    assert server.api.get("/prof?last").headers["Location"] == url

    server.restart_httpd()
    assert server.api.get("/prof?last").headers["Location"] == url
    assert server.get(url).text == result.text


def test_options_shape_the_result(server):
    with server.traffic("/busy.php", concurrency=1) as traffic:
        traffic.wait_for(1)
        result = result_of(server, server.api.get(
            "/prof?duration=1&output=json&thread&simple&jstackdepth=6&interval=4000000"
            "&event=itimer&bufsize=5000000"))
    profile = result.json()
    assert (profile["event"], profile["interval"]) == ("cpu", 4_000_000)
    assert "spin" in [frame["name"] for frame in profile["frames"]]

    name = server.api.json("/prof/results")["results"][0]["name"]
    for line in server.api.get(f"/prof/results/{name}.collapsed").text.splitlines():
        assert re.match(r"\[\S+ tid=\d+\];", line)
        assert len(line.replace("[truncated];", "").split(";")) <= 1 + 6


def test_drawing_options_reach_the_page(server):
    result = result_of(server, server.api.get(
        "/prof?duration=0&output=svg&width=900&height=20&minwidth=0.5&reverse&thread=false"))
    assert ('data-reverse="1" data-width="900" data-height="20" data-minwidth="0.5"'
            in result.text)
    assert '"kind":"thread"' not in result.text


def test_a_full_buffer_is_reported_as_dropped_samples(server):
    with server.traffic("/busy.php", concurrency=1) as traffic:
        traffic.wait_for(1)
        result = result_of(server, server.api.get(
            "/prof?duration=1&interval=1000000&bufsize=1&output=summary"))
    dropped = int(re.search(r"^Dropped samples +: (\d+) ", result.text, re.M)[1])
    assert dropped > 0 and server.api.json("/prof/results")["results"][0]["dropped"] == dropped


@pytest.mark.parametrize("query, hints", [
    ("event=heat", EVENTS),
    ("output=png", "summary traces flat collapsed tree jfr html pprof".split()),
    ("duration=soon", ["duration", "3600"]),
    ("duration=nan", ["duration"]),
    ("interval=10ms", ["interval", "whole number"]),
    ("interval=-1", ["interval"]),
    ("interval=99999999999999999999", ["interval"]),
    ("jstackdepth=0", ["jstackdepth", "from 1"]),
    ("bufsize=1e3", ["bufsize"]),
    ("width=100000", ["width", "16000"]),
    ("height=0", ["height", "200"]),
    ("minwidth=wide", ["minwidth"]),
    ("minwidth=-0.5", ["minwidth"]),
    ("refreshDelay=-1", ["refreshDelay"]),
    ("pid=me", ["pid"]),
    (f"pid={os.getpid()}", ["not one of this server's workers"]),
], ids=lambda value: value.rstrip("0123456789") if isinstance(value, str) else "")
def test_bad_input_is_refused_and_starts_nothing(server, query, hints):
    reply = server.api.get(f"/prof?{query}")
    assert (reply.status, reply.headers.get_content_type()) == (400, "text/plain")
    assert all(hint in reply.text for hint in hints), reply.text
    assert running(server) is None


def test_an_event_that_cannot_be_counted_is_an_error(server):
    events = server.api.json("/prof/events")["events"]
    assert sorted(event["name"] for event in events) == sorted(EVENTS)
    unavailable = {event["name"]: event["unavailable"] for event in events if event["unavailable"]}
    assert "context-switches" in unavailable and "cpu" not in unavailable
    for name, reason in unavailable.items():
        reply = server.api.get("/prof", event=name)
        assert (reply.status, reply.text) == (500, f"Profiler error: {reason}\n")
    assert running(server) is None


def test_only_a_get_from_this_site_starts_a_session(server):
    assert server.api.post("/prof").status == 405
    assert server.api.request("HEAD", "/prof").status == 405
    assert server.api.get("/prof", headers={"Sec-Fetch-Site": "cross-site"}).status == 403
    assert running(server) is None


def test_the_default_is_ten_seconds_of_cpu_as_html(start_server):
    started = start_server("event").api.get("/prof")
    seconds, url = refresh_of(started)
    assert seconds == 10 and re.search(r"-cpu-\w+\.html$", url)


def test_of_twenty_simultaneous_requests_one_starts(start_server, stack):
    server = start_server(stack, workers=8)
    together = threading.Barrier(20)

    def ask(_):
        together.wait()
        return server.api.get("/prof?duration=99999999999999999999")

    with ThreadPoolExecutor(20) as pool:
        started, *refused = sorted(pool.map(ask, range(20)), key=lambda reply: reply.status)
    assert started.status == 202 and refresh_of(started)[0] == 3600
    assert [reply.status for reply in refused] == [409] * 19
    assert all(reply.text.startswith("Another instance of profiler is already running.\n")
               and "Last result" not in reply.text for reply in refused)
    assert running(server)["url"] == refresh_of(started)[1]


def test_a_conflict_names_the_last_result_and_the_session_outlives_its_worker(start_server):
    server = start_server(PREFORK, workers=1)
    first = server.api.get("/prof?duration=-5&event=wall&interval=1")
    assert refresh_of(first)[0] == 1 and "\nNote: interval is 1000000 ns," in first.text
    result_of(server, first)

    second = server.api.get("/prof?duration=3&output=summary")
    conflict = server.api.get("/prof")
    assert conflict.status == 409 and 1 <= int(conflict.headers["Retry-After"]) <= 4
    assert f"Last result: {refresh_of(first)[1]} (wall, 1 seconds, completed " in conflict.text
    assert "/xprof/prof?last" in conflict.text
    assert server.api.get("/prof?last").headers["Location"] == refresh_of(first)[1]

    server.expect_crashes()
    killed = set(server.worker_pids())
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not killed & set(server.pids()), "the workers to die")
    assert result_of(server, second).text.startswith("--- Execution profile ---")
    assert server.api.get("/prof?duration=1").status == 202


def test_a_session_can_be_stopped_and_keeps_its_samples(server):
    assert server.api.request("DELETE", "/prof").status == 404
    with server.traffic("/busy.php", concurrency=1):
        began = time.monotonic()
        started = server.api.get("/prof?duration=3600&event=wall&output=json")
        wait_until(lambda: server.api.json("/api/health")["session"]["samples"] > 5, "samples")
        foreign = {"Sec-Fetch-Site": "cross-site"}
        assert server.api.request("DELETE", "/prof", headers=foreign).status == 403
        stopped = server.api.request("DELETE", "/prof")
        elapsed = time.monotonic() - began
        assert (stopped.status, stopped.headers["Location"]) == (202, started.headers["Location"])
        assert "spin" in result_of(server, started).text
        result = server.api.json("/prof/results")["results"][0]
        assert result["samples"] > 5 and 0 < result["duration_ms"] <= 1000 * elapsed + 1

        # The workers have left it, and join the next.
        assert "spin" in result_of(server, server.api.get("/prof?duration=1&output=json")).text
