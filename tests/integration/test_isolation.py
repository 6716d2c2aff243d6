# SPDX-License-Identifier: Apache-2.0
"""Either half alone leaves the site as it was, and the web user gains nothing from the profiler."""

import os
import shutil
import stat
from pathlib import Path

import pytest

import harness
from harness import php, scratch, wait_until
from harness.build import IS_ROOT, WEB_USER

SITE = {
    "page.php": "<?php header('X-Own: 1'); setcookie('a', 'b'); echo md5('page');",
    "broken.php": "<?php throw new Exception('no');",
    "style.css": "p { margin: 0 }",
}
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root, to run workers as another user")


def appearance(server):
    """All that a visitor sees of the site, but for what differs between any two servers."""
    replies = [server.get(path) for path in ("/page.php", "/broken.php", "/style.css", "/absent")]
    return [(reply.status, reply.body, [pair for pair in reply.headers.items()
                                        if pair[0] not in ("Date", "ETag", "Last-Modified")])
            for reply in replies]


@pytest.fixture(scope="module")
def bare_appearance(start_module_server, stack):
    server = start_module_server(stack, files=SITE, module=False, probe=False)
    seen = appearance(server)
    server.close()
    assert [status for status, _, _ in seen] == [200, 500, 200, 404]
    return seen


def test_the_probe_without_the_module_changes_nothing(start_server, stack, bare_appearance):
    server = start_server(stack, files=SITE, module=False)
    assert appearance(server) == bare_appearance
    assert server.segment() is None


def test_the_module_without_the_probe_changes_nothing(start_server, stack, bare_appearance):
    server = start_server(stack, files=SITE, probe=False)
    assert appearance(server) == bare_appearance
    assert server.api.json("/api/health")["probes"] == []


def test_both_together_change_nothing_and_find_each_other(start_server, stack, bare_appearance):
    server = start_server(stack, files={**SITE, "who.php": "<?= PHP_SAPI, ' ', PHP_VERSION;"})
    assert appearance(server) == bare_appearance
    server.collector_pid()
    health = server.api.json("/api/health")
    assert [f"{probe['sapi']} {probe['php_version']}" for probe in health["probes"]] == [
        server.get("/who.php").text]
    assert (health["server"]["mpm"], health["server"]["pid"]) == (server.mpm, server.httpd.pid)
    assert health["problems"] == []


def test_the_profilers_own_requests_are_not_traced(start_server):
    server = start_server(files=SITE, directives="XProfSlow 1us")
    assert [server.api.get(path).status for path in ("/", "/api/health", "/no")] == [200, 200, 404]
    server.get("/page.php")
    wait_until(lambda: server.api.json("/api/traces")["traces"], "the first trace")
    server.get("/style.css")

    def urls():
        return [trace["url"] for trace in server.api.json("/api/traces")["traces"]]

    wait_until(lambda: len(urls()) > 1, "the second trace")
    assert urls() == [server.url("/style.css"), server.url("/page.php")]


def test_the_probe_is_silent_on_the_command_line():
    result = php.run_php("<?php var_export(extension_loaded('xprof'));")
    assert (result.returncode, result.stdout, result.stderr) == (0, "true", "")


def test_two_servers_with_different_state_directories_never_meet(start_server):
    used, unused = (start_server(harness.EVENT_FPM, files=SITE) for _ in range(2))
    used.get("/page.php")
    assert used.api.json("/api/health")["probes"]
    assert unused.api.json("/api/health")["probes"] == []
    assert not used.segment().samefile(unused.segment())


def test_a_second_server_on_one_state_directory_serves_its_site_and_says_why(start_server):
    first = start_server(harness.EVENT_FPM, files=SITE)
    second = start_server(harness.EVENT_FPM, files=SITE, state_dir=first.state_dir)
    assert appearance(second) == appearance(first)
    reply = second.api.get("/api/health")
    assert reply.status == 503 and "XProfStateDir" in reply.json()["message"]
    second.close()
    assert first.api.json("/api/health")["probes"] and (first.state_dir / "probe.sock").exists()


def test_the_data_is_closed_to_other_users(start_server):
    server = start_server(files=SITE)
    server.get("/page.php")
    server.collector_pid()
    assert stat.S_IMODE(server.segment().stat().st_mode) == 0o600
    assert stat.S_IMODE(server.state_dir.stat().st_mode) == 0o710
    assert server.api.get("/api/fav_add", query="saved").status == 200
    wait_until(lambda: server.api.json("/api/traces")["traces"], "the trace")
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in server.state_dir.iterdir()
            if path.stat().st_mode & 0o077} == {"probe.sock": 0o660}
    server.stop_httpd()
    owners = {path.lstat().st_uid for path in [server.state_dir, *server.state_dir.rglob("*")]}
    assert owners == {WEB_USER.pw_uid}


@needs_root
def test_no_worker_or_collector_is_root_or_dumpable(start_server):
    php.require("mod_php")
    server = start_server(files=SITE)
    assert server.api.get("/api/mon_start", query="md5").status == 204
    assert server.api.get("/prof", duration=60).status == 202
    server.load("/page.php", count=8)
    for pid in [server.collector_pid(), *server.worker_pids()]:
        status = Path(f"/proc/{pid}/status")
        wait_until(lambda: "Uid:" + f"\t{WEB_USER.pw_uid}" * 4 in status.read_text(), "the user")
        # The kernel gives a process's files in /proc to root while it is not dumpable.
        assert Path(f"/proc/{pid}/mem").stat().st_uid == 0


@needs_root
def test_root_follows_no_link_in_the_state_directory(start_server):
    server = start_server(files=SITE)
    server.get("/page.php")
    server.collector_pid()
    server.stop_httpd()
    target = scratch.new_directory("roots-own")
    (target / "file").write_text("root's")
    for path in list(server.state_dir.iterdir()):
        was_directory = path.is_dir()
        (shutil.rmtree if was_directory else os.unlink)(path)
        path.symlink_to(target if was_directory else target / "file")
        os.lchown(path, WEB_USER.pw_uid, WEB_USER.pw_gid)

    server.start_httpd()
    server.graceful()
    assert server.get("/page.php").status == 200
    server.stop_httpd()
    assert [(path.name, path.stat().st_uid) for path in target.iterdir()] == [("file", 0)]
    assert (target.stat().st_uid, (target / "file").read_text()) == (0, "root's")


@needs_root
@pytest.mark.parametrize("kind", ["link", "in use"])
def test_a_wrong_state_directory_is_not_given_to_the_web_user(start_server, kind):
    target = state_dir = scratch.new_directory("roots-own")
    if kind == "link":
        state_dir = scratch.new_directory("links") / "state"
        state_dir.symlink_to(target)
    else:
        (target / "file").write_text("root's")
    server = start_server(files=SITE, state_dir=state_dir)
    assert server.get("/page.php").status == 200
    assert target.stat().st_uid == 0
    assert "XProfStateDir" in " ".join(server.api.json("/api/health")["problems"])
