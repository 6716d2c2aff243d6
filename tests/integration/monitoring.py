# SPDX-License-Identifier: Apache-2.0
"""A client of the XProf routes, for the tests of monitors."""

import contextlib
import time

from harness import wait_until

PATCH = {}
OBSERVER = {"xprof.observer": 1}
JIT = {"opcache.jit": "tracing", "opcache.jit_buffer_size": "16M", "opcache.jit_hot_func": 1,
       "opcache.jit_hot_loop": 1, "opcache.jit_hot_return": 1}


class Monitor:
    """Starts a monitor. Use watching() to stop it too."""

    def __init__(self, server, query):
        self.api = server.api
        self.query = query
        reply = self.api.get("/api/mon_start", query=query)
        assert reply.status == 204, reply
        self.mfa = dict(zip(("mod", "fun", "arity"), self.entry()["mfa"]))

    def entry(self):
        """What mon_get_all says of it."""
        return next(entry for entry in self.api.json("/api/mon_get_all")
                    if entry["query"] == self.query)

    def stop(self):
        assert self.api.get("/api/mon_stop", **self.mfa).status == 204

    def data(self, **options):
        return self.api.json("/api/data", **self.mfa, **options)

    def samples(self, after=None, **options):
        """Every sample, once the second that holds that moment (or this one) has been closed."""
        moment = after or time.time()
        wait_until(lambda: self.data(last_ts=int(moment)), "the second to be closed")
        return self.data(**options)

    def total(self, key="count", after=None):
        return sum(sample.get(key, 0) for sample in self.samples(after))

    def capture(self, threshold=0, limit=100):
        reply = self.api.get("/api/capture", **self.mfa, threshold=threshold, limit=limit)
        assert reply.status == 202, reply
        return reply.json()["capture_id"]

    def captured(self, **options):
        return self.api.json("/api/capture_data", **self.mfa, **options)

    def calls(self):
        """The captured (args, res) pairs."""
        return [(item["args"], item["res"]) for item in self.captured()["items"]]


@contextlib.contextmanager
def watching(server, *queries, capture=False):
    """Gives a Monitor for each query, or the one alone."""
    with contextlib.ExitStack() as cleanup:
        monitors = []
        for query in queries:
            monitors.append(Monitor(server, query))
            cleanup.callback(monitors[-1].stop)
            if capture:
                monitors[-1].capture()
        yield monitors if len(monitors) > 1 else monitors[0]


def totals(monitors):
    """Each monitor's count, at the price of one wait."""
    now = time.time()
    return [monitor.total(after=now) for monitor in monitors]


def run(server, code, name="script.php", status=200, **params):
    """Writes a script and requests it. Returns the page."""
    server.write(name, "<?php " + code)
    reply = server.get("/" + name, **params)
    assert reply.status == status, reply
    return reply.text
