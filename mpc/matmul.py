"""Dense matrix products, modulo 2^64 and over GF(2)."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mpc.jit import kernel, reads, u64, writes
from mpc.simd import LANES, load, splat, store

_ZERO, _ONE = np.uint64(0), np.uint64(1)


@kernel(reads(u64, 2), reads(u64, 2), writes(u64, 2))
def inner_products(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """out += x @ y.T. Two rows of x meet four of y at a time, in stretches that stay in cache."""
    last_x, last_y = len(x) - 1, len(y) - 1
    for start in range(0, x.shape[1], 4096):
        stop = start + 4096
        for j in range(0, len(y), 4):
            y0, y1 = y[j, start:stop], y[min(j + 1, last_y), start:stop]
            y2, y3 = y[min(j + 2, last_y), start:stop], y[min(j + 3, last_y), start:stop]
            for i in range(0, len(x), 2):
                x0, x1 = x[i, start:stop], x[min(i + 1, last_x), start:stop]
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = _ZERO
                for k in range(len(x0)):
                    a0, a1, a2, a3 = (
                        a0 + x0[k] * y0[k],
                        a1 + x0[k] * y1[k],
                        a2 + x0[k] * y2[k],
                        a3 + x0[k] * y3[k],
                    )
                    b0, b1, b2, b3 = (
                        b0 + x1[k] * y0[k],
                        b1 + x1[k] * y1[k],
                        b2 + x1[k] * y2[k],
                        b3 + x1[k] * y3[k],
                    )
                sums = (a0, a1, a2, a3, b0, b1, b2, b3)
                for k in range(8):
                    if i + k // 4 <= last_x and j + k % 4 <= last_y:
                        out[i + k // 4, j + k % 4] += sums[k]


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
