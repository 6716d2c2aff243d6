# SPDX-License-Identifier: Apache-2.0
"""Traces of known content, put into a store without serving a request (see plant_traces.c)."""

import itertools
import json
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

from harness import BUILD, Server, opensearch, scratch, wait_until
from harness.build import give_to_httpd

US = 1_000_000
HOUR = 3600
ROOT = "/srv/site"
MAIN = ["index.php", f"{ROOT}/index.php", 17]
SLEEP, SESSION_LOCK, LOCK, CACHE = 1, 2, 3, 7
STRING, NUMBER, BOOLEAN = 0, 1, 2

_serials = itertools.count(1)


def hours_ago(hours):
    """The Unix time at which that whole hour began."""
    return (int(time.time()) // HOUR - hours) * HOUR


def frame(name, file="", line=0):
    return [name, f"{ROOT}/{file}" if file else "", line]


def event(what, stack=(), at_ms=0, ms=0, **fields):
    return {"event": what, "stack": [MAIN, *stack], "start_us": round(at_ms * 1000),
            "duration_us": round(ms * 1000), **fields}


def trace(url="/", *events, start=None, ms=50, **fields):
    """start is in Unix seconds. Further fields are those that plant_traces.c reads."""
    serial = next(_serials)
    start = hours_ago(1) + serial / 1000 if start is None else start
    return {
        "id": f"{serial:032x}", "start_us": round(start * US), "duration_us": round(ms * 1000),
        "method": "GET", "url": url if "://" in url else f"https://example.com{url}",
        "status": 200, "client_ip": "192.0.2.1", "host": "web1", "vhost": "example.com",
        "sapi": "fpm-fcgi", "script": f"{ROOT}/index.php",
        "get": dict(parse_qsl(urlsplit(url).query, keep_blank_values=True)),
        "events": list(events), **fields}


def job(name, *events, start=None, ms=50, **fields):
    """One job of a worker."""
    return {**trace("/", *events, start=start, ms=ms), "url": name, "endpoint": name, "origin": 1,
            "method": "JOB", "status": 0, "client_ip": "", "vhost": "", "sapi": "cli", **fields}


def with_fixed_ids(traces):
    """OpenSearch is sampled by a hash of the id, and trace()'s ids depend on what ran before."""
    return [{**one, "id": f"{number:032x}"} for number, one in enumerate(traces, 1)]


def plant(traces, state_dir=None, max_bytes=1 << 30, directives=""):
    """Returns the state directory, which no server may be using.

    directives are for the server that sends what is left in the outbox.
    """
    state_dir = state_dir or scratch.new_directory("planted")
    cluster = opensearch.under_test
    store = cluster.arguments(state_dir) if cluster else []
    subprocess.run([BUILD / "tests/integration/plant_traces", state_dir, str(max_bytes),
                    str(round(time.time() * US)), *store],
                   input="".join(json.dumps(one) + "\n" for one in traces), text=True, check=True)
    give_to_httpd(state_dir)
    if cluster:
        with Server("event", state_dir=state_dir, directives=directives):
            cluster.await_outbox(state_dir)
    return state_dir


def search(server, filter=None, **params):
    """Every matching summary, page after page."""
    found, cursor = [], None
    while True:
        page = server.api.json("/api/traces", filter=filter, cursor=cursor, **params)
        found += page["traces"]
        if not (cursor := page["next"]):
            return found


def await_ids(server, count, filter=None):
    """The sorted ids of all traces, once there are that many.

    While shards start or an outage ends, any search may be refused, even after one has succeeded.
    """
    def all_ids():
        ids, cursor = [], None
        while (reply := server.api.get("/api/traces", filter=filter, cursor=cursor)).status != 503:
            assert reply.status == 200, reply
            page = reply.json()
            ids += [found["id"] for found in page["traces"]]
            if not (cursor := page["next"]):
                return len(ids) >= count and sorted(ids)
        return None

    return wait_until(all_ids, f"{count} traces")


def collapsed(server, path="/api/flamegraph", **params):
    """{stack: samples}"""
    reply = server.api.get(path, output="collapsed", **params)
    assert reply.status == 200, reply
    return {stack: int(count) for stack, _, count in
            (line.rpartition(" ") for line in reply.text.splitlines())}


def check_links(server, overview):
    """Each number of an overview must be the number of traces that its filter finds."""
    def count(expression):
        return len(search(server, expression, **overview["range"]))

    for row in (overview["totals"], *overview["endpoints"]):
        assert count(row["filter"]) == row["count"], row
        assert count(row["errors_filter"]) == row["errors"], row
    for name in ("findings", "statements", "remote_hosts", "calls", "errors", "components",
                 "hooks"):
        for row in overview[name]:
            ids = [found["id"] for found in search(server, row["filter"], **overview["range"])]
            assert len(ids) == row["traces"] and row["example"] in ids, row
