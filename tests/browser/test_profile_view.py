# SPDX-License-Identifier: Apache-2.0
"""The Profile view: from the form to a result, its downloads and its links."""

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from dashboard import patiently
from harness import EVENT_FPM, wait_until
from planted_profile import shop

# Served under event, since the browser's idle connections would hold every prefork worker.
BUSY = "<?php function spin() { for ($end = hrtime(true) + 20e6; hrtime(true) < $end;); } spin();"


def test_a_session_from_the_form_to_a_monitor(start_server, visit):
    server = start_server(EVENT_FPM, files={"busy.php": BUSY})
    page = visit(server, "#/profile")
    page.sees("No profiles yet")
    with server.traffic("/busy.php", concurrency=1) as traffic:
        traffic.wait_for(1)
        Select(page.find("[name=event]")).select_by_visible_text("Wall clock")
        page.type("[name=duration]", "6")
        page.type("[name=interval]", "7.5")
        page.click("Start profiling")
        page.sees("s left", "[role=timer]")
        page.open(page.fragment)  # Neither the session nor the countdown is the page's own.
        page.sees("Wall clock profile")

    result, = server.api.json("/prof/results")["results"]
    assert page.fragment == f"#/profile?result={result['name']}"
    assert server.api.json(f"/prof/results/{result['name']}.json")["interval"] == 7_500_000
    assert page.rows("Results")[0]["Event"] == "Wall clock"
    assert page.coloured_pixels("canvas") > 1000

    page.type(".flame-search", "^spin$", Keys.ENTER)
    page.sees("busy.php", ".flame-selection")
    page.click("Monitor this function")
    patiently(lambda: page.fragment.startswith("#/monitors"), "the Monitors view")
    assert [monitor["query"] for monitor in server.api.json("/api/mon_get_all")] == ["spin"]


def test_earlier_results_downloads_and_shared_links(start_server, visit):
    server = start_server("event")
    shop(event="alloc", unit="bytes", title="Allocation profile", dropped=50).store(server, "1")
    shop().store(server, "2")
    shop(event="lock").store(server, "3", failure="No worker could sample.")
    page = visit(server, "#/profile")
    page.sees("CPU profile")

    page.click_row("Results", "Allocations")
    page.sees("A full buffer dropped 50 samples (20%)")
    page.type(".flame-search", "json_encode")
    page.click("Call tree")
    page.open(page.fragment)
    page.sees("70% matched (1.3 GiB)")
    page.find("[role=treegrid]")

    page.click("Download")
    page.find("a[download]")
    replies = [server.get(link.get_property("pathname") + link.get_property("search"))
               for link in page.all("a[download]")]
    assert sorted(reply.headers["Content-Disposition"] for reply in replies) == [
        f'attachment; filename="1.{extension}"' for extension in
        "collapsed flat.txt html jfr json pb.gz summary.txt traces.txt tree.html".split()]

    page.click_row("Results", "Locks")
    page.sees("No worker could sample.", "[role=alert]")
    page.open("#/profile?result=expired")
    page.sees("No such result", "[role=alert]")


def test_refusals_are_explained(start_server, visit):
    server = start_server("event")
    page = visit(server, "#/profile")
    page.type("[name=pid]", "1", Keys.ENTER)
    page.sees("not one of this server's workers", "[role=alert]")

    Select(page.find("[name=event]")).select_by_visible_text("context-switches")
    page.sees("The event context-switches cannot be counted")
    assert not page.find("[type=submit]").is_enabled()

    Select(page.find("[name=event]")).select_by_visible_text("CPU")
    assert server.api.get("/prof?duration=600").status == 202
    page.sees("left", "[role=timer]")
    assert not page.find("[type=submit]").is_enabled()
    assert not page.all("[role=alert]")

    page.click("Stop")
    page.rows("Results")
    page.type("[name=pid]")
    page.type("[name=interval]", "0.001", Keys.ENTER)
    page.sees("Note: interval is 100000 ns, the nearest that is allowed.")


def test_a_browser_at_prof_ends_at_the_graph(start_server, visit):
    server = start_server(EVENT_FPM, files={"busy.php": BUSY})
    page = visit(server)

    def shows_graph():
        try:
            return page.all("canvas")
        except WebDriverException:  # The waiting page reloads itself, and may do so in mid-search.
            return None

    with server.traffic("/busy.php", concurrency=1) as traffic:
        traffic.wait_for(1)
        page.driver.get(server.api.url("/prof?duration=2&interval=1000000"))
        wait_until(shows_graph, "the graph")
    assert page.driver.title == "CPU profile"
