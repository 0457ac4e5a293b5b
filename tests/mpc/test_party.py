"""Shares, input and output, and staying in step with the dealer."""

import pkgutil
import subprocess
import sys

import numpy as np
import pytest

import mpc
import protocols
from mpc import Z64, Z128, Party, PeerError, concatenate, ring, simulate_in_threads, stack
from mpc.links import DEALER
from protocols import is_negative, multiply
from protocols.products import reusable
from tests.sharing import NAMES, compute, everyone, share
from tests.taps import assert_uniform, record

PAIR = dict.fromkeys(NAMES[:2])


@pytest.mark.parametrize("parties", [2, 3, 4])
def test_all_shares_of_an_input_but_one_are_uniform(parties):
    shares = everyone(parties, lambda party: share(party, np.zeros(500, int)).data)
    for honest in range(parties):
        rest = shares[:honest] + shares[honest + 1 :]
        assert_uniform([part.view(np.uint8) for part in rest])
        assert_uniform([sum(rest).view(np.uint8)])


def test_shares_move_as_arrays_do():
    x = np.arange(-6, 6).reshape(3, 4)

    def moves(party, x):
        wide = x.narrow(16).lift(60, ring(72))
        return x[1:, ::2], x.sum(0), stack([x, -x], 1), concatenate([x, x], 1), np.arange(4) - x[0, 0], wide

    expected = x[1:, ::2], x.sum(0), np.stack([x, -x], 1), np.hstack([x, x]), np.arange(4) + 6, x << 60
    for r in (Z64, Z128):
        assert compute(3, r, moves, x) == tuple(part.tolist() for part in expected)


def test_bits_move_as_arrays_do():
    x = np.random.default_rng(0).random((3, 70)) < 0.5

    def moves(party, x):
        return x[1] ^ ~x[2], x.sum(0), (~x).sum(1), x.reshape(7, 30), concatenate([x[0], ~x[1]]), x[0][None]

    expected = x[1] ^ ~x[2], x.sum(0) % 2, (~x).sum(1) % 2, x.reshape(7, 30), np.hstack([x[0], ~x[1]]), x[:1]
    assert compute(2, Z64, moves, x) == tuple(part.tolist() for part in expected)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda party, x, bits: bool(x), "no truth value"),
        (lambda party, x, bits: x * x, "protocols.multiply"),
        (lambda party, x, bits: x + x.narrow(32), "do not mix"),
        (lambda party, x, bits: x.narrow(128), "protocols.extend"),
        (lambda party, x, bits: bits[0], "packed"),
        (lambda party, x, bits: bits[:2], "packed"),
        (lambda party, x, bits: bits ^ bits.rearranged(lambda flags: flags[:1]), "last axis"),
        (lambda party, x, bits: stack([bits, bits.rearranged(lambda flags: flags[:1])]), "last axis"),
        (lambda party, x, bits: party.input("nobody", 1, ()), "no party"),
        (lambda party, x, bits: party.reveal(x, "nobody"), "no party"),
        (lambda party, x, bits: party.input("alone", [987654321], (2,)), "declared"),
        (lambda party, x, bits: party.input("alone", [987654321], (1,), ring(16)), "does not fit"),
    ],
)
def test_misuse_is_refused_without_showing_a_value(misuse, message):
    party = Party.alone()
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        misuse(party, party.public([987654321]), party.input_bits(np.ones(3, bool)))
    assert "987654321" not in str(caught.value)


def test_no_repr_shows_a_share():
    shown = everyone(2, lambda party: repr(reusable(party, party.public([987654321]))[0]))[0]
    assert shown.startswith("Masked(share=Shared(ring(64), shape=(1,)), mask=Mask(")
    assert "array" not in shown


@pytest.mark.parametrize("parties", [2, 3, 4])
def test_a_routine_is_ordered_in_one_message_and_gets_fresh_masks(parties):
    def play(party, repeats):
        x, results = share(party, np.arange(-50, 50)), []
        for _ in range(repeats):
            with party.supply.routine("outer"):
                square = multiply(party, x, x)
                for _ in range(2):
                    with party.supply.routine("inner"):
                        small = is_negative(party, square - 100)
                results.append(int(party.reveal(small).sum()))
        return results

    once, thrice = (record(play, dict.fromkeys(NAMES[:parties], repeats)) for repeats in (1, 3))
    assert thrice.results["bob"] == [19] * 3
    assert len(thrice.orders()) == len(once.orders()) + 2
    assert_uniform(thrice.opened("bob"))


@pytest.mark.parametrize(("lengths", "message"), [([[1], [2]], "other"), ([[1, 2], [1]], "fewer")])
def test_a_routine_that_changes_is_refused(lengths, message):
    def play(party, _):
        for run in lengths:
            with party.supply.routine("key"):
                for length in run:
                    is_negative(party, party.public([0] * length))

    with pytest.raises(RuntimeError, match=message):
        simulate_in_threads(play, PAIR)


@pytest.mark.parametrize("order", [b"[5]", b'[[["eval"],[]]]', b"[[5,[]]]", b'[[["field",{"ring":0}],[]]]'])
def test_the_dealer_refuses_a_bad_order(order):
    def play(party, _):
        party.links.receive(DEALER, 16)
        if party.leads:
            party.links.send(DEALER, order)
        party.links.receive(DEALER, 1)

    with pytest.raises(PeerError, match="alice asked for a correlation that does not exist"):
        simulate_in_threads(play, PAIR)


def test_three_parties_without_a_dealer_are_told_that_they_need_one():
    with pytest.raises(ValueError, match="3 parties need a dealer"):
        simulate_in_threads(
            lambda party, _: is_negative(party, party.public(1)), dict.fromkeys("abc"), dealer=False
        )


def test_a_launcher_loads_no_kernels():
    code = "import sys, protocols, mpc.simulation; from mpc import simulate; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_no_public_name_is_also_a_module():
    for package in (mpc, protocols):
        assert not set(package.__all__) & {module.name for module in pkgutil.iter_modules(package.__path__)}
        assert all(getattr(package, name) for name in package.__all__)


def test_a_rehearsal_may_order_more_than_the_links_hold(monkeypatch):
    monkeypatch.setattr("mpc.dealer.supply._FAR_SECONDS", 0)
    monkeypatch.setattr("mpc.dealer.server._AHEAD_BYTES", 0)
    monkeypatch.setattr("mpc.links._SEND_BUFFER", 1)
    monkeypatch.setattr("mpc.links._READ_AHEAD", 0)

    def play(party, _):
        def squares():
            with party.supply.routine("squares"):
                return [multiply(party, x, x) for _ in range(300)][-1]

        x = party.public(np.arange(500))
        party.rehearse("squares", squares)
        return party.reveal(squares()).tolist()

    assert simulate_in_threads(play, dict.fromkeys(["alice", "bob"]))["bob"] == [k * k for k in range(500)]
