# SPDX-License-Identifier: Apache-2.0
"""Secrets that no English name gives away: by other names, by their shape, and by their use."""

import base64
import json
import random
import re
import string
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, quote_plus

import pytest

import harness
from harness import wait_until
from monitoring import watching
from recording import SHOW_ID, assert_nowhere, inflight, run, trace_by_url, trace_of

R = "[redacted]"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
HEX = "7c4a8d09ca3762af61e59520943dc26494f8941b2f0e6b1d5a3c9e8f70b4d216"
BCRYPT = "$2y$10$N9qo8uLOickgx2ZMRZoMyeIjZAgcfl7p92ldGxad68LJZdL17lhWy"


@pytest.fixture(scope="module", params=[harness.PREFORK, harness.EVENT_FPM])
def server(start_module_server, request):
    harness.php.require(request.param.partition("+")[2], "pdo_sqlite", "sqlite3")
    return start_module_server(request.param, workers=3, files={"front.php": "<?php"},
                               directives=SHOW_ID + """
        XProfKeep ^(order_ref|support_email|kennwort)$
        FallbackResource /front.php
        """)


def test_a_token_in_a_path_goes(server):
    trace = trace_of(server, server.get(f"/password/reset/{HEX}"))
    assert trace["url"].endswith(f"/password/reset/{R}")
    assert trace["endpoint"] == "GET /password/reset/{id}"
    assert_nowhere(server, trace, [HEX])


def test_a_token_in_a_remote_calls_path_goes(server):
    token = "AAF3kq9Zx-Lw0pVb7Rt_2mYc8HdJs5NuEe1"
    url = server.url(f"/bot123456789:{token}/sendMessage")
    _, trace = run(server, f"@file_get_contents('{url}');")
    assert trace["remote"][0]["url"].endswith(f"/bot123456789:{R}/sendMessage")
    assert_nowhere(server, trace, [token])


def test_a_form_loses_passwords_codes_cards_and_contacts(server):
    secret = {"kennwort": "sommerregen", "mot_de_passe": "framboisier", "senha": "jabuticaba",
              "contraseña": "albaricoque", "пароль": "podsolnukh", "2fa_code": "918273",
              "card[number]": "4242424242424242", "f1": "4000056655665556",
              "contact": "ann@example.org", "telefon": "01712345678", "f3": "+49 171 7654321"}
    harmless = {"s": "red shoes", "id": "1234567", "at": "1767166897123", "action": "add_to_cart",
                "slug": "ten-things-to-do-in-2026", "class": "App\\Http\\OrderController",
                "order_ref": HEX[::-1], "support_email": "help@example.org"}
    _, trace = run(server, "", body={**secret, **harmless})
    assert trace["request"]["post"] == {**dict.fromkeys(secret, R), **harmless}
    assert_nowhere(server, trace, secret.values())


def test_an_address_in_sql_and_a_hash_in_a_message_go(server):
    _, trace = run(server, f"""$db = new PDO('sqlite::memory:');
        $db->exec('CREATE TABLE u (id, mail)');
        $db->query("SELECT id FROM u WHERE mail = 'eve@example.org'");
        trigger_error('stored {BCRYPT} for 7');""")
    assert trace["queries"][1]["sql"] == "SELECT id FROM u WHERE mail = '?'"
    assert trace["errors"][0]["message"] == f"stored {R} for 7"
    assert_nowhere(server, trace, ["eve@example.org", BCRYPT[7:]])


@pytest.mark.parametrize("use, password", [
    (f"password_verify($value, '{BCRYPT}')", "correcthorse"),
    ("password_hash(trim($value), PASSWORD_BCRYPT, ['cost' => 4])", "battery staple"),
    ("crypt($value, 'ab')", "q7#zx"),
    ("hash_pbkdf2('sha1', $value, 'salt', 1)", "huckleberry"),
    ("hash_equals('expected', $value)", "elderberry"),
    ("md5($value)", "lingonberry"),
])
def test_what_is_used_as_a_password_goes(server, use, password):
    _, trace = run(server, f"$value = $_POST['f2']; {use}; md5($_GET['q']);"
                           "trigger_error(\"not $value\");",
                   body={"f1": "annabel", "f2": password}, q="a cache key")
    assert trace["request"]["post"] == {"f1": "annabel", "f2": R}
    assert trace["request"]["get"] == {"q": "a cache key"}
    assert trace["errors"][0]["message"] == f"not {R}"
    assert_nowhere(server, trace, [password])


def test_a_text_stays_although_it_is_hashed(server):
    form = {"text": "A wiki keeps the checksum of each revision. " * 2}
    assert run(server, "sha1($_POST['text']);", body=form)[1]["request"]["post"] == form


def test_a_password_goes_from_what_was_recorded_before_its_use(server):
    _, trace = run(server, f"""$value = $_POST['f2'];
        trigger_error("got $value");
        xprof_annotate('input', $value);
        (new PDO('sqlite::memory:'))->query("SELECT 1 WHERE 'a' = '$value'");
        password_verify($value, '{BCRYPT}');""", body={"f2": "dewberry"})
    assert trace["errors"][0]["message"] == "got ********"
    assert trace["queries"][0]["sql"] == "SELECT 1 WHERE 'a' = '********'"
    assert_nowhere(server, trace, ["dewberry"])


def test_a_password_goes_from_what_the_collector_got_before_its_use(server):
    _, trace = run(server, f"""$value = $_POST['f2'];
        $db = new PDO('sqlite::memory:');
        trigger_error("got $value");
        for ($i = 0; $i < 300; $i++) {{
            $db->query("SELECT $i WHERE 'a' = '$value'" . str_repeat(' OR 1 = 1', 20));
            $i == 150 && usleep(300000);
        }}
        password_verify($value, '{BCRYPT}');""", body={"f2": "chokeberry"})
    assert trace["errors"][0]["message"] == "got **********"
    assert [query["sql"].partition(" OR ")[0] for query in trace["queries"]] == [
        f"SELECT {i} WHERE 'a' = '**********'" for i in range(300)]
    assert not trace["partial"]
    assert_nowhere(server, trace, ["chokeberry"])


def test_a_short_code_goes_where_it_recurs(server):
    _, trace = run(server, "trigger_error('wrong: ' . implode(' ', $_POST));",
                   body={"2fa_code": "837465", "pw": "q7-zx", "key": "name", "show_pass": "true"})
    assert trace["request"]["post"]["show_pass"] == "true"
    assert trace["errors"][0]["message"] == f"wrong: {R} {R} name true"
    assert_nowhere(server, trace, ["837465", "q7-zx"])


def test_more_secret_fields_than_can_be_known_hide_every_message(server):
    _, trace = run(server, "trigger_error('last: ' . end($_POST['password']));",
                   body={"password[]": [f"row-{number}-zqy" for number in range(200)]})
    assert trace["errors"][0]["message"] == R
    assert_nowhere(server, trace, ["-zqy"])


def test_what_sql_hashes_goes(server):
    _, trace = run(server, """$db = new PDO('sqlite::memory:');
        $db->sqliteCreateFunction('sha2', fn () => 1);
        $db->query("SELECT SHA2('bilberry', 256)");""")
    assert trace["queries"][0]["sql"] == "SELECT SHA2('?', 256)"
    assert_nowhere(server, trace, ["bilberry"])


def test_a_url_is_cleared_of_what_was_used_as_a_password(server):
    _, trace = run(server, f"password_verify($_GET['f2'], '{BCRYPT}');", f1="bo", f2="cloudberry")
    assert trace["url"].endswith(f"?f1=bo&f2={R}")
    assert trace["request"]["server"]["QUERY_STRING"] == f"f1=bo&f2={R}"
    assert_nowhere(server, trace, ["cloudberry"])


def test_a_form_is_not_in_shared_memory_while_its_request_runs(server):
    server.write("hold.php", "<?php for ($i = 0; $i < 3000 && !file_exists('go'); $i++) "
                             "{ usleep(10000); clearstatcache(); }")
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(server.post, "/hold.php", {"held_name": "held-value"})
        try:
            wait_until(lambda: any(request["stack"] for request in inflight(server)), "the script")
            segment = server.segment().read_bytes()
        finally:
            server.write("go", "")
    assert b"held_name" in segment and b"held-value" not in segment
    assert trace_of(server, reply.result())["request"]["post"] == {"held_name": "held-value"}


def test_a_worker_that_dies_leaves_only_the_names_of_its_form(start_server):
    server = start_server(harness.EVENT_FPM, files={"die.php": "<?php posix_kill(getmypid(), 9);"})
    server.expect_crashes()
    server.post("/die.php", {"f2": "never-verified"}, headers={"User-Agent": "a browser"})
    trace = trace_by_url(server, "die.php")
    assert trace["request"]["post"] == {"f2": R}
    assert trace["request"]["server"]["HTTP_USER_AGENT"] == "a browser"
    assert_nowhere(server, trace, ["never-verified"])


@pytest.mark.parametrize("table", ["t", "missing"])
def test_values_that_a_framework_appends_to_an_error_go(server, table):
    _, trace = run(server, f"""$db = new PDO('sqlite::memory:');
        $db->exec('CREATE TABLE t (a, b, c NOT NULL)');
        $values = ['ab', 'boysenberry'];
        try {{ $db->prepare('insert into {table} (a, b) values (?, ?)')->execute($values); }}
        catch (PDOException $e) {{
            throw new RuntimeException($e->getMessage() . ' (Connection: sqlite, SQL: insert into '
                . '{table} (a, b) values (' . implode(', ', $values) . '))', 0, $e);
        }}""")
    assert f"SQL: insert into {table} {R}\n" in trace["errors"][0]["message"]
    assert_nowhere(server, trace, ["boysenberry"])


def test_more_bound_values_than_can_be_known_hide_the_whole_form(server):
    values = [f"row-{number}-zqx" for number in range(200)]
    _, trace = run(server, """$db = new PDO('sqlite::memory:');
        $db->exec('CREATE TABLE t (a CHECK (0))');
        $insert = $db->prepare('INSERT INTO t VALUES (?)' . str_repeat(', (?)', 199));
        try { $insert->execute($_POST['v']); }
        catch (PDOException $e) { throw new Exception('lost ' . implode(' ', $_POST['v'])); }""",
                   body={"v[]": values})
    assert_nowhere(server, trace, ["-zqx"])


@pytest.mark.parametrize("body, name", [
    ('<?xml version="1.0"?><methodCall><methodName>wp.getUsersBlogs</methodName><params>'
     "<param><value>admin</value></param><param><value>mul&amp;berry=zqx</value></param>"
     "</params></methodCall>", "<?xml_version"),
    ("<login><p>mulberry-zqx</p></login>", R),
    ('{"f2": "mul&berry-zqx=1"}', R),
])
def test_a_body_that_is_no_form_goes(server, body, name):
    _, trace = run(server, "", body=body, headers=FORM)
    assert trace["request"]["post"] == {name: R}
    assert_nowhere(server, trace, ["berry=zqx", "berry-zqx"])


def test_sql_in_a_form_or_a_url_loses_its_strings(server):
    _, trace = run(server, "", body={"sql_query": "CREATE USER bo IDENTIFIED BY 'gooseberry'"},
                   sql_query="INSERT INTO u VALUES (1, 'loganberry')")
    assert trace["request"]["post"] == {"sql_query": "CREATE USER bo IDENTIFIED BY '?'"}
    assert_nowhere(server, trace, ["gooseberry", "loganberry"])


def test_parallel_lists_are_read_together(server):
    form = {"name[]": ["city", "password"], "value[]": ["Rome", "wintergarden"]}
    posted = run(server, "", body=form)[1]
    queried = run(server, "", **form)[1]
    for fields in (posted["request"]["post"], queried["request"]["get"]):
        assert fields == {"name[0]": "city", "name[1]": "password", "value[0]": "Rome",
                          "value[1]": R}
    assert_nowhere(server, posted, ["wintergarden"])


@pytest.mark.parametrize("value", ["bob@example.com", "stachelbeere"])
@pytest.mark.parametrize("driver", ["new PDO('sqlite::memory:')", "new SQLite3(':memory:')"])
def test_a_databases_message_in_german_loses_its_value(server, driver, value):
    _, trace = run(server, f"""$db = {driver};
        $db->exec("CREATE TABLE t (a); CREATE TRIGGER g BEFORE INSERT ON t BEGIN
                   SELECT RAISE(ABORT, 'ungültige Eingabesyntax für Typ integer: »{value}«'); END");
        $db->exec("INSERT INTO t VALUES ('{value}')");""")
    assert trace["queries"][1]["error"].endswith("integer: »?«")
    assert_nowhere(server, trace, [value])


def test_a_captured_result_is_secret_whatever_its_type(server):
    with watching(server, "withSecret", capture=True) as monitor:
        _, trace = run(server, """
            function withSecret($name) { usleep(1); return ['tayberry', 4711]; }
            withSecret('db_password');""")
        (_, result), = wait_until(monitor.calls, "a captured call")
        assert result == R
        assert_nowhere(server, trace, ["tayberry"])


def text_of(generator, alphabet, length):
    return "".join(generator.choices(alphabet, k=length))


def card(generator):
    digits = generator.choice(["4", "51", "55", "6011"])
    digits += text_of(generator, string.digits, 15 - len(digits))
    total = sum(sum(divmod(int(digit) * (2 - index % 2), 10))
                for index, digit in enumerate(reversed(digits)))
    return digits + str(-total % 10)


def iban(generator):
    account = text_of(generator, string.digits, 18)
    return f"DE{98 - int(account + '131400') % 97:02}{account}"


def word(generator):
    """Pronounceable, so that no shape gives it away."""
    return "".join(generator.choice("bdlmnrst") + generator.choice("aeio") for _ in range(6))


def in_fours(text):
    return " ".join(re.findall(".{1,4}", text))


def jwt(generator):
    parts = [b'{"alg":"HS256"}', json.dumps({"sub": word(generator)}).encode(),
             generator.randbytes(32)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


ALNUM = string.ascii_letters + string.digits
SHAPES = {
    "hex": lambda g: g.randbytes(g.choice([16, 20, 32])).hex(),
    "token": lambda g: text_of(g, ALNUM, g.randint(32, 64)),
    "base64": lambda g: base64.urlsafe_b64encode(g.randbytes(48)).decode(),
    "jwt": jwt,
    "hash": lambda g: "$2y$10$" + text_of(g, ALNUM + ".", 53),
    "card": card,
    "spaced card": lambda g: in_fours(card(g)),
    "iban": iban,
    "spaced iban": lambda g: in_fours(iban(g)),
    "email": lambda g: f"{word(g)}@{word(g)}.org",
    "phone": lambda g: "+49171" + text_of(g, string.digits, 8),
}
NAMES = ["Passwort", "contraseña", "mot_de_passe", "hasło", "пароль", "密码", "şifre", "sms_code"]
ENCODINGS = [
    lambda text: text,
    quote_plus,
    lambda text: quote(quote(text, safe=""), safe=""),
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/").replace("@", "\\u0040"),
    lambda text: re.sub("[@'<&+$]", lambda match: f"&#{ord(match[0])};", text),
]

# Writes each text to every place that a script can. `mark` shows that the place was recorded.
SPREAD = """function handle($text) { usleep(1); return [$text]; }
    isset($_POST['f2']) && crypt($_POST['f2'], 'ab');
    $db = new PDO('sqlite::memory:');
    foreach (json_decode(file_get_contents("texts-$_GET[n].json")) as $i => $text) {
        $db->query('SELECT ' . $db->quote("mark $text") . ' /* ' . $text . ' */');
        trigger_error("mark $text $i");
        xprof_annotate("note$i", "mark $text");
        xprof_set_endpoint("mark $text");
        header("X-Note-$i: mark $text");
        handle("mark $text");
        $curl = curl_init("http://$_SERVER[HTTP_HOST]/mark.txt?q=" . rawurlencode($text));
        curl_setopt($curl, CURLOPT_RETURNTRANSFER, true);
        curl_exec($curl);
    }
    throw new Exception("mark $text");"""


def test_no_kind_of_secret_survives_in_any_place_or_encoding(server):
    generator = random.Random(11)
    planted = [(make(generator), None) for make in SHAPES.values() for _ in range(2)]
    planted += [(f"{word(generator)} ü&'/{word(generator)}", name) for name in [*NAMES, "f2"]]
    server.write("mark.txt", "")
    replies = []

    with watching(server, "handle", capture=True) as monitor:
        for number, (secret, name) in enumerate(planted):
            texts = [encode(secret) for encode in ENCODINGS]
            server.write(f"texts-{number}.json", json.dumps(texts))
            fields = {f"v{index}": f"mark {text}" for index, text in enumerate(texts)}
            in_url = quote(secret, safe="")
            _, trace = run(server, SPREAD, n=number, **fields,
                           body={**fields, name or "f1": secret},
                           headers={"Cookie": f"c={in_url}", "X-Note": f"mark {in_url}",
                                    "Referer": f"https://example.com/mark?q={in_url}"})
            for place in [trace["request"]["post"]["v1"], trace["request"]["get"]["v2"],
                          trace["request"]["server"]["HTTP_X_NOTE"], trace["queries"][0]["sql"],
                          trace["errors"][-1]["message"], trace["remote"][0]["url"],
                          trace["endpoint"], trace["response"]["headers"]["X-Note-0"]]:
                assert "mark" in place and R in place, (secret, place)
            replies.append(trace)
            if name != "f2":
                path = f"/a?{quote(name)}={in_url}" if name else f"/a/{in_url}/b?q={in_url}"
                replies.append(trace_of(server, server.get(path)))
        replies.append(wait_until(monitor.calls, "captured calls"))

    replies += [server.api.json(route) for route in ("/api/traces", "/api/overview")]
    stored = [json.dumps(replies).encode(), server.segment().read_bytes().replace(b"\0" * 64, b""),
              *(path.read_bytes() for path in server.state_dir.rglob("*") if path.is_file())]
    for secret, _ in planted:
        pieces = {*re.findall("[A-Za-z0-9]{12}", secret), *(encode(secret) for encode in ENCODINGS)}
        assert not [data[max(at - 80, 0):at + 80] for piece in pieces for data in stored
                    if (at := data.find(piece.encode())) >= 0]
