"""Hidden matches: two parties work on the union of their ids, and neither knows which of its rows count.

Each knows where its own rows are, and has blanks elsewhere. A row counts if both vouch for it. That bit stays
shared, and so does every sum over the rows that count.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from mpc.fixed import FRACTION_BITS, ONE, to_fixed
from mpc.party import Party
from mpc.rings import Z64, Ring, ring
from mpc.shares import Bits, Shared, concatenate
from protocols.blocks import BLOCK, interleaved
from protocols.choices import clamp, inject
from protocols.division import divide
from protocols.logarithm import LOG_BITS, log_ratio
from protocols.products import multiply
from protocols.truncation import extend, rescale
from xgb.data.values import BLANK_ROW
from xgb.objectives.base import Objective
from xgb.objectives.scaling import Labels, Scaling, Targets

_TERM_BITS = 50  # of the largest term of a base score
_SUM_RING = ring(_TERM_BITS + 30)  # for 2^27 rows
_WIDE = ring(128)
_SHARE_BITS = 60  # of 1 / outputs
_RATIO_BITS = 40  # fraction bits of the ratio of two weights


@dataclass(frozen=True, eq=False, repr=False)
class Places:
    """The `positions` of one party's rows among the `size` of the union. All but these is public.

    `matched` ids are at both parties, and the join has `joined` rows. A row counts only if every party that is
    `required` has it: both for an inner join, and the label holder for a left one.
    """

    size: int
    positions: np.ndarray
    matched: int
    joined: int
    required: bool

    def take(self, rows: np.ndarray) -> Places:
        return replace(self, positions=self.positions[rows])

    @property
    def rows(self) -> np.ndarray:
        """This party's row at each position, or BLANK_ROW."""
        rows = np.full(self.size, BLANK_ROW)
        rows[self.positions] = np.arange(len(self.positions))
        return rows

    @property
    def vouched(self) -> np.ndarray:
        """`rows`, with BLANK_ROW only where this party rules the position out."""
        return self.rows if self.required else np.zeros(self.size, np.int64)

    def counted(self, party: Party) -> Bits:
        """Whether each position counts."""
        return both(party, self.vouched != BLANK_ROW)


def both(party: Party, flags: np.ndarray) -> Bits:
    """Shares of the AND of the two parties' private truth values. One round."""
    first, second = (party.input_bits(flags & (party.name == name)) for name in party.names)
    return multiply(party, first, second)


def only_own(party: Party, places: Places, owner: str, values: Shared) -> Shared:
    """Values (k, rows) with zeros where `owner` has no row. One bit injection a row."""
    present = party.input_bits((places.rows != BLANK_ROW) & (party.name == owner))
    return concatenate(list(_where(party, present, values)), 1)


def _where(party: Party, present: Bits, values: Shared) -> Iterator[Shared]:
    rows, step = values.shape[1], BLOCK // len(values) // 64 * 64
    spans = [(first, min(first + step, rows)) for first in range(0, rows, step)]
    return interleaved(party, [partial(inject, party, present.columns(a, b), values[:, a:b]) for a, b in spans])


def _sums(party: Party, present: Bits, values: Shared) -> Shared:
    return reduce(Shared.__add__, (block.sum(1) for block in _where(party, present, values)))


class Counted:
    """Sums of losses over the rows that count, in the ring `into`. Only the label holder has `targets`.

    It cannot divide by those rows' weight, nor take off their least loss. So a total is `scaled` to what it
    would be over all the targets, which it can read as usual.
    """

    def __init__(
        self, party: Party, objective: Objective, places: Places, targets: Targets | None, into: Ring
    ) -> None:
        self._party, self._present = party, places.counted(party)
        holder, terms, totals = objective.extent.label_holder, np.zeros((2, places.size), np.int64), None
        if targets is not None:
            losses = objective.least_losses(targets)
            terms[0], terms[1] = targets.weights, 0 if losses is None else to_fixed(losses)
            totals = [[int(targets.weights.sum())], [round(objective.least_loss(targets) * ONE**3)]]
        sums = _sums(party, self._present, party.input(holder, terms, terms.shape, _SUM_RING))
        weight, least = extend(party, sums, into)[:, None]
        whole_weight, self._whole_least = party.input(holder, totals, (2, 1), into)
        self._least, self._wide = least * ONE**2, ring(into.bits + _RATIO_BITS + 4)
        # Weights sum to below 2^48. If no row counts, the 1 keeps the quotient defined.
        ratio = divide(party, whole_weight << _RATIO_BITS, weight * ONE + 1, 48 + _RATIO_BITS)
        self._ratio = extend(party, ratio, self._wide)

    def sum(self, losses: Shared, first: int) -> Shared:
        """Of the rows from `first` on, which is a multiple of 64."""
        return inject(self._party, self._present.columns(first, first + len(losses)), losses).sum(0)

    def scaled(self, total: Shared) -> Shared:
        excess = multiply(self._party, extend(self._party, total - self._least, self._wide), self._ratio)
        return rescale(self._party, excess, _RATIO_BITS, total.ring) + self._whole_least


def base_shift(
    party: Party, objective: Objective, places: Places, labels: Labels | None, scaling: Scaling | None
) -> Shared:
    """What turns the base score of the label holder's own rows into that of the rows that count: (outputs,).

    It is right to about 2^-35 before it is rounded, so it nearly always gives the open join's integer. It is
    clamped to half a step's range, and is 0 beside a column of base margins. Opens nothing.
    """
    holder, outputs = objective.extent.label_holder, objective.extent.outputs
    terms, base = np.zeros((outputs + 1, places.size), np.int64), scaling and scaling.base
    if labels and scaling and base:
        terms[:, places.positions] = _terms(objective, labels, scaling)
    present = places.counted(party)
    sums = extend(party, _sums(party, present, party.input(holder, terms, terms.shape, _SUM_RING)), _WIDE)
    tops, bottom, spare = sums[:-1], sums[-1:] + 1, LOG_BITS - FRACTION_BITS
    if objective.logs_intercept:
        shift = log_ratio(party, tops + 1, bottom, _SUM_RING.bits, _WIDE)
    else:
        shift = divide(party, tops << spare, bottom, _SUM_RING.bits + spare)
    if outputs > 1:  # the margins are centred
        total = (shift + (party.input(holder, base, (outputs,), _WIDE) << spare)).sum(0).reshape(1)
        shift -= rescale(party, total * (2**_SHARE_BITS // outputs), _SHARE_BITS)
    most = 2 ** (objective.step_bits - 1)
    return clamp(party, rescale(party, shift, spare), -most, most).narrow(Z64.bits)


def _terms(objective: Objective, labels: Labels, scaling: Scaling) -> np.ndarray:
    """`intercept_terms`, weighted, relative to the base score that the label holder knows, and as integers."""
    terms, base = objective.intercept_terms(labels), np.array(scaling.base)[:, None] / ONE
    tops = np.ldexp(terms[:-1], -scaling.exponent)
    terms[:-1] = tops * np.exp(-base) if objective.logs_intercept else tops - base * terms[-1]
    if (weights := objective.training_weights(labels)) is not None:
        terms *= weights / weights.max()
    return np.rint(terms / np.abs(terms).max() * 2.0**_TERM_BITS).astype(np.int64)
