"""The back end for two parties alone: each product of one's value with the other's goes by oblivious transfer."""

import math

import numpy as np

from mpc.bilinear import CROSS, INNER, LANEWISE, MATMUL, bilinear, pairs
from mpc.ot.transfers import Transfers
from mpc.rings import BITS, Ring, Shape
from mpc.rings import ring as ring_of
from mpc.shares import Bits, Share, Shared
from protocols.backends.interface import Addends, Backend, BitMatrix, FixedRows, Reusable, share_of
from protocols.backends.ot import addends, boolean, carries, matrices, prices, products, wide_products
from protocols.backends.ot.walks import walk
from protocols.backends.tables import PublicTable, signed_sums
from protocols.lattice import encrypted_rows

_MOST_TERMS = 1 << 20  # of sums of products, at a time


class ByTransfer(Backend):
    stage_price = 1 << 15

    @property
    def _transfers(self) -> Transfers:
        return self.party.transfers(self.party.others[0])

    def step_ring(self, own: Ring, last: Ring) -> Ring:
        return own

    def multiply[S: Share](self, x: S | Reusable[S], y: S | Reusable[S], form: str, bits: int | None) -> S:
        left, right = share_of(x), share_of(y)
        if isinstance(left, Shared) and isinstance(right, Shared):
            return right.like(self._multiply_numbers(left, right, form, bits).data)
        if form == MATMUL:
            stacks, inner = math.prod(right.shape[:-2]), right.shape[-2]
            flags = BITS.flags(left.data, inner).reshape(stacks, left.shape[-2], inner)
            words = right.data.reshape(stacks, *right.data.shape[-2:])
            total = BITS.matmul(left.data, right.data)
            crossed = np.bitwise_xor(*boolean.cross_matrices(self._transfers, flags, words))
            return right.like(total ^ crossed.reshape(total.shape))
        if form == LANEWISE:
            crossed = boolean.cross_lanes(self._transfers, left.data, right.data)
            return right.like(bilinear(form, BITS, left.data, right.data) ^ crossed)
        return right.like(boolean.conjunction(self._transfers, left.data, right.data))

    def _multiply_numbers(self, x: Shared, y: Shared, form: str, bits: int | None) -> Shared:
        if form == CROSS:
            # Each denominator meets all the other numerators, which ride on its OTs: row k is k + 1 seats on.
            size = x.shape[1]
            (i, j), seats = pairs(size), (np.arange(1, size)[:, None] + np.arange(size)) % size
            terms = wide_products.multiply(self._transfers, x[1], y[0, seats], bits)
            return terms[size + i - j - 1, j] - terms[j - i - 1, i]
        if form == INNER:
            form, y = MATMUL, y.rearranged(np.transpose)
        if form == MATMUL:
            total = y.like(y.ring.zeros((len(x), y.shape[1])))
            step = max(_MOST_TERMS // max(total.size, 1), 1)
            for k in range(0, len(y), step):
                total += wide_products.multiply(
                    self._transfers, x[:, k : k + step, None], y[k : k + step], bits
                ).sum(1)
            return total
        if x is y:
            return wide_products.square(self._transfers, x, bits)
        return wide_products.multiply(self._transfers, x, y, bits)

    def inject(self, bits: Bits | Reusable[Bits], x: Shared | Reusable[Shared]) -> Shared:
        return products.inject(self._transfers, share_of(bits), share_of(x))

    def inject_sums(self, bits: Bits, x: Shared) -> Shared:
        total, columns = x.like(x.ring.zeros((x.shape[1], len(bits)))), bits.rearranged(np.transpose)
        step = max(_MOST_TERMS // max(total.size, 1), 1)
        for k in range(0, len(x), step):
            total += self.inject(columns[k : k + step, None], x[k : k + step, :, None]).sum(0)
        return total.rearranged(np.transpose)

    def from_bits(self, bits: Bits, ring: Ring) -> Shared:
        """b₀ ^ b₁ = b₀ + b₁ − 2·b₀·b₁"""
        flat = bits.reshape(len(bits), math.prod(bits.shape[1:]))
        common = products.common_bits(self._transfers, flat.data, flat.count, ring_of(max(ring.bits - 1, 2)))
        own = Shared(ring, ring.from_planes(flat.data, flat.count), bits.leads)
        return (own - common.lift(1, ring)).reshape(*bits.shape[1:])

    def every(self, x: Bits) -> Bits:
        return x.like(carries.every(self._transfers, x.data))

    def paths(self, answers: Bits) -> Bits:
        """A level at a time, where the OTs that this saves are worth its rounds."""
        transfers, depth = self._transfers, len(answers).bit_length()
        saved, added = 2 * (len(answers) - 2 * depth) * answers.count, depth - (depth - 1).bit_length()
        if saved * prices.TRANSFER <= added * prices.round_price(transfers):
            return super().paths(answers)
        return answers.like(walk(transfers, answers.data))

    def addends(self, x: Shared) -> Addends:
        return addends.Shares(self._transfers, x)

    def look_up(self, index: Bits, table: PublicTable, rings: list[Ring]) -> tuple[list[Shared], Bits]:
        """Each bit b of the index doubles the one-hot vector e, to (e ^ b·e, b·e): a round and two OTs."""
        flags = index.flags()
        vectors = ((flags[:1] ^ index.leads) | (flags[:1] << 1)).astype(np.uint64)
        for j in range(1, len(flags)):
            width = min(1 << j, 64)
            sent, chosen = boolean.cross_words(self._transfers, flags[j], vectors, width)
            upper = ((vectors * flags[j]) ^ sent ^ chosen) & np.uint64((1 << width) - 1)
            lower = vectors ^ upper
            vectors = np.concatenate([lower, upper]) if width == 64 else lower | (upper << np.uint64(width))
        return signed_sums(vectors, table, rings, index.leads)

    def multiplex(self, one_hot: Bits, values: Bits, ring: Ring) -> Shared:
        numbers = self.from_bits(values.like(np.moveaxis(values.data, 2, 0)), ring)
        return matrices.marked_sums(self._transfers, one_hot, numbers)

    def bit_matrix(self, widths: Shape, own: np.ndarray, count: int, vectors: int) -> BitMatrix:
        return matrices.bit_matrix(self._transfers, widths, own, count, vectors)

    def shared_rows(self, widths: Shape, matrix: Bits) -> FixedRows:
        return matrices.LatticeRows(self._transfers, widths, matrix)

    def shared_rows_bytes(self, widths: Shape, count: int) -> float:
        return encrypted_rows.table_bytes(widths, count)
