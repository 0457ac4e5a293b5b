"""Products of two parties' shares. Each takes one round, or one for every few million OTs."""

import math
from collections.abc import Callable

import numpy as np

from mpc.ot.transfers import Transfers
from mpc.rings import Ring
from mpc.rings import ring as ring_of
from mpc.shares import Bits, Shared
from protocols.backends.ot.arithmetic import cross


def _octets(planes: np.ndarray, count: int) -> np.ndarray:
    return np.ascontiguousarray(planes).view(np.uint8)[:, : -(-count // 8)]


def side_by_side(x: np.ndarray, y: Shared) -> tuple[np.ndarray, Shared, Callable[[Shared], Shared]]:
    """x as (elements,) and y as (vectors, elements), and the way back. All that one x meets rides on its OTs."""
    shape = np.broadcast_shapes(x.shape, y.shape)
    lengths = (1,) * (len(shape) - x.ndim) + x.shape
    order = sorted(range(len(shape)), key=lambda axis: lengths[axis] == shape[axis])
    moved = np.broadcast_to(y.data, shape).transpose(order)
    vectors = math.prod(length for length, own in zip(shape, lengths, strict=True) if own != length)

    def back(result: Shared) -> Shared:
        return result.like(result.data.reshape(moved.shape).transpose(np.argsort(order)))

    return x.reshape(-1), y.like(moved.reshape(vectors, x.size)), back


def both_ways(transfers: Transfers, planes: np.ndarray, kinds: list[Shared]) -> Shared:
    first = kinds[0]
    values = np.stack([each.data for each in kinds])
    return first.like(first.ring.add(*cross(transfers, _octets(planes, first.shape[1]), values, first.ring)))


def _one_way(
    transfers: Transfers, planes: np.ndarray, values: np.ndarray, ring: Ring, turned: bool = False
) -> Shared:
    """Σ_j 2^j·b_j·y, with one party's bits and the other's values (kinds, elements), where either may be which.

    Each chooses for half of the elements, so that both directions carry as much. `turned` swaps the halves.
    """
    count = values.shape[1]
    half = -(-count // 16)
    bits, padded = np.zeros((len(planes), 2, half), np.uint8), ring.zeros((len(values), 2, 8 * half))
    bits.reshape(len(planes), -1)[:, : -(-count // 8)] = _octets(planes, count)
    padded.reshape(len(values), -1)[:, :count] = values
    own = int(transfers.first == turned)
    sent, chosen = cross(transfers, bits[:, own], padded[:, 1 - own, None], ring)
    return Shared(ring, np.concatenate([sent, chosen] if own else [chosen, sent], 1)[0, :count], transfers.first)


class Factor:
    """The shares of a vector x that fits in `bits` signed bits, narrowed so that each has few bits to choose by.

    With k = bits + 1, and a and b the shares of x + 2^(k-2) as signed numbers of k bits, that sum is
    a + b + 2^k·s·t, where s and t are their top bits.
    """

    def __init__(self, x: Shared, bits: int | None, ring: Ring) -> None:
        self.bits = self.width(bits, ring)
        self.offset = 1 << (self.bits - 2) if self.bits < ring.bits else 0
        data = (x + self.offset).data
        self.planes = x.ring.planes(data, self.bits)
        self.top = x.ring.field(data, self.bits - 1, self.bits, ring)
        self.signed = ring.subtract(
            x.ring.field(data, 0, self.bits, ring), ring.multiply(self.top, ring.encode(1 << self.bits))
        )
        self.sign = ring.subtract(ring.add(self.top, self.top), ring.encode(1))  # t weighs 2^(k-1) (2s - 1)

    @staticmethod
    def width(bits: int | None, ring: Ring) -> int:
        return ring.bits if bits is None else min(bits + 1, ring.bits)


def multiply(transfers: Transfers, x: Shared, y: Shared, bits: int | None) -> Shared:
    """x * y in the ring of y. For k bits of x and w of y, it takes 2k OTs and k·(2w − k + 3) bits."""
    ring = y.ring
    flat, y, back = side_by_side(x.data, y)
    factor = Factor(x.like(flat), bits, ring)
    crossed = both_ways(transfers, factor.planes, [y, y.like(ring.multiply(y.data, factor.sign))])
    return back(crossed + y.like(ring.multiply(y.data, factor.signed)) - y * factor.offset)


def multiply_private(transfers: Transfers, x: Shared, own: Shared, bits: int) -> tuple[Shared, Shared]:
    """Shares of a vector x times each of this party's private vectors, and times each of as many of the peer's."""
    ring, factor = own.ring, Factor(x, bits, own.ring)
    kinds = np.stack([own.data, ring.multiply(own.data, factor.sign)])
    sent, chosen = map(own.like, cross(transfers, _octets(factor.planes, len(x)), kinds, ring))
    return sent + own.like(ring.multiply(own.data, factor.signed)) - own * factor.offset, chosen


def square(transfers: Transfers, x: Shared, bits: int | None) -> Shared:
    """x * x, for half of that: a² + b² + 2·(a + 2^k·s·t)·b + 2^(k+1)·s·t·(a + 2^(k-1)), as in `Factor`."""
    ring, flat = x.ring, x.reshape(x.size)
    factor, half = Factor(flat, bits, ring), ring_of(max(ring.bits - 1, 2))
    a, k = factor.signed, factor.bits
    with_top = ring.add(ring.multiply(a, factor.sign), ring.multiply(factor.top, ring.encode(1 << k)))
    values = Shared(ring, np.stack([a, with_top]), x.leads).narrow(half.bits).data
    if k > half.bits:  # the top plane would be shifted out
        values = values[:1]
    calls = [lambda: _one_way(transfers, factor.planes[: half.bits], values, half).lift(1, ring)]
    if k + 1 < ring.bits:  # the sender's top bit, times the chooser's t·b: the other way round
        above = ring_of(max(ring.bits - k - 1, 2))
        tb = Shared(ring, ring.multiply(a, factor.top), x.leads).narrow(above.bits).data
        calls.append(
            lambda: _one_way(transfers, factor.planes[-1:], tb[None], above, turned=True).lift(k + 1, ring)
        )
    total = sum(transfers.rounds.together(calls), flat.like(ring.multiply(a, a)))
    return (total - flat * (2 * factor.offset) - factor.offset**2).reshape(*x.shape)


def inject(transfers: Transfers, bits: Bits, x: Shared) -> Shared:
    """(b₀ ^ b₁)·x₀ = b₀·x₀ + b₁·(1 − 2b₀)·x₀, and likewise for x₁: one OT each way."""
    flags, x, back = side_by_side(bits.flags(), x)
    kept = x * flags
    return back(kept + both_ways(transfers, np.packbits(flags, bitorder="little")[None], [x - kept - kept]))


def common_bits(transfers: Transfers, planes: np.ndarray, count: int, ring: Ring) -> Shared:
    """The numbers whose bits are the AND of the two parties' own planes. One OT a bit."""
    planes = planes[: ring.bits]
    flags = np.unpackbits(_octets(planes, count), axis=1, count=count, bitorder="little")
    return _one_way(transfers, planes, ring.encode(flags), ring)
