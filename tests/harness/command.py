# SPDX-License-Identifier: Apache-2.0
"""Runs the command-line PHP as cron would: as the web user, and beside a server.

    result = Command(server, "report.php", "--daily").wait()
    with Command(server, "worker.php") as worker:
        assert worker.ask("job") == "done"
"""

import os
import select
import signal
import subprocess
import uuid

from . import build, php, scratch
from .process import PATIENCE, SERVER_PATH


def command_line(server, ini=None, probe=True):
    """The start of a command line for PHP, with an ini file that finds the server."""
    path = server.dir / f"cli-{uuid.uuid4().hex[:8]}.ini"
    settings = {"xprof.state_dir": server.state_dir, **(ini or {})}
    path.write_text(php.ini_text(settings, probe))
    return [str(php.program("php")), "-c", str(path)]


def environment(server):
    return {"PATH": SERVER_PATH, "PHP_INI_SCAN_DIR": "",
            **build.sanitizer_environment(scratch.libraries(), server.dir / "log")}


def identity(user=build.WEB_USER, groups=()):
    """Arguments for subprocess. Only root can choose the user."""
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": groups} \
        if build.IS_ROOT else {}


class Command:
    """Its directory is the server's docroot, unless cwd is given."""

    def __init__(self, server, *arguments, ini=None, env=None, probe=True, cwd=None, **who):
        self.process = subprocess.Popen(
            [*command_line(server, ini, probe), *map(str, arguments)], cwd=cwd or server.docroot,
            env={**environment(server), **(env or {})}, start_new_session=True, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            **identity(**who))
        self.pid = self.process.pid

    def read_line(self):
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the command is silent"
        line = self.process.stdout.readline()
        assert line, self.wait()
        return line.decode().rstrip("\n")

    def ask(self, line):
        self.process.stdin.write(line.encode() + b"\n")
        return self.read_line()

    def wait(self):
        """Closes its input, and returns the CompletedProcess."""
        try:
            output, errors = self.process.communicate(timeout=PATIENCE)
        finally:
            self.kill()
        return subprocess.CompletedProcess(self.process.args, self.process.returncode,
                                           output.decode(), errors.decode())

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        for stream in (self.process.stdin, self.process.stdout, self.process.stderr):
            stream.close()
