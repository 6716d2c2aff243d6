# SPDX-License-Identifier: Apache-2.0
"""Every shape of XHProf file, the repairs, and bad input."""

import gzip
import json
import re
import zlib

import pytest

from harness import php
from harness.xhprof import ROOT, Aggregator, form, profile, serialize

MIB = 1 << 20
QUERY = profile({"main()==>query": (3, 900), ROOT: 1500})
AS_JSON = json.dumps(QUERY).encode()
SERIALIZED = serialize(QUERY)
XHGUI_META = {"url": "/cart?token=secret", "simple_url": "/cart?token",
              "SERVER": {"REQUEST_METHOD": "POST", "HTTP_COOKIE": "secret"}}
EDGES = [{"caller": None, "callee": ROOT, "cost": {"ct": 1, "wt": 1500, "p_wt": 100}},
         {"cost": {"d_wt": 7, "ct": 3, "wt": 900, "p_wt": 60.5}, "caller": ROOT, "callee": "query"}]


@pytest.fixture(scope="module")
def aggregator(start_module_server):
    return Aggregator(start_module_server("event"))


def address(aggregator, content):
    """Where a file's last profile went, without the label that store() gave it."""
    aggregator.store(content)
    found = aggregator.json("/profile")["recent"][0]["addr"]
    del found["labels"]["upload"]
    return found


SPELLINGS = {
    "JSON": AS_JSON,
    "serialized": SERIALIZED,
    "escaped arrows": AS_JSON.replace(b">", b"\\u003E"),
    "indented, CRLF": json.dumps(QUERY, indent="\t").replace("\n", "\r\n") + "\r\n",
    "BOM": b"\xef\xbb\xbf" + AS_JSON,
    "serialized, BOM and newline": b"\xef\xbb\xbf" + SERIALIZED + b"\r\n",
    "a comment and Markdown's fences": b"// slow page\n```json\n%s\n```" % AS_JSON,
    "a trailing comma": AS_JSON[:-1] + b",\n}",
    "NaN where it is not read": b'{"meta":{"load":NaN},"profile":%s}' % AS_JSON,
    "UTF-16": AS_JSON.decode().encode("utf-16"),
    "UTF-16, big-endian": b"\xfe\xff" + AS_JSON.decode().encode("utf-16-be"),
    "gzip": gzip.compress(SERIALIZED),
    "gzip, two members": gzip.compress(AS_JSON[:9]) + gzip.compress(AS_JSON[9:]),
    "zlib": zlib.compress(AS_JSON),
    "numbers as strings": re.sub(rb"(\d+)", rb'"\1"', AS_JSON),
    "serialized strings": serialize(profile({"main()==>query": ("3", "900"), ROOT: "1500"})),
    "floats": '{"main()==>query":{"ct":3.0,"wt":899.5},"main()":{"ct":1,"wt":1.5004e3}}',
    "serialized floats": serialize(profile({"main()==>query": (3, 900.4), ROOT: 1499.5})),
    "unknown metrics": {key: {"x": [1], **cost, "cpu": None} for key, cost in QUERY.items()},
    "entries unlike each other": {"main()==>query": {"ct": 3, "wt": 900},
                                  ROOT: {"wt": 1500, "ct": 1}},
    "XHGui": {"meta": XHGUI_META, "profile": QUERY},
    "XHGui, serialized list": serialize([{"profile": QUERY, "meta": XHGUI_META}]),
    "Buggregator request": {"profile": QUERY, "tags": [], "app_name": "shop"},
    "Buggregator event": {"type": "profiler", "payload": {"edges": dict(enumerate(EDGES))}},
    "Buggregator event, a list": {"payload": {"peaks": {"wt": 1}, "edges": EDGES}},
    "Spiral": {"app": "shop", "date": "2022-12-01 13:31:47", "data": QUERY},
    "other data beside it": {"data": {"a": "b"}, "profile": QUERY, "edges": [1]},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_profile(aggregator, spelling):
    assert aggregator.download(aggregator.store(SPELLINGS[spelling])) == QUERY


def test_content_decides_and_not_the_name(aggregator):
    assert aggregator.upload(SERIALIZED, "run.json", labels='{"case": "named"}').status == 202
    group = {"labels": {"case": "named"}}
    assert aggregator.times(ROOT, group) == (1500, 600)
    assert aggregator.symbol("query", group)["inclusive"]["ct"] == "3"


def test_what_tideways_xhprof_really_writes(aggregator):
    script = """<?php
        function leaf($n) { return str_repeat('x', $n); }
        function branch($depth) { leaf(9); if ($depth) branch($depth - 1); }
        tideways_xhprof_enable(TIDEWAYS_XHPROF_FLAGS_CPU | TIDEWAYS_XHPROF_FLAGS_MEMORY
            | TIDEWAYS_XHPROF_FLAGS_MEMORY_ALLOC);
        for ($i = 0; $i < 7; $i++) branch(2);
        $profile = tideways_xhprof_disable();
        echo serialize($profile), "\\n", json_encode($profile);"""
    if php.version() != (8, 2):
        pytest.skip("Debian builds tideways_xhprof for its own PHP only")
    result = php.run_php(script, ini={"extension": php.extension("tideways_xhprof")}, probe=False)
    serialized, as_json = result.stdout.split("\n")
    written = json.loads(as_json)

    group = aggregator.store(serialized)
    stored = aggregator.download(group)
    assert stored == aggregator.download(aggregator.store(as_json))
    assert stored["branch==>branch@1"] == written["branch==>branch@1"]
    assert len(written["branch==>branch@1"]) == 8
    assert aggregator.symbol("leaf", group)["inclusive"]["ct"] == "21"
    assert aggregator.symbol(ROOT, group)["callees"]["branch"]["ct"] == "7"


@pytest.mark.parametrize("join", [
    lambda documents: "\n".join(map(json.dumps, documents)),
    lambda documents: "\r\n\r\n".join(map(json.dumps, documents)) + "\r\n",
    json.dumps,
    lambda documents: b"\n".join(map(serialize, documents)),
], ids=["lines", "blank lines", "array", "serialized lines"])
def test_several_profiles_in_a_file(aggregator, join):
    group = aggregator.store(join([{"profile": profile({ROOT: wt})} for wt in (1, 20, 300)]))
    assert aggregator.download(group) == {ROOT: {"ct": 3, "wt": 321, "as": 3}}


@pytest.mark.parametrize("envelope, labels, start", [
    ({"app_name": "shop", "hostname": "web1", "tags": {"a": "b"}, "date": 1700000000},
     {"app": "shop", "host": "web1"}, 1699999980),
    ({"meta": {**XHGUI_META, "request_ts_micro": {"sec": "1700000039", "usec": "999999"}}},
     {"url": "/cart", "method": "POST"}, 1699999980),
    ({"meta": {"request_ts": {"sec": 1700000040}}}, {}, 1700000040),
    ({"meta": {"request_ts": {"$date": "2023-11-15T00:14:00.5+02:00"}}}, {}, 1700000040),
    ({"date": 1700000039.9}, {}, 1699999980),
    ({"labels": {"app": "given", "n": 7}, "app_name": "implied", "date": 60},
     {"app": "given", "n": "7"}, 60),
])
def test_labels_and_time_come_from_the_envelope(aggregator, envelope, labels, start):
    found = address(aggregator, {**envelope, "profile": QUERY})
    assert (found["labels"], found["start"], found["end"]) == (labels, start, start + 60)


def test_the_rest_of_meta_is_not_stored(aggregator):
    aggregator.store({"meta": XHGUI_META, "tags": {"key": "secret"}, "profile": QUERY})
    # The log comes first, since a checkpoint may move its pages to the database meanwhile.
    paths = sorted(aggregator.server.state_dir.glob("callgraphs*"), reverse=True)
    stored = b"".join(path.read_bytes() for path in paths)
    assert b"/cart" in stored and b"secret" not in stored


def test_mongo_export(aggregator):
    def document(number, date, calls, query, root):
        meta = {"simple_url": "/mongo?id", "SERVER": {"REQUEST_METHOD": "GET"},
                "request_ts_micro": {"$date": date}}
        return json.dumps({"_id": {"$oid": f"{number:024}"}, "meta": meta, "profile": {
            "main()==>query": {"ct": calls, "wt": query, "mem_na": 5},
            ROOT: {"ct": 1, "wt": root}}})

    export = "\n".join([
        document(1, "2023-11-14T22:13:20Z", 3, 900, 1500),
        document(2, {"$numberLong": "1700000001000"}, {"$numberInt": "1"}, {"$numberLong": "100"},
                 {"$numberDouble": "500.0"})])
    assert aggregator.upload(export, "first.jsonl").status == 202

    labels = {"url": "/mongo", "method": "GET"}
    [info] = [info for info in aggregator.json("/profile")["activeAggregates"]
              if info["addr"]["labels"] == labels]
    assert (info["addr"]["start"], info["addr"]["end"]) == (1699999980, 1700000040)
    assert info["profiles"] == 2
    assert aggregator.times(ROOT, info["addr"]) == (2000, 1000)
    query = aggregator.symbol("query", info["addr"])["exclusive"]
    assert (query["wt"], query["ct"], query["as"], query["mac"]) == ("1ms", "4", "2", "10")
    assert aggregator.times(ROOT, {"id": f"{2:024}"}) == (500, 400)
    assert aggregator.upload(export, "second.jsonl").status == 409


def test_a_profile_without_cpu(aggregator):
    times = profile({"main()==>render": (2, 700), ROOT: 1000})
    group = aggregator.store({"profile": times, "app_name": "shop", "hostname": "web1"})
    assert aggregator.times(ROOT, group) == (1000, 300)
    assert aggregator.symbol("render", group)["exclusive"] == {
        "ct": "2", "ctf": "66.67%", "wt": "700us", "wtf": "70%", "as": "1"}
    assert aggregator.json("/profile")["recent"][0].keys() == {"addr", "edges", "profiles", "wt"}
    assert aggregator.json("/top-traces", group, resource="cpu")[0]["symbol"] == "render"
    assert aggregator.get("/profile.dot", group, graphPriority="io").status == 200


def test_cpu_time_above_wall_time(aggregator):
    group = aggregator.store({ROOT: {"ct": 1, "wt": 6000, "cpu": 16000},
                              "main()==>spin": {"ct": 1, "wt": 5000, "cpu": 16000},
                              "spin==>wait": {"ct": 1, "wt": 4000, "cpu": 0}})
    spin = aggregator.symbol("spin", group)["inclusive"]
    assert (spin["wt"], spin["cpu"], spin["io"]) == ("5ms", "16ms", "0us")
    assert "iof" not in spin
    assert aggregator.symbol("wait", group)["inclusive"]["io"] == "4ms"


def test_negative_memory(aggregator):
    group = aggregator.store({ROOT: {"ct": 1, "wt": 500, "mu": 1024},
                              "main()==>fill": {"ct": 1, "wt": 300, "mu": 2 * MIB},
                              "main()==>release": {"ct": 1, "wt": 100, "mu": -2 * MIB}})
    root = aggregator.symbol(ROOT, group)
    assert {name: stat["mu"] for name, stat in root["callees"].items()} == {
        "fill": "2M", "release": "-2M"}
    assert root["inclusive"]["mu"] == root["exclusive"]["mu"] == "1K"


def test_names_that_are_not_utf8(aggregator):
    times = profile({b"main()": 1000, b"main()==>caf\xe9": 300, b"main()==>caf\xe8": 200,
                     "main()==>café".encode(): 100})
    group = aggregator.store(serialize(times))
    names = aggregator.json("/profile/find-symbol", group, match="caf")["symbols"]
    assert names == ["caf\\xE9", "caf\\xE8", "café"]
    assert [aggregator.times(name, group)[0] for name in names] == [300, 200, 100]
    assert aggregator.times(b"caf\xe9", group) == (300, 300)


def test_json_escapes_in_names(aggregator):
    key = rb'main()==>A\\B\/\"\n\u0000\u00e9\ud83d\ude00\ud83d' + b"\xff"
    group = aggregator.store(b'{"%s":{"wt":5}}' % key)
    assert list(aggregator.symbol(ROOT, group)["callees"]) == [
        'A\\B/"\\x0A\\x00é😀\\xED\\xA0\\xBD\\xFF']


def test_detached_root(aggregator):
    group = aggregator.store(profile({ROOT: 2, "boot": 3000, "handle": 7000,
                                      "handle==>usleep": 5010, "usleep==>usleep@1": 5000}))
    assert aggregator.times(ROOT, group) == (10002, 2)
    callees = aggregator.symbol(ROOT, group, raw=1)["callees"]
    assert {name: stat["wt"] for name, stat in callees.items()} == {
        "boot": "3000", "handle": "7000"}
    assert aggregator.times("handle", group) == (7000, 1990)
    assert aggregator.symbol("handle", group)["inclusive"]["wtf"] == "69.99%"


REPAIRS = {
    "no root entry": ({"main()==>a": (2, 30), "main()==>b": 5},
                      {"main()==>a": (2, 30), "main()==>b": 5, ROOT: 35}),
    "a bare entry beside a root with callees": ({ROOT: 9, "main()==>a": 5, "value": 70},) * 2,
    "a caller that nothing calls": (
        {ROOT: 9, "main()==>a": 5, "x==>a": (4, 2), "x==>b": 1},
        {ROOT: 9, "main()==>a": 5, "x==>a": (4, 2), "x==>b": 1, "x": 3}),
    "no root at all": ({"a==>b": 5}, {"a==>b": 5, "main()==>a": 5, ROOT: 5}),
    "only a cycle": ({"a==>b": 5, "b==>a": 1}, {"a==>b": 5, "b==>a": 1, ROOT: 0}),
    "a call to itself": ({ROOT: 9, "main()==>f": 8, "f==>f": (2, 4), "f==>f@1": 1},
                         {ROOT: 9, "main()==>f": 8, "f==>f@1": (3, 5)}),
    "an arrow in a name": ({ROOT: 9, "main()==>f": 8, "f==>q#a==>b": 4},) * 2,
    "functions named like an envelope's keys": (
        {"profile": 3, "data": 4, ROOT: 1}, {"main()==>profile": 3, "main()==>data": 4, ROOT: 8}),
    "recursive stacks": ({"main()==>f==>f==>f": 4, "main()==>f": 1},
                         {ROOT: (2, 5), "main()==>f": (2, 5), "f==>f@1": 4, "f@1==>f@2": 4}),
}


@pytest.mark.parametrize("case", REPAIRS)
def test_repairs(aggregator, case):
    given, mended = map(profile, REPAIRS[case])
    assert aggregator.download(aggregator.store(given)) == mended
    assert aggregator.json("/profile")["recent"][0]["edges"] == len(mended)


def test_whole_stacks_as_keys(aggregator):
    group = aggregator.store(profile({
        "main()==>route==>find==>mysqli_query#SELECT 1": 30000,
        "main()==>route==>view": (2, 20000), "main()==>route": 10000}))
    expected = {ROOT: (60000, 0), "route": (60000, 10000), "find": (30000, 0),
                "view": (20000, 20000), "mysqli_query#SELECT 1": (30000, 30000)}
    assert {name: aggregator.times(name, group) for name in expected} == expected
    assert aggregator.symbol(ROOT, group)["inclusive"]["as"] == "1"


@pytest.mark.parametrize("fractions, interval", [
    ((100000, 200000, 300000, 400000), 100_000), ((20000, 10000, 30000, 900000), 10_000)])
def test_samples_last_the_median_gap(aggregator, fractions, interval):
    stacks = ["main()==>a==>b", "main()==>a==>b", "main()==>a", ROOT]
    group = aggregator.store(serialize(
        {f"1700000000.{fraction:06}": stack for fraction, stack in zip(fractions, stacks)}))
    assert [aggregator.times(name, group) for name in (ROOT, "a", "b")] == [
        (4 * interval, interval), (3 * interval, interval), (2 * interval, 2 * interval)]


def test_a_lone_sample_lasts_100_ms(aggregator):
    group = aggregator.store({"1700000000.100000": "main()==>a"})
    assert aggregator.download(group) == profile({"main()==>a": 100_000, ROOT: 100_000})


def test_values_use_64_bits_and_sums_never_wrap(aggregator):
    most = 2**63 - 1
    group = aggregator.store([{ROOT: {"ct": 1, "wt": most - 1, "mu": -most}},
                              {ROOT: {"ct": 2**62 + 1, "wt": 5, "mu": -5}}])
    assert aggregator.download(group) == {
        ROOT: {"ct": 2**62 + 2, "wt": most, "mu": -most - 1, "as": 2}}


BAD_FILES = {
    "empty": (b"", 0, "empty"),
    "blank": (b" \r\n", 0, "no profile"),
    "no entries": (b"{}", 0, "profile is empty"),
    "an empty list": (b"[]", 0, "no profile"),
    "a null profile": (b'{"profile":null}', 0, "profile is empty"),
    "cut serialized": (SERIALIZED[:96], 96, "cut short"),
    "cut JSON": (AS_JSON[:30], 30, "cut short"),
    "cut gzip": (gzip.compress(AS_JSON)[:30], 30, "cut short"),
    "a PNG": (b"\x89PNG\r\n\x1a\n", 0, "neither JSON nor serialized"),
    "a ZIP": (b"PK\3\4", 0, "ZIP"),
    "other JSON": (b'{"name":"x","version":"1"}', 0, "not an XHProf profile"),
    "an object": (b'O:8:"stdClass":0:{}', 0, "objects"),
    "an inner object": (b'a:1:{s:6:"main()";O:8:"stdClass":0:{}}', 18, "objects"),
    "a reference": (b'a:1:{s:6:"main()";R:1;}', 18, "references"),
    "a wrong length": (b'a:1:{s:5:"main()";a:0:{}}', 5, "not as long as it claims"),
    "a wrong count": (b"a:3" + SERIALIZED[3:], len(SERIALIZED) - 1, "fewer entries"),
    "no wt": (b'{"main()":{"ct":1}}', 1, 'entry "main()" has no numeric wt'),
    "wt in words": (b'{"main()":{"wt":"fast"}}', 1, "no numeric wt"),
    "wt out of range": (b'{"main()":{"wt":1e30}}', 1, "no numeric wt"),
    "wt infinite": (b'{"main()":{"wt":Infinity}}', 1, "no numeric wt"),
    "cpu in words": (b'{"main()":{"wt":1,"cpu":"1,5"}}', 1, "no numeric cpu"),
    "a missing comma": (b'{"main()":{"wt":1 "ct":1}}', 18, "comma"),
    "text after it": (AS_JSON + b"\nWarning: x", len(AS_JSON) + 1, "follows"),
    "nested labels": (b'{"labels":{"a":[]},"profile":%s}' % AS_JSON, 15, "labels must map"),
}


def assert_refused(aggregator, send, status):
    before = aggregator.json("/profile")
    reply = send()
    assert reply.status == status, reply
    assert aggregator.json("/profile") == before
    error = reply.json()
    assert error["status"] == {400: "INVALID_ARGUMENT", 413: "RESOURCE_EXHAUSTED"}[status]
    return error


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_named_and_its_batch_is_not_stored(aggregator, case):
    content, offset, cause = BAD_FILES[case]
    files = {"good.json": AS_JSON, "bad file.xhprof": content, "later.json": AS_JSON}
    error = assert_refused(aggregator, lambda: aggregator.upload_many(files), 400)
    assert error["context"] == {"file": "bad file.xhprof", "offset": offset}
    assert all(text in error["error"] for text in ("bad file.xhprof", f"offset {offset}", cause))


@pytest.mark.parametrize("content", [AS_JSON, SERIALIZED, gzip.compress(SERIALIZED)],
                         ids=["JSON", "serialized", "gzip"])
def test_a_file_cut_anywhere_is_refused(aggregator, content):
    assert {aggregator.upload(content[:cut]).status for cut in range(len(content))} == {400}


def test_every_malformed_record_is_named(aggregator):
    documents = [{"_id": "fine", "profile": QUERY}, {"profile": {ROOT: {"x": 2}}, "_id": "first"},
                 {"profile": QUERY}, {"_id": "second", "profile": {"f": False, **QUERY}}]
    error = assert_refused(aggregator, lambda: aggregator.upload(documents), 400)
    assert re.findall(r"record (\d) \(id (\w+)\)", error["error"]) == [("2", "first"),
                                                                       ("4", "second")]


def many_edges(count):
    return b"{%s}" % b",".join(b'"main()==>f%d":{"wt":1}' % index for index in range(count))


TOO_LARGE = {
    "a profile": (
        lambda: gzip.compress(b'{"main()==>%s":{"wt":1}}' % (b"x" * 33 * MIB), 1), "32 MiB"),
    "a gigabyte of zeros": (lambda: gzip.compress(bytes(MIB)) * 1000, "32 MiB"),
    "a gigabyte of profiles": (
        lambda: gzip.compress(b'{"profile":%s,"x":"%s"}' % (AS_JSON, bytes(MIB))) * 1000,
        "256 MiB"),
    "depth": (lambda: b'{"meta":' + b"[" * 100_000, "nested"),
    "edges": (lambda: many_edges(500_001), "500000 edges"),
    "profiles": (lambda: b'{"main()":{"wt":1}}\n' * 20_001, "20000 profiles"),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_limits(aggregator, case):
    make, cause = TOO_LARGE[case]
    assert cause in assert_refused(aggregator, lambda: aggregator.upload(make()), 413)["error"]


def test_a_file_of_many_profiles_may_exceed_the_limit_of_one(aggregator):
    line = b'{"meta":"%s","date":%%d,"profile":%s}\n' % (b"x" * 12 * MIB, AS_JSON)
    content = b"".join(line % date for date in (1, 2, 3, 4))
    for packed in (content, gzip.compress(content, 1)):
        assert aggregator.times(ROOT, aggregator.store(packed)) == (6000, 2400)


@pytest.mark.parametrize("path, limit", [("/upload/profiles", 256), ("/import", 256),
                                         ("/profile", 32)])
def test_a_declared_length_over_the_limit_is_refused_unread(aggregator, path, limit):
    headers = {"Content-Length": str(limit * MIB + 1)}
    assert_refused(aggregator, lambda: aggregator.api.post(path, b"{", headers=headers), 413)


def test_forms_as_clients_write_them(aggregator):
    content = b'{"main()==>a\r\n--b c-not":{"wt":7}}'
    body = (b"preamble\r\n--b c \r\n"
            b"content-disposition: form-data; name=other\r\n\r\nignored\r\n--b c\r\n"
            b'Content-Disposition: form-data; name="profiles[]"; filename=""\r\n\r\n\r\n--b c\r\n'
            b'Content-Type: text/plain\r\nContent-Disposition: form-data; filename="a; \\"b\\"";'
            b' name="profiles[]"\r\n\r\n' + content + b"\r\n--b c--\r\nepilogue")
    headers = {"Content-Type": 'Multipart/Form-Data; charset=utf-8; boundary="b c"'}
    chunks = [body[at:at + 1] for at in range(len(body))]
    assert aggregator.api.post("/upload/profiles", iter(chunks), headers=headers).status == 202
    latest = aggregator.json("/api/callgraphs")["profiles"][0]
    assert (latest["file"], latest["wt"]) == ('a; "b"', 7)


def test_bad_forms(aggregator):
    whole = form([("profiles", "a.json", AS_JSON), ("profiles", "b.json", AS_JSON)])
    forms = {
        'cut short at offset %d, inside "b.json"' % (len(whole["body"]) - 50):
            {**whole, "body": whole["body"][:-50]},
        "needs a boundary": {**whole, "headers": {"Content-Type": "multipart/form-data"}},
        "do not hold the boundary": {**whole, "body": AS_JSON},
        "no Content-Disposition": {**whole, "body": whole["body"].replace(b"Disp", b"P")},
        "has no file": form([("sample", None, "2")]),
    }
    for cause, request in forms.items():
        error = assert_refused(
            aggregator, lambda: aggregator.api.post("/upload/profiles", **request), 400)
        assert cause in error["error"]
