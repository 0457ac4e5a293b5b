from dataclasses import replace

import numpy as np
import pytest

from mpc.errors import InputError
from tests.jobs import deal, models_of, predict, sample, train
from tests.taps import record
from xgb.learning.scoring import score
from xgb.sgb import routing


@pytest.fixture(scope="module")
def job():
    parts = deal(*sample(), counts=3)
    return models_of(train(parts, mode="plain", n_estimators=8, max_depth=4)), parts


def listen(models, parts, rounds):
    def play(party, data):
        score(party, models[party.name], data, rounds=rounds)
        return party.links.costs["scoring"].rounds

    return record(play, parts, dealer=False)


@pytest.mark.parametrize("rounds", [1, 8])
def test_one_round_after_agreeing_and_the_owners_hear_nothing(job, rounds, monkeypatch):
    monkeypatch.setattr(routing, "_BLOCK_BITS", 1)
    recording = listen(*job, rounds)
    assert recording.results == {"alice": 2, "bob": 1, "carol": 1}
    assert recording.heard("bob") == recording.heard("carol") == []


def test_blocks_change_nothing(job, monkeypatch):
    whole = predict(*job).margins
    monkeypatch.setattr(routing, "_BLOCK_BITS", 1)
    assert np.array_equal(predict(*job).margins, whole)


def test_an_owner_is_silent_on_rows_that_its_own_answers_turned_away():
    parts = deal(*sample(), counts=[0, 4])
    models = models_of(train(parts, mode="plain", n_estimators=1, max_depth=2))
    (message,) = listen(models, parts, 1).heard("alice")
    root, below_yes, below_no = message.reshape(3, -1)
    assert below_yes.any()
    assert below_no.any()
    assert not (below_yes & ~root).any()
    assert not (below_no & root).any()


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("yes", lambda x: x + 1),
        ("yes", lambda x: np.where(x == 1, 3, np.where(x == 3, 1, x))),
        ("yes", lambda x: x[:0]),
        ("owner", lambda x: np.where(x > 0, 3, x)),
        ("question", lambda x: np.where(x >= 0, 14, x)),
        ("question", lambda x: x.astype(float)),
        ("leaf", lambda x: x + 2**40),
        ("leaf", lambda x: x[None]),
        ("gain", lambda x: None),
    ],
)
def test_damaged_trees_are_refused(job, key, damage):
    models, parts = job
    first, *rest = models["alice"].rounds
    damaged = replace(models["alice"], rounds=(first | {key: damage(first[key])}, *rest))
    with pytest.raises(InputError, match="trees are damaged"):
        predict(models | {"alice": damaged}, parts)
