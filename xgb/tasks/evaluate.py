"""Measuring a model on labelled rows, as one party."""

from dataclasses import dataclass, replace
from typing import Any

import mpc
from xgb.disclosures import EVALUATION, EVERYONE, HOLDER, VALIDATION_SHARES
from xgb.files.envelope import Stored, unseal
from xgb.gate import Gate
from xgb.intake.sources import TableSource
from xgb.run.task import JOB, Job, Outcome, Request, Served, Task, table_terms


@dataclass(frozen=True, eq=False, repr=False)
class EvaluateOutcome(Outcome):
    """Only the recipients have `metrics`, which are JSON values."""

    label_holder: str
    rows: int
    stability: dict[str, float]  # the population stability index of own columns
    positive: str | None  # at the label holder: the class that high scores stand for
    metrics: dict[str, Any] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluate(Request[EvaluateOutcome], TableSource):
    """Measure the model on the rows that all parties have, and open only the metrics.

    `label`, `weight` and `base_margin` name columns of the label holder, and other parties' are ignored. The label
    and the base margin have the names that they had in training by default. Without `weight`, rows count alike.
    """

    name = "evaluate"
    served = Served(JOB, rounds=int | None, metrics_to=tuple[str, ...])

    model: Stored
    label: str | None = None
    weight: str | None = None
    base_margin: str | None = None
    rounds: int | None = None  # use only the first so many boosting rounds
    metrics_to: tuple[str, ...] = ()  # who must see the metrics besides the label holder

    def task(self, job: Job, party: str) -> Task[EvaluateOutcome]:
        (terms, needs), model = table_terms(self), unseal(self.model, party)
        needs |= dict.fromkeys([*model.parameters.traits.scoring, VALIDATION_SHARES], (EVERYONE,))
        needs[EVALUATION] = (HOLDER, *self.metrics_to)
        return Task(self._work, {"rounds": self.rounds, **terms}, needs, model)

    def _work(self, party: mpc.Party, gate: Gate) -> EvaluateOutcome:
        from xgb.data.columns import Columns
        from xgb.files import storage
        from xgb.intake.alignment import align, check_drift, check_matching, load, suspected_keys
        from xgb.intake.training import read_dataset
        from xgb.learners import learner_of
        from xgb.learning.evaluation import evaluate
        from xgb.learning.scoring import shortened

        part = storage.load_own(self.model, party)
        model, record, scaling = shortened(part.model, self.rounds), part.record, part.model.scaling
        check_matching(self, record)
        table = load(party, self)
        features = [table.require(each.name) if each.used else each.name for each in model.schema.columns]
        known = [*features, *record.roles, *record.dropped]
        if scaling:
            names = self.label or record.label, self.weight, self.base_margin or record.base_margin
            label, weight, margin = (name and table.require(name) for name in names)
            if record.weight and not weight and table.find(record.weight):
                party.report(("note", f"{table.source}: rows count alike without --weight {record.weight!r}"))
            record = replace(record, label=label, weight=weight, base_margin=margin)
        aligned = align(party, gate, table, self.ids, suspected_keys(self, table, [*known, *record.roles]))
        columns = Columns.read(aligned.table, model.schema).held()
        classes = scaling.classes if scaling else None
        data = read_dataset(aligned.table, columns, record, model.shape.objective, classes, None)
        data = replace(data, groups=aligned.groups)
        stability = check_drift(party, part, table, columns, self.allow_drift)

        party.report(("step", "evaluating", 0, 1))
        metrics = evaluate(party, gate, learner_of(model.shape.parameters), model, data)
        party.report(("step", "evaluating", 1, 1))
        positive = scaling.classes[-1] if scaling and model.shape.objective.most_classes == 2 else None
        return EvaluateOutcome(model.shape.label_holder, data.rows, stability, positive, metrics)
