# SPDX-License-Identifier: Apache-2.0
"""How captures show PHP's values and httpd's requests, and what guards can read of them."""

import json

import pytest

import harness
from harness import wait_until
from monitoring import watching

LIBRARY = r"""<?php
function f($a = null, $b = 'default') { return 7; }
function identity($x) { return $x; }
function variadic($first, ...$rest) { usleep(1); }
function fail($message) { throw new RuntimeException($message); }
function log_in($user, $password, $note = null) { return "welcome $user $password"; }
function hidden(#[\SensitiveParameter] $value, #[\SensitiveParameter] ...$more) { usleep(1); }
function set_option($name, $value) { usleep(1); }
function read_option($name) { return ['planted-secret']; }
function cache_get($key, $group) { usleep(1); }
function make_token() { return strtolower('PLANTED-SECRET'); }

enum Suit { case Hearts; }
class Base { private $own = 1; }
class Point extends Base { public $x = 2; protected $y = 3; public int $unset; static $shared; }
class Account { public $name = 'ann'; private $passwordHash = 'planted-secret'; }
class Setting { protected $name = 'secret'; private $value = 'own'; }
class Trap {
    public $plain = 1;
    function __toString() { echo 'TRAP'; return ''; }
    function __debugInfo() { echo 'TRAP'; return []; }
    function __get($name) { echo 'TRAP'; }
    function __isset($name) { echo 'TRAP'; }
}
class Bag extends ArrayObject {
    function count(): int { echo 'TRAP'; return 0; }
    function offsetGet($key): mixed { echo 'TRAP'; return 0; }
}
"""


@pytest.fixture(scope="module", params=[0, 1], ids=["patch", "observer"])
def site(request, start_module_server):
    return start_module_server(harness.EVENT_FPM, files={"library.php": LIBRARY},
                               ini={"xprof.observer": request.param},
                               directives="XProfRedact ^plz$")


def capture(server, query, act):
    """Returns the (args, res) of the calls made by act()."""
    with watching(server, query, capture=True) as monitor:
        act()
        return wait_until(monitor.calls, "a captured call")


def run(server, query, code, **form):
    def act():
        server.write("run.php", f"<?php require 'library.php'; {code}; echo 'ok';")
        assert server.post("/run.php", form).text == "ok"

    return capture(server, query, act)


@pytest.mark.parametrize("query, code, args, res", [
    ("f", "f(1, 'a')", '[1, "a"]', "7"),
    ("f", "f()", "[]", "7"),
    ("f", "f(b: -0.1)", "[null, -0.1]", "7"),
    ("f", "f(true, 2.0, 'extra', NAN)", '[true, 2.0, "extra", NAN]', "7"),
    ("variadic", "variadic(1, 2, 3, named: 4)", "[1, 2, 3, named: 4]", "null"),
    ("str_repeat", "$n = 3; $x = str_repeat('ab', $n + count($_GET))", '["ab", 3]', '"ababab"'),
    ("fail", "try { fail('no'); } catch (Exception $e) {}", '["no"]', "** RuntimeException: no"),
    ("f($a, $b) -> message($b, count($a), $a['k']->y, $a[5])", "f(['k' => new Point])",
     '["default", 1, 3, undefined]', "7"),
])
def test_arguments_and_outcomes(site, query, code, args, res):
    assert run(site, query, code) == [(args, res)]


@pytest.mark.parametrize("code, shown", [
    ("$v = [1, [2], 'k' => 3, 9 => 4]", '[1, [2], "k" => 3, 9 => 4]'),
    ("$v = \"a\\\"\\\\\\n\\0\\xE9é\"", '"a\\"\\\\\\n\\x00\\xE9é"'),
    ("$v = new Point", "Point{own: 1, x: 2, y: 3}"),
    ("$v = new Point; get_object_vars($v); $v->z = 4", "Point{own: 1, x: 2, y: 3, z: 4}"),
    ("$v = [Suit::Hearts, fn () => 1, new class {}]",
     "[Suit::Hearts, Closure{}, class@anonymous{}]"),
    ("$v = [new Trap, new Bag([1])]", "[Trap{plain: 1}, Bag{}]"),
    ("$v = new LogicException('why')", 'LogicException("why")'),
    ("$v = fopen('php://memory', 'r')", "resource(stream)"),
    ("$v = new stdClass; $v->me = $v", "stdClass{me: *RECURSION*}"),
    ("$v = [[[[[[[1]]]]]]]", "[[[[[[…1 more]]]]]]"),
    ("$v = array_fill(0, 500000, 0)", "[" + "0, " * 32 + "…499968 more]"),
])
def test_values(site, code, shown):
    assert run(site, "identity", f"{code}; $r = identity($v)") == [(f"[{shown}]", shown)]


def test_a_huge_argument_hides_no_other(site):
    [(args, _)] = run(site, "f", "f(str_repeat('é', 10000000), 'second')")
    assert args.endswith('é…"(20000000 bytes), "second"]') and len(args) < 8192
    [(args, _)] = run(site, "f", "$v = [1]; $v[] = &$v; for ($i = 0; $i < 60; $i++) "
                                 "$v = array_fill(0, 1000, $v); f($v, 'second')")
    assert args.endswith('…, "second"]')


@pytest.mark.parametrize("query, code, args, res", [
    ("log_in", "$r = log_in('ann', 'planted-secret', ['again' => 'planted-secret'])",
     '["ann", [redacted], ["again" => [redacted]]]', '"welcome ann [redacted]"'),
    ("log_in($u, $p) -> message($p, strlen($p), type($p))", "$r = log_in('ann', 'planted-secret')",
     "[[redacted], [redacted], [redacted]]", '"welcome ann [redacted]"'),
    ("hidden", "hidden(1, 2, name: 3)", "[[redacted], [redacted], name: [redacted]]", "null"),
    ("variadic", "variadic(1, api_key: 2)", "[1, api_key: [redacted]]", "null"),
    ("f", "f([[['user_pass' => ['x'], 'PLZ' => 1]]], new Account)",
     '[[[["user_pass" => [redacted], "PLZ" => [redacted]]]], '
     'Account{name: "ann", passwordHash: [redacted]}]', "7"),
    ("f($a) -> message($a->passwordHash)", "f(new Account)", "[[redacted]]", "7"),
    ("f($e) -> message($e->trace[0])", "f(new Error)", "[[redacted]]", "7"),
    ("f", "f($_POST['pwd'], \"is $_POST[token]?\")", '[[redacted], "is [redacted]?"]', "7"),
    ("f", "f('https://a.example/?p=1&token=planted', \"UPDATE t SET v = 'planted'\")",
     '["https://a.example/?p=1&token=[redacted]", "UPDATE t SET v = \'?\'"]', "7"),
    ("f", "f(password_hash('x', PASSWORD_BCRYPT, ['cost' => 4]))", "[[redacted]]", "7"),
    ("set_option", "set_option('smtp_password', 'planted')",
     '["smtp_password", [redacted]]', "null"),
    ("read_option", "$r = read_option('auth_salt')", '["auth_salt"]', "[redacted]"),
    ("f", "f(serialize(['user' => 'ann', 'password' => 'planted']))",
     r'["a:2:{s:4:\"user\";s:3:\"ann\";s:8:\"password\";s:7:\"[redacted]\";}"]', "7"),
    ("cache_get", "cache_get('siteurl', 'about siteurl')", '[[redacted], "about siteurl"]', "null"),
    ("make_token", "$r = make_token()", "[]", "[redacted]"),
    ("fail", "try { fail(\"bad $_POST[token]\"); } catch (Exception $e) {}", '["bad [redacted]"]',
     "** RuntimeException: bad [redacted]"),
    ("f", "f([['name' => 'password', 'value' => 'own'], ['name' => 'town', 'value' => 'Bonn']])",
     '[[["name" => "password", "value" => [redacted]], ["name" => "town", "value" => "Bonn"]]]',
     "7"),
    ("f", "f((object) ['value' => 'own', 'name' => 'api_key'], new Setting)",
     '[stdClass{value: [redacted], name: "api_key"}, Setting{name: "secret", value: [redacted]}]',
     "7"),
])
def test_secrets(site, query, code, args, res):
    assert run(site, query, code, pwd="pw1", token="planted-secret") == [(args, res)]


def test_a_parameter_that_is_renamed_to_a_secret_is_hidden_at_once(start_server):
    """Without opcache, each request's function has the same address."""
    server = start_server(harness.EVENT_FPM, workers=1, ini={"opcache.enable": 0})
    with watching(server, "greet", capture=True) as monitor:
        for name in ["title", "title", "title", "token"]:
            server.write("greet.php", f"<?php function greet(${name}) {{}} greet('Dr');")
            assert server.get("/greet.php").status == 200
        wait_until(lambda: len(monitor.calls()) == 4, "the calls")
        assert [args for args, _ in monitor.calls()] == ['["Dr"]'] * 3 + ["[[redacted]]"]


@pytest.mark.parametrize("guard, passing, failing", [
    ("$a['id'] == 1 and $a['7'] == 2", "['id' => 1, 7 => 2]", "['id' => '1', 7 => 2]"),
    ("$a->own == 1 and type($a) == 'Point'", "new Point", "new Base"),
    ("$a->plain == 2 or $a->magic != 1 or $a contains '' or count($a) == 0 or $a == 1", "1",
     "new Trap"),
    ("$a['x'] == 1 or count($a) >= 0", "[]", "new Bag(['x' => 1])"),
    ("$a['password'] starts_with 'p' or $a == 1", "1", "['password' => 'planted']"),
    ("$a['value'] == 'own'", "['name' => 'town', 'value' => 'own']",
     "['name' => 'token', 'value' => 'own']"),
    ("$a->value == 'own'", "(object) ['value' => 'own']", "new Setting"),
    ("$a contains 'planted'", "'planted by hand'", "\"it is $_POST[token]\""),
])
def test_guards(site, guard, passing, failing):
    calls = run(site, f"f($a, $b) when {guard} -> message($b)",
                f"f({failing}, 'no'); f({passing}, 'yes')", token="planted-secret")
    assert calls == [('["yes"]', "7")]


def test_requests(site):
    def act():
        for path in ("/other", "/shop/item?token=planted&p=1"):
            site.get(path, headers={"Cookie": "a=planted", "X-Tier": "gold"})

    guard = "($r) when $r->uri starts_with '/shop' and $r->headers_in['x-tier'] == 'gold'"
    assert capture(site, "request" + guard, act) == [
        ("[GET /shop/item?token=[redacted]&p=1]", "404")]
    message = " -> message($r->method, $r->args, $r->headers_in['Cookie'], $r->user)"
    assert capture(site, "hook:core:translate_name" + guard + message, act) == [
        ('["GET", "token=[redacted]&p=1", [redacted], null]', "OK")]


@pytest.mark.parametrize("function", [
    "wp_signon", "wp_authenticate", "wp_authenticate_username_password", "wp_check_password",
    "PasswordHash::CheckPassword", "PasswordHash::crypt_private", "WP_User::get_data_by",
    "apply_filters($hook) when $hook contains 'auth' or $hook contains 'password'"])
def test_a_wordpress_login_shows_no_password(blog, wordpress, function):
    stored = wordpress.sql("SELECT user_pass FROM wp_users WHERE user_login = 'admin'")
    calls = capture(blog, function, lambda: wordpress.log_in(blog))
    shown = json.dumps(calls)
    assert "[redacted]" in shown
    assert wordpress.password not in shown and stored[12:24] not in shown


@pytest.fixture(scope="module")
def blog(start_module_server, wordpress):
    return start_module_server(docroot=wordpress.docroot, directives="XProfTrace Off")
