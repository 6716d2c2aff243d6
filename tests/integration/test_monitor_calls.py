# SPDX-License-Identifier: Apache-2.0
"""Every way in which a PHP call can begin and end, by patching and by the observer alike.

Captures show each call at once and in order, so most of these tests need not wait for a sample.
"""

import pytest

from harness import EVENT_FPM, PREFORK, php
from monitoring import JIT, OBSERVER, PATCH, run, totals, watching

MODES = {
    "patch": (PREFORK, PATCH),
    "patch-fpm": (EVENT_FPM, PATCH),
    "patch-no-opcache": (PREFORK, {"opcache.enable": 0}),
    "observer": (PREFORK, OBSERVER),
    "observer-jit": (EVENT_FPM, {**OBSERVER, **JIT}),
}


@pytest.fixture(scope="module", params=MODES)
def server(request, start_module_server):
    stack, ini = MODES[request.param]
    started = start_module_server(stack, ini=ini, workers=1)
    if "jit" in request.param:
        assert run(started, "echo (int) opcache_get_status()['jit']['on'];") == "1"
    return started


def calls_of(server, query, code, page="", status=200):
    """What a capture shows. The script runs cold and warm, and must give the same each time."""
    server.write("script.php", "<?php " + code)
    with watching(server, query) as monitor:
        seen = []
        for _ in range(3):
            monitor.capture()
            reply = server.get("/script.php")
            assert (reply.status, reply.text) == (status, page)
            seen.append(monitor.calls())
        assert seen[0] == seen[1] == seen[2]
        return seen[0]


def test_arguments_and_results(server):
    code = """function f($a, $b = 2, ...$more) { return $a * $b; }
              echo f(3, 4), f(b: 5, a: 1), f(1, 1, 'x');"""
    assert calls_of(server, "f", code, "1251") == [
        ("[3, 4]", "12"), ("[1, 5]", "5"), ('[1, 1, "x"]', "1")]


def test_a_guard_sees_a_default_argument(server):
    code = "function f($a, $b = 2) { return $a + $b; } echo f(1), f(1, 5);"
    assert [result for _, result in calls_of(server, "f($a, $b) when $b == 2", code, "36")] == ["3"]


def test_references_and_bare_returns(server):
    code = """function &pick(array &$list) { return $list[0]; }
              function nothing($x) { if ($x) return; usleep(0); }
              $list = [7]; $first = &pick($list); $first++; nothing(1); nothing(0);
              echo $list[0];"""
    assert calls_of(server, "pick", code, "8") == [("[[7]]", "7")]
    assert calls_of(server, "nothing", code, "8") == [("[1]", "null"), ("[0]", "null")]


def test_callbacks_closures_and_reflection(server):
    code = """function f($x) { return $x + 1; }
              array_map('f', [1]); call_user_func('f', 2); $c = f(...); $c(3);
              (new ReflectionFunction('f'))->invoke(4);"""
    assert calls_of(server, "f", code) == [(f"[{n}]", str(n + 1)) for n in range(1, 5)]


def test_an_exception_does_not_end_measuring(server):
    code = """function f($x) { usleep(1000); if ($x) throw new RuntimeException("no"); return 7; }
              try { f(1); } catch (Exception $e) {} f(0); f(0);"""
    server.write("script.php", "<?php " + code)
    with watching(server, "f") as monitor:
        monitor.capture(threshold=0, limit=3)
        server.get("/script.php")
        assert [result for _, result in monitor.calls()] == ["** RuntimeException: no", "7", "7"]
        assert monitor.total() == 3


def test_catch_and_finally(server):
    code = """function thrower() { throw new LogicException("deep"); }
              function f($how) {
                  switch ($how) {
                  case 'caught': try { thrower(); } catch (LogicException) { return 'kept'; }
                  case 'missed': try { thrower(); } catch (TypeError) { return 'wrong'; }
                  case 'finally': try { thrower(); } finally { echo 'F'; }
                  case 'overruled': try { thrower(); } finally { return 'overruled'; }
                  case 'replaced': try { thrower(); } finally { throw new Error('second'); }
                  case 'outer': try { try { thrower(); } finally { echo 'G'; } }
                                catch (Exception) { return 'outer'; }
                  case 'returned': try { return 'early'; } finally { echo 'H'; }
                  }
              }
              foreach (['caught', 'missed', 'finally', 'overruled', 'replaced', 'outer',
                        'returned'] as $how) { try { f($how); } catch (Throwable) {} }"""
    assert [result for _, result in calls_of(server, "f", code, "FGH")] == [
        '"kept"', "** LogicException: deep", "** LogicException: deep", '"overruled"',
        "** Error: second", '"outer"', '"early"']


def test_a_destructor_that_throws_during_a_return(server):
    code = """class Bomb { function __destruct() { throw new Exception("late"); } }
              function bombs() { return [new Bomb]; }
              function f() { foreach (bombs() as $key => $bomb) {
                  unset($bomb); try { return $key; } catch (Exception) { echo 'inside'; } } }
              for ($i = 0; $i < 2; $i++) { try { f(); } catch (Exception) { echo 'outside'; } }"""
    assert calls_of(server, "f", code, "outside" * 2) == [("[]", "** Exception: late")] * 2


def test_a_function_that_begins_with_a_loop(server):
    code = "function f($n) { do { $n--; } while ($n > 0); return $n; } f(5); f(3);"
    assert calls_of(server, "f", code) == [("[5]", "0"), ("[3]", "0")]
    assert calls_of(server, "f($n) when $n == 3", code) == [("[3]", "0")]


def test_recursion(server):
    code = "function r($n) { usleep(10000); if ($n > 1) r($n - 1); } r(3);"
    server.write("script.php", "<?php " + code)
    with watching(server, "r", "#funlatency recursion = all, mfa = r/1", capture=True) as monitors:
        server.get("/script.php")
        outermost, every = (monitor.captured()["items"] for monitor in monitors)
        assert totals(monitors) == [1, 3]
    assert [item["args"] for item in outermost] == ["[3]"]
    assert [item["args"] for item in every] == ["[1]", "[2]", "[3]"]
    assert outermost[0]["call_time"] >= 30000 and every[0]["call_time"] >= 10000
    assert every[1]["call_time"] >= every[0]["call_time"] + 10000
    assert every[2]["call_time"] >= every[1]["call_time"] + 10000


def test_a_generator_is_timed_per_resume(server):
    code = """function inner() { yield 'c'; }
              function g() { yield 'a'; try { yield 'b'; } catch (Exception) { yield 'caught'; }
                             return 'end'; }
              $never = g(); foreach (g() as $value) echo $value;
              $g = g(); $g->next(); echo $g->throw(new Exception);
              try { $g->throw(new Exception('out')); } catch (Exception) {}"""
    assert [result for _, result in calls_of(server, "g", code, "abcaught")] == [
        '"a"', '"b"', '"end"', '"a"', '"b"', '"caught"', "** Exception: out"]


def test_a_generator_that_delegates(server):
    code = """function inner() { yield 1; yield 2; return 3; }
              function outer() { return yield from inner(); }
              foreach (outer() as $value) echo $value;"""
    assert [result for _, result in calls_of(server, "inner", code, "12")] == ["1", "2", "3"]
    assert [result for _, result in calls_of(server, "outer", code, "12")] == ["null", "3"]


def test_interleaved_and_abandoned_fibers(server):
    code = """function f($name) { if ($name != 'main') Fiber::suspend(); return $name; }
              foreach (['a', 'b', 'left'] as $name) {
                  $fibers[$name] = new Fiber('f'); $fibers[$name]->start($name); }
              f('main'); $fibers['a']->resume(); $fibers['b']->resume(); unset($fibers);"""
    calls = calls_of(server, "f", code)
    assert calls[:3] == [(f'["{name}"]', f'"{name}"') for name in ("main", "a", "b")]
    assert len(calls) == 4 and calls[3][0] == '["left"]' and calls[3][1].startswith("** ")


def test_a_method_belongs_to_its_declaring_class(server):
    code = """class Base { function m($x) { return $x; } static function s($x) { return -$x; } }
              class Heir extends Base {}
              class Rebel extends Base { function m($x) { return $x * 0; } }
              (new Base)->m(1); (new Heir)->m(2); (new Rebel)->m(3); Heir::s(4);"""
    assert calls_of(server, "base::M", code) == [("[1]", "1"), ("[2]", "2")]
    assert calls_of(server, "Rebel::m", code) == [("[3]", "0")]
    assert calls_of(server, "Base::s", code) == [("[4]", "-4")]
    with watching(server, "Heir::m") as monitor:
        server.get("/script.php")
        assert monitor.entry()["state"] == "untimed"
        assert "Base::m" in monitor.entry()["message"]


def test_trait_methods(server):
    code = """trait T { function m($x) { return $x; } }
              class A { use T; } class B { use T { m as other; } }
              (new A)->m(1); (new B)->m(2); (new B)->other(3);"""
    assert [args for args, _ in calls_of(server, "A::m", code)] == ["[1]"]
    assert [args for args, _ in calls_of(server, "B::other", code)] == ["[3]"]
    assert [args for args, _ in calls_of(server, "T::m", code)] == ["[1]", "[2]", "[3]"]


def test_magic_methods(server):
    code = """class M { function __construct(public $v) {} function __call($n, $a) { return $n; } }
              (new M(5))->absent(1);"""
    assert calls_of(server, "M::__construct", code) == [("[5]", "null")]
    assert calls_of(server, "M::__call", code) == [('["absent", [1]]', '"absent"')]


def test_functions_and_classes_declared_while_running(server):
    code = """namespace App;
              if (!function_exists('App\\\\late')) { function late($x) { return $x; } }
              function declare_more() { function nested($x) { return $x; } }
              declare_more();
              if (time()) { class Counter implements \\Countable {
                  function count(): int { return time() ? 3 : 0; } } }
              late(1); nested(2); count(new Counter);"""
    assert calls_of(server, r"App\late", code) == [("[1]", "1")]
    assert calls_of(server, r"\App\nested", code) == [("[2]", "2")]
    assert calls_of(server, r"App\Counter::count", code) == [("[]", "3")]


ENDINGS = {
    "exit": ("try { exit; } catch (Throwable) { echo 'never'; } finally { echo 'never'; }", 200),
    "uncaught": ("throw new Exception('fatal');", 500),
    "out of memory": ("ini_set('memory_limit', '8M'); str_repeat('x', $n << 26);", 500),
    "user error": ("trigger_error('stop', E_USER_ERROR);", 500),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_call_that_ends_the_request(server, ending):
    statement, status = ENDINGS[ending]
    code = f"""function f($n) {{ if ($n == 1) {{ {statement} }} return $n; }}
               register_shutdown_function('f', 2); f(1);"""
    ended, afterwards = calls_of(server, "f", code, status=status)
    assert ended[0] == "[1]" and ended[1].startswith("** ")
    assert afterwards == ("[2]", "2")


def require_visible_built_ins(server):
    if "opcache.jit" in server.options.ini and php.version() < (8, 2):
        with watching(server, "usleep") as monitor:
            run(server, "")
            assert "JIT" in monitor.entry()["message"]
        pytest.skip("the JIT of PHP 8.1 hides calls of built-in functions, as the monitor says")


def test_built_in_functions(server):
    require_visible_built_ins(server)
    code = """$n = (int) $_SERVER['REQUEST_TIME'] > 0 ? 2 : 0;
              echo str_pad('a', $n, '-'); array_map('str_pad', ['b'], [1]);
              try { str_pad('c', $n, ''); } catch (ValueError) {}"""
    calls = calls_of(server, "str_pad", code, "a-")
    assert calls[:2] == [('["a", 2, "-"]', '"a-"'), ('["b", 1]', '"b"')]
    assert len(calls) == 3 and calls[2][1].startswith("** ValueError")


def test_built_in_methods_also_when_inherited(server):
    require_visible_built_ins(server)
    code = """class Stack extends SplStack {}
              foreach ([new SplQueue, new Stack] as $n => $list) $list->push($n);"""
    assert calls_of(server, "SplDoublyLinkedList::push", code) == [("[0]", "null"), ("[1]", "null")]


def test_a_method_that_frees_itself_is_left_alone(server):
    code = """$f = fn($x) => "<$x>"; $day = (new DateTime('2020-01-02'))->format(...);
              echo $f->__invoke(1), $day('d');"""
    with watching(server, "Closure::__invoke", "DateTime::format", capture=True) as (invoke, day):
        assert run(server, code) == "<1>02"
        assert invoke.entry()["state"] == "untimed" and invoke.calls() == []
        assert day.calls() == [('["d"]', '"02"')]


def test_a_hot_loop_is_counted_exactly(server):
    require_visible_built_ins(server)
    server.write("script.php", """<?php function f($x) { return $x % 7; }
        for ($i = $sum = 0; $i < 20000; $i++) $sum += f($i) + hexdec(dechex($i % 2)); echo $sum;""")
    page = server.get("/script.php").text  # Under the JIT, this compiles the loop beforehand.
    with watching(server, "f", "hexdec") as monitors:
        assert [server.get("/script.php").text for _ in range(2)] == [page, page]
        assert totals(monitors) == [40000, 40000]
