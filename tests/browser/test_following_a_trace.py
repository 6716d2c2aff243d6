# SPDX-License-Identifier: Apache-2.0
"""From a trace to its source, to a query's plan, and to the traces of other servers."""

import harness
from fleets import member, new_prefix
from harness import wait_until

PAGE = """<?php
function nap() { usleep(50000); }
nap();
$db = new PDO('sqlite::memory:');
$db->exec('CREATE TABLE t (a)');
$db->exec('SELECT 1; DELETE FROM t');
$db->query('SELECT a FROM t WHERE a > 1');
$heap = str_repeat('x', (int) ($_GET['bytes'] ?? 0));
echo $_SERVER['XPROF_TRACE_ID'];"""


def test_a_finding_leads_to_its_line_and_a_query_to_its_plan(visit, browser, start_server):
    server = start_server(harness.EVENT_FPM, files={"lib/a #1.php": PAGE, "b.php": PAGE})
    library = server.docroot.parent / "*/lib"
    server.configure(directives=f"""XProfLabel release v2
        XProfSourceLink "https://git.example/{{release}}/{{file}}#L{{line}}" {library}
        XProfSourceLink vscode://file{{file}}:{{line}}""")
    server.restart_httpd()
    ids = [server.get(path).text for path in ("/lib/a%20%231.php", "/b.php?bytes=30000000")]
    browser.execute_cdp_cmd("Browser.grantPermissions", {
        "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]})

    def source_links():
        return {link.get_dom_attribute("href") for link in page.all("a.source-link")}

    page = visit(server, f"#/traces/{ids[0]}")
    wait_until(lambda: "https://git.example/v2/a%20%231.php#L2" in source_links(), "the link")
    page.open(f"#/traces/{ids[1]}?tab=database")
    wait_until(lambda: f"vscode://file{server.docroot}/b.php:2" in source_links(), "the link")

    for text in ("CREATE TABLE", "DELETE FROM", "WHERE a > 1"):
        page.click_row("Queries", text)
    page.sees("Copy as EXPLAIN")
    assert page.text().count("Copy as EXPLAIN") == 1
    page.click("Copy as EXPLAIN")
    page.sees("Copied.")
    assert browser.execute_async_script("navigator.clipboard.readText().then(arguments[0])") == (
        "EXPLAIN QUERY PLAN SELECT a FROM t WHERE a > 1;")

    page.open("#/overview")
    page.click("Peak memory")
    page.rows("Endpoints", until=lambda rows: len(rows) == 2 and "/b.php" in str(rows[0]))
    page.sees("By peak memory")


def test_a_call_across_a_fleet_is_followed_by_clicks(visit, start_server, cluster):
    store = f"{cluster.url()} prefix={new_prefix()}"
    front = member(start_server, "front", store, more="XProfPropagate 127.0.0.1")
    back = member(start_server, "back", store)
    front.write("calls.php", f"""<?php echo $_SERVER['XPROF_TRACE_ID'], ' ';
        readfile('http://127.0.0.1:{back.port}/a.php');""")
    caller, callee = front.get("/calls.php").text.split()

    page = visit(front, f"#/traces/{caller}?tab=remote")
    page.click("Trace on back")
    wait_until(lambda: callee in page.fragment, "the callee's page")
    page.click("Called by GET /calls.php on front")
    wait_until(lambda: caller in page.fragment, "the caller's page")
    page.sees(f"{back.port}/a.php")
