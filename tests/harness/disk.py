# SPDX-License-Identifier: Apache-2.0
"""A small file system that a test can really fill."""

import errno
import os
from pathlib import Path

from . import scratch
from .process import Daemon, wait_until


class MountRefused(Exception):
    pass


class SmallDisk:
    """A tmpfs in a mount namespace of its own, so that even a killed run leaves no mount.

    Only a server that is given `launcher` sees it, at `path`.
    """

    def __init__(self, megabytes):
        self.path = scratch.new_directory("disk")
        log = self.path / "mount.log"
        script = (f"mount -t tmpfs -o size={megabytes}m,mode=755 xprof {self.path} && "
                  "echo ready && exec sleep infinity")
        self._holder = Daemon(["unshare", "--mount", "sh", "-c", script], log, {})
        wait_until(lambda: log.read_text() == "ready\n" or not self._holder.running, "the mount")
        if not self._holder.running:
            raise MountRefused(log.read_text().strip())
        self.launcher = ("nsenter", f"--mount=/proc/{self._holder.pid}/ns/mnt")
        self._ballast = Path(f"/proc/{self._holder.pid}/root{self.path}/ballast")

    def fill(self):
        """Takes all the room that is free now."""
        with open(self._ballast, "ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def make_room(self):
        os.unlink(self._ballast)

    def close(self):
        self._holder.kill()
