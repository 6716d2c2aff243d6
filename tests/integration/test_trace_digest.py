# SPDX-License-Identifier: Apache-2.0
"""What is derived from one trace: its endpoint, fingerprints, components, layers and findings."""

from pathlib import Path

import pytest

from planted_traces import (LOCK, ROOT, SESSION_LOCK, SLEEP, check_links, collapsed, event, frame,
                            plant, trace)

pytestmark = pytest.mark.both_stores

AJAX = {"script": f"{ROOT}/wp-admin/admin-ajax.php"}

ENDPOINTS = [
    (trace("/?utm_source=mail"), "GET /"),
    (trace("/?p=101"), "GET /?p=*"),
    (trace("/about/"), "GET /about"),
    (trace("/hello-world/"), "GET /{slug}"),
    (trace("/2026/03/hello/"), "GET /{id}/{id}/{slug}"),
    (trace("/category/news/page/2/"), "GET /category/{slug}/page/{id}"),
    (trace("/users/12/orders/3f2504e0-4f89-11d3-9a0c-0305e82c3301"), "GET /users/{id}/orders/{id}"),
    (trace("/caf%C3%A9"), "GET /{slug}"),
    (trace("/a/b/c/d/e/f/g/h/i/j"), "GET /a/b/c/d/e/f/g/h/*"),
    (trace("/wp-json/wp/v2/block-types"), "GET /wp-json/wp/v2/block-types"),
    (trace("/wp-json/contact-form-7/v1/forms/5"), "GET /wp-json/contact-form-7/v1/forms/{id}"),
    (trace("/index.php?rest_route=%2Fwp%2Fv2%2Fposts%2F7"),
     "GET /index.php?rest_route=/wp/v2/posts/{id}"),
    (trace("/wp-admin/admin-ajax.php?action=get-tags&_=1", **AJAX),
     "GET /wp-admin/admin-ajax.php?action=get-tags"),
    (trace("/wp-admin/admin-ajax.php", method="POST", post={"action": "heartbeat"}, **AJAX),
     "POST /wp-admin/admin-ajax.php?action=heartbeat"),
    (trace("/wp-admin/admin-ajax.php?action=<b>", **AJAX), "GET /wp-admin/admin-ajax.php"),
    (trace("/wp-cron.php?doing_wp_cron=17.5", script=f"{ROOT}/wp-cron.php"), "GET /wp-cron.php"),
    (trace("/index.php/Paris"), "GET /index.php/{slug}"),
    (trace("/wiki/Talk:Paris"), "GET /wiki/Talk:{slug}"),
    (trace("/index.php?title=Paris&action=edit"), "GET /index.php?title=*&action=edit"),
    (trace("/uploads/2026/03/cat.jpg", sapi="", script=""), "GET /uploads/{id}/{id}/*.jpg"),
    (trace("/.env", status=404), "GET (not found)"),
    (trace("/", method="X-ODD"), "OTHER /"),
    (trace("/cart/9", endpoint="checkout"), "checkout"),
]

FINGERPRINTS = {
    "SELECT a FROM t1 WHERE b = 'it''s \\' ok' AND c=-1.5e-3":
        "SELECT a FROM t1 WHERE b = ? AND c=?",
    "SELECT /* Page::load 10.0.0.1 */ a\n\tFROM `t 2` -- why\n LIMIT 0, 5;":
        "SELECT a FROM `t 2` LIMIT ?",
    "SELECT 1 FROM t WHERE id IN ( 1,2 , 3 ) OR x IN ('a')":
        "SELECT ? FROM t WHERE id IN (?) OR x IN (?)",
    "INSERT INTO t (a, b) VALUES (1, \"x\"), (2, 0xFF), (?, :name)":
        "INSERT INTO t (a, b) VALUES (?)",
    "SELECT a - 1, b::text FROM t WHERE c = $1 AND d = 'cut":
        "SELECT a - ?, b::text FROM t WHERE c = ? AND d = ?",
}

WPDB = [frame("wpdb::query", "wp-includes/class-wpdb.php", 2), frame("mysqli_query")]
HOOK = frame("do_action", "wp-includes/plugin.php", 5)
META = frame("get_post_meta", "wp-includes/post.php", 6)
SHOP = frame("shop_list", "wp-content/plugins/shop/list.php", 7)
CONTROLLER = frame("App\\Posts::show", "app/Http/Controllers/Posts.php", 8)
ROUTER = frame("Router::run", "vendor/laravel/framework/src/Routing/Router.php", 9)
ORM = frame("Connection::select", "vendor/laravel/framework/src/Database/Connection.php", 3)

# The stack of a query, the component to be charged, and the frame to be named.
BLAME = [
    ([HOOK, META, *WPDB], "wordpress", META),
    ([HOOK, SHOP, META, *WPDB], "shop", SHOP),
    ([frame("single.php", "wp-content/themes/tt3/single.php", 1), HOOK, SHOP, *WPDB], "shop", SHOP),
    ([SHOP, HOOK, one := frame("t", "wp-content/themes/tt3/functions.php", 4), *WPDB], "tt3", one),
    ([HOOK, one := frame("m", "wp-content/mu-plugins/tweaks.php", 4), *WPDB], "tweaks", one),
    ([SHOP, frame("v", "wp-content/plugins/shop/vendor/a/b/c.php", 4)], "shop", SHOP),
    ([HOOK, one := frame("v", "wp-content/plugins/shop/vendor/a/b/c.php", 4)], "shop", one),
    ([HOOK, one := frame("d", "wp-content/plugins/shop/database/d.php", 4), *WPDB], "shop", one),
    ([ROUTER, CONTROLLER, ORM], "application", CONTROLLER),
    ([CONTROLLER, frame("s", "vendor/acme/search/src/S.php", 4), ORM], "application", CONTROLLER),
    ([CONTROLLER, frame("Illuminate\\Pipeline\\Pipeline::then", "vendor/laravel/core/P.php", 2),
      one := frame("s", "vendor/acme/search/src/S.php", 4), ORM], "acme/search", one),
    ([one := frame("e", "extensions/Cite/src/Cite.php", 4), CONTROLLER], "Cite", one),
]


def queries(sql, count, ms=1):
    return [event("query", [SHOP, *WPDB], at_ms=i * ms, ms=ms, sql=sql.format(i))
            for i in range(count)]


def calls(count, ms, apart_ms):
    return [event("remote", [SHOP], at_ms=i * apart_ms, ms=ms, url="https://u:p@API.example/x")
            for i in range(count)]


def span(kind, name, ms):
    return event("span", [SHOP, frame(name)], ms=ms, kind=kind, name=name)


def busy(ms, *inner):
    return event("sample", [SHOP, *inner], ms=ms)


def request(*events, **fields):
    return trace("/", *events, **{"ms": 500, **fields})


# A trace, and the cost in milliseconds of each finding that it must have.
FINDINGS = [
    (request(*queries("SELECT a FROM t WHERE id = {}", 10)), {"n-plus-one": 9}),
    (request(*queries("SELECT a FROM t WHERE id = {}", 9)), {}),
    (request(*queries("SELECT a FROM t WHERE id = ?", 20)), {"n-plus-one": 19}),
    (request(*queries("SELECT a FROM t WHERE id = 1", 20)), {"duplicate-query": 19}),
    (request(*queries("SELECT a FROM t WHERE id = 1", 2)), {}),
    (request(*queries("COMMIT", 30)), {}),
    (request(*queries("SELECT SLEEP(1)", 1, ms=100)), {"slow-query": 100}),
    (request(*queries("SELECT SLEEP(1)", 1, ms=99)), {}),
    (request(*queries("DO {}", 10), *queries("DO 99", 1, ms=300)),
     {"slow-query": 300, "n-plus-one": 10}),
    (request(*calls(3, 150, 10)), {"slow-remote": 170}),
    (request(*calls(1, 150, 0)), {"slow-remote": 150}),
    (request(*calls(3, 30, 31)), {"serial-remote": 60}),
    (request(*calls(3, 30, 1)), {}),
    (request(span(SLEEP, "usleep", 120), busy(120, frame("usleep")), cpu_us=380_000),
     {"sleep": 120}),
    (request(span(SESSION_LOCK, "session_start", 300)), {"session-lock": 300}),
    (request(span(SESSION_LOCK, "session_start", 1)), {}),
    (request(span(LOCK, "flock", 50)), {"lock": 50}),
    (request(busy(100), busy(100, frame("preg_match")), cpu_us=450_000), {"hot-function": 200}),
    (request(busy(200, frame("PDOStatement::fetch")), cpu_us=450_000), {}),
    (request(busy(200), cpu_us=50_000), {}),  # It waited for a core.
    (request(memory=30 << 20, memory_limit=32 << 20), {"memory": 0}),
    (request(memory=16 << 20, memory_limit=32 << 20), {}),
    (request(event("sample", ms=35), opcache=2), {"opcache-off": 35}),
    (request(opcache=3), {"opcache-full": 0}),
    (request(event("phase", name="fpm-wait", ms=400)), {"fpm-wait": 400}),
]
PLACELESS = {"memory", "opcache-off", "opcache-full", "fpm-wait"}

STATEMENTS = trace("/", *(event("query", sql=sql) for sql in FINGERPRINTS))
BLAMED = [trace("/", event("query", stack, sql="DO 1")) for stack, _, _ in BLAME]
LAYERED = request(event("phase", name="fpm-wait", ms=10), event("phase", name="php", ms=485),
                  *queries("DO {}", 4, ms=25), *calls(2, 50, 10), span(SLEEP, "usleep", 15))
IN_ORDER = request(event("sample", [SHOP], at_ms=0, ms=5), event("sample", [META], at_ms=5, ms=200),
                   event("sample", [SHOP], at_ms=205, ms=5))

BANNER = [frame("template:parts/banner.php"),
          frame("banner.php", "wp-content/themes/tt3/banner.php")]
INIT = [HOOK, frame("hook:init"), frame("WP_Hook::apply_filters", "wp-includes/hook.php", 3)]
LOADING = [frame("template:orders.list"), frame("View::render", "vendor/view/View.php", 9)]
CLASS_FILE = frame("Str.php", "vendor/view/Str.php")
AUTOLOADED = trace(
    "/orders", event("sample", [*LOADING, frame("list.php", "views/list.php")], ms=20),
    event("sample", [*LOADING, frame("{closure}", "lib/autoload.php", 23), CLASS_FILE],
          at_ms=20, ms=5),
    event("sample", [*LOADING, frame("Composer\\Autoload\\ClassLoader::loadClass",
                                     "vendor/composer/ClassLoader.php", 4), CLASS_FILE],
          at_ms=25, ms=5))
HOOKED = trace("/users/ann", event("sample", [*INIT, SHOP], ms=10),
               event("sample", [*INIT, SHOP, *BANNER], at_ms=10, ms=25),
               event("sample", [*INIT, META], at_ms=35, ms=5), route="/users/{name}", user_id="42")


@pytest.fixture(scope="module")
def server(start_module_server):
    traces = [row[0] for row in ENDPOINTS + FINDINGS] + [STATEMENTS, *BLAMED, LAYERED, IN_ORDER]
    return start_module_server("event", state_dir=plant([*traces, HOOKED, AUTOLOADED]))


def load(server, planted):
    return server.api.json(f"/api/traces/{planted['id']}")


@pytest.mark.parametrize("planted, name", ENDPOINTS, ids=[name for _, name in ENDPOINTS])
def test_endpoint(server, planted, name):
    assert load(server, planted)["endpoint"] == name


@pytest.mark.parametrize("expression", [
    "user.id = 42", "hook = init", 'template = "parts/banner.php"',
    'endpoint = "GET /users/{name}"'])
def test_a_frameworks_facts_are_searched_and_summed(server, expression):
    overview = server.api.json("/api/overview", filter=expression, after="3 hours ago")
    assert overview["totals"]["count"] == 1
    assert [(row["name"], row["function"], row["component"], row["time_ms"])
            for row in overview["hooks"]] == [
        ("init", "shop_list", "shop", 35), ("parts/banner.php", "", "tt3", 25),
        ("init", "get_post_meta", "wordpress", 5)]
    check_links(server, overview)


def test_a_class_that_a_view_engine_loads_is_not_the_template(server):
    assert [(Path(row["file"]).name, row["time_ms"])
            for row in load(server, AUTOLOADED)["hooks"]] == [("list.php", 20)]


def test_fingerprints(server):
    assert {query["sql"]: query["fingerprint"]
            for query in load(server, STATEMENTS)["queries"]} == FINGERPRINTS


@pytest.mark.parametrize("index", range(len(BLAME)))
def test_a_query_is_charged_to_the_code_that_caused_it(server, index):
    stack, component, site = BLAME[index]
    found = load(server, BLAMED[index])
    query, = found["queries"]
    assert [query[key] for key in ("component", "function", "file", "line")] == [component, *site]
    assert query["stack"] == ["index.php", *(name for name, _, _ in stack)]
    assert [(row["name"], row["queries"]) for row in found["components"]] == [(component, 1)]


@pytest.mark.parametrize("planted, expected", FINDINGS,
                         ids=["".join(kinds) or "none" for _, kinds in FINDINGS])
def test_findings(server, planted, expected):
    findings = load(server, planted)["findings"]
    assert {finding["kind"]: finding["cost_ms"] for finding in findings} == expected
    for finding in findings:
        if finding["kind"] not in PLACELESS:
            assert [finding[key] for key in ("function", "file", "line")] == SHOP
            assert finding["component"] == "shop" and "shop_list" in finding["message"]
        matches = server.api.json("/api/traces", filter=finding["filter"])["traces"]
        assert planted["id"] in [match["id"] for match in matches]


def test_layers_count_parallel_calls_once(server):
    assert load(server, LAYERED)["layers"] == {
        "db_ms": 100, "remote_ms": 60, "wait_ms": 25, "php_ms": 310, "httpd_ms": 5,
        "cache_ms": 0}


def test_a_profile_keeps_its_samples_in_time_order(server):
    path = f"/api/traces/{IN_ORDER['id']}/profile"
    assert collapsed(server, path) == {"index.php;shop_list": 2, "index.php;get_post_meta": 40}
    timeline = server.api.json(path, output="json")["timeline"]
    assert timeline["offset_ns"] == [0, 5e6, 205e6] and timeline["value"] == [5e6, 200e6, 5e6]
    for output in ("html", "tree", "flat", "summary", "traces", "jfr", "pprof"):
        assert server.api.get(path, output=output).status == 200
