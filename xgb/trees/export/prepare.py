"""From a raw table to the rows that an exported model takes."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mpc.errors import InputError
from xgb.data.columns import Columns, Schema
from xgb.data.labels import read_base_margin
from xgb.data.questions import Feature, Questions
from xgb.data.read_options import ReadOptions
from xgb.data.tables import Table, read_table
from xgb.data.values import LARGEST, Categories
from xgb.typed import typed

if TYPE_CHECKING:
    import xgboost


def prepare(
    model: xgboost.Booster | dict[str, Any] | str | os.PathLike[str],
    data: Any,
    *,
    base_margin: Any = None,
    options: ReadOptions | None = None,
) -> xgboost.DMatrix:
    """Read rows as training read them, for `Booster.predict` or SHAP. It needs the package xgboost.

    `model` is what `reveal` gave: its file, its dict, or a Booster. `data` is a file, a frame or an array with all
    parties' columns; one whose name two parties share is called `party.name`. `base_margin`, for a model that was
    trained with one, is a column's name or an array. `options` say how to read a file.
    """
    import xgboost

    if isinstance(model, str | os.PathLike):
        model = xgboost.Booster(model_file=Path(model).expanduser())
    attributes: Any = model["learner"]["attributes"] if isinstance(model, dict) else model.attributes()
    if "schemas" not in attributes:
        raise InputError("this model does not say how its columns are read; export it again with reveal")
    columns, categories, schemas, needs_margin = (
        json.loads(attributes[key]) for key in ("columns", "categories", "schemas", "needs_base_margin")
    )
    table = read_table(data, options)
    if needs_margin != (base_margin is not None):
        raise InputError(
            f"the model was trained {'with a base margin: pass' if needs_margin else 'without a'} base_margin"
        )
    if isinstance(base_margin, str):
        base_margin = read_base_margin(table, base_margin)
    found = _find(table, columns)
    rows = np.full((table.rows, len(columns)), np.nan, np.float32)  # a column that no tree asks about stays blank
    for index, name in enumerate(columns):
        if name in schemas:
            if (own := found[name]) is None:
                raise InputError(f"{table.source} has no column {name!r}, which the model needs")
            rows[:, index] = _values(table, own, typed(schemas[name], Schema, "schemas"), categories.get(name))
    return xgboost.DMatrix(
        rows,
        base_margin=base_margin,
        feature_names=list(columns),
        feature_types=["c" if name in categories else "float" for name in columns],
        enable_categorical=True,
    )


def _find(table: Table, columns: Mapping[str, list[str]]) -> dict[str, str | None]:
    """Each feature's column: under its owner's name for it, as `party.name`, or under the model's name."""
    holders = Counter(own for _, own in columns.values())
    names = {
        name: [own] * (holders[own] == 1) + [f"{party}.{own}", name] for name, (party, own) in columns.items()
    }
    exact = {
        name: next((each for each in choices if each in table.types), None) for name, choices in names.items()
    }
    taken = {None, *exact.values()}  # `a` may not stand for `A` too
    return {
        name: exact[name] or next((each for each in map(table.find, choices) if each not in taken), None)
        for name, choices in names.items()
    }


def _values(table: Table, name: str, schema: Schema, kept: list[Any] | None) -> np.ndarray:
    """Finite numbers, or the model's codes of categories. NaN is a blank, or a category that it does not name."""
    columns = Columns.read(table, replace(schema, columns=(replace(schema.columns[0], name=name),)))
    if not isinstance(column := columns[name], Categories):
        return column.clip(-LARGEST, LARGEST)
    feature = Feature(name, categories=tuple(map(str, kept or ())))
    (buckets,) = Questions([feature]).buckets({name: column}, table.rows)
    return np.where(buckets > 0, buckets - 1.0, np.nan)
