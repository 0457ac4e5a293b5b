"""An endless supply of COTs between two parties: base OTs start SoftSpoken, which starts Ferret."""

import itertools
from collections.abc import Iterator

import numpy as np

from mpc.kernels.allocator import aligned
from mpc.ot import ferret, softspoken
from mpc.ot.base import COUNT, base_transfers
from mpc.prg import Prg, derived_seed
from mpc.rounds import Rounds

PHASE = "transfers"

_FIRST_BATCH = 1 << 14
_PIECE = 1 << 14  # COTs that Ferret makes at a time: they are used while they are in cache
_FIRST_GROVES = 128
_MOST_READY = 1 << 18
_NOTHING = np.empty((0, 2), np.uint64)


class Extension:
    """This party as the sender of one direction, with its `delta`, and as the chooser of the other.

    The two advance in step. Either may be left out, if the peer leaves out its opposite. `salts` are public and
    random, for the direction in which this party sends and for the other. Setting up takes three rounds.
    """

    def __init__(self, rounds: Rounds, sends: bool = True, chooses: bool = True) -> None:
        self._rounds, self._roles = rounds, (sends, chooses)
        self.delta = Prg().words(2) | np.array([1, 0], np.uint64)
        bits = np.unpackbits(self.delta.view(np.uint8), count=COUNT, bitorder="little")
        with rounds.links.phase(PHASE):
            keys = base_transfers(rounds, 1 - bits)
            self.salts, self._chooser = keys.salts[::-1], softspoken.Chooser(keys.offered)
            (setup,) = rounds.exchange(self._chooser.setup, pause=False)
            self._sender = softspoken.Sender(bits, keys.chosen, setup)
        self.abandoned = False  # once the two ends may have stopped at different places
        self._stock, self._made = (_NOTHING, _NOTHING), 0
        self._taken = 0  # since `keep_ready`
        self._silent: Iterator[tuple[np.ndarray, np.ndarray]] | None = None

    def take(self, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """So many fresh COTs each way, a multiple of 8, in pieces: the sender's blocks, and the chooser's.

        A piece is overwritten by a later one. A direction that is left out has no blocks. Now and then this takes
        a round, in which no other strand runs.
        """
        if self.abandoned:
            raise RuntimeError("these transfers belong to a task that failed")
        self._taken += count
        while count:
            if not (stocked := max(map(len, self._stock))):
                with self._rounds.links.phase(PHASE):
                    self._stock = self._more(count)
                continue
            taken = min(count, stocked)
            sent, chosen = self._stock
            self._stock, count = (sent[taken:], chosen[taken:]), count - taken
            yield sent[:taken], chosen[:taken]

    def keep_ready(self) -> None:
        """Stock as many COTs as were taken since the last call, up to a bound. The peer does so too."""
        count, self._taken = min(self._taken, _MOST_READY), 0
        if (stocked := max(map(len, self._stock))) >= count:
            return
        pieces = [self._stock]
        with self._rounds.links.phase(PHASE):
            while stocked < count:
                pieces[-1] = pieces[-1][0].copy(), pieces[-1][1].copy()  # the next piece may overwrite it
                pieces.append(self._more(count - stocked))
                stocked += max(map(len, pieces[-1]))
        sent, chosen = map(np.concatenate, zip(*pieces, strict=True))
        self._stock = sent, chosen

    def _more(self, wanted: int) -> tuple[np.ndarray, np.ndarray]:
        """By SoftSpoken, until that would have cost more than starting Ferret does."""
        batch = max(wanted, self._made, _FIRST_BATCH)
        if self._silent is None and self._made + batch <= ferret.BASE:
            self._made += batch
            return self._loud(batch)
        self._silent = self._silent or self._iterations(self._loud(ferret.BASE))
        return next(self._silent)

    def _loud(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        (sends, chooses), count = self._roles, count + -count % 512
        message, chosen = self._chooser.extend(count) if chooses else (_NOTHING, _NOTHING)
        (heard,) = self._rounds.exchange(message, sizes=[sends * softspoken.correction_bytes(count)], pause=False)
        return self._sender.extend(count, heard) if sends else _NOTHING, chosen

    def _iterations(self, bases: tuple[np.ndarray, np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        size, kept = ferret.INSTANCES << ferret.DEPTH, ferret.BASE + -ferret.BASE % _PIECE
        pieces, spare, step = self._buffers(_PIECE), self._buffers(kept), _PIECE // size
        source = ferret.Ferret(self.delta)
        for number in itertools.count():
            source.begin(bases, [derived_seed(salt, number) for salt in self.salts])
            bases, told = spare, 0
            for first in range(0, ferret.GROVES, step):
                if first == told:  # a short job pays for few trees, and a long one takes few rounds
                    told = ferret.GROVES if number else min(max(2 * told, _FIRST_GROVES), ferret.GROVES)
                    self._tell(source, slice(first, told))
                place = kept - (ferret.GROVES - first) * size  # in the next base, for the last trees
                outs = pieces if place < 0 else (each[place : place + _PIECE] for each in spare)
                source.expand(slice(first, first + step), *(out.reshape(-1) for out in outs))
                if place < 0:
                    yield pieces

    def _buffers(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        sent, chosen = (aligned(count * role, 2, dtype=np.uint64) for role in self._roles)
        return sent, chosen

    def _tell(self, source: ferret.Ferret, groves: slice) -> None:
        size = (groves.stop - groves.start) * ferret.DEPTH * ferret.INSTANCES * 16 * self._roles[1]
        source.accept(groves, self._rounds.exchange(source.message(groves), sizes=[size], pause=False)[0])
