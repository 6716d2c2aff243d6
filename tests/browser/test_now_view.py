# SPDX-License-Identifier: Apache-2.0
"""Now, and what the dashboard says while the server hangs or is busy."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

from selenium.webdriver.support.select import Select

from dashboard import PREFORK_WORKERS
from harness import wait_until
from recording import inflight, silent_pipe

FILES = {
    "hang.php": "<?php require 'wp-content/plugins/feed/feed.php'; read_feed();",
    "wp-content/plugins/feed/feed.php": """<?php
        function read_feed() {
            $feed = isset($_GET['pipe']) ? fopen($_GET['pipe'], 'r') : fsockopen($_GET['peer']);
            usleep(1);
            fgets($feed);
        }""",
}
# Refuses the first two requests for the overview, as a profiler with no worker to spare does.
REFUSE_TWICE = """
const send = window.fetch;
window.refusals = 0;
window.fetch = async (url, options) => url.includes('api/overview') && window.refusals++ < 2
    ? new Response('{"message": "Busy."}', {status: 503, headers: {'Retry-After': '1'}})
    : send(url, options);
"""


@contextlib.contextmanager
def hanging(server, count=1):
    """Requests that wait for a socket until the block ends."""
    with ThreadPoolExecutor(count) as pool, socket.create_server(("127.0.0.1", 0)) as peer:
        for _ in range(count):
            pool.submit(server.get, "/hang.php", peer=f"127.0.0.1:{peer.getsockname()[1]}")
        yield


def test_a_hung_request_shows_its_line_and_plugin_and_stays_after_it_ends(visit, start_server):
    server = start_server(files=FILES, workers=PREFORK_WORKERS)
    page = visit(server, "#/now")
    with hanging(server):
        page.click_row("Requests in flight", "/hang.php")
        page.sees("feed/feed.php:5", within="[aria-label=Stack] .culprit")
        [row] = page.rows("Requests in flight", until=lambda rows: " s" in rows[0]["Running for"])
        assert row["In"].replace("\n", "") == "read_feedfeed.php:5feed" and row["Doing"] == "php"
    page.sees("0 requests in flight")
    page.sees("read_feed", within="[aria-label=Stack]")
    page.click("Open trace")
    page.sees("/hang.php", within="h1")

    page.driver.back()
    with ThreadPoolExecutor() as pool, silent_pipe(server) as pipe:
        pool.submit(server.get, "/hang.php", pipe=pipe)
        page.sees("Stack is")
        page.sees("last seen in read_feed")
    page.click("Clear 1 ended")
    page.sees("Nothing is running")


def test_only_the_chosen_site_is_listed(visit, start_server):
    server = start_server(files=FILES, workers=PREFORK_WORKERS)
    with hanging(server):
        [running] = wait_until(lambda: inflight(server), "the request")
        page = visit(server, "#/traces?site=other.example")
        page.click("Now", within="nav")
        page.sees("Nothing is running on other.example")
        page.open(page.fragment).sees("Nothing is running on other.example")

        Select(page.find(".page-header select")).select_by_visible_text("All sites")
        page.sees("1 request in flight")
        page.follow(f"#/now?site={running['vhost']}").sees("1 request in flight")
        assert f"site={running['vhost']}" in page.find(".brand").get_dom_attribute("href")


def test_a_server_whose_workers_all_hang_is_not_called_healthy(visit, start_server):
    server = start_server(files=FILES, workers=PREFORK_WORKERS, directives="KeepAlive Off")
    page = visit(server, "#/now")
    page.sees("Healthy", within=".top-bar")
    page.sees("Updated just now")
    with hanging(server, count=PREFORK_WORKERS):
        page.sees("The server is not answering")
        page.sees("No answer", within=".top-bar")
        page.sees(" s ago", within=".data-age")
    page.sees("Healthy", within=".top-bar")
    assert not page.all("[role=alert]")


def test_a_busy_server_is_asked_again(visit, start_server):
    page = visit(start_server(workers=PREFORK_WORKERS), "#/now")
    page.driver.execute_script(REFUSE_TWICE + """
        new MutationObserver(() => window.alerted ||= document.body.innerText.includes('Busy.'))
            .observe(document.body, {childList: true, subtree: true});""")
    page.click("Overview", within="nav")
    page.sees("No requests in this window")
    wait_until(lambda: page.driver.execute_script("return refusals") > 2, "a third request")
    assert not page.driver.execute_script("return window.alerted")
