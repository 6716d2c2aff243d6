# SPDX-License-Identifier: Apache-2.0
"""Writing XHProf files, sending them, and asking about them."""

import json
import uuid

from . import opensearch
from .process import wait_until

ROOT = "main()"


def serialize(value):
    """As PHP's serialize(). Strings may be bytes."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        pairs = b"".join(serialize(key) + serialize(item) for key, item in value.items())
        return b"a:%d:{%s}" % (len(value), pairs)
    if value is None:
        return b"N;"
    if isinstance(value, bool):
        return b"b:%d;" % value
    if isinstance(value, int):
        return b"i:%d;" % value
    if isinstance(value, float):
        return b"d:%s;" % repr(value).encode()
    text = value if isinstance(value, bytes) else value.encode()
    return b's:%d:"%s";' % (len(text), text)


def encode(content):
    """Bytes stay as they are, text becomes UTF-8, and anything else JSON."""
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def profile(times):
    """A profile from {key: wt or (ct, wt)}."""
    return {key: dict(zip(("ct", "wt"), value if isinstance(value, tuple) else (1, value)))
            for key, value in times.items()}


def form(parts):
    """The body and headers of a form. A part is (field, file name or None, content)."""
    boundary = uuid.uuid4().hex
    pieces = []
    for field, name, content in parts:
        disposition = f'form-data; name="{field}"' + (f'; filename="{name}"' if name else "")
        pieces += [f"--{boundary}\r\nContent-Disposition: {disposition}\r\n\r\n".encode(),
                   encode(content), b"\r\n"]
    return {"body": b"".join([*pieces, f"--{boundary}--\r\n".encode()]),
            "headers": {"Content-Type": f"multipart/form-data; boundary={boundary}"}}


class Aggregator:
    """The call-graph routes of one server. `of` is an XhAggregatorGroup, or None for all."""

    def __init__(self, server):
        self.server = server
        self.api = server.api

    def collect(self, id, profile, **fields):
        return self.api.post("/profile", encode({"id": id, "profile": profile, **fields}),
                             headers={"Content-Type": "application/json"})

    def upload(self, content, name="profile.xhprof", sample=None, **params):
        parts = [("profile", name, content)]
        if sample is not None:
            parts.append(("sample", None, str(sample)))
        return self.api.post("/upload/profile", **form(parts), **params)

    def upload_many(self, files, **params):
        """Takes {file name: content}."""
        parts = [("profiles", name, content) for name, content in files.items()]
        return self.api.post("/upload/profiles", **form(parts), **params)

    def store(self, content, **options):
        """Uploads a file under a new name and label, and returns a group that selects it."""
        labels = {"upload": uuid.uuid4().hex}
        reply = self.upload(content, labels["upload"], labels=json.dumps(labels), **options)
        assert reply.status == 202, reply
        return {"labels": labels}

    def await_cluster(self):
        """A read waits only a few seconds for the outbox, and a busy node can need longer."""
        if opensearch.under_test:
            opensearch.await_sent(self.server.state_dir)

    def get(self, path, of=None, **params):
        self.await_cluster()
        return self.api.get(path, aggregate=of and json.dumps(of), **params)

    def json(self, path, of=None, **params):
        self.await_cluster()
        return self.api.json(path, aggregate=of and json.dumps(of), **params)

    def symbol(self, name, of=None, **params):
        return self.json("/profile/symbol", of, symbol=name, **params)

    def times(self, name, of=None):
        """Inclusive and exclusive wall time."""
        stat = self.symbol(name, of, raw=1)
        return int(stat["inclusive"]["wt"]), int(stat["exclusive"]["wt"])

    def download(self, of=None):
        return self.json("/api/callgraphs/xhprof", of)

    def usage(self):
        return self.api.json("/api/health")["callgraphs"]

    def await_rollups(self, **options):
        wait_until(lambda: self.usage()["rollups_due"] == 0, "rollups to be made", **options)
