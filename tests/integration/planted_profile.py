# SPDX-License-Identifier: Apache-2.0
"""Writes /prof results with known contents, in version 1 of their format.

It shares no code with the product, so it also holds every release to reading that version.
"""

import json
import os
import struct
from collections import namedtuple

from harness import build

KINDS = ("php", "builtin", "native", "kernel", "thread", "marker")
UNITS = ("ns", "bytes", "events")
START = 1_700_000_000
MS = 1_000_000

Frame = namedtuple("Frame", "name kind file line", defaults=("php", "", 0))


def varint(number):
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(encoded) + bytes([number])


def encode(*values):
    return b"".join(varint(value) if isinstance(value, int) else os.fsencode(value) + b"\0"
                    for value in values)


def zstd_frame(content, block=100_000):
    """Of uncompressed blocks."""
    pieces = [content[at:at + block] for at in range(0, len(content), block)]
    return struct.pack("<IBI", 0xFD2FB528, 0xA0, len(content)) + b"".join(
        (len(piece) << 3 | (index == len(pieces) - 1)).to_bytes(3, "little") + piece
        for index, piece in enumerate(pieces))


class Planted:
    """A stack is a list of Frames or of PHP functions' names, outermost first."""

    def __init__(self, event="cpu", unit="ns", title="CPU profile", interval=10 * MS, seconds=2,
                 dropped=0, notes=(), requests=0, base_requests=0):
        self.event, self.seconds, self.dropped, self.interval = event, seconds, dropped, interval
        self.samples = 0
        self._head = encode(1, event, UNITS.index(unit), title, interval, START * 10**6,
                            int(seconds * 10**9), dropped, requests, int(base_requests > 0),
                            base_requests, len(notes), *(part for note in notes for part in note))
        self._frames = {Frame("all", "marker"): 0, Frame("[truncated]", "marker"): 1}
        self._nodes = {}  # (parent, frame): [id, samples, value, base samples, base value]
        self._moments = []

    def _node(self, stack):
        node = [0]
        for frame in stack:
            frame = frame if isinstance(frame, Frame) else Frame(frame)
            key = (node[0], self._frames.setdefault(frame, len(self._frames)))
            node = self._nodes.setdefault(key, [len(self._nodes) + 1, 0, 0, 0, 0])
        return node

    def add(self, stack, samples, value=None, base=0, at=None):
        """base is a number of samples on the baseline's side; at is an offset in nanoseconds."""
        node = self._node(stack)
        value = samples * self.interval if value is None else value
        self.samples += samples
        if at is not None:
            self._moments.append(encode(at, node[0], samples, value))
        else:
            node[1:] = map(sum, zip(node[1:], (samples, value, base, base * self.interval)))
        return self

    def content(self):
        return b"".join([
            self._head, varint(len(self._frames)),
            *(encode(f.name, f.file, f.line, KINDS.index(f.kind)) for f in self._frames),
            varint(len(self._nodes)),
            *(encode(node[0] - parent, frame, *node[1:])
              for (parent, frame), node in self._nodes.items()),
            varint(len(self._moments)), *self._moments])

    def file(self, version=1, failure=None, **options):
        description = {
            "version": version, "event": self.event, "failure": failure, "start": START * 10**6,
            "finished": int((START + self.seconds) * 10**6), "samples": self.samples,
            "duration_ns": int(self.seconds * 10**9), "dropped": self.dropped, "options": options}
        archive = b"" if failure else zstd_frame(self.content())
        return json.dumps(description).encode() + b"\n" + archive

    def store(self, server, name, **options):
        """Returns the result's path under server.api, without an extension."""
        store_bytes(server, name, self.file(**options))
        return f"/prof/results/{name}"


def result_file(server, name):
    directory = server.state_dir / "results"
    directory.mkdir(exist_ok=True)
    os.chown(directory, build.WEB_USER.pw_uid, build.WEB_USER.pw_gid)
    return directory / f"{name}.xprof"


def store_bytes(server, name, content):
    result_file(server, name).write_bytes(content)


MAIN = Frame("main", "native", "/usr/sbin/apache2")
ENCODE = Frame("json_encode", "builtin")
QUERY = Frame("App\\Db\\Link::query", "php", "/srv/app/Link.php", 40)
RENDER = Frame("App\\render", "php", "/srv/app/view.php", 7)


def shop(**info):
    """200 samples of 10 ms: json_encode 140 (in two callers), query 39, render 20, a fault 1."""
    return (Planted(**info)
            .add([MAIN, RENDER, ENCODE], 90)
            .add([MAIN, RENDER._replace(line=9), ENCODE], 10)
            .add([MAIN, RENDER], 20)
            .add([MAIN, QUERY, ENCODE], 40)
            .add([MAIN, QUERY], 39)
            .add([MAIN, Frame("page_fault", "kernel")], 1))


def regression():
    """Ten times the baseline's traffic. Per request: slow +20 ms, gone -10 ms, steady 50 ms."""
    return (Planted("wall", title="Comparison", requests=100, base_requests=10)
            .add(["main", "steady"], 500, base=50)
            .add(["main", "slow"], 300, base=10)
            .add(["main", "gone"], 0, base=10))


# What is planted, and the text that every output must show for it.
AWKWARD_NAMES = {
    "</script><script>document.title='run'</script>": None,
    "<img src=x onerror=\"document.title='run'\">": None,
    "<!--<script>": None,
    "a&amp;b \"quoted\" 'single' \\ %s%n": None,
    "[Lnot/an/Array": None,
    "Vec<int>::push(int) const": None,
    "café 日本語 🔥 \u2028": None,
    "ends in 12": None,
    "semi;colon": None,
    "line\nbreak\r\t\x1b[31m": "line\\x0Abreak\\x0D\\x09\\x1B[31m",
    b"caf\xe9": "caf\\xE9",
}
AWKWARD_TEXTS = [shown or name for name, shown in AWKWARD_NAMES.items()]


def awkward():
    planted = Planted(title="</title><b>&amp;", notes=[("</script><i>note", 1)])
    for name in AWKWARD_NAMES:
        planted.add([Frame(name, "native", "/lib/<b>.so")], 1)
    return planted
