# SPDX-License-Identifier: Apache-2.0
"""Filters, windows and pages, on planted traces. What should match is worked out in Python."""

import datetime
import random
import time
import zoneinfo

import pytest

from planted_traces import (BOOLEAN, NUMBER, SLEEP, STRING, US, await_ids, event, frame, hours_ago,
                            plant, search, trace, with_fixed_ids)

pytestmark = pytest.mark.both_stores

START = hours_ago(3)
MARKUP = '/<script>alert("é")</script>\\'


def random_trace(chooser, index):
    pick = chooser.choice
    ms = pick([3, 40, 250, 251, 999, 1000, 1001, 3500])
    events = [event("query", ms=0.5, sql=f"SELECT * FROM {table} WHERE id = {index}")
              for table in chooser.sample(["wp_posts", "wp_users", "wp_options"], pick([0, 1, 2]))]
    events += pick([[], [event("sample", [frame("App\\Cart::total", "cart.php", 9)], ms=5)]])
    events += pick([[], [], [event("remote", ms=1, url="https://api.example.net:8443/v1?x=1")]])
    events += pick([[], [], [event("error", type="E_WARNING", message="Bad thing",
                                   silenced=pick([0, 1]))]])
    events += pick([[], [event("annotation", name="items", type=NUMBER, value=pick(["2", "10.5"])),
                         event("annotation", name="vip", type=BOOLEAN,
                               value=pick(["true", "false"])),
                         event("annotation", name="plan name", type=STRING, value="Gold")]])
    return trace(pick(["/", "/my-url/", "/wp-admin/edit.php", "/WP-ADMIN/", MARKUP]), *events,
                 start=START + index // 3, ms=ms, response_us=min(ms, 999) * 1000,
                 status=pick([200, 200, 204, 301, 404, 429, 500, 503]),
                 method=pick(["GET", "POST"]),
                 client_ip=pick(["1.2.3.4", "1.2.3.45", "2001:db8::1"]),
                 user=pick(["", "al", "bo"]),
                 vhost=pick(["example.com"] * 9 + ["quiet.example"]), partial=pick([0, 0, 0, 1]),
                 memory=pick([2, 80]) << 20, labels={"release": pick(["41", "42"])})


_chooser = random.Random(3)
TRACES = [random_trace(_chooser, index) for index in range(1300)]


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server("event", state_dir=plant(TRACES))


def events(t, kind):
    return [one for one in t["events"] if one["event"] == kind]


def note(t, name):
    return next((one["value"] for one in events(t, "annotation") if one["name"] == name), None)


def seconds(t):
    return t["duration_us"] / US


FILTERS = {
    'http.url = "https://example.com/my-url/"': lambda t: t["url"].endswith("/my-url/"),
    'http.url contains "wp-admin"': lambda t: "wp-admin" in t["url"],
    "http.clientip = 1.2.3.4": lambda t: t["client_ip"] == "1.2.3.4",
    "http.clientip = 2001:db8::1": lambda t: ":" in t["client_ip"],
    "HTTP.ClientIP BeginsWith 1.2.3.4": lambda t: "." in t["client_ip"],
    r'http.url endswith "(\"é\")</script>\\"': lambda t: t["url"].endswith(MARKUP),
    "ok !partial duration <3": lambda t: t["status"] < 300 and not t["partial"] and seconds(t) < 3,
    "error": lambda t: t["status"] in (404, 429),
    "throttle = true": lambda t: t["status"] == 429,
    "fault != true": lambda t: t["status"] < 500,
    "!inferred": lambda t: True,
    "http.status > 301 and http.status<=500": lambda t: 301 < t["status"] <= 500,
    "http.status != 200": lambda t: t["status"] != 200,
    "duration > 250ms": lambda t: seconds(t) > 0.25,
    "duration >= 1": lambda t: seconds(t) >= 1,
    "duration = 0.251": lambda t: seconds(t) == 0.251,
    "duration < 1s duration > 3ms": lambda t: 0.003 < seconds(t) < 1,
    "responseTime < 1": lambda t: True,
    "responsetime >= 0.999": lambda t: seconds(t) >= 0.999,
    "fault OR http.method = POST AND partial":
        lambda t: t["status"] >= 500 or (t["method"] == "POST" and t["partial"]),
    "(fault or http.method = POST) partial":
        lambda t: (t["status"] >= 500 or t["method"] == "POST") and t["partial"],
    "!(ok OR error) not partial": lambda t: t["status"] in (301, 500, 503) and not t["partial"],
    "user": lambda t: t["user"],
    'user CONTAINS ""': lambda t: t["user"],
    "user != al": lambda t: t["user"] == "bo",
    "vhost\u00a0=\u00a0quiet.example\u00a0ok":
        lambda t: t["vhost"] != "example.com" and t["status"] < 300,
    "label.release = 42": lambda t: t["labels"]["release"] == "42",
    "php.memory > 64M": lambda t: t["memory"] > 64 << 20,
    "php.error": lambda t: any(not one["silenced"] for one in events(t, "error")),
    "db.count >= 2": lambda t: len(events(t, "query")) >= 2,
    "db.time > 600us": lambda t: len(events(t, "query")) >= 2,
    'db.query contains "wp_users WHERE id = 12"':
        lambda t: any("wp_users WHERE id = 12" in one["sql"] for one in events(t, "query")),
    'db.fingerprint != "SELECT * FROM wp_posts WHERE id = ?"':
        lambda t: events(t, "query") and "wp_posts" not in str(events(t, "query")),
    "remote.host = api.example.net:8443": lambda t: events(t, "remote"),
    "remote.url contains /v1 remote.count = 1": lambda t: events(t, "remote"),
    r'function = "App\Cart::total"': lambda t: events(t, "sample"),
    "annotation.items > 9": lambda t: note(t, "items") == "10.5",
    "annotation.items != 2.0": lambda t: note(t, "items") == "10.5",
    "annotation.vip": lambda t: note(t, "vip") == "true",
    "annotation.vip = false": lambda t: note(t, "vip") == "false",
    "annotation[plan name] = Gold": lambda t: note(t, "plan name"),
    "!annotation.Items": lambda t: True,
    f"id = {TRACES[7]['id']}": lambda t: t is TRACES[7],
    f" {TRACES[7]['id'].upper()} ": lambda t: t is TRACES[7],
    "1.2.3.4": lambda t: t["client_ip"] == "1.2.3.4",
    "http.clientip = 1.2.3.4, ok": lambda t: t["client_ip"] == "1.2.3.4" and t["status"] < 300,
    "1.2.3.4:51234 OR [2001:DB8:0::1]:443": lambda t: t["client_ip"] != "1.2.3.45",
    "::ffff:1.2.3.45": lambda t: t["client_ip"] == "1.2.3.45",
    "1.2.3.0/24": lambda t: "." in t["client_ip"],
    "http.clientip = 1.2.3.32/27": lambda t: t["client_ip"] == "1.2.3.45",
    "http.clientip != 2001:db8::/32": lambda t: "." in t["client_ip"],
    "http://EXAMPLE.com:80/my-url/#top": lambda t: t["url"].endswith("/my-url/"),
    "(https://example.com) failed":
        lambda t: t["url"] == "https://example.com/" and t["status"] >= 500,
    "example.com/wp-admin": lambda t: "wp-admin" in t["url"],
    'error "edit.php"': lambda t: t["status"] in (404, 429) and "edit" in t["url"],
    'http.url = "/"': lambda t: t["url"] == "https://example.com/",
    "http.url != /": lambda t: t["url"] != "https://example.com/",
    "http.url beginswith /wp-admin/edit.": lambda t: "wp-admin" in t["url"],
    'http.url not contains "wp-admin"': lambda t: "wp-admin" not in t["url"],
    "user not partial": lambda t: t["user"] and not t["partial"],
    "http.method = post": lambda t: t["method"] == "POST",
    "duration > 250 ms php.memory > 64 MB": lambda t: seconds(t) > 0.25 and t["memory"] > 64 << 20,
}


def newest_first(traces):
    return [t["id"] for t in reversed(traces)]


def ids(server, *arguments, **params):
    """Newest first. Traces that began in the same microsecond may come in any order."""
    found = [(one["start"], one["id"]) for one in search(server, *arguments, **params)]
    assert all(earlier[0] <= later[0] for later, earlier in zip(found, found[1:]))
    return [id for _, id in sorted(found, reverse=True)]


@pytest.mark.parametrize("expression", FILTERS)
def test_filter(server, expression):
    expected = newest_first([t for t in TRACES if FILTERS[expression](t)])
    assert expected, "the planted traces do not exercise this filter"
    assert ids(server, expression) == expected


def test_pages_hold_500_and_neither_skip_nor_repeat(server):
    assert len(server.api.json("/api/traces")["traces"]) == 500
    assert len(server.api.json("/api/traces", limit=9999)["traces"]) == 500
    # Three traces share each start time, so pages of 7 split them.
    slow = [t for t in TRACES if seconds(t) > 0.9]
    assert ids(server, "duration > 0.9", limit=7) == newest_first(slow)
    assert server.api.json("/api/traces", filter=f"id = {slow[0]['id']}", limit=1)["next"] is None


@pytest.mark.parametrize("expression", [None, "fault", "1.2.3.4", 'db.query contains "wp_users"'])
def test_sorting_by_duration_covers_the_window(server, expression):
    window = {"after": START + 10, "before": START + 400}
    expected = search(server, expression, **window)
    found = search(server, expression, sort="duration", limit=97, **window)
    assert len(expected) > 97
    assert sorted(one["id"] for one in found) == sorted(one["id"] for one in expected)
    planted = {t["id"]: t["duration_us"] for t in TRACES}
    assert [planted[one["id"]] for one in found] == sorted(
        (planted[one["id"]] for one in expected), reverse=True)


def test_a_url_is_found_as_the_visitor_saw_it(start_server):
    server = start_server(files={"index.php": "<?php"})
    targets = ["/?p=106", "/index.php/blog/?p=106", "/?s=caf%C3%A9+noir", "/index.php/caf%c3%a9/",
               "/?order=7&key=wc_order_Zq81", "/?order=8&key=wc_order_Ab12"]
    for target in targets:
        server.get(target)
    await_ids(server, len(targets), "http.url contains 127.0.0.1")

    def found(expression):
        reply = server.api.json("/api/traces", filter=expression)
        return sorted(one["url"].removeprefix(server.url()) for one in reply["traces"]), reply

    assert found('http.url = "/?p=106"')[0] == ["/?p=106"]
    assert found('http.url contains "café"')[0] == sorted(targets[2:4])
    assert found('http.url contains "café noir"')[0] == [targets[2]]
    assert "widened" not in found('http.url contains "café"')[1]
    for expression in (f'http.url = "{server.url()}{targets[4]}"', server.url() + targets[4]):
        urls, reply = found(expression)
        assert urls == ["/?order=7&key=[redacted]"]
        assert "key=[redacted]" in reply["widened"] and "Zq81" not in reply["widened"]


@pytest.mark.parametrize("mistake, wrong, advice", [
    ('http.url contians "wp-admin"', "contians", "contains"),
    ("http.url startswith /wp-admin", "startswith", "beginswith"),
    ("ok ip = 1.2.3.45", "ip = 1.2.3.45", "http.clientip = 1.2.3.45"),
    ("status >= 503", "status >= 503", "http.status >= 503"),
    ("404", "404", "http.status = 404"),
])
def test_advice_finds_what_was_meant(server, mistake, wrong, advice):
    reply = server.api.get("/api/traces", filter=mistake)
    assert reply.status == 400 and f"Did you mean {advice}?" in reply.json()["message"]
    assert server.api.json("/api/traces", filter=mistake.replace(wrong, advice), limit=1)["traces"]


def test_after_is_inclusive_and_before_is_exclusive(server):
    for expression in (None, "http.status >= 200"):
        assert ids(server, expression, after=START + 10, before=START + 12) == \
            newest_first(TRACES[30:36])


def test_human_times_are_read_in_the_given_zone(server):
    local = datetime.datetime.fromtimestamp(START + 60, zoneinfo.ZoneInfo("Asia/Kathmandu"))
    page = server.api.json("/api/traces", before=f"{local:%d %B %Y %I:%M%p}", tz="Asia/Kathmandu")
    assert page["range"] == {"after": None, "before": START + 60}
    assert len(page["traces"]) == 180

    earliest = time.time() - 1800
    page = server.api.json("/api/traces", after="30 minutes ago")
    assert earliest <= page["range"]["after"] <= time.time() - 1800 and not page["traces"]

    # As typed for curl, where the + reaches the server as a space.
    page = server.api.json("/api/traces?before=2026-03-30T16:05:00+02:00")
    assert page["range"]["before"] == 1774879500


@pytest.mark.parametrize("parameter, text, column, hint", [
    ("filter", "ok AND htp.url = x", 8, "http.url"),
    ("filter", "status = 500", 1, "http.status"),
    ("filter", "wp-admin", 1, 'http.url contains "wp-admin"'),
    ("filter", 'user = "é" duration == 1', 21, "write ="),
    ("filter", 'http.url = "open', 12, "closing"),
    ("filter", "http.url = 'single'", 12, "double quotes"),
    ("filter", "http.url =", 11, "value"),
    ("filter", 'http.url "x"', 10, "operator"),
    ("filter", "http.url > 3", 10, "contains"),
    ("filter", "duration contains 3", 10, ">="),
    ("filter", "duration > soon", 12, "250ms"),
    ("filter", "127.0.07", 1, "neither an address"),
    ("filter", "http.clientip = 1.2.3.0/33", 17, "neither an address"),
    ("filter", "http.clientip = 1.2.3.4, 1.2.3.45", 26, "put OR between"),
    ("filter", "http.url /cart", 10, "operator"),
    ("filter", "http.status 500", 13, "operator"),
    ("filter", "utm_source = mail", 1, 'http.url contains "utm_source="'),
    ("filter", "ok && fault", 4, "AND"),
    ("filter", "ok OR", 6, "condition"),
    ("filter", "ok (fault", 4, "never closed"),
    ("filter", "ok)", 3, "closes nothing"),
    ("filter", "finding = n+1", 11, "n-plus-one"),
    ("filter", 'service("api") { fault }', 1, "service graph"),
    ("filter", "rootcause.fault.service { first }", 1, "service graph"),
    ("filter", "(" * 33 + "ok" + ")" * 33, 33, "32 deep"),
    ("filter", "!" * 2000 + "ok", 33, "32 deep"),
    ("filter", "ok " * 101, 301, "100 conditions"),
    ("filter", "user = " + "a" * 5000, 4097, "4096 bytes"),
    ("filter", b"\xff\xfe = 1", 1, "\\xFF"),
    ("after", "03/04/2026", 1, "year first"),
    ("after", "2026-02-30", 1, "no such day"),
    ("before", "yesterday teatime", 11, "30 minutes ago"),
    ("before", "1 " * 100, 129, "128 bytes"),
    ("tz", "Mars/Olympus", 1, "Europe/Paris"),
    ("tz", "../zoneinfo/UTC", 1, "Europe/Paris"),
    ("time_limit", "1h", 1, "at most 5s"),
], ids=lambda value: str(value)[:24])
def test_bad_input_gets_its_position_and_a_hint(server, parameter, text, column, hint):
    for path in ("/api/traces", "/api/overview", "/api/flamegraph"):
        reply = server.api.get(path, **{parameter: text})
        assert reply.status == 400
        assert (reply.json()["parameter"], reply.json()["column"]) == (parameter, column)
        assert hint in reply.json()["message"]


def test_other_refusals(server):
    def refusal(path, **params):
        reply = server.api.get(path, **params)
        return reply.status, reply.json()["message"]

    assert "Swap" in refusal("/api/traces", after="now", before="yesterday")[1]
    assert "base_filter" in refusal("/api/flamegraph", base_filter="(")[1]
    assert refusal("/api/traces", cursor="abc")[0] == 400
    assert refusal("/api/traces", sort="memory") == (400, "Bad sort. Give start or duration.")
    assert refusal("/api/traces", limit=0)[0] == 400
    assert refusal("/api/traces/123")[0] == 400
    assert refusal("/api/traces/" + "f" * 32)[0] == 404
    assert refusal("/api/flamegraph", output="gif")[0] == 400
    assert refusal("/api/traces/values", key="duration")[0] == 400


def test_every_example_of_the_help_is_a_valid_filter(server):
    fields = {field["name"]: field for field in server.api.json("/api/traces/fields")["fields"]}
    assert fields["annotation.items"]["type"] == "number"
    assert {"http.url", "label.release", "annotation[plan name]"} <= set(fields)
    for field in fields.values():
        assert server.api.get("/api/traces", filter=field["example"], limit=1).status == 200, field


def test_values_for_completion(server):
    def values(**params):
        return {row["value"]: row["count"]
                for row in server.api.json("/api/traces/values", **params)["values"]}

    quiet = sum(t["vhost"] == "quiet.example" for t in TRACES)
    assert list(values(key="vhost").items()) == [("example.com", len(TRACES) - quiet),
                                                 ("quiet.example", quiet)]
    assert set(values(key="function", prefix="app\\")) == {"App\\Cart::total"}
    assert set(values(key="label.release")) == {"41", "42"}


def test_the_release_before_a_deploy_can_be_chosen(start_server):
    traces = [trace(start=START + index, labels={"release": "41" if index < 200 else "42"})
              for index in range(1400)]
    server = start_server("event", state_dir=plant(traces))
    assert server.api.json("/api/traces/values", key="label.release")["values"] == [
        {"value": "42", "count": 1200}, {"value": "41", "count": 200}]


def test_a_thinned_scatter_plot_keeps_the_outliers(start_server):
    crowd = with_fixed_ids(trace(start=START + index / 10, ms=50 + index % 7)
                           for index in range(4000))
    crowd[1234].update(duration_us=9 * US)
    crowd[2345].update(status=500)
    server = start_server("event", state_dir=plant(crowd))

    plot = server.api.json("/api/traces/scatter", limit=200)
    assert plot["sampled"] and plot["count"] == 4000 and 50 <= len(plot["points"]) <= 200
    assert [START + 123.4, 9000, 200, crowd[1234]["id"]] in plot["points"]
    assert crowd[2345]["id"] in [point[3] for point in plot["points"]]
    assert plot["points"][0][0] - plot["points"][-1][0] > 380
    assert len(server.api.json("/api/traces/scatter", limit=5000)["points"]) == 4000


def test_a_read_past_its_time_limit_says_so_and_a_search_can_go_on(start_server):
    stack = [frame(f"f{depth}", "deep.php", depth) for depth in range(150)]
    traces = [trace("/", event("span", stack, ms=1, kind=SLEEP, name="usleep"), start=START + index)
              for index in range(2500)]
    traces[0]["events"].append(event("sample", [frame("rare")], ms=5))
    server = start_server("event", state_dir=plant(traces))

    page = server.api.json("/api/traces", filter="function = rare", time_limit="1us")
    assert page["incomplete"] and page["next"] and not page["traces"]
    rest = server.api.json("/api/traces", filter="function = rare", cursor=page["next"])
    assert [found["id"] for found in rest["traces"]] == [traces[0]["id"]] and not rest["incomplete"]

    for path in ("/api/endpoints", "/api/flamegraph"):
        reply = server.api.get(path, filter="function = rare", time_limit="1us")
        assert reply.status == 503 and "shorter window" in reply.json()["message"]
