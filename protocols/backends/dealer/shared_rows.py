"""Products of the parties' private bits with a fixed shared matrix, under the dealer's masks.

Once, each party j sends every other party i its share of i's block of rows, XOR a mask R[j, i]. So i holds Q,
which is its block XOR all those masks. For its bits x it then sends e = x ^ r, and only it and the dealer know r:

    x @ block = x @ Q  ^  Σ_j e @ R[j, i]  ^  r @ Σ_j R[j, i]

The owner computes the first term and each j its own, and the dealer shares out the last. R hides the matrix, which
never changes, and each r hides one x.
"""

from itertools import accumulate

import numpy as np

from mpc.dealer import correlations
from mpc.party import Party
from mpc.rings import BITS, Shape
from mpc.shares import Bits
from protocols.backends.dealer.masking import supply_of


class MaskedRows:
    """Setting up takes one round, in which each block goes to its owner."""

    def __init__(self, party: Party, widths: Shape, matrix: Bits) -> None:
        self._party, self._widths, self._count = party, widths, matrix.count
        self._mask = supply_of(party).mask(BITS, matrix.data.shape)
        self._factor = self._mask.share  # R, and then Q in place of this party's own block
        blocks = [slice(stop - width, stop) for stop, width in zip(accumulate(widths), widths, strict=True)]
        own = blocks.pop(party.index)
        self._factor[own] = matrix.data[own]
        messages = [matrix.data[block] ^ self._factor[block] for block in blocks]
        for heard in party.scatter(messages, [self._factor[own].nbytes] * len(blocks)):
            self._factor[own] ^= BITS.unpack(heard, self._factor[own].shape)

    def times(self, own: np.ndarray) -> Bits:
        """Opens x ^ r, which is uniform. One round; the dealer sends one bit for each of the result's."""
        party, vectors = self._party, len(own)
        parts, total = supply_of(party)(correlations.private_bits_product, self._mask, self._widths, vectors)
        shapes = [(vectors, width // 64) for index, width in enumerate(self._widths) if index != party.index]
        heard = party.exchange(own ^ parts[party.index], sizes=[8 * rows * words for rows, words in shapes])
        bits = list(map(BITS.unpack, heard, shapes, strict=True))
        bits.insert(party.index, own)
        return Bits(total ^ BITS.matmul(np.concatenate(bits, 1), self._factor), self._count, party.leads)
