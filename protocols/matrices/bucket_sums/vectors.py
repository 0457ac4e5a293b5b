"""The vectors of a histogram.

The rows come in blocks, and each block's vectors (count, rows) from a call of their own. So the protocols that
make them share their rounds with those of the next few blocks.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mpc.shares import Shared

Vectors = Sequence[Callable[[], Shared]]


def widened(values: np.ndarray, rows: np.ndarray | None, length: int) -> np.ndarray:
    """Vectors that have only these of a block's rows, with zeros in the others."""
    if rows is None:
        return values
    out = np.zeros((len(values), length), values.dtype)
    out[:, rows] = values
    return out
