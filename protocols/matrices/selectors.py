"""A party's private bit matrix M (rows x questions), held as buckets, and its products in the clear."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mpc.kernels.allocator import aligned
from mpc.kernels.jit import i64, kernel, reads, u16, u64, writes
from mpc.kernels.packing import words_for
from mpc.kernels.simd import LANES, load, store
from mpc.rings import BITS

_TILE_ROWS, _TILE_FEATURES = 256, 8


@kernel(reads(u16, 2), reads(i64), reads(u64, 2), writes(u64, 2), writes(u64, 2))
def _add_to_buckets(
    buckets: np.ndarray, offsets: np.ndarray, vectors: np.ndarray, tile: np.ndarray, sums: np.ndarray
) -> None:
    """sums[offsets[f] + buckets[f, i], v] += vectors[v, i], for up to LANES vectors side by side."""
    for start in range(0, vectors.shape[1], _TILE_ROWS):
        count = min(_TILE_ROWS, vectors.shape[1] - start)
        for v in range(len(vectors)):
            part = vectors[v, start:]
            for i in range(count):
                tile[i, v] = part[i]
        for first in range(0, len(buckets), _TILE_FEATURES):
            some, bases = buckets[first : first + _TILE_FEATURES], offsets[first:]
            for i in range(count):  # rows outside, so that successive additions meet different buckets
                values = load(tile, i * LANES)
                for f in range(len(some)):
                    at = (bases[f] + some[f, np.uint64(start + i)]) * LANES
                    store(sums, at, load(sums, at) + values)


@dataclass(frozen=True)
class Selectors:
    """M[i, j] = [start[j] <= buckets[feature[j], i] < stop[j]], with columns of zeros up to `width`.

    `buckets` is uint16 (features, rows). `width`, a multiple of 64, and the row count are public.
    """

    buckets: np.ndarray = field(repr=False)
    feature: np.ndarray = field(repr=False)
    start: np.ndarray = field(repr=False)
    stop: np.ndarray = field(repr=False)
    width: int

    @property
    def rows(self) -> int:
        return self.buckets.shape[1]

    def take(self, rows: range) -> Selectors:
        return replace(self, buckets=np.ascontiguousarray(self.buckets[:, rows.start : rows.stop]))

    def answers(self, rows: slice) -> np.ndarray:
        """Some rows of M, as truth values."""
        buckets = self.buckets[:, rows].T.take(self.feature, 1)
        out = np.zeros((len(buckets), self.width), bool)
        np.logical_and(self.start <= buckets, buckets < self.stop, out=out[:, : len(self.feature)])
        return out

    @cached_property
    def planes(self) -> np.ndarray:
        """Mᵀ as packed bits: uint64 (width, words)."""
        out = BITS.zeros((self.width, words_for(self.rows)))
        start, span = (bound.astype(np.uint16)[:, None] for bound in (self.start, self.stop - self.start))
        step = max((1 << 18) // max(self.rows, 1), 1)
        for j in range(0, len(self.feature), step):
            some = slice(j, min(j + step, len(self.feature)))
            out[some] = BITS.encode(self.buckets[self.feature[some]] - start[some] < span[some])
        return out

    @cached_property
    def _offsets(self) -> np.ndarray:
        """Where each feature's buckets begin in one long table, and where that ends."""
        sizes = self.buckets.max(axis=1, initial=0).astype(np.int64) + 1
        np.maximum.at(sizes, self.feature, self.stop)
        return np.concatenate([[1], 1 + np.cumsum(sizes)])

    def sums(self, vectors: np.ndarray) -> np.ndarray:
        """vectors @ M modulo 2^64, for uint64 (vectors, rows): a sum by buckets, then differences of totals."""
        if vectors.shape[1] != self.rows:
            raise ValueError("the vectors and the matrix differ in their rows")
        out = np.zeros((len(vectors), self.width), np.uint64)
        tile, table = (
            aligned(_TILE_ROWS, LANES, dtype=np.uint64),
            aligned(self._offsets[-1], LANES, dtype=np.uint64),
        )
        before = self._offsets[self.feature] - 1
        for v in range(0, len(vectors), LANES):
            some = np.ascontiguousarray(vectors[v : v + LANES])
            table[:] = 0
            _add_to_buckets(self.buckets, self._offsets, some, tile, table)
            totals = np.cumsum(table[:, : len(some)], axis=0)
            out[v : v + LANES, : len(before)] = (totals[before + self.stop] - totals[before + self.start]).T
        return out
