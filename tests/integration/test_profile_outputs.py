# SPDX-License-Identifier: Apache-2.0
"""Every output format, from planted results. The JDK reads the JFR, and Go's pprof the pprof."""

import base64
import hashlib
import json
import random
import re
import subprocess
from collections import Counter
from html.parser import HTMLParser

import pytest

from harness import build
from planted_profile import (AWKWARD_TEXTS, ENCODE, MAIN, MS, QUERY, RENDER, START, Frame, Planted,
                             awkward, regression, shop)


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server("event")


@pytest.fixture
def fetch(server, request):
    def fetch(planted, output, **params):
        name = hashlib.sha1(request.node.name.encode()).hexdigest()
        reply = server.api.get(planted.store(server, name), output=output, **params)
        assert reply.status == 200, reply
        return reply

    return fetch


@pytest.fixture
def tool(tmp_path):
    def run(reply, *command):
        path = tmp_path / reply.headers.get_filename()
        path.write_bytes(reply.body)
        java = ["-J-XX:TieredStopAtLevel=1", "-J-Dfile.encoding=UTF-8"] * (command[0] == "jfr")
        done = subprocess.run([build.find_program(command[0]), *java, *command[1:], path],
                              capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    return run


def collapsed(reply):
    lines = [line.rsplit(" ", 1) for line in reply.text.split("\n")[:-1]]
    assert len({stack for stack, _ in lines}) == len(lines), "a stack is listed twice"
    return {stack: int(count) for stack, count in lines}


def jfr_events(tool, reply):
    printed = tool(reply, "jfr", "print", "--json", "--stack-depth", "4096")
    return json.loads(printed)["recording"]["events"]


def jfr_stack(event):
    return [frame["method"]["name"] for frame in event["values"]["stackTrace"]["frames"]][::-1]


def pprof_samples(tool, reply):
    """[(names outermost first, samples, value)]"""
    raw = tool(reply, "go", "tool", "pprof", "-raw")
    names = dict(re.findall(r"^ *(\d+): 0x0 M=1 (.*) \S*:\d+ s=0\(\)$", raw, re.M))
    return [([names[id] for id in ids.split()][::-1], int(samples), int(value))
            for samples, value, ids in re.findall(r"^ *(-?\d+) +(-?\d+): ([\d ]+)$", raw, re.M)]


def test_collapsed_merges_lines_and_marks_the_kernel(fetch):
    assert collapsed(fetch(shop(), "collapsed")) == {
        "main;App\\render;json_encode": 100, "main;App\\render": 20,
        "main;App\\Db\\Link::query;json_encode": 40, "main;App\\Db\\Link::query": 39,
        "main;page_fault_[k]": 1}


def test_collapsed_can_give_values(fetch):
    assert collapsed(fetch(shop(), "collapsed", total=""))["main;App\\render"] == 200 * MS


def test_summary_reports_drops_and_failed_walks(fetch):
    planted = shop(dropped=50, notes=[("unknown_frame", 4), ("Two workers never joined.", 0)])
    assert fetch(planted, "summary").text == (
        "--- Execution profile ---\n"
        "Total samples       : 200\n"
        "Dropped samples     : 50 (20.00%)\n"
        "unknown_frame       : 4 (2.00%)\n"
        "Note: Two workers never joined.\n\n")


def test_flat_ranks_innermost_frames(fetch):
    assert fetch(shop(), "flat").text == (
        "--- Execution profile ---\nTotal samples       : 200\n\n"
        "          ns  percent  samples  top\n"
        "  ----------  -------  -------  ---\n"
        "  1400000000   70.00%      140  json_encode\n"
        "   390000000   19.50%       39  App\\Db\\Link::query\n"
        "   200000000   10.00%       20  App\\render\n"
        "    10000000    0.50%        1  page_fault_[k]\n")


def test_traces_rank_stacks_by_value_not_by_samples(fetch):
    planted = Planted("alloc", "bytes").add(["a", "many"], 9, 100).add(["a", "large"], 1, 300)
    assert fetch(planted, "traces").text == (
        "--- Execution profile ---\nTotal samples       : 10\n\n"
        "--- 300 bytes (75.00%), 1 sample\n  [ 0] large\n  [ 1] a\n\n"
        "--- 100 bytes (25.00%), 9 samples\n  [ 0] many\n  [ 1] a\n\n")


def test_simple_drops_namespaces_only(fetch):
    planted = Planted().add([Frame("std\\x", "native"), "A\\Link::query", "A\\B\\f"], 1)
    planted.add([Frame("std\\x", "native"), "B\\Link::query", "f"], 2)
    planted.add(["{closure:/srv/a\\b.php:3}", b"A\\caf\xe9"], 4)
    assert collapsed(fetch(planted, "collapsed", simple="")) == {
        "std\\x;Link::query;f": 3, "{closure:/srv/a\\b.php:3};caf\\xE9": 4}
    assert len(collapsed(fetch(planted, "collapsed", simple="false"))) == 3


def threaded():
    return (Planted().add([Frame("[httpd tid=41]", "thread"), MAIN, RENDER, ENCODE], 3)
            .add([Frame("[php-fpm tid=42]", "thread"), QUERY], 2))


def test_reverse_and_depth_keep_the_thread_first(fetch):
    assert collapsed(fetch(threaded(), "collapsed", reverse="", simple="")) == {
        "[httpd tid=41];json_encode;render;main": 3, "[php-fpm tid=42];Link::query": 2}
    assert collapsed(fetch(threaded(), "collapsed", jstackdepth=2, simple="")) == {
        "[httpd tid=41];render;json_encode": 3, "[php-fpm tid=42];Link::query": 2}


def random_profile():
    """Enough frames and depth for numbers of several bytes in both binary formats."""
    chance = random.Random(4)
    planted, truth = Planted(), Counter()
    for _ in range(200):
        stack = [f"f{chance.randrange(400)}" for _ in range(chance.choice((1, 2, 3, 5, 140)))]
        count = chance.randint(1, 3 if len(stack) < 100 else 1)
        planted.add(stack, count)
        truth[";".join(stack)] += count
    return planted, truth


def test_jfr_and_pprof_hold_the_stacks_of_collapsed(fetch, tool):
    planted, truth = random_profile()
    assert collapsed(fetch(planted, "collapsed")) == truth

    recording = fetch(planted, "jfr")
    assert Counter(";".join(jfr_stack(event)) for event in jfr_events(tool, recording)) == truth
    summary = tool(recording, "jfr", "summary")
    assert re.search(rf"jdk.ExecutionSample +{truth.total()} ", summary), summary
    assert "Start: 2023-11-14 22:13:20 (UTC)\n Duration: 2 s" in summary

    samples = pprof_samples(tool, fetch(planted, "pprof"))
    assert {";".join(names): count for names, count, _ in samples} == truth
    assert all(value == count * 10 * MS for _, count, value in samples)


def test_jfr_prints_classes_lines_and_threads(fetch, tool):
    printed = tool(fetch(threaded(), "jfr"), "jfr", "print")
    assert printed.count('sampledThread = "httpd" (javaThreadId = 41)') == 3
    assert printed.count("App\\Db\\Link.query() line: 40\n  ]") == 2
    assert re.search(r"php.json_encode\(\).*\s+php.App\\render\(\) line: 7\s+apache2.main", printed)


def test_jfr_carries_bytes_and_waits(fetch, tool):
    allocations = jfr_events(tool, fetch(Planted("alloc", "bytes").add(["f"], 3, 1000), "jfr"))
    assert {event["type"] for event in allocations} == {"jdk.ObjectAllocationSample"}
    assert sorted(event["values"]["weight"] for event in allocations) == [333, 333, 334]

    waits = jfr_events(tool, fetch(Planted("lock").add(["f"], 2, 500 * MS), "jfr"))
    assert [(event["type"], event["values"]["duration"]) for event in waits] == [
        ("jdk.JavaMonitorEnter", "PT0.25S")] * 2


def test_a_timeline_keeps_its_order(fetch, tool):
    planted = Planted("wall").add(["a"], 2, at=100 * MS).add(["b"], 1, at=120 * MS)
    planted.add(["a"], 1, at=500 * MS)
    events = jfr_events(tool, fetch(planted, "jfr"))
    assert [(jfr_stack(event), re.search(r":20\.(\d+)", event["values"]["startTime"])[1][:2])
            for event in events] == [(["a"], "10"), (["a"], "11"), (["b"], "12"), (["a"], "50")]
    assert fetch(planted, "json", simple="").json()["timeline"] == {
        "offset_ns": [100 * MS, 120 * MS, 500 * MS], "node": [1, 2, 1], "samples": [2, 1, 1],
        "value": [20 * MS, 10 * MS, 10 * MS]}


def test_pprof_has_units_totals_and_lines(fetch, tool):
    top = tool(fetch(shop(dropped=3), "pprof"), "go", "tool", "pprof", "-top", "-lines")
    assert "Type: cpu\n" in top and "Duration: 2s, Total samples = 2s" in top
    assert "Dropped samples: 3" in top
    assert re.search(r"1.40s 70.00% .* json_encode", top), top
    assert re.search(r"1.10s 55.00%  App\\render /srv/app/view.php:7", top), top


def test_an_empty_profile_is_valid_in_every_format(fetch, tool):
    assert fetch(Planted(), "collapsed").body == b""
    assert "Total samples       : 0\n" in fetch(Planted(), "flat").text
    assert fetch(Planted(), "json").json()["samples"] == 0
    assert jfr_events(tool, fetch(Planted(), "jfr")) == []
    assert pprof_samples(tool, fetch(Planted(), "pprof")) == []


def test_a_comparison_is_per_request(fetch, tool):
    assert fetch(regression(), "flat").text.split("---\n")[-1] == (
        "   +20000000      10000000      30000000  slow\n"
        "          +0      50000000      50000000  steady\n"
        "   -10000000      10000000             0  gone\n")
    assert "--- +20000000 ns per request, from 10000000 to 30000000\n  [ 0] slow\n" in fetch(
        regression(), "traces").text
    assert fetch(regression(), "collapsed").text == (
        "main;steady 500.000 500\nmain;slow 100.000 300\nmain;gone 100.000 0\n")
    top = tool(fetch(regression(), "pprof"), "go", "tool", "pprof", "-top")
    assert re.search(r"\n +2s .* slow\n +-1s .* gone\n", top), top


class Page(HTMLParser):
    """The text inside each element, by tag."""

    def __init__(self, text):
        super().__init__()
        self.elements = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append([tag, dict(attributes), ""])

    def handle_data(self, data):
        if self.elements and data != "\n":
            self.elements[-1][2] += data

    def texts(self, wanted):
        return [text for tag, _, text in self.elements if tag == wanted]


def test_any_name_stays_text_in_every_format(fetch, tool):
    planted = awkward()
    assert list(collapsed(fetch(planted, "collapsed"))) == [
        text.replace(";", "\\x3B") for text in AWKWARD_TEXTS]
    assert [line[32:] for line in fetch(planted, "flat").text.split("\n")[6:-1]] == AWKWARD_TEXTS
    assert re.findall(r"^  \[ 0\] (.*)$", fetch(planted, "traces").text, re.M) == AWKWARD_TEXTS
    assert [jfr_stack(e)[0] for e in jfr_events(tool, fetch(planted, "jfr"))] == AWKWARD_TEXTS
    assert [names[0] for names, *_ in pprof_samples(tool, fetch(planted, "pprof"))] == AWKWARD_TEXTS

    profile = fetch(planted, "json").json()
    assert [frame["name"] for frame in profile["frames"][2:]] == AWKWARD_TEXTS
    assert profile["start"] == START
    for output in ("html", "tree"):
        page = Page(fetch(planted, output).text)
        assert page.texts("title") == ["</title><b>&amp;"]
        assert len(page.texts("script")) == 2
        assert json.loads(page.texts("script")[0]) == profile


def test_the_page_admits_only_its_own_script_and_style(fetch):
    reply = fetch(shop(), "html")
    page = Page(reply.text)
    digests = (hashlib.sha256(page.texts(tag)[-1].encode()).digest() for tag in ("script", "style"))
    script, style = (base64.b64encode(digest).decode() for digest in digests)
    policy = reply.headers["Content-Security-Policy"]
    assert policy.startswith(
        f"default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}';")
    assert any(policy.startswith(attributes["content"]) for _, attributes, _ in page.elements
               if attributes.get("http-equiv") == "Content-Security-Policy")


def test_an_output_over_the_limit_is_refused(server):
    path = Planted().add(["f"], 10**9).store(server, "vast")
    reply = server.api.get(path, output="jfr")
    assert reply.status == 422 and "128 MiB" in reply.json()["message"]
    assert server.api.get(path, output="collapsed").text == "f 1000000000\n"
