# SPDX-License-Identifier: Apache-2.0
"""What the tests of recording share."""

import contextlib
import json
import os
from urllib.parse import quote, unquote

from harness import timing, wait_until

SHOW_ID = 'Header always set X-Trace "%{XPROF_TRACE_ID}e" env=XPROF_TRACE_ID\n'
PERIOD_MS = 5


def trace_by_id(server, trace_id):
    def stored():
        reply = server.api.get(f"/api/traces/{trace_id}")
        return reply.status == 200 and reply.json()

    return wait_until(stored, f"trace {trace_id}")


def trace_of(server, reply):
    """The server needs SHOW_ID among its directives."""
    assert reply.headers["X-Trace"], reply
    return trace_by_id(server, reply.headers["X-Trace"])


def search(server, term):
    return server.api.json("/api/traces", filter=f'http.url contains "{term}"')["traces"]


def inflight(server):
    return server.api.json("/api/inflight")["requests"]


def trace_by_url(server, term):
    """The one trace whose URL holds the term."""
    found, = wait_until(lambda: search(server, term), f"a trace of {term}")
    return trace_by_id(server, found["id"])


def run(server, code, name=None, **options):
    """Serves PHP code, and returns its reply and its trace."""
    name = name or f"script-{abs(hash(code))}.php"
    path = server.docroot / name
    if not path.exists() or path.read_text() != f"<?php {code}":
        server.write(name, f"<?php {code}")
    reply = server.request("POST" if "body" in options else "GET", f"/{name}", **options)
    return reply, trace_of(server, reply)


def assert_nowhere(server, trace, secrets):
    """Traces are compressed in the store, but all that it holds has passed through the segment."""
    places = {path.name: path.read_bytes()
              for path in [server.segment(), *server.state_dir.rglob("*")] if path.is_file()}
    places["the reply"] = json.dumps(trace).encode()
    written = trace["endpoint" if trace["origin"] == "job" else "method"]
    assert written.encode() + b"\0" in places[server.segment().name]
    for secret in secrets:
        for spelling in {secret, quote(secret), unquote(secret)}:
            assert not [(spelling, name) for name, data in places.items()
                        if spelling.encode() in data]


def timeline(server, trace):
    """The samples as (start_ms, duration_ms, names of the stack)."""
    profile = server.api.json(f"/api/traces/{trace['id']}/profile", output="json")
    nodes, samples = profile["nodes"], profile["timeline"] or {}
    stacks = [[]]
    for parent, frame in list(zip(nodes["parent"], nodes["frame"]))[1:]:
        stacks.append([*stacks[parent], profile["frames"][frame]["name"]])
    columns = (samples.get(name, []) for name in ("offset_ns", "value", "node"))
    return [(start / 1e6, value / 1e6, stacks[node]) for start, value, node in zip(*columns)]


def time_in(samples, *names):
    """Milliseconds sampled with all of these frames on the stack."""
    return sum(duration for _, duration, stack in samples if set(names) <= set(stack))


def assert_close(measured_ms, true_ms):
    """Within 10% or two samples."""
    tolerance_ms = max(true_ms / 10, 2 * PERIOD_MS)
    with timing():
        assert abs(measured_ms - true_ms) <= tolerance_ms, (measured_ms, true_ms)


def cuts(trace):
    return {cut["what"]: cut["count"] for cut in trace["cut"]}


def dropped(server):
    return {name: count for name, count in server.api.json("/api/health")["dropped"].items()
            if count}


@contextlib.contextmanager
def silent_pipe(server):
    """The path of a named pipe whose reader is blocked until the block ends."""
    path = server.dir / "tmp" / "silent-pipe"
    os.mkfifo(path)
    path.chmod(0o644)
    with open(path, "r+b", buffering=0):
        yield path
        path.unlink()
