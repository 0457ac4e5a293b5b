"""What a revealed linear model has in common with a revealed scorecard: a table, with a row for each figure.

Each party sends the recipient what its own rows are about. The label holder adds the positive class.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mpc.errors import PeerError
from mpc.party import Party
from xgb.gate import Opening
from xgb.learning.learner import Model
from xgb.linear.shape import LinearShape
from xgb.typed import from_peer

VERSION = 1
FIGURES = "coefficient", "standard_error"
_MESSAGE_BYTES = 1 << 26


def figures(found: np.ndarray, term: int, exponent: int = 0) -> dict[str, float]:
    """Of one term, from `inference.opened`."""
    return dict(zip(FIGURES, np.ldexp(found[:, term], exponent).tolist(), strict=False))


def without_rare(party: Party, model: Model, slots: Mapping[str, int]) -> dict[str, int]:
    """Of this party's terms by name, those that `inference.own_estimates` opens. It is told of the rest."""
    rare = model.iterations[0]["rare"]
    for name in (name for name, slot in slots.items() if rare[slot]):
        party.report(("note", f"{name!r} is left out: its coefficient would show the labels of a few rows"))
    return {name: slot for name, slot in slots.items() if not rare[slot]}


def gathered[T](party: Party, opening: Opening, own: T, kind: Any) -> dict[str, T] | None:
    """All parties' values, which are of this type, at the recipient."""
    if party.name != (to := opening.to[0]):
        opening.send(party, to, own)
        party.links.flush()
        return None
    heard = {peer: party.links.receive_json(peer, _MESSAGE_BYTES) for peer in party.others}
    return {
        name: from_peer(name, heard[name], kind, "its columns") if name in heard else own for name in party.names
    }


def heading(party: Party, opening: Opening, model: Model) -> dict[str, Any]:
    """All but the table, at the recipient."""
    parameters, scaling = model.shape.parameters, model.scaling
    own = (scaling.classes[-1] if scaling.classes else None, scaling.base is None) if scaling else (None, False)
    said = gathered(party, opening, own, tuple[str | None, bool])
    positive, offset = said[model.shape.label_holder] if said else own
    return {
        "version": VERSION,
        "parameters": parameters.to_dict(),
        "converged": bool(model.iterations[-1]["converged"][0]),
        "positive": positive,
        "needs_base_margin": offset,
    }


def of_party(opened: np.ndarray, shape: LinearShape, owner: str, slots: Sequence[int]) -> np.ndarray:
    """The figures of one party's terms, of which it has named these."""
    own = opened[:, shape.span(owner)]
    if max(slots, default=-1) >= own.shape[1]:
        raise PeerError(owner, "sent a part of the model that does not fit the others")
    return own
