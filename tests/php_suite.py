# SPDX-License-Identifier: Apache-2.0
"""Compares the results of PHP's own tests with and without the probe. Run it through php-suite."""

import collections
import os
import shutil
import subprocess
import sys
from pathlib import Path

import harness
from harness import build, command, php, scratch, wait_until

SUITES = ("sapi/cli/tests", "ext/pcntl/tests")
TIME_LIMIT_SECONDS = 1800

# Some tests race. On a busy machine ext/pcntl/tests/002.phpt often hangs, without the probe too.
TRIES = 4


def results(server, source, probe, tests):
    """{test: its result}"""
    directory = scratch.new_directory("php-suite")
    for suite in SUITES:
        shutil.copytree(source / suite, directory / suite)
    shutil.copy(source / "run-tests.php", directory)

    # Most tests start further PHPs with -n, so an ini file would not give those the probe.
    settings = f"-d extension={scratch.libraries()}/xprof.so -d xprof.state_dir={server.state_dir}"
    wrapper = directory / "php"
    wrapper.write_text(f'#!/bin/sh\nexec {php.program("php")} {settings if probe else ""} "$@"\n')
    wrapper.chmod(0o755)
    subprocess.run(["chown", "-R", build.WEB_USER.pw_name, directory], check=True)

    run = subprocess.run(
        [php.program("php"), "run-tests.php", "-q", "-n", "-p", wrapper, "--offline", "--show-diff",
         "-W", "results", *tests],
        cwd=directory, env=command.environment(server), stdin=subprocess.DEVNULL, text=True,
        errors="replace", capture_output=True, start_new_session=True, timeout=TIME_LIMIT_SECONDS,
        **command.identity())
    lines = (directory / "results").read_text().replace(f"{directory}/", "").splitlines()
    found = {test: result for result, test in (line.split("\t") for line in lines)}
    print("With the probe:" if probe else "Without:", dict(collections.Counter(found.values())),
          flush=True)
    return found, run.stdout


def main(source, tests):
    plain, recorded = collections.defaultdict(set), collections.defaultdict(set)
    with harness.Server("event") as server:
        wait_until((server.state_dir / "probe.sock").exists, "the collector's socket")
        for _ in range(TRIES):
            for seen, probe in ((plain, False), (recorded, True)):
                found, output = results(server, source, probe, tests)
                for test, result in found.items():
                    seen[test].add(result)
            if not (tests := [test for test in plain if not plain[test] & recorded[test]]):
                break
            print("These differ:", *tests, flush=True)
        traces = server.api.json("/api/overview", origin="job")["totals"]["count"]
    if tests:
        sys.exit(output)
    assert traces >= sum("PASSED" in seen for seen in recorded.values()) > 0
    print(f"Every result is the same. {traces} commands were recorded.")


if __name__ == "__main__":
    os.umask(0o022)
    scratch.create()
    try:
        main(Path(sys.argv[1]), sys.argv[2:] or SUITES)
    finally:
        scratch.remove(scratch.path())
