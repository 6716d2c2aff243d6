# SPDX-License-Identifier: Apache-2.0
"""What a release stored while it served real requests, and what its API then replied.

Every later release must give the same replies from the same files. To add a release's fixture:

    export XPROF_BUILD=ITS_BUILD PYTHONPATH=tests
    /usr/bin/python3 tests/integration/release_fixture.py VERSION
"""

import gzip
import json
import sys
import threading
import time

from harness import ROOT, Server, scratch
from planted_traces import await_ids

DIRECTORY = ROOT / "tests/fixtures"
RETENTION = "XProfRetention 1G 3650d\n"
PAGES = {"other.txt": "text", "busy.php": """<?php
function spin() { for ($end = hrtime(true) + 1e9; hrtime(true) < $end;) md5('x'); }
spin();
""", "index.php": """<?php
function load($db) { for ($i = 0; $i < 12; $i++) $db->query("SELECT a FROM t WHERE a = $i"); }
$db = new PDO('sqlite::memory:', options: [PDO::ATTR_ERRMODE => PDO::ERRMODE_SILENT]);
$db->exec('CREATE TABLE t (a)');
load($db);
$db->prepare('SELECT a FROM t WHERE a > ?')->execute([1]);
$db->query('SELECT * FROM missing');
file_get_contents("http://127.0.0.1:$_SERVER[SERVER_PORT]/other.txt");
usleep(30000);
for ($i = 0; $i < 3; $i++) echo $undefined;
if (isset($_GET['fail'])) throw new RuntimeException('Out of stock');
"""}


def reply_of(server, path):
    reply = server.api.get(path)
    assert reply.status == 200, reply
    return reply.json() if reply.headers.get_content_type() == "application/json" else reply.text


def without_new_fields(new, old):
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_new_fields(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_new_fields, new, old))
    return new


def check_replies(server, replies):
    for path, old in replies.items():
        assert without_new_fields(reply_of(server, path), old) == old, path


def record(server):
    """Returns {path: reply}."""
    start = int(time.time())
    busy = threading.Thread(target=server.get, args=["/busy.php"])
    busy.start()
    server.api.get("/prof", duration=1, event="wall")
    busy.join()
    server.get("/index.php?p=1")
    server.get("/index.php?fail=1")
    ids = await_ids(server, 3, "php")
    time.sleep(3)
    result, = server.api.json("/prof/results")["results"]
    window = f"after={start}&before={int(time.time())}"
    paths = [f"/api/traces?{window}", f"/api/overview?{window}",
             f"/api/flamegraph?{window}&output=collapsed",
             *(f"/api/traces/{one}{part}" for one in ids for part in ("", "/profile?output=json")),
             *(f"/prof/results/{result['name']}.{form}" for form in ("json", "collapsed"))]
    return {path: reply_of(server, path) for path in paths}


def write(directory):
    with Server(files=PAGES, directives=RETENTION + "XProfTrace On") as server:
        replies = json.dumps(record(server)).encode()
        server.stop_httpd()
        files = {path.relative_to(server.state_dir): path.read_bytes()
                 for pattern in ("traces.db", "*/*.xprof")
                 for path in server.state_dir.glob(pattern)}
    for name, content in {"replies.json": replies, **files}.items():
        path = directory / f"{name}.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    scratch.create()
    try:
        write(DIRECTORY / f"state-{sys.argv[1]}")
    finally:
        scratch.remove(scratch.path())
