# SPDX-License-Identifier: Apache-2.0
"""Samples, errors, resources and the functions for applications."""

import re

import pytest

import harness
from harness import php
from recording import PERIOD_MS, SHOW_ID, assert_close, cuts, run, time_in, timeline, trace_of

TIMED = """
function timed($work) { $t = hrtime(true); $work(); echo (hrtime(true) - $t) / 1e6, ' '; }
function spin($ms) { for ($end = hrtime(true) + $ms * 1e6; hrtime(true) < $end;) {
    for ($i = 0; $i < 2000; $i++); } }
"""


@pytest.fixture(scope="module", params=[harness.PREFORK, harness.EVENT_FPM])
def server(start_module_server, request):
    if request.param == harness.PREFORK:
        php.require("mod_php")
    return start_module_server(request.param, directives=SHOW_ID, workers=2)


def times(reply):
    return [float(word) for word in reply.text.split()]


def errors(trace):
    return [(error["type"], error["message"]) for error in trace["errors"]]


@harness.three_tries
def test_samples_follow_the_script_in_time_order(server):
    reply, trace = run(server, TIMED + """
        function first() { spin(80); }
        function second() { usleep(120000); }
        function third() { spin(40); }
        timed('first'); timed('second'); timed('third');""")
    samples = timeline(server, trace)

    for name, true_ms in zip(("first", "second", "third"), times(reply)):
        assert_close(time_in(samples, name), true_ms)
    order = [stack[2] for _, _, stack in samples if len(stack) > 2 and stack[2] != "hrtime"]
    assert order == sorted(order)
    assert all(start + duration <= following + 0.001
               for (start, duration, _), (following, _, _) in zip(samples, samples[1:]))
    assert times(reply)[1] >= 120


@harness.three_tries
def test_time_in_a_built_in_function_bears_its_name(server):
    reply, trace = run(server, TIMED + """
        function stretch() { hash_pbkdf2('sha256', 'a', 'b', 150000); }
        timed('stretch');""")
    assert_close(time_in(timeline(server, trace), "stretch", "hash_pbkdf2"), times(reply)[0])


@pytest.mark.parametrize("setting", ["", "ini_set('opcache.enable', '0');"])
def test_code_that_takes_the_place_of_other_code_has_its_own_name(server, setting):
    """PHP gives a closure or a file the address of an earlier one."""
    for name in "abcd":
        server.write(f"part-{name}.php", f"<?php {'usleep' if name in 'ac' else 'srand'}(1000);")
    _, trace = run(server, setting + """
        class A {} class B {}
        $wait = function () { usleep(1000); };
        foreach (['A', 'B'] as $class) { Closure::bind($wait, null, $class)(); }
        foreach (range('a', 'd') as $name) { include "part-$name.php"; }""")
    assert [span["function"] for span in trace["spans"]] == \
        ["A::{closure}", "B::{closure}", "part-a.php", "part-c.php"]


def test_files_that_an_exception_leaves_keep_their_own_names(server):
    for name in "abcd":
        server.write(f"throws-{name}.php", "<?php $all = [new Waits, throw $thrown];")
    _, trace = run(server, """
        $thrown = new Exception;
        class Waits { function __destruct() { usleep(12000); } }
        foreach (range('a', 'd') as $name) {
            try { include "throws-$name.php"; } catch (Exception) {}
        }""")
    files = {stack[1] for _, _, stack in timeline(server, trace) if "Waits::__destruct" in stack}
    assert files == {f"throws-{name}.php" for name in "abcd"}


def test_sampling_breaks_no_wait(server):
    reply, _ = run(server, TIMED + """
        [$a, $b] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
        timed(function () use ($a) { $r = [$a]; $n = null;
            stream_select($r, $n, $n, 0, 60000) === 0 or print('failed'); });
        timed(function () use ($a) { stream_set_timeout($a, 0, 60000); fread($a, 1); });
        timed(fn() => time_nanosleep(0, 60000000) === true or print('failed'));""")
    assert min(times(reply)) >= 59


def test_frames_are_named_in_one_way(server):
    server.write("part.php", "<?php (function () { trigger_error('here'); })();")
    _, trace = run(server, r"""namespace Shop;
        class Base { static function make() { array_map(fn() => (new class {
            function __call($name, $_) { foreach (steps() as $step); } })->magic(), [1]); } }
        class Cart extends Base {}
        function steps() { yield require 'part.php'; }
        (new \Fiber(Cart::make(...)))->start();""", name="names.php")
    assert trace["errors"][0]["stack"] == [
        "names.php", "Fiber::start", "Shop\\Base::make", "array_map", "Shop\\Base::{closure}",
        "class@anonymous::__call", "Shop\\steps", "part.php", "{closure:part.php:1}",
        "trigger_error"]
    assert trace["errors"][0]["frames"][6] == [str(server.docroot / "names.php"), 5]


def test_a_stack_of_10000_frames_keeps_both_ends(server):
    reply, trace = run(server, """
        function down($n) { return $n ? down($n - 1) + 1 : bottom(); }
        function bottom() { usleep(20000); return 0; }
        echo down(9996);""", name="deep.php")
    stack = trace["spans"][0]["stack"]
    assert reply.text == "9996"
    assert stack[:2] == ["deep.php", "down"] and stack[-2:] == ["bottom", "usleep"]
    assert stack.count("(frames cut)") == 1 and len(stack) - 1 + cuts(trace)["frames"] == 10000


@harness.three_tries
def test_a_long_request_is_thinned_and_keeps_its_time(start_server):
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID + "XProfSampleInterval 1ms")
    reply, trace = run(server, TIMED + """
        function a($n) { $n ? (mt_rand(0, 1) ? a($n - 1) : b($n - 1)) : usleep(1000); }
        function b($n) { a($n); }
        timed(function () { for ($i = 0; $i < 1200; $i++) { a(100); } });""")
    with harness.timing():
        assert cuts(trace).get("samples", 0) > 0
    assert_close(time_in(timeline(server, trace), "timed"), times(reply)[0])


def test_33_million_calls_make_a_small_trace(server):
    reply, trace = run(server, """
        function small($n) { return $n + 1; }
        for ($n = 0; $n < 33000000;) { $n = small($n); }
        echo $n;""", name="calls.php")
    # Whether a sample names `small` or its caller is chance: it has no call and no jump.
    assert reply.text == "33000000" and time_in(timeline(server, trace), "calls.php") > 0
    assert len(server.api.get(f"/api/traces/{trace['id']}/profile", output="html").body) < 1e6


def test_cpu_and_memory_are_the_requests_own(server):
    code = TIMED + """
        function cpu() { $u = getrusage(); return ($u['ru_utime.tv_sec'] + $u['ru_stime.tv_sec'])
            * 1e3 + ($u['ru_utime.tv_usec'] + $u['ru_stime.tv_usec']) / 1e3; }
        ini_set('memory_limit', '90M');
        $start = cpu(); usleep(50000);
        for ($held = []; count($held) < $_GET['count'];) {
            $held[] = str_repeat('x', rand(990, 999)); }
        while (cpu() < $start + 100) { spin(1); }
        echo cpu() - $start, ' ', memory_get_peak_usage();"""
    for count in (30000, 30000, 30000, 1, 1):
        reply, trace = run(server, code, count=count)
        cpu_ms, peak = times(reply)
        assert 0 <= trace["memory"] - peak <= 3 << 20
    assert_close(trace["cpu_ms"], cpu_ms)
    assert trace["php"]["memory_limit"] == 90 << 20 and trace["php"]["opcache"] == "on"


def test_memory_is_charged_to_the_line_that_took_it_however_quickly(start_server):
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID)  # with no heap left from others
    _, trace = run(server, TIMED + """ini_set('memory_limit', '16M');
        function grab() { return str_repeat('x', $_GET['size']); }
        $held = grab();
        spin(20);""", size=13_000_000)
    finding, = [finding for finding in trace["findings"] if "memory" in finding["kind"]]
    assert (finding["function"], finding["line"]) == ("grab", 6)


def test_an_opcache_that_is_off_or_full_is_seen(start_server):
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID, workers=1,
                          ini={"opcache.max_accelerated_files": 200})
    for number in range(260):
        server.write(f"many/{number}.php", "<?php ")
    _, trace = run(server, "foreach (glob('many/*') as $file) { require $file; }")
    assert trace["php"]["opcache"] == "full"
    assert run(server, "ini_set('opcache.enable', 0);")[1]["php"]["opcache"] == "off"


@harness.three_tries
def test_a_wait_for_the_session_lock_is_a_span(server):
    server.write("session.php", "<?php " + TIMED + """
        session_id('shared'); ob_start(); timed('session_start'); usleep(300000);""")
    slower = max(server.load("/session.php", count=2), key=times)
    span = trace_of(server, slower)["spans"][0]
    assert (span["kind"], span["name"]) == ("session-lock", "session_start")
    assert_close(span["duration_ms"], times(slower)[0])


def test_errors_are_recorded_whatever_handles_them(server):
    _, trace = run(server, """function inner() { return [][$_GET['key']]; }
        inner();
        @trigger_error('quiet', E_USER_WARNING);
        set_error_handler(fn() => true);
        for ($i = 0; $i < 1000; $i++) { trigger_error('again'); }
        trigger_error('survived', E_USER_ERROR);""", name="warn.php", key="k")
    found = [error for error in trace["errors"] if error["type"] != "E_DEPRECATED"]

    assert [(error["type"], error["message"], error["line"], error["silenced"], error["count"])
            for error in found] == [
        ("E_WARNING", 'Undefined array key "k"', 1, False, 1),
        ("E_USER_WARNING", "quiet", 3, True, 1),
        ("E_USER_NOTICE", "again", 5, False, 1000),
        ("E_USER_ERROR", "survived", 6, False, 1)]
    assert found[0]["stack"] == ["warn.php", "inner"] and not trace["fatal"]


def test_a_storm_of_errors_is_cut_and_hides_no_fatal_one(server):
    _, trace = run(server, """
        for ($i = 0; $i < 5000; $i++) { @trigger_error("number $i"); }
        trigger_error('loud');
        missing();""")
    assert errors(trace)[-2:] == [
        ("E_USER_NOTICE", "loud"),
        ("E_ERROR", "Uncaught Error: Call to undefined function missing()")]
    assert len(trace["errors"]) + cuts(trace)["errors"] == 5002


THROWERS = """
    function origin() { throw new LogicException('inner'); }
    function wrap() { try { origin(); } catch (TypeError | LogicException $e) {
        throw new RuntimeException('outer', 0, $e); } }
    function pass() { try { wrap(); } catch (TypeError | Unloaded $e) {} finally { echo 'f'; } }
    try { pass(); } catch (Exception $e) {}
"""


@pytest.mark.parametrize("handler", [
    "",
    "set_exception_handler(function () { echo 'handled'; });",
    "set_exception_handler(function ($e) { throw $e; });",
])
def test_an_uncaught_exception_is_recorded_once(server, handler):
    _, trace = run(server, f"echo 'x'; flush(); {handler} {THROWERS} pass();", name="throw.php")
    error, = trace["errors"]
    assert (error["type"], error["line"], error["fatal"]) == ("E_ERROR", 4, True)
    assert error["message"] == "Uncaught RuntimeException: outer\nCaused by LogicException: inner"
    assert error["stack"] == ["throw.php", "pass", "wrap"]
    assert trace["status"] == 200  # what was really sent
    assert server.api.json("/api/traces", filter=f"php.fatal id = {trace['id']}")["traces"]


def test_an_exception_that_is_dropped_without_a_catch_is_no_error(server):
    reply, trace = run(server, """set_exception_handler('var_dump');
        function drop() { try { throw new Exception(); } finally { return 'a'; } }
        class Tree extends RecursiveArrayIterator {
            function getChildren(): static { throw new Exception(); } }
        foreach (new RecursiveIteratorIterator(new Tree([[1], drop()]), 0, 16) as $leaf) echo $leaf;
        """)
    assert reply.text == "a" and trace["errors"] == []


@pytest.mark.parametrize("code, kind, message", [
    ("ini_set('memory_limit', '8M'); function f() { for ($a = [];;) $a[] = rand() . 'x'; } f();",
     "E_ERROR", "Allowed memory size"),
    ("ini_set('memory_limit', '8M'); function f() { f(); } f();", "E_ERROR", "Allowed memory size"),
    ("set_time_limit(1); function f() { for (;;); } f();", "E_ERROR", "Maximum execution time"),
    ("function f() { eval('class A { function a() {} function a() {} }'); } f();",
     "E_COMPILE_ERROR", "Cannot redeclare"),
])
def test_a_fatal_error_is_recorded_with_its_stack(server, code, kind, message):
    reply, trace = run(server, "set_error_handler(fn() => true); " + code)
    error, = trace["errors"]
    assert (reply.status, trace["status"], trace["partial"]) == (500, 500, False)
    assert error["type"] == kind and error["message"].startswith(message)
    assert error["fatal"] and error["stack"][-1] == "f"


def test_a_script_that_does_not_parse_is_recorded(server):
    _, trace = run(server, "if (")
    assert [error["type"] for error in trace["errors"]] == ["E_PARSE"] and trace["fatal"]


def test_applications_can_name_annotate_and_time(server):
    reply, trace = run(server, """
        xprof_set_endpoint('GET /orders/{id}');
        foreach (['plan' => 'free', 'items' => 3, 'total' => 9.5, 'new' => true, 'odd' => [],
                  'nan' => NAN, 'api_key' => 1234] as $name => $value) {
            xprof_annotate($name, $value);
        }
        xprof_annotate('plan', 'gold');
        $outer = xprof_span_start('checkout');
        $start = hrtime(true);
        xprof_span_start('forgotten');
        usleep(30000);
        $inside = hrtime(true) - $start;
        xprof_span_end($outer); xprof_span_end($outer); xprof_span_end(-1);
        echo xprof_trace_id(), ' ', $inside / 1e6;""")
    trace_id, inside_ms = reply.text.split()
    spans = {span["name"]: span for span in trace["spans"]}

    assert (trace_id, trace["endpoint"]) == (trace["id"], "GET /orders/{id}")
    assert trace["annotations"] == {"plan": "gold", "items": 3, "total": 9.5, "new": True,
                                    "odd": "array", "nan": "NAN", "api_key": "[redacted]"}
    assert float(inside_ms) - 0.01 <= spans["checkout"]["duration_ms"] <= trace["duration_ms"]
    assert (spans["checkout"]["unfinished"], spans["forgotten"]["unfinished"]) == (False, True)
    found = server.api.json("/api/traces", filter='annotation.plan = "gold" annotation.items > 2')
    assert [summary["id"] for summary in found["traces"]] == [trace_id]


def test_the_functions_do_nothing_outside_a_trace_and_match_their_stubs():
    listing = """foreach (get_defined_functions() as $names) foreach ($names as $name) {
        if (str_starts_with($name, 'xprof_')) { $f = new ReflectionFunction($name);
            echo $name, ' ', implode(',', $f->getParameters()), ' ',
                 $f->getReturnType(), "\\n"; } }"""
    stubs = re.sub(r"\{\n\}", "{ throw new Error(); }",
                   (harness.ROOT / "conf/xprof.stub.php").read_text())
    real = php.run_php(f"<?php {listing}").stdout
    assert real == php.run_php(stubs + listing, probe=False).stdout and real.count("\n") == 7
    assert php.run_php("""<?php xprof_set_endpoint('a'); xprof_annotate('a', 1);
        xprof_span_end(xprof_span_start('a')); var_dump(xprof_trace_id());""").stdout == "NULL\n"


def test_short_requests_are_sampled_in_proportion(server):
    server.write("short.php", "<?php " + TIMED + "timed(fn() => usleep(1000));")
    replies = server.load("/short.php", count=400, concurrency=1)
    true_ms = sum(float(reply.text) for reply in replies)
    run(server, "")
    stacks = server.api.get("/api/flamegraph", filter='http.url contains "short.php"',
                            output="collapsed").text
    sampled_ms = PERIOD_MS * sum(int(line.rpartition(" ")[2]) for line in stacks.splitlines()
                                 if "usleep" in line)
    assert 0.55 < sampled_ms / true_ms < 1.45
