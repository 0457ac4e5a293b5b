"""Memory for large arrays: kept in the process once it is freed, and aligned for vector instructions."""

import ctypes
import math
from typing import Any

import numpy as np

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8
_LINE_BYTES, _WORTH_ALIGNING = 64, 1 << 14  # bytes, and elements
WORD = np.dtype(np.uint64)


def keep_freed_memory() -> None:
    """Tune glibc's allocator for this whole process, so that temporaries do not fault in their pages anew."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that every glibc accepts
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        mallopt(_M_TOP_PAD, 16 << 20)
        mallopt(_M_ARENA_MAX, 1)  # a thread's own arena would give memory back whatever the threshold


def aligned(*shape: int, dtype: Any = np.float64) -> np.ndarray:
    """An uninitialised array that, unless it is small, starts on a cache line.

    A vector across two lines costs double to move.
    """
    if (count := math.prod(shape)) < _WORTH_ALIGNING:
        return np.empty(shape, dtype)
    buffer = np.empty(count * np.dtype(dtype).itemsize + _LINE_BYTES, np.uint8)
    return np.ndarray(
        shape, dtype, buffer, -ctypes.addressof(ctypes.c_char.from_buffer(buffer.data)) % _LINE_BYTES
    )
