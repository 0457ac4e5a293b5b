"""The linear learners through the tasks, the files and the joins."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from mpc.errors import InputError
from tests.tasks import parts, predict, run, tables, take
from xgb.files import storage
from xgb.learners import learner_of
from xgb.parameters import read_parameters
from xgb.run.task import Usage
from xgb.tasks.evaluate import Evaluate
from xgb.tasks.reveal import Reveal
from xgb.tasks.train import Train

SMALL = {"linear": {}, "scorecard": {}, "kernel": {"n_components": 6}}
DATA = tables(200)


def train(learner="linear", data=DATA, params=None, on_report=None, dealer=True, **request):
    asked = {"learner": learner} | SMALL[learner] | (params or {})
    requests = {name: Train(data=own, label="y", params=asked, **request) for name, own in data.items()}
    return run(requests, dealer=dealer, on_report=on_report)


def reveal(model, out):
    return run({name: Reveal(model=model[name], to="bob", out=out) for name in model})["bob"].model


@pytest.mark.parametrize("learner", SMALL)
def test_a_job_that_was_cut_short_resumes_to_the_same_bits(learner, tmp_path):
    def fail(party, event):
        if event[:3] == ("step", "training", 2):
            raise InputError("cut short")

    with pytest.raises(InputError, match="cut short"):
        train(learner, on_report=fail, out=tmp_path, checkpoint_seconds=0)
    resumed, whole = train(learner, out=tmp_path, resume=True)["alice"], train(learner)
    assert (resumed.rounds_resumed, resumed.rounds_kept) == (2, whole["alice"].rounds_kept)
    assert resumed.disclosures == ("After each Newton step, every party learned whether the fit had converged.",)
    assert np.array_equal(predict(tmp_path, DATA).margins, predict(parts(whole), DATA).margins)


def test_the_label_holder_can_stop_a_fit_which_then_has_no_standard_errors(tmp_path):
    outcomes = train(stoppable=True, on_report=lambda party, event: event[:2] == ("iteration", 2))
    document = reveal(parts(outcomes), tmp_path / "model.json")
    assert (outcomes["bob"].rounds_kept, document["converged"]) == (2, False)
    assert {row["standard_error"] for row in document["table"]} == {None}
    assert json.loads((tmp_path / "model.json").read_text()) == document


def test_the_record_speaks_of_newton_steps():
    stopping = {"validation_fraction": 0.25, "early_stopping_rounds": 2}
    assert set(train(params=stopping, metrics_to=(), auc=True)["bob"].disclosures) >= {
        "Each Newton step's loss was opened to alice.",
        "Each Newton step's validation AUC was opened to alice.",
        "Early stopping showed every party when to stop, and the best Newton step.",
    }


def test_a_fit_that_runs_out_of_steps_says_so():
    events = []
    train(params={"max_iter": 1}, on_report=lambda party, event: events.append(event))
    assert any(event[0] == "note" and "not converged after 1 Newton step" in event[1] for event in events)


@pytest.mark.parametrize("learner", SMALL)
def test_validation_and_evaluation_see_the_models_scores(learner):
    held = tables(150, seed=1)
    asked = {"label": "y", "params": {"learner": learner} | SMALL[learner], "metrics_to": ()}
    outcomes = run({name: Train(data=DATA[name], validation=held[name], **asked) for name in DATA})
    model, y = parts(outcomes), held["alice"]["y"] == "yes"
    scores = predict(model, held).predictions
    assert outcomes["alice"].history[-1]["validation-logloss"] == pytest.approx(log_loss(y, scores), abs=1e-4)
    metrics = run({name: Evaluate(data=held[name], model=model[name]) for name in held})["alice"].metrics
    assert metrics["auc"] == pytest.approx(roc_auc_score(y, scores), abs=1e-3)


@pytest.mark.parametrize(("learner", "dealer"), [("linear", True), ("linear", False), ("scorecard", False)])
def test_contributions_add_up_to_the_margin_and_to_nothing_over_the_training_rows(learner, dealer):
    outcome = predict(parts(train(learner)), DATA, contributions=True, dealer=dealer)
    *own, bias = outcome.contributions.values()
    assert list(outcome.contributions) == ["age", "job", "bob", "bias"]
    assert sum(own) + bias == pytest.approx(outcome.margins[:, 0], abs=1e-5)
    assert np.mean(own, 1) == pytest.approx(0, abs=1e-5)
    for values, column in zip(
        own, [DATA["alice"]["age"], DATA["alice"]["job"], DATA["bob"]["calls"]], strict=True
    ):
        assert 1 < len(set(values)) <= len(set(zip(values, column, strict=True))) == len(set(column))


def test_a_scorecard_writes_points_and_its_table(tmp_path):
    model = parts(train("scorecard"))
    p = predict(model, DATA, points=True, out=tmp_path / "points.csv").predictions
    assert pl.read_csv(tmp_path / "points.csv")["points"].to_numpy() == pytest.approx(
        600 + 20 * np.log2((1 - p) / p / 50)
    )
    table = reveal(model, tmp_path / "card.csv")["table"]
    assert pl.read_csv(tmp_path / "card.csv").to_dicts() == table
    with pytest.raises(InputError, match="points need a model of the learner scorecard, not linear"):
        predict(parts(train()), DATA, points=True)


def overlapping(y=None):
    """Alice has the ids 0 to 169, and Bob 30 to 199."""
    whole = {name: own | {"id": np.arange(200)} for name, own in DATA.items()}
    whole["alice"] |= {} if y is None else {"y": y}
    return {"alice": take(whole["alice"], slice(170)), "bob": take(whole["bob"], slice(30, None))}


@pytest.mark.parametrize("join", ["inner", "left"])
def test_hidden_matches_give_the_open_joins_coefficients_and_errors(join):
    """Without a penalty, it does not matter over which rows an owner standardised."""
    data = overlapping(DATA["alice"]["age"] + DATA["bob"]["calls"] ** 2.0)
    asked = {"params": {"objective": "reg:squarederror", "reg_lambda": 0}, "ids": ("id",), "join": join}
    seen, hidden = (parts(train(data=data, hide_matches=hide, **asked)) for hide in (False, True))
    expected, found = (
        predict(model, data, ids=("id",), hide_matches=False).predictions for model in (seen, hidden)
    )
    assert found == pytest.approx(expected, abs=1e-3, nan_ok=True)
    expected, found = ([row["standard_error"] for row in reveal(model, None)["table"]] for model in (seen, hidden))
    assert found[1:-1] == pytest.approx(expected[1:-1], rel=1e-4)


def test_a_scorecard_counts_only_the_hidden_matches():
    data = overlapping()
    del data["alice"]["age"]  # whose buckets would follow all of Alice's rows
    seen, hidden = (parts(train("scorecard", data, ids=("id",), hide_matches=hide)) for hide in (False, True))
    expected, found = (
        predict(model, data, ids=("id",), hide_matches=False).predictions for model in (seen, hidden)
    )
    assert found == pytest.approx(expected, abs=1e-4, nan_ok=True)


@pytest.mark.parametrize("learner", SMALL)
def test_a_part_whose_arrays_do_not_fit_is_damaged(learner):
    part = storage.load(train(learner, params={"max_iter": 1})["bob"].model)
    (arrays,) = part.model.iterations
    for name, value in dict(arrays).items():
        arrays[name] = value[:0]
        with pytest.raises(InputError, match="do not fit"):
            storage.load(storage.to_bytes(part))
        arrays[name] = value


@pytest.mark.parametrize("dealer", [True, False])
def test_the_estimate_is_near_the_traffic_and_the_rounds(dealer):
    outcomes = train(data=tables(5000), params={"max_iter": 2}, dealer=dealer)
    used, shape = Usage.total(outcomes.values()), storage.load(outcomes["bob"].model).model.shape
    estimate = learner_of(shape.parameters).estimate(shape, dealer)
    assert (estimate.traffic, estimate.rounds) == pytest.approx((used.bytes, used.rounds), rel=0.5)


def test_a_job_that_cannot_fit_in_memory_is_refused_once_its_terms_are_known(monkeypatch):
    monkeypatch.setattr("mpc.machine.memory", lambda: 10**7)
    data = tables(2000)
    data["bob"] = {"code": np.array([f"c{k % 300}" for k in range(2000)])}
    with pytest.raises(InputError, match="lower the number of rows or of columns"):
        train(data=data)


def test_numbers_far_from_zero_keep_their_digits_and_rounding_noise_is_a_constant():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=200), np.where(np.arange(200) % 2, 0.3, 0.1 + 0.2)
    near, far = ({"alice": DATA["alice"], "bob": {"x": x + shift, "noise": noise}} for shift in (0, 1e9))
    model = parts(train(data=far))
    assert predict(model, far).predictions == pytest.approx(
        predict(parts(train(data=near)), near).predictions, abs=1e-5
    )
    assert [row["column"] for row in reveal(model, None)["table"] if row["party"] == "bob"] == ["x"]


def test_a_kernel_without_a_dealer_is_refused_before_any_id_is_matched():
    events = []
    with pytest.raises(InputError, match="kernel needs a dealer"):
        train(
            "kernel", overlapping(), on_report=lambda _, event: events.append(event[0]), dealer=False, ids=("id",)
        )
    assert not {"asked", "matched"} & set(events)


def test_a_model_is_not_continued():
    model = parts(train(params={"max_iter": 1}))
    with pytest.raises(InputError, match="fits afresh"):
        run({name: Train(data=DATA[name], label="y", continue_from=model[name]) for name in DATA})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"booster": "gblinear"}, "--learner linear, or SecureLinearClassifier"),
        ({"learner": "ridge"}, "learner must be one of trees, linear, scorecard, kernel"),
        ({"max_iter": 3}, "max_iter needs the learner linear or scorecard or kernel, not trees"),
        ({"learner": "linear", "learning_rate": 0.1}, "learning_rate needs the learner trees"),
        ({"learner": "linear", "mode": "sgb"}, "mode ss alone"),
        ({"learner": "linear", "objective": "multi:softprob"}, "not multi:softprob"),
        ({"learner": "linear", "base_score": 0.5}, "base_score is for trees"),
        ({"learner": "linear", "max_bin": 8}, "max_bin has no effect"),
        ({"learner": "scorecard", "max_bin": 17}, "at most 16"),
        ({"learner": "scorecard", "objective": "count:poisson"}, "takes the objective binary:logistic"),
    ],
)
def test_parameters_that_do_not_apply_are_named(given, cause):
    with pytest.raises(InputError, match=cause):
        read_parameters(given)


def test_a_challenger_keeps_the_job_files_objective_and_none_of_its_trees():
    found = read_parameters(
        {"objective": "tweedie", "eta": 0.1, "max_bin": 64, "lambda": 9}, {"learner": "linear"}
    )
    assert (found.learner, found.changed()) == ("linear", {"objective": "reg:tweedie"})
