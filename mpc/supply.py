"""A party's side of the dealer: asking for correlations, and expanding its shares of them."""

import json
import math
import operator
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mpc.links import DEALER, Links
from mpc.prg import SEED_BYTES, Prg
from mpc.rings import Ring, Shape


def _spelt(argument: Ring | np.integer) -> Any:
    return {"ring": argument.bits} if isinstance(argument, Ring) else operator.index(argument)


class Turns:
    """Who is sent the next correction: the party that has been sent least, so that the links share the load."""

    def __init__(self, parties: int) -> None:
        self._sent = [0] * parties

    def next(self, size: int) -> int:
        turn = self._sent.index(min(self._sent))
        self._sent[turn] += size
        return turn


class NoMasks:
    """The supply of a party that is alone. Every mask is zero, so protocols compute in the clear."""

    def __init__(self) -> None:
        self.held: dict[str, Any] = {}

    def __call__(self, kind: Callable[..., Any], *arguments: Any) -> Any:
        return kind(self, *arguments)

    def private(self, ring: Ring, shapes: list[Shape]) -> dict[int, np.ndarray]:
        raise RuntimeError("a party that is alone has nobody to hide a matrix from")

    def random(self, ring: Ring, shape: Shape) -> np.ndarray:
        return ring.zeros(shape)

    def derived(self, ring: Ring, shape: Shape, value: Callable[[], np.ndarray]) -> np.ndarray:
        return ring.zeros(shape)  # every derived value is a product or a piece of masks

    @contextmanager
    def routine(self, key: Hashable) -> Iterator[None]:
        yield

    def finish(self) -> None:
        """There is no dealer to release."""


class Supply:
    """Correlations from the dealer: `supply(kind, *arguments)` gives this party's shares.

    All parties ask for the same things in the same order, and the first party passes the requests on.
    """

    def __init__(self, links: Links, index: int, parties: int) -> None:
        self.held: dict[str, Any] = {}
        self._links, self._index, self._turns = links, index, Turns(parties)
        self._prg = Prg(links.receive(DEALER, SEED_BYTES).tobytes())
        self._served = 0
        self._numbers: dict[tuple[Any, ...], int] = {}  # a request is spelt out once, and then goes by number
        self._routines: dict[Hashable, list[int]] = {}
        self._recordings: list[list[int]] = []
        self._ordered: list[int] = []  # what the dealer is already working on, last first

    def __call__(self, kind: Callable[..., Any], *arguments: Any) -> Any:
        if self._index == 0:
            self._request((kind.__name__, *arguments))
        self._served += 1
        self._prg.seek(self._served)
        return kind(self, *arguments)

    def _request(self, request: tuple[Any, ...]) -> None:
        known = len(self._numbers)
        number = self._numbers.setdefault(request, known)
        for recording in self._recordings:
            recording.append(number)
        if not self._ordered:
            self._order([request if number == known else number])
        elif self._ordered.pop() != number:
            raise RuntimeError("a routine asked for other correlations than it did the first time")

    def _order(self, requests: list[Any]) -> None:
        self._links.send(DEALER, json.dumps(requests, separators=(",", ":"), default=_spelt).encode())

    @contextmanager
    def routine(self, key: Hashable) -> Iterator[None]:
        """A block that needs the same correlations whenever it runs under this key.

        The first run is recorded. Later runs order everything at the start, so the dealer streams ahead and
        no party waits a round trip for it.
        """
        outermost = not self._ordered
        if key in self._routines:
            if outermost and self._routines[key]:
                self._order(self._routines[key])
                self._ordered = self._routines[key][::-1]
            yield
            if outermost and self._ordered:
                raise RuntimeError("a routine asked for fewer correlations than it did the first time")
        else:
            self._recordings.append([])
            yield
            self._routines[key] = self._recordings.pop()

    def private(self, ring: Ring, shapes: list[Shape]) -> dict[int, np.ndarray]:
        return {self._index: self.random(ring, shapes[self._index])}

    def random(self, ring: Ring, shape: Shape) -> np.ndarray:
        return ring.random(self._prg, shape)

    def derived(self, ring: Ring, shape: Shape, value: Callable[[], np.ndarray]) -> np.ndarray:
        size = math.prod(shape) * ring.size
        if self._turns.next(size) == self._index:
            return ring.unpack(self._links.receive(DEALER, size), shape)
        return self.random(ring, shape)

    def order_lanes(self, count: int) -> None:
        """Have the dealer start workers for this many lanes."""
        if self._index == 0:
            self._order([{"lanes": count}])

    def finish(self) -> None:
        """Tell the dealer that nothing more is needed."""
        if self._index == 0:
            self._order([])
