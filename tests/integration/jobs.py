# SPDX-License-Identifier: Apache-2.0
"""What the tests of commands and jobs share."""

from harness import Command, wait_until
from recording import trace_by_id


def await_socket(server):
    wait_until((server.state_dir / "probe.sock").exists, "the collector's socket")
    return server


def stored(server, expression=None):
    """The summaries of jobs and commands, oldest first."""
    return server.api.json("/api/traces", origin="job", filter=expression)["traces"][::-1]


def runs(server, name, count=1):
    """Exactly so many whole traces of that name, oldest first."""
    expression = 'endpoint = "%s"' % name.replace("\\", "\\\\")
    wait_until(lambda: len(stored(server, expression)) >= count, f"{count} traces of {name}")
    found = stored(server, expression)
    assert len(found) == count
    return [trace_by_id(server, summary["id"]) for summary in found]


def names(server):
    """The names of all that has ended, oldest first. A last command proves the list whole."""
    server.write("last.php", "<?php echo xprof_trace_id();")
    trace_by_id(server, Command(server, "last.php").wait().stdout)
    return [trace["endpoint"] for trace in stored(server, 'endpoint != "last.php"')]


def finding(trace, kind):
    found, = [finding for finding in trace["findings"] if finding["kind"] == kind]
    return found
