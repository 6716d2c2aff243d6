# SPDX-License-Identifier: Apache-2.0
"""What a full store keeps of a simulated week at 50 WordPress pages a second."""

import collections
import json
import random
import statistics
import subprocess
import time

import collector
import harness
import kit
from harness import build, scratch
from store import CLONE

DAY = 86400
DAYS = 7
PAGES_PER_SECOND = 50
SLOW_OR_FAILED = 0.001
TRACES_SHARE = 0.6

Request = collections.namedtuple("Request", "start_us duration_us status weight address url")

# Each matches a tenth of the traffic. Thinning balances endpoints, and knows nothing of addresses.
FILTERS = {
    'endpoint = "GET /cart"': lambda request: request.url.endswith("/cart"),
    "duration > 95ms": lambda request: request.duration_us > 95_000,
    "http.clientip = 10.0.3.0/24": lambda request: request.address.startswith("10.0.3."),
}


def simulate(first, scale, weight):
    """Yields the requests that are traced. Each routine one stands for `weight`."""
    chooser = random.Random(1)
    rare = PAGES_PER_SECOND / scale * SLOW_OR_FAILED
    routine = PAGES_PER_SECOND / scale * (1 - SLOW_OR_FAILED) / weight
    now = first
    while (now := now + chooser.expovariate(rare + routine)) < first + DAYS * DAY:
        duration_us, status, stands_for = int(50_000 * chooser.lognormvariate(0, 0.5)), 200, weight
        if chooser.random() < rare / (rare + routine):
            duration_us, status = chooser.choice([(duration_us + 2_000_000, 200),
                                                  (duration_us, 500)])
            stands_for = 1
        path, = chooser.choices(["/", "/cart", f"/?p={chooser.randrange(5000)}"], [3, 1, 6])
        yield Request(int(now * 1e6), duration_us, status, stands_for,
                      f"10.0.{chooser.randrange(10)}.{chooser.randrange(250)}",
                      f"https://example.com{path}")


def store_week(source, requests, max_bytes):
    state = scratch.new_directory("week")
    result = subprocess.run(
        [harness.BUILD / CLONE, source, state, "-", "0", str(max_bytes)], text=True, check=True,
        input="".join(" ".join(map(str, request)) + "\n" for request in requests),
        stdout=subprocess.PIPE)
    if build.IS_ROOT:
        subprocess.run(["chown", "-R", build.WEB_USER.pw_name, state], check=True)
    return state, json.loads(result.stdout)


def count_traces(server, expression):
    count, cursor = 0, None
    while True:
        page = server.api.json("/api/traces", filter=expression, cursor=cursor)
        count += len(page["traces"])
        if not (cursor := page["next"]):
            return count


def daily_errors(server, expression, matches, first):
    """For each day, how far the overview's count and total time are from the truth."""
    for after in range(first, first + DAYS * DAY, DAY):
        truth = [one for one in matches if after * 1e6 <= one.start_us < (after + DAY) * 1e6]
        totals = server.api.json("/api/overview", filter=expression, after=after,
                                 before=after + DAY)["totals"]
        yield (abs(totals["count"] / sum(one.weight for one in truth) - 1),
               abs(totals["total_ms"] * 1000 / sum(one.weight * one.duration_us
                                                   for one in truth) - 1))


def time_erasure(server):
    pid = server.collector_pid()
    began, cpu_before = time.monotonic(), kit.cpu_seconds(pid)
    reply = server.api.request("DELETE", "/api/traces", filter="10.0.3.7", timeout=1800)
    assert reply.status == 200, reply
    kit.print_table("Erasing one client", ["Traces erased", "Time", "The collector's CPU"],
                    [[f"{reply.json()['deleted']:,}", f"{time.monotonic() - began:.0f} s",
                      f"{kit.cpu_seconds(pid) - cpu_before:.0f} s"]])


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--pages", type=int, default=200, help="real pages to record")
    parser.add_argument("--scale", type=int, default=1, help="divides the traffic and the store")
    parser.add_argument("--weight", type=int, default=50,
                        help="simulate one routine page in this many, as XProfTrace would")
    options = parser.parse_args()
    subprocess.run([harness.ROOT / "conf/build", harness.BUILD, CLONE], check=True)

    with kit.session():
        source, _, _ = collector.record_wordpress(options.pages)
        first = int(time.time()) // 3600 * 3600 - DAYS * DAY
        requests = list(simulate(first, options.scale, options.weight))
        max_bytes = int(TRACES_SHARE * (1 << 30) / options.scale)
        state, figures = store_week(source, requests, max_bytes)
        notable = sum(one.status == 500 or one.duration_us >= 1_000_000 for one in requests)

        with harness.Server("event", state_dir=state, directives="XProfRetention 1G 8d") as server:
            kit.print_table(
                f"A week of {sum(one.weight for one in requests):,} pages",
                ["Traces written", "CPU each", "Store", "Traces kept", "Slow or failed kept"],
                [[f"{len(requests):,}", f"{figures['cpu_us']:.0f} µs",
                  f"{collector.disk_bytes(state) >> 20} of {max_bytes >> 20} MiB",
                  f"{count_traces(server, None):,}",
                  f"{count_traces(server, 'failed OR duration >= 1'):,} of {notable:,}"]])
            rows = []
            for expression, matches in FILTERS.items():
                counts, times = zip(*daily_errors(server, expression,
                                                  list(filter(matches, requests)), first))
                rows.append([f"`{expression}`", *(f"{error:.1%}" for error in (
                    statistics.median(counts), max(counts), max(times)))])
            kit.print_table("Error of a day's overview",
                            ["Filter", "Count, median day", "Count, worst day",
                             "Total time, worst day"], rows)
            time_erasure(server)


if __name__ == "__main__":
    main()
