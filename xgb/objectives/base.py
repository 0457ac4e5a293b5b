"""What every objective has. The defaults suit one whose margins are logs: of odds, or of counts.

Every mode runs the methods that take a party: `ss` on shares, the others as a party that is alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

import mpc
import protocols
from mpc.errors import InputError
from mpc.fixed import FRACTION_BITS, ONE, to_fixed
from xgb.objectives.scaling import FLOAT32, MAX_EXPONENT, Labels, Scaling, Targets, Unit, mean, power_of_two

if TYPE_CHECKING:  # a dataclass evaluates its annotations, and `mpc.Shared` would then load the kernels
    from mpc.shares import Shared


def ring_for(bound: int) -> mpc.Ring:
    """The ring for values of magnitude below `bound`, with a sign and a bit of headroom."""
    return mpc.ring(bound.bit_length() + 2)


@dataclass(frozen=True)
class Extent:
    """The public facts of a job from which an objective's bounds follow."""

    label_holder: str = ""
    rows: int = 1
    outputs: int = 1
    weighted: bool = False
    steps: int = 0  # a margin is its start plus at most so many terms, each within 2^step_bits
    amplification: int = 1  # sampling may multiply a row's gradients by this
    descending: bool = False  # no step raises the loss of all the rows together


@dataclass(frozen=True)
class SharedTargets:
    """The labels of `Targets` and, where a job multiplies by them, its weights."""

    labels: Shared
    weights: Shared | None

    def take(self, rows: np.ndarray | slice) -> SharedTargets:
        return SharedTargets(self.labels[:, rows], None if self.weights is None else self.weights[rows])


@dataclass(frozen=True)
class Objective:
    """The fields are the parameters of those names. Bounds, rings and gradients need the job's `extent` too."""

    name: ClassVar[str]
    metric: ClassVar[str]  # XGBoost's name for the loss
    rooted: ClassVar = False  # the metric is the square root of the mean loss
    most_classes: ClassVar = 0  # with more than two, each has an output
    least_label: ClassVar = -math.inf
    prediction_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)  # open
    default_delta_step: ClassVar = 0.0
    step_bits: ClassVar = FRACTION_BITS + 6  # a step, such as a leaf, is within +-64
    start_bits: ClassVar = FRACTION_BITS + 7  # and a first margin within +-128
    scales_margins: ClassVar = False  # their unit is the label holder's secret
    scales_hessians: ClassVar = False  # and so is theirs, even without weights
    smooth_functions: ClassVar = 1  # that a row's gradient takes, for estimates of cost
    dispersed: ClassVar = False  # the labels' variance has a factor that must be estimated

    base_score: float | None = None
    max_delta_step: float | None = None
    scale_pos_weight: float = 1.0
    tweedie_variance_power: float = 1.5
    num_class: int | None = None
    extent: Extent = field(default_factory=Extent)

    @property
    def delta_step(self) -> float:
        """`max_delta_step` with its default filled in. 0 is no limit."""
        return self.default_delta_step if self.max_delta_step is None else self.max_delta_step

    @property
    def excess(self) -> float:
        """The factor of g that turns h into its expectation over the labels."""
        return 0.0

    def outputs(self, classes: int) -> int:
        return classes if self.most_classes > 2 else 1

    def xgboost_settings(self) -> dict[str, dict[str, str]]:
        """For an exported model."""
        return {"reg_loss_param": {"scale_pos_weight": str(self.scale_pos_weight)}}

    # The label holder's private work

    def predictions(self, margins: np.ndarray) -> np.ndarray:
        """The inverse link of float64 margins (rows, outputs): (rows,), or (rows, classes)."""
        raise NotImplementedError

    def _intercept(self, labels: Labels, weights: np.ndarray | None) -> list[float]:
        """XGBoost's base score, as a margin for each output."""
        raise NotImplementedError

    def intercept_terms(self, labels: Labels) -> np.ndarray:
        """`_intercept` for rows that nobody may know, from terms (outputs + 1, rows).

        It is the ratio of each output's weighted sum to the last, or the log of that. Several are then centred.
        """
        return np.stack([labels.values, np.ones(len(labels.values))])

    @property
    def logs_intercept(self) -> bool:
        return not self.scales_margins

    def _level(self, values: np.ndarray, weights: np.ndarray | None) -> float:
        """The base score as a prediction."""
        level = mean(values, weights) if self.base_score is None else self.base_score
        if not self.prediction_range[0] < level < self.prediction_range[1]:
            raise InputError("the rows that have weight all have the same label, so there is nothing to learn")
        return level

    def _unit(self, labels: Labels, base: np.ndarray) -> Unit:
        return Unit(1.0)

    def _encode(self, labels: Labels, scaling: Scaling, common: Targets) -> Targets:
        """The `common` weights, first margins and units, completed with this objective's labels."""
        raise NotImplementedError

    def training_weights(self, labels: Labels) -> np.ndarray | None:
        return labels.weights

    def _check_margins(self, margins: np.ndarray) -> None:
        if np.abs(margins).max() >= 2**self.start_bits / ONE:
            raise InputError("the base score or a base margin is too far out: as a margin it must be within +-128")

    def _base(self, labels: Labels) -> np.ndarray:
        """The first margins: one for each output, or else one for each row."""
        if labels.base_margin is not None and self.base_score is not None:
            raise InputError("base_score has no effect with a base margin column: give one of the two")
        _check_range(labels.values, labels.weights)
        if (base := labels.base_margin) is None:
            base = np.array(self._intercept(labels, self.training_weights(labels)))
        self._check_margins(base)
        return base

    def check_labels(self, labels: Labels, error: Callable[[int, str], InputError]) -> None:
        """Refuse a training label beside which the others cannot be fitted. `error` adds where its row is."""
        if self.most_classes:
            return
        sizes = np.abs(labels.values)
        row = int(sizes.argmax()) if sizes.max() >= FLOAT32 else self._unit(labels, self._base(labels)).towering
        if row is not None:
            raise error(
                row,
                f"the label {labels.values[row]:.10g} is too far from the others, or from its first prediction, "
                "to fit them all; correct it, cap it, or leave its row out",
            )

    def fit_scaling(self, labels: Labels) -> Scaling:
        base = self._base(labels)
        exponent = round(math.log2(self._unit(labels, base).size)) if self.scales_margins else 0
        units = Scaling(exponent, None).units
        fixed = tuple(units(base, "base score").tolist()) if labels.base_margin is None else None
        return Scaling(exponent, fixed, labels.classes)

    def targets(self, labels: Labels, scaling: Scaling, training: bool = False) -> Targets:
        """The rows in fixed point, with weights that sum to at most their number."""
        rows, weights = len(labels.values), self.training_weights(labels) if training else labels.weights
        start, unit, scaled = scaling.offsets(rows, labels.base_margin), 1.0, np.full(rows, ONE)
        _check_range(labels.values, weights)
        if not self.scales_margins:
            self._check_margins(start / ONE)
        if weights is not None:
            unit = power_of_two(mean(weights))
            scaled = np.maximum(to_fixed(weights / unit), weights > 0)
        return self._encode(labels, scaling, Targets(start, scaled, start, unit, unit, unit))

    def loss_unit(self, targets: Targets) -> float:
        """What one whole of `losses` adds to the true loss."""
        return 1.0

    def least_losses(self, targets: Targets) -> np.ndarray | None:
        """Each row's `losses` under a perfect model, unless they are all 0."""
        return None

    def least_loss(self, targets: Targets) -> float:
        """Their sum, which the metric takes off."""
        return 0.0 if (least := self.least_losses(targets)) is None else math.fsum(least)

    # Bounds, which are public

    @property
    def mass(self) -> int:
        """A bound on the sum of the weights, which are scaled to a mean of at most 1 and then rounded."""
        return self.extent.rows * (ONE + 1)

    def _weight_of(self, rows: int) -> int:
        return self.mass if self.extent.weighted else rows * ONE

    @property
    def margin_bound(self) -> int:
        """Above any margin, and any difference of a margin and an amount."""
        return 2**self.start_bits + self.extent.steps * 2**self.step_bits

    @cached_property
    def margin_ring(self) -> mpc.Ring:
        """With a sign and the headroom that protocols need; several outputs also take differences."""
        return mpc.ring((self.margin_bound - 1).bit_length() + 2 + (self.extent.outputs > 1))

    def _bounds(self, rows: int) -> tuple[int, int]:
        raise NotImplementedError

    def bounds(self, rows: int) -> tuple[int, int]:
        """Strict bounds on the sums of |g| and of h over any `rows` of the rows, in units."""
        (g, h), factor = self._bounds(rows), self.extent.amplification
        return factor * (g + 4 * rows), factor * (h + 4 * rows)  # with each row's rounding

    @cached_property
    def ring(self) -> mpc.Ring:
        """The ring in which gradients are summed."""
        result = ring_for(max(self.bounds(self.extent.rows)))
        if result.limbs > 1:
            raise InputError("sums of gradients could pass 2^62: use fewer rows, or a smaller max_delta_step")
        return result

    @cached_property
    def _work(self) -> mpc.Ring:
        """The ring of the labels and weights, in which a row's products fit."""
        return ring_for(self.mass * ONE) if self.extent.weighted else self.ring

    # Under sharing

    def share(self, party: mpc.Party, targets: Targets | None, rows: int) -> tuple[mpc.Shared, SharedTargets]:
        """Input the label holder's targets for `gradients`. Returns the first margins too."""
        shared = self.share_targets(party, targets, rows, self._work, self.extent.weighted)
        return self.share_start(party, targets, rows), shared

    def share_start(self, party: mpc.Party, targets: Targets | None, rows: int) -> mpc.Shared:
        size = self.extent.outputs, rows
        return party.input(self.extent.label_holder, targets and targets.start, size, self.margin_ring)

    def share_targets(
        self, party: mpc.Party, targets: Targets | None, rows: int, into: mpc.Ring, weighted: bool
    ) -> SharedTargets:
        holder = self.extent.label_holder
        labels = party.input(holder, targets and targets.labels, (self.extent.outputs, rows), into)
        weights = party.input(holder, targets and targets.weights, (rows,), into) if weighted else None
        return SharedTargets(labels, weights)

    def gradients(self, party: mpc.Party, margins: mpc.Shared, targets: SharedTargets) -> mpc.Shared:
        """g and h as (2, outputs, rows) in `ring`. A row with any weight has h >= 1 unit."""
        raise NotImplementedError

    def losses(self, party: mpc.Party, margins: mpc.Shared, labels: mpc.Shared) -> mpc.Shared:
        """Each row's loss in the labels' ring, with 40 fraction bits, up to a term that no margin changes."""
        raise NotImplementedError

    def _weigh(self, party: mpc.Party, g: mpc.Shared, h: mpc.Shared, targets: SharedTargets) -> mpc.Shared:
        both = mpc.stack([g, h])
        if targets.weights is None:
            return both
        rounding = np.array([ONE // 2, ONE - 1])[:, None, None]  # h upwards, so that it stays positive
        weighed = protocols.multiply(party, both, targets.weights, FRACTION_BITS + 2)
        return protocols.truncate(party, weighed + rounding, FRACTION_BITS, self.ring)


def cross_entropy(party: mpc.Party, normaliser: mpc.Shared, scores: mpc.Shared, labels: mpc.Shared) -> mpc.Shared:
    """A classifier's `losses`: the log of the normaliser, less the sum of y m over the outputs."""
    right = protocols.multiply(party, protocols.extend(party, scores, labels.ring), labels).sum(0)
    return protocols.extend(party, normaliser, labels.ring) * ONE - right


def _check_range(y: np.ndarray, weights: np.ndarray | None) -> None:
    if np.abs(y).max() >= FLOAT32:
        raise InputError("a label is beyond 1e38, the range of float32")
    if weights is not None and not 2.0**-MAX_EXPONENT < weights.max() < 2.0**MAX_EXPONENT:
        raise InputError("the weights of the rows in use are all zero, or beyond the range of float32")
