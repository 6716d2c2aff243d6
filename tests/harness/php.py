# SPDX-License-Identifier: Apache-2.0
"""Private PHP configurations, and the PHP-FPM and php-cgi servers that use them."""

import functools
import os
import subprocess
from pathlib import Path

from . import build, scratch
from .process import PATIENCE

# In load order. Those that this PHP has built in, or lacks, are left out.
EXTENSIONS = ("mysqlnd pdo xml ctype curl dom fileinfo iconv mbstring mysqli pdo_mysql pdo_pgsql "
              "pdo_sqlite pgsql posix sockets sqlite3 tokenizer").split()

DEFAULT_INI = {
    "date.timezone": "UTC",
    "display_errors": 0,
    "log_errors": 1,
    "error_reporting": "E_ALL & ~E_DEPRECATED",
    "opcache.enable": 1,
    "opcache.file_update_protection": 0,
    "opcache.revalidate_freq": 0,
    "xprof.attach_wait_ms": 2000,  # On a busy machine the collector may need more than 5.
}


def version():
    """Such as (8, 2)."""
    return tuple(int(part) for part in build.php_config("--version").split(".")[:2])


def program(name):
    """The php, php-cgi or php-fpm that belongs to the PHP under test, or None."""
    cli = Path(build.php_config("--php-binary"))
    file = cli.name.replace("php", name)
    return build.packaged(cli.parent / file) or build.packaged(cli.parent.parent / "sbin" / file)


def extension(name):
    """The path of an extension that no ini loads by default: excimer, tideways_xhprof, xdebug."""
    path = build.packaged(Path(build.php_config("--extension-dir")) / f"{name}.so")
    if not path:
        raise FileNotFoundError(f"{name}.so is missing; run: conf/install-packages bench")
    return path


@functools.cache
def features():
    """What the PHP under test has: its extensions, in lower case, and "fpm" and "mod_php"."""
    loaded = run_php("<?= implode(',', get_loaded_extensions());", probe=False).stdout
    return {*loaded.lower().split(","), *(["fpm", "mod_php"] if program("php-fpm") else [])}


def require(*names):
    """Skips a test that another PHP than Debian's cannot run. On Debian's, nothing is skipped."""
    if "XPROF_PHP_CONFIG" in os.environ:
        import pytest  # Benchmarks do without it.
        for name in set(names) - features():
            pytest.skip(f"this PHP has no {name}")


def ini_text(settings, probe, extensions=EXTENSIONS):
    """settings is a dict, where a list repeats its name, or ready-made lines."""
    directory = Path(build.php_config("--extension-dir"))
    lines = [f"extension={name}" for name in extensions if (directory / f"{name}.so").exists()]
    if (directory / "opcache.so").exists():
        lines.append("zend_extension=opcache")
    if probe:
        lines.append(f"extension={scratch.libraries() / 'xprof.so' if probe is True else probe}")
    extra = settings if isinstance(settings, dict) else {}
    for name, value in {**DEFAULT_INI, **extra}.items():
        lines += [f"{name}={item}" for item in (value if isinstance(value, list) else [value])]
    if isinstance(settings, str):
        lines.append(settings)
    return "\n".join(lines) + "\n"


def fpm_pool(name, socket, workers, user=build.WEB_USER.pw_name):
    """One pool's section. Only root can choose the user."""
    identity = f"user = {user}\nlisten.owner = {build.WEB_USER.pw_name}\n" if build.IS_ROOT else ""
    return (f"[{name}]\n{identity}listen = {socket}\n"
            f"pm = static\npm.max_children = {workers}\n"
            "catch_workers_output = yes\ndecorate_workers_output = no\n")


def run_php(code, *arguments, ini=None, probe=True):
    """Runs a script in the command-line PHP, and returns the CompletedProcess."""
    directory = scratch.new_directory("cli")
    try:
        (directory / "php.ini").write_text(ini_text(ini or {}, probe))
        (directory / "script.php").write_text(code)
        env = {**os.environ, "PHP_INI_SCAN_DIR": "",
               **build.sanitizer_environment(scratch.libraries(), directory)}
        result = subprocess.run(
            [program("php"), "-c", directory / "php.ini", directory / "script.php", *arguments],
            env=env, capture_output=True, text=True, errors="replace", timeout=PATIENCE)
        reports = [file.read_text() for file in directory.glob("sanitizer.*")]
        assert not reports and "runtime error:" not in result.stderr, (reports, result.stderr)
        return result
    finally:
        scratch.remove(directory)
