# SPDX-License-Identifier: Apache-2.0
"""Stacks are whole, PHP's frames stand in their true place, and frames have their right names."""

import re
import shutil
import subprocess

import pytest

import harness
from harness import build, scratch, wait_until
from harness.process import is_asleep
from sampling import (Session, is_rooted, measure, measure_pages, php, planted_module,
                      session_around, start_planted, thread_names)

MS = 1_000_000
GENERATED = "[generated code]"
JIT = {"opcache.jit": "tracing", "opcache.jit_buffer_size": "32M"}


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_planted(start_module_server, harness.PREFORK)


def share(profile, stacks, of):
    return sum(profile.values[stack] for stack in stacks) / sum(profile.values[s] for s in of)


def assert_callback_is_in_place(profile):
    """Shop::total calls array_map, whose C code calls Shop::price, which calls md5."""
    stack = profile.heaviest("Planted\\Shop::price", "md5")
    assert is_rooted(stack)
    inner = stack[stack.index("planted.php"):]
    assert inner[:4] == ("planted.php", "Planted\\page_shapes", "Planted\\Shop::total", "array_map")
    assert inner[5:9] == ("zend_call_function", "execute_ex", "Planted\\Shop::price", "md5")
    assert "PHP_MD5Update" in inner[9:]


@pytest.mark.parametrize("stack", [harness.PREFORK, harness.EVENT_FPM])
def test_php_frames_stand_among_native_ones(start_server, stack):
    server = start_planted(start_server, stack)
    profile, _ = measure_pages(server, php("shapes"), interval=MS)
    assert_callback_is_in_place(profile)
    generator = profile.heaviest("Planted\\page_shapes", "zend_generator_resume", "execute_ex",
                                 "Planted\\items", "Planted\\burn")
    assert is_rooted(generator)
    # A fiber has a machine stack of its own, but PHP knows who started it.
    assert profile.stacks("Planted\\page_shapes", "Fiber::start", "execute_ex", "Planted\\ten")
    assert is_rooted(profile.heaviest("Planted\\backtrack", "preg_match", GENERATED))


def test_php_frames_survive_opcaches_jit(start_server):
    server = start_planted(start_server, harness.EVENT_FPM, ini=JIT)
    profile, truths = measure_pages(server, php("cpu"), php("shapes"), interval=MS)
    regex = profile.heaviest("Planted\\backtrack", "preg_match")
    assert regex[regex.index("preg_match") - 1] in (GENERATED, "Planted\\backtrack")
    assert regex[regex.index("preg_match"):].count(GENERATED) == 1
    compiled = profile.stacks("zend_execute", "planted.php", "Planted\\seventy", "Planted\\burn",
                              GENERATED)
    assert share(profile, compiled, profile.stacks("Planted\\seventy")) > 0.5, profile
    assert profile.value("Planted\\seventy") == pytest.approx(truths["Planted\\seventy"], rel=0.1)


def test_php_frames_keep_their_place_under_a_monitor(start_server):
    server = start_planted(start_server, harness.PREFORK)
    assert server.api.get("/api/mon_start", query="Planted\\tiny").status == 204
    server.load(php("calls"), count=2)
    profile, _ = measure_pages(server, php("calls"), interval=MS)
    in_script = profile.stacks("Planted\\page_calls")
    assert profile.stacks("Planted\\page_calls", "xp_breakpoint_stub"), profile
    # The stub's first and last instructions have no caller to unwind to.
    in_place = profile.stacks("main", "execute_ex", "Planted\\page_calls")
    assert share(profile, in_place, in_script) > 0.8, profile


def test_without_the_probe_php_is_native_code(start_server):
    server = start_planted(start_server, harness.PREFORK, probe=False)
    if server.sapi != "mod_php":
        pytest.skip("this PHP has no mod_php")
    profile, truths = measure_pages(server, php("cpu"), interval=MS)
    assert profile.value("execute_ex") == pytest.approx(sum(truths.values()), rel=0.1)
    assert not profile.stacks("planted.php")


def test_awkward_native_frames_are_unwound(server):
    profile, _ = measure_pages(server, "/planted/awkward", interval=MS)
    assert is_rooted(profile.heaviest("awkward", "planted_raise", "on_signal", "planted_ten"))
    assert is_rooted(profile.heaviest("awkward", "planted_realigned", "planted_twenty"))
    assert profile.heaviest(GENERATED)[-3:] == ("awkward", "planted_generated", GENERATED)
    assert profile.heaviest("planted_wrong_table")[-2:] == ("awkward", "planted_wrong_table")


def test_a_deep_stack_keeps_its_innermost_frames(server):
    profile, _ = measure_pages(server, php("deep"), interval=MS)
    stack = profile.heaviest("Planted\\burn")
    assert len(stack) == 2048 and set(stack[:2000]) == {"Planted\\recurse"}


def test_jstackdepth_thread_and_pid(server):
    pid = server.worker_pids()[0]
    with server.traffic(php("cpu"), concurrency=2):
        profile = Session(server, jstackdepth=3, thread="", pid=pid, interval=MS).profile()
    assert {stack[0] for stack in profile.values} == {f"[{thread_names(pid)[0]} tid={pid}]"}
    assert {len(stack) for stack in profile.values} == {4}
    for stranger in (server.httpd.pid, server.collector_pid(), 1):
        assert server.api.get("/prof", pid=stranger).status == 400


def test_pid_can_be_a_php_fpm_worker(start_server):
    server = start_planted(start_server, harness.EVENT_FPM, workers=1)
    pid = server.json(php("pid"))["pid"]
    with server.traffic([php("cpu"), "/planted/private"]):
        profile = Session(server, pid=pid).profile()
    assert profile.stacks("Planted\\burn") and not profile.stacks("ap_run_handler")


def test_a_full_buffer_is_reported_as_dropped_samples(server):
    def counted():
        return server.api.json("/api/health")["dropped"]["profile_samples"]

    def work():
        earlier = counted()
        server.get(php("shapes"))
        return earlier

    session, profile, earlier = session_around(server, work, bufsize=40, interval=MS)
    assert 0 < len({stack[:n + 1] for stack in profile.values for n in range(len(stack))}) <= 40
    dropped = int(re.search(r"(?i)dropped\D*(\d+)", session.summary()).group(1))
    assert 0 < dropped == counted() - earlier


def address_of(symbol):
    listing = build.output_of("nm", planted_module())
    return int(re.search(rf"^(\w+) t {symbol}$", listing, re.M).group(1), 16)


def test_names_come_from_a_matching_debug_file_or_are_addresses(start_server):
    directory = scratch.new_directory("stripped")
    module, debug, aside = (directory / name for name in ("mod_planted.so", "a.debug", "aside"))
    subprocess.run(["objcopy", "--only-keep-debug", planted_module(), debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", planted_module(),
                    module], check=True)
    server = start_planted(start_server, "event", module)

    def burner():
        profile, _ = measure_pages(server, "/planted/private", interval=MS)
        stack = profile.heaviest("planted_handler")
        return stack[stack.index("planted_handler") + 2]

    assert burner() == "planted_private"

    # Another build, under the names of both files.
    source = directory / "other.c"
    source.write_text('void other(void) { __asm__(".skip 100000"); }')
    build.compile_library(source, aside)
    shutil.copy(aside, debug)
    assert burner() == f"mod_planted.so+{address_of('planted_private'):#x}"
    aside.replace(module)
    profile, _ = measure_pages(server, "/planted/private", interval=MS)
    assert profile.stacks(f"mod_planted.so+{address_of('planted_private'):#x}")
    assert not profile.stacks("other")


@pytest.mark.parametrize("stack", [harness.PREFORK, harness.EVENT_FPM])
def test_wordpress_stacks_reach_their_root(start_server, wordpress, stack):
    server = start_server(stack, docroot=wordpress.docroot, workers=2)
    server.load("/", count=4)
    profile, replies = measure(server, lambda: server.load(["/", "/?p=101"], 30, concurrency=2),
                               duration=3, interval=MS)
    assert {reply.status for reply in replies} == {200}
    generated = profile.stacks(GENERATED)
    plain = set(profile.values) - set(generated)
    assert share(profile, filter(is_rooted, plain), plain) >= 0.99, profile
    assert all("index.php" in stack for stack in generated)
    assert profile.value("execute_ex", "index.php", "wp-blog-header.php") > 0.7 * profile.total


def test_http2_threads_are_sampled(start_server):
    server = start_planted(start_server, "event", modules=("http2",))
    server.configure(directives=server.options.directives + "\nProtocols h2c http/1.1")
    server.restart()

    def is_started(pid):  # A thread that is newer than the session is sampled only after a delay.
        return len(thread_names(pid)) > 8 and is_asleep(pid)

    wait_until(lambda: sum(map(is_started, server.worker_pids())) == 2, "the new children")
    curl = ["curl", "-sf", "--http2-prior-knowledge", "--noproxy", "*", server.url("/planted/cpu")]
    profile, _ = measure(server, lambda: build.output_of(*curl), interval=MS)
    assert profile.value("planted_seventy") == pytest.approx(280 * MS, rel=0.1)
    assert any("mod_http2" in frame or "h2_" in frame
               for frame in profile.heaviest("planted_seventy"))
