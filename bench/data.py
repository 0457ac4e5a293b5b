"""The jobs' inputs, and how good a result is. SecretFlow's Python 3.10 imports this.

A folder of tables has `train_NAME` and `test_NAME` for each party, with the label `y` at the first. For the peers,
`encoded.npz` has the same rows as numbers: the first party's columns `a`, the others' `b` and the labels `y`, and
`at`, `bt` and `yt` for the test rows.
"""

from pathlib import Path
from typing import Any

import numpy as np

from bench.processes import Task

NAMES = ("alice", "bob", "carol", "dave")
ENCODED = "encoded.npz"
OPERATIONS = {
    "multiply": np.multiply,
    "compare": np.less,
    "divide": np.divide,
    "sigmoid": lambda x, _: 1 / (1 + np.exp(-x)),
}
WARM_UP_ELEMENTS = 1_000
# In quick operations, SPU's compiling for each shape and either side's first use of its memory would show.
WARMED_UP_WHOLE = ("multiply", "compare")


def table(task: Task, part: str, name: str) -> Path:
    stem = Path(task["data"], f"{part}_{name}")
    return stem.with_suffix(".csv" if task["bank"] or task["kind"] in ("psi", "interfaces") else ".parquet")


def write_tables(task: Task) -> None:
    """Normal features, and labels that depend on ten of them, taken from the parties in turn.

    With an `overlap`, the tables have ids, and only so many of the training rows match.
    """
    import polars as pl

    random, parties = np.random.default_rng(0), task["parties"]
    encoded: dict[str, np.ndarray] = {}
    for part, rows, suffix in ("train", task["rows"], ""), ("test", task["test_rows"], "t"):
        x = random.standard_normal((task["features"], rows), np.float32)
        signal = np.linspace(1, 0.1, 10, dtype=np.float32) @ x[:10] + x[1] * x[4]
        y = _labels(task["parameters"], signal, random)
        common = round(rows * task["overlap"]) if task["overlap"] and part == "train" else rows
        for index, name in enumerate(NAMES[:parties]):
            columns = {f"x{k}": x[k] for k in range(index, len(x), parties)}
            if task["overlap"]:
                columns["id"] = 13 * 10**9 + np.r_[:common, common + index * rows : (1 + index) * rows]
            pl.DataFrame(columns if index else columns | {"y": y}).write_parquet(table(task, part, name))
        first = np.arange(len(x)) % parties == 0
        encoded |= {
            "a" + suffix: x[first, :common].T,
            "b" + suffix: x[~first, :common].T,
            "y" + suffix: y[:common],
        }
    np.savez(Path(task["data"], ENCODED), allow_pickle=False, **encoded)


def _labels(parameters: dict[str, Any], signal: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if parameters.get("objective") == "reg:tweedie":
        return random.gamma(random.poisson(np.exp(signal / 4)), 1.0)
    if classes := parameters.get("num_class"):
        return signal.argsort().argsort() * classes // len(signal)
    return (signal + random.logistic(size=len(signal)) > 0).astype(np.int8)


def write_ids(task: Task) -> None:
    """Two shuffled lists of 11-digit ids. The second has half of the first's."""
    import polars as pl

    random, few = np.random.default_rng(0), task["few_ids"] or task["rows"]
    for name, first, count in zip(NAMES, (0, few - few // 2), (few, task["rows"]), strict=False):
        pl.DataFrame({"id": 13 * 10**9 + 97 * (first + random.permutation(count))}).write_csv(
            table(task, "train", name)
        )


def matches(task: Task, found: int) -> dict[str, int]:
    return {"miscount": abs(found - (task["few_ids"] or task["rows"]) // 2)}


def operands(count: int) -> tuple[np.ndarray, np.ndarray]:
    """x in [-8, 8) and ±y in [1/2, 8), on a grid that every system holds exactly."""
    random = np.random.default_rng(0)
    x, y = random.integers(-8 << 12, 8 << 12, count), random.integers(1 << 11, 8 << 12, count)
    return x / 4096, y * random.choice([-1, 1], count) / 4096


def error(operation: str, found: np.ndarray) -> dict[str, float]:
    expected = OPERATIONS[operation](*operands(len(found)))  # type: ignore[operator]
    return {"largest error": float(np.abs(found.astype(float) - expected).max())}


def accuracy(task: Task, scores: Path) -> dict[str, float]:
    from sklearn import metrics

    found, labels = np.load(scores), np.load(Path(task["data"], ENCODED))["yt"].ravel()
    if len(labels) == 1:
        return {}
    if found.ndim == 2:
        return {"accuracy": float(metrics.accuracy_score(labels, found.argmax(axis=1)))}
    if task["parameters"].get("objective") == "reg:tweedie":
        return {"RMSE": float(metrics.root_mean_squared_error(labels, found))}
    return {"AUC": float(metrics.roc_auc_score(labels, found))}
