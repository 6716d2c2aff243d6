# SPDX-License-Identifier: Apache-2.0
"""Fixtures for every test. tests/harness/__init__.py shows their use."""

import contextlib
import os

import pytest

import harness
from harness import opensearch, php, scratch

_running = []


def is_worker(config):
    return hasattr(config, "workerinput")


def pytest_configure(config):
    os.umask(0o022)  # The web user reads what tests write.
    if not is_worker(config):
        scratch.create()


def pytest_unconfigure(config):
    if not is_worker(config):
        harness.wordpress.stop()
        opensearch.stop_shared()
        scratch.remove(scratch.path())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Shows the servers' logs beside a failure."""
    report = (yield).get_result()
    if report.failed:
        report.sections += [(f"logs of {server.options.stack}", server.logs()[-6000:])
                            for server in _running if server.dir.exists()]


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if marked("both_stores"):
        stores = ["sqlite"] if marked("sqlite_only") else ["sqlite", "opensearch"]
        metafunc.parametrize("store", stores, indirect=True, scope="module")


@pytest.fixture(scope="module", autouse=True)
def store(request):
    """The back end of every server in a test that is marked both_stores."""
    name = getattr(request, "param", "sqlite")
    opensearch.under_test = request.getfixturevalue("cluster") if name == "opensearch" else None
    yield name
    opensearch.under_test = None


@pytest.fixture(scope="session")
def cluster():
    """An OpenSearch node that the whole run shares."""
    if not opensearch.install():
        pytest.skip("OpenSearch is not tested: micromamba, which installs it, is missing")
    return opensearch.shared()


def server_factory():
    with contextlib.ExitStack() as cleanup:
        def start(stack=harness.PREFORK, started=True, **options):
            server = harness.Server(stack, **options)
            _running.append(server)
            cleanup.callback(_running.remove, server)
            cleanup.callback(server.close)
            return server.start() if started else server

        yield start


@pytest.fixture
def start_server():
    """start_server(stack, **harness.Options) gives a running Server until the test ends.

    A crash or a sanitizer's report in any of its processes fails the test.
    """
    yield from server_factory()


@pytest.fixture(scope="module")
def start_module_server(store):
    """The same, for a module-scoped fixture whose server the tests of a file share."""
    yield from server_factory()


@pytest.fixture(scope="module", params=harness.STACKS)
def stack(request):
    """Runs a test under prefork + mod_php, worker + PHP-FPM and event + PHP-FPM."""
    if request.param != harness.EVENT_FPM:
        php.require(request.param.partition("+")[2])  # Otherwise one run, on php-cgi, will do.
    return request.param


@pytest.fixture(scope="session")
def wordpress():
    """A harness.WordPress, to serve with start_server(docroot=wordpress.docroot)."""
    php.require("mysqli")
    return harness.wordpress.start()


@pytest.fixture(scope="session")
def chromium():
    from harness import browser  # Selenium is slow to import.
    driver = browser.start()
    yield driver
    driver.quit()


@pytest.fixture
def browser(chromium):
    """A selenium driver on a blank page. harness.browser has helpers."""
    from harness.browser import reset
    yield chromium
    reset(chromium)
