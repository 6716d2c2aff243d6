# SPDX-License-Identifier: Apache-2.0
"""The store's bounds, its format, and its faults, none of which may cost a page."""

import contextlib
import gzip
import os
import shutil
import signal
import sqlite3
import struct
import subprocess
import time
import uuid
from pathlib import Path

import pytest

import harness
from harness import build, scratch, wait_until
from harness.process import stat_fields
from planted_traces import (await_ids, collapsed, event, give_to_httpd, hours_ago, plant, search,
                            trace)
from recording import inflight
import trace_fixture

PAGE = {"page.php": "<?php echo 'page';"}


def health(server):
    return server.api.json("/api/health")


def dropped(server, name):
    return health(server)["dropped"][name]


def serve(server, count=1):
    """Returns a filter for these requests."""
    mark = uuid.uuid4().hex[:7]
    assert {reply.text for reply in server.load(f"/page.php?mark={mark}", count)} == {"page"}
    return f"http.url endswith {mark}"


def await_idle(server):
    """A request's trace ends after its reply. Asking also makes the collector drain the ring."""
    wait_until(lambda: not inflight(server), "requests to end")


def await_recovery(server):
    """Waits until requests are being stored again."""
    marks = []

    def is_stored():
        marks.append(serve(server))
        reply = server.api.get("/api/traces", filter=" OR ".join(marks[-50:]))
        return reply.status == 200 and reply.json()["traces"]

    wait_until(is_stored, "a new trace", interval=0.3)
    wait_until(lambda: not health(server)["problems"], "the problem to be withdrawn")


def rows(state_dir, query):
    with contextlib.closing(sqlite3.connect(f"file:{state_dir}/traces.db?mode=ro", uri=True)) as db:
        return db.execute(query).fetchall()


def test_traces_outlast_every_kind_of_restart(start_server):
    server = start_server(files=PAGE)
    for count, restart in enumerate((server.graceful, server.restart, server.restart_httpd), 1):
        serve(server, 5)
        await_idle(server)
        restart()
        await_ids(server, 5 * count)
    assert len(search(server)) == 15 and not any(health(server)["dropped"].values())


def test_a_killed_collector_accounts_for_its_open_batch(start_server):
    server = start_server(files=PAGE)
    collector = server.collector_pid()
    serve(server, 20)
    await_idle(server)
    # Traces join the batch in the collector's next round of work, which follows a command.
    time.sleep(0.25)
    await_idle(server)
    await_idle(server)
    os.kill(collector, signal.SIGKILL)
    wait_until(lambda: server.collector_pid() != collector, "another collector")
    wait_until(lambda: len(search(server)) + sum(health(server)["dropped"].values()) >= 20,
               "every trace to be stored or counted")
    await_recovery(server)


def bulky(index):
    return trace("/", event("query", sql=f"SELECT '{os.urandom(1000).hex()}'"),
                 event("sample", ms=5), start=hours_ago(1) + index / 10)


def test_older_traces_are_thinned_and_their_totals_stay(start_server):
    traces = {one["id"]: one for one in map(bulky, range(3000))}
    state_dir = plant(traces.values(), max_bytes=1 << 20)
    assert (state_dir / "traces.db").stat().st_size <= 1 << 20

    server = start_server("event", state_dir=state_dir)
    kept = search(server)
    assert 200 < len(kept) < 1000
    assert [found["id"] for found in kept[:30]] == list(traces)[:-31:-1]
    for found in kept[-30:]:
        stored = server.api.json(f"/api/traces/{found['id']}")
        assert stored["queries"][0]["sql"] == traces[found["id"]]["events"][0]["sql"]
        assert stored["weight"] == found["weight"]
    assert sum(found["weight"] for found in kept) == pytest.approx(3000, rel=0.05)
    assert server.api.json("/api/endpoints")["endpoints"][0]["count"] == 3000
    assert collapsed(server) == {"index.php": 3000}


def test_a_lowered_bound_shrinks_the_store_and_spares_uploads(start_server):
    server = start_server("event", state_dir=plant(map(bulky, range(3000))))
    upload = '{"main()": {"ct": 1, "wt": 100}}'
    assert server.api.post("/upload/profile", upload,
                           headers={"Content-Type": "application/json"}).status < 300
    assert health(server)["store"]["bytes"] > 4 << 20

    server.configure(directives="XProfRetention 2M 7d")
    server.graceful()
    wait_until(lambda: health(server)["store"]["bytes"] <= 0.6 * (2 << 20), "the store to shrink")
    assert search(server) and health(server)["callgraphs"]["aggregates"] == 1


def test_nothing_of_a_trace_outlasts_the_age(start_server):
    old = [trace("/old-secret", start=hours_ago(30) + index) for index in range(5)]
    server = start_server("event", state_dir=plant(old), directives="XProfRetention 1G 1d")
    for table in ("traces", "digests", "bodies", "names", "rollups", "hours"):
        wait_until(lambda: rows(server.state_dir, f"SELECT count(*) FROM {table}") == [(0,)],
                   f"{table} to be emptied")
    assert server.api.get(f"/api/traces/{old[0]['id']}").status == 404


def test_a_clock_that_jumps_past_the_age_expires_nothing(start_server):
    directory = scratch.new_directory("clock")
    shift = directory / "shift"
    shift.write_bytes(struct.pack("q", 0))
    library = build.compile_library(Path(__file__).with_name("shifted_clock.c"),
                                    directory / "shift.so")
    server = start_server(harness.EVENT_FPM, files=PAGE,
                          env={"LD_PRELOAD": library, "CLOCK_SHIFT_FILE": shift})
    await_ids(server, 3, earlier := serve(server, 3))
    with open(shift, "r+b") as file:
        file.write(struct.pack("q", 30 * 86400))
    await_ids(server, 1, later := serve(server))
    assert search(server, later)[0]["start"] > time.time() + 29 * 86400
    assert len(search(server, earlier)) == 3


@pytest.mark.parametrize("stays_up", [False, True], ids=["at start", "while running"])
def test_a_damaged_store_is_set_aside_unharmed(start_server, stays_up):
    state_dir = plant(map(bulky, range(300)))
    server = start_server(files=PAGE, state_dir=state_dir, started=stays_up)
    if stays_up:
        assert len(search(server)) == 300
    with open(state_dir / "traces.db", "r+b") as file:
        file.seek(40960 if stays_up else 0)
        file.write(garbage := os.urandom(200_000))
    if stays_up:
        reply = server.api.get("/api/traces")
        assert reply.status == 503 and "damaged" in reply.json()["message"]
    else:
        server.start()

    await_recovery(server)
    assert dropped(server, "damaged_stores") == 1
    kept, = (path for path in state_dir.glob("traces.db.damaged-*") if "-wal" not in path.name)
    assert garbage in kept.read_bytes() and kept.name in server.error_log()


def test_a_store_from_a_later_release_is_left_alone(start_server):
    state_dir = plant([trace()])
    with contextlib.closing(sqlite3.connect(state_dir / "traces.db")) as db:
        db.execute("PRAGMA user_version = 999")
    before = (state_dir / "traces.db").read_bytes()
    server = start_server(files=PAGE, state_dir=state_dir)
    serve(server, 3)
    wait_until(lambda: dropped(server, "unstored_traces") == 3, "the loss to be counted")
    assert "later release" in str(health(server)["problems"])
    assert "later release" in server.api.get("/api/traces").json()["message"]
    assert (state_dir / "traces.db").read_bytes() == before


def test_a_deleted_state_directory_is_made_again(start_server):
    server = start_server(files=PAGE)
    await_ids(server, 1, serve(server))
    # In one step, or the collector could make a file while the others are being deleted.
    shutil.rmtree(server.state_dir.rename(server.dir / "deleted"), ignore_errors=True)
    await_recovery(server)
    wait_until(lambda: dropped(server, "deleted_stores"), "the loss to be counted")


def test_a_read_only_state_directory_is_reported_until_it_is_mended(start_server):
    server = start_server(files=PAGE)
    await_ids(server, 1, serve(server))
    collector = server.collector_pid()
    os.kill(collector, signal.SIGSTOP)  # Files that are open stay writable, so they must go.
    wait_until(lambda: stat_fields(collector)[0] == "T", "the collector to stop")
    for path in server.state_dir.glob("traces.db*"):
        path.unlink()
    server.state_dir.chmod(0o500)
    os.kill(collector, signal.SIGCONT)

    serve(server, 3)
    wait_until(lambda: dropped(server, "unstored_traces") == 3, "the loss to be counted")
    assert "Traces cannot be stored" in str(health(server)["problems"])
    server.state_dir.chmod(0o700)
    await_recovery(server)


@contextlib.contextmanager
def refused_writes(server):
    """The collector's files cannot grow, as on a full disk."""
    def limit(size):
        subprocess.run(["prlimit", f"--pid={server.collector_pid()}", f"--fsize={size}:"],
                       user=build.WEB_USER.pw_uid if build.IS_ROOT else None,
                       group=build.WEB_USER.pw_gid if build.IS_ROOT else None, check=True)

    limit(1)
    yield
    limit("unlimited")


def test_a_full_disk_costs_counted_traces_and_no_page(start_server):
    server = start_server(files=PAGE)
    await_ids(server, 10, earlier := serve(server, 10))
    with refused_writes(server):
        lost = serve(server, 50)
        wait_until(lambda: dropped(server, "unstored_traces") == 50, "the loss to be counted")
        assert "Traces cannot be stored" in str(health(server)["problems"])
        assert len(search(server, earlier)) == 10
    await_recovery(server)
    assert not search(server, lost) and dropped(server, "damaged_stores") == 0
    # The names that the lost batch had interned were rolled back with it.
    for found in search(server):
        assert server.api.json(f"/api/traces/{found['id']}")["request"]["server"]["SCRIPT_NAME"]


def test_a_wordpress_trace_takes_at_most_4_kb(start_server, wordpress):
    server = start_server(docroot=wordpress.docroot)
    server.load("/", 5, concurrency=1)
    await_ids(server, 5)

    def used_bytes():
        return rows(server.state_dir, "SELECT page_size * (page_count - freelist_count) "
                    "FROM pragma_page_size, pragma_page_count, pragma_freelist_count")[0][0]

    before = used_bytes()
    server.load("/", 40, concurrency=1)
    await_ids(server, 45)
    # A busy machine stretches a request, and each 5 ms of that is another sample to store.
    waited_ms = sum(found["duration_ms"] - found["cpu_ms"] for found in search(server)[:40]) / 40
    bound = 4096 * (2 if harness.SANITIZED else 1) + 32 * waited_ms / 5
    assert (used_bytes() - before) / 40 <= bound


@pytest.mark.parametrize("archive", sorted(trace_fixture.DIRECTORY.glob("traces-*.db.gz")),
                         ids=lambda path: path.name)
def test_the_store_of_every_release_opens(start_server, archive):
    state_dir = scratch.new_directory("fixture")
    (state_dir / "traces.db").write_bytes(gzip.decompress(archive.read_bytes()))
    give_to_httpd(state_dir)
    server = start_server(files=PAGE, state_dir=state_dir, directives="XProfRetention 1G 3650d")
    await_recovery(server)
    trace_fixture.check(server)
    assert dropped(server, "damaged_stores") == 0


def test_traces_that_the_first_release_evicted_are_reported_missing(start_server):
    state_dir = scratch.new_directory("fixture")
    archive = trace_fixture.DIRECTORY / "traces-0.1.0.db.gz"
    (state_dir / "traces.db").write_bytes(gzip.decompress(archive.read_bytes()))
    with contextlib.closing(sqlite3.connect(state_dir / "traces.db")) as db:
        db.executescript("DELETE FROM traces; DELETE FROM digests; DELETE FROM bodies")
        start, = db.execute("SELECT min(start) FROM rollups").fetchone()
    give_to_httpd(state_dir)
    server = start_server(files=PAGE, state_dir=state_dir, directives="XProfRetention 1G 3650d")
    await_recovery(server)
    window = {"after": start, "before": start + 3600}
    whole = server.api.json("/api/overview", **window)
    assert whole["totals"]["count"] > 0 and not whole["incomplete"]
    assert server.api.json("/api/overview", filter="php", **window)["incomplete"]
