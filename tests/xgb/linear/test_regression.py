"""The learner `linear` against scikit-learn and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor

from mpc.errors import InputError
from mpc.simulation import simulate_in_threads
from protocols.matrices import numbers
from tests import jobs
from tests.glms import column, fit, labels, revealed, sample, single, standardised
from tests.jobs import LOGISTIC, POISSON, SQUARED_ERROR, TWEEDIE
from xgb.data.values import Categories
from xgb.linear import inference, shape

FAMILIES = {
    LOGISTIC: sm.families.Binomial(),
    SQUARED_ERROR: sm.families.Gaussian(),
    POISSON: sm.families.Poisson(),
    TWEEDIE: sm.families.Tweedie(var_power=1.5),
}
NOISE = {SQUARED_ERROR: 30}
EACH = pytest.mark.parametrize("objective", FAMILIES)


def pooled(objective, z, y, penalty=1.0, weights=None):
    """scikit-learn's converged predictions."""
    exact = {"solver": "newton-cholesky", "tol": 1e-12, "max_iter": 200}
    alpha = penalty / (len(y) if weights is None else weights.sum())
    if objective == LOGISTIC:
        return LogisticRegression(alpha=penalty, **exact).fit(z, y, weights).predict_proba(z)[:, 1]
    model = {
        SQUARED_ERROR: Ridge(penalty),
        POISSON: PoissonRegressor(alpha=alpha, **exact),
        TWEEDIE: TweedieRegressor(power=1.5, alpha=alpha, **exact),
    }
    return model[objective].fit(z, y, weights).predict(z)


def awkward(objective, rows=1500):
    """Heavy tails that the label follows, and scales from 1e-8 to 1e9."""
    rng = np.random.default_rng(3)
    x = np.column_stack([rng.standard_cauchy(rows), rng.lognormal(0, 2.5, rows), *rng.normal(size=(2, rows))])
    effects = [1, -0.5, 0.5, -0.5] if objective in (LOGISTIC, SQUARED_ERROR) else [0.002, -0.003, 0.5, -0.5]
    return single(x * [1, 1e4, 1e-8, 1e9] + [0, 0, 1e-6, 0]), labels(objective, x @ effects, rng)


def close_to(expected, objective):
    """Within 1e-3: of a probability, of a count's or a claim's own size, and of the noise in an amount."""
    return pytest.approx(
        expected, rel=1e-3 * (objective in (POISSON, TWEEDIE)), abs=NOISE.get(objective, 1) / 1000
    )


def converged(models):
    return bool(models["alice"].iterations[-1]["converged"][0])


@EACH
def test_awkward_columns_and_weights_give_scikit_learns_predictions(objective):
    (x, y), weights = awkward(objective), np.random.default_rng(0).gamma(2, 3, 1500)
    parts = jobs.deal(x, y, objective, weights=weights)
    models = fit(parts, objective=objective, reg_lambda=3)
    expected = pooled(objective, standardised(x), y, 3, weights)
    assert converged(models)
    assert jobs.predict(models, parts).predictions == close_to(expected, objective)


@EACH
@pytest.mark.filterwarnings("ignore:overflow")
def test_coefficients_and_standard_errors_are_statsmodels_with_offsets_and_no_penalty(objective):
    (x, y), rng = awkward(objective), np.random.default_rng(0)
    weights, offsets = rng.gamma(4, 0.1, len(y)), rng.normal(size=len(y)) / 3
    parts = jobs.deal(x, y, objective, weights=weights, base_margin=offsets, holder="bob")
    models = fit(parts, objective=objective, reg_lambda=0)
    design, scales = sm.add_constant(x / x.std(0)), np.array([1, *x.std(0)])
    theirs = sm.GLM(y, design, FAMILIES[objective], offsets, var_weights=weights).fit(tol=1e-12)
    document = revealed(models)
    assert jobs.predict(models, parts).predictions == close_to(theirs.fittedvalues, objective)
    assert column(document, "standard_error") == pytest.approx(theirs.bse / scales, rel=3e-3)
    assert np.abs((column(document, "coefficient") * scales - theirs.params) / theirs.bse).max() < 1e-2


def mixed(rows=600):
    rng = np.random.default_rng(1)
    age, codes, kinds = single(rng.normal(40, 9, rows)), rng.integers(-1, 3, rows), rng.integers(0, 2, rows)
    y = labels(LOGISTIC, (age - 40) / 9 + codes / 2 - kinds, rng)
    age[rng.random(rows) < 0.1] = np.nan
    job, kind = Categories(codes, ("cook", "nurse", "pilot")), Categories(kinds, ("new", "old"))
    return {"age": age, "same": np.ones(rows), "job": job, "kind": kind}, y


def test_text_is_one_hot_and_a_blank_is_the_mean_with_an_indicator():
    x, y = mixed()
    age, parts = x["age"], jobs.deal(x, y)
    z = [np.nan_to_num((age - np.nanmean(age)) / np.nanstd(age)), np.isnan(age)]
    z += [x["job"].codes == k for k in range(-1, 3)] + [x["kind"].codes == k for k in range(2)]
    expected = pooled(LOGISTIC, np.column_stack(z), y)
    assert jobs.predict(fit(parts), parts).predictions == pytest.approx(expected, abs=1e-4)


def test_categories_are_revealed_against_the_first_and_each_party_can_have_its_own():
    x, y = mixed()
    age, models = x["age"], fit(jobs.deal(x, y), reg_lambda=0)
    terms = [np.where(np.isnan(age), np.nanmean(age), age), np.isnan(age)]
    terms += [*(x["job"].codes == k for k in (1, 2, -1)), x["kind"].codes == 1]
    theirs = sm.Logit(y, sm.add_constant(np.column_stack(terms))).fit(disp=False)
    table = revealed(models, "bob")["table"]
    named = [(row["party"], row["column"], row["category"] or row["term"]) for row in table]
    assert named == [
        (None, None, "intercept"),
        *(("alice", "age", term) for term in ("value", "blank")),
        *(("bob", "job", term) for term in ("cook", "nurse", "pilot", "other")),
        *(("bob", "kind", term) for term in ("new", "other", "old")),
    ]
    fitted = {"table": [table[k] for k in (0, 1, 2, 4, 5, 6, 9)]}
    assert column(fitted, "coefficient") == pytest.approx(theirs.params, abs=1e-4)
    assert column(fitted, "standard_error") == pytest.approx(theirs.bse, rel=1e-3)
    assert (table[3]["coefficient"], table[1]["mean"]) == (0, pytest.approx(np.nanmean(age)))
    own = simulate_in_threads(jobs.importance, models)
    assert list(own["alice"]) == ["age", "age (blank)"]
    assert own["alice"]["age"]["effect"] == pytest.approx(abs(theirs.params[1]) * np.nanstd(age), rel=1e-3)
    assert own["bob"]["job=pilot"]["standard_error"] == table[5]["standard_error"]


def test_the_revealed_table_scores_rows_as_the_model_does_even_with_an_unknown_category():
    x, y = mixed()
    models = fit(jobs.deal(x | {"age": x["age"] + 1e9}, y))
    new = {
        "age": np.array([np.nan, 1e9 + 30]),
        "same": np.ones(2),
        "job": Categories(np.array([0, 1]), ("vet", "nurse")),
    }
    new["kind"] = Categories(np.array([0, 1]), ("old", "odd"))
    table = revealed(models)["table"]
    c = {(row["column"], row["category"] or row["term"]): row["coefficient"] for row in table}
    first = c["age", "value"] * table[1]["mean"] + c["age", "blank"] + c["job", "other"] + c["kind", "old"]
    second = c["age", "value"] * (1e9 + 30) + c["job", "nurse"] + c["kind", "other"]
    expected = c[None, "intercept"] + np.array([first, second])
    assert jobs.predict(models, jobs.deal(new)).margins[:, 0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("objective", [LOGISTIC, TWEEDIE])
def test_results_are_bit_identical_on_every_back_end_and_for_any_number_of_parties(objective):
    x, y = sample(objective, rows=300, features=5)
    found = []
    for counts, dealer in (2, True), ([0, 5], False), ([1, 3, 0, 1], True):
        parts = jobs.deal(x, y, objective, counts=counts)
        models = fit(parts, objective=objective, dealer=dealer)
        document = revealed(models, dealer=dealer)
        figures = [column(document, name).tolist() for name in ("coefficient", "standard_error")]
        found.append((jobs.predict(models, parts, dealer=dealer).margins.tolist(), figures))
    assert found[1:] == found[:-1]


@pytest.mark.parametrize("penalty", [0, 1])
def test_collinear_columns_and_separable_classes_end_in_a_finite_model(penalty):
    x, y = sample(rows=300)
    twice = jobs.deal(np.column_stack([x, x[:, 0], x[:, 1] - 2 * x[:, 2]]), y)
    models = fit(twice, reg_lambda=penalty)
    assert converged(models)
    if not penalty:
        expected = pooled(LOGISTIC, x, y, 1e-9)
        assert jobs.predict(models, twice).predictions == pytest.approx(expected, abs=1e-4)
    apart = jobs.deal(x, y := x[:, 0] + x[:, 3] > 0)
    models = fit(apart, reg_lambda=penalty)
    margins = jobs.predict(models, apart).margins[:, 0]
    assert converged(models)
    assert np.mean((margins > 0) == y) >= (0.97 if penalty else 1)
    assert np.abs(margins).max() < 1e5


def test_a_step_that_goes_too_far_is_taken_back():
    """From the mean, Newton's step would raise the rare rows' log rate by about 90, and not by 4.5."""
    rng = np.random.default_rng(0)
    x = np.column_stack([np.arange(1000) < 10, single(rng.normal(size=1000))])
    y = rng.poisson(np.where(x[:, 0], 500, 0.5)).astype(float)
    parts = jobs.deal(x, y, POISSON)
    models = fit(parts, objective=POISSON)
    assert len(models["alice"].iterations) < 20
    assert jobs.predict(models, parts).predictions == pytest.approx(pooled(POISSON, standardised(x), y), rel=1e-4)


def test_a_claim_of_zero_adds_nothing_where_the_margin_is_in_the_thousands():
    rng = np.random.default_rng(0)
    x = single(rng.exponential(size=(500, 2)))
    y = labels(TWEEDIE, 1 - x[:, 0], rng)
    expected = pooled(TWEEDIE, x[1:], y[1:], 0)
    x[0, 0], y[0] = 5000, 0
    parts = jobs.deal(x, y, TWEEDIE)
    found = jobs.predict(fit(parts, objective=TWEEDIE, reg_lambda=0), parts).predictions
    assert found[1:] == close_to(expected, TWEEDIE)


def test_a_sample_that_misses_a_category_still_leads_to_the_optimum(monkeypatch):
    monkeypatch.setattr(shape, "_MANY_ROWS", 1)
    monkeypatch.setattr(numbers, "STRETCH", 256)
    x, y = sample(rows=1000, features=1)
    x = np.column_stack([x, np.arange(1000) // 100 == 5])
    y[500:590] = 1
    parts = jobs.deal(x, y)
    models = fit(parts)
    assert jobs.predict(models, parts).predictions == close_to(pooled(LOGISTIC, standardised(x), y), LOGISTIC)
    assert revealed(models) == revealed(fit(parts, dealer=False))


def test_columns_that_cannot_be_terms_are_refused():
    x, y = sample(rows=3000, features=2)
    with pytest.raises(InputError, match="'codes' with its 600 categories"):
        fit(jobs.deal({"x": x[:, 0], "codes": Categories(np.arange(3000) % 600, tuple(map(str, range(600))))}, y))
    x[0, 1] = np.inf
    with pytest.raises(InputError, match="column 'x1' has a value that is infinite"):
        fit(jobs.deal(x, y))


@pytest.mark.parametrize(("objective", "offset"), [(LOGISTIC, 20), (POISSON, 20), (POISSON, -20), (TWEEDIE, -20)])
def test_offsets_far_from_the_labels_level_cost_neither_steps_nor_digits(objective, offset):
    x, y = sample(objective)
    parts = jobs.deal(x, y, objective, base_margin=np.full(len(y), float(offset)), holder="bob")
    models = fit(parts, objective=objective, reg_lambda=0)
    assert len(models["alice"].iterations) < 10
    assert jobs.predict(models, parts).predictions == pytest.approx(pooled(objective, x, y, 1e-9), rel=1e-4)


@pytest.mark.parametrize("learner", ["linear", "scorecard"])
def test_importance_does_not_open_a_coefficient_that_is_one_persons_residual(learner, monkeypatch):
    (x, y), seen, opened = sample(features=2), {}, inference.opened
    x[7, 1] = np.nan
    models = fit(
        jobs.deal({"own": x[:, 0], "gap": x[:, 1], "flag": 1.0 * (np.arange(400) // 4 == 5)}, y, counts=[1, 2]),
        learner,
    )

    def spy(party, opening, found, to, exponent):
        seen[party.name, to] = opened(party, opening, found, to, exponent)
        return seen[party.name, to]

    monkeypatch.setattr(inference, "opened", spy)
    assert list(simulate_in_threads(jobs.importance, models)["bob"]) == ["gap"]
    assert [np.count_nonzero(seen[name, name], 1).tolist() for name in models] == [[1, 1], [1, 1]]
