"""Nothing that a process receives depends on the secrets, and these tests notice when a mask is taken away."""

from functools import partial

import numpy as np
import pytest

import protocols
from mpc import Z64, Z128, correlations, ring
from mpc.links import DEALER
from mpc.prg import Prg
from protocols.matrices import lattice
from protocols.products import mask
from tests.protocols.catalogue import CALLS, ELEMENTS, fixed_matrix, operands, selectors
from tests.sharing import NAMES
from tests.taps import assert_uniform, flaw, record

KINDS = ["DenseSums", "LatticeSums", "FixedBits"]
HIDING = [name for name in CALLS if not name.startswith(("`input`", "`reveal`"))]


def secrets(zero, *shape):
    return np.random.default_rng(0).integers(0, 1 if zero else 40, shape)


def run_call(name, parties=2, ring=Z64, zero=True):
    def play(party, _):
        for _ in range(2):  # a mask that is used again then shows
            CALLS[name](party, *operands(party, ring, secrets(zero, 2, ELEMENTS)))

    return record(play, dict.fromkeys(NAMES[:parties]))


def run_matrix(kind, parties=2, ring=Z64, zero=True):
    def play(party, _):
        block = selectors(secrets(zero, 300) + 40 * zero)
        use = fixed_matrix(kind, party, block, party.public(secrets(zero, 3, 300), ring))
        use()
        use()

    return record(play, dict.fromkeys(NAMES[:parties]))


def assert_oblivious(run):
    zeros, others = run(zero=True), run(zero=False)
    assert zeros.sizes() == others.sizes()
    assert zeros.orders() == others.orders()
    assert {peer for peer, _ in zeros.sizes()[DEALER]} == {"alice"}
    for name in zeros.results:
        assert_uniform(zeros.heard(name))
    assert flaw(zeros.opened("bob") + others.opened("bob")) is None


@pytest.mark.parametrize("name", HIDING)
@pytest.mark.parametrize(("parties", "ring"), [(2, Z64), (3, ring(72))])
def test_a_protocol_shows_nothing(name, parties, ring):
    assert_oblivious(partial(run_call, name, parties, ring))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("parties", "ring"), [(2, Z64), (3, ring(24))])
def test_a_fixed_matrix_shows_nothing(kind, parties, ring):
    assert_oblivious(partial(run_matrix, kind, parties, ring))


@pytest.mark.parametrize("ring", [Z64, Z128, ring(40)])
def test_the_padding_of_a_single_value_is_masked_too(ring):
    def play(party, _):
        for _ in range(20):
            protocols.absolute(party, party.public(0, ring))

    opened = record(play, dict.fromkeys(NAMES[:4])).opened("dave")
    for size in {8, ring.size}:
        assert_uniform([np.concatenate([part for part in opened if part.shape[1] == size])])


def test_the_dealer_hears_only_kinds_names_rings_and_shapes():
    rings = {"ring": 64}
    masks = [["mask", name, rings, [ELEMENTS]] for name in "xy"]
    first = [*masks, ["product", "elementwise", "x", "y", rings, [ELEMENTS]]]
    assert run_call("`multiply`", zero=False).orders() == [*([order] for order in first), [0], [1], [2], []]


def test_a_revealed_result_reaches_its_recipient_alone_in_fresh_shares():
    recording = record(lambda party, _: party.reveal(party.public([0] * 500), "carol"), dict.fromkeys(NAMES[:3]))
    assert recording.heard("alice") == recording.heard("bob") == []
    assert recording.results["alice"] is None
    assert_uniform(recording.heard("carol"))


def test_revealed_bits_take_no_padding_with_them():
    def play(party, _):
        party.reveal(party.input_bits(np.ones(64, bool) & party.leads).rearranged(lambda flags: flags[:3]))
        party.reveal(~party.input_bits(np.zeros(3, bool)))

    recording = record(play, dict.fromkeys(NAMES[:2]))
    for one, other in zip(recording.heard("alice"), recording.heard("bob"), strict=True):
        assert (one ^ other).view(np.uint64).tolist() == [7]


def sabotage(monkeypatch, kind, change):
    """Have the dealer and the parties run a kind of correlation on the source that `change` returns."""
    honest = correlations.KINDS[kind]

    def crooked(source, *arguments):
        return honest(change(source), *arguments)

    crooked.__name__ = kind
    monkeypatch.setitem(correlations.KINDS, kind, crooked)
    monkeypatch.setattr(correlations, kind, crooked)


class Unmasked:
    """A source whose uniform arrays are zero."""

    def __init__(self, source):
        self.held, self.derived, self._private = source.held, source.derived, source.private

    def random(self, ring, shape):
        return ring.zeros(shape)

    def private(self, ring, shapes):
        return {index: np.zeros_like(part) for index, part in self._private(ring, shapes).items()}


@pytest.mark.parametrize(
    ("kind", "run"),
    [
        ("mask", partial(run_call, "`multiply`")),
        ("mask", partial(run_call, "`select`")),
        ("monomials", partial(run_call, "`is_negative`")),
        ("monomials", partial(run_call, "`sigmoid`")),
        ("matrix", partial(run_matrix, "DenseSums")),
        ("matrix", partial(run_matrix, "LatticeSums")),
        ("matrix", partial(run_matrix, "FixedBits")),
        ("matrix_product", partial(run_matrix, "DenseSums")),
        ("matrix_product", partial(run_matrix, "LatticeSums")),
        ("bit_matrix_product", partial(run_matrix, "FixedBits")),
    ],
)
def test_a_missing_mask_is_noticed(monkeypatch, kind, run):
    if kind == "matrix_product" and run.args == ("LatticeSums",):  # a zero secret leaves only the noise
        honest = lattice.Secrets
        monkeypatch.setattr(lattice, "Secrets", lambda s: honest(0 * s))
    else:
        sabotage(monkeypatch, kind, Unmasked)
    with pytest.raises(AssertionError, match=r"biased|frequent|twice"):
        assert_oblivious(run)


def test_a_missing_mask_shows_in_what_is_opened_and_not_in_any_one_message(monkeypatch):
    sabotage(monkeypatch, "mask", Unmasked)

    def play(party, _):
        mask(party, x=party.input("alice", np.zeros(500, int), (500,)))

    recording = record(play, dict.fromkeys(NAMES[:2]))
    assert flaw(recording.heard("bob")) is None
    assert "biased" in flaw(recording.opened("bob"))


def test_a_mask_that_is_used_twice_is_noticed(monkeypatch):
    seek = Prg.seek
    monkeypatch.setattr(Prg, "seek", lambda prg, stream: seek(prg, stream % 3))
    assert flaw(run_call("`multiply`").opened("bob")) == "a word occurs twice"


def test_lattice_messages_carry_fresh_noise_and_secrets(monkeypatch):
    """Without noise A s still looks uniform, so look at the difference itself."""
    honest, noises, spectra = lattice.PublicMatrix.mask, [], []

    class Silent:
        def words(self, *shape):
            return np.full(shape, 0x5555555555555555, np.uint64)  # as many heads as tails

    def watched(a, secrets, values, shift, prg):
        masked = honest(a, secrets, values, shift, prg)
        noises.extend((masked - honest(a, secrets, values, shift, Silent())).view(np.int64))
        spectra.extend(secrets.spectra)
        return masked

    monkeypatch.setattr(lattice.PublicMatrix, "mask", watched)
    run_matrix("LatticeSums")
    assert len({row.tobytes() for row in noises}) == len({row.tobytes() for row in spectra}) == 12
    assert 2.9 < np.std(noises) < 3.6
