# SPDX-License-Identifier: Apache-2.0
"""The run's one WordPress site. conf/wordpress/site lists its content and planted faults."""

import fcntl
import os
import re
import subprocess
from pathlib import Path

from . import build, scratch
from .process import free_port

SITE = build.ROOT / "conf/wordpress/site"


class WordPress:
    """Shared by tests that run at once: serve its docroot, and change nothing in it."""

    user = "admin"
    password = "planted-admin-password"

    def __init__(self, directory):
        self.dir = directory
        self.docroot = directory / "htdocs"
        # MariaDB; the user, password and database are all "wordpress".
        self.mysql_socket = directory / "run/mysql.sock"
        # The slow HTTP service: SERVICE/slow?ms=150&status=200.
        self.service = self.sql(
            "SELECT option_value FROM wp_options WHERE option_name = 'planted_service'")
        self.service_port = int(self.service.rpartition(":")[2])

    def sql(self, statement):
        """Returns the rows as tab-separated text."""
        return build.output_of("mariadb", "--no-defaults", "-S", self.mysql_socket, "-uwordpress",
                               "-pwordpress", "-BNe", statement, "wordpress")

    def private_docroot(self):
        """A copy of the site on the same database, for a test that adds or changes files."""
        directory = scratch.new_directory("site")
        (directory / "run").symlink_to(self.dir / "run")
        subprocess.run(["cp", "-a", self.docroot, directory], check=True)
        return directory / "htdocs"

    def log_in(self, client):
        """Posts the login form, and returns the Reply."""
        form = {"log": self.user, "pwd": self.password, "testcookie": 1}
        return client.post("/wp-login.php", form,
                           headers={"Cookie": "wordpress_test_cookie=WP%20Cookie%20check"})


def planted(reply):
    """What each fault measured itself: {"sleep": {"wall_us": 120087, ..., "result": "ok"}}."""
    faults = {}
    for entry in re.split(r",\s*", ",".join(reply.headers.get_all("X-Planted", []))):
        name, *fields = entry.split("; ")
        pairs = (field.split("=", 1) for field in fields)
        faults[name] = {key: text if key == "result" else int(text) for key, text in pairs}
    faults.pop("", None)
    return faults


def start():
    """Starts the site, unless another process of this run has, or XPROF_WORDPRESS names one."""
    if os.environ.get("XPROF_WORDPRESS"):
        return WordPress(Path(os.environ["XPROF_WORDPRESS"]))
    directory = scratch.path() / "wordpress"
    with open(scratch.path() / "wordpress.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "mariadb.pid").exists():
            subprocess.run([SITE, "start", directory, str(free_port())], check=True,
                           stdout=subprocess.DEVNULL)
    return WordPress(directory)


def stop():
    subprocess.run([SITE, "stop", scratch.path() / "wordpress"], check=True)
