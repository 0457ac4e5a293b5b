"""A party's side of the dealer: asking for correlations, and expanding its shares of them.

An order is a JSON list of entries [request, masks]. A request is spelt out once, and then goes by its number.
A mask is named by its stream, in hexadecimal, or by the slot that the entry [MASK, [slot]] put it in.
"""

import json
import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from mpc.dealer.streams import ECHO, MASK, Chain, Mask, MaskType, Turns, digest, prg_of, spell
from mpc.errors import PeerError
from mpc.links import DEALER, Links
from mpc.prg import SEED_BYTES, Prg
from mpc.rings import Ring, Shape
from mpc.rounds import Rounds

Entry = tuple[Any, tuple[int | str, ...]]
_FAR_SECONDS = 0.004  # a round trip from which a routine's first pass takes longer in waiting than in work


@dataclass
class _Routine:
    entries: list[Entry] = field(default_factory=list)
    ordered: bool = False  # its next pass


class NoSupply:
    """For a run without a dealer."""

    @contextmanager
    def routine(self, key: Hashable, again: bool = False) -> Iterator[None]:
        yield

    def worth_rehearsing(self, key: Hashable) -> bool:
        return False

    def order_lanes(self, count: int) -> int:
        return count

    def finish(self) -> None:
        """There is no dealer to release."""


class Supply(NoSupply):
    """One task's correlations: `supply(kind, *arguments)` gives this party's shares.

    All parties ask for the same things in the same order, and the first party passes the requests on.
    """

    def __init__(self, links: Links, rounds: Rounds, index: int) -> None:
        self._links, self._rounds, self._index = links, rounds, index
        self._turns, self._chain = Turns(len(rounds.peers) + 1), Chain()
        self._known: dict[tuple[Any, ...], tuple[int, bytes]] = {}  # each request's number and digest
        self._unsent: list[Entry] = []
        self._routines: dict[Hashable, _Routine] = {}
        self._slots: list[bytes] = []  # the stream of the mask in each
        self._roles: dict[Hashable, int] = {}
        self._prg: Prg | None = None  # of the latest request, once it is needed
        self._recording: list[Entry] | None = None
        self._expected: list[Entry] | None = None  # what the dealer is already working on, last first

    @cached_property
    def _seed(self) -> bytes:
        return self._links.receive(DEALER, SEED_BYTES).tobytes()

    def mask(self, ring: Ring, shape: Shape, drawn: bool = True, role: Hashable = None) -> Mask:
        """A fresh uniform array, shared. It costs no traffic. Unless `drawn`, the share is left in its `prg`.

        A mask that is drawn anew before each pass of a routine, and used in it, needs the same `role` each time.
        """
        mask = Mask(MaskType(ring, shape), self._chain.advance(), self)
        if drawn:
            mask.share = ring.random(self.prg(mask), shape)
        if self._index == 0:
            self._place(mask, role)
            self._request(MASK, () if mask.slot is None else (mask.slot,))
        return mask

    def prg(self, mask: Mask) -> Prg:
        return prg_of(self._seed, mask.stream)

    def _place(self, mask: Mask, role: Hashable) -> None:
        if self._recording is not None:
            mask.slot = len(self._slots)
            self._slots.append(mask.stream)
        elif self._expected and self._expected[-1][0] == MASK:
            mask.slot = int(self._expected[-1][1][0])
            self._slots[mask.slot] = mask.stream
        elif role is not None:
            mask.slot = self._roles.setdefault(role, len(self._slots))
            self._slots[mask.slot : mask.slot + 1] = [mask.stream]

    def __call__(self, kind: Callable[..., Any], *arguments: Any) -> Any:
        masks, request, spelt = [], [kind.__name__, *arguments], None
        for place, each in enumerate(arguments, 1):
            if type(each) is Mask:
                if each.supply is not self:
                    raise RuntimeError("a mask has outlived its task")
                masks.append(each)
                request[place] = each.type
        if (known := self._known.get(key := tuple(request))) is None:
            spelt = spell(request)
            known = self._known[key] = len(self._known) + 1, digest(spelt)
        if self._index == 0:
            self._request(known[0], tuple(map(self._name, masks)), spelt)
            self._send()
        self._stream, self._prg = self._chain.advance(known[1], masks), None
        return kind(self, *arguments)

    def _name(self, mask: Mask) -> int | str:
        in_place = mask.slot is not None and self._slots[mask.slot] == mask.stream
        return mask.slot if in_place else mask.stream.hex()  # type: ignore[return-value]

    def _request(self, number: int, masks: tuple[int | str, ...], spelt: Any = None) -> None:
        if self._expected is None:
            self._unsent.append((spelt or number, masks))
            if self._recording is not None:
                self._recording.append((number, masks))
        elif not self._expected or self._expected.pop() != (number, masks):
            raise RuntimeError("a routine asked for other correlations than it did the first time")

    def _send(self) -> None:
        if self._unsent:
            self._links.send(DEALER, json.dumps(self._unsent, separators=(",", ":")).encode())
            self._unsent = []

    @contextmanager
    def routine(self, key: Hashable, again: bool = False) -> Iterator[None]:
        """A block that needs the same correlations whenever it runs under this key.

        The first pass is recorded. Later ones order everything at the start, so the dealer streams ahead and no
        party waits a round trip for it. `again` promises that the next requests are those of another pass.
        Inside another routine, or in one of several strands, it has no effect.
        """
        if self._index or self._rounds.shared or self._recording is not None or self._expected is not None:
            yield
            return
        if (routine := self._routines.get(key)) is None:
            routine = self._routines[key] = _Routine()
            self._recording = routine.entries
            yield
            self._recording = None
            if self._rounds.muted:
                routine.ordered = True
            else:
                self._order(routine, again)
        else:
            self._order(routine, not routine.ordered)
            self._order(routine, again)
            self._expected = routine.entries[::-1]
            yield
            if self._expected:
                raise RuntimeError("a routine asked for fewer correlations than it did the first time")
            self._expected = None

    def _order(self, routine: _Routine, wanted: bool) -> None:
        routine.ordered = wanted
        if wanted:
            self._unsent += routine.entries
            self._send()

    def worth_rehearsing(self, key: Hashable) -> bool:
        """Whether this is the first party, the routine is new, and the dealer is slow to answer."""
        return self._index == 0 and key not in self._routines and min(self._echo(), self._echo()) > _FAR_SECONDS

    def _echo(self) -> float:
        assert self._seed  # which comes first in the dealer's stream
        began = perf_counter()
        self._links.send_json(DEALER, ECHO)
        self._links.receive(DEALER, 0)
        return perf_counter() - began

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """What this block orders is dealt, but left for the same block to take when it runs again."""
        saved = deepcopy((self._chain, self._turns))
        yield
        self._chain, self._turns = saved

    def private(self, ring: Ring, shapes: list[Shape]) -> dict[int, np.ndarray]:
        return {self._index: self.random(ring, shapes[self._index])}

    def random(self, ring: Ring, shape: Shape) -> np.ndarray:
        self._prg = self._prg or prg_of(self._seed, self._stream)
        return ring.random(self._prg, shape)

    def derived(self, ring: Ring, shape: Shape, value: Callable[[Any], np.ndarray]) -> np.ndarray:
        assert self._seed  # which comes first in the dealer's stream
        size = ring.packed_size(math.prod(shape))
        if self._turns.next(size) == self._index and not self._rounds.muted:
            return ring.unpack(self._links.receive(DEALER, size), shape)
        return self.random(ring, shape)

    def order_lanes(self, count: int) -> int:
        """Have the dealer start workers for this many lanes, or as many as it has room for, which it returns."""
        assert self._seed  # which comes first in the dealer's stream
        if self._index == 0:
            self._links.send_json(DEALER, {"lanes": count})
        if (granted := self._links.receive_json(DEALER)) not in range(count + 1):
            raise PeerError(DEALER, "offered an impossible number of lanes")
        return int(granted)

    def finish(self) -> None:
        """Tell the dealer that no task follows."""
        assert self._seed  # so that the dealer never writes to a closed link
        if self._index == 0:
            self._links.send_json(DEALER, [])
