import numpy as np
import pytest

from mpc.errors import InputError
from mpc.simulation import simulate_in_threads
from tests.tasks import parts, predict, tables, take, train
from xgb import tasks
from xgb.jobs import PsiRequest, Source

PLAIN = {"mode": "plain"}
DATA = {name: {"id": np.arange(1, 101)} | own for name, own in tables(100).items()}


def common(alice, bob, ids=("id",)):
    requests = {"alice": PsiRequest(Source(alice, ids=ids)), "bob": PsiRequest(Source(bob, ids=ids))}
    outcomes = simulate_in_threads(tasks.psi, requests, dealer=False)
    return sorted(zip(outcomes["alice"].common.tolist(), outcomes["bob"].common.tolist(), strict=True))


def test_scores_follow_their_ids_whatever_the_order_and_unmatched_ids_stay_empty(tmp_path):
    rng, sampled = np.random.default_rng(0), PLAIN | {"subsample": 0.7}
    whole = predict(parts(train(DATA, ("id",), parameters=sampled)), DATA, ("id",)).predictions
    order, known = rng.permutation(100), rng.permutation(100)
    shuffled = {"alice": take(DATA["alice"], order), "bob": take(DATA["bob"], known)}
    model = parts(train(shuffled, ("id",), parameters=sampled))
    outcome = predict(model, shuffled | {"bob": take(DATA["bob"], known[:60])}, ("id",), out=tmp_path / "s.csv")
    expected = np.where(np.isin(order, known[:60]), whole[order], np.nan)
    assert (outcome.rows, outcome.matched) == (100, 60)
    assert np.array_equal(outcome.predictions, expected, equal_nan=True)
    written = [line.split(",") for line in (tmp_path / "s.csv").read_text().splitlines()[1:]]
    assert [(int(id), float(x) if x else None) for id, x in written] == [
        (row + 1, None if np.isnan(x) else x) for row, x in zip(order, expected, strict=True)
    ]


def test_ids_are_text():
    alice = ["007", "123456789012345678", "123456789012345679", "张三", " a "]
    bob = ["a", "7", "123456789012345679", "张三", "张四"]
    assert common({"id": alice}, {"id": bob}) == [(2, 2), (3, 3), (4, 0)]


def test_the_parts_of_a_key_do_not_run_together():
    alice, bob = {"a": ["1", "5"], "b": ["23", "6"]}, {"a": ["12", "5"], "b": ["3", "6"]}
    assert common(alice, bob, ("a", "b")) == [(1, 1)]


def test_few_ids_against_many():
    assert common({"id": np.arange(50) * 200}, {"id": np.arange(9000)}) == [(k, 200 * k) for k in range(45)]


def test_no_id_in_common_gets_a_hint():
    with pytest.raises(InputError, match=r"no id in common.*leading zeros"):
        common({"id": ["001"]}, {"id": ["1"]})


@pytest.mark.parametrize(("ids", "problem"), [("aba", "2 rows have .*row 1, row 3"), ("a b", "1 row has a blank")])
def test_bad_ids_are_refused_by_their_owner(ids, problem):
    with pytest.raises(InputError, match=f"bob's data.*{problem}"):
        common({"id": ["a"]}, {"id": list(ids)})


def test_two_id_columns_without_the_flag_are_an_error_in_training_and_prediction():
    with pytest.raises(InputError, match="pass --id 'id'"):
        train(DATA)
    model = parts(train(DATA, ("id",), parameters=PLAIN))
    with pytest.raises(InputError, match="pass --id 'id'"):
        predict(model, DATA)


def test_unequal_counts_are_an_error():
    with pytest.raises(InputError, match=r"has (120|119) rows, and \w+ has (120|119).*--id"):
        train(tables() | {"bob": tables(119)["bob"]})


def test_columns_of_one_name_are_both_used():
    data = tables()
    alike = data | {"bob": {"age": data["bob"]["calls"]}}
    expected = predict(parts(train(data, parameters=PLAIN)), data).predictions
    assert np.array_equal(predict(parts(train(alike, parameters=PLAIN)), alike).predictions, expected)
