"""A table's feature columns, and the schema that makes prediction read them as training did."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb.data.readings import Reading
from xgb.data.tables import Table
from xgb.data.values import Categories, Column, single

_VERSION = 1
_KINDS = {
    "number": "numbers",
    "date": "dates or times, in days",
    "text": "categories",
    "category": "categories, as declared",
    "empty": "no values, so not used",
}


@dataclass(frozen=True)
class ColumnType:
    """How one column was read. The mark and the order settle a later file that is ambiguous."""

    name: str
    kind: str
    decimal: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class Schema:
    """The types of a party's feature columns, in the order of its training file."""

    columns: tuple[ColumnType, ...]
    missing: tuple[str, ...] = ()  # the user's own words for a missing value

    def to_json(self) -> dict[str, Any]:
        """Plain values, for `json.dumps`."""
        return {
            "version": _VERSION,
            "columns": list(map(asdict, self.columns)),
            "missing": list(self.missing),
        }

    @classmethod
    def from_json(cls, stored: Any) -> "Schema":
        """The inverse of `to_json`."""
        match stored:
            case {"version": version, "columns": list(columns), "missing": list(missing)}:
                if version == _VERSION and all(isinstance(word, str) for word in missing):
                    return cls(tuple(map(_stored_type, columns)), tuple(missing))
        raise InputError("the model's column types are damaged, or come from another version")


def _stored_type(entry: Any) -> ColumnType:
    match entry:
        case {
            "name": str(name),
            "kind": str(kind),
            "decimal": "." | "," | None as decimal,
            "day_first": bool() | None as day_first,
        } if kind in _KINDS:
            return ColumnType(name, kind, decimal, day_first)
    raise InputError("the model's column types are damaged")


class Columns(Mapping[str, Column]):
    """Feature columns by name, as `Questions` takes them. Numbers are float32, as in XGBoost.

    Columns of a table in memory are parsed at once, so that a fault shows before training starts.
    Those of a Parquet file are read each time that they are asked for.
    """

    def __init__(self, schema: Schema, rows: int, parsed: dict[str, Column], table: Table | None) -> None:
        self.schema, self.rows, self._parsed, self._table = schema, rows, parsed, table
        self._types = {each.name: each for each in schema.columns}

    @classmethod
    def infer(cls, table: Table, exclude: Iterable[str] = ()) -> "Columns":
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
            if lazy and table.types[name].is_numeric() and name not in declared:
                types.append(ColumnType(name, "number"))
                continue
            found, column = _infer(Reading(table, name), name in declared)
            types.append(found)
            if not lazy:
                parsed[name] = column
        return cls(Schema(tuple(types), table.options.missing), table.rows, parsed, table if lazy else None)

    @classmethod
    def read(cls, table: Table, schema: Schema) -> "Columns":
        """Read the columns that training used, by name. Others are ignored."""
        found = Counter(table.require(each.name) for each in schema.columns)
        for each in schema.columns:
            if each.name not in table.types and found[table.require(each.name)] > 1:  # `a` for both `a` and `A`
                raise InputError(f"{table.source} has no column {each.name!r}")
        table = table.with_missing(schema.missing)
        if isinstance(table.frame, pl.LazyFrame):
            return cls(schema, table.rows, {}, table)
        return cls(schema, table.rows, {each.name: _read(table, each) for each in schema.columns}, None)

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> "Columns":
        """These rows, in this order."""
        if self._table is not None:
            table = self._table.take(rows)
            return Columns(self.schema, table.rows, {}, table)
        chosen = rows if isinstance(rows, slice) else np.arange(self.rows)[rows]
        count = len(range(self.rows)[chosen] if isinstance(chosen, slice) else chosen)
        return Columns(self.schema, count, {name: each[chosen] for name, each in self._parsed.items()}, None)

    def describe(self) -> list[str]:
        """One printable line for each column, saying how it was read."""
        return [_describe(each, self._parsed.get(each.name)) for each in self.schema.columns]

    def __getitem__(self, name: str) -> Column:
        return self._parsed[name] if self._table is None else _read(self._table, self._types[name])

    def __contains__(self, name: object) -> bool:
        return name in self._types

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)


def _infer(reading: Reading, declared: bool) -> tuple[ColumnType, Column]:
    name, dtype = reading.name, reading.cells.dtype
    if declared or dtype in (pl.Categorical, pl.Enum):
        return ColumnType(name, "category"), reading.categories(exact=True)
    if not dtype.is_temporal():
        values, decimal = reading.numbers(guess=True)
        if values is not None and not np.isnan(values).all():
            return ColumnType(name, "number", decimal=decimal), single(values)
    values, day_first = reading.dates(guess=True)
    if values is not None:
        return ColumnType(name, "date", day_first=day_first), single(values)
    categories = reading.categories(exact=False)
    if categories.names:
        return ColumnType(name, "text"), categories
    return ColumnType(name, "empty"), np.full(len(categories), np.nan, np.float32)


def _read(table: Table, column: ColumnType) -> Column:
    if column.kind == "empty":
        return np.full(table.rows, np.nan, np.float32)
    reading = Reading(table, column.name)
    if column.kind in ("text", "category"):
        return reading.categories(exact=column.kind == "category")
    values = reading.dates(column.day_first)[0] if column.kind == "date" else reading.numbers(column.decimal)[0]
    assert values is not None
    return single(values)


def _describe(column: ColumnType, values: Column | None) -> str:
    details = [_KINDS[column.kind]]
    if column.decimal == ",":
        details.append("decimal comma")
    if column.day_first is not None:
        details.append("day first" if column.day_first else "month first")
    if values is not None and column.kind != "empty":
        if isinstance(values, Categories):
            details[0] = f"{len(values.names):,} {details[0]}"
        blank = values.codes < 0 if isinstance(values, Categories) else np.isnan(values)
        if blank.any():
            details.append(f"{np.count_nonzero(blank):,} missing")
    return f"{column.name if column.name.isprintable() else repr(column.name)}: {', '.join(details)}"
