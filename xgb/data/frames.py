"""Tables in memory: pandas frames, mappings of names to columns, arrays and SciPy's sparse matrices."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb import limits
from xgb.data import cells


def read(source: str, data: Any) -> tuple[list[Any], pl.DataFrame]:
    """The names, and the columns under their positions."""
    items: list[tuple[Any, Any]]
    if hasattr(data, "tocsc") and data.ndim == 2:
        limits.check_size(source, *data.shape)
        items = [(f"f{index}", column) for index, column in enumerate(_dense_columns(data))]
    elif isinstance(data, Mapping) or hasattr(data, "columns"):
        items = list(data.items())
    else:
        array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if array.ndim != 2:
            raise InputError(f"{source} must be a data frame or an array of rows and columns")
        items = [(f"f{index}", column) for index, column in enumerate(array.T)]
    columns = [_series(source, name, values).alias(str(index)) for index, (name, values) in enumerate(items)]
    if len({len(column) for column in columns}) > 1:
        raise InputError(f"the columns of {source} differ in length")
    return [name for name, _ in items], pl.DataFrame(columns)


def _dense_columns(sparse: Any) -> Iterator[np.ndarray]:
    """As in XGBoost, an entry that is not stored is missing."""
    matrix = sparse.tocsc(copy=True)
    matrix.sum_duplicates()
    for start, stop in pairwise(matrix.indptr):
        column = np.full(matrix.shape[0], np.nan, np.result_type(matrix.dtype, np.float32))
        column[matrix.indices[start:stop]] = matrix.data[start:stop]
        yield column


def _series(source: str, name: Any, values: Any) -> pl.Series:
    """A column from pandas, NumPy or a list. Polars' own conversion from pandas would need PyArrow."""
    if isinstance(values, pl.Series):
        return values
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "storage", "") == "pyarrow" and str(dtype) in ("str", "string") and hasattr(values, "array"):
        return pl.Series(values.array.__arrow_array__())  # pandas' text, without a Python object for each cell
    if hasattr(values, "isna") and not (isinstance(dtype, np.dtype) and dtype.kind != "O"):
        if str(dtype) == "category":
            names = cells.text(_series(source, name, values.dtype.categories)).cast(pl.Categorical)
            return names.append(pl.Series([None], dtype=names.dtype)).gather(np.asarray(values.array.codes, int))
        values = values.to_numpy(dtype=object, na_value=None)
    array = np.asarray(values, dtype=None if dtype is not None else object)
    if not array.ndim:
        raise InputError(f"{source}, column {name!r} must hold one number, date or text in each row")
    if array.ndim > 1 or array.dtype.kind not in "biufMmOSUT":
        return pl.Series(array.tolist(), dtype=pl.Object)  # refused when it is read, unless it is dropped
    if array.dtype.kind in "Mm":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))
    items = array.tolist()
    kinds = set(map(type, items)) - {type(None)}
    if kinds == {bytes}:
        return pl.Series(items, dtype=pl.Binary)
    if any(issubclass(kind, list | tuple | dict | set | bytes | np.ndarray) for kind in kinds):
        return pl.Series(items, dtype=pl.Object)
    if kinds in ({float}, {str}):
        return pl.Series(items, dtype=pl.Float64 if float in kinds else pl.String)
    return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)
