# SPDX-License-Identifier: Apache-2.0
"""Counts and findings of real requests that pass a limit, lose time twice, or span a deploy."""

import time

import pytest

import harness
from planted_traces import check_links
from recording import SHOW_ID, cuts, run, search, trace_by_url, trace_of

# PHP 8.5 deprecates the older method, which would add an error to every trace.
PDO, CREATE_FUNCTION = (("PDO", "sqliteCreateFunction") if harness.php.version() < (8, 5)
                        else ("Pdo\\Sqlite", "createFunction"))
DATABASE = f"""
    $db = new {PDO}('sqlite::memory:', options: [PDO::ATTR_ERRMODE => PDO::ERRMODE_SILENT]);
    $db->exec('CREATE TABLE t (a, b)');
    $db->{CREATE_FUNCTION}""" + """('pause', function ($ms) { time_nanosleep(0, $ms * 1000000); });
    function loop($db, $count) { while ($count--) $db->query("SELECT a FROM t WHERE a = $count"); }
    function same($db, $count, $sql) { while ($count--) $db->query($sql); }
    function various($db, $count) { while ($count--) $db->query("SELECT 1 AS " . name($count)); }
    function name($number) { return 'x' . strtr($number, '0123456789', 'ghijklmnop'); }
"""


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server(harness.PREFORK, directives=SHOW_ID)


def traced(server, code):
    reply, trace = run(server, DATABASE + code)
    assert reply.status == 200, reply
    return trace


def finding(trace, kind, function):
    found, = (row for row in trace["findings"]
              if (row["kind"], row["function"]) == (kind, function))
    return found


def overview_of(server, trace):
    return server.api.json("/api/overview", filter=f"id = {trace['id']}")


@pytest.mark.parametrize("before", [
    "for ($i = 0; $i < 300; $i++) { $name = 's' . bin2hex(random_bytes(12));"
    "$db->exec(\"SAVEPOINT $name\"); $db->exec(\"RELEASE SAVEPOINT $name\"); }",
    "various($db, 600);",
    "various($db, 4000);",
    "same($db, 2000, 'SELECT 1'); same($db, 101, 'SELECT pause(10)');",
], ids=["savepoints", "600 statements", "4000 statements", "101 slow ones"])
def test_the_costliest_query_is_kept_however_late_it_comes(server, before):
    trace = traced(server, before + "$db->query('SELECT pause(150) AS costly');")
    assert trace["queries"][-1]["sql"] == "SELECT pause(150) AS costly"
    assert "SELECT pause(?) AS costly" in [
        row["fingerprint"] for row in overview_of(server, trace)["statements"]]


def test_a_loop_of_20000_queries_is_counted_exactly(server):
    trace = traced(server, "loop($db, 20000);")
    assert finding(trace, "n-plus-one", "loop")["message"] == \
        "loop ran 20000 queries that differ only in their values."
    assert trace["db_count"] == 20001 == len(trace["queries"]) + cuts(trace)["queries"]
    summed, = trace["summed"]
    assert (summed["list"], summed["count"]) == ("queries", cuts(trace)["queries"])

    rows = overview_of(server, trace)["statements"]
    assert sorted(row["count"] for row in rows) == [1, 20000]
    assert sum(row["time_ms"] for row in rows) == pytest.approx(trace["db_ms"])


def test_loops_that_start_past_the_limit_are_found(server):
    trace = traced(server, """various($db, 2100); loop($db, 40);
        same($db, 30, 'SELECT b FROM t WHERE b = 7'); same($db, 150, 'SELECT c FROM missing');""")
    assert finding(trace, "n-plus-one", "loop")["message"].startswith("loop ran 40 queries")
    assert {row["subject"]: row["count"] for row in trace["findings"]
            if row["kind"] == "duplicate-query"}["SELECT b FROM t WHERE b = ?"] == 29
    assert [(row["count"], row["errors"]) for row in overview_of(server, trace)["statements"]
            if "missing" in row["fingerprint"]] == [(150, 150)]


def test_a_count_that_cannot_be_exact_says_so(server):
    trace = traced(server, "various($db, 4000); loop($db, 40);")
    found = finding(trace, "n-plus-one", "loop")
    assert found["count"] in (39, 40)
    assert found["message"].startswith(f"loop ran at least {found['count']} queries")


def test_other_calls_are_added_up_past_their_limit(server):
    trace = traced(server, "function nap() { for ($i = 700; $i--;) usleep(50); } nap();")
    assert finding(trace, "sleep", "nap")["count"] == 700


@pytest.mark.parametrize("count", [130, 1000])
def test_different_warnings_are_all_counted(server, count):
    trace = traced(server, f"$none = []; for ($i = 0; $i < {count}; $i++) echo $none[$i];")
    row, = (row for row in overview_of(server, trace)["errors"] if row["type"] == "E_WARNING")
    assert row["count"] == trace["error_count"] == count

    trace = traced(server, "\n".join(f"echo $missing_{index};" for index in range(count)))
    assert trace["error_count"] == count and len(trace["errors"]) == min(count, 500)


@pytest.mark.parametrize("repeats", [1, 3])
def test_the_commonest_warning_is_kept_however_late_it_comes(server, repeats):
    noise = "\n".join(f"for ($i = {repeats}; $i--;) echo $missing_{n};" for n in range(1200))
    trace = traced(server, noise + "\nfor ($i = 5000; $i--;) echo $commonest;")
    assert trace["error_count"] == 1200 * repeats + 5000
    for errors in (trace["errors"], overview_of(server, trace)["errors"]):
        assert [row["count"] for row in errors if "$commonest" in row["message"]] == [5000]


def test_a_slow_span_is_kept_however_late_it_comes(server):
    trace = traced(server, """for ($i = 600; $i--;) xprof_span_end(xprof_span_start('quick'));
        $outer = xprof_span_start('outer'); $span = xprof_span_start('mail ann@example.org');
        xprof_span_end($outer); usleep(30000); xprof_span_end($span);""")
    span, = (span for span in trace["spans"] if span["name"].startswith("mail"))
    assert span["name"] == "mail [redacted]" and span["duration_ms"] >= 30


def test_a_repeated_warning_has_one_count_in_the_list_and_the_trace(server):
    _, trace = run(server, "for ($i = 0; $i < 25; $i++) echo $missing;", name="repeated.php")
    listed, = search(server, "repeated.php")
    assert listed["error_count"] == trace["error_count"] == trace["errors"][0]["count"] == 25


def test_a_slow_query_in_a_loop_is_lost_once(server):
    trace = traced(server, """function wait($db) { for ($i = 0; $i < 20; $i++)
        $db->query('SELECT pause(' . ($i == 7 ? 300 : 0) . "), $i"); } wait($db);""")
    slow, looped = finding(trace, "slow-query", "wait"), finding(trace, "n-plus-one", "wait")
    times = [query["duration_ms"] for query in trace["queries"][1:]]
    assert looped["count"] == 20
    assert slow["cost_ms"] == pytest.approx(sum(ms for ms in times if ms >= 100))
    assert looped["cost_ms"] == pytest.approx(sum(ms for ms in times if ms < 100))


@pytest.mark.parametrize("fetch", ["while ($rows->fetch());", "foreach ($rows as $row);",
                                   "iterator_to_array($rows);"])
def test_rows_fetched_by_another_function_are_lost_once(server, fetch):
    trace = traced(server, f"""
        function ask($db) {{ return $db->query('WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1
            FROM n LIMIT 1500000) SELECT i FROM n WHERE i % 100000 = 1'); }}
        function read($rows) {{ {fetch} }}
        read(ask($db));""")
    assert [(row["kind"], row["function"]) for row in trace["findings"]
            if row["function"]] == [("slow-query", "ask")]
    assert sum(row["cost_ms"] for row in trace["findings"]) <= trace["duration_ms"]


@pytest.mark.parametrize("sql", ["UPDATE t SET a = 1 WHERE b = 2", "DELETE FROM t WHERE a = 1",
                                 "UPDATE t SET a = 'draft' WHERE b = 2"])
def test_the_same_write_20_times_is_a_duplicate(server, sql):
    trace = traced(server, f'same($db, 20, "{sql}");')
    assert finding(trace, "duplicate-query", "same")["count"] == 19
    assert "n-plus-one" not in trace["finding_kinds"]


@pytest.mark.parametrize("before", [0, 1990], ids=["listed", "across the limit"])
def test_masked_values_are_still_told_apart(server, before):
    trace = traced(server, f"various($db, {before});" + """
        function each_one($db) { for ($i = 20; $i--;) $db->exec("UPDATE t SET a = 'v$i'"); }
        each_one($db); same($db, 20, "UPDATE t SET b = 'draft'");""")
    assert "draft" not in str(trace) and "v19" not in str(trace)
    assert finding(trace, "n-plus-one", "each_one")["count"] == 20
    assert finding(trace, "duplicate-query", "same")["count"] == 19


def test_a_killed_worker_has_no_cpu_or_memory(start_server):
    server = start_server(harness.EVENT_FPM, files={"dies.php": f"""<?php {DATABASE}
        loop($db, 5000); exec('kill -9 ' . getmypid());"""})
    server.get("/dies.php")
    trace = trace_by_url(server, "dies.php")
    listed, = search(server, "dies.php")
    assert trace["partial"] and trace["php"]["cpu_user_ms"] is None
    assert [one[key] for one in (trace, listed) for key in ("cpu_ms", "memory")] == [None] * 4
    assert not server.api.json("/api/traces", filter="php.cpu < 1 OR php.memory < 1G")["traces"]

    found = finding(trace, "n-plus-one", "loop")
    assert 3500 <= found["count"] <= 5000 and "at least" in found["message"]


@pytest.mark.parametrize("stack, target, docroot", [
    (harness.PREFORK, "", "current/public"), (harness.EVENT_FPM, "", "current/public"),
    (harness.EVENT_FPM, "/public", "current")])
def test_a_deploy_does_not_split_rows(start_server, stack, target, docroot):
    site = harness.scratch.new_directory("deployed")
    for release, pause_ms in (("abc", 30), ("def", 90)):
        for name, code in {
            "public/index.php": "require __DIR__ . '/../app/cart.php'; total();",
            "app/cart.php": f"""function total() {{ usleep({pause_ms}000);
                trigger_error('Cannot read ' . __DIR__ . '/rates'); }}""",
        }.items():
            (path := site / "builds" / release / name).parent.mkdir(parents=True)
            path.write_text(f"<?php {code}")
    (site / "current").symlink_to(f"builds/abc{target}")
    server = start_server(stack, docroot=site / docroot, directives=SHOW_ID,
                          ini={"realpath_cache_size": 0, "opcache.revalidate_path": 1})
    after = time.time() - 1
    old = trace_of(server, server.get("/index.php?old"))
    (site / "current").unlink()
    (site / "current").symlink_to(f"builds/def{target}")
    new = trace_of(server, server.get("/index.php?new"))

    for trace, release in ((old, "abc"), (new, "def")):
        assert finding(trace, "sleep", "total")["file"] == trace["errors"][0]["file"] == \
            f"{site}/builds/{release}/app/cart.php"
    overview = server.api.json("/api/overview", after=after, before=time.time() + 1)
    assert [row["traces"] for row in overview["findings"] if row["kind"] == "sleep"] == [2]
    assert [row["traces"] for row in overview["errors"]] == [2]
    check_links(server, overview)

    frames = server.api.json("/api/flamegraph", after=after, output="json")["frames"]
    file, = {frame["file"] for frame in frames if frame["name"] == "total"}
    assert (site / file).resolve() == site / "builds/def/app/cart.php"
    rows = server.api.json("/api/differences", after=after, filter=f"id = {new['id']}",
                           base_filter=f"id = {old['id']}")["differences"]
    row, = (row for row in rows if row["function"] == "total")
    assert row["before_ms"] >= 25 and row["after_ms"] >= 85


def test_a_symlinked_plugin_keeps_its_name(start_server, wordpress):
    docroot = wordpress.private_docroot()
    plugin = docroot / "wp-content/plugins/planted-faults"
    assert plugin.is_dir()
    checkout = docroot.parent / "checkout"
    plugin.rename(checkout)
    plugin.symlink_to(checkout)
    server = start_server(harness.EVENT_FPM, docroot=docroot, directives=SHOW_ID)

    trace = trace_of(server, server.get("/", fault="n-plus-one"))
    found = [row for row in trace["findings"] if row["file"].startswith(f"{checkout}/")]
    assert found and {row["component"] for row in found} == {"planted-faults"}
