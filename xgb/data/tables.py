"""A party's table, from a file or from memory: named columns of cells that are not yet interpreted."""

import difflib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb import limits
from xgb.data import cells, sheets
from xgb.data.read_options import ReadOptions

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".parq", ".pq")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows of a file or data frame. Parquet stays on disk until a column is asked for."""

    source: str  # what messages call it
    options: ReadOptions
    frame: pl.DataFrame | pl.LazyFrame
    types: dict[str, pl.DataType]  # by column name, in the file's order
    selection: range | np.ndarray  # the rows of `frame` that this table has
    unnamed: tuple[str, ...] = ()  # the names given to columns that have none
    lines: np.ndarray | None = None  # for each row of `frame`, its line in the file
    separator: str = ""
    decimal: str | None = None  # the mark that the file's numbers show, if they show one
    notes: list[str] = field(default_factory=list)  # what was skipped or chosen, to print

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.types)

    @property
    def rows(self) -> int:
        return len(self.selection)

    def find(self, name: str) -> str | None:
        """The table's own spelling of a name. Case and word gaps count only where columns differ by them."""
        if (name := _name(name)) in self.types:
            return name
        alike = [each for each in self.types if _loosely(each) == _loosely(name)]
        return alike[0] if len(alike) == 1 else None

    def nearest(self, name: str) -> str | None:
        """The column that a misspelt name may have meant."""
        return next(iter(difflib.get_close_matches(str(name), self.names, n=1)), None)

    def require(self, name: str) -> str:
        """`find`, for a column that must be there."""
        if (found := self.find(name)) is None:
            hint = f"; the nearest is {nearest!r}" if (nearest := self.nearest(name)) else ""
            raise InputError(f"{self.source} has no column {name!r}{hint}")
        return found

    def cells(self, name: str) -> pl.Series:
        """One column. Of a Parquet file, only the span that holds this table's rows is read."""
        name, rows = self.require(name), self.selection
        if not len(rows):
            return pl.Series(name, dtype=self.types[name])
        first, last = (rows[0], rows[-1]) if isinstance(rows, range) else (int(rows.min()), int(rows.max()))
        if isinstance(self.frame, pl.DataFrame):
            span = self.frame[name][first : last + 1]
        else:
            with _reading(self.source):
                span = self.frame.select(pl.selectors.by_name(name)).slice(first, last + 1 - first).collect()[name]
        return span if isinstance(rows, range) else span.gather(rows - first)

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> "Table":
        """These rows, in this order. Messages still give the lines of the file."""
        chosen = self.selection
        if isinstance(rows, slice) and rows.step in (None, 1):
            return replace(self, selection=chosen[rows])
        if isinstance(chosen, range):
            chosen = np.arange(chosen.start, chosen.stop)
        return replace(self, selection=chosen[rows])

    def with_missing(self, words: tuple[str, ...]) -> "Table":
        """The same table, with more words that stand for a missing value."""
        return replace(self, options=replace(self.options, missing=(*self.options.missing, *words)))

    def place(self, row: int) -> str:
        """Where a user finds a row: "line 7", or "row 6" where there are no lines. Both count from 1."""
        index = self.selection[row]
        return f"row {index + 1}" if self.lines is None else f"line {self.lines[index]}"

    def error(self, name: str, row: int, problem: str) -> InputError:
        """An error about one cell."""
        return InputError(f"{self.source}, {self.place(row)}, column {name!r}: {problem}")


def read_table(data: Any, options: ReadOptions | None = None, source: str | None = None) -> Table:
    """Read a path, a pandas or Polars frame, a mapping of names to columns, or a 2-D array.

    An array's columns are named f0, f1 and so on, as in XGBoost. `source` is what messages call the table.
    """
    options = options or ReadOptions()
    is_path = isinstance(data, str | os.PathLike)
    source = source or (os.fspath(data) if is_path else "the data")
    source = source if source.isprintable() else repr(source)
    with _reading(source):
        if is_path:
            return _from_path(source, Path(data).expanduser(), options)
        if isinstance(data, pl.DataFrame | pl.LazyFrame):
            return _table(source, options, data.collect_schema().names(), data)
        return _from_memory(source, data, options)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read {source}: {cause}") from None


def _from_path(source: str, path: Path, options: ReadOptions) -> Table:
    if path.is_dir() or path.suffix.lower() in _PARQUET:
        path.stat()
        if path.is_dir() and not any(each.is_file() for each in path.rglob("[!._]*")):
            raise InputError(f"{source} is a folder with no Parquet files")
        # Spark and Hive leave markers and checksums beside the parts.
        frame = pl.scan_parquet(
            path.absolute(), glob=False, hidden_file_prefix=[".", "_"] if path.is_dir() else None
        )
        names = [name for name in frame.collect_schema() if not name.startswith("__index_level_")]
        return _table(source, options, names, frame.select(pl.selectors.by_name(names)))
    if not (data := path.read_bytes()):
        raise InputError(f"{source} is empty")
    read = sheets.read_workbook if path.suffix.lower() in _WORKBOOKS else sheets.read_text
    sheet = read(source, data, options)
    table = _table(source, options, sheet.header, sheet.body)
    sample = pl.Series(sheet.body.head(100).select(pl.col(pl.String)).to_numpy().ravel().tolist(), dtype=pl.String)
    decimal = cells.decimal_mark(sample.filter(sample.str.contains("[.,]")).head(10_000))
    return replace(table, lines=sheet.lines, separator=sheet.separator, decimal=decimal, notes=sheet.notes)


def _from_memory(source: str, data: Any, options: ReadOptions) -> Table:
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        items = list(data.items())
    else:
        array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if array.ndim != 2:
            raise InputError(f"{source} must be a data frame or a dense array of rows and columns")
        items = [(f"f{index}", column) for index, column in enumerate(array.T)]
    columns = [_series(source, name, values).alias(str(index)) for index, (name, values) in enumerate(items)]
    if len({len(column) for column in columns}) > 1:
        raise InputError(f"the columns of {source} differ in length")
    return _table(source, options, [name for name, _ in items], pl.DataFrame(columns))


def _series(source: str, name: Any, values: Any) -> pl.Series:
    """A column from pandas, NumPy or a list. Polars' own conversion from pandas would need PyArrow."""
    if isinstance(values, pl.Series):
        return values
    dtype = getattr(values, "dtype", None)
    if hasattr(values, "isna") and not (isinstance(dtype, np.dtype) and dtype.kind != "O"):
        if str(dtype) == "category":
            names = cells.text(_series(source, name, values.dtype.categories)).cast(pl.Categorical)
            return names.append(pl.Series([None], dtype=names.dtype)).gather(np.asarray(values.array.codes, int))
        values = values.to_numpy(dtype=object, na_value=None)
    array = np.asarray(values, dtype=None if dtype is not None else object)
    if array.ndim != 1 or array.dtype.kind not in "biufMmOUT":
        raise InputError(f"{source}, column {name!r} must hold one number, date or text in each row")
    if array.dtype.kind in "Mm":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))
    items = array.tolist()
    kinds = set(map(type, items)) - {type(None)}
    if any(issubclass(kind, list | tuple | dict | set | bytes | np.ndarray) for kind in kinds):
        return pl.Series(items, dtype=pl.Object)
    if kinds in ({float}, {str}):
        return pl.Series(items, dtype=pl.Float64 if float in kinds else pl.String)
    return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)


def _name(name: Any) -> str:
    return unicodedata.normalize("NFC", str(name)).strip()


def _loosely(name: str) -> str:
    return re.sub(r"(?<=\w)[ _-](?=\w)", " ", name.casefold())


def _table(source: str, options: ReadOptions, header: list[Any], frame: pl.DataFrame | pl.LazyFrame) -> Table:
    given = [_name(name) for name in header]
    names = [name or f"column {index}" for index, name in enumerate(given, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has more than one column named {repeated[0]!r}; give each its own name")
    rows = frame.height if isinstance(frame, pl.DataFrame) else frame.select(pl.len()).collect().item()
    if not rows or not names:
        raise InputError(f"{source} has no {'rows' if names else 'columns'}")
    limits.check_size(source, rows, len(names))
    schema = frame.collect_schema()
    frame = frame.rename(dict(zip(schema, names, strict=True)))
    unnamed = tuple(name for name, own in zip(names, given, strict=True) if not own)
    return Table(source, options, frame, dict(zip(names, schema.dtypes(), strict=True)), range(rows), unnamed)
