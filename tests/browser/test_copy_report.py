# SPDX-License-Identifier: Apache-2.0
"""The button that copies a report."""

from harness import wait_until

from dashboard import PREFORK_WORKERS

FILES = {"nap.php": "<?php function nap() { usleep(50000); } nap();"}


def copy_report(page):
    page.click("Copy report")
    page.sees("Copied the report", within=".toasts")
    return page.driver.execute_async_script("navigator.clipboard.readText().then(arguments[0])")


def test_a_finding_and_a_trace_can_be_copied(visit, browser, start_server):
    server = start_server(files=FILES, workers=PREFORK_WORKERS)
    server.get("/nap.php")
    trace, = wait_until(lambda: server.api.json("/api/traces")["traces"])
    browser.execute_cdp_cmd("Browser.grantPermissions", {
        "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]})
    page = visit(server, "#/overview")
    assert copy_report(page).startswith("# Finding: sleep in `nap` at ")
    page.open(f"#/traces/{trace['id']}")
    expected = server.api.get(f"/api/traces/{trace['id']}/report").text
    wait_until(lambda: copy_report(page) == expected, "the trace's report")
