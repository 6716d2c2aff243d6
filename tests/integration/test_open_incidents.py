# SPDX-License-Identifier: Apache-2.0
"""What happens while a slowdown's incident is open: more trouble, fixes, and late news."""

import json

import pytest

from harness import EVENT_FPM, wait_until, watching
from harness.watching import HISTORY_SLICES, incidents

PAGE = """<?php
function render($ms) { usleep($ms * 1000); }
function search($ms) { usleep($ms * 1000); }
function rank($ms) { usleep($ms * 1000); }
foreach (json_decode(file_get_contents('times.json')) as $function => $ms) $function($ms);
"""
USUAL_MS = 100
STEP_SLICES = 9  # By then a deploy has been judged.


class Site:
    def __init__(self, start_server, receiver):
        self.clock = watching.Clock()
        self.server = start_server(EVENT_FPM, workers=12, env=self.clock.env,
                                   files={"page.php": PAGE},
                                   directives=f"XProfAlert {receiver.url}/in")
        self.receiver = receiver
        self.set_times()
        self.play(HISTORY_SLICES)

    def set_times(self, **times):
        self.server.write("times.json", json.dumps({"render": USUAL_MS, **times}))

    def play(self, slices):
        self.clock.play(slices, lambda: self.server.load("/page.php", 8, concurrency=8),
                        self.server)

    def play_until(self, condition):
        return wait_until(lambda: self.play(1) or condition(), interval=0)

    def deploy(self, name, **more):
        reply = self.server.api.post("/api/deploys", name=name, **more)
        return reply.json()["id"]

    def causes(self):
        """Each incident's function and deploy."""
        return {(one["cause"]["function"], one["deploy"]) for one in incidents(self.server)}

    def settle(self):
        self.play(STEP_SLICES)
        watching.await_look(self.server)


@pytest.fixture
def site(start_server):
    with watching.webhook() as receiver:
        yield Site(start_server, receiver)


def slow_down(site, **times):
    site.set_times(**times)
    site.play_until(site.causes)
    assert site.causes() == {("search", None)}


@pytest.mark.parametrize("is_deployed", [True, False])
def test_a_second_cause_is_a_second_incident_and_alert(site, is_deployed):
    slow_down(site, search=200)
    deploy = site.deploy("v2") if is_deployed else None
    # A deploy needs to do less harm to be noticed, and less than the first cause.
    site.set_times(search=200, rank=130 if is_deployed else 500)
    site.play_until(lambda: len(site.causes()) > 1)
    site.settle()

    assert site.causes() == {("search", None), ("rank", deploy)}
    second, first = incidents(site.server)
    assert second["before"] * 1.01 >= USUAL_MS + 200 > first["before"]
    wait_until(lambda: len(site.receiver.at("/in")) == 2, "both alerts")
    assert "rank" in site.receiver.at("/in")[1]["text"]

    site.set_times()
    site.play_until(lambda: all(one["end"] for one in incidents(site.server)))


def test_a_fix_that_breaks_something_else_is_blamed(site):
    slow_down(site, search=200)
    deploy = site.deploy("v2")
    site.set_times(rank=200)
    site.play_until(lambda: len(site.causes()) > 1)
    assert site.causes() == {("search", None), ("rank", deploy)}
    assert incidents(site.server)[0]["before"] < USUAL_MS + 200


def test_a_deploy_that_does_nothing_or_mends_a_part_is_not_blamed(site):
    slow_down(site, search=300, rank=150)
    site.deploy("no change")
    site.settle()
    site.deploy("mends search")
    site.set_times(rank=150)
    site.settle()
    assert site.causes() == {("search", None)}


def test_a_deploy_that_is_posted_afterwards_is_blamed(site):
    began = int(site.clock.now())
    slow_down(site, search=200)
    deploy = site.deploy("v2", time=began)
    site.play_until(lambda: site.causes() == {("search", deploy)})
    [incident] = incidents(site.server)
    assert "after v2 was deployed" in incident["message"]
    assert site.server.api.json(f"/api/incidents/{incident['id']}")["differences"]
