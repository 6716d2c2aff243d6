# SPDX-License-Identifier: Apache-2.0
"""The check of includes that .ci/lint runs."""

import subprocess

import pytest

from harness import ROOT


def check(directory, path, text):
    (directory / path).parent.mkdir(parents=True)
    (directory / path).write_text(text)
    return subprocess.run([ROOT / ".ci/layers", path], cwd=directory, text=True,
                          capture_output=True)


@pytest.mark.parametrize("path, header, complaint", [
    ("engine/base/a.c", '"engine/trace/trace.h"', "not in a lower layer"),
    ("engine/trace/a.c", '"engine/monitor/table.h"', "not in a lower layer"),
    ("engine/trace/a.c", '"engine/trace/filter/keys.h"', "not in a lower layer"),
    ("engine/store/sqlite/a.c", '"engine/store/opensearch/cluster.h"', "not in a lower layer"),
    ("engine/php/core/a.c", '"engine/php/tracing/tracer.h"', "not in a lower layer"),
    ("engine/unlisted/a.c", '"engine/base/text.h"', "not in a lower layer"),
    ("engine/base/a.c", '"engine/base/../trace/trace.h"', "not in a lower layer"),
    ("engine/base/a.c", '"../trace/trace.h"', "must start at the root"),
    ("engine/php/a.c", '"engine/store/store.h"', "the probe may not"),
    ("engine/trace/a.c", "<httpd.h>", "only mod_xprof/"),
    ("mod_xprof/a.c", "<php.h>", "only engine/php/"),
])
def test_a_forbidden_include_fails(tmp_path, path, header, complaint):
    result = check(tmp_path, path, f"#include {header}\n")
    assert result.returncode == 1
    assert result.stderr.startswith(path) and complaint in result.stderr


@pytest.mark.parametrize("path, header", [
    ("engine/trace/a.c", '"engine/trace/trace.h"'),
    ("engine/trace/filter/a.c", '"engine/trace/analysis/digest.h"'),
    ("mod_xprof/api/a.c", '"engine/store/store.h"'),
    ("engine/php/tracing/a.c", "<php.h>"),
])
def test_an_include_of_a_lower_layer_passes(tmp_path, path, header):
    result = check(tmp_path, path, f"#include {header}\n")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_guard_must_spell_its_path(tmp_path):
    result = check(tmp_path, "engine/base/a.h", "#ifndef XP_A_H\n#define XP_A_H\n#endif\n")
    assert "must be XP_BASE_A_H" in result.stderr
