# SPDX-License-Identifier: Apache-2.0
"""Monitors across all workers, under each MPM and each kind of PHP."""

import json
import math
import os
import signal
import statistics

import pytest

from harness import wait_until
from monitoring import Monitor, totals, watching

FILES = {
    "calls.php": """<?php function f($x) { return $x + 1; }
        class C { function m($x) { return f($x) * 2; } }
        for ($i = $sum = 0; $i < 100; $i++) $sum += (new C)->m($i) + strlen(decoct($i));
        echo $sum;""",
    # Each call reads the clock at its first and last statement, and reports the difference.
    "planted.php": """<?php function f($us) {
            $start = hrtime(true); usleep($us); return hrtime(true) - $start; }
        time_sleep_until($_GET['at'] ?? floor(microtime(true)) + 1.2);
        for ($i = 0; $i < 40; $i++) {
            $ns = f($i % 10 == 9 ? 30000 : 3000 + 100 * $i);
            $calls[] = [microtime(true), $ns / 1000];
        }
        echo json_encode($calls);""",
    "lazy.php": """<?php spl_autoload_register(fn() => require __DIR__ . '/class.php');
        (new App\\Lazy)->run(5);""",
    "class.php": """<?php namespace App; class Lazy extends \\ArrayObject implements \\Stringable {
        function run($n) { usleep(1000); } function __toString() { return ''; } }""",
    "page.html": "static",
    "shop/cart.html": "cart",
}
PAGE = str(sum((i + 1) * 2 + len(f"{i:o}") for i in range(100)))
REWRITE = "RewriteEngine On\nRewriteRule ^/old$ /page.html [PT]\nErrorDocument 404 /page.html\n"


@pytest.fixture(scope="module")
def server(stack, start_module_server):
    return start_module_server(stack, files=FILES, directives=REWRITE)


def test_ten_thousand_concurrent_calls_are_counted_exactly(server):
    with watching(server, "f", "C::m", "decoct", "request") as monitors:
        assert {reply.text for reply in server.load("/calls.php", 100, concurrency=8)} == {PAGE}
        wait_until(lambda: monitors[3].total() >= 100, "the last request to be logged")
        assert totals(monitors) == [10000, 10000, 10000, 100]


def nearest_rank(values, share):
    return sorted(values)[max(1, math.ceil(share * len(values) - 1e-9)) - 1]


def test_a_planted_distribution_is_matched_within_two_percent(server):
    def attempt():
        with watching(server, "f") as monitor:
            replies = server.load("/planted.php", 2, concurrency=2)
            samples = [sample for sample in monitor.samples() if sample["count"]]
        truth = [us for reply in replies for _, us in json.loads(reply.text)]
        if len(samples) != 1:
            return False  # The calls straddled a second.
        expected = {
            "count": 80, "min": min(truth), "max": max(truth), "mean": statistics.mean(truth),
            "stddev": statistics.pstdev(truth), "median": nearest_rank(truth, 0.5),
            "p9999999": max(truth), **{f"p{n}": nearest_rank(truth, n / 100)
                                       for n in (25, 50, 75, 90, 99)}}
        seen.append(({key: samples[0][key] for key in expected}, expected))
        return seen[-1][0] == pytest.approx(expected, rel=0.02)

    # A worker that is preempted between our clock reading and the function's spoils a round.
    seen = []
    assert any(attempt() for _ in range(8)), seen


def test_the_first_call_of_an_autoloaded_class_is_seen(server):
    for _ in ("cold", "warm"):
        with watching(server, r"App\Lazy::run") as monitor:
            monitor.capture(limit=1)
            server.get("/lazy.php")
            assert monitor.calls() == [("[5]", "null")]
            assert monitor.total() == 1


def test_hooks_are_timed_and_the_profilers_own_requests_are_not(server):
    queries = ("hook:mod_rewrite:translate_name", "hook:core:handler",
               'request($r) when $r->uri starts_with "/shop"')
    with watching(server, *queries, capture=True) as monitors:
        rewrite, handler, shop = monitors
        assert {reply.text for reply in server.load(["/old", "/shop/cart.html"], 20)} == {
            "static", "cart"}
        wait_until(lambda: len(rewrite.calls()) >= 20 and len(shop.calls()) >= 10,
                   "every request to be logged")
        assert totals(monitors) == [20, 20, 10]
        assert shop.calls() == [("[GET /shop/cart.html]", "200")] * 10
        assert sum(args == "[GET /old]" for args, _ in rewrite.calls()) == 10
        assert len(handler.calls()) == 20


def test_a_request_with_an_internal_redirect_is_one_request(server):
    with watching(server, "request", capture=True) as monitor:
        assert server.get("/absent").status == 404
        [(args, result)] = wait_until(monitor.calls, "the request to be logged")
        assert "/absent" in args and "404" in result
        assert monitor.total() == 1


def test_a_thousand_starts_and_stops_under_load_change_no_page(server):
    queries = ["f", "C::m($x) when $x > 50", "decoct", "hook:mod_rewrite:translate_name", "request"]
    with server.traffic("/calls.php", concurrency=2) as traffic:
        for round_ in range(1000):
            query = queries[round_ % len(queries)]
            with watching(server, query, capture=round_ % 3 == 0):
                if round_ % 10 < len(queries):
                    server.get("/calls.php")
    assert not traffic.errors and len(traffic.replies) > 100
    assert {(reply.status, reply.text) for reply in traffic.replies} == {(200, PAGE)}
    with watching(server, "f") as monitor:
        server.load("/calls.php", 8)
        assert monitor.total() == 800


def test_monitors_survive_restarts_recycling_and_a_killed_collector(start_server, stack):
    server = start_server(stack, files=FILES, directives="MaxConnectionsPerChild 15",
                          pool="pm.max_requests = 3\n", workers=2)
    monitor, hook = Monitor(server, "f"), Monitor(server, "hook:core:translate_name")
    monitor.capture(limit=1)

    def kill_collector():
        os.kill(server.collector_pid(), signal.SIGKILL)

    server.load("/calls.php", 4)
    history = monitor.samples()
    for disturb in (server.graceful, kill_collector):
        disturb()
        server.load("/calls.php", 10)
    wait_until(lambda: totals([monitor, hook]) == [2400, 24], "every call to be counted")
    assert monitor.data()[:len(history)] == history
    assert monitor.calls() == [("[0]", "1")]
