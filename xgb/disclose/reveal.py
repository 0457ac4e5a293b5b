"""Disclosing a whole model to one party, as XGBoost's JSON.

Besides the trees, the recipient is sent what XGBoost needs to take a raw table: the names of all columns and of
their kept categories. Of the thresholds it gets only those that the trees use. The label holder adds the base
score, the classes' names, and the units of its labels and weights.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpc.errors import InputError, PeerError
from mpc.party import Party
from xgb.disclose.interface import discloser_of
from xgb.disclose.open_trees import Kind
from xgb.disclose.xgboost_json import document
from xgb.learning.agreement import agree
from xgb.learning.model import Model
from xgb.learning.questions import Feature, Questions
from xgb.learning.scaling import MAX_EXPONENT, Scaling

_MESSAGE_BYTES = 1 << 28


def reveal(party: Party, model: Model, to: str) -> dict[str, Any] | None:
    """The model at `to`, and None elsewhere. Every party must call it.

    Write it as UTF-8 with `ensure_ascii=False`, because XGBoost does not read JSON's escapes for other letters.
    """
    model.check_seat(party)
    if to not in party.names:
        raise InputError(f"the model cannot go to {to!r}, who is not a party")
    with party.links.phase("revealing"):
        agree(party, {"the disclosure": "the whole model", "the model's recipient": to} | model.terms)
        trees = discloser_of(model).open_trees(party, model, to)
        if trees is None:
            party.links.send_json(to, _description(model))
            party.links.flush()
            return None
        said = {peer: party.links.receive_json(peer, _MESSAGE_BYTES) for peer in party.others}
    said[to] = _description(model)
    features = [_features(name, said[name]) for name in party.names]
    _check_conditions(party, features, np.concatenate([tree.conditions for tree in trees]))
    scaling, units = _scales(model, said[model.shape.label_holder])
    return document(model.shape, features, scaling, units, trees)


def _description(model: Model) -> dict[str, Any]:
    bare = [Feature(feature.name, categories=feature.categories) for feature in model.questions.features]
    said: dict[str, Any] = {"features": Questions(bare).to_json()}
    if (scaling := model.scaling) is not None:
        said["exponent"], said["classes"] = scaling.exponent, list(scaling.classes)
        said["base"] = None if scaling.base is None else list(scaling.base)
        said["units"] = [float(unit) for each in model.rounds for unit in each["units"]]
    return said


def _features(peer: str, said: Any) -> tuple[Feature, ...]:
    try:
        return Questions.from_json(said.get("features") if isinstance(said, dict) else None).features
    except InputError:
        raise PeerError(peer, "sent something other than the names of its columns") from None


def _scales(model: Model, said: dict[str, Any]) -> tuple[Scaling, np.ndarray]:
    match said:
        case {"exponent": int(exponent), "base": None | list() as base, "classes": [*classes], "units": [*units]}:
            whole = (
                base is None or [type(b) is int and abs(b) < 1 << 63 for b in base] == [True] * model.shape.outputs
            )
            real = [type(unit) is float and 0 < unit < np.inf for unit in units] == [True] * 2 * len(model.rounds)
            if whole and real and abs(exponent) <= MAX_EXPONENT and all(type(name) is str for name in classes):
                scaling = Scaling(exponent, None if base is None else tuple(base), tuple(classes))
                return scaling, np.reshape(units, (-1, 2))
    raise PeerError(model.shape.label_holder, "sent something other than the base score and the units")


def _check_conditions(party: Party, features: Sequence[Sequence[Feature]], conditions: np.ndarray) -> None:
    """XGBoost trusts a model's indices, so each must name a feature or a category that exists."""
    for value, index, owner, kind in set(conditions[conditions["kind"] != Kind.NEVER].tolist()):
        if owner >= len(features) or index >= len(features[owner]):
            sound = False
        elif (categories := features[owner][index].categories) is None:
            sound = kind < Kind.CATEGORY and np.isfinite(value)
        else:
            sound = (
                kind in (Kind.CATEGORY, Kind.NO_CATEGORY) and value.is_integer() and 0 <= value < len(categories)
            )
        if not sound:
            raise PeerError(" or ".join(party.others), "sent a part of the model that does not fit the others")
