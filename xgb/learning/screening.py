"""Each column's strength by itself: its information value (Siddiqi, 2006), or the gain of its best split.

The label holder works with one owner at a time. The owner lays its buckets, or its questions, side by side in
*slots*, and only it knows where a column ends. Sums by slot stay shared, and so do their running totals within a
column. The owner is shown the last of each column, and zeros elsewhere.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from mpc.fixed import FRACTION_BITS, ONE
from mpc.party import Party
from mpc.rings import ring
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.blocks import in_blocks
from protocols.choices import inject
from protocols.compare import every, is_negative
from protocols.division import floor_divide
from protocols.magnitudes import log_whole
from protocols.matrices.selectors import Selectors
from protocols.matrices.single_use import private_sums
from protocols.products import multiply
from protocols.sorting import scan_runs
from protocols.truncation import extend
from xgb import limits
from xgb.agreement import agree
from xgb.data.questions import Questions, padded
from xgb.disclosures import SCREEN
from xgb.gate import Gate, in_the_clear
from xgb.learning.evaluation import rows_apart
from xgb.learning.learner import Dataset
from xgb.learning.parameters import JobParameters
from xgb.learning.shape import Width
from xgb.objectives.base import Extent
from xgb.objectives.scaling import Labels

_BITS = 41  # the label holder scales each kind of sum to below 2^40, and rounding adds less than as much
_SUMS = ring(_BITS + 2)
_LOG_BITS = FRACTION_BITS + 5  # the log of a ratio of two sums is within 32
_SLOT_BYTES = 3000  # at the peak, for each output
_Outputs = Annotated[int, Meta(ge=0, le=limits.MAX_CLASSES)]


@dataclass(frozen=True, eq=False, repr=False)
class _Terms:
    """The label holder's integers: `vectors` (kinds, rows), and `constants`. A figure's unit is 2^`exponent`."""

    vectors: np.ndarray
    constants: list[int]
    exponent: int


def _scale(total: float) -> int:
    """The power of two that takes a total to just below 2^(_BITS - 1)."""
    return _BITS - 1 - math.frexp(total)[1]


def _whole(values: np.ndarray | float, exponent: int) -> np.ndarray:
    return np.rint(np.ldexp(values, exponent)).astype(np.int64)


def _counts(labels: Labels) -> _Terms:
    """Each class's weights, and the half that is added to a count."""
    weights = np.ones(len(labels.values)) if labels.weights is None else labels.weights
    scale, positive = _scale(weights.sum() + limits.MAX_BINS), labels.values == 1
    vectors = _whole(weights, scale) * np.stack([positive, ~positive])
    return _Terms(vectors, [max(int(_whole(0.5, scale)), 1)], -FRACTION_BITS)


def _gradients(holder: str, parameters: JobParameters, labels: Labels, least_hessian: float) -> _Terms:
    """g and then h at the base score, and the two regularisers."""
    alone, rows = Party.alone(holder), len(labels.values)
    outputs = parameters.as_objective().outputs(len(labels.classes))
    objective = parameters.as_objective(Extent(holder, rows, outputs, labels.weights is not None, 1, 1, True))
    targets = objective.targets(labels, objective.fit_scaling(labels))
    g, h = in_the_clear(alone, objective.gradients(alone, *objective.share(alone, targets, rows))) / ONE
    g, h, penalty = g * targets.gradient_unit, h * targets.hessian_unit, parameters.reg_lambda
    most = h.sum(1).max() + penalty
    of_g, of_h = _scale(np.abs(g).sum(1).max()), _scale(most)
    constants = [max(int(_whole(each, of_h)), 1) for each in (penalty, min(least_hessian, most))]
    return _Terms(np.concatenate([_whole(g, of_g), _whole(h, of_h)]), constants, of_h - 2 * of_g)


def _quotients(party: Party, top: Shared, bottom: Shared, bits: int) -> Shared:
    """floor(top / bottom), where that is within 2^bits, in the ring of `top`."""

    def divided(x: Shared, y: Shared) -> Shared:
        return floor_divide(party, x, 0, y, _BITS, bits, top.ring)

    return in_blocks(party, ("screen", bits), divided, top, bottom)


def _information_values(party: Party, sums: Shared, constants: Shared, continues: Bits) -> Shared:
    """For counts a and b with totals A and B, the sum of (a / A - b / B) log(a / b), since log(B / A) adds 0."""
    wide, counts = ring(_BITS + _LOG_BITS + 3), sums[:, :-1] + constants
    logs = in_blocks(party, "logs", partial(log_whole, party, into=wide), counts)
    counts = extend(party, counts, wide)
    terms = multiply(party, (logs[0] - logs[1])[None], counts, _LOG_BITS + 1)
    weighed, totals = scan_runs(party, continues, concatenate([terms, counts])).reshape(2, 2, -1)
    positive, negative = _quotients(party, weighed, totals.narrow(_SUMS.bits), _LOG_BITS)
    return positive - negative


def _gains(party: Party, sums: Shared, constants: Shared, continues: Bits) -> Shared:
    """G² / (H + lambda) of both sides less that of all rows (Chen and Guestrin, 2016), summed over the outputs."""
    (penalty, least), width = constants, continues.count
    g, h = concatenate([sums[:, -1:] - sums[:, :-1], sums], 1).reshape(2, -1, 2 * width + 1)
    g = extend(party, g, ring(2 * _BITS + 4 + len(g).bit_length()))
    scores = _quotients(party, multiply(party, g, g, _BITS + 1), h + penalty, 2 * _BITS)
    gains = scores[:, :width] + scores[:, width:-1] - scores[:, -1:]
    light, harmful = party.together(
        lambda: is_negative(party, stack([h[:, :width], h[:, width:-1]]) - least),
        lambda: is_negative(party, gains),
    )
    gains = inject(party, every(party, ~concatenate([light, harmful[None]])), gains)
    return scan_runs(party, continues, gains.sum(0)[None], largest=True)[0]


class _Slots:
    """One party's columns, as `selectors`. `figures` has those that take no work."""

    def __init__(self, data: Dataset, bins: int, by_bucket: bool, width: int | None) -> None:
        questions = Questions.fit(data.columns, bins, width=width)
        buckets, ranges = questions.buckets(data.columns, data.rows), []
        self.names = [feature.name for feature in questions.features]
        self.figures: dict[str, float | None] = {}
        for index, (feature, own) in enumerate(zip(questions.features, buckets, strict=True)):
            counts, apart = np.bincount(own), rows_apart(data, own)
            self.figures[feature.name] = None if apart else 0.0
            if apart >= limits.MIN_CELL_ROWS:  # or else the figure would show those few rows' labels
                each = [(k, k + 1) for k in np.flatnonzero(counts)] if by_bucket else feature.questions()
                ranges += [(index, start, stop) for start, stop, *_ in each]
        # A column has at most twice as many buckets as questions.
        slots = width * (1 + by_bucket) if width else padded(len(ranges)) if self.names else 0
        column, starts, stops = np.array(ranges, np.int64).reshape(-1, 3).T.copy()
        self.selectors = Selectors(buckets, column, starts, stops, slots)

    def marks(self) -> np.ndarray:
        """Which slots continue a column, and which end one."""
        feature, marks = self.selectors.feature, np.zeros((2, self.selectors.width), bool)
        marks[:, : len(feature)] = np.diff(feature, prepend=-1) == 0, np.diff(feature, append=-1) != 0
        return marks


def screen(
    party: Party,
    gate: Gate,
    parameters: JobParameters,
    least_hessian: float,
    data: Dataset,
    width: int | None = None,
) -> dict[str, float | None]:
    """The figures of this party's own columns. One in which all but a few rows are alike has None."""
    objective, labels, rows = parameters.as_objective(), data.labels, data.rows
    two_classes = objective.most_classes == 2
    with party.links.phase("binning"):
        slots = _Slots(data, parameters.bins(rows), two_classes, width)
    own = slots.selectors.width, objective.outputs(len(labels.classes)) if labels else 0
    facts = agree(party, own, tuple[Width, _Outputs])
    holder, outputs = next((name, outputs) for name, (_, outputs) in facts.items() if outputs)
    needed = _SLOT_BYTES * outputs * max(each for each, _ in facts.values())
    limits.check_memory({"max_bin, or the number of columns": needed})
    terms = None
    if labels:
        objective.fit_scaling(labels)  # which refuses the labels and weights that training would
        terms = _counts(labels) if two_classes else _gradients(holder, parameters, labels, least_hessian)
    opening = gate.open(SCREEN)
    (exponent,) = opening.tell(party, holder, [terms.exponent if terms else 0], "<i2")

    def vectors(block: range) -> np.ndarray:
        assert terms is not None
        return terms.vectors[:, block.start : block.stop]

    for owner in sorted(
        party.names, key=holder.__eq__
    ):  # the label holder's own last, so that none waits for that
        if (count := facts[owner][0]) and (pair := party.among({holder, owner})):  # type: ignore[arg-type]
            sums = private_sums(pair, holder, vectors, slots.selectors.take, (2 * outputs, rows, count), _SUMS)
            constants = pair.input(holder, terms and terms.constants, (2 - two_classes,), _SUMS)
            marks = slots.marks() if party.name == owner else np.zeros((2, count), bool)
            continues, ends = pair.input_bits(marks)
            found = (_information_values if two_classes else _gains)(pair, sums, constants, continues)
            if (opened := opening.reveal(pair, inject(pair, ends, found), owner)) is not None:
                for slot in np.flatnonzero(marks[1]):
                    name = slots.names[slots.selectors.feature[slot]]
                    slots.figures[name] = math.ldexp(max(int(opened[slot]), 0), int(exponent))
    return slots.figures
