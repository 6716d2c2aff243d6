# SPDX-License-Identifier: Apache-2.0
"""The store of traces: bytes per trace, ingest rate, and reads of 100,000 against 1,000,000."""

import contextlib
import json
import sqlite3
import statistics
import subprocess
import time

import collector
import harness
import kit
from harness import build, scratch

CLONE = "tests/bench/clone_traces"
ROOMY = 20 << 30

# Each store has a full page of matches for these, but for the URL, which is one of 5,000.
READS = {
    "Newest 500": ("/api/traces", {}),
    "By URL, first 15": ("/api/traces", {
        "filter": 'http.url = "https://example.com/a-post-about-7/"', "limit": 15}),
    "By address, first 80": ("/api/traces", {"filter": "http.clientip = 10.0.1.7", "limit": 80}),
    "By status": ("/api/traces", {"filter": "http.status = 500"}),
    "By duration": ("/api/traces", {"filter": "duration > 1"}),
    "By a URL that is absent": ("/api/traces", {"filter": 'http.url = "https://example.com/x"'}),
    "By a duration that is absent": ("/api/traces", {"filter": "duration > 10"}),
    "Overview": ("/api/overview", {}),
    "Endpoints": ("/api/endpoints", {}),
    "Merged flame graph": ("/api/flamegraph", {"output": "json"}),
}


def clone(source, count, seconds, max_bytes=ROOMY, cluster=None):
    state = scratch.new_directory("cloned")
    store = cluster.arguments(state) if cluster else []
    figures = json.loads(build.output_of(harness.BUILD / CLONE, source, state, str(count),
                                         str(seconds), str(max_bytes), *store))
    if build.IS_ROOT:
        subprocess.run(["chown", "-R", build.WEB_USER.pw_name, state], check=True)
    return state, figures


def seconds_of(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def reader(server, path, params):
    def read():
        reply = server.api.get(path, **params)
        assert reply.status == 200 and b'"incomplete":true' not in reply.body, reply

    read()
    return lambda: seconds_of(read)


def milliseconds(times):
    return f"{statistics.median(times) * 1e3:.1f} ms"


def compare_reads(servers, counts, rounds):
    rows = []
    for name, (path, params) in READS.items():
        small, large = kit.interleave({count: reader(server, path, params) for count, server
                                       in zip(counts, servers)}, rounds).values()
        rows.append([name, milliseconds(small), milliseconds(large), kit.Ratio.of(large, small)])
    kit.print_table("Reads over HTTP", ["Read", *(f"{n:,} traces" for n in counts), "Ratio"], rows)


def compare_with_grep(server, count, rounds):
    urls = server.dir / "urls.txt"
    with contextlib.closing(sqlite3.connect(
            f"file:{server.state_dir}/traces.db?mode=ro", uri=True)) as db:
        urls.write_text("".join(f"{url}\n" for url, in db.execute("SELECT url FROM traces")))
    ours, grep = kit.interleave({
        "ours": reader(server, "/api/traces", {"filter": 'http.url contains "post-about-x"'}),
        "grep": lambda: seconds_of(lambda: subprocess.run(["grep", "-F", "post-about-x", urls])),
    }, rounds).values()
    kit.print_table(f"A `contains` that matches none of {count:,} URLs",
                    ["mod_xprof", "grep -F, URLs alone", "Ratio"],
                    [[milliseconds(ours), milliseconds(grep), kit.Ratio.of(ours, grep)]])


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--pages", type=int, default=1000, help="real pages to record")
    parser.add_argument("--traces", type=int, default=1_000_000, help="in the larger store")
    parser.add_argument("--minutes", type=int, default=30, help="that the traces are spread over")
    options = parser.parse_args()
    subprocess.run([harness.ROOT / "conf/build", harness.BUILD, CLONE], check=True)

    with kit.session(), contextlib.ExitStack() as cleanup:
        source, page_cpu = collector.rate(options.pages)
        counts = options.traces // 10, options.traces
        stores = [clone(source, count, 60 * options.minutes) for count in counts]
        kit.print_table(
            "Storing variations of those traces",
            ["Traces", "Bytes each", "CPU each", "Per CPU second", "Times WordPress's rate",
             "Peak memory after a tenth", "After all"],
            [[f"{count:,}", collector.disk_bytes(state) // count, f"{figures['cpu_us']:.0f} µs",
              f"{1e6 / figures['cpu_us']:,.0f}", f"{page_cpu * 1e6 / figures['cpu_us']:.0f}",
              f"{figures['early_kib'] / 1024:.0f} MiB", f"{figures['final_kib'] / 1024:.0f} MiB"]
             for count, (state, figures) in zip(counts, stores)])

        servers = [cleanup.enter_context(harness.Server(
            "event", state_dir=state, directives="XProfRetention 40G 7d")) for state, _ in stores]
        compare_reads(servers, counts, options.rounds)
        compare_with_grep(servers[1], counts[1], options.rounds)


if __name__ == "__main__":
    main()
