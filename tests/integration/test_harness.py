# SPDX-License-Identifier: Apache-2.0
"""Other tests trust the harness to run what it says, and to notice a crash."""

import pytest

import harness
from harness import planted, wait_until
from harness.process import is_alive

BARE = {"module": False, "probe": False}
SAPI_NAMES = {"mod_php": "apache2handler", "fpm": "fpm-fcgi", "cgi": "cgi-fcgi"}


@pytest.mark.parametrize("stack", [*harness.STACKS, "event+cgi"])
def test_php_runs_with_a_private_ini_and_leaves_no_process(start_server, stack):
    script = """<?php echo json_encode([PHP_SAPI, php_ini_scanned_files(), ini_get('precision'),
                                        opcache_get_status(false)['opcache_enabled']]);"""
    server = start_server(stack, files={"a.php": script}, ini={"precision": 5}, **BARE)
    assert server.json("/a.php") == [SAPI_NAMES[server.sapi], False, "5", True]
    server.graceful()
    assert {reply.status for reply in server.load("/a.php", count=20)} == {200}

    pids = server.pids()
    server.close()
    assert not any(map(is_alive, pids))


@pytest.mark.parametrize("stack", [harness.PREFORK, harness.EVENT_FPM])
def test_a_crashed_worker_fails_the_test(start_server, stack):
    harness.php.require("fpm")  # php-cgi logs no deaths; its crashes show as failed requests.
    server = start_server(stack, files={"a.php": "<?php posix_kill(getmypid(), 6);"}, **BARE)
    with server.traffic("/a.php", concurrency=1, limit=1):
        wait_until(server.problems, "the crash to be logged")
    with pytest.raises(AssertionError, match="signal"):
        server.close()


@pytest.mark.filterwarnings("ignore:.*is tried again")
def test_only_checks_of_measured_times_are_tried_again():
    tries = []

    @harness.three_tries
    def check(name, time_is_right):
        tries.append(name)
        with harness.timing():
            assert time_is_right
        assert name != "exact"

    for name, time_is_right in [("exact", True), ("time", False)]:
        with pytest.raises(AssertionError):
            check(name, time_is_right)
    assert tries == ["exact", "time", "time", "time"]


def test_wordpress_has_its_planted_faults(start_server, wordpress):
    server = start_server(docroot=wordpress.docroot, **BARE)
    reply = server.get("/", fault="n-plus-one,slow-remote")
    assert "Planted post 30" in reply.text
    assert planted(reply)["n-plus-one"]["queries"] == 50
    assert planted(reply)["slow-remote"]["result"] == "200"
    assert wordpress.log_in(server).status == 302


def test_the_browser_passes_basic_authentication(start_server, browser):
    from harness.browser import sign_in
    guard = ("<Location />\nAuthType Basic\nAuthName test\nAuthUserFile ${DIR}/users\n"
             "Require valid-user\n</Location>")
    server = start_server("event", files={"index.html": "<title>inside</title>"},
                          auth=("ops", "secret"), directives=guard, prefix="", **BARE)
    sign_in(browser, server)
    browser.get(server.url("/"))
    assert browser.title == "inside"
