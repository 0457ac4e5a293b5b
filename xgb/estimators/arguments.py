"""The arguments of `fit` and `predict` beside X: labels, weights, a validation set, and XGBoost's others."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from mpc.errors import InputError
from xgb.estimators.layout import Pooled
from xgb.estimators.settings import Callback, Settings
from xgb.parameters import SPECS
from xgb.text import quoted


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    pooled: Pooled
    y: np.ndarray
    weight: np.ndarray | None
    base_margin: np.ndarray | None

    @classmethod
    def of(cls, data: Any, y: Any, weight: Any, base_margin: Any) -> Examples:
        pooled = Pooled.of(data)
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        labels = column_or_1d(np.asarray(y), warn=True)  # alone, it makes floats of pandas' nullable integers
        if len(labels) != pooled.rows:
            raise InputError(f"X has {pooled.rows:,} rows, and y has {len(labels):,}")
        if labels.dtype.kind == "f" and not np.isfinite(labels).all():
            raise InputError("y contains NaN or infinity")
        weights = one_each(weight, pooled.rows, "sample_weight")
        return cls(pooled, labels, weights, one_each(base_margin, pooled.rows, "base_margin"))


def one_each(values: Any, rows: int, what: str) -> np.ndarray | None:
    if values is None:
        return None
    array = check_array(values, ensure_2d=False, dtype=np.float64, input_name=what)
    if array.shape != (rows,):
        raise InputError(f"{what} must have one number for each of the {rows:,} rows, not the shape {array.shape}")
    return array


def validation_rows(
    training: tuple[Any, Any], eval_set: Any, weights: Sequence[Any] | None, margins: Sequence[Any] | None
) -> tuple[Examples | None, dict[str, str]]:
    """The validation set, and what `evals_result_` calls the losses on the training and the validation rows.

    As is usual with XGBoost, `eval_set` may list the training rows first. Their loss is measured anyway.
    """
    pairs = [] if eval_set is None else eval_set
    if not isinstance(pairs, list | tuple) or any(
        not isinstance(pair, list | tuple) or len(pair) != 2 for pair in pairs
    ):
        raise InputError("eval_set must be a list of (X, y) pairs, such as [(X_valid, y_valid)]")
    for what, given in ("sample_weight_eval_set", weights), ("base_margin_eval_set", margins):
        if given is not None and len(given) != len(pairs):
            raise InputError(f"{what} must be a list with one entry for each pair in eval_set")
    if not pairs:
        return None, {"train": "train", "validation": "validation_0"}
    *first, (data, y) = pairs
    if len(first) > 1 or (first and not (first[0][0] is training[0] and first[0][1] is training[1])):
        raise InputError("eval_set takes one validation set, which only fit's own X and y may precede")
    weight, margin = (None if given is None else given[-1] for given in (weights, margins))
    titles = {"train": "validation_0" if first else "train", "validation": f"validation_{len(first)}"}
    return Examples.of(data, y, weight, margin), titles


def refuse_others(method: str, others: Mapping[str, Any]) -> None:
    """Name an argument that the method lacks. None asks for nothing, as in XGBoost."""
    for name, value in others.items():
        if value is not None:
            hint = "; give it to the constructor, or to set_params" * (name in SPECS or name in vars(Settings))
            raise InputError(f"{method} does not take the argument {name}{hint}")


def printer(verbose: Any, titles: Mapping[str, str]) -> list[Callback]:
    """A callback that prints the metrics of every iteration or of every n-th, in XGBoost's format."""
    if not (verbose is None or (isinstance(verbose, numbers.Integral) and int(verbose) >= 0)):
        raise InputError(f"verbose must be True, False or a number of boosting rounds, not {quoted(verbose)}")
    period = int(verbose or 0)

    def show(count: int, metrics: dict[str, float]) -> None:
        if metrics and not (count - 1) % period:
            named = [(*name.partition("-"), value) for name, value in metrics.items()]
            print(f"[{count - 1}]", *(f"{titles[rows]}-{name}:{x:.5f}" for rows, _, name, x in named), sep="\t")

    return [show] if period else []
