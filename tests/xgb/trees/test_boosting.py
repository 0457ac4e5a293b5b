"""Training under secret sharing, against real XGBoost on data that is already binned."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_squared_error

from mpc.errors import InputError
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
    train,
)
from tests.rival import booster, distance, matrix
from xgb.data.values import Categories
from xgb.objectives import OBJECTIVES

WEIGHTS = np.random.default_rng(1).lognormal(1, 1, 300) * (np.arange(300) % 17 > 0)
MARGINS = np.random.default_rng(2).normal(0, 0.5, 300)
MONOTONE = {"monotone": True, "constraints": {"x0": 1, "x2": -1, "x3": 1}}


def assert_like_xgboost(x, y, objective=LOGISTIC, weights=None, base_margin=None, **parameters):
    parts = deal(x, y, objective, weights=weights, base_margin=base_margin)
    ours = fitted(parts, objective=objective, **parameters).predictions
    data = matrix(x, y, weights, base_margin)
    assert distance(ours, booster(data, objective=objective, **parameters).predict(data), objective, y) < 1e-3
    return ours


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_objectives_with_missing_values(objective, weights):
    assert_like_xgboost(*sample(objective, blanks=0.1), objective, weights)


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        (LOGISTIC, {"gamma": 4}),
        (LOGISTIC, {"min_child_weight": 8}),
        (LOGISTIC, {"reg_lambda": 0, "min_child_weight": 0}),
        (LOGISTIC, {"reg_alpha": 3}),
        (LOGISTIC, {"max_delta_step": 0.6}),
        (LOGISTIC, {"max_delta_step": 0.8, "reg_alpha": 2}),
        (LOGISTIC, {"base_score": 0.5, "min_child_weight": 1e9}),
        (LOGISTIC, {"scale_pos_weight": 3}),
        (LOGISTIC, {"scale_pos_weight": 0.4, "weights": WEIGHTS}),
        (LOGISTIC, {"base_margin": MARGINS}),
        (LOGISTIC, {"base_score": 0.1}),
        (LOGISTIC, {"num_parallel_tree": 3}),
        (LOGISTIC, {"max_depth": 1, "learning_rate": 1}),
        (LOGISTIC, MONOTONE),
        (SQUARED_ERROR, {"gamma": 60, "reg_alpha": 20, "reg_lambda": 9, "min_child_weight": 20}),
        (SQUARED_ERROR, {"gamma": 200, "reg_alpha": 50, "min_child_weight": 60, "weights": WEIGHTS}),
        (SQUARED_ERROR, {"max_delta_step": 2, "base_score": 7}),
        (SQUARED_ERROR, {"base_margin": MARGINS * 8}),
        (SQUARED_ERROR, MONOTONE | {"max_delta_step": 3}),
        (SQUARED_ERROR, MONOTONE | {"reg_alpha": 30}),
        (SOFTMAX, {"base_score": 0.5, "num_parallel_tree": 2, "gamma": 2}),
        (SOFTMAX, MONOTONE),
        (POISSON, {"base_margin": MARGINS, "gamma": 2}),
        (POISSON, {"max_delta_step": 0.2, "base_score": 5}),
        (POISSON, {"max_delta_step": 0, "min_child_weight": 50}),
        (TWEEDIE, {"tweedie_variance_power": 1.9, "base_margin": MARGINS + 3}),
        (TWEEDIE, {"tweedie_variance_power": 1.1, "gamma": 40, "reg_lambda": 100}),
        (TWEEDIE, {"tweedie_variance_power": 1, "weights": WEIGHTS}),
    ],
    ids=lambda each: each if isinstance(each, str) else "+".join(each),
)
def test_options(objective, options):
    assert_like_xgboost(*sample(objective), objective, **options)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("shift", [4, -4])
def test_a_constrained_column_whose_blanks_matter(sign, shift):
    x, y = sample(SQUARED_ERROR, blanks=0.2)
    y += shift * np.isnan(x[:, 3])
    assert_like_xgboost(x, y, SQUARED_ERROR, monotone=True, constraints={"x3": sign})


def test_constraints_hold_on_rows_that_were_never_seen():
    x, y = sample(blanks=0.1)
    models = models_of(train(deal(x, y), max_depth=4, **MONOTONE))
    for column, sign in MONOTONE["constraints"].items():
        grid = np.repeat(sample(rows=40, seed=5, blanks=0.1)[0], 8, axis=0)
        grid[:, int(column[1])] = np.tile(np.arange(8), 40)
        assert (sign * np.diff(predict(models, deal(grid)).margins.reshape(40, 8))).min() >= 0


@pytest.mark.parametrize(("rows", "splits"), [(8, True), (7, False)])
def test_a_child_may_weigh_exactly_min_child_weight(rows, splits):
    x = (np.arange(40) < rows).astype(float)[:, None].repeat(2, 1)
    ours = assert_like_xgboost(x, x[:, 0], n_estimators=1, base_score=0.5, min_child_weight=2)
    assert (ours[0] != ours[-1]) == splits


def test_categories_are_split_one_against_the_rest():
    x, y = sample()
    columns = {f"x{j}": Categories(x[:, j].astype(np.int32), tuple("abcdefgh")) for j in range(4)}
    data = matrix(x, y, feature_types=["c"] * 4, enable_categorical=True)
    assert distance(fitted(deal(columns, y)).predictions, booster(data, max_cat_to_onehot=99).predict(data)) < 1e-3


def test_a_blank_category_is_one_more_category():
    x, y = sample()
    columns = {f"x{j}": Categories((x[:, j].astype(np.int32) + 1) % 8 - 1, tuple("abcdefg")) for j in range(4)}
    data = matrix(np.eye(8)[x.astype(int)].reshape(len(x), -1), y)
    assert distance(fitted(deal(columns, y)).predictions, booster(data).predict(data)) < 1e-3


@pytest.mark.parametrize("objective", [LOGISTIC, SQUARED_ERROR, POISSON])
def test_continued_training_on_new_rows(objective):
    (x, y), (x2, y2) = sample(objective), sample(objective, rows=200, seed=1)
    first = models_of(train(deal(x, y, objective), objective=objective, n_estimators=2))
    parts, data = deal(x2, y2, objective), matrix(x2, y2)
    ours = fitted(parts, objective=objective, start=first, n_estimators=2, learning_rate=0.5).predictions
    begun = booster(matrix(x, y), objective=objective, n_estimators=2)
    theirs = booster(data, objective=objective, n_estimators=2, learning_rate=0.5, training={"xgb_model": begun})
    assert distance(ours, theirs.predict(data), objective, y) < 1e-3


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        (LOGISTIC, {"subsample": 0.6, "n_estimators": 16}),
        (SQUARED_ERROR, {"colsample_bytree": 0.5, "subsample": 0.7, "num_parallel_tree": 4, "n_estimators": 20}),
    ],
)
def test_sampling_predicts_new_rows_as_well_as_xgboost(objective, options):
    x, y = sample(objective, rows=5000, features=8, levels=4)
    if objective == SQUARED_ERROR:
        y += np.random.default_rng(3).normal(0, 2, len(y))
    loss = log_loss if objective == LOGISTIC else lambda *pair: mean_squared_error(*pair) ** 0.5
    # Each party draws from its own columns, so only one that has them all draws as XGBoost does.
    parts, new = deal(x[:2000], y[:2000], objective, counts=(0, 8)), deal(x[2000:], counts=(0, 8))
    models = [models_of(train(parts, objective=objective, random_state=k, **options)) for k in range(5)]
    ours = np.mean([loss(y[2000:], predict(each, new).predictions) for each in models])
    rivals = [booster(matrix(x[:2000], y[:2000]), objective=objective, seed=k, **options) for k in range(5)]
    theirs = np.mean([loss(y[2000:], each.predict(matrix(x[2000:]))) for each in rivals])
    assert ours == pytest.approx(theirs, rel=0.02)


PARTS = deal(*sample(rows=40))
NO_LABEL = deal(sample(rows=40)[0])


@pytest.mark.parametrize(
    ("parts", "options", "cause"),
    [
        (NO_LABEL, {}, "exactly one party must hold the label, but none"),
        (PARTS | {"bob": PARTS["alice"]}, {}, "but alice and bob do"),
        (PARTS | {"bob": PARTS["bob"].take(np.arange(9))}, {}, "differ in the number of rows"),
        (deal(*sample(rows=40), counts=(0, 0)), {}, "no party has a feature column"),
        (deal(*sample(rows=40), weights=np.zeros(40)), {}, "weights of the rows in use are all zero"),
        (deal(*sample(rows=40), weights=np.full(40, 1e-300)), {}, "range of float32"),
        (deal(*sample(rows=40), weights=sample(rows=40)[1]), {}, "all have the same label"),
        (deal(*sample(rows=40), base_margin=np.full(40, 200.0)), {}, "too far out"),
        (deal(*sample(rows=40), base_margin=np.zeros(40)), {"base_score": 0.3}, "give one of the two"),
        (PARTS, {"reg_lambda": 1e30}, "reg_lambda is too large"),
        (PARTS, {"objective": POISSON, "max_delta_step": 50}, "smaller max_delta_step"),
        (PARTS, {"constraints": {"x0": 1}}, "needs the parameter monotone"),
        (PARTS, {"constraints": {"x0": 2}, "monotone": True}, "must be 1, -1 or 0"),
        (PARTS, {"early_stopping_rounds": 2}, "needs validation rows"),
        (PARTS, {"validation_fraction": 0.001}, "leaves a side empty"),
        (PARTS, {"validation_fraction": 0.2, "validation": PARTS}, "choose one"),
        (PARTS, {"validation": {k: v.take(np.arange(0)) for k, v in PARTS.items()}}, "no validation rows"),
    ],
)
def test_refusals(parts, options, cause):
    with pytest.raises(InputError, match=cause):
        train(parts, **options)


def test_a_saved_model_must_fit_the_job():
    x, y = sample(SOFTMAX, rows=40)
    job = {"objective": SOFTMAX, "n_estimators": 1, "max_depth": 1}
    parts = deal(x, y, SOFTMAX)
    one = models_of(train(parts, **job))
    for given, options, cause in [
        (parts, {"start": one, "max_depth": 2}, "has max_depth=1"),
        (parts, {"start": one, "resume": True, "gamma": 1}, "other parameters"),
    ]:
        with pytest.raises(InputError, match=cause):
            train(given, **job | options)
