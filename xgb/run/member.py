"""One process of a job file: meeting the others, or telling them that it cannot come.

Kernels are loaded only after the meeting, so that the others see a process that compiles them as busy, not absent.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

import mpc
from mpc.errors import InputError, PeerError
from mpc.kernels.allocator import keep_freed_memory
from mpc.lanes import WorkerPlan
from mpc.links import DEALER, Links
from mpc.net.meeting import split_address
from mpc.net.network import Timeouts, TlsLinks, connect, listens_at, withdraw
from mpc.net.probe import Route, measure
from mpc.net.reception import Reception
from mpc.net.transports import TlsTransport
from xgb.agreement import Terms
from xgb.run.connection import Listener, check_ray, load_kernels
from xgb.run.job_file import JobFile
from xgb.run.minutes import Minutes
from xgb.text import cause_of
from xgb.typed import from_peer

type FilePath = str | os.PathLike[str]

_WITHDRAWAL_SECONDS = 10.0


class _Wish(Struct):
    """All that the dealer is told of a session: the parties' order, and whether the links are measured first."""

    parties: tuple[str, ...]
    measure: bool


class Member:
    """Without `dealer`, the job's dealer takes no part. `routes` has what was last measured."""

    def __init__(self, job: JobFile, name: str, key: FilePath, dealer: bool, on_report: Listener) -> None:
        self._job, self._name, self._key, self._met = job, name, Path(key), False
        self._on_report, self._report = on_report, partial(on_report or (lambda *_: None), name)
        self.endpoints = {other: each for other, each in job.endpoints.items() if dealer or other != DEALER}
        if proxy := os.environ.get("SSXGB_PROXY"):  # which keeps a password out of the job file
            self.endpoints[name] = replace(self.endpoints[name], proxy=proxy)
        self.routes: list[Route] = []

    @cached_property
    def minutes(self) -> Minutes:
        return Minutes(self._job, self._name, self._key, self.endpoints)

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """If the block fails before the meeting, the others hear so, provided they turn up soon."""
        try:
            yield
        except Exception as error:
            if not self._met:
                seconds = min(_WITHDRAWAL_SECONDS, self._job.timeouts.start)
                self._report(("note", f"cannot start: {error}; trying for {seconds:g} s to tell the others"))
                with suppress(InputError):  # with a wrong key or a busy port, there is no way to tell them
                    withdraw(self._name, self.endpoints, self._key, seconds)
            raise

    def plan(self, workers: int | None, ray: str | None) -> WorkerPlan:
        """Workers start unasked only if every process that listens has ports for them."""
        check_ray(ray)
        job, own = self._job, self.endpoints[self._name]
        hosts = {name: split_address(each.address)[0] for name, each in self.endpoints.items() if each.address}
        room = {name: len(ports) for name, ports in job.worker_ports.items() if name in hosts}
        timeouts = Timeouts(job.timeouts.silence, job.timeouts.silence)  # workers are up before they dial
        unasked = min(room.values()) if room.keys() == hosts.keys() else 1
        listen_host, ports = own.listen and split_address(own.listen)[0], job.worker_ports.get(self._name)
        client = next((name for name, each in self.endpoints.items() if each.client), None)
        plan = WorkerPlan(
            workers, ray, TlsTransport(hosts, listen_host, ports, timeouts, unasked, own.proxy, client)
        )
        for name, count in room.items():
            if self._name != DEALER and (workers or 0) > count:
                raise InputError(f"{workers} workers need as many worker_ports everywhere, and {name} has {count}")
        return plan

    def _whereabouts(self) -> str:
        address = listens_at(self._name, self.endpoints)
        return f"listening on {address}" if address else "dialling out"

    def _meeting(self, terms: Terms, idle: bool = False) -> AbstractContextManager[TlsLinks]:
        """Addresses, ports, timeouts and limits are not compared: they may differ from machine to machine."""
        self.minutes.begin("")
        timeouts, self._met = self._job.timeouts, True
        others = ", ".join(name for name in self.endpoints if name != self._name)
        self._report(("note", f"{self._whereabouts()}, and waiting up to {timeouts.start:g} s for {others}"))
        keep_freed_memory()
        return connect(
            self._name, self.endpoints, self._key, terms, timeouts, dealer_terms=self._job.terms, idle=idle
        )

    @property
    def _terms(self) -> dict[str, Any]:
        """What this process compares, whatever the task."""
        job = self._job
        if self._name == DEALER:
            return {**job.terms} if job.params else {**job.terms, "params": {}}
        return {**job.terms, "disclose": job.listed, "having a dealer": DEALER in self.endpoints}

    @contextmanager
    def standing(self, attend: Callable[[TlsLinks], None]) -> Iterator[None]:
        """While the block lasts, call `attend` in a thread for each session that the label holder begins."""

        def serve(meeting: AbstractContextManager[TlsLinks]) -> None:
            try:
                with meeting as links:
                    attend(links)
            except (InputError, OSError, MemoryError) as error:
                self._report(("note", f"a session broke off: {cause_of(error)}"))

        job, terms, self._met = self._job, self._terms, True  # nobody is waiting to hear that it cannot start
        if self._name != DEALER:  # each task compares its own parameters, and may do without the dealer
            terms = {
                key: x for key, x in terms.items() if key != "params" and (key, x) != ("having a dealer", True)
            }
        self.minutes.begin("")
        keep_freed_memory()
        self._load()
        with Reception(self._name, self.endpoints, self._key, terms, job.timeouts, serve, job.terms):
            self._report(("note", f"{self._whereabouts()}, and standing by for {job.label_holder}"))
            yield

    def _get_ready(self, links: Links, wish: _Wish) -> Any:
        if wish.measure:
            self._report(("note", "measuring the links"))
            self.routes = measure(links, self._name, list(self.endpoints))
        return self._load()

    def _load(self) -> Any:
        """Returns the module `mpc.roles`."""
        self._report(("loading",))
        from mpc import roles

        if self._name != DEALER:
            load_kernels()
        return roles

    def _wish_of(self, links: Links, name: str) -> _Wish:
        wish = from_peer(name, links.receive_json(name, 1 << 12), _Wish, "its wish")
        if sorted(wish.parties) != sorted(self._job.parties):
            raise PeerError(name, "is running a model of other parties")
        return wish

    @contextmanager
    def party(
        self, terms: Terms, order: Sequence[str], plan: WorkerPlan, measuring: bool = False, idle: bool = False
    ) -> Iterator[mpc.Party]:
        """This party, once all agree on the job and on `terms`. `order` is the parties' in the protocols."""
        ours = {"task": terms["task"], **self._terms, **terms, "disclose": self._job.listed}
        with (
            self._meeting(ours, idle) as links,
            self.joining(links, _Wish(tuple(order), measuring), plan) as party,
        ):
            yield party

    def joining(self, links: TlsLinks, wish: _Wish | None, plan: WorkerPlan) -> mpc.Party:
        """A standing partner has no wish of its own, and is told the label holder's."""
        self.links, holder, dealer = links, self._job.label_holder, {DEALER} & self.endpoints.keys()
        wish = wish or self._wish_of(links, holder)
        for peer in dealer | (links.standing if self._name == holder else set()):
            links.send_json(peer, to_builtins(wish))
        links.flush()
        roles = self._get_ready(links, wish)
        if dealer:
            links.receive(DEALER, 0)  # it has loaded its kernels, so no task's time includes that
        return roles.join(self._name, wish.parties, links, self._report, plan)

    def deal(self, workers: int | None = None, ray: str | None = None) -> None:
        """Be the dealer, until the parties close their connection."""
        plan = self.plan(workers, ray)
        with self._meeting(self._terms) as links:
            self._deal(plan, links)

    def dealing(self, workers: int | None = None, ray: str | None = None) -> AbstractContextManager[None]:
        """Be the dealer of every session, while the block lasts."""
        plan = self.plan(workers, ray)
        return self.standing(
            lambda links: Member(self._job, DEALER, self._key, True, self._on_report)._deal(plan, links)
        )

    def _deal(self, plan: WorkerPlan, links: Links) -> None:
        first, *rest = self._job.parties
        wish = self._wish_of(links, first)
        for name in (name for name in rest if self._wish_of(links, name) != wish):
            raise PeerError(name, f"is running another task or model than {first}")
        roles = self._get_ready(links, wish)
        self._report(("note", f"dealing to {', '.join(wish.parties)}"))
        self.minutes.begin("dealing")
        self.minutes.sign_alone("began")
        with self.minutes.failing():
            for name in wish.parties:
                links.send(name, b"")
            roles.deal(wish.parties, links, plan)
        self.minutes.sign_alone("finished")


def dealer_of(job: JobFile, key: FilePath, on_report: Listener) -> Member:
    if DEALER not in job.endpoints:
        shared = job.parameters({}, {}).traits.shared
        raise InputError("the job file has no table [dealer]" if shared else f"mode {job.mode} needs no dealer")
    return Member(job, DEALER, key, True, on_report)
