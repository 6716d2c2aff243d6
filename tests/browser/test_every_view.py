# SPDX-License-Identifier: Apache-2.0
"""Every view and panel fits a phone and a small laptop, and works by keyboard."""

import pytest
from selenium.webdriver.common.keys import Keys

import planted_shop as shop
from dashboard import PREFORK_WORKERS
from harness.xhprof import ROOT, Aggregator, profile
from planted_traces import plant

CALL_GRAPH_TABS = ("functions", "symbol", "traces", "graph", "compare")
# What crosses the window's edge. Text that its own box cuts short, and drawings that pan, may.
FIND_OVERFLOW = """
const edge = document.documentElement.clientWidth;
return [...document.querySelectorAll('body *')].filter((element) => {
    const {left, right, width} = element.getBoundingClientRect();
    const mayCross = element.parentElement.closest(
        '.truncate, .table td, .call-tree, .flames, .chart, svg, .visually-hidden');
    return width > 1 && (left < 0 || right > edge + 1) && !mayCross;
}).map((element) => element.outerHTML.slice(0, 120));
"""
# What answers a click, but has no control that Tab reaches; and controls that have no name.
FIND_MOUSE_ONLY = """
const tabbable = ':is(a[href], button, input, select, summary, [tabindex="0"])';
const all = (selector) => [...document.querySelectorAll(selector)];
const mouseOnly = all('body *').filter((element) =>
    getComputedStyle(element).cursor === 'pointer' && !element.closest(`${tabbable}, label`)
    && !(element.closest('tr, [role=tree]') ?? element).querySelector(tabbable));
const nameless = all(tabbable).filter((control) => !(control.ariaLabel || control.title
    || control.textContent.trim() || control.labels?.length));
return [...mouseOnly, ...nameless].map((element) => element.outerHTML.slice(0, 160));
"""
READ_FOCUS = """
const control = document.activeElement;
return [control.ariaLabel || control.title || control.textContent,
        getComputedStyle(control).outlineStyle !== 'none'];
"""


@pytest.fixture(scope="module")
def server(start_module_server):
    server = start_module_server(state_dir=plant(shop.traces()), workers=PREFORK_WORKERS)
    assert server.api.get("/api/mon_start", query="recount_stock").status == 204
    Aggregator(server).store(profile({ROOT: 9000, "main()==>page": 6000, "page==>fetch": 5000}))
    return server


@pytest.fixture(scope="module")
def fragments(server):
    slow = server.api.json("/api/traces", sort="duration")["traces"][0]["id"]
    tabs = ("flame", "request", "database", "calls", "timeline", "components")
    return [shop.link("overview"), shop.link("flamegraph", compare="fast"),
            shop.link("flamegraph", compare="custom"),
            *(shop.link(f"traces/{slow}", tab=tab) for tab in tabs),
            shop.link("now"), "#/monitors", "#/profile", "#/callgraphs",
            *(f"#/callgraphs/all?tab={tab}&symbol=page" for tab in CALL_GRAPH_TABS),
            shop.link("traces")]


def tab_to(page, name):
    """Presses Tab until that control has the focus, which must show at every stop."""
    for _ in range(60):
        page.press(Keys.TAB)
        label, is_marked = page.driver.execute_script(READ_FOCUS)
        assert is_marked, label
        if name in label:
            return
    raise AssertionError(f"Tab does not reach {name}")


@pytest.mark.parametrize("width", [390, 900])
def test_nothing_runs_off_the_screen(visit, server, fragments, width):
    page = visit(server).resize(width)
    for fragment in fragments:
        assert page.follow(fragment).driver.execute_script(FIND_OVERFLOW) == [], fragment
    assert page.find(".request-cell a").rect["width"] > 250

    for panel in ("Time window", "Filter help", "Copy link", "Health of the profiler"):
        page.click(panel)
        page.find("[role=dialog]")
        assert page.driver.execute_script(FIND_OVERFLOW) == [], panel
        page.press(Keys.ESCAPE)


def test_a_phone_reaches_each_view_through_a_menu_and_by_keyboard(visit, server):
    page = visit(server, shop.link("overview")).resize(390)
    page.find(".view-menu button").send_keys(Keys.ENTER)
    page.find("[role=dialog] nav")
    tab_to(page, "Traces")
    page.press(Keys.ENTER)
    assert len(page.rows("Traces")) == shop.SELECTED and not page.all("[role=dialog]")


def test_whatever_takes_a_click_takes_the_keyboard_and_has_a_name(visit, server, fragments):
    page = visit(server)
    found = {fragment: page.follow(fragment).driver.execute_script(FIND_MOUSE_ONLY)
             for fragment in fragments}
    assert {fragment: elements for fragment, elements in found.items() if elements} == {}


def test_from_the_overview_to_a_monitor_by_keyboard_alone(visit, server):
    page = visit(server, "#/now")
    page.sees("Nothing is running")
    page.press("g", "o")
    page.sees("No requests in this window")
    tab_to(page, "Time window")
    page.press(Keys.ENTER)
    tab_to(page, "All time")
    page.press(Keys.ENTER)
    page.rows("Findings")
    assert page.driver.execute_script(READ_FOCUS) == ["Time window", True]

    tab_to(page, "recount_stock ran")
    page.press(Keys.ENTER)
    page.find(".culprit")
    assert page.driver.switch_to.active_element.tag_name == "main"
    tab_to(page, "Monitor wpdb::_do_query")
    page.press(Keys.ENTER)
    page.sees("wpdb::_do_query", within="article h2")
