# SPDX-License-Identifier: Apache-2.0
"""What a /prof session costs WordPress, beside perf record at the same rate."""

import signal
import subprocess

import harness
import kit

STACKS = {"mod_php": harness.PREFORK, "fpm": harness.EVENT_FPM}
EVENTS = ("cpu", "wall", "alloc", "lock", "page-faults")
CPU_INTERVAL_NS = 10_000_000
UNTRACED = {"directives": "XProfTrace Off"}


def session(event):
    def prepare(server):
        reply = server.api.get("/prof", event=event, duration=3600)
        assert reply.status == 202, reply

    def check(server):
        state = server.api.json("/api/health")["session"]
        assert state["samples"] > 0 or event == "lock", "nothing was sampled"

    return kit.Setup(f"{event} session", UNTRACED, prepare, check)


def perf_record():
    """Only its recording is counted. It unwinds later, in perf report."""
    running = {}

    def prepare(server):
        data, pids = server.dir / "perf.data", server.pids()
        running[server] = perf = subprocess.Popen(
            ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-c", str(CPU_INTERVAL_NS),
             "--call-graph", "dwarf", "-o", data, "-p", ",".join(map(str, pids))])
        server.pids = lambda: [*pids, perf.pid]  # so that its own CPU time counts
        harness.wait_until(lambda: data.exists() and data.stat().st_size, "perf to start")

    def check(server):
        perf = running.pop(server)
        perf.send_signal(signal.SIGINT)
        perf.wait()
        assert (server.dir / "perf.data").stat().st_size > 100_000, "perf recorded no stacks"

    return kit.Setup("perf record --call-graph dwarf", kit.BARE.options, prepare, check)


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--php", choices=STACKS, action="append", help="only this kind of PHP")
    parser.add_argument("--event", choices=EVENTS, action="append", help="default: cpu")
    options = parser.parse_args()
    setups = [kit.Setup("no session", UNTRACED), *map(session, options.event or ["cpu"]),
              perf_record()]
    with kit.session():
        for name in options.php or STACKS:
            costs = kit.compare(setups, kit.wordpress_site(STACKS[name]), rounds=options.rounds)
            kit.print_costs(f"WordPress home page, {STACKS[name]}", costs)


if __name__ == "__main__":
    main()
