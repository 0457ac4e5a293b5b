"""Rounds of messages among the parties, which independent protocols can share.

Each protocol of a `together` runs as a strand: a coroutine that pauses between sending a round's message and
receiving the others'. Strands take turns in a fixed order, so every party sends and receives alike.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from greenlet import getcurrent, greenlet

from mpc.links import Cost, Links, Payload, size_of

_MOST_IDLE = 64


def _silence(peer: str, size: int) -> np.ndarray:
    return np.zeros(size, np.uint8)


class _Strand(greenlet):
    """One that has finished its job waits for another: a new one would have the kernel map it a stack."""

    job: Callable[[], None] | None = None

    def run(self) -> None:
        while self.job:
            self.job()
            self.job = None
            _IDLE.strands.append(self)
            self.parent.switch()


class _Idle(threading.local):
    def __init__(self) -> None:
        self.strands: deque[_Strand] = deque(maxlen=_MOST_IDLE)

    def employ(self, job: Callable[[], None], hub: greenlet) -> _Strand:
        strand = self.strands.pop() if self.strands else _Strand()
        strand.job, strand.parent = job, hub
        return strand


_IDLE = _Idle()


class Rounds:
    def __init__(self, links: Links, peers: Sequence[str]) -> None:
        self.links, self.peers = links, peers
        self._due: deque[tuple[Sequence[int], list[np.ndarray]]] = (
            deque()
        )  # a round's sizes, and where its messages go
        self._ready: deque[greenlet] = deque()
        self._hub: greenlet | None = None
        self.muted = False  # nothing is sent, and zeros are heard

    @property
    def shared(self) -> bool:
        """Whether this is one of several strands."""
        return self._hub is not None

    def exchange(self, *parts: Payload, sizes: Sequence[int] = (), pause: bool = True) -> list[np.ndarray]:
        """Send one message to every other party, and return theirs, which are as long or else of these `sizes`.

        Without `pause`, no other strand runs in between.
        """
        for peer in () if self.muted else self.peers:
            self.links.send(peer, *parts)
        return self._receive(sizes or [size_of(parts)] * len(self.peers), pause)

    def scatter(self, messages: Sequence[Payload], sizes: Sequence[int]) -> list[np.ndarray]:
        """`exchange`, with another message for each."""
        for peer, message in () if self.muted else zip(self.peers, messages, strict=True):
            self.links.send(peer, message)
        return self._receive(sizes, pause=True)

    def _receive(self, sizes: Sequence[int], pause: bool) -> list[np.ndarray]:
        heard: list[np.ndarray] = []
        if self.peers:
            self._due.append((sizes, heard))
        if pause and self._ready:
            self._ready.append(getcurrent())
            self._leave()
        while len(heard) < len(self.peers):
            sizes, into = self._due.popleft()
            into += map(_silence if self.muted else self.links.receive, self.peers, sizes, strict=True)
        if not self._due:  # or else the peers may be waiting to write, and not reading
            self.links.flush_to(self.peers)  # not to a dealer, who reads no order until its corrections are taken
        return heard

    def together(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        """The results of calls that do not depend on each other, in as many rounds as the longest takes."""
        if len(calls) < 2 or not self.peers:
            return [call() for call in calls]
        results: dict[int, Any] = {}
        caller, cost, outermost = getcurrent(), self.links.cost, self._hub is None

        def run(index: int, cost: Cost) -> None:
            self.links.charge(cost)
            results[index] = calls[index]()
            if len(results) == len(calls) and not outermost:
                self._ready.appendleft(caller)

        self._hub = self._hub or caller
        strands = [_IDLE.employ(partial(run, index, cost), self._hub) for index in range(len(calls))]
        self._ready.extendleft(reversed(strands))
        try:
            if outermost:
                while self._ready:
                    self._ready.popleft().switch()
            else:
                self._leave()
        finally:
            for index, strand in enumerate(strands):
                if strand and index not in results:  # a failure left it unfinished
                    strand.parent = caller
                    strand.throw()
            if outermost:
                self._hub = None
                self._ready.clear()
            self.links.charge(cost)
        return [results[index] for index in range(len(calls))]

    def forget(self) -> None:
        """Expect nothing more of a task that has ended."""
        self._due.clear()

    def _leave(self) -> None:
        assert self._hub is not None
        cost = self.links.cost
        self._hub.switch()
        self.links.charge(cost)
