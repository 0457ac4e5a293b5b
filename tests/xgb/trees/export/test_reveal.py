import json

import numpy as np
import pandas as pd
import pytest
import xgboost

from mpc.errors import PeerError
from mpc.links import Links
from mpc.simulation import simulate_in_threads
from tests.jobs import (
    LOGISTIC,
    POISSON,
    SOFTMAX,
    SQUARED_ERROR,
    deal,
    models_of,
    predict,
    reveal,
    sample,
    train,
)
from tests.taps import keeping
from xgb.data.values import Categories
from xgb.objectives import OBJECTIVES

MODES = ["ss", "plain"]  # sgb leaves the same rounds as plain


def revealed(models, to="bob", links=Links):
    dealer = models[to].shape.parameters.mode == "ss"
    results = simulate_in_threads(
        lambda party, model: reveal(party, model, to), models, dealer=dealer, links=links
    )
    document = results.pop(to)
    assert set(results.values()) == {None}
    return json.dumps(document, ensure_ascii=False, allow_nan=False).encode()


def loaded(models, to="bob"):
    return xgboost.Booster(model_file=bytearray(revealed(models, to)))


def matrix(x, **options):
    return xgboost.DMatrix(x, feature_names=[f"x{j}" for j in range(x.shape[1])], **options)


def columns_of(frame):
    return {
        name: Categories(column.cat.codes.to_numpy(), tuple(map(str, column.cat.categories)))
        if column.dtype == "category"
        else column.to_numpy()
        for name, column in frame.items()
    }


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_xgboost_gives_our_predictions_and_explains_them(objective, mode):
    x, y = sample(objective, blanks=0.1)
    models = models_of(train(deal(x / 7, y, objective), objective=objective, mode=mode, n_estimators=2))
    new = sample(objective, seed=1, blanks=0.2)[0] / 7
    booster, ours = loaded(models), predict(models, deal(new))
    np.testing.assert_allclose(booster.predict(matrix(new)), ours.predictions, rtol=1e-5)
    explained = booster.predict(matrix(new), pred_contribs=True).sum(-1)
    np.testing.assert_allclose(explained.reshape(ours.margins.shape), ours.margins, atol=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_the_trees_are_those_that_xgboost_grows(mode):
    x, y = sample(SQUARED_ERROR)
    y, weights = y * 1000, np.linspace(5, 90, len(y))
    options = {"objective": SQUARED_ERROR, "max_depth": 3, "gamma": 2e9}
    ours = loaded(models_of(train(deal(x, y, SQUARED_ERROR, weights=weights), mode=mode, **options)))
    theirs = xgboost.train(options, matrix(x, label=y, weight=weights), 3)
    a, b = ours.trees_to_dataframe(), theirs.trees_to_dataframe()
    assert 9 < len(a) < 45  # some nodes did not split, and were pruned
    assert a["Feature"].tolist() == b["Feature"].tolist()
    figures = [each[["Split", "Gain", "Cover"]].to_numpy(float, na_value=np.nan) for each in (a, b)]
    np.testing.assert_allclose(*figures, rtol=1e-3)
    contributions = [each.predict(matrix(x), pred_contribs=True) for each in (ours, theirs)]
    np.testing.assert_allclose(*contributions, atol=0.05)


@pytest.mark.parametrize(
    ("mode", "objective", "layout", "options"),
    [
        ("ss", SOFTMAX, {"counts": 3, "holder": "carol"}, {"num_parallel_tree": 2, "subsample": 0.6}),
        ("ss", LOGISTIC, {"counts": [0, 4]}, {"base_score": 0.2, "max_depth": 1}),
        ("ss", POISSON, {"base_margin": np.linspace(-1, 1, 300)}, {}),
        ("ss", SQUARED_ERROR, {}, {"gamma": 1e9}),
        ("plain", SQUARED_ERROR, {}, {"gamma": 1e9}),
        ("plain", SOFTMAX, {"counts": 4, "holder": "carol"}, {"num_parallel_tree": 2, "subsample": 0.6}),
        ("plain", LOGISTIC, {"counts": [4, 0]}, {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 9}),
    ],
)
def test_forests_intercepts_and_stumps(mode, objective, layout, options):
    x, y = sample(objective)
    parts = deal(x, y, objective, **layout)
    models = models_of(train(parts, objective=objective, mode=mode, n_estimators=2, **options))
    booster, rows = loaded(models, "alice"), matrix(x, base_margin=layout.get("base_margin"))
    for rounds in 1, 2:
        theirs = booster.predict(rows, iteration_range=(0, rounds))
        np.testing.assert_allclose(theirs, predict(models, parts, rounds=rounds).predictions, rtol=1e-5)
    assert json.loads(booster.attr("needs_base_margin")) == ("base_margin" in layout)


@pytest.mark.parametrize("mode", MODES)
def test_presence_and_infinities(mode):
    edges = np.array([np.nan, -np.inf, -3.4e38, 0, 1e-45, 0.1, 3.4e38, np.inf])
    x = np.stack(np.meshgrid(edges, edges), -1).reshape(-1, 2)
    y = 20 * np.isnan(x[:, 0]) + np.arange(64) // 8
    parts = deal(x, y, SQUARED_ERROR)
    models = models_of(train(parts, objective=SQUARED_ERROR, mode=mode, max_depth=4, reg_lambda=0))
    booster = loaded(models)
    assert "x0<-inf" in booster.get_dump()[0]
    np.testing.assert_allclose(booster.inplace_predict(x), predict(models, parts).predictions, rtol=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_categories_match_by_name(mode):
    rng = np.random.default_rng(0)
    towns = [*(f"town {k}" for k in range(32) for _ in range(8)), *(f"rare {k}" for k in range(44))]
    frame = pd.DataFrame(
        {"job": rng.choice(["b", "a", "Z", None], 300), "code": rng.choice([2, 10, -1], 300), "town": towns}
    ).astype("category")
    y = (frame["job"] == "Z") + 2.0 * frame["job"].isna() + 3 * (frame["code"] == 10) + 4 * (frame.index > 255)
    parts = deal(columns_of(frame), y.to_numpy(), SQUARED_ERROR)
    models = models_of(train(parts, objective=SQUARED_ERROR, mode=mode))
    booster = loaded(models)
    kept = json.loads(booster.attr("categories"))
    new = frame.assign(job=frame["job"].cat.rename_categories({"a": "unseen"}))
    ours = predict(models, deal(columns_of(new))).predictions
    for order in 1, -1:
        fed = new.assign(**{name: new[name].cat.set_categories(kept[name][::order]) for name in kept})
        np.testing.assert_allclose(booster.predict(xgboost.DMatrix(fed, enable_categorical=True)), ours, rtol=1e-5)


def test_names_beyond_ascii_and_a_column_without_categories():
    frame = pd.DataFrame({"métier": ["élève", "教师", "b"] * 20, "blank": None}).astype("category")
    parts = deal(columns_of(frame), np.arange(60) % 3, SQUARED_ERROR)
    models = models_of(train(parts, objective=SQUARED_ERROR, n_estimators=1))
    booster = loaded(models)
    for name, kept in json.loads(booster.attr("categories")).items():
        frame[name] = frame[name].cat.set_categories(kept)
    np.testing.assert_allclose(booster.inplace_predict(frame), predict(models, parts).predictions, rtol=1e-5)


def test_names_are_told_apart():
    x, y = sample()
    ours, theirs = {"age": x[:, 0], "a<b[0]": x[:, 1]}, {"age": x[:, 2], "a_b_0_": x[:, 3], "x\n": x[:, 0]}
    parts = {"alice": deal(ours, y, counts=[2, 0])["alice"], "bob": deal(theirs, counts=[0, 3])["bob"]}
    booster = loaded(models_of(train(parts, n_estimators=1)))
    assert booster.feature_names == ["alice.age", "a_b_0__2", "bob.age", "a_b_0_", "x_"]
    assert json.loads(booster.attr("columns"))["a_b_0__2"] == ["alice", "a<b[0]"]


@pytest.fixture(scope="module")
def stump():
    x, y = sample()
    return models_of(train(deal(x + 0.4375, y, counts=[4, 0]), n_estimators=1, max_depth=1))


def recorded(models):
    """The export, and all that was sent for it."""
    sent = []
    return revealed(models, links=keeping(sent)), sent


@pytest.mark.parametrize("mode", MODES)
def test_only_the_categories_that_a_tree_names_are_disclosed(mode):
    codes = np.arange(240)
    columns = {
        "mail": Categories(codes % 8, tuple(f"person{k}@example.org" for k in range(8))),
        "ward": Categories(codes // 40, ("1", "7", "burns", "cancer", "heart", "stroke")),
    }
    parts = deal(columns, codes // 40 == 1, SQUARED_ERROR, counts=[2, 0])
    export, sent = recorded(models_of(train(parts, objective=SQUARED_ERROR, mode=mode, n_estimators=1)))
    attributes = json.loads(export)["learner"]["attributes"]
    assert json.loads(attributes["categories"]) == {"mail": [""], "ward": ["7"]}
    assert list(json.loads(attributes["schemas"])) == ["ward"]
    assert not any(word in each for word in (b"example", b"cancer") for each in [export, *sent])


@pytest.mark.parametrize("objective", [POISSON, SOFTMAX])
def test_the_base_score_is_one_number_as_xgboost_3_0_needs(objective):
    parts = deal(*sample(objective), objective)
    export = json.loads(revealed(models_of(train(parts, objective=objective, mode="plain", n_estimators=1))))
    expected = 0 if objective == SOFTMAX else sample(objective)[1].mean()
    assert float(export["learner"]["learner_model_param"]["base_score"]) == pytest.approx(expected, rel=1e-5)


def test_no_threshold_is_sent_in_the_clear(stump):
    export, sent = recorded(stump)
    assert export.count(b".4375") == 1
    for threshold in stump["alice"].questions.features[0].thresholds:
        assert not any(np.float32(threshold).tobytes() in each or b".4375" in each for each in sent)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"columns": 1}, "other than its columns"),
        ({"columns": {}}, "does not fit"),
        ({"columns": dict.fromkeys("abcd", True)}, "does not fit"),
        ({"notes": {}}, "the notes"),
        ({"notes": 1}, "other than its columns"),
        ({"units": [[1.0, 1.0]] * 9}, "the units"),
        ({"scaling": {"exponent": 0, "base": [0, 0]}}, "the base score"),
    ],
)
def test_a_malformed_description_is_refused(stump, change, problem):
    class Faulty(Links):
        def send_json(self, peer, value):
            super().send_json(peer, value | change if "units" in value else value)

    with pytest.raises(PeerError, match=problem):
        revealed(stump, links=Faulty)
