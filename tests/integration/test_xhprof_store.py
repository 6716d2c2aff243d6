# SPDX-License-Identifier: Apache-2.0
"""Aggregation in the store: exact sums, durability, retention and recovery."""

import contextlib
import gzip
import itertools
import json
import os
import random
import shutil
import signal
import sqlite3
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import xhprof_model as model
from harness import PREFORK, ROOT as PROJECT, build, scratch, wait_until
from harness.xhprof import ROOT, Aggregator, profile

DAY = 86400
MIDNIGHT = 1_700_006_400
SMALL = profile({ROOT: 10, "main()==>f": 4})


@pytest.fixture
def start(start_server):
    return lambda stack="event", **options: Aggregator(start_server(stack, **options))


def count_rows(aggregator, table):
    address = f"file:{aggregator.server.state_dir}/callgraphs.db?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def stored_sum(aggregator, group=None):
    reply = aggregator.get("/api/callgraphs/xhprof", group)
    assert reply.status in (200, 404), reply
    return reply.json() if reply.status == 200 else None


def random_document(chooser, **size):
    """Times gather around the ends of hours and days, where rollups meet."""
    labels = {key: str(chooser.randrange(values))
              for key, values in (("app", 2), ("host", 3), ("url", 4)) if chooser.random() < 0.9}
    spread = chooser.choice([120, 4000, 2 * DAY])
    return {"id": f"{chooser.getrandbits(64):x}", "labels": labels,
            "date": MIDNIGHT + chooser.randrange(-spread, spread),
            "profile": model.random_profile(chooser, **size)}


def random_group(chooser):
    example, other = random_document(chooser), random_document(chooser)
    start, end = sorted([example["date"], other["date"]])
    return {"labels": {key: value for key, value in example["labels"].items()
                       if chooser.random() < 0.45},
            "start": chooser.choice([0, start, start - start % 3600]),
            "end": chooser.choice([0, end + 1, end - end % 600 + 600])}


def expected_sum(documents, group):
    def matches(document):
        window = document["date"] - document["date"] % 60
        return (group["labels"].items() <= document["labels"].items()
                and window + 60 > group["start"] and window < (group["end"] or float("inf")))

    return model.add_up([document["profile"] for document in documents if matches(document)])


def assert_exact(aggregator, documents, chooser, queries=25):
    for _ in range(queries):
        group = random_group(chooser)
        assert stored_sum(aggregator, group) == expected_sum(documents, group), group


@pytest.mark.parametrize("seed", range(2))
def test_any_selection_is_the_sum_of_its_profiles(start, seed):
    """Before and after rolling up, and when late profiles fall into periods that are rolled up."""
    aggregator, chooser, documents = start(), random.Random(seed), []
    for count in (500, 40, 1):
        batch = [random_document(chooser) for _ in range(count)]
        assert aggregator.upload(batch + documents[:3]).status == 202
        documents += batch
        assert_exact(aggregator, documents, chooser)
        aggregator.await_rollups()
        assert_exact(aggregator, documents, chooser)
    assert count_rows(aggregator, "rollups") > 30

    infos = aggregator.json("/profile", raw=1)["activeAggregates"]
    assert [info["addr"]["start"] for info in infos] == sorted(
        (info["addr"]["start"] for info in infos), reverse=True)
    for info in chooser.sample(infos, 40):
        where = info["addr"]
        total = expected_sum([it for it in documents if it["labels"] == where["labels"]], where)
        assert stored_sum(aggregator, where) == total
        assert (info["edges"], int(info["wt"])) == (len(total), total[ROOT]["wt"])


def test_a_combination_of_labels_gets_rollups_once_it_is_asked_for(start):
    aggregator, chooser = start(), random.Random(1)
    documents = [random_document(chooser) for _ in range(600)]
    group = {"labels": {"app": "0", "host": "1"}, "start": 0, "end": 0}
    aggregator.upload(documents)
    wait_until(lambda: stored_sum(aggregator, group) and count_rows(
        aggregator, "rollups JOIN scopes ON id = scope WHERE kind = 2"), "its own rollups")

    documents.append({**random_document(chooser), "labels": {**group["labels"], "new": "set"}})
    aggregator.upload(documents[-1])
    assert stored_sum(aggregator, group) == expected_sum(documents, group)


@pytest.mark.both_stores
def test_the_lists_hold_the_last_500_and_100(start):
    aggregator = start()
    aggregator.upload([{"id": str(n), "date": 60 * n, "profile": SMALL} for n in range(1, 521)])
    listing = aggregator.json("/profile")
    assert [it["addr"]["id"] for it in listing["recent"]] == [str(n) for n in range(520, 420, -1)]
    assert [it["addr"]["start"] // 60 for it in listing["activeAggregates"]] == list(
        range(520, 20, -1))
    assert aggregator.download({"id": "1"}) == SMALL


@pytest.mark.both_stores
def test_concurrent_uploads_are_each_counted_once(start):
    aggregator = start()
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda n: aggregator.collect(str(n // 2), SMALL), range(300)))
    assert sorted(reply.status for reply in replies) == [202] * 150 + [409] * 150
    assert aggregator.times(ROOT) == (1500, 900)


@pytest.mark.both_stores
def test_what_was_accepted_survives_kills_and_restarts(start):
    aggregator = start()
    server = aggregator.server

    def send_batch(name):
        documents = [{"id": f"{name} {n}", "labels": {"batch": name}, "date": 60 * n + 1,
                      "profile": SMALL} for n in range(400)]
        return aggregator.upload(documents).status

    def stored_count(name):
        total = stored_sum(aggregator, {"labels": {"batch": name}})
        return total[ROOT]["ct"] if total else 0

    statuses = {}
    with ThreadPoolExecutor(1) as pool:
        for delay in (0.005, 0.02, 0.06):
            collector = server.collector_pid()
            statuses[f"before {delay}"] = send_batch(f"before {delay}")
            sending = pool.submit(send_batch, f"during {delay}")
            time.sleep(delay)  # Any moment will do; these are often in mid-batch.
            os.kill(collector, signal.SIGKILL)
            statuses[f"during {delay}"] = sending.result()
            wait_until(lambda: server.collector_pid() != collector, "a new collector")

    for restart in (server.graceful, server.restart_httpd):
        restart()
        for name, status in statuses.items():
            assert (status, stored_count(name)) in ((202, 400), (503, 400), (503, 0)), name
    assert send_batch("before 0.005") == 409


def bulky_document(chooser, number, **fields):
    """About 10 kB in the store."""
    times = {f"main()==>{chooser.getrandbits(160):x}": chooser.randrange(9999) for _ in range(350)}
    return {"id": str(number), "date": MIDNIGHT - 60 * number, "profile": profile(times), **fields}


def test_size_evicts_the_oldest_writes(start):
    aggregator, chooser = start(directives="XProfRetention 4M 7d"), random.Random(1)
    documents = [bulky_document(chooser, n, labels={"n": str(n)}) for n in range(200)]
    for first in range(0, 200, 10):
        assert aggregator.upload(documents[first:first + 10]).status == 202
    aggregator.await_rollups()

    def settled():
        infos = aggregator.json("/profile")["activeAggregates"]
        kept = sorted((int(info["addr"]["labels"]["n"]) for info in infos), reverse=True)
        total = model.add_up([documents[number]["profile"] for number in kept])
        stored = stored_sum(aggregator)
        del stored[ROOT]
        return stored == total and aggregator.usage()["bytes"] < 0.35 * 4 * 2**20 and kept

    kept = wait_until(settled, "the store to be within its share")
    assert len(kept) > 80 and kept == list(range(199, 199 - len(kept), -1))
    assert len(aggregator.json("/api/callgraphs/labels")["labels"]) <= len(kept)
    assert aggregator.upload(documents[0]).status == 202  # What was evicted is no duplicate.

    listing = aggregator.json("/profile")
    reply = aggregator.upload([bulky_document(chooser, number) for number in range(1000, 1200)])
    assert reply.status == 413 and "XProfRetention" in reply.json()["error"]
    assert aggregator.json("/profile")["recent"][:10] == listing["recent"][:10]


def test_single_profiles_go_before_their_sum(start):
    aggregator, chooser = start(directives="XProfRetention 4M 7d"), random.Random(1)
    times = bulky_document(chooser, 0)["profile"]
    for first in range(0, 1000, 50):
        batch = [{"id": str(n), "date": MIDNIGHT, "profile": {
            key: {"wt": chooser.randrange(10**9)} for key in times}}
            for n in range(first, first + 50)]
        assert aggregator.upload(batch).status == 202
    assert aggregator.symbol(ROOT, raw=1)["inclusive"]["as"] == "1000"
    assert stored_sum(aggregator, {"id": "1"}) is None and stored_sum(aggregator, {"id": "900"})
    assert aggregator.collect("1", SMALL).status == 409


def test_traffic_never_evicts_an_upload(start):
    script = """<?php for ($i = 0; $i < 600; $i++) {
        $name = 'f' . bin2hex(random_bytes(30));
        eval("function $name() { return microtime(); }");
        $name();
    }"""
    pages = "abcdefghij"  # Each endpoint has aggregates of its own.
    aggregator = start(PREFORK, files={f"{page}.php": script for page in pages},
                       directives="XProfRetention 4M 7d\nXProfCallGraph 100%")
    chooser = random.Random(1)
    documents = [bulky_document(chooser, n, labels={"from": "upload"}, date=1) for n in range(4)]
    aggregator.upload(documents)
    uploaded = aggregator.download({"labels": {"from": "upload"}})
    collected = []
    turns = itertools.cycle(pages)

    def traffic_was_evicted():
        aggregator.server.load(f"/{next(turns)}.php", 6, concurrency=1)
        collected.extend(it["id"] for it in aggregator.json("/api/callgraphs")["profiles"]
                         if not it["uploaded"])
        return collected and not stored_sum(aggregator, {"id": collected[0]})

    wait_until(traffic_was_evicted, "the store to fill up")
    assert aggregator.download({"labels": {"from": "upload"}}) == uploaded
    assert all(stored_sum(aggregator, {"id": document["id"]}) for document in documents)


def test_age_counts_from_the_write_and_leaves_nothing_behind(start):
    aggregator, chooser = start(directives="XProfRetention 1G 1h"), random.Random(1)
    documents = [random_document(chooser) for _ in range(200)]
    aggregator.upload(documents)
    aggregator.await_rollups()
    assert_exact(aggregator, documents, chooser, queries=5)

    aggregator.server.configure(directives="XProfRetention 1G 1s")
    aggregator.server.graceful()
    wait_until(lambda: stored_sum(aggregator) is None, "the profiles to expire")
    tables = "shapes graphs scopes members windows placements profiles rollups stale".split()
    for table in tables:
        wait_until(lambda: count_rows(aggregator, table) == 0, f"{table} to be emptied")


def test_setting_the_clock_expires_nothing(start):
    directory = scratch.new_directory("clock")
    shift = directory / "shift"
    shift.write_bytes(struct.pack("q", 0))
    library = build.compile_library(Path(__file__).with_name("shifted_clock.c"), directory / "a.so")
    aggregator = start(env={"LD_PRELOAD": library, "CLOCK_SHIFT_FILE": shift})
    aggregator.collect("before", SMALL)
    with open(shift, "r+b") as file:
        file.write(struct.pack("q", 365 * DAY))
    aggregator.upload([{"id": id, "profile": SMALL} for id in "ab"])
    aggregator.await_rollups()  # This takes a lull, in which expiry runs too.
    aggregator.server.restart_httpd()
    aggregator.upload([{"id": id, "profile": SMALL} for id in "cd"])
    aggregator.await_rollups()
    assert aggregator.times(ROOT) == (50, 30)


def test_a_read_past_its_time_limit_says_so(start):
    directory = scratch.new_directory("clock")
    shift = directory / "shift"
    shift.write_bytes(struct.pack("qq", 0, 0))
    library = build.compile_library(Path(__file__).with_name("shifted_clock.c"), directory / "a.so")
    aggregator = start(env={"LD_PRELOAD": library, "CLOCK_SHIFT_FILE": shift})
    chooser = random.Random(1)
    assert aggregator.upload([random_document(chooser) for _ in range(50)]).status == 202
    with open(shift, "r+b", buffering=0) as file:
        file.write(struct.pack("qq", 0, 60))
        for path in ("/top-traces", "/profile.dot", "/api/callgraphs/functions"):
            reply = aggregator.get(path)
            assert reply.status == 503 and "10 seconds" in reply.text, reply
        os.pwrite(file.fileno(), struct.pack("qq", 0, 0), 0)
    assert aggregator.get("/top-traces").status == 200


def test_a_full_disk_stores_nothing_and_loses_nothing(start):
    directory = scratch.new_directory("disk")
    library = build.compile_library(Path(__file__).with_name("full_disk.c"), directory / "a.so")
    flag = directory / "full"
    aggregator = start(env={"LD_PRELOAD": library, "FULL_DISK_FLAG": flag})
    aggregator.collect("before", SMALL)
    batch = [bulky_document(random.Random(1), number) for number in range(20)]

    flag.touch()
    reply = aggregator.upload(batch)
    assert (reply.status, reply.json()["status"]) == (507, "RESOURCE_EXHAUSTED")
    assert aggregator.download() == SMALL
    flag.unlink()
    assert aggregator.upload(batch).headers["XProf-Stored"] == "20"


def test_a_deleted_store_is_begun_again(start):
    aggregator = start()
    aggregator.collect("a", SMALL)
    # The database goes last: after that, a log of this name may be its successor's.
    for path in sorted(aggregator.server.state_dir.glob("callgraphs.db*"), reverse=True):
        path.unlink()
    assert aggregator.collect("a", profile({ROOT: 7})).status == 202
    assert aggregator.times(ROOT) == (7, 7)
    assert aggregator.api.json("/api/health")["dropped"]["deleted_stores"] == 1


@pytest.mark.parametrize("spoiled", ["header", "graph"])
def test_a_damaged_store_is_set_aside(start, spoiled):
    aggregator = start()
    server = aggregator.server
    aggregator.upload(bulky_document(random.Random(1), 1))
    server.stop_httpd()
    path = server.state_dir / "callgraphs.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        [body] = database.execute("SELECT body FROM graphs").fetchone()
    with open(path, "r+b") as file:
        file.seek(0 if spoiled == "header" else file.read().index(body[20:60]))
        file.write(bytes(40))
    server.start_httpd()

    wait_until(lambda: aggregator.get("/top-traces").status == 404, "a new store")
    assert list(server.state_dir.glob("callgraphs.db.damaged-*"))
    assert aggregator.collect("after", SMALL).status == 202
    assert aggregator.download() == SMALL


@pytest.mark.parametrize("fixture", sorted(PROJECT.glob("tests/fixtures/callgraphs-*")),
                         ids=lambda path: path.name)
def test_the_store_of_each_release_opens(start, fixture):
    """A fixture holds callgraphs.db as that version wrote it, and the upload that it was given."""
    documents = json.loads(gzip.decompress((fixture / "upload.json.gz").read_bytes()))
    aggregator = start(started=False, directives="XProfRetention 1G 5000w")
    state = aggregator.server.state_dir
    state.mkdir()
    database = gzip.decompress((fixture / "callgraphs.db.gz").read_bytes())
    (state / "callgraphs.db").write_bytes(database)
    if build.IS_ROOT:
        for path in (state, state / "callgraphs.db"):
            shutil.chown(path, build.WEB_USER.pw_uid)
    aggregator.server.start()

    assert aggregator.upload(documents).status == 409
    chooser = random.Random(1)
    assert_exact(aggregator, documents, chooser)
    assert aggregator.download({"id": documents[0]["id"]}) == documents[0]["profile"]

    documents.append({**documents[0], "id": "new"})
    aggregates = aggregator.usage()["aggregates"]
    assert aggregator.upload(documents[-1]).status == 202
    assert aggregator.usage()["aggregates"] == aggregates
    assert_exact(aggregator, documents, chooser)
