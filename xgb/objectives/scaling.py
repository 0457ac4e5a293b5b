"""The label holder's rows, and the private units that fit them into the fixed point.

Statistics are summed exactly, so the same labels give the same units in any order.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from mpc.errors import InputError
from mpc.fixed import FRACTION_BITS

MAX_EXPONENT = 128  # labels are within the range of float32, as in XGBoost
FLOAT32 = 2.0 ** (MAX_EXPONENT - 1)


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """float64, one for each row. A classifier's `values` are indices into `classes`, and the last is positive."""

    values: np.ndarray
    classes: tuple[str, ...] = ()
    weights: np.ndarray | None = None
    base_margin: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Labels:
        weights, base_margin = (None if each is None else each[rows] for each in (self.weights, self.base_margin))
        return Labels(self.values[rows], self.classes, weights, base_margin)


@dataclass(frozen=True, repr=False)
class Scaling:
    """A margin is (base + the learner's sum) * 2^(exponent - 20). `base` has an integer for each output.

    A model that was trained with a column of base margins has no `base`, and needs such a column to score.
    """

    exponent: Annotated[int, Meta(ge=-MAX_EXPONENT, le=MAX_EXPONENT)]
    base: tuple[Annotated[int, Meta(ge=-(2**61), le=2**61)], ...] | None
    classes: tuple[str, ...] = ()

    def fits(self, outputs: int) -> bool:
        return self.base is None or len(self.base) == outputs

    def units(self, values: np.ndarray, what: str) -> np.ndarray:
        scaled = np.rint(np.ldexp(values, FRACTION_BITS - self.exponent))
        if not np.all(np.abs(scaled) < 2.0**61):
            raise InputError(f"a {what} is too large for the labels that the model was trained on")
        return scaled.astype(np.int64)

    def offsets(self, rows: int, base_margin: np.ndarray | None) -> np.ndarray:
        """Each row's first margin: int64 (outputs, rows)."""
        if (self.base is None) != (base_margin is not None):
            trained = "with" if self.base is None else "without"
            raise InputError(f"the model was trained {trained} a base margin column, and these rows must match")
        if base_margin is not None:
            return self.units(base_margin, "base margin")[None]
        return np.broadcast_to(np.array(self.base)[:, None], (len(self.base or ()), rows))


@dataclass(frozen=True, eq=False, repr=False)
class Targets:
    """What an objective needs of each row, in fixed point, and what its units stand for.

    `start` has the first margins (outputs, rows), and the objective says what the rows of `labels` are. A true
    gradient is ours times `gradient_unit`, and so for hessians and weights.
    """

    labels: np.ndarray
    weights: np.ndarray
    start: np.ndarray
    gradient_unit: float = 1.0
    hessian_unit: float = 1.0
    weight_unit: float = 1.0

    def take(self, rows: range | np.ndarray) -> Targets:
        some = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        return replace(self, labels=self.labels[:, some], weights=self.weights[some], start=self.start[:, some])


@dataclass(frozen=True, repr=False)
class Unit:
    """`towering` is the row whose label makes the unit too coarse to fit the others, if there is one."""

    size: float
    towering: int | None = None


def mean(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    if weights is not None:
        weights = weights / weights.max()
        return mean(values * weights) / mean(weights)
    if values.dtype == bool:
        return np.count_nonzero(values) / len(values)
    return math.fsum(np.ascontiguousarray(values / len(values)).data)


def power_of_two(value: float) -> float:
    """The least that is no smaller."""
    fraction, exponent = math.frexp(value)
    return 2.0 ** (exponent - (fraction == 0.5))
