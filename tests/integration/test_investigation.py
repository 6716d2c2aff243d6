# SPDX-License-Identifier: Apache-2.0
"""From real traffic to the guilty line: WordPress with its planted faults."""

import collections
import random
import time

import pytest

import harness
from planted_traces import await_ids, check_links

PLUGIN = "wp-content/plugins/planted-faults/planted-faults.php"
NORMAL = ["/", "/?p=101", "/?p=117", "/?s=post"]

# fault: its finding's kind, the function to be named, and text on the line to be named
FINDINGS = {
    "slow-query": ("slow-query", "planted_slow_query", "SLEEP"),
    "n-plus-one": ("n-plus-one", "planted_fetch_title", "SELECT post_title"),
    "slow-remote": ("slow-remote", "planted_slow_remote", "wp_remote_get"),
    "cpu": ("hot-function", "planted_burn_cpu", "$"),
    "sleep": ("sleep", "planted_sleep", "usleep"),
    "memory": ("memory", "planted_memory", "str_repeat"),
}


@pytest.fixture(scope="module", params=[harness.PREFORK, harness.EVENT_FPM])
def site(request, start_module_server, wordpress):
    """Its opcache is warm. WordPress would raise a memory_limit that it may change."""
    if request.param == harness.PREFORK:
        limit = {"directives": "php_admin_value memory_limit 30M"}
    else:
        limit = {"pool": "php_admin_value[memory_limit] = 30M\n"}
    server = start_module_server(request.param, docroot=wordpress.docroot, **limit)
    server.load(NORMAL, len(NORMAL), concurrency=1)
    return server


def overview_after(server, paths):
    after = time.time()
    replies = server.load(paths, len(paths), concurrency=1)
    harness.wait_until(lambda: server.api.json("/api/overview", after=after)["totals"]["count"]
                       == len(paths), "every trace")
    return server.api.json("/api/overview", after=after), replies


def line_of(row):
    with open(row["file"]) as source:
        return source.readlines()[row["line"] - 1]


@harness.three_tries
def test_a_run_without_faults_never_names_the_plugin(site):
    overview, _ = overview_after(site, NORMAL * 5)
    assert not any(row["queries"] or row["errors"] for row in overview["components"]
                   if row["name"] == "planted-faults")
    # Samples and findings follow the time: a wait for a core can give either to any code.
    with harness.timing():
        assert overview["components"][0]["name"] == "wordpress"
        assert "planted" not in str(overview)
        assert "n-plus-one" not in [finding["kind"] for finding in overview["findings"]]


@harness.three_tries
def test_the_overview_names_each_planted_fault_and_its_line(site):
    paths = NORMAL * 2 + [f"/?fault={name}" for name in [*FINDINGS, "warning", "fatal"]] * 2
    random.Random(1).shuffle(paths)
    overview, replies = overview_after(site, paths)
    truth_ms = collections.Counter()
    for reply in replies:
        truth_ms.update({name: fault["wall_us"] / 1000
                         for name, fault in harness.planted(reply).items()})

    for fault, (kind, function, text) in FINDINGS.items():
        rows = [row for row in overview["findings"]
                if (row["kind"], row["function"]) == (kind, function)]
        with harness.timing():  # A finding must cost a share of its request's time.
            assert rows, overview["findings"]
        row, = rows
        assert row["component"] == "planted-faults" and row["file"].endswith(PLUGIN)
        assert text in line_of(row)
        if fault in ("slow-query", "cpu", "sleep"):
            with harness.timing():
                assert row["time_ms"] == pytest.approx(truth_ms[fault], rel=0.1, abs=20)

    errors = {row["message"]: row for row in overview["errors"]}
    for message, text in [('Undefined array key "planted_missing"', "planted_missing"),
                          ("planted user warning", "trigger_error"),
                          ("Uncaught RuntimeException: planted fatal", "throw")]:
        assert errors[message]["component"] == "planted-faults" and errors[message]["count"] == 2
        assert text in line_of(errors[message])

    plugin, = (row for row in overview["components"] if row["name"] == "planted-faults")
    assert (plugin["kind"], plugin["errors"]) == ("plugin", 6)
    assert plugin["queries"] == sum(fault["queries"] for reply in replies
                                    for fault in harness.planted(reply).values())
    assert overview["totals"]["errors"] == 2
    check_links(site, overview)


@pytest.mark.parametrize("fault, spent_in", [("slow-query", "mysqli_query"),
                                             ("slow-remote", "curl_exec")])
@harness.three_tries
def test_a_difference_names_the_plugin_as_a_finding_does(site, fault, spent_in):
    after = time.time()
    _, replies = overview_after(site, ["/?fault=none", f"/?fault={fault}"] * 2)
    truth_ms = sum(harness.planted(reply)[fault]["wall_us"] for reply in replies[1::2]) / 2000
    sides = {"filter": f"http.url contains {fault}", "base_filter": "http.url contains none"}
    slower = site.api.json("/api/differences", after=after, **sides)["differences"][0]
    faster = site.api.json("/api/differences", after=after, filter=sides["base_filter"],
                           base_filter=sides["filter"])["differences"][0]

    _, function, text = FINDINGS[fault]
    for row in (slower, faster):
        assert (row["function"], row["component"], row["spent_in"]) == \
            (function, "planted-faults", spent_in)
        assert row["file"].endswith(PLUGIN) and text in line_of(row)
    assert slower["before_ms"] == faster["after_ms"] == 0
    assert slower["after_ms"] == faster["before_ms"]
    with harness.timing():
        assert slower["after_ms"] == pytest.approx(truth_ms, rel=0.1)


def test_actions_rest_routes_and_cron_are_told_apart(site):
    after = time.time()
    for action in ("heartbeat", "generate-password", "heartbeat"):
        site.post("/wp-admin/admin-ajax.php", {"action": action})
    for path in ("/?rest_route=/wp/v2/posts/101", "/?rest_route=/wp/v2/posts/102",
                 "/?rest_route=/wp/v2/tags", "/wp-cron.php?doing_wp_cron=1"):
        assert site.get(path).status == 200

    def counts():
        return {row["endpoint"]: row["count"]
                for row in site.api.json("/api/endpoints", after=after)["endpoints"]}

    harness.wait_until(lambda: sum(counts().values()) == 7, "every trace")
    assert counts() == {
        "POST /wp-admin/admin-ajax.php?action=heartbeat": 2,
        "POST /wp-admin/admin-ajax.php?action=generate-password": 1,
        "GET /wp-json/wp/v2/posts/{id}": 2, "GET /wp-json/wp/v2/tags": 1,
        "GET /wp-cron.php": 1}


RELEASE = """<?php
function render() { usleep(30000); }
function regression() { time_nanosleep(0, 20000000); }
render();
if (isset($_GET['new'])) {
    $start = hrtime(true);
    regression();
    echo hrtime(true) - $start;
}
"""


def changes_per_request(server, **params):
    """[(function, nanoseconds more of its own time)], largest first."""
    profile = server.api.json("/api/flamegraph", output="json", **params)
    changes = collections.Counter()
    for index, value, base in zip(profile["nodes"]["frame"], profile["nodes"]["value"],
                                  profile["base"]["node_value"]):
        changes[profile["frames"][index]["name"]] += \
            value / profile["requests"] - base / profile["base"]["requests"]
    return sorted(changes.items(), key=lambda change: -abs(change[1]))


@pytest.mark.parametrize("old_count, new_count", [(200, 20), (20, 200)])
@harness.three_tries
def test_a_comparison_finds_a_regression_whatever_the_traffic(start_server, old_count, new_count):
    server = start_server(files={"page.php": RELEASE}, directives="XProfLabel release 1")
    server.load("/page.php", old_count)
    await_ids(server, old_count)
    server.configure(directives="XProfLabel release 2")
    server.restart_httpd()
    deployed = time.time()
    truth = sum(int(reply.text) for reply in server.load("/page.php?new", new_count)) / new_count
    await_ids(server, old_count + new_count)

    for sides in ({"after": deployed, "base_before": deployed},
                  {"filter": "label.release = 2", "base_filter": "label.release = 1"}):
        name, change = changes_per_request(server, **sides)[0]
        with harness.timing():
            assert name == "time_nanosleep" and change == pytest.approx(truth, rel=0.2)
        reply = server.api.get("/api/flamegraph", output="flat", **sides)
        with harness.timing():
            assert reply.text.index("time_nanosleep") < reply.text.index("usleep")
        assert (reply.headers["X-Requests"], reply.headers["X-Base-Requests"]) == \
            (str(new_count), str(old_count))
