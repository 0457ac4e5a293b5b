"""Paths a level at a time, against plain indices."""

from unittest import mock

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from mpc.ot.transfers import Transfers
from protocols.backends.ot.walks import walk
from protocols.paths import paths
from tests.sharing import OT, cast, compute, share
from tests.taps import assert_uniform, record


def walked(party, answers):
    return answers.like(walk(party.transfers(*party.others), answers.data))


@given(st.integers(2, 8), st.integers(1, 130), st.floats(0, 1))
@example(7, 64, 0)
@example(7, 65, 1)
def test_the_leaf_is_the_one_that_the_answers_lead_to(depth, length, density):
    answers, node = np.random.default_rng(0).random((2**depth - 1, length)) < density, np.zeros(length, int)
    for level in range(depth):
        node += 2**level * ~answers[2**level - 1 + node, np.arange(length)]
    assert compute(OT, None, walked, answers) == (node == np.arange(2**depth)[:, None]).tolist()


def test_many_rows_take_two_transfers_a_level_and_show_nothing():
    def play(party, _):
        with party.links.phase("call"):
            paths(party, share(party, np.zeros((15, 64_000), bool)))
        return party.links.costs["call"].rounds

    with mock.patch.object(Transfers, "pads", autospec=True, side_effect=Transfers.pads) as pads:
        recording = record(play, **cast(OT))
    assert recording.results == {"alice": 4, "bob": 4}
    assert sum(call.args[1] for call in pads.call_args_list) == 2 * 4 * 64_000
    assert_uniform(recording.heard("bob"))
