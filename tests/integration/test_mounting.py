# SPDX-License-Identifier: Apache-2.0
"""Where the routes answer, and that the site beside them is left alone."""

import pytest

import harness
from harness.routes import ROUTES

WORDPRESS_HTACCESS = """\
RewriteEngine On
RewriteRule .* - [E=HTTP_AUTHORIZATION:%{HTTP:Authorization}]
RewriteBase /
RewriteRule ^index\\.php$ - [L]
RewriteCond %{REQUEST_FILENAME} !-f
RewriteCond %{REQUEST_FILENAME} !-d
RewriteRule . /index.php [L]
ErrorDocument 404 /index.php
"""
SITE = {
    ".htaccess": WORDPRESS_HTACCESS,
    "index.php": "<?php echo 'site ', $_SERVER['REQUEST_URI'];",
    "profiles-of-staff.php": "<?php echo 'staff ', 1 + 1;",
    "upload/photo.txt": "photo",
}
AT_ROOT = '<LocationMatch "^/(api/|prof|top-traces|upload/)">\n{}\n</LocationMatch>\n'
RULES = "SetHandler xprof-api\nRequire local"


@pytest.fixture(scope="module", params=[harness.PREFORK, harness.EVENT_FPM])
def beside_site(start_module_server, request):
    """The routes at the server's root and under /xprof, both behind a password."""
    guard = "AuthType Basic\nAuthName xprof\nAuthUserFile ${DIR}/users\nRequire valid-user"
    return start_module_server(request.param, files=SITE, auth=("ops", "secret"),
                               directives=AT_ROOT.format(f"SetHandler xprof-api\n{guard}"))


def test_a_catch_all_rewrite_does_not_swallow_the_routes(beside_site):
    for prefix in ("", "/xprof"):
        operator = harness.Client(beside_site.port, prefix, beside_site.options.auth)
        assert operator.json("/api/health")["version"]
    assert beside_site.get("/hello-world").text == "site /hello-world"


def test_every_route_at_the_root_wants_the_password(beside_site):
    matched = [route for route in ROUTES
               if route.pattern.startswith(("/api/", "/prof", "/top-traces", "/upload/"))]
    assert {beside_site.request(route.method, route.path).status for route in matched} == {401}


@pytest.mark.parametrize("path, page", [
    ("/profiles-of-staff", "site /profiles-of-staff"),
    ("/api/v2/orders?page=2", "site /api/v2/orders?page=2"),
    ("/api/health/extra", "site /api/health/extra"),
    ("/xprofessors", "site /xprofessors"),
    ("/profiles-of-staff.php", "staff 2"),
    ("/upload/photo.txt", "photo"),
    ("/", "site /"),
])
def test_a_path_that_is_no_route_reaches_the_site_without_a_password(beside_site, path, page):
    reply = beside_site.get(path)
    assert (reply.status, reply.text) == (200, page)


def test_the_profilers_errors_are_its_own_and_not_the_sites(beside_site):
    reply = beside_site.api.get("/api/no-such-route")
    assert reply.status == 404 and "/api/no-such-route" in reply.json()["message"]
    reply = beside_site.api.request("PUT", "/api/health")
    assert (reply.status, reply.headers["Allow"]) == (405, "GET")


def test_the_routes_answer_beside_real_wordpress(start_server, wordpress):
    rewrite = f"<Directory {wordpress.docroot}>\n{WORDPRESS_HTACCESS}</Directory>\n"
    server = start_server(docroot=wordpress.docroot, prefix=None,
                          directives=rewrite + AT_ROOT.format(RULES))
    assert server.json("/api/health")["version"]
    assert "Planted post 7" in server.get("/profiles-of-staff", p=107).text
    assert server.json("/", rest_route="/wp/v2/posts/101")["id"] == 101


@pytest.mark.parametrize("section, prefix", [
    ("<Location /ops/tools/profiler>", "/ops/tools/profiler"),
    ("<Location /xprof/>", "/xprof"),
    ('<Location "/my profiler">', "/my%20profiler"),
    ('<LocationMatch "^/(blue|green)/xprof">', "/green/xprof"),
    ("<Location />", ""),
])
def test_the_routes_and_the_dashboard_answer_under_any_prefix(start_server, section, prefix):
    end = "</LocationMatch>" if "Match" in section else "</Location>"
    server = start_server("event", prefix=None, directives=f"{section}\n{RULES}\n{end}")
    assert server.json(f"{prefix}/api/health")["version"]
    assert server.get(f"{prefix}/").headers.get_content_type() == "text/html"


def test_the_bare_prefix_redirects_to_the_dashboard(beside_site):
    reply = beside_site.api.get("")
    assert (reply.status, reply.headers["Location"]) == (302, "/xprof/")


def test_a_mount_in_one_virtual_host_is_not_in_another(start_server):
    server = start_server("event", prefix=None, directives=f"""
        <VirtualHost *>
            ServerName www.example.test
        </VirtualHost>
        <VirtualHost *>
            ServerName ops.example.test
            <Location /xprof>
                {RULES}
            </Location>
        </VirtualHost>""")
    assert server.get("/xprof/api/health", headers={"Host": "ops.example.test"}).status == 200
    assert server.get("/xprof/api/health", headers={"Host": "www.example.test"}).status == 404


@pytest.mark.parametrize("rules", [
    "RewriteEngine On\nRewriteRule ^/xprof(/|$) - [L]\nRewriteRule ^ /index.html [L]",
    "ProxyPass /xprof !\nProxyPass / unix:${DIR}/none.sock|http://localhost/",
    "FallbackResource /index.html",
], ids=["rewrite", "proxy", "fallback"])
def test_the_documented_exclusions_keep_the_routes(start_server, rules):
    server = start_server("event", files={"index.html": "site"}, directives=rules,
                          modules=("proxy", "proxy_http"))
    assert server.api.json("/api/health")["version"]
