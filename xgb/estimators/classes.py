"""A classifier's classes: the user's values, and the names that a model file has for them."""

import functools
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.multiclass import check_classification_targets

from mpc.errors import InputError
from xgb import limits
from xgb.data.labels import read_labels
from xgb.data.tables import read_table
from xgb.objectives import Softmax
from xgb.text import listing, quoted


@dataclass(frozen=True, eq=False)
class Classes:
    """In the order of `classes_`. `turned` says that the model's positive class is the first of the two."""

    values: np.ndarray
    names: tuple[str, ...]
    turned: bool = False

    @classmethod
    def of(cls, y: np.ndarray) -> Classes:
        values = np.array(sorted(set(_listed(y))), y.dtype)
        check_classification_targets(values[:2] if y.dtype.kind in "OU" else y)
        if len(values) < 2:
            raise InputError(f"y has only one class ({quoted(values.tolist()[0])}); training needs two")
        if len(values) > limits.MAX_CLASSES:
            raise InputError(f"y has {len(values):,} classes; the limit is {limits.MAX_CLASSES}")
        texts = tuple(str(int(each) if isinstance(each, float) else each) for each in values.tolist())
        return cls(values, _names(texts))

    @classmethod
    def named(cls, names: tuple[str, ...]) -> Classes:
        """For a model that was trained on files, where all is text: whole numbers become numbers again."""
        turned = len(names) == 2 and _names(names[::-1]) == names[::-1]
        names = names[::-1] if turned else names
        numbers = pl.Series(names).cast(pl.Int64, strict=False)
        whole = tuple(numbers.cast(pl.String)) == names
        return cls(numbers.to_numpy() if whole else np.array(names, object), names, turned)

    def with_positive(self, value: Any) -> Classes:
        if len(self.values) != 2 or value not in (values := self.values.tolist()):
            listed = listing(list(map(str, self.values.tolist())))
            raise InputError(f"positive must be one of two classes, but it is {quoted(value)} and y has {listed}")
        return replace(self, turned=value == values[0])

    @property
    def positive(self) -> str:
        """The name of the positive class."""
        return self.names[0 if self.turned else -1]

    def column(self, y: np.ndarray) -> pl.Series:
        """The labels by name."""
        positions = {value: position for position, value in enumerate(self.values.tolist())}
        try:
            codes = np.fromiter(map(positions.__getitem__, _listed(y)), np.uint32, len(y))
        except KeyError as error:
            raise InputError(f"the label {quoted(error.args[0])} is none of the training classes") from None
        return pl.Series(self.names).gather(codes)


def _listed(y: np.ndarray) -> list:
    items = y.tolist()
    if y.dtype.kind == "O" and not all(issubclass(kind, str) for kind in set(map(type, items))):
        raise InputError("Unknown label type: y must be all text or of a numeric dtype, with no blank")
    return items


@functools.lru_cache(16)
def _names(texts: tuple[str, ...]) -> tuple[str, ...]:
    """A file's labels ignore case and sort as numbers. Names that this would merge or reorder are numbered."""
    with suppress(InputError):
        if read_labels(read_table({"y": list(texts)}), "y", Softmax()).classes == texts:
            return texts
    return tuple(f"class {position:03}" for position in range(len(texts)))
