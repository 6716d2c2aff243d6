# SPDX-License-Identifier: Apache-2.0
"""The instructions that a traced WordPress page takes, beside no profiler or another build."""

import argparse
import shutil
from pathlib import Path

import harness
import kit
from cost import check_traced
from harness import scratch


def other_build(directory, options):
    """The product as built in another directory, copied to where the web user can read it."""
    staged = scratch.new_directory("build")
    module, probe = (shutil.copy(directory / name, staged) for name in ("mod_xprof.so", "xprof.so"))
    return kit.Setup(str(directory), {**options, "module": module, "probe": probe},
                     check=check_traced)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="BUILD",
                        help="a build directory, made with the same compiler flags, to compare "
                             "with; by default the baseline has no profiler")
    parser.add_argument("--path", default="/", help="the page; default: %(default)s")
    parser.add_argument("--requests", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--directives", default="", help="more of httpd.conf, for both builds")
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY",
                        help="keep the profiles here, for callgrind_annotate")
    arguments = parser.parse_args()

    def request(server):
        reply = server.get(arguments.path, timeout=600)
        assert reply.status == 200, reply

    with kit.session():
        site = kit.wordpress_site(harness.EVENT_FPM)
        options = {"directives": arguments.directives}
        setups = {
            "baseline": other_build(arguments.against, options) if arguments.against else kit.BARE,
            "measured": kit.Setup("this build", options, check=check_traced)}
        before, after = (
            kit.count_instructions(setup, site, request, arguments.requests,
                                   arguments.keep and arguments.keep / name)
            for name, setup in setups.items())

    for counts in (before, after):
        counts["all"] = sum(counts.values())
    kit.print_table(
        f"Instructions per request of {arguments.path}",
        ["Process", *(setup.name for setup in setups.values()), "Difference", "Share of the page"],
        [[role, f"{before[role]:,.0f}", f"{after[role]:,.0f}",
          f"{after[role] - before[role]:+,.0f}",
          f"{(after[role] - before[role]) / before['all']:+.3%}"] for role in before])


if __name__ == "__main__":
    main()
