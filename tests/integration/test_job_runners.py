# SPDX-License-Identifier: Apache-2.0
"""The job runners of Laravel, Symfony, WordPress and MediaWiki, with no change to them."""

import signal
import time

import pytest

import harness
from harness import Application, Command, php, wait_until
from jobs import await_socket, finding, names, runs, stored
from recording import inflight, trace_by_id

JIT = {"opcache.enable_cli": 1, "opcache.jit": "tracing", "opcache.jit_buffer_size": "16M"}
TIMINGS = pytest.mark.parametrize(
    "timing", [{}, {"opcache.enable_cli": 1}, {**JIT, "xprof.observer": 1}],
    ids=["patch", "opcache", "observer"])


@pytest.fixture
def server(start_server):
    php.require("pdo_sqlite", "pcntl")
    return await_socket(start_server("event"))


def console(server, application, *arguments, ini=None, **options):
    return Command(server, *arguments, cwd=application.root,
                   ini={**application.ini, "extension": "intl", **(ini or {})}, **options)


def laravel_with_queued(server, *jobs):
    shop = Application("laravel")
    result = console(server, shop, "artisan", "shop:queue", *jobs, probe=False).wait()
    assert result.returncode == 0, result
    return shop


def check_invoices(trace, application):
    repeated = finding(trace, "n-plus-one")
    assert (repeated["count"], trace["exit_code"]) == (30, 0)
    assert (repeated["file"], repeated["line"]) == application.fault("invoices")


def check_declined(trace, application):
    error, = trace["errors"]
    assert trace["exit_code"] == 1 and "The card was declined" in error["message"]
    assert (error["file"], error["line"]) == application.fault("charge")


@TIMINGS
def test_laravels_queue(server, timing):
    jobs = ["SendInvoices", "ChargeCard", "CancelOrder", "SendInvoices", "RebuildIndex"]
    shop = laravel_with_queued(server, *jobs)
    # Laravel kills a worker whose job is past its timeout.
    result = console(server, shop, "artisan", "queue:work", "--stop-when-empty", ini=timing).wait()
    assert result.returncode == -signal.SIGKILL, result

    killed, = runs(server, "App\\RebuildIndex")
    assert (killed["partial"], killed["killed"]) == (True, True)
    assert names(server) == [f"App\\{job}" for job in jobs]
    for trace in runs(server, "App\\SendInvoices", 2):
        check_invoices(trace, shop)
        assert trace["command"] == "artisan queue:work --stop-when-empty"
    check_declined(*runs(server, "App\\ChargeCard"), shop)
    assert runs(server, "App\\CancelOrder")[0]["exit_code"] == 1


def test_an_idle_laravel_worker_records_nothing(server):
    shop = laravel_with_queued(server, "SendInvoices")
    with console(server, shop, "artisan", "queue:work", "--sleep=0") as worker:
        runs(server, "App\\SendInvoices")
        time.sleep(0.3)
        assert not inflight(server)
        worker.process.terminate()
        assert worker.wait().returncode == 0
    assert names(server) == ["App\\SendInvoices"]


def test_under_the_jit_a_worker_stays_one_trace_and_says_why(server):
    shop = laravel_with_queued(server, "SendInvoices", "SendInvoices")
    console(server, shop, "artisan", "queue:work", "--stop-when-empty", ini=JIT).wait()
    assert names(server) == ["artisan queue:work"]
    trace, = runs(server, "artisan queue:work")
    assert finding(trace, "n-plus-one")["count"] == 60
    assert "JIT" in trace["job_problem"] and "xprof_job_start()" in trace["job_problem"]


def test_laravels_commands_and_scheduler(server):
    shop = Application("laravel")
    for command in ("report:daily", "schedule:run"):
        assert console(server, shop, "artisan", command).wait().returncode == 0
    closure = "schedule: Closure (ConsoleKernel.php:22)"
    assert names(server) == ["artisan report:daily", "artisan schedule:run", "schedule: invoices",
                             closure, "schedule: false"]
    check_invoices(*runs(server, "artisan report:daily"), shop)
    check_invoices(*runs(server, "schedule: invoices"), shop)
    check_declined(*runs(server, closure), shop)
    assert [trace["endpoint"] for trace in stored(server, "failed")] == [closure, "schedule: false"]
    scheduler, = runs(server, "artisan schedule:run")
    assert len(scheduler["spans"]) == 3 and "n-plus-one" not in scheduler["finding_kinds"]


@pytest.fixture(scope="module")
def symfony():
    return Application("symfony")


@TIMINGS
def test_symfony_messenger(server, symfony, timing):
    messages = ["SendInvoices", "ChargeCard", "SendInvoices", "RebuildIndex"]
    with console(server, symfony, "bin/console", "messenger:consume", "queue", "--quiet",
                 ini=timing, env={"MESSAGES": " ".join(messages)}) as worker:
        assert worker.read_line() == "rebuilding"

    killed, = runs(server, "App\\RebuildIndex")
    assert (killed["partial"], killed["killed"]) == (True, True)
    assert names(server) == [f"App\\{message}" for message in messages]
    for trace in runs(server, "App\\SendInvoices", 2):
        check_invoices(trace, symfony)
    check_declined(*runs(server, "App\\ChargeCard"), symfony)


def check_cron_hooks(server):
    failed, = runs(server, "planted_job_fatal")
    assert failed["exit_code"] != 0 and "planted fatal" in failed["errors"][0]["message"]
    titles, = runs(server, "planted_job_n_plus_one")
    assert (titles["db_count"], titles["exit_code"]) == (50, 0)
    assert finding(titles, "n-plus-one")["component"] == "planted-faults"
    assert runs(server, "planted_job_sleep")[0]["duration_ms"] >= 120
    return titles


def test_wordpress_cron_in_a_request(start_server, stack, wordpress):
    server = start_server(stack, docroot=wordpress.docroot)
    server.get("/wp-cron.php", jobs="n-plus-one,sleep,fatal")
    job = check_cron_hooks(server)
    request, = wait_until(lambda: server.api.json("/api/traces")["traces"], "the request")
    assert job["vhost"] == request["vhost"]
    assert "post_title FROM" not in str(trace_by_id(server, request["id"])["queries"])

    # The function that runs cron's hooks is now patched, and other requests call it too.
    assert server.get("/").status == 200
    wait_until(lambda: len(server.api.json("/api/traces")["traces"]) == 2, "the home page")
    assert len(stored(server)) == 3


def test_wordpress_cron_as_a_command(server, wordpress):
    def cron(jobs):
        return Command(server, "wp-cron.php", cwd=wordpress.docroot, env={"JOBS": jobs}).wait()

    assert cron("n-plus-one,sleep,fatal").returncode == 255
    check_cron_hooks(server)
    assert cron("killed").returncode == -signal.SIGKILL
    assert runs(server, "planted_job_killed")[0]["partial"]
    assert [trace["killed"] for trace in runs(server, "wp-cron.php", 2)] == [False, True]


WIKI_JOBS = """
$wgJobClasses['planted'] = fn ($title, $params) => new class ('planted', $params) extends Job {
    public function run() {
        return $this->params['end'] == 'throws' ? throw new Exception('planted failure')
            : $this->params['end'] == 'true';
    }
};
$wgJobTypeConf['default']['order'] = 'fifo';
$wgExtensionFunctions[] = function () {
    foreach (array_filter(explode(' ', getenv('ENDS'))) as $end) {
        MediaWiki\\MediaWikiServices::getInstance()->getJobQueueGroup()
            ->push(new JobSpecification('planted', ['end' => $end]));
    }
};
"""


@pytest.mark.skipif(php.version() >= (8, 5), reason="Debian's MediaWiki does not install on it")
def test_mediawikis_job_runner(server):
    wiki = harness.MediaWiki(WIKI_JOBS)
    env = {**wiki.options["env"], "ENDS": "true false throws true"}
    # Otherwise MediaWiki stops running a type of job after one failure in 50, chosen at random.
    result = Command(server, wiki.package / "maintenance/runJobs.php", "--type=planted",
                     "--nothrottle", ini=wiki.options["ini"], env=env).wait()
    assert result.returncode == 0, result
    assert names(server) == ["planted"] * 4
    jobs = [trace_by_id(server, trace["id"]) for trace in stored(server, "endpoint = planted")]
    assert [job["exit_code"] for job in jobs] == [0, 1, 1, 0]
    assert any("planted failure" in error["message"] for error in jobs[2]["errors"])
