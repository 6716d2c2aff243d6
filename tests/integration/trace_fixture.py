# SPDX-License-Identifier: Apache-2.0
"""The content of the stores in tests/fixtures, which every later release must read.

After a change to the stored format, add one, and keep the others:

    PYTHONPATH=tests /usr/bin/python3 tests/integration/trace_fixture.py VERSION
"""

import gzip
import sys

from harness import ROOT, scratch
from planted_traces import (NUMBER, SLEEP, check_links, collapsed, event, frame, plant, search,
                            trace)

DIRECTORY = ROOT / "tests/fixtures"
START = 1774879200  # 2026-03-30 14:00 UTC
WINDOW = {"after": START, "before": START + 3600}
CODE = frame("shop_list", "wp-content/plugins/shop/list.php", 7)
RICH_ID = "5f" * 16
PLAIN_COUNT = 1100  # A thousand of them are in the rollups, and the rest are not yet.


def traces():
    yield trace(
        "/?p=1", event("sample", [CODE, frame("usleep")], at_ms=10, ms=120),
        event("span", [CODE, frame("usleep")], at_ms=10, ms=120, kind=SLEEP, name="usleep"),
        event("query", [CODE], at_ms=130, ms=200, sql="SELECT SLEEP(0.2)", error="Gone away"),
        event("remote", [CODE], at_ms=330, ms=50, url="https://api.example/é"),
        event("error", [CODE], type="E_ERROR", message="Boom", file=CODE[1], line=7, fatal=1),
        event("annotation", name="items", type=NUMBER, value="3"),
        event("phase", name="php", ms=399),
        id=RICH_ID, start=START, ms=400, status=500, client_ip="1.2.3.4", memory=1 << 22,
        labels={"release": "42"}, post={"pwd": "[redacted]"})
    for index in range(PLAIN_COUNT):
        yield trace("/", event("sample", ms=5), start=START + 1 + index / 4)


def check(server):
    found = server.api.json(f"/api/traces/{RICH_ID}")
    assert (found["start"], found["duration_ms"], found["status"], found["memory"]) == \
        (START, 400, 500, 1 << 22)
    assert (found["labels"], found["annotations"]) == ({"release": "42"}, {"items": 3})
    assert found["request"]["get"] == {"p": "1"}
    assert found["request"]["post"] == {"pwd": "[redacted]"}
    query, = found["queries"]
    assert [query[key] for key in ("sql", "error", "start_ms", "duration_ms", "stack")] == \
        ["SELECT SLEEP(0.2)", "Gone away", 130, 200, ["index.php", "shop_list"]]
    assert found["remote"][0]["url"] == "https://api.example/é"
    assert [found["errors"][0][key] for key in ("message", "file", "line")] == ["Boom", *CODE[1:]]
    assert found["spans"][0]["kind"] == "sleep" and found["phases"][0]["duration_ms"] == 399

    for expression in ('http.url = "https://example.com/?p=1"', "http.clientip = 1.2.3.4", "fault",
                       "duration >= 400ms", "finding = sleep", "annotation.items = 3"):
        assert [match["id"] for match in search(server, expression, **WINDOW)] == [RICH_ID]

    overview = server.api.json("/api/overview", **WINDOW)
    assert (overview["totals"]["count"], overview["totals"]["errors"]) == (PLAIN_COUNT + 1, 1)
    assert {row["kind"]: row["time_ms"] for row in overview["findings"]} == \
        {"slow-query": 200, "sleep": 120}
    check_links(server, overview)
    assert collapsed(server, **WINDOW) == {"index.php": PLAIN_COUNT,
                                           "index.php;shop_list;usleep": 24}


if __name__ == "__main__":
    scratch.create()
    try:
        DIRECTORY.mkdir(exist_ok=True)
        (DIRECTORY / f"traces-{sys.argv[1]}.db.gz").write_bytes(
            gzip.compress((plant(traces()) / "traces.db").read_bytes(), mtime=0))
    finally:
        scratch.remove(scratch.path())
