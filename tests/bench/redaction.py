# SPDX-License-Identifier: Apache-2.0
"""What redaction keeps and loses on WordPress, MediaWiki and phpMyAdmin. Fails on any leak."""

import argparse
import getpass
import json
import re
import shutil
from urllib.parse import quote, quote_plus, unquote

import harness
import kit
from harness import build, scratch, wait_until
from kit.visitor import Visitor

SHOW_ID = 'Header always set X-Trace "%{XPROF_TRACE_ID}e" env=XPROF_TRACE_ID\n'
REDACTED = "[redacted]"
FIRST, SECOND, THIRD = "planted-admin-password", "sommerregen im mai", "framboisier d'avril"
EMAIL = "ann.planted@example.org"
TEXT = "Ten things to do in Zürich in 2026, from 9:30 to 18:00. See ISBN 978-3-16-148410-0."

# The fields of these three applications that do hold a secret or contact data. Model-labelled,
# from their forms. Every other field counts as harmless.
SECRET_FIELDS = re.compile(
    r"^(pwd|pass[12]|key|rp_key|email|wpEmail|first_name|last_name|.*nonce.*|wpPassword"
    r"|password|retype|wp\w*Token|token|set_session|pma_password|pma_pw2?)$")
SECRET_HEADERS = re.compile("COOKIE|^Set-Cookie$")


def use_wordpress(site):
    docroot, mail = site.private_docroot(), scratch.new_directory("mail")
    build.give_to_httpd(mail)
    (docroot / "wp-content/mu-plugins/mail.php").write_text(
        f"<?php add_filter('wp_mail', function ($mail) {{ "
        f"file_put_contents('{mail}/text', $mail['message'], FILE_APPEND); return $mail; }});")
    with harness.Server(harness.EVENT_FPM, docroot=docroot, directives=SHOW_ID) as server:
        user = Visitor(server)
        user.open("/wp-login.php?action=lostpassword")
        user.submit({"user_login": "admin@example.test"})
        link = re.search(r"/wp-login.php\?\S*key=(\w+)\S*", (mail / "text").read_text())
        user.open(link[0])
        assert "has been reset" in user.submit({"pass1": SECOND, "pass2": SECOND})
        user.open("/wp-login.php")
        assert "Dashboard" in user.submit({"log": "admin", "pwd": SECOND})
        user.open("/wp-admin/profile.php")
        assert "Profile updated" in user.submit({"email": EMAIL, "description": TEXT})
        user.open("/wp-admin/options-reading.php")
        user.submit({"posts_per_page": "12"})
        user.open("/wp-admin/options-discussion.php")
        user.submit({"comment_max_links": "3"})
        user.open("/wp-admin/index.php")
        user.submit({"post_title": "Ten things to do", "content": TEXT})
        user.open("/wp-admin/edit.php")
        assert "Ten things to do" in user.submit({"s": "ten things"})
        for page in ["/?s=red+shoes", "/?paged=2", "/?author=1",
                     "/?rest_route=/wp/v2/posts&per_page=3"]:
            user.open(page)
        stored = site.sql("SELECT user_pass FROM wp_users WHERE ID = 1")
        return judge(user, [SECOND, EMAIL, "admin@example.test", link[1], stored])


def use_mediawiki(_):
    wiki = harness.MediaWiki("""$wgEnableEmail = true;
        $wgHooks['AlternateUserMailer'][] = function ($headers, $to, $from, $subject, $body) {
            file_put_contents(__DIR__ . '/mail', $body); return false; };""")
    wiki.maintain("resetUserEmail.php", "--no-reset-password", wiki.user, EMAIL)
    home = wiki.home
    with harness.Server(harness.EVENT_FPM, directives=SHOW_ID, **wiki.options) as server:
        user = Visitor(server)
        user.open("/index.php?title=Special:PasswordReset")
        user.submit({"wpEmail": EMAIL})
        wait_until(lambda: (home / "mail").exists() and (home / "mail").stat().st_size, "the mail")
        temporary = re.search(r"Temporary password:\s+(\S+)", (home / "mail").read_text())[1]
        user.open("/index.php?title=Special:UserLogin")
        user.submit({"wpName": "Admin", "wpPassword": temporary})
        assert "Log out" in user.submit({"retype": SECOND, "wpPassword": SECOND})
        user.open("/index.php?title=Things_to_do&action=edit")
        assert "Zürich" in user.submit({"wpTextbox1": TEXT, "wpSummary": "First draft"})
        user.submit({"search": "ten things"})
        for page in ["title=Things_to_do&action=history", "title=Special:RecentChanges&days=7",
                     "title=Special:Search&search=Zürich&fulltext=1", "diff=2&oldid=1"]:
            user.open("/index.php?" + quote(page, safe="=&:"))
        user.open("/api.php?action=query&list=search&srsearch=things&format=json")
        return judge(user, [SECOND, EMAIL, temporary])


def use_phpmyadmin(site):
    home = scratch.new_directory("phpmyadmin")
    package, docroot = build.packaged("/usr/share/phpmyadmin"), home / "htdocs"
    shutil.copytree(package, docroot, symlinks=True, ignore=shutil.ignore_patterns("locale", "js"))
    paths = docroot / "libraries/vendor_config.php"
    paths.write_text(re.sub("/etc/phpmyadmin|/var/lib/phpmyadmin/tmp", str(home),
                            paths.read_text()))
    (home / "config.inc.php").write_text(f"""<?php $cfg['blowfish_secret'] = str_repeat('b', 32);
        $cfg['Servers'][1] = ['socket' => '{site.mysql_socket}']; $cfg['VersionCheck'] = false;
        $cfg['SendErrorReports'] = 'never';""")
    build.give_to_httpd(home)

    def administer(sql):
        return build.output_of("mariadb", "--no-defaults", "-S", site.mysql_socket, "-u",
                               getpass.getuser(), "-BNe", sql)

    administer(f"""CREATE DATABASE shop; CREATE USER ann@localhost IDENTIFIED BY '{FIRST}';
        GRANT ALL ON *.* TO ann@localhost;
        CREATE TABLE shop.people (id INT PRIMARY KEY, login VARCHAR(40), password VARCHAR(60),
                                  note VARCHAR(200));
        INSERT INTO shop.people VALUES (1, 'bo', 'huckleberry', 'none')""")
    with harness.Server(harness.EVENT_FPM, docroot=docroot, directives=SHOW_ID,
                        ini={"include_path": f'".:{package.parent}/php:/usr/share/php"'}) as server:
        user = Visitor(server)
        user.open("/index.php")
        assert "Log out" in user.submit({"pma_username": "ann", "pma_password": FIRST})
        user.open("/index.php?route=/server/sql")
        user.submit({"sql_query": "CREATE USER bo IDENTIFIED BY 'gooseberry'"})
        user.open("/index.php?route=/sql&db=shop&table=people&pos=0")
        user.open("/index.php?route=/table/change", {
            "db": "shop", "table": "people", "where_clause": "`people`.`id` = 1",
            "clause_is_unique": "1", "default_action": "update",
            "token": user.form_with("token")[1]["token"]})
        fields = user.form_with("submit_type")[1]
        password, note = (name.replace("fields_name", "fields") for column in ("password", "note")
                          for name, value in fields.items()
                          if value == column and name.startswith("fields_name[multi_edit][0]"))
        user.submit({password: "loganberry", note: TEXT})
        user.open("/index.php?route=/table/search&db=shop&table=people")
        user.submit({"criteriaValues[1]": "bo", "criteriaValues[2]": "loganberry"})
        user.open("/index.php?route=/user-password")
        user.submit({"pma_pw": THIRD, "pma_pw2": THIRD, "nopass": "0"})
        assert administer("SELECT password FROM shop.people") == "loganberry"
        assert administer(f"""SELECT COUNT(*) FROM mysql.user
            WHERE user = 'bo' OR (user = 'ann' AND password = PASSWORD("{THIRD}"))""") == "2"
        return judge(user, [FIRST, THIRD, "gooseberry", "huckleberry", "loganberry"])


def spellings(secret):
    return {secret, quote(secret), quote_plus(secret), unquote(secret)}


def judge(user, secrets):
    """Returns each kind of harmless value, as (name, stored text, whether it lost anything)."""
    server, traces = user.server, []
    for reply, query, form in user.history:
        route = f"/api/traces/{reply.headers['X-Trace']}"
        wait_until(lambda: server.api.get(route).status == 200, "a trace")
        traces.append(server.api.json(route))
        secrets += [value for name, value in {**query, **form}.items()
                    if SECRET_FIELDS.match(name) and len(value) >= 8]
    secrets += [value for value in user.cookie_values if len(value) >= 24]
    secrets = {text for secret in secrets for text in spellings(secret)}

    places = [json.dumps(traces, ensure_ascii=False).encode(), server.segment().read_bytes(),
              *(path.read_bytes() for path in server.state_dir.rglob("*") if path.is_file())]
    assert b"Firefox/128.0" in places[1], "the traces did not pass through this segment"
    leaks = [data[max(at - 150, 0):at + 80] for secret in secrets for data in places
             if (at := data.find(secret.encode())) >= 0]
    assert not leaks, leaks

    values = {"fields": [], "headers": [], "queries": []}
    for trace, (reply, query, form) in zip(traces, user.history):
        for sent, stored in [(query, trace["request"]["get"]), (form, trace["request"]["post"])]:
            values["fields"] += [
                (name, stored[name], stored[name] != value) for name, value in sent.items()
                if value and name in stored and not SECRET_FIELDS.match(name)
                and not any(secret in value for secret in secrets)]
        # A URL that holds a secret field is not harmless.
        for name, value in {**trace["request"]["server"], **trace["response"]["headers"]}.items():
            hidden = re.findall(r"(?:([\w-]+)(?:=|%3D))?\[redacted\]", value)
            if value and not SECRET_HEADERS.search(name):
                values["headers"].append((name, value, not all(map(SECRET_FIELDS.match, hidden))))
        values["queries"] += [("SQL", query["sql"], REDACTED in query["sql"])
                              for query in trace["queries"]]
    return values


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", action="store_true", help="show each value that was redacted")
    parser.add_argument("--only", metavar="NAME", help="run one application")
    arguments = parser.parse_args()
    applications = {"WordPress": use_wordpress, "MediaWiki": use_mediawiki,
                    "phpMyAdmin": use_phpmyadmin}
    rows = []

    with kit.session():
        site = harness.wordpress.start()
        for name, use in applications.items():
            if arguments.only not in (None, name):
                continue
            kinds = list(use(site).values())
            everything = [value for kind in kinds for value in kind]
            rows.append([name])
            for kind in [*kinds, everything]:
                lost = sum(is_lost for _, _, is_lost in kind)
                rows[-1].append(f"{lost} of {len(kind):,} ({lost / len(kind):.1%})")
            if arguments.list:
                for field, text in sorted({value[:2] for value in everything if value[2]}):
                    print(f"{name}: {field} = {text[:250]!r}")
    kit.print_table("No secret was stored. Harmless values that were redacted",
                    ["Application", "Form and URL fields", "Headers and variables", "Queries",
                     "All"], rows)


if __name__ == "__main__":
    main()
