"""Histograms under a dealer's uniform masks."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from mpc.party import Party
from mpc.rings import BITS, Ring, Shape
from mpc.shares import Shared, concatenate
from protocols.backends.dealer.matrices import MaskedMatrix
from protocols.blocks import interleaved
from protocols.matrices.bucket_sums.vectors import Vectors, widened
from protocols.matrices.selectors import Selectors


class DenseSums:
    """Uniform masks from a dealer, for any ring of up to 64 bits. Time and memory grow with rows x questions.

    Setting up opens M - R, which is uniform: one element for each cell, and one round for each block of rows.
    `ahead` is that of `MaskedMatrix`.
    """

    def __init__(
        self, party: Party, widths: Shape, blocks: Sequence[Selectors], ring: Ring, ahead: int = 0
    ) -> None:
        self._party, self._blocks, self._ahead = party, blocks, ahead
        self._rows: Sequence[np.ndarray | None] = [None] * len(blocks)
        self._matrices = [
            MaskedMatrix(party, ring, widths, BITS.flags(block.planes, block.rows), ahead) for block in blocks
        ]

    def sample(self, rows: Sequence[np.ndarray]) -> None:
        """The next vectors have only these public rows of each block.

        With `ahead`, only these rows are sent. The dealer is told of them, so this cannot be part of a routine.
        """
        self._rows = rows
        for matrix, own in zip(self._matrices, rows, strict=True) if self._ahead else ():
            matrix.restock(own)

    def __call__(self, count: int, vectors: Vectors) -> Shared:
        """The sums (count, total width + 1). The last is over all rows.

        Opens each party's share less a uniform mask. One round; an element a row to each other party.
        """
        calls = map(partial(partial, self._sums), self._matrices, self._blocks, self._rows, vectors, strict=True)
        return reduce(Shared.__add__, interleaved(self._party, list(calls)))

    def _sums(
        self, matrix: MaskedMatrix, block: Selectors, rows: np.ndarray | None, make: Callable[[], Shared]
    ) -> Shared:
        v = make()
        ring, own, (r, sums) = v.ring, v.data, matrix.draw(len(v))
        if not self._ahead:
            own, rows = widened(own, rows, block.rows), None
        r = r if rows is None else r.take(rows, 1)
        for message in self._party.exchange(ring.pack(ring.subtract(own, r, r))):
            heard = ring.unpack(message, own.shape)
            own = ring.add(own, heard, heard)
        sums.data[:, matrix.spans[self._party.index]] += block.sums(widened(own, rows, block.rows))
        return concatenate([sums, v.sum(1)[:, None]], 1)
