# SPDX-License-Identifier: Apache-2.0
"""Counts the instructions that each process of a server spends on a request, with callgrind.

A count hardly depends on the machine's load, so it resolves differences that clocks cannot.
It leaves out the kernel's work and the cost of cache misses.
"""

import dataclasses
import re
import shutil
import subprocess
import time

from harness import scratch

WARM_UP_REQUESTS = 3
SETTLE_SECONDS = 3  # lets the collector store what it was given
# Under callgrind a page lasts some 50 times as long. Stretching the limits that are measured in
# wall time gives it about the samples that it would get at 5 ms, and keeps it from being slow.
STRETCHED_TIME = "XProfSampleInterval 250ms\nXProfSlow 60s\n"


def _command(directory, pid, *words):
    """Sends one of callgrind's monitor commands to a process."""
    for pipe in directory.glob(f"vgdb-*-{pid}-*"):
        pipe.chmod(0o666)  # made by root, before the process became the web user
    result = subprocess.run(["vgdb", f"--vgdb-prefix={directory}/vgdb", f"--pid={pid}", *words],
                            capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr


def _dump(directory, pid):
    _command(directory, pid, "dump")
    path = directory / f"callgrind.{pid}.1"
    return path, int(re.search(r"^totals: (\d+)", path.read_text(errors="replace"), re.M)[1])


def count_instructions(setup, site, request, count=5, keep=None):
    """Returns {"PHP worker": n, "httpd": n, "collector": n}, in instructions per request.

    request(server) sends one request. site holds harness.Options, and its stack must use PHP-FPM.
    keep is a directory that gets each process's profile, for callgrind_annotate.
    """
    directory = scratch.new_directory("callgrind", writable=True)
    launcher = ("valgrind", "--tool=callgrind", "--quiet", "--instr-atstart=no",
                "--trace-children=yes",  # or forked processes would not answer vgdb
                f"--vgdb-prefix={directory}/vgdb", f"--callgrind-out-file={directory}/callgrind.%p")
    options = {**setup.options, "launcher": launcher, "fpm_launcher": launcher}
    has_module = options.get("module", True)
    if has_module:
        options["directives"] = STRETCHED_TIME + options.get("directives", "")

    with dataclasses.replace(setup, options=options).server(site) as server:
        for _ in range(WARM_UP_REQUESTS):
            request(server)
        if setup.prepare:
            setup.prepare(server)
        roles = {pid: "httpd" for pid in server.httpd.children()}
        roles.update({pid: "PHP worker" for pid in server.worker_pids()})
        if has_module:
            roles[server.collector_pid()] = "collector"
        time.sleep(SETTLE_SECONDS)

        for pid in roles:
            _command(directory, pid, "instrumentation", "on")
        for _ in range(count):
            request(server)
        time.sleep(SETTLE_SECONDS)
        counts = dict.fromkeys(("PHP worker", "httpd", "collector"), 0)
        for pid, role in roles.items():
            path, total = _dump(directory, pid)
            counts[role] += total / count
            if keep:
                keep.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, keep / f"{role.replace(' ', '-')}.{pid}")
            _command(directory, pid, "instrumentation", "off")
        if setup.check:
            setup.check(server)
    return counts
