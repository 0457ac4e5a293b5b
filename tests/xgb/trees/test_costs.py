"""Rounds and bytes in `ss`, over all links and with the dealer's."""

from dataclasses import replace

from mpc.simulation import simulate_in_threads
from tests.jobs import boost, deal, models_of, sample, score, train
from xgb.parameters import Parameters


def cost(function, parts):
    """(rounds, bytes)"""

    def run(party, data):
        function(party, data)
        return list(party.links.costs.values())

    spent = simulate_in_threads(run, parts).values()
    return max(sum(c.rounds for c in own) for own in spent), sum(c.bytes for own in spent for c in own)


def tree_cost(rows):
    """Of one more tree of depth 5, on 16 columns that give each party 64 questions."""
    parts = deal(*sample(rows=rows, features=16, levels=9))
    one, two = (
        cost(
            lambda party, data, n=n: boost(party, Parameters(n_estimators=n, max_depth=5, max_bin=10), data), parts
        )
        for n in (1, 2)
    )
    return two[0] - one[0], two[1] - one[1]


def test_a_tree_of_depth_five():
    (rounds, few), (same, many) = tree_cost(4096), tree_cost(8192)
    assert max(rounds, same) <= 140
    assert (many - few) / 4096 <= 800  # a row
    assert 2 * few - many <= 8.4e6  # whatever the rows: wide gates buy rounds with bytes


def test_prediction_takes_few_rounds_however_many_trees():
    parts = deal(*sample(rows=64))
    models = models_of(train(parts, n_estimators=1, max_depth=5))
    rounds = set()
    for trees in 1, 50:
        repeated = {name: replace(model, iterations=model.iterations * trees) for name, model in models.items()}
        rounds.add(cost(lambda party, data, own=repeated: score(party, own[party.name], data), parts)[0])
    assert len(rounds) == 1
    assert max(rounds) <= 25
