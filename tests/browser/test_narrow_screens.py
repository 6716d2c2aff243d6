# SPDX-License-Identifier: Apache-2.0
"""Every view and panel fits a phone and a small laptop."""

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


@pytest.fixture(scope="module")
def server(start_module_server):
    server = start_module_server(state_dir=plant(shop.traces()), workers=PREFORK_WORKERS)
    assert server.api.get("/api/mon_start", query="recount_stock").status == 204
    Aggregator(server).store(profile({ROOT: 9000, "main()==>page": 6000, "page==>fetch": 5000}))
    return server


@pytest.mark.parametrize("width", [390, 900])
def test_nothing_runs_off_the_screen(visit, server, width):
    slow = server.api.json("/api/traces", sort="duration")["traces"][0]["id"]
    page = visit(server).resize(width)
    tabs = ("flame", "request", "database", "calls", "timeline", "components")
    for fragment in (shop.link("overview"), shop.link("flamegraph", compare="fast"),
                     shop.link("flamegraph", compare="custom"),
                     *(shop.link(f"traces/{slow}", tab=tab) for tab in tabs),
                     "#/now", "#/monitors", "#/profile", "#/callgraphs",
                     *(f"#/callgraphs/all?tab={tab}&symbol=page" for tab in CALL_GRAPH_TABS),
                     shop.link("traces")):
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
    page.press(Keys.TAB)
    page.press(Keys.TAB)
    page.press(Keys.ENTER)
    assert len(page.rows("Traces")) == shop.SELECTED and not page.all("[role=dialog]")
