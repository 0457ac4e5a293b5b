"""Tables as organisations have them: CSV files with text ids in any order, amounts, dates, categories and blanks.

Alice has the `PARTS`, with the label `y`. Bob has one table, `all`, which lacks a tenth of her training ids and
has as many of his own. `encoded.npz` has only the test rows' labels.
"""

from pathlib import Path

import numpy as np
import polars as pl

from bench import data
from bench.processes import Task

PARTS = "train", "repeated", "test", "few"  # the second is the first with ids that repeat
EXPLAINED = 200  # rows in the last


def write(task: Task) -> None:
    random, rows, tested = np.random.default_rng(0), task["rows"], task["test_rows"]
    count = tested + rows + rows // 10
    ids = pl.Series("id", [f"CU-{number:09X}" for number in random.choice(16**9, count, replace=False)])
    (alice, own), (bob, other) = (_columns(name[0], count, random) for name in data.NAMES[:2])
    y = own + other + own * other / 2 + random.logistic(size=count) > 1.5
    alice = alice.select(ids, pl.all(), y=pl.Series(np.where(y, "yes", "no")))
    train = alice[tested : tested + rows]
    repeated = train.with_columns(train["id"].gather(random.choice(rows, rows)))
    for part, table in zip(PARTS, (train, repeated, alice[:tested], alice[:EXPLAINED]), strict=True):
        table.write_csv(data.table(task, part, "alice"))
    known = random.permutation(np.r_[:tested, tested + rows // 10 : count])
    bob.select(ids, pl.all())[known].write_csv(data.table(task, "all", "bob"))
    np.savez(Path(task["data"], data.ENCODED), yt=y[:tested])


def _columns(prefix: str, count: int, random: np.random.Generator) -> tuple[pl.DataFrame, np.ndarray]:
    """A party's eight columns, and its part of the label's log odds."""

    def blanked(values: np.ndarray, share: float) -> pl.Series:
        return pl.Series(values).set(pl.Series(random.random(count) < share), None)

    size, ratio, visits = random.standard_normal(count), random.beta(2, 5, count), random.poisson(2, count)
    region, plans = random.zipf(1.5, count) % 6, np.array(["basic", "plus", "family, large", "Prämie"])
    columns = {
        "amount": blanked(np.exp(8 + size).round(2), 0.05),
        "ratio": blanked(ratio.round(4), 0.2),
        "visits": visits,
        "age": random.integers(18, 90, count),
        "since": np.datetime64("2015-01-01") + random.integers(3650, size=count),
        "region": blanked(np.array([f"Region {letter}" for letter in "ABCDEF"])[region], 0.03),
        "plan": random.choice(plans, count),
        "owner": blanked(random.choice(["yes", "no"], count), 0.1),
    }
    signal = size / 2 + 3 * (ratio - 0.3) + (visits - 2) / 4 + (region % 3 - 1) / 3
    return pl.DataFrame({f"{prefix}_{name}": column for name, column in columns.items()}), signal
