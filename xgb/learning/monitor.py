"""Watching a run, iteration by iteration: validation, early stopping, and the metrics that all consent to open."""

import math
from collections.abc import Callable
from functools import partial

from mpc.errors import InputError, PeerError
from mpc.fixed import ONE
from mpc.party import Party
from mpc.rings import ring
from mpc.shares import Shared, concatenate, stack
from protocols.choices import inject, select
from protocols.compare import equal, every, is_negative
from protocols.products import multiply
from protocols.truncation import extend
from xgb.disclosures import AUC, METRICS, STOPPING, VALIDATION_SHARES
from xgb.gate import Gate, Opening
from xgb.learning.learner import Model, Training
from xgb.learning.ranking import PLACES, Ranking, figure, signed_weights
from xgb.learning.shape import JobShape
from xgb.learning.union import Counted, Places
from xgb.objectives import Logistic
from xgb.objectives.base import Objective
from xgb.objectives.scaling import Targets

# Margins are below 2^63 and weights sum to below 2^48, so a sum of weighted squares is below 2^174.
_LOSS_RING = ring(184)
_BLOCK_ELEMENTS = 1 << 16


class Loss:
    """The loss on one set of rows, among the parties of `party`. Only the label holder has `targets`.

    With `places`, totals are over the rows that count, and are scaled to the weight of all the targets.
    """

    def __init__(
        self,
        party: Party,
        objective: Objective,
        targets: Targets | None,
        rows: int,
        weighted: bool,
        places: Places | None = None,
    ) -> None:
        self.party, self._objective, self._targets = party, objective, targets
        self._shared = objective.share_targets(party, targets, rows, _LOSS_RING, weighted)
        self._counted = places and Counted(party, objective, places, targets, _LOSS_RING)

    def total(self, margins: Shared) -> Shared:
        """The weighted sum of the losses of margins (outputs, rows), as one element with 60 fraction bits."""
        party, labels, weights = self.party, self._shared.labels, self._shared.weights
        total, step = party.public([0], _LOSS_RING), _BLOCK_ELEMENTS // len(margins) // 64 * 64
        for first in range(0, margins.shape[1], step):
            rows = slice(first, first + step)
            losses = self._objective.losses(party, margins[:, rows], labels[:, rows])
            losses = losses * ONE if weights is None else multiply(party, losses, weights[rows])
            total += self._counted.sum(losses, first) if self._counted else losses.sum(0)
        return self._counted.scaled(total) if self._counted else total

    def _per_unit(self) -> float:
        """What one unit of `total` adds to the mean loss. For the label holder."""
        assert self._targets is not None
        return self._objective.loss_unit(self._targets) / (int(self._targets.weights.sum()) * ONE**2)

    def in_units(self, change: float) -> int:
        """A change in the metric (its square, if it is a root) as a change in `total`. For the label holder."""
        return round(min(change ** (1 + self._objective.rooted) / self._per_unit(), 2.0**174))

    def metric(self, total: int) -> float:
        """The metric that an opened `total` stands for. For the label holder."""
        assert self._targets is not None
        value = max(total - round(self._objective.least_loss(self._targets) * ONE**3), 0) * self._per_unit()
        return math.sqrt(value) if self._objective.rooted else value


class _Area:
    """The AUC on one set of rows. Its `total` is the negative, so that less is better, as with a `Loss`."""

    def __init__(
        self, party: Party, holder: str, targets: Targets | None, rows: int, places: Places | None
    ) -> None:
        self.party, self._signed = party, signed_weights(party, holder, targets, rows)
        if places:
            self._signed = inject(party, places.counted(party), self._signed)
        self.undefined = bool(targets and len(set(targets.labels[0, targets.weights > 0].tolist())) < 2)

    def total(self, margins: Shared) -> Shared:
        with self.party.supply.routine(self):
            return -extend(self.party, Ranking(self.party, margins[0], self._signed).auc(), _LOSS_RING)

    def in_units(self, change: float) -> int:
        return round(min(change, 1) * 2**PLACES)

    def metric(self, total: int) -> float:
        return math.nan if self.undefined else float(figure(-total))


class _Patience:
    """The best loss so far and its iteration, both shared. As in XGBoost, the best moves only by the tolerance."""

    def __init__(self, opening: Opening, shape: JobShape, loss: Loss | _Area) -> None:
        self._party, self._opening, self._patience = (
            loss.party,
            opening,
            shape.parameters.early_stopping_rounds or 0,
        )
        tolerance = shape.parameters.early_stopping_tolerance
        units = [loss.in_units(tolerance)] if loss.party.name == shape.label_holder else None
        self._tolerance = loss.party.input(shape.label_holder, units, (1,), _LOSS_RING)
        self._rooted = tolerance > 0 and shape.objective.rooted
        self._best: Shared | None = None  # (loss, iteration)

    def exhausted(self, total: Shared, iteration: int) -> bool:
        party = self._party
        now = concatenate([total, party.public([iteration], _LOSS_RING)])
        if self._best is None:
            self._best = now
            return False
        short = total + self._tolerance - self._best[:1]
        if self._rooted:  # sqrt(a) + sqrt(t) < sqrt(b)  <=>  a + t - b < 0  and  4 a t < (a + t - b)^2
            wide = extend(party, concatenate([total, short, self._tolerance * 4]), ring(2 * _LOSS_RING.bits))
            cross, square = multiply(party, wide[:2], wide[:0:-1])
            better = every(party, is_negative(party, stack([wide[1], cross - square])[:, None]))
        else:
            better = is_negative(party, short)
        self._best = select(party, better, now, self._best)
        return bool(self._opening.reveal(party, equal(party, self._best[1:], iteration - self._patience, 32))[0])

    def best_iteration(self) -> int:
        assert self._best is not None
        return int(self._opening.reveal(self._party, self._best[1]))


class Monitor:
    """The parties `trainers` hold the training margins, and the `judges` are to hold the validation margins.

    The label holder is among both. If it is `validating`, the monitor must be given all that the model adds.
    """

    def __init__(
        self,
        party: Party,
        gate: Gate,
        model: Model,
        training: Training,
        weighted_validation: bool,
        trainers: tuple[str, ...],
        judges: tuple[str, ...],
    ) -> None:
        shape, objective, validation = model.shape, model.shape.objective, training.validation
        stopping, metrics = bool(shape.parameters.early_stopping_rounds), bool(gate.allowed(METRICS))
        if gate.allowed(AUC) and not (validation and objective.most_classes == 2):
            raise InputError(f"AUC needs validation rows and the objective {Logistic.name}")
        if stopping and not validation:
            raise InputError("early_stopping_rounds needs validation rows: set validation_fraction or give files")
        self._party, self._shape = party, shape
        self._by_auc = stopping and shape.parameters.eval_metric is not None
        opened = partial(gate.open, iteration=shape.parameters.iteration)
        self._stopping = opened(STOPPING) if stopping else None
        self._metrics, self._auc = (opened(kind) if gate.allowed(kind) else None for kind in (METRICS, AUC))
        self.validating = bool(validation and (stopping or metrics or self._auc))
        self._judges = gate.open(VALIDATION_SHARES, *judges) if self.validating and judges != party.names else None
        self._losses: dict[str, Loss] = {}
        self._area: _Area | None = None
        self._patience: _Patience | None = None
        if metrics and (trainer := party.among(trainers)):
            self._losses["train"] = Loss(
                trainer, objective, model.targets(training.data), shape.rows, shape.weighted, training.data.places
            )
        if validation and self.validating and (judge := party.among(judges)):
            own = model.targets(validation)
            loss = Loss(judge, objective, own, validation.rows, weighted_validation, validation.places)
            self._losses["validation"] = loss
            self._margins = objective.share_start(judge, own, validation.rows)
            if self._auc or self._by_auc:
                self._area = _Area(judge, shape.label_holder, own, validation.rows, validation.places)
            watched = self._area if self._area and self._by_auc else loss
            if isinstance(watched, _Area) and watched.undefined:
                raise InputError("eval_metric=auc needs validation rows of both classes")
            self._patience = _Patience(self._stopping, shape, watched) if self._stopping else None

    def add(self, sums: Shared) -> None:
        """Add to the validation margins."""
        if (held := self._judges.hand_over(self._party, sums) if self._judges else sums) is not None:
            self._margins += held

    def observe(
        self, iteration: int, margins: Callable[[], Shared | None], replayed: bool
    ) -> tuple[dict[str, float], bool]:
        """The metrics that this party is shown, and whether to stop. A `replayed` iteration opens no metric."""
        totals, judged = {}, self._losses.get("validation")
        if "train" in self._losses and not replayed and (trained := margins()) is not None:
            totals["train"] = self._losses["train"].total(trained)
        if judged and ((self._stopping and not self._by_auc) or (self._metrics and not replayed)):
            totals["validation"] = judged.total(self._margins)
        area = self._area.total(self._margins) if self._area and (self._by_auc or not replayed) else None
        losses, auc = ({}, {}) if replayed else (self._open_losses(totals), self._open_auc(area))
        watched = area if self._by_auc else totals.get("validation")
        stop = self._patience and watched is not None and self._patience.exhausted(watched, iteration)
        return self._passed_on(losses) | auc, bool(self._stopping and self._decided(bool(stop), range(2)))

    def iterations_to_keep(self, grown: int) -> int:
        if not self._stopping:
            return grown
        best = self._patience.best_iteration() if self._patience else 0
        return self._decided(best, range(self._shape.inherited, grown)) + 1

    def _open_losses(self, totals: dict[str, Shared]) -> dict[str, float]:
        """The label holder alone can read them. The others get zeros."""
        if not self._metrics:
            return {}
        found = dict.fromkeys(["train", *["validation"] * self.validating], 0.0)
        for rows, total in totals.items():
            loss = self._losses[rows]
            if (opened := self._metrics.reveal(loss.party, total[0], self._shape.label_holder)) is not None:
                found[rows] = loss.metric(int(opened))
        return found

    def _passed_on(self, losses: dict[str, float]) -> dict[str, float]:
        if not (losses and self._metrics and self._party.name in self._metrics.to):
            return {}
        told = self._metrics.tell(self._party, self._shape.label_holder, list(losses.values()))
        return {f"{rows}-{self._shape.objective.metric}": x for rows, x in zip(losses, told, strict=True)}

    def _open_auc(self, total: Shared | None) -> dict[str, float]:
        if not (self._auc and self._area) or total is None:
            return {}
        opened = self._auc.reveal(self._area.party, total[0], self._shape.label_holder)
        return {} if opened is None else {"validation-auc": self._area.metric(int(opened))}

    def _decided(self, value: int, possible: range) -> int:
        """Where not all parties judge, the label holder tells the others."""
        if self._judges and self._stopping:
            (told,) = self._stopping.tell(self._party, self._shape.label_holder, [value])
            if told not in possible:
                raise PeerError(self._shape.label_holder, "sent something other than the result of validation")
            return int(told)
        return value
