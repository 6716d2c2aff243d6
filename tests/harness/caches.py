# SPDX-License-Identifier: Apache-2.0
"""Private Redis and Memcached servers on loopback, and PHP's clients for them."""

import contextlib
import socket
from pathlib import Path

from . import build, php, scratch
from .process import Daemon, free_port, wait_until


def predis() -> Path:
    """The file that loads Predis."""
    return build.packaged("/usr/share/php/Predis/Autoloader.php")


def extensions(*names: str) -> list[Path]:
    """For the ini setting `extension`: redis, memcached or memcache, and what they need."""
    php.require(*(["mod_php"] if names else []))  # They are built for Debian's PHP.
    return [php.extension(name) for name in ("igbinary", "msgpack", *names)]


def is_listening(port: int) -> bool:
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(program: str, arguments):
    """arguments(port, directory) gives the command line. Yields the port and the directory."""
    port, directory = free_port(), scratch.new_directory(program)
    directory.chmod(0o1777)
    daemon = Daemon([build.packaged(f"/usr/bin/{program}"), *arguments(port, directory)],
                    directory / "log", {}, user=build.WEB_USER if build.IS_ROOT else None)
    try:
        wait_until(lambda: is_listening(port) or not daemon.running, f"{program} to start")
        assert daemon.running, (directory / "log").read_text()
        yield port, directory
    finally:
        daemon.kill()
        scratch.remove(directory)


def redis():
    """It also listens on redis.sock in its directory."""
    return serving("redis-server", lambda port, directory: [
        "--bind", "127.0.0.1", "--port", port, "--unixsocket", directory / "redis.sock",
        "--dir", directory, "--save", ""])


def memcached():
    return serving("memcached", lambda port, _: ["-l", "127.0.0.1", "-p", port, "-t", "1"])
