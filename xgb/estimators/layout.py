"""Which party holds which column of X, and cutting X into the parties' tables."""

import numbers
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils import check_array

from mpc.errors import InputError
from mpc.names import check_party_names
from xgb import limits
from xgb.data.read_options import ReadOptions
from xgb.data.tables import read_table
from xgb.text import listing, nearest, quoted

_FILLER = "rows"  # a party that has no column still has rows


class _CellTypeError(InputError, TypeError):
    """scikit-learn expects a TypeError."""


@dataclass(frozen=True, eq=False, repr=False)
class Pooled:
    """All of X. Unless it is `named`, its columns are called f0, f1 and so on, as in XGBoost.

    It is `numbered` if some of a frame's labels are not text. Their names are then the labels as text.
    """

    columns: dict[str, Any]
    named: bool
    rows: int
    numbered: bool = False

    @classmethod
    def of(cls, data: Any) -> Pooled:
        if isinstance(data, pl.LazyFrame):
            data = data.collect()
        if isinstance(data, pl.DataFrame):
            names, columns = data.columns, data.get_columns()
        elif hasattr(data, "columns") and hasattr(data, "items"):
            names, columns = list(data.columns), [column for _, column in data.items()]
        else:
            data = check_array(data, "csc", dtype=None, ensure_all_finite=False, input_name="X")
            names, columns = [], list(data.T) if isinstance(data, np.ndarray) else _filled(data)
        if not columns or not len(columns[0]):
            raise InputError(f"X has no {'rows' if columns else 'columns'}")
        named, numbered = bool(names), not all(isinstance(name, str) for name in names)
        names = list(map(str, names)) or [f"f{index}" for index in range(len(columns))]
        if (twice := _repeated(names)) is not None:
            raise InputError(f"X has more than one column named {twice!r}; give each its own name")
        return cls(dict(zip(names, columns, strict=True)), named, len(columns[0]), numbered)


def _filled(sparse: Any) -> list[pl.Series]:
    """The columns of a sparse matrix, with a missing value wherever no entry is stored."""
    rows, columns = sparse.shape
    limits.check_memory({"the rows or columns of X, whose gaps take room too": 2 * rows * columns * 4})
    return read_table(sparse, source="X").frame.lazy().collect().get_columns()


@dataclass(frozen=True)
class Layout:
    """`names` are all the columns of X in training. The first party in `owned` gets the scores.

    Between machines `owned` has that party alone, and its rows are matched by the columns `ids`.
    """

    names: tuple[str, ...]
    named: bool
    owned: dict[str, tuple[str, ...]]
    numbered: bool = False
    ids: tuple[str, ...] = ()

    @classmethod
    def of_one(cls, pooled: Pooled, party: str, ids: Any) -> Layout:
        names = tuple(pooled.columns)
        ids = () if ids is None else _select(names, pooled.numbered, {"ids": ids})[0]
        features = tuple(name for name in names if name not in ids)
        return cls(names, pooled.named, {party: features}, pooled.numbered, ids)

    @classmethod
    def assign(cls, pooled: Pooled, parties: Mapping[str, Any] | None) -> Layout:
        names = tuple(pooled.columns)
        if parties is None:
            half = (len(names) + 1) // 2
            return cls(names, pooled.named, {"alice": names[:half], "bob": names[half:]}, pooled.numbered)
        if not isinstance(parties, Mapping):
            raise InputError("parties must be a dict from each party's name to its columns")
        check_party_names(list(parties))
        choices = {f"parties[{party!r}]": chosen for party, chosen in parties.items()}
        owned = dict(zip(parties, _select(names, pooled.numbered, choices), strict=True))
        layout = cls(names, pooled.named, owned, pooled.numbered)
        if (twice := _repeated(layout.used)) is not None:
            raise InputError(f"parties names the column {twice!r} more than once")
        used = set(layout.used)
        if unused := [name for name in names if name not in used]:
            warnings.warn(f"no party holds {_listing(unused)}, so the model goes without", stacklevel=4)
        return layout

    @property
    def used(self) -> list[str]:
        return [name for names in self.owned.values() for name in names]

    @property
    def holder(self) -> str:
        return next(iter(self.owned))

    def select(self, chosen: Any, what: str) -> tuple[str, ...]:
        """The columns meant by the argument `what`."""
        return () if chosen is None else _select(self.names, self.numbered, {what: chosen})[0]

    def spare_name(self, name: str) -> str:
        """A name like this one that no column of X has."""
        taken = {each.strip() for each in self.names}
        while name in taken:
            name += "_"
        return name

    def match(self, pooled: Pooled, estimator: str) -> Pooled:
        """New rows under the training names: by name if both have names, and otherwise by position."""
        if self.named and pooled.named:
            if absent := [name for name in (*self.used, *self.ids) if name not in pooled.columns]:
                raise InputError(f"X lacks {_listing(absent)}, which the model was trained on")
            return pooled
        if len(pooled.columns) != len(self.names):
            raise InputError(
                f"X has {len(pooled.columns)} features, but {estimator} is expecting "
                f"{len(self.names)} features as input"
            )
        names = self.names if self.named else tuple(pooled.columns)
        if (self.named or pooled.named) and names != tuple(map(str, range(len(names)))):  # pandas' own labels
            lacking = "X has" if self.named else "the model has"
            warnings.warn(f"{lacking} no column names, so columns are matched by position", stacklevel=4)
        columns = dict(zip(self.names, pooled.columns.values(), strict=True))
        return Pooled(columns, self.named, pooled.rows, self.numbered)

    def sources(
        self, pooled: Pooled, extras: Mapping[str, Any], categorical: Iterable[str] = ()
    ) -> dict[str, dict[str, Any]]:
        """Each party's `TableSource`, as keywords: its own columns alone. `extras` go to the label holder."""
        sources, declared = {}, set(categorical)
        for party, names in self.owned.items():
            columns = {name: pooled.columns[name] for name in (*names, *self.ids)}
            columns |= extras if party == self.holder else {}
            options = ReadOptions(
                drop=() if columns else (_FILLER,),
                categorical=tuple(name for name in names if name in declared),
            )
            # As a Polars frame, so that no party has to import pandas or unpickle the user's objects.
            table = read_table(columns or {_FILLER: np.zeros(pooled.rows, bool)}, source="X")
            if odd := [name for name, dtype in table.types.items() if dtype == pl.Object]:
                raise _CellTypeError(
                    f"X, column {odd[0]!r}: each cell of this argument must be a string or a number"
                )
            sources[party] = {
                "data": table.frame,
                "options": options,
                "ids": self.ids,
                "by_position": not self.ids,
            }
        return sources

    def constraints(self, given: Any) -> dict[str, int]:
        """Monotone constraints by column name, from a dict or from one sign for each column."""
        if given is None:
            return {}
        if isinstance(given, str):  # XGBoost's "(1,0,-1)"
            given = [{"1": 1, "0": 0, "-1": -1}.get(sign, sign) for sign in re.findall(r"[^\s,()]+", given)]
        if isinstance(given, Mapping):
            signs = dict(zip(self.select(list(given), "monotone_constraints"), given.values(), strict=True))
        elif np.ndim(given) == 1 and len(given) == len(self.names):
            signs = dict(zip(self.names, given, strict=True))
        else:
            raise InputError(f"monotone_constraints must be a dict, or a list of {len(self.names)} signs")
        used = set(self.used)
        for name, sign in signs.items():
            if sign not in (-1, 0, 1):
                raise InputError(f"the monotone constraint on {name!r} must be 1, -1 or 0, not {quoted(sign)}")
            if sign and name not in used:
                raise InputError(f"monotone_constraints names {name!r}, which no party holds")
        return {name: int(sign) for name, sign in signs.items() if sign}


def _select(names: tuple[str, ...], numbered: bool, choices: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """The columns meant by each choice: a name, a position, a slice, or a list of names and positions.

    Integers are positions, unless every one of them is a label of a `numbered` frame.
    """
    lists = {what: _listed(names, chosen) for what, chosen in choices.items()}
    known = set(names)
    if numbered and all(str(each) in known for chosen in lists.values() for each in chosen):
        return [tuple(map(str, chosen)) for chosen in lists.values()]
    return [tuple(_column(names, known, each, what) for each in chosen) for what, chosen in lists.items()]


def _listed(names: tuple[str, ...], chosen: Any) -> list[Any]:
    if isinstance(chosen, slice):
        return list(names[chosen])
    return [chosen] if isinstance(chosen, str) or not isinstance(chosen, Iterable) else list(chosen)


def _column(names: tuple[str, ...], known: set[str], each: Any, what: str) -> str:
    if isinstance(each, numbers.Integral) and not isinstance(each, bool):
        if not -len(names) <= int(each) < len(names):
            raise InputError(f"{what} names position {each}, but X has {len(names)} columns")
        return names[int(each)]
    if isinstance(each, str) and each in known:
        return str(each)
    meant = nearest(str(each), names)
    hint = f"; the nearest is {meant!r}" if meant else f"; it has {_listing(list(names))}"
    raise InputError(f"{what} names {quoted(each)}, which is not a column of X{hint}")


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _listing(names: list[str]) -> str:
    return f"the column{'s' * (len(names) > 1)} {listing(names, 5)}"
