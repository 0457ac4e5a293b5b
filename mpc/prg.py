"""Random words: AES-128 in counter mode, keyed from the operating system."""

import hashlib
import math
import os
import struct

import numpy as np

from mpc.kernels import aes
from mpc.kernels.allocator import WORD, aligned
from mpc.kernels.jit import i64, inline, kernel, u64, writes
from mpc.kernels.simd import LANES, blocks, lane_numbers, splat, store, swap_bytes

SEED_BYTES = 16
FIRST_COUNTER = 2  # as in GCM
_HALVES = struct.Struct("<QQ")
_ONE = np.uint64(1)


def fresh_seed() -> bytes:
    return os.urandom(SEED_BYTES)


def derived_seed(seed: bytes, *purpose: object) -> bytes:
    """A seed that is independent of those for all other purposes, which are told apart by their `repr`."""
    return hashlib.blake2b(repr(purpose).encode(), digest_size=SEED_BYTES, key=seed).digest()


@inline
def keystream(schedule: np.ndarray, counter: int, out: np.ndarray, length: int) -> None:
    """Fill the first words of `out` with the encryptions of `counter` and the numbers after it, big-endian."""
    numbers = (lane_numbers() >> splat(_ONE)) * blocks(0, 1) + blocks(0, counter)
    for start in range(0, length, aes.STRETCH):
        count = min(aes.STRETCH, length - start)
        for at in range(start, start + count, LANES):
            store(out, at, swap_bytes(numbers))
            numbers = numbers + blocks(0, LANES // 2)
        aes.encrypt(schedule, out, start, out, start, count)


@kernel(u64, u64, i64, writes(u64))
def _fill(low: int, high: int, counter: int, out: np.ndarray) -> None:
    schedule = np.empty(aes.SCHEDULE_WORDS, np.uint64)
    aes.set_keys(schedule, blocks(low, high))
    keystream(schedule, counter, out, len(out))


class Prg:
    """A stream of uniform words. Holders of the same seed who make the same calls draw the same words."""

    __slots__ = ("_counter", "_high", "_low")

    def __init__(self, seed: bytes | None = None) -> None:
        seed = fresh_seed() if seed is None else seed
        if len(seed) != SEED_BYTES:
            raise ValueError(f"a seed has {SEED_BYTES} bytes")
        self._low, self._high = _HALVES.unpack(seed)
        self._counter = FIRST_COUNTER

    def words(self, *shape: int) -> np.ndarray:
        """The next words of the stream, as a uint64 array of this shape. It moves on by whole vectors."""
        count = math.prod(shape)
        whole = count + -count % LANES
        buffer = aligned(whole, dtype=WORD)
        _fill(self._low, self._high, self._counter, buffer)
        self._counter += whole // 2
        return buffer if shape == (whole,) else np.ndarray(shape, WORD, buffer)

    def skip(self, words: int) -> None:
        """Move on by an even number of words."""
        self._counter += words // 2
