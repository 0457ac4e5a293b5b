"""The estimators' constructor, and how its arguments become a job's parameters."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator

from mpc.errors import InputError
from xgb.learning.parameters import JobParameters
from xgb.parameters import CLASSES, SPECS, Parameters, read_parameters
from xgb.text import quoted

Callback = Callable[[int, dict[str, float]], bool | None]

_OWN = {
    "parties": "each party's columns, by name or position; the first holds the labels; two halves if unset",
    "params": "parameters in a dict, which also takes XGBoost's aliases and SecretFlow's names",
    "monotone_constraints": "1 (increasing), -1 or 0 for each column in order, or in a dict by column",
    "positive": "of two classes, the one that margins and constraints are about; the last if unset",
    "allow_drift": "columns to score though they no longer look as they did in training",
    "categorical": "columns to read as categories, exactly as written",
    "auc": "open each boosting round's validation AUC to the label holder",
    "callbacks": "functions of (count, metrics), called after each boosting round; True stops training",
    "importance_type": "what feature_importances_ holds: gain, weight, cover, total_gain or total_cover",
    "dealer": "False has two parties do without one, for the same model",
    "workers": "processes for each party's work on rows; as suits the machine if unset",
    "ray": '"local" places the workers on Ray, on this machine; another cluster needs a job file',
    "job": "a job file, to run between machines as its label holder; the partners run ssxgb serve",
    "as_party": "this party's name in the job file",
    "key": "the path of its private key",
    "ids": "with a job file, the columns of X by which rows are matched",
    "join": 'with ids, "left" keeps the rows that a partner lacks',
    "many_to_one": "with ids, let them repeat",
    "hide_matches": "with ids, let nobody learn which of them match",
    "progress": "show bars; if unset, in a notebook with a job file",
}


def taking_others[Fields: type](cls: Fields) -> Fields:
    """Let a dataclass's constructor take any keyword. As scikit-learn wants, it is `fit` that judges them."""
    assign, known = vars(cls)["__init__"], {each.name for each in fields(cls)}

    @functools.wraps(assign)
    def __init__(self: Any, **given: Any) -> None:
        assign(self, **{name: value for name, value in given.items() if name in known})
        self._others = {name: value for name, value in given.items() if name not in known}

    cls.__init__ = __init__  # type: ignore[misc]
    return cls


@taking_others
@dataclass(kw_only=True, eq=False, repr=False)
class Settings(BaseEstimator):
    """Fields, so that editors and type checkers see them. None leaves a parameter at its default.

    Each learner has a subclass, which adds its own parameters.
    """

    _parameters_class: ClassVar[type[JobParameters]]
    _others = cast(Mapping[str, Any], {})  # keywords that are no field, such as XGBoost's n_jobs

    parties: Mapping[str, Any] | None = None
    params: Mapping[str, Any] | None = None
    monotone_constraints: Mapping[Any, int] | Sequence[int] | str | None = None
    positive: Any = None
    allow_drift: Sequence[str | int] | None = None
    categorical: Sequence[str | int] | None = None
    auc: bool = False
    callbacks: Sequence[Callback] | None = None
    importance_type: str | None = "gain"
    dealer: bool = True
    workers: int | None = None
    ray: str | None = None
    job: str | os.PathLike[str] | None = None
    as_party: str | None = None
    key: str | os.PathLike[str] | None = None
    ids: Sequence[str | int] | str | int | None = None
    join: str | None = None
    many_to_one: bool | None = None
    hide_matches: bool | None = None
    progress: bool | None = None

    mode: str | None = None
    objective: str | None = None
    reg_lambda: float | None = None
    max_bin: int | None = None
    base_score: float | None = None
    max_delta_step: float | None = None
    scale_pos_weight: float | None = None
    tweedie_variance_power: float | None = None
    random_state: int | np.random.RandomState | None = None
    validation_fraction: float | None = None
    eval_metric: str | Sequence[str] | None = None
    early_stopping_rounds: int | None = None
    early_stopping_tolerance: float | None = None
    num_class: int | None = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith(__package__) and hasattr(cls, "_parameters_class"):
            cls.__doc__ = f"{inspect.cleandoc(cls.__doc__ or '')}\n\n{_reference(cls._offered())}"

    @classmethod
    def _offered(cls) -> list[str]:
        """The parameters that are fields. `learner` is one where the class stands for several."""
        kinds = [kind for kind in CLASSES.values() if issubclass(kind, cls._parameters_class)]
        return ["learner"] * (len(kinds) > 1) + list({name: None for kind in kinds for name in kind.specs()})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._others}

    def set_params(self, **params: Any) -> Self:
        known = self._get_param_names()
        others = {name: value for name, value in params.items() if name.partition("__")[0] not in known}
        self._others = {**self._others, **others}
        return super().set_params(**{name: value for name, value in params.items() if name not in others})

    def _parameters(self, objective: str, agreed: JobParameters | None = None) -> JobParameters:
        """The job's parameters, over any that are `agreed`, and with `objective` unless another was asked for."""
        if not isinstance(self.params, Mapping | None):
            raise InputError("params must be a dict of parameters")
        given = {name: value for name, value in (self.params or {}).items() if value is not None}
        own = {name: getattr(self, name) for name in self._offered()}
        for name, value in {**own, **self._others}.items():
            if value is None:
                continue
            if isinstance(value, np.random.RandomState):
                value = value.randint(2**31)
            if name in given and given[name] != value:
                raise InputError(f"{name} is {quoted(value)} as an argument, and {quoted(given[name])} in params")
            given[name] = value
        beneath = {"objective": objective} | ({"learner": agreed.learner, **agreed.changed()} if agreed else {})
        learner = agreed.learner if isinstance(agreed, self._parameters_class) else self._parameters_class.learner
        return read_parameters(beneath, {"learner": learner} | given)


def _reference(names: Sequence[str]) -> str:
    """The docstring's section on the constructor."""
    lines = ["Parameters", "----------"]
    for name, text in _OWN.items():
        lines += [name, f"    {text}"]
    for name, spec in ((name, SPECS[name]) for name in names):
        default = "" if spec.default is None or name in ("learner", "objective") else f"; {spec.default} if unset"
        lines += [f"{name} : {spec.range}", f"    {spec.help}{default}"]
    return "\n".join(lines)


@taking_others
@dataclass(kw_only=True, eq=False, repr=False)
class TreeSettings(Settings):
    _parameters_class = Parameters

    n_estimators: int | None = None
    max_depth: int | None = None
    learning_rate: float | None = None
    reg_alpha: float | None = None
    gamma: float | None = None
    min_child_weight: float | None = None
    subsample: float | None = None
    colsample_bytree: float | None = None
    num_parallel_tree: int | None = None
    monotone: bool | None = None
    scheme: str | None = None
    key_bits: int | None = None
    first_tree_with_label_holder_feature: bool | None = None
    mixed_trees: bool | None = None
    grow_policy: str | None = None
    max_leaves: int | None = None
    goss: bool | None = None
    top_rate: float | None = None
    other_rate: float | None = None
