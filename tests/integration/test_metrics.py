# SPDX-License-Identifier: Apache-2.0
"""/metrics, judged by promtool, by the access log and by a real Prometheus."""

import re
import subprocess
from collections import Counter

import pytest

from harness import PREFORK, Client, build, free_port, wait_until
from harness.process import Daemon, release_port

FILES = {
    "static.txt": "text",
    "nap.php": "<?php namespace App; function nap() { usleep(30000); } nap();",
    "broken.php": "<?php http_response_code(503);",
    "missing.html": "not here",
}
# What the site is sent, and the class of each reply.
LOAD = {"/static.txt": "2xx", "/nap.php": "2xx", "/absent": "4xx", "/broken.php": "5xx"}
REQUESTS = "xprof_request_duration_seconds"


def program(name):
    return build.packaged(f"/usr/bin/{name}") or build.find_program(name)


def scrape(server):
    return {series: float(value) for series, value in
            re.findall(r"^([^#].*) (\S+)$", server.api.get("/metrics").text, re.M)}


def total(metrics, name):
    return sum(value for series, value in metrics.items() if series.startswith(name + "{"))


def check_with_promtool(server):
    reply = server.api.get("/metrics")
    assert reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    done = subprocess.run([program("promtool"), "check", "metrics"], input=reply.body,
                          capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_requests_are_counted_once_each_across_a_restart(start_server, stack):
    server = start_server(stack, files=FILES, directives="""
        XProfTrace Off
        ErrorDocument 404 /missing.html
        CustomLog ${DIR}/log/times.log "%U %D"
    """)
    server.load(LOAD, count=20)
    server.graceful()
    server.load(LOAD, count=20)

    def logged():
        lines = [line.split() for line in server.log("times.log").splitlines()]
        times = [int(us) / 1e6 for path, us in lines if not path.startswith("/xprof")]
        return len(times) == 40 and times

    times = wait_until(logged, "the access log")
    metrics = scrape(server)
    expected = Counter(list(LOAD.values()) * 10)
    for status in ("1xx", "2xx", "3xx", "4xx", "5xx"):
        assert metrics[f'{REQUESTS}_count{{status="{status}"}}'] == expected[status]
        assert metrics[f'{REQUESTS}_bucket{{status="{status}",le="+Inf"}}'] == expected[status]
    # We count just before the log is written, so the log's times are upper bounds.
    assert 10 * 0.03 <= total(metrics, f"{REQUESTS}_sum") <= sum(times)
    for bound in ("0.001", "0.025", "0.25", "1", "60"):
        within = sum(value for series, value in metrics.items()
                     if series.startswith(REQUESTS) and f'le="{bound}"' in series)
        assert within >= sum(time <= float(bound) for time in times)
    assert metrics[f'{REQUESTS}_bucket{{status="2xx",le="0.025"}}'] <= 10


def test_monitors_and_drop_counters(start_server):
    server = start_server(PREFORK, files=FILES)
    check_with_promtool(server)
    assert server.api.get("/api/mon_start", query="App\\nap").status == 204
    server.load("/nap.php", count=6)

    name, labels = "xprof_monitor_duration_seconds", 'mod="php:",fun="App\\\\nap",arity="_"'
    wait_until(lambda: scrape(server).get(f"{name}_count{{{labels}}}") == 6, "six timed calls")
    wait_until(lambda: total(scrape(server), f"{REQUESTS}_count") == 6, "their requests to end")
    metrics = scrape(server)
    assert metrics[f'{name}_bucket{{{labels},le="0.016777216"}}'] == 0
    assert metrics[f'{name}_bucket{{{labels},le="8.589934592"}}'] == 6
    assert 6 * 0.0297 <= metrics[f"{name}_sum{{{labels}}}"] <= 1.01 * total(
        metrics, f"{REQUESTS}_sum")
    assert (metrics["xprof_monitors"], metrics["xprof_collector_up"]) == (1, 1)
    for what, count in server.api.json("/api/health")["dropped"].items():
        assert metrics[f'xprof_dropped_total{{what="{what}"}}'] == count
    check_with_promtool(server)


@pytest.fixture
def prometheus(tmp_path):
    """Starts one that scrapes a server, and gives a function from PromQL to its values."""
    port, daemons = free_port(), []

    def query(expression):
        try:
            reply = Client(port).get("/api/v1/query", query=expression)
        except ConnectionError:
            return []
        results = reply.json()["data"]["result"] if reply.status == 200 else []
        return [float(result["value"][1]) for result in results]

    def start(server):
        user, password = server.options.auth
        (tmp_path / "prometheus.yml").write_text(f"""
            scrape_configs:
              - job_name: httpd
                scrape_interval: 1s
                metrics_path: /xprof/metrics
                basic_auth: {{username: {user}, password: {password}}}
                static_configs: [{{targets: ["127.0.0.1:{server.port}"]}}]
        """)
        daemons.append(Daemon(
            [program("prometheus"), f"--config.file={tmp_path}/prometheus.yml",
             f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address=127.0.0.1:{port}"],
            tmp_path / "prometheus.log", {}))
        return query

    yield start
    for daemon in daemons:
        daemon.stop()
    release_port(port)


def test_prometheus_counts_the_load_that_was_sent(start_server, prometheus):
    server = start_server("event", files=FILES, auth=("scraper", "opensesame"))
    query = prometheus(server)
    server.load(["/static.txt", "/static.txt", "/absent"], count=1500, concurrency=8)

    wait_until(lambda: query(f"sum({REQUESTS}_count)") >= [1500], "a scrape after the load")
    scraped = query("timestamp(up)")
    wait_until(lambda: query("timestamp(up)") > scraped, "one more, to see that it is not counted")

    def answer(expression):  # After a scrape that timed out, there is none until the next.
        return wait_until(lambda: query(expression), expression)

    assert answer(f"sum({REQUESTS}_count)") == [1500]
    assert answer(f'{REQUESTS}_count{{status="4xx"}}') == [500]
    median, = answer(f"histogram_quantile(0.5, sum by (le) ({REQUESTS}_bucket))")
    assert 0 < median < 1
