# SPDX-License-Identifier: Apache-2.0
"""What other processes use, read from the kernel."""

import os
import re
import time
from pathlib import Path


def cpu_seconds(pid):
    """User and system time of all of a process's threads, ended ones too, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)  # the clock that clock_getcpuclockid(3) gives


def private_bytes(pid):
    """Anonymous memory that the process shares with no other."""
    total = 0
    for mapping in re.split(r"^(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text(), flags=re.M):
        # A page of a shared mapping counts as private while only one process has touched it.
        if re.match(r"\S+ ...p", mapping):
            total += int(re.search(r"^Private_Dirty: +(\d+)", mapping, re.M)[1])
    return total * 1024


def pin(pids, core):
    for pid in pids:
        for thread in os.listdir(f"/proc/{pid}/task"):
            os.sched_setaffinity(int(thread), {core})
