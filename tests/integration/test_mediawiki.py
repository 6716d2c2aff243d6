# SPDX-License-Identifier: Apache-2.0
"""An investigation on a second real application, Debian's MediaWiki, on SQLite."""

import pytest

import harness
from harness import php
from monitoring import JIT
from planted_traces import await_ids, check_links, collapsed
from recording import SHOW_ID, trace_of

EXTENSION = """<?php
function slowpoke_count_pages() {
    $db = wfGetDB(DB_REPLICA);
    for ($id = 1; $id <= 40; $id++) {
        $db->selectField('page', 'page_len', ['page_id' => $id], __METHOD__);
    }
}
function slowpoke_hook() {
    if (isset($_GET['slow'])) {
        slowpoke_count_pages();
        usleep(60000);
    }
    if (isset($_GET['fail'])) {
        throw new RuntimeException('slowpoke failed');
    }
}
$wgHooks['BeforePageDisplay'][] = 'slowpoke_hook';
"""


@pytest.fixture(scope="module", params=[{}, JIT], ids=["no-jit", "jit"])
def wiki(start_module_server, request):
    php.require("pdo_sqlite", "mod_php")
    site = harness.MediaWiki("require __DIR__ . '/extensions/Slowpoke/Slowpoke.php';")
    extension = site.home / "extensions/Slowpoke/Slowpoke.php"
    extension.parent.mkdir(parents=True)
    extension.write_text(EXTENSION)
    server = start_module_server(harness.PREFORK, **{
        **site.options, "ini": {**site.options["ini"], **request.param}, "workers": 1,
        "directives": site.options.get("directives", "") + "\n" + SHOW_ID})
    assert server.get("/index.php?title=Main_Page").status == 200
    return server


def test_the_overview_explains_a_wiki(wiki):
    paths = ["/index.php/Main_Page", "/index.php?title=Main_Page&slow=1",
             "/index.php?title=Main_Page&action=history", "/index.php/Special:RecentChanges",
             "/api.php?action=query&meta=siteinfo&format=json"]
    assert {reply.status for reply in wiki.load(paths, 10, concurrency=1)} == {200}
    await_ids(wiki, 11)
    overview = wiki.api.json("/api/overview", limit=100)

    assert {row["endpoint"]: row["count"] for row in overview["endpoints"]} == {
        "GET action=view": 5, "GET action=history": 2, "GET Special:RecentChanges": 2,
        "GET /api.php?action=query&meta=siteinfo": 2}

    planted = {row["kind"]: row for row in overview["findings"] if row["component"] == "Slowpoke"}
    assert (planted["n-plus-one"]["line"], planted["n-plus-one"]["count"]) == (5, 80)
    assert planted["n-plus-one"]["subject"] == \
        'SELECT page_len FROM "page" WHERE page_id = ? LIMIT ?'
    assert (planted["sleep"]["function"], planted["sleep"]["line"]) == ("slowpoke_hook", 11)

    # A query is charged to the code that asked for it, never to the database layer.
    assert not [row for row in overview["statements"] if "/rdbms/" in row["file"]]
    kinds = {row["name"]: row["kind"] for row in overview["components"]}
    assert (kinds["application"], kinds["Slowpoke"]) == ("core", "plugin")
    assert any("MediaWiki::run" in stack and stack.endswith("slowpoke_hook;usleep")
               for stack in collapsed(wiki))
    row, = [row for row in overview["hooks"] if row["function"] == "slowpoke_hook"]
    assert (row["name"], row["component"]) == ("BeforePageDisplay", "Slowpoke")
    assert row["time_ms"] >= 110
    check_links(wiki, overview)


def test_a_wikis_exception_is_listed(wiki):
    trace = trace_of(wiki, wiki.get("/index.php?title=Main_Page&fail=1"))
    error, = [error for error in trace["errors"] if error["class"]]
    assert (trace["status"], trace["endpoint"]) == (500, "GET action=view")
    assert (error["message"], error["line"], error["component"]) == (
        "RuntimeException: slowpoke failed", 14, "Slowpoke")


def test_a_client_cannot_invent_a_wikis_endpoints(wiki):
    for query in ("title=Special:Invented", "title=Main_Page&action=invented",
                  "title=Special:Userlogin/invented", "title=Special:Watchlist/invented"):
        trace = trace_of(wiki, wiki.get(f"/index.php?{query}"))
        assert "invented" not in trace["endpoint"].lower()
