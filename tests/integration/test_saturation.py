# SPDX-License-Identifier: Apache-2.0
"""Servers with no worker left. Saturation takes real seconds, so all three happen at once."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from harness import EVENT_FPM, PREFORK, wait_until, watching
from openapi_client import DESCRIPTION, CheckedClient

FILES = {
    "export.php": """<?php $file = fopen(session_save_path() . '/lock', 'c'); flock($file, LOCK_EX);
        touch(session_save_path() . '/held');
        for ($i = 0; $i < 1500 && !file_exists('release'); $i++) usleep(100000);""",
    "cart.php": """<?php
        function take_lock() { flock(fopen(session_save_path() . '/lock', 'c'), LOCK_EX); }
        take_lock();""",
    "quick.txt": "text",
}


def hold_idle_connection(server, stack):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
    connection.sendall(b"GET /quick.txt HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert connection.recv(4096).startswith(b"HTTP/1.1 200")


@pytest.fixture(scope="module")
def alerted(start_module_server):
    """The alerts came while no worker was free. Then the servers were released."""
    clock = watching.Clock()
    with watching.webhook() as receiver, ThreadPoolExecutor(16) as pool:
        servers = {name: start_module_server(
            stack, files=FILES, env=clock.env,
            directives=f"KeepAliveTimeout 200\nXProfAlert {receiver.url}/{name}")
            for name, stack in (("httpd", PREFORK), ("fpm", EVENT_FPM), ("idle", PREFORK))}
        with contextlib.ExitStack() as connections:
            for name in ("httpd", "fpm"):
                server = servers[name]
                connections.callback(server.write, "release", "")
                pool.submit(server.get, "/export.php?customer=zq7marker", timeout=200)
                wait_until((server.dir / "tmp/held").exists, "the lock to be held")
                for _ in range(5):
                    pool.submit(server.get, "/cart.php", timeout=200)
            for _ in range(4):
                hold_idle_connection(servers["idle"], connections)
            wait_until(lambda: clock.advance(1) or all(receiver.at(f"/{name}") for name in servers),
                       "three alerts", timeout=120, interval=0.25)
        yield SimpleNamespace(servers=servers, receiver=receiver, clock=clock)


@pytest.mark.parametrize("name, start", [
    ("httpd", "All 4 of httpd's workers are busy."),
    ("fpm", "PHP-FPM has no free worker, and 2 requests wait for one.")])
def test_the_alert_names_the_wait_and_who_holds_the_lock(alerted, name, start):
    [incident] = alerted.receiver.at(f"/{name}")[0]["incidents"]
    assert incident["kind"] == "saturated"
    assert incident["message"].startswith(
        f"{start} Of the busy ones, 3 are waiting for a lock in take_lock, cart.php:2. "
        "The lock is held by GET /export.php, which has run for ")

    api = CheckedClient(alerted.servers[name].api, DESCRIPTION)
    workers = api("/api/incidents/{id}", id=incident["id"])["workers"]
    assert DESCRIPTION.fields({"$ref": "#/components/schemas/Workers"}).keys() <= api.seen.keys()
    assert [(one["endpoint"], one["holds_lock"]) for one in workers["requests"]] == \
        [("GET /export.php", True)] + [("GET /cart.php", False)] * 3
    assert workers["requests"][0]["id"] == incident["example"]
    assert "zq7marker" not in str(workers)


def test_idle_connections_are_named_as_the_cause(alerted):
    alert = alerted.receiver.at("/idle")[0]
    assert "4 hold a connection without serving a request" in alert["text"]


def test_the_end_is_announced_once(alerted):
    alerts = alerted.receiver.at("/fpm")
    wait_until(lambda: alerted.clock.advance(1) or len(alerts) > 1, "the end", interval=0.25)
    assert [alert["event"] for alert in alerts] == ["open", "end"]
