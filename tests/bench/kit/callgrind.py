# SPDX-License-Identifier: Apache-2.0
"""Counts the instructions that each process of a server spends on a request, with callgrind.

A count hardly depends on the machine's load, so it resolves differences that clocks cannot.
It leaves out the kernel's work and the cost of cache misses.
"""

import contextlib
import dataclasses
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from harness import build, scratch

WARM_UP_REQUESTS = 3
SETTLE_SECONDS = 3  # lets the collector store what it was given


def _command(directory, pid, *words):
    """Sends one of callgrind's monitor commands to a process."""
    for pipe in directory.glob(f"vgdb-*-{pid}-*"):
        pipe.chmod(0o666)  # made by root, before the process became the web user
    # valgrind answers only a vgdb that it may signal, so vgdb's real user must be the web user.
    result = subprocess.run(["setpriv", f"--ruid={build.WEB_USER.pw_uid}", "vgdb",
                             f"--vgdb-prefix={directory}/vgdb", f"--pid={pid}", *words],
                            capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr


def _dump(directory, pid):
    _command(directory, pid, "dump")
    path = directory / f"callgrind.{pid}.1"
    return path, int(re.search(r"^totals: (\d+)", path.read_text(errors="replace"), re.M)[1])


class _Counter:
    """A setup's server under callgrind."""

    def __init__(self, setup, site):
        self.setup = setup
        self.directory = directory = scratch.new_directory("callgrind", writable=True)
        launcher = ("valgrind", "--tool=callgrind", "--quiet", "--instr-atstart=no",
                    "--trace-children=yes",  # or forked processes would not answer vgdb
                    f"--vgdb-prefix={directory}/vgdb",
                    f"--callgrind-out-file={directory}/callgrind.%p")
        options = {**setup.options, "launcher": launcher, "fpm_launcher": launcher}
        self.server = dataclasses.replace(setup, options=options).server(site)
        self.roles = {}

    def warm_up(self, request):
        server = self.server.start()
        for _ in range(WARM_UP_REQUESTS):
            request(server)
        if self.setup.prepare:
            self.setup.prepare(server)
        self.roles = {pid: "httpd" for pid in server.httpd.children()}
        self.roles.update({pid: "PHP worker" for pid in server.worker_pids()})
        if server.options.module:
            self.roles[server.collector_pid()] = "collector"

    def start(self):
        for pid in self.roles:
            _command(self.directory, pid, "instrumentation", "on")

    def finish(self, requests, keep):
        counts = dict.fromkeys(("PHP worker", "httpd", "collector"), 0)
        for pid, role in self.roles.items():
            path, total = _dump(self.directory, pid)
            counts[role] += total / requests
            if keep:
                directory = keep / re.sub(r"\W+", "-", self.setup.name).strip("-")
                directory.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, directory / f"{role.replace(' ', '-')}.{pid}")
            _command(self.directory, pid, "instrumentation", "off")
        if self.setup.check:
            self.setup.check(self.server)
        return counts


def count_instructions(setups, site, request, count=5, keep=None):
    """Returns {"PHP worker": n, "httpd": n, "collector": n} for each setup, per request.

    request(server) sends one request. site holds harness.Options, and its stack must use PHP-FPM.
    keep is a directory that gets each process's profile, for callgrind_annotate.
    """
    with contextlib.ExitStack() as stack:
        counters = []
        for setup in setups:
            counters.append(_Counter(setup, site))
            stack.callback(counters[-1].server.close)
        # Samples and the collector's wake-ups follow the wall clock, so all servers work in step.
        pool = stack.enter_context(ThreadPoolExecutor(len(counters)))

        def in_step(action):
            return list(pool.map(action, counters))

        in_step(lambda counter: counter.warm_up(request))
        time.sleep(SETTLE_SECONDS)
        in_step(_Counter.start)
        for _ in range(count):
            in_step(lambda counter: request(counter.server))
        time.sleep(SETTLE_SECONDS)
        return in_step(lambda counter: counter.finish(count, keep))
