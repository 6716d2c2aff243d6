# SPDX-License-Identifier: Apache-2.0
"""PHP's own language tests print the same with the probe, monitors and call graphs as without.

They come from Debian's source package of the PHP under test, so this needs root and a mirror.
"""

import re
import subprocess

import pytest

from harness import EVENT_FPM, build, php, scratch, wait_until
from monitoring import Monitor, totals

# The names that these tests give their functions most often.
MONITORED = ("test", "foo", "bar", "gen", "f", "Foo::__construct", "Test::__get", "var_dump")
# A test with any other section needs settings, input or extensions of its own.
PLAIN_SECTIONS = {"TEST", "DESCRIPTION", "CREDITS", "FILE", "EXPECT", "EXPECTF", "EXPECTREGEX"}
COUNTS_EXTENSIONS = "/Zend/tests/017.php"  # The probe is one more.
INI = {"display_errors": 1, "log_errors": 0, "html_errors": 0, "error_reporting": "E_ALL",
       "max_execution_time": 20}


def fetch_source():
    """Unpacks Zend/tests and tests/{classes,func,lang} in a new directory."""
    directory = scratch.new_directory("php-source")
    (directory / "lists/partial").mkdir(parents=True)
    mirrors = build.output_of("apt-get", "indextargets", "--format",
                              "deb-src $(REPO_URI) $(RELEASE) main", "Origin: Debian")
    (directory / "sources.list").write_text("\n".join({*mirrors.splitlines()}) + "\n")
    apt = ["apt-get", "-qq", f"-oDir::State::lists={directory}/lists", f"-oDir::Cache={directory}",
           f"-oDir::Etc::sourcelist={directory}/sources.list", "-oDir::Etc::sourceparts=-"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "--download-only", "php{}.{}".format(*php.version())],
                   cwd=directory, check=True)
    (tarball,) = directory.glob("*.orig.tar.xz")
    subprocess.run(["tar", "-xf", tarball, "--strip-components=1", "--no-same-owner", "--wildcards",
                    "*/Zend/tests", "*/tests/classes", "*/tests/func", "*/tests/lang"],
                   cwd=directory, check=True)
    return directory


def write_pages(source):
    """Writes each plain test's script beside it, and returns their URL paths."""
    paths = []
    for test in sorted(source.rglob("*.phpt")):
        parts = re.split(rb"(?m)^--([A-Z_]+)--\r?\n", test.read_bytes())
        sections = {name.decode(): text for name, text in zip(parts[1::2], parts[2::2])}
        if "FILE" in sections and sections.keys() <= PLAIN_SECTIONS:
            test.with_suffix(".php").write_bytes(sections["FILE"])
            paths.append(f"/{test.relative_to(source).with_suffix('.php')}")
    return paths


def printed(server, path):
    reply = server.get(path)
    return reply.status, reply.body


@pytest.fixture(scope="module")
def source():
    return fetch_source()


def test_the_probe_changes_no_output(start_server, source):
    paths = [path for path in write_pages(source) if path != COUNTS_EXTENSIONS]
    plain = start_server(EVENT_FPM, docroot=source, ini=INI, workers=1, module=False, probe=False)
    probed = start_server(EVENT_FPM, docroot=source, ini=INI, workers=1,
                          directives="XProfCallGraph 100%\nXProfSampleInterval 1ms")
    monitors = [Monitor(probed, name) for name in MONITORED]
    for monitor in monitors:
        monitor.capture(limit=1000)

    differing, unsteady = {}, []
    for path in paths:
        expected, got = printed(plain, path), printed(probed, path)
        if got == expected:
            continue
        # Some print an address, a time or a random number.
        if any(printed(plain, path) != expected for _ in range(3)):
            unsteady.append(path)
        else:
            differing[path] = expected, got
    print(f"{len(paths)} tests, of which {len(unsteady)} differ from run to run:", *unsteady)

    assert not differing, "\n".join(f"{path}: {pair!r:.1500}" for path, pair in differing.items())
    assert len(paths) > 4000 and len(unsteady) < len(paths) / 200
    assert all(totals(monitors))
    wait_until(lambda: probed.api.json("/api/callgraphs")["aggregates"], "a call graph")
