"""What parties tell each other outside the gate: a job's public terms and shape, and that they refuse it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec

from mpc.errors import InputError, PeerError
from xgb.text import printable, quoted
from xgb.typed import from_peer

if TYPE_CHECKING:
    from mpc.party import Party

type Terms = Mapping[str, Any]  # JSON values, or tables of them, under the names that a message shows


def agree(party: Party, fact: Any = None, kind: Any = None, terms: Terms | None = None) -> dict[str, Any]:
    """Each party's public `fact`, which is of the type `kind`, if all hold the same `terms`. One round."""
    said = party.announce(msgspec.to_builtins([terms or {}, fact]))
    heard = {
        name: from_peer(name, each, tuple[dict[str, Any], kind], "this job's shape") for name, each in said.items()
    }
    check_terms({name: heard[name][0] for name in (party.name, *party.others)})
    return {name: fact for name, (_, fact) in heard.items()}


def check_terms(terms: Mapping[str, Terms]) -> None:
    """Name the first term in which a party differs from the first party."""
    (me, ours), *others = ((name, dict(_flat(json.loads(json.dumps(own))))) for name, own in terms.items())
    for name, theirs in others:
        for key in ours | theirs:
            if ours.get(key) != theirs.get(key):
                here, there = quoted(ours.get(key)), quoted(theirs.get(key))
                raise InputError(f"the parties differ in {printable(key)}: {here} at {me}, {there} at {name}")


def _flat(terms: Terms, above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in terms.items():
        yield from _flat(value, f"{key}.") if isinstance(value, dict) and not above else [(above + key, value)]


def refuse_after(party: Party, first: str, problem: str) -> NoReturn:
    """Refuse the job once `first` has. It knows most, and on one machine only the first error is shown."""
    if first != party.name:
        with suppress(PeerError):
            party.links.receive(first, 0)  # nothing comes: this waits for it to stop
    raise InputError(problem)
