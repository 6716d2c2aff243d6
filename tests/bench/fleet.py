# SPDX-License-Identifier: Apache-2.0
"""OpenSearch: what a trace costs a node, and reads of 100,000 traces against 1,000,000."""

import contextlib
import subprocess
import sys
import time

import collector
import harness
import kit
import store
from harness import opensearch, scratch

# As a production node is run, but for the heap.
JAVA = ("-Xms3g", "-Xmx3g", "-XX:+UseG1GC")

# A shard notes what its copies have received every 30 s.
LEASE_SYNC_SECONDS = 40

# Its traces are far smaller than those of WordPress, so that one node takes a million in minutes.
SMALL_SITE = {"index.php": """<?php
    function load($db, $id) { return $db->query("SELECT $id + 1")->fetchArray(); }
    function render($rows) { usleep(6000); return json_encode($rows); }
    $db = new SQLite3(':memory:');
    echo render(array_map(fn($id) => load($db, $id), [1, 2, 3]));"""}


def record_small_site(count):
    state = scratch.new_directory("recorded") / "state"
    with harness.Server(harness.PREFORK, files=SMALL_SITE, state_dir=state) as server:
        server.load("/", count)
        harness.wait_until(lambda: server.api.json("/api/overview")["totals"]["count"] == count)
    return state


def size_once_merged(node, indexes):
    """A node keeps each request's JSON for replicas, until a merge finds that none needs it."""
    time.sleep(LEASE_SYNC_SECONDS)
    for step in ("_flush", "_forcemerge?max_num_segments=1", "_refresh", "_flush"):
        node.call("POST", f"{indexes}/{step}", timeout=600)
    return node.json(f"{indexes}/_stats")["_all"]["primaries"]["store"]["size_in_bytes"]


@contextlib.contextmanager
def filled(node, source, count, merges=False):
    """A server whose indexes hold that many variations of the traces, and what they cost."""
    node_cpu = kit.cpu_seconds(node.daemon.pid)
    state, figures = store.clone(source, count, 30 * 60, cluster=node)
    url, prefix = node.arguments(state)
    with harness.Server("event", state_dir=state,
                        directives=f"XProfStore {url} {prefix}\nXProfRetention 40G 7d") as server:
        node.await_outbox(state)
        indexes = f"/{prefix.partition('=')[2]}-traces-*"
        node.call("POST", f"{indexes}/_flush", timeout=600)
        harness.wait_until(lambda: not node.json(f"{indexes}/_stats")["_all"]["total"]["merges"][
            "current"], "merging to end", timeout=1800, interval=1)
        stats = node.json(f"{indexes}/_stats")["_all"]["primaries"]
        assert stats["docs"]["count"] == count
        node_cpu = kit.cpu_seconds(node.daemon.pid) - node_cpu
        merged = size_once_merged(node, indexes) // count if merges else ""
        yield server, [f"{count:,}", stats["store"]["size_in_bytes"] // count, merged,
                       f"{figures['cpu_us']:.0f} µs", f"{node_cpu / count * 1e6:.0f} µs"]


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--traces", type=int, default=1_000_000, help="in the larger store")
    parser.add_argument("--pages", type=int, default=30_000, help="WordPress traces to size by")
    options = parser.parse_args()
    subprocess.run([harness.ROOT / "conf/build", harness.BUILD, store.CLONE], check=True)
    if not opensearch.install():
        sys.exit("OpenSearch comes from conda-forge, and micromamba is missing.")

    with kit.session(), contextlib.ExitStack() as cleanup:
        [node] = opensearch.nodes(1, java=JAVA)
        cleanup.callback(node.start().kill)
        node.await_green()
        small = record_small_site(200)
        counts = options.traces // 10, options.traces
        servers, rows = zip(*(cleanup.enter_context(filled(node, small, n)) for n in counts))
        wordpress = collector.record_wordpress(200)[0]
        _, sizing = cleanup.enter_context(filled(node, wordpress, options.pages, merges=True))
        kit.print_table(
            "One node, one copy, for each trace",
            ["Site", "Traces", "Bytes when new", "Once merged", "The collector's CPU",
             "The node's CPU"],
            [*(["A small script", *row] for row in rows), ["WordPress", *sizing]])

        for server in servers * 5:  # The JVM compiles the code that searches.
            for path, params in store.READS.values():
                server.api.get(path, **params)
        store.compare_reads(servers, counts, options.rounds)


if __name__ == "__main__":
    main()
