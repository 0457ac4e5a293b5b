"""Carries and long ANDs at every price of a round, against plain integers."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpc import ring
from mpc.shares import Shared
from protocols.backends.ot import carries
from protocols.compare import addends_of, every
from tests.sharing import OT, cast, compute, everyone, integers
from tests.taps import assert_uniform, record

prices = st.sampled_from([0, 20, 100, 500, 3000, 10**6])


def priced(price):
    return mock.patch.object(carries, "_price_of_a_round", return_value=price)


@given(st.data(), prices, st.integers(2, 180))
def test_bits_of_a_sum(data, price, width):
    low, top = data.draw(st.integers(0, width)), 2**width - 1
    high, numbers = data.draw(st.integers(max(low, 1), width)), st.integers(0, top)
    a = integers(data.draw(st.lists(numbers, min_size=3, max_size=3)) * (width + 1))
    # Sums of all ones and then a power of two, whose carries go all the way, and any others
    b = (top - a + integers([0, *(1 << k for k in range(width))]).repeat(3)) & top
    b[0] = data.draw(numbers)

    def play(party):
        x = Shared(ring(width), ring(width).encode(a if party.leads else b), party.leads)
        return party.reveal(addends_of(party, x).bits(low, high)).tolist()

    expected = [(a % 2**low + b % 2**low) >> low, *((a + b) >> k & 1 for k in range(low, high))]
    with priced(price):
        assert everyone(OT, play)[0] == np.array(expected, bool).tolist()


@given(prices, st.integers(1, 70))
def test_every(price, count):
    with priced(price):
        assert compute(OT, None, every, ~np.eye(count, count + 1, dtype=bool)) == [False] * count + [True]


@pytest.mark.parametrize(("price", "rounds"), [(0, 21), (100, 6), (10**6, 6)])
def test_dearer_rounds_are_fewer_and_show_nothing(price, rounds):
    def play(party, _):
        with party.links.phase("call"):
            addends_of(party, party.public(np.zeros(640, int))).bits(48, 64)
        return party.links.costs["call"].rounds

    with priced(price):
        recording = record(play, **cast(OT))
    assert recording.results["bob"] == rounds
    assert_uniform(recording.heard("bob"))
