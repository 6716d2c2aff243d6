# SPDX-License-Identifier: Apache-2.0
"""What benchmarks share. A benchmark is tests/bench/NAME.py, run by tests/bench/run NAME.

    with kit.session():
        site = kit.wordpress_site(harness.EVENT_FPM)
        traced = kit.Setup("default tracing")
        kit.print_costs("Home page", kit.compare([traced, kit.excimer()], site))

docs/performance.md explains the methods.
"""

from .callgrind import count_instructions
from .paired import Cost, compare, pages, saturate
from .report import arguments, print_costs, print_table, session
from .setups import BARE, Setup, excimer, merge_ini, tideways, wordpress_site
from .stats import Ratio, interleave
from .usage import cpu_seconds, private_bytes

__all__ = [
    "BARE", "Cost", "Ratio", "Setup", "arguments", "compare", "count_instructions", "cpu_seconds",
    "excimer", "interleave", "merge_ini", "pages", "print_costs", "print_table", "private_bytes",
    "saturate", "session", "tideways", "wordpress_site",
]
