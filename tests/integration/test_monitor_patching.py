# SPDX-License-Identifier: Apache-2.0
"""Patches live in opcache's memory: they must be safe there, and must not stay."""

import os
import re
import signal
import struct
from pathlib import Path

import pytest

from harness import EVENT_FPM, PREFORK, build, php, wait_until
from monitoring import JIT, OBSERVER, Monitor, totals, watching

LIBRARY = """<?php function f($x) { return $x + 1; }
    trait T { function t($x) { return $x + 2; } }
    class Base { function m($x) { return $x + 3; } } class C extends Base { use T; }"""
FILES = {
    "library.php": LIBRARY,
    "a.php": """<?php function_exists('f') or require __DIR__ . '/library.php';
                echo f(1), (new C)->t(1), (new C)->m(1);""",
    "reset.php": "<?php echo (int) opcache_reset();",
    "die.php": "<?php require __DIR__ . '/library.php'; f(1); posix_kill(getmypid(), 9);",
}
QUERIES = ("f", "C::t", "Base::m")
BOTH = pytest.mark.parametrize("stack", [PREFORK, EVENT_FPM])


def pages(server, count=8, path="/a.php"):
    assert {reply.text for reply in server.load(path, count)} == {"234"}


def breakpoints(server):
    """Counts the stub's address in opcache's memory, as the kernel and the linker tell them."""
    pid = (server.php or server.httpd).pid
    maps = Path(f"/proc/{pid}/maps").read_text()
    base, library = re.search(r"^(\w+)-.* (/\S+/xprof\.so)$", maps, re.M).groups()
    offset = re.search(r"(\w+) t xp_breakpoint_stub$", build.output_of("nm", library), re.M)[1]
    address = struct.pack("P", int(base, 16) + int(offset, 16))
    ranges = [(int(start, 16), int(end, 16))
              for start, end in re.findall(r"^(\w+)-(\w+) rw-s .* /dev/zero", maps, re.M)]
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return sum(os.pread(memory.fileno(), end - start, start).count(address)
                   for start, end in ranges)


def start(start_server, stack, ini=(), **options):
    return start_server(stack, files=FILES, **options, ini={
        "opcache.memory_consumption": 16, "opcache.interned_strings_buffer": 4, **dict(ini)})


@BOTH
def test_a_patch_goes_with_its_monitor(start_server, stack):
    server = start(start_server, stack)
    pages(server)
    assert breakpoints(server) == 0
    with watching(server, *QUERIES):
        pages(server)
        assert breakpoints(server) == 6
        server.api.get("/api/trace_set", spec="pause")
        pages(server, 1)
        assert breakpoints(server) == 0
        server.api.get("/api/trace_set", spec="all")
        pages(server, 1)
        assert breakpoints(server) == 6
    pages(server, 1)
    assert breakpoints(server) == 0


@BOTH
def test_counts_stay_exact_through_opcache_resets_and_changed_files(start_server, stack):
    server = start(start_server, stack)
    with watching(server, *QUERIES) as monitors:
        with server.traffic("/a.php") as traffic:
            for round_ in range(5):
                server.get("/reset.php")
                traffic.wait_for(10)
                changed = server.write("changed.php", LIBRARY + "\n" * round_)
                changed.replace(server.docroot / "library.php")
                traffic.wait_for(10)
        assert {reply.text for reply in traffic.replies} == {"234"}
        assert totals(monitors) == [len(traffic.replies)] * 3


@BOTH
def test_preloaded_functions(start_server, stack):
    server = start(start_server, stack, started=False, ini={
        "opcache.preload": "${DIR}/htdocs/library.php",
        "opcache.preload_user": build.WEB_USER.pw_name}).start()
    server.write("loaded.php", "<?php echo (int) class_exists('C');")
    assert server.get("/loaded.php").text == "1"
    with watching(server, *QUERIES) as monitors:
        pages(server)
        assert totals(monitors) == [8, 8, 8]
    pages(server, 1)
    assert breakpoints(server) == 0


@BOTH
def test_a_worker_killed_while_armed(start_server, stack):
    server = start(start_server, stack)
    with watching(server, "f") as monitor:
        try:
            assert server.get("/die.php").status == 503
        except ConnectionError:
            assert stack == PREFORK
        assert breakpoints(server) == 2
        pages(server)
        assert monitor.total() == 9
    pages(server, 1)
    assert breakpoints(server) == 0


def test_workers_that_never_met_the_module_undo_a_patch_when_its_lease_ends(start_server):
    server = start(start_server, EVENT_FPM)
    Monitor(server, "f")
    pages(server)
    os.killpg(server.httpd.pid, signal.SIGKILL)
    server.stop_httpd()
    server.configure(module=False, prefix=None)
    server.start_httpd()
    assert breakpoints(server) == 2
    wait_until(lambda: pages(server, 1) or breakpoints(server) == 0, "the lease to end",
               interval=0.5)


def test_pools_that_cannot_patch_survive_another_pools_patch(start_server):
    php.require("fpm")
    strangers = {"nobody": {"user": "nobody"} if build.IS_ROOT else {}, "forbidden": {}}
    pools = "".join(php.fpm_pool(name, f"${{DIR}}/tmp/{name}.sock", 1, **options)
                    for name, options in strangers.items())
    routes = "".join(f"ProxyPassMatch ^/{name}/(.*)$ "
                     f"unix:${{DIR}}/tmp/{name}.sock|fcgi://{name}${{DIR}}/htdocs/$1\n"
                     for name in strangers)
    server = start(start_server, EVENT_FPM, pool=pools + "php_admin_value[xprof.patch] = 0\n",
                   directives=routes)
    with watching(server, "f") as monitor:
        for _ in range(3):
            pages(server, 2)
            for name in strangers:
                pages(server, 1, f"/{name}/a.php")
            assert breakpoints(server) == 2
        assert monitor.total() == (6 if build.IS_ROOT else 9)
    assert ("may not open" in server.logs()) == build.IS_ROOT


@pytest.mark.parametrize("ini, cause", [
    (JIT, "JIT"), ({"opcache.protect_memory": 1}, "protect_memory"),
    ({"opcache.file_cache": "${DIR}/tmp"}, "file_cache"), ({"xprof.patch": 0}, "xprof.patch=0")])
def test_where_patching_is_unsafe_the_observer_is_advised_and_works(start_server, ini, cause):
    server = start(start_server, EVENT_FPM, ini)
    early = Monitor(server, "f")
    pages(server)
    reply = server.api.get("/api/mon_start", query="Base::m")
    assert reply.status == 400 and early.entry()["state"] == "untimed"
    for message in (reply.json()["message"], early.entry()["message"]):
        assert cause in message and "xprof.observer=1" in message
    assert breakpoints(server) == 0

    server.configure(ini={**server.options.ini, **OBSERVER})
    server.restart_php()
    pages(server)
    assert (early.total(), early.entry()["state"], breakpoints(server)) == (8, "active", 0)


def test_a_forked_child_counts_nothing(start_server):
    php.require("pcntl")
    server = start(start_server, "event+cgi")
    server.write("fork.php", """<?php function f($x) { return $x ? pcntl_fork() : 0; }
        $child = f(1); f(0);
        if ($child === 0) posix_kill(getmypid(), 9);
        pcntl_waitpid($child, $status); echo 'done';""")
    with watching(server, "f") as monitor:
        assert server.get("/fork.php").text == "done"
        assert monitor.total() == 2
