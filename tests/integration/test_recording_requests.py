# SPDX-License-Identifier: Apache-2.0
"""Which requests get a trace, and what httpd and the superglobals put in it."""

import http.client
import re
import socket
import subprocess
import time

import pytest

import harness
from harness import wait_until
from recording import (SHOW_ID, cuts, dropped, inflight, run, search, trace_by_id, trace_by_url,
                       trace_of)

FILES = {
    "ok.php": "<?php echo $_SERVER['XPROF_TRACE_ID'] ?? 'none';",
    "nap.php": "<?php usleep((int) $_GET['ms'] * 1000);",
    "late.php": "<?php echo 'x'; flush(); throw new Exception('late');",
    "style.css": "p {}",
    "page.shtml": '<!--#include virtual="/one.php" --><!--#include virtual="/two.php" -->',
    "one.php": "<?php trigger_error('one');",
    "two.php": "<?php trigger_error('two');",
    "app/.htaccess": "RewriteEngine On\nRewriteCond %{REQUEST_FILENAME} !-f\n"
                     "RewriteRule . /ok.php [L]\n",
    "off/.htaccess": "RewriteEngine On\nRewriteRule . /ok.php [L]\n",
    "rare/nap.php": "<?php usleep((int) $_GET['ms'] * 1000); http_response_code($_GET['status']);",
    "rare/late.php": "<?php echo 'x'; flush(); throw new Exception('late');",
    "half/ok.php": "<?php echo 1;",
}

DIRECTIVES = SHOW_ID + """
XProfSlow 2s
XProfLabel release 42
LogFormat "%U %{XPROF_TRACE_ID}e" ids
CustomLog ${DIR}/log/access.log ids
AddOutputFilter INCLUDES .shtml
<Location /page.shtml>
    Options +Includes
</Location>
<Location /missing-with-page>
    ErrorDocument 404 /ok.php
</Location>
<Location /off>
    XProfTrace Off
</Location>
<Location /rare>
    XProfTrace 0%
</Location>
<Location /half>
    XProfTrace 50%
</Location>
"""


@pytest.fixture(scope="module")
def server(start_module_server, stack):
    return start_module_server(stack, files=FILES, directives=DIRECTIVES, modules=("include",))


def settle(server):
    """Waits until every earlier request that gets a trace has it."""
    wait_until(lambda: not inflight(server), "requests to end")
    trace_of(server, server.get("/ok.php"))


def phases(trace):
    totals = {}
    for phase in trace["phases"]:
        totals[phase["name"]] = totals.get(phase["name"], 0) + phase["duration_ms"]
    return totals


def test_a_php_request_is_described(server):
    before = time.time()
    reply, trace = run(
        server,
        "header('X-Made: here'); http_response_code(201); $_POST = $_GET = []; echo 'body';",
        name="form.php", body={"title": "Hi", "tags[]": ["a", "b"], "user[name]": "bo"}, page="2",
        headers={"Cookie": "theme=dark", "User-Agent": "tester"})

    assert before - 0.01 <= trace["start"] <= time.time()
    assert (trace["method"], trace["url"]) == ("POST", server.url("/form.php?page=2"))
    assert (trace["status"], trace["clientip"], trace["partial"]) == (201, "127.0.0.1", False)
    assert (trace["useragent"], trace["vhost"], trace["bytes_out"]) == ("tester", "localhost", 4)
    assert trace["labels"] == {"release": "42"} and trace["pid"] in server.worker_pids()
    assert trace["request"]["get"] == {"page": "2"}
    assert trace["request"]["post"] == {"title": "Hi", "tags[0]": "a", "tags[1]": "b",
                                        "user[name]": "bo"}
    assert trace["request"]["cookie"] == {"theme": "dark"}
    assert trace["response"]["headers"] == dict(reply.headers)
    assert trace["cut"] == []


def test_the_server_variables_are_those_that_php_has(server):
    reply, trace = run(server, "echo json_encode(array_filter($_SERVER, 'is_string'));", q="1")
    seen = reply.json()
    del seen["XPROF_SEGMENT"]
    assert trace["request"]["server"] == seen


def test_the_id_reaches_php_headers_and_logs(server):
    reply = server.get("/ok.php")
    assert re.fullmatch("[0-9a-f]{32}", reply.text) and reply.headers["X-Trace"] == reply.text
    wait_until(lambda: f"/ok.php {reply.text}\n" in server.log("access.log"), "the log's line")


def test_phases_fill_the_request(server):
    trace = trace_of(server, server.get("/nap.php", ms=60))
    own = [phase for phase in trace["phases"] if phase["name"] not in ("php", "fpm-wait")]

    assert {phase["name"] for phase in own} == {"reading", "rewrite", "auth", "handler", "sending"}
    assert sum(phase["duration_ms"] for phase in own) == pytest.approx(
        trace["response_ms"], abs=.01)
    assert 60 <= phases(trace)["php"] <= trace["duration_ms"] and phases(trace)["handler"] >= 60
    assert ("fpm-wait" in phases(trace)) == (server.sapi == "fpm")


@harness.three_tries
def test_slow_headers_are_reading_and_a_slow_form_is_no_wait_for_a_worker(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"POST /ok.php HTTP/1.1\r\nHost: localhost\r\n")
        time.sleep(0.4)
        connection.sendall(b"Content-Type: application/x-www-form-urlencoded\r\n"
                           b"Content-Length: 40003\r\n\r\na=" + b"1" * 40000)
        time.sleep(0.4)
        connection.sendall(b"1")
        with http.client.HTTPResponse(connection) as reply:
            reply.begin()
    times = phases(trace_of(server, reply))
    assert reply.status == 200
    with harness.timing():
        assert times.get("reading", 0) > 100 and times["php"] > 100


@pytest.mark.parametrize("path, status",
                         [("/app/pretty/url?a=1", 200), ("/missing-with-page", 404)])
def test_an_internal_redirect_stays_one_trace(server, path, status):
    reply = server.get(path)
    trace = trace_by_id(server, reply.text)
    assert (trace["url"], trace["status"]) == (server.url(path), status)
    assert trace["php"]["script"].endswith("/ok.php")
    settle(server)
    assert len(search(server, path)) == 1


def test_subrequests_stay_one_trace(server):
    trace = trace_of(server, server.get("/page.shtml"))
    assert [error["message"] for error in trace["errors"]] == ["one", "two"]
    assert trace["url"] == server.url("/page.shtml") and not trace["partial"]


def get_over_http2(server, paths):
    """Opens all the streams at once on one connection, and returns their bodies."""
    def frame(kind, flags, stream, payload=b""):
        return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload

    # HPACK for GET, http and localhost, then the path as a literal.
    heads = [b"\x82\x86\x01\x09localhost\x04%c%s" % (len(path), path.encode()) for path in paths]
    bodies = {2 * index + 1: b"" for index in range(len(paths))}
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0) + b"".join(
            frame(1, 5, stream, head) for stream, head in zip(bodies, heads)))
        incoming, ended = connection.makefile("rb"), 0
        while ended < len(paths):
            header = incoming.read(9)
            payload = incoming.read(int.from_bytes(header[:3]))
            if header[3] == 0:
                bodies[int.from_bytes(header[5:])] += payload
                ended += header[4] & 1
    return [body.decode() for body in bodies.values()]


def test_each_http2_stream_has_its_own_trace(start_server):
    server = start_server(harness.EVENT_FPM, files=FILES, modules=("http2",),
                          directives=SHOW_ID + "Protocols h2c http/1.1")
    paths = [f"/app/page?stream={number}" for number in range(8)]
    traces = [trace_by_id(server, body) for body in get_over_http2(server, paths)]

    assert [trace["url"] for trace in traces] == [f"http://localhost{path}" for path in paths]
    assert {(trace["protocol"], trace["partial"]) for trace in traces} == {("HTTP/2.0", False)}
    assert "text/html" in traces[0]["response"]["headers"]["Content-Type"]
    settle(server)
    assert len(search(server, "stream=")) == len(paths)


def test_static_files_are_traced_only_when_they_fail_or_are_slow(server):
    assert server.get("/style.css?quick").status == 200
    failed = trace_of(server, server.get("/gone.css?v=1", headers={"Cookie": "theme=dark"}))
    assert (failed["status"], failed["php"]) == (404, None)
    assert failed["request"]["get"] == {"v": "1"}
    assert failed["request"]["cookie"] == {"theme": "dark"}
    settle(server)
    assert not search(server, "style.css?quick") and not search(server, "/xprof/")


def test_a_slow_download_is_traced_as_sending(start_server):
    server = start_server("event", files={"big.txt": b"x" * 30_000_000},
                          directives="XProfSlow 200ms")
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"GET /big.txt HTTP/1.0\r\n\r\n")
        connection.recv(1)
        time.sleep(0.6)
        while connection.recv(1 << 20):
            pass
    trace = trace_by_url(server, "big.txt")
    assert phases(trace)["sending"] >= 250 and trace["bytes_out"] == 30_000_000


def test_off_holds_through_a_rewrite(server):
    reply = server.get("/off/page")
    assert reply.text == "none" and reply.headers["X-Trace"] is None
    settle(server)
    assert not search(server, "/off/")


def test_outside_the_share_only_slow_and_failed_requests_are_kept(server):
    server.get("/rare/nap.php?ms=0&status=200")
    kept = [server.get(path) for path in ("/rare/nap.php?ms=0&status=503", "/rare/late.php",
                                          "/rare/nap.php?ms=2000&status=200")]
    assert [trace_of(server, reply)["status"] for reply in kept] == [503, 200, 200]
    assert trace_of(server, kept[2])["spans"][0]["name"] == "usleep"
    assert len(search(server, "/rare/")) == 3


def test_a_share_is_kept(server):
    server.load("/half/ok.php", count=200)
    settle(server)
    assert 60 <= len(search(server, "/half/")) <= 140


def test_a_request_that_httpd_cannot_parse_is_traced(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"GET /unparsed\xff?pwd=hunter2 HTTP/1.1\r\nno colon\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 400"
    trace = trace_by_url(server, "unparsed")
    assert trace["status"] == 400 and trace["url"].endswith("/unparsed\\xFF?pwd=[redacted]")


def test_bytes_that_are_not_utf8_are_spelled_out(server):
    server.write("bytes.php", b"<?php function caf\xe9() { trigger_error($_GET['s']); } caf\xe9();")
    trace = trace_of(server, server.get("/bytes.php?s=%FF%00<b>&%E9=1", headers={"X-Odd": "\xe8"}))
    assert trace["request"]["get"] == {"s": "\\xFF\\x00<b>", "\\xE9": "1"}
    assert trace["request"]["server"]["HTTP_X_ODD"] == "\\xE8"
    assert trace["errors"][0]["stack"] == ["bytes.php", "caf\\xE9", "trigger_error"]


def test_a_large_form_is_cut_and_says_so(server):
    form = {"essay": "é" * 200_000, **{f"f{number}": "v" for number in range(900)}}
    reply, trace = run(server, "echo count($_POST), ' ', strlen($_POST['essay']);", body=form)
    post = trace["request"]["post"]
    assert reply.text == "901 400000"
    assert re.fullmatch("é{1000,1024}…", post["essay"])
    assert cuts(trace) == {"post": 901 - len(post) + 1}


def test_a_100_mb_upload_is_served_as_ever(start_server):
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID, ini={
        "post_max_size": "200M", "upload_max_filesize": "200M", "upload_tmp_dir": "${DIR}/tmp"})
    body = (b'--b\r\nContent-Disposition: form-data; name="note"\r\n\r\nhello\r\n'
            b'--b\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n'
            + bytes(100_000_000) + b"\r\n--b--\r\n")
    reply, trace = run(server, "echo $_FILES['f']['size'];", body=body,
                       headers={"Content-Type": "multipart/form-data; boundary=b"})
    assert reply.text == "100000000" and trace["bytes_in"] == len(body)
    assert trace["request"]["post"] == {"note": "hello"} and cuts(trace) == {"uploads": 1}


def test_the_wait_for_an_fpm_worker_is_measured(start_server):
    harness.php.require("fpm")
    script = "<?php echo hrtime(true) / 1e6; while (!file_exists('../tmp/go')) { usleep(5000); }"
    server = start_server(harness.EVENT_FPM, files={"a.php": script}, directives=SHOW_ID, workers=1)
    sent = time.monotonic() * 1000
    with server.traffic("/a.php", concurrency=2, limit=2) as traffic:
        wait_until(lambda: sorted(request["phase"] for request in inflight(server))
                   == ["fpm-wait", "php"], "one request to run and one to wait")
        time.sleep(0.2)
        (server.dir / "tmp/go").touch()
    first, second = sorted(traffic.replies, key=lambda reply: float(reply.text))
    waits = [phases(trace_of(server, reply))["fpm-wait"] for reply in (first, second)]
    assert waits[0] <= float(first.text) - sent and 200 <= waits[1] <= float(second.text) - sent


def test_without_the_probe_a_trace_says_why_it_has_no_samples(start_server):
    server = start_server(harness.EVENT_FPM, files=FILES, directives=SHOW_ID, probe=False)
    trace = trace_of(server, server.get("/ok.php?a=1"))
    profile = server.api.json(f"/api/traces/{trace['id']}/profile", output="json")
    assert trace["request"]["get"] == {"a": "1"}
    assert "extension=xprof.so" in profile["notes"][0]["text"]


@pytest.mark.parametrize("stack", [harness.PREFORK, harness.EVENT_FPM])
def test_20000_requests_give_20000_traces(start_server, stack):
    harness.php.require(stack.partition("+")[2])
    count = 2000 if harness.SANITIZED else 20000
    server = start_server(stack, files={"a.php": "<?php echo 1;"}, workers=16)

    # Sixteen busy workers can leave the collector too little CPU, so each burst fits its backlog.
    for burst in range(1, 5):
        report = subprocess.run(["ab", "-q", "-n", str(count // 4), "-c", "16",
                                 server.url("/a.php")],
                                text=True, stdout=subprocess.PIPE, check=True).stdout
        assert re.search(r"Failed requests: +0\n", report)
        wait_until(lambda: dropped(server) or server.api.json("/api/overview")["totals"]["count"]
                   >= burst * count // 4, "the burst's traces", interval=0.3)
        assert dropped(server) == {}

    traces, cursor = [], None
    while not traces or cursor:
        page = server.api.json("/api/traces", cursor=cursor)
        traces, cursor = traces + page["traces"], page["next"]
    assert len({trace["id"] for trace in traces}) == len(traces) == count
    assert not any(trace["partial"] for trace in traces)
