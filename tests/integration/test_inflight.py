# SPDX-License-Identifier: Apache-2.0
"""/api/inflight shows a request before it ends."""

import fcntl
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from harness import wait_until
from harness.process import send_signal
from recording import inflight, silent_pipe

# Each way to hang ends when the test unlocks or creates a file.
HANG = """<?php
function released() { clearstatcache(); return file_exists($_GET['gate']); }
function hang_in_lock() { while (!flock(fopen($_GET['gate'], 'r'), LOCK_EX)); }
function hang_in_sleep() { while (!released()) { usleep(300000); } }
function hang_in_loop() { while (!released()) { for ($i = 0; $i < 1000000; $i++); } }
function after_many_calls() { for ($i = 0; $i < 450; $i++) { usleep(1); } hang_in_lock(); }
function after_response() { fastcgi_finish_request(); hang_in_lock(); }
$_GET['how']();
echo 'done';
"""
READ = """<?php
function returned() { usleep(1); }
$socket = stream_socket_client("tcp://127.0.0.1:$_GET[port]");
$sockets = [$socket];
returned();
$_GET['select'] ? stream_select($sockets, $none, $none, 60) : fgets($socket);
"""
READ_PIPE = "<?php $pipe = fopen($_GET['pipe'], 'r'); usleep(1); fgets($pipe);"


class Hang:
    """Keeps requests hanging for the length of a with block."""

    def __init__(self, server, how, count=1, **params):
        self.server, self.how, self.count, self.params = server, how, count, params
        self.gate = server.dir / "tmp" / f"gate-{how}"

    def __enter__(self):
        self.lock = None
        if self.how not in ("hang_in_sleep", "hang_in_loop"):
            self.lock = open(self.gate, "w")
            fcntl.flock(self.lock, fcntl.LOCK_EX)
        self.pool = ThreadPoolExecutor(self.count)
        self.replies = [self.pool.submit(self.server.get, "/hang.php", how=self.how, gate=self.gate,
                                         **self.params) for _ in range(self.count)]
        return self

    def __exit__(self, *_):
        if self.lock:
            self.lock.close()
        self.gate.touch()
        self.pool.shutdown()
        wait_until(lambda: not inflight(self.server), "the requests to leave the list")
        self.gate.unlink()


def wait_for_stack(server, *ending):
    def found():
        return [request for request in inflight(server)
                if tuple(request["stack"][-len(ending):]) == ending]

    return wait_until(found, f"a request in {ending}")[0]


@pytest.fixture(scope="module")
def server(start_module_server, stack):
    return start_module_server(stack, files={"hang.php": HANG, "read.php": READ,
                                             "pipe.php": READ_PIPE})


def test_a_blocked_request_shows_its_stack_and_what_it_waits_for(server):
    with Hang(server, "hang_in_lock", token="hunter2-hunter2") as hang:
        request = wait_for_stack(server, "hang_in_lock", "flock")
        assert request["stack"] == ["hang.php", "hang_in_lock", "flock"]
        assert (request["file"], request["line"]) == (str(server.docroot / "hang.php"), 3)
        assert [line for _, line in request["frames"]] == [8, 3, 0]
        assert (request["cause"]["function"], request["cause"]["line"]) == ("hang_in_lock", 3)
        assert request["stack_age_ms"] == 0
        assert request["url"].startswith(server.url("/hang.php?how=hang_in_lock&"))
        assert request["url"].endswith("&token=[redacted]")
        assert (request["method"], request["clientip"]) == ("GET", "127.0.0.1")
        assert request["phase"] == "php"
        assert (request["activity"]["kind"], request["activity"]["detail"]) == ("lock", "flock")
        assert request["pid"] in server.worker_pids()
        later = wait_for_stack(server, "flock")
        assert later["id"] == request["id"] and later["elapsed_ms"] > request["elapsed_ms"]
    assert hang.replies[0].result().text == "done"


@pytest.mark.parametrize("ending", [("hang_in_sleep", "usleep"), ("hang_in_loop",)])
def test_sleeping_and_spinning_requests_show_their_stacks(server, ending):
    with Hang(server, ending[0]):
        assert wait_for_stack(server, *ending)["stack"] == ["hang.php", *ending]


@pytest.mark.parametrize("function", ["fgets", "stream_select"])
def test_the_stack_is_current_while_php_waits_for_a_socket(server, function):
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as peer:
        pool.submit(server.get, "/read.php", port=peer.getsockname()[1],
                    select=int(function == "stream_select"))
        with peer.accept()[0]:
            assert wait_for_stack(server, function)["stack_age_ms"] == 0
    wait_until(lambda: not inflight(server), "the request to end")


def test_a_stack_ages_while_php_is_blocked_where_the_probe_cannot_see(server):
    with ThreadPoolExecutor() as pool, silent_pipe(server) as pipe:
        pool.submit(server.get, "/pipe.php", pipe=pipe)
        [request] = wait_until(lambda: [it for it in inflight(server)
                                        if (it["stack_age_ms"] or 0) > 700], "an old stack")
        assert request["stack_age_ms"] < request["elapsed_ms"]
    wait_until(lambda: not inflight(server), "the request to end")


def test_the_stack_survives_a_long_record_and_a_new_collector(server):
    with Hang(server, "after_many_calls"):
        expected = ["hang.php", "after_many_calls", "hang_in_lock", "flock"]
        assert wait_for_stack(server, *expected)["stack"] == expected
        collector = server.collector_pid()
        server.graceful()
        wait_until(lambda: server.collector_pid() != collector, "a new collector")
        assert wait_for_stack(server, *expected)["stack"] == expected


def test_requests_are_listed_while_the_collector_is_stopped(server):
    collector = server.collector_pid()
    with Hang(server, "hang_in_lock"):
        send_signal(collector, signal.SIGSTOP)
        try:
            assert wait_for_stack(server, "hang_in_lock", "flock")["phase"] == "php"
        finally:
            send_signal(collector, signal.SIGCONT)


def test_a_request_that_waits_for_an_fpm_worker_says_so(start_server):
    server = start_server(harness.EVENT_FPM, files={"hang.php": HANG}, workers=1)
    with Hang(server, "hang_in_lock", count=2):
        wait_until(lambda: sorted(request["phase"] for request in inflight(server))
                   == ["fpm-wait", "php"], "one request to run and one to wait")


def test_work_after_the_response_is_still_in_flight(start_server):
    harness.php.require("fpm")
    server = start_server(harness.EVENT_FPM, files={"hang.php": HANG})
    with Hang(server, "after_response") as hang:
        assert hang.replies[0].result().status == 200
        request = wait_for_stack(server, "after_response", "hang_in_lock", "flock")
        assert request["url"].startswith(server.url("/hang.php?how=after_response"))
