"""The split rule on integers that the label holder knows. A node's sums (G, H) and interval are rows of two."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mpc.fixed import ONE
from mpc.party import Party
from mpc.shares import Shared
from protocols.compare import equal
from protocols.products import multiply
from xgb.gate import in_the_clear
from xgb.objectives.scaling import Targets
from xgb.trees.shape import TreeShape
from xgb.trees.splits import SplitRule

_SHORTLIST = 16  # candidates of a node that are scored exactly at first
_SLACK = 1e-9  # relative, and far above the rounding of a few operations on doubles


@dataclass(frozen=True, eq=False, repr=False)
class QuestionSums:
    """`sums` (nodes, 2, questions) are over the rows that answer yes, and zero for a barred question.

    `signs` (nodes, questions) are there in a job with monotone constraints.
    """

    sums: np.ndarray
    signs: np.ndarray | None


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """The first feature holder that has a node's best score, and the positions of all its candidates that do."""

    holder: int
    positions: np.ndarray
    gain: Fraction


class ClearRule:
    def __init__(self, alone: Party, shape: TreeShape, targets: Targets) -> None:
        self._alone, self._rule = alone, SplitRule(alone, shape, targets)
        interval = self._rule.root_interval(1)
        self._clamps = interval is not None
        self.root_interval = np.zeros(2, np.int64) if interval is None else self._rows(interval)[0]
        # No more than the rule's own lambda and least hessian, which it rounds to a unit.
        self._lambda, self._least_hessian = (
            max(value / targets.hessian_unit * ONE * (1 - _SLACK) - 1, 1)
            for value in (shape.parameters.reg_lambda, shape.parameters.min_child_weight)
        )

    def _shared(self, values: np.ndarray) -> Shared:
        return self._alone.public(values, self._rule.ring)

    def _rows(self, pairs: Shared) -> np.ndarray:
        return in_the_clear(self._alone, pairs).astype(np.int64).T

    def _interval(self, intervals: np.ndarray) -> Shared | None:
        return self._shared(intervals.T) if self._clamps else None

    def _indicators(self, signs: np.ndarray) -> Shared:
        return self._shared(np.stack([signs > 0, signs < 0]))

    def _ceilings(self, sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """No score (nodes, questions) is higher: reg_alpha and intervals can only lower G² / (H + λ)."""
        g, h = np.stack([sums, totals[:, :, None] - sums]).transpose(2, 0, 1, 3).astype(np.float64)
        ceilings = (g * g / (h + self._lambda)).sum(0) * (1 + _SLACK)
        return np.where(h.min(0) < self._least_hessian, -np.inf, ceilings)

    def _best(
        self, pool: QuestionSums, picks: np.ndarray, totals: np.ndarray, intervals: np.ndarray
    ) -> tuple[np.ndarray, list[Fraction], list[Fraction]]:
        """Flags of the best among the `picks` and the null question, that score, and each node's own."""
        alone, rule = self._alone, self._rule
        sums = np.concatenate([np.take_along_axis(pool.sums, picks[:, None], 2), totals[:, :, None]], 2)
        signs = None if pool.signs is None else self._indicators(np.take_along_axis(pool.signs, picks, 1).T)
        found = rule.candidates(self._shared(sums.transpose(1, 2, 0)), self._interval(intervals), None, signs)
        best = rule.best(found)[1]()
        crossed = multiply(alone, found.fractions, best[::-1, None])
        tied = in_the_clear(alone, equal(alone, crossed[0], crossed[1], rule.score_bits))
        tied &= ~in_the_clear(alone, found.faults).any(0)
        scores, own = (
            [Fraction(n, d * 2**rule.gain_shift) for n, d in in_the_clear(alone, each).T.tolist()]
            for each in (best, found.parents)
        )
        return tied.T, scores, own

    def choose(self, offers: list[QuestionSums], totals: np.ndarray, intervals: np.ndarray) -> list[Choice | None]:
        """Each node's best split among the feature holders' offers, or None if it is best left a leaf.

        Exact scores are costly, so a candidate gets none if its ceiling is below another's exact score.
        """
        given = [offer.signs for offer in offers if offer.signs is not None]
        sums = np.concatenate([offer.sums for offer in offers], 2)
        pool = QuestionSums(sums, np.concatenate(given, 1) if given else None)
        ceilings = self._ceilings(sums, totals)
        ranked, count, needed = np.argsort(-ceilings), 0, _SHORTLIST
        while count < needed:
            count, picks = needed, np.sort(ranked[:, :needed])
            tied, scores, own = self._best(pool, picks, totals, intervals)
            needed = int((ceilings >= np.array(scores, np.float64)[:, None]).sum(1).max())

        starts, choices = np.cumsum([0, *(offer.sums.shape[2] for offer in offers)]), list[Choice | None]()
        for picked, flags, score, parent in zip(picks, tied, scores, own, strict=True):
            if not len(best := picked[flags[:-1]]):
                choices.append(None)
                continue
            holder = int(starts.searchsorted(best[0], "right")) - 1
            choices.append(Choice(holder, best[best < starts[holder + 1]] - starts[holder], score - parent))
        return choices

    def child_intervals(self, totals: np.ndarray, intervals: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """Intervals (2 sides, nodes, 2) for children with these sums, from their parents' and the signs."""
        if not signs.any():
            return np.stack([intervals, intervals])
        sums = self._shared(totals.reshape(-1, 2).T)
        found = self._rule.child_intervals(sums, self._interval(intervals), self._indicators(signs))
        assert found is not None
        return self._rows(found).reshape(totals.shape)

    def leaves(self, totals: np.ndarray, intervals: np.ndarray) -> np.ndarray:
        bits = in_the_clear(self._alone, self._rule.leaves(self._shared(totals.T), self._interval(intervals)))
        return 2 ** np.arange(len(bits)) @ bits - 2 ** (len(bits) - 1)  # the bits are of value + 2^leaf_bits
