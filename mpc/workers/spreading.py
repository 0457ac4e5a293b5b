"""Starting a process's workers, linking them to the other processes', and dealing the lanes out to them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import count as numbers
from typing import Any

from mpc.errors import PeerError
from mpc.lanes import MAX_LANES, Group, Lanes, WorkerPlan, own_peak_memory
from mpc.links import DEALER, Links
from mpc.machine import cores
from mpc.net.transports import Offer
from mpc.party import Party
from mpc.workers.pools import Pool, process_pool, ray_cluster, ray_pool

_takers: dict[Any, Workers] = {}  # by name and ports, which the sessions of a process that stands by share


def _is_offer(value: Any) -> bool:
    return isinstance(value, dict) and all(type(text) is str for text in value.values())


class Workers:
    """One process's workers, the dealer's or a party's. `count` is that of the lanes."""

    def __init__(self, me: str, names: Sequence[str], links: Links, plan: Callable[[], WorkerPlan]) -> None:
        self.count = 0
        self.everyone = [*names, DEALER] if me == DEALER or DEALER in links.sockets else list(names)
        self._me, self._links, self._plan, self._stack = me, links, plan, ExitStack()
        self._cores: int | None = None
        self._pool: Pool
        self._lanes: list[range] = []
        self._taken: tuple[str, range] | None = None

    def cores(self) -> int:
        """Of this machine, or of the Ray cluster."""
        if self._cores is None:
            address = self._plan().ray
            with self._links.phase("starting workers") if address else nullcontext():
                self._cores = self._stack.enter_context(ray_cluster(address)) if address else cores()
        return self._cores

    def room(self) -> int:
        """It takes this process's ports until `vacate` or `close`, and is 0 while another run has them."""
        plan = self._plan()
        if ports := plan.transport.ports_of(self._me):
            if _takers.setdefault(key := (self._me, ports), self) is not self:
                return 0
            self._taken = key
        return plan.room(self._me)

    def vacate(self) -> None:
        _takers.pop(self._taken, None)
        self._taken = None

    def start(self, count: int, modules: set[str]) -> None:
        """Start workers for `count` lanes, and link them to the other processes' workers."""
        plan, available = self._plan(), self.cores()  # which also connects to Ray
        size = min(plan.workers or available, count)
        with self._links.phase("starting workers"):
            self._pool = self._stack.enter_context(
                (ray_pool if plan.ray else process_pool)(self._me, size, modules)
            )
            self.count, self._lanes = count, [range(first, count, size) for first in range(size)]
            own = self._by_lane(self._pool("open", [(self._me, plan.transport, lanes) for lanes in self._lanes]))
            for peer in self._links.sockets:
                self._links.send_json(peer, own)
            offers = {name: own if name == self._me else self._offers(name) for name in self.everyone}
            self._links.flush()
            self.send([{name: offers[name][lane] for name in offers} for lane in range(count)])

    def _offers(self, peer: str) -> list[Offer]:
        offers = self._links.receive_json(peer)
        if isinstance(offers, list) and len(offers) == self.count and all(map(_is_offer, offers)):
            return offers
        raise PeerError(peer, "sent something other than its workers' addresses")

    def _by_lane(self, answers: Iterable[Mapping[int, Any]]) -> list[Any]:
        merged = {lane: answer for each in answers for lane, answer in each.items()}
        return [merged[lane] for lane in range(self.count)]

    def send(self, messages: Sequence[Any]) -> list[Any]:
        return self._by_lane(
            self._pool("send", [({lane: messages[lane] for lane in own},) for own in self._lanes])
        )

    def finish(self) -> None:
        if self.count:
            self.send([None] * self.count)
        self.close()

    def close(self) -> None:
        self.count, self._cores = 0, None
        try:
            self._stack.close()
        finally:
            self.vacate()


def _build(key: int, make: Callable[..., Any], arguments: list[tuple], party: Party, objects: dict) -> list[Any]:
    objects[key] = [make(party, *each) for each in arguments]
    return []


def _invoke(
    key: int, method: Callable[..., Any], arguments: list[tuple], party: Party, objects: dict
) -> list[Any]:
    return [method(each, *own) for each, own in zip(objects[key], arguments, strict=True)]


class WorkerLanes(Lanes):
    """For a party that may start workers. They and their objects last until the task ends."""

    def __init__(self, party: Party) -> None:
        super().__init__(party)
        self._workers, self._keys = Workers(party.name, party.names, party.links, lambda: self.plan), numbers()
        self._noted = False  # that this task has fewer lanes than were asked for

    @property
    def count(self) -> int:
        return self._workers.count

    def agree(self, most: int, by_default: int, module: str) -> int:
        """The most that any party wants, and that every process has room for. One round, until there are any."""
        party, plan, workers = self.party, self.plan, self._workers
        if workers.count:
            return workers.count
        suited = min(plan.default_workers(workers.cores(), len(workers.everyone)), max(by_default, 1))
        wanted = plan.workers or suited
        heard = party.announce([wanted if wanted > 1 or plan.ray else 0, workers.room()])
        for name, said in heard.items():
            if not (
                isinstance(said, list) and [type(n) is int and 0 <= n <= MAX_LANES for n in said] == [True] * 2
            ):
                raise PeerError(name, "asked for an impossible number of workers")
        asked = min(max(count for count, _ in heard.values()), most)
        count = min(asked, *(room for _, room in heard.values()))
        if count:
            count = party.supply.order_lanes(count)
        if count < asked and not self._noted:
            self._noted = True
            said = (
                "every process that listens needs worker_ports that no other job is using, or --workers of its own"
            )
            party.report(("note", f"going on with {count} lanes for workers, not {asked}: {said}"))
        if count:
            workers.start(count, {module})
        else:
            workers.vacate()
        return count

    def spread[T](self, make: Callable[..., T], arguments: Iterable[tuple[Any, ...]]) -> Group[T]:
        if not (count := self._workers.count):
            return super().spread(make, arguments)
        key, items = next(self._keys), list(arguments)
        self._run([partial(_build, key, make, items[lane::count]) for lane in range(count)])

        def run(method: Callable[..., Any], own: list[tuple[Any, ...]]) -> list[Any]:
            results = self._run([partial(_invoke, key, method, own[lane::count]) for lane in range(count)])
            return [results[k % count][k // count] for k in range(len(own))]

        return Group(len(items), run)

    def peak_memory(self) -> int:
        count = self._workers.count
        return max([own_peak_memory(), *(self._run([own_peak_memory] * count) if count else ())])

    def _run(self, jobs: Sequence[Any]) -> Sequence[Any]:
        links = self.party.links
        links.flush()
        with links.phase("workers"):
            results, costs = zip(*self._workers.send(jobs), strict=True)
        links.add_costs(costs)
        return results

    def finish(self) -> None:
        self._noted = False
        self._workers.finish()

    def close(self) -> None:
        self._noted = False
        self._workers.close()
