# SPDX-License-Identifier: Apache-2.0
"""mod_xprof/api/openapi.yaml, against the standard, the route table and real replies."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
import yaml

from harness import PREFORK, ROOT, Command, build, wait_until, watching
from openapi_client import DESCRIPTION, SOURCE, CheckedClient
from planted_profile import shop
from planted_traces import event, hours_ago, plant, trace as planted_trace

HANDLERS = "".join(path.read_text() for path in (ROOT / "mod_xprof/api").rglob("*.[ch]"))

# No ordinary traffic gives these: the fields of a time when traces were lost, and the message of
# monitors that have paused themselves.
RARE_FIELDS = ["start", "end", "dropped", "unstored", "message"]

PLUGIN = r"""<?php
function lookup($id) { usleep(15000); return $id > 1; }
function do_action($hook) { lookup(0); }
function work() {
    $db = new PDO('sqlite::memory:');
    for ($i = 0; $i < 30; $i++) $db->query("SELECT $i");
    file_get_contents("http://127.0.0.1:$_SERVER[SERVER_PORT]/static.txt", false,
        stream_context_create(['http' => ['header' => 'Authorization: AWS4-HMAC-SHA256 '
            . 'Credential=AKID/20240101/us-east-1/s3/aws4_request, Signature=0']]));
    trigger_error('planted', E_USER_WARNING);
    usleep(120000);
    do_action('init');
    lookup(1);
    lookup(2);
}
"""
FILES = {
    "wp-content/plugins/shop/shop.php": PLUGIN,
    "work.php": "<?php require 'wp-content/plugins/shop/shop.php'; work();",
    "deep.php": "<?php function f($n) { $n ? f($n - 1) : usleep(20000); } f(10000);"
                "for ($i = 0; $i < 510; $i++) usleep(0);"
                "$db = new PDO('sqlite::memory:');"
                "for ($i = 0; $i < 2010; $i++) $db->query('SELECT 1');",
    "held.php": "<?php for ($i = 0; $i < 600 && !file_exists('release'); $i++) usleep(100000);",
    "static.txt": "text",
}
COST = {"ct": 1, "wt": 900, "cpu": 500, "mu": 64, "pmu": 64, "mem.na": 2, "mem.nf": 1, "mem.aa": 9}
EDGES = {"main()": {**COST, "wt": 1500, "cpu": 700}, "main()==>query": COST}


def test_it_is_valid_openapi():
    standard = build.packaged("/usr/share/openapi-specification/schemas/v3.0/schema.json")
    jsonschema.Draft4Validator(json.loads(standard.read_text())).validate(DESCRIPTION.document)
    names = [operation["operationId"] for operation in DESCRIPTION.operations.values()]
    assert len(names) == len(set(names))
    for reference in re.findall(r'\$ref: "(.*?)"', SOURCE):
        assert DESCRIPTION.resolve({"$ref": reference})


def test_it_has_the_routes_of_the_route_table():
    table = re.findall(r'\{"(/.*?)",([^,]*),', (ROOT / "mod_xprof/routes.c").read_text())
    assert set(DESCRIPTION.operations) == {
        (method, re.sub(r":(\w+)", r"{\1}", path)) for path, flags in table
        for method in re.findall(r"XP_(GET|POST|DELETE)\b", flags)}


def test_it_has_the_parameters_that_handlers_read():
    read = set(re.findall(r'(?:xp_api_|xp_param_|read_)\w+\([^()]*\brequest, "(\w+)"', HANDLERS))
    described = {parameter["name"] for operation in DESCRIPTION.operations.values()
                 for parameter in operation["parameters"]}
    assert len(read) > 30 and read - described == set()
    assert [name for name in described if f'"{name}"' not in HANDLERS] == []


@pytest.mark.parametrize("prefix, url", [("/ops/xprof", "/ops/xprof"), ("", "/")])
def test_it_is_served_with_the_prefix_as_its_server(start_server, prefix, url):
    reply = start_server("event", prefix=prefix).api.get("/api/openapi.yaml")
    assert yaml.safe_load(reply.text) == {**DESCRIPTION.document, "servers": [{"url": url}]}


def use_monitors(api, server, method):
    def call(path, status=200, **params):
        return api(f"{method} /api/{path}", status, **params)

    mfa = {"mod": "php:", "fun": "lookup", "arity": "_"}
    call("data", 404, **mfa)
    call("mon_start", 400, query="lookup(")
    call("mon_start", 204, query="#funlatency retmatch = ($ret == true), mfa = lookup")
    call("mon_start", 409, query="lookup")
    call("capture_stop", 404, **mfa)
    call("capture", 202, **mfa, threshold=0, limit=5)
    server.get("/work.php")
    wait_until(lambda: any(second["count"] for second in call("data", **mfa, buckets=1)), "a call")
    assert call("capture_data", **mfa, offset=0)["items"]
    call("capture_stop", 204, **mfa)
    assert call("mon_get_all") and call("funs", query="look")["matches"]
    call("get_callees", **mfa)
    call("trace_set", 204, spec="pause")
    wait_until(lambda: call("data", **mfa)[-1].get("paused"), "a paused second")
    call("trace_set", 204, spec="all")
    call("mon_stop", 204, **mfa)
    assert call("fav_add", query="lookup") == call("fav_get_all")
    call("fav_remove", query="lookup")
    for path in ("trace_status", "mode", "fav_enabled"):
        call(path)


def use_traces(api, server):
    with ThreadPoolExecutor() as pool:
        pool.submit(server.get, "/held.php")
        try:
            wait_until(lambda: any(request["activity"] for request in
                                   api("/api/inflight")["requests"]), "a sleeping request")
        finally:
            server.write("release", "")
    server.get("/deep.php")
    wait_until(lambda: api("/api/traces", filter='http.url contains "deep"')["traces"], "a trace")
    for trace in api("/api/traces", after="3 hours ago", limit=10)["traces"]:
        api("/api/traces/{id}", id=trace["id"])
    trace = api("/api/traces", filter='http.url contains "work"')["traces"][0]
    for output in DESCRIPTION.document["components"]["parameters"]["output"]["schema"]["enum"]:
        api("/api/traces/{id}/profile", id=trace["id"], output=output)
    api("/api/flamegraph", output="json", base_filter='http.url contains "work"')
    api("/api/differences", base_filter='http.url contains "work"')
    api("/api/hot-functions")
    api("/api/traces/{id}/report", id=trace["id"])
    api("/api/findings/{id}/report", id=api("/api/overview")["findings"][0]["id"])
    api("POST /mcp", 202, body='{"jsonrpc": "2.0", "method": "notifications/initialized"}')
    api("/api/traces", filter="/?password=hunter2")
    api("/api/overview", after="3 hours ago")
    api("/api/traces", 400, filter="http.status >")
    api("/api/traces/{id}", 404, id="0" * 32)
    api("/api/traces/{id}", 404, id=f"{hours_ago(1):08x}{'0' * 24}")
    api("/api/traces/values", key="vhost")
    server.write("jobs.php", "<?php for ($i = 0; $i < 5; $i++) xprof_job_start('tick');")
    Command(server, "jobs.php").wait()
    wait_until(lambda: api("/api/jobs")["workers"], "the worker")
    api("/api/traces/scatter", origin="job")
    for path in ("traces/scatter", "traces/fields", "overview", "endpoints"):
        api(f"/api/{path}")
    (server.state_dir / "traces.db.damaged-1").touch()
    api("DELETE /api/traces", filter="/deep.php", dry_run=1)
    api("DELETE /api/traces", filter="/deep.php")


def use_links(api, server):
    server.write("hop.php", f"""<?php echo $_SERVER['XPROF_TRACE_ID'], ' ';
        $_GET['left'] and readfile('{server.url("/hop.php")}?left=' . $_GET['left'] - 1);""")
    middle = server.get("/hop.php", left=2).text.split()[1]
    wait_until(lambda: all(api("/api/traces/{id}/links", id=middle)[name]
                           for name in ("caller", "callees")), "both links")


def use_prof(api, server):
    api("/prof", 404, last=1)
    shop(notes=[("incomplete stack", 1)]).store(server, "1")
    shop().store(server, "2", failure="It failed.")
    api("/prof", 302, last=1)
    api("/prof", 400, event="heat")
    api("/prof", 500, event="context-switches")
    api("/prof", 403, headers={"Sec-Fetch-Site": "cross-site"})
    api("/prof", 202, duration=600)
    api("/prof", 409)
    running = api("/prof/results")["running"]["name"]
    for file, status in ((running, 200), ("1.json", 200), ("1.jfr", 200), ("2", 500), ("3", 404)):
        api("/prof/results/{file}", status, file=file)
    api("/prof/events")
    wait_until(lambda: api("/api/health")["session"], "the session in health")
    api("DELETE /prof", 202)


def use_call_graphs(api):
    record = json.dumps({"id": "one", "labels": {"app": "shop"}, "profile": EDGES})
    api("POST /profile", 202, body=record)
    api("POST /profile", 409, body=record)
    api("POST /upload/profile", 400, body="{")
    api("POST /import", 400, body="{")
    for number, route in enumerate(("/upload/profile", "/upload/profiles", "/import")):
        api(f"POST {route}", None, body=json.dumps({**EDGES, f"query==>f{number}": COST}), sample=2)
    for path in ("/profile", "/profile.dot", "/profile/find-symbol", "/top-traces"):
        api(path)
    api("/profile/symbol", symbol="query", aggregate='{"labels": {"app": "shop"}}')
    api("/profile/symbol", 404, symbol="absent")
    for path in ("", "/labels", "/functions", "/graph", "/xhprof"):
        api(f"/api/callgraphs{path}")
    api("/api/callgraphs/compare", base='{"id": "one"}')
    api("POST /api/callgraphs/uploads", 204, id="one", name="first", labels="{}")
    api("/api/callgraphs/uploads", match="first")
    api("DELETE /api/callgraphs/uploads", 204, id="one")
    api("POST /api/callgraphs/collect", url="/replaced")
    api("POST /api/callgraphs/collect", url="/never", endpoint="GET /never", count=2)
    api("DELETE /api/callgraphs/collect")
    api("/api/callgraphs/collect")


def use_watching(api, start_server):
    clock, shop = watching.Clock(), watching.symlink_deploy()
    with watching.webhook() as receiver:
        server = start_server(PREFORK, env=clock.env, ini=watching.PROMPT_INI,
                              directives=f"{shop.directives}XProfAlert {receiver.url}")
        api.client = server.api
        incident = watching.slow_down(server, clock, shop)
        for route in ("", "/report", "/flamegraph"):
            api(f"/api/incidents/{{id}}{route}", id=incident["id"])
        for route in ("", "/report"):
            api(f"/api/deploys/{{id}}{route}", id=incident["deploy"])
        for method in ("POST", "DELETE"):
            api(f"{method} /api/incidents/{{id}}/mute", id=incident["id"])
        api("POST /api/deploys", 201, name="v2")
        for route in ("/api/deploys", "/api/incidents", "POST /api/alerts/test", "/api/alerts"):
            api(route)


def test_real_replies_match_it(start_server):
    other_call = event("call", kind=200, system="queue", operation="PUSH", name="orders", ms=5)
    server = start_server(PREFORK, files=FILES, state_dir=plant([planted_trace("/", other_call)]),
                          directives="XProfPropagate 127.0.0.1\nXProfSourceLink idea:{file}")
    api = CheckedClient(server.api, DESCRIPTION)
    use_monitors(api, server, "GET")
    use_monitors(api, server, "POST")
    use_traces(api, server)
    use_links(api, server)
    use_call_graphs(api)
    use_prof(api, server)
    for path in ("/api/health", "/metrics", "/api/openapi.yaml"):
        api(path)
    use_watching(api, start_server)
    # test_saturation.py checks these against real replies.
    api.seen |= DESCRIPTION.fields({"$ref": "#/components/schemas/Workers"})

    assert set(DESCRIPTION.operations) - api.succeeded == set(), "call each route above"
    unseen = [name for key, name in DESCRIPTION.reply_fields().items() if key not in api.seen]
    assert unseen == RARE_FIELDS, f"described, but in no reply: {unseen}"
