# SPDX-License-Identifier: Apache-2.0
"""Health says when httpd hands requests to a PHP from which no probe reports, and why."""

import pytest

import harness
from harness import build, php
from recording import SHOW_ID, trace_of

FILES = {"page.php": "<?= 'page';", "other/page.php": "<?= 'other';", "page.html": "static"}


def problems_after(server, *paths):
    """httpd counts a request after it has answered, and before it sends the trace."""
    for reply in [server.get(path) for path in paths]:
        trace_of(server, reply)
    return server.api.json("/api/health")["problems"]


def test_php_without_the_probe_is_a_problem_until_the_probe_is_loaded(start_server, stack):
    server = start_server(stack, files=FILES, directives=SHOW_ID, probe=False)
    server.collector_pid()
    assert server.get("/page.html").text == "static"
    assert problems_after(server, "/missing.php") == []
    (problem,) = problems_after(server, "/page.php")
    assert "No probe reports" in problem and "localhost" in problem
    assert "extension=xprof.so" in problem and ("container" in problem) == bool(server.php)

    server.configure(probe=True)
    server.restart_php() if server.php else server.restart()
    assert problems_after(server, "/page.php") == []


def test_a_site_that_is_not_traced_is_no_problem(start_server):
    server = start_server(harness.EVENT_FPM, files=FILES, probe=False, directives=SHOW_ID
                          + "<Location /other>\nXProfTrace Off\n</Location>")
    server.load("/other/page.php", 8)
    assert problems_after(server, "/missing.php") == []


@pytest.mark.skipif(not build.IS_ROOT, reason="needs root, to run a pool as another user")
def test_one_refused_pool_shows_among_those_that_report(start_server):
    php.require("fpm")
    server = start_server(
        harness.EVENT_FPM, files=FILES, pool=php.fpm_pool("b", "${DIR}/tmp/b.sock", 1, "nobody"),
        directives=SHOW_ID + """<Location /other>
            SetHandler "proxy:unix:${DIR}/tmp/b.sock|fcgi://b"
            </Location>""")
    assert problems_after(server, "/page.php", "/other/page.php") == []
    (problem,) = problems_after(server, *["/other/page.php", "/page.php"] * 2)
    assert "b.sock" in problem and "php.sock" not in problem
    assert "User 65534 was refused" in problem
