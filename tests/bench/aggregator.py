# SPDX-License-Identifier: Apache-2.0
"""Ingesting XHProf files beside PHP, and querying ten times as many."""

import json
import random
import statistics
import subprocess
import time
import uuid

import harness
import kit
from harness import php, scratch, xhprof

PAGES = ["/", "/?s=post", "/?cat=1", "/?author=1", "/?feed=rss2", "/?p=9999", "/?paged=2",
         "/wp-login.php", "/?rest_route=/wp/v2/posts", "/?page_id=2",
         *(f"/?p={post}" for post in range(101, 111))]
RUNS_PER_PAGE = 2
INGESTED = 300
DAY = 86400

RECORD = """<?php
if (!isset($_SERVER['HTTP_RECORD'])) {
    return;
}
tideways_xhprof_enable(TIDEWAYS_XHPROF_FLAGS_CPU | TIDEWAYS_XHPROF_FLAGS_MEMORY);
register_shutdown_function(function () {
    $profile = tideways_xhprof_disable();
    file_put_contents(__DIR__ . '/serialized', serialize($profile));
    file_put_contents(__DIR__ . '/json', json_encode($profile));
});
"""

# Less work than xhprof_lib's xhprof_aggregate_runs, which also weighs and prunes.
SUM_IN_PHP = """<?php
function cpu() {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}
function sum($files, $is_json, $count) {
    $sum = [];
    for ($i = 0; $i < $count; $i++) {
        $file = $files[$i % count($files)];
        foreach ($is_json ? json_decode($file, true) : unserialize($file) as $edge => $metrics) {
            foreach ($metrics as $metric => $value) {
                $sum[$edge][$metric] = ($sum[$edge][$metric] ?? 0) + $value;
            }
        }
    }
    return $sum;
}
$files = array_map('file_get_contents', array_slice($argv, 3));
$start = cpu();
sum($files, $argv[1] === 'json', (int) $argv[2]);
echo cpu() - $start;
"""


def record_profiles():
    """{format: [bytes]} of tideways_xhprof on WordPress; profile i is of page i % len(PAGES)."""
    directory = scratch.new_directory("profiles", writable=True)
    (directory / "record.php").write_text(RECORD)
    ini = {"extension": php.extension("tideways_xhprof"),
           "auto_prepend_file": directory / "record.php"}
    profiles = {"serialized": [], "json": []}
    with harness.Server(**kit.wordpress_site(harness.PREFORK), **kit.BARE.options, workers=1,
                        ini=ini) as server:
        server.load(PAGES, len(PAGES), concurrency=1)
        for page in PAGES * RUNS_PER_PAGE:
            server.get(page, headers={"Record": "1"})
            server.get("/readme.html")  # The one worker has finished writing.
            for name, files in profiles.items():
                files.append((directory / name).read_bytes())
    return profiles


def php_seconds(format, files):
    directory = scratch.new_directory("sum")
    (directory / "sum.php").write_text(SUM_IN_PHP)
    paths = [directory / str(index) for index in range(len(files))]
    for path, content in zip(paths, files):
        path.write_bytes(content)
    command = [php.program("php"), "-n", "-d", "memory_limit=1G", directory / "sum.php", format,
               str(INGESTED), *paths]
    try:
        return float(subprocess.check_output(command))
    finally:
        scratch.remove(directory)


def with_own_function(serialized):
    """The profile with one more edge, so that it shares its shape with no other."""
    count, _, entries = serialized[2:].partition(b":{")
    entry = xhprof.serialize(xhprof.profile({f"main()==>f{uuid.uuid4().hex}": 1}))[5:-1]
    return b"a:%d:{%s%s" % (int(count) + 1, entry, entries)


def send(aggregator, files, per_request):
    for first in range(0, len(files), per_request):
        batch = {uuid.uuid4().hex: content for content in files[first:first + per_request]}
        reply = aggregator.upload_many(batch)
        assert reply.status == 202, reply


def server_seconds(files, per_request):
    """The CPU time of httpd and the collector, until the profiles are stored and rolled up."""
    with harness.Server("event", directives=kit.setups.ONE_CHILD) as server:
        aggregator = xhprof.Aggregator(server)
        send(aggregator, files[:2], 1)
        pids = server.pids()
        start = sum(map(kit.cpu_seconds, pids))
        send(aggregator, [files[index % len(files)] for index in range(INGESTED)], per_request)
        aggregator.await_rollups(interval=0.5)
        seconds = sum(map(kit.cpu_seconds, pids)) - start
        assert aggregator.symbol(xhprof.ROOT, raw=1)["inclusive"]["as"] == str(INGESTED + 2)
        return seconds


def ingest(profiles, rounds):
    serialized = profiles["serialized"]
    unlike = [with_own_function(serialized[index % len(serialized)]) for index in range(INGESTED)]
    cases = {
        "Serialized, 100 a request": ("serialized", serialized, 100),
        "Serialized, one a request": ("serialized", serialized, 1),
        "Serialized, 100 a request, no two with the same edges": ("serialized", unlike, 100),
        "JSON, 100 a request": ("json", profiles["json"], 100),
        "JSON, one a request": ("json", profiles["json"], 1),
    }
    results = kit.interleave({
        **{name: lambda case=case: server_seconds(*case[1:]) for name, case in cases.items()},
        **{name: lambda name=name: php_seconds(name, profiles[name]) for name in profiles},
    }, rounds)

    def each(name):
        return f"{statistics.median(results[name]) / INGESTED * 1e3:.2f} ms"

    edges = statistics.mean(len(json.loads(content)) for content in profiles["json"])
    size = statistics.mean(map(len, serialized)) / 1000
    kit.print_table(
        f"Ingesting {INGESTED} WordPress profiles ({edges:.0f} edges, {size:.0f} kB serialized)",
        ["Upload", "CPU, to PHP's", "Ours per profile", "PHP's per profile"],
        [[name, kit.Ratio.of(results[name], results[case[0]]), each(name), each(case[0])]
         for name, case in cases.items()])


def fill(aggregator, files, count, end):
    """Spreads profiles at random over the 7 days before the end and 200 label sets."""
    chooser = random.Random(count)
    times = sorted(chooser.randrange(end - 7 * DAY, end) for _ in range(count))
    for first in range(0, count, 100):
        documents = []
        for moment in times[first:first + 100]:
            index = chooser.randrange(len(files))
            labels = {"url": PAGES[index % len(PAGES)], "host": f"web{chooser.randrange(5)}",
                      "release": str(chooser.randrange(2))}
            head = xhprof.serialize({"date": moment, "labels": labels, "profile": None})
            documents.append(head[:-3] + files[index] + b"}")
        send(aggregator, documents, 100)
    aggregator.await_rollups(timeout=120)
    assert aggregator.symbol(xhprof.ROOT, raw=1)["inclusive"]["as"] == str(count)


def query_seconds(aggregator, group):
    def once():
        start = time.perf_counter()
        aggregator.json("/top-traces", group)
        return time.perf_counter() - start

    return min(once() for _ in range(5))


def query(profiles, rounds):
    end = int(time.time())
    ragged = {"start": end - 6 * DAY - 40_000, "end": end - 9_000}
    groups = {
        "Everything": None,
        "6.4 days that start and end in mid-hour": ragged,
        "One label (a fifth of the profiles)": {"labels": {"host": "web1"}},
        "One label, 6.4 days": {"labels": {"host": "web1"}, **ragged},
        "Two labels (a tenth)": {"labels": {"host": "web1", "release": "0"}},
        "One label set (a two-hundredth)": {"labels": {"host": "web1", "release": "0", "url": "/"}},
    }
    roomy = {"stack": "event", "directives": "XProfRetention 2G 7d"}
    with harness.Server(**roomy) as first, harness.Server(**roomy) as second:
        few, many = xhprof.Aggregator(first), xhprof.Aggregator(second)
        for aggregator, count in ((few, 1000), (many, 10_000)):
            fill(aggregator, profiles["serialized"], count, end)
            for group in groups.values():  # A combination of labels is rolled up once it is asked.
                aggregator.json("/top-traces", group)
            aggregator.await_rollups(timeout=120)
        rows = []
        for name, group in groups.items():
            times = kit.interleave({side: lambda side=side: query_seconds(side, group)
                                    for side in (few, many)}, rounds)
            medians = [f"{statistics.median(times[side]) * 1e3:.1f} ms" for side in (few, many)]
            rows.append([name, kit.Ratio.of(times[many], times[few]), *medians])
        size = many.usage()["bytes"] / 2**20
    kit.print_table(f"/top-traces over 7 days and 200 label sets (10,000 take {size:.0f} MiB)",
                    ["Selection", "Time, 10,000 to 1,000", "1,000", "10,000"], rows)


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--only", choices=("ingest", "query"))
    arguments = parser.parse_args()
    with kit.session():
        profiles = record_profiles()
        for benchmark in (ingest, query):
            if arguments.only in (None, benchmark.__name__):
                benchmark(profiles, arguments.rounds)


if __name__ == "__main__":
    main()
