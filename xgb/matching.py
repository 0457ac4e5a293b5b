"""How the parties join their tables by id, and what that discloses. A launcher imports this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

from mpc.errors import InputError
from xgb.disclosures import (
    AUC,
    CLASSES,
    COMMON_IDS,
    CONVERGENCE,
    EVERYONE,
    MATCH_COUNT,
    METRICS,
    PAIRED_IDS,
    REPEATS,
    SCORES,
    STOPPING,
    Consent,
)
from xgb.text import quoted

JoinKind = Literal["inner", "left"]
JOINS = get_args(JoinKind)

# Their code keeps to the rows that count.
_BLIND = {MATCH_COUNT, SCORES, CLASSES, METRICS, AUC, STOPPING, CONVERGENCE}


@dataclass(frozen=True)
class Matching:
    """The fields are also a request's, the job file's keys and the flags. A model remembers them."""

    join: JoinKind = "inner"
    many_to_one: bool = False
    hide_matches: bool = False

    def __post_init__(self) -> None:
        if self.join not in JOINS:
            raise InputError(f"join must be {' or '.join(JOINS)}, not {quoted(self.join)}")
        for name in "many_to_one", "hide_matches":
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"{name} must be true or false, not {quoted(value)}")
        if self.hide_matches and self.many_to_one:
            raise InputError(
                "--hide-matches needs one row for each id, so it does not work with --many-to-one; "
                "if the model or the job file sets that, pass --no-many-to-one"
            )

    @staticmethod
    def named_by(source: Any) -> dict[str, Any]:
        """What a request or a job file sets."""
        names = (each.name for each in fields(Matching))
        return {name: value for name in names if (value := getattr(source, name)) is not None}

    @classmethod
    def settled(cls, remembered: Self, job: Mapping[str, Any], asked: Mapping[str, Any]) -> Self:
        """Each is laid over the one before. But only a new job file shows matches that the job file hides."""
        matching = cls(**{**vars(remembered), **job, **asked})
        if job.get("hide_matches") and not matching.hide_matches:
            raise InputError("the job file has hide_matches = true, which no flag overrides")
        return matching

    @property
    def left(self) -> bool:
        return self.join == "left"

    def seen_by(self, recipient: str | None, holder: str | None, parties: Sequence[str]) -> Matching:
        """For a task that opens each row's result. The `recipient` gets none for a row that is not its own."""
        if recipient in (None, holder):
            return self
        if self.left and len(parties) > 2:
            raise InputError(f"a left join scores {holder}'s rows: to score for {recipient}, pass --join inner")
        return Matching(hide_matches=self.hide_matches)

    def needs(self, needs: Consent) -> Consent:
        """A task's needs, with those of this join. Hidden matches take away the leave to find the common ids."""
        if self.hide_matches:
            return {**needs, COMMON_IDS: (), MATCH_COUNT: (EVERYONE,)}
        return {**needs, PAIRED_IDS: (EVERYONE,) * self.left, REPEATS: (EVERYONE,) * self.many_to_one}

    def check_hidden(self, obstacle: str, consent: Consent, parties: Sequence[str]) -> None:
        """Refuse whatever is not known to keep the matches hidden. `obstacle` is the task's own, if it has one."""
        if not self.hide_matches:
            return
        if len(parties) != 2:
            raise InputError(f"--hide-matches needs two parties, not {len(parties)}")
        unknown = (kind.key or kind.sentence for kind, listed in consent.items() if listed and kind not in _BLIND)
        if obstacle := obstacle or next((f"the disclosure {quoted(each)}" for each in unknown), ""):
            raise InputError(
                f"{obstacle} does not work with hidden matches, which --hide-matches, the job file or the model "
                "asks for"
            )
