# SPDX-License-Identifier: Apache-2.0
"""Watching: false and missed incidents, how soon one opens, and its CPU and memory."""

import contextlib
import json
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import harness
import kit
from harness import build, scratch, watching

SIMULATOR = "tests/bench/simulate_incidents"
DAYS = 30
SLOWDOWNS = 400
FIRST_SEED = 11  # The detector's constants were chosen on lower ones.
SERVICE = "    &xp_watch_service,"

HISTORY_SECONDS = 120
HISTORY_REQUESTS = 200
PATIENCE_SECONDS = 180

NEW_ENDPOINTS = """
count = 0
request = function()
    count = count + 1
    return wrk.format(nil, "/a.php?name=" .. count % ENDPOINTS)
end
"""
NAMED = "<?php xprof_set_endpoint('page' . strtr($_GET['name'], '0123456789', 'abcdefghij'));"


def simulation(options):
    subprocess.run([build.ROOT / "conf/build", build.BUILD, SIMULATOR], check=True)

    def found(slowdowns):
        return f"{sum(one['found_after'] is not None for one in slowdowns) / len(slowdowns):.1%}"

    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + options.seeds):
        result = json.loads(build.output_of(build.BUILD / SIMULATOR, str(seed), str(DAYS),
                                            str(SLOWDOWNS)))
        planted = result["slowdowns"]
        rows.append([seed, f"{result['false_alarms'] / DAYS * 7:.2f}", found(planted),
                     found([one for one in planted if one["factor"] == 1.5]),
                     statistics.median(one["found_after"] for one in planted
                                       if one["found_after"])])
    kit.print_table(f"{DAYS} simulated days, with {SLOWDOWNS} slowdowns of two hours",
                    ["Seed", "False a week", "Found", "Of exactly 50%", "Median seconds"], rows)


def play(server, site):
    """Returns the seconds from the slowdown to its incident, and whether the cause is right."""
    def visit_until(is_done):
        while not is_done():
            began = time.monotonic()
            site.visit(server, 1)
            time.sleep(max(0, began + HISTORY_SECONDS / HISTORY_REQUESTS - time.monotonic()))

    start = time.monotonic()
    visit_until(lambda: time.monotonic() > start + HISTORY_SECONDS)
    site.begin()
    start = time.monotonic()
    visit_until(lambda: watching.incidents(server, vhost=site.site)
                or time.monotonic() > start + PATIENCE_SECONDS)
    [incident] = watching.incidents(server, vhost=site.site)
    return [f"{time.monotonic() - start:.0f}", incident["cause"] == site.cause]


def delay(_):
    with watching.slow_dependency() as dependency, ThreadPoolExecutor() as pool:
        sites = {"A symlink deploy": watching.symlink_deploy(),
                 "A plugin update": watching.plugin_update(harness.wordpress.start()),
                 "A slow dependency": dependency}
        with harness.Server(harness.EVENT_FPM, ini=watching.PROMPT_INI,
                            directives="".join(one.directives for one in sites.values())) as server:
            results = list(pool.map(lambda site: play(server, site), sites.values()))
    kit.print_table(f"A page doubles after {HISTORY_REQUESTS} requests in {HISTORY_SECONDS} s",
                    ["Why", "Seconds to the incident", "Right function, file and line"],
                    [[name, *result] for name, result in zip(sites, results)])


def module_without_watching():
    copy = scratch.new_directory("peer")
    for name in build.output_of("git", "-C", build.ROOT, "ls-files").splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(build.ROOT / name, copy / name)
    services = copy / "engine/services/services.c"
    assert SERVICE in services.read_text()
    services.write_text(services.read_text().replace(SERVICE, ""))
    subprocess.run([copy / "conf/build", "build", "--disable-dashboard", "--without-php"],
                   check=True, stdout=subprocess.DEVNULL)
    return copy / "build/mod_xprof.so"


def collector_cpu(servers, load, rounds):
    """Each round's CPU of the first server's collector, over that of the second."""
    def measure(server):
        collector = server.collector_pid()
        before = kit.cpu_seconds(collector)
        count = load(server)
        watching.store_all(server)
        return (kit.cpu_seconds(collector) - before) / count

    with ThreadPoolExecutor() as pool:
        pairs = [list(pool.map(measure, servers)) for _ in range(rounds + 1)][1:]
    ratios = sorted(ours / theirs - 1 for ours, theirs in pairs)
    return [f"{statistics.median(theirs for _, theirs in pairs) * 1e6:.0f} µs",
            f"{statistics.median(ratios):+.1%} ({ratios[0]:+.1%} to {ratios[-1]:+.1%})"]


def cost(options):
    modules = (True, module_without_watching())

    @contextlib.contextmanager
    def pair(**site):
        with harness.Server(module=modules[0], **site) as ours, \
                harness.Server(module=modules[1], **site) as theirs:
            yield ours, theirs

    def flood(server, endpoints):
        (server.dir / "names.lua").write_text(NEW_ENDPOINTS.replace("ENDPOINTS", str(endpoints)))
        return sum(kit.saturate("/", wrk_options=["-s", server.dir / "names.lua"])([server], 10))

    with pair(**kit.wordpress_site(harness.PREFORK)) as servers:
        rows = [["WordPress", *collector_cpu(
            servers, lambda server: len(server.load("/", 300, concurrency=1)), options.rounds), ""]]
    for endpoints in (50, 5000, 50_000):
        with pair(stack=harness.PREFORK, files={"a.php": NAMED}) as servers:
            cpu = collector_cpu(servers, lambda server: flood(server, endpoints), 3)
            ours, theirs = (kit.private_bytes(server.collector_pid()) for server in servers)
        rows.append([f"A small script, as {endpoints:,} endpoints", *cpu,
                     f"{(ours - theirs) / 2**20:+.1f} MiB"])
    kit.print_table("The collector, beside a build that does not watch",
                    ["Site", "CPU a trace without", "With", "Private memory"], rows)


def main():
    parts = {part.__name__: part for part in (simulation, delay, cost)}
    parser = kit.arguments(__doc__)
    parser.add_argument("--part", choices=parts, action="append", help="by default all")
    parser.add_argument("--seeds", type=int, default=5, help="of the simulation")
    options = parser.parse_args()
    with kit.session():
        for name in options.part or parts:
            parts[name](options)


if __name__ == "__main__":
    main()
