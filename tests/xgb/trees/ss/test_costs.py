import tracemalloc

import numpy as np
import pytest

from mpc.errors import InputError
from mpc.links import Links
from tests.jobs import LOGISTIC, POISSON, SOFTMAX, SQUARED_ERROR, TWEEDIE, deal, sample, train
from xgb.trees.ss.costs import estimate
from xgb.trees.ss.sharding import cut


@pytest.mark.parametrize("rows", [1, 4096, 4097, 61_441, 1_000_000])
@pytest.mark.parametrize("lanes", [0, 1, 3, 32])
def test_stretches_cover_the_rows_once(rows, lanes):
    stretches = cut(range(rows), 61_440, lanes)
    assert [each.start for each in stretches] == [0, *(each.stop for each in stretches[:-1])]
    assert stretches[-1].stop == rows
    assert all(0 < len(each) <= 61_440 for each in stretches)


def test_a_job_that_cannot_fit_is_refused_with_what_to_lower(monkeypatch):
    monkeypatch.setattr("mpc.machine.memory", lambda: 4 << 30)
    with pytest.raises(InputError, match=r"needs about .* GB of memory .*: lower max_depth"):
        train(deal(*sample(rows=5000)), max_depth=12, num_parallel_tree=100)


@pytest.mark.parametrize(("rows", "features", "depth"), [(500, 400, 3), (5000, 4, 8)])
def test_memory_is_flat_from_tree_to_tree(rows, features, depth):
    held = {}

    def note(model, metrics):
        if model.party == "alice":
            held[len(model.iterations)] = tracemalloc.get_traced_memory()[1]

    tracemalloc.start()
    try:
        train(deal(*sample(rows=rows, features=features)), n_estimators=5, max_depth=depth, on_iteration=note)
    finally:
        tracemalloc.stop()
    assert held[5] < 1.25 * held[2]


@pytest.mark.parametrize(
    ("objective", "parties"), [(LOGISTIC, 2), (LOGISTIC, 4), (SQUARED_ERROR, 2), (POISSON, 2), (SOFTMAX, 2)]
)
def test_the_estimate_of_traffic_is_within_a_factor_of_two(objective, parties):
    traffic, _ = errors(objective, parties, rows=8000)
    assert traffic < 2


@pytest.mark.parametrize(
    ("objective", "parameters"),
    [
        (LOGISTIC, {}),
        (LOGISTIC, {"monotone": True}),
        (SQUARED_ERROR, {"monotone": True, "reg_alpha": 1}),
        (POISSON, {}),
        (TWEEDIE, {"monotone": True}),
    ],
)
def test_the_estimates_count_constraints_and_step_limits(objective, parameters):
    assert max(errors(objective, rows=500, features=64, **parameters)) < 1.4


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        (LOGISTIC, {"rows": 20_000}),
        (SOFTMAX, {"rows": 500}),
        (TWEEDIE, {"rows": 500, "features": 32, "monotone": True}),
    ],
)
def test_without_a_dealer_the_estimates_are_within_a_factor_of_two(objective, options):
    assert max(errors(objective, dealer=False, **options)) < 2


@pytest.mark.parametrize(("dealer", "trees", "most"), [(True, 14, 0.6), (False, 2, 0.75)])
def test_rows_that_are_not_sampled_cost_less(dealer, trees, most):
    job = {"rows": 20_000, "dealer": dealer, "trees": trees}
    (whole, _), (sampled, expected) = (costs(LOGISTIC, subsample=fraction, **job) for fraction in (1, 0.3))
    assert sampled[0] < most * whole[0]
    assert 0.5 < expected[0] / sampled[0] < 2


def errors(*arguments, **options):
    """By what factors the estimates of traffic and of rounds are off."""
    return np.exp(np.abs(np.log(np.divide(*costs(*arguments, **options)))))


def costs(objective, parties=2, rows=0, features=4, dealer=True, trees=2, **parameters):
    """The traffic and the rounds, and their estimates."""
    opened = []

    def links(sockets):
        opened.append(Links(sockets))
        return opened[-1]

    parts = deal(*sample(objective, rows, features), objective, counts=parties)
    runs = train(
        parts, objective=objective, n_estimators=trees, max_depth=4, links=links, dealer=dealer, **parameters
    )
    spent = [each.costs.values() for each in opened if "dealer" in each.sockets or not dealer]
    sent, rounds = sum(cost.bytes for own in spent for cost in own), sum(cost.rounds for cost in spent[0])
    expected = estimate(runs["alice"].model.shape, dealer)
    return (sent, rounds), (expected.traffic, expected.rounds)
