"""Dense matrix products, modulo 2^64 or 2^32 and over GF(2)."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mpc.kernels.jit import i64, inline, kernel, reads, u32, u64, writes
from mpc.kernels.simd import LANES, add_lanes, load, splat, store

_ZERO, _ONE = np.uint64(0), np.uint64(1)
_STRETCH, _PANEL = 512, 64


@inline
def _add_four(sums: np.ndarray, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(sums, at, load(sums, at) + a)
    store(sums, at + LANES, load(sums, at + LANES) + b)
    store(sums, at + 2 * LANES, load(sums, at + 2 * LANES) + c)
    store(sums, at + 3 * LANES, load(sums, at + 3 * LANES) + d)


@kernel(reads(u64, 2), reads(u64, 2), writes(u64, 2))
def inner_products(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """out += x @ y.T. Two rows of x meet four of y at a time, in stretches that keep those four in L1."""
    length, whole, last = x.shape[1], x.shape[1] // LANES * LANES, len(y) - 1
    partial = np.empty((len(x) + 1, _PANEL, LANES), np.uint64)
    for first in range(0, len(y), _PANEL):
        partial[:] = 0
        for start in range(0, whole, _STRETCH):
            for j in range(first, min(first + _PANEL, len(y)), 4):
                y0, y1 = j * length, min(j + 1, last) * length
                y2, y3 = min(j + 2, last) * length, min(j + 3, last) * length
                for i in range(0, len(x), 2):
                    x0, x1 = i * length, min(i + 1, len(x) - 1) * length
                    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(_ZERO)
                    for k in range(start, min(start + _STRETCH, whole), LANES):
                        a, b = load(x, x0 + k), load(x, x1 + k)
                        c0, c1, c2, c3 = load(y, y0 + k), load(y, y1 + k), load(y, y2 + k), load(y, y3 + k)
                        a0, a1, a2, a3 = a0 + a * c0, a1 + a * c1, a2 + a * c2, a3 + a * c3
                        b0, b1, b2, b3 = b0 + b * c0, b1 + b * c1, b2 + b * c2, b3 + b * c3
                    _add_four(partial, (i * _PANEL + j - first) * LANES, a0, a1, a2, a3)
                    _add_four(partial, ((i + 1) * _PANEL + j - first) * LANES, b0, b1, b2, b3)
        for i in range(len(x)):
            for j in range(first, min(first + _PANEL, len(y))):
                for lane in range(LANES):
                    out[i, j] += partial[i, j - first, lane]
                for k in range(whole, length):
                    out[i, j] += x[i, k] * y[j, k]


@inline
def _put_four(out: np.ndarray, first: int, a: Any, b: Any, c: Any, d: Any) -> None:
    """Their lanes' sums, from `first` on. Those past the end repeat the last."""
    last = len(out) - 1
    out[first], out[min(first + 1, last)] = add_lanes(a), add_lanes(b)
    out[min(first + 2, last)], out[min(first + 3, last)] = add_lanes(c), add_lanes(d)


@kernel(reads(u32, 2), reads(u32, 2), i64, writes(u32, 3))
def inner_products_by_stretch(x: np.ndarray, y: np.ndarray, stretch: int, out: np.ndarray) -> None:
    """out[:, s] = x @ y.T over stretch s of the columns. Two rows of x meet four of y, which stay in L1."""
    length, last = x.shape[1], len(y) - 1
    for s in range(out.shape[1]):
        start, stop = s * stretch, min((s + 1) * stretch, length)
        whole = stop - (stop - start) % LANES
        for j in range(0, len(y), 4):
            y0, y1 = j * length, min(j + 1, last) * length
            y2, y3 = min(j + 2, last) * length, min(j + 3, last) * length
            for i in range(0, len(x), 2):
                second = min(i + 1, len(x) - 1)
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(np.uint32(0))
                for k in range(start, whole, LANES):
                    a, b = load(x, i * length + k), load(x, second * length + k)
                    c0, c1, c2, c3 = load(y, y0 + k), load(y, y1 + k), load(y, y2 + k), load(y, y3 + k)
                    a0, a1, a2, a3 = a0 + a * c0, a1 + a * c1, a2 + a * c2, a3 + a * c3
                    b0, b1, b2, b3 = b0 + b * c0, b1 + b * c1, b2 + b * c2, b3 + b * c3
                _put_four(out[i, s], j, a0, a1, a2, a3)
                _put_four(out[second, s], j, b0, b1, b2, b3)
        for k in range(whole, stop):
            for i in range(len(x)):
                for j in range(len(y)):
                    out[i, s, j] += x[i, k] * y[j, k]


@kernel(reads(u64, 3), reads(u64, 3), writes(u64, 3))
def bit_products(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """out[t] ^= x[t] @ y[t] over GF(2), with the last axis of all three packed in words.

    A row of the result is the XOR of the rows of y that a row of x picks. Bits of x past len(y[t]) are ignored.
    """
    inner, words = y.shape[1], y.shape[2]
    step = 4 * LANES
    for t in range(len(x)):
        for word in range((inner + 63) // 64):
            valid = ~_ZERO >> np.uint64(max(64 * (word + 1) - inner, 0))
            for start in range(0, words, step):
                base = (t * inner + 64 * word) * words + start
                for row in range(x.shape[1]):
                    picks, target = x[t, row, word] & valid, out[t, row, start : start + step]
                    a = b = c = d = splat(_ZERO)
                    while picks:
                        index = np.int64(trailing_zeros(picks))
                        picks &= picks - _ONE
                        if len(target) == step:
                            at = base + index * words
                            a, b = a ^ load(y, at), b ^ load(y, at + LANES)
                            c, d = c ^ load(y, at + 2 * LANES), d ^ load(y, at + 3 * LANES)
                        else:
                            source = y[t, 64 * word + index, start:]
                            for k in range(len(target)):
                                target[k] ^= source[k]
                    if len(target) == step:
                        for k, total in enumerate((a, b, c, d)):
                            store(target, k * LANES, load(target, k * LANES) ^ total)
