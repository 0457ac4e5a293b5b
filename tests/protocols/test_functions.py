"""A table's integer formula is held to the true function, and the protocol to that formula, bit for bit."""

import hashlib
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import protocols as p
from mpc import ONE, Z64, Party, ring
from protocols.functions import exp_table, log_table, sigmoid_and_slope, sigmoid_table, softplus_table
from tests.sharing import OT, compute, integers, setups


def formula(table, x):
    t, last = table.step_bits, (1 << table.index_bits) - 1
    position = x - table.start
    c0, c1, c2 = table.coefficients[:, np.clip(position >> t, 0, last).astype(np.int64)].astype(x.dtype)
    z = position % (1 << t) - (1 << t - 1)
    return c0 + ((c2 * z + (c1 << t)) * z + (1 << 2 * t - 1) >> 2 * t)


def sweep(table, low, high, stride, dtype=np.int64):
    """The reals x in [low, high], and the table's values there, a stretch at a time."""
    for start in range(low * ONE, high * ONE + 1, stride << 15):
        x = np.arange(start, min(start + (stride << 15), high * ONE + 1), stride)
        yield x / ONE, formula(table, x.astype(dtype)).astype(np.int64) / ONE


def test_sigmoid_at_every_input():
    party = Party.alone()
    for start in range(-17 * ONE, 17 * ONE, 1 << 15):  # it is constant beyond
        x = start + np.arange(1 << 15)
        y = party.reveal(p.sigmoid(party, party.public(x), bits=28))
        assert np.abs(y / ONE - 1 / (1 + np.exp(-x / ONE))).max() <= 3e-6
        assert 1 <= y.min() <= y.max() <= ONE - 1
    assert compute(2, Z64, p.sigmoid, np.array(0)) == ONE // 2


@pytest.mark.parametrize("limit", range(17))
def test_the_error_of_exp(limit):
    table = exp_table(limit)
    for x, y in [*sweep(table, -33, min(limit, 8), 61), *sweep(table, 8, limit, 1021, object)]:
        assert np.all(np.abs(y - np.exp(x)) <= 2e-6 * (1 + np.exp(x)))
        assert y.min() >= 0
    for _, y in sweep(table, limit, limit + 1, 1021, object):
        assert y.max() <= np.exp(limit + 1 / 16) + 1 / ONE
    assert formula(table, integers([0])) == ONE


def test_the_error_of_softplus():
    for x, y in sweep(softplus_table(), -17, 47, 7):
        assert np.abs(y - np.logaddexp(0, x)).max() <= 3e-6
        assert y.min() >= 0
    assert max(y.max() for _, y in sweep(softplus_table(), 47, 49, 7)) == 47.875


@pytest.mark.parametrize("limit", [1, 2, 3, 16, 17, 100])
def test_the_error_of_log(limit):
    for x, y in sweep(log_table(limit), 1, limit, limit | 1):
        assert np.abs(y - np.log(x)).max() <= 3e-5


def test_the_coefficients_never_change():
    """Models are reproducible bit for bit only while these are."""
    tables = [sigmoid_table(), softplus_table(), *map(exp_table, range(17)), *map(log_table, [2, 10, 100])]
    text = str([(table.start, table.step_bits, table.coefficients.tolist()) for table in tables])
    assert hashlib.sha256(text.encode()).hexdigest()[:32] == "d7dcf800c7a2f4c2c3745e0c16125d43"


FUNCTIONS = {
    "sigmoid": (p.sigmoid, sigmoid_table),
    "exp": (p.exp, partial(exp_table, 16)),
    "exp to 0": (partial(p.exp, limit=0), partial(exp_table, 0)),
    "exp to 6": (partial(p.exp, limit=6), partial(exp_table, 6)),
    "softplus": (p.softplus, softplus_table),
    "log": (partial(p.log, limit=10), partial(log_table, 10)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    ("count", "k", "into"),
    [(1, 64, 64), (2, 64, 64), (2, 31, 47), (OT, 30, 45), (OT, 128, 128), (3, 128, 128), (4, 40, 72)],
)
def test_the_protocol_follows_the_formula_at_both_ends_of_every_interval(name, count, k, into):
    protocol, table = FUNCTIONS[name][0], FUNCTIONS[name][1]()
    starts = table.start + (np.arange(-2, (1 << table.index_bits) + 3) << table.step_bits)
    inside = starts + np.random.default_rng(k).integers(0, 1 << table.step_bits, len(starts))
    far = [sign * ((1 << n) - 1) for n in range(k - 1) for sign in (1, -1)]
    x = integers([*np.concatenate([starts, starts - 1, inside]).tolist(), *far])
    assert compute(count, ring(k), partial(protocol, ring=ring(into)), x) == formula(table, x).tolist()


@given(setups, st.sampled_from([24, 38, 70]), st.lists(st.integers(-20 * ONE, 20 * ONE)))
def test_the_slope_of_the_sigmoid_is_its_rounded_product(count, into, values):
    x = np.array([*values, 0, -(1 << 30), (1 << 30) - 1])
    y = formula(sigmoid_table(), x)
    slope = (y * (ONE - y) + ONE // 2) >> 20
    assert compute(count, ring(32), partial(sigmoid_and_slope, ring=ring(into)), x) == (y.tolist(), slope.tolist())
    assert slope.min() == 1


@given(setups, st.sampled_from([(), (0,), (2, 0), (2, 3)]), st.integers(-20 * ONE, 20 * ONE))
def test_shapes_are_kept(count, shape, value):
    expected = np.full(shape, formula(sigmoid_table(), np.array(value)))
    assert compute(count, Z64, partial(p.sigmoid, bits=28), np.full(shape, value)) == expected.tolist()


@pytest.mark.parametrize(
    ("count", "k", "classes"), [(1, 64, 1), (2, 64, 2), (OT, 40, 3), (3, 128, 3), (4, 32, 10), (1, 64, 100)]
)
def test_softmax(count, k, classes):
    source, edge = np.random.default_rng(classes), (1 << min(k, 64) - 3) - 1
    x = (source.normal(size=(classes, 400)) * np.geomspace(1e-3, 30, 400) * ONE).astype(np.int64)
    x[:, :8], x[:, 8] = source.choice([-edge, edge], (classes, 8)), 0
    terms = np.exp((x - x.max(0)) / ONE)
    found = np.array(compute(count, ring(k), p.softmax, x)) / ONE
    assert 0 <= found.min() <= found.max() <= 1
    assert np.abs(found - terms / terms.sum(0)).max() <= 2e-6 * (1 + classes)
