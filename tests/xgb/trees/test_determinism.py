"""The same data and parameters give the same bits, however the work is arranged."""

from functools import cache

import numpy as np
import pytest

from protocols.lattice.fourier import DEGREE
from tests.jobs import (
    LOGISTIC,
    POISSON,
    SOFTMAX,
    SQUARED_ERROR,
    TWEEDIE,
    deal,
    fitted,
    models_of,
    predict,
    sample,
    shown,
    train,
)
from xgb.trees.ss import grower, routing, sharding

OPTIONS = {
    LOGISTIC: {},
    SQUARED_ERROR: {"subsample": 0.8, "monotone": True, "constraints": {"x0": 1, "x3": -1}},
    SOFTMAX: {"gamma": 1},
    POISSON: {"num_parallel_tree": 2, "subsample": 0.7},
    TWEEDIE: {"reg_alpha": 2},
}


def job(objective, rows=200, **cast):
    x, y = sample(objective, rows, blanks=0.1)
    x[:, 2] = x[:, 0]  # so that splits tie across parties
    weights = np.random.default_rng(0).uniform(0, 3, rows) if objective in (POISSON, SOFTMAX) else None
    options = {"objective": objective, "n_estimators": 2, "max_depth": 2} | OPTIONS[objective]
    return deal(x, y, objective, weights=weights, **cast), options


def margins(objective, mode="ss", dealers=(True, True), **cast):
    """Of new rows, on which tied splits differ."""
    parts, options = job(objective, **cast)
    models = models_of(train(parts, mode=mode, dealer=dealers[0], **options))
    return predict(models, deal(sample(seed=1)[0], **cast), dealer=dealers[1]).margins


reference = cache(margins)


@pytest.mark.parametrize("objective", OPTIONS)
def test_plain_agrees(objective):
    assert len(np.unique(reference(objective))) > 4
    assert np.array_equal(margins(objective, "plain"), reference(objective))


@pytest.mark.parametrize("objective", [LOGISTIC, SOFTMAX, TWEEDIE])
def test_a_rehearsal_changes_no_result(monkeypatch, objective):
    expected = reference(objective)
    monkeypatch.setattr("mpc.dealer.supply._FAR_SECONDS", 0)
    assert np.array_equal(margins(objective), expected)


@pytest.mark.parametrize(
    ("objective", "parties", "options"), [(LOGISTIC, 2, {}), (LOGISTIC, 3, {"subsample": 0.5}), (SOFTMAX, 2, {})]
)
def test_sums_by_stretches_agree_with_plain_ones(objective, parties, options):
    parts = deal(*sample(objective, 17_000), objective, counts=parties)
    options = options | {"objective": objective, "n_estimators": 2, "max_depth": 4}
    shared, plain = (models_of(train(parts, mode=mode, **options)) for mode in ("ss", "plain"))
    assert sharding.Sharding.of(shared["alice"].shape, 0, True).stretch
    assert np.array_equal(predict(shared, parts).margins, predict(plain, parts).margins)


@pytest.mark.parametrize("objective", OPTIONS)
@pytest.mark.parametrize("dealers", [(False, False), (False, True), (True, False)])
def test_both_back_ends_agree_and_use_each_others_models(objective, dealers):
    assert np.array_equal(margins(objective, dealers=dealers), reference(objective))


@pytest.mark.parametrize(("counts", "holder"), [((0, 4), "alice"), ((4, 0), "alice"), ((1, 3), "bob")])
def test_any_cast_agrees_without_a_dealer(counts, holder):
    parts, options = job(LOGISTIC, DEGREE + 500, counts=counts, holder=holder)
    expected = fitted(parts, mode="plain", **options).margins
    assert np.array_equal(fitted(parts, dealer=False, **options).margins, expected)


@pytest.mark.parametrize(
    ("objective", "counts", "holder"),
    [
        (LOGISTIC, 2, "alice"),
        (LOGISTIC, (3, 1), "bob"),
        (LOGISTIC, 3, "bob"),
        (LOGISTIC, 4, "dave"),
        (SQUARED_ERROR, (1, 3, 0), "carol"),
        (SOFTMAX, (0, 4), "bob"),
        (POISSON, 4, "carol"),
        (TWEEDIE, 3, "alice"),
    ],
)
def test_any_cast_agrees(objective, counts, holder):
    assert np.array_equal(margins(objective, counts=counts, holder=holder), reference(objective))


@pytest.mark.parametrize(("objective", "counts"), [(LOGISTIC, 3), (SQUARED_ERROR, 2), (POISSON, (0, 4))])
def test_any_layout_agrees(objective, counts, monkeypatch):
    parts, options = job(objective, 2 * DEGREE + 99, counts=counts)
    expected = fitted(parts, mode="plain", **options).margins
    monkeypatch.setattr(sharding.block_rows, "__defaults__", (1, DEGREE))
    monkeypatch.setattr(routing, "_PATH_BITS", 1)
    monkeypatch.setattr(grower, "CANDIDATES", 1)
    monkeypatch.setattr(sharding, "_SHARD_ROWS", 2 * DEGREE)
    for lattice in False, True:
        monkeypatch.setattr(sharding, "_DENSE_CELLS", 0 if lattice else 1 << 60)
        models = models_of(train(parts, **options))
        used = sharding.Sharding.of(models["alice"].shape, 0, True)
        assert (used.noise_bits is not None, len(used.shards), used.block_rows) == (lattice, 2, DEGREE)
        assert np.array_equal(predict(models, parts).margins, expected)


@pytest.mark.parametrize(
    "more",
    [
        {"n_estimators": 3, "subsample": 0.7, "colsample_bytree": 0.5},
        {"n_estimators": 30, "learning_rate": 1, "validation_fraction": 0.3, "early_stopping_rounds": 2},
    ],
    ids=["sampling", "early stopping"],
)
def test_a_resume_from_any_round_agrees(more):
    parts, options = job(LOGISTIC)
    options |= more | {"consent": shown("alice", "bob")}
    saved = {}
    whole = train(
        parts, on_iteration=lambda m, _: saved.setdefault(len(m.iterations), {}).update({m.party: m}), **options
    )
    expected = predict(models_of(whole), parts).margins
    assert 3 <= len(saved) < 30
    for done, start in saved.items():
        runs = train(parts, start=start, resume=True, **options)
        assert runs["bob"].history == whole["bob"].history[done:]
        assert np.array_equal(predict(models_of(runs), parts).margins, expected)


def test_training_in_two_sittings_agrees():
    parts, options = job(POISSON)
    options["n_estimators"] = 1
    continued = models_of(train(parts, start=models_of(train(parts, **options)), **options))
    assert np.array_equal(predict(continued, deal(sample(seed=1)[0])).margins, reference(POISSON))
