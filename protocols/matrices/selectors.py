"""A party's private bit matrix M (rows x questions), held as buckets, and its products in the clear."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mpc.kernels.allocator import aligned
from mpc.kernels.jit import i64, inline, kernel, reads, u16, u32, u64, writes
from mpc.kernels.packing import bit_of_each, words_for
from mpc.kernels.simd import LANES, load, store
from mpc.rings import BITS

_TILE_ROWS, _ANSWERS = 256, 4096


@inline
def _add_to_buckets(
    buckets: np.ndarray, offsets: np.ndarray, vectors: np.ndarray, rows: range, tile: np.ndarray, sums: np.ndarray
) -> None:
    """sums[offsets[f] + buckets[f, i], v] += vectors[v, i], for up to LANES vectors side by side."""
    for start in range(rows.start, rows.stop, _TILE_ROWS):
        count = min(_TILE_ROWS, rows.stop - start)
        for v in range(len(vectors)):
            part = vectors[v, start:]
            for i in range(count):
                tile[i, v] = part[i]
        for f in range(0, len(buckets), 2):  # two features at a time, whose additions need not wait for each other
            g = min(f + 1, len(buckets) - 1)
            first, second, one, other = (
                buckets[f, start:],
                buckets[g, start:],
                sums[offsets[f] :],
                sums[offsets[g] :],
            )
            for i in range(count):
                values, at = load(tile, i * LANES), np.int64(first[i]) * LANES
                store(one, at, load(one, at) + values)
                if g > f:
                    at = np.int64(second[i]) * LANES
                    store(other, at, load(other, at) + values)


def _sum_by_question(
    buckets: np.ndarray,
    offsets: np.ndarray,
    ends: np.ndarray,
    vectors: np.ndarray,
    stretch: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """A sum by buckets, and then each question's as the difference of the running totals at its `ends`."""
    tile, table = scratch[:_TILE_ROWS], scratch[_TILE_ROWS:]
    for first in range(0, len(vectors), LANES):
        some = vectors[first : first + LANES]
        for s in range(out.shape[1]):
            table[:] = 0
            _add_to_buckets(
                buckets, offsets, some, range(s * stretch, min((s + 1) * stretch, some.shape[1])), tile, table
            )
            for at in range(LANES, table.size, LANES):
                store(table, at, load(table, at) + load(table, at - LANES))
            for v in range(len(some)):
                for j in range(ends.shape[1]):
                    out[first + v, s, j] = table[ends[1, j], v] - table[ends[0, j], v]


_SUMS = {
    np.dtype(word.name): kernel(
        reads(u16, 2), reads(i64), reads(i64, 2), reads(word, 2), i64, writes(word, 2), writes(word, 3)
    )(_sum_by_question)
    for word in (u32, u64)
}


@kernel(reads(u16, 2), reads(i64, 2), writes(u64, 2))
def _answer(buckets: np.ndarray, questions: np.ndarray, out: np.ndarray) -> None:
    """The packed answers to questions (feature, start, stop)."""
    flags = np.empty(_ANSWERS, np.uint8)
    for first in range(0, buckets.shape[1], _ANSWERS):
        flags[:] = 0
        for j in range(len(questions)):
            own, target = buckets[questions[j, 0], first : first + _ANSWERS], out[j, first // 64 :]
            start, span = np.uint16(questions[j, 1]), np.uint16(questions[j, 2] - questions[j, 1])
            for i in range(len(own)):
                flags[i] = np.uint16(own[i] - start) < span
            for word in range((len(own) + 63) // 64):
                target[word] = bit_of_each(flags, 64 * word, 1)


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

    def take(self, rows: range | np.ndarray) -> Selectors:
        index = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        return replace(self, buckets=np.ascontiguousarray(self.buckets[:, index]))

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
        questions = np.stack([self.feature, self.start, self.stop], 1).astype(np.int64)
        _answer(np.ascontiguousarray(self.buckets), questions, out)
        return out

    @cached_property
    def _offsets(self) -> np.ndarray:
        """Where each feature's buckets begin in one long table, and where that ends."""
        sizes = self.buckets.max(axis=1, initial=0).astype(np.int64) + 1
        np.maximum.at(sizes, self.feature, self.stop)
        return np.concatenate([[1], 1 + np.cumsum(sizes)])

    def sums(self, vectors: np.ndarray) -> np.ndarray:
        """vectors @ M, for uint64 or uint32 (vectors, rows), which wrap."""
        return self.sums_by_stretch(vectors, max(self.rows, 1))[:, 0]

    def sums_by_stretch(self, vectors: np.ndarray, stretch: int) -> np.ndarray:
        """The same for each stretch of so many rows: (vectors, stretches, width)."""
        if vectors.shape[1] != self.rows:
            raise ValueError("the vectors and the matrix differ in their rows")
        out = np.zeros((len(vectors), -(-max(self.rows, 1) // stretch), self.width), vectors.dtype)
        scratch = aligned(_TILE_ROWS + self._offsets[-1], LANES, dtype=vectors.dtype)
        ends = self._offsets[self.feature] - 1 + np.stack([self.start, self.stop])
        _SUMS[out.dtype](self.buckets, self._offsets, ends, np.ascontiguousarray(vectors), stretch, scratch, out)
        return out
