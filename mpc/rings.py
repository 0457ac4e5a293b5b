"""Arithmetic on whole arrays modulo 2^bits, and on bits packed 64 to a word.

An array of ring elements has the elements' own shape: its dtype is uint64, or an opaque run of 64-bit limbs.
What the storage holds above `bits` is arbitrary. It is never sent, and never read back.
"""

import math
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from mpc.kernels import limbs, matmul, packing
from mpc.kernels.allocator import WORD, aligned
from mpc.prg import Prg

Shape = tuple[int, ...]
_DIGIT_BITS, _DIGIT_TERMS = 26, 1 << 12  # so many products of two digits add up to less than 2^64
_MANY_ROWS = 16  # from which cutting two matrices into digits pays


def _words(x: np.ndarray) -> np.ndarray:
    return x.ravel().view(WORD)


@lru_cache(maxsize=1 << 10)
def _constant(ring: Ring, value: int) -> np.ndarray:
    return np.ndarray((), ring.dtype, (value % (1 << ring.bits)).to_bytes(8 * ring.limbs, "little"))


class Ring:
    """The integers modulo 2^bits, read as signed, for 2 to 64 bits."""

    def __init__(self, bits: int) -> None:
        self.bits, self.limbs = bits, packing.words_for(bits)
        self.width = bits  # of an element on the wire
        self.dtype = np.dtype(np.uint64 if self.limbs == 1 else f"V{8 * self.limbs}")

    def __repr__(self) -> str:
        return f"ring({self.bits})"

    def __reduce__(self) -> tuple[Any, tuple[int]]:
        return ring, (self.bits,)

    def zeros(self, shape: Shape) -> np.ndarray:
        return np.zeros(shape, self.dtype)

    def random(self, prg: Prg, shape: Shape) -> np.ndarray:
        if self.limbs == 1:
            return prg.words(*shape)
        return np.ndarray(shape, self.dtype, prg.words(math.prod(shape) * self.limbs))

    def encode(self, values: Any) -> np.ndarray:
        """Integers of any size, reduced into the ring."""
        if isinstance(values, int):
            return _constant(self, values)
        array = values if isinstance(values, np.ndarray) else np.array(values, object)
        if array.dtype == object and all(isinstance(value, int | np.integer) for value in array.flat):
            data = b"".join(self.encode(int(value)).tobytes() for value in array.flat)
            return np.frombuffer(data, self.dtype).reshape(array.shape)
        if array.dtype.kind not in "iub":
            raise TypeError("a ring holds integers: encode real numbers as fixed point first")
        if self.limbs == 1:
            return array.astype(np.uint64)
        out = np.empty((array.size, self.limbs), np.uint64)
        out[:, 0] = array.reshape(-1)
        out[:, 1:] = (array.reshape(-1, 1) >> 63) if array.dtype.kind == "i" else 0
        return out.view(self.dtype).reshape(array.shape)

    def decode(self, x: np.ndarray) -> np.ndarray:
        """The signed values: int64 up to 64 bits, Python integers beyond."""
        spare = 64 - self.bits
        return np.asarray(np.asarray(x << np.uint64(spare)).view(np.int64) >> spare)

    def packed_size(self, count: int) -> int:
        """The bytes that so many elements take on the wire."""
        return (count * self.width + 7) // 8

    def pack(self, x: np.ndarray) -> np.ndarray:
        """The bytes that go on the wire."""
        if self.width % 64 == 0:
            return _words(x).view(np.uint8)
        out = np.empty(self.packed_size(x.size), np.uint8)
        packing.pack(_words(x), self.width, out)
        return out

    def unpack(self, data: np.ndarray, shape: Shape) -> np.ndarray:
        """Undo `pack`. The result may be a view of `data`."""
        if self.width % 64 == 0:
            words = data.view(np.uint64)
            return np.ndarray(shape, self.dtype, words if words.flags.aligned else words.copy())
        out = aligned(*shape, dtype=self.dtype)
        packing.unpack(data, self.width, _words(out))
        return out

    def to_bytes(self, x: np.ndarray) -> np.ndarray:
        """Each element in as few whole bytes as hold it, lowest first: uint8 (elements, bytes)."""
        return x.ravel().view(np.uint8).reshape(x.size, self.dtype.itemsize)[:, : self.packed_size(1)].copy()

    def from_bytes(self, data: np.ndarray, shape: Shape) -> np.ndarray:
        out, size = self.zeros(shape), self.packed_size(1)
        _words(out).view(np.uint8).reshape(out.size, 8 * self.limbs)[:, :size] = data.reshape(out.size, size)
        return out

    def field(self, x: np.ndarray, low: int, high: int, into: Ring) -> np.ndarray:
        """Bits [low, high) of each element, as an unsigned number in another ring."""
        if self.limbs == into.limbs == 1:
            return (x >> np.uint64(low) if low else x) & np.uint64((1 << (high - low)) - 1)
        out = np.empty((x.size, into.limbs), np.uint64)
        limbs.field(_words(x).reshape(-1, self.limbs), low, high, out)
        return out.view(into.dtype).reshape(x.shape)

    def planes(self, x: np.ndarray, high: int, low: int = 0) -> np.ndarray:
        """The bit planes [low, high) of the flattened array, as uint64 (planes, words)."""
        out = np.empty((high - low, packing.words_for(x.size)), np.uint64)
        packing.to_planes(_words(x).reshape(-1, self.limbs), low, out)
        return out

    def from_planes(self, planes: np.ndarray, count: int) -> np.ndarray:
        """The first `count` elements whose lowest bits are these planes, and whose others are zero."""
        out = np.empty((self.limbs, 64 * planes.shape[1]), np.uint64)
        for limb, words in enumerate(out):
            packing.from_planes(np.ascontiguousarray(planes[64 * limb : 64 * limb + 64]), words)
        return np.ascontiguousarray(out[:, :count].T).view(self.dtype)[:, 0]

    def add(self, x: np.ndarray, y: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """`out` is a contiguous array to overwrite, which may be an operand."""
        return np.add(x, y, out)

    def subtract(self, x: np.ndarray, y: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return np.subtract(x, y, out)

    def multiply(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.multiply(x, y)

    def sum(self, x: np.ndarray, axis: int) -> np.ndarray:
        return np.add.reduce(x, axis)

    def inner(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """x @ y.T for two matrices."""
        out = self.zeros((len(x), len(y)))
        matmul.inner_products(np.ascontiguousarray(x), np.ascontiguousarray(y), out)
        return out

    def inner_by_stretch(self, x: np.ndarray, y: np.ndarray, stretch: int) -> np.ndarray:
        """`inner` for each stretch of so many columns: (len(x), stretches, len(y)). There is at least one."""
        starts = range(0, max(x.shape[1], 1), stretch)
        return np.stack([self.inner(x[:, k : k + stretch], y[:, k : k + stretch]) for k in starts], 1)


class WideRing(Ring):
    """A ring of more than 64 bits."""

    def decode(self, x: np.ndarray) -> np.ndarray:
        data, size, half = x.tobytes(), 8 * self.limbs, 1 << (self.bits - 1)
        whole = (int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size))
        values = [(value + half) % (2 * half) - half for value in whole]
        return np.array(values, object).reshape(x.shape)

    def _apply(self, operation: int, x: np.ndarray, y: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        shape = x.shape
        if y.ndim and y.shape != shape:
            shape = np.broadcast(x, y).shape
            x, y = self._repeatable(x, shape), self._repeatable(y, shape)
        if out is None:
            out = np.empty(shape, self.dtype)
        limbs.apply(_words(x), _words(y), _words(out), self.limbs, operation)
        return out

    def _repeatable(self, x: np.ndarray, shape: Shape) -> np.ndarray:
        """x itself if it broadcasts to the shape by repeating as a whole."""
        if x.size == 1 or x.shape == shape[-x.ndim :]:
            return x
        spread = np.empty(shape, self.dtype)
        spread[...] = x
        return spread

    def add(self, x: np.ndarray, y: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self._apply(limbs.ADD, x, y, out)

    def subtract(self, x: np.ndarray, y: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self._apply(limbs.SUBTRACT, x, y, out)

    def multiply(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._apply(limbs.MULTIPLY, x, y)

    def sum(self, x: np.ndarray, axis: int) -> np.ndarray:
        # Sums of 32-bit halves stay below 2^64 for up to 2^32 terms. Their carries are the odd halves' place.
        halves = _words(x).view(np.uint32).reshape(*x.shape, 2 * self.limbs)
        sums = np.add.reduce(halves, axis % x.ndim, np.uint64)
        even, odd = (np.ascontiguousarray(sums[..., k::2]).view(self.dtype)[..., 0] for k in (0, 1))
        return self.add(even, self.multiply(odd, self.encode(1 << 32)))

    def inner(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        out = self.zeros((len(x), len(y)))
        if self.limbs == 2 and min(len(x), len(y)) >= _MANY_ROWS:
            for k in range(0, x.shape[1], _DIGIT_TERMS):
                self.add(out, self._inner_by_digits(x[:, k : k + _DIGIT_TERMS], y[:, k : k + _DIGIT_TERMS]), out)
            return out
        if self.limbs == 2:
            kernel, y = (limbs.inner_products, y) if y.flags.c_contiguous else (limbs.add_products, y.T)
            kernel(*(_words(each).reshape(len(each), 2 * each.shape[1]) for each in (x, y, out)))
            return out
        step = max((1 << 18) // max(out.size, 1), 1)
        for k in range(0, x.shape[1], step):
            out = self.add(out, self.sum(self.multiply(x[:, None, k : k + step], y[:, k : k + step]), -1))
        return out

    def _inner_by_digits(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """As a few products of 64 bits, which use vectors. Each is exact, or else wraps where this ring does."""
        out, x, y = self.zeros((len(x), len(y))), np.ascontiguousarray(x), np.ascontiguousarray(y)

        def cuts(shift: int) -> list[int]:
            """Digits, and then a last part that reaches the top."""
            top = max(self.bits - shift - 64, 0)
            return [*range(0, top, _DIGIT_BITS), top, self.bits - shift]

        for low, high in pairwise(cuts(0)):
            digit = self.field(x, low, high, Z64)
            for start, stop in pairwise(cuts(low)):
                product = self.encode(Z64.inner(digit, self.field(y, start, stop, Z64)))
                self.add(out, self.multiply(product, self.encode(1 << (low + start))), out)
        return out


class NativeRing(Ring):
    """A ring whose elements fill a machine type narrower than a word, for long arrays: none is ever packed.

    It is not what `ring` gives for its width. Only bit injection and products with matrices take it.
    """

    def __init__(self, dtype: type[np.unsignedinteger]) -> None:
        super().__init__(8 * np.dtype(dtype).itemsize)
        self.dtype = np.dtype(dtype)

    def __reduce__(self) -> tuple[Any, tuple[int]]:
        return native, (self.bits,)

    def random(self, prg: Prg, shape: Shape) -> np.ndarray:
        return np.ndarray(shape, self.dtype, prg.words(packing.words_for(math.prod(shape) * self.bits)))

    def encode(self, values: Any) -> np.ndarray:
        small = isinstance(values, np.ndarray) and values.dtype == np.uint8
        return (values if small else super().encode(values)).astype(self.dtype, copy=False)

    def pack(self, x: np.ndarray) -> np.ndarray:
        return x.ravel().view(np.uint8)

    def unpack(self, data: np.ndarray, shape: Shape) -> np.ndarray:
        elements = data.view(self.dtype).reshape(shape)
        return elements if elements.flags.aligned else elements.copy()

    def sum(self, x: np.ndarray, axis: int) -> np.ndarray:
        return np.add.reduce(x, axis, self.dtype)

    def inner_by_stretch(self, x: np.ndarray, y: np.ndarray, stretch: int) -> np.ndarray:
        out = np.empty((len(x), -(-max(x.shape[1], 1) // stretch), len(y)), self.dtype)
        matmul.inner_products_by_stretch(np.ascontiguousarray(x), np.ascontiguousarray(y), stretch, out)
        return out


class BitRing(Ring):
    """GF(2), on whole words: an array's last axis counts words, and each holds 64 elements."""

    def __init__(self) -> None:
        super().__init__(64)
        self.bits = 1

    def encode(self, values: Any) -> np.ndarray:
        """Pack the last axis of an array of truth values. The padding is zero."""
        flags = np.asarray(values)
        out = np.zeros((*flags.shape[:-1], 8 * packing.words_for(flags.shape[-1])), np.uint8)
        out[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
        return out.view(np.uint64)

    def flags(self, x: np.ndarray, count: int) -> np.ndarray:
        """Unpack the first `count` bits of the last axis, as uint8."""
        return np.unpackbits(np.ascontiguousarray(x).view(np.uint8), axis=-1, count=count, bitorder="little")

    def add(self, x: np.ndarray, y: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return np.bitwise_xor(x, y, out)

    subtract = add

    def multiply(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return x & y

    def sum(self, x: np.ndarray, axis: int) -> np.ndarray:
        return np.bitwise_xor.reduce(x, axis)

    def matmul(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """x @ y, for two matrices or two equal stacks of them."""
        out = self.zeros((*x.shape[:-1], y.shape[-1]))
        stacks = math.prod(x.shape[:-2])
        matmul.bit_products(*(np.ascontiguousarray(m).reshape(stacks, *m.shape[-2:]) for m in (x, y, out)))
        return out


BITS = BitRing()


@cache
def ring(bits: int) -> Ring:
    """The integers modulo 2^bits. One bit gives BITS."""
    if bits < 1:
        raise ValueError("a ring needs at least one bit")
    if bits == 1:
        return BITS
    return Ring(bits) if bits <= 64 else WideRing(bits)


Z64, Z128 = ring(64), ring(128)
U8, U32 = NativeRing(np.uint8), NativeRing(np.uint32)


def native(bits: int) -> Ring:
    return {8: U8, 32: U32}[bits]
