"""Histograms: v @ M, for shared vectors v and the parties' private selectors M, side by side.

Each party sends its share of v to the others under a mask. An owner sums what it hears by bucket, and a
`FixedMatrix` product takes the masks' part out again. The two methods differ in the mask, not in the result.
"""

import hashlib
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate

import numpy as np

from mpc.party import Party
from mpc.prg import SEED_BYTES, Prg, fresh_seed
from mpc.rings import BITS, Ring, Shape
from mpc.rings import ring as ring_of
from mpc.shares import Shared, concatenate
from protocols.matrices import lattice
from protocols.matrices.private_matrix import FixedMatrix
from protocols.matrices.selectors import Selectors
from protocols.truncation import rescale


def _owner_terms(matrix: FixedMatrix, block: Selectors, own: np.ndarray, hidden: np.ndarray) -> Shared:
    """Trade masked shares, and sum by bucket this party's own share plus the others' masked ones. One round."""
    party, ring = matrix.party, matrix.ring
    for message in party.exchange(ring.pack(hidden)):
        heard = ring.unpack(message, own.shape)
        own = ring.add(own, heard, heard)
    sums = ring.zeros((len(own), sum(matrix.widths)))
    sums[:, matrix.spans[party.index]] = block.sums(own)
    return Shared(ring, sums, party.leads)


class DenseSums:
    """Uniform masks, for any ring of up to 64 bits. Time and memory grow with rows x questions.

    Setting up opens M - R, which is uniform: one element for each cell, and one round for each block of rows.
    `ahead` is that of `FixedMatrix`.
    """

    def __init__(
        self, party: Party, widths: Shape, blocks: Sequence[Selectors], ring: Ring, ahead: int = 0
    ) -> None:
        self._blocks = blocks
        self._matrices = [
            FixedMatrix(party, ring, widths, BITS.flags(block.planes, block.rows), ahead) for block in blocks
        ]

    def __call__(self, count: int, vectors: Iterable[Shared]) -> Shared:
        """The sums (count, total width + 1) of vectors that come block by block. The last is over all rows.

        Opens each party's share less a uniform mask. One round a block; an element a row to each other party.
        """
        parts = []
        for matrix, block, v in zip(self._matrices, self._blocks, vectors, strict=True):
            r, of_masks = matrix.draw(count)
            sums = _owner_terms(matrix, block, v.data, v.ring.subtract(v.data, r, r)) + of_masks
            parts.append(concatenate([sums, v.sum(1)[:, None]], 1))
        return reduce(Shared.__add__, parts)


class LatticeSums:
    """Ring-LWE masks A s + e, whose dense work is on 4,096 columns however many rows there are.

    The shares are scaled by 2^noise_bits, and rounding takes the noise off again. Each sum must fit in `ring`,
    and be below 2^(62 - noise_bits). Blocks have at most 65,536 rows.

    Setting up opens Mᵀ A - R, which is uniform: 4,096 elements for each question, in two rounds.
    """

    def __init__(
        self, party: Party, widths: Shape, blocks: Sequence[Selectors], ring: Ring, noise_bits: int, ahead: int = 0
    ) -> None:
        self._party, self._blocks, self._ring = party, blocks, ring
        modulus = ring_of(min(ring.bits + noise_bits, 64))
        self._shift = max(noise_bits, modulus.bits - ring.bits)
        contributions = list(party.announce(fresh_seed().hex()).values())
        seed = hashlib.sha256(str(contributions).encode()).digest()[:SEED_BYTES]
        firsts = accumulate((-(-block.rows // lattice.DEGREE) for block in blocks), initial=0)
        self._public = [
            lattice.PublicMatrix(seed, at, block.rows) for block, at in zip(blocks, firsts, strict=False)
        ]
        hint = modulus.zeros((widths[party.index], lattice.DEGREE))
        for a, block in zip(self._public, blocks, strict=True):
            a.hint(block.planes, into=hint)
        self._hints = FixedMatrix(party, modulus, widths, hint, ahead, ternary=True)

    def __call__(self, count: int, vectors: Iterable[Shared]) -> Shared:
        """As `DenseSums`. Opens ring-LWE encryptions of the shares. One round a block, and one `rescale`."""
        s, of_masks = self._hints.draw(count)
        sums, secrets = -of_masks, lattice.Secrets(s.view(np.int64))
        totals = self._party.public(np.zeros(count, np.int64), self._ring)
        for a, block, v in zip(self._public, self._blocks, vectors, strict=True):
            hidden = a.mask(secrets, v.data, self._shift, Prg())
            sums += _owner_terms(self._hints, block, v.data << np.uint64(self._shift), hidden)
            totals += v.sum(1)
        return concatenate([rescale(self._party, sums, self._shift, self._ring), totals[:, None]], 1)
