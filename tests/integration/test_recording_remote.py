# SPDX-License-Identifier: Apache-2.0
"""Outgoing HTTP requests, to a mock on loopback."""

import http.server
import ssl
import subprocess
import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest

import harness
from harness import php
from recording import SHOW_ID, assert_close, run, time_in, timeline


class Mock(http.server.BaseHTTPRequestHandler):
    """Answers after ?ms= with ?status=, and echoes the Authorization header."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        query = {name: value for name, (value,) in parse_qs(urlsplit(self.path).query).items()}
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(int(query.get("ms", 0)) / 1000)
        body = self.headers.get("Authorization", "ok").encode() + b"\n"
        if "interim" in query:
            self.send_response_only(100)
            self._headers_buffer.append(b"\r\n")  # It is sent in one write with the final reply.
        self.send_response(int(query.get("status", 200)))
        self.send_header("X-Method", self.command)
        self.send_header("Content-Length", str(len(body)))
        if "to" in query:
            self.send_header("Location", query["to"])
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


def serve(context=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock:
        if context:
            mock.socket = context.wrap_socket(mock.socket, server_side=True)
        threading.Thread(target=mock.serve_forever, args=(0.05,)).start()
        yield f"127.0.0.1:{mock.server_port}"
        mock.shutdown()


@pytest.fixture(scope="module")
def mock():
    yield from serve()


@pytest.fixture(scope="module")
def tls_mock(tmp_path_factory):
    pem = tmp_path_factory.mktemp("tls") / "both.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256",
                    "-nodes", "-subj", "/CN=localhost", "-keyout", pem, "-out", pem], check=True,
                   capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    yield from serve(context)


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server(harness.EVENT_FPM, directives=SHOW_ID, workers=2)


def calls(trace):
    return [(call["method"], call["url"], call["status"]) for call in trace["remote"]]


@harness.three_tries
def test_curl(server, mock):
    php.require("curl")
    closed = harness.free_port()
    reply, trace = run(server, f"""
        function fetch($handle) {{ curl_exec($handle); }}
        $handle = curl_init('http://{mock}/a?ms=100&status=404');
        curl_setopt_array($handle, [CURLOPT_RETURNTRANSFER => true,
                                    CURLOPT_HEADERFUNCTION => fn($_, $line) => strlen($line)]);
        $start = hrtime(true); fetch($handle); echo (hrtime(true) - $start) / 1e6;
        curl_setopt($handle, CURLOPT_URL, 'http://bo:hunter2@{mock}/b?api_key=k');
        curl_setopt($handle, CURLOPT_POSTFIELDS, 'a=1');
        fetch($handle);
        $copy = curl_copy_handle($handle);
        curl_setopt($copy, CURLOPT_CUSTOMREQUEST, 'DELETE');
        fetch($copy);
        curl_reset($handle);
        curl_setopt($handle, CURLOPT_URL, 'http://127.0.0.1:{closed}/');
        fetch($handle);""", name="curl.php")
    secret_url = f"http://bo:[redacted]@{mock}/b?api_key=[redacted]"

    assert calls(trace)[:3] == [("GET", f"http://{mock}/a?ms=100&status=404", 404),
                                ("POST", secret_url, 200), ("DELETE", secret_url, 200)]
    assert trace["remote"][0]["stack"] == ["curl.php", "fetch", "curl_exec"]
    assert_close(trace["remote"][0]["duration_ms"], float(reply.text))
    with harness.timing():
        assert time_in(timeline(server, trace), "{closure:curl.php:5}") < 50
    refused = trace["remote"][3]
    assert refused["method"] == "GET" and not refused["status"] and "connect" in refused["error"]
    assert [call["error"] for call in trace["remote"][:3]] == [None] * 3


def test_curls_method_is_the_one_that_the_server_gets(server, mock):
    php.require("curl")
    reply, trace = run(server, f"""
        $handle = curl_init('http://{mock}/');
        curl_setopt_array($handle, [CURLOPT_RETURNTRANSFER => true, CURLOPT_HEADER => true]);
        foreach ([[CURLOPT_NOBODY, true], [CURLOPT_NOBODY, false], [CURLOPT_POSTFIELDS, 'a'],
                  [CURLOPT_NOBODY, false], [CURLOPT_NOBODY, true], [CURLOPT_POST, true],
                  [CURLOPT_UPLOAD, false], [CURLOPT_NOBODY, true], [CURLOPT_HTTPGET, true],
                  [CURLOPT_NOBODY, true], [CURLOPT_POSTFIELDS, ''], [CURLOPT_NOBODY, false]]
                 as [$option, $value]) {{
            curl_setopt($handle, $option, $value);
            preg_match('/X-Method: (\\w+)/', curl_exec($handle), $seen);
            echo "$seen[1] ";
        }}""")
    assert reply.text.split()[:3] == ["HEAD", "GET", "POST"]
    assert [call["method"] for call in trace["remote"]] == reply.text.split()


def test_a_reply_that_comes_with_100_continue_has_its_final_status(server, mock):
    reply, trace = run(server, f"echo file_get_contents('http://{mock}/?interim=1');")
    assert reply.text == "ok\n"
    assert [(call["status"], call["error"]) for call in trace["remote"]] == [(200, None)]


def test_a_cloned_curl_handle_has_its_originals_method(server, mock):
    php.require("curl")
    _, trace = run(server, f"""
        $original = curl_init('http://{mock}/a');
        curl_setopt_array($original, [CURLOPT_RETURNTRANSFER => 1, CURLOPT_POSTFIELDS => 'a=1']);
        curl_setopt(curl_init(), CURLOPT_CUSTOMREQUEST, 'DELETE'); // Its id is used again.
        curl_exec($copy = clone $original);
        curl_setopt($copy, CURLOPT_CUSTOMREQUEST, 'PATCH');
        curl_exec(clone $copy);
        curl_exec($original);""")
    assert [method for method, _, _ in calls(trace)] == ["POST", "PATCH", "POST"]


def test_the_credentials_given_to_curl_are_not_recorded(server, mock):
    php.require("curl")
    _, trace = run(server, f"""
        function send($url, $options = []) {{
            curl_setopt_array($handle = curl_init($url), $options + [CURLOPT_RETURNTRANSFER => 1]);
            return trim(curl_exec($handle));
        }}
        send('bo:ZQX@{mock}/a');
        send('pop3://127.0.0.1:{harness.free_port()}/', [CURLOPT_CUSTOMREQUEST => 'PASS ZQX']);
        send('http://{mock}/', [CURLOPT_USERPWD => 'bo:ZQX-password']);
        trigger_error('ZQX-password, ' . send('http://{mock}/',
            [CURLOPT_XOAUTH2_BEARER => 'ZQX-of-oauth', CURLOPT_HTTPAUTH => CURLAUTH_BEARER]));""")
    assert calls(trace)[0] == ("GET", f"http://bo:[redacted]@{mock}/a", 200)
    assert trace["remote"][1]["method"] == "PASS"
    assert trace["errors"][0]["message"] == "[redacted], Bearer [redacted]"
    assert "ZQX" not in str(trace)  # The random parts of its paths have no capitals.


@harness.three_tries
def test_asking_for_the_content_so_far_does_not_end_a_transfer(server, mock):
    php.require("curl")
    reply, trace = run(server, f"""$multi = curl_multi_init();
        curl_multi_add_handle($multi, $handle = curl_init("http://{mock}/?ms=100"));
        curl_setopt($handle, CURLOPT_RETURNTRANSFER, true);
        do {{ curl_multi_exec($multi, $running); curl_multi_getcontent($handle); }}
        while ($running && curl_multi_select($multi) >= 0);
        echo curl_getinfo($handle)['total_time'] * 1000;""")
    assert calls(trace) == [("GET", f"http://{mock}/?ms=100", 200)]
    assert_close(trace["remote"][0]["duration_ms"], float(reply.text))


@pytest.mark.parametrize("ending", ["while (curl_multi_info_read($multi));",
                                    "foreach ($handles as $h) curl_multi_remove_handle($multi,$h);",
                                    "array_map('curl_multi_getcontent', $handles);"])
def test_curl_multi_transfers_overlap(server, mock, ending):
    php.require("curl")
    reply, trace = run(server, f"""$multi = curl_multi_init();
        foreach ([200, 50] as $ms) {{
            $handles[] = $handle = curl_init("http://{mock}/?ms=$ms");
            curl_setopt($handle, CURLOPT_RETURNTRANSFER, true);
            curl_multi_add_handle($multi, $handle);
        }}
        usleep(30000);
        do {{ curl_multi_exec($multi, $running); }}
        while ($running && curl_multi_select($multi) >= 0);
        usleep(30000);
        {ending}
        foreach ($handles as $h) {{ echo curl_getinfo($h)['total_time'] * 1000, ' '; }}""")
    slow, quick = trace["remote"]

    assert calls(trace) == [("GET", f"http://{mock}/?ms={ms}", 200) for ms in (200, 50)]
    assert [slow["duration_ms"], quick["duration_ms"]] == pytest.approx(
        [float(word) for word in reply.text.split()], abs=0.01)
    assert slow["start_ms"] == quick["start_ms"] >= trace["spans"][0]["start_ms"] + 30


@harness.three_tries
def test_stream_wrappers(server, mock, tls_mock):
    closed = harness.free_port()
    reply, trace = run(server, f"""
        $start = hrtime(true); file_get_contents('http://{mock}/?ms=100');
        echo (hrtime(true) - $start) / 1e6;
        $context = stream_context_create(['http' => ['method' => 'PUT', 'content' => 'a=1'],
            'ssl' => ['verify_peer' => false, 'verify_peer_name' => false]]);
        @fclose(fopen('https://{tls_mock}/up?status=201', 'r', false, $context));
        file_get_contents('http://{mock}/?status=302&to=/next');
        @file_get_contents('http://127.0.0.1:{closed}/down');""", name="streams.php")

    assert calls(trace)[:4] == [
        ("GET", f"http://{mock}/?ms=100", 200), ("PUT", f"https://{tls_mock}/up?status=201", 201),
        ("GET", f"http://{mock}/?status=302&to=/next", 302), ("GET", f"http://{mock}/next", 200)]
    assert trace["remote"][0]["stack"] == ["streams.php", "file_get_contents"]
    assert_close(trace["remote"][0]["duration_ms"], float(reply.text))
    assert trace["remote"][4]["url"] == f"http://127.0.0.1:{closed}/down"
    assert "refused" in trace["remote"][4]["error"]


def test_a_request_that_cannot_connect_keeps_its_method(server, mock, tls_mock):
    closed = f"127.0.0.1:{harness.free_port()}"
    redirect = f"http://{mock}/?status=302&to=http://{closed}/next"
    _, trace = run(server, f"""
        function send($url, $options = []) {{
            @file_get_contents($url, false, stream_context_create(['http' => $options]));
        }}
        @file_get_contents('https://{tls_mock}/untrusted');
        send('https://bo:pw@{closed}/down', ['method' => 'POST']);
        send('https://{tls_mock}/far', ['method' => 'PUT', 'proxy' => 'tcp://{closed}']);
        send('{redirect}', ['method' => 'POST']);
        @stream_socket_client('tcp://{closed}');""")

    assert calls(trace) == [
        ("GET", f"https://{tls_mock}/untrusted", 0),
        ("POST", f"https://bo:[redacted]@{closed}/down", 0),
        ("PUT", f"https://{tls_mock}/far", 0),
        ("POST", redirect, 302), ("CONNECT", f"tcp://{closed}", 0),
        ("CONNECT", f"tcp://{closed}", 0)]
    assert trace["remote"][0]["error"] == "The TLS handshake failed."
    assert "refused" in trace["remote"][1]["error"]


def test_http_written_by_hand_is_seen_and_other_protocols_are_not_taken_for_it(server, mock):
    reply, trace = run(server, rf"""
        $socket = stream_socket_client('tcp://{mock}');
        foreach (['/one', '/two?status=503'] as $path) {{
            fwrite($socket, "GET $path HTTP/1.1\r\n");
            fwrite($socket, "Host: shop.test\r\n\r\n");
            while (fgets($socket) !== "ok\n");
        }}
        $listener = stream_socket_server('tcp://127.0.0.1:0');
        $client = stream_socket_client(stream_socket_get_name($listener, false));
        fwrite($client, "GET key\r\n");
        echo fgets(stream_socket_accept($listener));""")
    assert reply.text == "GET key\r\n"
    assert calls(trace) == [("GET", "http://shop.test/one", 200),
                            ("GET", "http://shop.test/two?status=503", 503)]
    assert not any(call["unfinished"] for call in trace["remote"])


def test_a_sigv4_request_shows_its_service_and_operation(server, mock):
    php.require("curl")
    reply, trace = run(server, f"""
        function send($path, $options) {{
            $handle = curl_init("http://{mock}$path");
            curl_setopt_array($handle, $options + [CURLOPT_RETURNTRANSFER => true]);
            return trim(curl_exec($handle));
        }}
        // libcurl signs the first; the others reuse its signature as an SDK would set one.
        echo $signed = send('/', [10305 => 'aws:amz:us-east-1:dynamodb', CURLOPT_USERPWD => 'AK:SK',
            CURLOPT_POSTFIELDS => '{{}}',
            CURLOPT_HTTPHEADER => ['X-Amz-Target: DynamoDB_20120810.Query']]);
        $header = fn($service) => 'Authorization: ' . str_replace('dynamodb', $service, $signed);
        send('/bucket/a.png', [CURLOPT_CUSTOMREQUEST => 'PUT',
                               CURLOPT_HTTPHEADER => [$header('s3')]]);
        @file_get_contents('http://{mock}/', false, stream_context_create(['http' => [
            'method' => 'POST', 'header' => $header('sqs'), 'content' => 'Action=SendMessage']]));
        send('/?action=plain', []);""")
    assert reply.text.startswith("AWS4-HMAC-SHA256 Credential=AK/")
    assert [call.get("aws") for call in trace["remote"]] == [
        {"service": "dynamodb", "operation": "Query"}, {"service": "s3", "operation": "PutObject"},
        {"service": "sqs", "operation": "SendMessage"}, None]
