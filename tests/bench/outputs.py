# SPDX-License-Identifier: Apache-2.0
"""Writing and drawing a profile of the largest size, beside pprof and JSON.parse."""

import random
import statistics
import subprocess
import sys
import time

import harness
import kit
from harness import browser

sys.path.append(str(harness.ROOT / "tests/integration"))
from planted_profile import Planted  # noqa: E402

NODES = 500_000
OUTPUTS = ("flat", "html", "pprof", "jfr", "collapsed")

# Each step is timed until Preact has rendered it and the canvas has been drawn.
MEASURE_PAGE = """
const done = arguments[0], times = {};
const button = (text) => [...document.querySelectorAll('button')].find((b) => b.innerText == text);
const key = (key) => document.querySelector('[role=application]')
    .dispatchEvent(new KeyboardEvent('keydown', {key}));
async function step(name, act) {
    const start = performance.now();
    act();
    await new Promise((resolve) => setTimeout(resolve));
    times[name] = performance.now() - start;
}
(async () => {
    const load = performance.getEntriesByType('navigation')[0];
    times['Open the page'] = load.loadEventStart - load.responseStart;
    await step('JSON.parse', () => JSON.parse(document.getElementById('profile').textContent));
    await step('Zoom', () => key('+'));
    await step('Search', () => {
        const input = document.querySelector('input');
        input.value = 'function_12';
        input.dispatchEvent(new Event('input'));
    });
    await step('Reverse', () => button('Reverse').click());
    done(times);
})();
"""


def largest_profile():
    """Each stack leaves an earlier one at a random depth, as calls in an application do."""
    chance = random.Random(1)
    planted, stacks = Planted(), [[]]
    for _ in range(NODES // 5 - 1):
        earlier = chance.choice(stacks)
        stacks.append(earlier[:len(earlier) - chance.randrange(4)] +
                      [f"App\\function_{chance.randrange(20_000)}" for _ in range(5)])
        planted.add(stacks[-1], chance.randint(1, 5))
    return planted


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def print_ratios(title, rounds, peer):
    rows = [[name, f"{statistics.median(times[name] for times in rounds):.0f} ms",
             f"{statistics.median(times[name] / times[peer] for times in rounds):.2f}"]
            for name in sorted(rounds[0], key=lambda name: name != peer)]
    kit.print_table(title, ["Step", "Time", f"Against {peer}"], rows)


def measure_outputs(server, path):
    saved = server.dir / "profile.pb.gz"
    saved.write_bytes(server.api.get(path, output="pprof").body)
    pprof = ["go", "tool", "pprof", "-top", saved]
    times = {"pprof -top": seconds(lambda: subprocess.run(pprof, check=True, capture_output=True))}
    for output in OUTPUTS:
        replies = []
        times[f"output={output}"] = seconds(
            lambda: replies.append(server.api.get(path, output=output)))
        assert replies[0].status == 200, replies[0]
    return {name: 1000 * elapsed for name, elapsed in times.items()}


def measure_page(driver, url):
    driver.get("about:blank")
    driver.get(url)
    return driver.execute_async_script(MEASURE_PAGE)


def main():
    rounds = range(kit.arguments(__doc__).parse_args().rounds)
    with kit.session(), harness.Server("event") as server, browser.start() as driver:
        path = largest_profile().store(server, "largest")
        print_ratios(f"Reading a stored profile of {NODES:,} frames, and writing it",
                     [measure_outputs(server, path) for _ in rounds], "pprof -top")
        print_ratios("Its flame graph in Chromium",
                     [measure_page(driver, server.api.url(path)) for _ in rounds], "JSON.parse")


if __name__ == "__main__":
    main()
