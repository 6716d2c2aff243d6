# SPDX-License-Identifier: Apache-2.0
"""Runs each cmocka program that tests/unit/sources.am lists."""

import os
import subprocess

import pytest

from harness import BUILD, ROOT, build

SOURCES = sorted((ROOT / "tests/unit").rglob("*.c"))
PROGRAMS = [source.relative_to(ROOT).with_suffix("") for source in SOURCES
            if "cmocka_run_group_tests" in source.read_text()]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_program(program, tmp_path):
    assert (BUILD / program).exists(), "list it in sources.am, and run: make check-programs"
    env = {**os.environ, "XPROF_SOURCE": str(ROOT),
           "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
    result = subprocess.run([*build.EMULATOR, BUILD / program], cwd=tmp_path, env=env, text=True,
                            errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            timeout=300)
    assert result.returncode == 0, result.stdout
    assert "[       OK ]" in result.stdout, "the program ran no test"
