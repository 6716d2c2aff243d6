# SPDX-License-Identifier: Apache-2.0
"""Which requests a figure counts, and how often: weights, origins and event streams."""

import math
import random

import pytest

from harness import wait_until
from planted_traces import collapsed, event, frame, hours_ago, plant, search, trace
from recording import dropped

START = hours_ago(2)

MIXED = """<?php
    usleep((int) $_GET['us']);
    http_response_code((int) $_GET['status']);"""


def test_a_tenth_of_the_requests_gives_the_figures_of_the_access_log(start_server):
    server = start_server(files={"page.php": MIXED}, workers=32, directives="""
        XProfTrace 10%
        XProfSlow 300ms
        CustomLog ${DIR}/access.log "%>s %D %U"
        """)
    chooser = random.Random(12)
    kinds = [(10_000, 200)] * 850 + [(40_000, 200)] * 115 + [(0, 500)] * 20 + [(0, 404)] * 10 + \
        [(350_000, 200)] * 5
    paths = [f"/page.php?us={us}&status={status}" for us, status in chooser.sample(kinds, 1000)]
    server.load(paths, 30_000, concurrency=32, seconds=600)

    def logged():
        lines = [line.split() for line in (server.dir / "access.log").read_text().splitlines()]
        pages = [(int(status), int(us) / 1000) for status, us, path in lines if path == "/page.php"]
        return len(pages) == 30_000 and pages

    pages = wait_until(logged, "the access log")
    errors = sum(status >= 500 for status, _ in pages)
    durations = sorted(ms for _, ms in pages)
    server.graceful()  # The collector stores all that it holds before it ends.
    wait_until(lambda: server.api.json("/api/overview")["totals"]["errors"] >= errors, "traces")

    assert not dropped(server) and len(search(server)) < 6000
    for expression in (None, "php"):  # from rollups, and from single traces
        overview = server.api.json("/api/overview", filter=expression)
        totals = overview["totals"]
        assert overview["sampled"] and totals["errors"] == errors == 600
        assert totals["count"] == pytest.approx(30_000, rel=0.05)
        for percent in (50, 95):
            exact = durations[math.ceil(len(durations) * percent / 100) - 1]
            assert totals[f"p{percent}_ms"] == pytest.approx(exact, rel=0.1)


def looping(url, name, **fields):
    code = frame(name, f"{name}.php", 3)
    queries = [event("query", [code], ms=1, sql=f"SELECT a FROM {name} WHERE id = {number}")
               for number in range(12)]
    return trace(url, event("sample", [code], ms=5), *queries, labels={"team": name}, **fields)


@pytest.fixture(scope="module")
def planted(start_module_server, store):
    traces = [looping("/", "page", ms=20, weight=10, start=START + index) for index in range(99)]
    traces += [looping("/", "page", ms=900, status=500, start=START + index) for index in range(10)]
    traces += [looping("/job", "job", ms=70, origin=1, start=START + index) for index in range(7)]
    return start_module_server("event", state_dir=plant(traces))


@pytest.mark.both_stores
@pytest.mark.parametrize("expression", [None, "php"])
def test_every_figure_uses_the_weights(planted, expression):
    overview = planted.api.json("/api/overview", after=START, filter=expression)
    totals = overview["totals"]
    assert overview["sampled"] and (totals["count"], totals["errors"]) == (1000, 10)
    assert totals["total_ms"] == 990 * 20 + 10 * 900 and totals["db_ms"] == 12_000
    assert totals["p95_ms"] == pytest.approx(20, rel=0.01)
    assert [(row["traces"], row["time_ms"]) for row in overview["findings"]] == [(1000, 11_000)]
    assert overview["statements"][0]["count"] == 12_000
    assert collapsed(planted, filter=expression) == {"index.php;page": 1000}


@pytest.mark.both_stores
@pytest.mark.parametrize("origin, names", [(None, {"page"}), ("http", {"page"}), ("job", {"job"}),
                                           ("all", {"page", "job"})])
def test_every_route_chooses_by_origin(planted, origin, names):
    def get(path, **params):
        return planted.api.json(path, origin=origin, after=START, **params)

    requests = {name: {"page": 1000, "job": 7}[name] for name in names}
    stored = sum({"page": 109, "job": 7}[name] for name in names)
    assert len(get("/api/traces")["traces"]) == stored
    assert len(get("/api/traces", sort="duration")["traces"]) == stored
    assert len(get("/api/traces/scatter")["points"]) == stored
    assert get("/api/overview")["totals"]["count"] == sum(requests.values())
    assert sum(row["count"] for row in get("/api/endpoints")["endpoints"]) == sum(requests.values())
    assert {row["value"] for row in get("/api/traces/values", key="label.team")["values"]} == names
    assert collapsed(planted, origin=origin) == \
        {f"index.php;{name}": count for name, count in requests.items()}


@pytest.mark.both_stores
def test_an_unknown_origin_is_refused(planted):
    reply = planted.api.get("/api/overview", origin="cron")
    assert reply.status == 400 and "http, job or all" in reply.json()["message"]


@pytest.mark.both_stores
def test_a_label_lists_the_values_of_the_whole_window(start_server):
    traces = [trace(labels={"release": "new" if index >= 100 else "old"}, start=START + index / 10)
              for index in range(1300)]
    server = start_server("event", state_dir=plant(traces))
    values = server.api.json("/api/traces/values", key="label.release")["values"]
    assert [row["value"] for row in values] == ["new", "old"]


@pytest.mark.both_stores
def test_percentiles_use_the_weights_and_leave_out_streams(start_server):
    """A fifth of the stored pages are slow, but under 5% of the requests."""
    chooser = random.Random(3)

    def some(count, ms, **fields):
        return [trace(start=START + index, ms=round(ms * chooser.uniform(1, 2), 3), **fields)
                for index in range(count)]

    pages = some(100, 20, weight=10) + some(60, 50, weight=3) + some(40, 2000, weight=1, status=500)
    streams = some(5, 30_000, weight=10, headers={"Content-Type": "text/event-stream"})
    server = start_server("event", state_dir=plant(pages + streams))
    durations = sorted(t["duration_us"] / 1000 for t in pages for _ in range(t["weight"]))

    overview = server.api.json("/api/overview", after=START)
    assert overview["sampled"] and not overview["incomplete"]
    for row in (overview["totals"], *overview["endpoints"]):
        assert (row["count"], row["errors"], row["streams"]) == (1270, 40, 50)
        assert (row["total_ms"], row["max_ms"]) == pytest.approx((sum(durations), durations[-1]))
        for percent in (50, 95, 99):
            exact = durations[math.ceil(len(durations) * percent / 100) - 1]
            assert row[f"p{percent}_ms"] == pytest.approx(exact, rel=0.01)
    assert not server.api.json("/api/overview", after=START, filter="fault")["sampled"]


def test_event_streams_are_counted_and_are_not_slow(start_server):
    server = start_server(files={"page.php": "<?php echo 'page';", "events.php": """<?php
        header('Content-Type: text/event-stream');
        for ($i = 0; $i < 3; $i++) { echo "data: $i\n\n"; flush(); sleep(1); }"""})
    server.load("/events.php", 4, concurrency=4)
    server.load("/page.php", 20)
    wait_until(lambda: len(search(server)) == 24, "every trace")

    overview = server.api.json("/api/overview")
    totals = overview["totals"]
    assert (totals["count"], totals["streams"]) == (24, 4)
    assert totals["p95_ms"] <= totals["max_ms"] < 3000 and totals["wait_ms"] == 0
    assert overview["findings"] == []
    assert [found["stream"] for found in search(server, "duration > 3")] == [True] * 4
