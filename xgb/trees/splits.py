"""The mathematics of a tree: the scores of splits as exact fractions, and the values of leaves.

These are equations 5 to 7 of Chen and Guestrin (2016), with XGBoost's L1 term, step limit and constraints.

Every mode runs this code: `ss` on shares, the others as a party that is alone. Sums are stacked as (G, H).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mpc.errors import InputError
from mpc.fixed import FRACTION_BITS, ONE
from mpc.party import Party
from mpc.rings import Ring, ring
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.backends.selection import backend_of
from protocols.choices import absolute, clamp
from protocols.compare import is_negative
from protocols.convert import from_bits
from protocols.division import quotient_bits
from protocols.products import multiply, reusable
from protocols.tournament import tournament
from protocols.truncation import extend, square, truncate
from xgb.objectives.scaling import Targets
from xgb.trees.shape import TreeShape

_RATE_BITS = 30  # of the learning rate
_LEAST_GAIN = 1e-6  # XGBoost's
_WEIGHT_BITS = FRACTION_BITS + 12  # no objective's step is longer
_WEIGHT_LIMIT = 1 << _WEIGHT_BITS
_UNIT_RANGE = 1 << 16  # how much larger a private scale may make reg_lambda
_FEW_CANDIDATES = 1100  # for which it may pay to spare a round by scoring in the widest ring


@dataclass(frozen=True)
class Candidates:
    """Scores as `fractions` (2, questions + 1, nodes). The last is the null question's, which splits nothing.

    `faults` (rules, questions + 1, nodes) mark the rules that a split breaks. `parents` are the nodes' own scores
    (2, nodes). A split's gain is its score less its parent's.
    """

    fractions: Shared
    faults: Bits
    parents: Shared


def _sides(yes: Shared) -> Shared:
    """(fields, 2 sides, questions + 1, nodes), from the yes sides' sums and last the whole node's."""
    return stack([yes, yes[:, -1:] - yes], 1)


class SplitRule:
    """XGBoost's rules, with the regularisers in the label holder's private units.

    With a `max_delta_step` or monotone constraints, each node has an interval (2, nodes) for its weight.
    Otherwise that argument is None. `signs` are indicators of (increasing, decreasing) in the yes-to-no direction.
    """

    def __init__(self, party: Party, shape: TreeShape, targets: Targets | None) -> None:
        self.party, self.shape, self.parameters = party, shape, shape.parameters
        p, objective = shape.parameters, shape.objective
        g, h = objective.bounds(self.shape.rows)  # |G| < g and H < h
        self._sum_bits = g.bit_length() + 1  # of G
        self._clamps = p.monotone or objective.delta_step > 0
        # Whether the units of H, and of gains, are private
        hidden_h = self.shape.weighted or objective.scales_hessians
        hidden_gain = hidden_h or objective.scales_margins

        def units(value: float, low: int, high: int) -> int:
            return max(round(min(value * ONE, high)), low)

        # Public bounds on the private values. Past them, all but reg_lambda make no difference.
        most_lambda = units(p.reg_lambda * (_UNIT_RANGE if hidden_h else 1), h if hidden_h else 1, 1 << 62)
        least_gain = max(p.gamma, _LEAST_GAIN)
        most_gain = units(math.inf if hidden_gain else least_gain, 1, g * _WEIGHT_LIMIT // ONE) + 1  # |G w|
        step = objective.delta_step or math.inf
        most_weight = units(math.inf if objective.scales_margins else step, 1, _WEIGHT_LIMIT)

        # A side of weight w scores N / D, with D = H + lambda, U = w D and N = -U (2 G + U) - 2 alpha |U|.
        # Where no interval binds w, that is U^2.
        self.gain_shift = 2 * FRACTION_BITS * self._clamps  # N's fraction bits, beyond those of G^2
        d = h + most_lambda  # D < d
        u = most_weight * d if self._clamps else g  # |U| < u
        most_alpha = g if p.reg_alpha else 0
        side = u * (2 * (g + most_alpha) * ONE + u) if self._clamps else u * u  # |N| < side
        n = max(side, most_gain * most_lambda * 2**self.gain_shift)  # or the null question's N = gain * lambda
        # A split scores (N_yes D_no + N_no D_yes) / (D_yes D_no), so |top| < n s and bottom < s^2 / 4.
        s = d + most_lambda  # D_yes + D_no < s <= 2 d
        self.score_bits = (n * s**3 // 2).bit_length() + 1  # of top_i bottom_j - top_j bottom_i
        self._clamp_bits = (g * ONE + most_weight * d).bit_length() + 1  # of G - w D, for an interval's end w
        self._order_bits = (2 * u * d).bit_length() + 1  # of U_no D_yes - U_yes D_no
        self._rate_shift = _RATE_BITS - FRACTION_BITS * (not self._clamps)  # the fraction bits of rate * U / D
        self._d, self._u, self._hessian_bits = d, u, h.bit_length() + 1  # of H - min_child_weight too
        # Of U, of D and of the bottom, with their signs
        self._u_bits, self._d_bits, self._bottom_bits = (each.bit_length() + 1 for each in (u, d, d * d))
        # Each step takes the narrowest ring that it can. The last has to leave a bit to spare for extending.
        self._fraction_ring = ring(max(max(2 * n * d, d * d).bit_length() + 2, self._clamp_bits, self._order_bits))
        rules = 2 + (p.colsample_bytree < 1) + p.monotone
        self._score_ring = ring(self.score_bits + rules.bit_length() + 1)
        self._division_ring = ring(self._dividend_bits(_WEIGHT_BITS + 1) + 1)
        self.ring = ring(max(self._score_ring.bits, self._division_ring.bits))

        values = None
        if targets is not None:
            per_g, per_h = 1 / targets.gradient_unit, 1 / targets.hessian_unit
            if p.reg_lambda * per_h * ONE > most_lambda + 1:
                raise InputError("reg_lambda is too large for these labels and weights: every leaf would be 0")
            penalty = units(p.reg_lambda * per_h, 1, most_lambda)
            # Rounded only as a numerator: beside a towering label, the other rows' gains are below one unit.
            over = penalty * 2**self.gain_shift
            null_numerator = units(least_gain * per_g / per_h * per_g * over, 1, most_gain * over)
            values = [
                penalty,
                units(p.min_child_weight * per_h, 1, h),
                units(p.reg_alpha * per_g, 0, most_alpha),
                units(step * per_g / per_h, 1, most_weight),
                null_numerator,
            ]
        shared = party.input(self.shape.label_holder, values, (5,), self.ring)
        self._lambda, self._least_hessian, self._alpha, self._step, self._null_numerator = shared

    def root_interval(self, nodes: int) -> Shared | None:
        return self._step * np.repeat([[-1], [1]], nodes, axis=1) if self._clamps else None

    def _pull(self, g: Shared, d: Shared, interval: Shared | None) -> Shared:
        """U: the best weight times D. It has 20 more fraction bits than G if there is an interval."""
        if self.parameters.reg_alpha:
            alpha = self._alpha.narrow(g.ring.bits)
            g = g - clamp(self.party, g, -alpha, alpha, self._sum_bits + 1)
        if interval is None:
            return -g
        ends = interval.narrow(d.ring.bits).reshape(2, *[1] * (len(d.shape) - 1), -1)
        low, high = multiply(self.party, d, ends, self._d_bits)
        return clamp(self.party, -(g << FRACTION_BITS), low, high, self._clamp_bits)  # -G, within w D

    def _numerators(self, g: Shared, u: Shared) -> Shared:
        """N, which has `gain_shift` more fraction bits than G^2."""
        if not self._clamps:
            return multiply(self.party, u, u, self._u_bits)
        n = multiply(self.party, u, -u - (g << (FRACTION_BITS + 1)), self._u_bits)  # -U (2 G + U)
        if self.parameters.reg_alpha:
            alpha = self._alpha.narrow(u.ring.bits) << (FRACTION_BITS + 1)  # 2 alpha
            n -= multiply(self.party, absolute(self.party, u, self._clamp_bits), alpha, self._u_bits)
        return n

    def _terms(self, sums: Shared, interval: Shared | None, into: Ring) -> tuple[Shared, Shared, Shared | None]:
        """N and D of both sides, and U unless N is just the square of G."""
        party, penalty = self.party, self._lambda.narrow(into.bits)
        if not (self._clamps or self.parameters.reg_alpha):
            n, h = party.together(
                lambda: square(party, _sides(sums[:1])[0], into, self._u_bits),
                lambda: extend(party, sums[1:], into),
            )
            return n, _sides(h)[0] + penalty, None
        g, h = _sides(extend(party, sums, into))
        u = self._pull(g, d := h + penalty, interval)
        return self._numerators(g, u), d, u

    def _fractions(self, sums: Shared, interval: Shared | None, signs: Shared | None) -> tuple[Shared, list[Bits]]:
        """The scores, followed by the nodes' own, and under constraints, where a split breaks one."""
        party, into = self.party, self._fraction_ring
        if sums[0].size <= _FEW_CANDIDATES:
            into = backend_of(party).step_ring(into, self._score_ring)
        n, d, u = self._terms(sums, interval, into)
        # The null question's empty side has D = lambda. It scores the least gain, so that a split needs as much.
        empty = n[1, -1:] * 0 + self._null_numerator.narrow(into.bits)

        def scores() -> Shared:
            n_yes, n_no, d_yes, d_no = reusable(party, n[0], concatenate([n[1, :-1], empty]), *d)
            factors = (d_no, n_yes), (d_yes, n_no), (d_yes, d_no)
            yes, no, bottom = party.together(*(partial(multiply, party, *each, self._d_bits) for each in factors))
            fractions = concatenate([stack([yes + no, bottom]), stack([n[0, -1:], d[0, -1:]])], 1)
            return extend(party, fractions, self._score_ring)

        def against(signs: Shared, u: Shared) -> Bits:  # sign * (w_no - w_yes) < 0
            u_no, u_yes = multiply(party, d[:, :-1], u[::-1, :-1], self._d_bits)
            order = multiply(party, (signs[0] - signs[1]).narrow(into.bits), u_no - u_yes, 2)
            return is_negative(party, order, self._order_bits)[None]

        constraints = [] if signs is None or u is None else [partial(against, signs, u)]
        fractions, *broken = party.together(scores, *constraints)
        return fractions, broken

    def _too_light(self, sums: Shared) -> Bits:
        h = _sides(sums[1:].narrow(self._hessian_bits))[0, :, :-1]
        return is_negative(self.party, h - self._least_hessian.narrow(self._hessian_bits))

    def candidates(
        self, sums: Shared, interval: Shared | None, allowed: Bits | None, signs: Shared | None
    ) -> Candidates:
        """Score every question of every node.

        `sums` (2, questions + 1, nodes) are over the rows that answer yes, and last over all of the node's rows.
        `allowed` is (questions, nodes), and `signs` (2, questions, nodes or 1).
        """
        (fractions, broken), light = self.party.together(
            lambda: self._fractions(sums, interval, signs), lambda: self._too_light(sums)
        )
        faults = concatenate([light, *broken, *([] if allowed is None else [~allowed[None]])])
        faultless = faults.like(np.zeros_like(faults.data[:, :1]))
        return Candidates(fractions[:, :-1], concatenate([faults, faultless], 1), fractions[:, -1])

    def best(self, found: Candidates) -> tuple[Callable[[], Bits], Callable[[], Shared]]:
        """Protocols for the first best faultless split, as one-hot bits (questions + 1, nodes), and its score."""
        return tournament(self.party, found.fractions, self.score_bits, self._bottom_bits, found.faults)

    def _dividend_bits(self, bits: int) -> int:
        """Of what `_weights` divides, and of its divisor times the largest quotient."""
        return ((self._u << _RATE_BITS) + (self._d << (self._rate_shift + bits + 1))).bit_length()

    def _weights(self, sums: Shared, interval: Shared | None, rate: float, bits: int) -> Bits:
        """The bits of round(rate * weight) + 2^bits, clamped to bits + 1 of them, for sums (2, nodes)."""
        into = ring(max(self._dividend_bits(bits) + 1, self._clamp_bits * self._clamps))
        g, h = extend(self.party, sums, into)
        d = h + self._lambda.narrow(into.bits)
        u, shift = self._pull(g, d, interval), self._rate_shift
        # (rate U + (2^bits + 1/2) D) / D
        rounded = u * max(round(rate * 2**_RATE_BITS), 1) + d * ((2 ** (bits + 1) + 1) * 2 ** (shift - 1))
        return quotient_bits(self.party, rounded, d << shift, bits + 1, self._dividend_bits(bits), whole=True)

    def leaves(self, sums: Shared, interval: Shared | None) -> Bits:
        """The bits (leaf_bits + 1, nodes) of each leaf's value plus 2^leaf_bits, for sums (2, nodes)."""
        rate = self.parameters.learning_rate / self.parameters.num_parallel_tree
        return self._weights(sums, interval, rate, self.shape.leaf_bits)

    def child_intervals(self, sums: Shared, interval: Shared | None, signs: Shared | None) -> Shared | None:
        """Intervals for all yes-children and then all no-children, whose sums (2, 2 * nodes) come in that order.

        `signs` (2, nodes) are those of the chosen questions, and `sums` is read only with them.
        """
        if interval is None:
            return None
        both = concatenate([interval, interval], 1)
        if signs is None:
            return both
        weights = self._weights(sums, both, 1, _WEIGHT_BITS + 1)
        yes, no = from_bits(self.party, weights, ring(64)).reshape(2, -1) - 2 ** (_WEIGHT_BITS + 1)
        middle = truncate(self.party, yes + no, 1, self.ring)
        # Increasing: the yes side ends at the middle, and the no side starts there. Decreasing is the reverse.
        return both + multiply(
            self.party, concatenate([signs[::-1], signs], 1), concatenate([middle] * 2) - both, 2
        )
