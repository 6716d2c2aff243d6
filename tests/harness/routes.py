# SPDX-License-Identifier: Apache-2.0
"""The module's route table, read from its source, so that rules are tested on every route."""

import dataclasses
import re

from .build import ROOT


@dataclasses.dataclass(frozen=True)
class Route:
    method: str
    pattern: str
    changes: bool
    by_site: bool

    @property
    def path(self):
        """The pattern, with a value for each segment such as :id."""
        return re.sub(r":\w+", "0" * 32, self.pattern)


def _read():
    source = (ROOT / "mod_xprof/routes.c").read_text()
    entries = re.findall(r'\{"(/[^"]*)",\s*([^,]+),', source)
    assert len(entries) == source.count('{"'), "a route in routes.c was not understood"
    return [Route(method, pattern, "XP_CHANGES" in flags, "XP_BY_SITE" in flags)
            for pattern, flags in entries for method in re.findall(r"XP_(GET|POST|DELETE)", flags)]


ROUTES = _read()
