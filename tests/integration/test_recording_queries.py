# SPDX-License-Identifier: Apache-2.0
"""Database queries, against real MariaDB, PostgreSQL and SQLite."""

import contextlib
import getpass
import os
import re
import subprocess
import uuid

import pytest

import harness
from harness import build, php, scratch, wait_until
from harness.process import Daemon
from recording import SHOW_ID, assert_nowhere, cuts, run, trace_of


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server(harness.EVENT_FPM, directives=SHOW_ID, workers=2)


@pytest.fixture(scope="module")
def mysql(wordpress):
    """PHP code that connects $db through mysqli, and defines pdo()."""
    socket = wordpress.mysql_socket
    return f"""$db = new mysqli('localhost', 'wordpress', 'wordpress', 'wordpress', 0, '{socket}');
        function pdo($options = []) {{ return new PDO('mysql:unix_socket={socket};dbname=wordpress',
                                                      'wordpress', 'wordpress', $options); }}
        """


@pytest.fixture(scope="module")
def postgres():
    """A private server's directory, which holds its socket."""
    php.require("pgsql", "pdo_pgsql")
    programs = build.packaged("/usr/lib/postgresql/*/bin/initdb").parent
    directory = scratch.new_directory("postgres")
    directory.chmod(0o777)
    user = build.WEB_USER if build.IS_ROOT else None
    subprocess.run([programs / "initdb", "-N", "-Atrust", "-Uapp", "--no-locale", directory / "db"],
                   user=user and user.pw_uid, cwd="/", check=True, stdout=subprocess.DEVNULL)
    daemon = Daemon([programs / "postgres", "-D", directory / "db", "-k", directory, "-Fh", ""],
                    directory / "log", {}, user)
    try:
        wait_until(lambda: "ready to accept" in (directory / "log").read_text(), "PostgreSQL")
        yield directory
    finally:
        daemon.stop()


@pytest.fixture(scope="module")
def not_mariadb():
    """The socket of a server that gives MySQL's version, and so is not asked for its mode."""
    php.require("mysqli")
    directory = scratch.new_directory("mysql")
    directory.chmod(0o777)
    daemon = Daemon([build.packaged("/usr/sbin/mariadbd"), "--no-defaults", "--version=8.0.36",
                     f"--datadir={directory}", f"--socket={directory}/socket", "--skip-networking",
                     "--skip-grant-tables", "--innodb=OFF", "--default-storage-engine=MyISAM"],
                    directory / "log", {}, build.WEB_USER if build.IS_ROOT else None)
    try:
        wait_until(lambda: "ready for connections" in (directory / "log").read_text(), "MariaDB")
        yield directory / "socket"
    finally:
        daemon.stop()


@pytest.fixture
def connect(request):
    """Gives the PHP code that connects $db through a driver, and sets $sql to a query whose rows
    come slowly and $bad to one that fails after its first rows."""
    def code_for(driver):
        if "mysql" in driver:
            emulated = driver != "pdo_mysql_native"
            return request.getfixturevalue("mysql") + ("" if driver == "mysqli" else f"""
                $db = pdo([PDO::ATTR_EMULATE_PREPARES => {emulated}]);""") + """
                $sql = "SELECT REPEAT('x', 40000), SLEEP(0.025) FROM seq_1_to_6";
                $bad = "SELECT REPEAT('x', 40000), (SELECT seq FROM seq_1_to_6 WHERE seq < t.seq)
                        FROM seq_1_to_6 t";"""
        if "pgsql" in driver:
            host = request.getfixturevalue("postgres")
            return (f"function pg() {{ return pg_connect('host={host} user=app dbname=postgres', "
                    "PGSQL_CONNECT_FORCE_NEW); } $db = pg();" if driver == "pgsql" else
                    f"$db = new PDO('pgsql:host={host};dbname=postgres', 'app');") + """
                $sql = 'SELECT n, pg_sleep(0.025) FROM generate_series(1, 6) n';
                $bad = 'SELECT 1 / (3 - n) FROM generate_series(1, 6) n';"""
        php.require("sqlite3", "pdo_sqlite")
        return ("$db = new SQLite3(':memory:'); $db->createFunction" if driver == "sqlite3" else
                "$db = new PDO('sqlite::memory:'); $db->sqliteCreateFunction") + """
                ('pause', fn() => usleep(25000));
            $numbers = 'WITH t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t LIMIT 6)';
            $sql = "$numbers SELECT n, pause() FROM t";
            $bad = "$numbers SELECT abs(-9223372036854775807 - (n = 3)) FROM t";"""

    return code_for


def statements(trace):
    return [query["sql"] for query in trace["queries"]]


@contextlib.contextmanager
def general_log(wordpress):
    """Gives a function for the Query and Execute entries of the connections that sent a marker."""
    def as_administrator(sql):
        return build.output_of("mariadb", "--no-defaults", "-S", wordpress.mysql_socket, "-u",
                               getpass.getuser(), "-BNe", sql)

    def entries(marker):
        rows = as_administrator(
            "SET sql_log_off = 1; SELECT HEX(argument) FROM mysql.general_log WHERE command_type "
            "IN ('Query', 'Execute') AND thread_id IN (SELECT thread_id FROM mysql.general_log "
            f"WHERE argument LIKE '%{marker}%')")
        return [bytes.fromhex(row).decode() for row in rows.split()]

    as_administrator("SET GLOBAL log_output = 'TABLE', general_log = 1")
    try:
        yield entries
    finally:
        as_administrator("SET GLOBAL general_log = 0")


def assert_one_for_one(recorded, logged):
    """A mask or a placeholder stands for any literal."""
    assert len(recorded) == len(logged), (recorded, logged)
    for ours, theirs in zip(recorded, logged):
        pattern = re.escape(ours.strip()).replace(r"'\?'", "'.*'").replace(r"\?", ".+")
        assert re.fullmatch(pattern, theirs.strip(), re.S), (ours, theirs)


def test_queries_match_mariadbs_general_log(start_server, server, wordpress, mysql):
    site = start_server(harness.EVENT_FPM, docroot=wordpress.docroot, directives=SHOW_ID)
    markers = uuid.uuid4().hex[:16], uuid.uuid4().hex[:16]
    with general_log(wordpress) as entries:
        page = trace_of(site, site.get("/", s=markers[0], fault="n-plus-one"))
        _, script = run(server, mysql + """
            $db->set_charset('utf8mb4');
            $db->query("SELECT '$_GET[marker]'");
            $db->real_query('CREATE TEMPORARY TABLE t (a TEXT)');
            $db->begin_transaction();
            $insert = $db->prepare('INSERT INTO t VALUES (?)');
            $insert->execute(['x']); $insert->execute(['y']);
            $db->rollback();
            $db->autocommit(true);
            $db->query('SELECT 2', MYSQLI_ASYNC); $db->reap_async_query();
            foreach ([true, false] as $emulated) {
                $pdo = pdo([PDO::ATTR_EMULATE_PREPARES => $emulated]);
                $pdo->exec("DO '$_GET[marker]'");
                $pdo->beginTransaction();
                $pdo->prepare('SELECT ?')->execute([3]);
                $pdo->query('SELECT 4')->fetchAll();
                $pdo->commit();
            }""", marker=markers[1])
        assert len(page["queries"]) > 70 and len(script["queries"]) == 19
        assert_one_for_one(statements(page), entries(markers[0]))
        assert_one_for_one(statements(script), entries(markers[1]))


def test_a_query_has_its_time_its_error_and_its_caller(server, mysql):
    reply, trace = run(server, mysql + """function nap($db) { $db->query('SELECT SLEEP(0.1)'); }
        $start = hrtime(true); nap($db); echo (hrtime(true) - $start) / 1e6;
        mysqli_report(MYSQLI_REPORT_OFF);
        mysqli_query($db, 'SELECT nothing');
        $db->prepare('SELEKT ?');""", name="db.php")
    slow, failed, unprepared = trace["queries"]

    assert 99 <= slow["duration_ms"] <= float(reply.text) + 0.01
    assert slow["stack"] == ["db.php", "nap", "mysqli::query"] and slow["error"] is None
    assert (slow["file"], slow["line"]) == (str(server.docroot / "db.php"), 5)
    assert failed["error"].startswith("Unknown column 'nothing'")
    assert failed["start_ms"] >= slow["start_ms"] + slow["duration_ms"]
    assert unprepared["sql"] == "SELEKT ?" and "SQL syntax" in unprepared["error"]


@harness.three_tries
def test_100000_queries_are_counted_and_cost_the_script_no_memory(server, mysql):
    count = 10000 if harness.SANITIZED else 100000
    reply, trace = run(server, mysql + """ini_set('memory_limit', '32M');
        $db->query('SELECT 1');
        $memory = memory_get_usage(); $start = hrtime(true);
        for ($i = 2; $i < $_GET['count']; $i++) { $db->query('SELECT 1'); }
        $db->query('SELECT SLEEP(0.02)');
        echo memory_get_usage() - $memory, ' ', (hrtime(true) - $start) / 1e6;""", count=count,
                       timeout=600)
    growth, loop_ms = map(float, reply.text.split())

    assert reply.status == 200 and growth < 1000
    assert trace["db_count"] == count == len(trace["queries"]) + cuts(trace)["queries"]
    assert trace["db_ms"] < trace["duration_ms"]
    assert all(query["duration_ms"] >= 10 for query in trace["queries"][2000:])
    with harness.timing():
        assert loop_ms / 2 < trace["db_ms"]
    assert len(trace["queries"]) >= 2100 or statements(trace)[-1] == "SELECT SLEEP(0.02)"


def test_a_huge_statement_is_cut(server, mysql):
    _, trace = run(server, mysql + "$db->query('SELECT 1 IN (' . join(',', range(1, 2e5)) . ')');")
    assert re.fullmatch(r"SELECT 1 IN \(1,2,[\d,]{8000,8200}…", statements(trace)[0])
    assert cuts(trace) == {"sql": 1}


def test_a_session_handlers_last_query_is_recorded(server, mysql):
    _, trace = run(server, mysql + """
        session_set_save_handler(fn() => true, fn() => true, fn() => '',
                                 fn() => (bool) $db->query('SELECT 77'), fn() => true, fn() => 0);
        session_start(); $_SESSION['a'] = 1;""")
    assert statements(trace) == ["SELECT 77"]


def test_sqlite(server):
    php.require("sqlite3", "pdo_sqlite")
    _, trace = run(server, """
        $db = new class(':memory:') extends SQLite3 {};
        $db->exec('CREATE TABLE t (a)');
        $db->prepare('INSERT INTO t VALUES (:a)')->execute();
        $db->querySingle('SELECT a FROM t');
        @$db->query('SELECT b FROM t');
        $pdo = new PDO('sqlite::memory:');
        $pdo->beginTransaction();
        $pdo->exec('CREATE TABLE u (a UNIQUE)');
        $insert = $pdo->prepare("INSERT INTO u VALUES ('x')");
        $insert->execute();
        try { $insert->execute(); } catch (PDOException) {}
        $pdo->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_SILENT);
        $pdo->query('SELEKT');""")
    assert statements(trace) == [
        "CREATE TABLE t (a)", "INSERT INTO t VALUES (:a)", "SELECT a FROM t", "SELECT b FROM t",
        "BEGIN", "CREATE TABLE u (a UNIQUE)", *["INSERT INTO u VALUES ('?')"] * 2, "SELEKT"]
    failures = {index: query["error"] for index, query in enumerate(trace["queries"])
                if query["error"]}
    assert list(failures) == [3, 7, 8] and "no such column: b" in failures[3]
    assert "UNIQUE constraint failed" in failures[7] and failures[8] == "SQLSTATE[HY000]"
    assert {query["driver"] for query in trace["queries"]} == {"sqlite"}


@pytest.mark.parametrize("driver", ["mysqli", "pdo_mysql", "pdo_mysql_native", "pgsql",
                                    "pdo_pgsql", "pdo_sqlite", "sqlite3"])
def test_the_values_of_a_failed_statement_are_secret(server, mysql, postgres, driver):
    pdo = "$db->exec($create); $db->prepare($insert)->execute($values);"
    code = {
        "mysqli": "$db->query($create); $db->prepare($insert)->execute($values);",
        "pdo_mysql": "$db = pdo();" + pdo,
        "pdo_mysql_native": "$db = pdo([PDO::ATTR_EMULATE_PREPARES => false]);" + pdo,
        "pgsql": f"""$db = pg_connect('host={postgres} user=app dbname=postgres');
            pg_query($db, $create);
            pg_query_params($db, 'INSERT INTO bound VALUES ($1, $2, NULL)', $values);""",
        "pdo_pgsql": f"$db = new PDO('pgsql:host={postgres};user=app;dbname=postgres');" + pdo,
        "pdo_sqlite": "$db = new PDO('sqlite::memory:');" + pdo,
        "sqlite3": """$db = new SQLite3(':memory:'); $db->exec($create); $s = $db->prepare($insert);
            $s->bindParam(1, $values[0]); $s->bindValue(2, $values[1]); $s->execute();""",
    }[driver]
    value = f"wintergarden of {driver}"
    _, trace = run(server, mysql + f"""
        $create = 'CREATE TEMPORARY TABLE bound (a TEXT, b TEXT, c INT NOT NULL)';
        $insert = 'INSERT INTO bound VALUES (?, ?, NULL)';
        $values = [$_POST['f1'], 'qzx'];
        try {{ {code} }} catch (Exception $e) {{}}
        throw new Exception('could not save ' . implode(', ', $values));""",
                   body={"f1": value, "f2": "harmless"})

    assert trace["errors"][-1]["message"].endswith("could not save [redacted], [redacted]")
    assert trace["request"]["post"] == {"f1": "[redacted]", "f2": "harmless"}
    assert_nowhere(server, trace, [value])


def test_postgresql(server, postgres):
    _, trace = run(server, f"""
        $db = pg_connect('host={postgres} user=app dbname=postgres');
        pg_query($db, 'CREATE TABLE t (a int)');
        pg_query_params($db, 'INSERT INTO t VALUES ($1)', [1]);
        pg_prepare($db, 'find', 'SELECT a FROM t WHERE a = $1');
        pg_execute($db, 'find', [1]);
        pg_send_query($db, 'SELECT pg_sleep(0.05)'); while (pg_get_result($db));
        pg_insert($db, 't', ['a' => 2]);
        @pg_query($db, 'SELECT b FROM t');
        $pdo = new PDO('pgsql:host={postgres};dbname=postgres', 'app');
        $pdo->prepare('SELECT :n::int')->execute(['n' => 1]);""")
    assert statements(trace) == [
        "CREATE TABLE t (a int)", "INSERT INTO t VALUES ($1)",
        "SELECT a FROM t WHERE a = $1", "SELECT pg_sleep(0.05)", "INSERT INTO t", "SELECT b FROM t",
        "SELECT :n::int"]
    assert trace["queries"][3]["duration_ms"] >= 50
    assert [bool(query["error"]) for query in trace["queries"]] == [False] * 5 + [True, False]
    assert 'column "b" does not exist' in trace["queries"][5]["error"]
    assert {query["driver"] for query in trace["queries"]} == {"pgsql"}


MYSQLI_WAYS = {
    "query": "$db->query($sql);",
    "unbuffered": "$r = $db->query($sql, MYSQLI_USE_RESULT); while ($r->fetch_row());",
    "unbuffered-foreach": "foreach ($db->query($sql, MYSQLI_USE_RESULT) as $row);",
    "unread": "$db->query($sql, MYSQLI_USE_RESULT)->free();",
    "execute_query": "$db->execute_query($sql);",
    "get_result": "$s = $db->prepare($sql); $s->execute(); $s->get_result();",
    "store_result": "$s = $db->prepare($sql); $s->execute(); $s->store_result();",
    "bind_result": "$s = $db->prepare($sql); $s->execute(); $s->bind_result($a, $b); "
                   "while ($s->fetch());",
    "cursor": "$s = $db->prepare($sql); $s->attr_set(MYSQLI_STMT_ATTR_CURSOR_TYPE, 1); "
              "$s->execute(); $s->bind_result($a, $b); while ($s->fetch());",
    "closed": "$s = $db->prepare($sql); $s->execute(); $s->close();",
    "multi_query": '$db->multi_query("DO 1; DO SLEEP(0.05); $sql"); '
                   "do { $db->store_result(); } while ($db->next_result());",
    "async": "$db->query($sql, MYSQLI_ASYNC); $db->reap_async_query();",
}
PDO_WAYS = {
    "foreach": "foreach ($db->query($sql) as $row);",
    "fetchAll": "$s = $db->prepare($sql); $s->execute(); $s->fetchAll();",
}
UNBUFFERED = {"unbuffered": "$db->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false); "
                            "$s = $db->prepare($sql); $s->execute(); while ($s->fetch());"}
GET_RESULTS = "while (pg_get_result($db));"
WAYS = {
    "mysqli": MYSQLI_WAYS,
    "pdo_mysql": PDO_WAYS | UNBUFFERED | {
        "exec": '$db->exec("DO 1; $sql");',
        "nextRowset": '$s = $db->query("SELECT 1; $sql"); while ($s->nextRowset());'},
    "pdo_mysql_native": PDO_WAYS | UNBUFFERED | {
        "nextRowset": '$s = $db->query("BEGIN NOT ATOMIC SELECT 1; $sql; END"); '
                      "while ($s->nextRowset());"},
    "pdo_pgsql": PDO_WAYS | {
        "exec": "$db->exec($sql);",
        "cursor": "$s = $db->prepare($sql, [PDO::ATTR_CURSOR => PDO::CURSOR_SCROLL]); "
                  "$s->execute(); while ($s->fetch());"},
    "pgsql": {
        "query": "pg_fetch_all(pg_query($db, $sql));",
        "params": "pg_query_params($db, $sql, []);",
        "execute": "pg_prepare($db, 'a', $sql); pg_execute($db, 'a', []);",
        "send_query": f'pg_send_query($db, "SELECT repeat(\'x\', 40000); $sql"); {GET_RESULTS}',
        "send_query_params": f"pg_send_query_params($db, $sql, []); {GET_RESULTS}",
        "send_execute": "pg_prepare($db, 'a', $sql); pg_send_execute($db, 'a', []); "
                        + GET_RESULTS},
    "pdo_sqlite": PDO_WAYS,
    "sqlite3": {
        "exec": "$db->exec($sql);",
        "query": "$r = $db->query($sql); while ($r->fetchArray());",
        "execute": "$s = $db->prepare($sql); $r = $s->execute(); while ($r->fetchArray());"},
}
EACH_WAY = [(driver, way) for driver, ways in WAYS.items() for way in ways]


def clocked(code):
    """Dropping the statement $s may wait for the server, and that is the query's time too."""
    return f"$start = hrtime(true); {code} unset($s); echo (hrtime(true) - $start) / 1e6;"


def assert_whole(recorded_ms, reply):
    with harness.timing():
        assert recorded_ms == pytest.approx(float(reply.text), rel=0.05)


@pytest.mark.parametrize("driver, way", EACH_WAY)
@harness.three_tries
def test_a_querys_time_includes_the_wait_for_its_rows(server, connect, driver, way):
    reply, trace = run(server, connect(driver) + clocked(WAYS[driver][way]))
    query, = trace["queries"]

    assert query["error"] is None and float(reply.text) > 10
    assert_whole(query["duration_ms"], reply)
    assert_whole(trace["db_ms"], reply)
    assert "slow-query" in [finding["kind"] for finding in trace["findings"]]


@pytest.fixture
def crowded_server(start_server):
    """A server that shares one core with a process that never sleeps."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        server = start_server(harness.PREFORK, directives=SHOW_ID)
        rival = subprocess.Popen(["sh", "-c", "ulimit -t 30; while :; do :; done"],
                                 start_new_session=True)
    finally:
        os.sched_setaffinity(0, cores)
    yield server
    rival.kill()
    rival.wait()


@harness.three_tries
def test_rows_that_take_cpu_time_are_whole_on_a_busy_core(crowded_server, connect):
    for driver, way in (("sqlite3", "query"), ("pdo_sqlite", "foreach")):
        reply, trace = run(crowded_server, connect(driver) + """
            $sql = 'WITH t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t LIMIT 1600000)
                    SELECT n FROM t WHERE n % 80000 = 1';""" + clocked(WAYS[driver][way]))
        assert_whole(trace["db_ms"], reply)


SLOW_TABLE = "CREATE TEMPORARY TABLE t (id serial, a int CHECK (pg_sleep(0.1)::text = ''))"


@pytest.mark.parametrize("driver, code, sql", [
    ("pgsql", "pg_insert($db, 't', ['a' => 1]);", "INSERT INTO t"),
    ("pgsql", "pg_copy_from($db, 't', [\"1\\t2\"]);", "COPY t"),
    ("pgsql", "pg_query($db, 'COPY t (a) FROM STDIN'); pg_put_line($db, \"1\\n\"); "
              "pg_end_copy($db);", "COPY t (a) FROM STDIN"),
    ("pdo_pgsql", "$db->pgsqlCopyFromArray('t', [\"1\\t2\"]);", "COPY t"),
    ("pdo_pgsql", "$db->pgsqlCopyFromFile('t', 'data:,1%092');", "COPY t"),
    ("pdo_pgsql", "$db->pgsqlCopyToArray('(SELECT pg_sleep(0.1))');",
     "COPY (SELECT pg_sleep(0.1))")])
@harness.three_tries
def test_postgresqls_functions_for_whole_tables_are_timed(server, connect, driver, code, sql):
    create = "pg_query($db, " if driver == "pgsql" else "$db->exec("
    reply, trace = run(server, connect(driver) + f'{create}"{SLOW_TABLE}");' + clocked(code))
    _, query = trace["queries"]
    assert (query["sql"], query["error"]) == (sql, None) and float(reply.text) >= 100
    assert_whole(query["duration_ms"], reply)


@pytest.mark.parametrize("persistent", [False, True])
def test_pdos_own_queries_to_postgresql_are_recorded_and_unchanged(server, postgres, persistent):
    for _ in range(3):  # One of the two workers gets its persistent connection again.
        reply, trace = run(server, f"""class Own extends PDO {{}}
            $db = new Own('pgsql:host={postgres};dbname=postgres', 'app',
                          options: [PDO::ATTR_PERSISTENT => {persistent}]);
            $db->exec('DISCARD TEMP; CREATE TEMPORARY TABLE t (id serial, a int)');
            for ($i = 0; $i < 2; $i++) $db->pgsqlCopyFromArray('t', ['7'], ',', '', 'a');
            echo json_encode([$db->lastInsertId(), $db->lastInsertId('t_id_seq'),
                $db->PGSQLCOPYTOARRAY('t', ','), method_exists($db, 'pgsqlCopyNothing')]);
            try {{ $db->pgsqlCopyFromArray('t', ["3\\thunter2"]); }} catch (PDOException) {{}}
            (new PDO('sqlite::memory:'))->lastInsertId();""")
        assert reply.text == r'["2","2",["1,7\n","2,7\n"],false]'
        assert statements(trace)[1:] == ["COPY t", "COPY t", "SELECT LASTVAL()",
                                         "SELECT CURRVAL($1)", "COPY t", "COPY t"]
        assert "invalid input" in trace["queries"][-1]["error"] and "hunter2" not in str(trace)


# After an error in a cursor, mysqlnd waits for MariaDB for ever, with or without the probe.
@pytest.mark.parametrize("driver, way", [way for way in EACH_WAY if way != ("mysqli", "cursor")])
def test_an_error_among_the_rows_is_the_querys(server, connect, driver, way):
    _, trace = run(server, connect(driver) + f"""$sql = $bad;
        try {{ {WAYS[driver][way]} }} catch (Exception) {{}}""")
    query, = trace["queries"]
    assert re.search("more than 1 row|division by zero|integer overflow", query["error"] or "")


@pytest.mark.parametrize("driver, start, fetch", [
    ("mysqli", "$db->query($sql, MYSQLI_USE_RESULT)", "fetch_row"),
    ("pdo_sqlite", "$db->query($sql)", "fetch"), ("sqlite3", "$db->query($sql)", "fetchArray")])
@harness.three_tries
def test_the_scripts_work_between_rows_is_not_the_querys(server, connect, driver, start, fetch):
    reply, trace = run(server, connect(driver) + f"""
        $start = hrtime(true); $rows = {start};
        while ($rows->{fetch}()) {{
            $start -= hrtime(true); usleep(10000); $start += hrtime(true);
        }}
        echo (hrtime(true) - $start) / 1e6;""")
    assert_whole(trace["db_ms"], reply)


@harness.three_tries
def test_preparing_is_part_of_the_first_execution(server, connect):
    reply, trace = run(server, connect("mysqli") + """
        $sql = 'SELECT 0 FROM DUAL WHERE 0 AND ? IN (' . join(',', range(1, 1e5)) . ')';""" +
                       clocked("$s = $db->prepare($sql); $s->execute([1]); $s->get_result();"))
    assert_whole(trace["db_ms"], reply)


@pytest.mark.parametrize("driver, code", [
    ("mysqli", """$db->query('DO SLEEP(0.2)', MYSQLI_ASYNC); $other->exec('DO SLEEP(0.1)');
                  $db->reap_async_query();"""),
    ("pgsql", """pg_send_query($db, $sql); pg_send_query($other, $sql);
                 while (pg_get_result($db)); while (pg_get_result($other));""")])
@harness.three_tries
def test_queries_that_run_side_by_side_count_their_time_once(server, connect, driver, code):
    other = "$other = pg();" if driver == "pgsql" else "$other = pdo();"
    reply, trace = run(server, connect(driver) + other + clocked(code) + "usleep(100000);")
    assert len(trace["queries"]) == 2
    assert_whole(trace["db_ms"], reply)


@pytest.mark.parametrize("way", ["unbuffered", "execute_query"])
def test_slow_rows_are_seen_past_the_limit_of_listed_queries(server, connect, way):
    _, trace = run(server, connect("mysqli") + "for ($i = 0; $i < 2000; $i++) $db->query('DO 1');"
                   + MYSQLI_WAYS[way])
    slow, = [query for query in trace["queries"] if "SLEEP" in query["sql"]]
    assert slow["duration_ms"] >= 150


def test_a_late_error_does_not_show_a_bound_value(server, connect):
    reply, trace = run(server, connect("mysqli") + """
        $db->query('CREATE TEMPORARY TABLE t (a CHAR(9) UNIQUE)');
        $s = $db->prepare('INSERT INTO t VALUES (?), (?) RETURNING a');
        $s->execute(['hunter2', 'hunter2']); echo 'executed';
        $s->get_result();""")
    assert "executed" in reply.text and "Duplicate entry" in trace["queries"][1]["error"]
    assert "Duplicate entry" in trace["errors"][0]["message"] and "hunter2" not in str(trace)


@pytest.mark.parametrize("vendor", ["MariaDB", "MySQL"])
def test_double_quotes_are_read_by_the_sessions_mode(request, server, mysql, vendor):
    if vendor == "MySQL":
        socket = request.getfixturevalue("not_mariadb")
        mysql = f"$db = new mysqli('localhost', 'root', '', '', 0, '{socket}');"
    reply, trace = run(server, mysql + """echo $db->server_info;
        $select = 'SELECT "title" FROM (SELECT 1 title, 1 nid) node WHERE "nid" = 1';
        $before = $db->prepare('SELECT 1 password, "hunter1"');
        $db->query("SET sql_mode = 'ANSI,TRADITIONAL'");
        $db->query($select);
        $db->execute_query($select);
        $before->execute(); $before->get_result();
        $db->query("SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
        $db->query($select);
        $db->query('SELECT "a\\" password, "hunter2"');""")
    fingerprints = [query["fingerprint"] for query in trace["queries"]]
    middle = "FROM (SELECT ? title, ? nid) node WHERE"

    assert ("MariaDB" in reply.text) == (vendor == "MariaDB")
    assert fingerprints[1:3] == [f'SELECT "title" {middle} "nid" = ?'] * 2
    assert fingerprints[5] == f"SELECT ? {middle} ? = ?"
    assert len(fingerprints) == 7 and "hunter" not in str(trace)


@pytest.mark.parametrize("before", [0, 2000], ids=["listed", "past the limit"])
@pytest.mark.parametrize("way", ["query", "execute_query"])
def test_mysqls_default_mode_is_learnt_from_what_it_accepts(server, not_mariadb, way, before):
    connect = f"new mysqli('localhost', 'root', '', '', 0, '{not_mariadb}')"
    reply, trace = run(server, f"""mysqli_report(MYSQLI_REPORT_OFF);
        $plain = {connect}; $plain->query("SET GLOBAL sql_mode = 'ANSI'");
        $ansi = {connect}; $plain->query('SET GLOBAL sql_mode = DEFAULT');
        for ($i = 0; $i < {before}; $i++) $plain->query('DO 1');
        $ansi->{way}('SELECT "ENGINE" FROM "information_schema"."ENGINES"');
        $ansi->{way}('SELECT "SUPPORT" FROM information_schema.ENGINES');
        $plain->{way}('SELECT 1 password, "hunter1" FROM "t"');
        $plain->{way}('SELECT 1 password, "hunter2"');
        echo $ansi->errno;""")
    overview = server.api.json("/api/overview", filter=f"id = {trace['id']}")

    assert reply.text == "0" and "hunter" not in str(trace)
    assert {row["fingerprint"]: row["count"] for row in overview["statements"]
            if row["fingerprint"].startswith("SELECT")} == dict.fromkeys([
                'SELECT "ENGINE" FROM "information_schema"."ENGINES"',
                'SELECT "SUPPORT" FROM information_schema.ENGINES',
                "SELECT ? password, ? FROM ?", "SELECT ? password, ?"], 1)


def test_savepoints_with_random_names_are_one_statement(server, mysql):
    _, trace = run(server, mysql + """$db->begin_transaction();
        for ($i = 0; $i < 300; $i++) {
            $db->savepoint($name = 's' . bin2hex(random_bytes(3))); $db->release_savepoint($name);
        }
        $db->query('SELECT SLEEP(0.05)');""", name="savepoints.php")
    expected = {"START TRANSACTION", "SAVEPOINT ?", "RELEASE SAVEPOINT ?", "SELECT SLEEP(?)"}
    overview = server.api.json("/api/overview", filter='http.url contains "savepoints.php"')

    assert {query["fingerprint"] for query in trace["queries"]} == expected
    assert {row["fingerprint"] for row in overview["statements"]} == expected
