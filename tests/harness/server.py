# SPDX-License-Identifier: Apache-2.0
"""A private httpd with its PHP, on a free loopback port."""

import base64
import dataclasses
import hashlib
import os
import re
import signal
import subprocess
from pathlib import Path

from . import build, httpd_config, php, scratch
from .client import Client
from .process import PATIENCE, Daemon, free_port, name_of, read_each, release_port, wait_until

# A stack is "MPM+SAPI", with mod_php, fpm or cgi (php-cgi as FastCGI), or an MPM alone.
PREFORK = "prefork+mod_php"
WORKER_FPM = "worker+fpm"
EVENT_FPM = "event+fpm"
STACKS = (PREFORK, WORKER_FPM, EVENT_FPM)

HTTPD_READY = "resuming normal operations"
FPM_READY = "ready to handle connections"
# SIGKILL and SIGTERM are not here: only a test or a shutdown sends those.
CRASH = re.compile(r"exit signal|exited on signal (?!9 |15 )|seg fault or similar"
                   r"|collector.* signal (4|6|7|8|11)\b|zend_mm_heap corrupted")
SANITIZER_REPORT = re.compile(r"runtime error:|Sanitizer")


class StartError(AssertionError):
    """A server ended while starting. The message holds its logs."""


@dataclasses.dataclass
class Options:
    """In directives and pool, ${DIR} is the server's directory."""

    stack: str = PREFORK
    files: dict = dataclasses.field(default_factory=dict)  # name: text or bytes, in the docroot
    docroot: Path = None  # such as wordpress.docroot; by default a new directory
    directives: str = ""  # the end of httpd.conf
    modules: tuple = ()  # more of httpd's modules, such as ("http2", "remoteip")
    ini: dict = dataclasses.field(default_factory=dict)  # see php.ini_text
    pool: str = ""  # the end of PHP-FPM's configuration; php.fpm_pool writes more pools
    workers: int = 4  # prefork children, or PHP's FastCGI workers
    module: bool = True  # load mod_xprof.so; or the path of another build
    probe: bool = True  # load xprof.so; or the path of another build
    prefix: str = "/xprof"  # "" for routes at the server's root, None for no section at all
    access: str = "Require local"  # the rest of that section
    auth: tuple = None  # (user, password): Basic authentication instead, which server.api passes
    state_dir: Path = None  # by default a new one
    env: dict = dataclasses.field(default_factory=dict)  # for httpd and PHP
    launcher: tuple = ()  # a command that httpd is run through, such as a SmallDisk's
    fpm_launcher: tuple = ()  # the same for PHP-FPM or php-cgi


class Server(Client):
    """Is a Client of the site; server.api is one of the profiler's routes.

    httpd and php are process.Daemon objects; php is None but for FastCGI.
    """

    def __init__(self, stack=PREFORK, **options):
        super().__init__(free_port())
        self.options = Options(stack, **options)
        self.mpm, _, self.sapi = stack.partition("+")
        if self.sapi and not php.program("php-fpm"):
            self.sapi = "cgi"  # all that some builds of PHP have
        self.dir = scratch.new_directory("server")
        self.docroot = Path(self.options.docroot or self.dir / "htdocs")
        self.state_dir = Path(self.options.state_dir or self.dir / "state")
        self.php_socket = self.dir / "tmp/php.sock"
        self.api = Client(self.port, self.options.prefix or "", self.options.auth, patient=True)
        self.httpd = self.php = None
        self._crashes_expected = False
        self._problems = []

        for name, mode in (("htdocs", 0o755), ("run", 0o755), ("log", 0o1777), ("tmp", 0o1777)):
            (self.dir / name).mkdir()
            (self.dir / name).chmod(mode)
        for name, content in self.options.files.items():
            self.write(name, content)
        self.configure()

    # Files

    def write(self, name, content):
        """Puts a file in the docroot, and returns its path."""
        path = self.docroot / name
        previous = path.stat().st_mtime if path.exists() else None
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if previous and int(path.stat().st_mtime) <= int(previous):
            os.utime(path, (previous + 1, previous + 1))  # opcache compares whole seconds
        return path

    def configure(self, **changes):
        """Changes Options and rewrites the configuration, for the next start or restart."""
        self.options = options = dataclasses.replace(self.options, **changes)
        files = {
            "httpd.conf": httpd_config.render(self),
            "php.ini": f"session.save_path={self.dir}/tmp\n"
                       + php.ini_text(options.ini, options.probe),
            "fpm.conf": f"[global]\nerror_log = {self.dir}/log/php.log\n"
                        + php.fpm_pool("www", self.php_socket, options.workers) + options.pool,
        }
        if options.auth:
            digest = base64.b64encode(hashlib.sha1(options.auth[1].encode()).digest()).decode()
            files["users"] = f"{options.auth[0]}:{{SHA}}{digest}\n"
        for name, text in files.items():
            (self.dir / name).write_text(text.replace("${DIR}", str(self.dir)))

    def log(self, name):
        path = self.dir / "log" / name
        return path.read_text(errors="replace") if path.exists() else ""

    def error_log(self):
        return self.log("error.log")

    def logs(self):
        """Everything that httpd, PHP and the sanitizers wrote."""
        files = sorted(path.name for path in (self.dir / "log").iterdir() if path.stat().st_size)
        return "".join(f"--- {name}\n{self.log(name)}" for name in files)

    # Starting and stopping

    def _environment(self):
        env = {"PHP_INI_SCAN_DIR": "",
               **build.sanitizer_environment(scratch.libraries(), self.dir / "log")}
        for name, value in self.options.env.items():
            both = name == "LD_PRELOAD" and name in env
            env[name] = f"{env[name]} {value}" if both else str(value)
        return env

    def _httpd_command(self, *arguments):
        program = build.packaged(Path(build.apxs("SBINDIR")) / build.apxs("TARGET"))
        return [program, "-f", self.dir / "httpd.conf", *arguments]

    def _await(self, daemon, ready):
        wait_until(lambda: ready() or not daemon.running, "a server to start", interval=0.02)
        if not daemon.running:
            raise StartError(f"the server ended with status {daemon.status}:\n{self.logs()}")

    def _next_line(self, log, text):
        """A condition that holds once the log has that text one more time."""
        seen = self.log(log).count(text)
        return lambda: self.log(log).count(text) > seen

    def configtest(self):
        """Returns the CompletedProcess of httpd -t, with all its output in stdout."""
        return subprocess.run(
            self._httpd_command("-t"), env={**os.environ, **self._environment()}, text=True,
            errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=PATIENCE)

    def start(self):
        self.start_php()
        self.start_httpd()
        return self

    def start_httpd(self):
        ready = self._next_line("error.log", HTTPD_READY)
        self.httpd = Daemon([*self.options.launcher, *self._httpd_command("-DFOREGROUND")],
                            self.dir / "log/httpd.out", self._environment())
        self._await(self.httpd, ready)

    def start_php(self, user=build.WEB_USER):
        """user is php-cgi's, if we are root."""
        log, ini, env = self.dir / "log/php.log", self.dir / "php.ini", self._environment()
        if self.sapi == "fpm":
            ready = self._next_line("php.log", FPM_READY)
            command = [php.program("php-fpm"), "-F", "-c", ini, "-y", self.dir / "fpm.conf"]
            self.php = Daemon([*self.options.fpm_launcher, *command], log, env)
            self._await(self.php, ready)
        elif self.sapi == "cgi":
            self.php_socket.unlink(missing_ok=True)
            env.update(PHP_FCGI_CHILDREN=self.options.workers, PHP_FCGI_MAX_REQUESTS=0)
            command = [php.program("php-cgi"), "-c", ini, "-b", self.php_socket]
            self.php = Daemon([*self.options.fpm_launcher, *command], log, env,
                              user=user if build.IS_ROOT else None)
            self._await(self.php, self.php.children)

    def _stop(self, name, daemon, awaited=()):
        if not daemon:
            return
        if not daemon.stop(awaited):
            self._problems.append(f"{name} did not stop when asked")
        elif daemon.status < 0 and -daemon.status not in (signal.SIGKILL, signal.SIGTERM):
            self._problems.append(f"{name} died of signal {-daemon.status}")

    def stop_httpd(self, await_collector=True):
        """httpd waits only briefly for its collector, which then stores the rest by itself."""
        children = self.httpd.children() if self.httpd and await_collector else []
        collectors = [pid for pid in children if name_of(pid) == "xprof-collector"]
        self._stop("httpd", self.httpd, collectors)
        self.httpd = None

    def stop_php(self):
        self._stop("PHP", self.php)
        self.php = None

    def _reload(self, number):
        ready = self._next_line("error.log", HTTPD_READY)
        self.httpd.signal(number)
        self._await(self.httpd, ready)

    def graceful(self):
        """As apachectl graceful. Old children may still be finishing when this returns."""
        self._reload(signal.SIGUSR1)

    def restart(self):
        """As apachectl restart: the parent stays, the children are ended at once."""
        self._reload(signal.SIGHUP)

    def restart_httpd(self):
        """A full stop and start. PHP's FastCGI server keeps running."""
        self.stop_httpd()
        self.start_httpd()

    def restart_php(self):
        self.stop_php()
        self.start_php()

    def close(self):
        """Stops everything, removes every file, and fails if anything crashed meanwhile."""
        if not self.dir.exists():
            return
        try:
            self.stop_httpd(await_collector=False)
            self.stop_php()
            problems = self.problems()
            assert not problems, "\n".join([*problems, self.logs()[-20000:]])
        finally:
            release_port(self.port)
            scratch.remove(self.dir)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    # Looking inside

    def expect_crashes(self):
        """For a test that crashes a worker on purpose. UBSan's reports still count."""
        self._crashes_expected = True

    def problems(self):
        """Log lines that tell of a crash or a sanitizer's finding."""
        lines = self.logs().splitlines()
        if self._crashes_expected:
            return [line for line in lines if "runtime error:" in line]
        return self._problems + [line for line in lines
                                 if CRASH.search(line) or SANITIZER_REPORT.search(line)]

    def pids(self):
        """Every process: httpd's parent and children, the collector, and PHP."""
        return [pid for daemon in (self.httpd, self.php) if daemon for pid in daemon.pids()]

    def collector_pid(self):
        """Waits for the collector to be running."""
        def running():
            collector = self.api.json("/api/health")["collector"]
            return collector["running"] and collector["pid"]

        return wait_until(running, "the collector to run")

    def worker_pids(self):
        """The processes that run PHP, or without PHP, httpd's children."""
        if self.php:
            return self.php.children()
        reachable = self.options.module and self.options.prefix is not None
        collector = self.collector_pid() if reachable else None
        return [pid for pid in self.httpd.children() if pid != collector]

    def segment(self):
        """A path by which a test can read or overwrite the segment while httpd runs, or None."""
        files = read_each(f"/proc/{self.httpd.pid}/fd", os.readlink) if self.httpd else {}
        return next((path for path, name in files.items() if "memfd:xprof-segment" in name), None)
