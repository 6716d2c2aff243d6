# SPDX-License-Identifier: Apache-2.0
"""Private copies of the small applications in tests/apps, which run on Debian's frameworks.

    shop = Application("laravel")
    server = start_server(stack, **shop.options())
    assert server.get("/orders/7/pay").status == 500
    file, line = shop.fault("pay")
"""

import contextlib
import re
import shutil
import sqlite3
import subprocess

from . import build, scratch

SOURCES = build.ROOT / "tests/apps"


class Application:
    """laravel, symfony or slim. A test may add files under `root` before the first request."""

    def __init__(self, name):
        framework = build.packaged("/usr/share/php/Illuminate")
        assert framework, "The frameworks are missing; run: conf/install-packages frameworks"
        self.root = scratch.new_directory(name)
        self.docroot = self.root / "public"
        self.ini = {"include_path": f'".:{framework.parent}"'}
        shutil.copytree(SOURCES / name, self.root, dirs_exist_ok=True)
        (self.root / "storage/framework/views").mkdir(parents=True)
        with contextlib.closing(sqlite3.connect(self.root / "shop.db")) as database:
            database.executescript((SOURCES / "shop.sql").read_text())
        subprocess.run(["chown", "-R", build.WEB_USER.pw_name, self.root], check=True)

    def options(self, ini=None, directives=""):
        """For harness.Server."""
        return {"docroot": self.docroot, "ini": {**self.ini, **(ini or {})},
                "directives": f"FallbackResource /index.php\n{directives}"}

    def fault(self, name):
        """The file and the line that have the comment "fault: NAME"."""
        for source in self.root.rglob("*.*"):
            if source.suffix in (".php", ".twig") and self.root / "var" not in source.parents:
                for number, line in enumerate(source.read_text().splitlines(), 1):
                    if re.search(rf"(//|{{#) fault: {name}\b", line):
                        return str(source), number
        raise KeyError(name)
