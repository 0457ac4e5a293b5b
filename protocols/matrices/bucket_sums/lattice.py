"""Histograms under ring-LWE masks."""

import hashlib
from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate

import numpy as np

from mpc.party import Party
from mpc.prg import derived_seed, fresh_seed
from mpc.rings import BITS, Ring, Shape
from mpc.rings import ring as ring_of
from mpc.shares import Shared, concatenate
from protocols.blocks import interleaved
from protocols.lattice import fourier, polynomials
from protocols.lattice.fourier import DEGREE
from protocols.matrices.bucket_sums.vectors import Vectors, widened
from protocols.matrices.selectors import Selectors
from protocols.truncation import denoise

MAX_BLOCK_ROWS = polynomials.MOST_TERMS * DEGREE


def noise_bits(rows: int, parties: int, sums: int) -> int:
    """What `LatticeSums` needs to round so many sums of a job: Mᵀe + Uᵀe′ from each sender, and E times all s."""
    return polynomials.noise_bits((parties - 1) * (rows + parties * DEGREE), sums)


class LatticeSums:
    """Ring-LWE masks, which need no dealer, and whose dense work is on 4,096 columns however many rows there are.

    A stacks the matrices of an owner's public polynomials, one for each 4,096 rows, and A′ is one more. Once, the
    owner sends the hint K = MᵀA + UᵀA′ + E, which its fresh ternary U and noise E hide as ring-LWE samples. For
    each vector, another party takes a fresh s, and sends c = Δ·v + A·s + e and c′ = A′·s + e′. Then Mᵀc + Uᵀc′ and
    −K·s are shares of Δ·Mᵀv + noise, and rounding under sharing takes the noise off. Δ is 2^noise_bits.

    The sums fit in `bits` bits with one to spare, or else in the ring. Where that and Δ pass 64 bits, each share
    goes as several digits. Setting up takes two rounds, and 4,096 elements for each question.
    """

    def __init__(
        self,
        party: Party,
        widths: Shape,
        blocks: Sequence[Selectors],
        ring: Ring,
        noise_bits: int,
        bits: int | None = None,
    ) -> None:
        self._party, self._blocks, self._ring, self._shift = party, blocks, ring, noise_bits
        self._rows: Sequence[np.ndarray | None] = [None] * len(blocks)
        self._spans = [slice(stop - width, stop) for stop, width in zip(accumulate(widths), widths, strict=True)]
        room, bits = 64 - noise_bits, min(bits or ring.bits, ring.bits)
        self._modulus = ring_of(min(bits, room) + noise_bits)
        # Each digit's sum over all rows and parties is exact, with two bits to spare. The last may wrap.
        self._digit = room - 2 - (len(party.names) * sum(block.rows for block in blocks)).bit_length()
        self._digits = 1 if bits <= room else 1 + -(-(ring.bits - room) // self._digit)
        if max(block.rows for block in blocks) > MAX_BLOCK_ROWS:
            raise ValueError(f"a block has at most {MAX_BLOCK_ROWS} rows")

        seed = hashlib.sha256(str(party.announce(fresh_seed().hex())).encode()).digest()
        counts = [*(-(-block.rows // DEGREE) for block in blocks), 1]
        self._public = {
            owner: [
                polynomials.Public(derived_seed(seed, "histograms", owner, index), count, self._modulus.bits)
                for index, count in enumerate(counts)
            ]
            for owner, width in enumerate(widths)
            if width
        }
        self._padding = polynomials.ternary(widths[party.index])
        shapes = {owner: (width, DEGREE) for owner, width in enumerate(widths) if owner != party.index}
        sizes = [self._modulus.packed_size(width * DEGREE) for width, _ in shapes.values()]
        heard = party.exchange(self._modulus.pack(self._hint()), sizes=sizes)
        self._hints = {owner: self._modulus.unpack(heard.pop(0), shape) for owner, shape in shapes.items()}

    def _hint(self) -> np.ndarray:
        width = len(self._padding)
        hint, nothing = polynomials.noise(width, DEGREE), np.empty((width, 0, DEGREE))
        if width:
            *public, last = self._public[self._party.index]
            for a, block in zip(public, self._blocks, strict=True):
                a.add_products(block.planes, nothing, hint)
            for first in range(0, width, 64):
                u = fourier.transform(self._padding[first : first + 64, None])
                last.add_products(BITS.zeros((len(u), 0)), u, hint[first : first + 64])
        return hint

    def sample(self, rows: Sequence[np.ndarray]) -> None:
        """As that of `DenseSums`, but it saves nothing: the hint stands for all rows, so all are sent."""
        self._rows = rows

    def __call__(self, count: int, vectors: Vectors) -> Shared:
        """As `DenseSums`. Opens ring-LWE encryptions of the shares. One round, and one to round the sums."""
        party, modulus, count = self._party, self._modulus, count * self._digits
        s = polynomials.ternary(count)
        secrets, sums = fourier.transform(s), modulus.zeros((count, self._spans[-1].stop))
        own = sums[:, self._spans[party.index]]

        def add_padding() -> None:
            own[:] += modulus.inner(
                self._trade(-1, secrets, modulus.zeros((count, DEGREE))), self._padding.view(np.uint64)
            )

        def add_block(index: int) -> Shared:
            v, block = vectors[index](), self._blocks[index]
            heard = self._trade(index, secrets, widened(self._digits_of(v), self._rows[index], block.rows))
            own[:] += block.sums(heard)
            return v.sum(1)

        blocks = [partial(add_block, index) for index in range(len(vectors))]
        _, totals = party.together(add_padding, lambda: reduce(Shared.__add__, interleaved(party, blocks)))
        for owner, hint in self._hints.items():
            sums[:, self._spans[owner]] -= modulus.inner(s.view(np.uint64), hint)
        digits = denoise(party, Shared(modulus, sums, party.leads), self._shift, self._ring)
        terms = [x << (k * self._digit) for k, x in enumerate(digits.reshape(self._digits, len(totals), -1))]
        return concatenate([reduce(Shared.__add__, terms), totals[:, None]], 1)

    def _digits_of(self, v: Shared) -> np.ndarray:
        if self._digits == 1:
            return v.narrow(self._modulus.bits - self._shift).data
        lows = [k * self._digit for k in range(self._digits)]
        highs = [*lows[1:], v.ring.bits]
        return np.concatenate(
            [v.ring.field(v.data, *ends, self._modulus) for ends in zip(lows, highs, strict=True)]
        )

    def _trade(self, index: int, secrets: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Send each owner samples of these values. Returns them times Δ, plus the samples that arrive."""
        party, modulus = self._party, self._modulus
        messages = [
            modulus.pack(
                self._public[owner][index].samples(secrets, values, self._shift)
                if owner in self._public
                else values[:0]
            )
            for owner in self._hints
        ]
        size = modulus.packed_size(values.size) if party.index in self._public else 0
        total = values << np.uint64(self._shift)
        for message in party.scatter(messages, [size] * len(messages)):
            if size:
                total += modulus.unpack(message, values.shape)
        return total
