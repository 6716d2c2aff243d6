# SPDX-License-Identifier: Apache-2.0
"""How deploys are noticed, and their verdicts."""

import json
import shutil
import time

import pytest

from harness import EVENT_FPM, PREFORK, Client, scratch, wait_until, watching
from harness.watching import await_deploy, deploys, store_all, write


def releases(server, site="localhost"):
    store_all(server)
    return [server.api.json(f"/api/traces/{one['id']}")["labels"].get("release")
            for one in server.api.json("/api/traces", vhost=site)["traces"]][::-1]


@pytest.mark.both_stores
def test_a_switched_directory_names_the_release_and_so_does_a_rollback(start_server):
    clock, shop = watching.Clock(), watching.symlink_deploy()
    server = start_server(EVENT_FPM, env=clock.env, ini=watching.PROMPT_INI,
                          directives=shop.directives)
    # The return to 41 stands for a worker whose realpath cache is still old.
    for release in ("41", "42", "41", "42"):
        shop.begin(release)
        shop.visit(server, 1)
    wait_until(lambda: releases(server, shop.site) == ["41", "42", "41", "42"], "four releases")
    deploy = await_deploy(server)
    assert deploys(server) == [deploy]
    assert (deploy["name"], deploy["source"], deploy["vhost"]) == ("42", "directory", shop.site)
    assert len(server.api.json("/api/traces", filter="release = 42")["traces"]) == 2

    shop.begin("41")
    rolled_back = clock.now()
    for seconds in (200, 0):
        shop.visit(server, 1)
        store_all(server)
        clock.advance(seconds)
    assert await_deploy(server, name="41")["time"] == pytest.approx(rolled_back, abs=30)


def test_a_changed_label_is_a_deploy_across_a_full_restart(start_server):
    server = start_server(PREFORK, files={"a.php": "<?php"}, directives="XProfLabel release one")
    for name in ("one", "two"):
        server.configure(directives=f"XProfLabel release {name}")
        server.get("/a.php")
        store_all(server)
        server.restart_httpd()
    server.get("/a.php")
    deploy = await_deploy(server)
    assert (deploy["name"], deploy["source"], deploy["vhost"]) == ("two", "label", None)
    server.restart_httpd()
    assert [one["id"] for one in deploys(server)] == [deploy["id"]]


HEADERS = {
    "plain": "<?php\n/*\nPlugin Name: Shop\nVersion: {}\n*/",
    "docblock": "<?php\n/**\n * Plugin Name:   Shop\n * Requires Version: 9\n * Version:  {} \n */",
    "Windows": "\ufeff<?php\r\n/*\r\nplugin name: Shop\r\nversion: {}\r\n*/",
    "old Mac": "<?php /* Plugin Name: Shop\rVersion: {} */",
}


def test_changes_to_wordpress_are_named_with_their_versions(start_server):
    clock, root = watching.Clock(), scratch.new_directory("wp")
    plugins = root / "wp-content/plugins"

    def core(version):
        write(root / "wp-includes/version.php",
              f"<?php\n/** @global string $wp_version */\n$wp_version = '{version}';")

    def theme(version):
        write(root / "wp-content/themes/dark/style.css", f"/*\nTheme Name: D\nVersion: {version}*/")

    def plugin(version, style="plain"):
        write(plugins / "shop/index.php", "<?php // Silence is golden.")
        write(plugins / "shop/main.php", HEADERS[style].format(version))

    def check():
        server.get("/index.php", headers={"Host": "blog"})
        store_all(server)
        clock.advance(11)

    def described(change, *arguments):
        count = len(deploys(server))
        change(*arguments)
        wait_until(lambda: check() or len(deploys(server)) > count, "a deploy", interval=0.3)
        return deploys(server)[0]["description"]

    write(root / "index.php", "<?php require 'wp-includes/load.php';")
    write(root / "wp-includes/load.php", "<?php usleep(30000);")
    core("6.1"), theme("1.0"), plugin("1.0")
    server = start_server(EVENT_FPM, env=clock.env, directives=watching.vhost("blog", root))
    wait_until(lambda: check() or (server.state_dir / "watch/wordpress").exists(), "a first look")

    assert described(core, "6.2") == "WordPress was updated from 6.1 to 6.2"
    assert described(theme, "2.0") == "dark was updated from 1.0 to 2.0"
    for number, style in enumerate(list(HEADERS)[1:]):
        assert described(plugin, f"1.{number + 1}", style) == \
            f"shop was updated from 1.{number} to 1.{number + 1}"
    assert described(shutil.rmtree, plugins / "shop") == "shop was removed"
    check()
    assert releases(server, "blog")[-1] == "shop removed"


SITES = "".join(f"<VirtualHost *>\nServerName {name}\n</VirtualHost>\n" for name in "AB") + \
    "<Location /a>\nSetHandler xprof-api\nXProfSites a\nRequire local\n</Location>\n"


@pytest.fixture(scope="module")
def hosting(start_module_server):
    return start_module_server(EVENT_FPM, files={"a.php": "<?php"}, directives=SITES)


def test_a_post_marks_a_deploy_however_it_is_sent(hosting):
    hour_ago = int(time.time()) - 3600
    replies = [
        hosting.api.post("/api/deploys", name="by query", time=hour_ago),
        hosting.api.post("/api/deploys", json.dumps({"name": "by JSON", "time": hour_ago + 1}),
                         headers={"Content-Type": "application/json"}),
        hosting.api.post("/api/deploys", {"name": " <b>é</b>\n", "vhost": "b"}),
        Client(hosting.port, "/a").post("/api/deploys", name="by its owner")]
    assert [reply.status for reply in replies] == [201] * 4
    assert [(one["name"], one["vhost"], one["source"]) for one in deploys(hosting)] == [
        ("by its owner", "A", "api"), ("<b>é</b>", "B", "api"), ("by JSON", None, "api"),
        ("by query", None, "api")]
    assert deploys(hosting)[-1]["time"] == hour_ago
    assert len(hosting.api.json("/api/deploys", after="10 minutes ago", vhost="A")["deploys"]) == 1

    hosting.get("/a.php", headers={"Host": "b"})
    assert wait_until(lambda: releases(hosting, "B"), "the trace") == ["<b>é</b>"]
    verdict = hosting.api.json(f"/api/deploys/{replies[2].json()['id']}")
    assert (verdict["verdict"], verdict["changes"]) == ("too-little-traffic", [])


def test_a_flood_of_deploys_pushes_out_only_its_own_sites(start_server):
    server = start_server(PREFORK, directives=SITES)
    server.api.post("/api/deploys", name="the neighbour's", vhost="b")
    for number in range(305):
        assert Client(server.port, "/a").post("/api/deploys", name=number).status == 201

    def names():
        return {one["name"] for one in server.api.json("/api/deploys", limit=1000)["deploys"]}

    wait_until(lambda: names() == {"the neighbour's", *map(str, range(6, 305))}, "the oldest to go")


@pytest.mark.parametrize("prefix, params, words", [
    ("/xprof", {}, "name"), ("/xprof", {"name": " "}, "one line"),
    ("/xprof", {"name": "x" * 121}, "120 bytes"), ("/xprof", {"name": "a\nb"}, "one line"),
    ("/xprof", {"name": "x", "vhost": "c"}, "ServerName"),
    ("/a", {"name": "x", "vhost": "B"}, "ServerName"),
    ("/xprof", {"name": "x", "time": "soon"}, "Bad time"),
    ("/xprof", {"name": "x", "time": int(time.time()) + 86400}, "last 30 days")])
def test_a_bad_post_marks_nothing(hosting, prefix, params, words):
    before = len(deploys(hosting))
    reply = Client(hosting.port, prefix).post("/api/deploys", **params)
    assert reply.status == 400 and words in reply.json()["message"]
    assert len(deploys(hosting)) == before


def page(body):
    return f"<?php\nfunction work() {{\n{body}\n}}\nwork();"


N_PLUS_ONE = "$db = new PDO('sqlite::memory:'); $db->exec('CREATE TABLE t (a)');" \
             "for ($i = 0; $i < 40; $i++) $db->query(\"SELECT a FROM t WHERE a = $i\");"
STEADY = "usleep(200000);"
# Each page before and after the deploy, and the change that it must show.
CHANGES = {
    "slower": ("usleep(100000);", "usleep(400000);"),
    "faster": ("usleep(400000);", "usleep(100000);"),
    "failing": (STEADY, "http_response_code(500);"),
    "recovered": ("http_response_code(500);", STEADY),
    "new-error": (STEADY, STEADY + "trigger_error('fresh', E_USER_DEPRECATED);"),
    "vanished-error": (STEADY + "trigger_error('stale');", STEADY),
    "new-finding": (STEADY, STEADY + N_PLUS_ONE),
    "moved": (STEADY + "trigger_error('same');", "\n\n" + STEADY + "trigger_error('same');"),
}


@pytest.mark.both_stores
def test_a_verdict_lists_each_planted_change_and_is_kept(start_server):
    clock = watching.Clock()
    server = start_server(EVENT_FPM, workers=12, env=clock.env, ini=watching.PROMPT_INI)
    paths = [f"/{name}.php" for name in CHANGES]
    for side in (0, 1):
        for name, bodies in CHANGES.items():
            server.write(f"{name}.php", page(bodies[side]))
        if side:
            path = f"/api/deploys/{server.api.post('/api/deploys', name='v2').json()['id']}"
        server.load(paths, 16 * len(paths), concurrency=12)
        store_all(server)
    wait_until(lambda: server.api.json(path)["requests"] == 16 * len(paths), "every trace")

    deploy = server.api.json(path)
    found = {(change["kind"], change["endpoint"]): change for change in deploy["changes"]}
    assert {(name, f"GET /{name}.php") for name in CHANGES if name != "moved"} <= set(found)
    assert [key for key in found if key[1] == "GET /moved.php" and "error" in key[0]] == []
    assert (deploy["verdict"], deploy["judged"]) == ("worse", len(CHANGES))
    for name in ("slower", "faster", "new-error", "new-finding"):
        cause = found[name, f"GET /{name}.php"]["cause"]
        assert (cause["function"], cause["line"]) == ("work", 3)
    assert (found["failing", "GET /failing.php"]["before"],
            found["failing", "GET /failing.php"]["after"]) == (0, 1)

    clock.advance(86400 + 200)
    assert await_deploy(server, is_final=True)["message"] == deploy["message"]
    server.restart_httpd()
    assert wait_until(lambda: server.api.get(path).json().get("changes"), "the kept verdict")


def test_a_changed_mix_of_pages_is_no_change(start_server):
    clock = watching.Clock()
    server = start_server(EVENT_FPM, workers=12, env=clock.env, files={
        "quick.php": "<?php usleep(150000);", "slow.php": "<?php usleep(450000);"})

    def play(slices, quick, slow):
        paths = ["/quick.php"] * quick + ["/slow.php"] * slow
        clock.play(slices, lambda: server.load(paths, 12, concurrency=12), server)

    play(watching.HISTORY_SLICES, 10, 2)
    deploy = server.api.post("/api/deploys", name="v2").json()
    play(watching.TROUBLE_SLICES, 2, 10)
    watching.await_look(server)
    verdict = server.api.json(f"/api/deploys/{deploy['id']}")
    assert (verdict["verdict"], verdict["judged"]) == ("unchanged", 2)
    assert watching.incidents(server) == []


@pytest.mark.parametrize("content", [b"", b"not zstd", b"\x28\xb5\x2f\xfd\x00"])
def test_damaged_files_cost_only_what_they_held(start_server, content):
    server = start_server(EVENT_FPM, files={"a.php": "<?php"})
    assert server.api.post("/api/deploys", name="old").status == 201
    server.stop_httpd()
    for name in ("records", "baselines", "releases", "wordpress"):
        (server.state_dir / "watch" / name).write_bytes(content)
    server.start_httpd()
    assert server.api.post("/api/deploys", name="new").status == 201
    assert [one["name"] for one in deploys(server)] == ["new"]
    assert (server.state_dir / "watch/records.damaged").read_bytes() == content
