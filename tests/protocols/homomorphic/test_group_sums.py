import numpy as np
import pytest

from mpc.links import Links
from mpc.simulation import simulate_in_threads
from protocols.homomorphic.group_sums import SUM_BITS, offer_values, sum_groups


@pytest.mark.parametrize(("scheme", "pairs"), [("ou", 4100), ("paillier", 2)])
def test_the_owner_gets_exact_sums_and_the_holder_sees_masks(scheme, pairs):
    rng = np.random.default_rng(0)
    values, members = rng.integers(0, 1 << 40, (2, pairs)), rng.integers(0, 3, pairs)
    values[:, 0] += (1 << SUM_BITS) - 1 - values.sum(1)  # the largest totals allowed
    decrypted = []

    class Recorded(Links):
        def send(self, peer, payload):
            if getattr(payload, "dtype", None) == np.int64:
                decrypted.append(payload)
            super().send(peer, payload)

    def run(party, _):
        if party.leads:
            return offer_values(party, "bob", scheme, 2048, values, 4)
        return sum_groups(party, "alice", scheme, 2048, members, 4)

    sums = simulate_in_threads(run, {"alice": None, "bob": None}, dealer=False, links=Recorded)["bob"]
    assert sums.T.tolist() == [values[:, members == group].sum(1).tolist() for group in range(4)]
    (digits,) = decrypted
    assert digits[:3].all()  # even those of the empty group
