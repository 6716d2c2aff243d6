# SPDX-License-Identifier: Apache-2.0
"""Clusters with templates of their own, lost shards, overloaded nodes and strict proxies."""

import contextlib
import json
import random
import time

import pytest

from fleets import DAY, avoid_midnight, await_problem, day, health, member, new_prefix, proxy
from harness import opensearch, wait_until
from harness.xhprof import Aggregator, profile
from planted_traces import await_ids, event, frame, plant, trace


@pytest.mark.parametrize("priority", [{}, {"priority": 1000}], ids=["default", "high"])
def test_our_template_applies_beside_one_for_every_index(start_server, cluster, priority):
    prefix = new_prefix()  # It stands in for "*", which would reach other tests' indexes.
    cluster.call("PUT", f"/_index_template/{prefix}", {
        "index_patterns": [f"{prefix}*"], "template": {"mappings": {"dynamic": False}}, **priority})
    server = member(start_server, "web1", f"{cluster.url()} prefix={prefix}")
    sent = server.get("/a.php").text
    graphs = Aggregator(server)
    stored = graphs.store(profile({"main()": 7}))

    assert await_ids(server, 1, "host = web1") == [sent]
    opensearch.await_sent(server.state_dir, timeout=60)
    assert graphs.times("main()", stored) == (7, 7)
    wait_until(lambda: not health(server)["problems"], "any problem of a new index to go")


def test_an_index_with_a_wrong_mapping_is_reported(start_server, cluster):
    prefix = new_prefix()
    wrong = [f"{prefix}-traces-v2-{day(1)}", f"{prefix}-graphs-v1-{day(1)}"]
    for name, dynamic in zip(wrong, (False, True)):
        cluster.call("PUT", f"/{name}", {"mappings": {"dynamic": dynamic}})
    cluster.call("PUT", f"/{wrong[1]}/_doc/1", {"shape": "AAAA"})
    server = member(start_server, "web1", f"{cluster.url()} prefix={prefix}")
    for name in wrong:
        assert "Delete it" in await_problem(server, f"{name} has a wrong mapping")
        assert name in server.error_log()


def test_a_lost_shard_spoils_only_its_own_day(start_server, cluster, monkeypatch):
    monkeypatch.setattr(opensearch, "under_test", cluster)
    avoid_midnight()
    traces = [trace("/", event("sample", [frame("f")], ms=5), start=time.time() - age)
              for age in (0, 2 * DAY)]
    server = start_server("event", state_dir=plant(traces))
    graphs = Aggregator(server)
    lost = [f"{opensearch.prefix_of(server.state_dir)}-{kind}-{day(5)}"
            for kind in ("traces-v2", "graphs-v1")]
    with contextlib.ExitStack() as cleanup:
        for name in lost:
            cluster.call("PUT", f"/{name}", {"settings": {
                "index.routing.allocation.require._name": "absent"}}, wait_for_active_shards=0)
            cleanup.callback(cluster.call, "DELETE", f"/{name}")

        for after, count, incomplete in [("10 minutes ago", 1, False), ("3 days ago", 2, False),
                                         ("6 days ago", 2, True)]:
            page = server.api.json("/api/traces", after=after)
            assert (len(page["traces"]), page["incomplete"]) == (count, incomplete)
            scatter = server.api.json("/api/traces/scatter", after=after)
            assert (scatter["count"], scatter["incomplete"]) == (count, incomplete)
            overview = server.api.json("/api/overview", after=after)
            assert (overview["totals"]["count"], overview["incomplete"]) == (count, incomplete)
            notes = server.api.json("/api/flamegraph", after=after, output="json")["notes"]
            assert any("Incomplete" in note["text"] for note in notes) == incomplete

        assert server.api.get(f"/api/traces/{traces[1]['id']}").status == 200
        unknown = server.api.get(f"/api/traces/{'f' * 32}")
        assert unknown.status == 503 and "shards do not answer" in unknown.text

        graphs.store(profile({"main()": 7}))
        opensearch.await_sent(server.state_dir, timeout=60)
        assert graphs.times("main()", {"start": int(time.time()) - 3600}) == (7, 7)


def test_a_node_that_answers_429_is_passed_over(start_server, cluster):
    refused = []

    def overloaded(path, _):
        refused.append(path)
        return 429, json.dumps({"status": 429, "error": {
            "type": "circuit_breaking_exception", "reason": "[parent] Data too large"}}).encode()

    with proxy(cluster, overloaded) as url:
        server = member(start_server, "web1", f"{url} {cluster.url()} prefix={new_prefix()}")
        sent = server.get("/a.php").text
        assert await_ids(server, 1) == [sent] and refused
        wait_until(lambda: not health(server)["problems"], "any problem of a new index to go")


def test_a_batch_that_a_proxy_finds_too_large_is_split(start_server, cluster):
    limit = 20_000
    refused = []

    def strict(_, body):
        if len(body) > limit:
            refused.append(body.count(b"\n") // 2)
            return 413, b"<html><h1>413 Request Entity Too Large</h1></html>"
        return None

    chooser = random.Random(1)
    huge = profile({"main()": 9000, **{f"main()==>f{chooser.randbytes(16).hex()}": 1
                                       for _ in range(2000)}})
    with proxy(cluster, strict) as url:
        server = member(start_server, "web1", f"{url} prefix={new_prefix()}")
        sent = sorted(reply.text for reply in server.load("/a.php", 60))
        assert await_ids(server, 60) == sent and max(refused) > 1

        # One record that can never pass is counted, and holds up no other.
        graphs = Aggregator(server)
        graphs.store(huge)
        small = graphs.store(profile({"main()": 7}))
        opensearch.await_sent(server.state_dir, timeout=60)
        assert graphs.times("main()", small) == (7, 7)
        wait_until(lambda: health(server)["dropped"]["unstored_call_graphs"] == 1, "the count")
        assert health(server)["dropped"]["unstored_traces"] == 0
