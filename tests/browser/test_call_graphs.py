# SPDX-License-Identifier: Apache-2.0
"""The Call graphs view."""

import json

import pytest
from selenium.webdriver.support.select import Select

from dashboard import AWAIT_EFFECTS, PREFORK_WORKERS
from harness import scratch, wait_until
from harness.xhprof import ROOT, Aggregator, profile, serialize

MARKUP = '<img src=x onerror="throw 1">'
SHOP = profile({ROOT: 10_000, "main()==>page": 6000, "main()==>feed": 3000, "page==>fetch": 5000,
                "feed==>fetch": 2500, "fetch==>PDO::query": (6, 6000), f"main()==>{MARKUP}": 10})

DROP_FILES = """
const dataTransfer = new DataTransfer();
for (const [name, text] of arguments[0]) dataTransfer.items.add(new File([text], name));
document.body.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true, cancelable: true}));
"""


@pytest.fixture
def aggregator(start_server):
    return Aggregator(start_server("event"))


def names(page, table, first):
    rows = page.rows(table, lambda rows: rows and rows[0]["Function"].split()[0] == first)
    return [row["Function"] for row in rows]


def test_from_an_upload_to_a_symbol_and_the_graph(aggregator, visit):
    file = scratch.new_directory("upload") / "shop.xhprof"
    file.write_bytes(serialize(SHOP))
    page = visit(aggregator.server, "#/callgraphs")
    page.sees("No call graphs yet")
    page.find("input[type=file]").send_keys(str(file))
    page.sees("Stored 1 profile.")

    page.click("Aggregates")
    assert page.rows("Aggregates")[0]["Mean wall"] == "10 ms"
    page.click("Recent profiles")
    page.rows("Recent profiles")
    page.click_first("table[aria-label='Recent profiles'] td a.quiet")
    assert page.stat("Wall time") == "10 ms"
    assert names(page, "Functions", "PDO::query") == [
        "PDO::query", "fetch", "page", ROOT, "feed", MARKUP]
    page.click("Inclusive")
    assert names(page, "Functions", ROOT)[:2] == [ROOT, "fetch"]
    page.type("[aria-label='Find a function']", "FE")
    wait_until(lambda: "match=FE" in page.fragment, "the whole search to apply")
    assert names(page, "Functions", "fetch") == ["fetch", "feed"]

    page.click("fetch")
    assert names(page, "Callers", "page") == ["page", "feed"]
    [callee] = page.rows("Callees")
    assert (callee["Function"], callee["Calls"], callee["Inclusive"].split()) == (
        "PDO::query", "6", ["6", "ms", "80%"])

    def drawn():
        return {node.get_attribute("aria-label"): node.rect for node in page.all(".graph-node")}

    page.click("Graph from here")
    wait_until(lambda: len(page.all(".graph-node")) == 2, "the graph below fetch")
    page.click("Back to main()")
    wait_until(lambda: len(page.all(".graph-node")) == 6, "the whole graph")
    boxes = drawn()
    assert boxes[ROOT]["y"] < boxes["page"]["y"] < boxes["fetch"]["y"] < boxes["PDO::query"]["y"]
    assert MARKUP in boxes and len(page.all(".graph-link")) == 6
    page.click_first(".graph-node[aria-label=feed] rect")
    assert names(page, "Callers", ROOT) == [ROOT]

    page.click("Top traces")
    top = page.rows("Top traces")[0]
    assert (top["Called through"], top["Exclusive"].split()[0]) == ("fetch ← page ← main()", "4")
    assert page.open(page.fragment).rows("Top traces")[0] == top


def test_dropped_files_get_labels_and_are_compared(aggregator, visit):
    slower = {**SHOP, **profile({ROOT: 14_000, "main()==>track": 4000})}
    page = visit(aggregator.server, "#/callgraphs")

    def drop(labels, files):
        page.type("[aria-label='Labels for the upload']", labels)
        page.driver.execute_script(DROP_FILES, list(files.items()))

    drop("release=1", {"fine.json": json.dumps(SHOP), "cut.json": json.dumps(SHOP)[:40]})
    page.sees("cut.json, offset 40: the file is cut short. Nothing was stored.")
    drop("release=1", {"a.json": json.dumps(SHOP), "b.json": json.dumps(SHOP)})
    page.sees("Stored 2 profiles.")
    drop("release=2", {"a.json": json.dumps(SHOP), "c.json": json.dumps(slower)})
    page.sees("Stored 1 profile. Skipped 1 already here.")

    page.click("Aggregates")
    page.rows("Aggregates", lambda rows: len(rows) == 2)
    for row in (2, 1):
        page.click_first(f"tr:nth-child({row}) input.pick")
    page.click("Compare the two")
    change = page.rows("Differences")[0]
    assert (change["Function"].split(), change["Change"]) == (["track", "new"], "+4 ms")
    assert (page.stat("Baseline"), page.stat("Selected")) == ("10 ms", "14 ms")

    page.click("Call graphs", within="main")
    page.click("Explore all as one")
    assert page.stat("Profiles") == "3"
    Select(page.find("[aria-label='Add a label']")).select_by_visible_text("1")
    wait_until(lambda: page.stat("Profiles") == "2", "the label to apply")
    page.click("Sum")
    page.rows("Functions", lambda rows: rows and rows[0]["Calls"] == "12")
    page.click("Time window")
    page.type("[name=before]", "2 days ago\n")
    page.sees("No profile matches")


def test_collecting_from_live_requests(start_server, visit):
    script = "<?php function item() { return microtime(); } for ($i = 0; $i < 37; $i++) item();"
    server = start_server(files={"cart.php": script, "other.php": script}, workers=PREFORK_WORKERS)
    server.get("/other.php")
    page = visit(server, "#/traces?filter=ok").follow("#/callgraphs?collect=/cart")
    page.type("[name=count]", "2")
    page.click("Collect")
    page.sees("Waiting for traffic")
    server.get("/other.php")
    page.sees("No match among 1 PHP request so far.")
    page.click("Collect instead")
    page.sees("This ended an unfinished collection of requests whose URL contains /cart.")
    server.load(["/other.php", "/cart.php"], 6, concurrency=1)
    page.sees("Collected 2 of 2 requests whose URL contains /cart.")

    rows = page.rows("Recent profiles", lambda rows: len(rows) == 2)
    assert all("/cart.php" in row["Labels"] and "Trace" in row["Source"] for row in rows)
    page.click("Open")
    assert page.stat("Profiles") == "2"
    page.driver.back()
    page.click_first("table[aria-label='Recent profiles'] td a.quiet")
    assert {row["Function"]: row["Calls"] for row in page.rows("Functions")}["item"] == "37"
    page.click("Trace")
    assert "filter=ok" in page.fragment
    page.click("Call graph", within="main")
    assert page.stat("Profiles") == "1"


def test_an_upload_is_found_edited_compared_and_deleted(aggregator, visit):
    timed = {ROOT: {"ct": 1, "wt": 90_000, "cpu": 80_000}}
    aggregator.upload(timed, "timed.json")
    page = visit(aggregator.server, "#/callgraphs")
    page.type("[aria-label='Labels for the upload']", 'app=shop release=2.1, note="a, b=c"')
    page.driver.execute_script(DROP_FILES, [["shop.json", json.dumps(SHOP)]])
    page.sees("Stored 1 profile.")
    assert aggregator.json("/api/callgraphs")["profiles"][0]["labels"] == {
        "app": "shop", "release": "2.1", "note": "a, b=c"}
    page.click("Explore all as one")
    assert page.stat("CPU time").startswith("80 ms")
    page.sees("in 1 of 2")

    aggregator.upload([{"id": f"n{n}", "profile": profile({ROOT: 1})} for n in range(101)])
    page.open("#/callgraphs").sees("Drop files here")
    page.driver.execute_async_script(AWAIT_EFFECTS)
    page.driver.execute_script(DROP_FILES, [["shop.json", json.dumps(SHOP)]])
    page.click("Open it")
    page.click("Edit")
    page.type("[name=name]", "After the fix\n")
    page.sees("After the fix", "[aria-label=Selection] strong")
    assert aggregator.json("/api/callgraphs/uploads", match="fix")["uploads"][0]["labels"] == {
        "app": "shop", "release": "2.1", "note": "a, b=c"}

    page.open("#/callgraphs").click("Uploads")
    page.type("[aria-label='Find by name or label']", "timed")
    page.rows("Uploads", lambda rows: [row["Source"] for row in rows] == ["timed.json"])
    page.click_first("table[aria-label='Uploads'] td a.quiet")
    page.sees("timed.json", "[aria-label=Selection]")
    assert "All like this" not in page.text()
    page.click("Compare")
    page.choose("Choose one upload", "After the fix")
    wait_until(lambda: page.stat("Baseline") == "10 ms", "the file to be the baseline")

    page.click("Delete")
    page.click("Delete for good")
    page.rows("Uploads")
    assert aggregator.json("/api/callgraphs/uploads", match="timed")["uploads"] == []


def test_means_stay_right_while_profiles_arrive(aggregator, visit):
    aggregator.store(SHOP)
    page = visit(aggregator.server, "#/callgraphs/all?symbol=fetch")
    assert page.stat("Profiles") == "1"
    aggregator.store(SHOP)
    page.click("Callers and callees")
    page.sees("In at least 2 of 2 profiles")
    assert page.rows("Callees")[0]["Inclusive"].split()[:2] == ["6", "ms"]


def test_the_graph_opens_at_its_costliest_box(aggregator, visit):
    chain = {f"step{n}==>step{n + 1}": 8999 - n for n in range(11)}
    wide = {f"main()==>a_function_with_a_long_name_{n}": 100 for n in range(7)}
    aggregator.upload(profile({ROOT: 10_000, **wide, "main()==>step0": 9000, **chain}))
    page = visit(aggregator.server, "#/callgraphs/explore?tab=graph")
    box, frame = page.find(".graph-node[aria-label=step11]").rect, page.find(".graph-frame").rect
    for start, size in (("x", "width"), ("y", "height")):
        assert frame[start] <= box[start] <= frame[start] + frame[size] - box[size]
