# SPDX-License-Identifier: Apache-2.0
"""Following a request into the next service, by the W3C traceparent header."""

import hashlib
import json
import re
import uuid

import pytest

import harness
from harness import php, wait_until
from recording import SHOW_ID, run, trace_of

SPAN = "b7ad6b7169203331"
ECHO = """<?php http_response_code((int) ($_GET['status'] ?? 200));
    echo json_encode(array_change_key_case(getallheaders()) + ['id' => $_SERVER['XPROF_TRACE_ID'],
                     'body' => md5(file_get_contents('php://input'))]), "\\n";"""
CURL = "$curl = curl_init($url); curl_setopt($curl, CURLOPT_HTTPHEADER, $headers);"

# Each sends $headers and $body to $url, and prints the reply.
CLIENTS = {
    "curl": CURL + "curl_setopt($curl, CURLOPT_POSTFIELDS, $body); curl_exec($curl);",
    "curl_multi": CURL + """curl_setopt($curl, CURLOPT_POSTFIELDS, $body);
        curl_multi_add_handle($multi = curl_multi_init(), $curl);
        do { curl_multi_exec($multi, $running); }
        while ($running && curl_multi_select($multi) >= 0);
        curl_multi_remove_handle($multi, $curl);""",
    "wrapper": """readfile($url, false, stream_context_create(['http' => ['method' => 'POST',
        'header' => [...$headers, 'Content-Type: text/plain'], 'content' => $body]]));""",
    "socket": r"""['host' => $host, 'port' => $port] = parse_url($url);
        $request = implode("\r\n", ['POST /echo.php HTTP/1.0', "Host: $host:$port", ...$headers,
                                    'Content-Length: ' . strlen($body), '', $body]);
        $socket = fsockopen($host, $port);
        if (fwrite($socket, $request) === strlen($request))
            echo explode("\r\n\r\n", stream_get_contents($socket))[1];""",
}


@pytest.fixture(scope="module", params=[harness.PREFORK, harness.EVENT_FPM])
def server(request, start_module_server):
    listed = "XProfPropagate *.internal 127.0.0.1 localhost:1"
    return start_module_server(request.param, files={"echo.php": ECHO}, workers=4,
                               directives=SHOW_ID + listed)


def call(server, client, host="127.0.0.1", lines="'X-Own: 1'", **options):
    if client.startswith("curl"):
        php.require("curl")
    return run(server, f"$url = 'http://{host}:{server.port}/echo.php'; $headers = [{lines}];"
                       f"$body = str_repeat('abc', 50000); {CLIENTS[client]}", **options)


def links(server, trace_id):
    return server.api.json(f"/api/traces/{trace_id}/links")


def found(server, w3c_id):
    return server.api.json("/api/traces", filter=f'traceparent = "{w3c_id}"')["traces"]


def test_an_incoming_header_is_searchable_and_does_not_choose_the_id(server):
    w3c_id = uuid.uuid4().hex
    headers = [f"00-{w3c_id}-{SPAN}-00", f"cc-{w3c_id}-{SPAN}-01-more"]
    traces = [trace_of(server, server.get(path, headers={"traceparent": header}))
              for path, header in zip(["/echo.php", "/absent.png"], headers)]

    assert {(trace["traceparent"], trace["parent_id"]) for trace in traces} == {(w3c_id, SPAN)}
    assert {trace["id"] for trace in found(server, w3c_id.upper())} == {
        trace["id"] for trace in traces} != {w3c_id}
    assert links(server, traces[0]["id"]) == {"caller": None, "callees": [], "incomplete": False}


def test_a_malformed_header_is_ignored(server):
    good = "0af7651916cd43dd8448eb211c80319c"
    for header in ["", "00", f"00-{good}-{SPAN}", f"00-{good.upper()}-{SPAN}-01",
                   f"00-{'0' * 32}-{SPAN}-01", f"00-{good}-{'0' * 16}-01", f"ff-{good}-{SPAN}-01",
                   f"00-{good}-{SPAN}-01-more", f"00-{good}0-{SPAN}-01", f"01-{good}-{SPAN}-01x",
                   f"00-{good}-{SPAN}-01, 00-{good}-{SPAN}-01", "0" * 4000]:
        reply, trace = call(server, "curl", headers={"traceparent": header, "tracestate": "a=1"})
        assert (trace["traceparent"], trace["parent_id"]) == (trace["id"], None), header
        assert trace["id"] in reply.json()["traceparent"] and "tracestate" not in reply.json()


@pytest.mark.parametrize("client", CLIENTS)
def test_a_call_to_a_listed_host_links_both_ways(server, client):
    reply, trace = call(server, client)
    seen = reply.json()
    span_id = re.fullmatch(f"00-{trace['id']}-([0-9a-f]{{16}})-01", seen["traceparent"])[1]

    assert seen["x-own"] == "1" and seen["body"] == hashlib.md5(b"abc" * 50000).hexdigest()
    assert [remote["span_id"] for remote in trace["remote"]] == [span_id]
    callee, = wait_until(lambda: links(server, trace["id"])["callees"], "the callee")
    assert (callee["id"], callee["parent_id"]) == (seen["id"], span_id)
    assert links(server, seen["id"])["caller"]["id"] == trace["id"]


@pytest.mark.parametrize("client", CLIENTS)
def test_other_hosts_and_the_applications_own_header_are_left_alone(server, client):
    reply, trace = call(server, client, host="localhost")
    assert "traceparent" not in reply.json() and trace["traceparent"] is None

    reply, trace = call(server, client, lines="'TraceParent: mine'")
    assert reply.json()["traceparent"] == "mine" and trace["remote"][0]["span_id"] is None


@pytest.mark.parametrize("client", ["curl", "wrapper"])
def test_an_incoming_header_is_carried_on(server, client):
    w3c_id = uuid.uuid4().hex
    reply, _ = call(server, client, headers={"traceparent": f"00-{w3c_id}-{SPAN}-00",
                                             "tracestate": "shop=1,cdn=2"})
    version, trace_id, span_id, flags = reply.json()["traceparent"].split("-")

    assert (version, trace_id, flags) == ("00", w3c_id, "00") and span_id != SPAN
    assert reply.json()["tracestate"] == "shop=1,cdn=2"
    wait_until(lambda: len(found(server, w3c_id)) == 2, "both traces")


def test_a_reused_curl_handle_keeps_its_own_headers_and_errors(server):
    php.require("curl")
    listed, other = (f"http://{host}:{server.port}/echo.php" for host in ("127.0.0.1", "localhost"))
    reply, _ = run(server, f"""$url = '{listed}'; $headers = ['X-Own: 1']; {CURL}
        function fetch($curl, $url) {{ curl_setopt($curl, CURLOPT_URL, $url); curl_exec($curl); }}
        curl_exec($curl); curl_exec($curl); fetch($curl, '{other}');
        curl_setopt($curl, CURLOPT_FAILONERROR, true);
        fetch($curl, '{listed}?status=500'); echo '{{"errno": ', curl_errno($curl), "}}\\n";
        fetch(clone $curl, '{other}'); fetch($curl, '{other}');
        curl_setopt($curl, CURLOPT_HTTPHEADER, [
            new class {{ function __toString() {{ return 'X-Own: 2'; }} }}]);
        fetch($curl, '{listed}');
        curl_reset($curl); fetch($curl, '{listed}');""")
    seen = [json.loads(line) for line in reply.text.splitlines()]

    assert seen.pop(3) == {"errno": 22}
    assert [("traceparent" in one, one.get("x-own")) for one in seen] == [
        (True, "1"), (True, "1"), *[(False, "1")] * 3, (False, "2"), (True, None)]
    assert seen[0]["traceparent"] != seen[1]["traceparent"]


def test_hosts_are_matched_whole(server):
    php.require("curl")
    hosts = {"api.internal": True, "A.B.Internal:8080": True, "internal": False,
             "xinternal": False, "api.internal.example": False, "127.0.0.11": False,
             "localhost:1": True, "localhost:10": False, "api.internal@example": False}
    reply, _ = run(server, rf"""foreach ({list(hosts)} as $host) {{
        $curl = curl_init("http://$host/echo.php");
        curl_setopt($curl, CURLOPT_CONNECT_TO, ['::127.0.0.1:{server.port}']);
        curl_setopt($curl, CURLOPT_PROXY, '');
        curl_exec($curl); }}""")
    assert ["traceparent" in json.loads(line) for line in reply.text.splitlines()] == [
        *hosts.values()]


def test_nothing_is_sent_by_default(start_server):
    plain = start_server(harness.EVENT_FPM, files={"echo.php": ECHO}, directives=SHOW_ID, workers=2)
    for client in CLIENTS:
        reply, _ = call(plain, client, headers={"traceparent": f"00-{'1' * 32}-{SPAN}-01"})
        assert "traceparent" not in reply.json()
