"""X25519 on many points at once. A point is its x, in 32 little-endian bytes.

libsodium multiplies. With the extra `ipp` and a processor that has AVX-512 IFMA, Intel's library gives the same
results eight at a time, and nine times as fast. Both run in constant time, and without the GIL.
"""

import ctypes
import importlib.metadata
from functools import cache
from typing import Any

import numpy as np
from nacl.bindings import crypto_scalarmult
from nacl.exceptions import CryptoError

POINT_BYTES = 32

# In the order in which they must be loaded, since they do not know where to find each other.
_INTEL_LIBRARIES = ("libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so", "libcrypto_mb.so")
_MBX_ALGO_X25519, _WIDTH = 4, 8


class SmallOrderError(ValueError):
    """A point that every key takes to zero."""


def multiply(key: bytes, points: bytes) -> bytes:
    """X25519 of a 32-byte key and each point."""
    if (eight_at_once := _intel()) is None:
        try:
            starts = range(0, len(points), POINT_BYTES)
            return b"".join([crypto_scalarmult(key, points[at : at + POINT_BYTES]) for at in starts])
        except CryptoError:
            raise SmallOrderError from None
    count = len(points) // POINT_BYTES
    own, given = (np.frombuffer(each, np.uint8) for each in (key, points))
    products = np.empty_like(given)
    # It takes tables of eight addresses. The last point fills up the last table.
    offsets = np.minimum(np.arange(count + -count % _WIDTH), count - 1) * POINT_BYTES
    tables = np.stack([products.ctypes.data + offsets, own.ctypes.data + 0 * offsets, given.ctypes.data + offsets])
    first, step = tables.ctypes.data, tables.strides[0]
    for at in range(first, first + len(offsets) * tables.itemsize, _WIDTH * tables.itemsize):
        if eight_at_once(at, at + step, at + 2 * step):
            raise SmallOrderError
    return products.tobytes()


@cache
def _intel() -> Any:
    """`mbx_x25519_mb8`, if it is installed and can run here."""
    try:
        packages = "intel-cmplr-lib-rt", "ipp-crypto"
        files = {file.name: file for package in packages for file in importlib.metadata.files(package) or ()}
        *_, library = (ctypes.CDLL(str(files[name].locate())) for name in _INTEL_LIBRARIES)
        library.mbx_x25519_mb8.argtypes = [ctypes.c_void_p] * 3
        return library.mbx_x25519_mb8 if library.mbx_get_algo_info(_MBX_ALGO_X25519) else None
    except (importlib.metadata.PackageNotFoundError, OSError, KeyError, AttributeError):
        return None  # not installed, or a release that is laid out otherwise
