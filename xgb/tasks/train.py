"""Training, as one party: from its table to its part of the model."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any, Self

from msgspec import Meta

import mpc
from mpc.errors import InputError
from mpc.host import Query
from xgb.agreement import agree
from xgb.disclosures import AUC, EVERYONE, HOLDER, METRICS, STOPPING
from xgb.files.envelope import Stored, unseal
from xgb.gate import Gate
from xgb.intake.sources import LabelledSource
from xgb.learning.parameters import JobParameters
from xgb.matching import Matching
from xgb.run.task import JOB, Desk, Job, Outcome, Request, Served, Task, table_terms

# These are about one job's validation, so a continued model does not pass them on.
_NOT_INHERITED = dict.fromkeys(
    ["validation_fraction", "eval_metric", "early_stopping_rounds", "early_stopping_tolerance"]
)


@dataclass(frozen=True, eq=False, repr=False)
class TrainOutcome(Outcome):
    """`train_seconds` runs from all tables being loaded and matched to the last tree, and includes binning."""

    train_seconds: float
    parameters: JobParameters
    label_holder: str
    rows: int  # with hidden matches, those of the union
    matching: Matching
    features: tuple[str, ...]  # this party's
    classes: tuple[str, ...]  # at the label holder
    rounds_kept: int  # boosting rounds in the model, with those of a model that was continued
    rounds_inherited: int
    rounds_resumed: int  # of this job's, those that came from a checkpoint
    history: list[dict[str, float]]  # for each that this job grew, the metrics that this party was shown
    model: bytes | None  # this party's part, if it was not written to a folder


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Train(Request[TrainOutcome], LabelledSource):
    """Train, and save this party's part of the model in the folder `out`, or else return it in the outcome.

    Between machines, only the label holder names `label`, `positive`, `weight` and `base_margin`. `params` is laid
    over the job file's and those of the model `continue_from`, and must then be the same at every party.
    """

    name, hides_matches = "train", True
    served = Served(
        JOB,
        params=dict[str, Any],
        metrics_to=tuple[str, ...] | None,
        auc=bool,
        resume=bool,
        stoppable=bool,
        checkpoint_seconds=float,
        validates=bool,
        ticket=Annotated[str, Meta(pattern=r"^[0-9a-f]{0,32}\Z")],
    )

    out: Path | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    continue_from: Stored | None = None
    metrics_to: tuple[str, ...] | None = None  # who must see the loss besides the label holder; None: not even it
    auc: bool = (
        False  # the label holder must see the validation AUC, as it must with metrics and that `eval_metric`
    )
    overwrite: bool = False
    resume: bool = False
    checkpoint_seconds: float = 0.5  # the least time between checkpoints; 0 writes one after every iteration
    stoppable: bool = False  # all stop if the label holder's listener answers an iteration's event with True

    @classmethod
    def side_by_side(cls, requests: Mapping[str, Self]) -> Mapping[str, Self]:
        """One party's constraint sets `monotone` for all, and a column that is named to all need be only one's."""
        first, *rest = (
            [*each.options.drop, *each.options.categorical, *each.constraints] for each in requests.values()
        )
        anywhere = tuple(name for name in first if all(name in named for named in rest))
        implied = {"monotone": True} if any(any(each.constraints.values()) for each in requests.values()) else {}
        return {
            name: replace(each, params={**each.params, **implied}, _anywhere=anywhere)
            for name, each in requests.items()
        }

    @property
    def validates(self) -> bool:
        return self.validation is not None

    @property
    def ticket(self) -> str:
        """What a standing partner knows the job by until it has a model, so that it can be resumed."""
        return hashlib.sha256(os.fsencode(self.out.resolve())).hexdigest()[:32] if self.out else ""

    @classmethod
    def answering(cls, desk: Desk, **fields: Any) -> Self:
        """The validation rows come from the same table."""
        validation = fields["data"] if fields.pop("validates") else None
        out = desk.workshop(ticket) if (ticket := fields.pop("ticket")) else None
        return cls(
            continue_from=fields.pop("model", None), validation=validation, out=out, overwrite=True, **fields
        )

    def keep(self, desk: Desk, outcome: TrainOutcome) -> None:
        desk.keep(outcome.model_id, self.out or outcome.model or b"")

    def task(self, job: Job, party: str) -> Task[TrainOutcome]:
        start = None if self.continue_from is None else unseal(self.continue_from, party)
        parameters = job.parameters(start.parameters.to_dict() | _NOT_INHERITED if start else {}, self.params)
        self._check(job, party, parameters)
        terms, needs = table_terms(self)
        terms |= {"params": parameters.to_dict(), "resume": self.resume, "saving the model": self.out is not None}
        terms |= {"having validation data": self.validates, "callbacks": self.stoppable}
        needs |= dict.fromkeys(parameters.traits.training, (EVERYONE,))
        needs[STOPPING] = (EVERYONE,) if parameters.early_stopping_rounds else ()
        needs[METRICS] = () if self.metrics_to is None else (HOLDER, *self.metrics_to)
        validates = self.validation is not None or parameters.validation_fraction
        needs[AUC] = (HOLDER,) if self.auc or (parameters.eval_metric and needs[METRICS] and validates) else ()
        return Task(
            partial(self._work, parameters, job.widths.get(party)), terms, needs, start, parameters, self.out
        )

    def _check(self, job: Job, party: str, parameters: JobParameters) -> None:
        start = self.continue_from
        if len(job.parties) < 2 and parameters.traits.protects:
            raise InputError(f"mode {parameters.mode} needs at least two parties; one alone can use mode plain")
        self.check_roles(job.label_holder or party, party)
        if any(self.constraints.values()) and not parameters.changed().get("monotone"):
            raise InputError("a monotone constraint needs monotone = true under [params], in every party's copy")
        if not self.checkpoint_seconds >= 0:
            raise InputError(f"--checkpoint-seconds must be at least 0, not {self.checkpoint_seconds}")
        if self.resume and self.out is None:
            raise InputError("resuming needs the model folder that holds the checkpoints")
        earlier = (start.parent if start.is_file() else start).resolve() if isinstance(start, Path) else None
        if self.out and self.out.resolve() == earlier:
            raise InputError(f"{self.out} holds the model to continue, so the new one needs another folder")

    def _work(self, parameters: JobParameters, width: int | None, party: mpc.Party, gate: Gate) -> TrainOutcome:
        from xgb.data.drift import profile
        from xgb.files import storage
        from xgb.files.checkpoints import Folder
        from xgb.intake.training import take_in
        from xgb.learners import learner_of
        from xgb.learning.learner import Model, Training

        if parameters.needs_dealer and not party.has_dealer:
            raise InputError(f"the learner {parameters.learner} needs a dealer to train")
        seconds = self.checkpoint_seconds
        folder = Folder(party, self.out, self.overwrite, self.resume, seconds) if self.out else None
        start = None if self.continue_from is None else storage.load_own(self.continue_from, party)
        intake = take_in(party, gate, self, parameters, start, folder.earlier_schema() if folder else None)
        agree(party)  # the clock starts when the slowest party has its table
        loaded, record = perf_counter(), replace(intake.record, digest=intake.digest(start) if folder else "")
        recovered, finished = folder.recover(parameters, record.digest) if folder else (None, False)
        record = recovered.record if recovered else record
        resumed = len(record.history)

        def on_iteration(model: Model, metrics: dict[str, float]) -> bool:
            record.history.append(metrics)
            if folder is not None:
                folder.checkpoint(storage.Part(model, record))
            event, holder = ("iteration", len(model.iterations), metrics), model.shape.label_holder
            answer = party.report(Query(event) if self.stoppable and party.name == holder else event)
            return self.stoppable and agree(party, bool(answer), bool)[holder]

        if recovered and finished:
            part = recovered
        else:
            begun = next((each.model for each in (recovered, start) if each), None)
            rows = intake.data, intake.validation
            training = Training(
                parameters, *rows, record.constraints, width, begun, bool(recovered), self.stoppable
            )
            model = learner_of(parameters).fit(party, gate, training, on_iteration)
            profiles = profile(model.questions, intake.data.columns, start.record.profiles if start else {})
            final = replace(record, lineage={}, dropped=intake.record.dropped, profiles=profiles)
            part = storage.Part(model, final)
        train_seconds, model = perf_counter() - loaded, part.model
        if folder is not None and not finished:
            folder.finish(part)
        return TrainOutcome(
            train_seconds=train_seconds,
            parameters=model.shape.parameters,
            label_holder=model.shape.label_holder,
            rows=model.shape.rows,
            matching=gate.matching,
            features=tuple(intake.data.columns),
            classes=model.scaling.classes if model.scaling else (),
            rounds_kept=len(model.iterations),
            rounds_inherited=model.shape.inherited,
            rounds_resumed=resumed,
            history=record.history,
            model_id=model.run,
            model=None if folder else storage.to_bytes(part),
        )
