# SPDX-License-Identifier: Apache-2.0
"""Stored records that an earlier release wrote, that are damaged, or that hold other calls."""

import contextlib
import gzip
import json
import os
import sqlite3

import pytest

import release_fixture
from harness import scratch
from planted_traces import (CACHE, check_links, collapsed, event, frame, give_to_httpd, hours_ago,
                            plant, search, trace)
from recording import dropped

SHOP = frame("shop_list", "wp-content/plugins/shop/list.php", 7)


@pytest.mark.parametrize("directory", sorted(release_fixture.DIRECTORY.glob("state-*")),
                         ids=lambda path: path.name)
def test_what_a_release_stored_gives_the_same_replies(start_server, directory):
    state_dir = scratch.new_directory("fixture")
    for packed in directory.rglob("*.gz"):
        path = state_dir / packed.relative_to(directory).with_suffix("")
        os.makedirs(path.parent, exist_ok=True)
        path.write_bytes(gzip.decompress(packed.read_bytes()))
    replies = json.loads((state_dir / "replies.json").read_text())
    give_to_httpd(state_dir)
    server = start_server("event", state_dir=state_dir, directives=release_fixture.RETENTION)
    server.collector_pid()

    assert len(replies) > 10
    release_fixture.check_replies(server, replies)
    assert dropped(server) == {}


def test_a_damaged_record_is_counted_and_the_others_are_read(start_server):
    start = hours_ago(1)
    traces = [trace("/", event("sample", ms=5), start=start + index) for index in range(3)]
    state_dir = plant(traces)
    with contextlib.closing(sqlite3.connect(state_dir / "traces.db")) as db, db:
        db.execute("UPDATE bodies SET bytes = substr(bytes, 1, 20) "
                   "WHERE part = (SELECT min(part) FROM bodies)")
    server = start_server("event", state_dir=state_dir)

    assert len(search(server)) == 3 and dropped(server) == {}
    assert collapsed(server, after=start, before=start + 10) == {"index.php": 2}
    assert dropped(server) == {"damaged_records": 1}


def test_a_damaged_dictionary_costs_only_the_traces_that_use_it(start_server):
    start = hours_ago(1)
    traces = [trace("/", event("sample", ms=5), start=start + index / 10) for index in range(20)]
    state_dir = plant(traces)
    with contextlib.closing(sqlite3.connect(state_dir / "traces.db")) as db, db:
        assert db.execute("UPDATE names SET bytes = substr(bytes, 1, 20) "
                          "WHERE substr(bytes, 1, 4) = x'28b52ffd'").rowcount == 1
    server = start_server("event", state_dir=state_dir)

    assert len(search(server)) == 20
    # The first 16 traces made the dictionary.
    assert collapsed(server, after=start, before=start + 10) == {"index.php": 16}
    assert dropped(server) == {"damaged_records": 4}


@pytest.mark.both_stores
def test_a_kind_of_call_needs_only_its_row(start_server, store):
    def get(key, ms):
        return event("call", [SHOP], ms=ms, kind=CACHE, system="redis", operation="GET", name=key)

    start = hours_ago(2)
    cached = trace("/", get("user:*", 4), get("user:*", 6), get("menu", 1), start=start + 1)
    server = start_server("event", state_dir=plant([cached, trace("/", start=start + 2)]))

    found = server.api.json(f"/api/traces/{cached['id']}")
    assert [[call[key] for key in ("kind", "system", "operation", "subject", "function")]
            for call in found["calls"]][0] == ["cache", "redis", "GET", "user:*", "shop_list"]
    assert (found["cache_ms"], found["layers"]["cache_ms"], found["layers"]["php_ms"]) == \
        (11, 11, 39)
    for expression in ("cache.time > 10ms", "call.cache", 'call.cache contains "user:"',
                       "call.count.cache = 3", "call.time.cache >= 11ms"):
        assert [(one["id"], one["cache_ms"]) for one in search(server, expression)] == \
            [(cached["id"], 11)], expression
    assert not search(server, "call.count.cache > 3") and not search(server, "call.mail")

    overview = server.api.json("/api/overview", after=start, before=start + 3600)
    assert overview["totals"]["cache_ms"] == overview["components"][0]["cache_ms"] == 11
    assert [(row["name"], row["count"], row["time_ms"]) for row in overview["calls"]] == \
        [("redis GET user:*", 2, 10), ("redis GET menu", 1, 1)]
    check_links(server, overview)
