# SPDX-License-Identifier: Apache-2.0
"""Stored /prof results: their URLs, the list, `last`, retention and damaged files."""

import os
import time

import pytest

from harness import wait_until
from planted_profile import START, Planted, result_file, shop, store_bytes


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server("event", files={"secret.xprof": shop().file()})


def names(server):
    return [result["name"] for result in server.api.json("/prof/results")["results"]]


@pytest.mark.parametrize("extension, content_type, start, disposition", [
    ("html", "text/html", b"<!doctype html>", "inline"),
    ("tree.html", "text/html", b"<!doctype html>", "inline"),
    ("summary.txt", "text/plain", b"--- Execution", "inline"),
    ("traces.txt", "text/plain", b"--- Execution", "inline"),
    ("flat.txt", "text/plain", b"--- Execution", "inline"),
    ("collapsed", "text/plain", b"main;", "inline"),
    ("json", "application/json", b'{"version":1', "inline"),
    ("jfr", "application/octet-stream", b"FLR\0", "attachment"),
    ("pb.gz", "application/octet-stream", b"\x1f\x8b", "attachment"),
])
def test_the_extension_picks_the_format(server, extension, content_type, start, disposition):
    path = f"{shop().store(server, 'shop')}.{extension}"
    reply = server.api.get(path)
    assert (reply.status, reply.headers.get_content_type()) == (200, content_type)
    assert reply.body.startswith(start)
    assert reply.headers["Content-Disposition"] == f'{disposition}; filename="shop.{extension}"'
    assert "Refresh" not in reply.headers and "Content-Encoding" not in reply.headers
    assert server.api.get(path, download=1).headers.get_content_disposition() == "attachment"


def test_a_result_remembers_its_options_and_a_request_overrides_them(server):
    path = Planted().add(["A\\f", "g"], 1).store(server, "options", output="collapsed",
                                                 reverse=True, simple=True)
    assert server.api.get(path).text == "g;f 1\n"
    assert server.api.get(path, reverse=0).text == "f;g 1\n"
    assert server.api.get(path + ".html", output="COLLAPSED", simple="false").text == "g;A\\f 1\n"
    assert server.api.get(path, output="png").status == 400


@pytest.mark.parametrize("file", [
    "missing.html", "shop.exe", "shop.xprof", "SHOP.html", ".draft", "x" * 300 + ".html",
    "..%2F..%2Fhtdocs%2Fsecret.html", "%2E%2E%5Csecret", "../../traces.db", "link", "pipe",
    "folder",
])
def test_a_url_reaches_results_only(server, file):
    shop().store(server, "shop")
    if not result_file(server, "link").is_symlink():
        result_file(server, "link").symlink_to(server.docroot / "secret.xprof")
        os.mkfifo(result_file(server, "pipe"))
        result_file(server, "folder").mkdir()
    reply = server.api.get(f"/prof/results/{file}")
    assert reply.status == 404 and "Refresh" not in reply.headers
    assert not {"link", "pipe", "folder"} & set(names(server))


@pytest.mark.parametrize("content, cause", [
    (b"", "damaged"),
    (b"not JSON\n", "damaged"),
    (shop().file()[:-5], "damaged"),
    (shop().file(version=2), "later release"),
    (shop().file(failure="No worker could sample."), "No worker could sample."),
], ids=["empty", "garbage", "cut", "later", "failed"])
def test_a_result_without_a_profile_says_why(server, content, cause):
    store_bytes(server, "broken", content)
    reply = server.api.get("/prof/results/broken.html")
    assert reply.status == 500
    assert reply.text.startswith("Profiler error: ") and cause in reply.text


def test_last_and_the_list(start_server):
    server = start_server("event", prefix="/ops/x-prof")
    reply = server.api.get("/prof?last")
    assert reply.status == 404 and "/ops/x-prof/prof" in reply.text
    assert server.api.json("/prof/results") == {"running": None, "results": []}

    shop().store(server, "1-old")
    shop(dropped=7).store(server, "2-new", output="flat")
    shop().store(server, "3-failed", failure="It broke.")
    store_bytes(server, "4-damaged", b"?")
    reply = server.api.get("/prof?last&event=nonsense&output=jfr")
    assert (reply.status, reply.headers["Location"]) == (
        302, "/ops/x-prof/prof/results/2-new.flat.txt")

    failed, new, old = server.api.json("/prof/results")["results"]
    assert (failed["error"], old["name"]) == ("It broke.", "1-old")
    assert new == {
        "name": "2-new", "url": reply.headers["Location"], "event": "cpu", "start": START,
        "duration_ms": 2000, "samples": 200, "dropped": 7, "error": None,
        "bytes": result_file(server, "2-new").stat().st_size}


def test_retention_bounds_size_and_age(start_server):
    server = start_server("event", directives="XProfRetention 100M 1h")
    two_megabytes = shop().file().ljust(2_000_000)  # The share is 5 MiB.
    for name in ("1", "2", "3", "4"):
        store_bytes(server, name, two_megabytes)
    shop().store(server, "5")
    os.utime(result_file(server, "5"), (time.time() - 3700,) * 2)
    server.graceful()
    wait_until(lambda: names(server) == ["4", "3"], "old results to be deleted")


def test_the_newest_result_is_kept_whatever_its_size(start_server):
    server = start_server("event", directives="XProfRetention 100M 1h")
    shop().store(server, "1")
    store_bytes(server, "2", shop().file().ljust(6_000_000))
    server.graceful()
    wait_until(lambda: names(server) == ["2"], "the older result to be deleted")
