"""Reading rows of JSON values as the same cells of a file would be read.

The readers of tables take milliseconds for a row. So plain numbers and ids go past them, and what they made of a
lone cell is remembered.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from xgb.data import spellings
from xgb.data.coding import Coding
from xgb.data.columns import require_each
from xgb.data.drift import FEWEST_ROWS
from xgb.data.ids import plain_key, read_ids
from xgb.data.labels import read_base_margin
from xgb.data.schema import ColumnType
from xgb.data.tables import Table, read_table
from xgb.data.values import LARGEST
from xgb.files.storage import Part
from xgb.intake.alignment import refuse_drift
from xgb.intake.sources import TableSource
from xgb.learning.explanation import Explanation

type Cell = str | int | float | bool | None

_SOURCE = "the request"
_REMEMBERED, _LONGEST = 1 << 14, 200  # cells, and the characters in one
_NUMBERS = int, float
_NOTHING = Explanation()


@dataclass(frozen=True, eq=False, repr=False)
class Query:
    """The label holder's side of one request: its `values` by the model's `Coding`, and their first margins."""

    ids: list[str]  # their keys
    values: np.ndarray
    offsets: np.ndarray
    explanation: Explanation


class QueryReader:
    """A query's meaning depends on no other query. `source` has the id columns and the options, and no data."""

    def __init__(self, part: Part, source: TableSource) -> None:
        model, self.part, self._source = part.model, part, source
        assert model.scaling is not None
        self._scaling, self._schema, self._margin = model.scaling, model.schema, part.record.base_margin
        self._coding, types = Coding(model.schema, model.questions), {t.name: t for t in model.schema.columns}
        features = enumerate(self._coding.features)
        self._used = [(place, types[each.name]) for place, each in features if types[each.name].used]
        self.names = (*source.ids, *(each.name for _, each in self._used), *filter(None, [self._margin]))
        self._required, self._codes = set(self.names), set()
        for word in (*source.options.missing, *model.schema.missing):
            with suppress(ValueError):
                self._codes.add(float(word))
        self._lone = lru_cache(_REMEMBERED, typed=True)(lambda name, cell: self._read(types[name], [cell])[0])

    def read(self, rows: Sequence[Mapping[str, Cell]], explanation: Explanation = _NOTHING) -> Query:
        """Columns that the model does not use are ignored."""
        rows = list(self._renamed(rows))
        values = np.full((len(rows), len(self._coding.features)), np.nan, self._coding.dtype)
        for place, column in self._used:
            values[:, place] = self._values(column, [row[column.name] for row in rows])
        if len(rows) >= FEWEST_ROWS:
            header = self._table({name: [name] for name in self.names})
            refuse_drift(self.part, header, self._coding.columns(values), self._source.allow_drift)
        margins = None
        if (name := self._margin) is not None:
            margins = read_base_margin(self._table({name: _series([row[name] for row in rows])}), name)
        ids = ["".join(self._key(name, row[name], at) for name in self._source.ids) for at, row in enumerate(rows)]
        return Query(ids, values, self._scaling.offsets(len(rows), margins), explanation)

    def _table(self, columns: Mapping[str, Any], source: str = _SOURCE) -> Table:
        return read_table(columns, self._source.options, source)

    def _renamed(self, rows: Sequence[Mapping[str, Cell]]) -> Iterator[Mapping[str, Cell]]:
        """The rows under the model's names for their columns."""
        spelt: dict[tuple[str, ...], list[str]] = {}
        for number, row in enumerate(rows, 1):
            if self._required <= row.keys():
                yield row
                continue
            if (names := tuple(row)) not in spelt:
                header = self._table({name: [name] for name in names}, f"row {number} of {_SOURCE}")
                spelt[names] = [header.cells(name)[0] for name in require_each(header, self.names)]
            yield {name: row[own] for name, own in zip(self.names, spelt[names], strict=True)}

    def _values(self, column: ColumnType, cells: list[Any]) -> Any:
        if column.kind == "number" and column.unit != "%" and all(map(self._is_plain, cells)):
            return [math.nan if cell is None else float(cell) for cell in cells]
        if len(cells) == 1 and len(str(cells[0])) <= _LONGEST:
            return self._lone(column.name, cells[0])
        numbers = [type(cell) in _NUMBERS for cell in cells]
        if column.kind in ("number", "band") and any(numbers):
            # A number in JSON has no decimal mark to mistake, so it is not read along with any text.
            given = [cell if number else None for cell, number in zip(cells, numbers, strict=True)]
            text = [None if number else cell for cell, number in zip(cells, numbers, strict=True)]
            return np.where(numbers, self._read(column, given), self._read(column, text))
        return self._read(column, cells)

    def _is_plain(self, cell: Any) -> bool:
        return cell is None or (type(cell) in _NUMBERS and -LARGEST < cell < LARGEST and cell not in self._codes)

    def _read(self, column: ColumnType, cells: list[Any]) -> np.ndarray:
        series = _series(cells) if column.kind in ("number", "band") else _text(cells)
        table = self._table({column.name: series}).read_as(self._schema.version, self._schema.missing)
        return self._coding.coded(column.name, spellings.read(table, column))

    def _key(self, name: str, cell: Cell, row: int) -> str:
        if type(cell) in (str, int) and (key := plain_key(str(cell))):
            return key
        table = self._table({name: _series([None] * row + [cell])}).take([row])
        return read_ids(table, [name]).keys[0].decode()


def _text(cells: list[Any]) -> pl.Series:
    """As a file would spell them."""
    words = [str(cell).lower() if type(cell) is bool else cell if cell is None else str(cell) for cell in cells]
    return pl.Series(words, dtype=pl.String)


def _series(cells: list[Any]) -> pl.Series:
    """As numbers, if that is what they all are."""
    return _text(cells).cast(pl.Float64 if all(c is None or type(c) in _NUMBERS for c in cells) else pl.String)
