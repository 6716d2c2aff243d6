# SPDX-License-Identifier: Apache-2.0
"""Whatever fails, the site is served as ever and recording recovers by itself."""

import mmap
import random
import re
import signal
import time

import pytest

import harness
from harness import php, wait_until
from harness.process import send_signal
from recording import (SHOW_ID, assert_close, dropped, inflight, run, search, time_in, timeline,
                       trace_by_url, trace_of)

PAGE = "<?php function work() { trigger_error('noted'); usleep(200); return 'page'; } echo work();"

# Its trace takes several chunks.
HEAVY = "<?php for ($i = 0; $i < 90; $i++) { @trigger_error(str_repeat($i, 900)); } echo 'page';"


def trace_region():
    """Its offset and size in the segment's file."""
    layout = (harness.ROOT / "engine/shm/layout.h").read_text()
    sizes = {name: int(count) << (10 if unit == "K" else 20) for name, count, unit
             in re.findall(r"#define XP_(\w+)_SIZE \((\d+) \* XP_(.)IB\)", layout)}
    return sum(list(sizes.values())[:list(sizes).index("TRACES")]), sizes["TRACES"]


def assert_records(server):
    trace = trace_of(server, server.get("/page.php"))
    assert not trace["partial"]
    assert trace["errors"][0]["stack"] == ["page.php", "work", "trigger_error"]


@harness.three_tries
def test_the_query_that_kills_a_request_is_in_its_trace(start_server, wordpress):
    php.require("fpm")
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID,
                          pool="request_terminate_timeout = 1")
    reply, trace = run(server, f"""function report($db) {{ $db->query('SELECT SLEEP(10)'); }}
        report(new mysqli('localhost', 'wordpress', 'wordpress', '', 0,
                          '{wordpress.mysql_socket}'));""",
                       name="report.php", month="5")
    query, = trace["queries"]

    assert reply.status >= 500 and (trace["status"], trace["partial"]) == (reply.status, True)
    assert (query["sql"], query["unfinished"]) == ("SELECT SLEEP(10)", True)
    assert query["stack"] == ["report.php", "report", "mysqli::query"]
    with harness.timing():
        assert query["duration_ms"] > 500
    assert trace["url"].endswith("?month=5") and trace["request"]["get"] == {"month": "[redacted]"}
    assert_close(time_in(timeline(server, trace), "report"), query["duration_ms"])


def test_a_killed_worker_leaves_all_that_it_had_recorded(start_server, stack):
    php.require("posix")
    server = start_server(stack, directives=SHOW_ID, files={"page.php": PAGE, "die.php": """<?php
        for ($i = 0; $i < 400; $i++) { usleep(1); }
        function last_words() { trigger_error('goodbye'); posix_kill(getmypid(), 9); }
        last_words();"""})
    try:
        server.get("/die.php")
    except ConnectionError:
        assert server.sapi == "mod_php"
    trace = trace_by_url(server, "die.php")

    assert trace["partial"] and trace["url"] == server.url("/die.php")
    assert len(trace["spans"]) == 400
    assert trace["errors"][0]["stack"] == ["die.php", "last_words", "trigger_error"]
    wait_until(lambda: not inflight(server), "it to leave the list")
    assert_records(server)


def test_workers_killed_at_random_moments_cost_only_their_own_pages(start_server):
    php.require("fpm")
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID,
                          files={"heavy.php": HEAVY, "page.php": PAGE})
    kills = 25
    failed, errors = [], []
    # Each burst fits in the ring and is stored before the next, so a slow collector loses nothing.
    for _ in range(kills):
        victim = random.choice(wait_until(server.worker_pids))
        with server.traffic("/heavy.php", limit=10) as traffic:
            wait_until(lambda: len(traffic.replies) >= 2, "a burst to begin", interval=0.002)
            send_signal(victim, signal.SIGKILL)
        failed += [reply for reply in traffic.replies if reply.text != "page"]
        errors += traffic.errors
        trace_of(server, traffic.replies[-1])

    assert len(failed) + len(errors) <= kills
    assert all(trace_of(server, reply)["status"] == reply.status for reply in failed)
    assert_records(server)


def test_a_stopped_collector_costs_counted_traces_and_no_page(start_server):
    server = start_server(harness.EVENT_FPM, files={"heavy.php": HEAVY, "page.php": PAGE},
                          directives=SHOW_ID + "CustomLog ${DIR}/log/access.log %U", workers=1)
    server.write("first.php", "")
    server.get("/first.php")  # A worker gets the segment from the collector.
    collector = server.collector_pid()
    send_signal(collector, signal.SIGSTOP)
    try:
        early = server.get("/page.php")
        # httpd sends its half of a trace after the reply, and before it writes the log.
        wait_until(lambda: "/page.php" in server.log("access.log"), "the request to end")
        replies = server.load("/heavy.php", count=60) + server.load("/page.php", count=200)
        assert {reply.text for reply in replies} == {"page"}
        assert dropped(server).keys() == {"traces", "trace_records"}
    finally:
        send_signal(collector, signal.SIGCONT)
    assert not trace_of(server, early)["partial"]
    assert_records(server)


def test_a_request_that_spans_a_restart_keeps_its_whole_trace(start_server):
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID, files={"long.php": """<?php
        for ($i = 0; $i < 450; $i++) { usleep(1); }
        touch('../tmp/halfway');
        while (!file_exists('../tmp/go')) { usleep(20000); }"""})
    with server.traffic("/long.php", concurrency=1, limit=1) as traffic:
        wait_until((server.dir / "tmp/halfway").exists, "the request to be halfway")
        collector = server.collector_pid()
        server.api.json("/api/inflight")
        server.graceful()
        wait_until(lambda: server.collector_pid() != collector, "a new collector")
        (server.dir / "tmp/go").touch()
    trace = trace_of(server, traffic.replies[0])
    assert not trace["partial"] and trace["spans"][0]["stack"] == ["long.php", "usleep"]
    assert dropped(server) == {}


def test_random_bytes_in_the_region_change_no_page(start_server, stack):
    server = start_server(stack, directives=SHOW_ID, files={"page.php": PAGE})
    chance = random.Random(7)
    with open(server.segment(), "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        start, size = trace_region()
        with server.traffic("/page.php", pause=0.001) as traffic:
            for _ in range(6):
                for _ in range(20000):
                    memory[start + chance.randrange(size)] = chance.randrange(256)
                traffic.wait_for(10)
                assert server.api.get("/api/inflight").status == 200
            memory[start:start + size] = chance.randbytes(size)
            traffic.wait_for(20)

    assert not traffic.errors and {reply.text for reply in traffic.replies} == {"page"}
    assert dropped(server)

    def whole_again():
        server.write("ask.php", "<?php flush(); usleep(100000);")
        with server.traffic("/ask.php", concurrency=1, limit=1):
            time.sleep(0.05)
            return any(request["stack"] for request in inflight(server))

    wait_until(whole_again, "slots to be free again")
    assert_records(server)


def test_work_after_fastcgi_finish_request_is_in_the_trace(start_server):
    php.require("fpm")
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID)
    reply, trace = run(server, """echo 'sent'; fastcgi_finish_request();
        function afterwards() { usleep(1800000); trigger_error('late'); } afterwards();""")
    assert reply.text == "sent" and not trace["partial"]
    assert trace["response_ms"] < 1800 <= trace["duration_ms"]
    assert trace["errors"][0]["message"] == "late" and len(search(server, ".php")) == 1


FORKING = """
    $start = hrtime(true);
    if (($child = pcntl_fork()) === 0) {
        trigger_error('child'); usleep(20000);
        if (PHP_SAPI === 'cli') { exit; }
        pcntl_exec('/bin/true');
    }
    pcntl_waitpid($child, $status);
    echo $status, ' ', (hrtime(true) - $start) / 1e9;
"""


@harness.three_tries
def test_a_forked_child_adds_nothing_to_the_trace(start_server):
    php.require("pcntl")
    server = start_server("event+cgi", directives=SHOW_ID)
    reply, trace = run(server, FORKING + """
        function parent_goes_on() { for ($end = hrtime(true) + 1e8; hrtime(true) < $end;); }
        parent_goes_on();""")
    assert reply.text.startswith("0 ") and trace["errors"] == trace["spans"] == []
    with harness.timing():
        assert time_in(timeline(server, trace), "parent_goes_on") >= 80
    assert not trace["partial"] and len(search(server, ".php")) == 1


def test_a_forked_child_of_a_command_line_script_does_not_linger():
    php.require("pcntl")
    status, seconds = php.run_php("<?php " + FORKING).stdout.split()
    assert status == "0" and float(seconds) < 4


FIBONACCI = """function fib($n) { return $n < 2 ? $n : fib($n - 1) + fib($n - 2); }
    $start = hrtime(true);
    while (hrtime(true) < $start + 1e8) { $result = fib(24); }
    trigger_error('noted');
    echo $result, ' ', (int) @opcache_get_status(false)['jit']['on'];"""


# The function JIT takes interrupts in loops only, so there the loop's frame gets the time.
@pytest.mark.parametrize("jit, frame", [("tracing", "fib"), ("function", "jit.php")])
@harness.three_tries
def test_the_jit_stays_on_and_is_sampled(start_server, jit, frame):
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID, workers=1,
                          ini={"opcache.jit": jit, "opcache.jit_buffer_size": "16M"})
    for _ in range(2):
        reply, trace = run(server, FIBONACCI, name="jit.php")
        assert reply.text == "46368 1"
        if php.version() < (8, 2):
            assert "JIT" in trace["php"]["sampling_problem"]
        else:
            with harness.timing():
                assert time_in(timeline(server, trace), frame) >= 70


def test_preloaded_code_is_recorded(start_server):
    php.require("sqlite3")
    ini = {"opcache.preload": "${DIR}/htdocs/preload.php", "opcache.preload_user": "www-data"}
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID, ini=ini, files={
        "preload.php": """<?php class Database extends SQLite3 {
            function one() { return $this->querySingle('SELECT 1'); } }"""})
    reply, trace = run(server, "echo (new Database(':memory:'))->one();", name="a.php")
    assert reply.text == "1"
    assert trace["queries"][0]["stack"] == ["a.php", "Database::one", "SQLite3::querySingle"]


@pytest.mark.parametrize("name, start, check", [
    ("excimer", "$p = new ExcimerProfiler; $p->setPeriod(0.002); $p->start();",
     "count($p->getLog())"),
    ("tideways_xhprof", "tideways_xhprof_enable();", "count(tideways_xhprof_disable())"),
    ("xdebug", "", "count(xdebug_get_function_stack())"),
])
@harness.three_tries
def test_another_profiler_works_beside_this_one(start_server, name, start, check):
    php.require("fpm")
    kind = "zend_extension" if name == "xdebug" else "extension"
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID,
                          ini=f"{kind}={php.extension(name)}")
    reply, trace = run(server, start + FIBONACCI + f"usleep(1); echo ' ', {check};")
    assert reply.text.startswith("46368 0 ") and int(reply.text.split()[2]) > 0
    with harness.timing():
        assert time_in(timeline(server, trace), "fib") >= 70
    assert [error["message"] for error in trace["errors"] if not error["silenced"]] == ["noted"]


# Whatever a hook stands in front of, and whatever recording looks at.
BEHAVIOUR = r"""<?php
ini_set('display_errors', 1);
echo implode(',', array_keys($GLOBALS)), "\n";
function attempt($work) {
    try { var_dump($work()); } catch (Throwable $e) { echo $e, "\n"; }
}
attempt(fn() => usleep(-1));
attempt(fn() => array_map(usleep(...), [1, '2']));
attempt(fn() => sleep(seconds: 0));
attempt(fn() => flock(1, 2));
attempt(fn() => curl_exec(new stdClass));
attempt(fn() => curl_setopt_array(curl_init(), ['a' => 1]));
attempt(fn() => [curl_exec($h = curl_init('nothing://')), curl_error($h), curl_errno($h)]);
attempt(fn() => (new PDO('sqlite::memory:'))->query('SELEKT'));
attempt(fn() => (new ReflectionClass('PDO'))->newInstanceWithoutConstructor()->exec('x'));
attempt(fn() => (new PDOStatement)->execute());
attempt(fn() => (new SQLite3(':memory:'))->prepare('SELEKT'));
attempt(fn() => pg_query([]));
attempt(fn() => (new mysqli)->query('SELECT 1'));
attempt(fn() => stream_get_transports());
attempt(function () {
    $listener = stream_socket_server('tcp://127.0.0.1:0');
    $client = stream_socket_client(stream_socket_get_name($listener, false));
    $peer = stream_socket_accept($listener);
    fwrite($client, "GET / HTTP/1.1\r\n\r\n");
    fwrite($peer, "HTTP/1.1 200 OK\r\n");
    return [fgets($client), stream_get_meta_data($client)['stream_type'], (int) $client,
            get_class(socket_import_stream($client)), spl_object_id(new stdClass)];
});
attempt(function () {
    $socket = socket_create(AF_INET, SOCK_STREAM, 0);
    socket_bind($socket, '127.0.0.1') && socket_listen($socket);
    socket_getsockname($socket, $_, $port);
    $listener = socket_export_stream($socket);
    $client = fsockopen('127.0.0.1', $port);
    fwrite($peer = stream_socket_accept($listener), "220 the server speaks first\n");
    return [fclose($peer), fclose($listener), fgets($client)];
});
var_dump(error_get_last(), filter_input(INPUT_SERVER, 'REQUEST_METHOD'), $_GET, $_POST, $_COOKIE);
set_exception_handler(function ($e) { echo 'handled ', $e->getMessage();
                                      debug_print_backtrace(); });
throw new Exception('last');
"""


def test_php_behaves_the_same_with_and_without_the_probe(start_server, stack):
    php.require("curl", "pdo_sqlite", "sqlite3", "pgsql", "mysqli", "sockets")
    outputs = []
    for probe in (True, False):
        server = start_server(stack, files={"same.php": BEHAVIOUR}, probe=probe, directives=SHOW_ID)
        reply = server.post("/same.php?token=a", {"pwd": "b"}, headers={"Cookie": "sid=c"})
        outputs.append(reply.text.replace(str(server.docroot), ""))
        assert (trace_of(server, reply)["php"] is not None) == probe
    assert outputs[0] == outputs[1] and "handled last" in outputs[0]


@pytest.mark.parametrize("order", ["EGPCS", "GPCS"])
@pytest.mark.parametrize("stack", [harness.PREFORK, harness.EVENT_FPM, "event+cgi"])
def test_reading_the_superglobals_leaves_them_as_they_are(start_server, stack, order):
    if stack == harness.PREFORK:
        php.require("mod_php")
    files = {"a.php": """<?php $before = array_keys($GLOBALS);
        echo json_encode([$before, eval('return [array_keys($_SERVER), array_keys($_ENV)];'),
                          array_keys(filter_input_array(INPUT_SERVER) ?? [])]);"""}
    ini = {"variables_order": order, "register_argc_argv": 0}
    servers = [start_server(stack, files=files, ini=ini, directives=SHOW_ID, probe=probe, workers=1)
               for probe in (True, False)]
    replies = [server.get("/a.php") for server in servers]
    assert replies[0].json() == replies[1].json() and "REQUEST_URI" in replies[0].json()[1][0]
    assert trace_of(servers[0], replies[0])["request"]["server"]["REQUEST_URI"] == "/a.php"
