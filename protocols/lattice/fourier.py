"""The negacyclic FFT, for exact products of integer polynomials modulo X^4096 + 1.

A spectrum is a polynomial's values at the 2,048 roots of X^2048 - i; its other values are their conjugates.
It is stored as 256 points of eight real parts, then eight imaginary parts: 32 KB, which fits the L1 cache.

The polynomial is first reduced modulo the eight factors X^256 - w of X^2048 - i, one to a lane. For a
polynomial of bits, that is a table look-up. Four radix-4 passes then transform all lanes at once. The values
come out in the order that the passes leave them, since products are pointwise.

Error: each coefficient of a product x y is within 2^-45 |x| |y| of the truth, in Euclidean norms. In units
of 2^-53 |x| |y|, a pass loses under 7 (sums, a complex product, the twiddle) and the reduction under 30: two
transforms, a product and an inverse stay below 256.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from mpc.kernels.allocator import aligned
from mpc.kernels.jit import f64, i64, inline, kernel, reads, writes
from mpc.kernels.simd import LANES, Vector, address, as_words, lane_numbers, load, splat, store, unzip

DEGREE = 4096
POINT = 2 * LANES  # doubles in a point
POINTS = DEGREE // POINT
Point = tuple[Any, Any]  # vectors of real and of imaginary parts
# The lanes that a butterfly takes at a time. Without AVX-512, all eight would overflow the registers.
PART = LANES if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else LANES // 2
_PART = ir.VectorType(ir.DoubleType(), PART)

# Where the parts of TABLE start, after the passes' twiddles.
_LANE_TWIDDLES = (POINTS - 1) * POINT
_BYTE_SUMS = _LANE_TWIDDLES + 3 * POINT
# Adding this to |x| < 2^51 leaves the nearest integer in the low bits of the mantissa.
_ROUNDER = 1.5 * 2**52


def _root(exponent: np.ndarray) -> np.ndarray:
    """exp(i pi exponent / DEGREE), from an angle of at most pi / 4, which keeps the last bit."""
    quarter, rest = np.divmod(exponent + DEGREE // 4, DEGREE // 2)
    return np.array([1, 1j, -1, -1j])[quarter % 4] * np.exp(1j * np.pi * (rest / DEGREE - 0.25))


def _table() -> np.ndarray:
    """As points: the passes' twiddles, those that merge the lanes, and sum(bit k * w^k) for each byte."""
    lanes = 1 + 4 * np.array([0, 4, 2, 6, 1, 5, 3, 7])  # bit-reversed, so that neighbours hold w and -w
    rows, factors = [], [lanes]
    for span in (64, 16, 4, 1):
        rows += [_root(power * span * factor) for factor in factors for power in (1, 2, 3)]
        factors = [factor + child * DEGREE // 2 // span for factor in factors for child in range(4)]
    rows += [_root(POINTS * span * lanes[2 * span * np.arange(LANES) % LANES]) for span in (1, 2, 4)]
    powers = np.arange(8)[:, None]
    rows += list(((np.arange(256)[:, None, None] >> powers & 1) * _root(POINTS * powers * lanes)).sum(axis=1))
    return np.stack([np.real(rows), np.imag(rows)], axis=1, out=aligned(len(rows), 2, LANES)).ravel()


# Kernels take it as an argument: Numba would copy a global, and lose its alignment.
TABLE = _table()


def _lanes(builder: Any, vector: Any, count: int) -> Any:
    """The first lanes of a vector, and then undefined ones."""
    picks = ir.Constant(ir.VectorType(ir.IntType(32), count), list(range(count)))
    return builder.shuffle_vector(vector, ir.Constant(vector.type, ir.Undefined), picks)


@intrinsic
def _load_part(typing: Any, array: Any, index: Any) -> Any:
    """PART doubles. LLVM drops all work on the other lanes, since none of them is stored."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lanes(builder, builder.load(address(context, builder, signature, args, _PART), align=8), LANES)

    return Vector(f64)(array, i64), emit


@intrinsic
def _store_part(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(_lanes(builder, args[2], PART), address(context, builder, signature, args, _PART), align=8)

    return types.void(array, i64, vector), emit


@inline
def get(array: np.ndarray, at: int) -> Point:
    return load(array, at), load(array, at + LANES)


@inline
def put(array: np.ndarray, at: int, x: Point) -> None:
    store(array, at, x[0])
    store(array, at + LANES, x[1])


@inline
def get_part(array: np.ndarray, at: int) -> Point:
    return _load_part(array, at), _load_part(array, at + LANES)


@inline
def put_part(array: np.ndarray, at: int, x: Point) -> None:
    _store_part(array, at, x[0])
    _store_part(array, at + LANES, x[1])


@inline
def plus(x: Point, y: Point) -> Point:
    return x[0] + y[0], x[1] + y[1]


@inline
def _minus(x: Point, y: Point) -> Point:
    return x[0] - y[0], x[1] - y[1]


@inline
def _plus_i_times(x: Point, y: Point) -> Point:
    return x[0] - y[1], x[1] + y[0]


@inline
def times(x: Point, y: Point) -> Point:
    return x[0] * y[0] - x[1] * y[1], x[1] * y[0] + x[0] * y[1]


@inline
def times_conjugate(x: Point, y: Point) -> Point:
    return x[0] * y[0] + x[1] * y[1], x[1] * y[0] - x[0] * y[1]


@inline
def _butterfly(a: Point, b: Point, c: Point, d: Point) -> tuple[Point, Point, Point, Point]:
    """a + b z + c z^2 + d z^3 at z = 1, i, -1, -i."""
    even, odd, x, y = plus(a, c), plus(b, d), _minus(a, c), _minus(b, d)
    return plus(even, odd), _plus_i_times(x, y), _minus(even, odd), (x[0] + y[1], x[1] - y[0])


@inline
def _pass(table: np.ndarray, x: np.ndarray, level: int, quarter: int, forwards: bool) -> None:
    """Split each modulus of a level into four, or merge them. After level 0, only in one quarter of x."""
    span, blocks = 64 * POINT >> 2 * level, 1 << 2 * max(level - 1, 0)
    for block in range(quarter * blocks, (quarter + 1) * blocks):
        for lane in range(0, LANES, PART):
            at, start = ((1 << 2 * level) - 1 + 3 * block) * POINT + lane, 4 * span * block + lane
            for i in range(start, start + span, POINT):
                j, k, m = i + span, i + 2 * span, i + 3 * span
                r1, r2, r3 = get_part(table, at), get_part(table, at + POINT), get_part(table, at + 2 * POINT)
                a, b, c, d = get_part(x, i), get_part(x, j), get_part(x, k), get_part(x, m)
                if forwards:
                    a, b, c, d = _butterfly(a, times(b, r1), times(c, r2), times(d, r3))
                else:
                    a, d, c, b = _butterfly(a, b, c, d)
                    b, c, d = times_conjugate(b, r1), times_conjugate(c, r2), times_conjugate(d, r3)
                put_part(x, i, a)
                put_part(x, j, b)
                put_part(x, k, c)
                put_part(x, m, d)


@inline
def _split(table: np.ndarray, x: np.ndarray) -> None:
    """From residues modulo X^256 - w to values, in place. A quarter is finished while it is in the L1 cache."""
    _pass(table, x, 0, 0, True)
    for quarter in range(4):
        _pass(table, x, 1, quarter, True)
        _pass(table, x, 2, quarter, True)
        _pass(table, x, 3, quarter, True)


@inline
def _merge(table: np.ndarray, x: np.ndarray) -> None:
    """The inverse of _split, times 256."""
    for quarter in range(3, -1, -1):
        _pass(table, x, 3, quarter, False)
        _pass(table, x, 2, quarter, False)
        _pass(table, x, 1, quarter, False)
    _pass(table, x, 0, 0, False)


@inline
def _merge_lanes(table: np.ndarray, x: np.ndarray) -> None:
    """Three radix-2 passes between lanes, which also transpose each group of eight points.

    Point 8 h + k ends with 2,048 times the coefficients from 256 k + 8 h on, and 2,048 further as its
    imaginary part.
    """
    for step in range(3 * 8):  # an eighth at a time
        eighth, stage = divmod(step, 3)
        span, root = POINT << stage, get(table, _LANE_TWIDDLES + stage * POINT)
        for pair in range(eighth * DEGREE // 16, (eighth + 1) * DEGREE // 16, POINT):
            i = pair + (pair & -span)
            a, b = get(x, i), get(x, i + span)
            real, imaginary = unzip(a[0], b[0]), unzip(a[1], b[1])
            a, b = (real[0], imaginary[0]), (real[1], imaginary[1])
            put(x, i, plus(a, b))
            put(x, i + span, times_conjugate(_minus(a, b), root))


@inline
def _pair_sums(x: Any, y: Any) -> Any:
    even, odd = unzip(x, y)
    return even + odd


@inline
def _sum_lanes(x: np.ndarray) -> None:
    """`_merge_lanes` for the first 256 coefficients alone: over the eight w, every power but w^0 sums to zero."""
    for i in range(0, DEGREE, LANES * POINT):
        a, b = (
            _pair_sums(load(x, i), load(x, i + POINT)),
            _pair_sums(load(x, i + 2 * POINT), load(x, i + 3 * POINT)),
        )
        j = i + 4 * POINT
        c, d = (
            _pair_sums(load(x, j), load(x, j + POINT)),
            _pair_sums(load(x, j + 2 * POINT), load(x, j + 3 * POINT)),
        )
        store(x, i, _pair_sums(_pair_sums(a, b), _pair_sums(c, d)))


@kernel(reads(f64), reads(f64, 2), writes(f64, 2))
def _transform(table: np.ndarray, polynomials: np.ndarray, spectra: np.ndarray) -> None:
    for row in range(len(polynomials)):
        x, spectrum = polynomials[row], spectra[row]
        for n in range(POINTS):
            total = splat(0.0), splat(0.0)
            for k in range(LANES):
                folded = splat(x[np.uint64(n + k * POINTS)]), splat(x[np.uint64(n + k * POINTS + DEGREE // 2)])
                total = plus(total, times(folded, get(table, _BYTE_SUMS + (POINT << k))))
            put(spectrum, n * POINT, total)
        _split(table, spectrum)


def transform(polynomials: np.ndarray) -> np.ndarray:
    """The spectra of integer polynomials (..., DEGREE), as float64 of the same shape."""
    spectra = aligned(*polynomials.shape)
    coefficients = np.ascontiguousarray(polynomials, np.float64)
    _transform(TABLE, coefficients.reshape(-1, DEGREE), spectra.reshape(-1, DEGREE))
    return spectra


@inline
def _gather_bytes(words: np.ndarray, gathered: np.ndarray) -> None:
    """Collect the bits n, n + 256, ..., n + 1792 of each half of a polynomial into one byte.

    For n = 64 c + 8 j + b, that is byte j of gathered[32 half + 8 c + b].
    """
    low_bits = splat(np.uint64(0x0101010101010101))
    for part in range(8):
        eight = splat(np.uint64(0))
        for k in range(8):
            at = (part & 4) * 8 + 4 * k + (part & 3)
            word = splat(words[at] if at < len(words) else np.uint64(0))
            eight = eight ^ ((word >> lane_numbers() & low_bits) << splat(np.uint64(k)))
        store(gathered, part * LANES, eight)


@inline
def transform_bits(table: np.ndarray, words: np.ndarray, scratch: np.ndarray, spectrum: np.ndarray) -> None:
    """The spectrum of the polynomial whose coefficients are these bits, then zeros. `scratch` is 64 words."""
    _gather_bytes(words, scratch)
    for n in range(0, POINTS, 8):
        shift = np.uint64(n & 56)
        for bit in range(8):
            at = (n >> 6) * 8 + bit
            low = get(table, _BYTE_SUMS + POINT * np.int64(scratch[np.uint64(at)] >> shift & np.uint64(255)))
            high = get(table, _BYTE_SUMS + POINT * np.int64(scratch[np.uint64(at + 32)] >> shift & np.uint64(255)))
            put(spectrum, (n + bit) * POINT, _plus_i_times(low, high))  # X^2048 = i
    _split(table, spectrum)


@inline
def add_inverse(table: np.ndarray, spectrum: np.ndarray, shift: int, total: np.ndarray) -> None:
    """total += polynomial << shift, mod 2^64, for coefficients below 2^51. Overwrites the spectrum.

    `total` takes the first coefficients, a multiple of 256.
    """
    _merge(table, spectrum)
    if len(total) > POINTS:
        _merge_lanes(table, spectrum)
    else:
        _sum_lanes(spectrum)
    scale, rounder, shifts = splat(2 / DEGREE), splat(_ROUNDER), splat(np.uint64(shift))
    for row in range(len(total) // POINTS):
        for n in range(0, POINTS, LANES):
            x = load(spectrum, (n + row % LANES) * POINT + (row & LANES))
            rounded = as_words(x * scale + rounder) - as_words(rounder)
            store(total, row * POINTS + n, load(total, row * POINTS + n) + (rounded << shifts))
