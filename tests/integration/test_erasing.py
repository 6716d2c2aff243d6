# SPDX-License-Identifier: Apache-2.0
"""DELETE /api/traces: what it refuses, what it leaves alone, and that no text stays behind."""

import contextlib
import ctypes
import itertools
import os
import random
import re
import signal
import socket
import sqlite3
from urllib.parse import urlencode

import pytest

from fleets import new_prefix, proxy
from harness import Client, opensearch, wait_until
from planted_traces import (HOUR, await_ids, check_links, collapsed, event, frame, hours_ago, plant,
                            search, trace)

START = hours_ago(8)
MARKER = "zebulon"
ADDRESS = "203.0.113.77"
CLIENT = f"http.clientip = {ADDRESS}"

ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_findFrameCompressedSize.restype = ctypes.c_ssize_t
ZSTD.ZSTD_decompress_usingDict.restype = ctypes.c_ssize_t
ZSTD.ZSTD_createDCtx.restype = ctypes.c_void_p
UNPACKER = ctypes.c_void_p(ZSTD.ZSTD_createDCtx())
ROOM = ctypes.create_string_buffer(16 << 20)


def decompressed(data, dictionaries=()):
    """The content of every zstd frame that lies anywhere in the bytes."""
    for magic in re.finditer(rb"\x28\xb5\x2f\xfd", data):
        rest = data[magic.start():magic.start() + (1 << 17)]
        length = ZSTD.ZSTD_findFrameCompressedSize(rest, ctypes.c_size_t(len(rest)))
        for dictionary in (b"", *dictionaries) if length > 0 else ():
            size = ZSTD.ZSTD_decompress_usingDict(
                UNPACKER, ROOM, ctypes.c_size_t(len(ROOM)), rest, ctypes.c_size_t(length),
                dictionary, ctypes.c_size_t(len(dictionary)))
            if size > 0:
                yield ctypes.string_at(ROOM, size)
                break


def connect(path):
    return contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True,
                                              isolation_level=None))


def files(server):
    contents = {}
    for path in server.state_dir.rglob("*"):
        with contextlib.suppress(OSError):  # a folder, a socket, or a file that was just sent
            contents[path.name] = path.read_bytes()
    return contents


def places_of(text, server):
    """The files and tables that hold the text, plain or compressed."""
    contents = files(server)
    for path in server.state_dir.glob("*.db"):
        with connect(path) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            for table, in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                contents[table] = b"".join(
                    value if isinstance(value, bytes) else str(value).encode()
                    for row in db.execute(f"SELECT * FROM {table}") for value in row
                    if not isinstance(value, int))
    dictionaries = list(decompressed(contents.get("names", b"")))
    return {name for name, data in contents.items()
            if any(text.encode() in one for one in (data, *decompressed(data, dictionaries)))}


def erase(api, expression, **params):
    reply = api.request("DELETE", "/api/traces", filter=expression, timeout=300, **params)
    assert reply.status == 200, reply
    return reply.json()


def visit(chooser, start, name, address, **fields):
    """A request that has the visitor's name wherever a trace can have text."""
    code = [frame("render", "theme.php", 3)]
    words = chooser.choice([1] * 9 + [90])  # Some rows are longer than a page.
    note = " ".join(f"{name}{chooser.getrandbits(30)}" for _ in range(words))
    own = [event("query", code, ms=1, sql=f"SELECT a FROM {name} WHERE b = '{name}'"),
           event("remote", code, ms=1, url=f"https://{name}.example/"),
           event("error", type="E_NOTICE", file="/srv/site/a.php", line=9, message=f"Hello {name}"),
           *(event("annotation", name=f"note{i}", value=f"{i} {note}") for i in range(7))]
    return trace(f"/people/{name}?q={name}", event("sample", code, ms=5), *own,
                 event("error", type="E_WARNING", file="/srv/site/a.php", line=3,
                       message=f'Undefined array key "{name}"'),
                 id=f"{int(start):08x}{chooser.getrandbits(96):024x}", start=start, user=name,
                 client_ip=address, user_agent=f"{name}'s browser", labels={"customer": name},
                 post={"a": f"name {name}", "b": f"name {name}"}, **fields)


def crowd(count, victims, hours=2):
    chooser = random.Random(18)
    chosen = set(chooser.sample(range(count), victims))
    return [visit(chooser, START + index * hours * HOUR / count,
                  *((MARKER, ADDRESS) if index in chosen
                    else (chooser.choice(["ann", "bob", "carol"]), "192.0.2.1")),
                  ms=20 + index % 50, origin=int(index % 40 == 0)) for index in range(count)]


def others(traces):
    return [one for one in traces if one["client_ip"] != ADDRESS]


def details(server, ids):
    return [server.api.json(f"/api/traces/{one}") for one in ids]


@pytest.mark.both_stores
def test_one_client_goes_and_the_others_stay_whole(start_server, store):
    traces = crowd(1100, 520)  # Enough to be rolled up, and more than a page to delete.
    server = start_server("event", state_dir=plant(traces))
    kept = [one["id"] for one in others(traces)]
    before = details(server, kept[::10])
    if store == "sqlite":
        assert {"traces.db", "names", "bodies", "digests", "rollups"} <= places_of(MARKER, server)
        with connect(server.state_dir / "traces.db") as db:
            endings = [part[-12:] for part, in db.execute(
                "SELECT bytes FROM traces JOIN bodies ON part = seq << 20 WHERE user = ?", [MARKER])
                if len(part) < 660]  # Each ends with the checksum of the whole body.
        assert len(endings) > 100

    assert erase(server.api, CLIENT, dry_run=1) == {"matches": 520}
    assert erase(server.api, CLIENT) == {"deleted": 520}

    assert places_of(MARKER, server) == places_of(ADDRESS, server) == set()
    if store == "sqlite":
        everything = b"".join(files(server).values())
        assert [ending for ending in endings if ending in everything] == []
    else:
        indexes = f"/{opensearch.prefix_of(server.state_dir)}-traces-*"
        assert opensearch.under_test.json(f"{indexes}/_count")["count"] == 580
    assert sorted(one["id"] for one in search(server, origin="all")) == sorted(kept)
    assert details(server, kept[::10]) == before

    pages = [one for one in others(traces) if not one["origin"]]
    for window in ({"after": START}, {"after": START + 600, "before": START + 2400}):
        overview = server.api.json("/api/overview", **window)
        assert MARKER not in str(overview) and not overview["sampled"]
        check_links(server, overview)
    assert server.api.json("/api/overview", after=START)["totals"]["total_ms"] == \
        sum(one["duration_us"] for one in pages) / 1000
    assert collapsed(server) == {"index.php;render": len(pages)}
    assert erase(server.api, CLIENT) == {"deleted": 0}


def test_a_full_store_loses_the_texts_and_keeps_its_totals(start_server):
    traces = crowd(3000, 100, hours=3)
    # Thinning deletes most of these, and leaves their endpoints in the rollups.
    traces[30:30] = [trace(f"/{MARKER}-{chr(97 + i % 26)}{chr(97 + i // 26)}", client_ip=ADDRESS,
                           start=START + 100 + i / 99) for i in range(300)]
    server = start_server("event", state_dir=plant(traces, max_bytes=2 << 20))
    stored = len(search(server, CLIENT, origin="all"))
    kept = [one["id"] for one in search(server, f"NOT {CLIENT}", origin="all")]
    before = details(server, kept[::10])
    first_hour = {"after": START, "before": START + HOUR}
    totals = server.api.json("/api/overview", **first_hour)["totals"]
    assert "rollups" in places_of(MARKER, server) and 0 < stored < 300

    assert erase(server.api, CLIENT) == {"deleted": stored}
    assert places_of(MARKER, server) == places_of(ADDRESS, server) == set()
    assert details(server, kept[::10]) == before
    overview = server.api.json("/api/overview", **first_hour)
    assert overview["totals"] == totals and "carol" in str(overview["statements"])


SITES = """
    XProfCallGraph 100%
    <VirtualHost *>
        ServerName shop.example
    </VirtualHost>
    <VirtualHost *>
        ServerName rival.example
    </VirtualHost>
    <Location /shop>
        SetHandler xprof-api
        XProfSites shop.example
        Require local
    </Location>"""
PAGE = """<?php
    function greet($name) { @trigger_error("Hello $name", E_USER_WARNING); }
    greet($_GET['name'] ?? '');
    echo $_SERVER['XPROF_TRACE_ID'];"""


@pytest.fixture(scope="module")
def site(start_module_server, store):
    return start_module_server("event+fpm", directives=SITES,
                               files={"a.php": PAGE, f"{MARKER}.php": PAGE})


@pytest.mark.both_stores
def test_requests_that_just_ended_go_with_their_call_graphs(site):
    def graphs():
        return site.api.json("/api/callgraphs")["profiles"]

    site.load(f"/{MARKER}.php?name={MARKER}", 5)
    other = site.get("/a.php?name=carol").text
    wait_until(lambda: len(graphs()) == 6, "the call graphs")
    assert "scopes" in places_of(MARKER, site)
    site.load(f"/a.php?name={MARKER}", 5)
    wait_until(lambda: not site.api.json("/api/inflight")["requests"], "the requests to end")

    assert erase(site.api, f'http.url contains "{MARKER}"') == {"deleted": 10}
    assert places_of(MARKER, site) == set() and MARKER not in site.error_log()
    assert [one["id"] for one in search(site)] == [other]
    assert MARKER not in str(graphs()) and other in str(graphs())

    # The collector's cached pages and names must not bring anything back.
    site.load("/a.php?name=carol", 50)
    assert all("Hello carol" in str(one) for one in details(site, await_ids(site, 51)))
    assert places_of(MARKER, site) == set()


@pytest.mark.both_stores
def test_a_sites_section_erases_only_its_own(site):
    ids = [site.get("/a.php?name=both", headers={"Host": host}).text
           for host in ("shop.example", "rival.example")]
    await_ids(site, 2, '"name=both"')
    section = Client(site.port, "/shop", patient=True)
    assert erase(section, '"name=both"', dry_run=1) == {"matches": 1}
    assert erase(section, '"name=both"', vhost="rival.example") == {"deleted": 0}
    assert erase(section, '"name=both"') == {"deleted": 1}
    assert [one["id"] for one in search(site, '"name=both"')] == ids[1:]


@pytest.mark.both_stores
@pytest.mark.parametrize("params, status, words", [
    ({}, 400, "needs a filter"), ({"filter": " "}, 400, "needs a filter"),
    ({"filter": "php AND"}, 400, "Bad filter"),
    ({"filter": '"/a.php?token=mine"'}, 400, "other people's"),
    ({"filter": 'php AND NOT "token=mine"'}, 400, "other people's"),
    ({"filter": "php", "dryrun": 1}, 400, "dryrun is unknown"),
    ({"filter": "php", "headers": {"Sec-Fetch-Site": "cross-site"}}, 403, "")])
def test_a_doubtful_request_erases_nothing(site, params, status, words):
    sent = site.get("/a.php?token=theirs").text
    reply = site.api.request("DELETE", "/api/traces", **params)
    assert reply.status == status and words in reply.json()["message"]
    await_ids(site, 1, sent)


@pytest.mark.parametrize("interruption", ["client leaves", "collector dies"])
def test_an_interrupted_erasure_can_be_run_again(start_server, interruption):
    traces = crowd(1500, 700)
    server = start_server("event", state_dir=plant(traces))
    server.expect_crashes()
    # This reader keeps the erasure from ending before it is interrupted.
    with connect(server.state_dir / "traces.db") as db:
        db.execute("BEGIN")
        db.execute(count := "SELECT count(*) FROM traces").fetchall()
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(f"DELETE /xprof/api/traces?{urlencode({'filter': CLIENT})} HTTP/1.1\r\n"
                           "Host: localhost\r\n\r\n".encode())
            with connect(server.state_dir / "traces.db") as later:
                wait_until(lambda: later.execute(count).fetchone() < (1500,),
                           "the first traces to go", interval=0.005)
            if interruption == "collector dies":
                os.kill(server.collector_pid(), signal.SIGKILL)
    wait_until(lambda: server.api.request("DELETE", "/api/traces", filter=CLIENT).status == 200,
               "a second run")
    assert places_of(MARKER, server) == set()
    assert server.api.json("/api/overview", after=START, origin="all")["totals"]["count"] == 800


def test_a_backup_that_holds_the_old_pages_is_reported(start_server):
    server = start_server("event", state_dir=plant(crowd(50, 5)))
    (server.state_dir / "traces.db.damaged-1").touch()
    with connect(server.state_dir / "traces.db") as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM traces").fetchall()
        reply = server.api.request("DELETE", "/api/traces", filter=CLIENT)
        assert reply.status == 503 and "backup" in reply.json()["message"]
    assert erase(server.api, CLIENT) == {"deleted": 0, "unsearched_files": ["traces.db.damaged-1"]}
    assert places_of(MARKER, server) == places_of(ADDRESS, server) == set()


def test_traces_that_arrive_meanwhile_stay_whole(start_server):
    server = start_server("event+fpm", state_dir=plant(crowd(1500, 20)), files={"a.php": PAGE})
    server.load("/a.php?name=carol+and+family", 5)
    with server.traffic("/a.php?name=carol+and+family", pause=0.01) as traffic:
        for expression in (CLIENT, "user = ann", "user = bob"):
            erase(server.api, expression)
            traffic.wait_for(5)
    ids = await_ids(server, 5 + len(traffic.replies), "/a.php")
    assert all("Hello carol and family" in str(one) for one in details(server, ids[::5]))
    assert places_of(MARKER, server) == set()
    assert not any(server.api.json("/api/health")["dropped"].values())


def test_traces_in_the_outbox_are_erased_too(start_server, cluster):
    """The cluster refuses to take them until a while after the erasure began."""
    refusals_left = itertools.repeat(True)

    def refusal(path, _):
        if "_bulk" in path and next(refusals_left, False):
            return 429, b'{"error": {"type": "rejected", "reason": "busy"}, "status": 429}'
        return None

    prefix = new_prefix()
    with proxy(cluster, refusal) as url:
        server = start_server("event+fpm", files={"a.php": PAGE},
                              directives=f"XProfStore {url} prefix={prefix}")
        server.load([f"/a.php?name={MARKER}", "/a.php?name=carol"], 6)
        wait_until(lambda: sum(int(path.stem.split("-")[1]) for path in
                               server.state_dir.glob("outbox-traces/*.bulk1")) == 6, "the outbox")
        refusals_left = iter([True] * 2)
        assert erase(server.api, f'"name={MARKER}"') == {"deleted": 3}
        assert not list(server.state_dir.glob("outbox-*/*.bulk1"))
        assert cluster.json(f"/{prefix}-traces-*/_count")["count"] == 3

    reply = server.api.request("DELETE", "/api/traces", filter="php")
    assert reply.status == 503 and "run again" in reply.json()["message"]
