"""Online scoring: the label holder names ids as they come, and its standing partners look them up.

It is one task, which lasts until the label holder ends it. Besides the usual events, each party reports

    ("looked up", model, rows, matched)    a batch; a partner counts the rows that it has itself
    ("drift", model, indices)              the stability index of its own columns in the latest rows
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import mpc
from mpc.errors import InputError, Refusal
from xgb.disclosures import EVERYONE, LOOKUPS, REASONS, SCORES
from xgb.files.envelope import Stored, unseal
from xgb.gate import Gate
from xgb.learning.explanation import GroupSource, read_groups
from xgb.run.task import SCORING, Desk, Job, Outcome, Request, Served, Task

if TYPE_CHECKING:
    from xgb.intake.lookups import Inbox


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Online(Request[Outcome]):
    """The label holder has an `inbox`, and a partner its `desk`. `ids` are a party's id columns."""

    name = "online"
    served = Served(SCORING)

    model: Stored
    ids: tuple[str, ...]
    groups: GroupSource = None  # of this party's own columns, for reasons
    inbox: Inbox | None = None
    desk: Desk | None = None

    @classmethod
    def answering(cls, desk: Desk, **fields: Any) -> Self:
        return cls(desk=desk, ids=desk.source.ids, groups=desk.groups, **fields)

    def task(self, job: Job, party: str) -> Task[Outcome]:
        model = unseal(self.model, party)
        holder = model.header.label_holder
        if (party == holder) != (self.inbox is not None):
            raise InputError(f"only {holder}, who holds the label, can score online")
        if not self.ids:
            raise InputError("online scoring looks rows up by their ids: name the id column with --id")
        needs = {
            LOOKUPS: tuple(name for name in job.parties if name != holder),
            SCORES: (holder,),
            REASONS: (),  # a request may have them if the job file consents
            **dict.fromkeys(model.parameters.traits.scoring, (EVERYONE,)),
        }
        return Task(self._work, {"the number of id columns": len(self.ids)}, needs, model)

    def _work(self, party: mpc.Party, gate: Gate) -> Outcome:
        from xgb.files import storage
        from xgb.intake.directory import Directory
        from xgb.intake.lookups import Answerer, Asker

        part, groups = storage.load_own(self.model, party), read_groups(self.groups)
        if self.desk is not None:
            with Directory(
                self.desk.table, part, self.desk.source, lambda text: party.report(("note", text))
            ) as rows:
                Answerer(party, gate, part, groups).serve(rows, self._check_kept)
        elif self.inbox is not None:
            Asker(party, gate, part, groups).serve(self.inbox)
        return Outcome()

    def _check_kept(self) -> None:
        if isinstance(self.model, Path) and not self.model.exists():
            raise Refusal("it has removed its part of the model")
