# SPDX-License-Identifier: Apache-2.0
"""Deploys and incidents in the dashboard."""

import time
from types import SimpleNamespace

import pytest

from dashboard import PREFORK_WORKERS
from harness import wait_until, watching
from test_every_view import FIND_MOUSE_ONLY, FIND_OVERFLOW


@pytest.fixture(scope="module")
def shop(start_module_server):
    clock, site = watching.Clock(), watching.symlink_deploy()
    clock.advance(-600)
    with watching.webhook() as receiver:
        server = start_module_server(
            env=clock.env, ini=watching.PROMPT_INI, workers=PREFORK_WORKERS,
            directives=f"{site.directives}XProfAlert {receiver.url}/in")
        incident = watching.slow_down(server, clock, site)
        yield SimpleNamespace(server=server, receiver=receiver, incident=incident)


def test_from_the_overview_to_the_cause_and_the_deploys_comparison(visit, shop):
    page = visit(shop.server, "#/overview")
    assert page.find("main .card").get_attribute("aria-label") == "What changed"
    assert page.find(".chart[aria-description]").get_attribute("aria-description") == "Deploys: 42"

    page.click_row("Changes", "GET /cart.php went from")
    page.sees("stock.php:4")
    assert "recount_stock" in str(page.rows("Differences")[0])
    page.click("See all that it changed")
    wait_until(lambda: page.stat("Verdict") == "Worse")
    page.click("Compare")
    assert "recount_stock" in str(page.rows("Differences")[0])


def test_an_incident_is_muted_and_a_test_is_sent(visit, shop):
    page = visit(shop.server, f"#/changes/incident/{shop.incident['id']}")
    page.click("Mute")
    page.sees("Unmute")
    page.click("A typical one")
    page.sees("/cart.php")
    page.open("#/changes").sees("Open, muted")
    page.click("Send a test")
    page.sees("Working")
    [test] = wait_until(lambda: [one for one in shop.receiver.at("/in") if one["event"] == "test"])
    assert test["incidents"] == []


def test_a_deploys_name_stays_text(visit, shop):
    name = "<img src=x onerror=alert(1)>"
    shop.server.api.post("/api/deploys", name=name, time=int(time.time()) - 7200)
    page = visit(shop.server, "#/changes")
    page.click_row("Changes", name)
    page.sees("Too little traffic to judge")
    assert page.text("h1") == name


def test_each_page_fits_a_phone_and_takes_the_keyboard(visit, shop):
    page = visit(shop.server).resize(390)
    for fragment in ("#/overview", "#/changes", f"#/changes/incident/{shop.incident['id']}",
                     f"#/changes/deploy/{shop.incident['deploy']}"):
        page.follow(fragment)
        assert [page.driver.execute_script(script) for script in (FIND_OVERFLOW, FIND_MOUSE_ONLY)] \
            == [[], []], fragment
