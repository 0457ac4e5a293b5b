"""Nothing that a process receives depends on the secrets, and these tests notice when a mask is taken away."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import protocols
from mpc import Z64, Z128, ring
from mpc.dealer import correlations, streams
from mpc.dealer.server import Dealer
from mpc.dealer.supply import Supply
from mpc.links import DEALER
from mpc.ot import extension
from mpc.ot.transfers import Transfers
from mpc.prg import Prg
from protocols.choices import inject
from protocols.functions import sigmoid_and_slope
from protocols.lattice import polynomials
from protocols.matrices.bucket_sums import DenseSums
from protocols.products import reusable
from protocols.truncation import square
from tests.protocols.catalogue import CALLS, ELEMENTS, fixed_matrix, operands, selectors, tiled
from tests.sharing import NAMES, OT, cast
from tests.taps import Zeros, assert_uniform, flaw, record

MATRICES = [
    *((kind, setup) for kind in ("DenseSums", "LatticeSums", "FixedBits") for setup in (2, 3)),
    *((kind, OT) for kind in ("LatticeSums", "FixedBits", "LatticeBits", "multiplex")),
]
HIDING = [name for name in CALLS if not name.startswith(("`input`", "`reveal`"))]


def secrets(zero, *shape):
    return np.random.default_rng(0).integers(0, 1 if zero else 40, shape)


def run_call(name, parties=2, ring=Z64, zero=True):
    def play(party, _):
        for _ in range(2):  # a mask that is used again then shows
            CALLS[name](party, *operands(party, ring, secrets(zero, 2, ELEMENTS)))

    return record(play, **cast(parties))


def run_matrix(kind, parties=2, ring=Z64, zero=True):
    def play(party, _):
        block = selectors(secrets(zero, 300) + 40 * zero)
        use = fixed_matrix(kind, party, block, party.public(secrets(zero, 3, 300), ring))
        use()
        use()

    return record(play, **cast(parties))


def assert_oblivious(run):
    zeros, others = run(zero=True), run(zero=False)
    assert zeros.sizes() == others.sizes()
    if DEALER in zeros.taps:
        assert zeros.orders() == others.orders()
        assert {peer for peer, _ in zeros.sizes()[DEALER]} == {"alice"}
    for name in zeros.results:
        assert_uniform(zeros.heard(name))
    assert flaw(zeros.opened("bob") + others.opened("bob")) is None


@pytest.mark.parametrize("name", HIDING)
@pytest.mark.parametrize(("parties", "ring"), [(2, Z64), (3, ring(72)), (OT, Z64)])
def test_a_protocol_shows_nothing(name, parties, ring):
    assert_oblivious(partial(run_call, name, parties, ring))


@pytest.mark.parametrize(("kind", "setup"), MATRICES)
@pytest.mark.parametrize("ring", [Z64, ring(21)])
def test_a_fixed_matrix_shows_nothing(kind, setup, ring):
    assert_oblivious(partial(run_matrix, kind, setup, ring))


def by_stretches(party, x, bits):
    block, kept = selectors(np.zeros(len(x))), []
    sums = DenseSums(party, (64, 64), [block], ring(40), (1, 1), stretch=16)
    sums(1, [lambda: x[None]], lambda _, opened: kept.append(opened))
    sums(1, [lambda: inject(party, bits[None], kept[0])])


@pytest.mark.parametrize(
    "call",
    [
        by_stretches,
        lambda party, x, bits: square(party, x, ring(150)),
        lambda party, x, bits: sigmoid_and_slope(party, x, ring(38)),
        lambda party, x, bits: protocols.from_bits(party, tiled(tiled(bits, 80), 27), ring(32)),
    ],
)
def test_what_only_training_calls_shows_nothing(call):
    def run(zero):
        def play(party, _):
            for _ in range(2):
                call(party, *operands(party, Z64, secrets(zero, 2, ELEMENTS))[::2])

        return record(play, **cast(2))

    assert_oblivious(run)


@pytest.mark.parametrize("ring", [Z64, Z128, ring(40)])
def test_the_padding_of_a_single_value_is_masked_too(ring):
    def play(party, _):
        for _ in range(20):
            protocols.absolute(party, party.public(0, ring))

    opened = record(play, dict.fromkeys(NAMES[:4])).opened("dave")
    for size in {8, ring.bits // 8}:
        assert_uniform([np.concatenate([part for part in opened if part.shape[1] == size])])


def test_the_dealer_hears_only_kinds_rings_shapes_and_streams():
    mask = {"mask": [{"ring": 64}, [ELEMENTS]]}
    first, second, last = run_call("`multiply`", zero=False).orders()
    assert [request for request, _ in first] == [0, 0, ["product", "elementwise", mask, mask, [ELEMENTS]]]
    assert [request for request, _ in second] == [0, 0, 1]
    assert [len(stream) for _, streams in first + second for stream in streams] == [32] * 4
    assert last == []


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


def unmask(monkeypatch, kind):
    """Have the dealer and the parties take zeros for masks, or for the uniform arrays of a kind of correlation."""
    if kind == "mask":
        monkeypatch.setattr(Supply, "prg", lambda *_: Zeros())
        monkeypatch.setattr(Dealer, "share_of", lambda _, mask, index, shape, *rest: mask.type.ring.zeros(shape))
        return
    dealt = correlations.KINDS[kind]

    def crooked(source, *arguments):
        return dealt(Unmasked(source), *arguments)

    crooked.__name__ = kind
    monkeypatch.setitem(correlations.KINDS, kind, crooked)
    monkeypatch.setattr(correlations, kind, crooked)


class Unmasked:
    def __init__(self, source):
        self.derived, self._private = source.derived, source.private

    def random(self, ring, shape):
        return ring.zeros(shape)

    def private(self, ring, shapes):
        return {index: np.zeros_like(part) for index, part in self._private(ring, shapes).items()}


def assert_noticed(run):
    with pytest.raises(AssertionError, match=r"biased|frequent|twice"):
        assert_oblivious(run)


@pytest.mark.parametrize(
    ("kind", "run"),
    [
        ("mask", partial(run_call, "`multiply`")),
        ("mask", partial(run_call, "`select`")),
        ("mask", partial(run_matrix, "DenseSums")),
        ("mask", partial(run_matrix, "FixedBits")),
        ("monomials", partial(run_call, "`is_negative`")),
        ("monomials", partial(run_call, "`sigmoid`")),
        ("bit_matrix_product", partial(run_matrix, "FixedBits")),
    ],
)
def test_a_missing_mask_is_noticed(monkeypatch, kind, run):
    unmask(monkeypatch, kind)
    assert_noticed(run)


def test_a_missing_mask_shows_in_what_is_opened_and_not_in_any_one_message(monkeypatch):
    unmask(monkeypatch, "mask")
    recording = record(
        lambda party, _: reusable(party, party.input("alice", np.zeros(500, int), (500,))), **cast(2)
    )
    assert flaw(recording.heard("bob")) is None
    assert "biased" in flaw(recording.opened("bob"))


def test_a_mask_that_is_used_twice_is_noticed(monkeypatch):
    monkeypatch.setattr(streams.Chain, "advance", lambda *_: bytes(16))
    assert flaw(run_call("`multiply`").opened("bob")) == "a word occurs twice"


BY_TRANSFER = [
    *(partial(run_call, name, OT) for name in ("`multiply`", "`multiply`, of bits", "`select`", "`sigmoid`")),
    partial(run_matrix, "FixedBits", OT),
]


@pytest.mark.parametrize("run", BY_TRANSFER)
@pytest.mark.parametrize("fault", ["pads", "choices", "reuse"])
def test_a_pad_that_is_missing_or_used_twice_is_noticed(monkeypatch, run, fault):
    honest, drawn = Transfers.pads, {}

    def pads(transfers, *size):
        fresh = honest(transfers, *size)
        if fault == "reuse":
            return drawn.setdefault((transfers, size), fresh)
        return replace(fresh, one=fresh.zero) if fault == "pads" else replace(fresh, choices=0 * fresh.choices)

    monkeypatch.setattr(Transfers, "pads", pads)
    assert_noticed(run)


def test_what_makes_the_transfers_is_uniform_too():
    def play(party, _):
        party.transfers(*party.others).pads(1 << 19, 1)
        return party.links.costs[extension.PHASE].rounds

    recording = record(play, **cast(OT))
    assert recording.results == {"alice": 6, "bob": 6}
    for name in recording.results:
        assert_uniform(recording.heard(name))


LATTICES = [
    partial(run_matrix, *each)
    for each in [("LatticeSums", 2), ("LatticeSums", OT), ("LatticeBits", OT), ("multiplex", OT)]
]


@pytest.mark.parametrize("run", LATTICES)
@pytest.mark.parametrize("of_hint", [True, False])
@pytest.mark.parametrize("fault", ["removed", "reused"])
def test_a_hints_padding_or_a_secret_that_is_missing_or_used_twice_is_noticed(monkeypatch, run, of_hint, fault):
    """The noise is small, so a sample without its secret shows, as does the difference of two with the same."""
    honest, fixed = polynomials.ternary, polynomials.ternary(1)

    def ternary(count):
        if (count not in (1, 3)) != of_hint:  # the tests' matrices meet so many vectors at a time
            return honest(count)
        return np.repeat(fixed * (fault == "reused"), count, 0)

    monkeypatch.setattr(polynomials, "ternary", ternary)
    monkeypatch.setattr(polynomials, "Prg", lambda seed=None: Prg(seed) if seed else Even())
    assert_noticed(run)


class Even:
    """Words with as many heads as tails wherever they are read as noise, and uniform in their top bits."""

    def words(self, *shape):
        half = Prg().words(*shape) >> np.uint64(43)
        return (half << np.uint64(43)) | ((~half & np.uint64((1 << 21) - 1)) << np.uint64(22))


@pytest.mark.parametrize("run", LATTICES)
def test_without_noise_alone_the_samples_still_pass(monkeypatch, run):
    """So that the test above fails for the secrets. The next one looks at the noise."""
    monkeypatch.setattr(polynomials, "Prg", lambda seed=None: Prg(seed) if seed else Even())
    assert_oblivious(run)


@pytest.mark.parametrize("run", LATTICES[:3])
def test_hints_and_samples_carry_fresh_noise(monkeypatch, run):
    monkeypatch.setattr(polynomials, "ternary", lambda count: np.zeros((count, 4096), np.int64))
    modulus = ring(64 if run.args[0] == "LatticeSums" else 17)
    large = [message for message in run().heard("bob") if len(message) % modulus.packed_size(4096) == 0]
    decoded = [modulus.decode(modulus.unpack(each, (8 * len(each) // modulus.bits,))) for each in large]
    noises = np.concatenate([each.reshape(-1, 4096) for each in decoded if each.size and np.abs(each).max() <= 21])
    assert len({row.tobytes() for row in noises}) == len(noises) >= 32
    assert 3.1 < noises.std() < 3.4
