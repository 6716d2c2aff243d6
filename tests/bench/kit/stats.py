# SPDX-License-Identifier: Apache-2.0
"""Ratios with their confidence."""

import dataclasses
import random
import statistics

RESAMPLES = 4000


@dataclasses.dataclass
class Ratio:
    """The median of several rounds' ratios, and its 95% bootstrap interval."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, measured, baseline):
        """Takes two lists with one value for each round."""
        ratios = [a / b for a, b in zip(measured, baseline, strict=True)]
        chooser = random.Random(1)
        medians = sorted(statistics.median(chooser.choices(ratios, k=len(ratios)))
                         for _ in range(RESAMPLES))
        tail = RESAMPLES // 40
        return cls(statistics.median(ratios), medians[tail], medians[-tail - 1])

    def __str__(self):
        digits = 3 if self.median < 2 else 2
        return f"{self.median:.{digits}f} [{self.low:.{digits}f}, {self.high:.{digits}f}]"


def interleave(measurements, rounds=9):
    """Calls each of {name: function} once a round, in shuffled order, so that drift hits all.

    Returns {name: [what it returned in each round]}, for Ratio.of.
    """
    results = {name: [] for name in measurements}
    chooser = random.Random(1)
    for _ in range(rounds):
        for name in chooser.sample(list(measurements), len(measurements)):
            results[name].append(measurements[name]())
    return results
