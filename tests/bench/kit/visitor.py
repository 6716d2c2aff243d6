# SPDX-License-Identifier: Apache-2.0
"""Uses an application as a browser without scripts would: cookies, redirects and whole forms."""

from html.parser import HTMLParser
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit


class Forms(HTMLParser):
    """A page's forms, as (attributes, fields) with the values that a browser would send."""

    def __init__(self, page):
        super().__init__()
        self.forms = []
        self._open = None  # the tag and name of a textarea or a select
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.forms.append((attrs, {}))
        if not self.forms:
            return
        fields, name, kind = self.forms[-1][1], attrs.get("name"), attrs.get("type", "text")
        if tag == "input" and name and kind not in ("submit", "button", "reset", "file"):
            if kind not in ("checkbox", "radio") or "checked" in attrs:
                fields[name] = attrs.get("value") or ""
        elif tag in ("textarea", "select") and name:
            self._open = tag, name
            fields.pop(name, None)
        elif tag == "option" and self._open:
            if "selected" in attrs or self._open[1] not in fields:
                fields[self._open[1]] = attrs.get("value") or ""

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.forms[-1][1][self._open[1]] = data

    def handle_endtag(self, tag):
        if self._open and tag == self._open[0]:
            self.forms[-1][1].setdefault(self._open[1], "")
            self._open = None


class Visitor:
    """`history` holds each (reply, query fields, form fields); `cookie_values` all it was given."""

    def __init__(self, server):
        self.server = server
        self.cookies = {}
        self.cookie_values = set()
        self.history = []
        self.url = server.url("/")
        self.page = ""

    def open(self, url, form=None):
        headers = {"Referer": self.url, "Accept-Language": "en-GB,en;q=0.9",
                   "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Firefox/128.0",
                   "Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        self.url = urljoin(self.url, url)
        _, host, path, query, _ = urlsplit(self.url)
        assert host == urlsplit(self.server.url()).netloc, self.url
        reply = self.server.request("GET" if form is None else "POST", path + "?" * bool(query)
                                    + query, body=form, headers=headers, timeout=120)
        self.history.append((reply, dict(parse_qsl(query)), form or {}))
        for header in reply.headers.get_all("Set-Cookie", []):
            for name, cookie in SimpleCookie(header.split(";")[0]).items():
                self.cookies[name] = cookie.coded_value
                self.cookie_values.add(cookie.coded_value)
        if "Location" in reply.headers:
            return self.open(reply.headers["Location"])
        assert reply.status == 200, (self.url, reply)
        self.page = reply.text
        return self.page

    def form_with(self, field):
        found = [form for form in Forms(self.page).forms if field in form[1]]
        assert found, (field, self.url, [list(form[1]) for form in Forms(self.page).forms])
        return found[0]

    def submit(self, values):
        """Fills in and sends the page's form that has the first of these fields."""
        attributes, fields = self.form_with(next(iter(values)))
        action = attributes.get("action") or self.url
        if attributes.get("method", "get").lower() == "post":
            return self.open(action, {**fields, **values})
        return self.open(action.partition("?")[0] + "?" + urlencode({**fields, **values}))
