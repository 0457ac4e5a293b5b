"""Products with the parties' private selectors, against the plain matrix."""

from functools import partial
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpc import ring
from mpc.rings import BITS, U32
from protocols.backends.dealer import matrices as dealer_matrices
from protocols.backends.ot.matrices import LatticeBits
from protocols.matrices.bucket_sums import DenseSums, LatticeSums, noise_bits
from protocols.matrices.private_matrix import FixedBits
from protocols.matrices.selectors import Selectors
from tests.sharing import OT, cast, everyone, setups, share, wrapped
from tests.taps import assert_uniform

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
    narrow, starts = vectors.astype(np.uint32), range(0, max(rows, 1), 250)
    expected = np.stack([narrow[:, k : k + 250] @ matrix[k : k + 250].astype(np.uint32) for k in starts], 1)
    assert np.array_equal(selectors.sums_by_stretch(narrow, 250), expected)
    assert np.array_equal(U32.inner_by_stretch(narrow, matrix.T[:61].astype(np.uint32), 250), expected[..., :61])
    assert repr(selectors) == "Selectors(width=64)"


LAYOUTS = [(2, 64, [0, 4100, 4400]), (2, 16, [0, 1]), (3, 38, [0, 70, 200]), (3, 56, [0, 300]), (4, 64, [0, 129])]


@pytest.mark.parametrize(
    ("lattice", "setup", "bits", "cuts"),
    [
        *((lattice, *layout) for lattice in (False, True) for layout in LAYOUTS),
        (True, OT, 38, [0, *range(4100, 4110)]),
        (True, OT, 62, [0, 500]),
    ],
)
def test_sums_are_exact_up_to_their_bound(lattice, setup, bits, cuts):
    rows, blocks, parties = cuts[-1], [range(*ends) for ends in pairwise(cuts)], len(cast(setup)["inputs"])
    owned = [made(k, rows, WIDTHS[k]) for k in range(parties)]
    noise, largest = noise_bits(rows, parties, 10_000), (1 << bits - 1) - 1
    vectors = np.random.default_rng(0).integers(-(largest // rows), largest // rows, (3, rows))
    vectors[:2] = 0
    vectors[:2, -1] = largest, -largest

    def play(party):
        arguments = party, WIDTHS[:parties], [owned[party.index][0].take(block) for block in blocks], ring(bits)
        sums = LatticeSums(*arguments, noise) if lattice else DenseSums(*arguments)
        calls = [[partial(share, party, v[:, block], ring(bits)) for block in blocks] for v in (vectors, -vectors)]
        return [party.reveal(sums(3, each)) for each in calls]

    expected = vectors @ np.hstack([*(matrix for _, matrix in owned), np.ones((rows, 1), np.int64)])
    expected = wrapped(expected.astype(object), bits)
    for found in everyone(setup, play):
        assert np.array_equal(found, [expected, -expected])


@pytest.mark.parametrize(("parties", "ahead"), [(2, ()), (2, (3, 3)), (3, (3,))])
def test_sums_by_stretches_of_32_bits_are_exact_up_to_their_bound(parties, ahead):
    owned, blocks = [made(k, 333, WIDTHS[k]) for k in range(parties)], [range(200), range(200, 333)]
    vectors = np.random.default_rng(0).integers(-(1 << 24), 1 << 24, (3, 333))
    vectors[0], vectors[1] = -(1 << 24), (1 << 24) - 1

    def play(party):
        parts = [owned[party.index][0].take(block) for block in blocks]
        sums = DenseSums(party, WIDTHS[:parties], parts, ring(40), ahead, stretch=64)
        return [
            party.reveal(sums(3, [partial(share, party, vectors[:, b], ring(40)) for b in blocks])) for _ in "abc"
        ]

    expected = vectors @ np.hstack([*(matrix for _, matrix in owned), np.ones((333, 1), np.int64)])
    assert np.array_equal(everyone(parties, play)[0], [expected] * 3)


@pytest.mark.parametrize(("ahead", "sent"), [(None, None), ((), 300), ((2, 2), 3), ((2,), 3)])
def test_sums_of_sampled_rows(ahead, sent):
    owned, samples = [made(k, 300, WIDTHS[k]) for k in range(2)], np.array([[0, 7, 299], [1, 2, 64]])
    vectors = np.random.default_rng(0).integers(-999, 999, (2, 3))

    def play(party):
        arguments, found = (party, WIDTHS[:2], [owned[party.index][0]], ring(32)), []
        sums = LatticeSums(*arguments, 16) if ahead is None else DenseSums(*arguments, ahead)
        for rows in samples:
            sums.sample([rows])
            for _ in range(2):
                v = share(party, vectors, ring(32))
                with mock.patch.object(party, "exchange", wraps=party.exchange) as exchange:
                    total = sums(2, [lambda v=v: v])
                assert ahead is None or len(exchange.call_args.args[0]) == 2 * sent * 4
                found.append(party.reveal(total[:, :-1]))
        return found

    matrix = np.hstack([matrix for _, matrix in owned])
    assert np.array_equal(everyone(2, play)[0], [vectors @ matrix[rows] for rows in samples.repeat(2, 0)])


@pytest.mark.parametrize("setup", [OT, 3])
@pytest.mark.parametrize(("vectors", "sent"), [(1, 9000), (1000, 4200)])
def test_sampled_rows_get_fresh_hints_where_that_pays(setup, vectors, sent):
    parties, source = len(cast(setup)["inputs"]), np.random.default_rng(0)
    owned, blocks = [made(k, 9000) for k in range(parties)], [range(8192), range(8192, 9000)]
    first, second = ([np.sort(source.permutation(8192)[:4199]), np.array([k])] for k in (0, 807))
    samples, values = [first, second, second], source.integers(-999, 999, (2, 4200))

    def play(party):
        own, found, hints = [owned[party.index][0].take(block) for block in blocks], [], []
        sums = LatticeSums(party, (64,) * parties, own, ring(32), 16, vectors=vectors)
        for rows in samples:
            with mock.patch.object(party, "exchange", wraps=party.exchange) as exchange:
                sums.sample(rows)
            hints += [call.args[0] for call in exchange.call_args_list]
            with mock.patch.object(party, "scatter", wraps=party.scatter) as scatter:
                total = sums(2, [partial(share, party, v, ring(32)) for v in np.split(values, [4199], 1)])
            assert sum(len(call.args[0][0]) for call in scatter.call_args_list) == 2 * (sent + 4096) * 6
            found.append(party.reveal(total[:, :-1]))
        assert len(hints) == 3 * (sent < 9000)
        if hints:
            assert_uniform(hints)
        return found

    matrix = np.hstack([matrix for _, matrix in owned])
    expected = [values @ matrix[np.concatenate([upper, 8192 + lower])] for upper, lower in samples]
    assert np.array_equal(everyone(setup, play)[0], expected)


def test_each_stripe_of_a_matrix_has_its_own_mask(monkeypatch):
    monkeypatch.setattr(dealer_matrices, "_STRIPE", 1)
    widths, own = (192, 64), np.ones((192, 5), np.uint8)

    def play(party):
        matrix = dealer_matrices.MaskedMatrix(party, ring(64), widths, own[: widths[party.index]])
        (r,), products = matrix.draw([1])
        return np.vstack(list(matrix.masked.values())), r.share.sum(), party.reveal(products)[0, 0].view(np.uint64)

    (short, first, products), (long, second, _) = everyone(2, play)
    assert len(np.unique(np.vstack([short, long]))) == 256 * 5
    assert products.tolist() == [second] * 192 + [first] * 64


@pytest.mark.parametrize("setup", [OT, 3])
def test_lattice_sums_widen_and_take_a_party_without_columns(setup):
    selectors, matrix = made(0, 100)
    nothing = Selectors(np.zeros((0, 100), np.uint16), *np.zeros((3, 0), np.int64), 0)
    vectors = np.random.default_rng(0).integers(-(1 << 11), 1 << 11, (2, 100))

    def play(party):
        widths = (0, 64, 0)[: len(party.names)]
        sums = LatticeSums(party, widths, [selectors if party.index == 1 else nothing], ring(70), 16, bits=20)
        return party.reveal(sums(2, [lambda: share(party, vectors, ring(70))])[:, :-1])

    assert everyone(setup, play)[0].tolist() == (vectors @ matrix).tolist()


def check_combining(setup, seed, rows, count, make):
    widths = WIDTHS[: len(cast(setup)["inputs"])]
    owned = [made(seed + k, rows, width) for k, width in enumerate(widths)]
    picks = np.random.default_rng(seed).integers(0, 2, (count, sum(widths)))

    def play(party):
        return party.reveal(
            make(party, widths, owned[party.index][0].planes, rows).combine(share(party, picks == 1))
        )

    assert np.array_equal(everyone(setup, play)[0], picks @ np.hstack([matrix for _, matrix in owned]).T % 2)


@given(setups, st.integers(0, 99), st.sampled_from([1, 64, 100, 9100]), st.sampled_from([0, 1, 5, 70]))
def test_combining_rows_over_bits(setup, seed, rows, count):
    check_combining(setup, seed, rows, count, FixedBits)


@pytest.mark.parametrize(
    ("run", "rows", "count"), [(1, 4097, 2), (4, 1, 1), (64, 2500, 5), (16, 300, 65), (2, 9, 0), (2, 35_000, 19)]
)
def test_combining_by_lattice_with_runs_of_any_length(run, rows, count):
    check_combining(
        OT, 0, rows, count, lambda party, *rest: LatticeBits(party.transfers(*party.others), *rest, run)
    )
