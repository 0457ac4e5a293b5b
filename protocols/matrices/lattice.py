"""The local arithmetic of the ring-LWE mask, in Z_2^64[X] / (X^4096 + 1). Nothing here sends a message.

A stacks the negacyclic matrices of public uniform polynomials a_j, one for each block of 4,096 rows. The
owner of a bit matrix M computes the hint K = M^T A once. Another party hides a vector v as
c = (v << shift) + A s + e, with a fresh ternary secret s and fresh noise e. Then

    M^T c - K s = (M^T v << shift) + M^T e,

and rounding to a multiple of 2^shift removes M^T e. No pair (s, a_j) may hide two vectors.

Exactness: products go through the double-precision FFT, on the two signed 32-bit halves of a_j, and are exact
while its error stays below 1/2. A half has norm at most 2^37, and a secret or a block of bits at most 2^6,
so the FFT's worst-case bound is 1/4 for A s. A hint adds up 16 such products, below 2^47 in all. That is past
what the worst case proves, but a_j is uniform, so rounding errors add in squares: for a column of ones their
deviation is about 2^-13, and the largest in a million coefficients about 2^-10.
"""

import math

import numpy as np

from mpc.kernels.allocator import aligned
from mpc.kernels.jit import f64, i64, kernel, reads, u64, writes
from mpc.kernels.simd import count_ones
from mpc.prg import Prg
from protocols.matrices import fourier
from protocols.matrices.fourier import DEGREE, POINT, add_inverse, get, plus, put, times, times_conjugate

MAX_ROWS = 16 * DEGREE
_BLOCK_WORDS = DEGREE // 64
# Noise is the number of heads in 42 tosses, less 21: the centred binomial of variance 10.5.
_TOSSES = 42
_SIGMA = math.sqrt(_TOSSES / 4)
# The hint's working set: 4 blocks of A and the sums of 4 questions take 512 KB of the L2 cache.
_QUESTION_TILE, _BLOCK_TILE = 4, 4


class Secrets:
    """The spectra of ternary secrets, int64 (vectors, DEGREE), for use with every shard."""

    def __init__(self, s: np.ndarray) -> None:
        if s.ndim != 2 or s.shape[1] != DEGREE or s.min(initial=0) < -1 or s.max(initial=0) > 1:
            raise ValueError(f"a secret is {DEGREE} coefficients from -1, 0 and 1")
        self.spectra = fourier.transform(s)


class PublicMatrix:
    """One shard's rows of A, from block `first_block` on. Holds 16 bytes a row."""

    def __init__(self, seed: bytes, first_block: int, rows: int) -> None:
        if not 0 < rows <= MAX_ROWS:
            raise ValueError(f"a shard has 1 to {MAX_ROWS} rows, not {rows}")
        self.rows = rows
        blocks = range(first_block, first_block + math.ceil(rows / DEGREE))
        a = np.stack([Prg(seed, stream=block).words(DEGREE) for block in blocks]).view(np.int64)
        low = a.astype(np.int32)
        self._spectra = fourier.transform(np.stack([low, (a - low) >> 32], axis=1))

    def hint(self, bits: np.ndarray, into: np.ndarray | None = None) -> np.ndarray:
        """K = M^T A for this shard, as uint64 (questions, DEGREE), added to `into` if that is given.

        Bit i % 64 of bits[question, i // 64] is M[i, question]. Bits past the last row must be zero.
        """
        questions = len(bits)
        if into is None:
            into = aligned(questions, DEGREE, dtype=np.uint64)
            into.fill(0)
        if bits.shape[1:] != (math.ceil(self.rows / 64),) or into.shape != (questions, DEGREE):
            raise ValueError(f"bits {bits.shape} and a hint {into.shape} do not fit {self.rows} rows")
        columns, sums = aligned(_BLOCK_TILE, DEGREE), aligned(_QUESTION_TILE, 2, DEGREE)
        scratch = aligned(_BLOCK_WORDS, dtype=np.uint64)
        _hint(fourier.TABLE, self._spectra, np.ascontiguousarray(bits), scratch, columns, sums, into)
        return into

    def mask(self, secrets: Secrets, values: np.ndarray, shift: int, prg: Prg) -> np.ndarray:
        """(values << shift) + A s + e, as uint64 (vectors, rows). The noise e is drawn from `prg`."""
        if values.shape != (len(secrets.spectra), self.rows) or not 0 <= shift < 64:
            raise ValueError(f"values {values.shape} << {shift} do not fit the secrets and {self.rows} rows")
        values, masked = np.ascontiguousarray(values), prg.words(*values.shape)
        product, total = aligned(DEGREE), aligned(DEGREE, dtype=np.uint64)
        _mask(fourier.TABLE, self._spectra, secrets.spectra, values, shift, product, total, masked)
        return masked


def noise_bits(rows: int, senders: int, sums: int) -> int:
    """The least shift at which rounding removes the noise from all `sums` sums, but with probability 2^-40.

    A sum's noise is sub-Gaussian with variance at most V = sigma^2 senders rows, so it reaches 2^shift / 2
    with probability at most 2 exp(-4^shift / 8 V). The step 2^shift is never below 19.4 sqrt(V).
    """
    deviations = max(19.4, math.sqrt(8 * math.log(2**41 * sums)))
    return math.ceil(math.log2(deviations * _SIGMA * math.sqrt(senders * rows)))


@kernel(reads(f64), reads(f64, 3), reads(u64, 2), writes(u64), writes(f64, 2), writes(f64, 3), writes(u64, 2))
def _hint(
    table: np.ndarray,
    a: np.ndarray,
    bits: np.ndarray,
    scratch: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
    hint: np.ndarray,
) -> None:
    """hint[question] += the sum over blocks of m_j(X) a_j(1 / X), where 1 / X conjugates the spectrum."""
    for first in range(0, len(bits), len(sums)):
        questions = min(len(sums), len(bits) - first)
        sums.fill(0)
        for start in range(0, len(a), len(columns)):
            blocks = min(len(columns), len(a) - start)
            for q in range(questions):
                for j in range(blocks):
                    word = (start + j) * _BLOCK_WORDS
                    words = bits[first + q, word : word + _BLOCK_WORDS]
                    fourier.transform_bits(table, words, scratch, columns[j])
                for i in range(0, DEGREE, POINT):
                    at = 2 * q * DEGREE + i
                    low, high = get(sums, at), get(sums, at + DEGREE)
                    for j in range(blocks):
                        m, halves = get(columns, j * DEGREE + i), 2 * (start + j) * DEGREE + i
                        low = plus(low, times_conjugate(m, get(a, halves)))
                        high = plus(high, times_conjugate(m, get(a, halves + DEGREE)))
                    put(sums, at, low)
                    put(sums, at + DEGREE, high)
        for q in range(questions):
            for half in range(2):
                add_inverse(table, sums[q, half], 32 * half, hint[first + q])


@kernel(reads(f64), reads(f64, 3), reads(f64, 2), reads(u64, 2), i64, writes(f64), writes(u64), writes(u64, 2))
def _mask(
    table: np.ndarray,
    a: np.ndarray,
    secrets: np.ndarray,
    values: np.ndarray,
    shift: int,
    product: np.ndarray,
    total: np.ndarray,
    masked: np.ndarray,
) -> None:
    """`masked` comes in as uniform words, each of which gives its own element's noise."""
    for block in range(len(a)):
        start = block * DEGREE
        for vector in range(len(secrets)):
            total.fill(0)
            for half in range(2):
                for i in range(0, DEGREE, POINT):
                    s = get(secrets, vector * DEGREE + i)
                    put(product, i, times(get(a, (2 * block + half) * DEGREE + i), s))
                add_inverse(table, product, 32 * half, total)
            v, out = values[vector, start : start + DEGREE], masked[vector, start : start + DEGREE]
            for i in range(len(out)):
                noise = count_ones(out[i] >> np.uint64(64 - _TOSSES)) - np.uint64(_TOSSES // 2)
                out[i] = (v[i] << np.uint64(shift)) + total[i] + noise
