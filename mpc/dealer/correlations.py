"""The kinds of correlated randomness, each written once for the dealer and the parties.

A kind is a function of a `Source` and of public arguments: rings, shapes and masks. The dealer runs it and sees
the values. Each party runs it too, and sees its shares. A value is masked once and then enters many products: two
masks and their `product` are a Beaver triple (Beaver, 1991), a mask of bits with its `dabits` is a daBit (Rotaru
and Wood, 2019), and a mask with its `monomials` is an edaBit (Escudero et al., 2020).
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from mpc.bilinear import bilinear
from mpc.dealer.streams import Mask
from mpc.kernels.jit import i32, kernel, reads, u64, writes
from mpc.kernels.packing import words_for
from mpc.rings import BITS, Z64, Ring, Shape
from mpc.rings import ring as ring_of


class Knowledge(Protocol):
    """What the dealer alone has."""

    def value_of(self, mask: Mask) -> np.ndarray: ...
    def share_of(self, mask: Mask, index: int, shape: Shape, skipped: int) -> np.ndarray: ...
    def kept(self, mask: Mask, make: Callable[[], np.ndarray]) -> np.ndarray: ...


class Source(Protocol):
    def private(self, ring: Ring, shapes: list[Shape]) -> dict[int, np.ndarray]:
        """A uniform array for each party, in its own shape, by party index. A party sees only its own."""

    def random(self, ring: Ring, shape: Shape) -> np.ndarray:
        """A uniform array, shared. It costs no traffic."""

    def derived(self, ring: Ring, shape: Shape, value: Callable[[Knowledge], np.ndarray]) -> np.ndarray:
        """What the dealer computes with `value`, shared. One party is sent its share, the correction."""


KINDS: dict[str, Callable[..., Any]] = {}
_MANY = 1 << 13  # elements of a plane that are worth a message of their own
_CACHED_WORDS = 1 << 19


def _kind(function: Callable[..., Any]) -> Callable[..., Any]:
    KINDS[function.__name__] = function
    return function


@_kind
def product(source: Source, form: str, x: Mask, y: Mask, shape: Shape) -> np.ndarray:
    """A bilinear function of two masks."""
    ring = y.type.ring
    return source.derived(ring, shape, lambda it: bilinear(form, ring, it.value_of(x), it.value_of(y)))


@_kind
def field(source: Source, mask: Mask, low: int, high: int, into: Ring) -> np.ndarray:
    """Bits [low, high) of a mask, as a number in another ring."""
    ring, shape = mask.type
    return source.derived(into, shape, lambda it: ring.field(it.value_of(mask), low, high, into))


@kernel(reads(i32, 2), writes(u64, 2))
def _multiply_planes(factors: np.ndarray, planes: np.ndarray) -> None:
    first = len(planes) - len(factors)
    for row in range(len(factors)):
        out, x, y = planes[first + row], planes[factors[row, 0]], planes[factors[row, 1]]
        for word in range(len(out)):
            out[word] = x[word] & y[word]


@lru_cache(maxsize=256)
def _factors(recipe: str, planes: int) -> np.ndarray:
    factors = np.frombuffer(bytes.fromhex(recipe), np.int32).reshape(-1, 2)
    if factors.view(np.uint32).max(initial=0) >= planes:
        raise ValueError("a factor is out of range")
    return factors


@_kind
def monomials(
    source: Source, mask: Mask | None, known: int, fresh: int, recipe: str, words: int
) -> tuple[np.ndarray, np.ndarray]:
    """Bit triples of any fan-in: `fresh` uniform planes, and then derived ones.

    The derived planes are the lowest `known` planes of a mask, and the products that `recipe` lists (in
    hexadecimal), each by the int32 positions of two earlier planes.
    """
    uniform = source.random(BITS, (fresh, words))
    count = known + len(recipe) // 16

    def value(it: Knowledge) -> np.ndarray:
        planes = np.empty((fresh + count, words), np.uint64)
        planes[:fresh] = uniform
        if mask is not None:
            planes[fresh : fresh + known] = mask.type.ring.planes(it.value_of(mask), known)
        _multiply_planes(_factors(recipe, len(planes)), planes)
        return planes[fresh:]

    return uniform, source.derived(BITS, (count, words), value)


@_kind
def dabits(
    source: Source, bits: Mask, count: int, ring: Ring, stride: int
) -> Iterator[tuple[slice, Ring, np.ndarray]]:
    """A mask of bits (planes, ..., count) as numbers, a few planes at a time: (the planes, a ring, the numbers).

    Plane j will be shifted left by j * stride, so it is shared over only the bits that then stay inside `ring`.
    """
    planes, *shape, _ = bits.type.shape
    step = 1 if count * math.prod(shape) >= _MANY else 16
    for first in range(0, planes, step):
        some, narrow = slice(first, min(first + step, planes)), ring_of(max(ring.bits - first * stride, 2))
        yield some, narrow, _as_numbers(source, bits, some, (some.stop - first, *shape, count), narrow)


def _as_numbers(source: Source, bits: Mask, some: slice, shape: Shape, ring: Ring) -> np.ndarray:
    return source.derived(ring, shape, lambda it: ring.encode(BITS.flags(it.value_of(bits)[some], shape[-1])))


@_kind
def numbers(source: Source, bits: Mask, count: int, ring: Ring) -> np.ndarray:
    """A mask of bits as numbers, all in one ring."""
    return _as_numbers(source, bits, slice(None), (*bits.type.shape[:-1], count), ring)


@_kind
def bit_product(
    source: Source, bits: Mask, count: int, values: Mask, with_numbers: int
) -> tuple[np.ndarray | None, np.ndarray]:
    """A mask of bits as `numbers`, if wanted, and its elementwise product with a mask of values."""
    (ring, shape), own = values.type, (*bits.type.shape[:-1], count)
    factors = numbers(source, bits, count, ring) if with_numbers else None

    def value(it: Knowledge) -> np.ndarray:
        r = ring.encode(BITS.flags(it.value_of(bits), count)) if factors is None else factors
        return ring.multiply(r, it.value_of(values))

    return factors, source.derived(ring, np.broadcast_shapes(own, shape), value)


@_kind
def readings(source: Source, mask: Mask, into: Ring) -> np.ndarray:
    """A mask in a wider ring, and then its square: each read as signed and as unsigned, (2, 2, ...)."""
    ring, shape = mask.type

    def value(it: Knowledge) -> np.ndarray:
        r, half = it.value_of(mask), 1 << (ring.bits - 1)
        signed = into.subtract(ring.field(ring.add(r, ring.encode(half)), 0, ring.bits, into), into.encode(half))
        both = np.stack([signed, ring.field(r, 0, ring.bits, into)])
        return np.stack([both, into.multiply(both, both)])

    return source.derived(into, (2, 2, *shape), value)


@_kind
def unit_vectors(source: Source, index: Mask, count: int) -> np.ndarray:
    """The one-hot vectors of the numbers that a mask's planes spell: (words, count)."""
    words = words_for(1 << index.type.shape[0])

    def value(it: Knowledge) -> np.ndarray:
        numbers = Z64.from_planes(it.value_of(index), count)
        return np.uint64(1) << (
            numbers - np.arange(0, 64 * words, 64, dtype=np.uint64)[:, None]
        )  # 0 unless below 64

    return source.derived(BITS, (words, count), value)


def _of_others(ring: Ring, parts: dict[int, np.ndarray], owner: int) -> np.ndarray:
    first, *rest = (part for index, part in parts.items() if index != owner)
    for part in rest:
        first = ring.add(first, part)
    return first


def _blocks(it: Knowledge, matrix: Mask, widths: Shape, step: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each owner's R, which is the start of what it drew for the mask, `step` rows at a time."""
    length = matrix.type.shape[1]
    for owner, width in enumerate(widths):
        for first in range(0, width, step):
            yield owner, it.share_of(matrix, owner, (min(step, width - first), length), first * length)


@_kind
def matrix_product(
    source: Source, matrix: Mask, widths: Shape, stretch: int, chosen: str, *masks: Mask
) -> np.ndarray:
    """The products of masks r (vectors, length), stacked, with the owners' masks R, by stretches of the length.

    They are (vectors, stretches, total width): for each owner, the other parties' shares of r, summed, times Rᵀ.
    If there are `chosen` columns, as packed bits in hexadecimal, R has only those.
    """
    (ring, (_, columns)), length = matrix.type, masks[0].type.shape[1]

    def value(it: Knowledge) -> np.ndarray:
        shares = {k: np.vstack([it.share_of(r, k, r.type.shape, 0) for r in masks]) for k in range(len(widths))}
        others = [_of_others(ring, shares, owner) for owner in shares]
        blocks = _blocks(it, matrix, widths, max(_CACHED_WORDS // max(16 * columns, 1), 1) * 16)
        if chosen:
            places = np.flatnonzero(np.unpackbits(np.frombuffer(bytes.fromhex(chosen), np.uint8)))
            blocks = ((owner, r.take(places, 1)) for owner, r in blocks)
        return np.concatenate([ring.inner_by_stretch(others[owner], r, stretch) for owner, r in blocks], 2)

    shape = sum(r.type.shape[0] for r in masks), -(-max(length, 1) // stretch), sum(widths)
    return source.derived(ring, shape, value)


@_kind
def matrix_scaling(source: Source, matrix: Mask, widths: Shape) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Private uniform vectors r (length,), and each row of an owner's mask R times the sum of the others' r."""
    ring, shape = matrix.type
    parts = source.private(ring, [shape[1:]] * len(widths))

    def value(it: Knowledge) -> np.ndarray:
        blocks = _blocks(it, matrix, widths, max(widths))
        return np.vstack([ring.multiply(r, _of_others(ring, parts, owner)) for owner, r in blocks])

    return parts, source.derived(ring, shape, value)


@_kind
def matrix_combination(
    source: Source, matrix: Mask, widths: Shape, vectors: int
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """`bit_matrix_product`, for numbers."""
    ring, (width, length) = matrix.type
    parts = source.private(ring, [(vectors, width)] * len(widths))

    def value(it: Knowledge) -> np.ndarray:
        total = ring.zeros((vectors, length))
        for owner, r in _blocks(it, matrix, widths, max(widths)):
            others = _of_others(ring, parts, owner)[:, sum(widths[:owner]) :][:, : len(r)]
            total = ring.add(total, ring.inner(others, r.T))
        return total

    return parts, source.derived(ring, (vectors, length), value)


@_kind
def bit_matrix_product(
    source: Source, matrix: Mask, widths: Shape, vectors: int
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Private bit vectors f (vectors, total width), and their product with the owners' masks R, of bits.

    The product is (vectors, words): over the owners, the sum of the other parties' f times R.
    """
    parts, words = source.private(BITS, [(vectors, words_for(sum(widths)))] * len(widths)), matrix.type.shape[1]

    def value(it: Knowledge) -> np.ndarray:
        total, start = BITS.zeros((vectors, words)), 0
        for owner, r in _blocks(it, matrix, widths, max(*widths, 1)):
            total ^= BITS.matmul(_of_others(BITS, parts, owner)[:, start : start + len(r) // 64], r)
            start += len(r) // 64
        return total

    return parts, source.derived(BITS, (vectors, words), value)


@_kind
def private_bits_product(
    source: Source, matrix: Mask, widths: Shape, vectors: int
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Private bit vectors r, each as wide as its party's block of rows, and their product with a mask of bits.

    The product is (vectors, words). In each block, the mask counts without its owner's share.
    """
    parts, shape = source.private(BITS, [(vectors, width // 64) for width in widths]), matrix.type.shape

    def of_others(it: Knowledge) -> np.ndarray:
        owners = [
            it.share_of(matrix, k, shape, 0)[end - widths[k] : end] for k, end in enumerate(np.cumsum(widths))
        ]
        return it.value_of(matrix) ^ np.concatenate(owners)

    def value(it: Knowledge) -> np.ndarray:
        return BITS.matmul(np.concatenate(list(parts.values()), 1), it.kept(matrix, lambda: of_others(it)))

    return parts, source.derived(BITS, (vectors, shape[1]), value)
