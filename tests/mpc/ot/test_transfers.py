"""The OT layer against its plain definitions."""

import os
import subprocess
import sys

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from mpc.errors import PeerError
from mpc.kernels import aes
from mpc.ot import ferret, hashing
from mpc.ot.base import base_transfers
from mpc.ot.extension import PHASE, Extension
from mpc.prg import FIRST_COUNTER, Prg, derived_seed
from mpc.rounds import Rounds
from tests.sharing import OT, everyone
from tests.taps import assert_uniform

SALT = bytes(range(16))


def encrypted(key, blocks):
    data = Cipher(algorithms.AES128(bytes(key)), modes.ECB()).encryptor().update(blocks.tobytes())
    return np.frombuffer(data, np.uint64).reshape(blocks.shape)


def hashed(salt, tweak, blocks):
    mixed = np.stack([blocks[:, 1], blocks[:, 0] ^ blocks[:, 1]], 1)
    return encrypted((np.frombuffer(salt, np.uint64) ^ np.array([tweak, 0], np.uint64)).data, mixed) ^ mixed


def rounds_of(party):
    return Rounds(party.links, party.others)


def assert_correlated(delta, sent, chosen):
    choices = chosen[:, :1] & np.uint64(1)
    assert np.array_equal(sent ^ chosen, choices * delta)
    assert_uniform([np.packbits(choices == 1), sent[:, 1].copy().view(np.uint8)])


def test_plain_hash_with_a_new_key_for_every_span_and_pair_of_words():
    blocks, offset, salt = Prg().words(4096 + 64, 2), Prg().words(2), np.frombuffer(SALT, np.uint64)
    pads, bits = np.zeros((3, len(blocks)), np.uint64), np.zeros((2, len(blocks) // 8), np.uint8)
    assert hashing.hash_blocks(blocks.ravel(), offset, salt, 7, pads, bits, 0) == 11
    spans = np.split(blocks ^ offset, [4096])
    expected = [np.hstack([hashed(SALT, 7 + 2 * k + pair, x) for pair in (0, 1)]) for k, x in enumerate(spans)]
    assert np.array_equal(pads.T, np.concatenate(expected)[:, :3])
    assert hashing.hash_blocks(blocks.ravel(), offset, salt, 0, pads[:0], bits, 0) == 2
    lowest = np.concatenate([hashed(SALT, k, x)[:, 0] for k, x in enumerate(spans)])
    assert np.array_equal(np.unpackbits(bits, 1, bitorder="little"), [lowest & 1, lowest >> 1 & 1])


def test_plain_ferret_with_a_key_for_every_tree():
    grove, salts = 2, [SALT, SALT[::-1]]
    deltas, bases = Prg().words(2, 2) | np.array([1, 0], np.uint64), Prg().words(2, ferret.BASE, 2) << np.uint64(1)
    received = bases ^ Prg().words(2, ferret.BASE, 1) % np.uint64(2) * deltas[:, None]
    ends, sent, chosen = [ferret.Ferret(delta) for delta in deltas], *np.empty((2, 2, 512, 4, 2), np.uint64)
    for k, end in enumerate(ends):
        end.begin((bases[k], received[1 - k]), [salts[k], salts[1 - k]])
    for k, end in enumerate(ends):
        end.accept(slice(0, 3), ends[1 - k].message(slice(0, 3)))
        end.expand(slice(grove, grove + 1), sent[k].reshape(-1), chosen[1 - k].reshape(-1))

    words = Prg(derived_seed(SALT, "LPN")).words(3 * 2560)[grove * 2560 - 2 * FIRST_COUNTER :]
    picks = words[:2560].view(np.uint16).reshape(512, 2, 10)
    for k, delta in enumerate(deltas):
        assert_correlated(delta, sent[k].reshape(-1, 2), chosen[k].reshape(-1, 2))
        for tree, seed in enumerate(ends[k]._seeds[grove].reshape(4, 2)):
            nodes = np.stack([seed, seed ^ delta])
            while len(nodes) < 512:
                left = hashed(derived_seed(salts[k], "trees"), 4 * grove + tree, nodes)
                nodes = np.concatenate([left, left ^ nodes])
            nodes[:, 0] &= ~np.uint64(1)
            secret = bases[k].reshape(-1, 2, 2)[:, tree % 2]
            assert np.array_equal(sent[k, :, tree], nodes ^ np.bitwise_xor.reduce(secret[picks[:, tree // 2]], 1))


def test_plain_random_transfers():
    def play(party):
        transfers = party.transfers(*party.others)
        return [transfers.pads(count, bits) for count, bits in [(8, 64), (20_000, 192), (6400, 3)]]

    alice, bob = everyone(OT, play)
    for sender, chooser in [*zip(alice, bob, strict=True), *zip(bob, alice, strict=True)]:
        if sender.zero.dtype == np.uint8:
            assert np.array_equal(chooser.chosen, sender.zero & ~chooser.choices | sender.one & chooser.choices)
        else:
            choices = np.unpackbits(chooser.choices, bitorder="little")
            assert np.array_equal(chooser.chosen, np.where(choices, sender.one, sender.zero))
    assert_uniform(
        [part.view(np.uint8).ravel() for pads in alice + bob for part in (pads.zero, pads.one, pads.choices)]
    )


@pytest.mark.parametrize(("register", "features"), [(0, ""), (2, "+aes,+sse4.2"), (4, "+aes,+vaes,+avx,+avx2")])
def test_the_narrower_paths_of_aes_agree_with_those_definitions(register, features):
    if register >= aes.REGISTER:
        pytest.skip("the other tests take this path, or the processor lacks it")
    settings = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    code = (
        "import sys, pytest; from mpc.kernels import aes; print(aes.REGISTER); sys.exit(pytest.main(sys.argv[1:]))"
    )
    chosen = [__file__, "tests/mpc/test_prg.py", "-q", "-k", "test_plain or test_prg"]
    done = subprocess.run([sys.executable, "-c", code, *chosen], env=settings, capture_output=True, check=False)
    assert (done.returncode, int(done.stdout.split()[0])) == (0, register), done.stdout.decode()


def test_base_transfers():
    choices = Prg().words(2, 128) % np.uint64(2)
    keys = everyone(OT, lambda party: base_transfers(rounds_of(party), choices[party.index]))
    for sender, chooser, bits in zip(keys, keys[::-1], choices[::-1], strict=True):
        assert chooser.chosen == [pair[bit] for pair, bit in zip(sender.offered, bits, strict=True)]
        assert sender.salts == chooser.salts[::-1]
    assert_uniform([np.frombuffer(b"".join(map(b"".join, each.offered)), np.uint8) for each in keys])


def test_a_point_outside_the_group_is_refused():
    def play(party):
        return base_transfers(rounds_of(party), np.zeros(128, int)) if party.leads else party.exchange(bytes(32))

    with pytest.raises(PeerError, match="bob sent a point that is not in the group"):
        everyone(OT, play)


@pytest.mark.parametrize("both_ways", [True, False])
def test_correlated_transfers_through_softspoken_and_three_iterations_of_ferret(both_ways):
    def play(party):
        extension = Extension(rounds_of(party), both_ways or party.leads, both_ways or not party.leads)
        kept = [
            [part[:64].copy() for part in piece]
            for count in (8, 30_000, 5 << 20)
            for piece in extension.take(count)
        ]
        return extension.delta, *map(np.concatenate, zip(*kept, strict=True)), party.links.costs[PHASE]

    (delta, sent, chosen, cost), (other_delta, other_sent, other_chosen, _) = everyone(OT, play)
    assert_correlated(delta, sent, other_chosen)
    if both_ways:
        assert_correlated(other_delta, other_sent, chosen)
    assert cost.bytes < 3_400_000
    assert cost.rounds <= 15


@pytest.mark.parametrize("count", [8, 40_000, 300_000])
def test_cots_that_are_kept_ready_are_fresh_and_take_no_round(count):
    def play(party):
        extension, pieces = Extension(rounds_of(party)), []
        for _ in range(4):
            party.links.take_costs()
            pieces += [(sent.copy(), chosen.copy()) for sent, chosen in extension.take(count)]
            costs = party.links.take_costs()
            extension.keep_ready()
        return extension.delta, *map(np.concatenate, zip(*pieces, strict=True)), costs

    (delta, sent, _, costs), (_, _, chosen, _) = everyone(OT, play)
    assert_correlated(delta, sent, chosen)
    assert len(np.unique(sent[:, 1])) == 4 * count
    assert count > 1 << 18 or PHASE not in costs
