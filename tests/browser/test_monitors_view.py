# SPDX-License-Identifier: Apache-2.0
"""The Monitors view, on WordPress behind Basic authentication."""

import pytest
from selenium.webdriver.common.keys import Keys

from dashboard import PREFORK_WORKERS, milliseconds
from harness import wait_until
from monitoring import Monitor

BOX = "[role=combobox]"
SUGGESTIONS = "[role=listbox][aria-busy=false]"
MARKUP = "<img src=x onerror=alert(1)><b>bold"
ANSWER_WITH_SECONDS = """
const [seconds, real] = [arguments[0], fetch];
window.fetch = async (url, options) => !url.includes('api/data?') ? real(url, options) :
    Response.json(seconds.filter(({time}) => time > new URL(url).searchParams.get('last_ts')));
"""


@pytest.fixture(scope="module")
def site(start_module_server, wordpress):
    server = start_module_server(docroot=wordpress.docroot, auth=("ops", "correct horse"),
                                 workers=PREFORK_WORKERS)
    server.load("/", count=2, concurrency=1)
    return server


@pytest.fixture
def page(visit, site):
    yield visit(site, "#/monitors")
    for monitor in site.api.json("/api/mon_get_all"):
        site.api.get("/api/mon_stop", **dict(zip(("mod", "fun", "arity"), monitor["mfa"])))


def monitored(site):
    return [monitor["query"] for monitor in site.api.json("/api/mon_get_all")]


def start(page, query):
    page.type(BOX, query, Keys.ENTER)
    page.sees(query, within="article h2")


def capture(page, threshold, limit):
    page.type("[name=threshold]", threshold)
    page.type("[name=limit]", limit, Keys.ENTER)
    page.sees("Capturing")


def test_type_a_query_see_the_charts_fill_and_read_a_captured_call(page, site):
    page.type(BOX, "wpdb::quer")
    page.sees("wpdb::query", within=SUGGESTIONS)
    page.press(Keys.TAB)
    page.press(Keys.ENTER)
    page.sees("wpdb::query", within="article h2")
    page.sees("No calls in this window")

    capture(page, threshold=199, limit=5)
    assert site.get("/?fault=slow-query").status == 200
    for chart in ("Latency over time", "Calls per second over time", "Latency heat map"):
        wait_until(lambda: page.coloured_pixels(f'[aria-label="{chart}"] canvas'), chart)

    def planted(rows):
        return [row for row in rows if "SELECT SLEEP(0.2)" in row["Arguments"]]

    [call] = planted(page.rows("Captured calls", until=planted))
    assert milliseconds(call["Duration"]) >= 200
    assert call["Result"] == "1"
    wait_until(lambda: milliseconds(page.stat("Slowest")) >= 198, "the slow call in the figures")

    page.click("Stop capturing")
    page.sees("Captured ")
    page.click("Stop monitoring")
    page.sees("Nothing is being monitored")
    assert monitored(site) == []


def test_a_callee_is_one_click_from_being_monitored_and_is_counted_exactly(page, site):
    start(page, "planted_n_plus_one")
    page.click("planted_fetch_title", within="[aria-label=Callees]")
    page.sees("planted_fetch_title", within="article h2")
    site.load("/?fault=n-plus-one", count=2)
    wait_until(lambda: page.stat("Calls") == "100", "2 times 50 calls in the newest monitor")


def test_a_bad_query_is_marked_where_it_goes_wrong(page, site):
    page.type(BOX, "f($n) when $n = 1", Keys.ENTER)
    page.sees("==", within="[role=alert]")
    assert page.text("[role=alert] mark") == "="
    assert page.find(BOX).get_attribute("value") == "f($n) when $n = 1"
    assert monitored(site) == []


def test_a_function_can_be_monitored_at_one_arity_and_at_any(page, site):
    start(page, "get_option/1")
    page.type(BOX, "get_option", Keys.ENTER)
    wait_until(lambda: monitored(site) == ["get_option", "get_option/1"], "both monitors")


def test_pause_and_resume(page, site):
    start(page, "request")
    page.click("Pause")
    page.sees("Monitoring is paused")
    assert site.api.json("/api/trace_status")["status"] == "paused"
    page.click("Resume")
    page.sees("Live", within="article")
    assert site.api.json("/api/trace_status")["status"] == "running"


def test_a_pause_is_left_out_of_rates(page, site):
    seconds = [{"time": 1000 + n, "count": 10 * (n >= 70), "mean": 5, "p50": 5, "p90": 5, "p99": 5,
                "max": 5, **({"paused": True} if n < 70 else {})} for n in range(100)]
    page.driver.execute_script(ANSWER_WITH_SECONDS, seconds)  # Rather than wait for 100 of them.
    start(page, "request")
    assert (page.stat("Calls"), page.stat("Paused")) == ("300", "70 s")
    page.sees("10/s")


def test_other_peoples_monitors_are_told_apart(page, site):
    guarded = Monitor(site, "get_option($name) when $name == 'none'")
    page.sees(guarded.query, within="article h2")
    page.type(BOX, "get_option($name) when $name == 'other'", Keys.ENTER)
    page.sees(guarded.query, within="[role=alert]")
    other = Monitor(site, "request")
    wait_until(lambda: not page.all("[role=alert]"), "the refusal to go")
    other.stop()

    page.type(BOX, "get_option", Keys.ENTER)
    page.sees("already has a monitor with another query")
    page.click("Replace it")
    wait_until(lambda: monitored(site) == ["get_option"], "the plain monitor")
    wait_until(lambda: "another query" not in page.text(), "the notice to go")
    capture(page, threshold="0.5", limit=1000)
    page.sees("over 0.5 ms")

    site.get("/")
    page.stat("Calls")
    guarded.stop()
    Monitor(site, "get_option")
    page.sees("No calls in this window")


def test_a_double_click_starts_one_monitor_without_a_refusal(page, site):
    page.type(BOX, "wp_die")
    page.driver.execute_script("const button = document.querySelector('main .button.primary');"
                               "button.click(); button.click();")
    page.sees("wp_die", within="article h2")
    starts = page.driver.execute_script("return performance.getEntriesByType('resource')"
                                        ".filter(({name}) => name.includes('mon_start')).length")
    assert starts == 1 and not page.all("[role=alert]")


def test_help_and_favourites_start_monitors(page, site):
    page.click("Query help")
    page.click("hook:mod_rewrite:translate_name", within="[role=dialog]")
    page.press(Keys.ENTER)
    page.click("Favourite")
    page.find(".favourite [aria-pressed=true]")
    page.click("Stop monitoring")
    page.sees("Nothing is being monitored")

    page.open("#/monitors").click("Favourites")
    page.click("hook:mod_rewrite:translate_name", within="[role=dialog]")
    page.sees("hook:mod_rewrite:translate_name", within="article h2")


def test_values_and_captured_arguments_stay_text(visit, start_server):
    server = start_server(files={"a.php": "<?php function shown($v) { return $v; }\n"
                                          "function kept($v) { return $v; }\n"
                                          "for ($i = 0; $i < 3; $i++) shown($_GET['v']);\n"
                                          "shown(kept($_GET['v']) . 'b');"},
                          workers=PREFORK_WORKERS)
    page = visit(server, "#/monitors")
    start(page, "#argdist mfa = shown($v) -> message($v)")
    start(page, "kept")
    capture(page, threshold=0, limit=1)
    server.get("/a.php", v=MARKUP)

    values = page.rows("Values", until=lambda rows: [it["Calls"] for it in rows] == ["3", "1"])
    assert "img src=x onerror=alert(1)" in values[0]["Value"]
    assert MARKUP in page.rows("Captured calls")[0]["Arguments"]
    assert page.all("main :is(img, b)") == []
