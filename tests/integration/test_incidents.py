# SPDX-License-Identifier: Apache-2.0
"""Incidents of each kind but saturation. The tests move the servers' clock, to spare the wait."""

import dataclasses
import re
import shutil
from types import SimpleNamespace

import pytest

from fleets import new_prefix
from harness import EVENT_FPM, PREFORK, ROOT, Client, Command, build, command, wait_until, watching
from harness.mcp import McpClient
from harness.watching import (BASE_MS, HISTORY_SLICES, TROUBLE_SLICES, await_deploy, await_incident,
                              incidents, visit_all)
from test_erasing import places_of

SECTION = "<Location /shop>\nSetHandler xprof-api\nXProfSites shop.example\nRequire local\n" \
          "</Location>\n"


@pytest.fixture(scope="module")
def slowed(start_module_server, wordpress):
    """Three sites of one server, each of which has doubled in time for its own reason."""
    clock = watching.Clock()
    with watching.slow_dependency() as api:
        sites = {"symlink": watching.symlink_deploy(), "dependency": api,
                 "plugin": watching.plugin_update(wordpress)}
        server = start_module_server(
            EVENT_FPM, workers=12, env=clock.env, ini=watching.PROMPT_INI,
            directives="".join(site.directives for site in sites.values()) + SECTION)
        visits = [*sites.values(), dataclasses.replace(api, path="/quote.php")]
        # A deploy often comes with a restart, which must not cost the history.
        clock.play(HISTORY_SLICES - 2, lambda: visit_all(server, visits, 6), server)
        server.graceful()
        clock.play(2, lambda: visit_all(server, visits, 6), server)
        watching.await_look(server)
        assert incidents(server) == []

        for site in sites.values():
            site.begin()
        clock.play(3, lambda: visit_all(server, visits, 6), server)
        clock.advance(3)
        await_deploy(server, source="wordpress")

        # A busy machine spreads the durations, and more requests are then needed.
        for slices in range(4, 40):
            clock.play(1, lambda: visit_all(server, visits, 6), server)
            if sum(one["endpoint_count"] for one in incidents(server)) == len(visits):
                break
        yield SimpleNamespace(server=server, clock=clock, sites=sites, slices=slices)


@pytest.mark.parametrize("name", ["symlink", "plugin", "dependency"])
def test_a_slowdown_is_one_incident_with_the_planted_cause(slowed, name):
    site = slowed.sites[name]
    [incident] = incidents(slowed.server, vhost=site.site)
    cause = site.cause
    if incident["endpoint"] == "GET /quote.php":
        cause = {key: str(value).replace("rates", "quote") for key, value in cause.items()}
        cause["line"] = site.cause["line"]

    assert (incident["kind"], incident["end"], incident["cause"]) == ("slower", None, cause)
    assert site.endpoint in incident["endpoints"]
    assert BASE_MS <= incident["before"] * 1.01 and 2 * BASE_MS <= incident["after"] * 1.01
    assert f"{cause['function']}, {cause['file'].rpartition('/')[2]}:{cause['line']}." \
        in incident["message"]
    deploy = watching.deploys(slowed.server, vhost=site.site)
    assert [(one["id"], one["name"]) for one in deploy] == \
        ([(incident["deploy"], site.deploy)] if site.deploy else [])


def test_the_message_says_what_happened(slowed):
    def message(name):
        return incidents(slowed.server, vhost=slowed.sites[name].site)[0]["message"]

    assert re.fullmatch(
        r"GET / went from [\d.]+ m?s to [\d.]+ m?s after planted-faults was updated from 1.0 to "
        r"1.1 at \d\d:\d\d UTC; (all|\d+ ms) of that is new queries from sync_feed, "
        r"planted-faults.php:6\.", message("plugin"))
    assert "after release 42 was deployed at" in message("symlink")
    assert "of that is calls to 127.0.0.1:" in message("dependency")


def test_a_deploys_verdict_has_the_same_cause(slowed):
    for name in ("symlink", "plugin"):
        site = slowed.sites[name]
        deploy = slowed.server.api.json(
            f"/api/deploys/{await_deploy(slowed.server, vhost=site.site)['id']}")
        change = deploy["changes"][0]
        assert deploy["verdict"] == "worse"
        assert (change["kind"], change["endpoint"], change["cause"]) == \
            ("slower", site.endpoint, site.cause)
        compared = slowed.server.api.json("/api/differences", **change["comparison"])
        assert compared["differences"][0]["function"] == site.cause["function"]


def test_reports_and_tools_reach_the_cause(slowed):
    site = slowed.sites["symlink"]
    [incident] = incidents(slowed.server, vhost=site.site)
    with McpClient(slowed.server.api) as client:
        assert incident["id"] in client.text("incidents")
        assert incident["deploy"] in client.text("deploys")
        for kind, one in (("incident", incident["id"]), ("deploy", incident["deploy"])):
            report = client.text("report", kind=kind, id=one)
            assert f"{site.cause['file']}:{site.cause['line']}" in report
            assert len(report.encode()) < 8000 and "127.0.0.1" not in report


def test_a_sites_section_has_only_its_own(slowed):
    section = Client(slowed.server.port, "/shop", patient=True)
    for kind in ("incidents", "deploys"):
        assert [one["vhost"] for one in section.json(f"/api/{kind}")[kind]] == ["shop.example"]
    [other] = incidents(slowed.server, vhost="blog.example")
    for path in (f"incidents/{other['id']}", f"incidents/{other['id']}/flamegraph",
                 f"incidents/{other['id']}/report", f"deploys/{other['deploy']}",
                 f"traces/{other['example']}"):
        assert section.get(f"/api/{path}").status == 404, path


def test_metrics_have_the_incidents_and_the_endpoints(slowed):
    text = slowed.server.api.get("/metrics").text
    assert 'xprof_incidents_open{kind="slower"} 3\n' in text
    assert 'kind="slower",vhost="shop.example",endpoint="GET /cart.php",muted="false"} 1\n' in text
    # The counts begin again with the collector, which was restarted just before the slowdown.
    assert 'xprof_endpoint_duration_seconds_count{vhost="shop.example",endpoint="GET /cart.php"} ' \
           f"{6 * (2 + slowed.slices)}\n" in text


def test_the_evidence_outlasts_the_store_and_a_restart(slowed, start_server):
    state_dir = slowed.server.dir / "copy"
    shutil.copytree(slowed.server.state_dir / "watch", state_dir / "watch")
    for path in (state_dir, *state_dir.rglob("*")):
        shutil.chown(path, slowed.server.state_dir.stat().st_uid)
    server = start_server(EVENT_FPM, state_dir=state_dir, env=slowed.clock.env)
    [listed] = incidents(server, vhost="shop.example")
    incident = server.api.json(f"/api/incidents/{listed['id']}")

    assert server.api.json("/api/traces")["traces"] == []
    assert incident["differences"][0]["function"] == "recount_stock"
    durations = [server.api.json(f"/api/traces/{one}")["duration_ms"]
                 for one in incident["examples"]]
    assert durations[0] >= 2 * BASE_MS and durations[-1] < durations[0]
    assert "recount_stock" in server.api.get(f"/api/incidents/{listed['id']}/flamegraph",
                                             output="json").text


PAGE = """<?php
function charge() {
    if (file_exists('broken')) throw new RuntimeException("No card for 'customer $_GET[who]'");
}
function tax() {
    if (file_exists('noisy')) trigger_error('No rate', E_USER_WARNING);
}
charge(); tax();"""


@pytest.fixture
def site(start_server):
    clock = watching.Clock()
    server = start_server(PREFORK, env=clock.env, ini={"display_errors": 0},
                          files={"shop.php": PAGE, "a.php": "<?php require 'shop.php';",
                                 "b.php": "<?php require 'shop.php';"})

    def play(slices, paths=("/a.php?who=zq7marker", "/b.php?who=zq7marker"), count=20):
        clock.play(slices, lambda: server.load(paths, count), server)

    return SimpleNamespace(server=server, clock=clock, play=play)


def troubles(server):
    """A busy machine really does slow these quick pages down."""
    return [one for one in incidents(server) if one["kind"] != "slower"]


@pytest.mark.both_stores
def test_one_exception_on_two_pages_is_one_incident_until_it_is_mended(site):
    site.play(HISTORY_SLICES)
    broken = site.server.write("broken", "")
    site.play(TROUBLE_SLICES + 1)
    incident = await_incident(site.server, kind="failing", endpoint_count=2)

    assert troubles(site.server) == [incident]
    assert (incident["cause"]["function"], incident["cause"]["line"]) == ("charge", 3)
    assert incident["before"] == 0 and incident["after"] == 1
    assert "RuntimeException" in incident["message"] and "zq7marker" not in incident["message"]

    broken.unlink()
    site.play(TROUBLE_SLICES + 6)
    ended = wait_until(lambda: troubles(site.server)[0]["end"], "the end")
    assert incident["start"] < ended <= site.clock.now()
    assert len(troubles(site.server)) == 1


def test_erasing_a_client_erases_the_evidence_of_their_requests(site):
    site.play(HISTORY_SLICES, ["/a.php?who=someone"])
    site.server.write("broken", "")
    site.play(TROUBLE_SLICES)
    incident = await_incident(site.server, kind="failing")
    assert "records" in places_of(incident["id"], site.server)

    assert site.server.api.request("DELETE", "/api/traces",
                                   filter='http.url contains "zq7marker"').status == 200
    assert site.server.api.get(f"/api/traces/{incident['example']}").status == 404
    assert incidents(site.server, id=incident["id"]) == []
    assert not (site.server.state_dir / "watch" / incident["id"]).exists()
    assert not places_of("zq7marker", site.server)


def test_a_new_warning_that_spreads_is_an_incident(site):
    site.play(HISTORY_SLICES)
    noisy = site.server.write("noisy", "")
    site.play(TROUBLE_SLICES)
    incident = await_incident(site.server, kind="new-error")
    assert (incident["cause"]["function"], incident["cause"]["line"]) == ("tax", 6)
    assert "E_USER_WARNING: No rate in tax" in incident["message"]

    noisy.unlink()
    site.clock.advance(130)
    wait_until(lambda: troubles(site.server)[0]["end"], "the end")


def test_a_job_that_stops_is_missed_until_it_runs_again(start_server):
    clock = watching.Clock()
    server = start_server(EVENT_FPM, env=clock.env, files={"cron.php": "<?php echo 1;"})

    # PHP would otherwise bind the probe to libc's own clock.
    plain = build.compile_library(ROOT / "tests/harness/no_deepbind.c", server.dir / "plain.so")
    others = command.environment(server).get("LD_PRELOAD", plain)
    env = {**clock.env, "LD_PRELOAD": f"{others} {clock.env['LD_PRELOAD']}"}

    def run():
        assert Command(server, "cron.php", env=env).wait().stdout == "1"
        watching.store_all(server)

    def wait(seconds):
        """In steps, since a leap of the clock says nothing about a job."""
        for _ in range(seconds // 40):
            clock.advance(40)
            watching.await_look(server)

    for _ in range(7):
        clock.advance(60)
        run()
    last = server.api.json("/api/traces", origin="job")["traces"][0]
    watching.await_look(server)
    wait(160)
    assert incidents(server) == []
    wait(120)
    incident = await_incident(server, kind="job-missed", endpoint=last["endpoint"])
    assert incident["example"] == last["id"]
    run()
    wait_until(lambda: incidents(server)[0]["end"], "the end")


def test_a_fleet_has_one_deploy_one_incident_and_one_alert(start_server, cluster):
    clock, shop, prefix = watching.Clock(), watching.symlink_deploy(), new_prefix()
    with watching.webhook() as receiver:
        servers = [start_server(
            EVENT_FPM, env=clock.env, ini=watching.PROMPT_INI,
            directives=f"{shop.directives}XProfStore {cluster.url()} prefix={prefix}\n"
                       f"XProfLabel host {name}\nXProfAlert {receiver.url}/in") for name in "ab"]

        def visit():
            for server in servers:
                shop.visit(server, 3)
                watching.store_all(server)
                watching.opensearch.await_sent(server.state_dir)
            cluster.call("POST", f"/{prefix}-*/_refresh")

        def both_show(find):
            return wait_until(lambda: (seen := [find(server) for server in servers])[0] and
                              seen[0] == seen[1] and seen[0], "both servers to agree")

        clock.play(HISTORY_SLICES, visit)
        shop.begin()
        clock.play(TROUBLE_SLICES, visit)
        incident, *others = both_show(incidents)
        assert (incident["cause"], others) == (shop.cause, []), [incident, *others]
        assert len(both_show(lambda server: [one["id"] for one in watching.deploys(server)])) == 1
        for server in servers:
            wait_until(lambda: server.api.json(f"/api/incidents/{incident['id']}")["differences"],
                       "the evidence")

        clock.play(4, visit)
        wait_until(lambda: receiver.at("/in"), "the alert")
        other = servers[incident["host"] == "a"]
        assert other.api.post(f"/api/incidents/{incident['id']}/mute").status == 200
        assert both_show(lambda server: incidents(server, muted=True))
        assert [alert["event"] for alert in receiver.at("/in")] == ["open"]
