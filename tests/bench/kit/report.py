# SPDX-License-Identifier: Apache-2.0
"""A benchmark's start, end and output."""

import argparse
import contextlib
import os
import re
import sys
from pathlib import Path

import harness
from harness import build, scratch


def arguments(description):
    """A parser that has --rounds; a benchmark may add more."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=9, help="default: %(default)s")
    return parser


@contextlib.contextmanager
def session():
    """Names the machine, and makes the harness usable outside pytest."""
    if harness.SANITIZED:
        sys.exit("A sanitizer build says nothing about cost.")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else os.uname().machine}, {os.cpu_count()} cores, "
          f"load {os.getloadavg()[0]:.1f}; httpd {build.apxs('HTTPD_VERSION')}, "
          f"PHP {build.php_config('--version')}", flush=True)
    os.umask(0o022)
    scratch.create()
    try:
        yield
    finally:
        harness.wordpress.stop()
        scratch.remove(scratch.path())


def print_table(title, header, rows):
    """As Markdown, ready for docs/performance.md."""
    lines = [[str(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths))
        print("| " + " | ".join(cells) + " |", flush=True)


def print_costs(title, costs):
    baseline_ms = 1e3 * (costs[0].median("total") - costs[0].extra("total"))
    header = ["Setup", "CPU, all processes", "Without the collector", "Collector per request",
              "Worker's extra memory"]
    rows = [[cost.name, cost.ratio(), cost.ratio("serving"),
             f"{cost.median('collector') * 1e6:.1f} µs" if cost.median("collector") else "",
             f"{cost.extra('worker_bytes') / 1024:.0f} KiB"] for cost in costs]
    print_table(f"{title} ({baseline_ms:.3g} ms of CPU; {len(costs[0].rounds)} rounds)",
                header, rows)
