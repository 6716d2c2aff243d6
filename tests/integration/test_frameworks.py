# SPDX-License-Identifier: Apache-2.0
"""Routes, exceptions, blamed lines, hooks and users of the real applications in tests/apps."""

import os
import signal
import threading

import pytest

import harness
from harness import Application, php, wait_until
from monitoring import JIT
from planted_traces import await_ids, check_links, collapsed, search
from recording import SHOW_ID, inflight, trace_of

SETUPS = {"mod_php": (harness.PREFORK, {}), "fpm-jit": (harness.EVENT_FPM, JIT)}


def serve(start, name, setup):
    stack, ini = SETUPS[setup]
    php.require("pdo_sqlite", stack.partition("+")[2])
    shop = Application(name)
    shop.server = start(stack, workers=2, **shop.options(ini, SHOW_ID))
    assert shop.server.get("/").status == 200
    return shop


@pytest.fixture(scope="module", params=SETUPS)
def laravel(start_module_server, request):
    return serve(start_module_server, "laravel", request.param)


@pytest.fixture(scope="module", params=SETUPS)
def symfony(start_module_server, request):
    return serve(start_module_server, "symfony", request.param)


def visit(shop, path, status=200, method="GET", **options):
    reply = shop.server.request(method, path, **options)
    assert reply.status == status, reply
    return trace_of(shop.server, reply)


def overview_of(shop, endpoint):
    overview = shop.server.api.json("/api/overview", filter=f'endpoint = "{endpoint}"', limit=100)
    assert [row["endpoint"] for row in overview["endpoints"]] == [endpoint]
    return overview


def place(row):
    return row["file"], row["line"]


def blamed(shop, endpoint, kind):
    return {place(row) for row in overview_of(shop, endpoint)["findings"] if row["kind"] == kind}


def exceptions(trace):
    return [error for error in trace["errors"] if error["class"]]


def check_failure(shop, path, endpoint, message, where):
    trace = visit(shop, path, 500)
    error, = exceptions(trace)
    assert error["message"].startswith(message) and message.startswith(error["class"])
    assert (error["handled"], error["fatal"], trace["error_count"]) == (True, False, 1)
    row, = overview_of(shop, endpoint)["errors"]
    assert (*place(row), row["component"]) == (*where, "application")
    return error


def check_listener(shop, endpoint, event):
    trace = visit(shop, "/orders/7/ship")
    row, = [row for row in trace["hooks"] if row["function"].startswith("App\\Warehouse::")]
    assert (row["kind"], row["name"]) == ("hook", event)
    assert place(row) == shop.fault("listener")
    assert 55 <= row["time_ms"] <= trace["duration_ms"] + 5
    overview = overview_of(shop, endpoint)
    assert event in [row["name"] for row in overview["hooks"]]
    assert any(f";hook:{event};" in stack and stack.endswith(";usleep")
               for stack in collapsed(shop.server))
    quoted = event.replace("\\", "\\\\")
    assert [found["id"] for found in search(shop.server, f'hook = "{quoted}"')] == [trace["id"]]
    check_links(shop.server, overview)


def test_laravel_has_one_endpoint_for_each_route(laravel):
    laravel.server.load([f"/users/{name}{'s' * count}" for name in ("ann", "bob")
                         for count in range(5)], 10, concurrency=2)
    await_ids(laravel.server, 10, filter='http.url contains "/users/"')
    assert overview_of(laravel, "GET /users/{name}")["totals"]["count"] == 10
    assert visit(laravel, "/")["endpoint"] == "GET /"


def test_laravel_forms_are_named_by_their_spoofed_method(laravel):
    for method, status in (("PUT", 200), ("delete", 204)):
        trace = visit(laravel, "/orders/7", status, "POST", body={"_method": method, "total": 5})
        assert trace["endpoint"] == method.upper() + " /orders/{order}"
        assert trace["method"] == "POST"


def test_laravel_refusals_are_no_errors(laravel):
    traces = [visit(laravel, "/orders/99", 404), visit(laravel, "/no/such/page", 404),
              visit(laravel, "/orders/7", 422, "PUT", headers={"Accept": "application/json"})]
    assert [(trace["endpoint"], trace["error_count"], exceptions(trace)) for trace in traces] == [
        ("GET /orders/{order}", 0, []), ("GET (not found)", 0, []), ("PUT /orders/{order}", 0, [])]


def test_laravel_lists_the_exception_behind_a_500(laravel):
    error = check_failure(
        laravel, "/orders/7/pay", "GET /orders/{order}/pay",
        "RuntimeException: payment failed\nCaused by LogicException: no card", laravel.fault("pay"))
    assert (place(error), error["stack"][-1]) == (laravel.fault("pay"), "App\\OrderController::pay")


def test_laravel_blames_a_rethrown_query_error_on_its_caller(laravel):
    check_failure(laravel, "/orders/7/refund", "GET /orders/{order}/refund",
                  "Illuminate\\Database\\QueryException: SQLSTATE[HY000]", laravel.fault("refund"))


def test_laravel_blames_an_error_in_a_view_on_its_source(laravel):
    source = (str(laravel.root / "resources/views/orders/broken.blade.php"), 0)
    error = check_failure(laravel, "/broken", "GET /broken",
                          "Illuminate\\View\\ViewException: Division by zero", source)
    assert place(error) == source and "template:orders.broken" in error["stack"]


@pytest.mark.parametrize("path, kind, fault", [
    ("/rates", "slow-remote", "rates"), ("/import", "n-plus-one", "import"),
    ("/api/orders", "n-plus-one", "resource")])
def test_laravel_findings_name_the_applications_line(laravel, path, kind, fault):
    trace = visit(laravel, path)
    assert blamed(laravel, f"GET {path}", kind) == {laravel.fault(fault)}
    assert [row["name"] for row in trace["components"] if row["queries"] or row["remote_ms"]] == [
        "application"]


def test_laravel_findings_name_a_blade_source(laravel):
    trace = visit(laravel, "/lazy")
    assert blamed(laravel, "GET /lazy", "n-plus-one") == {
        (str(laravel.root / "resources/views/orders/row.blade.php"), 0)}
    assert [name for name in trace["queries"][-1]["stack"] if name.startswith("template:")] == [
        "template:orders.list", "template:orders.row"]
    assert search(laravel.server, f"template = orders.row id = {trace['id']}")


def test_laravel_times_listeners_and_views(laravel):
    check_listener(laravel, "GET /orders/{order}/ship", "App\\OrderShipped")
    trace = visit(laravel, "/slow-view")
    row, = [row for row in trace["hooks"] if row["name"] == "orders.slow"]
    assert (row["kind"], row["file"]) == (
        "template", str(laravel.root / "resources/views/orders/slow.blade.php"))
    assert 55 <= row["time_ms"] <= trace["duration_ms"] + 5


def test_laravel_user(laravel):
    trace = visit(laravel, "/orders/1", headers={"X-Customer": "17"})
    assert (trace["user_id"], visit(laravel, "/orders/1")["user_id"]) == ("17", "")
    assert [found["id"] for found in search(laravel.server, "user.id = 17")] == [trace["id"]]


def test_symfony_has_one_endpoint_for_each_route(symfony):
    traces = [visit(symfony, "/orders/7"), visit(symfony, "/orders/99", 404),
              visit(symfony, "/no/such/page", 404), visit(symfony, "/orders/7/forward"),
              visit(symfony, "/orders/7/leave"),
              visit(symfony, "/orders/7", 204, "POST", body={"_method": "DELETE"})]
    assert [trace["endpoint"] for trace in traces] == [
        "GET order_show", "GET order_show", "GET (not found)", "GET order_forward",
        "GET order_leave", "DELETE order_delete"]
    assert not any(exceptions(trace) for trace in traces)


def test_symfony_lists_the_exception_behind_a_500(symfony):
    check_failure(
        symfony, "/orders/7/pay", "GET order_pay",
        "RuntimeException: payment failed\nCaused by LogicException: no card", symfony.fault("pay"))


def test_twig_is_blamed_by_its_source_line(symfony):
    error, = exceptions(visit(symfony, "/broken", 500))
    assert place(error) == symfony.fault("broken")
    # Debian 13's Twig wraps every error in one of its own.
    assert error["class"] in ("DivisionByZeroError", "Twig\\Error\\RuntimeError")
    row, = overview_of(symfony, "GET order_broken")["errors"]
    assert place(row) == place(error)
    trace = visit(symfony, "/")
    assert blamed(symfony, "GET order_list", "n-plus-one") == {symfony.fault("list")}
    assert "template:orders/list.html.twig" in trace["queries"][-1]["stack"]


def test_symfony_times_listeners(symfony):
    check_listener(symfony, "GET order_ship", "order.shipped")


def test_symfony_user(symfony):
    assert visit(symfony, "/orders/1", headers={"X-Customer": "17"})["user_id"] == "17"
    assert visit(symfony, "/orders/1")["user_id"] == ""


def test_slim(start_server):
    slim = serve(start_server, "slim", "mod_php")
    assert visit(slim, "/users/ann")["endpoint"] == "GET /users/{name}"
    assert visit(slim, "/no/such/page", 404)["endpoint"] == "GET (not found)"
    check_failure(slim, "/orders/7/pay", "GET /orders/{id}/pay", "RuntimeException: payment failed",
                  slim.fault("pay"))


def test_a_killed_request_keeps_its_route(start_server):
    shop = serve(start_server, "laravel", "fpm-jit")
    server, replies = shop.server, []
    server.expect_crashes()
    client = threading.Thread(target=lambda: replies.append(server.get("/stuck/ann")))
    client.start()
    request, = wait_until(lambda: [one for one in inflight(server) if "sleep" in one["stack"]],
                          "the sleep")
    os.kill(request["pid"], signal.SIGKILL)
    client.join()
    trace = trace_of(server, replies[0])
    assert (trace["partial"], trace["endpoint"]) == (True, "GET /stuck/{name}")


def test_call_graphs_are_collected_and_labelled_by_route(start_server):
    shop = serve(start_server, "laravel", "mod_php")
    api = shop.server.api
    reply = api.post("/api/callgraphs/collect", {"endpoint": "GET /users/{name}", "count": 1})
    assert reply.status < 300
    visit(shop, "/orders/7")
    trace = visit(shop, "/users/ann")
    graph, = wait_until(lambda: api.json("/api/callgraphs")["profiles"], "the graph")
    assert (graph["id"], graph["labels"]["endpoint"]) == (trace["id"], "GET /users/{name}")
