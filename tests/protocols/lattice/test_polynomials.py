import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from mpc.prg import Prg
from protocols.lattice import fourier, polynomials
from protocols.lattice.fourier import DEGREE
from protocols.lattice.polynomials import MOST_TERMS, Public, noise, noise_bits, ternary

SEED, MAX_ROWS = bytes(range(16)), MOST_TERMS * DEGREE


def plain_blocks(rows):
    """(start, A[start : start + DEGREE]), where A[i, t] = a[i - t], negated when the index wraps."""
    for start, a in zip(range(0, rows, DEGREE), Prg(SEED).words(-(-rows // DEGREE), DEGREE), strict=True):
        yield start, sliding_window_view(np.concatenate([-a[1:], a])[::-1].copy(), DEGREE)[::-1][: rows - start]


def plain_hint(m):
    return sum(np.einsum("qi,it->qt", m[:, start : start + DEGREE], a) for start, a in plain_blocks(m.shape[1]))


def plain_product(rows, s):
    return np.hstack([np.einsum("vt,it->vi", s.view(np.uint64), a) for _, a in plain_blocks(rows)])


def pack(m):
    padded = np.pad(m.astype(np.uint8), ((0, 0), (0, -m.shape[1] % 64)))
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


def hint(a, m):
    found = np.zeros((len(m), DEGREE), np.uint64)
    a.add_products(pack(m), np.empty((len(m), 0, DEGREE)), found)
    return found


def sampled_noise(rows, vectors):
    zeros = np.zeros((vectors, rows), np.uint64)
    return Public(SEED, -(-rows // DEGREE), 64).samples(np.zeros((vectors, DEGREE)), zeros, 0).view(np.int64)


@pytest.fixture
def same_noise(monkeypatch):
    monkeypatch.setattr(polynomials, "Prg", lambda seed=bytes(16): Prg(seed))


@pytest.mark.usefixtures("same_noise")
@pytest.mark.parametrize(
    ("rows", "bits", "shift"), [(1, 64, 0), (DEGREE, 64, 63), (DEGREE + 1, 18, 17), (5 * DEGREE - 63, 53, 15)]
)
def test_products_and_samples_match_plain_integers(rows, bits, shift):
    random, spare = np.random.default_rng(rows), np.uint64(64 - bits)
    a = Public(SEED, -(-rows // DEGREE), bits)
    m = random.integers(0, 2, (5, rows), np.uint64)
    assert np.array_equal(hint(a, m) << spare, plain_hint(m) << spare)

    s, values = random.integers(-1, 2, (3, DEGREE)), random.integers(0, 2**64, (3, rows), np.uint64)
    expected = (values << np.uint64(shift)) + plain_product(rows, s) + sampled_noise(rows, 3).view(np.uint64)
    assert np.array_equal(a.samples(fourier.transform(s), values, shift) << spare, expected << spare)


@pytest.mark.usefixtures("same_noise")
def test_the_largest_sums_are_exact_with_eight_bits_to_spare():
    a = Public(SEED, MOST_TERMS, 64)
    a._spectra *= 256  # scales every rounding error by the same power of two
    m = np.ones((2, MAX_ROWS), np.uint64)
    m[1, ::2] = 0
    assert np.array_equal(hint(a, m), 256 * plain_hint(m))

    s, zeros = np.repeat([[1], [-1]], DEGREE, axis=1), np.zeros((2, MAX_ROWS), np.uint64)
    e = sampled_noise(MAX_ROWS, 2).view(np.uint64)
    assert np.array_equal(a.samples(fourier.transform(s), zeros, 0) - e, 256 * plain_product(MAX_ROWS, s))


@pytest.mark.parametrize("draw", [sampled_noise, noise])
def test_noise_is_centred_binomial_and_fresh_for_every_element(draw):
    e = np.concatenate([draw(MAX_ROWS, 8).view(np.int64).ravel() for _ in range(2)])
    expected = e.size * np.array([math.comb(42, heads) for heads in range(43)]) / 2**42
    assert np.all(np.abs(np.bincount(e + 21, minlength=43) - expected) < 7 * np.sqrt(expected) + 5)
    correlation = np.fft.irfft(np.abs(np.fft.rfft(e)) ** 2)
    assert np.abs(correlation[1:]).max() < 8 * correlation[0] / math.sqrt(e.size)


def test_ternary_secrets_are_even():
    counts = np.bincount(ternary(16).reshape(-1) + 1)
    assert len(counts) == 3
    assert np.abs(counts - 65536 / 3).max() < 900  # 7.5 deviations


@given(st.integers(1, 2**32), st.integers(1, 2**60))
def test_noise_bits_is_the_least_safe_shift(terms, roundings):
    def safe(shift):
        return 2 * roundings * math.exp(-((2**shift / 4) ** 2) / (2 * 10.5 * terms)) <= 2**-42

    assert safe(noise_bits(terms, roundings))
    assert not safe(noise_bits(terms, roundings) - 1)


def test_arguments_that_do_not_fit_are_refused():
    a = Public(SEED, 1, 64)
    for words, questions in (65, 64), (2, 63):
        with pytest.raises(ValueError, match="do not fit"):
            a.add_products(np.zeros((64, words), np.uint64), np.empty((64, 0, DEGREE)), noise(questions, DEGREE))
    for shape in (2, DEGREE + 1), (3, 65):
        with pytest.raises(ValueError, match="do not fit"):
            a.samples(np.zeros((2, DEGREE)), np.zeros(shape, np.uint64), 0)


@pytest.mark.parametrize("terms", [0, 260, 261, 4161, 4162, 25_000, 1 << 20])
def test_spare_bits_are_the_most_whose_variance_fits(terms):
    def variance(bits):
        return DEGREE * 2 / 3 * (1 << bits >> 1) ** 2

    bits = polynomials.spare_bits(terms)
    assert variance(bits) <= 10.5 * terms < variance(bits + 1)
