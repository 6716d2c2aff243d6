# SPDX-License-Identifier: Apache-2.0
"""The run's scratch directory: short enough for sockets, and open to the web user.

The first process makes it; xdist workers find it through the environment.
"""

import os
import shutil
import tempfile
from pathlib import Path

from . import build

_VARIABLE = "XPROF_SCRATCH"


def create():
    directory = Path(tempfile.mkdtemp(prefix="xprof-", dir="/tmp"))
    directory.chmod(0o755)
    build.stage(directory / "lib")
    os.environ[_VARIABLE] = str(directory)


def path():
    return Path(os.environ[_VARIABLE])


def libraries():
    """Where this run's copies of mod_xprof.so and xprof.so are."""
    return path() / "lib"


def new_directory(prefix, writable=False):
    """A directory that the web user can read, or also write."""
    directory = Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=path()))
    directory.chmod(0o1777 if writable else 0o755)
    return directory


def remove(directory):
    """Setting XPROF_KEEP keeps configurations and logs for a post-mortem."""
    if not os.environ.get("XPROF_KEEP"):
        shutil.rmtree(directory, ignore_errors=True)
