"""The kinds of correlated randomness, each written once for the dealer and the parties.

A kind is a function of a `Source` and of public arguments: rings, shapes, and the names of masks. The dealer
runs it and sees the values. Each party runs it too, and sees its shares. A named mask is held until its name
is used again, so that a value is masked once and then enters many products: two masks and their `product`
are a Beaver triple, and a mask with its `monomials` is an edaBit.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np

from mpc.kernels.jit import i32, kernel, reads, u64, writes
from mpc.kernels.packing import words_for
from mpc.rings import BITS, Z64, Ring, Shape
from mpc.rings import ring as ring_of


class Source(Protocol):
    held: dict[str, Any]

    def private(self, ring: Ring, shapes: list[Shape]) -> dict[int, np.ndarray]:
        """A uniform array for each party, in its own shape, by party index. A party sees only its own."""

    def random(self, ring: Ring, shape: Shape) -> np.ndarray:
        """A uniform array, shared. It costs no traffic."""

    def derived(self, ring: Ring, shape: Shape, value: Callable[[], np.ndarray]) -> np.ndarray:
        """What the dealer computes with `value`, shared. One party is sent its share, the correction."""


KINDS: dict[str, Callable[..., Any]] = {}


def _kind(function: Callable[..., Any]) -> Callable[..., Any]:
    KINDS[function.__name__] = function
    return function


@cache
def pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    """All i < j below `count`, as two arrays."""
    first, second = np.triu_indices(count, 1)
    return first, second


def bilinear(form: str, ring: Ring, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """One of the products that Beaver's method is used for."""
    if form == "elementwise":
        return ring.multiply(x, y)
    if form == "matmul":
        return BITS.matmul(x, y) if ring is BITS else ring.inner(x, y.T)
    i, j = pairs(x.shape[1])  # "cross", on fractions stacked as (2, count, ...): n_i d_j - n_j d_i
    return ring.subtract(ring.multiply(x[0, i], y[1, j]), ring.multiply(x[0, j], y[1, i]))


@_kind
def zeros(source: Source, ring: Ring, shape: Shape) -> np.ndarray:
    """A fresh sharing of zero."""
    return source.derived(ring, shape, lambda: ring.zeros(shape))


@_kind
def mask(source: Source, name: str, ring: Ring, shape: Shape) -> np.ndarray:
    """A uniform array, held under `name`."""
    source.held[name] = source.random(ring, shape)
    return source.held[name]


@_kind
def product(source: Source, form: str, left: str, right: str, ring: Ring, shape: Shape) -> np.ndarray:
    """A bilinear function of two held masks."""
    return source.derived(ring, shape, lambda: bilinear(form, ring, source.held[left], source.held[right]))


@_kind
def field(source: Source, name: str, ring: Ring, low: int, high: int, into: Ring) -> np.ndarray:
    """Bits [low, high) of a held mask, as a number in another ring."""
    held = source.held[name]
    return source.derived(into, held.shape, lambda: ring.field(held, low, high, into))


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
    source: Source, name: str, ring: Ring, known: int, fresh: int, recipe: str, words: int
) -> tuple[np.ndarray, np.ndarray]:
    """Bit triples of any fan-in: `fresh` uniform planes, and then derived ones.

    The derived planes are the lowest `known` planes of a held mask, and the products that `recipe` lists (in
    hexadecimal), each by the int32 positions of two earlier planes.
    """
    uniform = source.random(BITS, (fresh, words))
    count = known + len(recipe) // 16

    def value() -> np.ndarray:
        planes = np.empty((fresh + count, words), np.uint64)
        planes[:fresh] = uniform
        if known:
            planes[fresh : fresh + known] = ring.planes(source.held[name], known)
        _multiply_planes(_factors(recipe, len(planes)), planes)
        return planes[fresh:]

    return uniform, source.derived(BITS, (count, words), value)


def dabit_ring(ring: Ring, plane: int) -> Ring:
    """Plane j will be shifted left by j, so it is shared over only the bytes that then stay inside `ring`."""
    return ring_of(max(ring.bits - plane // 8 * 8, 8))


@_kind
def dabits(source: Source, name: str, count: int, ring: Ring) -> Iterator[tuple[int, np.ndarray]]:
    """A held mask of bits (planes, ..., count) as numbers, a few planes at a time: (first plane, numbers)."""
    planes = source.held[name]
    step = max((1 << 17) // max(planes[0].size * 64, 1), 1)
    for byte in range(0, len(planes), 8):
        for first in range(byte, min(byte + 8, len(planes)), step):
            part = planes[first : min(first + step, byte + 8)]
            yield first, _as_numbers(source, part, count, dabit_ring(ring, first))


def _as_numbers(source: Source, bits: np.ndarray, count: int, ring: Ring) -> np.ndarray:
    return source.derived(ring, (*bits.shape[:-1], count), lambda: ring.encode(BITS.flags(bits, count)))


@_kind
def bit_product(source: Source, bits: str, count: int, values: str, ring: Ring) -> tuple[np.ndarray, np.ndarray]:
    """A held mask of bits as numbers, and its elementwise product with a held mask of values."""
    numbers, other = _as_numbers(source, source.held[bits], count, ring), source.held[values]
    return numbers, source.derived(ring, np.broadcast(numbers, other).shape, lambda: ring.multiply(numbers, other))


@_kind
def matrix(source: Source, name: str, ring: Ring, widths: Shape, length: int) -> dict[int, np.ndarray]:
    """For each party a uniform matrix R (its width, length), which it alone knows, to mask a fixed one."""
    masks = source.private(ring, [(width, length) for width in widths])
    source.held[name] = masks if len(masks) > 1 else None  # only the dealer needs them again
    return masks


def _of_others(ring: Ring, parts: dict[int, np.ndarray], owner: int) -> np.ndarray:
    first, *rest = (part for index, part in parts.items() if index != owner)
    for part in rest:
        first = ring.add(first, part)
    return first


@_kind
def matrix_product(
    source: Source, name: str, ring: Ring, widths: Shape, shape: Shape, ternary: bool
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Private vectors r (vectors, length), uniform or in {-1, 0, 1}, and their products with a held `matrix`.

    The products are (vectors, total width): for each owner, the sum of the other parties' r, times Rᵀ.
    """
    parts = source.private(Z64 if ternary else ring, [shape] * len(widths))
    if ternary:  # from whole words whatever the ring, so off uniform by 2^-64
        parts = {index: part % np.uint64(3) - np.uint64(1) for index, part in parts.items()}

    def value() -> np.ndarray:
        return np.hstack([ring.inner(_of_others(ring, parts, i), r) for i, r in source.held[name].items()])

    return parts, source.derived(ring, (shape[0], sum(widths)), value)


@_kind
def bit_matrix_product(
    source: Source, name: str, widths: Shape, vectors: int, words: int
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Private bit vectors f (vectors, total width), and their product with a held `matrix` of bits.

    The product is (vectors, words): over the owners, the sum of the other parties' f times R.
    """
    parts = source.private(BITS, [(vectors, words_for(sum(widths)))] * len(widths))

    def value() -> np.ndarray:
        total, start = BITS.zeros((vectors, words)), 0
        for owner, r in source.held[name].items():
            total ^= BITS.matmul(_of_others(BITS, parts, owner)[:, start : start + len(r) // 64], r)
            start += len(r) // 64
        return total

    return parts, source.derived(BITS, (vectors, words), value)
