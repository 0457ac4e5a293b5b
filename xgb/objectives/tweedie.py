"""Tweedie's family, for a variance power p from 1 to below 2. The prediction is e^m.

With A = w e^((2-p) m) and B = w y e^((1-p) m): g = A - B and h = (2 - p) A + (p - 1) B. The factors w and w y go
into the exponents, so that only A and B themselves have to suit the fixed point. So `Targets.labels` has two rows,
log w and log w y (for a power of 1, w y itself), where w is the weight over `gradient_unit`.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

import mpc
import protocols
from mpc.fixed import ONE, to_fixed
from xgb.objectives.base import Objective, SharedTargets, ring_for
from xgb.objectives.scaling import Labels, Scaling, Targets, Unit, mean

_TERM_LIMIT = 8  # each term of a gradient is capped at e^8 of their unit
_LOSS_LIMIT = 16  # and of the loss higher, so that it shows progress from a start that is far out
_TERM_BOUND = math.ceil(math.exp(_TERM_LIMIT + 0.07)) * ONE  # above what `exp` returns
_LOG_LIMIT = 512  # the log of a weight or of a count is within this, unless it is the log of 0
# Logs of the terms, in their unit: the largest, with room for a step past it, and the least that is typical
_TOP, _BOTTOM = _TERM_LIMIT - 1, math.log(32 / ONE)
_RESERVE = 4  # of the range between these, which a start that is far out cannot take


class Tweedie(Objective):
    name, metric, least_label, prediction_range = "reg:tweedie", "tweedie-deviance", 0, (0, math.inf)
    scales_hessians, smooth_functions, dispersed = True, 2, True

    @property
    def power(self) -> float:
        return self.tweedie_variance_power

    @property
    def _curvature(self) -> float:
        """The factor of A in h."""
        return 2 - self.power

    @property
    def excess(self) -> float:
        return self.power - 1

    def xgboost_settings(self) -> dict[str, dict[str, str]]:
        return {"tweedie_regression_param": {"tweedie_variance_power": str(self.power)}}

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(margins[:, 0])

    def _intercept(self, labels: Labels, weights: np.ndarray | None) -> list[float]:
        return [math.log(self._level(labels.values, weights))]

    def _unit(self, labels: Labels, base: np.ndarray) -> Unit:
        """The unit of A and B, which centres those that the job will meet in their range.

        A term past the cap still moves its margin the right way, at the full step. So the first margins may be
        far out, but the terms must fit once their level is right, and once each row is fitted.
        """
        y, weights, power = labels.values, labels.weights, self.power
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        log_w = np.zeros(len(y)) if weights is None else np.log(weights[rows])
        y, start = y[rows], np.broadcast_to(base, y.shape)[rows]
        some, a = y > 0, log_w + (2 - power) * start
        if not some.any():
            return Unit(math.exp(a.max()))
        log_y = np.log(y[some])
        b, fitted = log_w[some] + log_y + (1 - power) * start[some], log_w[some] + (2 - power) * log_y
        level = _log_sum(b) - _log_sum(a)  # the change of all margins after which the gradients sum to 0
        peaks = np.maximum(b + (1 - power) * level, fitted)
        high = max(peaks.max(), a.max() + (2 - power) * level)
        low = np.median(fitted) + (2 - power) * math.log(mean(some))  # the zeros lower a typical prediction
        span = _TOP - _BOTTOM
        top = max(high, min(max(a.max(), b.max()), low + span - _RESERVE))
        towering = int(rows[some][peaks.argmax()]) if high - low > span else None
        spare = max(span - (top - low), 0) / 3
        return Unit(_roundest(top - _TOP + spare / 2, top - _TOP + spare * 1.25), towering)

    def _encode(self, labels: Labels, scaling: Scaling, common: Targets) -> Targets:
        y, size = labels.values, self._unit(labels, common.start[0] / ONE).size
        w = np.full(len(y), 1 / size) if labels.weights is None else labels.weights / size
        with np.errstate(divide="ignore"):
            logs = np.log([w, w * y]).clip(max=_LOG_LIMIT)
        logs[logs <= -_LOG_LIMIT] = -self._log_bound / ONE
        fixed = to_fixed([logs[0], w * y] if self.power == 1 else logs)
        return replace(common, labels=fixed, gradient_unit=size, hessian_unit=size)

    def loss_unit(self, targets: Targets) -> float:
        return 2 * targets.gradient_unit / targets.weight_unit

    def least_losses(self, targets: Targets) -> np.ndarray:
        power, (a, b) = self.power, targets.labels / ONE
        if power == 1:  # w y (1 - log y)
            return b * (1 - np.log(np.where(b > 0, b, 1)) + a)
        logs = (power - 1) * a + (2 - power) * b  # w y^(2-p) / ((2 - p) (p - 1))
        return np.exp(logs) * (b > -_LOG_LIMIT) / ((2 - power) * (power - 1))

    @cached_property
    def _factors(self) -> tuple[int, int, int]:
        """a, b and k in h = (a A + b B) / 2^k. The default power's factors are halves, and cheap to round."""
        a, b = round(self._curvature * ONE), round((self.power - 1) * ONE)
        common = math.gcd(a, b, ONE)
        return a // common, b // common, (ONE // common).bit_length() - 1

    @property
    def _log_bound(self) -> int:
        """Its negative stands for the log of 0, which no margin may make up for."""
        return self.margin_bound + _LOG_LIMIT * ONE

    @cached_property
    def _exponents(self) -> mpc.Ring:
        return ring_for(self.margin_bound + self._log_bound)

    def _bounds(self, rows: int) -> tuple[int, int]:
        a, b, k = self._factors
        return rows * _TERM_BOUND, rows * _TERM_BOUND * (a + b) // 2**k

    @cached_property
    def _work(self) -> mpc.Ring:
        return mpc.ring(max(ring_for(_TERM_BOUND * sum(self._factors[:2])).bits, self.ring.bits))

    def share_targets(
        self, party: mpc.Party, targets: Targets | None, rows: int, into: mpc.Ring, weighted: bool
    ) -> SharedTargets:
        """The labels carry their weights."""
        wide = mpc.ring(max(into.bits, self._exponents.bits))
        return SharedTargets(
            party.input(self.extent.label_holder, targets and targets.labels, (2, rows), wide), None
        )

    def _terms(
        self, party: mpc.Party, margins: mpc.Shared, labels: mpc.Shared, into: mpc.Ring, limit: int
    ) -> mpc.Shared:
        """A and B as (2, 1, rows), each at most e^(limit + 1/16)."""
        logs, (_, b, k) = labels[:, None].narrow(self._exponents.bits), self._factors
        if self.power == 1:
            a = protocols.exp(party, protocols.extend(party, margins, logs.ring) + logs[0], into, limit=limit)
            return mpc.stack([a, labels[1:].narrow(into.bits)])
        bits = max(self.margin_bound.bit_length() + k + 2, logs.ring.bits)
        wide = protocols.extend(party, margins, mpc.ring(bits))
        falling = -protocols.rescale(party, wide * b, k, logs.ring)  # (1 - p) m
        exponents = mpc.stack([wide.narrow(logs.ring.bits) + falling, falling]) + logs
        return protocols.exp(party, exponents, into, limit=limit)

    def gradients(self, party: mpc.Party, margins: mpc.Shared, targets: SharedTargets) -> mpc.Shared:
        a, b = self._terms(party, margins, targets.labels, self._work, _TERM_LIMIT)
        of_a, of_b, k = self._factors
        h = protocols.truncate(party, a * of_a + b * of_b, k, self.ring) + 1
        return mpc.stack([(a - b).narrow(self.ring.bits), h])

    def losses(self, party: mpc.Party, margins: mpc.Shared, labels: mpc.Shared) -> mpc.Shared:
        """A - B m for a power of 1, and otherwise A / (2 - p) + B / (p - 1)."""
        a, b = self._terms(party, margins, labels, labels.ring, _LOSS_LIMIT)[:, 0]
        if self.power == 1:
            return a * ONE - protocols.multiply(party, protocols.extend(party, margins[0], labels.ring), b)
        return a * round(ONE / (2 - self.power)) + b * round(ONE / (self.power - 1))


def _roundest(least: float, most: float) -> float:
    """Between e^least and e^most, the power of two whose exponent has the most factors of 2, if there is any.

    So like labels get the same unit, and round alike: those of the hidden matches, and all of the label holder's.
    """
    powers = range(math.ceil(least / math.log(2)), math.floor(most / math.log(2)) + 1)
    return 2.0 ** max(powers, key=lambda k: k & -k or math.inf) if powers else math.exp(least)


def _log_sum(logs: np.ndarray) -> float:
    """The log of the sum of e^logs."""
    return logs.max() + math.log(mean(np.exp(logs - logs.max())) * len(logs))
