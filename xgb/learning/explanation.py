"""What may be asked of a score beside its value, and the groups that a party makes of its columns.

A launcher imports this, so it loads nothing heavy.
"""

import os
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from mpc.errors import InputError
from xgb import limits
from xgb.disclosures import CONTRIBUTIONS, REASONS, Consent
from xgb.learning.parameters import Spec
from xgb.text import quoted
from xgb.typed import typed

BIAS = "bias"
MOST_REASONS = 100
ADVERSE = ("high", "low")
_MOST_BYTES = 1 << 20  # of a file of groups

GroupName = Annotated[str, Meta(min_length=1, max_length=200)]
type GroupSource = Mapping[str, Sequence[str]] | str | os.PathLike[str] | None


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """The same at all parties. `reasons` is how many, and `adverse` says which scores are the bad ones."""

    contributions: bool = False
    reasons: int | None = None
    adverse: str | None = None  # high by default

    def __post_init__(self) -> None:
        specs = {
            "contributions": Spec(False, bool, ""),
            "reasons": Spec(None, int, "", 1, MOST_REASONS),
            "adverse": Spec(None, str, "", choices=ADVERSE),
        }
        for name, spec in specs.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, spec.read(name, value))
        if self.adverse and not self.reasons:
            raise InputError("adverse says which way reasons point, so it needs reasons")

    def __bool__(self) -> bool:
        return self.contributions or bool(self.reasons)

    @property
    def terms(self) -> dict[str, Any]:
        return vars(self) | {"adverse": self.adverse or ADVERSE[0]}

    def needs(self, to: str) -> Consent:
        return {kind: (to,) for kind, on in ((CONTRIBUTIONS, self.contributions), (REASONS, self.reasons)) if on}


@dataclass(frozen=True, eq=False, repr=False)
class Explained:
    """`owners` has each group's party by the group's name: the recipient's first, and then the others'.

    `contributions` (rows, outputs, groups + 1) are float64 in the margins' units, with the bias last. `reasons`
    has each row's names, most adverse first. A row has fewer than were asked for if no more are adverse.
    """

    owners: dict[str, str]
    contributions: np.ndarray | None
    reasons: list[list[str]] | None


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """With underscores after any name that has come before."""
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name += "_"
        found[name] = None
    return tuple(found)


def read_groups(source: GroupSource) -> dict[str, tuple[str, ...]]:
    """Each group's columns, from a mapping or from a TOML file with lines such as `Debts = ["loan", "card"]`."""
    if source is None or isinstance(source, Mapping):
        return _checked(source or {}, "groups")
    if not isinstance(source, str | os.PathLike):
        raise InputError("groups must be a dict from each group's name to its columns, or the path of a file")
    path = Path(source).expanduser()
    try:
        with path.open("rb") as file:
            if len(content := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise ValueError(f"it has more than {_MOST_BYTES:,} bytes")
        declared = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path} must be TOML in UTF-8, with lines such as "Old debts" = ["loan", "card"]: {error}'
        ) from None
    return _checked(declared, str(path))


def _checked(declared: Mapping[str, Any], source: str) -> dict[str, tuple[str, ...]]:
    groups: dict[str, tuple[str, ...]] = {}
    for name, columns in declared.items():
        where = f"{source}, group {quoted(name)}"
        listed = [columns] if isinstance(columns, str) else columns
        kind = Annotated[tuple[str, ...], Meta(min_length=1, max_length=limits.MAX_COLUMNS)]
        groups[typed(name, GroupName, where)] = tuple(dict.fromkeys(typed(listed, kind, where)))
    counts = Counter(column for columns in groups.values() for column in columns)
    if twice := [column for column, count in counts.items() if count > 1]:
        raise InputError(f"{source} has the column {quoted(twice[0])} in more than one group")
    return groups
