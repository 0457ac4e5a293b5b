"""Disclosing a whole model to one party."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import mpc
from mpc.errors import InputError
from xgb.disclosures import MODEL
from xgb.files.envelope import Stored, unseal
from xgb.files.output import atomic
from xgb.gate import Gate
from xgb.run.task import JOB, Job, Outcome, Request, Served, Task


@dataclass(frozen=True, eq=False, repr=False)
class RevealOutcome(Outcome):
    """The recipient `to` alone has `model`: for trees in XGBoost's JSON schema, and otherwise with a `table`."""

    to: str
    model: dict[str, Any] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reveal(Request[RevealOutcome]):
    """Open the whole model to the party `to`, whose outcome has it. It also writes it to `out`, if given.

    A model that is a table is written as CSV or Parquet, unless `out` ends in .json.
    """

    name = "reveal"
    served = Served(JOB, to=str | None)

    model: Stored
    out: Path | None = None
    to: str | None = None  # by default the first whom the job file lists

    def task(self, job: Job, party: str) -> Task[RevealOutcome]:
        if (to := self.to or job.recipient(MODEL)) is None:
            raise InputError("name the party that gets the model with --to")
        out = self.out if party == to else None
        return Task(partial(self._work, to), {"to": to}, {MODEL: (to,)}, unseal(self.model, party), out=out)

    def _work(self, to: str, party: mpc.Party, gate: Gate) -> RevealOutcome:
        from xgb.files import storage
        from xgb.learners import learner_of

        model = storage.load_own(self.model, party).model
        with party.links.phase("revealing"):
            document = learner_of(model.shape.parameters).export(party, gate.open(MODEL, to), model)
        if self.out is not None and document is not None:
            _write(document, self.out)
        return RevealOutcome(to, document)


def _write(document: dict[str, Any], path: Path) -> None:
    if "table" in document and path.suffix.lower() != ".json":
        import polars as pl

        from xgb.files.export import write_table

        return write_table(pl.DataFrame(document["table"], infer_schema_length=None), path)
    with atomic(path) as file:
        file.write(json.dumps(document, ensure_ascii=False).encode())  # XGBoost reads no \u escapes
