# SPDX-License-Identifier: Apache-2.0
"""The favourite queries, and their file in the state directory."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

GUARDED = 'café($s) when $s == "a+b & <c>"'


@pytest.fixture
def server(start_server):
    server = start_server("event")
    server.collector_pid()
    return server


def favourites(server):
    return server.api.json("/api/fav_get_all")


def test_they_are_sorted_and_outlast_httpd(server):
    assert server.api.json("/api/fav_enabled") == {"enabled": True}
    assert favourites(server) == []
    assert server.api.json("/api/fav_add", query="wpdb::query") == ["wpdb::query"]
    assert server.api.post("/api/fav_add", {"query": GUARDED}).json() == [GUARDED, "wpdb::query"]
    assert server.api.json("/api/fav_add", query="wpdb::query") == [GUARDED, "wpdb::query"]
    assert server.api.json("/api/fav_remove", query="absent") == [GUARDED, "wpdb::query"]
    assert server.api.json("/api/fav_remove", query="wpdb::query") == [GUARDED]
    server.restart_httpd()
    assert favourites(server) == [GUARDED]


def test_none_is_lost_to_a_race(server):
    names = [f"f{number:02}" for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: server.api.json("/api/fav_add", query=name), names))
    assert favourites(server) == names


def test_refusals(server):
    reply = server.api.get("/api/fav_add", query="f(")
    assert (reply.status, reply.json()["column"]) == (400, 3)
    assert server.api.get("/api/fav_remove").status == 400
    assert server.api.get("/api/fav_add", query="f",
                          headers={"Sec-Fetch-Site": "cross-site"}).status == 403
    assert favourites(server) == []

    full = {"version": 1, "queries": [f"f{number}" for number in range(500)]}
    (server.state_dir / "favourites.json").write_text(json.dumps(full))
    reply = server.api.get("/api/fav_add", query="one_more")
    assert reply.status == 409 and "500 favourites" in reply.json()["message"]


def test_a_file_edited_by_hand(server):
    path = server.state_dir / "favourites.json"
    path.write_bytes(b'\xef\xbb\xbf{"version": 1,\r\n "queries": ["b", "a", "b"]}\r\n')
    assert favourites(server) == ["a", "b"]

    for damaged in ('{"version": 1, "queries": ["a",', '{"version": 2, "queries": []}'):
        path.write_text(damaged)
        for route in ("/api/fav_get_all", "/api/fav_add?query=c"):
            reply = server.api.get(route)
            assert reply.status == 500 and "favourites.json" in reply.json()["message"]
        assert path.read_text() == damaged
