"""One party of a job file, with the others on their own machines."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Annotated, Any, Self

from msgspec import Meta, Struct

from mpc.errors import Abandoned, InputError, PeerError, Refusal
from mpc.links import DEALER
from xgb.agreement import agree
from xgb.run.connection import Admitted, Connection, Listener, perform
from xgb.run.job_file import JobFile
from xgb.run.member import FilePath, Member
from xgb.run.task import Outcome, Request
from xgb.text import printable


class Ask(Struct, forbid_unknown_fields=True):
    """What the label holder tells the others of a request: its `Served` fields, and the id of its model."""

    task: Annotated[str, Meta(pattern=r"^[a-z]{1,32}\Z")]
    fields: dict[str, Any]
    model: Annotated[str, Meta(pattern=r"^[0-9A-Za-z]{0,64}\Z")]


class Remote(Connection):
    """The parties meet for one task. If any fails, the others stop at once, even in the middle of a computation.

    If the `with` block fails before they have met, the others are told so. If one of the others is a standing
    partner, the task runs as it would on a `Standing` connection.
    """

    def __init__(
        self, job: JobFile, party: str, key: FilePath, dealer: bool = True, on_report: Listener = None
    ) -> None:
        if party not in job.parties:
            hint = "; the dealer runs ssxgb dealer" * (party == DEALER)
            raise InputError(f"{party!r} is not one of the job's parties, {', '.join(job.parties)}{hint}")
        super().__init__(job, (party,), dealer and DEALER in job.endpoints, on_report)
        self._member = Member(job, party, key, dealer, self._report)

    def __enter__(self) -> Self:
        self._stack.enter_context(self._member.excusing())
        return self

    def _run[R: Outcome](self, requests: Mapping[str, Request[R]], claims: ExitStack) -> dict[str, R]:
        ((name, request),) = requests.items()
        task, plan = self._admit(name, request, claims), self._member.plan(request.workers, request.ray)
        with self._member.party(task.terms, task.order, plan, request.measures_links) as self._party:
            if self._member.links.standing:
                result = self._attempt(request, task)
                self._say_goodbye()
            else:
                with self._member.minutes.failing():
                    result = self._perform(task)
        if isinstance(result, Exception):
            raise result
        return {name: replace(result, routes=self._member.routes)}

    def _report(self, party: str, event: Any) -> Any:
        if event[0] == "sign":
            self._member.minutes.sign(self._party, "running")
        elif event[0] in ("asked", "matched", "disclosed"):
            self._member.minutes.hear(event)
        return super()._report(party, event)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        """One of many tasks. After InputError or `Abandoned` all have signed for the failure, and can go on."""
        from xgb.intake.acquaintance import remember_ids

        party, minutes, failure = self._party, self._member.minutes, None
        remember_ids(party)
        minutes.begin("")
        with minutes.failing():
            try:
                with party.task():
                    yield
            except (InputError, Abandoned) as error:
                own = str(error) if isinstance(error, Refusal) else ""
                failure, said = error, minutes.sign(party, "refused" if own else "failed", own)
        if failure is not None:
            for name, statement in said.items():
                if statement.refusal and not isinstance(failure, InputError):
                    raise Refusal(f"{name} refuses: {printable(statement.refusal[:500])}")
            raise failure

    def _hear(self, ask: Ask | None = None) -> Ask | None:
        """The label holder's next request, or None if it has no more. One round."""
        holder = self.job.parties[0]
        return agree(self._party, ask if self._party.name == holder else None, Ask | None)[holder]

    def _attempt[R: Outcome](self, request: Request[R], task: Admitted[R]) -> R | Exception:
        """An error that leaves the connection usable is returned."""
        try:
            with self._scope():
                self._begin(task)
                self._hear(
                    Ask(request.name, request.served.fields_of(request) if request.served else {}, task.model_id)
                )
                self._agree(task)
                return self._perform(task)
        except (InputError, Abandoned) as error:
            return error

    def _begin[R: Outcome](self, task: Admitted[R]) -> None:
        self._member.minutes.begin(task.terms["task"], task.model_id, task.terms["disclose"])

    def _agree[R: Outcome](self, task: Admitted[R]) -> None:
        self._party.lanes.plan = self._member.plan(task.workers, task.ray)
        agree(self._party, terms=task.terms)

    def _say_goodbye(self) -> None:
        with suppress(Abandoned), self._party.task():  # one that expects more says so itself
            self._hear()

    def _perform[R: Outcome](self, task: Admitted[R], keep: Callable[[R], None] = lambda outcome: None) -> R:
        party, minutes = self._party, self._member.minutes
        self._begin(task)
        minutes.sign(party, "began")
        party.links.take_costs()
        keep(outcome := perform(party, task))
        minutes.model = outcome.model_id or minutes.model
        minutes.sign(party, "finished")
        return outcome


class Standing(Remote):
    """The parties meet as the `with` block begins, and run any number of tasks in it, each in its own scope.

    Where one refuses a request, the others raise `Abandoned` or `Refusal` at their next message, and all can go
    on. After any other failure, and for a model that has the parties in another order, they meet anew.
    """

    _met = False

    def __enter__(self) -> Self:
        self._meet(self.job.parties)
        return self

    def _meet(self, order: tuple[str, ...]) -> None:
        meeting = self._member.party({"task": "any"}, order, self._member.plan(None, None), idle=True)
        self._party, self._met = self._stack.enter_context(meeting), True
        self._stack.push(self._part)

    def _part(self, kind: type[BaseException] | None, *_: Any) -> None:
        self._met = False
        if kind is None:
            self._say_goodbye()

    def __exit__(self, *_: Any) -> None:
        """Between tasks nothing is at stake: neither the caller's error nor a peer's absence is a failure."""
        with suppress(PeerError):
            self._stack.close()

    def _run[R: Outcome](self, requests: Mapping[str, Request[R]], claims: ExitStack) -> dict[str, R]:
        ((name, request),) = requests.items()
        try:
            task = self._admit(name, request, claims)
        except InputError:
            if self._met and not self._member.links.standing.issuperset(self._party.others):
                with self._scope():  # since the others are waiting for this task
                    self._member.minutes.begin(request.name)
                    raise
            raise
        if not self._met or self._member.links.failure or task.order != self._party.names:
            self.__exit__()
            self._meet(task.order)
        with ExitStack() as broken:
            broken.push(self._stack)
            with self._member.links.interruptible():
                result = self._attempt(request, task)
            broken.pop_all()
        if isinstance(result, Exception):
            raise result
        return {name: result}
