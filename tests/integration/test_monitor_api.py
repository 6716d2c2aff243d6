# SPDX-License-Identifier: Apache-2.0
"""The XProf routes: their statuses, their fields, and what they make of bad input."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from monitoring import Monitor, run, totals, watching

KEYS = set("min mean median max stddev p25 p50 p75 p90 p99 p9999999 memsize count".split())
F = {"mod": "php:", "fun": "f", "arity": "_"}
IDENTITY = "function f($a = null, $b = null) { return $a; }"


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server()


def status_of(server):
    return server.api.json("/api/trace_status")["status"]


def test_the_status_follows_the_first_monitor_and_trace_set(start_server):
    server = start_server(files={"a.php": f"<?php {IDENTITY} f(1);"})
    assert server.api.json("/api/mode") == {"mode": "erlang"}
    assert (status_of(server), server.api.json("/api/mon_get_all")) == ("initialized", [])
    monitor = Monitor(server, "f")
    assert status_of(server) == "running"
    server.get("/a.php")

    assert server.api.get("/api/trace_set", spec="pause").status == 204
    Monitor(server, "g")
    assert status_of(server) == "paused"
    server.load("/a.php", 10)

    assert server.api.post("/api/trace_set", {"spec": "all"}).status == 204
    assert status_of(server) == "running"
    server.load("/a.php", 2)
    assert monitor.total() == 3
    for spec in ("everything", "", None):
        assert server.api.get("/api/trace_set", spec=spec).status == 400


def test_monitors_are_listed_newest_first_with_their_queries_verbatim(server):
    queries = [r"\App\Db\Conn::query", r"App\slugify($s)  when $s contains "'"é+"', "wpdb:query/1",
               "hook:mod_rewrite:translate_name", "request",
               "#argdist enum = 5, mfa = get_option($name) -> message($name)"]
    with watching(server, *queries):
        listed = server.api.json("/api/mon_get_all")[::-1]
    assert [entry["query"] for entry in listed] == queries
    assert [entry["mfa"] for entry in listed] == [
        [r"App\Db\Conn", "query", "_"], ["php:", r"App\slugify", "_"], ["wpdb", "query", 1],
        ["hook:mod_rewrite", "translate_name", 1], ["hook:core", "request", 1],
        ["php:", "get_option", "_"]]
    assert [entry["graph_type"] for entry in listed] == ["percentiles"] * 5 + ["grid"]


def test_a_function_has_one_monitor_whatever_its_guard(server):
    with watching(server, "f"):
        reply = server.api.get("/api/mon_start", query="F($a) when $a > 1")
    assert reply.status == 409 and "already" in reply.json()["message"]


def test_of_many_simultaneous_starts_one_wins(server):
    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(lambda _: server.api.get("/api/mon_start", query="f").status,
                                   range(16)))
    server.api.get("/api/mon_stop", **F)
    assert statuses == [204] + [409] * 15


def test_one_monitor_too_many(server):
    with watching(server, *(f"f{n}" for n in range(32))):
        reply = server.api.get("/api/mon_start", query="g")
        assert reply.status == 400 and "32" in reply.json()["message"]
        assert len(server.api.json("/api/mon_get_all")) == 32


def test_a_mistyped_condition_is_explained(server):
    reply = server.api.get("/api/mon_start", query="f($n) when $n = 1")
    assert reply.status == 400 and reply.json()["column"] == 15
    assert "15" in reply.json()["message"] and "==" in reply.json()["message"]
    assert server.api.json("/api/mon_get_all") == []


@pytest.mark.parametrize("query, words", [
    ("hook:mod_absent:handler", "mod_absent"), ("hook:mod_rewrite:header_parser", "translate_name"),
    ("echo", "construct"), (None, "query")])
def test_what_cannot_be_monitored_is_refused(server, query, words):
    reply = server.api.get("/api/mon_start", query=query)
    assert reply.status == 400 and words in reply.json()["message"]


def test_routes_answer_404_for_a_function_that_is_not_monitored(server):
    for route in ("data", "capture", "capture_stop", "capture_data"):
        reply = server.api.get(f"/api/{route}", **F, threshold=0, limit=1)
        assert (reply.status, reply.body) == (404, b""), route
    assert server.api.get("/api/mon_stop", **F).status == 204


@pytest.mark.parametrize("route, bad", [
    ("data", {"mod": None}), ("mon_stop", {"fun": None}), ("data", {"arity": "one"}),
    ("data", {"last_ts": "1.5x"}), ("capture", {"threshold": None}), ("capture", {"threshold": -1}),
    ("capture", {"limit": 0}), ("capture", {"limit": 1001}), ("capture", {"limit": "9" * 30}),
    ("capture_data", {"offset": "x"})])
def test_a_bad_parameter_is_named(server, route, bad):
    with watching(server, "f"):
        reply = server.api.get(f"/api/{route}", **{**F, "threshold": 0, "limit": 1, **bad})
    assert reply.status == 400 and next(iter(bad)) in reply.json()["message"]


def test_samples_come_once_a_second_with_every_key(server):
    began = time.time()
    with watching(server, "usleep") as monitor:
        run(server, "usleep(2000);")
        samples = monitor.samples(after=time.time() + 1, buckets=1)
        times = [sample["time"] for sample in samples]
        assert [sample["time"] for sample in monitor.data(last_ts=times[0])][0] == times[1]
        assert monitor.data(last_ts=times[-1] + 600) == []
        assert set(monitor.data()[0]) == KEYS | {"time"}
    assert times == list(range(times[0], times[0] + len(times)))
    assert began - 2 <= times[0] < times[-1] <= time.time()
    [busy] = [sample for sample in samples if sample["count"]]
    assert busy["min"] == busy["median"] == busy["p9999999"] == busy["max"] >= 1980
    [[upper, count]] = busy["buckets"]
    assert count == 1 and busy["max"] <= upper <= 1.5 * busy["max"]
    idle = next(sample for sample in samples if not sample["count"])
    assert not any(idle[key] for key in KEYS)


def test_stopping_discards_history_and_captures(server):
    with watching(server, "f", capture=True) as monitor:
        run(server, IDENTITY + "f(1);")
        assert monitor.calls() == [("[1]", "1")]
    with watching(server, "f") as monitor:
        assert monitor.captured() == {
            "capture_id": -1, "threshold": -1, "limit": -1, "items": [], "has_more": False}
        assert server.api.get("/api/capture_stop", **F).status == 404
        assert monitor.total() == 0


def test_a_capture_keeps_slow_calls_up_to_its_limit(server):
    # Even usleep(0) gives up the core, and a quick call would then be as slow as its wait for it.
    code = """function f($ms) { if ($ms) usleep($ms * 1000); return $ms; }
              f(0); f(301); f(0); f(302); f(303);"""
    with watching(server, "f") as monitor:
        capture_id = monitor.capture(threshold=300, limit=2)
        assert monitor.captured()["has_more"]
        pid = run(server, code + "echo getmypid();")
        captured = monitor.captured()
        assert monitor.captured(offset=1)["items"] == captured["items"][1:]
    first, second = captured.pop("items")
    assert captured == {"capture_id": capture_id, "threshold": 300, "limit": 2, "has_more": False}
    assert (first["id"], first["args"], first["res"], first["pid"]) == (1, "[301]", "301", pid)
    assert (second["id"], second["args"]) == (2, "[302]") and second["call_time"] >= 302000


def test_a_new_capture_erases_the_old_and_continues_its_ids(server):
    with watching(server, "f") as monitor:
        first = monitor.capture(limit=5)
        run(server, IDENTITY + "f(1); f(2);")
        for _ in range(2):
            assert server.api.get("/api/capture_stop", **F).status == 204
        server.get("/script.php")
        stopped = monitor.captured()
        assert (len(stopped["items"]), stopped["limit"], stopped["has_more"]) == (2, 5, False)

        assert monitor.capture(limit=1) > first and monitor.calls() == []
        server.get("/script.php")
        assert [item["id"] for item in monitor.captured(offset=2)["items"]] == [3]


def test_concurrent_workers_fill_the_largest_capture_exactly(server):
    server.write("many.php", f"<?php {IDENTITY} for ($i = 0; $i < 100; $i++) "
                             "f(str_repeat('é', 5000), $i);")
    with watching(server, "f") as monitor:
        monitor.capture(limit=1000)
        server.load("/many.php", 12)
        items = monitor.captured()["items"]
    assert [item["id"] for item in items] == list(range(1, 1001))
    assert all(item["args"].startswith('["éé') and item["res"].startswith('"éé') for item in items)


def test_a_capture_skips_a_call_that_had_already_begun(server):
    flag, go = server.dir / "tmp/napping", server.dir / "tmp/go"
    server.write("nap.php", f"""<?php function nap($s) {{ touch('{flag}');
        while (!file_exists('{go}')) usleep(10000); usleep($s * 200000); }} nap(3); nap(1);""")
    with watching(server, "nap") as monitor, ThreadPoolExecutor(1) as pool:
        request = pool.submit(server.get, "/nap.php")
        wait_until(flag.exists, "the first call")
        monitor.capture(threshold=100, limit=1)
        go.touch()
        request.result()
        captured = monitor.captured()
        assert monitor.total() == 2
    [item] = captured["items"]
    assert item["args"] == "[1]" and item["call_time"] >= 200000 and not captured["has_more"]


def test_retmatch_gives_the_share_of_all_calls(server):
    with watching(server, "#funlatency retmatch = ($ret == false), mfa = f") as monitor:
        monitor.capture()
        run(server, IDENTITY + """time_sleep_until(floor(microtime(true)) + 1.1);
            foreach ([false, false, false, 0, 'x', 'x', 'x', 'x', 'x', 'x'] as $v) f($v);""")
        samples = monitor.samples()
        assert [result for _, result in monitor.calls()] == ["false"] * 3
    rates = [(sample["count"], sample["total_count"], sample["match_rate"]) for sample in samples]
    assert set(rates) == {(0, 0, 0), (3, 10, 30)}


def test_monitors_of_any_and_of_one_arity_are_independent(server):
    any_arity = Monitor(server, "f")
    with watching(server, "f/1") as one:
        run(server, IDENTITY + "f();")
        any_arity.stop()
        run(server, IDENTITY + "f(1); f(1); f(1, 2);")
        assert [entry["query"] for entry in server.api.json("/api/mon_get_all")] == ["f/1"]
        assert one.total() == 2
        assert server.api.get("/api/data", **F).status == 404


def test_a_grid_counts_values_in_the_order_first_seen(server):
    with watching(server, "#argdist enum = 3, mfa = f($a) -> message($a)") as monitor:
        run(server, IDENTITY + "foreach ([7, 'b', 7, '<i>', 'd', 'e', 7] as $v) f($v);")
        samples = monitor.samples()
        reply = server.api.get("/api/capture", **F, threshold=0, limit=1)
        assert reply.status == 400 and monitor.captured()["capture_id"] == -1
    assert [(key, sum(sample[key] for sample in samples)) for key in list(samples[-1])[1:]] == [
        ("[7]", 3), ('["b"]', 1), (r'["\x3ci\x3e"]', 1), ("other", 2)]


def test_a_function_that_cannot_be_timed_says_why(server):
    expected = {
        "absent": ("waiting", "No request has loaded"), "strlen": ("untimed", "opcode"),
        "Shape::area": ("untimed", "abstract"), "Square::edge": ("untimed", "no method edge"),
        "answer": ("active", "inlines"), "evaluated": ("active", "eval()"),
    }
    with watching(server, *expected, "Square::area") as monitors:
        run(server, """interface Shape { function area(); }
            class Square implements Shape { function area() { return time(); } }
            function answer() { return 42; } eval('function evaluated() { return time(); }');""")
        *explained, plain = [monitor.entry() for monitor in monitors]
    for entry, (state, words) in zip(explained, expected.values()):
        assert entry["state"] == state and words in entry["message"], entry
    assert (plain["state"], plain["message"]) == ("active", None)


def test_without_a_probe_the_monitor_says_so(start_server):
    server = start_server(probe=False)
    monitor = Monitor(server, "f")
    assert run(server, IDENTITY + "echo f(5);") == "5"
    assert "extension=xprof.so" in monitor.entry()["message"]


def test_monitors_pause_themselves_when_they_cost_too_much(start_server):
    server = start_server(files={"few.php": f"<?php {IDENTITY} f(1); f(2);"}, workers=1)
    query = 'f($text) when not $text contains "absent"'
    hot, other = Monitor(server, query), Monitor(server, "request")
    server.write("hot.php", f"""<?php {IDENTITY} $text = str_repeat('ab', 50000);
        for ($i = $n = 0; $i < 2000; $i++) $n += strlen(f($text)); echo $n;""")

    def overflows():
        assert server.get("/hot.php").text == "200000000"
        return status_of(server) == "overflow"

    wait_until(overflows, "the budget to run out", interval=0)
    assert server.api.json("/api/trace_status")["message"].endswith(query)
    Monitor(server, "g")
    before = totals([hot, other])
    server.get("/few.php")
    assert status_of(server) == "overflow" and before[0] > 0

    assert server.api.get("/api/trace_set", spec="all").status == 204
    server.get("/few.php")
    assert status_of(server) == "running"
    assert totals([hot, other]) == [before[0] + 2, before[1] + 1]


def test_paused_seconds_are_marked(start_server):
    server = start_server("event")
    latency = Monitor(server, "request")
    grid = Monitor(server, "#argdist mfa = g($v) -> message($v)")
    latency.samples()
    before = time.time()
    server.api.get("/api/trace_set", spec="pause")
    first = time.time()
    latency.samples(after=first + 1)
    last = time.time()
    server.api.get("/api/trace_set", spec="all")

    def paused(samples):
        return [sample["time"] for sample in samples if sample.get("paused")]

    marked = paused(latency.samples(after=time.time() + 2))
    assert set(range(int(first) + 1, int(last) + 2)) <= set(marked)
    assert before - 1 < marked[0] and marked[-1] < latency.data()[-1]["time"]
    assert paused(grid.data(buckets=1)) == marked and paused(grid.data()) == []


def test_a_threshold_may_be_a_fraction_of_a_millisecond(server):
    with watching(server, "f") as monitor:
        monitor.capture(threshold=0.5)
        run(server, "function f($us) { if ($us) usleep($us); } f(600);"
                    "for ($i = 0; $i < 20; $i++) f(0);")
        captured = monitor.captured()
    assert captured["threshold"] == 0.5 and "600" in captured["items"][0]["args"]
    assert all(item["call_time"] > 500 for item in captured["items"])


def test_a_restarted_monitor_is_another_instance_and_a_conflict_names_the_query(server):
    with watching(server, "f($n) when $n > 1") as monitor:
        first = monitor.entry()["instance"]
        assert "f($n) when $n > 1" in server.api.get("/api/mon_start", query="f").text
    with watching(server, "f($n) when $n > 1") as monitor:
        assert monitor.entry()["instance"] != first
