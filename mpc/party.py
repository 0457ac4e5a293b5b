"""The context that every protocol takes first: who I am, my links, and my supply of correlations."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from mpc import correlations
from mpc.links import DEALER, Links
from mpc.rings import BITS, Z64, Ring, Shape
from mpc.shares import AnyShare, Bits, Share, Shared
from mpc.supply import NoMasks, Supply
from mpc.workers.crew import Crew
from mpc.workers.lanes import Lanes


class Party:
    """One party's end of a run. `names` lists the parties in the order that all agree on.

    `report` takes progress events for whoever started this party. They go to no peer. `crew` says what workers
    it may start, and can be replaced until it has any. As a context manager, it calls `finish` if all went well.
    """

    def __init__(
        self,
        name: str,
        names: Sequence[str],
        links: Links,
        report: Callable[[Any], None] = lambda event: None,
    ) -> None:
        self.name, self.names, self.links, self.report = name, tuple(names), links, report
        self.index = self.names.index(name)
        self.leads = self.index == 0
        self.crew = Crew()
        self.lanes = Lanes(self)
        self.others = tuple(other for other in self.names if other != name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with self.lanes:
            if kind is None:
                self.finish()

    @classmethod
    def alone(cls, name: str = "alone") -> "Party":
        """A party with no others. Its shares are the values, so any protocol gives its result in the clear."""
        return cls(name, [name], Links({}))

    @cached_property
    def supply(self) -> Supply | NoMasks:
        if not self.others:
            return NoMasks()
        if DEALER not in self.links.sockets:
            raise RuntimeError("this protocol needs a dealer, and the run has none")
        return Supply(self.links, self.index, len(self.names))

    def announce(self, value: Any) -> dict[str, Any]:
        """Tell every party a public JSON value, and return everyone's, in party order. One round."""
        for peer in self.others:
            self.links.send_json(peer, value)
        heard = {name: value if name == self.name else self.links.receive_json(name) for name in self.names}
        self.links.flush()
        return heard

    def public(self, values: Any, ring: Ring = Z64) -> Shared:
        """Integers that all parties know, as a share."""
        elements = ring.encode(values)
        return Shared(ring, elements if self.leads else ring.zeros(elements.shape), self.leads)

    def input(self, owner: str, values: Any, shape: Shape, ring: Ring = Z64) -> Shared:
        """Share the owner's integers. The others' `values` are ignored. No message between parties."""
        if owner not in self.names:
            raise ValueError(f"no party is called {owner!r}")
        own = ring.zeros(shape)
        if self.name == owner:
            own = ring.encode(values)
            if own.shape != tuple(shape):
                raise ValueError(f"the input has shape {own.shape}, not the declared {tuple(shape)}")
            given, half = np.asarray(values, getattr(values, "dtype", object)), 1 << ring.bits - 1
            if given.size and not -half <= int(given.min()) <= int(given.max()) < half:
                raise ValueError(f"the input does not fit in {ring.bits} signed bits")
        return self.refresh(Shared(ring, own, self.leads))

    def input_bits(self, flags: np.ndarray) -> Bits:
        """Share the XOR of all parties' arrays of truth values. No message between parties."""
        return self.refresh(Bits(BITS.encode(flags), flags.shape[-1], self.leads))

    def refresh(self, x: AnyShare) -> AnyShare:
        """New uniform shares of the same values."""
        return x.like(x.ring.add(x.data, self.supply(correlations.zeros, x.ring, x.data.shape)))

    def exchange(self, message: np.ndarray) -> list[np.ndarray]:
        """Send bytes to every other party, and return the equally long messages of theirs. One round."""
        for peer in self.others:
            self.links.send(peer, message)
        heard = [self.links.receive(peer, message.nbytes) for peer in self.others]
        self.links.flush()
        return heard

    def open(self, *masked: Share) -> list[np.ndarray]:
        """The ring elements behind shares that a protocol has masked, for all parties. One round.

        Use `reveal` for a result.
        """
        totals = [x.data for x in masked]
        if self.others:
            packed = [x.ring.pack(x.data) for x in masked]
            for message in self.exchange(packed[0] if len(packed) == 1 else np.concatenate(packed)):
                start = 0
                for k, x in enumerate(masked):
                    heard = x.ring.unpack(message[start : start + len(packed[k])], x.data.shape)
                    totals[k], start = x.ring.add(totals[k], heard, heard), start + len(packed[k])
        return totals

    def reveal(self, x: Share, to: str | None = None) -> Any:
        """Disclose a result to the party `to`, or to all: signed integers, or truth values. One round.

        The others get None. Shares are refreshed first, so that they tell nothing beyond their sum.
        """
        if to is not None and to not in self.names:
            raise ValueError(f"no party is called {to!r}")
        if isinstance(x, Bits):
            x = x.rearranged(lambda flags: flags)  # clears the padding
        x = self.refresh(x)
        if to is None:
            (total,) = self.open(x)
        elif to == self.name:
            total = x.data
            for peer in self.others:
                part = self.links.receive(peer, x.data.size * x.ring.size)
                total = x.ring.add(total, x.ring.unpack(part, x.data.shape))
        else:
            self.links.send(to, x.ring.pack(x.data))
            self.links.flush()
            return None
        return BITS.flags(total, x.count).astype(bool) if isinstance(x, Bits) else x.ring.decode(total)

    def finish(self) -> None:
        """End a run that went well: release the dealer, and write what is still queued."""
        if DEALER in self.links.sockets:
            self.supply.finish()
        self.links.flush()
        self.lanes.finish()
