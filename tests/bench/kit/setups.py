# SPDX-License-Identifier: Apache-2.0
"""The configurations that benchmarks compare."""

import dataclasses
from typing import Callable

import harness
from harness import php, scratch

# As in production: opcache does not look at each file on each request.
PRODUCTION_INI = {"opcache.validate_timestamps": 0}
# Old children's CPU time would go uncounted, so a single child stays for good.
ONE_CHILD = "StartServers 1\nThreadsPerChild 8\nMinSpareThreads 1\nMaxRequestWorkers 8\n"

EXCIMER = """<?php
$excimer = new ExcimerProfiler();
$excimer->setPeriod(PERIOD);
$excimer->setEventType(EXCIMER_REAL);
$excimer->start();
register_shutdown_function(function () use ($excimer) {
    $excimer->stop();
    file_put_contents('%s', $excimer->getLog()->formatCollapsed());
});
"""

TIDEWAYS = """<?php
tideways_xhprof_enable();
register_shutdown_function(function () {
    file_put_contents('%s', serialize(tideways_xhprof_disable()));
});
"""


def merge_ini(*layers):
    """A later setting replaces an earlier one, but extensions add up."""
    extensions = []
    for layer in layers:
        named = layer.get("extension", [])
        extensions += named if isinstance(named, list) else [named]
    return {**{name: value for layer in layers for name, value in layer.items()},
            "extension": extensions}


@dataclasses.dataclass
class Setup:
    """options are harness.Options; by default the product is loaded and has its defaults."""

    name: str
    options: dict = dataclasses.field(default_factory=dict)
    prepare: Callable = None  # given the warm server, before it is measured
    check: Callable = None  # given the server afterwards, to assert that the work was done

    def server(self, site):
        """A server with one worker. site holds the options that all setups share."""
        options = {"workers": 1, **site, **self.options}
        options["ini"] = merge_ini(PRODUCTION_INI, site.get("ini", {}), self.options.get("ini", {}))
        threaded = not options.get("stack", harness.PREFORK).startswith("prefork")
        options["directives"] = "\n".join([
            ONE_CHILD if threaded else "", "MaxKeepAliveRequests 0",
            site.get("directives", ""), self.options.get("directives", "")])
        return harness.Server(**options)


BARE = Setup("no profiler", {"module": False, "probe": False})


def _peer(name, extension, script):
    """A peer that profiles each request, and writes the result to a file."""
    directory = scratch.new_directory(extension, writable=True)
    output = directory / "profile"
    (directory / "prepend.php").write_text(script % output)

    def check(_):
        assert output.exists(), f"{name} wrote no profile"
        output.unlink()

    ini = {"extension": php.extension(extension), "auto_prepend_file": directory / "prepend.php"}
    return Setup(name, {**BARE.options, "ini": ini}, check=check)


def excimer(interval_ms=5):
    return _peer(f"Excimer, {interval_ms} ms, stacks only", "excimer",
                 EXCIMER.replace("PERIOD", str(interval_ms / 1000)))


def tideways():
    return _peer("tideways_xhprof, no flags", "tideways_xhprof", TIDEWAYS)


def wordpress_site(stack):
    return {"stack": stack, "docroot": harness.wordpress.start().docroot}
