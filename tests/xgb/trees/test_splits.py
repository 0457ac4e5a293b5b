"""Scores and leaves for sums at their bounds, against Python's exact fractions."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from mpc.fixed import ONE
from mpc.party import Party
from tests.jobs import LOGISTIC, POISSON, SOFTMAX, SQUARED_ERROR, TWEEDIE
from xgb import limits
from xgb.objectives.scaling import Targets
from xgb.parameters import Parameters
from xgb.trees.shape import TreeShape
from xgb.trees.splits import SplitRule


def weight(p, g, h, interval):
    pull = -(g - np.sign(g).item() * min(abs(g), round(p.reg_alpha * ONE))) if g else 0
    best = Fraction(pull * ONE, h + max(round(p.reg_lambda * ONE), 1))
    return best if interval is None else min(max(best, interval[0]), interval[1])


def score(p, g, h, interval):
    w, d = weight(p, g, h, interval) / Fraction(ONE), h + max(round(p.reg_lambda * ONE), 1)
    return -w * (2 * g + w * d) - 2 * round(p.reg_alpha * ONE) * abs(w)


@pytest.mark.parametrize("rows", [2, 1000, limits.MAX_ROWS])
@pytest.mark.parametrize(
    "options",
    [
        {"objective": LOGISTIC, "reg_lambda": 0, "learning_rate": 1},
        {"objective": LOGISTIC, "reg_lambda": 4e12, "gamma": 3},
        {"objective": SOFTMAX, "max_delta_step": 4096, "reg_alpha": 0.5},
        {"objective": SQUARED_ERROR, "reg_lambda": 0, "reg_alpha": 1},
        {"objective": SQUARED_ERROR, "monotone": True, "learning_rate": 1},
        {"objective": SQUARED_ERROR, "monotone": True, "reg_alpha": 2},
        {"objective": POISSON, "gamma": 100},
        {"objective": TWEEDIE, "monotone": True, "reg_lambda": 1e9},
    ],
    ids=lambda each: " ".join(map(str, each.values())),
)
def test_nothing_wraps_at_the_bounds(options, rows):
    p, party = Parameters(min_child_weight=0, **options), Party.alone()
    shape = TreeShape(p, ("alone",), "alone", (64,), rows)
    objective, rule = shape.objective, SplitRule(party, shape, Targets(*[np.zeros(0)] * 3))
    g, h = (bound - 1 for bound in objective.bounds(rows))
    # Each node has a total, and questions whose two sides' |G| add up to the bound at most.
    totals = [g, 0, -g]
    yes = [
        [(gy, hy) for gy, hy in product([(t + g) // 2, t // 3, -((g - t) // 2)], [0, 1, h // 2, h - 1, h])]
        + [(t, h)]
        for t in totals
    ]
    sums = party.public(np.array(yes).T, objective.ring)
    intervals, shared = [None] * 3, rule.root_interval(3)
    if shared is not None:
        top = int(party.reveal(shared)[1, 0])
        intervals = [(-top, top), (-top, top), (-top, -top)] if p.monotone else [(-top, top)] * 3
        shared = party.public(np.array(intervals).T, rule.ring)
    signs = party.public(np.array([[[1]] * 15, [[0]] * 15]), rule.ring) if p.monotone else None

    found = rule.candidates(sums, shared, None, signs)
    winners, fractions, broken = map(party.reveal, (rule.best(found)[0](), found.fractions, found.faults))
    for node, (interval, (*sides, whole)) in enumerate(zip(intervals, yes, strict=True)):
        expected = []
        for gy, hy in sides:
            one, other = (p, gy, hy, interval), (p, whole[0] - gy, h - hy, interval)
            valid = 0 < hy < h and not (p.monotone and weight(*one) > weight(*other))
            expected.append(score(*one) + score(*other) if valid else -math.inf)
        over = max(round(p.reg_lambda * ONE), 1) << rule.gain_shift
        expected.append(score(p, *whole, interval) + Fraction(round(max(p.gamma, 1e-6) * ONE * over), over))
        ours = [
            -math.inf if penalty else Fraction(int(n), int(d) << rule.gain_shift)
            for (n, d), penalty in zip(fractions[:, :, node].T, broken[:, :, node].any(0), strict=True)
        ]
        assert ours == expected
        assert np.flatnonzero(winners[:, node]).tolist() == [expected.index(max(expected))]

        own = None if shared is None else shared[:, [node] * len(sides)]
        bits, limit = party.reveal(rule.leaves(sums[:, :-1, node], own)), 1 << shape.leaf_bits
        rate = Fraction(round(p.learning_rate * 2**30), 2**30)
        exact = [math.floor(rate * weight(p, gy, hy, interval) + Fraction(1, 2)) for gy, hy in sides]
        assert ((1 << np.arange(len(bits))) @ bits - limit).tolist() == [
            min(max(v, -limit), limit - 1) for v in exact
        ]
