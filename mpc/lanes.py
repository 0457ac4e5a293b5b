"""Where a party's pieces of work live: in its own process, or on lanes at its workers.

A lane is a set of links among all of a run's processes, with correlations of its own, so that row traffic passes
through no single process.
"""

import resource
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Concatenate

from mpc.errors import InputError
from mpc.net.transports import LocalTransport, Transport

MAX_LANES = 1024


@dataclass(frozen=True)
class WorkerPlan:
    """`workers` is None to suit the machine. `ray` is a Ray cluster's address, or "local" to start one here."""

    workers: int | None = None
    ray: str | None = None
    transport: Transport = field(default_factory=LocalTransport)

    def __post_init__(self) -> None:
        if self.workers is not None and not (type(self.workers) is int and 1 <= self.workers <= MAX_LANES):
            raise InputError(f"workers must be a whole number from 1 to {MAX_LANES}, not {self.workers!r}")
        if self.ray not in (None, "local") and isinstance(self.transport, LocalTransport):
            raise InputError(
                "a simulation runs on one machine, so Ray must be 'local'; a cluster needs a job file"
            )

    def sharing_the_machine(self, processes: int) -> int:
        """How many of a run's processes do their work on this machine, as far as this one can tell."""
        return processes if isinstance(self.transport, LocalTransport) else int(self.ray in (None, "local"))

    def default_workers(self, cores: int, processes: int) -> int:
        """How many workers suit a machine, or a cluster, of this many cores."""
        return max(self.transport.default_workers(cores // max(self.sharing_the_machine(processes), 1)), 1)

    def room(self, me: str) -> int:
        """The most lanes that this process will serve. It opens free ports only if it asked for workers itself."""
        offered = self.transport.ports_of(me)
        return MAX_LANES if offered is None or (not offered and (self.workers or self.ray)) else len(offered)


class Group[T]:
    """Objects of one class, wherever they live. A call reaches all of them, and returns their results in order."""

    def __init__(self, size: int, run: Callable[[Callable[..., Any], list[tuple[Any, ...]]], list[Any]]) -> None:
        self._size, self._run = size, run

    def call[**P, R](self, method: Callable[Concatenate[T, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        return self._run(method, [arguments] * self._size)

    def map[R](self, method: Callable[..., R], arguments: Iterable[tuple[Any, ...]]) -> list[R]:
        """With arguments of each object's own."""
        return self._run(method, list(arguments))


def own_peak_memory(*_: Any) -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Lanes:
    """For a party that starts no workers: the objects live in its own process, and use its main links."""

    def __init__(self, party: Any) -> None:
        self.party, self.plan = party, WorkerPlan()

    @property
    def count(self) -> int:
        """The lanes that this task has started."""
        return 0

    def agree(self, most: int, by_default: int, module: str) -> int:
        """Settle the number of lanes for this task, which is at most `most`, and 0 to do without workers.

        A party that was not told how many workers to have wants at most `by_default`. Workers import `module`.
        """
        return 0

    def spread[T](self, make: Callable[..., T], arguments: Iterable[tuple[Any, ...]]) -> Group[T]:
        """Build `make(party, *each)` for each of the arguments. The k-th is on lane k modulo the count."""
        objects = [make(self.party, *each) for each in arguments]
        return Group(len(objects), lambda method, own: [method(x, *y) for x, y in zip(objects, own, strict=True)])

    def peak_memory(self) -> int:
        """The most bytes that the party's own process, or any one of its workers, has held."""
        return own_peak_memory()

    def finish(self) -> None:
        """Let the lanes end their work in good order, and stop the workers."""

    def close(self) -> None:
        """Stop the workers, whatever they are doing."""
