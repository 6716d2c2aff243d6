# SPDX-License-Identifier: Apache-2.0
"""What happens while a slowdown's incident is open: more trouble, fixes, and late news."""

import json

import pytest

from harness import EVENT_FPM, wait_until, watching
from harness.watching import HISTORY_SLICES, incidents

CODE = """<?php
function render($ms) { usleep($ms * 1000); }
function search($ms) { usleep($ms * 1000); }
function rank($ms) { usleep($ms * 1000); }
foreach (json_decode(file_get_contents("$page.json")) as $function => $ms) $function($ms);
"""
PAGES = {f"{name}.php": f"<?php $page = '{name}'; require 'code.php';"
         for name in ("page", "other")}
USUAL_MS = 100
STEP_SLICES = 9  # By then a deploy has been judged.


class Site:
    def __init__(self, start_server, receiver):
        self.clock = watching.Clock()
        self.server = start_server(EVENT_FPM, workers=12, env=self.clock.env,
                                   files={"code.php": CODE, **PAGES},
                                   directives=f"XProfAlert {receiver.url}/in")
        self.receiver = receiver
        self.pages = ["page"]
        self.set_times()
        self.play(HISTORY_SLICES)

    def set_times(self, page="page", **times):
        self.server.write(f"{page}.json", json.dumps({"render": USUAL_MS, **times}))

    def play(self, slices):
        paths = [f"/{page}.php" for page in self.pages]
        self.clock.play(slices, lambda: self.server.load(paths, 8 * len(paths), concurrency=8),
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


def test_an_innocent_deploy_does_not_take_the_blame(site):
    slow_down(site, search=200)
    site.play(15)
    guilty = site.deploy("guilty")
    site.set_times(search=200, rank=200)
    site.play_until(lambda: len(site.causes()) > 1)
    site.deploy("innocent")
    site.settle()
    site.set_times(search=200, rank=600)
    site.settle()
    assert site.causes() == {("search", None), ("rank", guilty)}


def test_a_restart_does_not_judge_a_deploy_again(site):
    slow_down(site, search=200)
    site.deploy("innocent")
    site.settle()
    site.set_times(search=200, rank=80)
    site.play(13)
    site.server.graceful()
    site.play(3)
    watching.await_look(site.server)
    assert not any(deploy for _, deploy in site.causes())


def test_an_endpoint_that_recovers_and_breaks_again_is_noticed(site):
    site.pages.append("other")
    site.set_times("other")
    site.play(HISTORY_SLICES)
    site.set_times("other", search=200)
    slow_down(site, search=200)
    site.play_until(lambda: incidents(site.server, endpoint_count=2))
    site.set_times()
    site.settle()

    deploy = site.deploy("v2")
    site.set_times(rank=300)
    site.play_until(lambda: len(site.causes()) > 1)
    assert site.causes() == {("search", None), ("rank", deploy)}


def test_deploys_that_are_posted_afterwards_are_blamed(site):
    first_began = site.clock.now()
    slow_down(site, search=200)
    site.play(3)
    second_began = site.clock.now()
    site.set_times(search=200, rank=500)
    site.play_until(lambda: len(site.causes()) > 1)

    site.deploy("v1", time=int(first_began) - 60)
    site.play_until(lambda: "It began after v1 was" in incidents(site.server)[1]["message"])
    first = site.deploy("v2", time=int(first_began))
    second = site.deploy("v3", time=int(second_began))
    site.play_until(lambda: site.causes() == {("search", first), ("rank", second)})
    message = incidents(site.server)[1]["message"]
    assert "It began after v2 was deployed" in message and "v1" not in message
