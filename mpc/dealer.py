"""The dealer: it holds no data, hears only which correlations to make, and sends seeds and corrections."""

import json
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from types import GeneratorType
from typing import Any

import numpy as np

from mpc.correlations import KINDS
from mpc.errors import InputError, PeerError
from mpc.links import DEALER, JSON_LIMIT, Links
from mpc.prg import Prg, fresh_seed
from mpc.rings import Ring, Shape, ring
from mpc.supply import Turns
from mpc.workers.crew import MAX_LANES, Crew
from mpc.workers.lanes import Workforce

_AHEAD_BYTES = 1 << 23  # corrections that may wait in memory, beyond what the sockets hold


class _Dealer:
    def __init__(self, links: Links, names: Sequence[str]) -> None:
        self.held: dict[str, Any] = {}
        self._links, self._names, self._turns = links, names, Turns(len(names))
        self._served = 0
        self._prgs = []
        for name in names:
            seed = fresh_seed()
            links.send(name, seed)
            self._prgs.append(Prg(seed))

    def deal(self, kind: str, *arguments: Any) -> None:
        self._served += 1
        for prg in self._prgs:
            prg.seek(self._served)
        result = KINDS[kind](self, *arguments)
        if isinstance(result, GeneratorType):
            deque(result, maxlen=0)

    def private(self, ring: Ring, shapes: list[Shape]) -> dict[int, np.ndarray]:
        return {index: ring.random(prg, shapes[index]) for index, prg in enumerate(self._prgs)}

    def random(self, ring: Ring, shape: Shape) -> np.ndarray:
        total = ring.random(self._prgs[0], shape)
        for prg in self._prgs[1:]:
            ring.add(total, ring.random(prg, shape), total)
        return total

    def derived(self, ring: Ring, shape: Shape, value: Callable[[], np.ndarray]) -> np.ndarray:
        turn = self._turns.next(math.prod(shape) * ring.size)
        correction = whole = value()
        for index, prg in enumerate(self._prgs):
            if index != turn:
                share = ring.random(prg, shape)
                correction = ring.subtract(correction, share, share)
        self._links.send(self._names[turn], ring.pack(correction))
        self._links.flush(_AHEAD_BYTES)
        return whole


def _orders(links: Links, leader: str) -> Iterator[Any]:
    def decode(item: dict[str, Any]) -> Any:
        return ring(item["ring"]) if "ring" in item else item

    while order := json.loads(links.receive(leader, JSON_LIMIT, exact=False).tobytes(), object_hook=decode):
        yield from order


def serve(links: Links, names: Sequence[str], crew: Crew | None = None) -> None:
    """Deal correlations to the parties `names` until they finish. If they use workers, so does the dealer."""
    dealer = _Dealer(links, names)
    known: list[list[Any]] = []
    with Workforce(DEALER, names, links, lambda: crew or Crew()) as workforce:
        try:
            for request in _orders(links, names[0]):
                if isinstance(request, dict):
                    workforce.start(range(MAX_LANES + 1).index(request["lanes"]), set())
                    continue
                if isinstance(request, list):
                    known.append([tuple(item) if isinstance(item, list) else item for item in request])
                dealer.deal(*known[request if isinstance(request, int) else -1])
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise PeerError(names[0], "asked for a correlation that does not exist") from None
        links.flush()
        workforce.finish()
