# SPDX-License-Identifier: Apache-2.0
"""The configurations that we ship keep visitors out, even behind a proxy that adds no header."""

import re
import stat
import subprocess

import pytest

from harness import ROOT, Client, build, scratch, wait_until
from harness.process import Daemon, free_port, release_port

POSTINST = ROOT / "conf/debian/libapache2-mod-xprof.postinst"
needs_root = pytest.mark.skipif(not build.IS_ROOT, reason="needs root, as dpkg does")

NGINX = """\
daemon off;
master_process off;
pid {dir}/nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {dir}/body;
    fastcgi_temp_path {dir}/fastcgi;
    proxy_temp_path {dir}/proxy;
    scgi_temp_path {dir}/scgi;
    uwsgi_temp_path {dir}/uwsgi;
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass http://127.0.0.1:{backend}; }}
    }}
}}
"""


@pytest.fixture
def behind_nginx(start_server):
    """Starts httpd with some configuration, and nginx before it. Gives the ports of both."""
    directory, port, daemons = scratch.new_directory("nginx"), free_port(), []

    def start(configuration):
        server = start_server("event", prefix=None, directives=configuration,
                              files={"index.html": "site"})
        (directory / "nginx.conf").write_text(
            NGINX.format(dir=directory, port=port, backend=server.port))
        daemons.append(Daemon([build.packaged("/usr/sbin/nginx"), "-e", "stderr", "-c",
                               directory / "nginx.conf"], directory / "log", {}))
        wait_until((directory / "nginx.pid").exists, "nginx")
        assert Client(port).get("/").text == "site"
        return server.port, port

    yield start
    for daemon in daemons:
        daemon.stop()
    release_port(port)


def assert_needs_password(ports, user, password):
    for port in ports:
        for path in ("/", "/api/traces", "/api/mon_start?query=md5"):
            assert Client(port, "/xprof").get(path).status == 401
        assert Client(port, "/xprof", (user, "wrong")).get("/api/traces").status == 401
        assert Client(port, "/xprof", (user, password)).get("/api/health").status == 200


def install(root, *arguments):
    """Runs the package's script on a directory that stands for /. Returns what it printed."""
    (root / "etc/apache2").mkdir(parents=True, exist_ok=True)
    return subprocess.run(["sh", POSTINST, "configure", *arguments], check=True, text=True,
                          env={"PATH": "/usr/bin:/bin", "DPKG_ROOT": str(root)},
                          capture_output=True).stdout


@needs_root
def test_the_package_needs_the_password_that_it_generated(behind_nginx):
    root = scratch.new_directory("package")
    printed = install(root)
    file = root / "etc/apache2/xprof.password"
    password = file.read_text().strip()
    assert "/etc/apache2/xprof.password" in printed and password not in printed
    assert (file.stat().st_uid, stat.S_IMODE(file.stat().st_mode)) == (0, 0o600)
    assert re.fullmatch("[A-Za-z0-9]{24}", password)

    assert install(root, "0.1.0") == "" and file.read_text().strip() == password
    other = scratch.new_directory("package")
    install(other)
    assert (other / "etc/apache2/xprof.password").read_text().strip() != password

    configuration = (ROOT / "conf/xprof.conf").read_text().replace(" /etc/", f" {root}/etc/")
    assert_needs_password(behind_nginx(configuration), "xprof", password)


def test_the_readmes_recipe_needs_a_password(behind_nginx):
    directory = scratch.new_directory("recipe")
    readme = (ROOT / "README.md").read_text().replace("/etc/apache2", str(directory))
    command = re.search(r"htpasswd -[^`\n#]+", readme)[0].split()
    subprocess.run([command[0], "-i", *command[1:]], input=b"chosen", check=True)
    section = re.search(r"<Location.*?</Location>", readme, re.S)[0]
    assert_needs_password(behind_nginx(section), command[-1], "chosen")


def test_require_local_refuses_what_nginx_passes_on(behind_nginx):
    direct, proxied = behind_nginx(
        "<Location /xprof>\nSetHandler xprof-api\nRequire local\n</Location>")
    assert Client(direct, "/xprof").get("/api/health").status == 200
    for path in ("/", "/api/traces", "/api/mon_start?query=md5"):
        reply = Client(proxied, "/xprof").get(path)
        assert reply.status == 403 and "HTTP/1.0" in reply.json()["message"]
