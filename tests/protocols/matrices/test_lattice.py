import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from mpc.prg import Prg
from protocols.matrices.lattice import DEGREE, MAX_ROWS, PublicMatrix, Secrets, noise_bits

SEED, NOISE_SEED = bytes(range(16)), bytes(16)


def plain_blocks(first_block, rows):
    """(start, A[start : start + DEGREE]), where A[i, t] = a[i - t], negated when the index wraps."""
    for block, start in enumerate(range(0, rows, DEGREE), first_block):
        a = Prg(SEED, stream=block).words(DEGREE)
        yield (
            start,
            sliding_window_view(np.concatenate([-a[1:], a])[::-1].copy(), DEGREE)[::-1][: rows - start],
        )


def plain_hint(first_block, m):
    blocks = plain_blocks(first_block, m.shape[1])
    return sum(np.einsum("qi,it->qt", m[:, start : start + DEGREE], a) for start, a in blocks)


def plain_product(first_block, rows, s):
    return np.hstack([np.einsum("vt,it->vi", s.view(np.uint64), a) for _, a in plain_blocks(first_block, rows)])


def pack(m):
    padded = np.pad(m.astype(np.uint8), ((0, 0), (0, -m.shape[1] % 64)))
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


def noise(rows, vectors, prg):
    secrets, zeros = Secrets(np.zeros((vectors, DEGREE), np.int64)), np.zeros((vectors, rows), np.uint64)
    return PublicMatrix(SEED, 0, rows).mask(secrets, zeros, 0, prg).view(np.int64)


@settings(max_examples=6)
@given(st.integers(1, 2 * DEGREE), st.integers(0, 2**40), st.integers(0, 63))
@example(1, 0, 0)
@example(DEGREE, 1, 63)
@example(DEGREE + 1, 16, 17)
@example(5 * DEGREE - 63, 3, 17)
def test_hint_and_mask_match_plain_integers(rows, first_block, shift):
    random = np.random.default_rng(rows)
    a = PublicMatrix(SEED, first_block, rows)
    m = random.integers(0, 2, (5, rows), np.uint64)
    assert np.array_equal(a.hint(pack(m)), plain_hint(first_block, m))

    s, values = random.integers(-1, 2, (3, DEGREE)), random.integers(0, 2**64, (3, rows), np.uint64)
    e = noise(rows, 3, Prg(NOISE_SEED)).view(np.uint64)
    expected = (values << np.uint64(shift)) + plain_product(first_block, rows, s) + e
    assert np.array_equal(a.mask(Secrets(s), values, shift, Prg(NOISE_SEED)), expected)


def test_the_largest_sums_are_exact_with_eight_bits_to_spare():
    a = PublicMatrix(SEED, 0, MAX_ROWS)
    a._spectra *= 256  # scales every rounding error by the same power of two
    m = np.ones((2, MAX_ROWS), np.uint64)
    m[1, ::2] = 0
    assert np.array_equal(a.hint(pack(m)), 256 * plain_hint(0, m))

    s, zeros = np.repeat([[1], [-1]], DEGREE, axis=1), np.zeros((2, MAX_ROWS), np.uint64)
    e = noise(MAX_ROWS, 2, Prg(NOISE_SEED)).view(np.uint64)
    assert np.array_equal(a.mask(Secrets(s), zeros, 0, Prg(NOISE_SEED)) - e, 256 * plain_product(0, MAX_ROWS, s))


def test_rounding_recovers_the_sums_over_two_shards():
    random, rows = np.random.default_rng(0), MAX_ROWS + 1000
    m, s = random.integers(0, 2, (64, rows), np.uint64), random.integers(-1, 2, (2, DEGREE))
    m[0], m[1] = 0, 1
    values = random.integers(-(2**25), 2**25, (2, rows)).view(np.uint64)
    shift, secrets, prg = noise_bits(rows, 1, 128), Secrets(s), Prg(NOISE_SEED)
    hint, masked = np.zeros((64, DEGREE), np.uint64), []
    for start, stop in (0, MAX_ROWS), (MAX_ROWS, rows):
        a = PublicMatrix(SEED, start // DEGREE, stop - start)
        assert a.hint(pack(m[:, start:stop]), into=hint) is hint
        masked.append(a.mask(secrets, values[:, start:stop], shift, prg))
    noisy = (m @ np.hstack(masked).T - hint @ s.view(np.uint64).T).view(np.int64)
    assert np.array_equal((noisy + 2 ** (shift - 1)) >> shift, (m @ values.T).view(np.int64))


def test_noise_is_centred_binomial():
    e = noise(MAX_ROWS, 16, Prg(NOISE_SEED)).ravel()
    expected = e.size * np.array([math.comb(42, heads) for heads in range(43)]) / 2**42
    assert np.all(np.abs(np.bincount(e + 21, minlength=43) - expected) < 4 * np.sqrt(expected) + 1)


def test_noise_is_fresh_for_every_call_vector_block_and_row():
    prg = Prg(NOISE_SEED)
    e = np.concatenate([noise(2 * DEGREE, 2, prg).ravel() for _ in range(2)])
    correlation = np.fft.irfft(np.abs(np.fft.rfft(e)) ** 2)
    assert np.abs(correlation[1:]).max() < 6 * correlation[0] / math.sqrt(e.size)


@given(st.integers(1, 2**30), st.integers(1, 3), st.integers(1, 2**50))
@example(2**20, 3, 1)
@example(2**20, 3, 2**50)
def test_noise_bits_is_the_least_safe_shift(rows, senders, sums):
    def safe(shift):
        variance = 10.5 * senders * rows
        failure = 2 * sums * math.exp(-((2**shift / 2) ** 2) / (2 * variance))
        return failure <= 2**-40 and 2**shift >= 19.4 * math.sqrt(variance)

    shift = noise_bits(rows, senders, sums)
    assert safe(shift)
    assert not safe(shift - 1)


def test_arguments_that_do_not_fit_are_refused():
    a, secrets = PublicMatrix(SEED, 0, 65), Secrets(np.zeros((2, DEGREE), np.int64))
    for rows in 0, MAX_ROWS + 1:
        with pytest.raises(ValueError, match="a shard has"):
            PublicMatrix(SEED, 0, rows)
    for s in np.full((1, DEGREE), 2), np.full((1, DEGREE), -2), np.zeros((2, DEGREE // 2), np.int64):
        with pytest.raises(ValueError, match="a secret is"):
            Secrets(s)
    for words, questions in (1, 64), (2, 63):
        with pytest.raises(ValueError, match="do not fit"):
            a.hint(np.zeros((64, words), np.uint64), into=np.zeros((questions, DEGREE), np.uint64))
    for shape, shift in ((2, 64), 0), ((3, 65), 0), ((2, 65), 64):
        with pytest.raises(ValueError, match="do not fit"):
            a.mask(secrets, np.zeros(shape, np.uint64), shift, Prg())
