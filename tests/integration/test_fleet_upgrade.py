# SPDX-License-Identifier: Apache-2.0
"""The indexes and outbox files of earlier releases, and the documents of later ones."""

import gzip
import json
import time

import pytest

import fleet_fixture
import trace_fixture
from fleets import avoid_midnight, day, health, member, new_prefix
from harness import opensearch, wait_until
from harness.xhprof import Aggregator
from planted_traces import await_ids, event, plant, search, trace
from release_fixture import check_replies
from trace_fixture import PLAIN_COUNT, RICH_ID, START, WINDOW

PREFIX = fleet_fixture.PREFIX
RETENTION = "XProfRetention 1G 5000w"


@pytest.fixture
def old_fleet(cluster, monkeypatch):
    """The prefix is written in the fixtures' files, so tests take turns with it."""
    monkeypatch.setattr(opensearch, "under_test", cluster)
    monkeypatch.setattr(opensearch, "prefix_of", lambda _: PREFIX)
    yield
    cluster.call("DELETE", f"/{PREFIX}-*")
    cluster.call("DELETE", f"/_index_template/{PREFIX}-*")


@pytest.mark.parametrize("fixture", sorted(trace_fixture.DIRECTORY.glob("opensearch-*")),
                         ids=lambda path: path.name)
def test_what_each_release_wrote_opens(old_fleet, start_server, cluster, fixture):
    """First with the indexes that the release made, then with only its outbox."""
    templates = json.loads((fixture / "templates.json").read_text())
    replies = json.loads(gzip.decompress((fixture / "replies.json.gz").read_bytes()))
    for has_indexes in (True, False):
        if has_indexes:
            for name, template in templates.items():
                cluster.call("PUT", f"/_index_template/{name}", template)
            [name] = (name for name in templates if "-traces-" in name)
            cluster.call("PUT", f"/{name}-{time.strftime('%Y.%m.%d', time.gmtime(START))}")
        else:
            cluster.call("DELETE", f"/{PREFIX}-*")
            cluster.call("DELETE", f"/_index_template/{PREFIX}-*")

        state_dir = fleet_fixture.state_with_outbox(fixture)
        server = start_server("event", state_dir=state_dir, directives=RETENTION)
        cluster.await_outbox(state_dir)
        trace_fixture.check(server)
        check_replies(server, replies)
        assert Aggregator(server).download({"id": fleet_fixture.GRAPH_ID}) == fleet_fixture.GRAPH
        assert not any(health(server)["dropped"].values())
        wait_until(lambda: not health(server)["problems"], "any problem of a new index to go")
        check_beside_new_traces(server, cluster)
        server.stop_httpd()


def check_beside_new_traces(server, cluster):
    """An old document has no weight, origin or address field, and gets their defaults."""
    heavy = trace("/", event("sample", ms=5), start=START + 9, weight=10, client_ip="1.2.3.200")
    job = trace("/", start=START + 9, origin=1)
    server.stop_httpd()
    plant([heavy, job], server.state_dir, directives=RETENTION)
    server.start_httpd()

    def ids(expression):
        return sorted(found["id"] for found in search(server, expression, **WINDOW))

    assert ids("1.2.3.0/24") == sorted([RICH_ID, heavy["id"]])
    assert ids("1.2.3.0/25") == [RICH_ID]
    assert ids("origin = job") == ids("origin != http") == [job["id"]]
    assert ids("stream") == []
    for expression in (None, "origin = http", "!stream"):
        totals = server.api.json("/api/overview", filter=expression, **WINDOW)["totals"]
        assert (totals["count"], totals["errors"]) == (PLAIN_COUNT + 11, 1)
        assert totals["total_ms"] == 400 + 50 * (PLAIN_COUNT + 10) and totals["max_ms"] == 400


def test_a_later_release_can_add_keys_and_layers_to_todays_index(start_server, cluster):
    avoid_midnight()
    prefix = new_prefix()
    server = member(start_server, "web1", f"{cluster.url()} prefix={prefix}")
    server.get("/a.php")
    await_ids(server, 1)

    index = f"/{prefix}-traces-v2-{day(0)}"
    cluster.call("PUT", f"{index}/_doc/later", {
        "start": 1, "k_queue": ["2026-01-01", "Mail Out"], "k_attempts": 3, "us_cache": 70},
        refresh="true")
    found = cluster.call("POST", f"{index}/_search", {
        "query": {"bool": {"filter": [{"term": {"k_queue": "Mail Out"}},
                                      {"range": {"k_attempts": {"gt": 2}}}]}},
        "aggs": {"cache": {"sum": {"field": "us_cache"}}}})
    assert found["aggregations"]["cache"]["value"] == 70
