# SPDX-License-Identifier: Apache-2.0
"""Finding, renaming, relabelling and deleting uploads, and sums of uploads that differ."""

import json
import random
import time
from urllib.parse import unquote

import pytest

from harness.xhprof import ROOT, Aggregator, profile

pytestmark = pytest.mark.both_stores

UPLOADS = "/api/callgraphs/uploads"
MINUTE = int(time.time()) // 60 * 60 - 600


@pytest.fixture(scope="module")
def aggregator(start_module_server):
    return Aggregator(start_module_server("event"))


def record(id, edges, minute=0, **labels):
    return {"id": id, "profile": edges, "labels": labels,
            "meta": {"request_ts": MINUTE + 60 * minute}}


def find(aggregator, match):
    return aggregator.json(UPLOADS, match=match)["uploads"]


def delete(aggregator, id):
    aggregator.await_cluster()
    return aggregator.api.request("DELETE", UPLOADS, id=id).status


def change(aggregator, id, **fields):
    aggregator.await_cluster()
    return aggregator.api.post(UPLOADS, {"id": id, **fields}).status


def test_an_upload_is_found_behind_newer_ones_and_edited(aggregator):
    edges = profile({ROOT: 900, f"{ROOT}==>old": 400})
    first = aggregator.upload(record("a/b é", edges, release="1"), "Checkout.xhprof")
    aggregator.upload([record(f"n{n}", profile({ROOT: 1}), app="filler") for n in range(150)])
    again = aggregator.upload(record("a/b é", edges, release="1"), "Checkout.xhprof")
    assert (first.status, again.status) == (202, 409)
    assert unquote(first.headers["XProf-Id"]) == unquote(again.headers["XProf-Id"]) == "a/b é"
    assert len(find(aggregator, "")) == 100
    for text in ("checkOUT", "release=1", "b é"):
        assert [found["id"] for found in find(aggregator, text)] == ["a/b é"]

    assert change(aggregator, "a/b é", name="Before the fix") == 204
    assert find(aggregator, "the fix")[0]["labels"] == {"release": "1"}
    assert change(aggregator, "a/b é", labels=json.dumps({"release": "2"})) == 204
    [found] = find(aggregator, "the fix")
    assert (found["labels"], found["time"]) == ({"release": "2"}, MINUTE)
    assert aggregator.download({"labels": {"release": "2"}}) == edges
    assert aggregator.get("/top-traces", {"labels": {"release": "1"}}).status == 404

    assert [delete(aggregator, "a/b é") for _ in range(2)] == [204, 404]
    assert change(aggregator, "a/b é", name="x") == 404
    assert aggregator.get("/profile/symbol", symbol="old").status == 404
    assert aggregator.upload(record("a/b é", edges)).status == 202
    assert aggregator.download({"id": "a/b é"}) == edges

    [filler] = [found for found in aggregator.json("/api/callgraphs")["aggregates"]
                if found["labels"] == {"app": "filler"}]
    assert delete(aggregator, filler["id"]) == 204
    assert find(aggregator, "filler") == []


def test_sums_and_rollups_follow_random_edits(aggregator):
    chance = random.Random(14)
    sides = {f"r{n}": chance.choice("ab") for n in range(40)}
    aggregator.upload([record(id, profile({ROOT: 100 + n, f"{ROOT}==>{id}": n + 1}), n % 8 - 8,
                              suite="edits", side=side)
                       for n, (id, side) in enumerate(sides.items())])
    aggregator.await_rollups()
    for id in chance.sample(sorted(sides), 12):
        if chance.random() < 0.5:
            assert delete(aggregator, id) == 204
            del sides[id]
        else:
            sides[id] = "b" if sides[id] == "a" else "a"
            labels = json.dumps({"suite": "edits", "side": sides[id]})
            assert change(aggregator, id, labels=labels) == 204

    for _ in ("at once", "when rolled up"):
        for labels, wanted in (({"side": "a"}, "a"), ({"side": "b"}, "b"), ({}, "ab")):
            ids = [id for id, side in sides.items() if side in wanted]
            summed = aggregator.download({"labels": {"suite": "edits", **labels}})
            assert {edge: cost["wt"] for edge, cost in summed.items()} == {
                ROOT: sum(100 + int(id[1:]) for id in ids),
                **{f"{ROOT}==>{id}": int(id[1:]) + 1 for id in ids}}
        aggregator.await_rollups()
    listed = [found for found in aggregator.json("/api/callgraphs")["aggregates"]
              if "suite" in found["labels"]]
    assert sum(found["wt"] for found in listed) == sum(100 + int(id[1:]) for id in sides)


def test_a_mean_is_over_the_profiles_that_recorded_the_metric(aggregator):
    aggregator.upload([record("with", {ROOT: {"ct": 1, "wt": 90_000, "cpu": 80_000}}, cpu="some"),
                       record("without", profile({ROOT: 70_000}), cpu="some")])
    both = {"labels": {"cpu": "some"}}
    for _ in ("as they came", "when merged"):
        functions = aggregator.json("/api/callgraphs/functions", both)
        assert (functions["total"]["cpu"], functions["recorded"]["cpu"],
                functions["recorded"]["wt"]) == (80_000, 1, 2)
        compared = aggregator.json("/api/callgraphs/compare", both, base='{"id": "with"}',
                                   metric="cpu")
        assert (compared["current"]["total"], compared["functions"][0]["change"]) == (80_000, 0)
        [listed] = [found for found in aggregator.json("/api/callgraphs")["aggregates"]
                    if found["labels"] == both["labels"]]
        assert (listed["cpu"], listed["cpu_profiles"], listed["profiles"]) == (80_000, 1, 2)
        aggregator.await_rollups()
