# SPDX-License-Identifier: Apache-2.0
"""Routes that change state on GET must not obey another site, or an <img> on this one."""

import pytest

from harness import wait_until
from harness.routes import ROUTES

# The specified routes are named here, so that one which lacks its flag is found.
SPECIFIED = {
    ("GET", "/api/mon_start"), ("GET", "/api/mon_stop"), ("GET", "/api/trace_set"),
    ("GET", "/api/capture"), ("GET", "/api/capture_stop"), ("GET", "/prof"),
    ("POST", "/upload/profile"), ("POST", "/upload/profiles"), ("POST", "/import"),
}
CHANGING = sorted(SPECIFIED | {(route.method, route.path) for route in ROUTES if route.changes})


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server("event", auth=("ops", "secret"))


def pause(server, headers, method="GET"):
    """Asks to pause the monitors. Returns the status, and whether that happened."""
    assert server.api.get("/api/trace_set", spec="all").status == 204
    status = server.api.request(method, "/api/trace_set", spec="pause", headers=headers).status
    return status, server.api.json("/api/trace_status")["status"] == "paused"


@pytest.mark.parametrize("headers", [
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Origin": "https://other.test"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Referer": "https://other.test/page"},
    {"Referer": "http://127.0.0.1.other.test/"},
    {"Sec-Fetch-Site": "same-origin", "Sec-Fetch-Dest": "image"},
    {"Sec-Fetch-Site": "same-origin", "Sec-Fetch-Dest": "iframe"},
    {"Sec-Fetch-Site": "same-origin", "Sec-Fetch-Dest": "script"},
    {"Accept": "image/avif,image/webp,*/*;q=0.8"},
    {"Accept": "text/css,*/*;q=0.1"},
    {"Sec-Purpose": "prefetch"},
], ids=str)
def test_a_foreign_or_embedded_request_changes_nothing(server, headers):
    assert pause(server, headers) == (403, False)
    statuses = {(method, path): server.api.request(method, path, headers=headers).status
                for method, path in CHANGING}
    assert statuses == dict.fromkeys(CHANGING, 403)


def test_curl_the_dashboard_and_the_address_bar_are_obeyed(server):
    dashboard = {"Sec-Fetch-Site": "same-origin", "Sec-Fetch-Dest": "empty",
                 "Origin": server.url(), "Referer": server.api.url("/")}
    address_bar = {"Sec-Fetch-Site": "none", "Sec-Fetch-Dest": "document",
                   "Accept": "text/html,application/xhtml+xml,image/avif,*/*;q=0.8"}
    for headers in ({"Accept": "*/*"}, dashboard, address_bar):
        assert pause(server, headers) == (204, True)


def test_a_link_checkers_head_changes_nothing(server):
    assert pause(server, {}, method="HEAD") == (405, False)


def test_a_link_from_another_site_may_open_the_dashboard(server):
    headers = {"Sec-Fetch-Site": "cross-site", "Referer": "https://chat.example.test/"}
    assert server.api.get("/", headers=headers).status == 200


def test_a_route_that_only_takes_post_or_delete_is_marked_as_changing():
    """MCP asks by POST, and has only tools that read."""
    queries = {route.pattern for route in ROUTES if route.method == "GET" and not route.changes}
    assert {route.pattern for route in ROUTES if not route.changes} == queries | {"/mcp"}


def test_a_signed_in_browser_is_not_misled_by_a_page(start_server, browser):
    from harness.browser import sign_in
    server = start_server("event", auth=("ops", "secret"),
                          directives='CustomLog ${DIR}/log/access.log "%q %s"')
    target = server.api.url("/api/trace_set?spec=pause&by=")
    server.write("image.html", f'<img src="{target}image">')
    server.write("link.html", f'<script>location = "{target}link"</script>')
    assert server.api.get("/api/trace_set", spec="all").status == 204
    sign_in(browser, server)

    browser.get(server.url("/image.html"))
    browser.get(f"http://localhost:{server.port}/link.html")
    refusals = {"?spec=pause&by=image 403", "?spec=pause&by=link 403"}
    wait_until(lambda: refusals <= set(server.log("access.log").splitlines()), "both refusals")
    assert server.api.json("/api/trace_status")["status"] == "running"
