"""Trying a job before running it: its links, and the public shape that its tables give."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import mpc
from xgb.agreement import agree
from xgb.gate import Gate
from xgb.intake.sources import TableSource
from xgb.learning.shape import RowCount, Width
from xgb.matching import Matching
from xgb.run.task import JOB, Desk, Job, Outcome, Request, Served, Task, table_terms


@dataclass(frozen=True, eq=False, repr=False)
class CheckOutcome(Outcome):
    """The most rows that could be trained on, and the parties' widths, if they gave tables."""

    rows: int = 0
    widths: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Check(Request[CheckOutcome], TableSource):
    """Unless `data` is None, the parties tell each other their numbers of rows and questions."""

    name, measures_links = "check", True
    served = Served(JOB, has_data=bool)

    label: str | None = None

    @property
    def has_data(self) -> bool:
        return self.data is not None

    @classmethod
    def answering(cls, desk: Desk, **fields: Any) -> Self:
        return cls(**fields) if fields.pop("has_data") else cls(data=None)

    def task(self, job: Job, party: str) -> Task[CheckOutcome]:
        table_terms(self)
        return Task(partial(self._work, job), {"giving --data": self.has_data}, {})

    def _work(self, job: Job, party: mpc.Party, gate: Gate) -> CheckOutcome:
        from xgb.data.columns import Columns
        from xgb.intake.alignment import load
        from xgb.learners import learner_of

        if self.data is None:
            return CheckOutcome()
        table, parameters = load(party, self), job.parameters({}, {})
        counts = agree(party, table.rows, RowCount)
        party.report(("asked", asked := counts[job.label_holder or party.name]))
        columns = Columns.infer(table, filter(None, [*self.ids, self.label]))
        matching = Matching(**job.matching)
        rows = parameters.training_rows(asked if matching.left or matching.many_to_one else min(counts.values()))
        questions = learner_of(parameters).questions(
            columns, parameters.bins(rows), (), job.widths.get(party.name)
        )
        rows = sum(counts.values()) if matching.hide_matches else rows  # the largest union
        return CheckOutcome(rows, tuple(agree(party, questions.width, Width).values()))
