"""Amounts: g = m - y and h = 1. The labels are taken less their first margins, and divided by their spread."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

import mpc
import protocols
from mpc.errors import InputError
from mpc.fixed import FRACTION_BITS, ONE
from xgb.objectives.base import Objective, SharedTargets, ring_for
from xgb.objectives.scaling import FLOAT32, MAX_EXPONENT, Labels, Scaling, Targets, Unit, mean, power_of_two

_STEP_BITS = FRACTION_BITS + 12  # a step, and a clamped gradient, is within +-4,096 spreads
_LABEL_BITS = FRACTION_BITS + 23  # a label is within 2^23 spreads of the base score
# Steps of the fixed point in a typical difference of amounts: as many as are of use, and the fewest that will do
_AMPLE_STEPS, _FEWEST_STEPS = 1 << 12, 1 << 7
_LEAST_DIFFERENCE = 1e-3  # that matters, since XGBoost makes no split that gains less than its square


def residual_norm(rows: int) -> int:
    """A bound on the Euclidean norm of the first residuals, whose RMS is usually at most ONE.

    To resolve the other rows beside a towering label, it is as much more as a step can reach and as costs
    little: sums of gradients are below 2 sqrt(rows) times it, and still fit the whole bytes that they need anyway.
    """
    root = math.isqrt(rows) + 1
    bits = max(-(-((2 * ONE * root * root).bit_length() + 2) // 8) * 8, 40)
    return max(ONE * root, min(2 ** (bits - 3) // (root + 1), 2**_STEP_BITS))


class SquaredError(Objective):
    name, metric, rooted, dispersed = "reg:squarederror", "rmse", True, True
    step_bits, start_bits, scales_margins, smooth_functions = _STEP_BITS, _LABEL_BITS, True, 0

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        return margins[:, 0]

    def _intercept(self, labels: Labels, weights: np.ndarray | None) -> list[float]:
        return [self._level(labels.values, weights)]

    def _check_margins(self, margins: np.ndarray) -> None:
        if np.abs(margins).max() >= FLOAT32:
            raise InputError("the base score or a base margin is beyond 1e38, the range of float32")

    def _unit(self, labels: Labels, base: np.ndarray) -> Unit:
        """A power of two: the RMS of the first residuals or, if a few labels make up most of that, a finer one."""
        residuals = labels.values - base
        counted = residuals if labels.weights is None else residuals[labels.weights > 0]
        spread, errors = math.sqrt(mean(counted**2)), np.abs(residuals)
        gaps = np.abs(counted - np.median(counted))
        typical = max(np.median(gaps[gaps > 0]) if gaps.any() else math.inf, _LEAST_DIFFERENCE)
        size = power_of_two(
            max(
                min(spread, typical * ONE / _AMPLE_STEPS),
                spread * math.sqrt(len(counted)) * ONE / residual_norm(len(residuals)),
                errors.max() / 2 ** (_LABEL_BITS - FRACTION_BITS - 1),
                np.abs(labels.values).max() / 2**40,
                2.0**-MAX_EXPONENT,
            )
        )
        return Unit(size, int(errors.argmax()) if size / ONE > typical / _FEWEST_STEPS else None)

    def _encode(self, labels: Labels, scaling: Scaling, common: Targets) -> Targets:
        residuals = scaling.units(labels.values, "label") - common.start
        if np.abs(residuals).max() >= 2**_LABEL_BITS:
            raise InputError(
                f"the label {labels.values[np.abs(residuals).argmax()]:.10g} is millions of times further from "
                "the base score than the training labels"
            )
        unit = common.gradient_unit * 2.0**scaling.exponent
        return replace(common, labels=residuals, start=np.zeros_like(residuals), gradient_unit=unit)

    def loss_unit(self, targets: Targets) -> float:
        return (targets.gradient_unit / targets.hessian_unit) ** 2

    @property
    def _clamped(self) -> bool:
        """Whether a row's gradient needs clamping. If not, the residuals' norm never rises."""
        return self.extent.weighted or not self.extent.descending

    def _bounds(self, rows: int) -> tuple[int, int]:
        # By Cauchy and Schwarz, with a factor of 2 to spare for the rounding of labels and steps
        unclamped = 2 * residual_norm(self.extent.rows) * (math.isqrt(rows) + 1)
        return rows * 2**_STEP_BITS if self._clamped else unclamped, self._weight_of(rows)

    @cached_property
    def _work(self) -> mpc.Ring:
        if self.extent.weighted:
            return ring_for(self.margin_bound * self.mass)
        return mpc.ring(max(self.margin_ring.bits, self.ring.bits))

    def gradients(self, party: mpc.Party, margins: mpc.Shared, targets: SharedTargets) -> mpc.Shared:
        g, bits = protocols.extend(party, margins, self._work) - targets.labels, self.margin_ring.bits
        h = party.public(np.full(g.shape, ONE), self.ring)
        if targets.weights is not None:
            g = protocols.rescale(party, protocols.multiply(party, g, targets.weights))
            h, bits = targets.weights[None].narrow(self.ring.bits), self._work.bits - FRACTION_BITS + 1
        if self._clamped:
            g = protocols.clamp(party, g, -(2**_STEP_BITS), 2**_STEP_BITS, bits)
        return mpc.stack([g.narrow(self.ring.bits), h])

    def losses(self, party: mpc.Party, margins: mpc.Shared, labels: mpc.Shared) -> mpc.Shared:
        errors = protocols.extend(party, margins[0], labels.ring) - labels[0]
        return protocols.multiply(party, errors, errors)
