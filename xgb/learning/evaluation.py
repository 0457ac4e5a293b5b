"""Measuring a model on labelled rows. The margins stay shared, and only the metrics are opened."""

import math
from typing import Any

import numpy as np

from mpc.errors import InputError
from mpc.fixed import ONE, to_fixed
from mpc.party import Party
from mpc.rings import Z64, ring
from mpc.shares import Shared, concatenate, stack
from protocols.choices import absolute, inject, inject_sums, select
from protocols.compare import is_negative
from protocols.functions import exp
from protocols.magnitudes import proportion
from protocols.products import multiply
from protocols.tournament import argmax
from protocols.truncation import extend
from xgb import limits
from xgb.agreement import agree
from xgb.disclosures import EVALUATION, VALIDATION_SHARES
from xgb.gate import Gate, Opening
from xgb.learning.learner import Dataset, Learner, Model
from xgb.learning.monitor import Loss
from xgb.learning.ranking import FIGURES, PLACES, TENTHS, Ranking, figure, signed_weights, weight_ring
from xgb.learning.shape import RowCount
from xgb.objectives.scaling import mean, power_of_two
from xgb.typed import from_peer

type Metrics = dict[str, Any]
_ROW_BYTES = 800  # at the peak, for each output


def distinct_rows(data: Dataset, chosen: np.ndarray | None = None) -> int:
    """How many rows are flagged as `chosen`. Those of one id count once: a partner has one row for them all."""
    if data.groups is None:
        return data.rows if chosen is None else int(np.count_nonzero(chosen))
    return int(np.count_nonzero(np.bincount(data.groups if chosen is None else data.groups[chosen])))


def rows_apart(data: Dataset, values: np.ndarray, among: np.ndarray | None = None) -> int:
    """How many rows differ from the median, which is the usual value if there is one. Those of one id count once.

    They count once for the median too, or an id that has most of the rows would make all the others seem apart.
    """
    among = np.ones(data.rows, bool) if among is None else among
    counted = values[among]
    if data.groups is not None:
        by_id = np.full(data.groups.max() + 1, np.nan)
        by_id[data.groups[among]] = counted
        counted = by_id[~np.isnan(by_id)]
    return distinct_rows(data, among & (values != np.median(counted)))


def _most_rows(data: Dataset, chosen: np.ndarray, ids: int) -> int:
    """How many of the `chosen` rows so many ids can have between them, or more."""
    return ids if data.groups is None else int(np.sort(np.bincount(data.groups[chosen]))[-ids:].sum())


def check_rows(task: str, data: Dataset) -> None:
    """Refuse rows so few that a figure of them would tell of single ones. Those without weight do not count."""
    labels, rows = data.labels, "rows" if data.groups is None else "ids"
    counted = labels.weights > 0 if labels and labels.weights is not None else np.ones(data.rows, bool)
    if (count := distinct_rows(data, counted)) < limits.MIN_ROWS:
        raise InputError(
            f"{task} needs at least {limits.MIN_ROWS} {rows}, or its figures would show single ones; "
            f"there are {count:,}{' with weight' * (not counted.all())}"
        )
    if labels and len(labels.classes) == 2:
        for index, name in enumerate(labels.classes):
            if (count := distinct_rows(data, counted & (labels.values == index))) < limits.MIN_CELL_ROWS:
                raise InputError(
                    f"{task} needs at least {limits.MIN_CELL_ROWS} {rows} of each class, or its figures would "
                    f"show single ones; the class {name!r} has {count}"
                )


def evaluate(party: Party, gate: Gate, learner: Learner, model: Model, data: Dataset) -> Metrics | None:
    """The metrics that suit the model's objective, at their recipients."""
    shape, holder, labels = model.shape, model.shape.label_holder, data.labels
    check_rows("evaluation", data)
    processes = party.lanes.plan.sharing_the_machine(len(party.names) + party.has_dealer)
    limits.check_memory({"the number of rows": _ROW_BYTES * data.rows * shape.outputs}, processes)
    weights = labels.weights if labels else None
    own = weights is not None, data.rows if weights is None else int(np.count_nonzero(weights))
    weighted, counted = agree(party, own, tuple[bool, RowCount])[holder]
    if labels and len(labels.classes) == 2:
        most = _most_rows(data, np.ones(data.rows, bool) if weights is None else weights > 0, 1)
        if most >= counted // TENTHS:
            raise InputError(f"one id has {most:,} of the {counted:,} rows, so a tenth could show its score alone")
    with party.links.phase("scoring"):
        sums: Shared | None = learner.sums(party, gate, model, data.columns, shape.objective.margin_ring)
    with party.links.phase("evaluation"):
        if shape.judges != party.names:
            sums = gate.open(VALIDATION_SHARES, *shape.judges).hand_over(party, sums)  # type: ignore[arg-type]
        opening, metrics = gate.open(EVALUATION), None
        if (judge := party.among(shape.judges)) and sums is not None:
            metrics = _Judgement(judge, opening, model, data, sums, weighted, counted).metrics()
        if party.name == holder:
            for peer in set(opening.to) - {holder}:
                opening.send(party, peer, metrics)
            party.links.flush()
        elif party.name in opening.to:
            metrics = from_peer(holder, party.links.receive_json(holder), Metrics, "the metrics")
    return metrics if party.name in opening.to else None


class _Judgement:
    """Among the parties that hold the margins. Each step returns its metrics at the label holder, and else none.

    `counted` is how many of the rows have weight.
    """

    def __init__(
        self,
        party: Party,
        opening: Opening,
        model: Model,
        data: Dataset,
        sums: Shared,
        weighted: bool,
        counted: int,
    ) -> None:
        self._party, self._opening, self._holder = party, opening, model.shape.label_holder
        self._objective, self._labels, self._targets = model.shape.objective, data.labels, model.targets(data)
        self._data, self._rows, self._weighted, self._counted = data, data.rows, weighted, counted
        self._margins = sums + self._objective.share_start(party, self._targets, data.rows)

    def metrics(self) -> Metrics:
        objective = self._objective
        if objective.most_classes:
            found = self._of_two_classes() if objective.most_classes == 2 else self._of_several_classes()
            return self._loss("logloss") | found
        return self._errors() | ({} if objective.scales_margins else self._loss("deviance"))

    def _open(self, x: Shared) -> Any:
        return self._opening.reveal(self._party, x, self._holder)

    def _loss(self, name: str) -> Metrics:
        loss = Loss(self._party, self._objective, self._targets, self._rows, self._weighted)
        total = self._open(loss.total(self._margins)[0])
        return {} if total is None else {name: loss.metric(int(total))}

    def _of_two_classes(self) -> Metrics:
        party, targets, margins, skipped = self._party, self._targets, self._margins[0], self._rows - self._counted
        if skipped:  # rows without weight go below all others
            counts = party.input_bits(targets.weights > 0 if targets else np.zeros(self._rows, bool))
            margins = select(party, counts, margins, -(1 << (margins.ring.bits - 2)))
        ranking = Ranking(party, margins, signed_weights(party, self._holder, targets, self._rows), skipped)
        opened = self._open(concatenate([ranking.auc(), ranking.ks(), ranking.tenths().reshape(-1)]))
        if targets is None:
            return {}
        (auc, ks), (positives, negatives, predicted) = (
            figure(opened[:2]),
            figure(opened[2:]).reshape(3, -1)[:, ::-1],
        )
        rate = mean(targets.labels[0] > 0, targets.weights)
        share = positives * rate + negatives * (1 - rate)
        tenth = {
            "tenth": np.arange(1, TENTHS + 1),
            "rows": np.diff(np.arange(TENTHS + 1) * self._counted // TENTHS),
        }
        tenth["rows"], share = tenth["rows"][::-1], np.maximum(share, 2.0**-PLACES)
        lift = {"share": share, "positives": positives, "negatives": negatives, "lift": positives / share}
        return {
            "auc": float(auc),
            "ks": float(ks),
            "gini": round(2 * float(auc) - 1, 7),
            "lift": _records(tenth | lift | {"cumulative_lift": positives.cumsum() / share.cumsum()}),
            "calibration": _records(tenth | {"predicted": predicted, "observed": positives * rate / share}),
        }

    def _of_several_classes(self) -> Metrics:
        party, targets, sums, shape = self._party, self._targets, weight_ring(self._rows), self._margins.shape
        actual = (targets.labels > 0) & (targets.weights > 0) if targets else np.zeros(shape, bool)
        chosen, _ = argmax(party, self._margins)
        weights = party.input(self._holder, targets and targets.weights, (self._rows,), sums)
        right = inject(party, multiply(party, chosen, party.input_bits(actual)).sum(0), weights)
        accuracy = self._open(proportion(party, right[None].sum(1), weights.sum(0), PLACES, FIGURES))
        counts = ring(self._rows.bit_length() + 2)
        cells = inject_sums(party, chosen, party.input(self._holder, actual.T, shape[::-1], counts))
        few = [_most_rows(self._data, own, limits.MIN_CELL_ROWS - 1) for own in actual] if targets else None
        enough = is_negative(party, party.input(self._holder, few, shape[:1], counts) - cells)
        cells = self._open(inject(party, enough, cells))
        if self._labels is None:
            return {}
        return {
            "accuracy": float(figure(accuracy)[0]),
            "classes": list(self._labels.classes),
            "confusion": [[count or None for count in row] for row in cells.T.tolist()],
        }

    def _errors(self) -> Metrics:
        party, targets = self._party, self._targets
        errors, unit = self._differences()
        wide = ring(2 * errors.ring.bits + weight_ring(self._rows).bits)
        sizes = weighed = extend(party, absolute(party, errors), wide)
        if self._weighted:
            weights = party.input(self._holder, targets and targets.weights, (self._rows,), wide)
            weighed = multiply(party, sizes, weights, errors.ring.bits)
        opened = self._open(stack([weighed, multiply(party, sizes, weighed, errors.ring.bits)]).sum(1))
        if targets is None:
            return {}
        first, second = (int(x) / (int(targets.weights.sum()) if self._weighted else self._rows) for x in opened)
        return {"rmse": math.sqrt(second) * unit / ONE, "mae": first * unit / ONE}

    def _differences(self) -> tuple[Shared, float]:
        """Each prediction less its label, and at the label holder what one whole of that is."""
        party, targets, labels, margins = self._party, self._targets, self._labels, self._margins[0]
        if self._objective.scales_margins:
            actual = party.input(self._holder, targets and targets.labels[0], margins.shape, margins.ring)
            return margins - actual, math.sqrt(self._objective.loss_unit(targets)) if targets else 1.0
        # Margins are logs. In units near the mean label, a label is at most the row count. `exp` stops at e^16.
        unit = power_of_two(mean(labels.values) or 1.0) if labels else 1.0
        shift = party.input(self._holder, to_fixed([math.log(unit)]), (1,))
        actual = party.input(self._holder, labels and to_fixed(labels.values / unit), margins.shape)
        return exp(party, extend(party, margins, Z64) - shift) - actual, unit


def _records(columns: dict[str, np.ndarray]) -> list[dict[str, float]]:
    rows = zip(*(np.round(column, 6).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
