# SPDX-License-Identifier: Apache-2.0
"""Sites that go wrong in planted ways, a clock that a test moves, and receivers of alerts."""

import contextlib
import dataclasses
import http.server
import json
import os
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from . import build, opensearch, scratch
from .process import wait_until

SLICE = 10  # The seconds in which the detector gathers evidence.
HISTORY_SLICES = 8
TROUBLE_SLICES = 7


class Clock:
    """The wall clock of the servers that are given its env."""

    def __init__(self):
        directory = scratch.new_directory("clock")
        library = build.compile_library(build.ROOT / "tests/integration/shifted_clock.c",
                                        directory / "clock.so")
        self._file = directory / "shift"
        self._file.write_bytes(struct.pack("qq", 0, 0))
        self.shift = 0
        self.env = {"LD_PRELOAD": library, "CLOCK_SHIFT_FILE": self._file}

    def now(self):
        return time.time() + self.shift

    def advance(self, seconds):
        self.shift += seconds
        with open(self._file, "r+b") as file:
            file.write(struct.pack("q", self.shift))

    def play(self, slices, visit, *servers):
        """Calls visit() once in each slice of time."""
        for _ in range(slices):
            visit()
            for server in servers:
                store_all(server)
            self.advance(SLICE)


def slow_down(server, clock, site):
    """Plays a Slowdown's history and its start, and returns its incident."""
    clock.play(HISTORY_SLICES, lambda: site.visit(server, 6), server)
    site.begin()
    return wait_until(lambda: clock.play(1, lambda: site.visit(server, 6), server)
                      or incidents(server), "the slowdown's incident")[0]


def store_all(server):
    """Asking for an unknown trace makes the collector store what it has."""
    server.api.get(f"/api/traces/{'0' * 32}")
    if opensearch.under_test:
        opensearch.under_test.await_outbox(server.state_dir)


def await_look(server):
    """Waits until the watcher has looked at the present time."""
    def looked():
        return server.api.json("/api/health")["collector"]["watched"]

    for _ in range(2):
        before = looked()
        wait_until(lambda: looked() != before, "the watcher to look")


def incidents(server, **wanted):
    return [one for one in server.api.json("/api/incidents")["incidents"]
            if wanted.items() <= one.items()]


def deploys(server, **wanted):
    return [one for one in server.api.json("/api/deploys")["deploys"]
            if wanted.items() <= one.items()]


def await_incident(server, **wanted):
    try:
        return wait_until(lambda: incidents(server, **wanted), f"an incident with {wanted}")[0]
    except AssertionError as error:
        raise AssertionError(f"{error}; there are {incidents(server)}") from None


def await_deploy(server, **wanted):
    return wait_until(lambda: deploys(server, **wanted), f"a deploy with {wanted}")[0]


def vhost(name, docroot, more=""):
    return (f"<VirtualHost *>\nServerName {name}\nDocumentRoot {docroot}\n{more}\n</VirtualHost>\n"
            f"<Directory {docroot}>\nOptions FollowSymLinks\nRequire all granted\n</Directory>\n")


def write(path, text):
    """Replaces the file, with a time by which opcache notices that."""
    later = path.stat().st_mtime + 5 if path.exists() else time.time() - 60
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (later, later))


@contextlib.contextmanager
def loopback_server(handle):
    """Yields its port. handle(request) gives the status, and may take its time."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def serve(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = handle(self)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

        do_GET = do_POST = serve

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextlib.contextmanager
def webhook():
    """Yields a receiver: its url, the bodies that it took by path, and a status to answer with."""
    class Receiver:
        status = 200
        refused = 0
        bodies = {}

        def at(self, path):
            return self.bodies.setdefault(path, [])

        def handle(self, request):
            status = self.status
            if status == 200:
                self.at(request.path).append(json.loads(request.body))
            self.refused += status != 200
            return status

    receiver = Receiver()
    with loopback_server(receiver.handle) as port:
        receiver.url = f"http://127.0.0.1:{port}"
        yield receiver


@dataclasses.dataclass
class Slowdown:
    """A page of one site that takes BASE_MS until begin(), and twice as long afterwards."""

    site: str
    path: str
    endpoint: str
    directives: str
    begin: object
    cause: dict
    deploy: str = None  # The name that the deploy must get.

    def visit(self, server, count):
        replies = server.load(self.path, count, concurrency=3, headers={"Host": self.site})
        assert {reply.status for reply in replies} == {200}, replies[0]


BASE_MS = 150
STOCK = f"""<?php
function load_cart() {{ usleep({BASE_MS}000); }}
function recount_stock() {{
    usleep({BASE_MS}000);
}}
"""


def symlink_deploy():
    root = scratch.new_directory("shop")
    for release, more in (("41", ""), ("42", "recount_stock();")):
        write(root / f"releases/{release}/src/stock.php", STOCK)
        write(root / f"releases/{release}/public/cart.php",
              f"<?php require __DIR__ . '/../src/stock.php'; load_cart(); {more}")
    (root / "current").symlink_to("releases/41")

    def switch(release="42"):
        (root / "next").symlink_to(f"releases/{release}")
        (root / "next").rename(root / "current")

    return Slowdown("shop.example", "/cart.php", "GET /cart.php",
                    vhost("shop.example", root / "current/public"), switch,
                    {"function": "recount_stock", "file": f"{root}/current/src/stock.php",
                     "line": 4, "component": "application"}, "42")


PLUGIN = """<?php
/* Plugin Name: Planted faults
   Version: {version} */
function sync_feed() {{
    global $wpdb;
    for ($i = 0; $i < {queries}; $i++) $wpdb->query('DO SLEEP({seconds})');
}}
add_action('plugins_loaded', function () {{ usleep({base}000); sync_feed(); exit; }});
"""


def plugin_update(wordpress):
    docroot = wordpress.private_docroot()
    main = docroot / "wp-content/plugins/planted-faults/planted-faults.php"

    def install(version, queries):
        write(main, PLUGIN.format(version=version, queries=queries, base=BASE_MS,
                                  seconds=BASE_MS / 1000 / 8))

    install("1.0", 0)
    return Slowdown("blog.example", "/", "GET /", vhost("blog.example", docroot),
                    lambda: install("1.1", 10),
                    {"function": "sync_feed", "file": str(main), "line": 6,
                     "component": "planted-faults"}, "planted-faults 1.1")


@contextlib.contextmanager
def slow_dependency():
    """Both /rates.php and /quote.php call it, from different functions."""
    delay = [BASE_MS / 1000]
    root = scratch.new_directory("api")

    with loopback_server(lambda _: time.sleep(delay[0]) or 200) as port:
        for name in ("rates", "quote"):
            write(root / f"{name}.php", f"<?php\nfunction fetch_{name}() {{\n"
                  f"file_get_contents('http://127.0.0.1:{port}/{name}');\n}}\nfetch_{name}();")
        yield Slowdown("api.example", "/rates.php", "GET /rates.php", vhost("api.example", root),
                       lambda factor=2: delay.__setitem__(0, factor * BASE_MS / 1000),
                       {"function": "fetch_rates", "file": f"{root}/rates.php", "line": 3,
                        "component": "application"})


def visit_all(server, slowdowns, count):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda slowdown: slowdown.visit(server, count), slowdowns))


# So that PHP runs new code from the next request on.
PROMPT_INI = {"realpath_cache_size": 0, "opcache.revalidate_freq": 0, "opcache.revalidate_path": 1}
