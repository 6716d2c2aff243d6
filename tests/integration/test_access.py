# SPDX-License-Identifier: Apache-2.0
"""Who is served. docs/access.md states these rules."""

import base64
import hashlib

import pytest

from harness import Client
from harness.routes import ROUTES

OPERATOR = ("ops", "correct horse")
PASSWORD = "AuthType Basic\nAuthName xprof\nAuthUserFile ${DIR}/users\nRequire valid-user"
HEALTH = "/api/health"


def mount(path, rules=""):
    return f"<Location {path}>\nSetHandler xprof-api\n{rules}\n</Location>\n"


def section(path, rules):
    return f"<Location {path}>\n{rules}\n</Location>\n"


def assert_served(reply):
    assert reply.status == 200 and "version" in reply.json(), reply


def assert_refused(reply, advice):
    assert reply.status == 403 and advice in reply.json()["message"], reply


@pytest.fixture(scope="module")
def server(start_module_server):
    """/xprof wants a password. The other mounts are each guarded, or not, in another way."""
    server = start_module_server("event", started=False, auth=OPERATOR, modules=(
        "proxy", "proxy_http", "remoteip", "include", "filter"))
    server.configure(directives="".join([
        "RemoteIPHeader X-Test-Client\nRemoteIPInternalProxy 127.0.0.1\n",
        f"ProxyPass /through-proxy/ {server.url('/')}\n",
        "<VirtualHost *>\nServerName www.example.test\nServerAlias admin.example.test\n"
        "</VirtualHost>\n",
        mount("/local", "Require local"),
        mount("/office", "Require ip 203.0.113.0/24"),
        mount("/anyone", "Require all granted"),
        mount("/nested", "<RequireAny>\nRequire local\nRequire ip 203.0.113.7\n</RequireAny>"),
        mount("/bare"),
        mount("/post-only", "<Limit POST>\nRequire local\n</Limit>"),
        section("/public", "Require all granted"), mount("/public/xprof"),
        mount("/reopened/xprof", "Require local"), section("/reopened", "Require all granted"),
        section("/staff", PASSWORD), mount("/staff/xprof"),
        mount("/optional", PASSWORD.replace("valid-user", "local")),
    ]))
    return server.start()


def test_every_route_wants_the_password(server):
    paths = [("GET", "/"), ("GET", ""), ("GET", "/assets/index.html"), ("GET", "/no/such/route"),
             *((route.method, route.path) for route in ROUTES)]
    for auth in (None, ("ops", "wrong")):
        stranger = Client(server.port, "/xprof", auth)
        statuses = {(method, path): stranger.request(method, path).status for method, path in paths}
        assert statuses == dict.fromkeys(paths, 401)
    assert_served(server.api.get(HEALTH))


@pytest.mark.parametrize("prefix", ["/local", "/anyone", "/nested"])
def test_a_require_in_the_handlers_section_is_enough(server, prefix):
    assert_served(server.get(prefix + HEALTH))


def test_a_password_from_a_wider_section_is_enough(server):
    assert server.get("/staff/xprof" + HEALTH).status == 401
    assert_served(Client(server.port, "/staff/xprof", OPERATOR).get(HEALTH))


@pytest.mark.parametrize("prefix", ["/bare", "/public/xprof", "/reopened/xprof", "/post-only"])
def test_without_its_own_require_the_reply_gives_the_fix(server, prefix):
    assert_refused(server.get(prefix + HEALTH), "Add a Require line")
    assert_refused(server.get(prefix + "/"), "Add a Require line")


def test_no_route_is_open_without_a_require(server):
    for route in ROUTES:
        assert_refused(server.request(route.method, "/bare" + route.path), "Add a Require line")


def test_a_password_that_httpd_never_checked_counts_for_nothing(server):
    assert_refused(Client(server.port, "/bare", OPERATOR).get(HEALTH), "Add a Require line")
    claimed = Client(server.port, "/optional", ("ops", "anything"))
    assert_refused(claimed.get(HEALTH, headers={"X-Forwarded-For": "203.0.113.9"}), "proxy")


def test_httpds_own_verdict_on_an_address_stands(server):
    assert_served(server.get("/office" + HEALTH, headers={"X-Test-Client": "203.0.113.9"}))
    assert server.get("/office" + HEALTH, headers={"X-Test-Client": "198.51.100.9"}).status == 403
    assert server.get("/local" + HEALTH, headers={"X-Test-Client": "203.0.113.9"}).status == 403


@pytest.mark.parametrize("name, value", [
    ("X-Forwarded-For", "203.0.113.9"), ("x-forwarded-for", "127.0.0.1"),
    ("Forwarded", "for=203.0.113.9"), ("X-Real-IP", "203.0.113.9"), ("Via", "1.1 varnish"),
    ("X-Forwarded-Host", "www.example.test"), ("X-Forwarded-Proto", "https"),
])
def test_loopback_with_a_forwarding_header_needs_a_password(server, name, value):
    assert_refused(server.get("/local" + HEALTH, headers={name: value}), "proxy")
    assert_served(server.api.get(HEALTH, headers={name: value}))


def test_a_real_proxy_on_this_machine_needs_a_password(server):
    assert_refused(server.get("/through-proxy/local" + HEALTH), "proxy")
    assert_served(Client(server.port, "/through-proxy/xprof", OPERATOR).get(HEALTH))


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.0.0.1", "127.0.0.2:81",
                                  "[::1]:8080", "www.example.test", "admin.example.test:8443"])
def test_loopback_may_ask_for_loopback_or_one_of_the_servers_names(server, host):
    assert_served(server.get("/local" + HEALTH, headers={"Host": host}))


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "127.0.0.1.other.test",
                                  "www.example.test.other.test", "203.0.113.9"])
def test_loopback_with_a_foreign_host_needs_a_password(server, host):
    assert_refused(server.get("/local" + HEALTH, headers={"Host": host}), "Host")
    assert_served(server.api.get(HEALTH, headers={"Host": host}))


@pytest.mark.parametrize("name, rule", [
    ("set", "SetHandler xprof-api"),
    ("add", "AddHandler xprof-api .txt"),
    ("type", "AddType xprof-api .txt"),
    ("force", "ForceType xprof-api"),
    ("rewrite", "RewriteEngine On\nRewriteRule . - [H=xprof-api]"),
    ("expression", 'SetHandler "%{tolower:XPROF-API}"'),
])
def test_htaccess_cannot_set_the_handler(server, name, rule):
    server.write(f"{name}/.htaccess", f"{rule}\nRequire all granted\n")
    server.write(f"{name}/file.txt", "")
    assert_refused(server.get(f"/{name}/file.txt"), ".htaccess")
    assert_refused(server.get(f"/{name}/file.txt{HEALTH}"), ".htaccess")


def test_a_user_of_an_htaccess_password_is_not_the_profilers(server):
    digest = base64.b64encode(hashlib.sha1(b"tenant").digest()).decode()
    users = server.write("tenant/users", f"tenant:{{SHA}}{digest}\n")
    server.write("tenant/.htaccess", PASSWORD.replace("${DIR}/users", str(users)) + f"""
        RewriteEngine On
        RewriteRule ^to/(.*) /$1{HEALTH} [L]
        <Files own>
            SetHandler xprof-api
        </Files>""")
    tenant = Client(server.port, "/tenant", ("tenant", "tenant"))
    assert_refused(tenant.get("/own"), ".htaccess")
    assert_refused(tenant.get("/to/bare"), "Add a Require line")
    assert tenant.get("/to/xprof").status == 401


def test_a_page_cannot_include_the_profiler(server):
    server.write("ssi/.htaccess", "Options +Includes\nSetOutputFilter INCLUDES\n")
    server.write("ssi/part.txt", "included")
    server.write("ssi/page.html", '<!--#include virtual="part.txt" -->'
                                  f'<!--#include virtual="/anyone{HEALTH}" -->')
    page = server.get("/ssi/page.html").text
    assert page.startswith("included") and "version" not in page


def test_the_dashboard_has_a_strict_policy(server):
    header = server.api.get("/").headers["Content-Security-Policy"]
    policy = dict(rule.strip().split(" ", 1) for rule in header.split(";"))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == "'self'"
    assert set(" ".join(policy.values()).split()) <= {"'none'", "'self'", "data:"}


def test_replies_are_closed_to_other_sites_and_to_caches(server):
    headers = server.api.get(HEALTH, headers={"Origin": "https://other.test"}).headers
    assert "Access-Control-Allow-Origin" not in headers
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "no-store" in headers["Cache-Control"]
