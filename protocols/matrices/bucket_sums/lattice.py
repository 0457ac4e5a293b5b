"""Histograms under ring-LWE masks."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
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
_ROWS_FOR_AN_ELEMENT = 16  # a hint's work on so many rows of a question is worth the sending of one element


def noise_bits(rows: int, parties: int, sums: int) -> int:
    """What `LatticeSums` needs to round so many sums of a job: Mᵀe + Uᵀe′ from each sender, and E times all s."""
    return polynomials.noise_bits((parties - 1) * (rows + parties * DEGREE), sums)


@dataclass(frozen=True, repr=False)
class _Hinted:
    """Some rows of M, each owner's A by blocks and then A′, this party's U, and the others' K."""

    blocks: Sequence[Selectors]
    public: dict[int, list[polynomials.Public]]
    padding: np.ndarray
    hints: dict[int, np.ndarray]


def _hint(blocks: Sequence[Selectors], public: list[polynomials.Public], padding: np.ndarray) -> np.ndarray:
    width = len(padding)
    hint, nothing = polynomials.noise(width, DEGREE), np.empty((width, 0, DEGREE))
    if width:
        for a, block in zip(public[:-1], blocks, strict=True):
            a.add_products(block.planes, nothing, hint)
        for first in range(0, width, 64):
            u = fourier.transform(padding[first : first + 64, None])
            public[-1].add_products(BITS.zeros((len(u), 0)), u, hint[first : first + 64])
    return hint


class LatticeSums:
    """Ring-LWE masks, which need no dealer, and whose dense work is on 4,096 columns however many rows there are.

    A stacks the matrices of an owner's public polynomials, one for each 4,096 rows, and A′ is one more. Once, the
    owner sends the hint K = MᵀA + UᵀA′ + E, which its fresh ternary U and noise E hide as ring-LWE samples. For
    each vector, another party takes a fresh s, and sends c = Δ·v + A·s + e and c′ = A′·s + e′. Then Mᵀc + Uᵀc′ and
    −K·s are shares of Δ·Mᵀv + noise, and rounding under sharing takes the noise off. Δ is 2^noise_bits.

    The sums fit in `bits` bits with one to spare, or else in the ring. Where that and Δ pass 64 bits, each share
    goes as several digits. Setting up takes two rounds, and 4,096 elements for each question. About so
    many `vectors` will follow each call of `sample`.
    """

    def __init__(
        self,
        party: Party,
        widths: Shape,
        blocks: Sequence[Selectors],
        ring: Ring,
        noise_bits: int,
        bits: int | None = None,
        vectors: int = 0,
    ) -> None:
        self._party, self._widths, self._ring, self._shift = party, widths, ring, noise_bits
        self._vectors, self._setups = vectors, 0
        self._rows: Sequence[np.ndarray | None] = [None] * len(blocks)
        self._spans = [slice(stop - width, stop) for stop, width in zip(accumulate(widths), widths, strict=True)]
        room, bits = 64 - noise_bits, min(bits or ring.bits, ring.bits)
        self._modulus = ring_of(min(bits, room) + noise_bits)
        # Each digit's sum over all rows and parties is exact, with two bits to spare. The last may wrap.
        self._digit = room - 2 - (len(party.names) * sum(block.rows for block in blocks)).bit_length()
        self._digits = 1 if bits <= room else 1 + -(-(ring.bits - room) // self._digit)
        if max(block.rows for block in blocks) > MAX_BLOCK_ROWS:
            raise ValueError(f"a block has at most {MAX_BLOCK_ROWS} rows")

        self._seed = hashlib.sha256(str(party.announce(fresh_seed().hex())).encode()).digest()
        self._matrix = self._whole = self._set_up(blocks)

    def _set_up(self, blocks: Sequence[Selectors], spare: int = 0) -> _Hinted:
        """Exchange hints for these rows, with new polynomials and a fresh U and E, less `spare` low bits."""
        party, modulus, widths = self._party, self._modulus, self._widths
        wire, low = ring_of(modulus.bits - spare), np.uint64(spare)
        self._setups += 1
        seed, counts = derived_seed(self._seed, self._setups), [*(-(-block.rows // DEGREE) for block in blocks), 1]
        public = {
            owner: [
                polynomials.Public(derived_seed(seed, "histograms", owner, index), count, modulus.bits)
                for index, count in enumerate(counts)
            ]
            for owner, width in enumerate(widths)
            if width
        }
        padding = polynomials.ternary(widths[party.index])
        shapes = {owner: (width, DEGREE) for owner, width in enumerate(widths) if owner != party.index}
        sizes = [wire.packed_size(width * DEGREE) for width, _ in shapes.values()]
        hint = _hint(blocks, public.get(party.index, []), padding)
        heard = party.exchange(wire.pack((hint + np.uint64(1 << spare >> 1)) >> low), sizes=sizes)
        hints = {owner: wire.unpack(heard.pop(0), shape) << low for owner, shape in shapes.items()}
        return _Hinted(blocks, public, padding, hints)

    def sample(self, rows: Sequence[np.ndarray]) -> None:
        """The next vectors have only these public rows of each block, and at least one.

        A hint stands for all its rows, so all those are sent. These rows get hints of their own, in one round, if
        that costs less than to send the others. The noise that those leave out makes room for rounding the hints.
        """
        blocks, kept = self._whole.blocks, sum(map(len, rows))
        dropped = sum(block.rows for block in blocks) - kept
        saved = self._vectors * len(self._whole.public) * dropped
        self._matrix, self._rows = self._whole, rows
        if saved > sum(self._widths) * (DEGREE + kept // _ROWS_FOR_AN_ELEMENT):
            taken = [block.take(own) for block, own in zip(blocks, rows, strict=True)]
            self._matrix, self._rows = self._set_up(taken, polynomials.spare_bits(dropped)), [None] * len(rows)

    def __call__(self, count: int, vectors: Vectors) -> Shared:
        """As `DenseSums`. Opens ring-LWE encryptions of the shares. One round, and one to round the sums."""
        party, modulus, count = self._party, self._modulus, count * self._digits
        s = polynomials.ternary(count)
        secrets, sums = fourier.transform(s), modulus.zeros((count, self._spans[-1].stop))
        own = sums[:, self._spans[party.index]]

        def add_padding() -> None:
            own[:] += modulus.inner(
                self._trade(-1, secrets, modulus.zeros((count, DEGREE))), self._matrix.padding.view(np.uint64)
            )

        def add_block(index: int) -> Shared:
            v, block = vectors[index](), self._matrix.blocks[index]
            heard = self._trade(index, secrets, widened(self._digits_of(v), self._rows[index], block.rows))
            own[:] += block.sums(heard)
            return v.sum(1)

        blocks = [partial(add_block, index) for index in range(len(vectors))]
        _, totals = party.together(add_padding, lambda: reduce(Shared.__add__, interleaved(party, blocks)))
        for owner, hint in self._matrix.hints.items():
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
                self._matrix.public[owner][index].samples(secrets, values, self._shift)
                if owner in self._matrix.public
                else values[:0]
            )
            for owner in self._matrix.hints
        ]
        size = modulus.packed_size(values.size) if party.index in self._matrix.public else 0
        total = values << np.uint64(self._shift)
        for message in party.scatter(messages, [size] * len(messages)):
            if size:
                total += modulus.unpack(message, values.shape)
        return total
