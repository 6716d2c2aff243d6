# SPDX-License-Identifier: Apache-2.0
"""What tracing costs a command and a worker."""

import os
import statistics
import subprocess
import time

import harness
import kit
from harness import Command, command, wait_until
from kit.usage import pin

# Each line of its input is a number of jobs, and the turns of a loop in each.
WORKER = """<?php
if (!function_exists('xprof_job_start')) {
    function xprof_job_start($name) {}
    function xprof_job_end() {}
}
function work($db, $turns) {
    for ($i = $sum = 0; $i < $turns; $i++) $sum = ($sum * 31 + $i) % 1000003;
    $db->query("SELECT $sum")->fetchAll();
}
$db = new PDO('sqlite::memory:');
$count = 0;
while ($line = fscanf(STDIN, '%d %d')) {
    for ($left = $line[0]; $left > 0; $left--) {
        xprof_job_start('job-' . $count++ % 20);
        work($db, $line[1]);
        xprof_job_end();
    }
    echo memory_get_usage(), "\\n";
}
"""
STARTS_PER_ROUND = 30
JOBS_PER_ROUND = 100
JOB_SECONDS = 0.01
SETTLE_SECONDS = 1.3  # lets the collector store what it was given


def traced(server, expression):
    return server.api.json("/api/overview", origin="job", filter=expression)["totals"]["count"]


def start_once(server, line):
    """Returns the milliseconds of the clock and of CPU."""
    began = time.perf_counter()
    process = subprocess.Popen([*line, "-r", ""], env=command.environment(server), cwd="/",
                               **command.identity())
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return 1e3 * (time.perf_counter() - began), 1e3 * (usage.ru_utime + usage.ru_stime)


def start_up(server, rounds):
    lines = {"No probe": command.command_line(server, probe=False),
             "No probe again (noise floor)": command.command_line(server, probe=False),
             "Probe, no httpd": command.command_line(server, {"xprof.state_dir": "/nowhere"}),
             "Traced": command.command_line(server)}
    count = rounds * STARTS_PER_ROUND
    results = kit.interleave({name: lambda line=line: start_once(server, line)
                              for name, line in lines.items()}, count)
    wait_until(lambda: traced(server, "http.method = CLI") == count, "a trace of each command")
    bare = results.pop("No probe")

    def more(runs, field):
        return f"{statistics.median(a[field] - b[field] for a, b in zip(runs, bare)):+.2f} ms"

    kit.print_table(
        f"php -r '' ({statistics.median(wall for wall, _ in bare):.1f} ms; {count} runs)",
        ["Setup", "More time", "More CPU"],
        [[name, more(runs, 0), more(runs, 1)] for name, runs in results.items()])


def memory(server):
    rows, done = [], 0
    with Command(server, "worker.php") as worker:
        for total in (1000, 10000, 50000, 100000):
            while done < total:
                heap = int(worker.ask("1000 100"))
                done += 1000
            rows.append([f"{total:,}", f"{heap:,} bytes",
                         f"{kit.private_bytes(worker.pid) // 1024:,} KiB"])
    wait_until(lambda: traced(server, "http.method = JOB") > 0.9 * done, "the jobs' traces")
    kit.print_table("A worker's memory", ["Jobs", "PHP's heap", "Private memory"], rows)


def turns_of_a_job(server):
    turns = 20_000_000
    with Command(server, "worker.php", probe=False) as worker:
        worker.ask("1 1")
        before = kit.cpu_seconds(worker.pid)
        worker.ask(f"1 {turns}")
        return round(turns * JOB_SECONDS / (kit.cpu_seconds(worker.pid) - before))


def paired_round(server, probe, turns):
    """Two workers share a core. Returns their CPU seconds, and the collector's."""
    with Command(server, "worker.php", probe=False) as bare, \
            Command(server, "worker.php", probe=probe) as other:
        pids = [bare.pid, other.pid, server.collector_pid()]
        for worker in (bare, other):
            worker.ask(f"3 {turns}")
        pin(pids[:2], max(os.sched_getaffinity(0)))
        before = [kit.cpu_seconds(pid) for pid in pids]
        for worker in (bare, other):
            worker.process.stdin.write(f"{JOBS_PER_ROUND} {turns}\n".encode())
        for worker in (bare, other):
            worker.read_line()
        time.sleep(SETTLE_SECONDS)
        return [kit.cpu_seconds(pid) - start for pid, start in zip(pids, before)]


def job_cost(server, rounds):
    turns = turns_of_a_job(server)
    results = kit.interleave({
        "No probe again (noise floor)": lambda: paired_round(server, False, turns),
        "Traced": lambda: paired_round(server, True, turns)}, rounds)
    assert traced(server, "http.method = JOB") == rounds * (JOBS_PER_ROUND + 3)
    rows = []
    for name, measured in results.items():
        bare, own, collector = zip(*measured)
        rows.append([name, kit.Ratio.of(own, bare),
                     kit.Ratio.of([a + b for a, b in zip(own, collector)], bare)])
    job_ms = 1e3 * statistics.median(bare) / JOBS_PER_ROUND
    kit.print_table(f"A job of {job_ms:.1f} ms with one query ({rounds} rounds)",
                    ["Setup", "Worker's CPU", "With the collector's, idle work included"], rows)


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--only", choices=["start", "job", "memory"])
    arguments = parser.parse_args()
    parts = {"start": lambda server: start_up(server, arguments.rounds),
             "job": lambda server: job_cost(server, arguments.rounds), "memory": memory}
    with kit.session():
        for name in [arguments.only] if arguments.only else parts:
            with harness.Server("event", files={"worker.php": WORKER}) as server:
                wait_until((server.state_dir / "probe.sock").exists, "the collector's socket")
                parts[name](server)


if __name__ == "__main__":
    main()
