"""Gradients at the edges of their ranges, for jobs up to the largest, against floating point."""

import math

import numpy as np
import pytest

from mpc.fixed import ONE
from mpc.party import Party
from tests.jobs import deal
from xgb import limits
from xgb.learning.metrics import Loss
from xgb.learning.objectives import objective_of
from xgb.learning.scaling import Targets, fit_scaling, targets
from xgb.learning.shape import JobShape
from xgb.parameters import LOGISTIC, POISSON, SOFTMAX, SQUARED_ERROR, TWEEDIE, Parameters

OPTIONS = [
    {"objective": LOGISTIC},
    {"objective": SOFTMAX},
    {"objective": SQUARED_ERROR, "subsample": 0.5},
    {"objective": POISSON},
    {"objective": TWEEDIE},
    {"objective": TWEEDIE, "tweedie_variance_power": 1.99},
]


def exact(objective, m, y, w):
    """g, h and the loss of each row, in units of one. Counts come with their weights."""
    name = objective.parameters.objective
    if name == SQUARED_ERROR:
        return np.clip(w * (m - y), -4096, 4096), w + 0 * m, w * (m - y) ** 2
    if name == LOGISTIC:
        m = m.clip(-40, 40)
        p = 1 / (1 + np.exp(-m))
        return w * (p - y), w * p * (1 - p), w * (np.logaddexp(0, m) - y * m)
    if name == SOFTMAX:
        log_p = m - m.max(0) - np.logaddexp.reduce(m - m.max(0), 0)
        p = np.exp(log_p)
        return w * (p - y), 2 * w * p * (1 - p), -w * y * log_p
    power = round(objective.power * ONE) / ONE
    cap = math.ceil(8 * max(2 - power, power - 1)) + 1 / 16
    a, b = w * np.exp(np.minimum((2 - power) * m, cap)), y * np.exp(np.minimum((1 - power) * m, cap))
    if name == POISSON:
        return np.minimum(a, 4096) - b, np.minimum(a, 4096) * math.exp(0.7), a - y * m
    return a - b, (2 - power) * a + (power - 1) * b, a / (2 - power) + b / (power - 1)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("options", OPTIONS, ids=lambda each: " ".join(map(str, each.values())))
def test_nothing_wraps_at_the_edges(options, weighted):
    for rows, rounds in (1, 1), (63, 13), (2**14 - 1, 1000), (limits.MAX_ROWS, limits.MAX_ROUNDS):
        parameters = Parameters(n_estimators=rounds, **options)
        outputs = 3 if parameters.objective == SOFTMAX else 1
        shape = JobShape(parameters, ("alone",), "alone", (64,), rows, outputs, weighted)
        objective, party = objective_of(shape), Party.alone()
        far = shape.margin_bound - 1 - (shape.regression << 43)
        top = {SQUARED_ERROR: 2**43 - 1, POISSON: rows * ONE, TWEEDIE: rows * ONE}.get(parameters.objective, ONE)
        axes = [-far, -3 * ONE, 0, 1, 5 * ONE, far], [0, top], [0, 1, ONE, rows * ONE] if weighted else [ONE]
        m, y, w = (each.reshape(1, -1) for each in np.meshgrid(*axes))
        if outputs > 1:
            m, y = np.concatenate([m, -m, m * 0]), np.concatenate([y, ONE - y, y * 0])
        given = Targets(y, w[0], m)
        margins, shared = objective.share(party, given, m.shape[1])
        g, h = party.reveal(objective.gradients(party, margins, shared))
        true_g, true_h, loss = exact(objective, m / ONE, y / ONE, w / ONE)
        slack = 2e-5 * (1 + w / ONE + y / ONE * (not shape.regression))  # the tables' error, times its factor
        assert np.all(np.abs(g / ONE - true_g) <= slack + 1e-5 * np.abs(true_g))
        assert np.all(np.abs(h / ONE - true_h) <= slack + 1e-5 * true_h)
        assert np.all(h >= (w > 0))
        assert np.abs(g).max() < objective.bounds(1)[0]
        assert h.max() < objective.bounds(1)[1]
        total = party.reveal(Loss(party, objective, given, m.shape[1], weighted).total(margins))[0]
        assert total / ONE**3 == pytest.approx(loss.sum(), rel=1e-3)


@pytest.mark.parametrize("objective", [POISSON, TWEEDIE])
def test_a_huge_count_with_a_tiny_weight_stays_within_the_bound(objective):
    y, weights = np.array([1e30, 1, 2, 3]), np.array([1e-31, 1, 1, 1])
    parameters, data = (
        Parameters(objective=objective),
        deal(np.zeros((4, 2)), y, objective, weights=weights)["alice"],
    )
    labels = targets(parameters, fit_scaling(parameters, data), data, weights).labels
    assert labels.min() > 0
    assert labels.sum() <= 4 * (ONE + 1)
