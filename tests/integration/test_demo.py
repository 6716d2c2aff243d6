# SPDX-License-Identifier: Apache-2.0
"""conf/demo, as the README tells a newcomer to run it."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import harness
from harness import wait_until

DEMO = harness.ROOT / "conf/demo"

pytestmark = pytest.mark.skipif(harness.SANITIZED or "XPROF_PHP_CONFIG" in os.environ,
                                reason="the demo runs an ordinary build on Debian's PHP")


def processes_naming(text):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if text.encode() in Path(f"/proc/{pid}/cmdline").read_bytes():
                found.append(int(pid))
    return found


def test_the_demo_serves_wordpress_until_ctrl_c(tmp_path):
    port, output = harness.free_port(), tmp_path / "output"
    with open(output, "w") as file:
        # A test run in the background ignores SIGINT, and would pass that on.
        demo = subprocess.Popen(["env", "--default-signal=INT", DEMO, "--port", str(port)],
                                stdout=file, stderr=file, cwd="/", start_new_session=True)
    try:
        wait_until(lambda: "Ctrl-C" in output.read_text() or demo.poll() is not None, timeout=300)
        assert f"http://127.0.0.1:{port}/xprof/" in output.read_text()
        directory = re.search(r"(/tmp/\S+)/log", output.read_text())[1]
        site = harness.Client(port)
        assert "Planted post 30" in site.get("/").text
        assert site.get("/xprof/").status == 200
        assert site.json("/xprof/api/health")["probes"]
        wait_until(lambda: site.json("/xprof/api/traces", filter='http.url contains "fault="')
                   ["traces"], "a planted fault's trace")
        wait_until(lambda: site.json("/xprof/api/overview")["hooks"], "a hook in the overview")
        wait_until(lambda: [row for row in site.json("/xprof/api/overview")["calls"]
                            if row["name"].startswith("redis GET") and row["hits"]], "a hit")
        wait_until(lambda: {"planted_job_n_plus_one", "charge_card", "resize_image"} <= {
            job["endpoint"] for job in site.json("/xprof/api/jobs")["jobs"]}, "jobs")
        assert processes_naming(directory)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(demo.pid, signal.SIGINT)
        demo.wait(timeout=120)
    assert demo.returncode == 0, output.read_text()
    wait_until(lambda: not processes_naming(directory), "the demo's processes to end")
    assert not Path(directory).exists()


@pytest.mark.parametrize("arguments, cause", [
    (["--port", "http"], 'not "http"'), (["--port=70000"], 'not "70000"'), (["--port"], "a number"),
    (["--prot", "8080"], 'unknown argument "--prot"'),
])
def test_a_bad_argument_is_named(arguments, cause):
    result = subprocess.run([DEMO, *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and cause in result.stderr


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        result = subprocess.run([DEMO, "--port", port], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and f"cannot listen on port {port}" in result.stderr
