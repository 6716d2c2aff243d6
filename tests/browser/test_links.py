# SPDX-License-Identifier: Apache-2.0
"""Links keep the selection, and lead to the traces that they count.

The server is in UTC, the browser in Los Angeles, and the selection's times are Tokyo's.
"""

import json
import re
from urllib.parse import parse_qsl

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

import planted_shop as shop
from dashboard import PREFORK_WORKERS
from harness import wait_until
from harness.xhprof import ROOT, Aggregator, profile
from planted_traces import plant, search, trace

SELECTION_VIEWS = ("", "overview", "traces", "flamegraph")
READ_LINKS = """
return [...document.querySelectorAll(`${arguments[0] ?? ''} a[href^="#/"]`)].map((link) => {
    const cell = link.closest('td');
    const title = cell ? cell.closest('table').tHead.rows[0].cells[cell.cellIndex]
                       : link.closest('.stat')?.firstChild;
    return {href: link.getAttribute('href'), text: link.textContent,
            title: title?.textContent ?? '', beside: link.nextSibling?.textContent ?? ''};
});
"""


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server(state_dir=plant(shop.traces()), workers=PREFORK_WORKERS)


@pytest.fixture(autouse=True)
def far_away(browser):
    browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "America/Los_Angeles"})
    yield
    browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})


def parse(fragment):
    path, _, query = fragment.removeprefix("#/").partition("?")
    return path.split("/"), dict(parse_qsl(query))


def selection_of(page):
    return {name: parse(page.fragment)[1].get(name) for name in shop.SELECTION}


def promised_count(link):
    if link["text"].isdigit():
        return int(link["text"])
    merged = re.search(r"over (\d+) request", link["beside"])
    return merged and int(merged[1])


def read_links(page, starts, keeps_filter=True):
    return [{**link, "keeps_filter": keeps_filter} for start in starts
            for link in page.follow(start).driver.execute_script(READ_LINKS)]


def follow_all(page, links, selection):
    """Returns the titles of the counts that were checked."""
    found, counted = {}, set()
    for link in links:
        (view, *trace_id), parameters = parse(link["href"])
        if link["text"].startswith("Times in"):
            continue
        for name in set(selection) - {"filter"}:
            assert parameters[name] == selection[name], link
        assert selection["filter"] in parameters["filter"] or not link["keeps_filter"], link

        if link["href"] not in found:
            page.follow(link["href"])
            assert page.text(".loaded > [role=alert], .input-problem, .empty") == "", link
            assert trace_id or f"Times in {shop.ZONE}" in page.text()
            rows = page.rows("Traces") if view == "traces" and not trace_id else None
            found[link["href"]] = rows, page.text()
        rows, text = found[link["href"]]
        assert "decoy" not in text or not link["keeps_filter"], link
        if rows and promised_count(link) is not None:
            assert len(rows) == promised_count(link), link
            counted.add(link["title"].partition(":")[0])
    return counted


def test_every_link_keeps_the_selection_and_finds_what_it_counts(visit, server):
    assert server.api.get("/api/mon_start", query="recount_stock").status == 204
    Aggregator(server).store(profile({ROOT: 9000, "main()==>page": 6000}))
    deploy = server.api.post("/api/deploys", name="42", time=shop.START + 300).json()
    page = visit(server, shop.link("overview"))
    assert (page.stat("Requests"), page.stat("Failed")) == (str(shop.SELECTED), str(shop.FAILED))
    slow = search(server, '"checkout" AND "visit=0"')[0]["id"]
    links = read_links(page, [
        shop.link("overview"), shop.link("traces"), shop.link("flamegraph", compare="fast"),
        shop.link("flamegraph", compare="label", key="label.release", value=42, base_value=41)])
    # A search that starts from one trace or function has a filter of its own.
    links += read_links(page, [
        *(shop.link(f"traces/{slow}", tab=tab)
          for tab in ("flame", "request", "database", "calls", "components")),
        f"#/now?site={shop.SELECTION['site']}", "#/monitors", "#/profile", "#/callgraphs",
        "#/callgraphs/all", "#/changes", f"#/changes/deploy/{deploy['id']}"], keeps_filter=False)

    # A view without the selection must hand it on to the next.
    detours = {link["href"] for link in links if parse(link["href"])[0][0] not in SELECTION_VIEWS}
    for detour in sorted(detours):
        assert page.follow(detour).text("[role=alert]") == "", detour
        assert parse(page.find(".brand").get_dom_attribute("href"))[1] == shop.SELECTION, detour
    assert follow_all(page, [link for link in links if link["href"] not in detours],
                      shop.SELECTION) == {"Requests", "Failed", "Traces", "Calls", "Queries",
                                          "Errors", "Count", "Selected", "Baseline"}

    # The header's links lead back to the requests, so only the view's own keep the jobs.
    page.follow(shop.link("jobs", **shop.JOBS))
    links = [{**link, "keeps_filter": True}
             for link in page.driver.execute_script(READ_LINKS, ".loaded")]
    assert follow_all(page, links, {**shop.SELECTION, **shop.JOBS}) >= {"Runs", "Failed"}


def test_a_call_graphs_links_find_the_profiles_that_they_count(start_server, visit):
    graphs = Aggregator(start_server("event"))
    planted = [("live", "cart", 0)] * 3 + [("live", "cart", 120)] + [("live", "home", 0)] * 2 + \
              [("test", "cart", 0)] * 5
    for number, (stage, name, later) in enumerate(planted):
        envelope = {"profile": profile({ROOT: 1000 + number}),
                    "labels": {"stage": stage, "page": name},
                    "meta": {"request_ts": shop.START + later}}
        assert graphs.upload(json.dumps(envelope).encode(), f"{number}.json").status == 202
    page = visit(graphs.server, f"#/callgraphs?list=aggregates&tz={shop.ZONE}")
    rows = page.rows("Aggregates", lambda rows: len(rows) == 4)
    links = page.driver.execute_script(READ_LINKS, ".loaded")

    def found(link):
        return page.follow(link["href"]).stat("Profiles")

    counts = [found(link) for link in links if link["title"] == "Time"]
    assert counts == [row["Profiles"] for row in rows] and sorted(counts) == ["1", "2", "3", "5"]
    assert {link["text"]: found(link) for link in links if link["title"] == "Labels"} == {
        "stage=live": "6", "stage=test": "5", "page=cart": "9", "page=home": "2"}
    page.follow("#/callgraphs").click("Explore all as one")
    assert page.stat("Profiles") == str(len(planted))


def test_keys_buttons_and_a_reload_keep_the_selection(visit, server):
    page = visit(server, shop.link("traces"))
    assert "visit=2" in page.rows("Traces")[0]["Request"]
    for key in "fno":
        page.press("g", key)
    page.sees("Overview", within="h1")
    assert selection_of(page) == shop.SELECTION
    page.click_row("Findings", "recount_stock")
    page.find(".culprit")
    page.open(page.fragment).click("Traces", within=".page-header")
    assert len(page.rows("Traces")) == shop.SELECTED and selection_of(page) == shop.SELECTION


def test_each_view_shows_the_same_window(visit, server):
    page = visit(server, "#/traces")
    page.sees("All time")
    page.click("Overview", within="nav")
    assert page.stat("Requests") == str(5 * shop.SELECTED)
    assert page.coloured_pixels('[aria-label="Requests per minute over time"] canvas')
    page.open("#/overview").click("Traces", within="nav")
    page.sees("No traces match")
    page.sees("Last hour")

    page.open(f"#/overview?before={shop.START + 4000}")
    assert page.stat("Requests") == str(5 * shop.SELECTED)
    page.click("Flame graph", within="nav")
    page.sees(f"over {5 * shop.SELECTED} requests")


def test_apply_and_leaving_a_links_zone_do_not_move_its_window(visit, server):
    page = visit(server, shop.link("traces"))
    assert shop.wall_clock(shop.START + 370)[-8:] in page.rows("Traces")[0]["Time"]
    page.click("Time window")
    page.click("Apply")
    assert selection_of(page) == shop.SELECTION
    page.click("Show times in America/Los_Angeles")
    moved = selection_of(page)
    assert (moved["after"], moved["before"]) == (f"@{shop.START}", f"@{shop.START + 600}")


def test_a_copied_link_has_fixed_windows(visit, server):
    page = visit(server)
    page.follow("#/flamegraph?after=5+hours+ago&compare=custom&base_after=6+hours+ago")
    page.click("Copy link")
    _, fixed = parse("#" + page.find("[aria-label=Link]").get_attribute("value").partition("#")[2])
    after, before, base_after, base_before = (
        float(fixed[name].removeprefix("@"))
        for name in ("after", "before", "base_after", "base_before"))
    assert (before - after, base_before - base_after) == pytest.approx((5 * 3600, 6 * 3600), abs=30)


def test_sort_order_zoom_and_flip_are_in_the_link(visit, server):
    page = visit(server, shop.link("overview"))
    page.click("Requests", within="[aria-label=Endpoints] thead")
    assert page.open(page.fragment).rows("Endpoints")[0]["Endpoint"] == "GET /cart"

    page.click("Flame graph", within="nav")
    page.click("Flip")
    page.type(".flame-graph [type=search]", "fetch_rates")
    page.press(Keys.ENTER)
    page.type(".flame-graph [type=search]")
    page.open(page.fragment).sees("fetch_rates", within=".flame-selection")
    assert page.all(".flames.upward")
    page.click("Reset zoom")
    assert "zoom" not in parse(page.fragment)[1]


def test_back_returns_to_the_same_rows_and_ctrl_click_opens_a_tab(visit, start_server):
    old = trace("/slowest", ms=900, start=shop.START)
    server = start_server(state_dir=plant([old, *(trace(f"/?n={n}") for n in range(520))]),
                          workers=PREFORK_WORKERS)
    page = visit(server, "#/traces")
    page.click("Show 100 more of 400")
    page.click_row("Traces", "/?n=350")
    page.sees("/?n=350", within="h1")
    page.driver.back()
    page.rows("Traces", until=lambda rows: len(rows) == 200)
    wait_until(lambda: page.driver.execute_script("return scrollY") > 3000, "the old position")

    page.click("Duration")
    page.rows("Traces", until=lambda rows: rows and "/slowest" in rows[0]["Request"])
    here, cell = page.driver.current_window_handle, page.find("[aria-label=Traces] tbody td")
    ActionChains(page.driver).key_down(Keys.CONTROL).click(cell).key_up(Keys.CONTROL).perform()
    [tab] = wait_until(lambda: set(page.driver.window_handles) - {here}, "a new tab")
    assert parse(page.fragment)[0] == ["traces"]
    page.driver.switch_to.window(tab)
    try:
        page.sees("/slowest", within="h1")
    finally:
        page.driver.close()
        page.driver.switch_to.window(here)


def test_a_difference_names_the_plugin_and_not_the_database_class(visit, server):
    page = visit(server, shop.link("flamegraph", compare="fast", slow=100))
    top = page.rows("Differences")[0]
    assert re.fullmatch(r"recount_stock\s+stock.php:88\s*shop", top["Function"])
    assert (top["Spent in"], top["Change"]) == ("mysqli_query", "+400 ms")
    page.click("Traces through recount_stock")
    assert len(page.rows("Traces")) == shop.SLOW


def test_a_call_of_an_unknown_kind_is_listed(visit, server):
    page = visit(server, shop.link("overview"))
    page.click_row("Other calls", "queue PUSH orders")
    page.sees("stock.php:88", within=".culprit")
    [call] = page.rows("Other calls")
    assert (call["Kind"], call["Call"], call["Duration"]) == ("other", "queue PUSH orders", "5 ms")


def test_incomplete_figures_and_a_caches_time_are_shown(visit, server):
    page = visit(server, "#/now")
    page.driver.execute_script("""
        const send = window.fetch;
        window.fetch = async (url, options) => {
            if (!url.includes('api/overview')) return send(url, options);
            const reply = await send(url, options);
            if (!reply.ok) return reply;
            const overview = await reply.json();
            overview.endpoints[0].cache_ms = overview.endpoints[0].total_ms / 4;
            return Response.json({...overview, incomplete: true});
        };""")
    page.resize(1500).follow(shop.link("overview")).sees("Incomplete.")
    assert page.stat("Requests") == f"≥ {shop.SELECTED}"
    assert page.text(".card:has([aria-label=Endpoints]) .badge") == "Incomplete"
    assert [row["Cache"] for row in page.rows("Endpoints")] == ["25%", "–"]
