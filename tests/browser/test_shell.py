# SPDX-License-Identifier: Apache-2.0
"""What every view shares: navigation, themes, health and the CSP."""

import pytest

from dashboard import PREFORK_WORKERS
from harness import wait_until

VIEWS = ["Overview", "Traces", "Flame graph", "Jobs", "Now", "Monitors", "Profile", "Call graphs"]
PAGE = {"index.php": "<?php echo 'hello';"}


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server(files=PAGE, prefix="/tools/profiler", workers=PREFORK_WORKERS)


def brightness(page):
    colour = page.find("body").value_of_css_property("background-color")
    return int(colour.partition("(")[2].split(",")[0])


def test_each_view_of_an_empty_server_opens_and_loads_only_from_the_prefix(visit, server):
    page = visit(server)
    page.sees("No requests in this window")
    for view in VIEWS:
        page.click(view, within="nav")
        page.sees(view, within="h1")
        wait_until(lambda: not page.all("main [aria-busy=true]"), f"{view} to load")
        assert page.text("[role=alert]") == ""
    loaded = page.driver.execute_script(
        "return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(url.startswith(server.api.url("/")) for url in loaded)


def test_data_loads_without_what_the_oldest_supported_browsers_lack(visit, server):
    page = visit(server, "#/now")
    page.driver.execute_script("delete AbortSignal.any")
    page.click("Overview", within="nav")
    page.sees("No requests in this window")


def test_keyboard_shortcuts_and_history(visit, server):
    page = visit(server, "#/now")
    page.sees("Nothing is running")
    page.press("g", "m")
    page.sees("Nothing is being monitored")
    page.press("/")
    page.press("go")
    assert page.find("[role=combobox]").get_attribute("value") == "go"
    page.driver.back()
    page.sees("Nothing is running")


@pytest.mark.parametrize("fragment", ["#/nowhere", "#/%E0%A4%A"])
def test_a_broken_link_says_so(visit, server, fragment):
    visit(server, fragment).sees("There is no such page")


def test_theme_follows_the_system_until_chosen(visit, server):
    page = visit(server)
    page.use_system_theme("dark")
    wait_until(lambda: brightness(page) < 50, "a dark page")
    page.click("Light theme")
    assert brightness(page.open()) > 200
    page.driver.execute_script("localStorage.clear()")


def test_a_csp_violation_would_be_noticed(visit, server):
    """Every test asserts that the CSP reports nothing; this one, that it can report."""
    page = visit(server)
    page.driver.execute_script("document.head.append(Object.assign("
                               "document.createElement('script'), {text: 'window.ran = 1'}))")
    assert "Content Security Policy" in "".join(wait_until(page.complaints, "a report"))
    assert page.driver.execute_script("return window.ran") is None


def test_says_that_the_probe_is_missing_and_that_the_server_is_gone(visit, start_server):
    server = start_server(files=PAGE, probe=False, workers=PREFORK_WORKERS)
    assert server.get("/index.php").text == "hello"
    page = visit(server, "#/")
    page.sees("No probe reports on the PHP requests to localhost")
    page.sees("extension=xprof.so")
    page.click("Health of the profiler")
    page.sees("None seen", within="[role=dialog]")

    server.stop_httpd()
    page.sees("The server cannot be reached")
    page.click("Try again")  # Now, since the next poll that succeeds takes the button away.
    server.start_httpd()
    wait_until(lambda: not page.all("[role=alert]"), "the dashboard to reconnect")
