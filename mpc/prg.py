"""Random words: AES-128 in counter mode, keyed from the operating system."""

import math
import os

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from mpc.kernels.allocator import aligned

SEED_BYTES = 16
_BLOCK_BYTES = 16
_ZEROS = memoryview(bytes(1 << 17))  # small enough to stay in cache


def fresh_seed() -> bytes:
    return os.urandom(SEED_BYTES)


class Prg:
    """Streams of uniform words. Holders of the same seed and stream number draw the same words.

    The keystream is GCM's, which is counter mode, because OpenSSL runs that twice as fast as its plain CTR.
    The tag is never used. A stream ends after 64 GB, with an error.
    """

    def __init__(self, seed: bytes | None = None, stream: int = 0) -> None:
        self._key = algorithms.AES128(fresh_seed() if seed is None else seed)
        self.seek(stream)

    def seek(self, stream: int) -> None:
        """Go to the start of another stream."""
        self._stream = stream
        self._cipher: CipherContext | None = None

    def words(self, *shape: int) -> np.ndarray:
        """The next words of the stream, as a uint64 array of this shape."""
        if self._cipher is None:
            self._cipher = Cipher(self._key, modes.GCM(self._stream.to_bytes(12, "big"))).encryptor()
        size = 8 * math.prod(shape)
        buffer = aligned(size + _BLOCK_BYTES, dtype=np.uint8)  # update_into asks for a spare block
        view = buffer.data
        for start in range(0, size, len(_ZEROS)):
            self._cipher.update_into(_ZEROS[: size - start], view[start:])
        return np.ndarray(shape, np.uint64, buffer)
