# SPDX-License-Identifier: Apache-2.0
"""Servers that share an OpenSearch cluster, for the tests of a fleet."""

import contextlib
import http.server
import threading
import time
import uuid

from harness import EVENT_FPM, opensearch, wait_until

DAY = 86400
PAGE = """<?php function work_{name}() {{ usleep(($_GET['ms'] ?? 0) * 1000); }}
          work_{name}(); echo $_SERVER['XPROF_TRACE_ID'];"""


def new_prefix():
    return f"t{uuid.uuid4().hex[:12]}"


def member(start_server, name, store, stack=EVENT_FPM, more="", **options):
    return start_server(stack, files={"a.php": PAGE.format(name=name)}, workers=2, **options,
                        directives=f"XProfStore {store}\nXProfLabel host {name}\n{more}")


def health(server):
    return server.api.json("/api/health")


def await_problem(server, words):
    return wait_until(lambda: next((text for text in health(server)["problems"] if words in text),
                                   None), f"a problem that says {words}")


def avoid_midnight():
    """For a test of today's index."""
    wait_until(lambda: time.time() % DAY < DAY - 45, "midnight to pass")


def day(days_ago):
    """The end of the name of that day's index."""
    return time.strftime("%Y.%m.%d", time.gmtime(time.time() - days_ago * DAY))


def indexes(cluster, pattern):
    """Each index's row of _cat/indices, by its name."""
    return {row["index"]: row for row in cluster.json(f"/_cat/indices/{pattern}", format="json")}


@contextlib.contextmanager
def proxy(cluster, refusal):
    """Yields its URL. refusal(path, body) gives a status and a body, or None to pass it on."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = refusal(self.path, body)
            if not answer:
                reply = cluster.request(self.command, self.path, body=body, headers=opensearch.JSON)
                answer = reply.status, reply.body
            with contextlib.suppress(ConnectionError):  # The server under test may have stopped.
                self.send_response(answer[0])
                self.end_headers()
                self.wfile.write(answer[1])

        do_GET = do_PUT = do_POST = do_DELETE = serve

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
