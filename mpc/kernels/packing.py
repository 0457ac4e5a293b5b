"""Kernels that move words to and from denser layouts: a few bytes each, or planes of bits.

Plane j of an array holds bit j of every element: element i sits at bit i % 64 of word i // 64.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mpc.kernels.jit import i64, kernel, reads, u8, u64, writes
from mpc.kernels.simd import LANES, address, load, store

_BYTES = ir.VectorType(ir.IntType(8), 8 * LANES)


def words_for(count: int) -> int:
    return -(-count // 64)


def _shuffler(source_byte: Callable[[int, int], int]) -> Any:
    """An intrinsic that copies 64 bytes, taking byte k from `source_byte(k, size)`, for a size of 1 to 7."""

    @intrinsic
    def shuffle(typing: Any, source: Any, start: Any, target: Any, at: Any, size: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            data = builder.load(address(context, builder, signature, args, _BYTES), align=1)
            into = address(context, builder, types.void(*signature.args[2:]), args[2:], _BYTES)
            done = builder.append_basic_block()
            switch = builder.switch(args[4], done)
            for size in range(1, 8):
                case = builder.append_basic_block()
                switch.add_case(size, case)
                builder.position_at_end(case)
                order = [source_byte(k, size) % _BYTES.count for k in range(_BYTES.count)]
                pattern = ir.Constant(ir.VectorType(ir.IntType(32), _BYTES.count), order)
                builder.store(builder.shuffle_vector(data, data, pattern), into, align=1)
                builder.branch(done)
            builder.position_at_end(done)

        return types.void(source, i64, target, i64, i64), emit

    return shuffle


_squeeze = _shuffler(lambda k, size: k // size * 8 + k % size)
_spread = _shuffler(lambda k, size: k // 8 * size + k % 8)


@kernel(reads(u64), i64, writes(u8))
def pack(words: np.ndarray, size: int, out: np.ndarray) -> None:
    """Write the low `size` bytes of each word, for a size of 1 to 7."""
    i = 0
    while i * size + 8 * LANES <= len(out):
        _squeeze(words, i, out, i * size, size)
        i += LANES
    for k in range(i * size, len(out)):
        out[k] = words[k // size] >> np.uint64(k % size * 8)


@kernel(reads(u8), i64, writes(u64))
def unpack(data: np.ndarray, size: int, out: np.ndarray) -> None:
    """Undo `pack`. The bytes of a word above `size` come out arbitrary."""
    i = 0
    while i * size + 8 * LANES <= len(out) * size:
        _spread(data, i * size, out, i, size)
        i += LANES
    for n in range(i, len(out)):
        word = np.uint64(0)
        for k in range(size):
            word |= np.uint64(data[n * size + k]) << np.uint64(8 * k)
        out[n] = word


@kernel(reads(u8), i64, writes(u8), i64)
def restride(data: np.ndarray, step: int, out: np.ndarray, out_step: int) -> None:
    """Copy records of `step` bytes to records of `out_step`, of which the longer is the other in whole words."""
    size, last = min(step, out_step), len(data) // step - 1
    for n in range(last):  # a word that runs over is written again with the next record
        for k in range(0, size, 8):
            store(out, n * out_step + k, load(data, n * step + k))
    for k in range(out_step if last >= 0 else 0):
        out[last * out_step + k] = data[last * step + k] if k < size else 0


@intrinsic
def _bit_of_each(typing: Any, octets: Any, start: Any, selector: Any) -> Any:
    """The word whose bit k says whether octets[start + k] & selector is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.load(address(context, builder, signature, args, _BYTES), align=1)
        blank = ir.Constant(_BYTES, None)
        first = builder.insert_element(blank, args[2], ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), 64), None))
        return builder.bitcast(builder.icmp_unsigned("!=", builder.and_(data, everywhere), blank), ir.IntType(64))

    return u64(octets, i64, u8), emit


@kernel(reads(u64, 2), writes(u64, 2))
def to_planes(x: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (planes, words) with the lowest planes of x (elements, limbs), padded with zeros."""
    step = 2048
    column, octets = np.empty(step, np.uint64), np.empty(step, np.uint8)
    for start in range(0, len(x), step):
        part = x[start : start + step]
        count, words = len(part), (len(part) + 63) // 64
        octets[count : 64 * words] = 0
        for plane in range(len(out)):
            if plane % 64 == 0:
                for i in range(count):
                    column[i] = part[i, np.uint64(plane // 64)]
            if plane % 8 == 0:
                shift = np.uint64(plane % 64)
                for i in range(count):
                    octets[i] = column[i] >> shift
            target = out[plane, start // 64 :]
            for word in range(words):
                target[word] = _bit_of_each(octets, 64 * word, 1 << plane % 8)
