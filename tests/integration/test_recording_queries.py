# SPDX-License-Identifier: Apache-2.0
"""Database queries, against real MariaDB, PostgreSQL and SQLite."""

import contextlib
import getpass
import re
import subprocess
import uuid

import pytest

import harness
from harness import build, php, scratch, wait_until
from harness.process import Daemon
from recording import SHOW_ID, cuts, run, trace_of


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
    programs = build.packaged("/usr/lib/postgresql/15/bin/initdb").parent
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
    markers = uuid.uuid4().hex, uuid.uuid4().hex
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
    assert len(trace["queries"]) <= 2100 and trace["db_ms"] < trace["duration_ms"]
    with harness.timing():
        assert loop_ms / 2 < trace["db_ms"]
    assert len(trace["queries"]) == 2100 or statements(trace)[-1] == "SELECT SLEEP(0.02)"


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
