"""One party's share of an array of integers, or of bits. Everything here is local and linear."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from mpc.rings import BITS, Ring, Shape, ring


class Share:
    """What both kinds of share have in common. Public terms are added by the party that `leads`."""

    __slots__ = ("data", "leads", "ring")
    __array_ufunc__ = None  # so that `array + share` comes here

    def __init__(self, ring: Ring, data: np.ndarray, leads: bool) -> None:
        self.ring, self.data, self.leads = ring, np.asarray(data), leads

    def like(self, data: np.ndarray) -> Self:
        """A share of the same kind that holds other data."""
        raise NotImplementedError

    def reshape(self, *shape: int) -> Self:
        raise NotImplementedError

    @property
    def shape(self) -> Shape:
        return self.data.shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.ring}, shape={self.shape})"

    def __bool__(self) -> bool:
        raise TypeError("a share has no truth value: compare under sharing, or reveal it")

    def __getitem__(self, index: Any) -> Self:
        return self.like(self.data[index])

    def __iter__(self) -> Iterator[Self]:
        return (self[k] for k in range(len(self)))

    def plus_public(self, elements: np.ndarray) -> Self:
        """Add public values that are already ring elements."""
        if self.leads:
            return self.like(self.ring.add(self.data, elements))
        if elements.shape in ((), self.data.shape):
            return self
        return self.like(np.broadcast_to(self.data, np.broadcast(self.data, elements).shape))

    def sum(self, axis: int) -> Self:
        return self.like(self.ring.sum(self.data, axis))


class Shared(Share):
    """An additive share of an array of ring elements. It indexes and broadcasts as NumPy's arrays do.

    The other operand of `+` and `-` is a share or public integers; that of `*` and `<<` is public.
    """

    __slots__ = ()

    def like(self, data: np.ndarray) -> Self:
        return type(self)(self.ring, data, self.leads)

    def _partner(self, other: Shared) -> np.ndarray:
        if other.ring is not self.ring:
            raise TypeError(f"shares in {self.ring} and {other.ring} do not mix: narrow or extend one")
        return other.data

    def __add__(self, other: Any) -> Self:
        if isinstance(other, Shared):
            return self.like(self.ring.add(self.data, self._partner(other)))
        return self if type(other) is int and not other else self.plus_public(self.ring.encode(other))

    __radd__ = __add__

    def __sub__(self, other: Any) -> Self:
        if isinstance(other, Shared):
            return self.like(self.ring.subtract(self.data, self._partner(other)))
        if isinstance(other, int):
            return self + -other
        return self.plus_public(self.ring.subtract(self.ring.encode(0), self.ring.encode(other)))

    def __neg__(self) -> Self:
        return self.like(self.ring.subtract(self.ring.encode(0), self.data))

    def __rsub__(self, other: Any) -> Self:
        return -self + other

    def __mul__(self, factor: Any) -> Self:
        if isinstance(factor, Share):
            raise TypeError("the product of two shares takes a round: use protocols.multiply")
        return self.like(self.ring.multiply(self.data, self.ring.encode(factor)))

    __rmul__ = __mul__

    def __lshift__(self, bits: int) -> Self:
        return self * (1 << bits)

    def reshape(self, *shape: int) -> Self:
        return self.like(self.data.reshape(shape))

    def rearranged(self, move: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Apply a NumPy function that only moves or repeats elements."""
        return self.like(move(self.data))

    def narrow(self, bits: int) -> Shared:
        """The same values in `ring(bits)`, which is no wider. Values that do not fit there wrap."""
        target = ring(max(bits, 2))
        if target.bits > self.ring.bits:
            raise ValueError(f"{target} is wider than {self.ring}: use protocols.extend")
        same_storage = target.dtype == self.ring.dtype
        data = self.data if same_storage else self.ring.field(self.data, 0, target.bits, target)
        return Shared(target, data, self.leads)

    def stored_as(self, native: Ring) -> Shared:
        """`narrow`, from one word to a `NativeRing`. `narrow` leads back."""
        return Shared(native, self.data.astype(native.dtype, copy=False), self.leads)

    def lift(self, shift: int, into: Ring) -> Shared:
        """The values times 2^shift, in a ring that is at most `shift` bits wider."""
        if into.bits > self.ring.bits + shift:
            raise ValueError(f"{into} is too wide for a shift of {shift}: use protocols.extend")
        same_storage = into.dtype == self.ring.dtype
        data = self.data if same_storage else self.ring.field(self.data, 0, self.ring.bits, into)
        return Shared(into, data, self.leads) << shift


class Bits(Share):
    """An XOR share of an array of bits, with the last axis, of length `count`, packed in words.

    Indexing, `stack` and `concatenate` reach the other axes. The padding of the words is arbitrary.
    """

    __slots__ = ("count",)

    def __init__(self, data: np.ndarray, count: int, leads: bool) -> None:
        self.ring, self.data, self.leads, self.count = BITS, data, leads, count

    def like(self, data: np.ndarray) -> Self:
        return type(self)(data, self.count, self.leads)

    @property
    def shape(self) -> Shape:
        return (*self.data.shape[:-1], self.count)

    def __getitem__(self, index: Any) -> Self:
        data = self.data[index]
        if data.shape[-1:] != self.data.shape[-1:] or (self.data.ndim == 1 and data.ndim == 1):
            raise TypeError("the last axis of shared bits is packed: index it through `rearranged`")
        return self.like(data)

    def __xor__(self, other: Bits) -> Self:
        if other.count != self.count:
            raise ValueError(f"bits of shapes {self.shape} and {other.shape} differ in their last axis")
        return self.like(self.data ^ other.data)

    def __invert__(self) -> Self:
        return self.like(~self.data) if self.leads else self

    def sum(self, axis: int) -> Self:
        if axis in (-1, self.data.ndim - 1):
            return self.rearranged(lambda flags: np.bitwise_xor.reduce(flags, -1))
        return super().sum(axis)

    def columns(self, start: int, stop: int) -> Self:
        """A stretch of the last axis that starts at a multiple of 64."""
        return type(self)(self.data[..., start // 64 : -(-stop // 64)], stop - start, self.leads)

    def flags(self) -> np.ndarray:
        """This party's share of each bit, unpacked to uint8."""
        return BITS.flags(self.data, self.count)

    def rearranged(self, move: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Apply to the unpacked bits a NumPy function that is linear over GF(2), such as one that moves them."""
        flags = np.atleast_1d(move(self.flags()))
        return type(self)(BITS.encode(flags), flags.shape[-1], self.leads)

    def reshape(self, *shape: int) -> Self:
        """As NumPy's, except that the last length must be given. A single bit keeps one axis."""
        count = shape[-1] if shape else 1
        if count == self.count or count % 64 == self.count % 64 == 0:
            return type(self)(self.data.reshape(*shape[:-1], -(-count // 64)), count, self.leads)
        return self.rearranged(lambda flags: flags.reshape(shape))


def _data(shares: Sequence[Share]) -> list[np.ndarray]:
    first, arrays = shares[0], []
    for share in shares:
        if share.ring is not first.ring:
            raise TypeError("shares in different rings do not mix")
        if isinstance(share, Bits) and isinstance(first, Bits) and share.count != first.count:
            raise ValueError("shared bits that are put together must agree in their last axis")
        arrays.append(share.data)
    return arrays


def stack[S: Share](shares: Sequence[S], axis: int = 0) -> S:
    if axis < 0:
        return shares[0].like(np.stack(_data(shares), axis))
    index = (slice(None),) * axis + (None,)  # as np.stack, in a tenth of its time
    return shares[0].like(np.concatenate([data[index] for data in _data(shares)], axis))


def concatenate[S: Share](shares: Sequence[S], axis: int = 0) -> S:
    first = shares[0]
    if len(shares) == 1:
        return first
    if isinstance(first, Bits) and axis in (-1, first.data.ndim - 1):
        flags = [BITS.flags(share.data, share.shape[-1]) for share in shares]
        return first.rearranged(lambda _: np.concatenate(flags, -1))
    return first.like(np.concatenate(_data(shares), axis))
