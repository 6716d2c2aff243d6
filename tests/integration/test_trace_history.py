# SPDX-License-Identifier: Apache-2.0
"""Questions about past days, under the default retention: baselines, and windows over midnight."""

import datetime
import random
from zoneinfo import ZoneInfo

import pytest

from planted_traces import (HOUR, US, check_links, collapsed, event, frame, hours_ago, plant,
                            search, trace, with_fixed_ids)

pytestmark = pytest.mark.both_stores

DAY = 24 * HOUR
TODAY = hours_ago(2)
RECOUNT = frame("recount_stock", "wp-content/plugins/shop/stock.php", 88)
RECOUNT_MS = {0: 300, 1: 100, 7: 20}  # by the number of days ago

# Kathmandu is 5:45 ahead of UTC, so its midnight lies inside an hour's rollup.
ZONES = ["UTC", "Asia/Kathmandu", "America/Los_Angeles"]


def midnight(zone):
    """One that lies between the baselines' hours."""
    day = datetime.datetime.fromtimestamp(TODAY - 3 * DAY, ZoneInfo(zone))
    return day.replace(hour=0, minute=0, second=0)


def page(start, ms):
    return trace("/cart", event("sample", ms=10), event("sample", [RECOUNT], at_ms=10, ms=ms),
                 start=start, ms=ms + 10)


# Each day has another number of requests, so a comparison must be made per request.
_starts = [(TODAY - days * DAY + 5 * index, ms)
           for days, ms in RECOUNT_MS.items() for index in range(300 + 50 * days)]
_chooser = random.Random(14)
for _zone in ZONES:
    _middle = midnight(_zone).timestamp()
    _starts += [(round(_middle + _chooser.uniform(-2.5, 2.5) * HOUR, 3), 40) for _ in range(400)]
    _starts += [(_middle - 0.001, 40), (_middle, 40)]
TRACES = with_fixed_ids(page(start, ms) for start, ms in sorted(_starts))


def ids_within(after, before):
    return {one["id"] for one in TRACES if after * US <= one["start_us"] < before * US}


@pytest.fixture(scope="module")
def server(start_module_server, store):
    return start_module_server("event", state_dir=plant(TRACES))


@pytest.mark.parametrize("expression", [None, 'http.url contains "cart"'])
@pytest.mark.parametrize("days", [1, 7])
def test_an_earlier_day_is_a_baseline(server, days, expression):
    then = TODAY - days * DAY
    params = {"after": TODAY, "before": TODAY + HOUR, "base_after": then,
              "base_before": then + HOUR, "filter": expression}

    reply = server.api.json("/api/differences", **params)
    assert (reply["requests"], reply["base_requests"]) == (300, 300 + 50 * days)
    top = reply["differences"][0]
    assert (top["function"], top["line"], top["component"]) == ("recount_stock", 88, "shop")
    assert (top["before_ms"], top["after_ms"]) == pytest.approx((RECOUNT_MS[days], 300))

    graph = server.api.get("/api/flamegraph", output="collapsed", **params)
    samples = {stack: (float(base), float(now))
               for stack, base, now in map(str.split, graph.text.splitlines())}
    assert samples["index.php;recount_stock"] == (300 * RECOUNT_MS[days] / 5, 300 * 300 / 5)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("minutes_before, minutes_after", [(100, 130), (100, 0), (0, 60), (5, 5)])
def test_a_window_at_midnight_holds_its_own_traces(server, zone, minutes_before, minutes_after):
    after = midnight(zone) - datetime.timedelta(minutes=minutes_before)
    before = midnight(zone) + datetime.timedelta(minutes=minutes_after)
    params = {"after": f"{after:%Y-%m-%d %H:%M}", "before": f"{before:%Y-%m-%d %H:%M}", "tz": zone}
    after, before = after.timestamp(), before.timestamp()
    expected = ids_within(after, before)

    overview = server.api.json("/api/overview", **params)
    assert overview["range"] == {"after": after, "before": before}
    assert overview["totals"]["count"] == sum(overview["series"]["count"]) == len(expected) > 0
    assert {found["id"] for found in search(server, **params)} == expected
    assert collapsed(server, **params)["index.php;recount_stock"] == 8 * len(expected)
    check_links(server, overview)
