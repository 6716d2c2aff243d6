# SPDX-License-Identifier: Apache-2.0
"""Several servers and one OpenSearch cluster: sharing it, losing it, and reaching it safely.

The tests that are marked both_stores cover what the cluster does with a filter or a sum.
"""

import contextlib
import json
import shutil
import socket
import subprocess
import uuid

import pytest

from fleets import avoid_midnight, await_problem, health, member, new_prefix
from harness import PREFORK, free_port, opensearch, scratch, wait_until
from harness.xhprof import Aggregator, profile
from monitoring import Monitor
from planted_traces import await_ids, collapsed, search

PASSWORD = "s3cret/pass"


def traces_in_outbox(server):
    return sum(int(path.stem.partition("-")[2])
               for path in server.state_dir.glob("outbox-traces/*.bulk1"))


def test_each_dashboard_shows_every_server(start_server, cluster):
    store = f"{cluster.url()} prefix={new_prefix()}"
    servers = [member(start_server, "web1", store, PREFORK, "XProfCallGraph 100%"),
               member(start_server, "web2", store, more="XProfCallGraph 100%")]
    ids = [{reply.text for reply in server.load("/a.php?ms=30", count, concurrency=1)}
           for server, count in zip(servers, (3, 5))]
    assert Aggregator(servers[0]).collect("shared", profile({"main()": 9})).status == 202
    assert Aggregator(servers[1]).collect("shared", profile({"main()": 9})).status == 202
    for server in servers:
        opensearch.await_sent(server.state_dir)

    for server in servers:
        await_ids(server, 8)
        assert [{found["id"] for found in search(server, f"host = {name}")}
                for name in ("web1", "web2")] == ids
        assert server.api.json(f"/api/traces/{min(ids[0])}")["host"] == "web1"
        assert server.api.json("/api/overview")["totals"]["count"] == 8
        assert {"work_web1", "work_web2"} <= {
            frame for stack in collapsed(server) for frame in stack.split(";")}
        comparison = server.api.get("/api/flamegraph", filter="host = web2", output="flat",
                                    base_filter="host = web1")
        assert comparison.status == 200 and "usleep" in comparison.text

        graphs = Aggregator(server)
        wait_until(lambda: len(graphs.json("/profile")["recent"]) == 9, "every call graph")
        calls = graphs.symbol("work_web2", {"labels": {"host": "web2"}}, raw=1)["inclusive"]["ct"]
        assert calls == "5" and graphs.times("main()", {"id": "shared"}) == (9, 9)
        assert health(server)["store"]["backend"] == "opensearch"
        wait_until(lambda: not health(server)["problems"], "any problem of a new index to go")


def test_a_node_of_three_zones_that_is_killed_loses_and_doubles_nothing(start_server, cluster):
    """The cluster refuses an index unless its copies can be spread evenly over three zones."""
    awareness = "cluster.routing.allocation.awareness"
    zones = {f"{awareness}.attributes": "zone", f"{awareness}.balance": True,
             f"{awareness}.force.zone.values": "node0,node1,node2"}
    with contextlib.ExitStack() as cleanup:
        nodes = opensearch.nodes(2, settings=zones)
        for node in nodes:
            cleanup.callback(node.start().kill)
        nodes[0].await_green(2)
        urls = [node.url() for node in nodes]
        servers = [member(start_server, f"web{n}", " ".join(urls[n:] + urls[:n])) for n in (0, 1)]

        with servers[0].traffic("/a.php", pause=0.1) as first, \
                servers[1].traffic("/a.php", pause=0.1) as second:
            await_ids(servers[0], 20)
            nodes[0].await_green(2)
            # Without its manager the other node cannot go on either, so records must wait.
            manager = nodes[0].json("/_cat/cluster_manager", format="json")[0]["node"]
            victim = nodes[int(manager[-1])]
            victim.kill()
            first.wait_for(20)
            servers[0].graceful()
            victim.start().await_green(2)
            second.wait_for(20)

        assert not first.errors + second.errors
        sent = sorted(reply.text for reply in first.replies + second.replies)
        await_ids(servers[0], len(sent))
        for server in servers:
            opensearch.await_sent(server.state_dir)

        # A shard's two copies show new records at different moments, and searches use either.
        def is_refreshed():
            reply = nodes[0].get("/xprof-traces-*/_refresh")
            shards = reply.status == 200 and reply.json()["_shards"]
            return shards and shards["successful"] == shards["total"]

        wait_until(is_refreshed, "every copy to be refreshed")
        for server in servers:
            assert await_ids(server, len(sent)) == sent
            assert not any(health(server)["dropped"].values())
        assert nodes[0].json("/xprof-traces-*/_count")["count"] == len(sent)
        settings = nodes[0].json("/xprof-*/_settings")
        assert "xprof-retention-v1-all" in settings
        assert {index["settings"]["index"]["auto_expand_replicas"]
                for index in settings.values()} == {"0-2"}


def make_certificate(directory):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", f"/CN={directory.name}",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", directory / "key.pem",
                    "-out", directory / "certificate.pem"], check=True, capture_output=True)
    return directory / "certificate.pem"


@pytest.fixture
def gateway(start_server, cluster):
    """An httpd in front of the cluster, with TLS and a password. It is not started yet."""
    server = start_server("event", started=False, module=False, auth=("xprof", PASSWORD),
                          modules=("ssl", "proxy", "proxy_http"))
    server.certificate = make_certificate(server.dir)
    server.configure(directives=f"""
        SSLEngine on
        SSLCertificateFile ${{DIR}}/certificate.pem
        SSLCertificateKeyFile ${{DIR}}/key.pem
        <Location /search/>
            ProxyPass {cluster.url()}/
            AuthType Basic
            AuthName search
            AuthUserFile ${{DIR}}/users
            Require valid-user
        </Location>""")
    return server


def through(gateway, password=PASSWORD, trusted=True):
    return (f"https://xprof:{password.replace('/', '%2F')}@127.0.0.1:{gateway.port}/search/ "
            f"prefix={new_prefix()}" + f" ca={gateway.certificate}" * trusted)


def test_records_wait_on_disk_and_arrive_over_tls_with_a_password(start_server, gateway):
    server = member(start_server, "web1", through(gateway))
    ids = {reply.text for reply in server.load("/a.php", 10)}
    assert Aggregator(server).collect("waiting", profile({"main()": 7})).status == 202
    problem = await_problem(server, f"https://127.0.0.1:{gateway.port}/search cannot be reached")
    assert "cannot be reached" in await_problem(server, "Call graphs cannot be sent")
    for reply in (server.api.get("/api/traces"), server.api.get("/profile")):
        assert reply.status == 503 and "cannot be reached" in reply.text
    wait_until(lambda: traces_in_outbox(server) == 10, "every trace to be in the outbox")
    assert health(server)["store"]["bytes"]

    server.restart_httpd()
    gateway.start()
    assert await_ids(server, 10) == sorted(ids)
    opensearch.await_sent(server.state_dir)
    wait_until(lambda: server.api.get("/profile").status == 200, "the outage to end")
    assert Aggregator(server).times("main()") == (7, 7)
    wait_until(lambda: not health(server)["problems"], "the problem to go")
    assert "s3cret" not in problem + server.logs()


@pytest.mark.parametrize("options, words", [
    ({"password": "s3cret-but-wrong"}, "refuses the credentials"),
    ({"trusted": False}, "certificate")])
def test_a_wrong_setting_is_named_without_the_secret(start_server, gateway, options, words):
    server = member(start_server, "web1", through(gateway.start(), **options))
    await_problem(server, words)
    assert words in server.error_log()
    assert "s3cret" not in server.logs() + json.dumps(health(server)) + server.api.get(
        "/api/traces").text


def test_a_given_authority_replaces_those_of_the_system(start_server, gateway):
    """The system's authorities are swapped in httpd's own mount namespace."""
    system = scratch.new_directory("authorities")
    shutil.copy(gateway.certificate, system / "ca-certificates.crt")
    subprocess.run(["openssl", "rehash", system], check=True)
    launcher = ("unshare", "--mount", "sh", "-c",
                f'mount --bind {system} /etc/ssl/certs && exec "$@"', "sh")
    if refusal := subprocess.run([*launcher, "true"], capture_output=True, text=True).stderr:
        pytest.skip(f"no mount namespace can be made: {refusal}")
    other = make_certificate(scratch.new_directory("other"))
    gateway.configure(directives=gateway.options.directives + '\nCustomLog log/access.log "%u"')
    gateway.start()

    strict = member(start_server, "web1", f"{through(gateway, trusted=False)} ca={other}",
                    launcher=launcher)
    await_problem(strict, "certificate")
    assert gateway.log("access.log") == ""

    trusting = member(start_server, "web2", through(gateway, trusted=False), launcher=launcher,
                      env={"SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt"})
    trusting.get("/a.php")
    await_ids(trusting, 1)
    assert "xprof" in gateway.log("access.log")


def test_wrong_credentials_are_logged_also_after_an_outage(start_server, gateway):
    server = member(start_server, "web1", through(gateway, password="s3cret-but-wrong"))
    wait_until(lambda: server.error_log().count("cannot be reached") >= 2, "both outboxes to fail")
    gateway.start()
    wait_until(lambda: "refuses the credentials" in server.error_log(), "the new cause in the log")


def test_an_upload_that_the_cluster_has_yet_to_take_is_not_called_missing(start_server, cluster):
    avoid_midnight()
    prefix = new_prefix()
    server = member(start_server, "web1", f"{cluster.url()} prefix={prefix}")
    graphs = Aggregator(server)
    first = graphs.store(profile({"main()": 7}))
    opensearch.await_sent(server.state_dir)
    assert graphs.times("main()", first) == (7, 7)

    cluster.call("PUT", f"/{prefix}-graphs-*/_settings", {"index.blocks.write": True})
    second = graphs.store(profile({"main()": 9}))
    await_problem(server, "Call graphs cannot be sent")
    reply = server.api.get("/api/callgraphs/xhprof", aggregate=json.dumps(second))
    assert reply.status == 503 and "still being sent" in reply.text
    assert server.api.json("/api/callgraphs/xhprof", aggregate=json.dumps(first))

    cluster.call("PUT", f"/{prefix}-graphs-*/_settings", {"index.blocks.write": False})
    opensearch.await_sent(server.state_dir)
    assert graphs.times("main()", second) == (9, 9)


def test_a_url_that_leads_elsewhere_is_named(start_server):
    site = start_server("event", module=False)
    await_problem(member(start_server, "web1", site.url()), "not as OpenSearch would")


def test_a_cluster_that_hangs_holds_up_nothing_else(start_server):
    with socket.create_server(("127.0.0.1", free_port())) as silent:
        server = member(start_server, "web1", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monitor = Monitor(server, "work_web1")
        session = server.api.get("/prof", duration=1, output="collapsed")
        assert {reply.status for reply in server.load("/a.php", 50)} == {200}
        assert Aggregator(server).collect("kept", profile({"main()": 1})).status == 202
        assert monitor.total() == 50 and session.status == 202
        wait_until(lambda: server.api.get("/prof?last").status == 302, "the session's result")
        await_problem(server, "cannot be reached")
        assert server.api.get("/api/overview").status == 503
        assert not any(health(server)["dropped"].values())


def test_reads_move_on_from_a_node_that_hangs(start_server, cluster):
    with socket.create_server(("127.0.0.1", free_port())) as silent:
        server = member(start_server, "web1", f"http://127.0.0.1:{silent.getsockname()[1]} "
                        f"{cluster.url()} prefix={new_prefix()}", PREFORK)
        wait_until(lambda: server.api.get("/api/overview", time_limit="2s").status == 200,
                   "an answer from the second node")


def test_the_outbox_keeps_to_its_bound_and_counts_what_it_drops(start_server):
    server = member(start_server, "web1", f"http://127.0.0.1:{free_port()}",
                    more="XProfRetention 1M 1d")
    server.load([f"/a.php?noise={uuid.uuid4()}" for _ in range(1500)], 1500)

    def accounted():
        state = health(server)
        waiting = traces_in_outbox(server)
        dropped = state["dropped"]["unstored_traces"]
        return (waiting and dropped and waiting + dropped == 1500
                and state["store"]["bytes"] <= state["store"]["max_bytes"])

    wait_until(accounted, "each trace to be waiting or counted")


@pytest.mark.parametrize("arguments, words", [
    ("ftp://user:s3cret@host", "URL 1 is not like"), ("https://user:s3cret/x@host", "percent"),
    ("prefix=a", "needs the URL"), ("http://host prefix=A-b", "prefix="),
    ("http://host shards=0", "shards="), ("http://host ca=/absent.pem", "/absent.pem")])
def test_a_bad_directive_fails_configtest(start_server, arguments, words):
    result = start_server("event", started=False, directives=f"XProfStore {arguments}").configtest()
    assert result.returncode != 0 and words in result.stdout and "s3cret" not in result.stdout
