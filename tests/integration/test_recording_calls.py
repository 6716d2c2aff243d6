# SPDX-License-Identifier: Apache-2.0
"""Calls to caches, mail servers, programs and other sockets, against real servers on loopback."""

import asyncio
import random
import socketserver
import threading
import time

import pytest
from aiosmtpd.controller import Controller

import harness
from harness import build, caches, php, wait_until
from recording import SHOW_ID, assert_close, assert_nowhere, cuts, inflight, run, trace_of

SENDMAIL = '"sleep 0.15; cat >/dev/null"'
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
TIMED = "$start = hrtime(true); {}; echo (hrtime(true) - $start) / 1e6;"


@pytest.fixture(scope="module")
def redis():
    with caches.redis() as (port, directory):
        yield port, directory / "redis.sock"


@pytest.fixture(scope="module")
def memcached():
    with caches.memcached() as (port, _):
        yield port


@pytest.fixture(scope="module", params=[harness.PREFORK, harness.EVENT_FPM])
def server(request, start_module_server):
    ini = {"extension": caches.extensions("redis", "memcached", "memcache"),
           "sendmail_path": SENDMAIL}
    return start_module_server(request.param, directives=SHOW_ID, workers=1, ini=ini)


@pytest.fixture(params=["phpredis", "predis"])
def client(request, redis):
    """PHP that connects $redis to an empty database."""
    if request.param == "phpredis":
        return f"$redis = new Redis; $redis->connect('127.0.0.1', {redis[0]}); $redis->flushdb();"
    return (f"require '{caches.predis()}'; Predis\\Autoloader::register();"
            f"$redis = new Predis\\Client('tcp://127.0.0.1:{redis[0]}'); $redis->flushdb();")


def calls(trace, *fields):
    return [tuple(call[name] for name in fields or ("operation", "subject", "hits", "misses"))
            for call in trace["calls"]]


def findings(trace, kind):
    return [finding for finding in trace["findings"] if finding["kind"] == kind]


def rows(server, trace):
    return server.api.json("/api/overview", filter=f"id = {trace['id']}", limit=500)["calls"]


# Redis


def test_commands_have_their_keys_pattern_and_hits(server, client, redis):
    reply, trace = run(server, client + """
        $redis->set('user:12:cart', str_repeat("ZQX-value\\r\\n", 20000));
        echo strlen($redis->get('user:12:cart'));
        $redis->get('user:13:cart');
        $redis->mget(['user:12:cart', 'a', 'b']);
        $redis->hgetall('settings');
        $redis->exists('user:12:cart');
        $redis->eval(...($redis instanceof Redis ? ['return 1', ['lock:7', 'ZQX'], 1]
                                                 : ['return 1', 1, 'lock:7', 'ZQX']));
        $redis->echo('ZQX');
        try { $redis->lpush('user:12:cart', 'ZQX'); } catch (Exception) {}""")

    assert reply.text == "220000"
    assert calls(trace) == [
        ("CONNECT", f"127.0.0.1:{redis[0]}", 0, 0), ("FLUSHDB", "", 0, 0),
        ("SET", "user:*:cart", 0, 0), ("GET", "user:*:cart", 1, 0), ("GET", "user:*:cart", 0, 1),
        ("MGET", "user:*:cart", 1, 2), ("HGETALL", "settings", 0, 1),
        ("EXISTS", "user:*:cart", 1, 0), ("EVAL", "lock:*", 0, 0), ("ECHO", "", 0, 0),
        ("LPUSH", "user:*:cart", 0, 0)]
    assert calls(trace, "error") == [(None,)] * 10 + [("WRONGTYPE",)]
    assert set(calls(trace, "kind", "system", "unfinished")) == {("cache", "redis", False)}
    assert_nowhere(server, trace, ["ZQX"])
    row, = (row for row in rows(server, trace) if row["name"] == "redis GET user:*:cart")
    assert (row["count"], row["hits"], row["misses"]) == (2, 1, 1)


@harness.three_tries
def test_a_blocking_pop_is_the_caches_time_and_a_finding(server, client):
    reply, trace = run(server, client + "\nfunction next_job($redis) {\n"
                       "$redis->blpop(['queue:mail'], 1); }\n" + TIMED.format("next_job($redis)"))

    slow, = (finding for finding in findings(trace, "slow-call") if "BLPOP" in finding["subject"])
    assert slow["subject"] == "redis BLPOP queue:mail"
    assert (slow["function"], slow["line"]) == ("next_job", 3)
    assert trace["layers"]["cache_ms"] >= 990 and not findings(trace, "hot-function")
    assert_close(slow["cost_ms"], float(reply.text))


def test_a_call_that_waits_is_shown_in_flight(start_server, redis):
    server = start_server(harness.EVENT_FPM, ini={"extension": caches.extensions("redis")})
    server.write("waits.php", f"""<?php
        $redis = new Redis; $redis->connect('127.0.0.1', {redis[0]});
        $redis->blpop(['gate'], 50);""")
    waiting = threading.Thread(target=server.get, args=("/waits.php",))
    waiting.start()
    try:
        wait_until(lambda: [request for request in inflight(server) if request["activity"]
                            and request["activity"]["detail"] == "gate"], "the call")
    finally:
        build.output_of(build.packaged("/usr/bin/redis-cli"), "-s", redis[1], "rpush", "gate", "1")
        waiting.join()


def test_a_pipeline_is_one_call_and_a_loop_is_a_finding(server, client):
    _, trace = run(server, client + """
        function one_by_one($redis) { foreach (range(1, 40) as $id) $redis->get("price:$id"); }
        $pipeline = $redis->pipeline();
        foreach (range(1, 40) as $id) $pipeline->get("stock:$id");
        $redis instanceof Redis ? $pipeline->exec() : $pipeline->execute();
        one_by_one($redis);""")

    assert calls(trace, "operation", "subject")[2:] == [("PIPELINE", "stock:*"),
                                                        *[("GET", "price:*")] * 40]
    loop, = findings(trace, "round-trips")
    assert loop["message"] == "one_by_one made 40 separate calls of redis GET."


@pytest.mark.parametrize("key", ['"item:$i"', "'item:' . strtr($i, '0123456789', 'abedifogun')"])
def test_ten_thousand_calls_keep_exact_totals(server, redis, key):
    reply, trace = run(server, f"""$redis = new Redis; $redis->connect('{redis[1]}');
        $redis->flushdb();
        foreach (range(0, 9999, 4) as $i) $pairs[{key}] = 1;
        $redis->mset($pairs);
        $redis->rawCommand('CONFIG', 'RESETSTAT');
        for ($i = 0; $i < 10000; $i++) $redis->get({key});
        echo json_encode($redis->info('stats'));""")
    truth = reply.json()
    gets = [call for call in trace["calls"] if call["operation"] == "GET"]
    sums = [entry for entry in trace["summed"] if entry["call"]["operation"] == "GET"]
    every = gets + [entry["call"] for entry in sums]

    assert (truth["keyspace_hits"], truth["keyspace_misses"]) == (2500, 7500)
    assert len(gets) + sum(entry["count"] for entry in sums) == 10000
    assert [sum(call[name] for call in every) for name in ("hits", "misses")] == [2500, 7500]
    assert len(trace["calls"]) + cuts(trace)["calls"] == 10005
    assert "made 10000 separate calls" in findings(trace, "round-trips")[0]["message"]
    listed_ms = sum(call["duration_ms"] for call in trace["calls"])
    summed_ms = sum(entry["call"]["duration_ms"] for entry in trace["summed"])
    assert trace["layers"]["cache_ms"] == pytest.approx(listed_ms + summed_ms, abs=0.01)


def test_a_persistent_connection_is_followed_into_later_requests(server, redis):
    code = f"""$redis = new Redis; $redis->pconnect('127.0.0.1', {redis[0]});
        $redis->get('absent'); echo $redis->rawCommand('CLIENT', 'ID');"""
    served = [run(server, code) for _ in range(3)]

    assert len({reply.text for reply, _ in served}) == 1
    for _, trace in served:
        assert calls(trace)[-2:] == [("GET", "absent", 0, 1), ("CLIENT", "", 0, 0)]
    assert ("CONNECT",) not in calls(served[-1][1], "operation")


def test_no_session_id_password_or_address_is_recorded(server, redis):
    reply, trace = run(server, f"""
        ini_set('session.save_handler', 'redis');
        ini_set('session.save_path', 'tcp://127.0.0.1:{redis[0]}');
        ini_set('session.use_cookies', 0);
        session_id('marigold-lantern');
        session_start(); $_SESSION['a'] = 'ZQX'; session_write_close();
        $redis = new Redis; $redis->connect('127.0.0.1', {redis[0]});
        try {{ $redis->auth('opensesame'); }} catch (Exception) {{}}
        $redis->rawCommand('nonsense', 'ZQX');
        $redis->get('reset:quentin@example.org');
        $redis->get('laravel_cache_:' . $id = bin2hex(random_bytes(20))); echo $id;""")

    subjects = {subject for subject, in calls(trace, "subject")}
    assert {"PHPREDIS_SESSION:*", "reset:*", "laravel_cache_:*"} <= subjects
    assert_nowhere(server, trace, ["marigold", "opensesame", "quentin", "ZQX", reply.text])


def test_a_remembered_pattern_does_not_show_a_secret(server, redis):
    code = f"""$redis = new Redis; $redis->connect('{redis[1]}');
        $redis->get("bed:$_POST[herb]");"""
    traces = [run(server, code, body=body, headers=FORM)[1]
              for body in ("herb=larkspur-1", "herb=larkspur-22&password=larkspur-22")]
    assert [calls(trace, "subject")[-1] for trace in traces] == [("bed:larkspur-*",), ("bed:*",)]


def test_a_redis_that_is_down_or_silent_is_a_failed_call(server, redis):
    closed = harness.free_port()
    _, trace = run(server, f"""
        try {{ (new Redis)->connect('127.0.0.1', {closed}); }} catch (RedisException) {{}}
        $redis = new Redis; $redis->connect('127.0.0.1', {redis[0]}, 5, null, 0, 0.05);
        try {{ $redis->blpop(['nothing'], 5); }} catch (RedisException) {{}}
        unset($redis);""")
    assert calls(trace, "operation", "error") == [
        ("CONNECT", "Connection refused"), ("CONNECT", None), ("BLPOP", "No reply came.")]


# Memcached


def test_memcached(server, memcached):
    _, trace = run(server, f"""$cache = new Memcached; $cache->addServer('127.0.0.1', {memcached});
        $cache->set('flag:1', false);
        $cache->get('flag:1');
        $cache->get('flag:2');
        $cache->setMulti(['post_1_title' => 'ZQX', 'post_2_title' => 'ZQX']);
        $cache->getMulti(['post_1_title', 'post_2_title', 'x'], Memcached::GET_PRESERVE_ORDER);
        $cache->getByKey('shard', 'flag:1');
        $cache->add('flag:1', 1);
        $old = new Memcache; $old->addServer('127.0.0.1', {memcached});
        $old->set('page:4', 'ZQX');
        $old->get(['page:4', 'page:5']);
        memcache_get($old, 'page:5');
        $down = new Memcached; $down->addServer('127.0.0.1', {harness.free_port()});
        $down->get('flag:1');""")

    assert calls(trace) == [
        ("SET", "flag:*", 0, 0), ("GET", "flag:*", 1, 0), ("GET", "flag:*", 0, 1),
        ("SET", "post_*", 0, 0), ("GET", "post_*", 2, 1), ("GET", "flag:*", 1, 0),
        ("ADD", "flag:*", 0, 0), ("SET", "page:*", 0, 0), ("GET", "page:*", 1, 1),
        ("GET", "page:*", 0, 1), ("GET", "flag:*", 0, 0)]
    assert [bool(error) for error, in calls(trace, "error")] == [False] * 10 + [True]
    assert set(calls(trace, "kind", "system")) == {("cache", "memcached")}
    assert_nowhere(server, trace, ["ZQX"])


# Mail


class Mailbox:
    def __init__(self):
        self.messages = []

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address.startswith("nobody"):
            return f"550 <{address}> is unknown"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        await asyncio.sleep(0.15)
        self.messages.append(envelope.content)
        return "250 OK"


@harness.three_tries
def test_smtp_by_phpmailer_is_one_call_for_each_message(server):
    mailbox, port = Mailbox(), harness.free_port()
    library = build.packaged("/usr/share/wordpress/wp-includes/PHPMailer")
    smtp = Controller(mailbox, hostname="127.0.0.1", port=port)
    smtp.start()
    try:
        reply, trace = run(server, f"""
            foreach (['PHPMailer', 'SMTP', 'Exception'] as $name) require "{library}/$name.php";
            function notify($mail, $to) {{
                $mail->clearAddresses(); $mail->addAddress($to); $mail->send(); }}
            $mail = new PHPMailer\\PHPMailer\\PHPMailer;
            $mail->isSMTP(); $mail->Host = '127.0.0.1:{port}'; $mail->SMTPKeepAlive = true;
            $mail->setFrom('shop@example.org'); $mail->Body = "MAIL FROM:ZQX\\n";
            notify($mail, 'quentin@example.org');
            {TIMED.format("notify($mail, 'quentin@example.org')")}
            notify($mail, 'nobody@example.org');
            $mail->smtpClose();""")
    finally:
        smtp.stop()

    assert len(mailbox.messages) == 2
    assert calls(trace, "kind", "system", "subject", "status", "error") == [
        *[("mail", "smtp", f"127.0.0.1:{port}", 250, None)] * 2,
        ("mail", "smtp", f"127.0.0.1:{port}", 550, "The server refused.")]
    assert findings(trace, "slow-call")[0]["function"] == "notify"
    assert trace["layers"]["remote_ms"] >= 300
    assert_nowhere(server, trace, ["quentin", "ZQX"])
    assert_close(trace["calls"][1]["duration_ms"], float(reply.text))


@harness.three_tries
def test_mail(server):
    reply, trace = run(server, TIMED.format("mail('quentin@example.org', 'ZQX', 'ZQX')"))
    assert calls(trace, "kind", "system", "subject", "error") == [("mail", "sendmail", "", None)]
    assert findings(trace, "slow-call")[0]["subject"] == "sendmail SEND"
    assert_close(trace["layers"]["remote_ms"], float(reply.text))


# Programs


def test_programs_are_named_without_their_arguments(server):
    reply, trace = run(server, r"""
        exec('PASSWORD="a ZQX" /bin/sh -c "exit 3" ZQX', $lines, $status); echo $status;
        system('cd /tmp && nice printf a');
        passthru("'/usr/bin/printf' b");
        echo `A=$(echo x ZQX) printf c`;
        $pipe = popen('cat; exit 4', 'w'); fwrite($pipe, ''); echo pclose($pipe);
        $process = proc_open(['/bin/sh', '-c', 'printf d; exit 5'], [1 => ['pipe', 'w']], $pipes);
        echo stream_get_contents($pipes[1]), proc_close($process);
        popen('true', 'r');""")

    assert reply.text == "3abc4d5"
    assert calls(trace, "operation", "subject", "status") == [
        ("exec", "sh", 3), ("system", "printf", 0), ("passthru", "printf", 0),
        ("shell_exec", "", 0), ("popen", "cat", 4), ("proc_open", "sh", 5), ("popen", "true", 0)]
    assert set(calls(trace, "kind", "unfinished")) == {("program", False)}
    assert_nowhere(server, trace, ["ZQX"])


@harness.three_tries
@pytest.mark.parametrize("wait", [
    "fread($pipes[1], 1)", "proc_close($process)", "stream_select($pipes, $none, $none, 30)"])
def test_a_program_that_runs_beside_the_script_costs_only_the_wait(server, wait):
    reply, trace = run(server, "$process = proc_open('sleep 0.4', [1 => ['pipe', 'w']], $pipes);"
                               "usleep(200000);" + TIMED.format(wait))
    call, = trace["calls"]
    assert_close(call["duration_ms"], float(reply.text))


# Other sockets


class Peer(socketserver.StreamRequestHandler):
    """Answers each line: `wait` with a line after 150 ms, and any other with random bytes."""

    def handle(self):
        for line in self.rfile:
            if line.startswith(b"wait"):
                time.sleep(0.15)
                self.wfile.write(b"done\n")
            elif line[:-2].isdigit():
                self.wfile.write(garbage(int(line)))


def garbage(seed):
    pieces = [b"*", b"$", b"-1", b"\r\n", b"9" * 30, b"%", b"|", b">", b"-ERR", b"250 ",
              b"\0", b"3"]
    return b"".join(random.Random(seed).choices(pieces, k=200))[:200]


@pytest.fixture(scope="module")
def peer():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Peer) as mock:
        threading.Thread(target=mock.serve_forever, args=(0.05,)).start()
        yield mock.server_address[1]
        mock.shutdown()


@harness.three_tries
@pytest.mark.parametrize("wait", [
    "fgets($socket)", "stream_socket_recvfrom($socket, 5)",
    "$read = [$socket]; stream_select($read, $none, $none, 30); fgets($socket)"])
def test_a_wait_on_any_socket_is_a_call(server, peer, wait):
    reply, trace = run(server, f"$socket = fsockopen('127.0.0.1', {peer}); usleep(100000);"
                       + TIMED.format(f'fwrite($socket, "wait\\n"); {wait}'))
    assert calls(trace, "kind", "system", "subject") == [("socket", "tcp", f"127.0.0.1:{peer}")]
    assert findings(trace, "slow-call")[0]["subject"] == f"tcp 127.0.0.1:{peer}"
    assert_close(trace["layers"]["remote_ms"], float(reply.text))


def test_the_sockets_extension(server, peer):
    php.require("sockets")
    reply, trace = run(server, f"""$socket = socket_create(AF_INET, SOCK_STREAM, 0);
        socket_connect($socket, '127.0.0.1', {peer});
        socket_write($socket, "wait\\n"); echo socket_read($socket, 5);""")
    assert reply.text == "done\n"
    assert calls(trace, "operation") == [("socket_connect",), ("socket_write",), ("socket_read",)]


def test_garbage_on_a_socket_does_not_change_the_page(server, peer):
    server.write("garbage.php", rf"""<?php $socket = stream_socket_client('tcp://127.0.0.1:{peer}');
        foreach (range(1000, 1099) as $seed) {{
            fwrite($socket, "*2\r\n\$3\r\nGET\r\n\$4\r\n$seed\r\n");
            echo stream_get_contents($socket, 200);
        }}""")
    reply = server.get("/garbage.php")
    assert reply.body == b"".join(map(garbage, range(1000, 1100)))
    assert set(calls(trace_of(server, reply), "operation")[1:]) == {("GET",)}
