import gmpy2
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from protocols.elligator import A, P, hash_to_curve, onto_curve

EDGES = [0, 1, 2, P - 1, P, P + 1, 2**255 - 1, 2**254]


def integers(data):
    return [int.from_bytes(data[at : at + 32], "little") for at in range(0, len(data), 32)]


def on_curve(x):
    return gmpy2.legendre(x**3 + A * x**2 + x, P) >= 0


@example(EDGES)
@given(st.lists(st.integers(0, 2**255 - 1), min_size=16, max_size=16))
def test_the_map_is_elligator_2(values):
    r = np.frombuffer(b"".join(value.to_bytes(32, "little") for value in values), np.uint64).reshape(-1, 4).copy()
    firsts = [-A * pow(1 + 2 * value**2, -1, P) % P for value in values]
    assert integers(onto_curve(r).tobytes()) == [x if on_curve(x) else (-A - x) % P for x in firsts]


def test_every_hash_is_on_the_curve_whatever_its_company():
    ids = [b"%d" % number for number in range(20_001)]
    points = integers(hash_to_curve(ids))
    assert len(set(points)) == len(ids)
    assert all(map(on_curve, points))
    assert integers(hash_to_curve(ids[5:8])) == points[5:8]
    assert hash_to_curve([]) == b""
