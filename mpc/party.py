"""The context that every protocol takes first: who I am, my links, and my source of correlations."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, Self

import numpy as np

from mpc.dealer.supply import NoSupply, Supply
from mpc.errors import Abandoned, InputError, PeerError
from mpc.lanes import Lanes
from mpc.links import DEALER, Ending, Links
from mpc.ot.transfers import Transfers
from mpc.prg import SEED_BYTES, Prg, derived_seed, fresh_seed
from mpc.rings import BITS, Z64, Ring, Shape
from mpc.rounds import Rounds
from mpc.shares import Bits, Share, Shared


def _unpadded[S: Share](x: S) -> S:
    """With zeros in the padding of bits, which can hold other secrets."""
    return x.rearranged(lambda flags: flags) if isinstance(x, Bits) else x


class Party:
    """One party's end of a connection. `names` lists the parties in the order that all agree on.

    `report` takes progress events for whoever started this party. They go to no peer. `backend` has the basic
    operations that protocols are built on: unless one is given, they take the one that suits the links.
    As a context manager, a party calls `finish` if all went well.
    """

    def __init__(
        self,
        name: str,
        names: Sequence[str],
        links: Links,
        report: Callable[[Any], Any] = lambda event: None,
        backend: Any = None,
    ) -> None:
        self.name, self.names, self.links, self.report, self.backend = name, tuple(names), links, report, backend
        self.index = self.names.index(name)
        self.leads = self.index == 0
        self.others = tuple(other for other in self.names if other != name)
        self.has_dealer = DEALER in links.sockets and len(links.sockets) == len(self.names)
        self.lanes = Lanes(self)
        self._rounds = Rounds(links, self.others)
        self.exchange, self.scatter = self._rounds.exchange, self._rounds.scatter
        self._transfers: dict[tuple[str, bool, bool], Transfers] = {}
        self._pair_seeds = self._agree_on_seeds()
        self._tasks = 0
        self._begin_task()

    def _agree_on_seeds(self) -> dict[str, bytes]:
        """A seed with each other party, from which shares of zero come. The earlier of a pair draws it."""
        seeds = {peer: fresh_seed() for peer in self.names[self.index + 1 :]}
        for peer, seed in seeds.items():
            self.links.send(peer, seed)
        return {peer: self.links.receive(peer, SEED_BYTES).tobytes() for peer in self.names[: self.index]} | seeds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with closing(self.lanes):
            if kind is None:
                self.finish()

    @classmethod
    def alone(cls, name: str = "alone") -> Party:
        """A party with no others. Its shares are the values, so any protocol gives its result in the clear."""
        return cls(name, [name], Links({}))

    @contextmanager
    def task(self) -> Iterator[None]:
        """One of any number of pieces of work on this connection. Its end takes a round.

        Its costs count from zero, and its routines, the dealer's seeds and its workers end with it. If a party
        raises InputError, the others raise `Abandoned`, and all can go on to the next task.
        """
        self.links.take_costs()
        try:
            yield
            self.lanes.finish()
        except InputError:
            with suppress(PeerError):  # the next task will meet that
                self._end_task(Ending.FAILED)
            raise
        except Abandoned as error:
            raise Abandoned(self._end_task(Ending.FOLLOWED) or error.peer) from None
        except PeerError:
            if self.lanes.count and (culprit := self._end_task(Ending.FOLLOWED)):  # which stopped its workers
                raise Abandoned(culprit) from None
            raise
        if culprit := self._end_task(Ending.DONE):
            raise Abandoned(culprit)

    def _begin_task(self) -> None:
        self._tasks, self._zeros = self._tasks + 1, 0
        self.supply = Supply(self.links, self._rounds, self.index) if self.has_dealer else NoSupply()

    def _end_task(self, ending: Ending) -> str | None:
        """Returns the first of the others that failed."""
        self.lanes.close()
        self._rounds.forget()
        dealer = [DEALER] * self.has_dealer
        heard = self.links.end_task(ending, [*self.others, *dealer * self.leads], [*self.others, *dealer])
        self.links.flush()
        if {ending, *heard.values()} != {Ending.DONE}:
            while self._transfers:
                self._transfers.popitem()[1].extension.abandoned = True
        self._begin_task()
        self.links.restart_rounds()
        return next((peer for peer in self.others if heard[peer] == Ending.FAILED), None)

    def transfers(self, peer: str, sends: bool = True, chooses: bool = True) -> Transfers:
        """Oblivious transfers with one other party, who asks for the opposite roles at the same point."""
        if (key := (peer, sends, chooses)) not in self._transfers:
            rounds = self._rounds if len(self.others) == 1 else Rounds(self.links, [peer])
            self._transfers[key] = Transfers(rounds, self.index < self.names.index(peer), sends, chooses)
        return self._transfers[key]

    def keep_transfers_ready(self) -> None:
        """For two parties that are idle: both make as many OTs as they have used since the last call."""
        for transfers in self._transfers.values() if len(self.others) == 1 else ():
            transfers.extension.keep_ready()

    def among(self, names: Sequence[str]) -> Party | None:
        """This party as one of only these, with no dealer unless they are all, or None if it is not among them."""
        names = sorted(names, key=self.names.index)
        if tuple(names) == self.names or self.name not in names:
            return self if self.name in names else None
        return Party(self.name, names, self.links if len(names) > 1 else Links({}), self.report)

    def hand_over[S: Share](self, x: S, names: Sequence[str]) -> S | None:
        """Shares among only these parties, for `among`. The others send theirs to the last, freshly masked."""
        names = sorted(names, key=self.names.index)
        if tuple(names) == self.names:
            return x
        data = self.refresh(_unpadded(x)).data
        if self.name not in names:
            self.links.send(names[-1], x.ring.pack(data))
            self.links.flush()
            return None
        for peer in (name for name in self.names if name not in names and self.name == names[-1]):
            part = self.links.receive(peer, x.ring.packed_size(data.size))
            data = x.ring.add(data, x.ring.unpack(part, data.shape))
        handed = x.like(data)
        handed.leads = self.name == names[0]
        return handed

    def together(self, *calls: Callable[[], Any]) -> list[Any]:
        """The results of protocols that do not depend on each other, in as many rounds as the longest takes.

        They may talk only through `exchange`, `scatter` and `open`.
        """
        return self._rounds.together(calls)

    @property
    def rehearsing(self) -> bool:
        return self._rounds.muted

    def rehearse(self, key: Hashable, call: Callable[[], Any]) -> None:
        """Before `call`, which is one pass of the routine `key`, spare that pass its waits for a distant dealer.

        The first party runs it with its peers cut off, only to order its correlations. The result is dropped, so
        no mask has served. The call may talk only as in `together`, and must keep nothing while `rehearsing`.
        """
        if self.lanes.count or not self.supply.worth_rehearsing(key):
            return
        assert isinstance(self.supply, Supply)
        zeros, self._rounds.muted = self._zeros, True
        try:
            with self.supply.rehearsal():
                call()
        finally:
            self._zeros, self._rounds.muted = zeros, False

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
            given, half = np.asarray(values, getattr(values, "dtype", object)), 1 << (ring.bits - 1)
            if given.size and not -half <= int(given.min()) <= int(given.max()) < half:
                raise ValueError(f"the input does not fit in {ring.bits} signed bits")
        return self.refresh(Shared(ring, own, self.leads))

    def input_bits(self, flags: np.ndarray) -> Bits:
        """Share the XOR of all parties' arrays of truth values. No message between parties."""
        return self.refresh(Bits(BITS.encode(flags), flags.shape[-1], self.leads))

    def refresh[S: Share](self, x: S) -> S:
        """New uniform shares of the same values. No message."""
        self._zeros += 1
        data = x.data
        for peer, seed in self._pair_seeds.items():
            pad = x.ring.random(Prg(derived_seed(seed, self._tasks, self._zeros)), x.data.shape)
            data = (x.ring.add if self.names.index(peer) < self.index else x.ring.subtract)(data, pad, pad)
        return x.like(data)

    def open(self, *masked: Share) -> list[np.ndarray]:
        """The ring elements behind shares that a protocol has masked, for all parties. One round.

        The shares' data must never change afterwards. Use `reveal` for a result.
        """
        packed = [x.ring.pack(x.data) for x in masked]
        messages, totals, start = self.exchange(*packed), [], 0
        for x, own in zip(masked, packed, strict=True):
            ring, total, stop = x.ring, x.data, start + len(own)
            for message in messages:
                heard = ring.unpack(message[start:stop], total.shape)
                total = ring.add(total, heard, heard)
            totals.append(total)
            start = stop
        return totals

    def reveal(self, x: Share, to: str | None = None) -> Any:
        """Disclose a result to the party `to`, or to all: signed integers, or truth values. One round.

        The others get None. Shares are refreshed first, so that they tell nothing beyond their sum.
        """
        if to is not None and to not in self.names:
            raise ValueError(f"no party is called {to!r}")
        if to is None:
            (total,) = self.open(self.refresh(_unpadded(x)))
        elif (own := self.hand_over(x, [to])) is None:
            return None
        else:
            total = own.data
        return BITS.flags(total, x.count).astype(bool) if isinstance(x, Bits) else x.ring.decode(total)

    def finish(self) -> None:
        """End a run that went well: release the dealer, and write what is still queued."""
        self.supply.finish()
        self.links.flush()
        self.lanes.finish()
