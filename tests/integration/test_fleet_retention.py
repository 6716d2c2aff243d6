# SPDX-License-Identifier: Apache-2.0
"""Which indexes a server deletes: only those that no server of its fleet would keep."""

import struct
import time
from pathlib import Path

import pytest

from fleets import DAY, avoid_midnight, day, indexes, member, new_prefix, proxy
from harness import build, scratch, wait_until
from planted_traces import await_ids

ANCIENT = 900  # days


class Fleet:
    def __init__(self, start_server, cluster):
        self.prefix = new_prefix()
        self.cluster = cluster
        self.start_server = start_server
        self.settings = f"/{self.prefix}-retention-v1-all"

    def join(self, retention, stack="event", store="", **options):
        store = f"{self.cluster.url()} prefix={self.prefix} {store}"
        return member(self.start_server, "web", store, stack, f"XProfRetention {retention}",
                      **options)

    def plant(self, *ages, kinds=("traces", "graphs")):
        names = {f"{self.prefix}-{kind}-v1-{day(age)}" for age in ages for kind in kinds}
        for name in sorted(names):
            self.cluster.call("PUT", f"/{name}", {
                "settings": {"number_of_replicas": 0, "number_of_shards": 1},
                "mappings": {"properties": {"start": {"type": "long"}, "lot": {"type": "long"}}}})
        return names

    def documents(self):
        """What the servers have told the cluster, by age in days."""
        reply = self.cluster.get(f"{self.settings}/_search")
        hits = reply.json()["hits"]["hits"] if reply.status == 200 else []
        return {hit["_source"]["max_age"] / DAY: hit for hit in hits
                if "max_age" in hit["_source"]}

    def await_ages(self, *ages):
        wait_until(lambda: set(self.documents()) == set(ages), f"the ages {ages} in the cluster")

    def left_after_expiry(self, server):
        """Restarts the server, and returns the daily indexes once it has deleted all it will."""
        def renewals():
            hits = self.cluster.json(f"{self.settings}/_search", q="host:*", version="true")
            return sum(hit["_version"] for hit in hits["hits"]["hits"])

        server.stop_httpd()
        doomed = self.plant(ANCIENT)
        self.cluster.call("POST", f"{self.settings}/_refresh")
        before = renewals()
        server.start_httpd()
        # For each kind of index, a server renews its document after it has deleted.
        wait_until(lambda: renewals() >= before + 2 and not doomed & self.daily(), "the expiry")
        return self.daily()

    def daily(self):
        return set(indexes(self.cluster, f"{self.prefix}-*-20*"))


@pytest.fixture
def fleet(start_server, cluster):
    avoid_midnight()
    return Fleet(start_server, cluster)


def test_whole_days_of_the_fleets_own_indexes_are_deleted(fleet, cluster):
    fleet.plant(4)
    other = f"{fleet.prefix}_other-traces-v1-{day(4)}"
    cluster.call("PUT", f"/{other}", {"settings": {"number_of_replicas": 0}})
    kept = fleet.plant(1, kinds=["traces"])
    fleet.join("1G 2d", "event+fpm", "shards=3").get("/a.php")

    wait_until(lambda: sorted(name[-10:] for name in fleet.daily()) == [day(1), day(0)],
               "old indexes to go, and today's to come")
    [today] = fleet.daily() - kept
    assert indexes(cluster, today)[today]["pri"] == "3" and indexes(cluster, other)


def test_a_day_that_has_ended_is_merged_once(fleet, cluster):
    names = [f"{fleet.prefix}-traces-v2-{day(age)}" for age in (0, 1, 2)]

    def add_segments():
        for name in names * 2:
            cluster.call("POST", f"/{name}/_doc", {"start": 1}, refresh="true")

    def segments():
        return [len(cluster.json(f"/_cat/segments/{name}", format="json")) for name in names]

    for name in names:
        cluster.call("PUT", f"/{name}", {"settings": {
            "number_of_replicas": 0, "refresh_interval": "1s", "merge_on_flush.enabled": False}})
    add_segments()
    assert segments() == [2, 2, 2]
    server = fleet.join("1G 7d")
    # Until an hour past midnight, the day to merge is still the one before yesterday.
    merged = wait_until(lambda: segments()[1:].count(1) and segments().index(1), "the merge")
    assert segments()[0] == 2

    fleet.await_ages(7)
    add_segments()
    fleet.left_after_expiry(server)
    assert segments()[merged] == 3


def test_a_refused_merge_is_asked_for_again(fleet, cluster, start_server):
    asked = []

    def refuse_merges(path, _):
        if "-traces-" in path and "_forcemerge" in path:
            asked.append(path.split("/")[1])
            return 403, b'{"error": {"type": "security_exception", "reason": "no permissions"}}'

    def claim():
        return cluster.json(f"{fleet.settings}/_doc/{asked[0]}")["_source"]

    with proxy(cluster, refuse_merges) as url:
        server = member(start_server, "web", f"{url} prefix={fleet.prefix}", "event")
        wait_until(lambda: asked and claim()["until"] / 1000 < time.time() + 3700, "a short claim")
        assert f"{asked[0]} is not merged" in server.error_log()

        server.stop_httpd()
        cluster.call("PUT", f"{fleet.settings}/_doc/{asked[0]}", {"until": 1}, refresh="true")
        server.start_httpd()
        wait_until(lambda: len(asked) > 1, "a second request")


def test_an_index_that_cannot_be_deleted_holds_up_no_trace(fleet, cluster):
    [held] = fleet.plant(ANCIENT, kinds=["traces"])
    cluster.call("PUT", f"/{held}/_settings", {"index.blocks.read_only": True})
    server = fleet.join("1G 7d", "event+fpm")
    wait_until(lambda: f"{held} is not deleted" in server.error_log(), "the warning")
    server.get("/a.php")
    await_ids(server, 1)


def test_a_server_whose_clock_is_a_month_ahead_deletes_by_the_clusters_time(fleet):
    directory = scratch.new_directory("clock")
    shift = directory / "shift"
    shift.write_bytes(struct.pack("q", 30 * DAY))
    library = build.compile_library(Path(__file__).with_name("shifted_clock.c"), directory / "a.so")
    kept = fleet.plant(0, 6)
    fleet.plant(9, kinds=["traces"])
    server = fleet.join("1G 7d", env={"LD_PRELOAD": library, "CLOCK_SHIFT_FILE": shift})
    fleet.await_ages(7)
    server.graceful()

    assert fleet.left_after_expiry(server) == kept
    wait_until(lambda: fleet.documents()[7]["_source"]["until"] / 1000
               == pytest.approx(time.time() + 7 * DAY, abs=600), "a date by the cluster's clock")


def test_the_longest_retention_holds_until_its_server_shortens_it(fleet):
    long, middle = fleet.plant(20), fleet.plant(3)
    patient = fleet.join("1G 30d")
    fleet.await_ages(30)
    patient.stop_httpd()  # Its setting must hold while it is down, too.

    hasty = fleet.join("1M 1h")
    fleet.await_ages(30, 1 / 24)
    assert fleet.left_after_expiry(hasty) == long | middle

    hasty.stop_httpd()
    patient.configure(directives=patient.options.directives.replace("30d", "5d"))
    patient.start_httpd()
    fleet.await_ages(5, 1 / 24)
    patient.stop_httpd()
    assert fleet.left_after_expiry(hasty) == middle


def test_a_retired_servers_retention_lapses(fleet, cluster):
    server = fleet.join("1G 2d")
    fleet.await_ages(2)
    server.stop_httpd()
    cluster.call("PUT", f"{fleet.settings}/_doc/retired",
                 {"max_age": 30 * DAY, "until": int(time.time() - 3600) * 1000}, refresh="true")
    fleet.plant(10)
    assert fleet.left_after_expiry(server) == set()
    fleet.await_ages(2)


def test_a_cluster_that_takes_no_writes_is_still_given_room(fleet, cluster):
    server = fleet.join("1G 2d")
    fleet.await_ages(2)
    server.stop_httpd()
    fleet.plant(10)
    cluster.call("PUT", f"/{fleet.prefix}-*/_settings", {"index.blocks.write": True})
    server.start_httpd()
    wait_until(lambda: not fleet.daily(), "the old indexes to go")
