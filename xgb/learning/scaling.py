"""The label holder's private work: the base score, and labels and weights as bounded integers.

Statistics are summed exactly, so the same labels give the same integers in any order.
"""

import math
from dataclasses import dataclass

import numpy as np

from mpc.errors import InputError
from mpc.fixed import FRACTION_BITS, ONE, to_fixed
from xgb.learning.dataset import Dataset
from xgb.learning.shape import COUNT_MARGIN, LABEL_BITS, LOG_BITS
from xgb.parameters import LOGISTIC, POISSON, SOFTMAX, SQUARED_ERROR, TWEEDIE, Parameters

MAX_EXPONENT = 128  # labels are within the range of float32, as in XGBoost
_PEAK = math.exp(COUNT_MARGIN - 1)  # the largest count, in units of e^centre, with room for a step past it


@dataclass(frozen=True, repr=False)
class Scaling:
    """A margin is (base + the sum of the leaves) * 2^(exponent - 20). `base` has an integer for each output.

    A model that was trained with a column of base margins has no `base`, and needs such a column to score.
    """

    exponent: int
    base: tuple[int, ...] | None
    classes: tuple[str, ...] = ()

    def units(self, values: np.ndarray, what: str) -> np.ndarray:
        scaled = np.rint(np.ldexp(values, FRACTION_BITS - self.exponent))
        if not np.all(np.abs(scaled) < 2.0**61):
            raise InputError(f"a {what} is too large for the labels that the model was trained on")
        return scaled.astype(np.int64)

    def offsets(self, data: Dataset) -> np.ndarray:
        """Each row's margin before the first tree: int64 (outputs, rows)."""
        if (self.base is None) != (data.base_margin is not None):
            trained = "with" if self.base is None else "without"
            raise InputError(f"the model was trained {trained} a base margin column, and these rows must match")
        if data.base_margin is not None:
            return self.units(data.base_margin, "base margin")[None]
        return np.broadcast_to(np.array(self.base)[:, None], (len(self.base or ()), data.rows))


@dataclass(frozen=True, eq=False, repr=False)
class Targets:
    """What an objective needs of each row, in fixed point, and what its units stand for.

    `labels` and `start` are (outputs, rows). Classes are indicators. Regression labels are less their offset,
    and start at 0. Counts are times their weight and over e^centre, and their margins less `centre`.
    A true gradient is ours times `gradient_unit`, and a true hessian ours times `hessian_unit`.
    """

    labels: np.ndarray
    weights: np.ndarray
    start: np.ndarray
    gradient_unit: float = 1.0
    hessian_unit: float = 1.0
    centre: float = 0.0

    def take(self, rows: range) -> "Targets":
        some = slice(rows.start, rows.stop)
        return Targets(self.labels[:, some], self.weights[some], self.start[:, some])


def _mean(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    if weights is not None:
        weights = weights / weights.max()
        return _mean(values * weights) / _mean(weights)
    if values.dtype == bool:
        return np.count_nonzero(values) / len(values)
    return math.fsum(np.ascontiguousarray(values / len(values)).data)


def _exponent(value: float) -> int:
    """The least e with value <= 2^e."""
    fraction, exponent = math.frexp(value)
    return exponent - (fraction == 0.5)


def training_weights(parameters: Parameters, data: Dataset) -> np.ndarray | None:
    """The sample weights, times `scale_pos_weight` on the positive class."""
    assert data.labels is not None
    if parameters.scale_pos_weight == 1:
        return data.weights
    factors = np.where(data.labels.targets == 1, parameters.scale_pos_weight, 1.0)
    return factors if data.weights is None else factors * data.weights


def _base_margins(parameters: Parameters, data: Dataset) -> list[float]:
    """XGBoost's intercept, as a margin for each output."""
    assert data.labels is not None
    y, weights, given = data.labels.targets, training_weights(parameters, data), parameters.base_score
    if parameters.objective == SOFTMAX:
        count = len(data.labels.classes)
        if given is not None:
            return [given] * count
        logs = [math.log(_mean(y == k, weights) + 1e-6) for k in range(count)]
        return [each - math.fsum(logs) / count for each in logs]
    mean = _mean(y == 1 if parameters.objective == LOGISTIC else y, weights) if given is None else given
    if parameters.objective == SQUARED_ERROR:
        return [mean]
    if not 0 < mean < (1 if parameters.objective == LOGISTIC else math.inf):
        raise InputError("the rows that have weight all have the same label, so there is nothing to learn")
    if parameters.objective != LOGISTIC:
        return [math.log(mean)]
    if given is None and parameters.scale_pos_weight != 1:
        return [4 * mean - 2]  # here XGBoost takes one Newton step from 0
    return [math.log(mean / (1 - mean))]


def _check_range(y: np.ndarray, weights: np.ndarray | None) -> None:
    if np.abs(y).max() >= 2.0 ** (MAX_EXPONENT - 1):
        raise InputError("a label is beyond 1e38, the range of float32")
    if weights is not None and not 2.0**-MAX_EXPONENT < weights.max() < 2.0**MAX_EXPONENT:
        raise InputError("the weights of the rows in use are all zero, or beyond the range of float32")


def fit_scaling(parameters: Parameters, data: Dataset) -> Scaling:
    assert data.labels is not None
    y, classes = data.labels.targets, data.labels.classes
    if data.base_margin is not None and parameters.objective == SOFTMAX:
        raise InputError(f"a base margin column has no effect with {SOFTMAX}: it would move every class alike")
    if data.base_margin is not None and parameters.base_score is not None:
        raise InputError("base_score has no effect with a base margin column: give one of the two")
    _check_range(y, data.weights)
    base = np.array(_base_margins(parameters, data)) if data.base_margin is None else data.base_margin
    exponent = 0
    if parameters.objective == SQUARED_ERROR:
        if np.abs(base).max() >= 2.0 ** (MAX_EXPONENT - 1):
            raise InputError("the base score or a base margin is beyond 1e38, the range of float32")
        # The spread is the RMS of the first gradients, but not so small that a label overflows.
        errors = np.abs(y - base)
        counted = errors[data.weights > 0] if data.weights is not None else errors
        least = errors.max() / 2 ** (LABEL_BITS - FRACTION_BITS - 1), np.abs(y).max() / 2**40, 2.0**-MAX_EXPONENT
        exponent = _exponent(max(math.sqrt(_mean(counted**2)), *least))
    if data.base_margin is not None:
        return Scaling(exponent, None, classes)
    return Scaling(exponent, tuple(Scaling(exponent, None).units(base, "base score").tolist()), classes)


def _centre(y: np.ndarray, weights: np.ndarray | None, start: np.ndarray) -> int:
    """The log of the unit of counts, in fixed point: the mean label or first prediction, if no label towers.

    The objective's e^margin is capped. A label above the cap would never be reached, and its leaf would grow
    without end.
    """
    peak = y.max() if weights is None else (y * np.maximum(weights, 1))[weights * ONE >= 1].max()
    level = _mean(np.exp(np.clip(start / ONE, -100, 100)), weights)
    return math.ceil(math.log(max(_mean(y, weights), level, peak / _PEAK)) * ONE)


def targets(parameters: Parameters, scaling: Scaling, data: Dataset, weights: np.ndarray | None) -> Targets:
    """The rows' targets under these weights, which sum to at most `rows` once they are scaled."""
    assert data.labels is not None
    y, start = data.labels.targets, scaling.offsets(data)
    _check_range(y, weights)
    unit, scaled = 1.0, np.full(data.rows, ONE)
    if weights is not None:
        unit = 2.0 ** _exponent(_mean(weights))
        weights = weights / unit
        scaled = np.maximum(to_fixed(weights), weights > 0)

    if parameters.objective == SQUARED_ERROR:
        residuals = scaling.units(y, "label") - start
        if np.abs(residuals).max() >> LABEL_BITS:
            raise InputError("a label is millions of times further from the base score than the training labels")
        return Targets(residuals, scaled, np.zeros_like(start), unit * 2.0**scaling.exponent, unit)

    centre = 0
    if parameters.objective in (POISSON, TWEEDIE):
        centre = _centre(y, weights, start[0])
        # Not by the rounded weights: a tiny one, rounded up, could take a huge label past the bound on the sum.
        labels = to_fixed((y if weights is None else y * weights) * math.exp(-centre / ONE))[None]
        power = 2 - parameters.tweedie_variance_power if parameters.objective == TWEEDIE else 1
        unit *= math.exp(centre / ONE * power)
    else:
        labels = (y == (np.arange(len(start))[:, None] if parameters.objective == SOFTMAX else [[1]])) * ONE
    if np.abs(start - centre).max() >> LOG_BITS + 1:
        raise InputError("the base score or a base margin is too far out: as a margin it must be within +-128")
    return Targets(labels, scaled, start - centre, unit, unit, centre / ONE)
