"""Histograms of one party's private vectors over the other's selectors, where those serve only once."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from mpc.party import Party
from mpc.rings import Ring
from mpc.shares import Shared
from protocols.lattice.fourier import DEGREE
from protocols.matrices.bucket_sums import MAX_BLOCK_ROWS, DenseSums, LatticeSums, noise_bits
from protocols.matrices.selectors import Selectors

_SHARD_ROWS, _SHARD_CELLS = 1 << 20, 1 << 27
_BLOCK_ELEMENTS = 1 << 20
_DENSE_ROWS = DEGREE  # up to here a dealer's uniform masks are shorter than the lattice's hint


def _no_selectors(rows: int) -> Selectors:
    none = np.zeros(0, np.int64)
    return Selectors(np.zeros((0, rows), np.uint16), none, none, none, 0)


def private_sums(
    party: Party,
    sender: str,
    vectors: Callable[[range], np.ndarray],
    selectors: Callable[[range], Selectors],
    shape: tuple[int, int, int],
    ring: Ring,
) -> Shared:
    """Shares of v @ M (count, width + 1), between two parties. The last is over all rows.

    `shape` is (count, rows, width). The `sender` gives the integers v for some rows, and the other party M.
    A party that is alone gives both. The sums must fit in the ring, of at most 64 bits, with two bits to spare.
    It opens and costs what `bucket_sums` does, with a set-up for each shard of rows.
    """
    count, rows, width = shape
    owns = party.name != sender or not party.others
    widths = tuple(width * (name != sender) for name in party.names)
    shard = max(min(_SHARD_ROWS, _SHARD_CELLS // width) // DEGREE, 8) * DEGREE
    step = min(max(_BLOCK_ELEMENTS // (count * DEGREE), 1) * DEGREE, MAX_BLOCK_ROWS - DEGREE)
    noise = noise_bits(min(shard, rows), 2, 4 * count * width * -(-rows // shard))  # with room for digits

    def shared(block: range) -> Shared:
        return party.input(sender, vectors(block) if party.name == sender else None, (count, len(block)), ring)

    def of_shard(own: range) -> Shared:
        blocks = [own[first : first + step] for first in range(0, len(own), step)]
        parts = [selectors(block) if owns else _no_selectors(len(block)) for block in blocks]
        if not party.others:
            pairs = zip(parts, map(shared, blocks), strict=True)
            totals = (np.column_stack([part.sums(v.data), v.sum(1).data]) for part, v in pairs)
            return Shared(ring, reduce(np.add, totals), True)
        dense = party.has_dealer and rows <= _DENSE_ROWS
        sums = DenseSums(party, widths, parts, ring) if dense else LatticeSums(party, widths, parts, ring, noise)
        return sums(count, [partial(shared, block) for block in blocks])

    return reduce(
        Shared.__add__, (of_shard(range(rows)[first : first + shard]) for first in range(0, rows, shard))
    )
