"""Kernels for rings wider than 64 bits. An element is `limbs` consecutive words, least significant first.

An operand that holds a single element stands for that element everywhere.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mpc.jit import i64, kernel, reads, u64, writes

_ZERO, _ONE = np.uint64(0), np.uint64(1)


@intrinsic
def _multiply_add(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The low and the high word of a * b + c + d, which is below 2^128."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word, double = ir.IntType(64), ir.IntType(128)
        a, b, c, d = (builder.zext(argument, double) for argument in args)
        total = builder.add(builder.add(builder.mul(a, b), c), d)
        halves = [builder.trunc(half, word) for half in (total, builder.lshr(total, double(64)))]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(u64, 2)(u64, u64, u64, u64), emit


@kernel(reads(u64), reads(u64), writes(u64), i64, u64)
def add(x: np.ndarray, y: np.ndarray, out: np.ndarray, limbs: int, negate: Any) -> None:
    """out = x + y, or x - y = x + ~y + 1 if `negate` is 1."""
    width = np.uint64(limbs)
    x_step, y_step = (width if len(x) > limbs else _ZERO), (width if len(y) > limbs else _ZERO)
    flip = _ZERO - negate
    for n in range(np.uint64(len(out)) // width):
        carry = negate
        for i in range(width):
            out[n * width + i], carry = _multiply_add(x[n * x_step + i], _ONE, y[n * y_step + i] ^ flip, carry)


@kernel(reads(u64), reads(u64), writes(u64), i64)
def multiply(x: np.ndarray, y: np.ndarray, out: np.ndarray, limbs: int) -> None:
    """out = x * y, by the schoolbook method."""
    width = np.uint64(limbs)
    x_step, y_step = (width if len(x) > limbs else _ZERO), (width if len(y) > limbs else _ZERO)
    out[:] = 0
    for n in range(np.uint64(len(out)) // width):
        for i in range(width):
            factor, carry, first = x[n * x_step + i], _ZERO, n * width + i
            for j in range(width - i):
                out[first + j], carry = _multiply_add(factor, y[n * y_step + j], out[first + j], carry)


@kernel(reads(u64, 2), i64, i64, writes(u64, 2))
def field(x: np.ndarray, low: int, high: int, out: np.ndarray) -> None:
    """out = bits [low, high) of x, as an unsigned number. Both are (elements, limbs)."""
    shift = np.uint64(low % 64)
    for i in range(out.shape[1]):
        source, kept = low // 64 + i, min(high - low - 64 * i, 64)
        if kept <= 0:
            out[:, i] = 0
            continue
        mask = ~_ZERO >> np.uint64(64 - kept)
        straddles = low % 64 + kept > 64
        for n in range(len(x)):
            word = x[n, source] >> shift
            if straddles:
                word |= x[n, source + 1] << (np.uint64(64) - shift)
            out[n, i] = word & mask
