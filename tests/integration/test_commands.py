# SPDX-License-Identifier: Apache-2.0
"""Commands, and the jobs that xprof_job_start() marks, as traces."""

import json
import os
import pwd
import signal
import time

import pytest

import harness
from harness import Command, build, caches, php, wait_until
from harness.process import threads
from jobs import await_socket, finding, names, runs, stored
from monitoring import Monitor, watching
from recording import assert_nowhere, cuts, inflight, time_in, timeline, trace_by_id
from sampling import measure

needs_root = pytest.mark.skipif(not build.IS_ROOT, reason="needs two users")

SHOP = """<?php
function shop() {
    $db = new PDO('sqlite::memory:');
    $db->exec('CREATE TABLE orders (id INTEGER)');
    return $db;
}
function load_orders($db, $count) {
    for ($id = 1; $id <= $count; $id++) $db->query("SELECT * FROM orders WHERE id = $id");
}
function spin($ms) { for ($end = hrtime(true) + $ms * 1e6; hrtime(true) < $end;); }
"""

# Each line of its input is a job's name, and the code that the job runs.
WORKER = """<?php
require 'shop.php';
$db = shop();
while ($line = fgets(STDIN)) {
    [$name, $code] = explode(' ', trim($line) . ' ', 2);
    xprof_job_start($name);
    $id = xprof_trace_id();
    try {
        eval($code);
        xprof_job_end();
    } catch (Exception $e) {
        xprof_job_end(failed: true);
    }
    echo $id ?? 'none', "\\n";
}
"""

FILES = {"shop.php": SHOP, "worker.php": WORKER}


@pytest.fixture(scope="module")
def server(start_module_server):
    php.require("pdo_sqlite", "pcntl")
    return await_socket(start_module_server(harness.EVENT_FPM, files=FILES))


@pytest.fixture
def own_server(start_server):
    php.require("pdo_sqlite", "pcntl")
    return await_socket(start_server(harness.EVENT_FPM, files=FILES))


def run(server, script, code, *arguments, **options):
    server.write(script, f"<?php require 'shop.php'; {code}")
    return Command(server, script, *arguments, **options).wait()


def test_a_command_is_a_trace(server):
    result = run(server, "artisan", """load_orders(shop(), 40); spin(60); usleep(30000);
        trigger_error('low stock', E_USER_WARNING); echo 'done'; exit(3);""",
                 "report:daily", "--format=csv")
    assert (result.returncode, result.stdout) == (3, "done")

    trace, = runs(server, "artisan report:daily")
    assert (trace["origin"], trace["method"], trace["status"]) == ("job", "CLI", 0)
    assert trace["url"] == trace["command"] == "artisan report:daily --format=csv"
    assert (trace["exit_code"], trace["killed"], trace["partial"]) == (3, False, False)
    assert (trace["db_count"], trace["php"]["sapi"]) == (41, "cli")
    assert [error["message"] for error in trace["errors"]] == ["low stock"]
    assert finding(trace, "n-plus-one")["function"] == "load_orders"
    assert finding(trace, "sleep") and "opcache-off" not in trace["finding_kinds"]
    assert time_in(timeline(server, trace), "spin") >= 45
    assert [found["id"] for found in stored(server, "failed exit_code = 3")] == [trace["id"]]
    assert not server.api.json("/api/traces", filter=f"id = {trace['id']}")["traces"]


@pytest.mark.parametrize("arguments, name, line", [
    (["console", "--env", "prod", "cache:clear", "-vvv"], "console cache:clear",
     "console --env [redacted] cache:clear -vvv"),
    (["console", "migrate", "42", "2031-05-06"], "console migrate", None),
    (["cron.php", "hourly", "shop.php"], "cron.php hourly", None),
    (["cron.php", "correcthorse"], "cron.php", "cron.php [redacted]"),
    (["-r", "1;", "correcthorse"], "php -r", "php -r [redacted]"),
    (["cron.php", "bo:sesame"], "cron.php", "cron.php [redacted]"),
    (["app.php", "user:list"], "app.php user:list", None),
    (["console", "-vv", "--no-debug", "user:list"], "console user:list", None),
    (["console", "-e", "prod", "user:sync"], "console user:sync",
     "console -e [redacted] user:sync"),
    (["console", "-u", "bo:sesame"], "console", "console -u [redacted]"),
    (["console", "--as", "bo:sesame"], "console", "console --as [redacted]"),
    (["console", "-a", "sesame"], "console", "console -a [redacted]"),
    (["console", "--force", "login", "sesame"], "console",
     "console --force [redacted] [redacted]"),
])
def test_a_command_is_named_by_its_script_and_subcommand(server, arguments, name, line):
    server.write("console", "<?php")
    server.write("cron.php", "<?php $is_hourly = $argv[1] == 'hourly';")
    server.write("app.php", r"<?php use Symfony\Component\Console\Application;")
    known = {trace["id"] for trace in stored(server)}
    assert Command(server, *arguments).wait().returncode == 0
    trace, = wait_until(lambda: [trace for trace in stored(server) if trace["id"] not in known],
                        "its trace")
    assert (trace["endpoint"], trace["url"]) == (name, line or " ".join(arguments))


def test_secrets_of_arguments_and_environment_are_stored_nowhere(server):
    secrets = ["joined-sesame", "spaced-sesame", "short-sesame", "bare-sesame", "dsn-sesame",
               "env-sesame", "873412", "user-sesame"]
    run(server, "secrets.php", "trigger_error(\"no $argv[3], no \" . getenv('DB_PASSWORD'));",
        "--password=joined-sesame", "--api-key", "spaced-sesame", "-pshort-sesame", "bare-sesame",
        "--db=mysql://shop:dsn-sesame@db/shop", "873412", "--user=bo:user-sesame",
        env={"DB_PASSWORD": "env-sesame", "APP_ENV": "production",
             "SUDO_COMMAND": "/usr/bin/php secrets.php -pshort-sesame bare-sesame",
             "PIN": "873412", "LAST": "bare-sesame"})
    trace, = runs(server, "secrets.php")
    assert trace["request"]["server"]["APP_ENV"] == "production"
    assert trace["errors"][0]["message"] == "no [redacted], no [redacted]"
    assert_nowhere(server, trace, secrets)


def test_an_option_that_is_used_as_a_password_goes(server):
    run(server, "add.php", "crypt(substr($argv[1], 6), 'ab');", "--new=used-sesame")
    trace, = runs(server, "add.php")
    assert trace["url"] == "add.php --new=***********"
    assert_nowhere(server, trace, ["used-sesame"])


def test_each_job_of_a_worker_is_a_trace(own_server):
    server = own_server
    with Command(server, "worker.php", "--queue=mail") as worker:
        worker.ask("orders load_orders($db, 30); $big = str_repeat('x', 20 << 20); unset($big);")
        worker.ask("leak $kept[] = str_repeat('x', 100000);")
        worker.ask("pay throw new Exception('declined');")
        assert not inflight(server)
        assert worker.wait().returncode == 0

    assert names(server) == ["orders", "leak", "pay"]
    orders, leak, pay = (trace_by_id(server, trace["id"]) for trace in stored(server)[:3])
    assert (orders["method"], orders["command"]) == ("JOB", "worker.php --queue=mail")
    assert [trace["db_count"] for trace in (orders, leak, pay)] == [30, 0, 0]
    assert [trace["exit_code"] for trace in (orders, leak, pay)] == [0, 0, 1]
    assert finding(orders, "n-plus-one")["count"] == 30
    assert orders["memory"] > 20 << 20 > 8 << 20 > leak["memory"]
    assert 100000 <= leak["memory_growth"] < 110000
    assert [trace["id"] for trace in stored(server, "failed")] == [pay["id"]]


def test_a_connection_made_between_jobs_is_recorded_in_the_next(server):
    with caches.redis() as (port, _):
        run(server, "cached.php", f"""xprof_job_start('first'); xprof_job_end();
            $redis = new Redis; $redis->connect('127.0.0.1', {port}); $redis->lpop('queue');
            xprof_job_start('cached'); $redis->get('price');""",
            ini={"extension": caches.extensions("redis")})
    trace, = runs(server, "cached")
    assert [(call["operation"], call["subject"]) for call in trace["calls"]] == [("GET", "price")]


@pytest.mark.parametrize("restart", ["graceful", "restart"])
def test_a_running_job_keeps_its_trace_through_a_restart(own_server, restart):
    with Command(own_server, "worker.php") as worker:
        worker.ask("long load_orders($db, 900); echo \"at\\n\"; fgets(STDIN); load_orders($db, 9);")
        getattr(own_server, restart)()
        trace = trace_by_id(own_server, worker.ask(""))
    assert (trace["db_count"], len(trace["queries"]), trace["partial"]) == (909, 909, False)


def test_a_killed_job_shows_in_now_and_leaves_a_partial_trace(server):
    with Command(server, "worker.php") as worker:
        worker.ask("endless load_orders($db, 5000); spin(1100); echo \"at\\n\"; sleep(600);")

        def asleep():
            return [row for row in inflight(server) if row["pid"] == worker.pid and row["activity"]]

        running, = wait_until(asleep, "the job's sleep")
        assert (running["origin"], running["url"]) == ("job", "endless")
        assert (running["stack"][-1], running["db_count"]) == ("sleep", 5000)
        assert running["elapsed_ms"] > 1100
    trace, = runs(server, "endless")
    assert (trace["partial"], trace["killed"], trace["exit_code"]) == (True, True, None)
    assert trace["db_count"] == 5000
    assert [found["id"] for found in stored(server, "failed killed")] == [trace["id"]]


@harness.three_tries
def test_a_long_run_is_bounded_and_right_in_its_totals(start_server):
    """Deep stacks that differ fill the journal as fast as hours of ordinary work would."""
    server = await_socket(start_server("event", files=FILES, directives="XProfSampleInterval 1ms"))
    result = run(server, "long.php", """
        function a($n) {
            $n ? (mt_rand(0, 1) ? a($n - 1) : b($n - 1)) : load_orders($GLOBALS['db'], 1);
        }
        function b($n) { a($n); }
        $db = shop();
        for ($i = 0; $i < 30000; $i++) a(60);
        $start = hrtime(true); spin(1000); echo (hrtime(true) - $start) / 1e6;""")
    trace, = runs(server, "long.php")
    samples = timeline(server, trace)
    assert (trace["db_count"], trace["partial"]) == (30001, False)
    assert cuts(trace)["queries"] > 27000
    assert cuts(trace)["samples"] > 0 and len(samples) < 2000
    with harness.timing():
        assert time_in(samples, "spin") == pytest.approx(float(result.stdout), rel=0.15)
        assert time_in(samples) == pytest.approx(trace["duration_ms"], rel=0.1)


def test_a_flood_of_quick_jobs_is_sampled_and_keeps_every_failure(own_server):
    run(own_server, "flood.php", """for ($i = 1; $i <= 20000; $i++) {
        xprof_job_start('tick'); xprof_job_end($i % 1000 == 0);
        if ($i % 1000 == 0) usleep(20000); }""")
    names(own_server)
    reply = own_server.api.json("/api/endpoints", origin="job", filter="endpoint = tick")
    row, = reply["endpoints"]
    assert row["errors"] == 20
    assert row["count"] == pytest.approx(20000, rel=0.15)


@pytest.mark.parametrize("code, exit_code, message", [
    ("exit(12);", 12, None), ("throw new Error('no broker');", 255, "Uncaught Error: no broker")])
def test_a_worker_that_fails_between_jobs_leaves_a_trace(server, code, exit_code, message):
    run(server, f"idle{exit_code}.php", f"xprof_job_start('first'); xprof_job_end(); {code}")
    trace, = runs(server, f"idle{exit_code}.php")
    assert trace["exit_code"] == exit_code
    assert [error["message"] for error in trace["errors"]] == ([message] if message else [])


def test_unbalanced_calls_and_bad_names_do_no_harm(own_server):
    result = run(own_server, "odd.php", """xprof_job_end(); xprof_job_start('');
        xprof_job_start(str_repeat('long ', 100000)); xprof_job_start("a\\0\\xff");
        xprof_job_start('mail ann@example.org'); xprof_job_end(); xprof_job_end(true);
        xprof_job_start('exits'); exit(4);""")
    assert (result.returncode, result.stdout, result.stderr) == (4, "", "")
    unnamed, long, binary, mail, exits = names(own_server)
    assert (unnamed, binary, mail) == ("(unnamed)", "a\\x00\\xFF", "mail [redacted]")
    assert len(long) < 200
    assert [trace["endpoint"] for trace in stored(own_server, "failed")] == [exits]


def test_a_forked_child_records_its_own_jobs(own_server):
    result = run(own_server, "parent.php", """
        load_orders(shop(), 3); @trigger_error('before'); xprof_annotate('who', 'parent');
        foreach ([7, 8] as $count) {
            if (!$pid = pcntl_fork()) {
                xprof_job_start('child'); load_orders(shop(), $count); spin(30); xprof_job_end();
                exit(5);
            }
            pcntl_waitpid($pid, $status);
            $children[] = $pid;
        }
        echo json_encode($children);""")
    assert names(own_server) == ["parent.php", "child", "child"]
    children = runs(own_server, "child", 2)
    assert [[trace["pid"] for trace in children], [trace["db_count"] for trace in children]] == \
        [json.loads(result.stdout), [8, 9]]
    assert all(trace["php"]["samples"] and not trace["errors"] for trace in children)
    parent, = runs(own_server, "parent.php")
    assert (parent["db_count"], parent["exit_code"], parent["partial"]) == (4, 0, False)


def test_a_job_inside_a_request_is_set_apart(start_server, stack):
    server = start_server(stack, files={**FILES, "page.php": """<?php require 'shop.php';
        $db = shop(); xprof_job_start('inner'); load_orders($db, 20); xprof_job_end();
        load_orders($db, 2); echo xprof_trace_id();"""})
    request = trace_by_id(server, server.get("/page.php?a=b").text)
    job, = runs(server, "inner")
    assert (request["db_count"], request["findings"], request["partial"]) == (3, [], False)
    assert request["request"]["get"] == {"a": "b"}
    assert [(span["name"], span["unfinished"]) for span in request["spans"]] == [("inner", False)]
    assert (job["db_count"], job["vhost"], job["command"]) == (20, request["vhost"], None)


def test_a_worker_outlives_httpd(own_server):
    server = own_server
    server.stop_httpd()
    with Command(server, "worker.php") as worker:
        assert worker.ask("absent") == "none"
        for restart in (server.start_httpd, server.restart_httpd, server.graceful):
            restart()
            await_socket(server)
            time.sleep(0.3)  # A worker looks for httpd four times a second.
            assert trace_by_id(server, worker.ask(restart.__name__))["url"] == restart.__name__
        server.stop_httpd()
        wait_until(lambda: worker.ask("stopped") == "none", "the worker to let go", interval=0.3)
        assert "xprof-segment" not in open(f"/proc/{worker.pid}/maps").read()
        result = worker.wait()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_stalled_collector_delays_a_worker_once(own_server):
    collector = own_server.collector_pid()
    os.kill(collector, signal.SIGSTOP)
    try:
        with Command(own_server, "worker.php", ini={"xprof.attach_wait_ms": 5}) as worker:
            assert {worker.ask("unheard") for _ in range(400)} == {"none"}
            os.kill(collector, signal.SIGCONT)
            wait_until(lambda: worker.ask("heard") != "none", "the worker to attach")
    finally:
        os.kill(collector, signal.SIGCONT)


@pytest.mark.parametrize("timing", [{}, {"xprof.observer": 1}], ids=["patch", "observer"])
def test_monitors_reach_a_running_worker(own_server, timing):
    server = own_server
    with Command(server, "worker.php", ini=timing) as worker:
        worker.ask("early load_orders($db, 1);")
        assert "load_orders" in server.api.get("/api/funs", query="load_ord").text
        monitor = Monitor(server, "load_orders")
        for _ in range(7):
            worker.ask("late load_orders($db, 1);")
        assert monitor.total() == 7


def test_monitors_reach_a_long_command(server):
    server.write("loop.php",
                 "<?php function turn() { usleep(5000); } echo \"at\\n\"; for (;;) turn();")
    with Command(server, "loop.php") as command:
        command.read_line()
        with watching(server, "turn") as monitor:
            wait_until(monitor.total, "a counted call")


def test_prof_samples_a_workers_jobs_and_not_its_waiting(server):
    with Command(server, "worker.php") as worker:
        worker.ask("first")

        def work():
            time.sleep(0.3)
            worker.ask("busy spin(400);")

        profile, _ = measure(server, work, event="wall")
    assert profile.stacks("spin") and not profile.stacks("fgets")


def why(server, **options):
    lines = Command(server, "--ri", "xprof", **options).wait().stdout.splitlines()
    answer, = [line for line in lines if line.startswith("This command would be recorded")]
    return answer.partition(" => ")[2]


def test_php_ri_says_whether_and_why(own_server):
    server = own_server
    assert why(server) == why(server, ini={"xprof.cli": 1}) == "yes"
    assert why(server, ini={"xprof.cli": 0}).startswith("no: xprof.cli is")
    assert "/nowhere/probe.sock does not exist" in why(server, ini={"xprof.state_dir": "/nowhere"})
    assert Command(server, "-l", "worker.php").wait().returncode == 0
    assert run(server, "off.php", "", ini={"xprof.cli": 0}).returncode == 0
    assert names(server) == []

    server.configure(directives="XProfTrace Off")
    server.restart()
    assert why(await_socket(server)) == "no: httpd has XProfTrace Off."
    assert run(server, "off.php", "echo xprof_trace_id();").stdout == ""


@needs_root
def test_root_never_touches_the_segment(server):
    root = {"user": pwd.getpwnam("root"), "ini": {"xprof.cli": 1}}
    assert why(server, **root).startswith("no: root's commands are never recorded")
    with Command(server, "worker.php", **root) as worker:
        assert worker.ask("as-root spin(20);") == "none"
        assert "xprof-segment" not in open(f"/proc/{worker.pid}/maps").read()
        assert len(threads(worker.pid)) == 1


@needs_root
def test_another_user_is_recorded_only_on_request(server):
    member = {"user": pwd.getpwnam("nobody"), "groups": [build.WEB_USER.pw_gid]}
    assert "xprof.cli=1" in why(server, **member)
    assert why(server, ini={"xprof.cli": 1}, **member) == "yes"
    assert "may not open" in why(server, ini={"xprof.cli": 1}, user=member["user"])


@pytest.mark.parametrize("code", [
    # A handler runs at pcntl_signal_dispatch(), and not at a sample.
    """pcntl_signal(SIGUSR1, fn() => print 'handler '); posix_kill(getmypid(), SIGUSR1);
       spin(50); echo 'before '; pcntl_signal_dispatch(); echo 'after';""",
    """pcntl_async_signals(true); pcntl_signal(SIGALRM, fn() => exit(9)); pcntl_alarm(1);
       while (true);""",
    "posix_kill(getmypid(), SIGTERM); sleep(5);",
    """pcntl_sigprocmask(SIG_BLOCK, [SIGTERM], $old); posix_kill(getmypid(), SIGTERM); spin(20);
       echo json_encode($old), pcntl_sigwaitinfo([SIGTERM]);""",
    """fclose(STDIN); xprof_job_start('daemon'); $file = fopen('shop.php', 'r');
       echo basename(readlink('/proc/self/fd/0'));""",
    """spin(20); system('ls /proc/self/fd; grep -E "^Sig(Blk|Ign)" /proc/self/status; exit 3', $s);
       echo $s;""",
    "spin(20); pcntl_exec('/bin/sh', ['-c', 'ls /proc/self/fd; exit 6']);",
    "spin(20); var_dump(@pcntl_unshare(CLONE_NEWUSER), pcntl_get_last_error());",
], ids=["dispatch", "alarm", "term", "sigwait", "streams", "child", "exec", "unshare"])
def test_a_command_behaves_as_without_the_probe(server, code):
    code = f"""if (!function_exists('xprof_job_start')) {{ function xprof_job_start($name) {{}} }}
        elseif (!xprof_trace_id()) die('not recorded'); {code}"""
    results = [run(server, "same.php", code, probe=probe) for probe in (True, False)]
    recorded, plain = [(result.returncode, result.stdout, result.stderr) for result in results]
    assert recorded == plain and recorded != (0, "", "") and recorded[0] != 255
