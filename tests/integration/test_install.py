# SPDX-License-Identifier: Apache-2.0
"""make install, and that the README's lines of configuration are enough."""

import subprocess
from pathlib import Path

from harness import BUILD, build, scratch, wait_until


def test_the_installed_files_and_five_lines_trace_wordpress(start_server, wordpress):
    destination = scratch.new_directory("destdir")
    subprocess.run(["make", "-s", "-C", BUILD, "install", f"DESTDIR={destination}"], check=True)
    module = Path(f"{destination}{build.apxs('LIBEXECDIR')}/mod_xprof.so")
    probe = Path(f"{destination}{build.php_config('--extension-dir')}/xprof.so")
    assert {path for path in destination.rglob("*") if path.is_file()} == {module, probe}

    server = start_server(docroot=wordpress.docroot, module=module, probe=probe)
    assert server.get("/", fault="slow-query").status == 200
    (summary,) = wait_until(lambda: server.api.json("/api/traces")["traces"], "the trace")
    queries = server.api.json(f"/api/traces/{summary['id']}")["queries"]
    assert "SELECT SLEEP(0.2)" in [query["sql"] for query in queries]


def test_the_probe_brings_few_libraries_into_php():
    dynamic = build.output_of("readelf", "-d", BUILD / "xprof.so")
    needed = {line.partition("[")[2].partition(".so")[0]
              for line in dynamic.splitlines() if "(NEEDED)" in line}
    system = {"libc", "libm", "libasan", "libubsan", "ld-linux-x86-64", "ld-linux-aarch64"}
    assert needed - system == {"libapr-1", "libpcre2-8"}


def test_each_file_exports_its_entry_points_alone():
    """Under mod_php they share a process, and each has its own copy of the engine."""
    def exports(name):
        lines = build.output_of("nm", "-D", "--defined-only", BUILD / name).splitlines()
        names = [line.split()[-1] for line in lines]
        # By the link, the two copies agree on one sampler.
        return [name for name in names if not name.startswith(("__odr_asan", "xprof_sampler_link"))]

    assert exports("mod_xprof.so") == ["xprof_module"]
    assert exports("xprof.so") == ["get_module"]
