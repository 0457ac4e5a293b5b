import json

import numpy as np
import pandas as pd
import pytest
import xgboost

from mpc.errors import InputError
from protocols.matrices import single_use
from tests import tasks
from tests.jobs import POISSON, SOFTMAX, SQUARED_ERROR, TWEEDIE, sample
from tests.taps import keeping
from xgb.data.questions import Questions
from xgb.learning import correlations
from xgb.tasks.screen import Screen


def tables(rows=400, parties=2):
    rng = np.random.default_rng(0)
    age, spend, calls = rng.normal(40, 9, rows), rng.lognormal(5, 2, rows), rng.integers(0, 4, rows)
    plan = rng.choice(["basic", "family", "student", None], rows)
    y = age / 9 + np.log(spend) / 2 + (plan == "family") + rng.logistic(size=rows) > 9
    columns = {"age": age, "spend": np.where(rng.random(rows) < 0.1, np.nan, spend), "plan": plan}
    columns |= {"calls": calls, "tenure": age / 2 + calls + rng.normal(size=rows), "leak": y * 1.0}
    names = ["alice", "bob", "carol"][:parties]
    data = {name: dict(list(columns.items())[k::parties]) for k, name in enumerate(names)}
    data["alice"] |= {"y": y * 1, "w": rng.uniform(0, 3, rows)}
    return {name: pd.DataFrame(own) for name, own in data.items()}


def screen(data, dealer=True, own=None, links=tasks.Links, **request):
    request = {"label": "y", "by_position": True} | request
    requests = {name: Screen(data=data[name], **request | (own or {}).get(name, {})) for name in data}
    return tasks.run(requests, links, dealer)


def information_value(column, y, weights, bins):
    if column.dtype.kind not in "if":
        buckets = column.fillna("")
    else:
        values = {"x": column.to_numpy(np.float32)}
        buckets = Questions.fit(values, bins).buckets(values, len(y))[0]
    counts = pd.crosstab(buckets, y, weights, aggfunc="sum").fillna(0).to_numpy() + 0.5
    good, bad = (counts / counts.sum(0)).T
    return (bad - good) @ np.log(bad / good)


@pytest.mark.parametrize(
    ("parties", "dealer", "rows", "weight", "mode"),
    [
        (2, True, 400, None, "ss"),
        (2, False, 400, "w", "ss"),
        (3, False, 200, None, "sgb"),
        (2, True, 40_000, "w", "ss"),
    ],
)
def test_information_values_are_those_of_a_clear_computation(parties, dealer, rows, weight, mode, monkeypatch):
    monkeypatch.setattr(single_use, "_SHARD_ROWS", 0)  # the longest job has two shards
    data = tables(rows, parties)
    y, weights = data["alice"]["y"], data["alice"]["w"] if weight else np.ones(rows)
    for name, outcome in screen(data, dealer, weight=weight, params={"max_bin": 12, "mode": mode}).items():
        columns = data[name].drop(columns=["y", weight], errors="ignore")
        expected = {each: information_value(column, y, weights, 12) for each, column in columns.items()}
        assert (outcome.measure, outcome.correlations) == ("iv", None)
        assert outcome.figures == {name: pytest.approx(expected, abs=2e-5)}


@pytest.mark.parametrize(
    ("objective", "dealer"), [(SQUARED_ERROR, False), (SQUARED_ERROR, True), (POISSON, True), (TWEEDIE, True)]
)
def test_gains_are_those_of_xgboosts_stumps(objective, dealer):
    x, y = sample(objective, 300, blanks=0.1)
    y *= 1000 if objective == SQUARED_ERROR else 1
    job = {"objective": objective, "reg_lambda": 3, "min_child_weight": 45}
    data = {"alice": {"a": x[:, 0], "y": y}, "bob": {"b": x[:, 1], "c": x[:, 2], "d": x[:, 3]}}
    outcomes, expected = screen(data, dealer, params=job), []
    for column in x.T:
        stump = xgboost.train(
            job | {"max_depth": 1, "base_score": y.mean()}, xgboost.DMatrix(column[:, None], y), 1
        )
        expected.append(json.loads(stump.get_dump(with_stats=True, dump_format="json")[0]).get("gain", 0))
    found = [gain for name, each in outcomes.items() for gain in each.figures[name].values()]
    assert (outcomes["bob"].measure, found) == ("gain", pytest.approx(expected, rel=1e-3))


def test_the_gains_of_several_classes_add_up():
    x, y = sample(SOFTMAX, 300, levels=2)
    p = np.bincount(y.astype(int)) / 300
    g, h = p - (y[:, None] == range(3)), 2 * p * (1 - p)
    gain = sum(g[x[:, 0] == side].sum(0) ** 2 / (h * np.sum(x[:, 0] == side) + 1) for side in (0, 1)).sum()
    outcomes = screen({"alice": {"y": y}, "bob": {"a": x[:, 0]}}, params={"objective": SOFTMAX})
    assert outcomes["bob"].figures == {"bob": {"a": pytest.approx(gain, rel=1e-4)}}


@pytest.mark.parametrize(("parties", "dealer"), [(2, True), (2, False), (3, True)])
def test_correlations_are_numpys(parties, dealer, monkeypatch):
    monkeypatch.setattr(correlations, "_GROUP", 2)
    monkeypatch.setattr(correlations, "_BLOCK_ELEMENTS", 500)
    data = tables(parties=parties)
    data["bob"].loc[7, "spend"] = 1e12
    outcomes = screen(data, dealer, correlations=True, real_names=True, weight="w")
    found = outcomes.pop("alice").correlations
    columns = [data[party][name].fillna(data[party][name].mean()) for party, name in found.columns]
    assert len(columns) == 5
    assert found.matrix == pytest.approx(np.corrcoef(columns), abs=2e-5)
    assert found.vif == pytest.approx(np.diag(np.linalg.inv(np.corrcoef(columns))), rel=1e-3)
    assert not any(each.correlations for each in outcomes.values())


def test_numbers_far_from_zero_or_near_it_keep_their_spread():
    data = tables()
    age, calls = data["alice"]["age"], data["bob"]["calls"]
    data["bob"] = pd.DataFrame({"time": 1.7e12 + age + calls, "day": 20240101 + calls, "tiny": age * 1e-200})
    found = screen(data, correlations=True)["alice"].correlations
    assert found.matrix[0, -3:] == pytest.approx(np.corrcoef([age, age + calls, calls, age])[0, 1:], abs=2e-5)


@pytest.mark.parametrize("repeats", [6, 280])
def test_a_column_that_picks_a_repeated_id_out_has_no_figure(repeats):
    people = np.arange(400 - repeats)
    alice = tables()["alice"].assign(id=np.append(people, [0] * repeats))
    bob = pd.DataFrame({"id": people, "one": people == 0, "four": people < 4, "five": people < 5}) * 1
    options = {"ids": ("id",), "by_position": False, "many_to_one": True}
    outcomes = screen({"alice": alice, "bob": bob}, correlations=True, real_names=True, **options)
    assert outcomes["bob"].figures["bob"].pop("five") > 0
    assert outcomes["bob"].figures == {"bob": {"one": None, "four": None}}
    assert [name for party, name in outcomes["alice"].correlations.columns if party == "bob"] == ["five"]


def test_a_column_that_the_other_has_too_inflates_without_end():
    data = tables()
    data["bob"]["months"] = data["alice"]["age"] * 12
    found = screen(data, correlations=True, real_names=True)["alice"].correlations
    assert [name for (_, name), vif in zip(found.columns, found.vif, strict=True) if vif > 100] == [
        "age",
        "months",
    ]
    assert np.isinf(found.vif).sum() == 2


def test_the_label_holder_sees_only_the_names_that_the_owner_chose():
    sent, own = [], {"bob": {"aliases": {"spend": "wealth"}}}
    outcomes = screen(tables(), own=own, links=keeping(sent), share=True, correlations=True)
    figures, aliases = outcomes["bob"].figures, outcomes["bob"].aliases
    assert aliases == {"spend": "wealth", "calls": "column_2", "leak": "column_3"}
    assert list(figures) == ["bob"]
    assert outcomes["alice"].figures["bob"] == {aliases[name]: iv for name, iv in figures["bob"].items()}
    assert outcomes["alice"].correlations.columns[-3:] == [("bob", alias) for alias in aliases.values()]
    assert not any(name.encode() in message for name in ("spend", "calls", "tenure") for message in sent)


def test_a_column_that_picks_a_few_rows_out_has_no_figure():
    data = tables()
    data["bob"] = pd.DataFrame({"one": np.arange(400) == 9, "same": 1, "five": np.arange(400) < 5}) * 1
    data["bob"]["sparse"] = np.where(np.arange(400) < 99, np.arange(400), np.nan)
    outcomes = screen(data, correlations=True, real_names=True)
    assert outcomes["bob"].figures["bob"].pop("sparse") > 0
    assert outcomes["bob"].figures["bob"] == {"one": None, "same": 0, "five": pytest.approx(0.1, abs=0.1)}
    assert [name for party, name in outcomes["alice"].correlations.columns if party == "bob"] == ["five"]


@pytest.mark.parametrize(
    ("rows", "asked", "message"),
    [
        (99, {}, "at least 100 rows"),
        (100, {"correlations": True}, "10 rows for each.* 11 columns and 100 rows"),
        (100, {"aliases": {"spent": "x"}}, "no party's table has a column 'spent'"),
        (100, {"own": {"bob": {"aliases": {"age": "x"}}}}, "none of bob's features"),
        (100, {"aliases": {"spend": "column_2"}}, "an alias of its own"),
        (100, {"label": None}, "--label"),
    ],
)
def test_refusals_come_before_anything_is_opened(rows, asked, message):
    data = tables(rows)
    data["bob"][list("abcde")] = np.random.default_rng(0).random((rows, 5))
    with pytest.raises(InputError, match=message) as caught:
        screen(data, **asked)
    assert caught.value.disclosures == ()
