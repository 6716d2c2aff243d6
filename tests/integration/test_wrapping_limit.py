# SPDX-License-Identifier: Apache-2.0
"""A probe that has more built-in functions to wrap than it has room for."""

import subprocess
from pathlib import Path

import harness
from harness import scratch
from recording import SHOW_ID, run


def probe_with_a_full_table():
    target = scratch.new_directory("full-probe") / "xprof.so"
    source = Path(__file__).with_name("full_wrapping_table.c")
    rule = (f"{target}:; $(COMPILE) $(xprof_so_CPPFLAGS) -O0 -c -o $@.o {source} && "
            "$(xprof_so_LINK) $@.o $(filter-out %-builtins.o,$(xprof_so_OBJECTS)) "
            "$(xprof_so_LDADD) $(LIBS)")
    subprocess.run(["make", "-s", "-C", harness.BUILD, "-o", "Makefile", "--eval", rule, target],
                   check=True)
    return target


def test_functions_beyond_the_limit_still_run_and_the_log_names_them(start_server):
    harness.php.require("fpm", "pdo_sqlite")
    server = start_server(harness.EVENT_FPM, directives=SHOW_ID, probe=probe_with_a_full_table())
    reply, trace = run(server, """echo levenshtein('a', 'a'), ' ',
        (new PDO('sqlite::memory:'))->query('SELECT 7')->fetchColumn();""")

    assert reply.text == "1024 7"
    assert (trace["partial"], trace["queries"]) == (False, [])
    for name in ("pdo::query", "password_verify"):
        assert (f"xprof: {name}() is not recorded: the limit of 1024 wrapped functions is reached"
                in server.logs())
