"""Each objective's loss, summed under sharing, and the metric that the label holder reads from that sum."""

import math

import numpy as np

from mpc.fixed import FRACTION_BITS, ONE
from mpc.party import Party
from mpc.rings import Z64, ring
from mpc.shares import Shared
from protocols.choices import clamp
from protocols.functions import log, softmax_terms, softplus
from protocols.products import multiply
from protocols.truncation import extend
from xgb.learning.objectives import Counts, Objective
from xgb.learning.scaling import Targets
from xgb.parameters import LOGISTIC, POISSON, SOFTMAX, SQUARED_ERROR, TWEEDIE

NAMES = {
    LOGISTIC: "logloss",
    SOFTMAX: "mlogloss",
    SQUARED_ERROR: "rmse",
    POISSON: "poisson-deviance",
    TWEEDIE: "tweedie-deviance",
}
# Margins are below 2^63 and weights sum to below 2^48, so a sum of weighted squares is below 2^174.
LOSS_RING = ring(184)
_BLOCK_ELEMENTS = 1 << 16
_SURE = 40 * ONE  # log odds are clamped here, about where XGBoost clamps probabilities


class Loss:
    """The loss on one set of rows. `total` is a sum with 60 fraction bits, less a term that no margin changes."""

    def __init__(
        self, party: Party, objective: Objective, targets: Targets | None, rows: int, weighted: bool
    ) -> None:
        self._party, self._objective, self._targets = party, objective, targets
        self.name = NAMES[objective.parameters.objective]
        holder, outputs = objective.shape.label_holder, objective.shape.outputs
        self._labels = party.input(holder, targets and targets.labels, (outputs, rows), LOSS_RING)
        self._weights = party.input(holder, targets and targets.weights, (rows,), LOSS_RING) if weighted else None

    def total(self, margins: Shared) -> Shared:
        """The sum for margins (outputs, rows), as a vector of one element."""
        total, step = self._party.public([0], LOSS_RING), max(_BLOCK_ELEMENTS // len(margins), 1)
        for first in range(0, margins.shape[1], step):
            rows = slice(first, first + step)
            weighed, rest = self._terms(margins[:, rows], self._labels[:, rows])
            weighed = (
                weighed * ONE if self._weights is None else multiply(self._party, weighed, self._weights[rows])
            )
            total += (weighed + rest).sum(0)
        return total

    def _terms(self, margins: Shared, labels: Shared) -> tuple[Shared, Shared | int]:
        """Each row's loss: a term with 40 fraction bits that is still to be weighted, and one with 60."""
        party, objective = self._party, self._objective
        if self.name == "rmse":
            errors = extend(party, margins[0], LOSS_RING) - labels[0]
            return multiply(party, errors, errors), 0
        if isinstance(objective, Counts):  # its labels carry their weights
            rising, falling = objective.powers(party, margins[0], LOSS_RING)
            if falling is None:
                return rising * ONE, multiply(party, extend(party, margins[0], LOSS_RING), labels[0]) * -ONE
            rate, fall = (round(ONE / each) for each in (2 - objective.power, objective.power - 1))
            return rising * rate, multiply(party, falling, labels[0]) * fall
        if self.name == "logloss":  # log(1 + e^m) - y m
            scores = clamp(party, margins, -_SURE, _SURE)
            normaliser = softplus(party, scores[0], Z64)
        else:  # log(sum of e^m) - sum of y m
            scores, terms = softmax_terms(party, margins, Z64)
            normaliser = log(party, terms.sum(0), len(margins), bits=32)
        right = multiply(party, extend(party, scores, LOSS_RING), labels).sum(0)
        return extend(party, normaliser, LOSS_RING) * ONE - right, 0

    def _per_unit(self) -> float:
        """What one unit of `total` adds to the metric, or to its square for RMSE. For the label holder."""
        assert self._targets is not None
        scale = 1.0
        if self.name == "rmse":
            scale = (self._targets.gradient_unit / self._targets.hessian_unit) ** 2
        elif isinstance(self._objective, Counts):
            scale = 2 * math.exp(self._targets.centre * (2 - self._objective.power))
        return scale / (int(self._targets.weights.sum()) << 2 * FRACTION_BITS)

    def in_units(self, change: float) -> int:
        """A change in the metric (its square, for RMSE) as a change in `total`. For the label holder."""
        change = change * change if self.name == "rmse" else change
        return round(min(change / self._per_unit(), 2.0**174))

    def metric(self, total: int) -> float:
        """The metric that an opened `total` stands for. For the label holder."""
        assert self._targets is not None
        if isinstance(self._objective, Counts):  # take off the loss of a perfect model
            power, weighted = self._objective.power, self._targets.labels[0]
            some = weighted > 0
            y = weighted[some] / self._targets.weights[some]
            best = 1 - np.log(y) if power == 1 else y ** (1 - power) / ((2 - power) * (power - 1))
            total -= round(math.fsum(weighted[some] * best) * ONE * ONE)
        value = max(total, 0) * self._per_unit()
        return math.sqrt(value) if self.name == "rmse" else value


def auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The area under the ROC curve, with ties counted as half. NaN unless both classes have weight."""
    weights = np.ones(len(scores)) if weights is None else weights
    _, rank = np.unique(scores, return_inverse=True)
    yes, no = (np.bincount(rank, weights * side) for side in (positive, ~positive))
    pairs = yes.sum() * no.sum()
    return float(yes @ (np.cumsum(no) - no / 2) / pairs) if pairs else math.nan
