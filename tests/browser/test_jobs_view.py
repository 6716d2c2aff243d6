# SPDX-License-Identifier: Apache-2.0
"""The Jobs view, and jobs in the other views, with a real worker."""

import pytest

import harness
from harness import Command, wait_until
from jobs import await_socket, runs

FILES = {"index.php": "<?php", "report.php": "<?php exit(3);", "worker.php": """<?php
    function load_orders() {
        $db = new PDO('sqlite::memory:');
        for ($id = 0; $id < 30; $id++) $db->query("SELECT $id");
    }
    for ($i = 1; $i <= 8; $i++) {
        xprof_job_start('resize <b>');
        $kept[$i % 100] = str_repeat('x', 1 << 20);
        xprof_job_start('invoice');
        load_orders();
        xprof_job_end(failed: $i > 6);
    }
    xprof_job_start('import');
    echo "importing\\n";
    sleep(600);"""}


@pytest.fixture(scope="module")
def server(start_module_server):
    server = await_socket(start_module_server(harness.EVENT_FPM, files=FILES))
    server.get("/")
    Command(server, "report.php").wait()
    with Command(server, "worker.php") as worker:
        worker.read_line()
    runs(server, "import")
    return server


def test_from_a_failing_job_to_its_trace(visit, server):
    page = visit(server, "#/jobs")
    rows = {row["Job"].split("\n")[0]: row for row in page.rows("Jobs")}
    assert (page.stat("Runs"), page.stat("Failed")) == ("18", "4")
    assert {name: row["Last run"].split("\n")[0] for name, row in rows.items()} == \
        {"resize <b>": "ok", "invoice": "failed", "import": "killed", "report.php": "exit 3"}
    assert rows["resize <b>"]["Growth per run"] == "+1 MiB"
    assert (rows["invoice"]["Runs"], rows["invoice"]["Failed"]) == ("8", "2")
    assert "N+1 queries" in rows["invoice"]["Job"]
    assert page.rows("Workers")[0]["Growth"].startswith("+7.0")
    wait_until(lambda: page.coloured_pixels("[aria-label=Workers] canvas"), "the worker's memory")
    for width in (390, 900):
        page.resize(width)
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= width

    page.resize(1400).click("invoice")
    page.rows("Jobs", until=lambda rows: len(rows) == 1)
    page.click("2", within="table[aria-label=Jobs]")
    assert [row["Status"] for row in page.rows("Traces")] == ["failed"] * 2
    page.click_row("Traces", "invoice")
    page.sees("JOB invoice", within="h1")
    page.click("Job")
    page.sees("worker.php")

    page.click("Same job")
    assert page.stat("Runs") == "8"
    page.click("Overview", within="nav")
    assert page.stat("Requests") == "1"


def test_a_running_job_shows_in_now(visit, server):
    page = visit(server, "#/now")
    server.write("slow.php", "<?php function rebuild() { sleep(600); } rebuild();")
    with Command(server, "slow.php"):
        page.sees("0 requests and 1 job in flight")
        row, = page.rows("Requests in flight", until=lambda rows: "rebuild" in rows[0]["In"])
        assert row["Request"] == "CLI slow.php"


def test_without_jobs_it_says_how_to_get_some(visit, server):
    visit(server, "#/jobs?before=2+days+ago").sees("php --ri xprof")
