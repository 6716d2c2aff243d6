# SPDX-License-Identifier: Apache-2.0
"""XProfSites, which limits a section to some virtual hosts, and XProfLabel in a virtual host."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Client, wait_until
from harness.mcp import McpClient
from harness.routes import ROUTES
from planted_traces import await_ids, search

pytestmark = pytest.mark.both_stores

# Whatever belongs to the other site has this word in it.
OTHER = "rival"
OWN_REQUESTS, OTHER_REQUESTS = 3, 7

PAGE = """<?php
    function {0}_work() {{
        xprof_annotate('{0}_note', '{0}');
        (new PDO('sqlite::memory:'))->query('SELECT 1 AS {0}_column');
        $db = new PDO('sqlite::memory:');
        for ($i = 0; $i < 30; $i++) $db->query("SELECT $i AS {0}_loop");
        @trigger_error('A {0} warning', E_USER_WARNING);
        usleep(30000);
        while (isset($_GET['held']) && !file_exists('release')) usleep(20000);
    }}
    {0}_work();
    xprof_job_start('{0}_job');"""

DIRECTIVES = """
    XProfLabel team server
    XProfLabel region north
    XProfCallGraph 100%
    XProfSourceLink https://git.example/rival/{file}
    <VirtualHost *>
        ServerName Shop.example
        ServerAlias www.shop.example
        XProfLabel team "shop & co"
    </VirtualHost>
    <VirtualHost *>
        ServerName rival.example
        ServerAlias *.shop.example
        XProfLabel rival_label rival
    </VirtualHost>
    <VirtualHost *>
        ServerName third.example
    </VirtualHost>
    <Location /shop>
        SetHandler xprof-api
        XProfSites shop.example
        Require local
    </Location>
    <Location /two>
        SetHandler xprof-api
        XProfSites shop.example third.example
        Require local
    </Location>
    <Location /shop/api>
        Header set X-Later-Section yes
    </Location>"""


@pytest.fixture(scope="module")
def server(start_module_server):
    server = start_module_server("event+fpm", directives=DIRECTIVES, files={
        f"{name}.php": PAGE.format(name) for name in ("own", OTHER)})
    server.load("/own.php?own=1", OWN_REQUESTS, headers={"Host": "www.shop.example"})
    server.load("/own.php", 1, headers={"Host": "third.example"})
    # This Host looks like the shop's, but httpd gives it to the other site.
    server.load(f"/{OTHER}.php?{OTHER}=1", OTHER_REQUESTS, headers={"Host": "a.shop.example"})
    await_ids(server, OWN_REQUESTS + OTHER_REQUESTS + 1)
    for site, name in (("rival.example", OTHER), ("", OTHER), ("shop.example", "own")):
        server.api.post("/api/deploys", name=name, vhost=site)
    return server


def section(server, prefix):
    return Client(server.port, prefix, patient=True)


def attempts(server, route):
    """Paths and parameters that would reach the other site's data if the section allowed it."""
    ids = [search(server, f'vhost = "{name}"')[0]["id"] for name in ("Shop.example",
                                                                     "rival.example")]
    ids += [row["id"] for row in server.api.json("/api/overview")["findings"]]
    ids += [row["id"] for row in server.api.json("/api/deploys")["deploys"]]
    common = {"output": "json", "key": "http.url", "base_after": "1 hour ago"}
    keys = [field["name"] for field in server.api.json("/api/traces/fields")["fields"]
            if field["type"] == "string" and route.pattern.endswith("/values")]
    for path in {route.path, *(route.pattern.replace(":id", one) for one in ids)}:
        for params in ({}, {"origin": "all"}, {"filter": "php OR NOT php"}, {"sort": "duration"},
                       {"filter": 'NOT vhost = "Shop.example"'}, {"vhost": "rival.example"},
                       {"base_filter": "php"}, *({"key": key} for key in keys)):
            yield path, {**common, **params}


@pytest.mark.parametrize("route", [route for route in ROUTES if route.method == "GET"
                                   and route.by_site], ids=lambda route: route.pattern)
def test_an_open_route_tells_nothing_of_another_site(server, route):
    statuses = set()
    for path, params in attempts(server, route):
        reply = section(server, "/shop").get(path, **params)
        assert OTHER.encode() not in reply.body.replace(b"arrival", b""), (path, params)
        statuses.add(reply.status)
    assert statuses & {200, 404} and statuses <= {200, 400, 404}


def test_no_mcp_tool_tells_of_another_site(server):
    findings = server.api.json("/api/overview")["findings"]
    selections = [{"filter": text, "origin": "all"}
                  for text in ("php", 'NOT vhost = "Shop.example"', 'vhost = "rival.example"')]

    def answers(api):
        with McpClient(api) as client:
            for name, tool in client.tools.items():
                takes = tool["inputSchema"]["properties"]
                calls = [{**one, "base_filter": "php"} for one in selections]
                if "id" in takes:
                    calls = [{"kind": "trace", "id": one["id"]} for one in search(server)]
                    calls += [{"kind": "finding", "id": one["id"]} for one in findings]
                calls = [{key: call[key] for key in call.keys() & takes} for call in calls]
                yield name, str([client.call(name, **call) for call in calls])

    assert [name for name, text in answers(section(server, "/shop")) if OTHER in text] == []
    assert {"overview", "search_traces", "report", "hot_functions", "compare", "deploys"} <= \
        {name for name, text in answers(server.api) if OTHER in text}
    with McpClient(section(server, "/shop")) as client:
        assert f"- {OWN_REQUESTS} runs" in client.text("overview")


def test_the_walks_leave_out_no_open_route():
    """test_erasing.py and test_deploys.py try the changes that a site's section allows."""
    assert {(route.method, route.pattern) for route in ROUTES
            if route.by_site and route.method != "GET"} == {
        ("POST", "/mcp"), ("DELETE", "/api/traces"), ("POST", "/api/deploys")}


def test_every_other_route_is_refused(server):
    closed = [route for route in ROUTES if not route.by_site]
    assert {"/metrics", "/prof", "/api/mon_start", "/upload/profile", "/api/callgraphs"} <= \
        {route.pattern for route in closed}
    for route in closed:
        reply = section(server, "/shop").request(route.method, route.path)
        assert reply.status == 403 and b"XProfSites" in reply.body, route


@pytest.mark.parametrize("prefix, count", [("/shop", OWN_REQUESTS), ("/two", OWN_REQUESTS + 1),
                                           ("/xprof", OWN_REQUESTS + 1 + OTHER_REQUESTS)])
def test_each_count_is_of_the_sections_sites(server, prefix, count):
    api = section(server, prefix)
    overview = api.json("/api/overview")
    assert overview["totals"]["count"] == sum(overview["series"]["count"]) == count
    assert sum(row["count"] for row in api.json("/api/endpoints")["endpoints"]) == count
    assert len(api.json("/api/traces")["traces"]) == count
    assert api.json("/api/traces/scatter")["count"] == count
    assert sum(row["count"] for row in api.json("/api/traces/values", key="vhost")["values"]) == \
        count
    differences = api.json("/api/differences", base_filter="php")
    assert differences["requests"] == differences["base_requests"] == count
    assert (OTHER in str(overview)) == (prefix == "/xprof")


def test_another_sites_trace_looks_like_one_that_does_not_exist(server):
    api = section(server, "/shop")
    own, other = (search(server, f'http.url contains "{word}="')[0]["id"]
                  for word in ("own", OTHER))
    assert api.json(f"/api/traces/{own}")["vhost"] == "Shop.example"
    refused, absent = (api.get(f"/api/traces/{one}") for one in (other, other[:8] + "0" * 24))
    assert (refused.status, refused.body) == (404, absent.body)


def test_health_names_the_sites_and_nothing_of_the_server(server):
    health = section(server, "/shop").json("/api/health")
    assert health == {"version": health["version"], "problems": [], "sites": ["Shop.example"],
                      "source_links": []}
    assert server.api.json("/api/health")["sites"] is None


def test_a_virtual_hosts_labels_add_to_the_servers(server):
    expected = {"Shop.example": {"team": "shop & co", "region": "north"},
                "third.example": {"team": "server", "region": "north"},
                "rival.example": {"team": "server", "region": "north", "rival_label": OTHER}}
    for name, labels in expected.items():
        one = search(server, f'vhost = "{name}"')[0]["id"]
        assert server.api.json(f"/api/traces/{one}")["labels"] == labels
        [graph] = wait_until(lambda: server.api.json("/api/callgraphs", id=one)["profiles"],
                             "its call graph")
        assert labels.items() <= graph["labels"].items()


def test_only_the_sites_requests_are_in_flight(start_server):
    server = start_server("event+fpm", directives=DIRECTIVES, files={
        f"{name}.php": PAGE.format(name) for name in ("own", OTHER)})
    with ThreadPoolExecutor() as pool:
        pool.submit(server.get, "/own.php?held", headers={"Host": "shop.example"})
        pool.submit(server.get, f"/{OTHER}.php?held", headers={"Host": "rival.example"})
        try:
            wait_until(lambda: len(server.api.json("/api/inflight")["requests"]) == 2, "both")
            [own] = section(server, "/shop").json("/api/inflight")["requests"]
            assert own["url"].endswith("/own.php?held")
            with McpClient(section(server, "/shop")) as client:
                running = client.text("running_now")
            assert "own.php" in running and OTHER not in running
        finally:
            server.write("release", "")
