"""How kernels are compiled: once, for one signature, and cached on disk."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy.ma  # noqa: F401  (a kernel's first call would import it, in each forked process)
from numba import types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

u8, u16, u32, u64 = types.uint8, types.uint16, types.uint32, types.uint64
i32, i64, f64 = types.int32, types.int64, types.float64
_WITH_PIECES: set[str] = set()  # the modules that define `inline` functions


def reads(dtype: Any, ndim: int = 1) -> Any:
    """The type of a C-contiguous array that a kernel only reads."""
    return types.Array(dtype, ndim, "C", readonly=True)


def writes(dtype: Any, ndim: int = 1) -> Any:
    """The type of a C-contiguous array that a kernel writes."""
    return types.Array(dtype, ndim, "C")


@cache
def _fingerprint(name: str) -> bytes:
    """A hash of all that a module's kernels can have compiled in.

    That is its source, its constants, this folder, and likewise the modules whose pieces of kernels it names.
    """
    module = sys.modules[name]
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    if name == __name__:
        for path in sorted(Path(__file__).parent.glob("*.py")):
            digest.update(path.read_bytes())
        return digest.digest()
    values = [value for key, value in vars(module).items() if not key.startswith("__")]
    digest.update(repr([value for value in values if isinstance(value, int | float)]).encode())
    modules = {value.__name__ for value in values if isinstance(value, ModuleType)} & _WITH_PIECES
    pieces = {value.__module__ for value in values if type(value).__module__.startswith("numba.")} & _WITH_PIECES
    for other in sorted((modules | pieces | {__name__}) - {name}):
        digest.update(_fingerprint(other))
    return digest.digest()


class _Cache(FunctionCache):
    """Numba's own goes by the kernel's file alone. One that cannot be read or written is done without."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return *super()._index_key(signature, codegen), _fingerprint(self._py_func.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it can compile, and SciPy. Compiled code needs only the runtime."""
        with suppress(Exception):  # a damaged file can raise anything
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function for these argument types when its module is imported.

    Kernels release the GIL, so that heartbeats go on while they run.
    """

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
        with suppress(RuntimeError, OSError):  # there is no folder that can be written
            dispatcher._cache = _Cache(function)
        dispatcher.compile(arguments)
        dispatcher.disable_compile()
        return dispatcher

    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, compiled into its callers."""
    _WITH_PIECES.add(function.__module__)
    return numba.njit(error_model="numpy", forceinline=True)(function)
