"""Ring-LWE samples (Lyubashevsky, Peikert and Regev, 2010) modulo X^4096 + 1 and a power of two up to 2^64.

A sample is a·s + e, for a public uniform a, a ternary secret s and noise e. No pair (s, a) may make two. The
conjugate ā is a(1/X): the inner product of m and a·s, as vectors, is that of m·ā and s.

Exactness: products go through the double-precision FFT, on the signed 32-bit halves of a, and are exact while its
error stays below 1/2. A half has norm at most 2^37, and a secret or a block of bits at most 2^6, so the FFT's
worst-case bound is 1/4 for one product. A sum of MOST_TERMS of them, or of more with a smaller modulus, is past
what the worst case proves. But a is uniform, so rounding errors add in squares: for 16 blocks of ones their
deviation is about 2^-13, and the largest in a million coefficients about 2^-10. Even 4,096 blocks, the most leaves
of a tree, leave 1/2 hundreds of deviations away.
"""

import math

import numpy as np

from mpc.kernels.allocator import aligned
from mpc.kernels.jit import f64, i64, inline, kernel, reads, u64, writes
from mpc.kernels.simd import LANES, count_ones, prefetch, splat
from mpc.prg import Prg
from mpc.rings import ring
from protocols.lattice import fourier
from protocols.lattice.fourier import DEGREE, POINT, POINTS, Point, add_inverse, get, put, times

MOST_TERMS = 16
_BLOCK_WORDS = DEGREE // 64
# Noise is the number of heads in 42 tosses, less 21: the centred binomial of variance 10.5.
_TOSSES = 42
_VARIANCE = _TOSSES / 4
# The rows and terms that `add_products` transforms at a time, and a slice of which they all fit the L2 cache
_SMALL_TILE, _LARGE_TILE = (4, 17, 8 * POINT), (16, 48, 2 * POINT)


def ternary(count: int) -> np.ndarray:
    """Fresh secrets, int64 (count, DEGREE). Each coefficient is within 2^-62 of uniform."""
    words = Prg().words(count, DEGREE)
    words >>= np.uint64(2)
    words *= np.uint64(3)
    words >>= np.uint64(62)
    return np.subtract(words.view(np.int64), 1, out=words.view(np.int64))


def noise(*shape: int) -> np.ndarray:
    """Fresh noise, modulo 2^64."""
    words = Prg().words(*shape)
    words >>= np.uint64(64 - _TOSSES)
    return np.subtract(np.bitwise_count(words), np.uint64(_TOSSES // 2), out=words)


def noise_bits(terms: int, roundings: int) -> int:
    """The bits of the least Δ whose quarter exceeds all of so many sums of noise, but with probability 2^-42.

    A sum of `terms` noises with factors up to 1 is sub-Gaussian with variance V, so it reaches Δ/4 with
    probability at most 2·exp(−Δ² / 32V).
    """
    return math.ceil(math.log2(4 * math.sqrt(2 * _VARIANCE * terms * math.log(2**43 * roundings))))


def spare_bits(terms: int) -> int:
    """How many low bits of a hint may be rounded off, for no more noise than so many `terms` would have added.

    The errors are at most 2^(bits-1), and meet a ternary secret, which is sub-Gaussian with variance 2/3.
    """
    return math.isqrt(int(6 * _VARIANCE) * terms // (4 * DEGREE)).bit_length()


def in_halves(x: np.ndarray, bits: int) -> np.ndarray:
    """The spectra of polynomials modulo 2^bits, along a new first axis: of the low 32 bits, and of any others."""
    signed = ring(bits).decode(x)
    low = signed.astype(np.int32)
    return fourier.transform(np.stack([low, (signed - low) >> 32] if bits > 32 else [low]))


class Public:
    """`count` uniform polynomials modulo 2^`bits`, from a seed that serves for nothing else."""

    def __init__(self, seed: bytes, count: int, bits: int) -> None:
        self._spectra = in_halves(Prg(seed).words(count, DEGREE), bits)

    def samples(self, secrets: np.ndarray, values: np.ndarray, shift: int) -> np.ndarray:
        """(values << shift) + a·s + e, as uint64 (vectors, length), with the polynomials a end to end.

        `secrets` are spectra (vectors, DEGREE), and the noise is fresh.
        """
        if len(values) != len(secrets) or -(-values.shape[1] // DEGREE) != self._spectra.shape[1]:
            raise ValueError(f"values {values.shape} do not fit the secrets and the polynomials")
        masked = Prg().words(*values.shape)
        product, total = aligned(DEGREE), aligned(DEGREE, dtype=np.uint64)
        _mask(fourier.TABLE, self._spectra, secrets, np.ascontiguousarray(values), shift, product, total, masked)
        return masked

    def add_products(self, bits: np.ndarray, dense: np.ndarray, into: np.ndarray) -> None:
        """The module's `add_products` with these polynomials, into uint64 (rows, DEGREE)."""
        add_products(bits, dense, self._spectra, into[None])


def add_products(bits: np.ndarray, dense: np.ndarray, spectra: np.ndarray, into: np.ndarray) -> None:
    """into[vector, row] += the first coefficients of Σ_j m[row, j]·c̄[vector, j], modulo 2^64.

    A row's m are first its packed `bits` (rows, words), 4,096 at a time and then zeros, and last its `dense`
    spectra (rows, some, DEGREE). `spectra` has the c, as (vectors, terms, DEGREE), or as their two halves for one
    vector. It takes all the coefficients, or a power of two of them.
    """
    if -(-bits.shape[1] // _BLOCK_WORDS) + dense.shape[1] != spectra.shape[1] or into.shape[1] != len(bits):
        raise ValueError(f"bits {bits.shape} and {dense.shape} do not fit {spectra.shape} and {into.shape}")
    (vectors, terms, _), bits = spectra.shape, np.ascontiguousarray(bits)
    step, most, size = _LARGE_TILE if min(vectors, terms) > _SMALL_TILE[1] else _SMALL_TILE
    width = -(-terms // -(-terms // most))
    tile, sums = aligned(DEGREE // size, step, width, size), aligned(step, vectors, DEGREE)
    _products(fourier.TABLE, bits, dense, spectra, aligned(DEGREE), tile, aligned(2 * width * size), sums, into)


@inline
def _plus_product(x: Point, m: Point, c: Point) -> Point:
    """x + m·c̄, in an order that fuses each product with a sum."""
    return x[0] + m[0] * c[0] + m[1] * c[1], x[1] + m[1] * c[0] - m[0] * c[1]


@inline
def _add_tile(
    tile: np.ndarray, rows: int, spectra: np.ndarray, start: int, pair: np.ndarray, sums: np.ndarray
) -> None:
    """The terms from `start` on, as a matrix product at each slice of the spectra, two vectors at a time."""
    (vectors, terms, _), (_, step, width, size) = spectra.shape, tile.shape
    count, zero = min(width, terms - start), (splat(0.0), splat(0.0))
    for low in range(0, DEGREE, size):
        for v in range(0, vectors, 2):
            w = min(v + 1, vectors - 1)
            first, second = (v * terms + start) * DEGREE + low, (w * terms + start) * DEGREE + low
            ahead = first + 2 * terms * DEGREE if v + 2 < vectors else start * DEGREE + (low + size) % DEGREE
            for j in range(count):
                for i in range(0, size, POINT):
                    put(pair, (i * width + j * POINT) * 2, get(spectra, first + j * DEGREE + i))
                    put(pair, (i * width + j * POINT) * 2 + POINT, get(spectra, second + j * DEGREE + i))
            for row in range(rows):
                for j in range(row, count * (vectors > 2), rows):
                    for i in range(0, size, LANES):
                        prefetch(spectra, ahead + j * DEGREE + i)
                        prefetch(spectra, ahead + (terms + j) * DEGREE + i)
                at = (low * step + row * size) * width
                for i in range(0, size, POINT):
                    here, there = (row * vectors + v) * DEGREE + low + i, (row * vectors + w) * DEGREE + low + i
                    x, y = (get(sums, here), get(sums, there)) if start else (zero, zero)
                    for j in range(count):
                        m = get(tile, at + j * size + i)
                        x = _plus_product(x, m, get(pair, (i * width + j * POINT) * 2))
                        y = _plus_product(y, m, get(pair, (i * width + j * POINT) * 2 + POINT))
                    put(sums, here, x)
                    put(sums, there, y)


@kernel(
    reads(f64), reads(u64, 2), reads(f64, 3), reads(f64, 3), writes(f64), writes(f64, 4), writes(f64),
    writes(f64, 3), writes(u64, 3)
)  # fmt: skip
def _products(
    table: np.ndarray,
    bits: np.ndarray,
    dense: np.ndarray,
    spectra: np.ndarray,
    column: np.ndarray,
    tile: np.ndarray,
    pair: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    (vectors, terms, _), (_, step, width, size) = spectra.shape, tile.shape
    sparse, halves = terms - dense.shape[1], vectors // len(out)
    scratch, total = np.empty(_BLOCK_WORDS, np.uint64), np.empty(max(out.shape[2], POINTS), np.uint64)
    for first in range(0, len(bits), step):
        rows = min(step, len(bits) - first)
        for start in range(0, terms, width):
            for row in range(rows):
                for j in range(start, min(start + width, terms)):
                    if j < sparse:
                        words = bits[first + row, j * _BLOCK_WORDS : (j + 1) * _BLOCK_WORDS]
                        fourier.transform_bits(table, words, scratch, column)
                    at = ((first + row) * dense.shape[1] + j - sparse) * DEGREE
                    for low in range(0, DEGREE, size):
                        place = low * step * width + (row * width + j - start) * size - low
                        for i in range(low, low + size, POINT):
                            put(tile, place + i, get(column, i) if j < sparse else get(dense, at + i))
            _add_tile(tile, rows, spectra, start, pair, sums)
        for row in range(rows):
            for v in range(len(out)):
                total.fill(0)
                for half in range(halves):
                    add_inverse(table, sums[row, v * halves + half], 32 * half, total)
                target = out[v, first + row]
                for i in range(len(target)):
                    target[i] += total[i]


@kernel(reads(f64), reads(f64, 3), reads(f64, 2), reads(u64, 2), i64, writes(f64), writes(u64), writes(u64, 2))
def _mask(
    table: np.ndarray,
    a: np.ndarray,
    secrets: np.ndarray,
    values: np.ndarray,
    shift: int,
    product: np.ndarray,
    total: np.ndarray,
    masked: np.ndarray,
) -> None:
    """`masked` comes in as uniform words, each of which gives its own element's noise."""
    halves, blocks, _ = a.shape
    for block in range(blocks):
        start = block * DEGREE
        for vector in range(len(secrets)):
            total.fill(0)
            for half in range(halves):
                for i in range(0, DEGREE, POINT):
                    s = get(secrets, vector * DEGREE + i)
                    put(product, i, times(get(a, (half * blocks + block) * DEGREE + i), s))
                add_inverse(table, product, 32 * half, total)
            v, out = values[vector, start : start + DEGREE], masked[vector, start : start + DEGREE]
            for i in range(len(out)):
                e = count_ones(out[i] >> np.uint64(64 - _TOSSES)) - np.uint64(_TOSSES // 2)
                out[i] = (v[i] << np.uint64(shift)) + total[i] + e
