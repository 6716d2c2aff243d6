# SPDX-License-Identifier: Apache-2.0
"""Alerts in each format, with a real Alertmanager and a real SMTP server."""

import contextlib
import datetime
import email.policy
import json
import os
import re
import signal
import threading
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller

from harness import EVENT_FPM, Client, build, free_port, scratch, wait_until, watching
from harness.process import Daemon, release_port
from harness.watching import HISTORY_SLICES, TROUBLE_SLICES, await_incident

LINK = "https://example.com/xprof/"
SECRET = "T0ps3cretHookPath"
HOSTILE = "<!channel> @everyone <@U1> **b** [x](http://e.example) <at>é</at>\r\nBcc: x@e.example"
PAGE = """<?php xprof_set_endpoint($_GET['name'] ?? file_get_contents('name'));
    http_response_code(file_exists('broken') ? 500 : 200);"""


@contextlib.contextmanager
def alertmanager():
    port, directory = free_port(), scratch.new_directory("alertmanager")
    (directory / "config.yml").write_text("{route: {receiver: none}, receivers: [{name: none}]}")
    program = build.packaged("/usr/bin/prometheus-alertmanager")
    # Debian's build reads its templates from /usr/share, also when it is unpacked elsewhere.
    script = f'mount --bind {program.parents[1]}/share /usr/share && exec "$0" "$@"'
    daemon = Daemon(["unshare", "--map-root-user", "--mount", "sh", "-c", script, program,
                     f"--config.file={directory}/config.yml", f"--storage.path={directory}",
                     f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="],
                    directory / "log", {})

    def is_ready():
        with contextlib.suppress(ConnectionError):
            return Client(port).get("/-/ready").status == 200

    try:
        wait_until(lambda: is_ready() or not daemon.running, "Alertmanager")
        assert daemon.running, (directory / "log").read_text()
        yield Client(port)
    finally:
        daemon.stop()
        release_port(port)


@contextlib.contextmanager
def smtp_server():
    class Mailbox(list):
        port = free_port()

        async def handle_DATA(self, _server, _session, envelope):
            self.append(envelope)
            return "250 OK"

    mailbox = Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, ready_timeout=60)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
        release_port(mailbox.port)


class Site:
    def __init__(self, start, directives, paths=("/a.php",), hosts=("localhost",), behind=0):
        self.clock = watching.Clock()
        self.clock.advance(-behind)
        self.paths, self.hosts = paths, hosts
        self.server = start(EVENT_FPM, env=self.clock.env, directives=directives,
                            files={"a.php": PAGE, "name": HOSTILE + " ~*_" * 40})
        self.play(HISTORY_SLICES)

    def play(self, slices):
        def visit():
            for host in self.hosts:
                self.server.load(self.paths, 10, headers={"Host": host})

        self.clock.play(slices, visit, self.server)

    def fail(self):
        self.server.write("broken", "")
        self.play(TROUBLE_SLICES)
        return await_incident(self.server, kind="failing", end=None)

    def recover(self):
        (self.server.docroot / "broken").unlink()
        self.play(2 * TROUBLE_SLICES)
        wait_until(lambda: not watching.incidents(self.server, kind="failing", end=None), "the end")

    def wait(self, condition, what):
        return wait_until(lambda: self.clock.advance(2) or condition(), what, interval=0.25)


@pytest.fixture(scope="module")
def told(start_module_server):
    """One incident has opened and ended, with a restart between, and each format has heard."""
    with watching.webhook() as hook, alertmanager() as manager, smtp_server() as mailbox:
        formats = ("json", "slack", "discord", "teams", "alertmanager")
        site = Site(start_module_server, "".join(
            [f"XProfAlert {hook.url}/{name} format={name} link={LINK}\n" for name in formats] +
            [f"XProfAlert {manager.url()} format=alertmanager\n",
             f"XProfAlert smtp://127.0.0.1:{mailbox.port} from=xprof@example.com "
             f"to=ops@example.com,dev@example.com link={LINK.rstrip('/')}\n"]), behind=200)

        def all_have(count):
            return min(len(mailbox), *(len(hook.at(f"/{name}")) for name in formats)) >= count

        incident = site.fail()
        site.wait(lambda: all_have(1), "the opening in each format")
        firing = wait_until(lambda: manager.json("/api/v2/alerts"), "the alert in Alertmanager")
        site.server.graceful()
        site.wait(lambda: len(hook.at("/alertmanager")) > 1, "a renewal")
        site.recover()
        site.wait(lambda: all_have(2), "the end in each format")
        yield SimpleNamespace(site=site, hook=hook, mailbox=mailbox, firing=firing,
                              incident=incident, link=f"{LINK}#/changes/incident/{incident['id']}")


def test_a_webhook_gets_the_incident_once_and_its_end_once(told):
    opened, ended = told.hook.at("/json")
    assert (opened["event"], ended["event"], opened["link"]) == ("open", "end", told.link)
    assert {**opened["incidents"][0], "muted": False} == told.incident
    assert ended["incidents"][0]["end"] > told.incident["start"]


def test_alertmanager_gets_one_alert_that_is_renewed_and_then_ended(told):
    [alert] = told.firing
    assert alert["labels"]["incident"] == told.incident["id"]
    assert alert["status"]["state"] == "active"

    sent = [alerts[0] for alerts in told.hook.at("/alertmanager")]
    ends = [datetime.datetime.strptime(one["endsAt"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
            for one in sent]
    assert len({json.dumps(one["labels"]) for one in sent}) == 1
    assert ends[0] < ends[1] and ends[-1] <= told.site.clock.now()


def test_a_real_alertmanager_resolves_the_alert(start_server):
    # Its clock is the real one, so the server's stays behind that.
    with alertmanager() as manager:
        site = Site(start_server, f"XProfAlert {manager.url()}/api/v2/alerts format=alertmanager",
                    behind=420)
        site.fail()
        site.wait(lambda: manager.json("/api/v2/alerts"), "the alert")
        site.clock.advance(-site.clock.shift - 170)
        site.recover()
        wait_until(lambda: not manager.json("/api/v2/alerts"), "its end")


def test_mail_has_no_header_but_its_own(told):
    for envelope, start in zip(told.mailbox, ("Failing: ", "[Over] Failing: "), strict=True):
        message = email.message_from_bytes(envelope.content, policy=email.policy.SMTP)
        assert envelope.rcpt_tos == ["ops@example.com", "dev@example.com"]
        assert message["Bcc"] is None and not message.defects
        assert message["Subject"].startswith(f"{start}<!channel> @everyone")
        assert all(len(line) <= 998 for line in envelope.content.splitlines())
        text = message.get_body(("plain",)).get_content()
        assert "<at>é</at>" in text and text.splitlines()[-1] == told.link


def test_slack_gets_plain_text(told):
    for body in told.hook.at("/slack"):
        text, link = (block["text"] for block in body["blocks"])
        assert text["type"] == "plain_text" and "<!channel>" in text["text"]
        assert len(text["text"]) <= 3000
        assert link["text"] == f"<{told.link}|Open the dashboard>"
        assert "&lt;!channel&gt;" in body["text"] and "<" not in body["text"]


def test_discord_gets_no_mention_and_no_markup(told):
    for body in told.hook.at("/discord"):
        title, text, link = body["content"].split("\n")
        assert len(body["content"]) <= 2000 and body["allowed_mentions"] == {"parse": []}
        assert link == told.link and "\\@everyone" in text
        assert not re.search(r"[*_~`<>@\[\]]", re.sub(r"\\.", "", title[2:-2] + text))


def test_teams_gets_a_card_without_markdown(told):
    for body in told.hook.at("/teams"):
        [attachment] = body["attachments"]
        card = attachment["content"]
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        assert {run["type"] for block in card["body"] for run in block["inlines"]} == {"TextRun"}
        assert card["actions"][0]["url"] == told.link and len(json.dumps(body)) < 28_000


def test_troubled_receivers_are_named_and_retried_and_delay_nothing(start_server):
    hang, down = threading.Event(), free_port()
    with watching.webhook() as hook, \
            watching.loopback_server(lambda _: hang.wait(60) and 200) as slow:
        try:
            hook.status = 500
            site = Site(start_server, f"XProfAlert {hook.url}/{SECRET}\n"
                                      f"XProfAlert http://127.0.0.1:{slow}/{SECRET}\n"
                                      f"XProfAlert http://me:{SECRET}@127.0.0.1:{down} "
                                      "format=slack")
            site.fail()
            site.wait(lambda: hook.refused > 1, "a second attempt")
            [problem] = site.server.api.json("/api/health")["problems"]
            assert "receiver 1 of XProfAlert (json): it answers with status 500" in problem
            assert "receiver 3 of XProfAlert (slack): Couldn't connect" in problem.replace(
                "Could not", "Couldn't")

            site.play(1)
            assert site.server.api.json("/api/overview")["totals"]["count"] == \
                10 * (HISTORY_SLICES + TROUBLE_SLICES + 1)
            hook.status = 200
            assert site.wait(lambda: hook.at(f"/{SECRET}"), "the alert")[0]["event"] == "open"
            site.clock.advance(3700)  # The endpoint's silence ends the incident.
            watching.await_look(site.server)
            site.clock.advance(3600)
            wait_until(lambda: site.server.api.json("/api/alerts")["receivers"][2]["lost"],
                       "an alert to be given up")
        finally:
            hang.set()
            release_port(down)
    shown = "".join(site.server.api.get(path).text for path in (
        "/api/health", "/api/alerts", "/api/incidents", "/metrics")) + site.server.logs()
    with open(site.server.segment(), "rb") as segment:
        assert SECRET not in shown and SECRET.encode() not in segment.read()


def test_a_flood_becomes_one_summary(start_server):
    hosts = [f"site{number}" for number in range(6)]
    with watching.webhook() as hook:
        site = Site(start_server, f"XProfAlert {hook.url}/in\n" + "".join(
            f"<VirtualHost *>\nServerName {host}\n</VirtualHost>\n" for host in hosts), hosts=hosts)
        site.server.write("broken", "")
        site.play(4)
        watching.await_look(site.server)
        site.play(1)
        [summary] = site.wait(lambda: hook.at("/in"), "the summary")
        assert summary["event"] == "summary"
        assert sorted(one["vhost"] for one in summary["incidents"] if one["kind"] == "failing") == \
            hosts


def test_a_test_is_sent_and_a_muted_cause_is_not(start_server):
    with watching.webhook() as hook:
        site = Site(start_server, f"XProfAlert {hook.url}/in")
        [receiver] = site.server.api.post("/api/alerts/test").json()["receivers"]
        assert (receiver["problem"], receiver["testing"]) == (None, False)
        incident = site.fail()
        site.wait(lambda: len(hook.at("/in")) == 2, "the alert")
        assert site.server.api.post(f"/api/incidents/{incident['id']}/mute").json()["muted"]
        site.recover()
        again = site.fail()
        assert again["muted"] and again["id"] != incident["id"]
        site.clock.advance(40)
        watching.await_look(site.server)
        assert [alert["event"] for alert in hook.at("/in")] == ["test", "open"]


def test_a_receiver_added_before_another_gets_the_alert_and_the_other_gets_it_once(start_server):
    with watching.webhook() as hook:
        site = Site(start_server, f"XProfAlert {hook.url}/old")
        site.fail()
        site.wait(lambda: site.server.api.json("/api/alerts")["receivers"][0]["last_sent"],
                  "the first receiver's alert")
        watching.await_look(site.server)
        site.server.configure(directives=f"XProfAlert {hook.url}/new\nXProfAlert {hook.url}/old")
        site.server.graceful()
        site.wait(lambda: hook.at("/new"), "the added receiver's alert")
        site.recover()
        site.wait(lambda: len(hook.at("/new")) == len(hook.at("/old")) == 2, "both ends")
        for path in ("/old", "/new"):
            assert [alert["event"] for alert in hook.at(path)] == ["open", "end"]


def test_a_killed_collector_does_not_repeat_an_incident_that_had_ended(start_server):
    site = Site(start_server, "")
    incident = site.fail()
    site.recover()
    watching.await_look(site.server)
    killed = site.server.collector_pid()
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: site.server.collector_pid() != killed, "the next collector")
    site.play(1)
    watching.await_look(site.server)
    assert [one["id"] for one in watching.incidents(site.server)] == [incident["id"]]


@pytest.mark.parametrize("arguments, words", [
    (f"ftp://host/{SECRET}", "starts with http://"), (f"format=slack http://h/{SECRET}", "first"),
    (f"http://h/{SECRET} format=irc", "format= takes"), (f"http://h {SECRET}", "only format="),
    (f"smtp://me:{SECRET}@h to=a@b", "needs from="), ("smtp://h from=a@b to=nobody", "to= takes"),
    (f"http://h link=https://me:{SECRET}@h/", "without a password"),
    ("http://h\nXProfAlert " * 8 + "http://h", "at most 8")])
def test_a_bad_directive_is_refused_without_repeating_it(start_server, arguments, words):
    result = start_server("event", started=False, directives=f"XProfAlert {arguments}").configtest()
    assert result.returncode != 0 and words in result.stdout and SECRET not in result.stdout
