"""The dealer: it holds no data, hears only which correlations to make, and sends seeds and corrections."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from types import GeneratorType
from typing import Any, Protocol

import numpy as np

from mpc.dealer.correlations import KINDS
from mpc.dealer.streams import ECHO, MASK, Chain, Mask, MaskType, Turns, digest, prg_of, read, read_stream
from mpc.errors import InputError, PeerError
from mpc.lanes import MAX_LANES
from mpc.links import Ending, Links
from mpc.prg import fresh_seed
from mpc.rings import Ring, Shape

_AHEAD_BYTES = 1 << 23  # corrections that may wait in memory, beyond what the sockets hold
_RECENT = 4  # masks that are kept, since the next few requests often need the same ones


class DealersWorkers(Protocol):
    def room(self) -> int: ...
    def start(self, count: int, modules: set[str]) -> None: ...
    def finish(self) -> None: ...
    def close(self) -> None: ...


class Dealer:
    """The dealer's side of one task, with seeds of its own."""

    def __init__(self, links: Links, names: Sequence[str]) -> None:
        self._links, self._names, self._turns, self._chain = links, names, Turns(len(names)), Chain()
        self._known: dict[int, tuple[tuple[Any, ...], bytes]] = {}
        self._slots: dict[int, bytes] = {}
        self._recent: dict[tuple[bytes, MaskType], np.ndarray] = {}
        self._kept: dict[tuple[bytes, MaskType], np.ndarray] = {}
        self._seeds = [fresh_seed() for _ in names]
        for name, seed in zip(names, self._seeds, strict=True):
            links.send(name, seed)

    def deal(self, request: Any, named: Sequence[int | str]) -> None:
        """Serve one entry of an order."""
        if request == MASK:
            self._slots.update(dict.fromkeys(map(int, named), self._chain.advance()))
            return
        if isinstance(request, list):
            self._known[len(self._known) + 1] = read(request), digest(request)
            request = len(self._known)
        (kind, *arguments), text = self._known[request]
        streams = (read_stream(name) if isinstance(name, str) else self._slots[name] for name in named)
        arguments = [Mask(each, next(streams)) if type(each) is MaskType else each for each in arguments]
        stream = self._chain.advance(text, [each for each in arguments if type(each) is Mask])
        self._prgs = [prg_of(seed, stream) for seed in self._seeds]
        result = KINDS[kind](self, *arguments)
        if isinstance(result, GeneratorType):
            deque(result, maxlen=0)

    def share_of(self, mask: Mask, index: int, shape: Shape, skipped: int = 0) -> np.ndarray:
        """What one party drew for a mask, after elements that fill whole blocks of AES."""
        prg = prg_of(self._seeds[index], mask.stream)
        prg.skip(skipped * mask.type.ring.dtype.itemsize // 8)
        return mask.type.ring.random(prg, shape)

    def value_of(self, mask: Mask) -> np.ndarray:
        if (total := self._recent.get(key := (mask.stream, mask.type))) is None:
            ring, shape = mask.type
            total = self._recent[key] = self.share_of(mask, 0, shape)
            for index in range(1, len(self._seeds)):
                ring.add(total, self.share_of(mask, index, shape), total)
            if len(self._recent) > _RECENT:
                del self._recent[next(iter(self._recent))]
        return total

    def kept(self, mask: Mask, make: Callable[[], np.ndarray]) -> np.ndarray:
        """What is made of a mask that serves many requests. It stays until another takes its place."""
        if (key := (mask.stream, mask.type)) not in self._kept:
            self._kept = {key: make()}
        return self._kept[key]

    def private(self, ring: Ring, shapes: list[Shape]) -> dict[int, np.ndarray]:
        return {index: ring.random(prg, shapes[index]) for index, prg in enumerate(self._prgs)}

    def random(self, ring: Ring, shape: Shape) -> np.ndarray:
        total = ring.random(self._prgs[0], shape)
        for prg in self._prgs[1:]:
            ring.add(total, ring.random(prg, shape), total)
        return total

    def derived(self, ring: Ring, shape: Shape, value: Callable[[Any], np.ndarray]) -> np.ndarray:
        turn = self._turns.next(ring.packed_size(math.prod(shape)))
        correction = whole = value(self)
        if whole.shape != shape:  # a pad would be broadcast, and so hide several values
            raise ValueError("a correlation has another shape than was ordered")
        for index, prg in enumerate(self._prgs):
            if index != turn:
                share = ring.random(prg, shape)
                correction = ring.subtract(correction, share, share)
        self._links.send(self._names[turn], ring.pack(correction))
        self._links.flush(_AHEAD_BYTES)
        return whole


def serve(links: Links, names: Sequence[str], workers: DealersWorkers | None = None) -> None:
    """Deal to the parties `names`, task after task, until they finish."""
    while _serve_task(links, names, workers):
        pass


def _serve_task(links: Links, names: Sequence[str], workers: DealersWorkers | None) -> bool:
    """Says whether another task may follow."""
    dealer, leader = Dealer(links, names), names[0]
    with closing(workers) if workers else nullcontext():
        while (ending := links.next_ending(leader)) is None and (order := links.receive_json(leader)):
            try:
                if order == ECHO:
                    links.send(leader, b"")
                    continue
                if isinstance(order, dict):
                    count = min(range(MAX_LANES + 1).index(order["lanes"]), workers.room() if workers else 0)
                    for name in names:
                        links.send_json(name, count)
                    if workers and count:
                        links.flush()
                        workers.start(count, set())
                    continue
                for entry in order:
                    dealer.deal(*entry)
            except InputError:
                raise
            except ValueError, TypeError, LookupError, AttributeError, RecursionError, StopIteration:
                raise PeerError(leader, "asked for a correlation that does not exist") from None
        if ending is not None:
            links.end_task(ending, names, [leader])
        links.flush()
        if workers and ending in (None, Ending.DONE):
            workers.finish()
    return ending is not None
