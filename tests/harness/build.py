# SPDX-License-Identifier: Apache-2.0
"""Where the built product, httpd and PHP are, and what running them needs."""

import functools
import os
import pwd
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("XPROF_BUILD", "build")).resolve()
UNPACKED = Path("/var/cache/mod_xprof/packages")
# For another CPU: where its packages are unpacked, and the command that runs its programs.
FOREIGN = [Path(os.environ["XPROF_SYSTEM"])] if "XPROF_SYSTEM" in os.environ else []
EMULATOR = os.environ.get("XPROF_EMULATOR", "").split()
COMPILER = os.environ.get("CC", "cc").split()
IS_ROOT = os.geteuid() == 0
# Who runs the servers' workers.
WEB_USER = pwd.getpwnam("www-data") if IS_ROOT else pwd.getpwuid(os.geteuid())


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def give_to_httpd(path):
    if IS_ROOT:
        subprocess.run(["chown", "-R", f"{WEB_USER.pw_name}:", path], check=True)


def find_program(name):
    """Also looks in sbin, which a normal user's PATH lacks."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if not path:
        raise FileNotFoundError(f"{name} is not installed; tests/run installs what is missing")
    return path


def packaged(path):
    """A Debian package's file, installed or only unpacked (see conf/packages); or None.

    The path may have wildcards.
    """
    return next((file for root in (*FOREIGN, Path("/"), UNPACKED)
                 for file in root.glob(str(Path(path).relative_to("/"))) if file.exists()), None)


@functools.cache
def apxs(variable):
    return output_of("apxs", "-q", variable)


@functools.cache
def php_config(option):
    return output_of(os.environ.get("XPROF_PHP_CONFIG", "php-config"), option)


def _sanitizer_runtimes():
    module = BUILD / "mod_xprof.so"
    if EMULATOR or not module.exists():
        return []
    return re.findall(r"lib[at]san\.so\S* => (\S+)", output_of("ldd", module))


SANITIZER_RUNTIMES = _sanitizer_runtimes()
SANITIZED = bool(SANITIZER_RUNTIMES)


def compile_library(source, target, *flags):
    """Builds a C file as a shared object, such as a test's own httpd module or a preload."""
    draft = f"{target}.{os.getpid()}"
    subprocess.run([*COMPILER, "-shared", "-fPIC", "-O1", "-g", "-o", draft, source, *flags],
                   check=True)
    os.chmod(draft, 0o755)
    os.replace(draft, target)
    return target


def stage(directory):
    """Copies the product to where the web user can read it, which a checkout need not be."""
    directory.mkdir(exist_ok=True)
    directory.chmod(0o755)
    for name in ("mod_xprof.so", "xprof.so"):
        if (BUILD / name).exists():
            shutil.copyfile(BUILD / name, directory / name)
            (directory / name).chmod(0o755)
    if SANITIZED:
        compile_library(Path(__file__).with_name("no_deepbind.c"), directory / "before_asan.so",
                        Path(__file__).with_name("await_threads.c"))


def sanitizer_environment(staged, report_directory):
    """Lets an uninstrumented httpd or PHP load a sanitizer build."""
    if not SANITIZED:
        return {}
    log = f"log_path={report_directory}/sanitizer"
    return {
        "LD_PRELOAD": " ".join([str(staged / "before_asan.so"), *SANITIZER_RUNTIMES]),
        # httpd and PHP free nothing at exit, so leaks are sought in the unit tests only.
        "ASAN_OPTIONS": f"{log}:detect_leaks=0:verify_asan_link_order=0:abort_on_error=1",
        "UBSAN_OPTIONS": f"{log}:print_stacktrace=1",
    }
