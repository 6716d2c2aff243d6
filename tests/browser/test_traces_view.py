# SPDX-License-Identifier: Apache-2.0
"""The Traces view: from a search to each tab of a trace."""

from urllib.parse import parse_qs, quote

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from dashboard import PREFORK_WORKERS, milliseconds
from harness import EVENT_FPM, planted, wait_until

BOX = "[aria-label=Filter]"
SUGGESTIONS = "[role=listbox][aria-busy=false]"
FAULTY = "/?fault=slow-query,slow-remote,warning"
MARKUP = "<img src=x onerror=alert(1)><b>bold"
TWO_SITES = "".join(f"<VirtualHost *>\nServerName {name}\n</VirtualHost>\n"
                    for name in ("blog.example", "shop.example"))
MARKUP_PAGE = """<?php
$text = $_GET['text'];
header("X-Text: $text");
trigger_error($text, E_USER_WARNING);
xprof_annotate('text', $text);
(new SQLite3(':memory:'))->query("SELECT '$text'");
usleep(30000);
"""
UNUSUAL_PAGES = {
    "huge.php": """<?php
        function descend($depth) { return $depth ? descend($depth - 1) + 1 : usleep(20000); }
        descend(10000);
        $db = new SQLite3(':memory:');
        for ($i = 0; $i < 100000; $i++) $db->exec('SELECT 1');""",
    "dies.php": "<?php usleep(20000); exec('kill -9 ' . getmypid());",
    "broken/.htaccess": "NoSuchDirective",
}


def await_traces(server, count):
    wait_until(lambda: len(server.api.json("/api/traces")["traces"]) == count, f"{count} traces")


@pytest.fixture(scope="module")
def site(start_module_server, wordpress):
    """Four requests: two for posts, one with faults, and one for another site."""
    server = start_module_server(EVENT_FPM, docroot=wordpress.docroot, directives=TWO_SITES)
    server.load(["/?p=101", "/?p=102"], count=2, concurrency=1)
    server.planted = planted(server.get(FAULTY, headers={"Cookie": "flavour=oatmeal"}))
    server.get("/?p=103", headers={"Host": "shop.example"})
    await_traces(server, 4)
    return server


def listed(page, count):
    return page.rows("Traces", until=lambda rows: len(rows) == count)


def parameters(page):
    return {name: values[0] for name, values in parse_qs(page.fragment.partition("?")[2]).items()}


def test_from_a_search_to_each_tab(visit, site, wordpress):
    page = visit(site, "#/traces")
    listed(page, 4)
    page.type(BOX, 'http.url contains "slow-query"', Keys.ENTER)
    assert FAULTY in listed(page, 1)[0]["Request"]
    page.click_row("Traces", FAULTY)

    wait_until(lambda: page.coloured_pixels(".flame-graph canvas"), "a flame graph")
    page.type(".flame-graph [type=search]", "planted_slow_query")
    page.press(Keys.ENTER)
    page.sees("planted-faults.php", within=".flame-graph")

    page.click("Request", within="[role=tablist]")
    page.sees("slow-query,slow-remote,warning", within='[aria-label="$_GET"]')
    page.sees("oatmeal", within='[aria-label="$_COOKIE"]')
    page.sees("text/html", within='[aria-label="Response headers"]')

    page.click("Database")
    page.type('[aria-label="Find in queries"]', "sleep(")
    [query] = page.rows("Queries", until=lambda rows: len(rows) == 1)
    assert (query["Statement"], query["Caller"]) == ("SELECT SLEEP(0.2)", "planted_slow_query")
    assert 200 <= milliseconds(query["Duration"]) <= site.planted["slow-query"]["wall_us"] / 990
    track, bar = page.find(".time-bars").rect, page.find(".time-bars > *").rect
    per_pixel = milliseconds(page.stat("Duration")) / track["width"]
    for pixels, column in ((bar["width"], "Duration"), (bar["x"] - track["x"], "Start")):
        assert pixels == pytest.approx(milliseconds(query[column]) / per_pixel, abs=4)

    page.click("Remote")
    [call] = page.rows("Remote calls")
    assert call["Status"] == "200" and f"{wordpress.service}/slow?ms=150" in call["Request"]

    page.click("Errors")
    assert [(error["Type"], error["Message"]) for error in page.rows("Errors")] == [
        ("E_WARNING", 'Undefined array key "planted_missing"'),
        ("E_USER_WARNING", "planted user warning")]

    page.press(Keys.ARROW_RIGHT)
    assert "handler" in [phase["Phase"] for phase in page.rows("Phases")]
    page.press(Keys.ARROW_RIGHT)
    page.sees("planted_dispatch")
    page.press(Keys.ARROW_RIGHT)
    assert any("planted-faults" in row["Component"] for row in page.rows("Components"))

    page.open(page.fragment).rows("Components")


def test_completion_builds_a_filter_that_its_url_shares(visit, site):
    page = visit(site, "#/traces")
    listed(page, 4)
    page.click("Filter help")  # It shows when the keys, which completion offers, have loaded.
    page.sees("vhost", within="[role=dialog]")
    page.press(Keys.ESCAPE)
    for typed, offered in (("vho", "vhost"), ("", "contains"), ("sh", '"shop.example"')):
        page.find(BOX).send_keys(typed)
        page.sees(offered, within=SUGGESTIONS)
        page.press(Keys.TAB)
    page.press(Keys.ENTER)
    assert "/?p=103" in listed(page, 1)[0]["Request"]

    listed(page.open(page.fragment), 1)
    assert page.find(BOX).get_attribute("value") == 'vhost = "shop.example"'


def test_the_site_picker_narrows_both_sides_of_an_or(visit, site):
    either = 'http.url contains "p=101" OR http.url contains "p=103"'
    page = visit(site, f"#/traces?filter={quote(either)}")
    listed(page, 2)
    page.choose("Site", "shop.example")
    assert "/?p=103" in listed(page, 1)[0]["Request"]


def test_an_unfinished_filter_does_not_take_the_site_for_its_value(visit, site):
    page = visit(site, "#/traces?site=shop.example")
    page.type(BOX, "http.url contains", Keys.ENTER)
    page.sees("Bad filter", within="[role=alert]")


def test_completion_waits_for_late_keys_and_reuses_a_closing_quote(visit, site):
    page = visit(site, "#/now")
    page.driver.execute_script("""
        const send = window.fetch;
        const released = new Promise((release) => window.release = release);
        window.fetch = async (url, options) =>
            (url.includes('fields') && await released, send(url, options));""")
    page.click("Traces", within="nav")
    page.type(BOX, "vho")
    page.driver.execute_script("setTimeout(release, 200)")
    page.sees("vhost", within=SUGGESTIONS)

    page.type(BOX, 'vhost = "" ok', Keys.LEFT * 4, "sh")
    page.sees('"shop.example"', within=SUGGESTIONS)
    page.press(Keys.TAB)
    assert page.find(BOX).get_attribute("value") == 'vhost = "shop.example" ok'


def test_a_search_that_redaction_widens_says_so(visit, site):
    page = visit(site, "#/traces")
    page.type(BOX, "/?password=hunter2", Keys.ENTER)
    page.sees("cannot tell it from others that were redacted")


def test_every_example_in_the_help_is_a_valid_filter(visit, site):
    page = visit(site, "#/traces")
    page.click("Filter help")
    page.sees("db.query", within="[role=dialog]")
    for example in page.text("[role=dialog] .examples code").splitlines():
        assert site.api.get("/api/traces", filter=example).status == 200, example


def test_a_bad_filter_or_time_is_marked(visit, site):
    page = visit(site, "#/traces")
    page.type(BOX, "ok AND zebra = 1", Keys.ENTER)
    page.sees("zebra", within="[role=alert]")
    assert page.text("[role=alert] mark") == "z"

    page.type(BOX, Keys.ENTER)
    page.click("Time window")
    page.type("[name=after]", "the day of the triffids", Keys.ENTER)
    page.sees("triffids", within="[role=alert]")

    page.click("Time window")
    page.type("[name=after]", "2 hours ago")
    page.type("[name=before]", "1 hour ago", Keys.ENTER)
    page.click("Search all time")
    listed(page, 4)


def test_dragging_on_the_scatter_plot_chooses_a_window(visit, site):
    start = int(site.api.json("/api/traces")["traces"][-1]["start"]) - 750
    page = visit(site, f"#/traces?after={start}&before={start + 1000}")
    wait_until(lambda: page.coloured_pixels(".scatter canvas"), "points")
    plot = page.find(".scatter .u-over")
    quarter = plot.rect["width"] / 4
    drag = ActionChains(page.driver, duration=0).move_to_element_with_offset(plot, -quarter, 0)
    drag.click_and_hold().move_by_offset(quarter, 0).release().perform()

    page.sees("No traces match")
    window = parameters(page)
    assert int(window["after"]) - start == pytest.approx(250, abs=5)
    assert int(window["before"]) - start == pytest.approx(500, abs=5)


def test_markup_in_a_url_header_query_or_error_stays_text(visit, start_server):
    server = start_server(files={"a.php": MARKUP_PAGE}, workers=PREFORK_WORKERS)
    path = f"/a.php?raw=<b>bold&text={quote(MARKUP)}"
    assert server.get(path, headers={"User-Agent": MARKUP}).status == 200
    await_traces(server, 1)

    def stays_text(text):
        page.sees(text)
        assert page.all("main :is(img, b)") == []

    page = visit(server)
    stays_text(MARKUP)
    page.click("Traces", within="nav")
    stays_text("raw=<b>bold")
    page.click_row("Traces", "a.php")
    for tab in ("Request", "Database", "Errors"):
        page.click(tab, within="[role=tablist]")
        page.sees(tab, within="[role=tab][aria-selected=true]")
        stays_text(MARKUP)
    page.open(f"#/traces?filter={quote(MARKUP)}")
    stays_text(MARKUP)


def test_a_repeated_warning_has_one_count_in_the_list_and_its_tab(visit, start_server):
    server = start_server(files={"a.php": "<?php for ($i = 0; $i < 25; $i++) echo $missing;"},
                          workers=PREFORK_WORKERS)
    server.get("/a.php")
    page = visit(server, "#/traces")
    page.click_row("Traces", "25 errors")
    page.click("Errors", within="[role=tablist]")
    assert page.rows("Errors")[0]["Count"] == "25"
    assert page.text("[role=tab][aria-selected=true] .tab-count") == "25"


def test_an_unknown_trace_says_why(visit, site):
    visit(site, "#/traces/" + "1" * 32).sees("No such trace")


def test_huge_dead_and_static_requests_say_what_their_traces_lack(visit, start_server):
    server = start_server(EVENT_FPM, files=UNUSUAL_PAGES)
    server.expect_crashes()
    statuses = [server.get(path).status for path in ("/huge.php", "/dies.php", "/broken/a.txt")]
    assert statuses == [200, 503, 500]
    await_traces(server, 3)
    page = visit(server, "#/traces")

    def open_every_tab(request, remark):
        page.click_row("Traces", request)
        page.sees(remark)
        for tab in ("Request", "Database", "Remote", "Errors", "Timeline", "Components"):
            page.click(tab, within="[role=tablist]")
            page.sees(tab, within="[role=tab][aria-selected=true]")

    open_every_tab("/huge.php", "Cut to keep this trace small")
    assert page.stat("Queries") == "100,000"
    page.click("Traces", within="main")
    open_every_tab("/dies.php", "This trace is partial")
    assert (page.stat("CPU"), page.stat("Peak memory")) == ("–", "–")
    page.click("Traces", within="main")
    open_every_tab("/broken/a.txt", "This request ran no PHP")


def test_older_traces_are_on_the_next_page(visit, start_server):
    server = start_server(files={"a.php": "<?php echo 1;"}, workers=PREFORK_WORKERS)
    server.get("/a.php?first")
    server.load("/a.php", count=500)
    wait_until(lambda: server.api.json("/api/traces")["next"], "a second page")
    page = visit(server, "#/traces")
    page.sees("500 traces")
    page.click("Older")
    assert "/a.php?first" in listed(page, 1)[0]["Request"]
