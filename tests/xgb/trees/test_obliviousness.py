"""In `ss`, all that anyone sees of training and scoring follows from the public shape, or is uniform."""

from dataclasses import replace

import numpy as np
import pytest

from mpc.dealer.server import Dealer
from mpc.dealer.supply import Supply
from mpc.ot.transfers import Transfers
from mpc.party import Party
from protocols.lattice.fourier import DEGREE
from tests.jobs import POISSON, SOFTMAX, SQUARED_ERROR, TWEEDIE, boost, deal, sample, score, shown
from tests.taps import Zeros, assert_alike, flaw, record
from xgb.parameters import Parameters
from xgb.trees.ss import sharding

STOPPING = {"validation_fraction": 0.25, "early_stopping_rounds": 5}
JOBS = {
    "logistic": {},
    "three parties": {"parties": 3, "scale_pos_weight": 2, "reg_alpha": 1, "gamma": 1, "to": "carol"},
    "regression": {"objective": SQUARED_ERROR, "early_stopping_tolerance": 0.1, "to": "bob"} | STOPPING,
    "constraints": {"objective": SQUARED_ERROR, "monotone": True, "weighted": True, "continued": True},
    "classes": {"objective": SOFTMAX, "max_delta_step": 1, "consent": shown("alice", "bob")},
    "forest": {"objective": POISSON, "num_parallel_tree": 2, "subsample": 0.5, "colsample_bytree": 0.5},
    "exposure": {"objective": TWEEDIE, "weighted": True, "offset": True} | STOPPING,
    "auc": {"consent": shown("alice", "bob", auc=True)} | STOPPING,
}


def listen(
    empty, *, rows=128, parties=2, weighted=False, offset=False, continued=False, consent=None, to=None, **options
):
    """Train and score. With `empty`, no question exists, and as many secrets as can be are zero."""
    dealer = options.pop("dealer", True)
    parameters = Parameters(**{"n_estimators": 2, "max_depth": 2} | options)
    x, y = sample(parameters.objective, rows, blanks=0.1)
    weights, margins = np.random.default_rng(0).uniform(0, 2, (2, rows))
    if empty:
        x, weights, margins = np.zeros_like(x), np.ones(rows), np.zeros(rows)
        y = np.zeros(rows)
        y[:8] = {SQUARED_ERROR: 0, SOFTMAX: 2}.get(parameters.objective, 1)
    extras = {"weights": weights if weighted else None, "base_margin": margins if offset else None}

    def run(party, data):
        constraints = dict.fromkeys(data.columns, 1) if parameters.monotone and not empty else {}
        model = boost(party, parameters, data, constraints=constraints, consent=consent).model
        if continued:
            model = boost(party, parameters, data, start=model).model
        score(party, model, data, to, rounds=1)

    return record(run, deal(x, y, parameters.objective, counts=parties, **extras), dealer=dealer)


def leaks(recording):
    seen = [view(name) for name in recording.results for view in (recording.heard, recording.opened)]
    return [problem for messages in seen if (problem := flaw(messages))]


def assert_oblivious(job):
    # Metrics that were asked for are passed on in the clear, as up to three numbers.
    assert_alike(listen(False, **job), listen(True, **job), 24 * ("consent" in job))


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_two_data_sets_of_one_shape_look_alike(job):
    assert_oblivious(job)


@pytest.mark.parametrize("name", [name for name in JOBS if name != "three parties"])
def test_so_do_they_without_a_dealer(name):
    assert_oblivious(JOBS[name] | {"dealer": False, "rows": 32, "max_depth": 1 + (name == "logistic")})


def test_so_do_they_by_stretches_of_32_bits():
    assert_oblivious({"rows": 9000, "max_depth": 3})


@pytest.mark.parametrize("name", ["logistic", "three parties", "constraints", "auc"])
def test_a_rehearsal_changes_nothing_that_anyone_hears_but_when(monkeypatch, name):
    near, rehearsals = listen(False, **JOBS[name]), []
    monkeypatch.setattr("mpc.dealer.supply._FAR_SECONDS", 0)
    monkeypatch.setattr(Supply, "rehearsal", lambda own, real=Supply.rehearsal: rehearsals.append(1) or real(own))
    far = listen(False, **JOBS[name])
    assert len(rehearsals) == 1 + (name == "constraints")
    assert far.orders() == near.orders()
    assert [len(each) for each in far.heard("bob")] == [len(each) for each in near.heard("bob")]
    assert flaw(far.opened("bob")) is None


def test_so_do_they_under_lattice_masks(monkeypatch):
    monkeypatch.setattr(sharding, "_DENSE_CELLS", 0)
    assert_oblivious({"rows": 2 * DEGREE + 1, "n_estimators": 1, "max_depth": 1})


@pytest.mark.parametrize(
    ("job", "disclosed"),
    [
        ({}, [("alice", 128)]),
        (STOPPING, [(None, 1), (None, 1), ("alice", 128)]),  # the second round's stop bit, and the best round
        (STOPPING | {"eval_metric": "auc"}, [(None, 1), (None, 1), ("alice", 128)]),
        ({"consent": shown(auc=True), "validation_fraction": 0.25}, [("alice", 1), ("alice", 1), ("alice", 128)]),
        ({"consent": shown("alice"), "to": "bob"}, [("alice", 1), ("alice", 1), ("bob", 128)]),
    ],
)
def test_only_what_was_asked_for_is_disclosed(job, disclosed, monkeypatch):
    reveal, seen = Party.reveal, []

    def noting(party, x, to=None):
        if party.leads:
            seen.append((to, x.size))
        return reveal(party, x, to)

    monkeypatch.setattr(Party, "reveal", noting)
    listen(False, **job)
    assert seen == disclosed


PHASES = ["gradients", "node vectors", "splits", "leaves", "routing", "margins", "scoring"]


@pytest.mark.parametrize("phase", ["setup", *PHASES])
def test_a_missing_mask_is_noticed(phase, monkeypatch):
    draw, redraw, zeroed = Supply.prg, Dealer.share_of, set()

    def prg(supply, mask):
        if supply._links.cost is supply._links.costs[phase]:
            zeroed.add(mask.stream)
        return Zeros() if mask.stream in zeroed else draw(supply, mask)

    def share_of(dealer, mask, *rest):
        drawn = redraw(dealer, mask, *rest)
        return np.zeros_like(drawn) if mask.stream in zeroed else drawn

    monkeypatch.setattr(Supply, "prg", prg)
    monkeypatch.setattr(Dealer, "share_of", share_of)
    assert leaks(listen(True))


# The pads of the node vectors hide fresh shares alone, which look uniform without them.
@pytest.mark.parametrize("phase", [phase for phase in PHASES if phase != "node vectors"])
def test_so_is_a_pad_that_is_used_twice(phase, monkeypatch):
    honest = Transfers.pads

    def pads(transfers, count, words):
        fresh, links = honest(transfers, count, words), transfers.rounds.links
        if links.cost is not links.costs[phase]:
            return fresh
        return replace(fresh, **{name: np.resize(x.reshape(-1)[:8], x.shape) for name, x in vars(fresh).items()})

    monkeypatch.setattr(Transfers, "pads", pads)
    assert leaks(listen(True, dealer=False, rows=64, n_estimators=1))
