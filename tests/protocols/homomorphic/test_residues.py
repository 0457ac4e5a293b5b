import math
import random

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from protocols.homomorphic.residues import Modulus, power_table, random_powers

PRIME = 2**521 - 1
odd = st.integers(2, 6144).flatmap(lambda bits: st.integers(1 << bits - 1, (1 << bits) - 1)).map(lambda n: n | 1)


def edgy(n):
    rng = random.Random(n)
    return [0, 1, n - 1, n - 2, n // 2, *(rng.randrange(n) for _ in range(14))]


@given(odd, st.integers(1, 2**70))
@example(2**6144 - 1, 2**20 - 1)
@example(2**106 - 1, 1)  # the least room that R > 4N leaves
@example(2**107 + 1, 2)
def test_arithmetic_matches_integers(n, exponent):
    modulus, values = Modulus(n), edgy(n)
    x, pairs = modulus.from_integers(values), list(zip(values, reversed(values), strict=True))
    assert np.array_equal(modulus.multiply(x, x[::-1]), modulus.from_integers(a * b for a, b in pairs))
    assert np.array_equal(modulus.add(x, x[::-1]), modulus.from_integers(a + b for a, b in pairs))
    assert modulus.to_integers(modulus.power(x[:6], exponent)) == [pow(a, exponent, n) for a in values[:6]]
    assert np.array_equal(modulus.from_bytes(modulus.to_bytes(x)), x)


@pytest.mark.parametrize("count", [0, 1, 2, 7, 33])
def test_invert(count):
    modulus, values = Modulus(PRIME), range(2, count + 2)
    inverses = modulus.invert(modulus.from_integers(values))
    assert modulus.to_integers(inverses) == [pow(a, -1, PRIME) for a in values]


@pytest.mark.parametrize(("count", "keys"), [(0, 1), (1, 1), (70, 60), (3000, 3), (250_000, 1000)])
def test_products_by_key(count, keys):
    modulus, rng = Modulus(PRIME), np.random.default_rng(count)
    rows, keys = rng.integers(0, 50, count), rng.integers(0, keys, count)
    distinct, products = modulus.products(modulus.from_integers(range(1, 51)), rows, keys)
    assert distinct.tolist() == sorted(set(keys.tolist()))
    assert modulus.to_integers(products) == [math.prod((rows[keys == k] + 1).tolist()) % PRIME for k in distinct]


@pytest.mark.parametrize("window", [1, 2, 5, 9])
def test_random_powers_are_powers_of_full_length(window):
    modulus, chains = Modulus(PRIME), random_powers(64, 224, window)
    exponents = [
        sum(row % (1 << window) << i * window for i, row in enumerate(chain)) for chain in chains.tolist()
    ]
    powers = modulus.chains(power_table(modulus, 3, 224, window), chains)
    assert modulus.to_integers(powers) == [pow(3, exponent, PRIME) for exponent in exponents]
    assert len(set(exponents)) == 64
    assert all(any(exponent >> bit & 1 for exponent in exponents) for bit in range(224))
