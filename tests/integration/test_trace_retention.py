# SPDX-License-Identifier: Apache-2.0
"""What a full store keeps, and what replies say of the traces that are gone."""

import contextlib
import os
import random
import signal
import sqlite3
import time

import pytest

from harness import wait_until
from planted_traces import HOUR, await_ids, event, frame, hours_ago, plant, search, trace
from recording import dropped

START = hours_ago(8)
LISTS = ("endpoints", "findings", "statements", "remote_hosts", "errors", "components")


def store_health(server):
    return server.api.json("/api/health")["store"]


def test_a_scanner_evicts_neither_failures_nor_pages(start_server):
    server = start_server(directives="XProfRetention 4M 7d\nXProfSlow 200ms", files={
        "page.php": "<?php echo 'page';",
        "broken.php": "<?php usleep(250000); http_response_code(500);"})
    began = time.time()
    server.load("/broken.php", 5)
    server.load("/page.php", 50)
    server.load("/first-guess.zip", 40)
    guesses = await_ids(server, 40, "http.status = 404")
    server.load([f"/wp-admin/backup-{index}.zip" for index in range(4960)], 4960)
    wait_until(lambda: server.api.json("/api/overview")["totals"]["count"] == 5055, "every trace")

    assert len(search(server, "http.status = 500")) == 5
    assert len(search(server, "http.status = 200")) == 50
    assert len(search(server, "http.status = 404")) < 4000
    for params in ({"filter": 'http.method = "GET"'}, {"after": "10 minutes ago"}):
        overview = server.api.json("/api/overview", **params)
        assert overview["sampled"] and not overview["incomplete"]
        assert overview["totals"]["errors"] == 5
        assert overview["totals"]["count"] == pytest.approx(5055, rel=0.05)
    assert not server.api.json("/api/overview")["sampled"]

    replies = [server.api.get(f"/api/traces/{one}") for one in guesses]
    evicted = next(reply.json() for reply in replies if reply.status == 404)
    assert "thinned" in evicted["message"] and "XProfRetention" in evicted["message"]
    assert began - 1 <= evicted["start"] <= time.time()

    reach = store_health(server)["reach"]
    assert reach["slow_or_failed"] == {"oldest": search(server)[-1]["start"], "thinned_until": None}
    assert reach["routine"]["thinned_until"] is None
    assert reach["client_errors"]["thinned_until"] > reach["routine"]["oldest"]
    wait_until(lambda: store_health(server)["bytes"] <= 0.6 * (4 << 20), "the log to be emptied")


def page(chooser, start, url=None, **fields):
    """Each has a text of its own twice, which the store puts among its shared names."""
    url = url or chooser.choices(["/", "/shop", "/cart"], [6, 3, 1])[0]
    token = f"{chooser.getrandbits(256):x}"
    fields.setdefault("ms", round(20 + chooser.lognormvariate(3, 0.5), 3))
    return trace(url, event("sample", [frame("render", "theme.php", 3)], ms=5),
                 *fields.pop("events", ()), start=start, post={"a": token, "b": token}, **fields)


@pytest.fixture(scope="module")
def day():
    """Six hours of pages. Hour 1 is quiet, and in hour 3 the site fails 4,000 times."""
    chooser = random.Random(13)
    traces = []
    for hour, count in enumerate([3000, 40, 3000, 4000, 3000, 3000]):
        traces += [page(chooser, START + (hour + index / count) * HOUR,
                        status=500 if hour == 3 or index % 500 == 7 else 200,
                        **({"ms": 1500} if index % 500 == 9 else {})) for index in range(count)]
    traces[1234] = page(chooser, traces[1234]["start_us"] / 1e6, "/rare", events=[
        event("query", ms=1, sql="SELECT a FROM seldom"),
        event("error", type="E_WARNING", file="/srv/site/theme.php", line=3, message="Once")])
    return traces


@pytest.fixture(scope="module")
def full(start_module_server, day):
    state_dir = plant(day, max_bytes=4 << 20)
    assert (state_dir / "traces.db").stat().st_size <= 4 << 20
    return start_module_server("event", state_dir=state_dir)


def hour(number):
    return {"after": START + number * HOUR, "before": START + (number + 1) * HOUR}


def test_a_flood_of_failures_thins_only_its_own_hour(full, day):
    outage = range((START + 3 * HOUR) * 10**6, (START + 4 * HOUR) * 10**6)
    notable = {t["id"] for t in day if t["start_us"] not in outage
               and (t["status"] == 500 or t["duration_us"] >= 10**6)}
    assert notable <= {found["id"] for found in search(full)}
    assert len(search(full, **hour(3))) < 4000
    totals = full.api.json("/api/overview", filter="php", **hour(3))["totals"]
    assert totals["errors"] == pytest.approx(4000, rel=0.05)

    quiet = full.api.json("/api/overview", filter="php", **hour(1))
    assert quiet["totals"]["count"] == 40 and not quiet["sampled"]


def test_weights_keep_a_filtered_overview_right(full, day):
    assert len(search(full)) < len(day) / 3
    overview = full.api.json("/api/overview", after=START, filter='endpoint = "GET /shop"')
    shop = [t["duration_us"] / 1000 for t in day if t["url"].endswith("/shop")]
    assert overview["sampled"] and not overview["incomplete"]
    assert overview["totals"]["count"] == pytest.approx(len(shop), rel=0.05)
    assert overview["totals"]["total_ms"] == pytest.approx(sum(shop), rel=0.1)


def test_a_filter_whose_matches_may_be_gone_is_an_estimate(full):
    params = {"filter": "http.clientip = 10.9.9.9", **hour(0)}
    assert full.api.json("/api/overview", **params)["sampled"]
    assert "estimate" in str(full.api.json("/api/flamegraph", output="json", **params)["notes"])


@pytest.mark.parametrize("window", [hour(0), {"after": START + 600}])
def test_the_example_of_every_row_is_kept(full, window):
    overview = full.api.json("/api/overview", **window)
    rows = [row for name in LISTS for row in overview[name]]
    assert overview["statements"] and overview["errors"] and len(overview["endpoints"]) == 4
    for row in rows:
        assert full.api.get(f"/api/traces/{row['example']}").status == 200, row


@pytest.mark.parametrize("days, cause", [(9, "expired"), (0, "not have ended"), (-9, "No such")])
def test_a_missing_trace_is_explained_by_the_time_in_its_id(full, days, cause):
    start = int(time.time()) - days * 24 * HOUR
    reply = full.api.get(f"/api/traces/{start:08x}{'0' * 24}")
    assert reply.status == 404 and cause in reply.json()["message"]
    assert reply.json().get("start") == (start if days >= 0 else None)


def test_archived_traces_and_their_texts_expire(start_server, day):
    server = start_server("event", state_dir=plant(day[:6000], max_bytes=1 << 20),
                          directives="XProfRetention 1G 1h")
    with contextlib.closing(sqlite3.connect(f"file:{server.state_dir}/traces.db?mode=ro",
                                            uri=True)) as db:
        for table in ("traces", "digests", "bodies", "names", "hours"):
            wait_until(lambda: db.execute(f"SELECT count(*) FROM {table}").fetchall() == [(0,)],
                       f"{table} to be emptied")


@pytest.mark.both_stores
def test_a_full_ring_is_reported_by_the_overview_and_health(start_server):
    server = start_server(files={"page.php": """<?php
        for ($i = 0; $i < 60; $i++) { @trigger_error(str_repeat("Warning $i. ", 60)); }"""})
    server.load("/page.php", 1)
    await_ids(server, 1)
    assert not server.api.json("/api/overview")["incomplete"]

    collector = server.collector_pid()
    os.kill(collector, signal.SIGSTOP)
    try:
        sent = 1
        while not dropped(server).get("traces"):
            sent += len(server.load("/page.php", 100))
            assert sent < 10_000
        assert server.api.json("/api/overview")["incomplete"]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(collector, signal.SIGCONT)
    lost = dropped(server)["traces"]
    wait_until((server.state_dir / "trace-gaps").exists, "the collector to note the loss")

    server.restart_httpd()
    await_ids(server, 1)
    health = server.api.json("/api/health")
    assert "traces were dropped" in str(health["problems"])
    assert sum(gap["dropped"] for gap in health["store"]["gaps"]) >= lost
    assert server.api.json("/api/overview")["incomplete"]
    assert server.api.json("/api/endpoints")["incomplete"]
    assert "Incomplete" in str(server.api.json("/api/flamegraph", output="json")["notes"])
    assert not server.api.json("/api/overview", before="10 minutes ago")["incomplete"]
