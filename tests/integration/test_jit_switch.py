# SPDX-License-Identifier: Apache-2.0
"""A JIT that has a buffer but is off, as Debian 13 ships it, and scripts that turn it on."""

import threading

import pytest

from harness import EVENT_FPM, PREFORK, php, wait_until
from monitoring import JIT, Monitor, run, totals, watching

# PHP 8.1 reads a bare "off" as "disable", and then keeps no buffer.
OFF = "off" if php.version() >= (8, 2) else '"off"'
JIT_OFF = {**JIT, "opcache.jit": OFF, "opcache.optimization_level": "0x7FFE3FFF"}
COLLECT = "/api/callgraphs/collect"
FILES = {
    "old.php": """<?php function old($x) { if ($x % 7 == 0) throw new Exception; return $x; }""",
    "new.php": """<?php
        function twice($x) { return 2 * $x; }
        function hot() {
            for ($sum = 0, $i = 1; $i <= 700; $i++) {
                try { $sum += twice(old($i)) + strlen(md5("$i")); } catch (Exception) {}
            }
            return $sum;
        }""",
    "early.php": "<?php require 'old.php'; echo old(1) + old(2);",
    "late.php": """<?php require 'old.php';
        if (isset($_GET['jit'])) ini_set('opcache.jit', $_GET['jit']);
        if (isset($_GET['gate'])) {
            touch("$_GET[gate].reached");
            while (!file_exists($_GET['gate'])) usleep(5000);
        }
        require 'new.php';
        echo hot(), ' ', hot();""",
}
SUM = sum(2 * i + 32 for i in range(1, 701) if i % 7)
PAGE = f"{SUM} {SUM}"


def free_jit_memory(server):
    return int(run(server, "echo opcache_get_status(false)['jit']['buffer_free'];"))


@pytest.mark.parametrize("stack", [PREFORK, EVENT_FPM])
def test_monitors_and_call_graphs_work_while_the_jit_is_off(start_server, stack):
    server = start_server(stack, files=FILES, ini=JIT_OFF)
    assert free_jit_memory(server) > 0
    with watching(server, "twice", "md5") as monitors:
        assert server.api.post(COLLECT, {"url": "late.php"}).status == 200
        assert server.get("/late.php", jit="off").text == PAGE
        assert totals(monitors) == [1200, 1200]
    wait_until(lambda: server.api.json(COLLECT)["collected"] == 1, "the graph")


@pytest.mark.parametrize("mode", ["tracing", "function", "1235"])
def test_a_script_turns_the_jit_on_under_monitors_and_call_graphs(start_server, mode):
    server = start_server(EVENT_FPM, files=FILES, ini=JIT_OFF, directives="XProfCallGraph 100%")
    monitors = [Monitor(server, query) for query in ("old", "twice", "md5")]
    assert server.get("/early.php").text == "3"
    before = free_jit_memory(server)

    # This request began with patching, and meets the JIT's code that another worker makes.
    gate, replies = server.dir / "tmp/gate", []
    waiting = threading.Thread(target=lambda: replies.append(server.get("/late.php", gate=gate)))
    waiting.start()
    wait_until(gate.with_suffix(".reached").exists, "the request to begin")
    replies.append(server.get("/late.php", jit=mode))
    gate.touch()
    waiting.join()
    replies += server.load("/late.php", 16)

    assert [reply.text for reply in replies] == [PAGE] * 18
    assert free_jit_memory(server) < before
    assert totals(monitors) == [2, 0, 0]
    for entry in (monitor.entry() for monitor in monitors):
        assert entry["state"] == "untimed" and "turned opcache's JIT on" in entry["message"]
    assert server.api.json("/api/health")["dropped"]["lost_call_graphs"] == 2


def test_a_pool_that_turns_the_jit_on_is_not_patched(start_server):
    php.require("fpm")
    server = start_server(EVENT_FPM, files=FILES, ini=JIT_OFF,
                          pool="php_admin_value[opcache.jit] = tracing\n")
    assert server.get("/late.php").text == PAGE
    reply = server.api.get("/api/mon_start", query="twice")
    assert reply.status == 400 and "Remove that setting" in reply.json()["message"]
