"""What parties may be called."""

import re
from collections.abc import Sequence

from mpc.errors import InputError
from mpc.links import DEALER

MOST_PARTIES = 4


def check_name(name: str) -> None:
    """Names become file names and appear in messages, so they are short and plain."""
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,39}", name)):
        raise InputError(f"{name!r} cannot be a party's name: use 1 to 40 letters, digits, '_' and '-'")


def check_party_names(names: Sequence[str]) -> None:
    if not 1 <= len(names) <= MOST_PARTIES:
        raise InputError(f"a job takes 1 to {MOST_PARTIES} parties, not {len(names)}")
    seen = set()
    for name in names:
        check_name(name)
        folded = name.casefold()  # some file systems ignore case
        if folded == DEALER:
            raise InputError(f"{name!r} cannot be a party's name: it is the dealer's")
        if folded in seen:
            raise InputError(f"two parties are called {name!r}, letter case aside")
        seen.add(folded)
