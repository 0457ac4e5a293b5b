"""Random words: AES-128 in counter mode, keyed from the operating system."""

import math
import os

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

SEED_BYTES = 16
_BLOCK_BYTES = 16
_ZEROS = memoryview(bytes(1 << 17))  # small enough to stay in cache


def fresh_seed() -> bytes:
    return os.urandom(SEED_BYTES)


class Prg:
    """One stream of uniform words. Holders of the same seed and stream number draw the same words."""

    def __init__(self, seed: bytes | None = None, stream: int = 0) -> None:
        key = algorithms.AES128(fresh_seed() if seed is None else seed)
        self._cipher = Cipher(key, modes.CTR(stream.to_bytes(8, "big") + bytes(8))).encryptor()

    def words(self, *shape: int) -> np.ndarray:
        """The next words of the stream, as a uint64 array of this shape."""
        size = 8 * math.prod(shape)
        buffer = np.empty(size + _BLOCK_BYTES, np.uint8)  # update_into asks for a spare block
        view = buffer.data
        for start in range(0, size, len(_ZEROS)):
            self._cipher.update_into(_ZEROS[: size - start], view[start:])
        return np.ndarray(shape, np.uint64, buffer)
