"""The one runner: a connection takes a request from each party that it speaks for, and returns their outcomes."""

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from time import perf_counter
from typing import Any, Self

import mpc
from mpc.errors import InputError
from xgb.agreement import Terms
from xgb.disclosures import EVERYONE, HOLDER, Consent
from xgb.files.claims import check_outputs, claimed
from xgb.files.output import discard_drafts
from xgb.gate import Gate
from xgb.learning.parameters import JobParameters
from xgb.matching import Matching
from xgb.run.task import Job, Outcome, Request, Usage, Work, matching_of

type Listener = Callable[[str, Any], Any] | None  # hears a party's name, and each event that `xgb.run.task` lists


def load_kernels() -> None:
    """Import what the tasks' work imports. No task's time includes this, and a simulation does it only once."""
    import protocols.functions  # noqa: F401
    from xgb.files import checkpoints, export  # noqa: F401
    from xgb.intake import training  # noqa: F401
    from xgb.learning import scoring  # noqa: F401


@dataclass(frozen=True, eq=False, repr=False)
class Admitted[R: Outcome]:
    """A task that has its party's consent. `order` is the parties' in the protocols."""

    work: Work[R]
    terms: Terms
    consent: Consent
    label_holder: str | None
    order: tuple[str, ...]
    shared: bool  # it computes under secret sharing, and so takes the dealer if there is one
    workers: int | None
    ray: str | None
    parameters: JobParameters | None  # if the request chose them
    model_id: str
    matching: Matching | None


def perform[R: Outcome](party: mpc.Party, task: Admitted[R]) -> R:
    """Do one party's work, once the parties have met and agreed."""
    began, gate = perf_counter(), Gate(party, task.consent, task.label_holder, task.matching)
    party.lanes.plan = replace(party.lanes.plan, workers=task.workers, ray=task.ray)
    outcome = task.work(party, gate)
    phases, peak_memory = party.links.take_costs(), party.lanes.peak_memory()
    sent, rounds = sum(cost.bytes for cost in phases.values()), sum(cost.rounds for cost in phases.values())
    usage = Usage(perf_counter() - began, sent, rounds, phases, peak_memory)
    return replace(outcome, usage=usage, disclosures=tuple(gate.record.values()))


class Connection:
    """It speaks for the parties `here`. `disclosed` is the record of the last task, whether or not that failed."""

    def __init__(self, job: Job, here: tuple[str, ...], dealer: bool, on_report: Listener) -> None:
        self.job, self.here, self.dealer, self.on_report = job, here, dealer, on_report
        self.disclosed: tuple[str, ...] = ()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def run[R: Outcome](self, requests: Mapping[str, Request[R]]) -> dict[str, R]:
        """Run one task. An error that follows a disclosure has the record as `disclosures`, and in its notes."""
        self.disclosed = ()
        try:
            with ExitStack() as claims:
                return self._run(requests, claims)
        except BaseException as error:
            error.disclosures = self.disclosed  # type: ignore[attr-defined]
            if self.disclosed:
                error.add_note("\n  ".join(["Disclosed before this error:", *self.disclosed]))
            raise

    def vet[R: Outcome](self, party: str, request: Request[R]) -> None:
        """Refuse now what this party would refuse by itself, and meet nobody."""
        with ExitStack() as claims:
            self._admit(party, request, claims)

    def _run[R: Outcome](self, requests: Mapping[str, Request[R]], claims: ExitStack) -> dict[str, R]:
        raise NotImplementedError

    def _report(self, party: str, event: Any) -> Any:
        if event[0] == "disclosed" and event[-1] not in self.disclosed:
            self.disclosed += (event[-1],)
        return self.on_report(party, event) if self.on_report else None

    def _admit[R: Outcome](self, party: str, request: Request[R], claims: ExitStack) -> Admitted[R]:
        """All that a party checks by itself."""
        check_ray(request.ray)
        job, task = self.job, request.task(self.job, party)
        holder, order, parameters = job.label_holder, job.parties, task.parameters
        terms = {"task": request.name, **task.terms, "model": None}
        if task.model is not None:
            job.check_model(task.model)
            header, parameters = task.model.header, parameters or task.model.parameters
            holder, order = header.label_holder, header.parties
            terms["model"] = {"run": header.run, "iterations": len(header.iterations)}
        if (shared := bool(parameters and parameters.traits.shared)) and not self.dealer:
            require_two(job.parties)
        for kind, listed in task.needs.items():
            if strangers := set(listed) - {HOLDER, EVERYONE, *job.parties}:
                raise InputError(f"{kind.key} cannot go to {min(strangers)!r}, who is not a party")
        matching = matching_of(request, task, job, holder)
        consent = job.consent_to(matching.needs(task.needs) if matching else task.needs)
        if matching:
            own = (parameters.against_hiding if parameters else "") if request.hides_matches else request.name
            matching.check_hidden(own, consent, job.parties)
            terms |= vars(matching)
        terms["disclose"] = {kind.key: listed for kind, listed in consent.items() if kind.key}
        claims.enter_context(claimed(task.folder, party))
        if task.out is not None:
            check_outputs([task.out], [getattr(request, "data", None)])
            claims.callback(discard_drafts, task.out)  # which a party that is killed leaves
        model = task.model.header.run if task.model else ""
        return Admitted(
            task.work,
            terms,
            consent,
            holder,
            order,
            shared,
            request.workers,
            request.ray,
            task.parameters,
            model,
            matching,
        )


def check_ray(address: str | None) -> None:
    """Where Ray cannot be installed, advice to install it would mislead."""
    if address and sys.version_info >= (3, 15) and not find_spec("ray"):
        raise InputError(
            f"Ray needs Python 3.14, and this is {sys.version_info[0]}.{sys.version_info[1]}: "
            "install ssxgb with its extra 'ray' under 3.14, or use workers without Ray"
        )


def require_two(parties: tuple[str, ...]) -> None:
    """For secret sharing without a dealer."""
    if len(parties) > 2:
        raise InputError(f"{len(parties)} parties need a dealer in mode ss: only two can do without")
