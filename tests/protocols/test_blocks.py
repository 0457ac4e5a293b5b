import numpy as np
import pytest

import protocols
from mpc.fixed import ONE
from protocols import blocks
from tests.sharing import everyone


@pytest.mark.parametrize("parties", [2, 3])
def test_blocks_change_no_result(monkeypatch, parties):
    x, y = np.random.default_rng(0).integers(1, 9 * ONE, (2, 5, 50)) * np.array([-1, 1])[:, None, None]

    def play(party):
        first, second = (party.input("alice", values, x.shape) for values in (x, y))
        return [party.reveal(z) for z in (protocols.divide(party, first, second), protocols.sigmoid(party, first))]

    whole = everyone(parties, play)[0]
    monkeypatch.setattr(blocks, "BLOCK", 70)
    assert np.array_equal(everyone(parties, play)[0], whole)
    assert np.array_equal(whole[0], (x << 20) // y)
