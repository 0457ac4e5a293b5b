"""The back end with a dealer: values are opened under its masks, and it deals whatever else is needed of them."""

from functools import cache, partial, reduce
from typing import Any

import numpy as np

from mpc.bilinear import ELEMENTWISE, MATMUL
from mpc.dealer import correlations
from mpc.kernels.jit import kernel, reads, u64, writes
from mpc.rings import BITS, Z64, Ring, Shape
from mpc.rings import ring as ring_of
from mpc.shares import Bits, Share, Shared, concatenate
from protocols.backends.dealer import masking
from protocols.backends.dealer.addends import Opened, TwoShares
from protocols.backends.dealer.carries import ROUND_PRICE
from protocols.backends.dealer.circuits import ONE, Circuit, Program, Wire, evaluate
from protocols.backends.dealer.masking import masked, supply_of
from protocols.backends.dealer.matrices import MaskedBits
from protocols.backends.dealer.shared_rows import MaskedRows
from protocols.backends.interface import Addends, Backend, BitMatrix, FixedRows, Reusable
from protocols.backends.tables import PublicTable, signed_sums, weighed

_ONE = np.uint64(1)
_FEW = 1 << 12  # ANDs at once that get gates of 6 bits. More get gates of 4, for a third of the dealer's bits.
_WIDEST_GATE = 12
_MANY = 1 << 16  # numbers to convert, from which fewer bytes are worth more rounds
_MANY_BITS = 1 << 17  # and bits
_DIGIT = 7


@cache
def _every(count: int, fan_in: int) -> Program:
    circuit = Circuit(secret=count)
    return circuit.finish([circuit.every(circuit.secret, fan_in)])


@cache
def _paths(depth: int) -> Program:
    """One round for the ways through each three levels, as sums of products of answers, and one to join them."""
    circuit, stages = Circuit(secret=2**depth - 1), []
    product = cache(lambda wires: circuit.product(wires) if wires else ONE)
    for top in range(0, depth, 3):
        ways: list[list[tuple[Wire, ...]]] = [[()]] * 2**top
        for level in range(top, min(top + 3, depth)):
            yes = [
                [(*term, answer) for term in way]
                for way, answer in zip(ways, circuit.secret[2**level - 1 :], strict=False)
            ]
            ways = yes + [way + its_yes for way, its_yes in zip(ways, yes, strict=True)]
        stages.append([reduce(circuit.xor, map(product, way)) for way in ways])
    return circuit.finish(
        [circuit.product([ways[leaf % len(ways)] for ways in stages]) for leaf in range(2**depth)]
    )


@kernel(writes(u64, 2), reads(u64))
def _shift(vectors: np.ndarray, shifts: np.ndarray) -> None:
    """Move bit k of each packed vector (words, length) to k ^ its shift: in each word, and then between words."""
    for word in range(len(vectors)):
        target = vectors[word]
        for i in range(len(shifts)):
            x, lower = target[i], np.uint64(0xFFFFFFFF)
            for level in range(5, -1, -1):
                step = np.uint64(1 << level)
                swapped = (x ^ (x >> step)) & lower & -((shifts[i] >> np.uint64(level)) & _ONE)
                x ^= swapped ^ (swapped << step)
                lower ^= lower << (step >> _ONE)
            target[i] = x
    for level in range(int(np.log2(len(vectors)))):
        for word in range(len(vectors)):
            if (word >> level) & 1:
                low, high = vectors[word - (1 << level)], vectors[word]
                for i in range(len(shifts)):
                    swapped = (low[i] ^ high[i]) & -((shifts[i] >> np.uint64(6 + level)) & _ONE)
                    low[i], high[i] = low[i] ^ swapped, high[i] ^ swapped


class WithDealer(Backend):
    stage_price = ROUND_PRICE

    def reusable(self, *shares: Any) -> list[Reusable]:
        return list(masked(self.party, *shares))

    def multiply[S: Share](self, x: S | Reusable[S], y: S | Reusable[S], form: str, bits: int | None) -> S:
        left, right = masked(self.party, x, y)
        return masking.product(self.party, left, right, form)

    def wide_square(self, x: Shared, into: Ring) -> Shared:
        return masking.wide_square(self.party, x, into)

    def inject(self, bits: Bits | Reusable[Bits], x: Shared | Reusable[Shared]) -> Shared:
        return masking.inject(self.party, *masked(self.party, bits, x))

    def from_bits(self, bits: Bits, ring: Ring) -> Shared:
        if len(self.party.names) == 2 and ring.limbs == 1 and len(bits) > 2 * _DIGIT and bits.size >= _MANY_BITS:
            return self._by_digits(bits, ring)
        return masking.from_bits(self.party, masked(self.party, bits)[0], ring)

    def _by_digits(self, bits: Bits, ring: Ring) -> Shared:
        """Each seven bits become a byte, whose shares' top bits say whether they wrap, as in `TwoShares.upper`.

        That takes a second round, and about half as much from the dealer.
        """
        party, count = self.party, -(-len(bits) // _DIGIT)
        padded = np.zeros((count * _DIGIT, *bits.data.shape[1:]), np.uint64)
        padded[: len(bits)] = bits.data
        planes = bits.like(np.ascontiguousarray(padded.reshape(count, _DIGIT, *padded.shape[1:]).swapaxes(0, 1)))
        digits = masking.bytes_from_bits(party, *masked(party, planes)).data
        tops = bits.like(BITS.encode(digits[: (ring.bits - 1) // _DIGIT] >> _DIGIT))
        wraps = masking.from_bits(party, masked(party, tops)[0], ring_of(ring.bits - _DIGIT), _DIGIT)
        total = ring.zeros(wraps.shape)
        for digit in digits[::-1] & (1 << _DIGIT) - 1:
            total <<= _DIGIT
            total += digit
        return Shared(ring, total, party.leads) - wraps.lift(_DIGIT, ring)

    def every(self, x: Bits) -> Bits:
        """Few enough are looked up in one round: the dealer deals the one-hot vector of the bits' mask."""
        if not 4 < len(x) <= _WIDEST_GATE or max(x.count, 64) << len(x) > ROUND_PRICE:
            return evaluate(self.party, _every(len(x), 6 if x.count < _FEW and len(x) > 16 else 4), x)[0]
        (opened,) = masked(self.party, x)
        vectors = supply_of(self.party)(correlations.unit_vectors, opened.mask, x.count)
        places = Z64.from_planes(~opened.public, x.count)
        words = np.take_along_axis(vectors, places[None].view(np.int64) >> 6, 0)[0]
        return x.like(BITS.encode(words >> (places & 63) & 1))

    def paths(self, answers: Bits) -> Bits:
        depth = len(answers).bit_length()
        return evaluate(self.party, _paths(depth), answers) if depth > 1 else super().paths(answers)

    def addends(self, x: Shared) -> Addends:
        return TwoShares(self.party, x) if len(self.party.names) == 2 else Opened.of(self.party, x)

    def bits(self, x: Shared, low: int, high: int) -> Bits:
        return Opened.of(self.party, x).bits(low, high)[1:]

    def saturated(self, addends: Addends, low: int, count: int, width: int) -> Bits:
        assert isinstance(addends, Opened | TwoShares)
        return addends.saturated(low, count)

    def look_up(self, index: Bits, table: PublicTable, rings: list[Ring]) -> tuple[list[Shared], Bits | None]:
        """The dealer deals the one-hot vector of the index's mask, and the opened index moves it into place."""
        party, count = self.party, index.count
        (opened,) = masked(party, index)
        vectors = supply_of(party)(correlations.unit_vectors, opened.mask, count)
        _shift(vectors, Z64.from_planes(opened.public, count))
        if len(party.names) == 2:
            return signed_sums(vectors, table, rings, party.leads)

        def convert(planes: np.ndarray, floor: int, ring: Ring) -> Shared:
            if not planes.any():
                return party.public(floor, ring)
            bits = Z64.planes(weighed(vectors, planes, parity=True), min(len(planes), ring.bits))
            return self.from_bits(index.like(bits), ring) + floor

        return party.together(
            *map(partial(partial, convert), table.planes, table.floors, rings, strict=True)
        ), None

    def multiplex(self, one_hot: Bits, values: Bits, ring: Ring) -> Shared:
        """A column marks one option, so a product over GF(2) gives that option's bits."""
        chosen = self.multiply(values, one_hot, MATMUL, None)
        terms = chosen.like(np.moveaxis(chosen.data, 2, 0))
        while terms.shape[1] > 2 and terms[0].size >= _MANY:
            terms = self._carry_save(terms, ring)
        return self.from_bits(terms, ring).sum(0)

    def _carry_save(self, terms: Bits, ring: Ring) -> Bits:
        """Two numbers for every three of (bits, terms, ...), with the same sum. An AND costs less than a daBit."""
        third = terms.shape[1] // 3
        a, b, c = (terms[:, k * third : (k + 1) * third] for k in range(3))
        carries = self.multiply(a ^ c, b ^ c, ELEMENTWISE, None) ^ c
        rest = concatenate([a ^ b ^ c, terms[:, 3 * third :]], 1)
        zeros = rest.like(np.zeros_like(rest.data[:1]))
        return concatenate([concatenate([rest, zeros]), concatenate([zeros[:, :third], carries])], 1)[: ring.bits]

    def bit_matrix(self, widths: Shape, own: np.ndarray, count: int, vectors: int) -> BitMatrix:
        return MaskedBits(self.party, widths, own, count)

    def shared_rows(self, widths: Shape, matrix: Bits) -> FixedRows:
        return MaskedRows(self.party, widths, matrix)
