# SPDX-License-Identifier: Apache-2.0
"""The aggregator's operations, and the routes that the dashboard adds to them."""

import json
import random
import subprocess
import time
from xml.etree import ElementTree

import pytest

import xhprof_model as model
from harness.xhprof import ROOT, Aggregator, encode, profile, serialize

pytestmark = pytest.mark.both_stores

SHARED_CALLEE = profile({ROOT: 1000, "main()==>page": 600, "main()==>feed": 300,
                         "page==>fetch": 500, "feed==>fetch": 250, "fetch==>query": (6, 600)})
QUERIES = ["/profile.dot", "/profile/find-symbol", "/profile/symbol", "/top-traces"]
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def aggregator(start_module_server):
    return Aggregator(start_module_server("event"))


@pytest.fixture(scope="module")
def shared(aggregator):
    return aggregator.store(SHARED_CALLEE)


def test_an_empty_store_and_every_worker_agree(start_server, stack):
    aggregator = Aggregator(start_server(stack))
    assert aggregator.json("/profile") == {"activeAggregates": [], "recent": []}
    for path in QUERIES:
        reply = aggregator.get(path, symbol=ROOT)
        assert (reply.status, reply.json()["status"]) == (404, "NOT_FOUND")

    assert aggregator.collect("one", SHARED_CALLEE).status == 202
    aggregator.await_cluster()
    replies = aggregator.api.load("/profile/symbol", 16, symbol="fetch")
    assert {reply.json()["inclusive"]["wt"] for reply in replies} == {"750us"}


def test_an_upload_can_be_read_at_once(aggregator):
    aggregator.await_cluster()
    group = aggregator.store(SHARED_CALLEE)
    reply = aggregator.api.get("/api/callgraphs/xhprof", aggregate=json.dumps(group))
    assert reply.status == 200 or (reply.status == 503 and "OpenSearch" in reply.text), reply


def test_collect_and_list(aggregator, store):
    first = {ROOT: {"ct": 1, "wt": 7560, "cpu": 5000, "pmu": 1536}, "main()==>a": {"wt": 1}}
    second = {ROOT: {"ct": 1, "wt": 440, "cpu": 95, "pmu": 1024}, "main()==>b": {"wt": 1}}
    labels = {"app": "listed", "ü": "a\tb"}
    for name, times in (("first", first), ("second", second)):
        reply = aggregator.collect(name, times, labels=labels, meta={"a": 1}, date=4000000000)
        assert (reply.status, reply.body) == (202, b"")

    where = {"labels": {"app": "listed", "ü": "a\\x09b"}, "start": 3999999960, "end": 4000000020}
    listing = aggregator.json("/profile")
    assert listing["recent"][:2] == [
        {"addr": {"id": "second", **where}, "edges": 2, "profiles": 1, "wt": "440us", "cpu": "95us",
         "io": "345us", "peakMem": "1K"},
        {"addr": {"id": "first", **where}, "edges": 2, "profiles": 1, "wt": "7.56ms", "cpu": "5ms",
         "io": "2.56ms", "peakMem": "1.5K"}]
    aggregate = listing["activeAggregates"][0]
    edges = {"sqlite": 3, "opensearch": 2}[store]  # of the sum, or of its largest profile
    assert aggregate == {
        "addr": {"id": aggregate["addr"]["id"], **where}, "edges": edges, "profiles": 2,
        "wt": "8ms", "cpu": "5.1ms", "io": "2.91ms", "peakMem": "1.5K"}
    assert aggregator.times(ROOT, aggregate["addr"]) == (8000, 7998)
    assert aggregator.times(ROOT, where) == (8000, 7998)
    assert aggregator.times(ROOT, {"id": "first", "labels": {"app": "overridden"}}) == (7560, 7559)

    aggregator.await_rollups()
    assert aggregator.json("/profile") == listing


def test_a_profile_without_a_time_gets_that_of_its_arrival(aggregator):
    before = time.time()
    aggregator.collect("timeless", SHARED_CALLEE, labels=None, meta=None)
    where = aggregator.json("/profile")["recent"][0]["addr"]
    assert where["start"] <= time.time() and before < where["end"]


def test_duplicates(aggregator):
    assert aggregator.collect("twice", SHARED_CALLEE).status == 202
    reply = aggregator.collect("twice", profile({ROOT: 1}))
    assert (reply.status, reply.json()["status"]) == (409, "ALREADY_EXISTS")
    assert aggregator.times(ROOT, {"id": "twice"}) == (1000, 100)

    labels = {"case": "duplicates"}
    files = {"a": SHARED_CALLEE, "b": SHARED_CALLEE}
    assert aggregator.upload_many(files, labels=json.dumps(labels)).status == 202
    assert aggregator.upload(b"\xef\xbb\xbf%s\r\n" % encode(SHARED_CALLEE), "a").status == 409
    reply = aggregator.upload_many({**files, "c": SHARED_CALLEE}, labels=json.dumps(labels))
    assert (reply.status, reply.headers["XProf-Stored"], reply.headers["XProf-Duplicates"]) == (
        202, "1", "2")
    assert aggregator.times(ROOT, {"labels": labels}) == (3000, 300)


def test_only_import_takes_a_profile_without_an_id(aggregator):
    body = encode({"profile": SHARED_CALLEE, "app_name": "imported"})
    reply = aggregator.api.post("/profile", body)
    assert reply.status == 400 and '"id" is required' in reply.json()["error"]
    for _ in range(2):
        reply = aggregator.api.post("/import", body, token="ignored")
        assert (reply.status, reply.json()) == (200, {"ok": True})
    assert aggregator.times(ROOT, {"labels": {"app": "imported"}}) == (1000, 100)
    reply = aggregator.api.post("/import", body[:-1])
    assert reply.status == 400 and "cut short" in reply.json()["message"]


def test_another_site_cannot_upload(aggregator):
    reply = aggregator.api.post("/import", encode(SHARED_CALLEE),
                                headers={"Sec-Fetch-Site": "cross-site"})
    assert reply.status == 403


@pytest.mark.parametrize("sample, factor", [("", 1), (0, 1), (1, 1), (10, 10), ("10.0", 10)])
def test_a_sample_stands_for_many_requests(aggregator, sample, factor):
    group = aggregator.store({ROOT: {"ct": 1, "wt": 50, "cpu": 20, "pmu": 8}}, sample=sample)
    stat = aggregator.symbol(ROOT, group, raw=1)["inclusive"]
    assert [int(stat[key]) for key in ("ct", "wt", "io", "as")] == [
        value * factor for value in (1, 50, 30, 1)]
    info = aggregator.json("/profile")["recent"][0]
    assert (info["profiles"], info["peakMem"]) == (factor, "8")


@pytest.mark.parametrize("sample", [-1, 2.5, "many"])
def test_a_bad_sample_is_refused(aggregator, sample):
    reply = aggregator.upload(SHARED_CALLEE, "sampled", sample=sample)
    assert reply.status == 400 and '"sample"' in reply.json()["error"]


def test_supplied_as_and_io_survive_a_download(aggregator):
    summed = {ROOT: {"ct": 5, "wt": 100, "cpu": 10, "io": 40, "as": 5},
              "main()==>a": {"ct": 2, "wt": 9, "cpu": 9, "io": 0, "as": 2},
              "main()==>b": {"ct": 4, "wt": 9, "cpu": 1, "io": 2, "as": 4},
              'a==>"c\\': {"ct": 1, "wt": 1, "cpu": 1, "io": 0, "as": 1},
              'b==>"c\\': {"ct": 3, "wt": 1, "cpu": 1, "io": 0, "as": 3}}
    group = aggregator.store(summed)
    assert aggregator.download(group) == summed
    assert aggregator.symbol('"c\\', group)["exclusive"]["as"] == "3"
    assert aggregator.json("/profile")["recent"][0]["profiles"] == 5


@pytest.mark.parametrize("metric, key, spellings", [
    ("wt", "wt", {0: "0us", 905: "905us", 1000: "1ms", 7555: "7.56ms", 7554: "7.55ms",
                  34_990_000: "34.99s", 4_147_649_186: "4147.65s", -2815: "-2.82ms"}),
    ("ct", "ct", {700: "700", 1499: "1K", 1500: "2K", 111_000: "111K", 16_400_000: "16M"}),
    ("pmu", "pmu", {848: "848", 1023: "1023", 1536: "1.5K", 1030: "1.01K", 2**21: "2M"}),
    ("mem.aa", "ma", {2048: "2K"}), ("mem.na", "mac", {2048: "2K", 1000: "1K"}),
    ("mem.nf", "mf", {1010: "1K"}),
])
def test_units(aggregator, metric, key, spellings):
    group = aggregator.store({f"main()==>{value}": {"wt": 1, metric: value} for value in spellings})
    callees = aggregator.symbol(ROOT, group)["callees"]
    assert {int(name): stat[key] for name, stat in callees.items()} == spellings


def test_symbol(aggregator, shared):
    def stat(ct, ctf, wt, wtf):
        return {"ct": ct, "ctf": ctf, "wt": wt, "wtf": wtf, "as": "1"}

    assert aggregator.symbol("fetch", shared) == {
        "inclusive": stat("2", "18.18%", "750us", "75%"),
        "exclusive": stat("2", "18.18%", "150us", "15%"),
        "callers": {"page": stat("1", "9.09%", "500us", "50%"),
                    "feed": stat("1", "9.09%", "250us", "25%")},
        "callees": {"query": stat("6", "54.55%", "600us", "60%")}}
    assert aggregator.symbol(ROOT, shared)["callers"] == {}


def test_find_symbol(aggregator, shared):
    def find(**params):
        return aggregator.json("/profile/find-symbol", shared, **params)["symbols"]

    assert find() == [ROOT, "fetch", "page", "query", "feed"]
    assert find(match="FE") == ["fetch", "feed"]
    assert find(match="e", limit=2) == ["fetch", "page"]
    assert find(match="nothing") == []


def test_selection_in_json_or_brackets(aggregator):
    start = 1_600_000_020
    for wt, host, offset in ((1, "a", 0), (20, "a", 60), (300, "b", 119), (4000, "a", 120)):
        aggregator.collect(f"selected{wt}", profile({ROOT: wt}), date=start + offset,
                           labels={"app": "selected", "host": host})

    def total(**params):
        aggregator.await_cluster()
        reply = aggregator.api.get("/profile/symbol", symbol=ROOT, raw=1, **params)
        return int(reply.json()["inclusive"]["wt"]) if reply.status == 200 else reply.status

    def select(host=None, **times):
        labels = {"app": "selected", **({"host": host} if host else {})}
        brackets = {**{f"aggregate[labels][{key}]": value for key, value in labels.items()},
                    **{f"aggregate[{key}]": value for key, value in times.items()}}
        result = total(aggregate=json.dumps({"labels": labels, **times}))
        assert total(**brackets) == result
        return result

    assert select() == select(start=0, end=0, id="") == 4321
    assert select("a") == 4021
    assert select(start=start + 60) == select(start=start + 119.5) == 4320
    assert select(end=start + 60) == 1
    assert select(end=start + 61) == 321
    assert select("a", start=start + 70, end=start + 80) == 20
    assert select(start="2020-09-13T12:29:00Z", end="1 hour ago") == 4000
    assert select(id="selected300") == 300
    assert select("c") == select(start=start + 180) == select(id="unknown") == 404
    assert select(start=start + 70, end=start + 65) == 404


@pytest.mark.parametrize("path, params, status, cause", [
    ("/top-traces", {"aggregate": "{"}, 400, "JSON is invalid"),
    ("/top-traces", {"aggregate": "5"}, 400, "JSON object"),
    ("/top-traces", {"aggregate": '{"labels": {"a": 1}}'}, 400, "labels must map"),
    ("/top-traces", {"aggregate": '{"start": -1}'}, 400, "Unix times"),
    ("/top-traces", {"aggregate[end]": "soonish"}, 400, "not a time"),
    ("/top-traces", {"resource": "mu"}, 400, "wt, cpu or io"),
    ("/top-traces", {"limit": "-1"}, 400, '"limit"'),
    ("/top-traces", {"rootSymbol": "absent"}, 404, "absent"),
    ("/profile.dot", {"graphLimit": "ten"}, 400, '"graphLimit"'),
    ("/profile.dot", {"graphPriority": "ct"}, 400, "wt, cpu or io"),
    ("/profile.dot", {"rootSymbol": "absent"}, 404, "absent"),
    ("/profile/symbol", {"symbol": "FETCH"}, 404, "FETCH"),
    ("/profile/symbol", {}, 404, '"symbol"'),
])
def test_bad_queries(aggregator, shared, path, params, status, cause):
    reply = aggregator.api.get(path, **params)
    assert reply.status == status
    assert reply.json().keys() == {"status", "error"} and cause in reply.json()["error"]


def fnv1a(text):
    value = 0xcbf29ce484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return f"{value:016x}"


def test_top_traces_divide_a_shared_callee(aggregator, shared):
    traces = aggregator.json("/top-traces", shared, raw=1)
    assert [(" ".join(it["trace"]), int(it["stat"]["wt"])) for it in traces] == [
        ("main() page fetch query", 400), ("main() feed fetch query", 200), ("main()", 100),
        ("main() page", 100), ("main() page fetch", 100), ("main() feed", 50),
        ("main() feed fetch", 50)]
    assert traces[0]["stat"]["ct"] == "4"
    for trace in traces:
        assert (trace["symbol"], trace["hash"]) == (trace["trace"][-1],
                                                    fnv1a("==>".join(trace["trace"])))
    below = aggregator.json("/top-traces", shared, rootSymbol="feed", limit=1)
    assert [(it["trace"], it["stat"]["wt"]) for it in below] == [
        (["feed", "fetch", "query"], "200us")]


@pytest.mark.parametrize("seed", range(12))
def test_top_traces_are_the_best_of_all_paths(aggregator, seed):
    chooser = random.Random(seed)
    resource = chooser.choice(["wt", "cpu"])
    times = model.random_profile(chooser, calls=40, cyclic=seed % 2)
    exact = model.all_traces(times, resource)

    traces = aggregator.json("/top-traces", aggregator.store(times), resource=resource, limit=6,
                             raw=1)
    found = [int(trace["stat"][resource]) for trace in traces]
    near = {"abs": 0.501}
    assert found == pytest.approx([float(exact[tuple(it["trace"])]) for it in traces], **near)
    assert found == pytest.approx(sorted(map(float, exact.values()), reverse=True)[:6], **near)


def render(aggregator, group, **params):
    """Graphviz's picture: each node's lines of text, and (caller, callee, is dashed) links."""
    reply = aggregator.get("/profile.dot", group, **params)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "text/vnd.graphviz")
    result = subprocess.run(["dot", "-Tsvg"], input=reply.body, capture_output=True, check=True)
    parts = {"node": {}, "edge": {}}
    for part in ElementTree.fromstring(result.stdout).iter(f"{SVG}g"):
        parts.get(part.get("class"), {})[part.findtext(f"{SVG}title")] = part
    texts = {id: [text.text for text in node.iter(f"{SVG}text")]
             for id, node in parts["node"].items()}
    links = {(*(texts[id][0] for id in ends.split("->")),
              "stroke-dasharray" in edge.find(f"{SVG}path").attrib)
             for ends, edge in parts["edge"].items()}
    return {lines[0]: lines[1:] for lines in texts.values()}, links


def test_any_name_is_valid_in_dot(aggregator):
    drawn = {
        "App\\Node\\Lister::{closure}": "App\\Node\\Lister::{closure}",
        'PDO::query#SELECT "a" WHERE b<1 & c>2\nLIMIT 1':
            'PDO::query#SELECT "a" WHERE b<1 & c>2\\x0ALIMIT 1',
        "class@anonymous\0/srv/a.php:3$0::run": "class@anonymous\\x00/srv/a.php:3$0::run",
        "&amp; \\": "&amp; \\",
        '"]; x -> y [': '"]; x -> y [',
        "\uffff": "\\xEF\\xBF\\xBF",
        "é" * 100_000: "é" * 198 + "…",
    }
    group = aggregator.store(serialize(profile({f"main()==>{name}": 100 for name in drawn})))
    nodes, links = render(aggregator, group)
    assert set(nodes) == {ROOT, *drawn.values()}
    assert links == {(ROOT, name, False) for name in drawn.values()}


def test_dot_keeps_the_costliest_and_bridges_the_rest(aggregator):
    def cost(wt, cpu=0):
        return {"ct": 1, "wt": wt, "cpu": cpu}

    group = aggregator.store({
        ROOT: cost(1000, 9), "main()==>router": cost(999, 9), "router==>view": cost(600),
        "view==>glue": cost(400), "glue==>query": cost(399), "router==>cache": cost(398, 9),
        "query==>fetch": cost(100), "stray==>view": cost(5)})
    nodes, links = render(aggregator, group, graphLimit=5)
    assert nodes["query"] == ["inclusive 399us (39.9%)", "exclusive 299us (29.9%)", "1 call"]
    assert links == {(ROOT, "cache", True), (ROOT, "query", True), ("query", "fetch", False),
                     (ROOT, "view", True)}
    assert render(aggregator, group, graphLimit=2, graphPriority="cpu")[1] == {
        (ROOT, "cache", True)}
    assert render(aggregator, group, rootSymbol="view", graphLimit=3)[1] == {
        ("view", "query", True), ("query", "fetch", False)}
    assert "stray" not in render(aggregator, group)[0]


def test_dot_has_50_nodes_by_default_and_at_most_500(aggregator):
    group = aggregator.store(profile({f"main()==>f{index}": index for index in range(600)}))
    counts = [aggregator.get("/profile.dot", group, graphLimit=limit).text.count("fillcolor")
              for limit in (None, 0, 1, 9999)]
    assert counts == [50, 50, 1, 500]


TANGLES = {
    "everything calls everything": lambda: {
        f"{a}==>f{b}": 1 for a in [ROOT, *(f"f{a}" for a in range(150))] for b in range(150)},
    "a chain of 50,000": lambda: {
        "main()==>f@0": 50_000, **{f"f@{n}==>f@{n + 1}": 49_999 - n for n in range(49_999)}},
    "a ladder with 2^60 paths": lambda: {
        "main()==>a0": 64, **{f"{a}{n}==>{b}{n + 1}": 16 for n in range(60) for a in "ab"
                              for b in "ab"}},
}


@pytest.mark.parametrize("case", TANGLES)
def test_cycles_and_depth_never_hang_a_query(aggregator, case):
    group = aggregator.store(profile(TANGLES[case]()))
    traces = aggregator.json("/top-traces", group, limit=50)
    assert len(traces) == 50
    assert all(len(set(trace["trace"])) == len(trace["trace"]) for trace in traces)
    assert aggregator.get("/profile.dot", group).text.count("fillcolor") == 50


def test_the_function_table(aggregator, shared):
    def names(**params):
        reply = aggregator.json("/api/callgraphs/functions", shared, **params)
        return [function["name"] for function in reply["functions"]]

    assert names() == ["query", "fetch", ROOT, "page", "feed"]
    assert names(part="inclusive", limit=2) == [ROOT, "fetch"]
    assert names(sort="ct", limit=2) == ["query", "fetch"]
    assert names(sort="name", reverse=1, match="F") == ["fetch", "feed"]
    reply = aggregator.json("/api/callgraphs/functions", shared, limit=1)
    assert reply["total"] == {"ct": 11, "wt": 1000, "as": 1}
    assert (reply["matched"], reply["symbols"], reply["edges"]) == (5, 5, 6)


def test_comparison_is_of_means_per_profile(aggregator):
    base = aggregator.store(profile({ROOT: 100, "main()==>same": 40, "main()==>gone": 30}),
                            sample=4)
    current = aggregator.store(profile({ROOT: 220, "main()==>same": (2, 40), "main()==>new": 140}))
    reply = aggregator.json("/api/callgraphs/compare", current, base=json.dumps(base))
    assert reply["base"] == {"profiles": 4, "total": 100, "calls": 3}
    assert reply["current"] == {"profiles": 1, "total": 220, "calls": 4}
    assert [(it["name"], it["change"]) for it in reply["functions"]] == [
        ("new", 140), ("gone", -30), (ROOT, 10), ("same", 0)]
    new, gone = reply["functions"][:2]
    assert (new["base"], gone["current"]) == (None, None)
    assert gone["base"] == {"inclusive": 30, "exclusive": 30, "calls": 1}

    reply = aggregator.get("/api/callgraphs/compare", current, base=json.dumps(base), metric="cpu")
    assert reply.status == 400 and "not recorded" in reply.json()["message"]


def test_a_graph_from_one_function_has_only_the_costs_under_it(aggregator):
    def below(root, times):
        group = aggregator.store(profile(times))
        nodes = aggregator.json("/api/callgraphs/graph", group, rootSymbol=root)["nodes"]
        return {node["name"]: (node["inclusive"]["ct"], node["inclusive"]["wt"],
                               node["exclusive"]["wt"]) for node in nodes}

    assert below("f", {ROOT: 200_000, "main()==>f": 10_000, "f==>db": 1000,
                       "main()==>db": (99, 99_000), "db==>read": (200, 50_000)}) == {
        "f": (1, 10_000, 9000), "db": (1, 1000, 500), "read": (2, 500, 500)}

    # In a sum, two functions can call each other. The root's own figures stay as they are.
    cycle = below("a", {ROOT: 1000, "main()==>a": 400, "a==>b": 200, "main()==>b": 600,
                        "b==>a": 100})
    assert (cycle["a"][1:], cycle["b"][1:]) == ((500, 300), (200, 175))
