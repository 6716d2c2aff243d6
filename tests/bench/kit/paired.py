# SPDX-License-Identifier: Apache-2.0
"""Resolves half a percent of CPU on a noisy machine.

Two fresh servers share one core and are asked at the same moment, so that both suffer the same
noise. The CPU time of all their processes is counted, the collector's too.
"""

import dataclasses
import os
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from .setups import BARE
from .stats import Ratio, interleave
from .usage import cpu_seconds, pin, private_bytes

SETTLE_SECONDS = 1.3  # lets the collector store what it was given


def pages(path="/", count=40):
    """A workload of count requests to each server, in step."""
    def run(servers, share):
        repeats = max(2, round(count * share))
        with ThreadPoolExecutor(2) as pool:
            for index in range(repeats):
                order = servers if index % 2 else servers[::-1]
                replies = list(pool.map(lambda server: server.get(path), order))
                assert all(reply.status == 200 for reply in replies), replies
        return [repeats, repeats]

    return run


def saturate(path, seconds=2, wrk_options=()):
    """A workload of as many keep-alive requests as each server can answer, sent by wrk."""
    def run(servers, share):
        command = ["wrk", "-t1", "-c1", f"-d{max(1, round(seconds * share))}s", *wrk_options]
        clients = [subprocess.Popen([*command, server.url(path)], text=True, stdout=subprocess.PIPE)
                   for server in servers]
        outputs = [client.communicate()[0] for client in clients]
        assert not any(client.returncode for client in clients), outputs
        assert not any("Non-2xx" in output for output in outputs), outputs
        return [int(re.search(r"(\d+) requests in", output)[1]) for output in outputs]

    return run


@dataclasses.dataclass
class Usage:
    """One server in one round. Times are CPU seconds per request."""

    serving: float  # httpd and PHP
    collector: float
    worker_bytes: int  # private memory of the process that ran PHP

    @property
    def total(self):
        return self.serving + self.collector


@dataclasses.dataclass
class Cost:
    """A setup's rounds, each a (baseline's, its own) pair of Usage."""

    name: str
    rounds: list

    def ratio(self, field="total"):
        """To the baseline's total CPU."""
        return Ratio.of([getattr(own, field) for _, own in self.rounds],
                        [baseline.total for baseline, _ in self.rounds])

    def median(self, field):
        return statistics.median(getattr(own, field) for _, own in self.rounds)

    def extra(self, field):
        return statistics.median(getattr(own, field) - getattr(baseline, field)
                                 for baseline, own in self.rounds)


class Meter:
    """Counts a server's CPU time from now on."""

    def __init__(self, server):
        self._server = server
        self._collector = server.collector_pid() if server.options.module else None
        self._worker = server.worker_pids()[0]
        self._start = {pid: cpu_seconds(pid) for pid in server.pids()}

    def read(self, requests):
        assert set(self._server.pids()) == set(self._start), "a process came or went"
        used = {pid: cpu_seconds(pid) - start for pid, start in self._start.items()}
        collector = used.pop(self._collector, 0.0)
        return Usage(sum(used.values()) / requests, collector / requests,
                     private_bytes(self._worker))


def _measure(setups, servers, workload):
    cores = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(cores)})
        workload(servers, 0.1)
        for setup, server in zip(setups, servers):
            if setup.prepare:
                setup.prepare(server)
            pin(server.pids(), max(cores))
        workload(servers, 0.1)
        time.sleep(SETTLE_SECONDS)
        meters = [Meter(server) for server in servers]
        counts = workload(servers, 1)
        time.sleep(SETTLE_SECONDS)
        return [meter.read(count) for meter, count in zip(meters, counts)]
    finally:
        os.sched_setaffinity(0, cores)


def _round(setups, site, workload):
    with setups[0].server(site) as first, setups[1].server(site) as second:
        usages = _measure(setups, [first, second], workload)
        for setup, server in zip(setups, (first, second)):
            if setup.check:
                setup.check(server)
        return usages


def compare(setups, site, workload=None, rounds=9, baseline=BARE, noise_floor=True):
    """Pairs each Setup with the baseline, and returns their Costs, the noise floor's first.

    site holds the harness.Options that all share; the workload is pages() by default.
    """
    workload = workload or pages()
    if noise_floor:
        again = dataclasses.replace(baseline, name=f"{baseline.name} again (noise floor)")
        setups = [again, *setups]
    results = interleave({setup.name: lambda setup=setup: _round([baseline, setup], site, workload)
                          for setup in setups}, rounds)
    return [Cost(name, usages) for name, usages in results.items()]
