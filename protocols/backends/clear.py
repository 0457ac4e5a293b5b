"""The basic operations for a party that is alone, whose shares are the values."""

import math
from dataclasses import dataclass

import numpy as np

from mpc.bilinear import bilinear
from mpc.rings import BITS, Z64, Ring, Shape
from mpc.shares import Bits, Share, Shared
from protocols.backends.interface import Addends, Backend, BitMatrix, FixedRows, Reusable, share_of
from protocols.backends.tables import PublicTable


@dataclass
class _Addends(Addends):
    """a is x, and b is 0."""

    x: Shared

    def bits(self, low: int, high: int) -> Bits:
        planes = self.x.ring.planes(self.x.data, high, low)
        return Bits(np.concatenate([BITS.zeros((1, planes.shape[1])), planes]), len(self.x), True)

    def all_ones(self) -> Bits:
        return Bits(np.bitwise_and.reduce(self.x.ring.planes(self.x.data, self.x.ring.bits)), len(self.x), True)

    def field(self, low: int, high: int, ring: Ring) -> Shared:
        return Shared(ring, self.x.ring.field(self.x.data, low, high, ring), True)

    def carry(self, position: int, ring: Ring) -> Shared:
        return Shared(ring, ring.zeros(self.x.shape), True)


@dataclass
class _BitMatrix:
    own: np.ndarray
    count: int

    def combine(self, picks: Bits) -> Bits:
        return Bits(BITS.matmul(picks.data, self.own), self.count, True)


@dataclass
class _Rows:
    matrix: Bits

    def times(self, own: np.ndarray) -> Bits:
        return self.matrix.like(BITS.matmul(own, self.matrix.data))


class Clear(Backend):
    stage_price = 1 << 18

    def multiply[S: Share](self, x: S | Reusable[S], y: S | Reusable[S], form: str, bits: int | None) -> S:
        x, y = share_of(x), share_of(y)
        return y.like(bilinear(form, y.ring, x.data, y.data))

    def inject(self, bits: Bits | Reusable[Bits], x: Shared | Reusable[Shared]) -> Shared:
        return share_of(x) * share_of(bits).flags()

    def from_bits(self, bits: Bits, ring: Ring) -> Shared:
        flat = bits.reshape(len(bits), math.prod(bits.shape[1:]))
        return Shared(ring, ring.from_planes(flat.data, flat.count), True).reshape(*bits.shape[1:])

    def every(self, x: Bits) -> Bits:
        return x.like(np.bitwise_and.reduce(x.data))

    def addends(self, x: Shared) -> Addends:
        return _Addends(x)

    def look_up(self, index: Bits, table: PublicTable, rings: list[Ring]) -> tuple[list[Shared], None]:
        places = Z64.from_planes(index.data, index.count)
        return [self.party.public(row[places], ring) for row, ring in zip(table.values, rings, strict=True)], None

    def multiplex(self, one_hot: Bits, values: Bits, ring: Ring) -> Shared:
        chosen = one_hot.like(np.moveaxis(BITS.matmul(values.data, one_hot.data), 2, 0))
        return self.from_bits(chosen, ring).sum(0)

    def bit_matrix(self, widths: Shape, own: np.ndarray, count: int, vectors: int) -> BitMatrix:
        return _BitMatrix(own, count)

    def shared_rows(self, widths: Shape, matrix: Bits) -> FixedRows:
        return _Rows(matrix)
