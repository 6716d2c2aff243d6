# SPDX-License-Identifier: Apache-2.0
"""/api/jobs, on planted traces."""

import pytest

from planted_traces import hours_ago, job, plant, search, trace

pytestmark = pytest.mark.both_stores

START = hours_ago(2)
MIB = 1 << 20


def worker_jobs(pid, count):
    """resize leaks 1,000 bytes a run and notify nothing, but each first loads 50,000 of classes."""
    heap = MIB
    for index in range(count):
        growth = (1000, 0)[index % 2] + (50000 if index < 2 else 0)
        yield job(("resize", "notify")[index % 2], start=START + 100 + index / 10 + pid / 1000,
                  pid=pid, heap_before=heap, heap_after=heap + growth, memory=2 * MIB)
        heap += growth


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server("event", state_dir=plant([
        job('night "ly"\\', start=START, ms=9000, method="CLI", exit_code=3, memory=64 * MIB),
        job('night "ly"\\', start=START + 10, ms=7000, method="CLI", killed=1, partial=1),
        *(job("hook", start=START + 20 + index, pid=7, vhost="example.com", heap_before=1,
              heap_after=MIB) for index in range(6)),
        *worker_jobs(11, 10), *worker_jobs(12, 7000), trace("/page", start=START + 30)]))


def test_a_frequent_job_does_not_hide_a_rare_one(server):
    reply = server.api.json("/api/jobs")
    assert [row["endpoint"] for row in reply["jobs"]] == \
        ["notify", "resize", "hook", 'night "ly"\\']
    assert not reply["incomplete"]
    nightly = reply["jobs"][-1]
    assert (nightly["last"]["start"], nightly["last"]["killed"]) == (START + 10, True)
    assert [(run["duration_ms"], run["failed"]) for run in nightly["runs"]] == \
        [(7000, True), (9000, True)]
    assert (nightly["memory"], nightly["memory_growth"]) == (64 * MIB, None)
    assert len(search(server, nightly["filter"], origin="job")) == 2
    assert len(reply["jobs"][0]["runs"]) == 30


def test_growth_is_charged_to_the_job_that_leaks(server):
    reply = server.api.json("/api/jobs", before=f"@{START + 150}")
    assert {row["endpoint"]: row["memory_growth"] for row in reply["jobs"]} == \
        {"resize": 1000, "notify": 0, "hook": None, 'night "ly"\\': None}
    busy, brief = reply["workers"]
    assert (busy["pid"], len(busy["heap"])) == (12, 250)
    assert [busy["heap"][at][1] - MIB for at in (0, -1)] == [51000, 100000 + 250 * 1000]
    assert [size - MIB for _, size in brief["heap"][:4]] == [51000, 101000, 102000, 102000]


def test_jobs_stay_out_of_the_requests_figures(server):
    assert server.api.json("/api/overview", after=f"@{START}")["totals"]["count"] == 1
    totals = server.api.json("/api/overview", after=f"@{START}", origin="job")["totals"]
    assert (totals["count"], totals["errors"]) == (7018, 2)


def test_a_point_says_whether_its_job_failed(server):
    points = server.api.json("/api/traces/scatter", origin="all", before=f"@{START + 50}")["points"]
    assert [point[4:] for point in points] == [[], *[[False]] * 6, [True], [True]]
