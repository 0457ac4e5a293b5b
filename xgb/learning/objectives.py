"""Gradients of each objective in fixed point, and bounds on their sums.

Every mode runs this code: `ss` on shares, the others as a party that is alone.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mpc.errors import InputError
from mpc.fixed import FRACTION_BITS, ONE
from mpc.party import Party
from mpc.rings import Ring, ring
from mpc.shares import Shared, stack
from protocols.choices import clamp
from protocols.functions import exp, sigmoid, softmax
from protocols.products import multiply
from protocols.truncation import extend, rescale, truncate
from xgb.learning.scaling import Targets
from xgb.learning.shape import AMOUNT_BITS, COUNT_MARGIN, JobShape
from xgb.parameters import LOGISTIC, POISSON, SOFTMAX, SQUARED_ERROR, TWEEDIE

_ROW_LIMIT = 1 << AMOUNT_BITS


def ring_for(bound: int) -> Ring:
    """The ring for values of magnitude below `bound`, with a sign and a bit of headroom."""
    return ring(bound.bit_length() + 2)


@dataclass(frozen=True)
class SharedTargets:
    """The labels (outputs, rows) and, in a weighted job, the weights (rows,) of `Targets`."""

    labels: Shared
    weights: Shared | None


class Objective:
    """`gradients` gives g and h as (2, outputs, rows) in `ring`. A row with any weight has h >= 1 unit."""

    def __init__(self, shape: JobShape) -> None:
        self.shape, self.parameters = shape, shape.parameters

    def _bounds(self, rows: int) -> tuple[int, int]:
        raise NotImplementedError

    def gradients(self, party: Party, margins: Shared, targets: SharedTargets) -> Shared:
        raise NotImplementedError

    def bounds(self, rows: int) -> tuple[int, int]:
        """Strict bounds on the sums of |g| and of h over any `rows` of the rows, in units."""
        p = self.parameters
        boost = math.ceil((1 - p.top_rate) / p.other_rate) if p.goss else 1
        g, h = self._bounds(rows)
        return boost * (g + 4 * rows), boost * (h + 4 * rows)  # with each row's rounding

    def _weight_of(self, rows: int) -> int:
        return self.shape.mass if self.shape.weighted else rows * ONE

    @cached_property
    def ring(self) -> Ring:
        """The ring in which gradients are summed."""
        result = ring_for(max(self.bounds(self.shape.rows)))
        if result.limbs > 1:
            raise InputError("sums of gradients could pass 2^62: use fewer rows, or a smaller max_delta_step")
        return result

    @cached_property
    def _work(self) -> Ring:
        """The ring of the labels and weights, in which a row's products fit."""
        return ring_for(self.shape.mass * ONE) if self.shape.weighted else self.ring

    def share(self, party: Party, targets: Targets | None, rows: int) -> tuple[Shared, SharedTargets]:
        """Input the label holder's targets. Returns the first margins too."""
        holder, size = self.shape.label_holder, (self.shape.outputs, rows)
        start = party.input(holder, targets and targets.start, size, self.shape.margin_ring)
        labels = party.input(holder, targets and targets.labels, size, self._work)
        if not self.shape.weighted:
            return start, SharedTargets(labels, None)
        return start, SharedTargets(labels, party.input(holder, targets and targets.weights, (rows,), self._work))

    def _weigh(self, party: Party, g: Shared, h: Shared, targets: SharedTargets) -> Shared:
        both = stack([g, h])
        if targets.weights is None:
            return both
        rounding = np.array([ONE // 2, ONE - 1])[:, None, None]  # h upwards, so that it stays positive
        return truncate(party, multiply(party, both, targets.weights) + rounding, FRACTION_BITS, self.ring)


class Logistic(Objective):
    def _bounds(self, rows: int) -> tuple[int, int]:
        return self._weight_of(rows), self._weight_of(rows) // 4

    def gradients(self, party: Party, margins: Shared, targets: SharedTargets) -> Shared:
        p = sigmoid(party, margins, ring(max(self._work.bits, 2 * FRACTION_BITS)))
        # p (1 - p) = 1/4 - (p - 1/2)^2, which is below 2^38 and rounds to at least one unit
        centred = (p - ONE // 2).narrow(2 * FRACTION_BITS)
        square = multiply(party, centred, centred)
        h = ONE // 4 - truncate(party, square + ONE // 2 - 1, FRACTION_BITS, self._work)
        return self._weigh(party, p.narrow(self._work.bits) - targets.labels, h, targets)


class Softmax(Objective):
    def _bounds(self, rows: int) -> tuple[int, int]:
        weight = self._weight_of(rows)
        return weight, weight // 2 + weight // ONE

    def gradients(self, party: Party, margins: Shared, targets: SharedTargets) -> Shared:
        p = softmax(party, margins, ring(max(self._work.bits, 2 * FRACTION_BITS + 1)))
        centred = (p - ONE // 2).narrow(2 * FRACTION_BITS + 1)
        # XGBoost's 2 p (1 - p) = 1/2 - 2 (p - 1/2)^2, rounded up, and never 0
        square = multiply(party, centred, centred)
        h = ONE // 2 - truncate(party, square - 1, FRACTION_BITS - 1, self._work)
        return self._weigh(party, p.narrow(self._work.bits) - targets.labels, h, targets)


class SquaredError(Objective):
    @cached_property
    def _clamped(self) -> bool:
        """Whether a row's gradient needs clamping. If not, the loss starts at `rows` or less and never rises."""
        p = self.parameters
        return self.shape.weighted or p.subsample < 1 or p.goss or p.monotone or self.shape.inherited > 0

    def _bounds(self, rows: int) -> tuple[int, int]:
        # By Cauchy and Schwarz, with a factor of 2 to spare for the rounding of labels and leaves
        unclamped = 2 * ONE * (math.isqrt(rows * self.shape.rows) + 1)
        return rows * _ROW_LIMIT if self._clamped else unclamped, self._weight_of(rows)

    @cached_property
    def _work(self) -> Ring:
        if self.shape.weighted:
            return ring_for(self.shape.margin_bound * self.shape.mass)
        return ring(max(self.shape.margin_ring.bits, self.ring.bits))

    def gradients(self, party: Party, margins: Shared, targets: SharedTargets) -> Shared:
        g, bits = extend(party, margins, self._work) - targets.labels, self.shape.margin_ring.bits
        h = party.public(np.full(g.shape, ONE), self.ring)
        if targets.weights is not None:
            g, bits = rescale(party, multiply(party, g, targets.weights)), self._work.bits - FRACTION_BITS + 1
            h = targets.weights[None].narrow(self.ring.bits)
        if self._clamped:
            g = clamp(party, g, -_ROW_LIMIT, _ROW_LIMIT, bits)
        return stack([g.narrow(self.ring.bits), h])


class Counts(Objective):
    """Tweedie: g = A - B and h = (2 - p) A + (p - 1) B, for A = w e^((2-p) m) and B = w y e^((1-p) m).

    Poisson is p = 1, except that XGBoost multiplies its h by e^max_delta_step.
    """

    def __init__(self, shape: JobShape) -> None:
        super().__init__(shape)
        poisson = self.parameters.objective == POISSON
        self.power = 1.0 if poisson else self.parameters.tweedie_variance_power
        curvature = math.exp(min(self.parameters.delta_step, 60)) if poisson else 2 - self.power
        self._factors = round(curvature * ONE), round((self.power - 1) * ONE)
        self._limit = math.ceil(COUNT_MARGIN * max(2 - self.power, self.power - 1))
        self._largest = math.ceil(math.exp(self._limit + 0.07))  # above what `exp` returns

    def _bounds(self, rows: int) -> tuple[int, int]:
        a, b = self._weight_of(rows) * self._largest, self.shape.mass  # w y sums to at most `mass`
        a, b = (min(a, rows * _ROW_LIMIT), b) if self.power == 1 else (a, b * self._largest)
        return a + b, (a * self._factors[0] + b * self._factors[1]) // ONE

    @cached_property
    def _work(self) -> Ring:
        if self.power == 1 and not self.shape.weighted:
            return ring(max(ring_for(_ROW_LIMIT * self._factors[0]).bits, self.ring.bits))
        return ring_for(2 * self.shape.mass * self._largest * max(*self._factors, ONE))

    def powers(self, party: Party, margins: Shared, into: Ring) -> tuple[Shared, Shared | None]:
        """e^((2-p) m), and e^((1-p) m) unless it is 1."""
        if self.power == 1:
            return exp(party, margins, into, limit=self._limit), None
        wide = extend(party, margins, ring(margins.ring.bits + FRACTION_BITS))
        falling = -rescale(party, wide * self._factors[1], ring=margins.ring)
        rising, falling = exp(party, stack([margins + falling, falling]), into, limit=self._limit)
        return rising, falling

    def gradients(self, party: Party, margins: Shared, targets: SharedTargets) -> Shared:
        a, falling = self.powers(party, margins, self._work)
        b = targets.labels if falling is None else rescale(party, multiply(party, falling, targets.labels))
        if targets.weights is not None:
            a = rescale(party, multiply(party, a, targets.weights))
            if falling is None:  # so that a shard's sums are small; with B the bound is the whole job's anyway
                a = clamp(party, a, 0, _ROW_LIMIT, self._work.bits - FRACTION_BITS + 1)
        h = truncate(party, a * self._factors[0] + b * self._factors[1], FRACTION_BITS, self.ring) + 1
        return stack([(a - b).narrow(self.ring.bits), h])


_OBJECTIVES = {LOGISTIC: Logistic, SOFTMAX: Softmax, SQUARED_ERROR: SquaredError, POISSON: Counts, TWEEDIE: Counts}


def objective_of(shape: JobShape) -> Objective:
    return _OBJECTIVES[shape.parameters.objective](shape)
