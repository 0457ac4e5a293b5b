"""Histograms under a dealer's uniform masks."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate

import numpy as np

from mpc.dealer.streams import Mask
from mpc.party import Party
from mpc.rings import BITS, U32, Ring, Shape
from mpc.shares import Shared, concatenate
from protocols.backends.dealer.masking import Masked, under
from protocols.backends.dealer.matrices import MaskedMatrix
from protocols.blocks import interleaved
from protocols.matrices.bucket_sums.vectors import Vectors, widened
from protocols.matrices.selectors import Selectors
from protocols.truncation import extend


class _Block:
    """Some rows' matrix, and the masks that are ready for their next vectors."""

    def __init__(
        self, party: Party, widths: Shape, selectors: Selectors, ring: Ring, ahead: Sequence[int], stretch: int
    ) -> None:
        self._party, self._ahead, self._stretch = party, ahead, stretch or max(selectors.rows, 1)
        self._all = self._selectors = selectors
        self._matrix = MaskedMatrix(party, ring, widths, BITS.flags(selectors.planes, selectors.rows))
        self._rows: np.ndarray | None = None
        self._stock: list[tuple[Mask, Shared]] = []

    def sample(self, rows: np.ndarray) -> None:
        self._rows = rows
        if self._ahead:
            self._selectors = self._all.take(rows)
            self._restock(self._ahead)

    def _restock(self, counts: Sequence[int]) -> None:
        masks, products = self._matrix.draw(counts, self._stretch, self._rows if self._ahead else None)
        ends = zip(masks, counts, accumulate(counts), strict=True)
        self._stock = [(mask, products[stop - count : stop]) for mask, count, stop in ends]

    def sums(self, make: Callable[[], Shared], keep: Callable[[Masked[Shared]], None] | None) -> Shared:
        """(vectors, stretches, total width + 1)"""
        v, ring, padded = make(), self._matrix.ring, self._rows is not None and not self._ahead
        v = v.stored_as(ring)
        if padded:
            v = v.like(widened(v.data, self._rows, self._all.rows))
        if not self._stock:
            self._restock(self._ahead or [len(v)])
        mask, sums = self._stock.pop(0)
        if mask.type.shape != v.shape:
            raise ValueError("the vectors are not those that were prepared for")
        (opened,) = under(self._party, [v], [mask])
        if keep and not padded:
            keep(opened)
        own = self._selectors.sums_by_stretch(ring.add(opened.public, mask.share), self._stretch)
        sums.data[..., self._matrix.spans[self._party.index]] += own
        totals = np.add.reduceat(v.data, np.arange(0, v.shape[1], self._stretch), 1, v.data.dtype)
        return concatenate([sums, sums.like(totals[..., None])], 2)


class DenseSums:
    """Uniform masks from a dealer, for any ring of up to 64 bits. Time and memory grow with rows x questions.

    Setting up opens M - R, which is uniform: one element for each cell, and one round for each block of rows.

    `ahead` lists the counts of the vectors that will come, again and again. One pass over the matrix then serves
    them all. With a `stretch`, a number of rows whose sums are always within 2^30, the vectors and the matrix go
    in 32 bits, and each stretch's sums are extended.
    """

    def __init__(
        self,
        party: Party,
        widths: Shape,
        blocks: Sequence[Selectors],
        ring: Ring,
        ahead: Sequence[int] = (),
        stretch: int = 0,
    ) -> None:
        self._party, self._ring, self._stretch = party, ring, stretch
        self._blocks = [_Block(party, widths, block, U32 if stretch else ring, ahead, stretch) for block in blocks]

    def sample(self, rows: Sequence[np.ndarray]) -> None:
        """The next vectors have only these public rows of each block, in ascending order.

        With `ahead`, only these rows are sent. The dealer is told of them, so this cannot be part of a routine.
        """
        for block, own in zip(self._blocks, rows, strict=True):
            block.sample(own)

    def __call__(
        self, count: int, vectors: Vectors, keep: Callable[[int, Masked[Shared]], None] | None = None
    ) -> Shared:
        """The sums (count, total width + 1). The last is over all rows.

        Opens the vectors less a uniform mask, so `keep` may be offered each block's as ready for products. One
        round, with an element a row to each other party; by stretches, one `extend` too.
        """
        pairs = enumerate(zip(self._blocks, vectors, strict=True))
        calls = [partial(block.sums, make, keep and partial(keep, k)) for k, (block, make) in pairs]
        parts = interleaved(self._party, calls)
        if not self._stretch:
            return reduce(Shared.__add__, parts)[:, 0]
        return extend(self._party, concatenate(list(parts), 1).narrow(32), self._ring).sum(1)
