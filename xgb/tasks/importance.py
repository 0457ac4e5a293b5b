"""Disclosing feature importance."""

from dataclasses import dataclass

import mpc
from xgb.disclosures import EVERYONE, IMPORTANCE
from xgb.files.envelope import Stored, unseal
from xgb.gate import Gate
from xgb.run.task import JOB, Job, Outcome, Request, Served, Task

KINDS = ("weight", "gain", "cover", "total_gain", "total_cover")


@dataclass(frozen=True, eq=False, repr=False)
class ImportanceOutcome(Outcome):
    """For each of this party's features, its figures: for trees, one of each of the `KINDS`."""

    importances: dict[str, dict[str, float]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importance(Request[ImportanceOutcome]):
    """Learn the importance of this party's own features, as the others do of theirs."""

    name = "importance"
    served = Served(JOB)

    model: Stored

    def task(self, job: Job, party: str) -> Task[ImportanceOutcome]:
        return Task(self._work, {}, {IMPORTANCE: (EVERYONE,)}, unseal(self.model, party))

    def _work(self, party: mpc.Party, gate: Gate) -> ImportanceOutcome:
        from xgb.files import storage
        from xgb.learners import learner_of

        model = storage.load_own(self.model, party).model
        with party.links.phase("importance"):
            return ImportanceOutcome(
                learner_of(model.shape.parameters).importance(party, gate.open(IMPORTANCE), model)
            )
