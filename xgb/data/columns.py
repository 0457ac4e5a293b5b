"""A table's feature columns, typed for training or read as training read them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb.data import inference, spellings
from xgb.data.readings import Reading
from xgb.data.schema import KINDS, ColumnType, Schema
from xgb.data.tables import Table
from xgb.data.values import BLANK_ROW, Categories, Column, spread

_KEPT_CELLS = 2**24  # so many of a Parquet file stay in memory once they are typed, which spares a second pass
_SHORT = 10_000  # rows


class Columns(Mapping[str, Column]):
    """Feature columns by name, as `Questions` takes them. Numbers are float32, as in XGBoost, unless `double`.

    Columns of a table in memory are parsed at once. Those of a Parquet file are read when they are
    asked for, and `divisors` has what was chosen for the whole file, so that its shards agree. In a join,
    `absent` flags the rows that this party lacks, which are blank.
    """

    def __init__(
        self,
        schema: Schema,
        rows: int,
        parsed: dict[str, Column],
        table: Table | None,
        divisors: Mapping[str, float] | None = None,
        absent: np.ndarray | None = None,
    ) -> None:
        self.schema, self.rows, self._parsed, self._table = schema, rows, parsed, table
        self._divisors, self._absent = divisors or {}, absent
        self._types = {each.name: each for each in schema.columns}

    @classmethod
    def infer(
        cls, table: Table, exclude: Iterable[str] = (), keep_table: bool = False, double: bool = False
    ) -> Columns:
        """Type the columns for training. `exclude` names the label, the ids and the like."""
        left_out = {table.require(name) for name in (*exclude, *table.options.drop)}
        declared = {table.require(name) for name in table.options.categorical}
        lazy = isinstance(table.frame, pl.LazyFrame)
        types, parsed = [], {}
        for name in (name for name in table.names if name not in left_out):
            if name in table.unnamed:
                raise InputError(
                    f"{table.source}: {name} has no name; name it, pass --drop '{name}', "
                    "or give the header's line with --header-line"
                )
            found, column = inference.infer(table, name, name in declared, double)
            types.append(found)
            if not lazy or table.rows * len(table.types) <= _KEPT_CELLS:
                parsed[name] = column
        schema = Schema(tuple(types), table.options.missing)
        return cls(schema, table.rows, parsed, table if lazy or keep_table else None, absent=table.absent)

    @classmethod
    def read(cls, table: Table, schema: Schema) -> Columns:
        """Read the columns that training used, by name. Others are ignored."""
        used = [each for each in schema.columns if each.used]
        require_each(table, [each.name for each in used])
        table = table.read_as(schema.version, schema.missing)
        if isinstance(table.frame, pl.LazyFrame):
            return cls(schema, table.rows, {}, table, spellings.divisors(table, used), table.absent)
        parsed = {each.name: spellings.read(table, each) for each in schema.columns}
        return cls(schema, table.rows, parsed, None, absent=table.absent)

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> Columns:
        """These rows, in this order. Those of a Parquet file are still unread."""
        rows = slice(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
        if self._table is not None:
            table = self._table.take(rows)
            return Columns(self.schema, table.rows, {}, table, self._divisors)
        chosen = rows if isinstance(rows, slice) else np.arange(self.rows)[rows]
        count = len(range(self.rows)[chosen] if isinstance(chosen, slice) else chosen)
        return Columns(self.schema, count, {name: each[chosen] for name, each in self._parsed.items()}, None)

    def spread(self, rows: np.ndarray) -> Columns:
        """`take`, with blanks for each BLANK_ROW."""
        table = None if self._table is None else self._table.spread(rows)
        parsed = {name: spread(each, rows) for name, each in self._parsed.items()}
        return Columns(self.schema, len(rows), parsed, table, self._divisors, rows == BLANK_ROW)

    def own(self) -> Columns:
        """Without the rows that a join left blank."""
        return self if self._absent is None else self.take(np.flatnonzero(~self._absent))

    def held(self) -> Columns:
        """The columns of a short table, read once and for all: a wide Parquet file is slow to go through."""
        return (
            Columns(self.schema, self.rows, dict(self), None, absent=self._absent) if self.rows <= _SHORT else self
        )

    def unrounded(self, name: str) -> np.ndarray:
        """A used column of numbers, as float64. Without `keep_table`, that may be no finer than float32."""
        if self._table is None:
            return np.asarray(self[name], np.float64)
        return spellings.unrounded(Reading(self._table, name), self._types[name], self._divisors.get(name, 1))

    def describe(self) -> list[str]:
        """One printable line for each column, saying how it was read."""
        return [_describe(each, self._parsed.get(each.name)) for each in self.schema.columns]

    def __getitem__(self, name: str) -> Column:
        if self._table is None or name in self._parsed:
            return self._parsed[name]
        return spellings.read(self._table, self._types[name], self._divisors.get(name, 1))

    def __contains__(self, name: object) -> bool:
        return name in self._types

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)


def require_each(table: Table, names: Sequence[str]) -> list[str]:
    """The table's own spellings, where `a` may not stand for both `a` and `A`."""
    found = {name: table.require(name) for name in names}
    counts = Counter(found.values())
    for name, own in found.items():
        if name not in table.types and counts[own] > 1:
            raise InputError(f"{table.source} has no column {name!r}")
    return [found[name] for name in names]


def _describe(column: ColumnType, values: Column | None) -> str:
    details = [KINDS[column.kind]]
    if column.unit:
        details.append("per cent" if column.unit == "%" else f"in {column.unit}")
    if column.decimal == ",":
        details.append("decimal comma")
    if column.day_first is not None:
        details.append("day first" if column.day_first else "month first")
    if column.short_years and column.first_year is not None:
        details.append(f"two-digit years from {column.first_year} to {column.first_year + 99}")
    if values is not None and column.used:
        if isinstance(values, Categories):
            details[0] = f"{len(values.names):,} {details[0]}"
        blank = values.codes < 0 if isinstance(values, Categories) else np.isnan(values)
        if blank.any():
            details.append(f"{np.count_nonzero(blank):,} missing")
    return f"{column.name if column.name.isprintable() else repr(column.name)}: {', '.join(details)}"
