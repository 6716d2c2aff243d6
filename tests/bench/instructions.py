# SPDX-License-Identifier: Apache-2.0
"""The instructions that a traced page takes, beside no profiler, Excimer or another build."""

import argparse
import shutil
from pathlib import Path

import harness
import kit
from cost import check_traced
from harness import scratch

APPLICATIONS = {
    "wordpress": lambda: (kit.wordpress_site(harness.EVENT_FPM), "/"),
    "mediawiki": lambda: (harness.MediaWiki().options, "/index.php?title=Main_Page"),
    **{name: lambda name=name: (harness.Application(name).options(), "/")
       for name in ("laravel", "symfony", "slim")},
}


def site_of(application):
    """The harness.Options that serve an application, and its default page."""
    if application in APPLICATIONS:
        return APPLICATIONS[application]()
    path = Path(application).resolve(strict=True)
    if path.is_file():
        return {"files": {"index.php": path.read_text()}}, "/index.php"
    return {"docroot": path, "directives": "FallbackResource /index.php"}, "/"


def other_build(directory, options):
    """The product as built in another directory, copied to where the web user can read it."""
    staged = scratch.new_directory("build")
    module, probe = (shutil.copy(directory / name, staged) for name in ("mod_xprof.so", "xprof.so"))
    return kit.Setup(str(directory), {**options, "module": module, "probe": probe},
                     check=check_traced)


def peer_of(name, options, interval_ms):
    if name == "none":
        return kit.BARE
    return kit.excimer(interval_ms) if name == "excimer" else other_build(Path(name), options)


def print_comparison(title, names, peer, own):
    peer, own = ({**counts, "all": sum(counts.values())} for counts in (peer, own))
    kit.print_table(
        title, ["Process", *names, "Difference", "Share of the page"],
        [[role, f"{peer[role]:,.0f}", f"{own[role]:,.0f}", f"{own[role] - peer[role]:+,.0f}",
          f"{(own[role] - peer[role]) / peer['all']:+.3%}"] for role in peer])


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", action="append", metavar="PEER",
                        help="none (the default), excimer, or a build directory that was made with "
                             "the same compiler flags; may be repeated")
    parser.add_argument("--application", default="wordpress",
                        help=f"{', '.join(APPLICATIONS)}, a PHP script, or a document root that "
                             "the web user can read; default: %(default)s")
    parser.add_argument("--path", help="the page; default: the home page")
    parser.add_argument("--requests", type=int, default=5,
                        help="default: %(default)s. A short page needs some 200, or the "
                             "collector's idle work outweighs it")
    parser.add_argument("--interval", type=int, default=250, metavar="MS",
                        help="between samples. A page lasts some 50 times as long under callgrind, "
                             "so the default of %(default)s stands for 5. Raise it under load")
    parser.add_argument("--directives", default="", help="more of httpd.conf, for every build")
    parser.add_argument("--ini", action="append", default=[], metavar="NAME=VALUE",
                        help="more of php.ini, for every server; may be repeated")
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY",
                        help="keep the profiles here, for callgrind_annotate")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    options = {"directives": f"XProfSampleInterval {arguments.interval}ms\nXProfSlow 60s\n"
                             + arguments.directives}

    def request(server):
        reply = server.get(path, timeout=600)
        assert reply.status == 200, reply

    with kit.session():
        site, home = site_of(arguments.application)
        path = arguments.path or home
        ini = kit.merge_ini(site.get("ini", {}),
                            *(dict([setting.split("=", 1)]) for setting in arguments.ini))
        site = {**site, "stack": harness.EVENT_FPM, "ini": ini}
        setups = [kit.Setup("this build", options, check=check_traced),
                  *(peer_of(name, options, arguments.interval)
                    for name in arguments.against or ["none"])]
        own, *peers = kit.count_instructions(setups, site, request, arguments.requests,
                                             arguments.keep)

    for setup, counts in zip(setups[1:], peers):
        print_comparison(f"Instructions per request of {path}", [setup.name, "this build"],
                         counts, own)


if __name__ == "__main__":
    main()
