# SPDX-License-Identifier: Apache-2.0
"""An HTTP client for loopback that sends exactly what it is given, and bounded load."""

import base64
import dataclasses
import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from .process import PATIENCE, wait_until


@dataclasses.dataclass(repr=False)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.text)

    def __repr__(self):
        return f"<Reply {self.status} {self.body[:500]!r}>"


class Client:
    """Follows no redirect and keeps no cookie. Extra keywords become query parameters.

    A patient client sends a request again while it is answered 503 with Retry-After.
    """

    def __init__(self, port, prefix="", auth=None, patient=False):
        self.patient = patient
        self.port = port
        self.prefix = prefix
        self.auth = auth  # (user, password) for Basic authentication

    def url(self, path=""):
        return f"http://127.0.0.1:{self.port}{self.prefix}{path}"

    def request(self, method, path, /, *, body=None, headers=None, timeout=PATIENCE, **params):
        """body is bytes, text, a dict (sent as a form) or an iterable of bytes (sent chunked)."""
        headers = dict(headers or {})
        if self.auth:
            token = base64.b64encode(":".join(self.auth).encode()).decode()
            headers.setdefault("Authorization", f"Basic {token}")
        if isinstance(body, dict):
            headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
            body = urlencode(body, doseq=True)
        if isinstance(body, str):
            body = body.encode()
        params = {name: value for name, value in params.items() if value is not None}
        if params:
            path += ("&" if "?" in path else "?") + urlencode(params, doseq=True)

        deadline = time.monotonic() + timeout
        while True:
            reply = self._send(method, path, body, headers, timeout)
            is_busy = reply.status == 503 and "Retry-After" in reply.headers
            if not (self.patient and is_busy) or time.monotonic() > deadline:
                return reply
            time.sleep(0.02)

    def _send(self, method, path, body, headers, timeout):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        try:
            try:
                connection.request(method, self.prefix + path, body, headers)
            except (BrokenPipeError, ConnectionResetError):
                pass  # A server may refuse a body before it has all been sent.
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, /, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=b"", /, **options):
        return self.request("POST", path, **{"body": body, **options})

    def json(self, path, /, **options):
        """GETs what must be a 200, and returns its JSON."""
        reply = self.get(path, **options)
        assert reply.status == 200, f"GET {path} {options}: {reply}"
        return reply.json()

    def load(self, paths, count, concurrency=4, seconds=300, **options):
        """GETs count times, cycling through one path or a list. Returns the replies in order."""
        paths = [paths] if isinstance(paths, str) else list(paths)
        deadline = time.monotonic() + seconds

        def fetch(index):
            assert time.monotonic() < deadline, f"only {index} of {count} requests in {seconds} s"
            return self.get(paths[index % len(paths)], **options)

        with ThreadPoolExecutor(concurrency) as pool:
            return list(pool.map(fetch, range(count)))

    def traffic(self, paths, **options):
        return Traffic(self, paths, **options)


class Traffic:
    """Steady load in the background, for the length of a with block.

    Afterwards, replies holds every Reply and errors every failed connection.
    """

    def __init__(self, client, paths, concurrency=2, pause=0.0, limit=100_000, seconds=300):
        self.replies = []
        self.errors = []
        self._client = client
        self._paths = [paths] if isinstance(paths, str) else list(paths)
        self._pause = pause
        self._deadline = time.monotonic() + seconds
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(limit // concurrency,))
                         for _ in range(concurrency)]

    def _run(self, count):
        for index in range(count):
            try:
                self.replies.append(self._client.get(self._paths[index % len(self._paths)]))
            except (OSError, http.client.HTTPException) as error:
                self.errors.append(error)
            if self._done.wait(self._pause) or time.monotonic() > self._deadline:
                return

    def wait_for(self, count):
        """Waits for that many more replies."""
        goal = len(self.replies) + count
        wait_until(lambda: len(self.replies) >= goal, f"{count} more replies", interval=0.01)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()
