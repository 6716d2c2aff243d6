# SPDX-License-Identifier: Apache-2.0
"""The aggregator's arithmetic, done the slow and obvious way, and random profiles for it."""

from collections import Counter, defaultdict
from fractions import Fraction

from harness.xhprof import ROOT


def random_profile(chooser, functions=8, calls=14, cyclic=False):
    """The edges of a random call tree. Names repeat on a stack only if cyclic."""
    edges = defaultdict(Counter)
    left = [calls]

    def call(stack):
        wt = chooser.randrange(1, 10 ** chooser.randrange(1, 6))
        cost = Counter(wt=wt, cpu=chooser.randrange(wt + 5), mu=chooser.randrange(-9000, 9000))
        while left[0] > 0 and chooser.random() < (0.9 if len(stack) == 1 else 0.55):
            left[0] -= 1
            name = f"f{chooser.randrange(functions)}"
            if name != stack[-1] and (cyclic or name not in stack):
                cost.update(call([*stack, name]))
        edges["==>".join(stack[-2:])].update(cost, ct=1)
        return cost

    call([ROOT])
    return {key: dict(cost) for key, cost in edges.items()}


def add_up(profiles):
    """As /api/callgraphs/xhprof gives the sum; None of nothing."""
    total = defaultdict(Counter)
    for profile in profiles:
        for key, cost in profile.items():
            total[key].update({**cost, "as": 1} if len(profiles) > 1 else cost)
    return {key: dict(cost) for key, cost in total.items()} or None


def costs(profile, metric):
    """Each symbol's inclusive and exclusive cost, and {caller: {callee: cost}}."""
    inclusive, exclusive, callees = Counter(), Counter(), defaultdict(dict)
    for key, cost in profile.items():
        caller, _, callee = key.rpartition("==>")
        inclusive[callee] += cost[metric]
        exclusive[callee] += cost[metric]
        if caller:
            exclusive[caller] -= cost[metric]
            callees[caller][callee] = cost[metric]
    return inclusive, exclusive, callees


def all_traces(profile, metric, root=ROOT):
    """{path: its exact cost} for every path that repeats no symbol."""
    inclusive, exclusive, callees = costs(profile, metric)
    traces = {}

    def walk(path, share):
        traces[path] = share * exclusive[path[-1]]
        for callee, cost in callees[path[-1]].items():
            if callee not in path:
                walk((*path, callee), share * Fraction(cost, inclusive[callee] or 1))

    walk((root,), Fraction(1))
    return traces
