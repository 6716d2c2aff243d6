# SPDX-License-Identifier: Apache-2.0
"""What tracing adds to one call of Redis, when the call is listed and when it is summed."""

import harness
import kit
from cost import check_attached
from harness import caches

SCRIPT = """<?php
function price($redis, $id) {{ return $redis->get("shop:price:$id"); }}
$redis = new Redis;
$redis->pconnect('{socket}');
for ($i = 0; $i < $_GET['calls']; $i++) {{ price($redis, $i); }}
"""

# A request lists its first 500 calls.
SIZES = (500, 10000)


def check_exact(calls):
    def check(server):
        check_attached(server)
        newest, = server.api.json("/api/traces", limit=1)["traces"]
        rows = server.api.json("/api/overview", filter=f"id = {newest['id']}")["calls"]
        assert [(row["count"], row["misses"]) for row in rows
                if "GET" in row["name"]] == [(calls, calls)], rows

    return check


def by_time(setup, site, calls, rounds):
    floor, cost = kit.compare([setup], site, kit.pages(f"/?calls={calls}", 40000 // calls), rounds)
    added = [1e6 * each.extra("serving") / calls for each in (cost, floor)]
    return [f"{1e6 * cost.median('serving') / calls - added[0]:.2f} µs",
            *(f"{value:+.2f} µs" for value in added), cost.ratio("serving")]


def by_instructions(setup, site, calls, _):
    own, bare = (counts["PHP worker"] / calls for counts in kit.count_instructions(
        [setup, kit.BARE], site, lambda server: server.get(f"/?calls={calls}", timeout=600), 3))
    return [f"{bare:,.0f}", f"{own - bare:+,.0f}", "", f"{own / bare:.3f}"]


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--instructions", action="store_true",
                        help="count instructions with callgrind, in place of CPU time")
    options = parser.parse_args()
    measure = by_instructions if options.instructions else by_time
    directives = "XProfSampleInterval 1s" if options.instructions else ""
    with kit.session(), caches.redis() as (_, directory):
        site = {"stack": harness.EVENT_FPM, "ini": {"extension": caches.extensions("redis")},
                "files": {"index.php": SCRIPT.format(socket=directory / "redis.sock")}}
        rows = [[calls, *measure(kit.Setup("tracing", {"directives": directives},
                                           check=check_exact(calls)), site, calls, options.rounds)]
                for calls in SIZES]
        kit.print_table("One GET through phpredis, on a Unix socket",
                        ["Calls in a request", "No profiler", "Added", "Noise floor", "Ratio"],
                        rows)


if __name__ == "__main__":
    main()
