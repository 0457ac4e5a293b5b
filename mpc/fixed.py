"""Fixed point: the real number v stands as the integer round(v * 2^FRACTION_BITS)."""

from typing import Any

import numpy as np

FRACTION_BITS = 20
ONE = 1 << FRACTION_BITS


def to_fixed(values: Any) -> np.ndarray:
    """Real numbers as int64, rounded to nearest. Their magnitude must be below 2^42."""
    scaled = np.rint(np.asarray(values, np.float64) * ONE)
    if not np.all(np.abs(scaled) < 2.0**62):
        raise ValueError("fixed point takes finite numbers of magnitude below 2^42")
    return np.asarray(scaled).astype(np.int64)


def from_fixed(values: Any) -> np.ndarray:
    return np.asarray(values).astype(np.float64) / ONE
