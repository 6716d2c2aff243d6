# SPDX-License-Identifier: Apache-2.0
"""The probe's own call graphs, by patching and by the observer."""

import collections
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from harness import php, wait_until
from harness.xhprof import Aggregator
from monitoring import JIT, OBSERVER, PATCH, totals, watching

COLLECT = "/api/callgraphs/collect"
NOT_INLINED = {"opcache.optimization_level": "0x7FFE3FFF"}
MODES = {
    "patch-mod_php": (harness.PREFORK, NOT_INLINED),
    "patch-no-opcache": (harness.EVENT_FPM, {"opcache.enable": 0}),
    "observer-jit": (harness.EVENT_FPM, {**NOT_INLINED, **OBSERVER, **JIT}),
}


def order(server, **params):
    reply = server.api.post(COLLECT, params)
    assert reply.status == 200, reply
    return reply.json()


def await_done(server):
    wait_until(lambda: server.api.json(COLLECT)["state"] == "done", "the graphs to be stored")
    return server.api.json(COLLECT)


def recent(server):
    return server.api.json("/api/callgraphs")["profiles"]


def graph_of(server, path, status=200, **options):
    """Returns the page, and its graph as XHProf's JSON."""
    known = {profile["id"] for profile in recent(server)}
    order(server, url=path)
    reply = server.get(path, **options)
    assert reply.status == status, reply
    assert await_done(server)["collected"] == 1
    [id] = {profile["id"] for profile in recent(server)} - known
    return reply.text, Aggregator(server).download({"id": id})


def run(server, code, status=200):
    server.write("script.php", "<?php " + code)
    return graph_of(server, "/script.php", status)


def counts(graph):
    return {edge: cost["ct"] for edge, cost in graph.items() if edge != "main()"}


def calls_of(graph):
    """Calls of each function, all levels of recursion together."""
    calls = collections.Counter()
    for edge, cost in graph.items():
        calls[edge.rpartition("==>")[2].partition("@")[0]] += cost["ct"]
    return calls


@pytest.fixture(scope="module", params=MODES)
def site(request, start_module_server):
    stack, ini = MODES[request.param]
    if "xprof.observer" in ini and php.version() < (8, 2):
        pytest.skip("the observer sees built-in functions from PHP 8.2 on")
    return start_module_server(stack, ini={**ini, "memory_limit": "512M"},
                               files={"part.php": "<?php leaf(); return fn () => leaf();"})


LEAF = "function leaf() { return crc32((string) $GLOBALS['n']++); } $n = 0; "


def test_every_kind_of_call_is_counted(site):
    code = LEAF + """
    trait T { function shared() { leaf(); } }
    class A { use T; function __construct() {} static function make() { return new B(1); }
              function __call($name, $arguments) { leaf(); } }
    class B extends A {}
    class C { use T; function closure() { return function () { leaf(); }; } }
    function numbers() { yield leaf(); yield leaf(); }
    function thrower() { throw new Exception; }
    function nest($levels) { if ($levels) nest($levels - 1); }
    function loads() { $closure = require 'part.php'; $closure(); eval('leaf();'); }
    for ($i = 0; $i < 1000; $i++) leaf();
    $b = A::make(); $b->shared(); $b->missing(); (new C)->shared(); (new C)->closure()();
    array_map('leaf', [1, 2, 3]);
    foreach (numbers() as $number);
    try { thrower(); } catch (Exception $e) {}
    nest(2); loads(); register_shutdown_function('leaf'); echo $n;
    """
    # Compiled in the first request, and taken from opcache in the second.
    for page, graph in (run(site, code), graph_of(site, "/script.php")):
        assert page == "1012"
        assert counts(graph) == {
            "main()==>leaf": 1001, "leaf==>crc32": 1013,
            "main()==>A::make": 1, "A::make==>A::__construct": 1,
            "main()==>A::shared": 1, "A::shared==>leaf": 1,
            "main()==>C::shared": 1, "C::shared==>leaf": 1,
            "main()==>A::__call": 1, "A::__call==>leaf": 1,
            "main()==>C::closure": 1, "main()==>C::{closure}": 1, "C::{closure}==>leaf": 1,
            "main()==>array_map": 1, "array_map==>leaf": 3,
            "main()==>numbers": 3, "numbers==>leaf": 2,
            "main()==>thrower": 1, "thrower==>Exception::__construct": 1,
            "main()==>nest": 1, "nest==>nest@1": 1, "nest@1==>nest@2": 1,
            "main()==>loads": 1, "loads==>leaf": 2, "loads==>{closure:part.php:1}": 1,
            "{closure:part.php:1}==>leaf": 1, "main()==>register_shutdown_function": 1}


def test_wall_time_cpu_and_memory_match_the_scripts_own(site):
    page, graph = run(site, """
    function cpu() { $u = getrusage(); return ($u['ru_utime.tv_sec'] + $u['ru_stime.tv_sec']) * 1e6
                                             + $u['ru_utime.tv_usec'] + $u['ru_stime.tv_usec']; }
    function step($text) { return md5($text); }
    function spin() { for ($i = 0; $i < 150000; $i++) step("x$i"); }
    function nap() { for ($i = 0; $i < 50; $i++) usleep(2000); }
    function fill() { $GLOBALS['kept'] = str_repeat('x', 8000000 + count($_GET)); }
    function free() { $GLOBALS['kept'] = null; }
    foreach (['spin', 'nap', 'fill', 'free'] as $name) {
        [$cpu, $wall, $used] = [cpu(), hrtime(true), memory_get_usage()];
        $name();
        $own[$name] = ['mu' => memory_get_usage() - $used, 'wt' => (hrtime(true) - $wall) / 1e3,
                       'cpu' => cpu() - $cpu];
    }
    echo json_encode($own);""")
    own = json.loads(page)
    spin, nap, fill, free = (graph[f"main()==>{name}"] for name in own)
    # The script's clock also counts any wait for a core just outside the call.
    assert 100000 <= nap["wt"] <= own["nap"]["wt"] + 50
    assert spin["cpu"] <= spin["wt"] <= own["spin"]["wt"] + 50
    assert spin["cpu"] == pytest.approx(own["spin"]["cpu"], rel=0.1)
    assert nap["cpu"] == pytest.approx(own["nap"]["cpu"], abs=2000)
    assert graph["main()"]["wt"] >= spin["wt"] + nap["wt"]
    assert fill["mu"] == pytest.approx(own["fill"]["mu"], abs=2000)
    assert free["mu"] == pytest.approx(own["free"]["mu"], abs=2000)
    assert fill["pmu"] == pytest.approx(own["fill"]["mu"], rel=0.05) and free["pmu"] == 0


def test_a_fiber_runs_beneath_whoever_resumes_it(site):
    _, graph = run(site, LEAF + """
    function pause() { Fiber::suspend(); }
    function work() { leaf(); pause(); usleep(20000); leaf(); pause(); }
    function outer() { $inner = new Fiber('work'); $inner->start(); pause(); }
    $fiber = new Fiber('work'); $fiber->start();
    usleep(100000);
    $fiber->resume(); $fiber->resume();
    $abandoned = new Fiber('outer'); $abandoned->start(); leaf();""")
    calls = calls_of(graph)
    assert (calls["work"], calls["pause"], calls["leaf"]) == (2, 4, 4)
    assert (graph["main()==>leaf"]["ct"], graph["work==>leaf"]["ct"]) == (1, 3)
    assert graph["Fiber::resume==>work"]["ct"] == 0
    assert 20000 <= graph["Fiber::resume==>work"]["wt"] <= graph["main()==>Fiber::resume"]["wt"]
    assert graph["Fiber::start==>work"]["wt"] <= graph["main()==>Fiber::start"]["wt"]


@pytest.mark.parametrize("start, levels", [
    ("dive(300000)", 2047),
    ("ini_set('fiber.stack_size', '128K'); (new Fiber('dive'))->start(300000)", 64)])
def test_deep_recursion_never_overflows_the_c_stack(site, start, levels):
    page, graph = run(site, LEAF + "function dive($n) { return $n ? dive($n - 1) + 1 : leaf(); }"
                      f"{start}; leaf(); echo $n;")
    assert page == "2"
    assert calls_of(graph)["dive"] == levels
    assert graph[f"dive@{levels - 1}==>(too deep)"]["ct"] == graph["main()==>leaf"]["ct"] == 1


@pytest.mark.parametrize("step", ["require 'part.php'", "Fiber::suspend()",
                                  "(new Fiber('leaf'))->start()"])
def test_including_or_switching_fibers_at_each_level_of_a_deep_recursion(site, step):
    page, graph = run(site, LEAF + f"""
    function dive($n) {{ {step}; return $n ? dive($n - 1) + 1 : 0; }}
    ini_set('fiber.stack_size', '256K');
    $fiber = new Fiber('dive');
    for ($fiber->start(6000); !$fiber->isTerminated(); $fiber->resume());
    leaf(); echo $fiber->getReturn();""")
    assert page == "6000"
    assert graph["main()==>leaf"]["ct"] == 1


@pytest.mark.parametrize("ending, status", [
    ("exit", 200), ("throw new Error", 500), ("str_repeat('x', $GLOBALS['n'] << 40)", 500),
    ("(new Fiber(fn () => eval('class A {} class A {}')))->start()", 500)])
def test_a_request_that_ends_badly_still_has_its_graph(site, ending, status):
    _, graph = run(site, LEAF + f"function ends() {{ leaf(); {ending}; }}"
                   "function last() { leaf(); } register_shutdown_function('last'); ends();",
                   status)
    for edge in ("main()==>ends", "ends==>leaf", "main()==>last", "last==>leaf"):
        assert graph[edge]["ct"] == 1 and graph[edge]["wt"] <= graph["main()"]["wt"]


def test_monitors_and_a_graph_count_the_same_calls(site):
    with watching(site, "leaf", "crc32", "ArrayObject::count", "numbers") as monitors:
        _, graph = run(site, LEAF + """function numbers() { yield 1; leaf(); }
        $bag = new ArrayObject; $closure = require 'part.php';
        for ($i = 0; $i < 100; $i++) { leaf(); $bag->count(); }
        foreach (numbers() as $number);""")
        calls = calls_of(graph)
        assert [calls[monitor.query] for monitor in monitors] == [102, 102, 100, 2]
        assert totals(monitors) == [102, 102, 100, 2]


def many_functions(count, callers):
    functions = "".join(f"function function_with_a_long_name_{n}() {{}}" for n in range(count))
    loop = f"for ($i = 0; $i < {count}; $i++) ('function_with_a_long_name_' . $i)();"
    return functions + "".join(f"function c{n}() {{ {loop} }} c{n}();" for n in range(callers))


def test_a_graph_larger_than_the_rings_records(start_server):
    server = start_server(harness.EVENT_FPM)
    _, graph = run(server, many_functions(20000, 2))
    assert len(graph) == 1 + 2 + 40000 and set(counts(graph).values()) == {1}

    server.write("huge.php", "<?php " + many_functions(1000, 101) + "echo 'ok';")
    order(server)
    assert server.get("/huge.php").text == "ok"
    assert await_done(server)["failed"] == 1
    assert server.api.json("/api/health")["dropped"]["lost_call_graphs"] == 1


SHOP = {"index.php": "<?php function page() { usleep(1000); } page();"
                     "echo $_SERVER['XPROF_TRACE_ID'];",
        "named.php": "<?php xprof_set_endpoint('checkout');"}


def test_an_order_takes_exactly_the_next_matching_requests(start_server, stack):
    server = start_server(stack, files=SHOP, directives="XProfLabel tier web")
    assert server.api.json(COLLECT)["state"] == "idle"
    placed = order(server, url="https://shop.example/index.php/cart/", count=5)
    assert (placed["state"], placed["url"], placed["remaining"]) == ("armed", "/index.php/cart/", 5)
    replies = server.load(["/index.php/cart/7", "/index.php/other"], count=40)
    assert await_done(server)["collected"] == 5

    profiles = recent(server)
    assert len(profiles) == 5
    for profile in profiles:
        assert profile["trace_id"] in [reply.text for reply in replies[::2]]
        assert profile["labels"] == {"endpoint": "GET /index.php/cart/{id}", "method": "GET",
                                     "tier": "web", **placed["labels"]}
        assert counts(Aggregator(server).download({"id": profile["id"]})) == {
            "main()==>page": 1, "page==>usleep": 1}
    trace = wait_until(lambda: server.api.get(f"/api/traces/{profile['trace_id']}").json().get(
        "endpoint"), "the trace")
    assert trace == profile["labels"]["endpoint"]


def test_orders(start_server):
    server = start_server(harness.EVENT_FPM, files=SHOP)
    assert "extension=xprof.so" in server.api.json(COLLECT)["message"]

    order(server, endpoint="POST /index.php?action=pay")
    server.graceful()
    server.post("/index.php", {"action": "look"})
    paid = server.post("/index.php", {"action": "pay"}).text
    assert await_done(server)["message"] is None
    assert [profile["trace_id"] for profile in recent(server)] == [paid]

    order(server, url="named")
    server.get("/named.php")
    await_done(server)
    assert "checkout" in [profile["labels"]["endpoint"] for profile in recent(server)]

    # A wrong guess at a secret matches as a right one would, so an order reveals nothing.
    assert "guess" not in order(server, url="/index.php?token=guess")["url"]
    server.get("/index.php?token=abc")
    await_done(server)

    order(server, url="/never")
    assert server.api.request("DELETE", COLLECT).json()["state"] == "cancelled"
    assert server.api.json(COLLECT)["remaining"] == 1

    for name, value in (("count", 0), ("count", 1001), ("url", "x" * 256)):
        reply = server.api.post(COLLECT, {name: value})
        assert reply.status == 400 and name in reply.json()["message"]
    assert server.api.post(COLLECT, headers={"Sec-Fetch-Site": "cross-site"}).status == 403


def test_an_order_matches_what_people_type_or_says_why_not(start_server):
    server = start_server(harness.EVENT_FPM, files=SHOP)
    for typed, path in (({"url": "/?s=café au"}, "/?s=caf%C3%A9+au"),
                        ({"url": "/?s=caf%c3%a9#top"}, "/?s=caf%C3%A9"),
                        ({"url": "  /cart/ \n"}, "/index.php/cart/7"),
                        ({"url": "GET /index.php/cart/{id}"}, "/index.php/cart/7"),
                        ({"endpoint": " /index.php/cart"}, "/index.php/cart/7")):
        placed = order(server, **typed)
        server.get("/index.php/other")
        assert server.api.json(COLLECT)["unmatched"] == 1
        trace_id = server.get(path).text
        await_done(server)
        assert [profile["id"] for profile in recent(server)
                if placed["labels"].items() <= profile["labels"].items()] == [trace_id]

    for typed in ({"endpoint": "GET (not found)"}, {"url": "GET (not found)"},
                  {"endpoint": "checkout"}, {"url": "/cart/{id}"}):
        reply = server.api.post(COLLECT, typed)
        assert reply.status == 400 and "URL" in reply.json()["message"]

    assert "replaced" not in order(server, url="/first", count=3)
    assert order(server, url="/second")["replaced"] == {"url": "/first", "endpoint": "",
                                                        "remaining": 3}


@pytest.mark.parametrize("ini", [{"xprof.patch": 0}, JIT], ids=["forbidden", "jit"])
def test_an_order_is_refused_with_the_remedy(start_server, ini):
    server = start_server(harness.EVENT_FPM, files=SHOP, ini=ini, directives="XProfCallGraph 100%")
    assert server.get("/index.php").status == 200
    reply = server.api.post(COLLECT)
    assert reply.status == 409 and "xprof.observer=1" in reply.json()["message"]
    assert server.api.json("/api/health")["dropped"]["skipped_call_graphs"] == 1


@pytest.mark.parametrize("share, least, most",
                         [("Off", 0, 0), ("20%", 40, 124), ("100%", 400, 400)])
def test_a_share_of_concurrent_requests_has_exact_graphs(start_server, share, least, most):
    script = "<?php " + LEAF + "function page() { for ($i = 0; $i < 500; $i++) leaf(); } page();"
    server = start_server(harness.EVENT_FPM, files={"a.php": script, "last.php": ""},
                          directives=f"XProfCallGraph {share}")
    server.load("/a.php", count=400)
    graph_of_last = {"labels": {"endpoint": "GET /last.php"}}
    order(server, url="last")
    server.get("/last.php")
    await_done(server)
    assert Aggregator(server).download(graph_of_last)["main()"]["ct"] == 1

    def is_complete():
        graph = Aggregator(server).download()
        pages = graph["main()"]["ct"] - 1
        skipped = server.api.json("/api/health")["dropped"]["skipped_call_graphs"]
        assert calls_of(graph)["crc32"] == calls_of(graph)["leaf"] == 500 * pages
        return least <= pages + skipped <= most and skipped <= pages / 4

    wait_until(is_complete, "the share of graphs")


def opcodes_in(pid):
    """The start of opcache's memory, the largest shared mapping, where scripts are stored."""
    spans = [[int(end, 16) for end in line.split()[0].split("-")]
             for line in open(f"/proc/{pid}/maps") if line.split()[1] == "rw-s"]
    start, _ = max(spans, key=lambda span: span[1] - span[0])
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start)
        content = memory.read(16 << 20)
    return [content[at - 28:at - 20] for at in range(28, len(content) - 4, 8)
            if content[at - 4:at] == MARKED_LINE.to_bytes(4, "little")]


MARKED_LINE = 54321
WAITER = ("<?php" + "\n" * (MARKED_LINE - 1) + "function f() { return md5(uniqid()); } f(); "
          "if (isset($_GET['wait'])) { file_put_contents('../tmp/pid', getmypid()); sleep(100); }")


@pytest.mark.skipif(not harness.build.IS_ROOT, reason="only root can read PHP-FPM's memory")
def test_patches_are_undone_even_if_their_worker_is_killed(start_server):
    server = start_server(harness.EVENT_FPM, files={"wait.php": WAITER},
                          ini={"opcache.interned_strings_buffer": 2})
    server.expect_crashes()

    def handlers():
        assert server.get("/wait.php").status == 200
        return opcodes_in(server.php.pid)

    stock = handlers()
    graph_of(server, "/wait.php")
    assert handlers() == stock

    order(server, url="wait=1")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(server.get, "/wait.php?wait=1")
        pid_file = server.dir / "tmp/pid"
        pid = int(wait_until(lambda: pid_file.exists() and pid_file.read_text(), "the worker"))
        patched = handlers()
        os.kill(pid, signal.SIGKILL)
    assert patched != stock
    wait_until(lambda: handlers() == stock, "the patches to be undone")


TIDEWAYS = """<?php
file_put_contents(__DIR__ . '/../tmp/builtins', json_encode(
    [...get_defined_functions()['internal'], ...get_declared_classes()]));
class Dump { function __destruct() {
    file_put_contents(__DIR__ . '/../tmp/profile', json_encode(tideways_xhprof_disable()));
} }
$dump = new Dump;
tideways_xhprof_enable();
"""


def user_calls(graph, builtins):
    """Leaves out built-ins, which tideways_xhprof counts twice. Closures' names differ too."""
    calls = collections.Counter()
    for name, count in calls_of(graph).items():
        if name.partition("::")[0] not in builtins:
            calls["{closure}" if "{closure" in name else name] += count
    return calls


@pytest.mark.parametrize("mode", [PATCH, OBSERVER], ids=["patch", "observer"])
def test_wordpress_has_the_counts_of_tideways(start_server, wordpress, mode):
    try:
        extension = php.extension("tideways_xhprof")
    except FileNotFoundError as missing:
        pytest.skip(str(missing))
    ini = {"opcache.optimization_level": 0}
    ours = start_server(harness.EVENT_FPM, docroot=wordpress.docroot, ini={**ini, **mode})
    peer = start_server(harness.EVENT_FPM, started=False, module=False, probe=False,
                        docroot=wordpress.docroot)
    (peer.dir / "htdocs/prepend.php").write_text(TIDEWAYS)
    peer.configure(ini={**ini, "extension": extension,
                        "auto_prepend_file": peer.dir / "htdocs/prepend.php"})
    peer.start()
    host = {"Host": "127.0.0.1"}

    for server in (ours, peer):
        server.get("/", headers=host)
    builtins = set(json.loads((peer.dir / "tmp/builtins").read_text()))

    # Other tests share the site, and may change it between the two requests.
    for _ in range(3):
        page, graph = graph_of(ours, "/", headers=host)
        expected_page = peer.get("/", headers=host).text
        expected = user_calls(json.loads((peer.dir / "tmp/profile").read_text()), builtins)
        if user_calls(graph, builtins) == expected and page == expected_page:
            break
    assert len(expected) > 500 and expected["apply_filters"] > 1000
    assert user_calls(graph, builtins) == expected
    assert page == expected_page
    drawing = ours.api.get("/profile.dot").body
    assert b"apply_filters" in subprocess.run(["dot", "-Tsvg"], input=drawing, check=True,
                                              stdout=subprocess.PIPE).stdout
