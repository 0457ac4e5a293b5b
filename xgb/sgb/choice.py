"""The split rule on integers that the label holder knows. A node's sums (G, H) and interval are rows of two."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mpc.party import Party
from mpc.shares import Shared
from protocols.compare import equal
from protocols.products import multiply
from protocols.tournament import argmax_fraction
from xgb.objectives import Objective
from xgb.scaling import Targets
from xgb.splits import SplitRule


@dataclass(frozen=True, eq=False, repr=False)
class Candidates:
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
    def __init__(self, alone: Party, objective: Objective, targets: Targets) -> None:
        self._alone, self._rule = alone, SplitRule(alone, objective, targets)
        interval = self._rule.root_interval(1)
        self._clamps = interval is not None
        self.root_interval = np.zeros(2, np.int64) if interval is None else self._rows(interval)[0]

    def _shared(self, values: np.ndarray) -> Shared:
        return self._alone.public(values, self._rule.ring)

    def _rows(self, pairs: Shared) -> np.ndarray:
        return self._alone.reveal(pairs).astype(np.int64).T

    def _interval(self, intervals: np.ndarray) -> Shared | None:
        return self._shared(intervals.T) if self._clamps else None

    def _indicators(self, signs: np.ndarray) -> Shared:
        return self._shared(np.stack([signs > 0, signs < 0]))

    def choose(self, offers: list[Candidates], totals: np.ndarray, intervals: np.ndarray) -> list[Choice | None]:
        """Each node's best split among the feature holders' offers, or None if it is best left a leaf."""
        alone, rule = self._alone, self._rule
        sums = np.concatenate([*(offer.sums for offer in offers), totals[:, :, None]], 2)
        given = [offer.signs for offer in offers if offer.signs is not None]
        signs = self._indicators(np.concatenate(given, 1).T) if given else None
        found = rule.scores(self._shared(sums.transpose(1, 2, 0)), self._interval(intervals), None, signs)
        _, best = argmax_fraction(alone, found.candidates, rule.score_bits)
        crossed = multiply(alone, found.candidates, best[::-1, None])
        tied = alone.reveal(equal(alone, crossed[0], crossed[1], rule.score_bits))

        starts = np.cumsum([0, *(offer.sums.shape[2] for offer in offers)])
        holders = starts.searchsorted(tied.argmax(0), "right") - 1  # the null question comes after them all
        scores = zip(alone.reveal(best).T.tolist(), alone.reveal(found.parents).T.tolist(), strict=True)
        return [
            None
            if holder == len(offers)
            else Choice(
                holder,
                np.flatnonzero(ties[starts[holder] : starts[holder + 1]]),
                (Fraction(*split) - Fraction(*parent)) / (1 << rule.gain_shift),
            )
            for holder, ties, (split, parent) in zip(holders.tolist(), tied.T, scores, strict=True)
        ]

    def child_intervals(self, totals: np.ndarray, intervals: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """Intervals (2 sides, nodes, 2) for children with these sums, from their parents' and the signs."""
        if not signs.any():
            return np.stack([intervals, intervals])
        sums = self._shared(totals.reshape(-1, 2).T)
        found = self._rule.child_intervals(sums, self._interval(intervals), self._indicators(signs))
        assert found is not None
        return self._rows(found).reshape(totals.shape)

    def leaves(self, totals: np.ndarray, intervals: np.ndarray) -> np.ndarray:
        bits = self._alone.reveal(self._rule.leaves(self._shared(totals.T), self._interval(intervals)))
        return (1 << np.arange(len(bits))) @ bits - (1 << len(bits) - 1)
