# SPDX-License-Identifier: Apache-2.0
"""What the product costs a site, beside no profiler, Excimer and tideways_xhprof."""

import shutil

import collector
import harness
import kit
import monitors
from harness import caches

STACKS = {"mod_php": harness.PREFORK, "fpm": harness.EVENT_FPM}

# About a millisecond of function calls and string work.
SCRIPT = """<?php
function step($text, $i) { return md5($text . $i); }
for ($i = 0, $text = ''; $i < 5000; $i++) { $text = step($text, $i); }
echo $text;
"""

FIBONACCI = """<?php
function fib($n) { return $n < 2 ? $n : fib($n - 1) + fib($n - 2); }
echo fib(32);
"""


def newest_traces(server):
    return server.api.json("/api/traces", limit=1)["traces"]


def check_attached(server):
    health = server.api.json("/api/health")
    assert health["probes"], "the probe never attached"
    assert not any(health["dropped"].values()), f"work was dropped: {health['dropped']}"


def check_traced(server):
    check_attached(server)
    assert newest_traces(server), "nothing was traced"


IDLE = kit.Setup("mod_xprof, XProfTrace Off", {"directives": "XProfTrace Off"},
                 check=check_attached)
TRACING = kit.Setup("mod_xprof, default tracing", check=check_traced)
# Sharing a core doubles a page's wall time, so this takes the samples that 5 ms takes without it.
TRUE_SAMPLE_COUNT = kit.Setup("mod_xprof, tracing at 10 ms",
                              {"directives": "XProfSampleInterval 10ms"}, check=check_traced)


def idle(stack, rounds):
    costs = kit.compare([IDLE], kit.wordpress_site(stack), rounds=rounds)
    kit.print_costs(f"WordPress home page with nothing switched on, {stack}", costs)


def wordpress(stack, rounds):
    setups = [IDLE, TRACING, TRUE_SAMPLE_COUNT, kit.excimer(), kit.tideways()]
    costs = kit.compare(setups, kit.wordpress_site(stack), rounds=rounds)
    kit.print_costs(f"WordPress home page, {stack}", costs)


def redis(stack, rounds):
    docroot = harness.wordpress.start().private_docroot()
    shutil.copy(harness.ROOT / "conf/wordpress/object-cache.php", docroot / "wp-content")
    site = {"stack": stack, "docroot": docroot, "ini": {"extension": caches.extensions("redis")}}

    def check(server):
        check_traced(server)
        assert newest_traces(server)[0]["cache_ms"] > 0, "the page did not use Redis"

    with caches.redis() as (_, directory):
        socket = docroot.parent / "run/redis.sock"
        socket.unlink(missing_ok=True)
        socket.symlink_to(directory / "redis.sock")
        costs = kit.compare([kit.Setup(TRACING.name, check=check), kit.excimer()], site,
                            rounds=rounds)
    kit.print_costs(f"WordPress home page with a Redis object cache, {stack}", costs)


def laravel(stack, rounds):
    site = {"stack": stack, **harness.Application("laravel").options()}
    costs = kit.compare([TRACING, kit.excimer()], site, kit.pages("/", 200), rounds)
    kit.print_costs(f"A Laravel page, {stack}", costs)


def script(stack, rounds):
    site = {"stack": stack, "files": {"short.php": SCRIPT}}
    costs = kit.compare([TRACING, kit.excimer()], site, kit.saturate("/short.php"), rounds)
    kit.print_costs(f"A short PHP script, {stack}", costs)


def recursion(stack, rounds):
    for jit in ("tracing", "disable"):
        site = {"stack": stack, "files": {"fib.php": FIBONACCI},
                "ini": {"opcache.jit": jit, "opcache.jit_buffer_size": "16M"}}
        costs = kit.compare([TRACING], site, kit.pages("/fib.php", 20), rounds)
        kit.print_costs(f"Recursive fib(32), opcache.jit={jit}, {stack}", costs)


def static(stack, rounds):
    site = {"stack": stack, "files": {"style.css": "p { margin: 0 }\n" * 256}}
    costs = kit.compare([kit.Setup("mod_xprof, defaults")], site, kit.saturate("/style.css"),
                        rounds)
    kit.print_costs(f"A static file of 4 KiB, {stack}", costs)
    print(f"\nRequests per CPU second: {1 / costs[1].ratio().median:.1%} of bare.")


def collecting(_):
    collector.rate()
    collector.memory()


def monitoring(rounds):
    monitors.measure("Monitored calls", {}, rounds)


FOR_EACH_STACK = {part.__name__: part
                  for part in (wordpress, redis, laravel, script, recursion, static, idle)}
ONCE = {"collector": collecting, "monitors": monitoring}
# The WordPress table has the idle row too.
DEFAULT_PARTS = ["wordpress", "redis", "laravel", "script", "static", "collector", "monitors"]


def main():
    parser = kit.arguments(__doc__)
    parser.add_argument("--only", choices=[*FOR_EACH_STACK, *ONCE], action="append",
                        help="run only this part")
    parser.add_argument("--php", choices=STACKS, action="append", help="only this kind of PHP")
    options = parser.parse_args()
    with kit.session():
        for part in options.only or DEFAULT_PARTS:
            if part in ONCE:
                ONCE[part](options.rounds)
                continue
            for name in options.php or STACKS:
                FOR_EACH_STACK[part](STACKS[name], options.rounds)


if __name__ == "__main__":
    main()
