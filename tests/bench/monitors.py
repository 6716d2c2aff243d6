# SPDX-License-Identifier: Apache-2.0
"""What a monitor adds to each call, beside clock_gettime, with one busy worker and with two."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor

import harness
import kit
from harness import build, scratch

# Both workers begin at the same moment. The median of many short runs leaves out those that were
# preempted, and keeps those that overlap the other worker's.
SCRIPT = """<?php
function f($x) { return $x + 1; }
class C { function m($x) { return $x + 1; } }
$c = new C; $list = new SplStack;
while (microtime(true) < $_GET['at']);
for ($run = 0; $run < 41; $run++) {
    $start = hrtime(true);
    for ($i = 0; $i < 10000; $i++) { CALL; }
    $runs[] = (hrtime(true) - $start) / 10000;
}
sort($runs);
echo $runs[20];
"""

CASES = {
    "A function": ("f", "f($i)"),
    "A method": ("C::m", "$c->m($i)"),
    "A built-in function": ("intdiv", "intdiv($i, 3)"),
    "A built-in method": ("SplDoublyLinkedList::isEmpty", "$list->isEmpty()"),
    "A function, with a guard": ("f($x) when $x >= 0", "f($i)"),
}


def clock_cost():
    program = scratch.path() / "clock_cost"
    if not program.exists():
        build.output_of("cc", "-O2", f"-I{harness.ROOT}", "-o", program,
                        harness.ROOT / "tests/bench/clock_cost.c")
    return float(build.output_of(program))


def loop_cost(server, name, workers):
    at = float(server.get("/now.php").text) + 0.03
    with ThreadPoolExecutor(workers) as pool:
        replies = pool.map(lambda _: server.get(f"/{name}.php", at=at), range(workers))
        return statistics.mean(float(reply.text) for reply in replies)


def added_cost(server, name, query, workers=1):
    plain = loop_cost(server, name, workers)
    assert server.api.get("/api/mon_start", query=query).status == 204
    monitored = loop_cost(server, name, workers)
    [monitor] = server.api.json("/api/mon_get_all")
    assert monitor["state"] == "active", monitor
    assert server.api.json("/api/trace_status")["status"] == "running"
    server.api.get("/api/mon_stop", **dict(zip(("mod", "fun", "arity"), monitor["mfa"])))
    return monitored - plain


def measure(title, ini, rounds):
    files = {f"{index}.php": SCRIPT.replace("CALL", call)
             for index, (_, call) in enumerate(CASES.values())}
    files["now.php"] = "<?php echo microtime(true);"
    rows = []
    for index, (case, (query, _)) in enumerate(CASES.items()):
        with harness.Server(harness.EVENT_FPM, files=files, ini=ini, workers=2) as server:
            for pid, core in zip(server.worker_pids(), os.sched_getaffinity(0)):
                os.sched_setaffinity(pid, {core})
            costs = kit.interleave({
                "clock": clock_cost,
                "one": lambda: added_cost(server, index, query),
                "two": lambda: added_cost(server, index, query, workers=2)}, rounds)
        rows.append([case, f"{statistics.median(costs['one']):.0f} ns",
                     kit.Ratio.of(costs["one"], costs["clock"]),
                     kit.Ratio.of(costs["two"], costs["one"])])
    kit.print_table(f"{title} (clock_gettime: {statistics.median(costs['clock']):.0f} ns)",
                    ["Monitored", "Added to a call", "In clock_gettime calls",
                     "Two workers, to one"], rows)


def main():
    rounds = kit.arguments(__doc__).parse_args().rounds
    with kit.session():
        measure("By patching", {}, rounds)
        measure("By the observer", {"xprof.observer": 1}, rounds)


if __name__ == "__main__":
    main()
