"""Products with the parties' private selectors, against the plain matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpc import ring
from mpc.rings import BITS
from protocols.matrices.bucket_sums import DenseSums, LatticeSums
from protocols.matrices.lattice import noise_bits
from protocols.matrices.private_matrix import FixedBits
from protocols.matrices.selectors import Selectors
from tests.sharing import everyone, share, wrapped

WIDTHS = (64, 128, 64, 64)


def made(seed, rows, width=64, features=11):
    """Random selectors, whose first question takes every row, and their matrix (rows, width)."""
    source, questions = np.random.default_rng(seed), width - seed % 7
    buckets = source.integers(0, 9, (features, rows)).astype(np.uint16)
    feature, (start, stop) = (
        source.integers(0, features, questions),
        np.sort(source.integers(0, 12, (2, questions)), 0),
    )
    start[0], stop[0] = 0, 9
    matrix = np.zeros((rows, width), np.int64)
    matrix[:, :questions] = (start <= buckets[feature].T) & (stop > buckets[feature].T)
    return Selectors(buckets, feature, start, stop, width), matrix


@given(st.integers(0, 99), st.sampled_from([0, 1, 64, 257, 600]), st.integers(0, 19))
def test_selectors_in_the_clear(seed, rows, count):
    selectors, matrix = made(seed, rows)
    vectors = np.random.default_rng(seed).integers(0, 2**64, (count, rows), np.uint64)
    assert np.array_equal(BITS.flags(selectors.planes, rows), matrix.T)
    assert np.array_equal(selectors.sums(vectors), vectors @ matrix.astype(np.uint64))
    assert repr(selectors) == "Selectors(width=64)"


@pytest.mark.parametrize("lattice", [False, True])
@pytest.mark.parametrize(
    ("parties", "bits", "cuts"),
    [(2, 64, [0, 4100, 4400]), (2, 16, [0, 1]), (3, 40, [0, 70, 200]), (3, 56, [0, 300]), (4, 64, [0, 129])],
)
def test_sums_are_exact_up_to_their_bound(lattice, parties, bits, cuts):
    rows, blocks = cuts[-1], list(map(range, cuts, cuts[1:]))
    owned = [made(k, rows, WIDTHS[k]) for k in range(parties)]
    noise = noise_bits(rows, parties - 1, 10_000)
    largest = (1 << (min(bits - 1, 62 - noise) if lattice else bits - 1)) - 1
    vectors = np.random.default_rng(0).integers(-(largest // rows), largest // rows, (3, rows))
    vectors[:2] = 0
    vectors[:2, -1] = largest, -largest

    def play(party):
        arguments = party, WIDTHS[:parties], [owned[party.index][0].take(block) for block in blocks], ring(bits)
        sums = LatticeSums(*arguments, noise) if lattice else DenseSums(*arguments)
        calls = [sums(3, (share(party, v[:, block], ring(bits)) for block in blocks)) for v in (vectors, -vectors)]
        return [party.reveal(found) for found in calls]

    expected = vectors @ np.hstack([*(matrix for _, matrix in owned), np.ones((rows, 1), np.int64)])
    expected = wrapped(expected.astype(object), bits)
    for found in everyone(parties, play):
        assert np.array_equal(found, [expected, -expected])


@given(st.integers(2, 4), st.integers(0, 99), st.sampled_from([1, 64, 100, 2100]), st.integers(0, 5))
def test_combining_rows_over_bits(parties, seed, rows, count):
    owned = [made(seed + k, rows, WIDTHS[k]) for k in range(parties)]
    picks = np.random.default_rng(seed).integers(0, 2, (count, sum(WIDTHS[:parties])))

    def play(party):
        matrix = FixedBits(party, WIDTHS[:parties], owned[party.index][0].planes, rows)
        return party.reveal(matrix.combine(share(party, picks == 1)))

    assert np.array_equal(everyone(parties, play)[0], picks @ np.hstack([matrix for _, matrix in owned]).T % 2)
