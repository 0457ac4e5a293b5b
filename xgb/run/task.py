"""What a task is made of: one party's request, what that comes to under a job, and its outcome.

While it runs, a task reports these events to whoever started it:

    ("loading",)                        the kernels are being loaded, or compiled
    ("step", label, done, total)        progress
    ("columns", source, lines)          how each column of a table was read
    ("note", text)                      something that was skipped, chosen or looks odd
    ("iteration", count, metrics)       the model now has so many boosting rounds
    ("disclosed", kind, to, sentence)   from the gate: this is about to be opened
    ("asked", rows)                     so many of the label holder's rows are about to be matched or looked up
    ("matched", rows)                   so many of them are common to all
    ("sign",)                           all parties are at a point where they can sign the audit record

A standing partner holds a task to its limits by "asked" and "matched", so reporting them can raise `Refusal`.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import msgspec

import mpc
from mpc.errors import InputError
from mpc.links import Cost
from mpc.net.probe import Route
from xgb.agreement import Terms
from xgb.disclosures import COMMON_IDS, EVERYONE, LOOKUPS, SCORES, Consent, Disclosure
from xgb.files.envelope import Envelope, Stored
from xgb.gate import Gate
from xgb.intake.sources import TableSource
from xgb.learning.parameters import JobParameters
from xgb.matching import Matching
from xgb.parameters import read_parameters
from xgb.typed import typed

if TYPE_CHECKING:
    from xgb.data.tables import Table

# The keys of [limits] that a task can count against. A job also needs `min_rows`.
JOB, SCORING = "jobs_per_day", "rows_per_day"

# A dataclass evaluates its annotations but not an alias, and `mpc.Party` would load the kernels.
type Work[R] = Callable[[mpc.Party, Gate], R]


@dataclass(frozen=True)
class Usage:
    """What a task cost one party or, from `total`, all of them. `peak_memory` is the largest process's bytes."""

    seconds: float = 0.0
    bytes: int = 0
    rounds: int = 0
    phases: dict[str, Cost] = field(default_factory=dict)
    peak_memory: int = 0

    @property
    def psi_seconds(self) -> float:
        return self.phases.get("psi", Cost()).seconds

    @classmethod
    def total(cls, outcomes: Iterable[Outcome]) -> Usage:
        """Bytes add up over the parties. Of everything else the largest counts."""
        usages = [outcome.usage for outcome in outcomes]
        names = dict.fromkeys(name for usage in usages for name in usage.phases)
        phases = {name: _together([usage.phases.get(name, Cost()) for usage in usages]) for name in names}
        return cls(**vars(_together(usages)), phases=phases, peak_memory=max(each.peak_memory for each in usages))


def _together(costs: list[Any]) -> Cost:
    return Cost(sum(c.bytes for c in costs), max(c.rounds for c in costs), max(c.seconds for c in costs))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Outcome:
    """The connection fills these in. `disclosures` is the gate's record, in sentences."""

    usage: Usage = field(default_factory=Usage)
    disclosures: tuple[str, ...] = ()
    routes: Sequence[Route] = ()  # if the request `measures_links`
    model_id: str = ""  # of a model that the task made


@dataclass(frozen=True)
class Job:
    """What is settled among the parties before any request. A job file settles more, and has its own consent.

    Without one, all parties are one user's, who consents to whatever their requests need.
    """

    parties: tuple[str, ...]
    label_holder: str | None = None
    widths: Mapping[str, int] = field(default_factory=dict)  # of the parties that fix theirs
    files: tuple[Path, ...] = ()  # that no output may replace
    matching: Mapping[str, Any] = field(default_factory=dict)  # the fields of `Matching` that it sets

    def parameters(self, inherited: Mapping[str, Any], given: Mapping[str, Any]) -> JobParameters:
        return read_parameters(inherited, given)

    def recipient(self, kind: Disclosure) -> str | None:
        """Who gets a result for which no recipient is named, if the job says."""
        return None

    def consent_to(self, needs: Consent) -> Consent:
        """Who may receive each of these kinds. It refuses if that is not all who are needed."""
        return needs

    def check_model(self, model: Envelope) -> None:
        if set(self.parties) != set(parties := model.header.parties):
            raise InputError(f"the model needs the parties {', '.join(parties)}, not {', '.join(self.parties)}")


@dataclass(frozen=True, eq=False, repr=False)
class Task[R: Outcome]:
    """A request that is ready to run. `work` starts once all parties hold the same `terms`, and consent.

    `needs` has every kind of disclosure that the work may make, with the recipients that it cannot do without.
    """

    work: Work[R]
    terms: Terms
    needs: Consent
    model: Envelope | None = None  # which gives the parties' order, the label holder and the mode
    parameters: JobParameters | None = None  # if they are not the model's
    folder: Path | None = None  # a model folder in which no other run may write meanwhile
    out: Path | None = None  # a file that this party writes


class Served:
    """That a standing partner serves a task: against which `quota`, and what it copies from the asker's request.

    `fields` are the types of those attributes. The partner brings its own table, part of the model and workers.
    """

    def __init__(self, quota: str, **fields: Any) -> None:
        self.quota, self._fields = quota, fields

    def __set_name__(self, owner: type, name: str) -> None:
        """A task on tables also takes the asker's join."""
        if issubclass(owner, TableSource):
            self._fields |= {each.name: each.type for each in fields(TableSource) if each.name in vars(Matching())}
        self.kind = msgspec.defstruct("Asked", list(self._fields.items()), forbid_unknown_fields=True)

    def fields_of(self, request: Request) -> dict[str, Any]:
        asked = {name: getattr(request, name) for name in self.kind.__struct_fields__}
        return msgspec.to_builtins(asked, enc_hook=lambda x: dict(x) if isinstance(x, Mapping) else x.item())


class Desk(Protocol):
    """What a standing partner has at hand. `source` says how it reads its table."""

    source: TableSource
    groups: Mapping[str, Sequence[str]]  # of its columns, for explanations

    def table(self, wait: bool = True) -> Table:
        """The same object until the file changes. Without `wait`, the old one serves while the new one is read."""

    def workshop(self, ticket: str) -> Path:
        """A folder for the unfinished job that the asker calls so."""

    def keep(self, model: str, part: Stored) -> None: ...


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Request[R: Outcome]:
    """What one party asks for. Its fields are the arguments of the task's function in `xgb`.

    A launcher imports a task's file, and so does a process that has yet to meet its peers. So that file imports
    whatever loads kernels or Polars inside its work, where the import linter sees it all the same.
    """

    name: ClassVar[str]
    uses_dealer: ClassVar = True  # if the job has one
    hides_matches: ClassVar = False  # its work keeps to the rows that count, if the matches are hidden
    measures_links: ClassVar = False  # the connection does so first, between machines
    served: ClassVar[Served | None] = None

    workers: int | None = None  # processes for this party's work on rows; None suits the machine
    ray: str | None = None  # the address of this party's Ray cluster, to place them there; "local" starts one

    def task(self, job: Job, party: str) -> Task[R]:
        """Runs before the parties meet, and refuses what it can."""
        raise NotImplementedError

    @classmethod
    def side_by_side(cls, requests: Mapping[str, Self]) -> Mapping[str, Self]:
        """All parties' requests as they are meant when one user makes them together."""
        return requests

    @classmethod
    def answering(cls, desk: Desk, **fields: Any) -> Self:
        """A standing partner's side of a request, from the fields that are `served` and its own."""
        return cls(**fields)

    def keep(self, desk: Desk, outcome: Any) -> None:
        """Store what a standing partner needs of the outcome."""


def matching_of(request: Request, task: Task, job: Job, holder: str | None) -> Matching | None:
    """How the task joins the tables, if it matches ids at all."""
    asked = Matching.named_by(request) if isinstance(request, TableSource) else {}
    if not (task.needs.get(COMMON_IDS) or task.needs.get(LOOKUPS)):
        if Matching(**asked) != Matching():
            raise InputError("--join, --many-to-one and --hide-matches need --id, the column to match rows by")
        return None
    stored = task.model.header.record.get("matching", {}) if task.model else {}
    matching = Matching.settled(typed(stored, Matching, "the model's matching"), job.matching, asked)
    return matching.seen_by(next(iter(task.needs.get(SCORES, ())), None), holder, job.parties)


def table_terms(source: TableSource) -> tuple[dict[str, Any], dict[Disclosure, tuple[str, ...]]]:
    """The terms and the needs of lining a table's rows up. A slip in its name is refused before the meeting."""
    if isinstance(source.data, str | os.PathLike):
        try:
            Path(source.data).expanduser().stat()
        except OSError as error:
            raise InputError(f"cannot read {os.fspath(source.data)}: {error.strerror}") from None
    return {"the number of id columns": len(source.ids)}, {COMMON_IDS: (EVERYONE,) if source.ids else ()}
