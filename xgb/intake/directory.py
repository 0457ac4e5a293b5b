"""A standing partner's table, read as a model reads it, and indexed by id."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np

from mpc.errors import InputError
from xgb.data.coding import Coding
from xgb.data.columns import Columns
from xgb.data.ids import read_ids
from xgb.data.tables import Table
from xgb.files.storage import Part
from xgb.intake.alignment import refuse_drift
from xgb.intake.sources import TableSource
from xgb.text import cause_of, counted

ABSENT, BARRED = -1, -2  # in place of a row: an id that is not there, and one that gets no score by any join
_BLOCK = 1 << 14  # ids that are hashed at a time, so that other threads get their turns
_WATCH_SECONDS = 0.25

type Note = Callable[[str], object]


class Index:
    """Sorted hashes take 16 bytes a row, where a dict would take ten times that."""

    def __init__(self, part: Part, source: TableSource, note: Note, table: Table) -> None:
        columns, ids = Columns.read(table, part.model.schema), read_ids(table, source.ids)
        refuse_drift(part, table, columns, source.allow_drift)
        self._values, self._keys = Coding(part.model.schema, part.model.questions).matrix(columns), ids.keys
        blocks = (ids.keys[first : first + _BLOCK].to_list() for first in range(0, table.rows, _BLOCK))
        hashes = np.concatenate([_hashes(block) for block in blocks])
        self._order = np.argsort(hashes)
        self._hashes = hashes[self._order]
        if repeated := len(np.unique(ids.repeats[1])):
            note(f"{table.source} repeats {counted(repeated, 'id')}, for which there is no online score")

    def rows(self, keys: Sequence[bytes]) -> np.ndarray:
        """Each key's row, or ABSENT, or BARRED if it has several."""
        hashes, rows = _hashes(keys), []
        firsts, ends = (self._hashes.searchsorted(hashes, side).tolist() for side in ("left", "right"))
        for key, first, end in zip(keys, firsts, ends, strict=True):
            found = (row for row in map(int, self._order[first:end]) if self._keys[row] == key)
            row = next(found, ABSENT)
            rows.append(row if next(found, None) is None else BARRED)
        return np.array(rows, np.intp)

    def values(self, rows: np.ndarray) -> np.ndarray:
        """By the model's `Coding`, and blank where there is no row."""
        values = self._values[rows.clip(0)]
        values[rows < 0] = np.nan
        return values


def _hashes(keys: Sequence[bytes]) -> np.ndarray:
    return np.fromiter(map(hash, keys), np.int64, len(keys))


class Directory:
    """Inside its `with` block, `index` follows `table()`. If a new table is unfit, the one before stays."""

    def __init__(self, table: Callable[[], Table], part: Part, source: TableSource, note: Note) -> None:
        self._current, self._table, self._note = table, table(), note
        self._make, self._closed = partial(Index, part, source, note), threading.Event()
        self.index = self._make(self._table)

    def __enter__(self) -> Self:
        threading.Thread(target=self._follow, name="directory", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def _follow(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            if (table := self._current()) is not self._table:
                self._table = table
                try:
                    self.index = self._make(table)
                except (InputError, MemoryError) as error:
                    self._note(f"online scoring goes on with the table as it was: {cause_of(error)}")
