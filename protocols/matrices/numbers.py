"""A fixed matrix X of numbers (terms x rows), and what a linear model asks of it: w X, X g and X diag(h) Xᵀ.

X is shared, or else each party privately owns some of its terms. With a dealer it is opened once under a mask.
Two parties alone cut their numbers into bit planes, which are then questions as in a tree: w X is routing, and
the sums over rows are histograms. Both ways give the same integers, and open only masked values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np

from mpc.party import Party
from mpc.rings import BITS, Z64, Ring, Shape
from mpc.shares import Shared, concatenate, stack
from protocols.backends.dealer.matrices import MaskedNumbers
from protocols.backends.ot.products import multiply_private
from protocols.blocks import interleaved
from protocols.lattice.fourier import DEGREE
from protocols.lattice.hinted import Hinted, Tiling, best_run
from protocols.matrices.bucket_sums import LatticeSums, noise_bits
from protocols.products import inner, matmul, multiply, reusable
from protocols.truncation import denoise, extend

STRETCH = 1 << 12  # rows, which a sample takes or leaves together
_BLOCK_CELLS = 1 << 18  # of a block under a dealer's mask
_PLANE_ROWS = 4 * DEGREE
_UNPACKED_BITS = 1 << 17
_DIGIT_RING_BITS = 44  # which leaves the lattice's noise 20 bits
_FEW_CELLS = 1 << 12  # up to here, OT costs less than the lattice


@dataclass(frozen=True, eq=False, repr=False)
class Numbers:
    """X in a `ring`, with entries of `bits` signed bits.

    `part(rows)` is this party's own terms as int64, of which the parties have `widths`. Without those, it is a
    share of all the terms, which may take rounds.
    """

    terms: int
    rows: int
    ring: Ring
    bits: int
    part: Callable[[slice], Any]
    widths: Shape | None = None

    def blocks(self, size: int) -> list[slice]:
        return [slice(first, min(first + size, self.rows)) for first in range(0, self.rows, size)]

    @property
    def block_rows(self) -> int:
        """A block lies within a stretch."""
        return min(max(1 << (_BLOCK_CELLS // self.terms).bit_length() >> 1, STRETCH // 4), STRETCH)

    def share(self, party: Party, rows: slice) -> Shared:
        """An owner's share is its numbers, and the others' is 0. No protocol sends a share without a mask."""
        if self.widths is None:
            return self.part(rows)
        data, first = self.ring.zeros((self.terms, rows.stop - rows.start)), sum(self.widths[: party.index])
        data[first : first + self.widths[party.index]] = self.ring.encode(self.part(rows))
        return Shared(self.ring, data, party.leads)


class NumberMatrix(Protocol):
    operands: Ring  # that of g and h

    def combine(self, weights: Shared) -> Shared:
        """weights @ X, for (vectors, terms)."""

    def moments(self, g: Shared, h: Shared, bits: int, stride: int = 1) -> Shared:
        """X g, and below it X diag(h) Xᵀ: (1 + terms, terms). h has `bits` signed bits.

        The latter takes only the first of every `stride` stretches of rows, which with a dealer costs less.
        """


def number_matrix(party: Party, x: Numbers, sums: Ring, uses: int) -> NumberMatrix:
    """For so many `uses`. The sums of |g|, and of |h x| for a term, fit in the ring `sums` with a bit to spare."""
    return _Masked(party, x) if party.has_dealer or not party.others else _SummedPlanes(party, x, uses, sums)


def combine_once(party: Party, weights: Shared, x: Numbers) -> Shared:
    """weights @ X, where X serves for nothing else."""
    if x.widths and party.others and not party.has_dealer and len(weights) * x.terms * x.rows > _FEW_CELLS:
        return _Planes(party, x, len(weights)).combine(weights)
    (ready,) = reusable(party, weights)
    return concatenate([matmul(party, ready, x.share(party, rows)) for rows in x.blocks(x.block_rows)], 1)


class _SharedBlock:
    """`MaskedNumbers`, for a block that nobody owns: by Beaver's products."""

    def __init__(self, party: Party, share: Shared) -> None:
        self._party, (self._ready,) = party, reusable(party, share)

    def combine(self, weights: Shared) -> Shared:
        return matmul(self._party, weights, self._ready)

    def scaled(self, vector: Shared) -> Shared:
        return multiply(self._party, self._ready, vector)

    def inner(self, vectors: Shared) -> Shared:
        return inner(self._party, vectors, self._ready)


class _Masked:
    """`combine` costs an element a row, and `moments` one for each cell on every link."""

    def __init__(self, party: Party, x: Numbers) -> None:
        def block(rows: slice) -> MaskedNumbers | _SharedBlock:
            if x.widths and party.has_dealer:
                return MaskedNumbers(party, x.ring, x.widths, x.ring.encode(x.part(rows)))
            return _SharedBlock(party, x.share(party, rows))

        self._party, self.operands, self._rows = party, x.ring, x.blocks(x.block_rows)
        self._blocks = list(interleaved(party, [partial(block, rows) for rows in self._rows]))

    def combine(self, weights: Shared) -> Shared:
        calls = [partial(block.combine, weights) for block in self._blocks]
        return concatenate(list(interleaved(self._party, calls)), 1)

    def moments(self, g: Shared, h: Shared, bits: int, stride: int = 1) -> Shared:
        def of_block(block: MaskedNumbers | _SharedBlock, rows: slice) -> Shared:
            if rows.start // STRETCH % stride:
                sums = block.inner(g[None, rows])
                return concatenate([sums, sums.like(sums.ring.zeros((sums.size, sums.size)))])
            return block.inner(concatenate([g[None, rows], block.scaled(h[rows])]))

        calls = list(map(partial(partial, of_block), self._blocks, self._rows, strict=True))
        return reduce(Shared.__add__, interleaved(self._party, calls))


@dataclass(frozen=True, eq=False, repr=False)
class _PlaneBlock:
    """Some rows' bit planes, with all that `LatticeSums` needs of selectors."""

    planes: np.ndarray
    rows: int

    def sums(self, vectors: np.ndarray) -> np.ndarray:
        total, words = (
            Z64.zeros((len(vectors), len(self.planes))),
            max(_UNPACKED_BITS // len(self.planes) // 64, 8),
        )
        for first in range(0, self.planes.shape[1], words):
            some = vectors[:, 64 * first : 64 * (first + words)]
            flags = BITS.flags(self.planes[:, first : first + words], some.shape[1])
            total += Z64.inner(some, flags.astype(np.uint64))
        return total


class _Planes:
    """By ring-LWE, between two parties. Of a shared X, each party's share is its private matrix.

    `combine` costs a few OTs a row.
    """

    def __init__(self, party: Party, x: Numbers, uses: int) -> None:
        self._party, self._x, self._rows = party, x, x.blocks(_PLANE_ROWS)
        self._shares = [x.share(party, rows) for rows in self._rows]
        stops, bits = np.cumsum(x.widths or [x.terms] * 2), x.bits if x.widths else x.ring.bits
        self._terms = [np.arange(start, stop) % x.terms for start, stop in zip([0, stops[0]], stops, strict=True)]
        self._widths = tuple(max(-(-len(terms) * bits // 64), 1) * 64 for terms in self._terms)
        self._values = np.array([*(1 << place for place in range(bits - 1)), -1 << (bits - 1)], object)
        self._blocks = [self._cut(share.data[self._terms[party.index]]) for share in self._shares]
        own, other = self._widths[party.index], self._widths[1 - party.index]
        _, run = best_run(self._widths, _DIGIT_RING_BITS, x.rows, 3 * uses)
        self._tiling = Tiling(party.transfers(party.others[0]), (own, other), _DIGIT_RING_BITS, run)
        self._matrix = Hinted(self._tiling, np.hstack([block.planes for block in self._blocks]))

    def _cut(self, own: np.ndarray) -> _PlaneBlock:
        bits, rows = len(self._values), own.shape[1]
        planes = BITS.zeros((self._widths[self._party.index], -(-rows // 64)))
        for k, term in enumerate(own):
            planes[k * bits : (k + 1) * bits] = self._x.ring.planes(term, bits)
        return _PlaneBlock(planes, rows)

    def combine(self, weights: Shared) -> Shared:
        """Each share of a plane's weight goes as digits, whose sums are exact. The last may wrap."""
        party, ring, tiling, matrix = self._party, weights.ring, self._tiling, self._matrix
        digit = _DIGIT_RING_BITS - 2 - (2 * sum(self._widths)).bit_length()
        lows = range(0, max(ring.bits - _DIGIT_RING_BITS, 0) + digit, digit)
        parts = [ring.zeros((len(weights), width)) for width in self._widths]
        for part, terms in zip(parts, self._terms, strict=True):
            by_plane = (weights[:, terms, None] * self._values).data.reshape(len(weights), -1)
            part[:, : by_plane.shape[1]] = by_plane

        def noisy(vector: int, low: int, high: int) -> np.ndarray:
            own, other = (
                ring.field(parts[k][None, vector], low, high, Z64) for k in (party.index, 1 - party.index)
            )
            return np.hstack(list(matrix.products(own, other)))[0, : self._x.rows]

        def product(vector: int) -> Shared:
            calls = map(partial(partial, noisy, vector), lows, [*lows[1:], ring.bits], strict=True)
            sums = Shared(tiling.modulus, np.stack(party.together(*calls)), party.leads)
            digits = denoise(party, sums, tiling.shift, ring)
            return (digits * np.array([1 << low for low in lows], object)[:, None]).sum(0)

        return stack([product(vector) for vector in range(len(weights))])


class _SummedPlanes(_Planes):
    """`moments` costs one `multiply` of every cell, and a histogram for each term."""

    def __init__(self, party: Party, x: Numbers, uses: int, sums: Ring) -> None:
        super().__init__(party, x, uses)
        roundings = 8 * uses * (1 + x.terms) * sum(self._widths)  # with room for digits
        blocks: Any = self._blocks
        self.operands = sums
        self._histograms = LatticeSums(party, self._widths, blocks, sums, noise_bits(x.rows, 2, roundings))

    def moments(self, g: Shared, h: Shared, bits: int, stride: int = 1) -> Shared:
        party, x, count = self._party, self._x, 1 + self._x.terms
        h = h * (np.arange(x.rows) // STRETCH % stride == 0)

        def vectors(share: Shared, rows: slice) -> Shared:
            return concatenate([g[None, rows], self._scaled(share.narrow(h.ring.bits), h[rows], bits)])

        by_plane = self._histograms(
            count, list(map(partial(partial, vectors), self._shares, self._rows, strict=True))
        )
        by_plane, total = extend(party, by_plane[:, :-1], x.ring), x.ring.zeros((count, x.terms))
        for first, terms in zip([0, self._widths[0]], self._terms, strict=True):
            own = by_plane[:, first : first + len(terms) * len(self._values)]
            sums = (own.reshape(count, len(terms), len(self._values)) * self._values).sum(2)
            total[:, terms] = x.ring.add(total[:, terms], sums.data)
        return by_plane.like(total)

    def _scaled(self, share: Shared, h: Shared, bits: int) -> Shared:
        party, widths = self._party, self._x.widths
        if widths is None:
            return multiply(party, h, share, bits)
        own = share[np.resize(self._terms[party.index], max(widths))]  # both bring as many
        both = multiply_private(party.transfers(party.others[0]), h, own, bits)[:: 1 if party.leads else -1]
        return concatenate([part[:width] for part, width in zip(both, widths, strict=True)])
