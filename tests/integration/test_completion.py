# SPDX-License-Identifier: Apache-2.0
"""/api/funs and /api/get_callees: what the probe has seen of the site's code."""

import pytest

import harness
from harness import wait_until

LIBRARY = r"""<?php
namespace Shop;

interface Gateway { function charge(); }
class Stripe implements Gateway { function charge() {} }
class Paypal implements Gateway { function charge() {} }
class Phone { function charge() {} function ring() {} }
class Magic { function __call($name, $arguments) {} }
class Plain {}
trait Logs { function log() { error_log("x"); } }

abstract class Base {
    function __construct() {}
    function save() {}
    function audit() {}
    abstract function total();
    static function create() {}
}

class Cart extends Base {
    use Logs;
    private Stripe $stripe;
    function total() {}
    function audit() {}
    static function tax() {}
    function pay() { $this->stripe->charge(); }
    function own() {
        $this->SAVE(); $this->total(); $this->log();
        parent::audit(); self::tax(); static::create(); $this->save();
    }
}

function slugify($text) {}
function trim($text) {}
function functions($text) {
    slugify($text); trim($text); usleep(1); \md5($text); \Elsewhere\later();
    return array_map(fn ($x) => ucfirst($x), []);
}
function objects(Gateway $gateway, Magic $magic, $unknown, $name) {
    $gateway->charge(); $magic->anything(); $unknown->ring(); $unknown->audit(); $name();
    new Plain; new Cart; \DateTime::createFromFormat("", ""); \Not\Loaded::yet();
}
function assigned() { $phone = new Phone; $phone->charge(); }
"""

INDEX = """<?php
require __DIR__ . '/library.php';
function request() {}
function caf\xc3\xa9() {} function caf\xc3\xa8() {}
function stored() { global $Db; $Db->charge(); request(); }
class DB { function charge() {} }
if (isset($_GET['never'])) {
    function conditional() { usleep(1); }
    class Maybe { function so() {} }
}
if (!function_exists('md5')) { function md5() { polyfill(); } }
echo 'ok';
""".encode("latin-1")

FILES = {"library.php": LIBRARY, "index.php": INDEX}


def matches(server, query):
    return server.api.json("/api/funs", query=query)["matches"]


def labels(server, query):
    return [match["label"] for match in matches(server, query)]


def callees(server, name):
    mod, _, fun = name.rpartition("::")
    return server.api.json("/api/get_callees", mod=mod or "php:", fun=fun, arity="_")


def publish(server):
    assert server.get("/index.php").text == "ok"
    # Publishing follows the reply. Classes come last, in the order of their declaration.
    wait_until(lambda: labels(server, "Maybe::") == ["Maybe::so"], "the catalog to fill")
    return server


@pytest.fixture(scope="module", params=[(harness.PREFORK, 1), (harness.EVENT_FPM, 0)],
                ids=["opcache", "no-opcache"])
def site(request, start_module_server):
    stack, opcache = request.param
    # Calls of these empty functions would otherwise be inlined, and rightly not listed.
    ini = {"opcache.enable": opcache, "opcache.optimization_level": "0x7FFE3FFF"}
    return publish(start_module_server(stack, files=FILES, ini=ini))


def test_expansions_are_suffixes(site):
    reply = site.api.json("/api/funs", query="shop\\cart::t")
    assert [(match["label"], match["expansion"]) for match in reply["matches"]] == [
        ("Shop\\Cart::tax", "ax"), ("Shop\\Cart::total", "otal")]
    assert reply["expansion"] == ""
    assert site.api.json("/api/funs", query="\\Shop\\slu")["expansion"] == "gify"
    assert site.api.json("/api/funs", query="Shop\\Ca")["expansion"] == "rt::"
    assert site.api.json("/api/funs", query="array_udiff_")["expansion"] == ""
    assert site.api.json("/api/funs", query="caf")["expansion"] == ""
    assert labels(site, "caf") == ["cafè", "café"]


def test_a_whole_name_comes_first_with_nothing_to_add(site):
    assert [match["expansion"] for match in matches(site, "md5")] == ["", "_file"]
    assert [match["expansion"] for match in matches(site, "usleep")] == [""]


@pytest.mark.parametrize("query, expected", [
    ("", ["#argdist ", "#funlatency ", "hook:", "request"]),
    ("#a", ["#argdist "]),
    ("#argdist ", ["enum = ", "mfa = ", "recursion = "]),
    ("#funlatency recursion = all, ", ["mfa = ", "retmatch = "]),
    ("#argdist enum = 5, mfa = Shop\\sl", ["Shop\\slugify"]),
    ("Shop\\Base:", ["Shop\\Base::__construct", "Shop\\Base::audit", "Shop\\Base::create",
                     "Shop\\Base::save"]),
    ("Shop\\Base:s", ["Shop\\Base:save"]),
    ("Shop\\Gat", []),
    ("php:Shop\\sl", ["Shop\\slugify"]),
    ("ArrayObject::getI", ["ArrayObject::getIterator", "ArrayObject::getIteratorClass"]),
    ("condit", ["conditional"]),
    ("hook:mod_rewrite:t", ["hook:mod_rewrite:translate_name"]),
    ("request($r) when $r->u", ["unparsed_uri", "uri", "user", "useragent_ip"]),
    ("never_seen", []),
    ("usleep($n) when $n > 1", []),
])
def test_completions(site, query, expected):
    assert labels(site, query) == expected


def test_request_is_two_things(site):
    assert [match["kind"] for match in matches(site, "request")][:1] == ["request"]
    assert [match["kind"] for match in matches(site, "\\request")][:1] == ["function"]


@pytest.mark.parametrize("query, words", [
    ("f($n) when $n = 1", "column 15"), ("#latency", "'funlatency'"), (b"\xff", "UTF-8"),
    ("f" * 3000, "2048 bytes")])
def test_a_syntax_error_is_the_one_match(site, query, words):
    [match] = matches(site, query)
    assert match["expansion"] == "" and words in match["label"]


def test_matches_are_limited(site):
    reply = site.api.json("/api/funs", query="s")
    assert len(reply["matches"]) == 100 < reply["total"]


@pytest.mark.parametrize("name, expected", [
    ("Shop\\functions", ["Shop\\slugify", "Shop\\trim", "usleep", "md5", "Elsewhere\\later",
                         "array_map", "ucfirst"]),
    ("shop\\CART::own", ["Shop\\Base::save", "Shop\\Cart::total", "Shop\\Cart::log",
                         "Shop\\Base::audit", "Shop\\Cart::tax", "Shop\\Base::create"]),
    ("Shop\\objects", ["Shop\\Stripe::charge", "Shop\\Paypal::charge", "Shop\\Magic::__call",
                       "Shop\\Phone::ring", "Shop\\Base::__construct",
                       "DateTime::createFromFormat", "Not\\Loaded::yet"]),
    ("Shop\\Cart::pay", ["Shop\\Stripe::charge"]),
    ("Shop\\Cart::log", ["error_log"]),
    ("Shop\\assigned", ["Shop\\Phone::charge"]),
    ("stored", ["DB::charge", "\\request"]),
    ("conditional", ["usleep"]),
    ("md5", []),
    ("never_seen", []),
    ("Never::seen", []),
])
def test_callees(site, name, expected):
    assert sorted(callees(site, name)) == sorted(expected)


def test_the_whole_request_calls_the_hooks(site):
    hooks = site.api.json("/api/get_callees", mod="hook:core", fun="request", arity=1)
    assert hooks.index("hook:mod_rewrite:translate_name") < hooks.index("hook:core:handler")
    assert site.api.json("/api/get_callees", mod="hook:core", fun="handler", arity=1) == []


def test_callees_name_a_bad_parameter(site):
    for params, name in (({"fun": "f", "arity": 1}, "mod"),
                         ({"mod": "m", "fun": "f", "arity": "x"}, "arity")):
        reply = site.api.get("/api/get_callees", **params)
        assert reply.status == 400 and name in reply.json()["message"]


def test_an_edited_file_is_published_again(site):
    for version in ("usleep(1);", "sha1($x); crc32($x);", "usleep(1);"):
        site.write("edited.php", f"<?php function edited($x) {{ {version} }}")
        expected = [call.strip().partition("(")[0] for call in version.split(";")[:-1]]
        wait_until(lambda: site.get("/edited.php") and callees(site, "edited") == expected,
                   f"the callees of {version}")


def scribble(server, old, new):
    """Overwrites a name in the segment, and tells whether it was there."""
    with open(server.segment(), "r+b") as segment:
        position = segment.read().find(old)
        if position >= 0:
            segment.seek(position)
            segment.write(new)
        return position >= 0


def test_a_file_is_published_once(start_server):
    server = publish(start_server(harness.EVENT_FPM, files=FILES, directives="XProfTrace Off"))
    server.load("/index.php", count=20)
    # Declaring it again would put its spelling right.
    assert scribble(server, b"Shop\\slugify", b"SHOP\\SLUGIFY")
    server.load("/index.php", count=20)
    server.graceful()
    assert labels(server, "Shop\\slu") == ["SHOP\\SLUGIFY"]


def test_a_warm_opcache_fills_a_new_catalog(start_server):
    server = publish(start_server(harness.EVENT_FPM, files={**FILES, "empty.php": ""}, workers=1))
    server.restart_httpd()
    server.load("/empty.php", count=20)
    assert labels(server, "Shop\\slu") == []
    wait_until(lambda: server.get("/index.php") and labels(server, "Shop\\slu"), "the old code")


def test_code_is_published_by_the_request_that_compiles_it(start_server):
    server = start_server(harness.EVENT_FPM, files={**FILES, "empty.php": ""}, workers=1)
    server.load("/empty.php", count=20)
    publish(server)


def test_preloaded_code_is_known(start_server):
    server = start_server(harness.EVENT_FPM, started=False,
                          files={"library.php": LIBRARY, "empty.php": ""})
    server.configure(ini={"opcache.preload": server.docroot / "library.php",
                          "opcache.preload_user": harness.build.WEB_USER.pw_name})
    server.start().get("/empty.php")
    wait_until(lambda: callees(server, "Shop\\Cart::pay") == ["Shop\\Stripe::charge"], "Cart::pay")


def test_a_full_catalog_is_counted_and_harms_nothing(start_server):
    code = "".join(f"function f{number}_{'x' * 200}() {{}}" for number in range(17000))
    server = publish(start_server(harness.EVENT_FPM,
                                  files={**FILES, "many.php": f"<?php {code} echo 'ok';"}))
    assert server.get("/many.php").text == "ok"
    wait_until(lambda: server.api.json("/api/health")["dropped"]["catalog_names"], "a count")
    assert labels(server, "Shop\\slu") == ["Shop\\slugify"]


def test_wordpress(start_server, wordpress):
    server = start_server(docroot=wordpress.docroot)
    assert server.get("/").status == 200
    wait_until(lambda: "wpdb::query" in labels(server, "wpdb::q"), "wpdb to be known")
    for name, some in (("wpdb::query", {"apply_filters", "wpdb::_do_query"}),
                       ("get_option", {"wp_cache_get", "wpdb::get_row", "wpdb::prepare"}),
                       ("wp_authenticate", {"sanitize_user"})):
        wait_until(lambda: some <= set(callees(server, name)), f"the callees of {name}")
    assert server.api.json("/api/health")["dropped"]["catalog_names"] == 0
