# SPDX-License-Identifier: Apache-2.0
"""Starting, watching and ending the processes that tests own."""

import contextlib
import functools
import os
import random
import signal
import socket
import subprocess
import threading
import time
import warnings
from pathlib import Path

PATIENCE = 60  # seconds; only a failing test waits this long
SERVER_PATH = "/usr/local/bin:/usr/bin:/bin"  # Servers inherit nothing from the tests' environment.

_port_chooser = random.SystemRandom()
_port_claims = []


def wait_until(condition, what=None, timeout=PATIENCE, interval=0.05):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        value = condition()
        if value:
            return value
        if late:
            raise AssertionError(f"waited {timeout} s for {what or condition}; last: {value!r}")
        time.sleep(interval)


class TimingError(AssertionError):
    """A measured time is not what was expected. One ill-timed wait for a core can cause that."""


@contextlib.contextmanager
def timing():
    """Marks the assertions in a `with` block as checks of measured times."""
    try:
        yield
    except AssertionError as error:
        raise TimingError(*error.args) from error


def three_tries(test):
    """Runs a test up to twice more after a TimingError, with a warning. A bias fails each time.

    Any other failure is final, so a race in an exact result is never hidden. The test must be able
    to run again on the same fixtures.
    """
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        for _ in range(2):
            try:
                return test(*arguments, **fixtures)
            except TimingError as error:
                warnings.warn(f"{test.__name__} is tried again after: {error!r:.300}")
        return test(*arguments, **fixtures)

    return run


def steady(read):
    """What read() gives, once it has given the same three times in a row."""
    readings = []

    def repeats():
        readings.append(read())
        return readings[-3:] == [readings[-1]] * 3

    wait_until(repeats, "a steady reading")
    return readings[-1]


def free_port():
    """A loopback port below the ephemeral range that no other test process will be given."""
    while True:
        port = _port_chooser.randrange(20000, 32000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0xprof-test-port-{port}")
            with socket.socket() as trial:
                trial.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        return port


def release_port(port):
    for claim in list(_port_claims):
        if claim.getsockname().endswith(b"-%d" % port):
            _port_claims.remove(claim)
            claim.close()


def stat_fields(pid):
    """/proc/PID/stat from the state on, or None when the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    except OSError:
        return None


def read_each(directory, read):
    """read(entry) for a directory of procfs, whose entries may go while they are listed."""
    values = {}
    for entry in Path(directory).iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            values[entry] = read(entry)
    return values


def open_files(pid):
    return list(read_each(f"/proc/{pid}/fd", os.readlink).values())


def threads(pid):
    """The name of each thread, by its directory in procfs."""
    return read_each(f"/proc/{pid}/task", lambda task: (task / "comm").read_text().strip())


def name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return None


def is_alive(pid):
    fields = stat_fields(pid)
    return bool(fields) and fields[0] not in "ZX"


def is_asleep(pid):
    """No thread runs or waits for a core. One that is kept waiting looks steady too."""
    return all((stat_fields(task.name) or "?")[0] == "S" for task in threads(pid))


def session_members(leader):
    """The live processes of the session that leader started, itself included."""
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids
            if (fields := stat_fields(pid)) and fields[0] != "Z" and int(fields[3]) == leader]


def send_signal(pid, number):
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        pass


class Daemon:
    """A foreground server in a session of its own, since httpd signals its whole group."""

    def __init__(self, command, log, env, user=None, outlives_starter=False):
        prefix = ["setpriv"]
        if user:
            prefix += [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
        # A killed test run takes its servers along. The signal follows the starting thread.
        if threading.current_thread() is threading.main_thread() and not outlives_starter:
            prefix += ["--pdeathsig", "TERM"]
        settings = [f"{name}={value}" for name, value in env.items()]
        with open(log, "ab") as output:
            self._process = subprocess.Popen(
                [*prefix, "env", "-i", f"PATH={SERVER_PATH}", *settings, *map(str, command)],
                cwd="/", start_new_session=True, stdin=subprocess.DEVNULL, stdout=output,
                stderr=output)
        self.pid = self._process.pid

    @property
    def running(self):
        return self._process.poll() is None

    @property
    def status(self):
        return self._process.poll()

    def pids(self):
        return session_members(self.pid)

    def children(self):
        return [pid for pid in self.pids() if pid != self.pid]

    def signal(self, number):
        self._process.send_signal(number)

    def stop(self, awaited=()):
        """Asks it to end, then kills what is left. Returns False if asking was not enough.

        awaited has the pids of children that may finish their work after it has ended.
        """
        self.signal(signal.SIGTERM)
        for pid in self.pids():
            send_signal(pid, signal.SIGCONT)
        try:
            wait_until(lambda: not self.running and not any(map(is_alive, awaited)), timeout=30,
                       interval=0.01)
            return True
        except AssertionError:
            return False
        finally:
            self.kill()

    def kill(self):
        """Ends the whole session at once, as a power cut would."""
        def all_gone():
            pids = self.pids()
            for pid in pids:
                send_signal(pid, signal.SIGKILL)
            return not pids

        self._process.kill()
        wait_until(all_gone, "killed processes to end", interval=0.01)
        self._process.wait()
