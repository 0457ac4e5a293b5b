"""The elementwise protocols against Python's integers, over their whole declared ranges."""

import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import protocols as p
from mpc import ONE, Z64, Party, ring
from protocols.division import quotient_bits
from protocols.truncation import square
from tests.sharing import OT, SETUPS, compute, integers, setups, wrapped


class Case(NamedTuple):
    """`spare` gives, for each operand, how many of the ring's k bits its signed range leaves unused."""

    protocol: Callable
    expected: Callable  # of k and the operands
    spare: tuple
    valid: Callable = lambda k, *operands: True
    gives_bits: bool = False


def dividable(k, *operands):
    return operands[-1] != 0 and all(abs(value) < 1 << k - 22 for value in operands)


CASES = {
    "linear": Case(
        lambda _, x, y: 5 - (x * -3 + y - 7 << 2), lambda k, x, y: wrapped(33 + 12 * x - 4 * y, k), (0, 0)
    ),
    "multiply": Case(p.multiply, lambda k, x, y: wrapped(x * y, k), (0, 0)),
    "square": Case(lambda party, x: p.multiply(party, x, x), lambda k, x: wrapped(x * x, k), (0,)),
    "is_negative": Case(p.is_negative, lambda k, x: x < 0, (0,), gives_bits=True),
    "less_than": Case(p.less_than, lambda k, x, y: x < y, (1, 1), gives_bits=True),
    "less_than public": Case(lambda party, x: p.less_than(party, 1, x), lambda k, x: x > 1, (1,), gives_bits=True),
    "equal": Case(p.equal, lambda k, x, y: x == y, (0, 0), gives_bits=True),
    "absolute": Case(p.absolute, lambda k, x: abs(x), (0,), lambda k, x: abs(x) < 1 << k - 1),
    "clamp": Case(lambda party, x: p.clamp(party, x, -1, 2), lambda k, x: min(max(x, -1), 2), (1,)),
    "truncate": Case(lambda party, x: p.truncate(party, x, 17), lambda k, x: x >> 17, (1,)),
    "rescale": Case(p.rescale, lambda k, x: x + ONE // 2 >> 20, (1,), lambda k, x: x + ONE // 2 < 1 << k - 2),
    "extend": Case(lambda party, x: p.extend(party, x, ring(x.ring.bits + 72)), lambda k, x: x, (1,)),
    "bits and back": Case(
        lambda party, x: p.from_bits(party, p.to_bits(party, x), ring(x.ring.bits + 8), True).reshape(*x.shape),
        lambda k, x: x,
        (0,),
    ),
    "multiply_fixed": Case(
        p.multiply_fixed,
        lambda k, x, y: x * y + ONE // 2 >> 20,
        (1, 1),
        lambda k, x, y: -(1 << k - 2) <= x * y + ONE // 2 < 1 << k - 2,
    ),
    "divide": Case(p.divide, lambda k, x, y: x * ONE // y, (21, 21), dividable),
    "reciprocal": Case(p.reciprocal, lambda k, y: ONE * ONE // y, (21,), dividable),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
each_backend = pytest.mark.parametrize("count", [OT, 2])


def edges(bits):
    half = 1 << bits - 1
    return [-half, 1 - half, -ONE // 2 % -half, -2, -1, 0, 1, 3, (ONE // 2 - 1) % half, half // 2, half - 1]


def signed(bits):
    """Values of every magnitude alike."""
    widths = st.integers(0, bits - 1)
    return st.sampled_from(edges(bits)) | widths.flatmap(lambda n: st.integers(-(1 << n), (1 << n) - 1))


def check(case, count, k, *operands):
    expected = integers(np.frompyfunc(lambda *row: case.expected(k, *row), len(operands), 1)(*operands))
    expected = np.atleast_1d(expected) if case.gives_bits else expected
    assert compute(count, ring(k), case.protocol, *operands) == expected.tolist()


def check_rows(case, count, k, rows):
    valid = [row for row in rows if case.valid(k, *row)]
    check(case, count, k, *integers(valid).reshape(-1, len(case.spare)).T)


@each_case
@pytest.mark.parametrize("k", [64, 128])
def test_the_edges_of_the_range(case, k):
    for count in SETUPS:
        check_rows(case, count, k, itertools.product(*(edges(k - spare) for spare in case.spare)))


@pytest.mark.parametrize("group", range(3, 6))
@pytest.mark.parametrize("radix", range(2, 8))
def test_carries_by_every_group_and_radix(group, radix, monkeypatch):
    monkeypatch.setattr("protocols.backends.dealer.addends.cheapest", lambda *_: (group, radix))
    for name, k in [("is_negative", 131), ("truncate", 64), ("bits and back", 37)][: 3 if radix < 5 else 2]:
        check_rows(CASES[name], 2, k, zip(edges(k - CASES[name].spare[0]) * 20))


@each_case
@given(count=setups, k=st.sampled_from([45, 56, 64, 65, 128, 200]), data=st.data())
def test_any_values_in_the_range(case, count, k, data):
    rows = st.lists(st.tuples(*(signed(k - spare) for spare in case.spare)), min_size=3, max_size=6)
    check_rows(case, count, k, data.draw(rows))


@each_case
@pytest.mark.parametrize(("count", "k"), [(1, 128), (OT, 67), (2, 64), (3, 72)])
def test_scalars_empty_arrays_and_broadcasting(case, count, k):
    for shapes in [((), ()), ((0,), ()), ((2, 0), (0,)), ((0, 3), (3,)), ((2, 1, 65), (2, 1)), ((), (3,))]:
        operands = [np.arange(-7, 2 * np.prod(s, dtype=int) - 7, 2).astype(object).reshape(s) for s in shapes]
        check(case, count, k, *operands[: len(case.spare)])


@pytest.mark.parametrize("bits", range(1, 11))
@each_backend
def test_narrow_comparisons_exhaustively(count, bits):
    x = np.arange(-(1 << bits - 1), 1 << bits - 1).repeat(8)

    def tests(party, x):
        return p.is_negative(party, x, bits), p.equal(party, x, -1, bits), p.to_bits(party, x, bits)

    planes = (x >> np.arange(bits)[:, None] & 1).astype(bool)
    assert compute(count, Z64, tests, x) == ((x < 0).tolist(), (x == -1).tolist(), planes.tolist())


@given(count=setups, k=st.sampled_from([5, 24, 63, 64, 128, 131]), data=st.data())
def test_truncation_by_any_shift_into_any_ring(count, k, data):
    into = data.draw(st.sampled_from([2, 37, 64, 128, 320]))
    x = integers(edges(k - 1) + data.draw(st.lists(signed(k - 1), max_size=5)))
    shifts = [0, k - 2, data.draw(st.integers(1, k - 2))]
    found = compute(count, ring(k), lambda party, x: tuple(p.truncate(party, x, s, ring(into)) for s in shifts), x)
    assert found == tuple(wrapped(x >> shift, into).tolist() for shift in shifts)


@given(count=setups, k=st.sampled_from([5, 24, 38, 64, 70]), data=st.data())
def test_squares_in_any_ring(count, k, data):
    into = data.draw(st.sampled_from([2, 40, 64, 110, 180]))
    x = integers(edges(k - 1) * 8 + data.draw(st.lists(signed(k - 1), max_size=5)))  # each under several masks
    assert (
        compute(count, ring(k), lambda party, x: square(party, x, ring(into)), x) == wrapped(x * x, into).tolist()
    )


@pytest.mark.parametrize(("planes", "k"), [(15, 15), (21, 22), (27, 32), (28, 28), (28, 29), (64, 64)])
def test_many_bits_become_numbers_by_digits(planes, k):
    flags = np.random.default_rng(k).integers(0, 2, (planes, 2, 4500)) == 1
    flags[:, 0, :100], flags[:, 1, :100] = True, False
    expected = wrapped(np.tensordot(integers([1 << j for j in range(planes)]), flags.astype(object), 1), k)
    assert compute(2, Z64, lambda party, bits: p.from_bits(party, bits, ring(k)), flags) == expected.tolist()


@pytest.mark.parametrize("bits", [1, 2, 5])
@each_backend
def test_narrow_division_exhaustively(count, bits):
    x = np.arange(1 - (1 << bits), 1 << bits)
    x, y = x[:, None], x[x != 0]
    assert compute(count, Z64, lambda party, x, y: p.divide(party, x, y, bits), x, y) == (x * ONE // y).tolist()


@pytest.mark.parametrize("length", [3, 64, 100, 200, 500, 1000])
@each_backend
def test_quotients_saturate_alike_with_digits_of_every_width(count, length):
    random = np.random.default_rng(length)
    remainder, divisor = random.integers(-200, 1000, length), random.integers(1, 1000, length)
    remainder[0] = divisor[0]
    found = compute(
        count, Z64, lambda party, x, y: p.from_bits(party, quotient_bits(party, x, y, 13, 23)), remainder, divisor
    )
    assert found == np.clip((remainder << 13) // divisor, 0, (1 << 13) - 1).tolist()


@given(
    count=setups,
    pairs=st.lists(st.tuples(st.integers(-(1 << 22), (1 << 23) - 1), st.integers(1, 511)), max_size=9),
)
def test_whole_quotients_saturate(count, pairs):
    x, y = np.array(
        [*pairs, (-(1 << 22), 511), ((1 << 23) - 1, 1), ((511 << 13) - 1, 511), (511 << 13, 511), (0, 1)]
    ).T
    found = compute(count, ring(24), lambda party, x, y: quotient_bits(party, x, y, 13, 23, whole=True), x, y)
    assert ((1 << np.arange(13)) @ found).tolist() == np.clip(x // y, 0, (1 << 13) - 1).tolist()


@pytest.mark.parametrize(
    ("bits", "call"),
    [
        (64, lambda party, x: p.truncate(party, x, 63)),
        (64, lambda party, x: p.is_negative(party, x, 65)),
        (64, lambda party, x: p.divide(party, x, x, 43)),
        (16, lambda party, x: p.divide(party, x, x)),
        (40, p.reciprocal),
        (24, p.sigmoid),
    ],
)
def test_a_ring_that_is_too_narrow_is_refused(bits, call):
    party = Party.alone()
    with pytest.raises(ValueError, match=r"cannot drop|wider than|does not fit|too narrow"):
        call(party, party.public([1], ring(bits)))


@pytest.mark.parametrize("k", [2, 3, 19, 64, 65, 131])
@given(count=setups, data=st.data())
def test_a_factor_that_is_known_to_be_narrow(k, count, data):
    bits = data.draw(st.sampled_from([1, k // 2 or 1, max(k - 2, 1), k - 1, k]))
    x = integers([-(1 << bits - 1), (1 << bits - 1) - 1, 0, -1] * 4 + [-(1 << bits - 1) // 3])
    y = integers(data.draw(st.lists(st.integers(-(1 << k - 1), (1 << k - 1) - 1), min_size=2, max_size=2)))[
        :, None
    ]

    def products(party, x, y):
        return p.multiply(party, x, y, bits), p.multiply(party, x, x, bits)

    assert compute(count, ring(k), products, x, y) == (wrapped(x * y, k).tolist(), wrapped(x * x, k).tolist())


@each_backend
def test_long_arrays_which_take_other_circuits(count):
    x = np.random.default_rng(0).integers(-(1 << 18), 1 << 18, 9000)
    x[:4] = -(1 << 18), -1, 0, (1 << 18) - 1

    def tests(party, x):
        return p.is_negative(party, x), p.truncate(party, x, 7), p.from_bits(party, p.to_bits(party, x), Z64, True)

    assert compute(count, ring(20), tests, x) == ((x < 0).tolist(), (x >> 7).tolist(), x.tolist())


def test_rescaling_by_nothing_changes_nothing():
    assert compute(2, Z64, lambda party, x: p.rescale(party, x, 0), np.array([-1, 5])) == [-1, 5]


@given(count=setups, inputs=st.integers(1, 70), length=st.sampled_from([0, 1, 64, 130]))
def test_and_of_two_and_of_many(count, inputs, length):
    flags = np.random.default_rng(inputs).random((inputs, length)) > 0.7 / inputs

    def gates(party, x):
        return p.every(party, x), p.multiply(party, x, ~x[0])

    assert compute(count, Z64, gates, flags) == (flags.all(0).tolist(), operator.and_(flags, ~flags[0]).tolist())


def test_and_of_a_vector():
    for flags in ([True] * 70, [True] * 69 + [False], [True]):
        assert compute(2, Z64, p.every, np.array(flags)) == [all(flags)]


@each_backend
@pytest.mark.parametrize(("k", "bits"), [(46, 24), (64, 42), (70, 47), (128, 106)])
def test_division_beside_every_power_of_two(count, k, bits):
    """There the reciprocal is at its table's ends, and the quotient at its largest."""
    near = sorted({sign * ((1 << n) + step) for n in range(bits + 1) for step in (-1, 0, 1) for sign in (1, -1)})
    y = integers([each for each in near if 0 < abs(each) < 1 << bits])
    x = np.stack([y * 0 + (1 << bits) - 1, y * 0 + 1 - (1 << bits), y, y[::-1] // 3])
    assert (
        compute(count, ring(k), lambda party, x, y: p.divide(party, x, y, bits), x, y) == (x * ONE // y).tolist()
    )
