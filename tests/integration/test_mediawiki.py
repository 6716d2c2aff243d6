# SPDX-License-Identifier: Apache-2.0
"""An investigation on a second real application, Debian's MediaWiki, on SQLite."""

import pytest

import harness
from harness import php
from planted_traces import await_ids, check_links, collapsed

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
}
$wgHooks['BeforePageDisplay'][] = 'slowpoke_hook';
"""


@pytest.fixture(scope="module")
def wiki(start_module_server):
    php.require("pdo_sqlite", "mod_php")
    site = harness.MediaWiki("require __DIR__ . '/extensions/Slowpoke/Slowpoke.php';")
    extension = site.home / "extensions/Slowpoke/Slowpoke.php"
    extension.parent.mkdir(parents=True)
    extension.write_text(EXTENSION)
    server = start_module_server(harness.PREFORK, **site.options)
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
        "GET /index.php/{slug}": 2, "GET /index.php?title=*": 3,
        "GET /index.php?title=*&action=history": 2, "GET /index.php/Special:{slug}": 2,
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
    check_links(wiki, overview)
