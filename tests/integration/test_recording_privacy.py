# SPDX-License-Identifier: Apache-2.0
"""No secret reaches the segment, the store or a reply."""

import json
from urllib.parse import unquote

import pytest

import harness
from harness import wait_until
from monitoring import watching
from recording import SHOW_ID, assert_nowhere, run, trace_of


@pytest.fixture(scope="module", params=[harness.PREFORK, harness.EVENT_FPM])
def server(start_module_server, request):
    harness.php.require(request.param.partition("+")[2], "pdo_sqlite")
    return start_module_server(request.param, workers=2, directives=SHOW_ID + """
        XProfRedact ^phone$
        SetEnv DB_PASSWORD from-the-environment
        SetEnv DATABASE_URL mysql://app:inside-a-url@db/shop
        """)


def test_names_stay_and_values_go(server):
    values = [f"S{number}zqx" for number in range(1, 9)]
    _, trace = run(
        server, "setcookie('plain', 'S9zqx');", token=values[3],
        body={"pwd": values[0], "pass1": values[1], "user[password]": values[2],
              "user[phone]": values[6], "user[name]": "bo"},
        headers={"Cookie": f"wordpress_logged_in_x={values[4]}",
                 "Authorization": f"Bearer {values[5]}",
                 "Referer": f"https://example.com/?key={values[7]}"})
    request = trace["request"]

    assert request["post"] == {"pwd": "[redacted]", "pass1": "[redacted]", "user[name]": "bo",
                               "user[password]": "[redacted]", "user[phone]": "[redacted]"}
    assert request["get"] == {"token": "[redacted]"} and trace["url"].endswith("?token=[redacted]")
    assert request["cookie"] == {"wordpress_logged_in_x": "[redacted]"}
    assert request["server"]["HTTP_AUTHORIZATION"] == "Bearer [redacted]"
    assert trace["response"]["headers"]["Set-Cookie"] == "plain=[redacted]"
    assert_nowhere(server, trace, [*values, "S9zqx", "from-the-environment", "inside-a-url"])


def test_a_secret_goes_wherever_it_recurs(server):
    password, bearer = "it's my pa$$w&rd", "bearer-of-bad-news"
    reply, trace = run(server, """
        $password = $_POST['password'];
        setcookie('shop', $session = 'made-by-the-script');
        header('Location: /retry?with=' . urlencode($password));
        $db = new PDO('sqlite::memory:');
        $db->query('SELECT ' . $db->quote("is $password?"));
        trigger_error("$session, $_SERVER[DB_PASSWORD], "
                      . (getallheaders()['Authorization'] ?? ''));
        xprof_annotate('note', $password);
        @fopen($password, 'r');
        function log_in($secret) { throw new Exception("wrong: $secret"); }
        log_in($password);""", body={"password": password, "again": password}, echo=password,
                       headers={"Authorization": f"Bearer {bearer}"})

    assert trace["response"]["headers"]["Location"] == "/retry?with=[redacted]"
    assert trace["url"].endswith(".php?echo=[redacted]")
    assert trace["queries"][0]["sql"] == "SELECT 'is [redacted]?'"
    assert trace["errors"][0]["message"].startswith("[redacted], [redacted], ")
    assert trace["errors"][1]["message"].startswith("fopen([redacted]): ")
    assert trace["errors"][2]["message"] == "Uncaught Exception: wrong: [redacted]"
    assert_nowhere(server, trace, [password, "my+pa", "my pa", bearer, "made-by-the-script"])


@pytest.mark.parametrize("text, shown", [
    ('{"user": "bo", "password" : "zqx\\"zqx"}', '{"user": "bo", "password" : "[redacted]"}'),
    ('{"a": "{\\"token\\": \\"zqx\\\\\\"zqx\\", \\"b\\": 1}"}',
     '{"a": "{\\"token\\": \\"[redacted]\\", \\"b\\": 1}"}'),
    ('{"token":"zqx%22zqx","pin":1234,"n":1}', '{"token":"[redacted]","pin":[redacted],"n":1}'),
    ("?v=%7B%22token%22%3A%22zqx%22%2C%22n%22%3A1%7D&p=2",
     "?v=%7B%22token%22%3A%22[redacted]%22%2C%22n%22%3A1%7D&p=2"),
    ("?v={%22token%22:+%22zqx&p=2", "?v={%22token%22:+%22[redacted]&p=2"),
    ("[user] => bo\n[password] => zqx, zqx\n)", "[user] => bo\n[password] => [redacted]\n)"),
    ("'password' => 'zqx\\'zqx', 'n' => 1", "'password' => '[redacted]', 'n' => 1"),
    ("<a>bo</a><s:Password>zqx</s:Password>.", "<a>bo</a><s:Password>[redacted]</s:Password>."),
    ("Authorization: Bearer zqx\nHost: a", "Authorization: [redacted]\nHost: a"),
    ("Invalid token: expired", "Invalid token: expired"),
])
def test_a_secret_is_found_inside_structured_text(server, text, shown):
    _, trace = run(server, "trigger_error(hex2bin($_POST['text']));",
                   body={"text": text.encode().hex()})
    assert trace["errors"][0]["message"] == shown


def test_json_keeps_its_secrets_in_a_url_and_when_posted_as_a_form(server):
    _, trace = run(server, "", variables='{"token":"json-in-a-url"}',
                   body=b'{"user": "bo", "password": "json-as-a-form"}',
                   headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert_nowhere(server, trace, ["json-in-a-url", "json-as-a-form"])


def pairs(secret):
    """Each way to say that a field is called password, and one field that is harmless."""
    return {"data[0][name]": "user[password]", "data[0][value]": f"{secret}-in-a-list",
            "data[1][name]": "city", "data[1][value]": "Rome",
            "field[value]": f"q {secret}", "field[name]": "phone",
            "meta[key]": "pin", "meta[value][]": f"{secret}-by-key",
            "json": json.dumps([{"name": "password", "value": f"{secret}-in-json"},
                                {"value": f"{secret}-comes-first", "key": "pwd"},
                                {"name": "city", "value": "Oslo"}])}


@pytest.mark.parametrize("source, secret", [("get", "G1zqx"), ("post", "P1zqx"),
                                            ("static", "S1zqx")])
def test_a_value_goes_when_its_sibling_names_a_secret(server, source, secret):
    code = """trigger_error($_REQUEST['data'][0]['value'] . ' '
                            . json_decode($_REQUEST['json'])[1]->value);"""
    form = pairs(secret)
    if source == "static":
        trace = trace_of(server, server.get("/gone", **form))
    else:
        _, trace = run(server, code, **({"body": form} if source == "post" else form))
        assert trace["errors"][0]["message"] == "[redacted] [redacted]"
    fields = trace["request"]["post" if source == "post" else "get"]

    assert (fields["data[0][name]"], fields["data[0][value]"]) == ("user[password]", "[redacted]")
    assert fields["data[1][value]"] == "Rome" and "Oslo" in fields["json"]
    assert_nowhere(server, trace, [secret])


def test_pairs_stay_secret_when_a_request_has_too_many_secrets(server):
    form = {f"d[{number}][{member}]": value for number in range(60)
            for member, value in [("name", "pin"), ("value", f"M{number}zqx")]}
    for trace in [run(server, "", body=form)[1], trace_of(server, server.get("/gone", **form))]:
        assert_nowhere(server, trace, [f"M{number}zqx" for number in range(60)])


def test_a_capture_does_not_show_the_value_of_a_secret_pair(server):
    with watching(server, "save_form", capture=True) as monitor:
        _, trace = run(server, """function save_form(...$parts) { usleep(1); }
            $made = [['name' => 'token', 'value' => strrev('xqz1C')]];
            save_form($_POST, json_encode($made), http_build_query(['f' => $made]));""",
                       body=pairs("C1zqx"))
        (arguments, _), = wait_until(monitor.calls, "a captured call")
        assert "Rome" in arguments and "C1zqx" not in arguments
        assert_nowhere(server, trace, ["C1zqx"])


def test_a_secret_is_found_inside_a_cookie_and_a_twice_nested_url(server):
    trace = trace_of(server, server.get("/gone?to=%2Fa%3Fto%3D%252Fb%253Ftoken%253Dtwice-nested",
                     headers={"Cookie": "a=%7B%22token%22%3A%22in.a.cookie%22%7D; theme=dark"}))
    assert trace["request"]["server"]["HTTP_COOKIE"].endswith("[redacted]; theme=dark")
    assert_nowhere(server, trace, ["twice-nested", "in.a.cookie"])


def test_a_secret_goes_when_escaped_for_html_or_cut_short_by_a_stack_trace(server):
    _, trace = run(server, """
        ini_set('zend.exception_ignore_args', '0');
        ini_set('zend.exception_string_param_max_len', '15');
        function fail($value) { throw new Exception('no'); }
        trigger_error(htmlspecialchars($_POST['pwd']));
        try { fail($_POST['pwd']); } catch (Exception $e) { trigger_error($e->getTraceAsString()); }
        try { fail('configured'); } catch (Exception $e) { throw new Exception("wrapped $e"); }
        """, body={"pwd": "<correct>&horse-battery"})
    escaped, cut, wrapped = (error["message"] for error in trace["errors"])
    assert escaped == "[redacted]" and "fail('[redacted]...')" in cut
    assert wrapped.startswith("Uncaught Exception: wrapped ") and "configured" not in wrapped


@pytest.mark.parametrize("replace", [
    'header("Set-Cookie: shop=$value");',
    'header("Set-Cookie: " . str_repeat("x", 300) . "=$value");',
    'header("Set-Cookie: shop=$value"); header("X-Last: unchanged");',
])
def test_a_cookie_that_replaces_another_is_a_secret_too(server, replace):
    values = ["first-cookie", "other-cookie", "third-cookie"]
    _, trace = run(server, f"""foreach ({values} as $value) {{
        {replace} trigger_error("is $value"); }}""")
    assert [error["message"] for error in trace["errors"]] == ["is [redacted]"] * 3
    assert_nowhere(server, trace, values)


def test_a_failed_static_request_is_redacted_too(server):
    trace = trace_of(server, server.get("/gone?key=static-secret-1&to=static-secret-1", headers={
        "Cookie": "PHPSESSID=static-secret-2", "X-Api-Key": "static-secret-3"}))
    assert trace["request"]["server"]["HTTP_X_API_KEY"] == "[redacted]"
    assert_nowhere(server, trace, ["static-secret"])


def test_a_databases_error_does_not_show_what_the_statement_hides(server, wordpress):
    _, trace = run(server, f"""
        $db = new mysqli('localhost', 'wordpress', 'wordpress', 'wordpress', 0,
                         '{wordpress.mysql_socket}');
        $db->query('CREATE TEMPORARY TABLE t (a VARCHAR(40) UNIQUE)');
        $value = strrev('tset.elpmaxe@etavirp');
        $db->query("INSERT INTO t VALUES ('$value'), ('$value')");""")
    assert trace["queries"][1]["error"] == "Duplicate entry '?' for key 'a'"
    assert "Duplicate entry '?'" in trace["errors"][0]["message"]
    assert_nowhere(server, trace, ["private@example.test"])


@pytest.mark.parametrize("code", [
    "(new SQLite3(':memory:'))->prepare($sql);",
    "(new SQLite3(':memory:'))->exec(substr($sql, 0, -2));",
    "$pdo->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_WARNING); $pdo->prepare($sql);",
    "set_exception_handler(fn() => 0); $pdo->prepare($sql);",
    "$pdo->exec(new class { function __toString() { return $GLOBALS['sql']; } });",
])
def test_a_statement_that_does_not_parse_keeps_its_values_out_of_errors(server, code):
    harness.php.require("sqlite3")
    _, trace = run(server, """$pdo = new PDO('sqlite::memory:');
        $sql = "INSERT INTO t VALUES (1 'unparsed-zqx')";""" + code)
    assert '"?"' in trace["errors"][0]["message"] and '"?"' in trace["queries"][0]["error"]
    assert trace["queries"][0]["prepared"] == ("prepare" in code)
    assert_nowhere(server, trace, ["unparsed-zqx"])


def test_all_sql_literals_can_be_masked(start_server):
    harness.php.require("pdo_sqlite")
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID + "XProfMaskSQL All")
    _, trace = run(server, """(new PDO('sqlite::memory:'))->query("SELECT 'a', 12");""")
    assert trace["queries"][0]["sql"] == "SELECT '?', ?"


@pytest.mark.parametrize("stack", [harness.PREFORK, harness.EVENT_FPM])
def test_a_wordpress_login_leaves_no_password_or_cookie(start_server, wordpress, stack):
    harness.php.require(stack.partition("+")[2])
    server = start_server(stack, docroot=wordpress.docroot, directives=SHOW_ID, workers=2)

    # WordPress keeps a user's sessions in one row, which another test's login can overwrite.
    def visit():
        login = wordpress.log_in(server)
        cookies = dict(header.split(";")[0].split("=", 1)
                       for header in login.headers.get_all("Set-Cookie")
                       if not header.startswith("wordpress_test_cookie"))
        assert login.status == 302 and len(cookies) == 2
        page = server.get("/wp-admin/profile.php", headers={
            "Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())})
        return page.status != 302 and (login, cookies, page)

    login, cookies, page = wait_until(visit, "a session that lasts")
    assert page.status == 200

    # A cookie is user|expiry|token|signature.
    parts = [part for value in cookies.values() for part in unquote(value).split("|")[2:]]
    stored_hash = wordpress.sql("SELECT user_pass FROM wp_users WHERE ID = 1")
    traces = [trace_of(server, reply) for reply in (login, page)]
    assert traces[0]["request"]["post"]["pwd"] == "[redacted]"
    for trace in traces:
        assert_nowhere(server, trace, [wordpress.password, stored_hash, *parts])
