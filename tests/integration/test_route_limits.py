# SPDX-License-Identifier: Apache-2.0
"""The profiler's own routes and files stay within their share of workers, CPU, memory and disk."""

import contextlib
import os
import re
import select
import signal
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
from harness import scratch, wait_until
from harness.build import compile_library
from harness.process import is_alive
from harness.xhprof import ROOT, Aggregator, encode, profile
from planted_traces import event, frame, plant, search, trace

MIB = 1 << 20
PAGE = {"page.php": "<?php echo 'page';"}
SMALL = encode({"profile": profile({ROOT: 9, f"{ROOT}==>work": 5})})
HEAVY = "/api/overview?filter=http.url+contains+item&after=3+hours+ago"


def impatient(server):
    """A client of the routes that takes a 503 for an answer."""
    return harness.Client(server.port, server.api.prefix)


def is_busy(reply):
    return reply.status == 503 and reply.headers["Retry-After"] == "1"


def problems(server):
    return impatient(server).json("/api/health")["problems"]


def begin_upload(server, body, length=None):
    """Sends a POST, or the start of one, and reads nothing."""
    client = socket.create_connection(("127.0.0.1", server.port))
    client.sendall(b"POST /xprof/import HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%s"
                   % (length or len(body), body))
    return client


def await_refusals(clients, count):
    """Closes the clients that are refused, and returns those that still wait."""
    def answered():
        ready = select.select(clients, [], [], 0)[0]
        return len(ready) >= count and ready

    for client in wait_until(answered, f"{count} refusals"):
        head = client.recv(4096)
        assert head.startswith(b"HTTP/1.1 503 ") and b"\r\nRetry-After: 1\r\n" in head
        client.close()
    return [client for client in clients if client.fileno() >= 0]


def assert_site_and_vital_routes_answer(server):
    assert {reply.text for reply in server.load("/page.php", 20)} == {"page"}
    for path in ("/api/health", "/api/inflight", "/metrics", "/"):
        assert impatient(server).get(path).status == 200, path


@pytest.fixture
def stallable(start_server):
    """A prefork server of 8 workers whose collector's writes hang while server.stall exists."""
    directory = scratch.new_directory("stall")
    library = compile_library(Path(__file__).with_name("stalled_writes.c"), directory / "stall.so",
                              "-D_GNU_SOURCE")
    server = start_server(workers=8, files=PAGE,
                          env={"LD_PRELOAD": library, "STALL_FILE": directory / "stall"})
    server.stall = directory / "stall"
    assert server.api.post("/import", SMALL).status == 200
    yield server
    server.stall.unlink(missing_ok=True)


def test_a_stalled_collector_is_reported_and_abandoned_uploads_free_their_workers(stallable):
    server = stallable
    server.stall.touch()
    began = time.monotonic()
    clients = [begin_upload(server, SMALL.replace(b"work", b"f%d" % n)) for n in range(8)]
    waiting = await_refusals(clients, 6)
    assert len(waiting) == 2  # A quarter of the workers.
    assert is_busy(impatient(server).get("/api/traces"))
    assert_site_and_vital_routes_answer(server)

    for client in waiting:
        client.close()
    assert server.api.get("/api/traces").status == 200

    assert "stalled" in wait_until(lambda: problems(server), "the report")[0]
    assert time.monotonic() - began < 15
    assert "\nxprof_collector_stalled 1\n" in server.api.get("/metrics").text
    refusal = server.api.post("/import", SMALL)
    assert refusal.status == 503 and "collector is held up" in refusal.text
    assert_site_and_vital_routes_answer(server)

    server.stall.unlink()
    wait_until(lambda: not problems(server), "the problem to be withdrawn")
    wait_until(lambda: len(search(server, "http.url contains page.php")) == 40, "the traces")


@pytest.mark.parametrize("stack, share", [(harness.PREFORK, 2), (harness.WORKER_FPM, 4),
                                          (harness.EVENT_FPM, 4)])
def test_bodies_that_never_end_hold_only_a_share_of_the_workers(start_server, stack, share):
    server = start_server(stack, workers=8, files=PAGE)
    waiting = await_refusals([begin_upload(server, b"{", 1000) for _ in range(8)], 8 - share)
    assert len(waiting) == share
    assert_site_and_vital_routes_answer(server)

    server.graceful()  # The old children's requests still count.
    assert is_busy(impatient(server).get("/api/traces"))
    for client in waiting:
        client.close()
    assert server.api.get("/api/traces").status == 200


def test_a_killed_child_gives_its_share_back(start_server):
    server = start_server(workers=8)
    children = server.worker_pids()
    waiting = await_refusals([begin_upload(server, b"{", 1000) for _ in range(3)], 1)
    for pid in children:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, children)), "the children to die")
    assert server.api.get("/api/traces").status == 200
    for client in waiting:
        client.close()


def busy_store(count, **options):
    return plant([trace(f"/item/{number}", *(
        event("query", [frame(f"load{call}", "shop.php", call)], call, 1,
              sql=f"SELECT c{number % 50} FROM t{call}") for call in range(10)))
        for number in range(count)], **options)


@contextlib.contextmanager
def reading(server, clients):
    """Clients that ask for heavy overviews, and return soon after a refusal."""
    with impatient(server).traffic(HEAVY, concurrency=clients, pause=0.02) as traffic:
        yield traffic
    assert not traffic.errors
    assert all(reply.status == 200 or is_busy(reply) for reply in traffic.replies)


def is_running(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "R"


def test_heavy_overviews_take_turns_on_the_cpu(start_server):
    one_share = ("taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:4])))
    server = start_server(workers=24, files=PAGE, state_dir=busy_store(8000), launcher=one_share)
    children = server.worker_pids()
    with reading(server, 8) as traffic:
        wait_until(lambda: any(is_busy(reply) for reply in traffic.replies), "a refusal")
        assert_site_and_vital_routes_answer(server)
        running = []
        for _ in range(100):
            running.append(sum(map(is_running, children)))
            time.sleep(0.02)
        wait_until(lambda: any(reply.status == 200 for reply in traffic.replies), "an overview")
    # Six are admitted, and without turns all six would want a CPU all the time.
    assert sorted(running)[25] <= 3, running


def anonymous_bytes(pids):
    texts = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(int(re.search(r"RssAnon:\s*(\d+)", text)[1]) for text in texts) * 1024


def test_uploads_together_stay_within_the_stated_memory(start_server):
    server = start_server("event", directives="ThreadsPerChild 32\nMaxRequestWorkers 64\n"
                                              "MaxSpareThreads 128\nMinSpareThreads 33")
    body = b'{"main()":{"wt":9},%s}' % b",".join(
        b'"main()==>f%06d":{"ct":1,"wt":1}' % number for number in range(210_000))
    bodies = [body.replace(b"f000000", b"g%06d" % number) for number in range(20)]
    pids = [*server.worker_pids(), server.collector_pid()]
    before = peak = anonymous_bytes(pids)
    together = threading.Barrier(20)

    def upload(number):
        together.wait()
        return impatient(server).post("/upload/profile", bodies[number], timeout=120)

    with ThreadPoolExecutor(20) as pool:
        uploads = [pool.submit(upload, number) for number in range(20)]
        while not all(one.done() for one in uploads):
            peak = max(peak, anonymous_bytes(pids))
            time.sleep(0.02)
    replies = [one.result() for one in uploads]
    stored = sum(reply.status == 202 for reply in replies)
    assert stored > 0 and stored + sum(map(is_busy, replies)) == 20, replies
    assert Aggregator(server).times(ROOT)[0] == 9 * stored
    if not harness.SANITIZED:  # ASan holds freed memory back.
        assert peak - before < 512 * MIB


SHARE = 6 * MIB  # Of the traces, in an XProfRetention of 10M.


def store_bytes(server):
    return sum(os.path.getsize(server.state_dir / name) for name in ("traces.db", "traces.db-wal"))


def bulky_pages():
    return [f"/page.php?{'&'.join(f'p{n}={os.urandom(4).hex()}+x' for n in range(60))}"
            for _ in range(500)]


def test_a_reader_that_stays_is_reported_and_does_not_fill_the_disk(start_server):
    server = start_server(files=PAGE, directives="XProfRetention 10M 7d")
    server.get("/page.php")
    wait_until(lambda: search(server), "a trace")
    with server.traffic(bulky_pages()):
        with contextlib.closing(sqlite3.connect(server.state_dir / "traces.db")) as backup:
            backup.execute("BEGIN")
            backup.execute("SELECT count(*) FROM sqlite_master").fetchall()
            found = wait_until(lambda: [text for text in problems(server) if "reading" in text],
                               "the report", timeout=90)
            assert "Traces cannot be stored" in found[0]
            assert store_bytes(server) < 1.25 * SHARE
    wait_until(lambda: server.get("/page.php?later") and search(server, "http.url endswith later"),
               "a new trace")
    wait_until(lambda: not any("reading" in text for text in problems(server)), "its withdrawal")


def test_overlapping_readers_keep_the_store_within_its_share(start_server):
    server = start_server(workers=12, files=PAGE, directives="XProfRetention 10M 7d",
                          state_dir=busy_store(8000, max_bytes=SHARE))
    sizes = []
    with reading(server, 2), server.traffic(bulky_pages()) as pages:
        while len(pages.replies) < 3000:
            pages.wait_for(50)
            sizes.append(store_bytes(server))
    assert max(sizes) < 1.25 * SHARE
    assert not any("reading" in text for text in problems(server))
