# SPDX-License-Identifier: Apache-2.0
"""The overview, compared flame graphs, and the links between the tools."""

from urllib.parse import quote

import pytest
from selenium.webdriver.common.keys import Keys

from dashboard import PREFORK_WORKERS, milliseconds
from harness import ROOT, wait_until

PLUGIN = ROOT / "conf/wordpress/planted-faults.php"
# Three requests have the regression. It outweighs a long wait for a core in any one of them.
RELEASES = """<?php
function common() { usleep(10000); }
function regression() { usleep(300000); }
xprof_annotate('release', $_GET['release']);
common();
if ($_GET['release'] === 'new') regression();
"""


def line_of(text):
    lines = PLUGIN.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def await_requests(server, count):
    wait_until(lambda: server.api.json("/api/overview")["totals"]["count"] == count,
               f"{count} requests")


@pytest.fixture(scope="module")
def site(start_module_server, wordpress):
    server = start_module_server(docroot=wordpress.docroot, workers=PREFORK_WORKERS)
    server.load(["/?p=101", "/?p=102", "/?p=103", "/?fault=slow-query", "/?fault=n-plus-one",
                 "/?fault=fatal"], count=6, concurrency=1)
    await_requests(server, 6)
    return server


def test_the_overview_links_its_numbers_to_the_traces_behind_them(visit, site):
    page = visit(site)
    assert (page.stat("Requests"), page.stat("Failed")) == ("6", "1")
    assert page.coloured_pixels('[aria-label="Requests per minute over time"] canvas')
    assert "planted-faults" in page.text("[aria-label=Components]")
    assert "planted fatal" in page.text("[aria-label=Errors]")

    page.click("1", within=".stats")
    [failed] = page.rows("Traces")
    assert failed["Status"] == "500" and "fault=fatal" in failed["Request"]

    page.driver.back()
    page.click("3", within="table[aria-label=Endpoints]")
    assert len(page.rows("Traces")) == 3


def test_from_the_overview_to_the_line_its_histogram_and_a_captured_calls_trace(visit, site):
    page = visit(site)
    page.click_row("Findings", "planted_slow_query")
    page.sees("SELECT SLEEP(0.2)", within="[aria-label=Queries]")
    page.sees(f"planted-faults.php:{line_of('SELECT SLEEP(0.2)')}", within=".culprit")
    assert page.clicks == 1

    page.click("Monitor planted_slow_query")
    page.sees("planted_slow_query", within="article h2")
    page.click("Capture")
    page.sees("Capturing")
    site.get("/?fault=slow-query&visit=captured")
    wait_until(lambda: page.coloured_pixels('[aria-label="Latency heat map"] canvas'), "a call")
    assert page.stat("Calls") == "1" and milliseconds(page.stat("Latest p50")) >= 198

    page.click("Open trace")
    page.sees("/?fault=slow-query&visit=captured", within="h1")

    page.click("Traces through planted_slow_query")
    traces = page.rows("Traces")
    assert len(traces) == 2 and all("fault=slow-query" in row["Request"] for row in traces)


def test_an_endpoint_offers_to_collect_call_graphs(visit, site):
    page = visit(site, "#/overview?filter=" + quote('endpoint = "GET /"'))
    page.click("Collect call graphs")
    assert page.find("[name=endpoint]").get_attribute("value") == "GET /"

    # A page type is known only once the request runs, so the form takes an example's URL.
    page.open("#/overview?filter=" + quote("endpoint contains single")).click("Collect call graphs")
    wait_until(lambda: page.find("[name=url]").get_attribute("value").startswith("/?p=10"), "a URL")


def test_a_hook_leads_to_its_callback_in_a_trace(visit, start_server):
    server = start_server(files={
        "wp-content/plugins/shop/shop.php": "<?php function shop_start() { usleep(50000); }",
        "index.php": """<?php require 'wp-content/plugins/shop/shop.php';
                        function do_action($hook) { shop_start(); }
                        do_action('init');"""})
    server.get("/index.php")
    await_requests(server, 1)
    page = visit(server)
    [row] = page.rows("Hooks and templates")
    assert (row["Kind"], row["Name"]) == ("hook", "init")
    assert "shop_start" in row["Runs"] and "shop.php" in row["Runs"]
    page.click("init", within='table[aria-label="Hooks and templates"]')
    assert "search=shop_start" in page.fragment
    page.click("Hooks")
    assert [row["Name"] for row in page.rows("Hooks and templates")] == ["init"]


def test_a_comparison_puts_the_regression_first(visit, start_server):
    server = start_server(files={"a.php": RELEASES}, workers=PREFORK_WORKERS)
    server.load(["/a.php?release=old"] * 10 + ["/a.php?release=new"], count=33, concurrency=2)
    await_requests(server, 33)

    page = visit(server, "#/flamegraph")
    page.sees("over 33 requests")
    page.choose("Compare with", "One label against another")
    page.choose("Label", "annotation.release")
    page.choose("Value", "new")
    page.choose("Baseline value", "old")
    page.sees("over 30 requests")
    top = page.open(page.fragment).rows("Differences")[0]
    assert top["Function"].split()[0] == "regression" and "a.php:3" in top["Function"]
    assert (top["Spent in"], top["Baseline"]) == ("usleep", "0")
    assert milliseconds(top["Change"]) >= 250

    page.type(".flame-graph [type=search]", "regression")
    page.press(Keys.ENTER)
    page.click("Monitor this function")
    page.sees("regression", within="article h2")

    page.open("#/flamegraph?compare=custom&filter=annotation.release%3Dold")
    page.type('[aria-label="Baseline filter"]', Keys.ENTER)
    page.sees("over 33 requests")
    assert milliseconds(page.rows("Differences")[0]["Change"]) < 0

    page.choose("Compare with", "The same time yesterday")
    page.sees("The baseline has no requests")


def test_estimated_figures_say_so(visit, start_server):
    server = start_server(files={"a.php": "<?php echo 1;"}, directives="XProfTrace 50%",
                          workers=PREFORK_WORKERS)
    server.load("/a.php", count=40)
    wait_until(lambda: server.api.json("/api/overview")["sampled"], "a trace")
    page = visit(server)
    page.sees("Estimated.")
    assert page.stat("Requests").startswith("≈")
    assert page.text(".card:has([aria-label=Endpoints]) .badge") == "Estimated"
    page.click("Traces", within="nav")
    page.sees("×2", within="[aria-label=Traces]")
