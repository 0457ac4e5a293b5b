"""How kernels are compiled: once, for one signature, and cached on disk."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types

u8, u16, u64, i32, i64, f64 = types.uint8, types.uint16, types.uint64, types.int32, types.int64, types.float64


def reads(dtype: Any, ndim: int = 1) -> Any:
    """The type of a C-contiguous array that a kernel only reads."""
    return types.Array(dtype, ndim, "C", readonly=True)


def writes(dtype: Any, ndim: int = 1) -> Any:
    """The type of a C-contiguous array that a kernel writes."""
    return types.Array(dtype, ndim, "C")


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function for these argument types when its module is imported.

    Kernels release the GIL, so that heartbeats go on while they run.
    """
    return numba.njit([arguments], cache=True, nogil=True, error_model="numpy")


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, compiled into its callers."""
    return numba.njit(error_model="numpy", forceinline=True)(function)
