"""The bilinear maps that products of shares can take, on plain ring elements."""

from functools import cache

import numpy as np

from mpc.kernels.jit import kernel, reads, u64, writes
from mpc.rings import BITS, Ring

ELEMENTWISE = "elementwise"  # with broadcasting
MATMUL = "matmul"
INNER = "inner"  # x @ y.T, of numbers
CROSS = "cross"  # of fractions stacked as (2, count, ...): n_i d_j - n_j d_i for all the `pairs`
LANEWISE = "lanewise"  # of bits: a matrix product in each lane, (inner, n, words) by (words, m, inner)


@cache
def pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    """All i < j below `count`, as two arrays."""
    first, second = np.triu_indices(count, 1)
    return first, second


@kernel(reads(u64, 3), reads(u64, 3), writes(u64, 3))
def _lanewise(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    column = np.empty(len(x), np.uint64)
    for word in range(len(y)):
        for n in range(x.shape[1]):
            for k in range(len(x)):
                column[k] = x[k, n, word]
            for m in range(len(out)):
                total, row = np.uint64(0), y[word, m]
                for k in range(len(column)):
                    total ^= column[k] & row[k]
                out[m, n, word] = total


def bilinear(form: str, ring: Ring, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if form == ELEMENTWISE:
        return ring.multiply(x, y)
    if form == LANEWISE:
        if (len(x), x.shape[2]) != (y.shape[2], len(y)):
            raise ValueError(f"bits of shapes {x.shape} and {y.shape} have no product")
        out = np.empty((y.shape[1], *x.shape[1:]), np.uint64)
        _lanewise(np.ascontiguousarray(x), np.ascontiguousarray(y), out)
        return out
    if form == INNER:
        return ring.inner(x, y)
    if form == MATMUL:
        return BITS.matmul(x, y) if ring is BITS else ring.inner(x, y.T)
    i, j = pairs(x.shape[1])
    ahead = ring.multiply(x[0].take(i, 0), y[1].take(j, 0))
    return ring.subtract(ahead, ring.multiply(x[0].take(j, 0), y[1].take(i, 0)), ahead)
