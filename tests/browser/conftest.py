# SPDX-License-Identifier: Apache-2.0
"""Fixtures for the dashboard's tests."""

import pytest

from dashboard import Dashboard


@pytest.fixture
def visit(browser):
    """visit(server, "#/traces") gives a Dashboard. A script error or CSP report fails the test."""
    pages = []

    def open_page(server, fragment=""):
        pages.append(Dashboard(browser, server))
        return pages[-1].open(fragment)

    yield open_page
    assert [complaint for page in pages for complaint in page.complaints()] == []
