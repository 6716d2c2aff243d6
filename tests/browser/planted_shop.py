# SPDX-License-Identifier: Apache-2.0
"""A store of known traces, and a selection of them that each part of a link is needed to find.

Each trace holds a thing at most once, so a count of things is also a count of traces. Every trace
outside the selection has "decoy" in its URL.
"""

from datetime import datetime
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from planted_traces import event, frame, hours_ago, job, trace

ZONE = "Asia/Tokyo"
START = hours_ago(3)
UNKNOWN_KIND = 200
QUICK, SLOW, FAILED = 5, 3, 2
SELECTED = QUICK + SLOW + FAILED

STOCK = frame("recount_stock", "wp-content/plugins/shop/stock.php", 88)
RATES = frame("fetch_rates", "wp-content/plugins/shipping/rates.php", 12)
QUERY = [STOCK, frame("wpdb::_do_query", "wp-includes/class-wpdb.php", 2349), frame("mysqli_query")]
REMOTE = [RATES, frame("curl_exec")]


def wall_clock(seconds):
    return datetime.fromtimestamp(seconds, ZoneInfo(ZONE)).strftime("%Y-%m-%d %H:%M:%S")


SELECTION = {"filter": "http.method = GET OR http.method = PUT", "site": "example.com",
             "origin": "all", "after": wall_clock(START), "before": wall_clock(START + 600),
             "tz": ZONE, "sort": "duration"}
JOBS = {"origin": "job", "filter": "duration > 10ms OR duration > 1s"}


def link(path, **more):
    return f"#/{path}?{urlencode({**SELECTION, **more})}"


def visits(mark, start, **fields):
    def visit(url, *events, after, release="42", **more):
        return trace(url, *events, start=start + after, labels={"release": release},
                     memory=1 << 22, cpu_us=9000, **more, **fields)

    def rates(**more):
        return (event("remote", REMOTE, url="https://rates.example/v1", at_ms=10, ms=10, **more),
                event("sample", REMOTE, at_ms=10, ms=10))

    for index in range(QUICK):
        yield visit(f"/cart?{mark}={index}", event("sample", ms=10), *rates(),
                    after=40 * index, ms=20 + index, release="41")
    for index in range(SLOW):
        yield visit(
            f"/checkout/a-rather-long-path/that-needs-room?{mark}={index}",
            event("sample", ms=10), event("sample", QUERY, at_ms=10, ms=400),
            event("query", QUERY, at_ms=10, ms=400, sql="SELECT SUM(n) FROM stock WHERE id = 7"),
            event("call", [STOCK], at_ms=410, ms=5, kind=UNKNOWN_KIND, system="queue",
                  operation="PUSH", name="orders"),
            after=300 + 30 * index, ms=420 + index)
    for index in range(FAILED):
        yield visit(
            f"/cart?{mark}=failed{index}", *rates(error="Timed out"),
            event("error", [RATES], type="E_ERROR", message="No rates", file=RATES[1], fatal=1),
            after=500 + index, ms=30, status=500)


def runs(mark, start, vhost="example.com", ms=50):
    for index in range(4):
        yield job("queue mail", event("sample", ms=ms), url=f"queue mail {mark}", vhost=vhost,
                  start=start + 60 * index, ms=ms, exit_code=int(index == 3))


def traces():
    yield from runs("decoy", START - 1200)
    yield from runs("run", START + 10)
    yield from runs("decoy", START + 10, vhost="other.example")
    yield from runs("decoy", START + 10, ms=5)
    yield from visits("decoy", START - 1200)
    yield from visits("visit", START + 10)
    yield from visits("decoy", START + 10, vhost="other.example")
    yield from visits("decoy", START + 10, method="POST")
    yield from visits("decoy", START + 1200)
