# SPDX-License-Identifier: Apache-2.0
"""The client's address in a trace, when a proxy stands in front of httpd."""

import pytest

from recording import SHOW_ID, trace_of

TRUST_THE_PROXY = "RemoteIPHeader X-Forwarded-For\nRemoteIPInternalProxy 127.0.0.1\n"
PAGE = {"index.php": "<?php echo $_SERVER['REMOTE_ADDR'];"}


@pytest.mark.parametrize("forwarded, address, block", [
    ("203.0.113.9", "203.0.113.9", "203.0.113.0/24"),
    ("192.0.2.66, 198.51.100.7", "198.51.100.7", "198.51.100.0/24"),
    ("2001:db8::7", "2001:db8::7", "2001:db8::/32"),
])
def test_the_address_is_the_one_that_a_trusted_proxy_reports(proxied, forwarded, address, block):
    reply = proxied.get("/index.php", headers={"X-Forwarded-For": forwarded})
    trace = trace_of(proxied, reply)
    assert trace["clientip"] == reply.text == address
    for expression in (f'http.clientip = "{address}"', address, block):
        found = proxied.api.json("/api/traces", filter=expression)["traces"]
        assert [one["id"] for one in found] == [trace["id"]]


@pytest.fixture(scope="module")
def proxied(start_module_server):
    return start_module_server("event+fpm", files=PAGE, modules=("remoteip",),
                               directives=SHOW_ID + TRUST_THE_PROXY)


def test_a_client_cannot_choose_its_address(start_server):
    server = start_server("event+fpm", files=PAGE, directives=SHOW_ID)
    reply = server.get("/index.php", headers={"X-Forwarded-For": "203.0.113.9"})
    assert trace_of(server, reply)["clientip"] == "127.0.0.1"
