"""Products of shared vectors with a fixed matrix, of which each party privately owns a block of rows.

An owner sends its block X once, as X - R, where only it and the dealer know R. For a vector r that another
party shares with the dealer, X r = (X - R) r + R r: that party computes the first term, and the dealer shares
out the second. A matrix must never change under its mask, so these objects keep no way to replace it.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from mpc.dealer import correlations
from mpc.dealer.streams import Mask
from mpc.party import Party
from mpc.rings import BITS, Ring, Shape
from mpc.shares import Bits, Shared
from protocols.backends.dealer.masking import supply_of

_STRIPE = 1 << 22  # elements of a block that are masked at a time, so that their memory serves again


class MaskedMatrix:
    """The parties' blocks (width, length), stacked in party order.

    Opens X - R, which is uniform. One round for each stripe; each element goes to each other party.
    """

    def __init__(self, party: Party, ring: Ring, widths: Shape, own: np.ndarray) -> None:
        self.party, self.ring, self.widths, length = party, ring, widths, own.shape[1]
        self.spans = [slice(stop - width, stop) for stop, width in zip(accumulate(widths), widths, strict=True)]
        self.mask = supply_of(party).mask(ring, (sum(widths), length), drawn=False)
        prg, step = supply_of(party).prg(self.mask), max(_STRIPE // max(64 * length, 1), 1) * 64
        self.masked = {k: ring.zeros((width, length)) for k, width in enumerate(widths) if k != party.index}
        for first in range(0, max(widths), step):
            ours, theirs = (
                own[first : first + step],
                [block[first : first + step] for block in self.masked.values()],
            )
            r = ring.random(prg, ours.shape)
            sizes = [ring.packed_size(stripe.size) for stripe in theirs]
            heard = party.exchange(ring.pack(ring.subtract(ours, r, r)), sizes=sizes)
            for stripe, message in zip(theirs, heard, strict=True):
                stripe[:] = ring.unpack(message, stripe.shape)

    def draw(
        self, counts: Sequence[int], stretch: int = 0, places: np.ndarray | None = None
    ) -> tuple[list[Mask], Shared]:
        """Fresh masks r, of so many vectors each, and shares of each block times the other parties' shares of r.

        Those are (vectors, stretches, total width), with a sum for each `stretch` of columns, or one for all. With
        public `places`, which the dealer is told, the matrix has only these columns. One pass over it serves all
        the vectors. Opens nothing. No round; the dealer sends one element for each sum.
        """
        ring, supply, length, chosen = self.ring, supply_of(self.party), self.mask.type.shape[1], ""
        if places is not None:
            length, chosen = len(places), np.packbits(np.bincount(places, minlength=length)).tobytes().hex()
        masks = [supply.mask(ring, (count, length), role=(self.mask.stream, k)) for k, count in enumerate(counts)]
        stretch = stretch or max(length, 1)
        r = np.vstack([mask.share for mask in masks])
        sums = supply(correlations.matrix_product, self.mask, self.widths, stretch, chosen, *masks)
        for owner, block in self.masked.items():
            known = ring.inner_by_stretch(r, block if places is None else block.take(places, 1), stretch)
            sums[..., self.spans[owner]] = ring.add(sums[..., self.spans[owner]], known)
        return masks, Shared(ring, sums, self.party.leads)


class MaskedNumbers(MaskedMatrix):
    """Each product takes one round, in which a party sends its share less a fresh private r."""

    def __init__(self, party: Party, ring: Ring, widths: Shape, own: np.ndarray) -> None:
        super().__init__(party, ring, widths, own)
        self._own = own

    def _factors(self, x: Shared, r: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For each owner: its rows, and what this party multiplies, so that only the others' r times R is left."""
        ring, total = self.ring, x.data
        for message in self.party.exchange(ring.pack(ring.subtract(x.data, r))):
            heard = ring.unpack(message, r.shape)
            total = ring.add(total, heard, heard)
        for owner, span in enumerate(self.spans):
            yield (span, total, self._own) if owner == self.party.index else (span, r, self.masked[owner])

    def combine(self, weights: Shared) -> Shared:
        """weights @ X. The dealer sends one element for each of the result's, as for the other two."""
        parts, total = supply_of(self.party)(correlations.matrix_combination, self.mask, self.widths, len(weights))
        for span, factor, block in self._factors(weights, parts[self.party.index]):
            total = self.ring.add(total, self.ring.inner(factor[:, span], block.T))
        return weights.like(total)

    def scaled(self, vector: Shared) -> Shared:
        """Each row of X times the vector, elementwise."""
        parts, total = supply_of(self.party)(correlations.matrix_scaling, self.mask, self.widths)
        for span, factor, block in self._factors(vector, parts[self.party.index]):
            self.ring.add(total[span], self.ring.multiply(block, factor), total[span])
        return vector.like(total)

    def inner(self, vectors: Shared) -> Shared:
        """vectors @ Xᵀ."""
        (r,), products = self.draw([len(vectors)])
        sums, (own, factor, block) = products[:, 0], list(self._factors(vectors, r.share))[self.party.index]
        sums.data[:, own] = self.ring.add(sums.data[:, own], self.ring.inner(factor, block))
        return sums


class MaskedBits(MaskedMatrix):
    """Over GF(2), with blocks of `count` columns and multiples of 64 rows."""

    def __init__(self, party: Party, widths: Shape, own: np.ndarray, count: int) -> None:
        super().__init__(party, BITS, widths, own)
        self._own, self._count = own, count

    def combine(self, picks: Bits) -> Bits:
        """Opens picks ^ f, which is uniform. One round; the dealer sends one bit for each of the result's."""
        party = self.party
        parts, total = supply_of(party)(correlations.bit_matrix_product, self.mask, self.widths, len(picks))
        f = parts[party.index]
        (opened,) = party.open(picks.like(picks.data ^ f))
        for owner, span in enumerate(self.spans):
            words = slice(span.start // 64, span.stop // 64)
            factor, block = (opened ^ f, self._own) if owner == party.index else (f, self.masked[owner])
            total = total ^ BITS.matmul(factor[:, words], block)
        return Bits(total, self._count, party.leads)
