# SPDX-License-Identifier: Apache-2.0
"""WordPress's page types, hooks, error pages and users."""

import re

import pytest

import harness
from harness import php
from monitoring import JIT
from planted_traces import check_links
from recording import SHOW_ID, assert_nowhere, trace_of

TOKEN = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
PLUGIN = """<?php
function shop_close() {
    wp_die(new WP_Error('closed', 'The shop is closed.'), '', (int) $_GET['die']);
}
function shop_nest($depth) {
    $depth < 3 ? do_action('shop_nest', $depth + 1) : usleep(60000);
}
add_action('shop_nest', 'shop_nest');
add_action('shop_cart_%s', fn () => usleep(10000));
add_action('wp_ajax_nopriv_shop_ping', fn () => wp_send_json('pong'));
add_action('init', function () {
    isset($_GET['die']) && shop_close();
    isset($_GET['nest']) && do_action('shop_nest', 0);
    isset($_GET['cart']) && do_action('shop_cart_%s');
    isset($_GET['part']) && load_template(__DIR__ . '/shop/parts/banner.php');
});
""" % (TOKEN, TOKEN)


@pytest.fixture(scope="module", params=[(harness.PREFORK, {}), (harness.EVENT_FPM, JIT)],
                ids=["mod_php", "fpm-jit"])
def site(start_module_server, wordpress, request):
    stack, ini = request.param
    php.require(stack.partition("+")[2])
    docroot = wordpress.private_docroot()
    plugins = docroot / "wp-content/mu-plugins"
    (plugins / "shop.php").write_text(PLUGIN)
    (plugins / "shop/parts").mkdir(parents=True)
    (plugins / "shop/parts/banner.php").write_text("<?php usleep(60000);")
    return start_module_server(stack, docroot=docroot, ini=ini, directives=SHOW_ID, workers=1)


def visit(site, path, status=200, method="GET", **options):
    reply = site.request(method, path, **options)
    assert reply.status == status, reply
    return trace_of(site, reply)


@pytest.mark.parametrize("path, status, endpoint", [
    ("/", 200, "GET /"),
    ("/?p=101", 200, "GET single:post"),
    ("/?s=post", 200, "GET search"),
    ("/?tag=tag-1", 200, "GET tag"),
    ("/?feed=rss2", 200, "GET feed"),
    ("/?p=999", 404, "GET (not found)"),
    ("/?rest_route=/wp/v2/posts/101", 200, "GET /wp-json/wp/v2/posts/{id}"),
    ("/?rest_route=/wp/v2/types/post", 200, "GET /wp-json/wp/v2/types/{type}"),
    ("/?rest_route=/no/such/route", 404, "GET (not found)"),
    ("/wp-admin/admin-ajax.php?action=shop_ping", 200,
     "GET /wp-admin/admin-ajax.php?action=shop_ping"),
    ("/wp-admin/admin-ajax.php?action=invented", 400, "GET /wp-admin/admin-ajax.php"),
])
def test_endpoints(site, path, status, endpoint):
    assert visit(site, path, status)["endpoint"] == endpoint


def test_wp_die_is_an_error_only_with_a_server_error(site):
    trace = visit(site, "/?die=500", 500)
    error, = [error for error in trace["errors"] if not error["silenced"]]
    assert (error["message"], error["handled"], error["function"], error["line"]) == (
        "The shop is closed.", True, "shop_close", 3)
    row, = site.api.json("/api/overview", filter=f"id = {trace['id']}")["errors"]
    assert row["file"].endswith("/shop.php") and (row["line"], row["component"]) == (3, "shop")
    assert visit(site, "/?die=403", 403)["error_count"] == 0


def test_a_fatal_error_is_not_repeated_by_its_page(site):
    trace = visit(site, "/?fault=fatal", 500)
    assert [(error["class"], error["fatal"], error["handled"]) for error in trace["errors"]
            if not error["silenced"]] == [("RuntimeException", True, False)]


def hook(rows, name, function):
    row, = [row for row in rows if (row["name"], row["function"]) == (name, function)]
    return row


def test_the_overview_names_the_hook_the_callback_and_its_plugin(site):
    trace = visit(site, "/?p=101&fault=slow-filter")
    overview = site.api.json("/api/overview", filter=f"id = {trace['id']}", limit=100)
    row = hook(overview["hooks"], "the_content", "planted_related_posts")
    slept_ms = sum(span["duration_ms"] for span in trace["spans"]
                   if "planted_related_posts" in span["stack"])
    assert slept_ms >= 40 and row["component"] == "planted-faults"
    assert slept_ms - 10 <= row["time_ms"] <= trace["duration_ms"]
    stack = ";".join(trace["spans"][-1]["stack"])
    assert "apply_filters;hook:the_content;WP_Hook::apply_filters;planted_related_posts" in stack
    check_links(site, overview)
    report = site.api.get(f"/api/traces/{trace['id']}/report").text
    assert "hook `the_content` runs `planted_related_posts`" in report


def test_a_hook_within_itself_counts_once(site):
    trace = visit(site, "/?nest=1")
    slept_ms = trace["spans"][0]["duration_ms"]
    assert slept_ms - 5 <= hook(trace["hooks"], "shop_nest", "shop_nest")["time_ms"] < 2 * slept_ms


def test_a_template_is_named_without_its_directory(site):
    row = hook(visit(site, "/?part=1")["hooks"], "parts/banner.php", "")
    assert (row["kind"], row["component"]) == ("template", "shop") and row["time_ms"] >= 55


def test_a_token_in_a_hooks_name_is_redacted(site):
    trace = visit(site, "/?cart=1")
    hooks = [name for name in trace["spans"][0]["stack"] if name.startswith("hook:")]
    assert len(hooks) == 2 and hooks[0] == "hook:init"
    assert_nowhere(site, trace, [TOKEN])


def test_user(site, wordpress):
    cookies = re.findall(r"wordpress_logged_in_\w+=[^;]+",
                         ",".join(wordpress.log_in(site).headers.get_all("Set-Cookie")))
    assert visit(site, "/", headers={"Cookie": cookies[0]})["user_id"] == "1"
    assert visit(site, "/")["user_id"] == ""
