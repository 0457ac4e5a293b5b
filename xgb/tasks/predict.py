"""Scoring a table, as one party."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

import mpc
from mpc.errors import InputError
from xgb.disclosures import CLASSES, EVERYONE, SCORES
from xgb.files.envelope import Stored, unseal
from xgb.gate import Gate
from xgb.intake.sources import TableSource
from xgb.learning.explanation import BIAS, Explained, Explanation, GroupSource, distinct, read_groups
from xgb.run.task import SCORING, Desk, Job, Outcome, Request, Served, Task, table_terms


@dataclass(frozen=True, eq=False, repr=False)
class PredictOutcome(Outcome):
    """The recipient alone has `margins` (rows, outputs) and `predictions` (rows,) or (rows, classes).

    They follow the order of its table, as `ids` do, and are NaN in the rows that the join leaves out. So do its
    `contributions`, by name and with the bias last, and each row's `reasons`. `owners` has each name's party.
    """

    to: str
    rows: int
    matched: int
    stability: dict[str, float]  # the population stability index of own columns
    positive: str | None  # at the label holder: the class whose probability the predictions are
    ids: dict[str, list[str]] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    margins: np.ndarray | None = None
    predictions: np.ndarray | None = None
    points: np.ndarray | None = None  # if they were asked for
    contributions: dict[str, np.ndarray] = field(default_factory=dict)
    reasons: list[list[str]] = field(default_factory=list)
    owners: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predict(Request[PredictOutcome], TableSource):
    """Score the rows of the join, for the party `to`. It also writes them to `out`, if that is given."""

    name, hides_matches = "predict", True
    served = Served(
        SCORING, to=str | None, rounds=int | None, contributions=bool, reasons=int | None, adverse=str | None
    )

    model: Stored
    out: Path | None = None
    to: str | None = None  # by default the label holder, or else the first whom the job file lists
    rounds: int | None = None  # use only the first so many boosting rounds
    base_margin: str | None = None  # the label holder's column; by default it has the name that it had in training
    margins: bool = False  # write margins, not predictions
    points: bool = False  # write a scorecard's points
    contributions: bool = False  # add SHAP values
    reasons: int | None = None  # add the names of so many of the most adverse
    adverse: str | None = None  # the bad scores are "high", which is the default, or "low"
    groups: GroupSource = None  # this party's own named groups of its columns
    _by_column: bool = False  # show the recipient each of this party's columns, as one user of all parties may

    @classmethod
    def answering(cls, desk: Desk, **fields: Any) -> Self:
        return cls(groups=desk.groups, **fields)

    def task(self, job: Job, party: str) -> Task[PredictOutcome]:
        (terms, needs), model = table_terms(self), unseal(self.model, party)
        to = self.to or job.recipient(SCORES) or model.header.label_holder
        needs |= {SCORES: (to,), CLASSES: (to,), **dict.fromkeys(model.parameters.traits.scoring, (EVERYONE,))}
        if self.points and self.margins:
            raise InputError("choose one of --points and --margins")
        scale = model.parameters.points if self.points else None
        asked = Explanation(contributions=self.contributions, reasons=self.reasons, adverse=self.adverse)
        return Task(
            partial(self._work, to, scale, asked, read_groups(self.groups)),
            {"to": to, "rounds": self.rounds, **asked.terms, **terms},
            {**needs, **asked.needs(to)},
            model,
            out=self.out if party == to else None,
        )

    def _work(
        self,
        to: str,
        scale: tuple[float, float] | None,
        asked: Explanation,
        groups: Mapping[str, Sequence[str]],
        party: mpc.Party,
        gate: Gate,
    ) -> PredictOutcome:
        from xgb.data.columns import Columns
        from xgb.data.labels import read_base_margin
        from xgb.files import storage
        from xgb.files.export import write_table
        from xgb.intake.alignment import align, check_drift, check_matching, load, suspected_keys
        from xgb.learners import learner_of
        from xgb.learning.explaining import Explaining
        from xgb.learning.scoring import score, shortened

        part = storage.load_own(self.model, party)
        model, record, scaling = part.model, part.record, part.model.scaling
        check_matching(self, record)
        learner, explaining = learner_of(model.shape.parameters), None
        if asked:
            explaining = Explaining(
                party, gate, learner, shortened(model, self.rounds), to, groups, self._by_column
            )
        table = load(party, self)
        features = [table.require(each.name) if each.used else each.name for each in model.schema.columns]
        margin = (self.base_margin or record.base_margin) if scaling else None
        known = [*features, *record.roles, *record.dropped, *filter(None, [margin])]
        aligned = align(party, gate, table, self.ids, suspected_keys(self, table, known), scoring=True)
        offsets = None if margin is None else read_base_margin(aligned.table, margin)
        columns = Columns.read(aligned.table, model.schema).held()
        stability = check_drift(party, part, table, columns, self.allow_drift)

        party.report(("step", "scoring", 0, columns.rows))
        scores = score(party, gate, learner, model, columns, to, offsets, self.rounds, aligned.places)
        party.report(("step", "scoring", columns.rows, columns.rows))
        shown = scores.margins if scores else None
        explained = explaining.explain(columns, asked, offsets, shown) if explaining else None
        positive = scaling.classes[-1] if scaling and model.shape.objective.most_classes == 2 else None
        outcome = PredictOutcome(to, table.rows, columns.rows, stability, positive)
        if scores is None:
            return outcome
        margins, predictions = (
            _spread(each, aligned.common, table.rows) for each in (scores.margins, scores.predictions)
        )
        ids = {name: text.to_list() for name, text in aligned.ids.text.items()} if aligned.ids else {}
        outcome = replace(outcome, ids=ids, classes=scores.classes, margins=margins, predictions=predictions)
        if scale:
            outcome = replace(outcome, points=scale[0] + scale[1] * margins[:, 0])
        if explained:
            outcome = _with_explanation(outcome, explained, aligned.common)
        if self.out is not None:
            write_table(self._sheet(outcome, margins if self.margins else predictions), self.out)
        return outcome

    def _sheet(self, outcome: PredictOutcome, values: np.ndarray) -> Any:
        import polars as pl

        if outcome.points is not None:
            columns = {"points": pl.Series(outcome.points, nan_to_null=True)}
        elif values.size == len(values):
            columns = {"prediction": pl.Series(values.ravel(), nan_to_null=True)}
        else:
            best = pl.Series(values.argmax(axis=1)).set(pl.Series(np.isnan(values[:, 0])), None)
            columns = {"prediction": pl.Series(outcome.classes).gather(best)}
            for name, column in zip(outcome.classes, values.T, strict=True):
                columns[f"{'margin' if self.margins else 'p'}_{name}"] = pl.Series(column, nan_to_null=True)
        for k in range(self.reasons or 0):
            columns[f"reason_{k + 1}"] = pl.Series(
                [row[k] if k < len(row) else None for row in outcome.reasons], dtype=pl.String
            )
        ends = [f"_{name}" for name in outcome.classes] if values.size > len(values) else [""]
        names = distinct(f"contribution_{name}{end}" for name in outcome.contributions for end in ends)
        parts = (part for each in outcome.contributions.values() for part in each.reshape(len(values), -1).T)
        columns |= {name: pl.Series(part, nan_to_null=True) for name, part in zip(names, parts, strict=True)}
        ids = {"id_" * (name in columns) + name: pl.Series(text) for name, text in outcome.ids.items()}
        return pl.DataFrame(ids | columns)


def _with_explanation(outcome: PredictOutcome, explained: Explained, common: np.ndarray | slice) -> PredictOutcome:
    contributions, reasons = {}, []
    if explained.contributions is not None:
        values = _spread(explained.contributions, common, outcome.rows).transpose(2, 0, 1)
        contributions = dict(
            zip([*explained.owners, BIAS], values[..., 0] if values.shape[2] == 1 else values, strict=True)
        )
    if explained.reasons is not None:
        found = dict(zip(np.arange(outcome.rows)[common].tolist(), explained.reasons, strict=True))
        reasons = [found.get(row, []) for row in range(outcome.rows)]
    return replace(outcome, contributions=contributions, reasons=reasons, owners=explained.owners)


def _spread(values: np.ndarray, common: np.ndarray | slice, rows: int) -> np.ndarray:
    """The matched rows' values, back in their places in the whole table."""
    whole = np.full((rows, *values.shape[1:]), np.nan)
    whole[common] = values
    return whole
