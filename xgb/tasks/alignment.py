"""Reading a party's table, and lining its rows up with the others': by position, or by id."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import polars as pl

from mpc.errors import InputError
from mpc.party import Party
from protocols.psi import intersect
from xgb.data.ids import Ids, likely_ids, read_ids
from xgb.data.tables import Table, read_table
from xgb.files.export import write_csv
from xgb.files.output import check_writable
from xgb.jobs import PsiOutcome, PsiRequest, Source
from xgb.learning.agreement import agree
from xgb.tasks.accounts import disclosed_by_psi, usage


@dataclass(frozen=True, eq=False, repr=False)
class Aligned:
    """`table` has the rows that all parties have, in one order. They are the rows `common` of the whole table."""

    table: Table
    common: np.ndarray | slice
    ids: Ids | None = None


def load(party: Party, source: Source, what: str = "data") -> Table:
    is_path = isinstance(source.data, str | os.PathLike)
    party.report(("step", "reading", 0, 1))
    table = read_table(source.data, source.options, None if is_path else f"{party.name}'s {what}")
    party.report(("step", "reading", 1, 1))
    for note in table.notes:
        party.report(("note", f"{table.source}: {note}"))
    return table


def suspected_ids(source: Source, table: Table, exclude: Iterable[str], known: Iterable[str] = ()) -> list[str]:
    """The columns that look like ids, or are `known` to be, though the rows are to go by position."""
    if source.ids or not source.check_ids:
        return []
    dropped = {table.find(name) for name in table.options.drop}
    present = [found for name in known if (found := table.find(name)) and found not in dropped]
    return present or likely_ids(table, exclude)


def align(party: Party, table: Table, id_columns: Sequence[str], suspects: Sequence[str] = ()) -> Aligned:
    """Line up the rows. The parties tell each other their row counts, and whether they have `suspects`."""
    ids = read_ids(table, id_columns) if id_columns else None
    terms = {"the number of id columns": len(id_columns)}
    facts = agree(party, terms, rows=table.rows, suspects=int(bool(suspects)))
    if ids is None:
        _check_positions(party, table, suspects, facts)
        return Aligned(table, slice(None))
    with party.links.phase("psi"):
        common = intersect(party, ids.keys)
    if not len(common):
        example = ", ".join(repr(values[0][:40]) for values in ids.text.values())
        raise InputError(
            f"the parties have no id in common; ids are compared as text, so check that their formats agree: "
            f"leading zeros, letter case, prefixes, a final .0 (the first in {table.source} is {example})"
        )
    party.report(("note", f"{table.source}: {len(common):,} of {table.rows:,} ids are common to all parties"))
    return Aligned(table.take(common), common, ids)


def _check_positions(party: Party, table: Table, suspects: Sequence[str], facts: dict[str, dict]) -> None:
    others = [name for name in party.others if facts[name]["suspects"]]
    if suspects and others:
        raise InputError(
            f"column {suspects[0]!r} of {table.source} looks like an id, and {others[0]} has such a column too; "
            f"pass --id {suspects[0]!r} to match rows by it, or --drop {suspects[0]!r} if the rows are in order"
        )
    if len(others) > 1:
        raise InputError(f"{' and '.join(others)} seem to have id columns; pass --id to match rows by them")
    for name in party.others:
        if facts[name]["rows"] != table.rows:
            raise InputError(
                f"{table.source} has {table.rows:,} rows, and {name} has {facts[name]['rows']:,}; "
                "rows are matched by position unless --id names a column to match them by"
            )


def psi(party: Party, request: PsiRequest) -> PsiOutcome:
    """Find the ids that all parties have."""
    began, source = perf_counter(), request.source
    if not source.ids:
        raise InputError("matching needs an id column: pass --id")
    if request.out is not None:
        check_writable(request.out, [source.data])
    table = load(party, source)
    aligned = align(party, table, source.ids)
    assert aligned.ids is not None
    assert isinstance(aligned.common, np.ndarray)
    if request.out is not None:
        write_csv(pl.DataFrame(aligned.ids.text)[aligned.common], request.out)
    return PsiOutcome(usage(party, began), (disclosed_by_psi(party),), table.rows, aligned.common)
