# SPDX-License-Identifier: Apache-2.0
"""Each planted fault of the WordPress site, against what it measured itself."""

import pytest

import harness
from harness import planted
from recording import SHOW_ID, assert_close, time_in, timeline, trace_of


@pytest.fixture(scope="module", params=[harness.PREFORK, harness.EVENT_FPM])
def server(start_module_server, wordpress, request):
    harness.php.require(request.param.partition("+")[2])
    server = start_module_server(request.param, docroot=wordpress.docroot, directives=SHOW_ID,
                                 workers=2)
    assert server.get("/?fault=slow-remote").status == 200
    return server


def provoke(server, fault):
    reply = server.get("/", fault=fault)
    return trace_of(server, reply), planted(reply).get(fault)


def from_function(events, name):
    return [event for event in events if name in event["stack"]]


@harness.three_tries
def test_slow_query(server):
    trace, truth = provoke(server, "slow-query")
    query, = from_function(trace["queries"], "planted_slow_query")
    assert query["sql"] == "SELECT SLEEP(0.2)"
    assert_close(query["duration_ms"], truth["wall_us"] / 1000)


@harness.three_tries
def test_n_plus_one(server):
    trace, truth = provoke(server, "n-plus-one")
    queries = from_function(trace["queries"], "planted_fetch_title")
    assert [query["sql"] for query in queries] == [
        f"SELECT post_title FROM wp_posts WHERE ID = {number}" for number in range(101, 151)]
    assert_close(queries[-1]["start_ms"] + queries[-1]["duration_ms"] - queries[0]["start_ms"],
                 truth["wall_us"] / 1000)


@harness.three_tries
def test_slow_remote(server, wordpress):
    trace, truth = provoke(server, "slow-remote")
    call, = from_function(trace["remote"], "planted_slow_remote")
    assert (call["method"], call["url"]) == ("GET", f"{wordpress.service}/slow?ms=150")
    assert call["status"] == 200 and 150 <= call["duration_ms"] <= truth["wall_us"] / 1000
    assert_close(time_in(timeline(server, trace), "planted_slow_remote"), truth["wall_us"] / 1000)


def test_slow_remote_without_curl(start_server, wordpress):
    server = start_server(harness.EVENT_FPM, docroot=wordpress.docroot, directives=SHOW_ID,
                          ini={"disable_functions": "curl_init,curl_exec"})
    trace, truth = provoke(server, "slow-remote")
    call, = from_function(trace["remote"], "Requests_Transport_fsockopen::request")
    assert (call["url"], call["status"]) == (f"{wordpress.service}/slow?ms=150", 200)
    assert 150 <= call["duration_ms"] <= truth["wall_us"] / 1000


@harness.three_tries
def test_cpu(server):
    trace, truth = provoke(server, "cpu")
    assert_close(time_in(timeline(server, trace), "planted_burn_cpu"), truth["wall_us"] / 1000)
    with harness.timing():
        assert trace["cpu_ms"] >= 0.9 * truth["cpu_us"] / 1000


@harness.three_tries
def test_a_query_and_a_sleep_keep_their_widths_and_their_order(server):
    reply = server.get("/?fault=slow-query,sleep")
    trace, truths = trace_of(server, reply), planted(reply)
    samples = timeline(server, trace)
    query = [sample for sample in samples if "planted_slow_query" in sample[2]]
    sleep = [sample for sample in samples if "planted_sleep" in sample[2]]

    assert_close(time_in(query), truths["slow-query"]["wall_us"] / 1000)
    assert_close(time_in(sleep, "usleep"), truths["sleep"]["wall_us"] / 1000)
    assert query[-1][0] + query[-1][1] <= sleep[0][0] + 0.001
    span, = from_function(trace["spans"], "planted_sleep")
    assert span["kind"] == "sleep" and 120 <= span["duration_ms"]
    with harness.timing():
        assert abs(span["start_ms"] - sleep[0][0]) <= 5
        assert abs(span["duration_ms"] - time_in(sleep)) <= 5


def test_warning(server):
    trace, _ = provoke(server, "warning")
    assert [(error["type"], error["message"])
            for error in from_function(trace["errors"], "planted_warning")] == [
        ("E_WARNING", 'Undefined array key "planted_missing"'),
        ("E_USER_WARNING", "planted user warning")]


def test_fatal(server):
    trace, _ = provoke(server, "fatal")
    error, = [error for error in trace["errors"] if "planted fatal" in error["message"]]
    assert (trace["status"], error["type"], error["stack"][-1]) == (500, "E_ERROR", "planted_fatal")
    assert server.api.json("/api/traces", filter=f"fault id = {trace['id']}")["traces"]


def test_memory(server):
    trace, truth = provoke(server, "memory")
    usual = trace_of(server, server.get("/"))
    # Either page may need one chunk of 2 MiB more, as when it renews one of WordPress's caches.
    assert abs(trace["memory"] - usual["memory"] - truth["bytes"]) < 3 << 20
