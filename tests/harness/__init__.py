# SPDX-License-Identifier: Apache-2.0
"""Real servers for tests and benchmarks. The fixtures are in tests/conftest.py.

    def test_counts_calls(start_server, stack):
        server = start_server(stack, files={"a.php": "<?php echo 1;"}, ini={"xprof.observer": 1})
        assert server.api.get("/api/mon_start", query="strlen").status == 204
        assert all(reply.text == "1" for reply in server.load("/a.php", count=100))
        wait_until(lambda: server.api.json("/api/health")["probes"], "a probe to attach")

server.Options lists what a server can be given, server.Server what it can do.
"""

from .applications import Application
from .build import BUILD, ROOT, SANITIZED
from .client import Client, Reply, Traffic
from .command import Command
from .mediawiki import MediaWiki
from .process import free_port, three_tries, timing, wait_until
from .server import EVENT_FPM, PREFORK, STACKS, WORKER_FPM, Options, Server, StartError
from .wordpress import WordPress, planted

__all__ = [
    "Application", "BUILD", "Client", "Command", "EVENT_FPM", "MediaWiki", "Options", "PREFORK",
    "ROOT", "Reply", "SANITIZED", "STACKS", "Server", "StartError", "Traffic", "WORKER_FPM",
    "WordPress", "free_port", "planted", "three_tries", "timing", "wait_until",
]
