"""Kernels for rings wider than 64 bits. An element is `limbs` consecutive words, least significant first."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mpc.kernels.jit import i64, inline, kernel, reads, u64, writes
from mpc.kernels.simd import LANES, address, blocks, load, splat, store, swap_pairs

ADD, SUBTRACT, MULTIPLY = range(3)
_ZERO, _ONE = np.uint64(0), np.uint64(1)
_NATIVE_LIMBS = 5  # up to here LLVM's own wide integers do the work, three times as fast as loops over limbs


@intrinsic
def _native(typing: Any, x: Any, i: Any, y: Any, j: Any, out: Any, k: Any, limbs: Any, operation: Any) -> Any:
    """out[k:] = x[i:] (operation) y[j:], on one element."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        done = builder.append_basic_block()
        switch = builder.switch(builder.add(builder.mul(args[6], args[6].type(3)), args[7]), done)
        for limbs in range(2, _NATIVE_LIMBS + 1):
            for operation, instruction in enumerate([builder.add, builder.sub, builder.mul]):
                case = builder.append_basic_block()
                switch.add_case(3 * limbs + operation, case)
                builder.position_at_end(case)
                a, b, into = (
                    address(context, builder, types.void(*signature.args[n:]), args[n:], ir.IntType(64 * limbs))
                    for n in (0, 2, 4)
                )
                builder.store(instruction(builder.load(a, align=8), builder.load(b, align=8)), into, align=8)
                builder.branch(done)
        builder.position_at_end(done)

    return types.void(x, i64, y, i64, out, i64, i64, i64), emit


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


@inline
def _by_limbs(x: np.ndarray, y: np.ndarray, out: np.ndarray, operation: int) -> None:
    """One element of any width, as at school. x - y is x + ~y + 1."""
    if operation == MULTIPLY:
        out[:] = 0
        for i in range(len(out)):
            carry = _ZERO
            for j in range(len(out) - i):
                out[i + j], carry = _multiply_add(x[i], y[j], out[i + j], carry)
    else:
        carry = np.uint64(operation == SUBTRACT)
        flip = _ZERO - carry
        for i in range(len(out)):
            out[i], carry = _multiply_add(x[i], _ONE, y[i] ^ flip, carry)


@inline
def _add_pairs(x: np.ndarray, y: np.ndarray, out: np.ndarray, subtract: bool) -> int:
    """By vectors, in which each low limb passes its carry to its neighbour. Returns how many words that did."""
    flip, lows = splat(_ZERO - np.uint64(subtract)), blocks(1, 0)
    whole = len(out) - len(out) % LANES
    for at in range(0, whole, LANES):
        a, b = load(x, at), load(y, at) ^ flip
        total = a + b + (flip & lows)
        carries = ((a & b) ^ ((a ^ b) & (total ^ splat(~_ZERO)))) >> splat(np.uint64(63))
        store(out, at, total + swap_pairs(carries & lows))
    return whole


@inline
def _elementwise(x: np.ndarray, y: np.ndarray, out: np.ndarray, limbs: int, operation: int) -> None:
    x_step, y_step = limbs * (len(x) > limbs), limbs * (len(y) > limbs)
    if limbs > _NATIVE_LIMBS:
        for n in range(len(out) // limbs):
            _by_limbs(x[n * x_step :], y[n * y_step :], out[n * limbs : (n + 1) * limbs], operation)
        return
    by_vectors = limbs == x_step == y_step == 2 and operation != MULTIPLY
    for n in range(_add_pairs(x, y, out, operation == SUBTRACT) // 2 if by_vectors else 0, len(out) // limbs):
        _native(x, n * x_step, y, n * y_step, out, n * limbs, limbs, operation)


@kernel(reads(u64), reads(u64), writes(u64), i64, i64)
def apply(x: np.ndarray, y: np.ndarray, out: np.ndarray, limbs: int, operation: int) -> None:
    """out = x (operation) y, elementwise. A shorter operand is repeated. A sum or difference may overwrite one."""
    if len(out):
        period = min(len(x) if len(x) > limbs else len(out), len(y) if len(y) > limbs else len(out))
        for first in range(0, len(out), period):
            _elementwise(x[first % len(x) :], y[first % len(y) :], out[first : first + period], limbs, operation)


@kernel(reads(u64, 2), i64, i64, writes(u64, 2))
def field(x: np.ndarray, low: int, high: int, out: np.ndarray) -> None:
    """out = bits [low, high) of x, as an unsigned number. Both are (elements, limbs)."""
    shift = np.uint64(low % 64)
    if x.shape[1] == 2 and out.shape[1] == 1 and low < 64:  # a loop that LLVM vectorises
        pairs, words, kept_bits = x.reshape(-1), out.reshape(-1), ~_ZERO >> np.uint64(max(64 - high + low, 0))
        for n in range(len(words)):
            words[n] = (pairs[2 * n] >> shift | pairs[2 * n + 1] << _ONE << (np.uint64(63) - shift)) & kept_bits
        return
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


@kernel(reads(u64, 2), reads(u64, 2), writes(u64, 2))
def inner_products(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """out = x @ y.T, for elements of two limbs."""
    for i in range(len(x)):
        for j in range(len(y)):
            a, b, low, high = x[i], y[j], _ZERO, _ZERO
            for k in range(len(a) // 2):
                low, carry = _multiply_add(a[2 * k], b[2 * k], low, _ZERO)
                high += carry + a[2 * k] * b[2 * k + 1] + a[2 * k + 1] * b[2 * k]
            out[i, 2 * j], out[i, 2 * j + 1] = low, high


@kernel(reads(u64, 2), reads(u64, 2), writes(u64, 2))
def add_products(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """out += x @ y, likewise."""
    for i in range(len(x)):
        for k in range(len(y)):
            low, high, b, into = x[i, 2 * k], x[i, 2 * k + 1], y[k], out[i]
            for j in range(len(b) // 2):
                into[2 * j], carry = _multiply_add(low, b[2 * j], into[2 * j], _ZERO)
                into[2 * j + 1] += carry + low * b[2 * j + 1] + high * b[2 * j]
