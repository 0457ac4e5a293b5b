"""Hashing ids onto Curve25519 itself, by Elligator 2 (Bernstein, Hamburg, Krasnova and Lange, 2013).

A raw hash lies on the twist half the time, and blinding would keep that bit of the id in view. The curve is
y² = x³ + Ax² + x modulo P. For a hash r, exactly one of x = -A / (1 + 2r²) and -A - x is on it. No key enters
here, and an element is a row of four words.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mpc.kernels.jit import i64, inline, kernel, reads, u64, writes
from mpc.kernels.simd import LANES, address, load, splat, store
from mpc.rings import Z64, ring

P, A = 2**255 - 19, 486662
_DOMAIN = b"ssxgb psi 1"
_FIELD = ring(256)
_STEPS, _DIGITS = 30, 9  # of the symbol's algorithm: steps in a batch, and digits of that many bits in an element
_P_DIGITS = np.array([P >> _STEPS * j & (1 << _STEPS) - 1 for j in range(_DIGITS)], np.uint64)


@intrinsic
def _fused(typing: Any, x: Any, i: Any, y: Any, j: Any, z: Any, k: Any, out: Any, n: Any) -> Any:
    """out = (x y + z) mod P, on the elements that start at these words. It folds twice, as 2^255 = 19."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        single, double = ir.IntType(256), ir.IntType(512)
        *inputs, into = (
            address(context, builder, types.void(*signature.args[at:]), args[at:], single) for at in (0, 2, 4, 6)
        )
        x, y, z = (builder.zext(builder.load(each, align=8), double) for each in inputs)
        total = builder.add(builder.mul(x, y), z)
        for _ in range(2):
            high = builder.mul(builder.lshr(total, double(255)), double(19))
            total = builder.add(builder.and_(total, double(2**255 - 1)), high)
        total = builder.trunc(total, single)
        reduced = builder.select(
            builder.icmp_unsigned("<", total, single(P)), total, builder.sub(total, single(P))
        )
        builder.store(reduced, into, align=8)

    return types.void(x, i64, y, i64, z, i64, out, i64), emit


@kernel(reads(u64, 2), reads(u64, 2), reads(u64, 2), writes(u64, 2))
def _multiply_add(x: np.ndarray, y: np.ndarray, z: np.ndarray, out: np.ndarray) -> None:
    """Row by row, in order, so `out` may run one row ahead of x. One row of y, and that of z, stands for all."""
    for n in range(len(out)):
        _fused(x, 4 * n, y, 4 * min(n, len(y) - 1), z, 0, out, 4 * n)


@inline
def _batch(f: Any, g: Any, eta: Any, flips: Any) -> tuple[Any, ...]:
    """_STEPS steps on the low words. Afterwards 2^_STEPS (f, g) is (u f + v g, q f + r g) of those before."""
    zero, one, two, top = splat(np.uint64(0)), splat(np.uint64(1)), splat(np.uint64(2)), splat(np.uint64(63))
    u, v, q, r = one, zero, zero, one
    for _ in range(_STEPS):
        odd = zero - (g & one)
        swap = odd & (zero - (eta >> top))
        flips = flips ^ ((swap & f & g) >> one)  # quadratic reciprocity
        fg, uq, vr = (f ^ g) & swap, (u ^ q) & swap, (v ^ r) & swap
        g, q, r = (g + (f & odd)) >> one, q + (u & odd), r + (v & odd)
        f, u, v = f ^ fg, (u ^ uq) << one, (v ^ vr) << one
        eta = (eta ^ swap) - swap - one
        flips = flips ^ (f >> one) ^ (f >> two)  # 2 is no square modulo f = 3 or 5 (mod 8)
    return u, v, q, r, eta, flips


@kernel(reads(u64, 2), reads(u64), writes(u64))
def _non_squares(digits: np.ndarray, modulus: np.ndarray, out: np.ndarray) -> None:
    """1 where a column of `digits`, never zero, is no square: Jacobi's symbol (g / f), eight at a time.

    A step halves g, after adding f to it if it is odd, and now and then the two swap first (Bernstein and Yang,
    2019). Both stay positive, and the larger keeps falling, until f is 1.
    """
    zero, one = splat(np.uint64(0)), splat(np.uint64(1))
    width, mask = splat(np.uint64(_STEPS)), splat(np.uint64((1 << _STEPS) - 1))
    f, g = np.empty((_DIGITS, LANES), np.uint64), np.empty((_DIGITS, LANES), np.uint64)
    for first in range(0, len(out), LANES):
        for j in range(_DIGITS):
            store(f, j * LANES, splat(modulus[j]))
            store(g, j * LANES, load(digits, j * len(out) + first))
        eta, flips = zero - one, zero
        while f.sum() > LANES:
            low_f, low_g = load(f, 0) + (load(f, LANES) << width), load(g, 0) + (load(g, LANES) << width)
            u, v, q, r, eta, flips = _batch(low_f, low_g, eta, flips)
            next_f = next_g = zero
            for j in range(_DIGITS + 1):
                if j < _DIGITS:
                    a, b = load(f, j * LANES), load(g, j * LANES)
                    next_f, next_g = next_f + u * a + v * b, next_g + q * a + r * b
                if j:
                    store(f, (j - 1) * LANES, next_f & mask)
                    store(g, (j - 1) * LANES, next_g & mask)
                next_f, next_g = next_f >> width, next_g >> width
        store(out, first, flips & one)


def _element(value: int) -> np.ndarray:
    return _FIELD.encode([value % P]).view(np.uint64)[None]


def _times(x: np.ndarray, y: np.ndarray, plus: int = 0) -> np.ndarray:
    out = np.empty_like(x)
    _multiply_add(x, y, _element(plus), out)
    return out


def _running_products(x: np.ndarray) -> np.ndarray:
    """Row n is the product of the rows before n, up to that of all."""
    products = np.concatenate([_element(1), x])
    _multiply_add(products, np.ascontiguousarray(x), _element(0), products[1:])
    return products


def _digits(x: np.ndarray) -> np.ndarray:
    elements = x.view(_FIELD.dtype)[:, 0]
    return np.stack([_FIELD.field(elements, low, min(low + _STEPS, 256), Z64) for low in range(0, 256, _STEPS)])


def onto_curve(r: np.ndarray) -> np.ndarray:
    """The x of a point for each r below 2^255, for a multiple of LANES rows."""
    divisors = _times(_times(r, r), _element(2), 1)  # -1/2 is no square, so none is 0
    # One inversion serves for all: 1 / d is the product of the others over the product of all.
    before, after = _running_products(divisors), _running_products(divisors[::-1])
    whole = int.from_bytes(before[-1].tobytes(), "little")
    x = _times(_times(before[:-1], after[-2::-1].copy()), _element(-A * pow(whole, -1, P)))
    y_squared = _times(x, _times(x, _times(x, _element(1), A), 1))
    off_curve = np.empty(len(r), np.uint64)
    _non_squares(_digits(y_squared), _P_DIGITS, off_curve)
    return np.where(off_curve[:, None], _times(x, _element(-1), -A), x)


def hash_to_curve(identifiers: Sequence[bytes]) -> bytes:
    """A point for each id, as its x in 32 little-endian bytes. X25519 will clear the cofactor."""
    if not identifiers:
        return b""
    digests = b"".join([hashlib.blake2s(_DOMAIN + each).digest() for each in identifiers])
    r = np.pad(np.frombuffer(digests, np.uint64).reshape(-1, 4), ((0, -len(identifiers) % LANES), (0, 0)))
    r[:, 3] >>= np.uint64(1)
    return onto_curve(r)[: len(identifiers)].tobytes()
