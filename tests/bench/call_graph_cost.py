# SPDX-License-Identifier: Apache-2.0
"""What the probe's call graphs cost: the measured request, and the others beside it."""

import contextlib
import threading
from http.client import HTTPException

import harness
import kit
from harness import scratch, wait_until

STACKS = {"mod_php": harness.PREFORK, "fpm": harness.EVENT_FPM}
COLLECT = "/api/callgraphs/collect"
UNTRACED = "XProfTrace Off\n"

# Keeps a request open once it has rendered its page, and so keeps its call sites patched.
HOLD = """<?php
if (isset($_GET['hold'])) register_shutdown_function(function () { touch('%s'); sleep(500); });
"""


def check_measured(server):
    dropped = server.api.json("/api/health")["dropped"]
    assert not any(dropped.values()), f"work was dropped: {dropped}"
    profiles = server.api.json("/api/callgraphs")["profiles"]
    assert len(profiles) >= 40 and profiles[0]["edges"] > 1000, "the pages were not measured"


def measured(stack, rounds):
    options = {"directives": UNTRACED + "XProfCallGraph 100%"}
    setups = [
        kit.Setup("mod_xprof: calls, wall, CPU, memory", options, check=check_measured),
        kit.Setup("the same with xprof.observer=1", {**options, "ini": {"xprof.observer": 1}},
                  check=check_measured),
        kit.tideways(),
    ]
    kit.print_costs(f"WordPress home page with a full call graph, {stack}",
                    kit.compare(setups, kit.wordpress_site(stack), rounds=rounds))


def bystanders(stack, rounds):
    directory = scratch.new_directory("hold", writable=True)
    held = directory / "held"
    (directory / "prepend.php").write_text(HOLD % held)

    def hold(server):
        def request():
            with contextlib.suppress(OSError, HTTPException):  # The server ends first.
                server.get("/?hold=1", timeout=500)

        threading.Thread(target=request, daemon=True).start()
        wait_until(held.exists, "the held request")
        held.unlink()

    def hold_a_graph(server):
        server.api.post(COLLECT, {"url": "hold=1"})
        hold(server)

    def check_held(server):
        order = server.api.json(COLLECT)
        assert order["remaining"] == order["collected"] == order["failed"] == 0, order

    def never_match(server):
        server.api.post(COLLECT, {"endpoint": "GET /never"})
        hold(server)

    site = {**kit.wordpress_site(stack), "workers": 2, "directives": UNTRACED,
            "ini": {"auto_prepend_file": directory / "prepend.php"}}
    setups = [kit.Setup("while another request's graph runs", {}, hold_a_graph, check_held),
              kit.Setup("while an order waits for another page", {}, never_match)]
    costs = kit.compare(setups, site, rounds=rounds, baseline=kit.Setup("no graph", {}, hold))
    kit.print_costs(f"WordPress home page without a call graph of its own, {stack}", costs)


def main():
    parts = {part.__name__: part for part in (measured, bystanders)}
    parser = kit.arguments(__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run only this part")
    parser.add_argument("--php", choices=STACKS, default="fpm", help="the kind of PHP")
    options = parser.parse_args()
    with kit.session():
        for part in options.only or parts:
            parts[part](STACKS[options.php], options.rounds)


if __name__ == "__main__":
    main()
