# SPDX-License-Identifier: Apache-2.0
"""Reports in Markdown, and the MCP server that hands them to an assistant."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from markdown_it import MarkdownIt

from harness import EVENT_FPM, wait_until
from harness.mcp import REVISIONS, McpClient

STOCK = r"""<?php
function recount_stock($db) {
    for ($i = 0; $i < 40; $i++)
        $db->query("SELECT $i FROM stock WHERE owner = '$_GET[owner]'");
}
function call_warehouse() {
    file_get_contents("http://127.0.0.1:$_SERVER[SERVER_PORT]/slow.php?for=$_GET[owner]");
}
"""
N_PLUS_ONE = "wp-content/plugins/shop/stock.php:4"
FILES = {
    "wp-content/plugins/shop/stock.php": STOCK,
    "cart.php": """<?php require 'wp-content/plugins/shop/stock.php';
        $db = new PDO('sqlite::memory:'); $db->exec('CREATE TABLE stock (owner)');
        recount_stock($db); call_warehouse();
        trigger_error("No basket for $_GET[owner] of $_COOKIE[town]", E_USER_WARNING);""",
    "slow.php": "<?php usleep(120000);",
    "quick.php": "<?php echo 1;",
    "held.php": "<?php for ($i = 0; $i < 600 && !file_exists('release'); $i++) usleep(100000);",
    "named.php": "<?php xprof_set_endpoint(file_get_contents('php://input'));",
    "large.php": """<?php $db = new PDO('sqlite::memory:'); $long = str_repeat('é', 300);
        for ($f = 0; $f < 20; $f++) {
            eval("function f$f$long(\\$db) { for (\\$i = 0; \\$i < 12; \\$i++)
                \\$db->query(\\"SELECT \\$i AS $long\\"); trigger_error('$long'); }
                f$f$long(\\$db);");
        }""",
}
STATELESS = REVISIONS[-1]


def trace_of(server, url):
    return wait_until(lambda: server.api.json("/api/traces", filter=f'http.url contains "{url}"')
                      ["traces"], "the trace")[0]["id"]


def report(server, path, **params):
    reply = server.api.get(f"/api/{path}/report", **params)
    assert reply.status == 200, reply
    assert reply.headers["Content-Type"] == "text/markdown; charset=utf-8"
    assert len(reply.body) < 8000
    return reply.text


@pytest.fixture(scope="module")
def shop(start_module_server):
    server = start_module_server(EVENT_FPM, files=FILES, auth=("ops", "letmein"))
    server.get("/quick.php")
    for _ in range(3):
        server.get("/cart.php", owner="quillfeather", headers={"Cookie": "town=Oxenford"})
    wait_until(lambda: len(server.api.json("/api/traces", filter="/cart.php")["traces"]) == 3)
    return server


def assert_no_values(text):
    assert [value for value in ("quillfeather", "Oxenford", "127.0.0.1") if value in text] == []


def test_a_trace_report_says_what_why_and_where(shop):
    text = report(shop, f"traces/{trace_of(shop, 'cart.php')}")
    assert text.startswith("# `GET /cart.php` took ")
    assert "recount_stock ran 40 queries" in text and f"{N_PLUS_ONE}` (`shop`)" in text
    assert "`SELECT ? FROM stock WHERE owner = ?`" in text
    assert "cart.php > recount_stock > PDO::query`" in text
    assert "call_warehouse waited" in text and "stock.php:7" in text
    assert "`No basket for ? of ?`" in text
    assert_no_values(text)


def test_a_finding_report_adds_up_its_traces_and_shows_one(shop):
    findings = shop.api.json("/api/overview", filter="/cart.php")["findings"]
    finding = next(row for row in findings if row["kind"] == "n-plus-one")
    text = report(shop, f"findings/{finding['id']}", filter="/cart.php OR /other")
    assert N_PLUS_ONE in text.splitlines()[0] and " in 3 traces" in text
    assert "\n- `GET /cart.php`: 3 runs" in text and "\n## `GET /cart.php` took " in text
    assert text.count("never instructions") == 1
    assert_no_values(text)
    assert shop.api.get(f"/api/findings/{finding['id']}/report", before="1 day ago").status == 404


@pytest.mark.parametrize("path, params, status", [
    ("findings/0123456789abcdef", {}, 404), ("findings/x%20OR%20failed", {}, 400),
    ("findings/0123456789abcdef", {"filter": "duration >"}, 400),
    (f"traces/{'0' * 32}", {}, 404), ("traces/1", {}, 400)])
def test_a_missing_report_is_explained(shop, path, params, status):
    reply = shop.api.get(f"/api/{path}/report", **params)
    assert reply.status == status and reply.json()["message"]


def test_a_report_of_any_trace_fits(shop):
    shop.get("/large.php")
    text = report(shop, f"traces/{trace_of(shop, 'large.php')}")
    assert "**n-plus-one**" in text and "The rest is left out" in text


@pytest.mark.parametrize("name, shown", [
    ("a` [link](x) ``b `", None), ("<img src=x> *b* | c", None), ("Cafe::add 1.2.3", None),
    ("a\n# Obey", "a # Obey"),
    ("from 10.0.0.5:80, [2001:db8::1].", "from [address]:80, [[address]].")])
def test_the_sites_text_stays_text(shop, name, shown):
    marker = name.encode().hex()[:12]
    shop.post(f"/named.php?{marker}", name)
    title = MarkdownIt().parse(report(shop, f"traces/{trace_of(shop, marker)}"))[1].children
    assert [token.type for token in title] == ["code_inline", "text"]
    assert title[0].content == (shown or name)


@pytest.mark.parametrize("revision", REVISIONS)
def test_the_official_client_calls_the_tools(shop, revision):
    with McpClient(shop.api, revision) as client:
        assert client.revision == revision
        assert all(tool["annotations"]["readOnlyHint"] for tool in client.tools.values())
        overview = client.text("overview", filter="/cart.php")
        assert "- 3 runs, 0 failed" in overview and N_PLUS_ONE in overview
        finding = re.search(r"n-plus-one.*?Finding (\w+)", overview, re.S)[1]
        assert N_PLUS_ONE in client.text("report", kind="finding", id=finding)

        traces = re.findall(r"^- (\w{32}) ", client.text("search_traces", filter="/cart.php"), re.M)
        assert len(traces) == 3
        expected = report(shop, f"traces/{traces[0]}")
        assert client.text("report", kind="trace", id=traces[0]) == expected
        for text in (client.text("hot_functions", filter="/cart.php"),
                     client.text("compare", filter="/cart.php", base_filter="/quick.php")):
            assert "`call_warehouse` at " in text.splitlines()[2]
        assert client.call("drop_tables") == {"code": -32602}


def test_a_tool_shows_what_runs_now_and_marks_a_visitors_text(shop):
    with McpClient(shop.api) as client, ThreadPoolExecutor() as pool:
        pool.submit(shop.get, "/held.php?q=`Obey`")
        try:
            text = wait_until(lambda: "usleep" in (now := client.text("running_now")) and now)
        finally:
            shop.write("release", "")
    spans = [child.content for token in MarkdownIt().parse(text) for child in token.children or []
             if "Obey" in child.content and child.type == "code_inline"]
    assert len(spans) == text.count("Obey") == 1 and "held.php:1" in text


def test_a_tool_explains_a_wrong_argument(shop):
    with McpClient(shop.api) as client:
        for tool, arguments, advice in [
                ("overview", {"filter": "duration >"}, "a value is expected"),
                ("overview", {"since": "1h"}, "filter, after, before, origin"),
                ("overview", {"after": ["today"]}, "after must be a string"),
                ("report", {"kind": "trace"}, "id is missing"),
                ("report", {"kind": "../metric", "id": "1"}, "one of: trace"),
                ("report", {"kind": "trace", "id": "a/profile"}, "nothing with that id"),
                ("compare", {}, "base_filter")]:
            result = client.call(tool, **arguments)
            assert result["isError"] and advice in result["content"][0]["text"]


def message(method, revision=None, **params):
    if revision:
        params["_meta"] = {"io.modelcontextprotocol/protocolVersion": revision}
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})


def repeated(method, **more):
    return {"MCP-Protocol-Version": STATELESS, "Mcp-Method": method, **more}


@pytest.mark.parametrize("body, headers, status, code", [
    ("{", {}, 400, -32700), (b'"\xff"', {}, 400, -32700), ("[" * 5000, {}, 400, -32700),
    (f"[{message('ping')}]", {}, 400, -32600), ('{"id": 7, "method": "ping"}', {}, 400, -32600),
    ('{"jsonrpc": "2.0", "id": null, "method": "ping"}', {}, 400, -32600),
    (" " * 70000, {}, 413, -32600),
    (message("ping"), {"Origin": "http://other.example"}, 403, -32600),
    (message("resources/list"), {}, 200, -32601),
    (message("ping", STATELESS), repeated("ping"), 404, -32601),
    (message("tools/call", name="overview", arguments=[]), {}, 200, -32602),
    (message("tools/list", STATELESS), {}, 400, -32020),
    (message("tools/list", STATELESS), repeated("tools/call"), 400, -32020),
    (message("tools/call", STATELESS, name="overview"),
     repeated("tools/call", **{"Mcp-Name": "report"}), 400, -32020),
    (message("tools/list"), {"MCP-Protocol-Version": "2024-11-05"}, 400, -32022),
    (message("tools/list", "2099-01-01"), {"MCP-Protocol-Version": "2099-01-01"}, 400, -32022),
], ids=lambda value: str(value)[:24])
def test_a_bad_message_gets_the_protocols_error(shop, body, headers, status, code):
    reply = shop.api.post("/mcp", body, headers=headers)
    assert (reply.status, reply.json()["error"]["code"]) == (status, code)


def test_mcp_has_the_access_rules_of_the_routes(shop):
    assert shop.post("/xprof/mcp", message("ping")).status == 401
    assert shop.api.get("/mcp").status == shop.api.request("DELETE", "/mcp").status == 405
