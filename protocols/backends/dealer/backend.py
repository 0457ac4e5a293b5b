"""The back end with a dealer: values are opened under its masks, and it deals whatever else is needed of them."""

from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from mpc.bilinear import ELEMENTWISE, MATMUL
from mpc.dealer import correlations
from mpc.kernels.jit import kernel, reads, u64, writes
from mpc.party import Party
from mpc.rings import Z64, Ring, Shape
from mpc.shares import Bits, Share, Shared, concatenate
from protocols.backends.dealer import masking
from protocols.backends.dealer.carries import Adder, cheapest
from protocols.backends.dealer.circuits import ONE, Circuit, Program, Wire, evaluate
from protocols.backends.dealer.masking import Masked, masked, supply_of
from protocols.backends.dealer.matrices import MaskedBits
from protocols.backends.dealer.shared_rows import MaskedRows
from protocols.backends.interface import Addends, Backend, BitMatrix, FixedRows, Reusable
from protocols.backends.tables import PublicTable, signed_sums, weighed

_ONE = np.uint64(1)
_FEW = 1 << 12  # ANDs at once that get gates of 8 bits. More get gates of 4, for a tenth of the dealer's bits.
_MANY = 1 << 16  # numbers to convert, from which fewer bytes are worth more rounds


@cache
def _sum_bits(low: int, high: int, group: int, radix: int) -> Program:
    adder = Adder(high, group, radix)
    return adder.finish([adder.carry(low), *map(adder.bit, range(low, high))])


@cache
def _all_ones(bits: int) -> Program:
    adder = Adder(bits)
    return adder.finish([adder.all_ones(0, bits)])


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


@dataclass
class _Addends(Addends):
    party: Party
    x: Masked[Shared]

    def bits(self, low: int, high: int) -> Bits:
        return evaluate(self.party, _sum_bits(low, high, *cheapest(low, high, len(self.x.share))), self.x)

    def all_ones(self) -> Bits:
        return evaluate(self.party, _all_ones(self.x.share.ring.bits), self.x)[0]

    def _of_mask(self, low: int, high: int, ring: Ring) -> Shared:
        return Shared(
            ring, supply_of(self.party)(correlations.field, self.x.mask, low, high, ring), self.party.leads
        )

    def field(self, low: int, high: int, ring: Ring) -> Shared:
        return self._of_mask(low, high, ring).plus_public(self.x.share.ring.field(self.x.public, low, high, ring))

    def carry(self, position: int, ring: Ring) -> Shared:
        r, c = (
            self._of_mask(position - 1, position, ring),
            self.x.share.ring.field(self.x.public, position - 1, position, ring),
        )
        return r.like(ring.multiply(r.data, ring.subtract(ring.encode(1), c))).plus_public(c)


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
    stage_price = 1 << 19

    def reusable(self, *shares: Any) -> list[Reusable]:
        return list(masked(self.party, *shares))

    def multiply[S: Share](self, x: S | Reusable[S], y: S | Reusable[S], form: str, bits: int | None) -> S:
        left, right = masked(self.party, x, y)
        return masking.product(self.party, left, right, form)

    def inject(self, bits: Bits | Reusable[Bits], x: Shared | Reusable[Shared]) -> Shared:
        return masking.inject(self.party, *masked(self.party, bits, x))

    def from_bits(self, bits: Bits, ring: Ring) -> Shared:
        return masking.from_bits(self.party, masked(self.party, bits)[0], ring)

    def every(self, x: Bits) -> Bits:
        hasty = x.count < _FEW and not 8 < len(x) <= 16  # which take two rounds anyway
        return evaluate(self.party, _every(len(x), 8 if hasty else 4), x)[0]

    def paths(self, answers: Bits) -> Bits:
        depth = len(answers).bit_length()
        return evaluate(self.party, _paths(depth), answers) if depth > 1 else super().paths(answers)

    def addends(self, x: Shared) -> Addends:
        return _Addends(self.party, *masked(self.party, x))

    def look_up(self, index: Bits, table: PublicTable, rings: list[Ring]) -> tuple[list[Shared], Bits | None]:
        """The dealer deals the one-hot vector of the index's mask, and the opened index moves it into place."""
        party, count = self.party, index.count
        (opened,) = masked(party, index)
        vectors = supply_of(party)(correlations.unit_vectors, opened.mask, count)
        _shift(vectors, Z64.from_planes(opened.public, count))
        if len(party.names) == 2:
            return signed_sums(vectors, table, rings, party.leads)

        def convert(planes: np.ndarray, floor: int, ring: Ring) -> Shared:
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
