# SPDX-License-Identifier: Apache-2.0
"""Faults under steady load, with every feature on: no page fails, and the product recovers."""

import contextlib
import http.client
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import threading
import time
import uuid
from email.utils import parsedate_to_datetime
from pathlib import Path

import pytest

import harness
from harness import php, scratch, wait_until
from harness.build import IS_ROOT, WEB_USER, compile_library
from harness.disk import MountRefused, SmallDisk
from harness.process import is_alive, is_asleep, name_of, send_signal, steady
from harness.xhprof import ROOT, Aggregator, profile
from monitoring import JIT, OBSERVER
from planted_traces import event, plant, search, trace

PAGE = """<?php
function digest($text) { usleep(500); return md5($text); }
$database = new PDO('sqlite::memory:');
@$missing++;
echo digest($database->query("SELECT 'page'")->fetchColumn());
"""
EXPECTED = (200, "71860c77c6745379b0d44304d66b6a13")  # md5sum of "page"
MONITORED = ["digest", "md5", "hook:mod_rewrite:translate_name"]
BOTH_KINDS = [harness.PREFORK, harness.EVENT_FPM]
TRACE_COUNTERS = ("traces", "trace_records", "trace_backlog", "unstored_traces")

# What a fault may do to the traces of the pages that are served meanwhile.
ALL_STORED, STORED_OR_COUNTED, ANY_FATE = range(3)


@pytest.fixture
def start_site(start_server):
    def start(stack, directives="", files=None, **options):
        server = start_server(stack, files={"page.php": PAGE, **(files or {})},
                              directives=f"XProfCallGraph 20%\n{directives}", **options)
        server.uploads = []
        wait_until(lambda: upload(server) == 202, "the first upload")
        switch_on(server)
        return server

    return start


def health(server):
    return server.api.json("/api/health")


def upload(server):
    """Returns the status. What is acknowledged is noted, and must never be missing again."""
    name = uuid.uuid4().hex
    status = Aggregator(server).collect(name, profile({ROOT: 9, f"{ROOT}==>{name}": 5}),
                                        labels={"app": "kept"}).status
    if status == 202:
        server.uploads.append(name)
    return status


def assert_uploads_are_kept(server):
    expected = {f"{ROOT}==>{name}" for name in list(server.uploads)}
    assert expected <= Aggregator(server).download({"labels": {"app": "kept"}}).keys()


def monitor_of(server, query):
    entry = next(entry for entry in server.api.json("/api/mon_get_all") if entry["query"] == query)
    return dict(zip(("mod", "fun", "arity"), entry["mfa"]))


def switch_on(server):
    """Monitors with captures, and a sampling session. What is on already stays on."""
    server.get("/page.php")
    for query in MONITORED:
        reply = server.api.get("/api/mon_start", query=query)
        assert reply.status in (204, 409), reply
        reply = server.api.get("/api/capture", **monitor_of(server, query), threshold=0, limit=1000)
        assert reply.status == 202, reply
    reply = server.api.get("/prof", event="wall", duration=3600)
    assert reply.status in (202, 409), reply


@contextlib.contextmanager
def uploading(server):
    done = threading.Event()

    def run():
        while not done.wait(0.1):
            with contextlib.suppress(OSError, http.client.HTTPException):
                upload(server)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def lost_traces(server):
    counts = health(server)["dropped"]
    return sum(counts[name] for name in TRACE_COUNTERS)


@contextlib.contextmanager
def steady_load(server, traces=ALL_STORED, failures=0):
    """Pages and uploads. No more pages than `failures` may differ from the bare site's."""
    mark, lost_before = uuid.uuid4().hex[:16], lost_traces(server)
    with server.traffic(f"/page.php?load={mark}", pause=0.01) as traffic, uploading(server):
        traffic.wait_for(5)
        yield traffic
        traffic.wait_for(5)
    wrong = [reply for reply in traffic.replies if (reply.status, reply.text) != EXPECTED]
    assert len(wrong + traffic.errors) <= failures, wrong + traffic.errors

    def unaccounted():
        stored = len(search(server, f"http.url endswith {mark}"))
        counted = lost_traces(server) - lost_before if traces == STORED_OR_COUNTED else 0
        return len(traffic.replies) - stored - counted

    if traces != ANY_FATE:
        wait_until(lambda: unaccounted() <= 0, "each page's trace", interval=0.2)


def assert_working(server, clock_shift=0, problems=0):
    """Each feature takes in new requests, and every acknowledged upload is there."""
    path = f"/page.php?mark={uuid.uuid4().hex[:16]}"
    began = int(time.time()) + clock_shift

    def traced():
        reply = server.api.get("/api/traces", filter=f'http.url contains "{path}"', limit=1)
        return reply.status == 200 and any(
            server.api.json(f"/api/traces/{found['id']}")["queries"]
            for found in reply.json()["traces"])

    def counted():
        # Seconds from before the clock was set back lie in the future.
        return all(any(sample["count"] and sample["time"] < began + 600 for sample in
                       server.api.json("/api/data", **monitor_of(server, query), last_ts=began))
                   for query in MONITORED)

    def samples():
        return (health(server)["session"] or {}).get("samples", 0)

    def call_graphs():
        return {found["id"] for found in server.api.json("/api/callgraphs")["profiles"]
                if not found["uploaded"]}

    def await_with_traffic(condition, what):
        wait_until(lambda: server.get(path) and condition(), what)

    first_samples, first_graphs = samples(), call_graphs()
    await_with_traffic(traced, "a new trace")
    await_with_traffic(counted, "the monitors to count")
    await_with_traffic(lambda: samples() > first_samples, "new samples in the session")
    await_with_traffic(lambda: call_graphs() - first_graphs, "a new call graph")
    wait_until(lambda: upload(server) == 202, "a new upload")
    # Health rightly goes on saying for ten minutes that traces were lost meanwhile.
    wait_until(lambda: sum("dropped lately" not in text for text in health(server)["problems"])
               == problems, "problems to be withdrawn")
    assert_uploads_are_kept(server)


def next_collector(server, old):
    return wait_until(lambda: (pid := server.collector_pid()) != old and pid, "a new collector")


@pytest.mark.parametrize("stack", BOTH_KINDS)
def test_a_killed_collector_is_replaced(start_site, stack):
    server = start_site(stack)
    with steady_load(server, STORED_OR_COUNTED) as traffic:
        for _ in range(2):
            collector = server.collector_pid()
            os.kill(collector, signal.SIGKILL)
            next_collector(server, collector)
            traffic.wait_for(20)
    assert server.api.json("/api/health")["collector"]["restarts"] == 2
    assert_working(server)


def test_a_stopped_collector_is_reported_and_then_replaced(start_site):
    server = start_site(harness.EVENT_FPM)
    collector = server.collector_pid()
    with steady_load(server, STORED_OR_COUNTED):
        os.kill(collector, signal.SIGSTOP)
        problems = wait_until(lambda: server.api.json("/api/health")["problems"], "the report")
        assert "collector is not running" in problems[0]
        next_collector(server, collector)
    assert not is_alive(collector) and health(server)["collector"]["restarts"] == 1
    assert_working(server)


def test_workers_may_be_killed_at_any_moment(start_site):
    php.require("fpm")
    server, kills = start_site(harness.EVENT_FPM), 15
    with steady_load(server, STORED_OR_COUNTED, failures=kills) as traffic:
        for _ in range(kills):
            send_signal(random.choice(wait_until(server.worker_pids)), signal.SIGKILL)
            traffic.wait_for(5)
    assert_working(server)


def resources(server):
    """What httpd's parent holds, and so what every later child inherits."""
    parent = Path(f"/proc/{server.httpd.pid}")

    def read():
        # It opens files for a moment, and more of them just after a restart.
        wait_until(lambda: is_asleep(server.httpd.pid), "httpd's parent to be idle")
        return {
            "descriptors": len(os.listdir(parent / "fd")),
            "shared mappings": len(re.findall(r"^\S+ rw-s", (parent / "maps").read_text(), re.M)),
            "segment": server.segment().stat().st_ino,
            "files": sorted(os.listdir(server.dir / "run")),
        }

    return steady(read)


def count_semaphores():
    return len(Path("/proc/sysvipc/sem").read_text().splitlines())


def anonymous_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_a_hundred_graceful_restarts_leak_nothing(start_site):
    server = start_site(harness.EVENT_FPM, directives="Mutex sysvsem xprof")
    semaphores = count_semaphores()
    with steady_load(server) as traffic:
        for count in range(105):
            server.graceful()
            traffic.wait_for(1)
            if count == 4:
                before, memory = resources(server), anonymous_kib(server.httpd.pid)
    assert resources(server) == before
    assert count_semaphores() - semaphores < 50  # The count is the machine's, other tests' too.
    if not harness.SANITIZED:  # ASan holds freed memory back.
        assert anonymous_kib(server.httpd.pid) - memory < 400
    assert server.api.json("/api/health")["collector"]["restarts"] == 0
    assert_working(server)

    def collectors():
        return [pid for pid in server.pids() if name_of(pid) == "xprof-collector"]

    wait_until(lambda: len(collectors()) == 1, "earlier collectors to end")


def test_mod_php_is_reloaded_by_graceful_restarts(start_site):
    server = start_site(harness.PREFORK, directives="Mutex file:${DIR}/run xprof")
    before = resources(server)
    with steady_load(server) as traffic:
        for _ in range(10):
            server.graceful()
            traffic.wait_for(2)
    assert resources(server) == before
    server.restart()
    assert_working(server)


def mapped_segments(pid):
    """Their inodes."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    return [int(inode) for inode in re.findall(r"(\d+) +/memfd:xprof-segment", maps)]


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_httpd_is_restarted_under_a_running_fpm(start_site, how):
    server = start_site(harness.EVENT_FPM, workers=1)
    with steady_load(server):
        assert_working(server)
    workers = server.worker_pids()
    if how == "killed":
        server.httpd.kill()
    server.stop_httpd()
    server.start_httpd()
    switch_on(server)
    with steady_load(server):
        assert_working(server)
    assert server.worker_pids() == workers
    with contextlib.suppress(PermissionError):  # Only root may look into a worker.
        assert mapped_segments(workers[0]) == [server.segment().stat().st_ino]


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_fpm_is_restarted_under_a_running_httpd(start_site, how):
    server = start_site(harness.EVENT_FPM, directives="<Proxy fcgi://localhost>\nProxySet retry=0\n"
                                                      "</Proxy>")
    with server.traffic("/page.php") as traffic:
        traffic.wait_for(10)
        if how == "killed":
            server.php.kill()
        server.restart_php()
    with steady_load(server):
        assert_working(server)


def test_the_collector_ends_with_a_killed_parent(start_site):
    server = start_site(harness.EVENT_FPM)
    collector = server.collector_pid()
    server.httpd.signal(signal.SIGKILL)
    wait_until(lambda: not is_alive(collector), "the collector to end")


@pytest.mark.parametrize("stack", BOTH_KINDS)
def test_random_bytes_in_the_segment_fail_no_page(start_site, stack):
    server = start_site(stack)
    path = server.segment()
    size, chance = path.stat().st_size, random.Random(7)
    with steady_load(server, ANY_FATE) as traffic, open(path, "r+b", buffering=0) as segment:
        for _ in range(2):
            segment.seek(0)
            segment.write(chance.randbytes(size))
            traffic.wait_for(20)
    switch_on(server)
    assert_working(server)


def probe_of_another_version():
    """This build's probe, linked again with another number for the segment's layout."""
    target = scratch.new_directory("other-probe") / "xprof.so"
    rule = (f"{target}:; $(COMPILE) -c -o $@.o {Path(__file__).with_name('other_layout.c')} && "
            "$(xprof_so_LINK) $@.o $(xprof_so_OBJECTS) $(xprof_so_LDADD) $(LIBS)")
    subprocess.run(["make", "-s", "-C", harness.BUILD, "-o", "Makefile", "--eval", rule, target],
                   check=True)
    return target


def test_a_probe_of_another_version_stands_aside_and_is_reported(start_site):
    server = start_site(harness.EVENT_FPM)
    server.configure(probe=probe_of_another_version())
    server.restart_php()
    began = time.time()
    with steady_load(server):
        assert "another version" in " ".join(health(server)["problems"])
    newest = search(server, after=began)[0]
    assert server.api.json(f"/api/traces/{newest['id']}")["php"] is None

    server.configure(probe=True)
    server.restart_php()
    with steady_load(server):
        assert_working(server, problems=1)  # The report stays for ten minutes.


def test_the_wall_clock_may_jump(start_site):
    directory = scratch.new_directory("clock")
    shift = directory / "shift"
    shift.write_bytes(struct.pack("q", 0))
    library = compile_library(Path(__file__).with_name("shifted_clock.c"), directory / "shift.so")
    server = start_site(harness.EVENT_FPM, env={"LD_PRELOAD": library, "CLOCK_SHIFT_FILE": shift})
    with steady_load(server), open(shift, "r+b") as file:
        for seconds in (2 * 86400, -3600, 0):
            os.pwrite(file.fileno(), struct.pack("q", seconds), 0)
            date = parsedate_to_datetime(server.get("/page.php").headers["Date"])
            assert date.timestamp() - time.time() == pytest.approx(seconds, abs=600)
            assert_working(server, seconds)


@pytest.mark.parametrize("mechanism", ["pthread", "sysvsem", "fcntl:${DIR}/run"])
def test_a_worker_killed_while_it_holds_the_mutex(start_site, mechanism):
    directory = scratch.new_directory("holder", writable=True)
    directory.chmod(0o777)
    library = compile_library(Path(__file__).with_name("dying_holder.c"), directory / "holder.so",
                              "-D_GNU_SOURCE")
    server = start_site(harness.PREFORK, directives=f"Mutex {mechanism} xprof",
                        env={"LD_PRELOAD": library, "DIE_HOLDING_FILE": directory / "now"})
    with steady_load(server):
        (directory / "now").touch()
        with pytest.raises(ConnectionError):
            server.api.get("/api/mon_start", query="first")
        assert server.api.get("/api/mon_start", query="second").status == 204
    assert_working(server)


def test_a_deleted_state_directory_comes_back(start_site):
    server = start_site(harness.EVENT_FPM)
    assert_working(server)
    with steady_load(server, ANY_FATE):
        server.state_dir.rename(server.dir / "deleted")
        shutil.rmtree(server.dir / "deleted", ignore_errors=True)
        wait_until(server.state_dir.exists, "the directory")
        wait_until(lambda: health(server)["dropped"]["deleted_stores"] >= 2, "the report")
        server.uploads.clear()
        wait_until(lambda: len(server.uploads) > 1, "an upload to the new store")
        del server.uploads[0]  # It may have been under way, to the old one.
    assert_working(server)


def await_refusals(server, before_each=lambda: None):
    """Until both stores have failed to write, and /api/health says so."""
    def refuses():
        before_each()
        state = health(server)
        return (state["dropped"]["unstored_traces"] and state["dropped"]["unstored_call_graphs"]
                and "Traces cannot be stored" in " ".join(state["problems"])
                and upload(server) >= 500)

    wait_until(refuses, "writes to fail")


def test_a_state_directory_may_become_read_only(start_site):
    server = start_site(harness.EVENT_FPM)
    with steady_load(server, STORED_OR_COUNTED):
        assert_working(server)
        server.state_dir.chmod(0o500)
        for path in server.state_dir.glob("*.db*"):
            path.chmod(0o400)
        server.graceful()  # Files that are open stay writable.
        await_refusals(server)
        for path in server.state_dir.glob("*.db*"):
            path.chmod(0o600)
        server.state_dir.chmod(0o700)
        assert_working(server)
    assert health(server)["dropped"]["damaged_stores"] == 0


@pytest.fixture
def small_disk():
    try:
        disk = SmallDisk(megabytes=32)
    except MountRefused as refusal:
        pytest.skip(f"a full disk is only simulated, since no tmpfs can be mounted: {refusal}")
    yield disk
    disk.close()


def test_the_disk_may_fill_up(small_disk, start_site):
    server = start_site(harness.EVENT_FPM, state_dir=small_disk.path / "state",
                        launcher=small_disk.launcher)
    with steady_load(server, STORED_OR_COUNTED) as traffic:
        assert_working(server)
        await_refusals(server, small_disk.fill)
        assert_uploads_are_kept(server)

        collector = server.collector_pid()
        server.graceful()
        next_collector(server, collector)
        small_disk.fill()
        traffic.wait_for(20)
        small_disk.make_room()
        assert_working(server)
    state = health(server)
    assert (state["dropped"]["damaged_stores"], state["collector"]["restarts"]) == (0, 0)


def test_a_full_disk_spoils_no_saved_file(small_disk, start_server):
    server = start_server("event", state_dir=small_disk.path / "state",
                          launcher=small_disk.launcher)
    assert server.api.json("/api/fav_add", query="saved") == ["saved"]
    assert server.api.get("/prof", duration=1).status == 202
    result = wait_until(lambda: server.api.get("/prof?last").headers["Location"], "a result")

    def loses_a_result():  # An idle store gives room back, so it may take another try.
        small_disk.fill()
        server.api.get("/prof", duration=1)
        return health(server)["dropped"]["profile_results"]

    def refuses_a_favourite():
        small_disk.fill()
        return server.api.get("/api/fav_add", query=f"f{uuid.uuid4().hex}").status >= 500

    wait_until(loses_a_result, "a result to be counted as lost")
    wait_until(refuses_a_favourite, "a refusal")
    assert "saved" in server.api.json("/api/fav_get_all") and server.get(result).status == 200
    assert not any(found["error"] for found in server.api.json("/prof/results")["results"])


def test_a_store_that_is_damaged_in_use_costs_no_page_and_no_upload(start_site):
    state_dir = plant(trace("/", event("query", sql=f"SELECT '{os.urandom(1000).hex()}'"))
                      for _ in range(300))
    server = start_site(harness.EVENT_FPM, state_dir=state_dir)

    def is_noticed():
        server.api.get("/api/traces", filter="db.query contains absent")
        return health(server)["dropped"]["damaged_stores"]

    with steady_load(server, ANY_FATE):
        with open(state_dir / "traces.db", "r+b") as file:
            file.seek(40960)
            file.write(random.Random(7).randbytes(200_000))
        assert wait_until(is_noticed, "the damage to be noticed") == 1
        assert_working(server)
    assert list(state_dir.glob("traces.db.damaged-*"))


@pytest.mark.skipif(not IS_ROOT, reason="needs root, to run pools as other users")
@pytest.mark.parametrize("in_group", [True, False])
def test_a_pool_of_another_user_is_profiled_if_it_is_in_httpds_group(start_server, in_group):
    php.require("fpm")
    pool = php.fpm_pool("other", "${DIR}/tmp/other.sock", 1, user="nobody")
    pool += f"group = {WEB_USER.pw_gid}\n" if in_group else ""
    handler = ('<Location /other.php>\nSetHandler "proxy:unix:${DIR}/tmp/other.sock|fcgi://other"\n'
               "</Location>")
    server = start_server(harness.EVENT_FPM, files={"page.php": PAGE, "other.php": PAGE},
                          pool=pool, directives=f"XProfCallGraph 20%\n{handler}")
    reply = server.get("/other.php")
    assert (reply.status, reply.text) == EXPECTED
    assert bool(server.api.json("/api/health")["probes"]) == in_group
    assert ("Add it to httpd's group" in server.logs()) != in_group

    # Both pools share the opcache that monitors patch.
    server.uploads = []
    switch_on(server)
    with steady_load(server):
        assert {(reply.status, reply.text) for reply in server.load("/other.php", 50)} == {EXPECTED}
        assert_working(server, problems=0 if in_group else 1)
    assert ("Add it to httpd's group" in str(health(server)["problems"])) != in_group


@pytest.mark.parametrize("peer, ini, start", [
    ("xdebug", {"xdebug.mode": "develop,coverage"}, "xdebug_start_code_coverage();"),
    ("tideways_xhprof", {}, "tideways_xhprof_enable();"),
    ("excimer", {}, "$excimer = new ExcimerProfiler(); $excimer->setPeriod(0.0002); "
                    "$excimer->start();"),
], ids=["xdebug", "tideways_xhprof", "excimer"])
def test_another_profiler_may_run_too(start_site, peer, ini, start):
    php.require("fpm")  # They are built for Debian's PHP.
    kind = "zend_extension" if peer == "xdebug" else "extension"
    server = start_site(harness.EVENT_FPM, files={"page.php": f"<?php {start} ?>{PAGE}"},
                        ini={kind: php.extension(peer), "xprof.observer": 1, **ini})
    with steady_load(server):
        assert_working(server)


@pytest.mark.parametrize("ini", [{}, {**JIT, **OBSERVER}], ids=["interpreted", "jit"])
def test_code_may_be_preloaded_and_compiled(start_site, ini):
    if ini and php.version() < (8, 2):
        pytest.skip("the JIT of PHP 8.1 hides calls of built-in functions")
    _, function, *rest = PAGE.splitlines(keepends=True)
    server = start_site(harness.EVENT_FPM, files={
        "preload.php": f"<?php {function}", "page.php": "".join(["<?php ", *rest]),
        "jit.php": "<?= (int) opcache_get_status(false)['jit']['on'];",
    }, ini={**ini, "opcache.preload": "${DIR}/htdocs/preload.php",
            "opcache.preload_user": WEB_USER.pw_name})
    with steady_load(server):
        assert_working(server)
    assert server.get("/jit.php").text == str(int(bool(ini)))


@pytest.mark.parametrize("stack, needs, ending", [
    (harness.EVENT_FPM, ["fpm"], "fastcgi_finish_request(); echo digest('late');"),
    ("event+cgi", ["pcntl", "posix"],
     "if (pcntl_fork() === 0) { digest('child'); posix_kill(getmypid(), 9); } pcntl_wait($_);"),
], ids=["fastcgi_finish_request", "pcntl_fork"])
def test_a_script_may_outlive_its_reply_or_fork(start_site, stack, needs, ending):
    php.require(*needs)
    server = start_site(stack, files={"page.php": PAGE + ending})
    with steady_load(server):
        assert_working(server)
