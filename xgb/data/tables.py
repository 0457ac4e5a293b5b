"""A party's table, from a file or from memory: named columns of cells that are not yet interpreted."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb import limits
from xgb.data import cells, formats, frames, parquet
from xgb.data.formulas import unguarded
from xgb.data.read_options import ReadOptions
from xgb.data.schema import VERSION
from xgb.data.sheets import Sheet
from xgb.data.values import BLANK_ROW
from xgb.text import listing, nearest

# Reading one column of a Parquet file takes time for each of the others, so a small, wide file is read whole.
_WIDE, _FEW_CELLS = 100, 1 << 24


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows of a file or data frame. Parquet stays on disk until a column is asked for."""

    source: str  # what messages call it
    options: ReadOptions
    frame: pl.DataFrame | pl.LazyFrame
    types: dict[str, pl.DataType]  # by column name, in the file's order
    selection: range | np.ndarray  # the rows of `frame` that this table has, or BLANK_ROW
    unnamed: tuple[str, ...] = ()  # the names given to columns that have none
    lines: np.ndarray | None = None  # for each row of `frame`, its line in the file
    separator: str = ""
    decimal: str | None = None  # the mark that the file's numbers show, if they show one
    notes: list[str] = field(default_factory=list)  # what was skipped or chosen, to print
    faults: dict[str, str] = field(default_factory=dict)  # the error for each column that cannot be read
    verbatim: dict[str, pl.Series] = field(default_factory=dict)  # as version 1 read them: guarded and rounded
    version: int = VERSION

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.types)

    @property
    def rows(self) -> int:
        return len(self.selection)

    @property
    def absent(self) -> np.ndarray | None:
        """Flags for the rows that are blank since this party lacks them, if there are any."""
        return (
            flags
            if isinstance(rows := self.selection, np.ndarray) and (flags := rows == BLANK_ROW).any()
            else None
        )

    @property
    def mark(self) -> str | None:
        """The decimal mark that the user gave, or else that the file shows."""
        return self.options.decimal or self.decimal

    def find(self, name: str) -> str | None:
        """The table's own spelling of a name. Case and word gaps count only where columns differ by them."""
        if (name := _name(name)) in self.types:
            return name
        alike = [each for each in self.types if _loosely(each) == _loosely(name)]
        if not alike and name.startswith("'"):  # a model of version 1 keeps the guard in a column's name
            alike = [each for each in unguarded(pl.Series([name])) if each in self.types]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        """`find`, for a column that must be there."""
        if (found := self.find(name)) is None:
            hint = f"; the nearest is {meant!r}" if (meant := nearest(str(name), self.names)) else ""
            raise InputError(f"{self.source} has no column {name!r}{hint}; it has {listing(self.names, 20)}")
        return found

    def cells(self, name: str) -> pl.Series:
        """One column. Of a Parquet file, only the span that holds this table's rows is read."""
        name, rows = self.require(name), self.selection
        if name in self.faults:
            raise InputError(self.faults[name])
        if (absent := self.absent) is not None:
            places = pl.Series(np.cumsum(~absent) - 1).set(pl.Series(absent), None)
            return self.take(~absent).cells(name).gather(places)
        if not len(rows):
            return pl.Series(name, dtype=self.types[name])
        first, last = (rows[0], rows[-1]) if isinstance(rows, range) else (int(rows.min()), int(rows.max()))
        if self.version == 1 and name in self.verbatim:
            span = self.verbatim[name][first : last + 1].alias(name)
        elif isinstance(self.frame, pl.DataFrame):
            span = self.frame[name][first : last + 1]
        else:
            with _reading(f"{self.source}, column {name!r}"):
                span = self.frame.select(pl.selectors.by_name(name)).slice(first, last + 1 - first).collect()[name]
        try:
            return parquet.plain(
                span if isinstance(rows, range) else span.gather(rows - first), self.options.encoding
            )
        except UnicodeError, LookupError:
            raise InputError(
                f"{self.source}, column {name!r} holds bytes that are not {self.options.encoding} text; "
                "name their encoding with --encoding, or drop it"
            ) from None

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> Table:
        """These rows, in this order. Messages still give the lines of the file."""
        chosen = self.selection
        if isinstance(rows, slice) and rows.step in (None, 1):
            return replace(self, selection=chosen[rows])
        if isinstance(chosen, range):
            chosen = np.arange(chosen.start, chosen.stop)
        return replace(self, selection=chosen[rows])

    def spread(self, rows: np.ndarray) -> Table:
        """`take`, with blanks for each BLANK_ROW."""
        return replace(self, selection=np.where(rows == BLANK_ROW, BLANK_ROW, self.take(rows).selection))

    def read_as(self, version: int, missing: tuple[str, ...]) -> Table:
        """The same table, under a model's rules and with its words for a missing value."""
        return replace(
            self, version=version, options=replace(self.options, missing=(*self.options.missing, *missing))
        )

    def place(self, row: int) -> str:
        """Where a user finds a row: "line 7", or "row 6" where there are no lines. Both count from 1."""
        index = self.selection[row]
        return f"row {index + 1}" if self.lines is None else f"line {self.lines[index]}"

    def error(self, name: str, row: int, problem: str) -> InputError:
        """An error about one cell."""
        return InputError(f"{self.source}, {self.place(row)}, column {name!r}: {problem}")


def read_table(data: Any, options: ReadOptions | None = None, source: str | None = None, head: int = 0) -> Table:
    """Read a path, a pandas or Polars frame, a mapping of names to columns, or a 2-D array, dense or sparse.

    An array's columns are named f0, f1 and so on, as in XGBoost. `source` is what messages call the table.
    With `head`, only the whole lines in so many bytes of a file are read, and any but plain text is refused.
    """
    if isinstance(data, Table):
        return data
    options = options or ReadOptions()
    is_path = isinstance(data, str | os.PathLike)
    source = source or (os.fspath(data) if is_path else "the data")
    source = source if source.isprintable() else repr(source)
    with _reading(source):
        if is_path:
            return _from_file(source, formats.read(source, Path(data).expanduser(), options, head), options)
        if isinstance(data, pl.DataFrame | pl.LazyFrame):
            return _table(source, options, data.collect_schema().names(), data)
        return _table(source, options, *frames.read(source, data))


def in_memory(table: Table) -> Table:
    """The table, no longer bound to its file."""
    with _reading(table.source):
        return replace(table, frame=table.frame.lazy().collect())


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read {source}: {cause}") from None


def _from_file(source: str, found: Sheet | pl.DataFrame | pl.LazyFrame, options: ReadOptions) -> Table:
    if not isinstance(found, Sheet):
        return _without_row_numbers(_table(source, options, found.collect_schema().names(), found))
    header = unguarded(pl.Series(found.header, dtype=pl.String)).to_list()
    body = found.body.with_columns(found.exact)
    body = body.with_columns(unguarded(column) for column in body if column.dtype == pl.String)
    table = _table(source, options, header, body)
    names = dict(zip(body.columns, _names(header), strict=True))
    sample = pl.Series(found.body.head(100).select(pl.col(pl.String)).to_numpy().ravel().tolist(), dtype=pl.String)
    table = replace(
        table,
        lines=found.lines,
        separator=found.separator,
        decimal=cells.decimal_mark(sample.filter(sample.str.contains("[.,]")).head(10_000)),
        notes=found.notes,
        faults={names[key]: f"{source}, {fault}" for key, fault in found.faults.items()} | table.faults,
        verbatim={names[column.name]: column for column in found.body},
    )
    return _without_row_numbers(table)


def _without_row_numbers(table: Table) -> Table:
    """Drop the first column if it has no name and only counts the rows, as R and pandas write it."""
    name = table.names[0]
    if (name not in table.unnamed and name != "Unnamed: 0") or name in (*table.options.drop, *table.faults):
        return table
    numbers = cells.text(table.cells(name)).cast(pl.Int64, strict=False)
    if numbers.has_nulls() or not (numbers.diff() == 1).all() or len(table.names) == 1:
        return table
    table.notes.append(f"{name!r} only counts the rows, and is not used as a feature")
    return replace(table, options=replace(table.options, drop=(*table.options.drop, name)))


def _name(name: Any) -> str:
    return unicodedata.normalize("NFC", str(name)).strip()


def _loosely(name: str) -> str:
    return re.sub(r"(?<=\w)[ _-](?=\w)", " ", name.casefold())


def _names(header: list[Any]) -> list[str]:
    return [_name(name) or f"column {index}" for index, name in enumerate(header, 1)]


def _table(source: str, options: ReadOptions, header: list[Any], frame: pl.DataFrame | pl.LazyFrame) -> Table:
    names = _names(header)
    rows = frame.height if isinstance(frame, pl.DataFrame) else frame.select(pl.len()).collect().item()
    if not rows or not names:
        raise InputError(f"{source} has no {'rows' if names else 'columns'}")
    limits.check_size(source, rows, len(names))
    schema = frame.collect_schema()
    keys = dict(zip(names, schema, strict=True))
    frame = frame.select(pl.selectors.by_name(keys.values())).rename({key: name for name, key in keys.items()})
    if len(names) > _WIDE and rows * len(names) <= _FEW_CELLS:
        frame = frame.lazy().collect()
    types = {name: parquet.plain_type(schema[key]) for name, key in keys.items()}
    unnamed = tuple(name for name, given in zip(names, header, strict=True) if not _name(given))
    faults = {
        name: f"{source} has more than one column named {name!r}; give each its own name, or drop them"
        for name, count in Counter(names).items()
        if count > 1
    }
    return Table(source, options, frame, types, range(rows), unnamed, faults=faults)
