"""Private set intersection, as a task of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

import mpc
from mpc.errors import InputError
from xgb.agreement import agree
from xgb.disclosures import COMMON_IDS
from xgb.gate import Gate
from xgb.intake.sources import TableSource
from xgb.run.task import JOB, Job, Outcome, Request, Served, Task, table_terms


@dataclass(frozen=True, eq=False, repr=False)
class PsiOutcome(Outcome):
    """`common` has the positions in this party's table of the ids that all have, in an order that all share."""

    rows: int
    common: np.ndarray


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Psi(Request[PsiOutcome], TableSource):
    """Find the ids that all parties have, and write them to `out` if that is given. No dealer takes part.

    With `many_to_one`, a common id may repeat, and counts once.
    """

    name, uses_dealer = "psi", False
    served = Served(JOB)

    out: Path | None = None

    @classmethod
    def side_by_side(cls, requests: Mapping[str, Self]) -> Mapping[str, Self]:
        """Of several that name one file, the first writes it."""
        writers = {each.out: name for name, each in reversed(list(requests.items()))}
        return {
            name: each if writers[each.out] == name else replace(each, out=None) for name, each in requests.items()
        }

    def task(self, job: Job, party: str) -> Task[PsiOutcome]:
        if not self.ids:
            raise InputError("name the id column with --id")
        if self.join not in (None, "inner"):
            raise InputError("psi finds the ids that all parties have, so it takes no other join")
        return Task(self._work, *table_terms(self), out=self.out)

    def _work(self, party: mpc.Party, gate: Gate) -> PsiOutcome:
        import polars as pl

        from xgb.data.ids import read_ids
        from xgb.files.export import write_table
        from xgb.intake.alignment import count_ids, load, none_in_common
        from xgb.intake.joins import common_rows

        ids = read_ids(load(party, self), self.ids)
        size = count_ids(party, gate, ids)[party.name]
        with party.links.phase("psi"):
            advice = "; to count each once, pass --many-to-one"
            common = common_rows(party, gate, gate.open(COMMON_IDS), ids, gate.matching.many_to_one, advice)
        party.report(("matched", len(common)))
        agree(party)  # nobody has a result if any refuses its ids
        found = f"{ids.table.source}: {len(common):,} of {size:,} ids are common to all parties"
        party.report(("note", found if len(common) else none_in_common(ids)))
        if self.out is not None:
            write_table(pl.DataFrame(ids.text)[common], self.out)
        return PsiOutcome(ids.table.rows, common)
