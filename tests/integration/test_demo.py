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
from harness import wait_until, watching
from harness.mcp import McpClient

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


def play_bad_deploy(site, api, clock):
    """The demo's script goes by the same clock as its servers."""
    def incident():
        # The demo's own traffic does not speed up with the clock.
        for post in (101, 102):
            site.get("/", p=post)
        clock.advance(5)
        incidents = api.json("/api/incidents")["incidents"]
        print(clock.shift, [one["message"] for one in incidents])
        return [one for one in incidents if one["deploy"]
                and one["cause"] and one["cause"]["function"] == "recount_stock"]

    [found] = wait_until(incident, "the bad deploy's incident", timeout=120, interval=0.3)
    assert "after stock-sync was updated from 1.0 to 1.1" in found["message"]
    return found


def use_every_tool(api, incident):
    lines = (harness.ROOT / "conf/wordpress/planted-faults.php").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "SELECT post_title" in text)
    with McpClient(api) as client:
        found = wait_until(lambda: re.search(r"\b[0-9a-f]{32}\b", client.text(
            "search_traces", filter='finding = n-plus-one AND http.url contains "n-plus-one"')),
            "the planted N+1")
        assert f"planted-faults.php:{line}" in client.text("report", kind="trace", id=found[0])
        arguments = {"report": {"kind": "incident", "id": incident["id"]},
                     "compare": {"base_filter": "duration < 100ms"}}
        assert len(client.tools) == 8
        for name in client.tools:
            assert client.text(name, **arguments.get(name, {})).startswith("# ")


def test_the_demo_serves_wordpress_until_ctrl_c(tmp_path):
    port, output, clock = harness.free_port(), tmp_path / "output", watching.Clock()
    with open(output, "w") as file:
        # A test run in the background ignores SIGINT, and would pass that on.
        demo = subprocess.Popen(["env", "--default-signal=INT", DEMO, "--port", str(port)],
                                stdout=file, stderr=file, cwd="/", start_new_session=True,
                                env={**os.environ, **clock.env})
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
        api = harness.Client(port, "/xprof", patient=True)
        use_every_tool(api, play_bad_deploy(site, api, clock))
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
