# SPDX-License-Identifier: Apache-2.0
"""What the dashboard shows of the store, and of a section that is limited to one site."""

import pytest
from selenium.webdriver import ActionChains

from dashboard import patiently
from planted_traces import event, frame, hours_ago, plant, search, trace

START = hours_ago(3)


@pytest.fixture(scope="module")
def server(start_module_server):
    """One request a second for half an hour."""
    work = event("sample", [frame("work", "a.php", 3)], ms=40)
    traces = [trace("/", work, start=START + second) for second in range(1800)]
    traces += [trace("/rival", start=START - 600, vhost="rival.example")]
    return start_module_server("event", state_dir=plant(traces))


def test_the_first_and_last_bars_show_the_same_rate_as_the_rest(visit, server):
    page = visit(server, f"#/overview?after=@{START + 30}&before=@{START + 1230}")
    chart = page.find('[aria-label="Requests per minute over time"] .u-over')
    half = chart.size["width"] // 2
    for offset in (5 - half, 0, half - 5):
        ActionChains(page.driver).move_to_element_with_offset(chart, offset, 0).perform()
        page.sees("All\n60\n", within="figure")


def test_health_shows_how_far_each_class_reaches(visit, server):
    page = visit(server)
    page.click("Health of the profiler")
    page.sees("Routine\nBack to", within="[role=dialog]")
    page.sees("Slow or failed\nNone stored", within="[role=dialog]")


def test_a_missing_trace_leads_to_the_traces_of_its_time(visit, server):
    page = visit(server, f"#/traces/{START - 600:08x}{'0' * 24}")
    page.click("Show the traces of that time")
    [row] = page.rows("Traces")
    assert "/rival" in row["Request"]


def test_a_sites_dashboard_hides_what_is_refused(visit, start_server):
    slow = [event("sample", [frame("work", "a.php", 3)], ms=900)]
    traces = [trace(url, *slow, ms=900, cpu_us=900_000, vhost=site)
              for url, site in (("/", "example.com"), ("/rival", "rival.example"))]
    server = start_server("event", state_dir=plant(traces),
                          access="Require local\nXProfSites example.com")
    page = visit(server, "#/overview?after=5+hours+ago")
    assert page.stat("Requests") == "1"
    page.click("Health of the profiler")
    page.sees("Sites\nexample.com", within="[role=dialog]")
    views = page.text("header > nav")
    assert "Traces" in views and not any(word in views for word in ("Monitors", "Profile", "Call"))
    assert not page.all('a[href*="callgraphs"]') and "rival" not in page.text("body")

    page.click_row("Findings", "work")
    patiently(lambda: page.all('[title="Traces through work"]'), "the function's links")
    assert not page.all('[title="Monitor work"]') and not page.all("[role=alert]")
    page.open("#/monitors").sees("There is no such page")


def test_erasing_shows_the_count_first(visit, start_server):
    traces = [trace("/theirs", client_ip="203.0.113.7", origin=origin) for origin in (0, 0, 1)]
    server = start_server("event", state_dir=plant([*traces, trace("/other")]))
    page = visit(server, "#/traces")
    assert not page.find('[title="Erasing needs a filter"]').is_enabled()

    page.follow("#/traces?filter=203.0.113.7&after=5+hours+ago")
    page.click("Erase")
    page.sees("3 traces will be erased", within="[role=dialog]")
    page.sees("Traces outside this window stay", within="[role=dialog]")
    assert len(search(server, origin="all")) == 4
    page.click("Erase for good")
    page.sees("Erased 3 traces.", within="body")
    page.sees("No traces match")
    assert [one["url"] for one in search(server, origin="all")] == ["https://example.com/other"]
