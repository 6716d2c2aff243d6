# SPDX-License-Identifier: Apache-2.0
"""The collector: its rate beside WordPress's, and its memory over 1,000,000 traces."""

import time

import harness
import kit
from harness import scratch

PAGES = ["/", *(f"/?p={post}" for post in range(101, 131, 3)), "/?s=post", "/?tag=tag-1"]

# Each request has a URL of its own, so that whatever grows with variety grows.
NEW_URLS = """
count = os.time() % 100000 * 1000000
request = function()
    count = count + 1
    return wrk.format(nil, string.format("/a.php/post-%d?page=%d", count, count))
end
"""
SCRIPT = "<?php trigger_error('Noted ' . $_GET['page']);"
FLOOD_LIMIT_SECONDS = 1800


def record_wordpress(count):
    """Serves WordPress. Returns the state directory, and CPU seconds per page: PHP's, ours."""
    state = scratch.new_directory("recorded") / "state"
    with harness.Server(**kit.wordpress_site(harness.PREFORK), state_dir=state) as server:
        server.load(PAGES, len(PAGES))
        collector = server.collector_pid()
        before = sum(map(kit.cpu_seconds, server.pids())), kit.cpu_seconds(collector)
        server.load(PAGES, count - len(PAGES), concurrency=2, seconds=1200)
        harness.wait_until(lambda: server.api.json("/api/overview")["totals"]["count"] == count,
                           "every trace")
        total = sum(map(kit.cpu_seconds, server.pids())) - before[0]
        ours = kit.cpu_seconds(collector) - before[1]
    return state, (total - ours) / (count - len(PAGES)), ours / (count - len(PAGES))


def disk_bytes(state):
    return sum(path.stat().st_size for path in state.glob("traces.db*"))


def rate(pages=1000):
    """Returns the state directory, and a page's CPU seconds."""
    state, page_cpu, collector_cpu = record_wordpress(pages)
    kit.print_table(
        f"The collector, with {pages:,} WordPress pages from two clients",
        ["Bytes on disk per trace", "A page's CPU", "The collector's CPU",
         "Times WordPress's rate"],
        [[disk_bytes(state) // pages, f"{page_cpu * 1e3:.1f} ms",
          f"{collector_cpu * 1e6:.0f} µs", f"{page_cpu / collector_cpu:.0f}"]])
    return state, page_cpu


def memory(traces=1_000_000):
    site = {"stack": harness.PREFORK, "files": {"a.php": SCRIPT},
            "ini": {"log_errors": 0, "display_errors": 0}}
    deadline = time.monotonic() + FLOOD_LIMIT_SECONDS
    rows, sent = [], 0
    with kit.Setup("defaults").server(site) as server:
        (server.dir / "urls.lua").write_text(NEW_URLS)
        # Its one client leaves the collector a core.
        flood = kit.saturate("/", wrk_options=["-s", server.dir / "urls.lua"])
        collector = server.collector_pid()
        for fifth in range(1, 6):
            sizes = []
            while not sizes or sent < traces * fifth / 5:
                assert time.monotonic() < deadline, "this machine is too slow for so many traces"
                sent += sum(flood([server], 1))
                sizes.append(kit.private_bytes(collector) / 2**20)
            health = server.api.json("/api/health")
            rows.append([f"{sent:,}", f"{min(sizes):.0f} to {max(sizes):.0f} MiB",
                         f"{kit.cpu_seconds(collector) / sent * 1e6:.0f} µs",
                         f"{health['store']['bytes'] / 2**20:.0f} MiB",
                         sum(health["dropped"].values())])
        assert server.collector_pid() == collector, "the collector was replaced"
        harness.wait_until(lambda: server.api.json("/api/overview")["totals"]["count"]
                           >= sent - rows[-1][-1], "every trace")
    kit.print_table("The collector, with small PHP requests from one client",
                    ["Traces", "Private memory", "CPU each", "Store", "Dropped"], rows)


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--pages", type=int, default=1000, help="WordPress pages to record")
    parser.add_argument("--traces", type=int, default=1_000_000, help="of the flood")
    options = parser.parse_args()
    with kit.session():
        rate(options.pages)
        memory(options.traces)


if __name__ == "__main__":
    main()
