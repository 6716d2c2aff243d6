# SPDX-License-Identifier: Apache-2.0
"""A bad directive fails configtest with its cause. The documented ones pass."""

import re

import pytest

from harness import ROOT


@pytest.fixture(scope="module")
def configtest(start_module_server):
    server = start_module_server("event", started=False, prefix=None,
                                 modules=("proxy", "remoteip"))

    def run(directives):
        server.configure(directives=directives)
        result = server.configtest()
        assert not server.state_dir.exists(), "configtest must create nothing"
        return result

    return run


@pytest.mark.parametrize("line, cause", [
    ("XProfTrace", "takes one argument"),
    ("XProfTrace Maybe", '"Maybe"'),
    ("XProfTrace 101%", '"101%"'),
    ("XProfTrace -1%", '"-1%"'),
    ("XProfTrace 10", '"10"'),
    ("XProfTrace nan%", '"nan%"'),
    ("XProfSlow fast", '"fast"'),
    ("XProfSlow -1s", '"-1s"'),
    ("XProfSlow 1,5s", '"1,5s"'),
    ("XProfSlow 99999999999999999999d", '"99999999999999999999d"'),
    ("XProfSampleInterval 0ms", "1ms to 1s"),
    ("XProfSampleInterval 2s", "1ms to 1s"),
    ("XProfRetention 1G", "takes two arguments"),
    ("XProfRetention 7d 1G", '"7d"'),
    ("XProfRetention 1K 7d", "at least 1M"),
    ("XProfRetention 1G forever", '"forever"'),
    ("XProfRedact (unclosed", "offset 9"),
    ("XProfRedact " + "x" * 5000, "longer than"),
    ("XProfRedact x\n" * 200, "at most"),
    ("XProfPropagate https://api.example.com", "hosts such as"),
    ("XProfPropagate a.example *", 'not "*"'),
    ("XProfPropagate " + "a.example " * 33, "at most 32"),
    ("XProfSourceLink JavaScript:alert({file})", "must be a URL"),
    ("XProfSourceLink {file}", "must be a URL"),
    ("XProfSourceLink https://git.example/{path}", "only {file}, {line} and {release}"),
    ("XProfSourceLink https://git.example/", "lacks {file}"),
    ("XProfSourceLink https://git.example/{file} srv", "must start with /"),
    ("XProfMaskSQL None", "Writes or All"),
    ("XProfCallGraph On", '"On"'),
    ("XProfCallGraph 200%", '"200%"'),
    ("XProfLabel release", "takes two arguments"),
    ('XProfLabel "two words" x', '"two words"'),
    ("XProfLabel release " + "x" * 5000, "longer than"),
    ("".join(f"XProfLabel key{n} x\n" for n in range(200)), "at most"),
    ('XProfStateDir ""', "XProfStateDir"),
    ("XProfStateDir ${DIR}/httpd.conf", "not a directory"),
    ("XProfStateDir /" + "x/" * 3000, "XProfStateDir"),
    ("<VirtualHost *>\nXProfSlow 2s\n</VirtualHost>", "cannot occur within <VirtualHost>"),
    ("<Location /a>\nXProfRetention 1G 7d\n</Location>", "not allowed"),
    ("<Directory /tmp>\nSetHandler xprof-api\n</Directory>", "<Location>"),
    ("<VirtualHost *>\nXProfLabel host a\n</VirtualHost>", "names the machine"),
    ("<Location /a>\nXProfLabel team a\n</Location>", "not allowed"),
    ("<Location /xprfo>\nXProfSites a.example\n</Location>", "no SetHandler"),
    ("<Directory /tmp>\nXProfSites a.example\n</Directory>", "<Location>"),
    ("<Location /a>\nSetHandler xprof-api\nXProfSites\n</Location>", "at least one"),
    ("<Location /a>\nSetHandler xprof-api\nXProfSites *.example\n</Location>", "wildcard"),
    ("<Location /a>\nSetHandler xprof-api\nXProfSites" + " a" * 101 + "\n</Location>", "many"),
    ("<Location /x*>\nSetHandler xprof-api\n</Location>", "wildcard"),
], ids=lambda text: text[:40])
def test_a_bad_directive_fails_configtest(configtest, line, cause):
    result = configtest(line)
    assert result.returncode == 1 and cause in result.stdout, result.stdout


def test_good_directives_pass_in_any_case_and_with_crlf(configtest):
    result = configtest("""
        xproftrace off
        XProfTrace 0.5%
        XProfSlow 1.5s
        XProfSlow 250ms
        XProfSampleInterval 1ms
        XProfRetention 500m 12h
        XProfRedact "^(iban|ssn)$"
        XProfMaskSQL all
        XProfCallGraph 100%
        XProfLabel release "2.4.1 été"
        Mutex file:${DIR}/run xprof
        <Location /health>
            XProfTrace Off
        </Location>
    """.replace("\n", "\r\n"))
    assert result.returncode == 0, result.stdout


def test_the_sample_configuration_passes_with_its_examples_switched_on(configtest):
    sample = (ROOT / "conf/xprof.conf").read_text()
    # XProfSites belongs in a section.
    result = configtest(re.sub(r"^# (XProf(?!Sites))", r"\1", sample, flags=re.M))
    assert result.returncode == 0, result.stdout


def test_the_sample_configuration_shows_every_directive():
    directives = re.findall(r'AP_INIT_\w+\("(XProf\w+)"', (ROOT / "mod_xprof/config.c").read_text())
    sample = (ROOT / "conf/xprof.conf").read_text()
    assert directives and [name for name in directives if f"# {name} " not in sample] == []


def test_the_recipes_for_access_pass(configtest):
    blocks = re.findall(r"```apache\n(.*?)```", (ROOT / "docs/access.md").read_text(), re.S)
    recipes = [block for block in blocks if "OIDC" not in block]  # That needs another module.
    results = [configtest(recipe) for recipe in recipes]
    assert recipes and [result.stdout for result in results if result.returncode] == []
