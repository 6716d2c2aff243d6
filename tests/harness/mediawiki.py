# SPDX-License-Identifier: Apache-2.0
"""Debian's MediaWiki, with an SQLite database of its own."""

import os
import subprocess

from . import build, php, scratch


class MediaWiki:
    """A new wiki. `options` are those of a Server that runs it.

    settings is the end of LocalSettings.php, where __DIR__ is `home`.
    """

    user = "Admin"
    password = "planted-admin-password"

    def __init__(self, settings=""):
        self.package = build.packaged("/usr/share/mediawiki")
        assert self.package, "MediaWiki is missing; run: conf/install-packages frameworks"
        self.home = home = scratch.new_directory("wiki")
        self.options = {
            "docroot": self.package, "ini": {"extension": "intl"}, "pool": "clear_env = no\n",
            "env": {"MW_CONFIG_FILE": home / "LocalSettings.php", "MW_INSTALL_PATH": self.package}}
        (home / "php.ini").write_text(php.ini_text(self.options["ini"], probe=False))
        self.maintain("install.php", "--dbtype=sqlite", f"--dbpath={home}/data", "--scriptpath=",
                      f"--confpath={home}", f"--pass={self.password}", "Wiki", self.user)
        with (home / "LocalSettings.php").open("a") as more:
            more.write("$wgServer = WebRequest::detectServer();\n"
                       "$wgCacheDirectory = __DIR__ . '/cache';\n"
                       f"$wgPingback = false;\n$wgJobRunRate = 0;\n{settings}\n")

    def maintain(self, script, *arguments):
        """Runs one of MediaWiki's maintenance scripts."""
        subprocess.run([php.program("php"), "-c", self.home / "php.ini",
                        self.package / "maintenance" / script, *arguments],
                       env={**os.environ, **self.options["env"], "PHP_INI_SCAN_DIR": ""},
                       check=True, stdout=subprocess.DEVNULL)
        build.give_to_httpd(self.home)
