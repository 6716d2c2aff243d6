# SPDX-License-Identifier: Apache-2.0
"""Endpoints of a site without a framework: a segment is judged by how many values it takes."""

import itertools
import random
import string

import pytest

import harness
from fleets import new_prefix
from harness import wait_until
from recording import SHOW_ID, trace_of

ROUTES = ["/my-account/order-history", "/help-center/contact-us", "/checkout/place-order",
          "/checkout/apply-coupon"]
NAMES = ["".join(parts) for parts in itertools.product(
    ["al", "bo", "ca", "di", "el", "fa"], ["n", "r", "l", "s"], ["a", "ie", "o", "us", "en"])]


def start(start_server, more=""):
    """Each request to the front controller is answered with the status that it asks for."""
    return start_server(
        harness.EVENT_FPM, workers=2, files={"index.php": """<?php
            $heap = str_repeat('x', (int) ($_GET['megabytes'] ?? 0) << 20);
            usleep((int) ($_GET['ms'] ?? 0) * 1000);
            http_response_code((int) ($_GET['status'] ?? 200));"""},
        directives=f"""{SHOW_ID}{more}
            <LocationMatch "^/(?!xprof)">\nFallbackResource /index.php\n</LocationMatch>""")


@pytest.fixture(params=["sqlite", "opensearch"])
def server(request, start_server):
    if request.param == "sqlite":
        return start(start_server)
    cluster = request.getfixturevalue("cluster")
    return start(start_server, f"XProfStore {cluster.url()} prefix={new_prefix()}")


def visit(server, paths):
    server.load(paths, len(paths), concurrency=2)


def rows(server, requests, **params):
    def whole():
        found = server.api.json("/api/endpoints", **params)["endpoints"]
        return sum(row["count"] for row in found) == requests and found

    return {row["endpoint"]: row for row in wait_until(whole, f"{requests} requests")}


def counts(server, requests):
    return {name: row["count"] for name, row in rows(server, requests).items()}


def test_names_fold_and_routes_do_not(server):
    codes = random.Random(1)
    links = ["/" + "".join(codes.choices(string.ascii_letters + string.digits, k=7))
             for _ in range(59)] + ["/qzvkbra"]
    first = server.get("/users/zed")
    assert trace_of(server, first)["endpoint"] == "GET /users/zed"
    visit(server, ["/users/me"] * 20 + ROUTES + ["/login"])
    rows(server, 26)
    visit(server, [f"/users/{name}" for name in NAMES] + links + ROUTES + ["/users/me"])

    found = rows(server, 211)
    assert {name: row["count"] for name, row in found.items()} == {
        "GET /users/{slug}": 121, "GET /users/me": 21, "GET /{slug}": 60, "GET /login": 1,
        **{f"GET {route}": 2 for route in ROUTES}}
    for name, row in found.items():
        traces = server.api.json("/api/traces", filter=row["filter"])["traces"]
        assert [trace["endpoint"] for trace in traces] == [name] * row["count"]
    assert trace_of(server, first)["endpoint"] == "GET /users/{slug}"
    assert len(server.api.json("/api/traces", filter='endpoint != "GET /users/{slug}"',
                               limit=500)["traces"]) == 90


def test_a_scanner_takes_two_rows_and_teaches_nothing(start_server):
    server = start(start_server)
    words = random.Random(2)
    paths = ["".join(f"/{words.choice(NAMES)}" for _ in range(words.randint(1, 3)))
             + f"/x{index}y?status={(302, 403)[index % 2]}" for index in range(5000)]
    visit(server, ROUTES + paths)
    server.post("/checkout/place-order", status=302)
    server.get("/shop/cart")
    server.get(ROUTES[0], status=302)
    for _ in range(12):
        server.get("/logout", status=302)

    found = counts(server, 5019)
    assert found.pop("GET /logout") + found.pop("GET (redirected)") == 2512
    assert found == {"GET (refused)": 2500, "POST /checkout/place-order": 1, "GET /shop/cart": 1,
                     **{f"GET {route}": 1 for route in ROUTES}, f"GET {ROUTES[0]}": 2}


def test_what_was_learned_outlasts_a_restart_and_damage_costs_no_trace(start_server):
    server = start(start_server)
    visit(server, [f"/users/{name}/orders" for name in NAMES[:30]])
    rows(server, 30)
    server.restart_httpd()
    visit(server, [f"/users/{name}/orders" for name in NAMES[30:60]])
    assert counts(server, 60) == {"GET /users/{slug}/orders": 60}
    server.restart_httpd()
    server.get("/users/zed/orders")
    assert counts(server, 61) == {"GET /users/{slug}/orders": 61}

    server.stop_httpd()
    path = server.state_dir / "endpoints"
    path.write_bytes(path.read_bytes()[:2] + random.Random(3).randbytes(500))
    server.start_httpd()
    server.get("/users/zed/orders")
    assert counts(server, 62)["GET /users/zed/orders"] == 1


def test_an_erased_name_leaves_the_table(start_server):
    server = start(start_server)
    visit(server, ["/users/quentin"] + [f"/users/{name}" for name in NAMES[:60]])
    rows(server, 61)
    assert b"quentin" in (server.state_dir / "endpoints").read_bytes()

    reply = server.api.request("DELETE", "/api/traces", filter="http.url endswith quentin")
    assert reply.json() == {"deleted": 1}
    assert b"quentin" not in (server.state_dir / "endpoints").read_bytes()
    server.restart_httpd()
    assert counts(server, 60) == {"GET /users/{slug}": 60}


def test_one_sites_names_do_not_fold_anothers(start_server):
    server = start(start_server, "\n".join(
        f"<VirtualHost *>\nServerName {name}\n</VirtualHost>" for name in ("blog", "shop")))
    server.get("/login", headers={"Host": "blog"})
    visit(server, [f"/{name}" for name in NAMES[:60]])
    assert counts(server, 61) == {"GET /{slug}": 61}
    server.get("/login", headers={"Host": "shop"})
    assert "GET /login" in rows(server, 1, vhost="shop")


def test_endpoints_can_be_ranked_by_memory(server):
    visit(server, ["/slow?ms=50", "/export?megabytes=40", "/export?megabytes=20"] * 2)
    found = rows(server, 6, sort="memory")

    assert list(found) == ["GET /export", "GET /slow"]
    assert 40 << 20 < found["GET /export"]["max_memory"] < 44 << 20
    assert found["GET /slow"]["max_memory"] < 4 << 20
    top, = server.api.json("/api/overview", sort="memory", limit=1)["endpoints"]
    assert top["endpoint"] == "GET /export"
    assert server.api.get("/api/endpoints", sort="size").json()["message"] == (
        "Bad sort. Give time or memory.")
