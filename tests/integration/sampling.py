# SPDX-License-Identifier: Apache-2.0
"""What the sampling tests share: the planted code, and sessions around a piece of work."""

import functools
import time
from pathlib import Path

from harness import SANITIZED, build, scratch, wait_until
from harness.process import threads

HERE = Path(__file__).parent
# clone3 is named only by libc's debug file, which is found by its build id.
ROOTS = ("_start", "clone3", "clone")


@functools.cache
def planted_module():
    """Built as Debian's modules are: optimised, and without frame pointers."""
    # Under a sanitizer's malloc, a slot that is not bound yet is left alone.
    binding = "now" if SANITIZED else "lazy"
    return build.compile_library(
        HERE / "planted_module.c", scratch.new_directory("planted") / "mod_planted.so",
        "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", f"-Wl,-z,{binding}",
        "-D_GNU_SOURCE", f"-I{build.apxs('INCLUDEDIR')}", f"-I{build.apxs('APR_INCLUDEDIR')}")


def start_planted(start_server, stack, module=None, **options):
    return start_server(stack, **{
        "files": {"planted.php": (HERE / "planted_sampling.php").read_text()},
        "directives": f"LoadModule planted_module {module or planted_module()}",
        "workers": 2, **options})


def php(page):
    return f"/planted.php?page={page}"


class Profile:
    """Stacks as tuples from the root, each with its value in the event's unit."""

    def __init__(self, collapsed):
        lines = (line.rpartition(" ") for line in collapsed.splitlines())
        self.values = {tuple(stack.split(";")): int(value) for stack, _, value in lines}
        self.total = sum(self.values.values())

    def stacks(self, *frames):
        """Those that have these frames, in this order."""
        def has_frames(stack):
            rest = iter(stack)
            return all(frame in rest for frame in frames)

        return [stack for stack in self.values if has_frames(stack)]

    def value(self, *frames):
        return sum(self.values[stack] for stack in self.stacks(*frames))

    def heaviest(self, *frames):
        assert self.stacks(*frames), f"no stack has {frames}:\n{self}"
        return max(self.stacks(*frames), key=self.values.get)

    def __repr__(self):
        heaviest = sorted(self.values, key=self.values.get, reverse=True)[:25]
        return "\n".join(f"{self.values[stack]} {';'.join(stack[-14:])}" for stack in heaviest)


def is_rooted(stack):
    return stack[0] in ROOTS


class Session:
    def __init__(self, server, duration=1, **parameters):
        self.server = server
        self.deadline = time.monotonic() + duration
        reply = server.api.get("/prof", duration=duration,
                               **{"output": "collapsed", "total": "", **parameters})
        assert reply.status == 202, reply
        self.url = reply.headers["Refresh"].partition(";")[2]

    def state(self):
        return self.server.api.json("/api/health")["session"]

    def wait_for_workers(self):
        """Until no more join. A PHP-FPM worker that has served nothing joins when it does."""
        expected = len(self.server.httpd.children()) - 1
        if self.server.php:
            expected += sum("xprof-control" in thread_names(pid)
                            for pid in self.server.php.children())
        wait_until(lambda: (self.state() or {"processes": expected})["processes"] >= expected,
                   "the workers to join", interval=0.01)

    def reply(self, **parameters):
        def finished():
            reply = self.server.get(self.url, **parameters)
            return "Refresh" not in reply.headers and reply

        time.sleep(max(0, self.deadline - time.monotonic()))
        reply = wait_until(finished, "the result", interval=0.05)
        wait_until(lambda: not self.state(), "the session to end", interval=0.01)
        return reply

    def profile(self):
        reply = self.reply()
        assert reply.status == 200, reply
        return Profile(reply.text)

    def summary(self):
        return self.reply(output="summary").text


def thread_names(pid):
    return list(threads(pid).values())


def session_around(server, work, duration=1, **parameters):
    """Profiles all of work(), in longer sessions if the machine is slow.

    Returns the session, its profile and the result of work().
    """
    while True:
        session = Session(server, duration, **parameters)
        started = time.monotonic()
        session.wait_for_workers()
        result = work()
        needed = time.monotonic() - started
        in_time = time.monotonic() < session.deadline
        profile = session.profile()
        if in_time:
            return session, profile, result
        assert duration < 60, "the work fits in no session"
        duration = int(needed * 1.5) + 1


def measure(server, work, duration=1, **parameters):
    _, profile, result = session_around(server, work, duration, **parameters)
    return profile, result


def measure_pages(server, *paths, **parameters):
    """The profile of these planted pages, and what they measured of themselves."""
    def work():
        return {name: value for path in paths for name, value in server.json(path).items()}

    return measure(server, work, **parameters)
