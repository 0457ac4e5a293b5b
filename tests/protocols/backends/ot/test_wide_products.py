"""Products by remainders, against plain integers."""

import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpc import ring
from mpc.bilinear import CROSS, pairs
from mpc.kernels.simd import LANES
from mpc.ot.transfers import Transfers
from mpc.shares import Shared
from protocols.backends.ot import remainders, wide_products
from protocols.backends.selection import backend_of
from protocols.products import multiply
from tests.sharing import OT, cast, everyone, integers, wrapped
from tests.taps import flaw, offers_by_plane, record


def forced():
    return mock.patch.object(wide_products, "_pays", return_value=True)


def signed(bits):
    half = 1 << bits - 1
    return st.sampled_from([-half, half - 1, 0, -1]) | st.integers(-half, half - 1)


@st.composite
def shared(draw, width, bits, *shape):
    """Values of so many signed bits, and the first party's shares, which reach the edges of both widths."""
    size, narrow = math.prod(shape), min(bits + 1, width)
    edges = st.builds(lambda share, offset: share - (offset << narrow - 2), signed(narrow), st.integers(0, 1))
    kinds = signed(bits), signed(width) | edges
    return [integers(draw(st.lists(kind, min_size=size, max_size=size))).reshape(shape) for kind in kinds]


def computed(width, protocol, *operands):
    def play(party):
        own = (ring(width).encode(first if party.leads else values - first) for values, first in operands)
        return party.reveal(protocol(party, *(Shared(ring(width), data, party.leads) for data in own))).tolist()

    with forced():
        return everyone(OT, play)[0]


widths = st.sampled_from([3, 33, 64, 65, 109, 128, 177, 500])


@given(st.data(), widths, st.sampled_from([((1,), (1,)), ((9,), (9,)), ((3, 1), (2, 1, 2))]))
def test_products(data, width, shapes):
    bits = data.draw(st.sampled_from([width - 2, width - 1, width]) | st.integers(1, width))
    x, y = data.draw(shared(width, bits, *shapes[0])), data.draw(shared(width, width, *shapes[1]))
    found = computed(width, lambda party, x, y: multiply(party, x, y, bits), x, y)
    assert found == wrapped(x[0] * y[0], width).tolist()


@given(st.data(), widths, st.sampled_from([1, 2, 17]))
def test_squares(data, width, count):
    bits = data.draw(st.sampled_from([width - 2, width - 1, width]) | st.integers(1, width))
    x = data.draw(shared(width, bits, count))
    assert computed(width, lambda party, x: multiply(party, x, x, bits), x) == wrapped(x[0] ** 2, width).tolist()


@given(st.data(), st.integers(2, 5))
def test_cross_products(data, size):
    n, d = data.draw(shared(177, 177, size, 2)), data.draw(shared(177, 68, size, 2))
    fractions, (i, j) = list(map(np.stack, zip(n, d, strict=True))), pairs(size)
    found = computed(177, lambda party, x: backend_of(party).multiply(x, x, CROSS, 68), fractions)
    assert found == wrapped(n[0][i] * d[0][j] - n[0][j] * d[0][i], 177).tolist()


def test_a_long_array_takes_several_rounds(monkeypatch):
    monkeypatch.setattr(remainders, "_MOST_PADS", 1 << 15)
    x = integers(list(range(-500, 501))) << 50
    assert computed(130, lambda party, x, y: multiply(party, x, y, 60), (x, x**3), (x + 1, x**5)) == list(
        x * x + x
    )


def measured(width, bits, count, value=0):
    def play(party, _):
        with party.links.phase("call"):
            multiply(party, *(party.public(np.full(count, value), ring(width)) for _ in range(2)), bits)
        cost = party.links.costs["call"]
        return cost.rounds, cost.bytes

    return record(play, **cast(OT))


@pytest.mark.parametrize(
    ("width", "bits", "count", "rounds", "each"),
    [(177, 68, 8, 1, 1250), (177, 68, 800, 2, 285), (52, 18, 8000, 1, 105), (1600, 1500, 8, 1, 160_000)],
)
def test_remainders_serve_where_they_pay_and_the_primes_suffice(width, bits, count, rounds, each):
    zeros, others = measured(width, bits, count), measured(width, bits, count, 77)
    assert zeros.sizes() == others.sizes()
    assert zeros.results["bob"][0] == rounds
    assert 0.9 * each < zeros.results["bob"][1] / count <= 1.01 * each


def offered(count=2048):
    """For zeros: each row's prime and offers, the flips, and any flaw that the other tests' taps would find.

    There is a row for each of two calls, each plane, and each of two vectors that ride on the same OTs.
    """
    primes, messages = remainders.primes_for(60), []
    zeros = np.zeros((len(primes), count), np.uint16)

    def play(party, _):
        for _ in range(2):
            remainders.cross(party.transfers(*party.others), primes, zeros, np.stack([zeros, zeros], 1))
            messages.extend([party.links.received[-1][1]] * party.index)

    problem = flaw(record(play, **cast(OT)).heard("bob"))
    calls = [offers_by_plane(message, primes.planes, 2 * count) for message in messages]
    rows = [(prime, row) for planes, _ in calls for prime, offers in planes for row in by_vector(offers, count)]
    return rows, np.concatenate([flips for _, flips in calls]), problem


def by_vector(offers, count):
    return offers.reshape(LANES, 2, count // LANES).swapaxes(0, 1).reshape(2, count)


def assert_hidden(planes, flips):
    for prime, offers in [*planes, (256, flips)]:
        counts, expected = np.bincount(offers, minlength=prime), len(offers) / prime
        assert len(counts) == prime
        assert ((counts - expected) ** 2).sum() / expected < prime + 12 * prime**0.5 + 60, "biased"
    assert len({offers.tobytes() for _, offers in planes}) == len(planes), "twice"


def test_offers_are_uniform_modulo_their_primes():
    planes, flips, problem = offered()
    assert_hidden(planes, flips)
    assert problem is None


def test_riders_that_share_a_pad_are_noticed(monkeypatch):
    def reduce(pads, planes, first, out, honest=remainders._reduce):
        honest(pads, planes, first, out)
        out[:, 1] = out[:, 0]

    monkeypatch.setattr(remainders, "_reduce", reduce)
    with pytest.raises(AssertionError, match="twice"):
        assert_hidden(*offered()[:2])


@pytest.mark.parametrize("fault", ["pads", "choices"])
def test_a_missing_pad_is_noticed(monkeypatch, fault):
    honest = Transfers.pads

    def pads(transfers, *size):
        fresh = honest(transfers, *size)
        return replace(fresh, one=fresh.zero) if fault == "pads" else replace(fresh, choices=0 * fresh.choices)

    monkeypatch.setattr(Transfers, "pads", pads)
    planes, flips, problem = offered()
    assert "biased" in problem
    with pytest.raises(AssertionError, match="biased"):
        assert_hidden(planes, flips)
