# SPDX-License-Identifier: Apache-2.0
"""OpenSearch nodes on loopback, from conda-forge's build."""

import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from . import build, scratch
from .client import Client
from .process import Daemon, free_port, is_alive, send_signal, wait_until

# As root the nodes run as the web user, who may not be able to read the checkout.
CACHE = Path("/var/cache" if build.IS_ROOT
             else os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
PREFIX = CACHE / "mod_xprof/opensearch"
DISTRIBUTION = PREFIX / "libexec/opensearch"
JSON = {"Content-Type": "application/json"}

# Tests are short, so starting quickly matters more than peak speed.
QUICK_START = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

under_test = None  # The Cluster that servers are given, if any.


def install():
    """Returns False if it is not installed, and cannot be."""
    PREFIX.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{PREFIX}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PREFIX / "conda-meta/history").exists() or not DISTRIBUTION.exists():
            if not shutil.which("micromamba"):
                return False
            subprocess.run(["micromamba", "create", "-q", "-y", "-p", PREFIX, "--override-channels",
                            "-c", "conda-forge", "opensearch=3"], check=True)
    return True


def await_sent(state_dir, timeout=600):
    wait_until(lambda: not list(Path(state_dir).glob("outbox-*/*.bulk1")), "an empty outbox",
               timeout=timeout)


def prefix_of(state_dir):
    return f"t{hashlib.sha1(bytes(state_dir)).hexdigest()[:12]}"


class Cluster(Client):
    """A client of one node."""

    def arguments(self, state_dir):
        """For XProfStore: each state directory has indexes of its own."""
        return self.url(), f"prefix={prefix_of(state_dir)}"

    def call(self, method, path, body=None, **params):
        reply = self.request(method, path, body=body and json.dumps(body), headers=JSON, **params)
        assert reply.status in (200, 201), reply
        return reply.json()

    def is_green(self, nodes=1):
        try:
            reply = self.get("/_cluster/health")
        except OSError:
            return False
        return reply.status == 200 and (
            reply.json()["status"], reply.json()["number_of_nodes"]) == ("green", nodes)

    def await_outbox(self, state_dir):
        """Waits until all that was in it can be searched."""
        await_sent(state_dir)
        self.call("POST", f"/{prefix_of(state_dir)}-*/_refresh")


class Node(Cluster):
    def __init__(self, name, transport_ports, java=QUICK_START, settings=()):
        """transport_ports has the port of each node's name, which is also its zone."""
        super().__init__(free_port())
        self.dir = scratch.new_directory(name)
        self.daemon = None
        self._java = java
        for part in ("config", "data", "logs", "modules", "plugins", "tmp"):
            (self.dir / part).mkdir()
        (self.dir / "lib").symlink_to(DISTRIBUTION / "lib")
        shutil.copytree(DISTRIBUTION / "modules/transport-netty4",
                        self.dir / "modules/transport-netty4")
        shutil.copy(DISTRIBUTION / "config/log4j2.properties", self.dir / "config")
        (self.dir / "config/opensearch.yml").write_text(json.dumps({
            "cluster.name": f"xprof-{min(transport_ports.values())}", "node.name": name,
            "network.host": "127.0.0.1", "http.port": self.port,
            "transport.port": transport_ports[name],
            "discovery.seed_hosts": [f"127.0.0.1:{port}" for port in transport_ports.values()],
            "cluster.initial_cluster_manager_nodes": list(transport_ports),
            "cluster.routing.allocation.disk.threshold_enabled": False,
            "node.attr.zone": name, **dict(settings)}))
        if build.IS_ROOT:  # OpenSearch refuses to run as root.
            subprocess.run(["chown", "-hR", build.WEB_USER.pw_name, self.dir], check=True)

    def start(self, **options):
        self.daemon = Daemon(
            [PREFIX / "bin/java", *self._java, f"-Djava.io.tmpdir={self.dir}/tmp",
             f"-javaagent:{DISTRIBUTION}/agent/opensearch-agent.jar", "-Dlog4j2.disable.jmx=true",
             f"-Dopensearch.path.home={self.dir}", f"-Dopensearch.path.conf={self.dir}/config",
             "-Dopensearch.distribution.type=tar", "-cp", f"{DISTRIBUTION}/lib/*",
             "org.opensearch.bootstrap.OpenSearch"],
            self.dir / "out.log", {"LANG": "C.UTF-8"}, build.WEB_USER if build.IS_ROOT else None,
            **options)
        return self

    def await_green(self, nodes=1):
        wait_until(lambda: not self.daemon.running or self.is_green(nodes), "a green cluster",
                   timeout=300, interval=0.3)
        assert self.daemon.running, (self.dir / "out.log").read_text()[-5000:]
        return self

    def kill(self):
        self.daemon.kill()


def nodes(count, **options):
    """The nodes of a new cluster, not yet started."""
    ports = {f"node{number}": free_port() for number in range(count)}
    return [Node(name, ports, **options) for name in ports]


def shared():
    """Starts the run's one node, unless another of its processes has."""
    record = scratch.path() / "opensearch.json"
    with open(scratch.path() / "opensearch.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not record.exists():
            [node] = nodes(1)
            node.start(outlives_starter=True)
            record.write_text(json.dumps([node.daemon.pid, node.port]))
            node.await_green()
    return Cluster(json.loads(record.read_text())[1])


def stop_shared():
    record = scratch.path() / "opensearch.json"
    if record.exists():
        pid = json.loads(record.read_text())[0]
        send_signal(pid, signal.SIGKILL)
        wait_until(lambda: not is_alive(pid), "OpenSearch to end")
