"""XGBoost on the pooled columns, with two threads. Its time includes binning."""

from pathlib import Path
from time import perf_counter

import numpy as np
import xgboost

from bench import data
from bench.processes import SCORES, Steps, Task, serve

_THREADS = 2


def train(task: Task) -> Steps:
    parameters = {"objective": "binary:logistic", "nthread": _THREADS} | task["parameters"]
    for ours_only in "monotone", "first_tree_with_label_holder_feature":
        parameters.pop(ours_only, None)
    trees, patience = parameters.pop("n_estimators"), parameters.pop("early_stopping_rounds", None)
    with np.load(Path(task["data"], data.ENCODED)) as arrays:
        x, test = (np.ascontiguousarray(np.hstack([arrays["a" + t], arrays["b" + t]]), "f4") for t in ("", "t"))
        y = arrays["y"].ravel()
    kept = len(x) - round(len(x) * parameters.pop("validation_fraction", 0))
    if task["constraints"]:
        own = range(0, task["features"], task["parties"])
        parameters["monotone_constraints"] = tuple(task["constraints"].get(f"x{k}", 0) for k in own)

    began = perf_counter()
    rows = xgboost.DMatrix(x[:kept], y[:kept], nthread=_THREADS)  # a quarter faster overall than QuantileDMatrix
    held_out = [(xgboost.DMatrix(x[kept:], y[kept:], nthread=_THREADS), "validation")] if kept < len(x) else []
    model = xgboost.train(
        parameters, rows, trees, evals=held_out, early_stopping_rounds=patience, verbose_eval=False
    )
    trained = perf_counter()
    scores = model.inplace_predict(test)
    scored = perf_counter()
    np.save(SCORES, scores)
    return {
        "train": {"seconds": trained - began, "trees": model.num_boosted_rounds()},
        "predict": {"seconds": scored - trained, "versions": {"xgboost": xgboost.__version__}},
    }


if __name__ == "__main__":
    serve(train)
