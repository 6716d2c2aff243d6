# SPDX-License-Identifier: Apache-2.0
"""The overview and flame graphs, from rollups and single traces, against Python's sums."""

import collections
import contextlib
import math
import random
import sqlite3

import pytest

from planted_traces import (HOUR, US, check_links, collapsed, event, frame, hours_ago, plant, trace,
                            with_fixed_ids)

pytestmark = pytest.mark.both_stores

START = hours_ago(5)
PLUGINS = ["shop", "seo", "forms"]


def random_trace(chooser, start):
    plugin = chooser.choice(PLUGINS)
    code = frame(f"{plugin}_run", f"wp-content/plugins/{plugin}/main.php", 3)
    events = [event("sample", [code], ms=5 * chooser.randint(1, 3))]
    events += [event("query", [code], ms=0.25, sql=f"SELECT a FROM {plugin} WHERE id = {number}")
               for number in range(chooser.choice([0, 1, 12]))]
    if chooser.random() < 0.1:
        events += [event("remote", [code], ms=2, url=f"http://{plugin}.example/{start}"),
                   event("error", [code], type="E_WARNING", file=code[1], line=3,
                         message=f'Undefined key "{start}" at offset {start}')]
    return trace(chooser.choice(["/", f"/?p={chooser.randint(1, 99)}", "/shop/red-hat"]), *events,
                 start=start, ms=round(20 + chooser.lognormvariate(3, 1.2), 3), plugin=plugin,
                 status=chooser.choice([200] * 19 + [500]))


# Three hours, then stragglers that arrive after their minutes and hours were summed up.
_chooser = random.Random(6)
_starts = sorted(round(START + _chooser.uniform(0, 3 * HOUR), 3) for _ in range(3400))
TRACES = with_fixed_ids(random_trace(_chooser, start) for start in _starts)
ON_TIME, LATE = [t for i, t in enumerate(TRACES) if i % 3], TRACES[::3]


@pytest.fixture(scope="module")
def server(start_module_server, store):
    state_dir = plant(LATE, plant(ON_TIME))
    if store == "sqlite":
        with contextlib.closing(sqlite3.connect(state_dir / "traces.db")) as db:
            assert db.execute("SELECT count(*) FROM rollups WHERE period = 3600").fetchone() == (3,)
            assert db.execute("SELECT rolled_seq FROM progress").fetchone()[0] < len(TRACES)
    return start_module_server("event", state_dir=state_dir)


WINDOWS = {
    "whole hours": (START, START + 3 * HOUR),
    "ragged ends": (START + 100.5, START + 2 * HOUR + 1234.25),
    "within a minute": (START + 610, START + 650),
}


def within(after, before):
    return [t for t in TRACES if after * US <= t["start_us"] < before * US]


def events(t, kind):
    return [one for one in t["events"] if one["event"] == kind]


def check_stats(row, traces):
    durations = sorted(t["duration_us"] / 1000 for t in traces)
    assert row["count"] == len(traces)
    assert row["errors"] == sum(t["status"] == 500 for t in traces)
    assert row["total_ms"] == pytest.approx(sum(durations))
    assert row["max_ms"] == durations[-1]
    for percent in (50, 95, 99):
        exact = durations[math.ceil(len(durations) * percent / 100) - 1]
        assert row[f"p{percent}_ms"] == pytest.approx(exact, rel=0.01)
    assert row["db_ms"] == sum(len(events(t, "query")) for t in traces) * 0.25
    layers = (row[f"{layer}_ms"] for layer in ("php", "db", "remote", "wait", "httpd"))
    assert sum(layers) == pytest.approx(row["total_ms"])


# A filter that matches everything makes the store read single traces instead of rollups.
@pytest.mark.parametrize("expression", [None, "php"])
@pytest.mark.parametrize("window", WINDOWS)
def test_sums(server, store, window, expression):
    after, before = WINDOWS[window]
    traces = within(after, before)
    params = {"after": after, "before": before, "filter": expression}
    overview = server.api.json("/api/overview", **params)

    assert not overview["sampled"]
    check_stats(overview["totals"], traces)
    assert overview["endpoints"] == server.api.json("/api/endpoints", **params)["endpoints"]
    totals = [row["total_ms"] for row in overview["endpoints"]]
    assert len(totals) == 3 and totals == sorted(totals, reverse=True)
    post_row, = (row for row in overview["endpoints"] if row["endpoint"] == "GET /?p=*")
    check_stats(post_row, [t for t in traces if t["get"]])

    series = overview["series"]
    steps = collections.Counter(t["start_us"] // US // series["step"] for t in traces)
    assert series["count"] == [steps[time // series["step"]] for time in series["time"]]
    assert sum(series["count"]) == len(traces)

    stacks = collections.Counter()
    for t in traces:
        stacks[f"index.php;{t['plugin']}_run"] += t["events"][0]["duration_us"] // 5000
    is_estimate = store == "opensearch" and len(traces) > 1500
    assert collapsed(server, **params) == pytest.approx(dict(stacks), rel=0.1 * is_estimate)

    for plugin in PLUGINS:
        own = [t for t in traces if t["plugin"] == plugin]
        component, = (row for row in overview["components"] if row["name"] == plugin)
        warnings = sum(len(events(t, "error")) for t in own)
        assert component["time_ms"] == 5 * stacks[f"index.php;{plugin}_run"]
        assert component["queries"] == sum(len(events(t, "query")) for t in own)
        assert component["errors"] == warnings
        assert [row["count"] for row in overview["errors"] if row["component"] == plugin] == \
            [warnings] * bool(warnings)
        loops = sum(len(events(t, "query")) == 12 for t in own)
        assert [row["time_ms"] for row in overview["findings"] if row["component"] == plugin] == \
            [loops * 11 * 0.25] * bool(loops)


@pytest.mark.parametrize("expression", [None, "fault OR duration > 60ms"])
def test_every_number_leads_to_its_traces(server, expression):
    overview = server.api.json("/api/overview", after=START + 30, before=START + 1500,
                               filter=expression)
    assert all(overview[name] for name in ("findings", "statements", "remote_hosts", "errors"))
    check_links(server, overview)


def test_an_empty_store_gives_empty_replies(start_server):
    server = start_server("event")
    overview = server.api.json("/api/overview")
    assert overview["totals"]["count"] == 0 and overview["endpoints"] == []
    assert 3600 <= overview["range"]["before"] - overview["range"]["after"] < 3660
    assert set(overview["series"]["p95_ms"]) == {None}
    assert server.api.json("/api/traces")["traces"] == []
    assert collapsed(server) == {}


def test_many_matches_are_estimated_from_an_even_sample(start_server):
    # Strict alternation would fool a sample that takes every nth trace.
    traces = [trace("/", event("sample", [frame("ab"[index % 2])], ms=5), start=START + index / 100)
              for index in range(12000)]
    server = start_server("event", state_dir=plant(with_fixed_ids(traces)))
    stacks = collapsed(server, filter="ok")
    assert sum(stacks.values()) == 12000
    assert stacks["index.php;a"] == pytest.approx(6000, rel=0.05)
    assert "estimate" in server.api.json("/api/flamegraph", filter="ok",
                                         output="json")["notes"][0]["text"]


def test_endless_endpoints_are_bounded_and_still_counted(start_server):
    traces = [trace(endpoint=f"name {index}", start=START + index / 100) for index in range(1000)]
    traces[0]["endpoint"] = traces[1]["endpoint"] = 'the "top" one'
    server = start_server("event", state_dir=plant(traces))
    rows = server.api.json("/api/endpoints")["endpoints"]
    assert [row["endpoint"] for row in rows[:2]] == ["(other)", 'the "top" one']
    assert len(rows) == 500 and sum(row["count"] for row in rows) == 1000
    assert len(server.api.json("/api/traces", filter=rows[1]["filter"])["traces"]) == 2
