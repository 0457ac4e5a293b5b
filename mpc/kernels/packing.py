"""Kernels that move words to and from denser layouts: a few bits each, or planes of bits.

Plane j of an array holds bit j of every element: element i sits at bit i % 64 of word i // 64.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mpc.kernels.jit import i64, inline, kernel, reads, u8, u64, writes
from mpc.kernels.simd import LANES, address, lane_numbers, load, load_words, splat, store

_BYTES = ir.VectorType(ir.IntType(8), 8 * LANES)
_ZERO, _ONE = np.uint64(0), np.uint64(1)
_CHUNK = 64 * LANES  # elements that fill whole vectors, whatever their width

# A stream of vectors of any width up to 64 bits, in which each lane packs its own words: the vector that is
# partly written or read, how many of its bits that has taken, and the offset in bytes of the next.
Stream = tuple[Any, int, int]


def words_for(count: int) -> int:
    return -(-count // 64)


@inline
def low_bits(count: int) -> Any:
    """The word with its lowest 1 to 64 bits set."""
    return ~_ZERO >> np.uint64(64 - count)


@inline
def append(stream: Stream, out: np.ndarray, x: Any, bits: int) -> Stream:
    held, used, at = stream
    x = x & splat(low_bits(bits))
    held = held ^ (x << splat(np.uint64(used)))
    if used + bits < 64:
        return held, used + bits, at
    store(out, at, held)
    return x >> splat(_ONE) >> splat(np.uint64(63 - used)), used + bits - 64, at + 8 * LANES


@inline
def take(stream: Stream, data: np.ndarray, bits: int) -> tuple[Any, Stream]:
    """Undo `append`, from a stream that starts with all 64 bits taken. What lies above `bits` is arbitrary."""
    held, used, at = stream
    x = held >> splat(_ONE) >> splat(np.uint64(used - 1))
    if used + bits <= 64:
        return x, (held, used + bits, at)
    held = load_words(data, at)
    return x ^ (held << splat(np.uint64(64 - used))), (held, used + bits - 64, at + 8 * LANES)


@intrinsic
def _put_word(typing: Any, octets: Any, start: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, signature, args, ir.IntType(64)), align=1)

    return types.void(octets, i64, u64), emit


@intrinsic
def _get_word(typing: Any, octets: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args, ir.IntType(64)), align=1)

    return u64(octets, i64), emit


@inline
def word_at(data: np.ndarray, at: int) -> Any:
    """Eight bytes, or as many as are left."""
    if at + 8 <= len(data):
        return _get_word(data, at)
    word = _ZERO
    for k in range(len(data) - at):
        word |= np.uint64(data[at + k]) << np.uint64(8 * k)
    return word


@kernel(reads(u64), i64, writes(u8))
def pack(words: np.ndarray, bits: int, out: np.ndarray) -> None:
    """Write the low `bits` bits of each element, which has as many words as that takes, with no gaps.

    Elements of one word go by vectors, as far as they fill whole chunks. The rest follow one after another.
    """
    limbs, top = (bits + 63) // 64, (bits - 1) % 64 + 1
    whole = len(words) - len(words) % _CHUNK if limbs == 1 else 0
    stream = splat(_ZERO), 0, 0
    for i in range(0, whole, LANES):
        stream = append(stream, out, load(words, i), bits)
    held, used, at = _ZERO, 0, stream[2]
    if limbs == 2 and bits % 8 == 0:  # each element overwrites what the last had to spare
        whole = max(len(words) - 2, 0)
        for n in range(whole // 2):
            _put_word(out, at, words[2 * n])
            _put_word(out, at + 8, words[2 * n + 1])
            at += bits // 8
    for first in range(whole, len(words), limbs):
        for limb in range(limbs):
            width = 64 if limb < limbs - 1 else top
            x = words[first + limb] & low_bits(width)
            held |= x << np.uint64(used)
            if used + width >= 64:
                _put_word(out, at, held)
                held, at = x >> _ONE >> np.uint64(63 - used), at + 8
            used = (used + width) & 63
    for k in range(len(out) - at):
        out[at + k] = held >> np.uint64(8 * k)


@kernel(reads(u8), i64, writes(u64))
def unpack(data: np.ndarray, bits: int, out: np.ndarray) -> None:
    """Undo `pack`. What lies above an element's `bits` comes out arbitrary."""
    limbs, top = (bits + 63) // 64, (bits - 1) % 64 + 1
    whole = len(out) - len(out) % _CHUNK if limbs == 1 else 0
    stream = splat(_ZERO), 64, 0
    for i in range(0, whole, LANES):
        vector, stream = take(stream, data, bits)
        store(out, i, vector)
    held, used, at = _ZERO, 64, stream[2]
    if limbs == 2 and bits % 8 == 0:
        whole = max(len(out) - 2, 0)
        for n in range(whole // 2):
            out[2 * n], out[2 * n + 1], at = _get_word(data, at), _get_word(data, at + 8), at + bits // 8
    for first in range(whole, len(out), limbs):
        for limb in range(limbs):
            width = 64 if limb < limbs - 1 else top
            x = held >> _ONE >> np.uint64(used - 1)
            if used + width > 64:
                held, at = word_at(data, at), at + 8
                x, used = x | (held << np.uint64(64 - used)), used - 64
            out[first + limb], used = x, used + width


@intrinsic
def bit_of_each(typing: Any, octets: Any, start: Any, selector: Any) -> Any:
    """The word whose bit k says whether octets[start + k] & selector is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.load(address(context, builder, signature, args, _BYTES), align=1)
        blank = ir.Constant(_BYTES, None)
        first = builder.insert_element(blank, args[2], ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), 64), None))
        return builder.bitcast(builder.icmp_unsigned("!=", builder.and_(data, everywhere), blank), ir.IntType(64))

    return u64(octets, i64, u8), emit


@kernel(reads(u64, 2), i64, writes(u64, 2))
def to_planes(x: np.ndarray, low: int, out: np.ndarray) -> None:
    """Fill `out` (planes, words) with the planes of x (elements, limbs) from `low` on, padded with zeros."""
    step = 2048
    column, octets = np.empty(step, np.uint64), np.empty(step, np.uint8)
    for start in range(0, len(x), step):
        part = x[start : start + step]
        count, words = len(part), (len(part) + 63) // 64
        octets[count : 64 * words] = 0
        for plane in range(low, low + len(out)):
            if plane == low or plane % 64 == 0:
                for i in range(count):
                    column[i] = part[i, np.uint64(plane // 64)]
            if plane == low or plane % 8 == 0:
                shift = np.uint64(plane & 56)
                for i in range(count):
                    octets[i] = column[i] >> shift
            target = out[plane - low, start // 64 :]
            for word in range(words):
                target[word] = bit_of_each(octets, 64 * word, 1 << (plane % 8))


@kernel(reads(u64, 2), writes(u64))
def from_planes(planes: np.ndarray, out: np.ndarray) -> None:
    """Undo `to_planes`, for up to 64 planes and for all the elements of their words."""
    for word in range(planes.shape[1]):
        for first in range(0, 64, LANES):
            x, places = splat(_ZERO), lane_numbers() + splat(np.uint64(first))
            for plane in range(len(planes)):
                x = x ^ (((splat(planes[plane, word]) >> places) & splat(_ONE)) << splat(np.uint64(plane)))
            store(out, 64 * word + first, x)
