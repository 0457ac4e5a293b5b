import numpy as np
import pytest

from mpc.errors import InputError
from mpc.links import Links
from mpc.party import Party
from mpc.simulation import simulate_in_threads
from tests.tasks import parts, predict, tables, train
from xgb.disclosures import AUC, HOLDER, MODEL, SCORES
from xgb.gate import Gate, in_the_clear

DATA = {name: own | {"id": np.arange(120)} for name, own in tables().items()}
IDS = "Matching ids showed every party how many ids the others have, and which ids all have."


def bobs_gate():
    party = Party.alone("alice")
    party.names, events = ("alice", "bob"), []
    party.report = events.append
    return Gate(party, {SCORES: ("bob",), AUC: (HOLDER,)}, "alice"), events


@pytest.mark.parametrize("asked", [(SCORES, "alice"), (SCORES, "bob", "alice"), (MODEL,), (AUC, "bob")])
def test_what_has_no_consent_is_refused_and_not_recorded(asked):
    gate, events = bobs_gate()
    with pytest.raises(InputError, match="no consent"):
        gate.open(*asked)
    assert (gate.record, events) == ({}, [])


def test_a_disclosure_is_reported_once_and_reaches_only_its_recipients():
    gate, events = bobs_gate()
    opening, party = gate.open(SCORES), Party.alone("alice")
    gate.open(SCORES, "bob")
    assert events == [("disclosed", SCORES, ("bob",), "The scores were opened to bob.")]
    for misuse in lambda: opening.reveal(party, party.public([1])), lambda: opening.send(party, "carol", 1):
        with pytest.raises(RuntimeError, match="is not for"):
            misuse()


def test_a_share_among_several_is_never_taken_for_a_clear_value():
    with pytest.raises(RuntimeError, match="alone"):
        simulate_in_threads(lambda party, _: in_the_clear(party, party.public([1])), DATA)


def test_an_error_after_a_disclosure_carries_the_record():
    with pytest.raises(InputError, match="needs validation rows") as caught:
        train(DATA, ("id",), parameters={"early_stopping_rounds": 1})
    assert caught.value.disclosures == (IDS,)
    assert IDS in caught.value.__notes__[-1]


def test_the_scores_are_on_record_before_any_party_can_have_them():
    class Dying(Links):
        def send(self, peer, *message):
            if opening:
                raise InputError("cut off")
            super().send(peer, *message)

    model, opening, reveal = parts(train(tables())), [], Party.reveal
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Party, "reveal", lambda *given: opening.append(True) or reveal(*given))
        with pytest.raises(InputError, match="cut off") as caught:
            predict(model, tables(), links=Dying)
    assert caught.value.disclosures == ("The scores were opened to alice.",)


@pytest.mark.parametrize(
    ("mode", "parties", "expected"),
    [
        ("ss", 3, ["Early stopping"]),
        ("sgb", 2, ["Mode sgb", "The training rows' scores", "Early stopping"]),
        ("sgb", 3, ["Mode sgb", "The training rows' scores", "Early stopping", "Only alice, bob held"]),
        ("plain", 2, ["Mode plain", "The training rows' scores", "Early stopping", "Only alice held"]),
    ],
)
def test_every_party_records_what_its_mode_discloses(mode, parties, expected):
    data = tables() | {"carol": {"noise": np.arange(120) % 7}} if parties == 3 else tables()
    start = parts(train(data, parameters={"mode": mode, "n_estimators": 1}))
    stopping = {"validation_fraction": 0.2, "early_stopping_rounds": 2}
    for outcome in train(data, parameters=stopping, start=start).values():
        assert len(outcome.disclosures) == len(expected)
        assert all(map(str.startswith, outcome.disclosures, expected, strict=False))
