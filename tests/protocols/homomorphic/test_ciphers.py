from functools import cache

import numpy as np
import phe
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mpc.errors import InputError
from protocols.homomorphic import ciphers
from protocols.homomorphic.ciphers import SCHEMES, OutOfRange, PrivateKey
from protocols.homomorphic.residues import random_powers

schemes = pytest.mark.parametrize("scheme", SCHEMES)


@cache
def key_for(scheme, bits=2048):
    return PrivateKey(scheme, bits, uses=100)


@st.composite
def plaintexts(draw):
    widths = draw(st.lists(st.integers(1, 63), min_size=1, max_size=2))
    count, tops = draw(st.integers(1, 10)), [(1 << width - 1) - 1 for width in widths]
    return [draw(st.lists(st.integers(-top, top), min_size=count, max_size=count)) for top in tops], widths


@schemes
@given(plaintexts())
@example(([[2**62 - 1, 1 - 2**62, 0], [1 - 2**62, 2**62 - 1, -1]], [63, 63]))
def test_decryption_undoes_encryption(scheme, plaintext):
    key, (digits, widths) = key_for(scheme), plaintext
    assert key.decrypt(key.encrypt(np.array(digits), widths), widths).tolist() == digits


@schemes
@given(st.lists(st.integers(-(2**57), 2**57), min_size=4, max_size=4))
def test_products_add_and_inverses_subtract(scheme, values):
    key, digits = key_for(scheme), np.array(values).reshape(2, 2)
    modulus, (x, y) = key.public.modulus, key.encrypt(digits, [60, 60])
    results = np.stack([modulus.multiply(x, y), modulus.multiply(x, modulus.invert(y))])
    assert np.array_equal(key.decrypt(results, [60, 60]), digits @ [[1, 1], [1, -1]])


@schemes
@pytest.mark.parametrize("bits", [2048, 3072])
def test_a_full_plaintext_survives_packing_and_rerandomising(scheme, bits):
    key = key_for(scheme, bits)
    slots = key.public.capacity // 40
    values = np.random.default_rng(0).choice([1 - 2**39, -1, 0, 2**39 - 1], (2, slots))
    packed = key.public.pack(key.encrypt(values.reshape(1, -1), [40]).reshape(2, slots, -1), 40)
    fresh = key.public.rerandomise(packed)
    assert key.public.n.bit_length() == bits
    assert not np.array_equal(fresh, packed)
    assert np.array_equal(key.decrypt(fresh, [40] * slots).T, values)


@pytest.mark.parametrize(("bits", "short"), [(2048, 224), (3072, 256)])
def test_exponent_lengths(bits, short, monkeypatch):
    lengths = []

    def measured(count, bits, window):
        chains = random_powers(count, bits, window)
        lengths.append(chains.shape[1] * window)
        return chains

    monkeypatch.setattr(ciphers, "random_powers", measured)
    key = key_for("ou", bits)
    zeros = key.encrypt(np.zeros((1, 50), np.int64), [8])
    key.public.rerandomise(zeros)
    assert len(np.unique(zeros, axis=0)) == 50
    assert lengths[0] >= short
    assert lengths[1] >= bits


def test_paillier_agrees_with_phe():
    key, values = key_for("paillier"), [0, 1, -1, 2**61, -(2**61)]
    n, modulus = key.public.n, key.public.modulus
    public = phe.PaillierPublicKey(n)
    private = phe.PaillierPrivateKey(public, *key.primes)
    ours = modulus.to_integers(key.public.rerandomise(key.encrypt(np.array([values]), [63])))
    assert [private.raw_decrypt(int(c)) for c in ours] == [value % n for value in values]
    theirs = modulus.from_integers(public.raw_encrypt(value % n) for value in values)
    assert key.decrypt(theirs, [63]).tolist() == [values]


@schemes
def test_values_out_of_range_are_refused_and_not_shown(scheme):
    key = key_for(scheme)
    large = np.array([[123456789]])
    for attempt in (
        lambda: key.encrypt(large, [20]),
        lambda: key.encrypt(np.array([[-(2**63)]]), [63]),
        lambda: key.decrypt(key.encrypt(large, [40]), [20]),
        lambda: key.decrypt(key.encrypt(-large, [40]), [20]),
        lambda: key.decrypt(key.public.modulus.from_integers([5]), [60] * (key.public.capacity // 60)),
        lambda: key.decrypt(key.encrypt(large, [40]), [60] * 40),
        lambda: key.public.pack(key.encrypt(large, [40]).repeat(40, axis=0)[None], 60),
    ):
        with pytest.raises(OutOfRange, match=r"^\D+$"):
            attempt()


@pytest.mark.parametrize(("scheme", "bits"), [("ou", 1024), ("paillier", 2047), ("rsa", 2048)])
def test_other_keys_are_refused(scheme, bits):
    with pytest.raises(InputError):
        PrivateKey(scheme, bits, uses=1)
