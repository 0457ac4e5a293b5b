"""Every feature on raw tables, through one interface, from the user's call to its result."""

import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import xgb
from bench import data, raw_data
from bench.deployment import DEALER, JOB, SSXGB, as_party, write_job
from bench.processes import SCORES, Steps, Task, free_addresses, serve
from bench.runners.simulated import booked_seconds, reap_parties, run_parties
from xgb.run.task import Request
from xgb.tasks.evaluate import Evaluate
from xgb.tasks.importance import Importance
from xgb.tasks.predict import Predict
from xgb.tasks.psi import Psi
from xgb.tasks.reveal import Reveal
from xgb.tasks.screen import Screen
from xgb.tasks.train import Train

_LINEAR: dict[str, Any] = {"learner": "linear", "max_iter": 2}


@dataclass(frozen=True)
class Step:
    """A task on a `part` of Alice's rows, if it takes any. `method` does the same with an estimator, X and y."""

    kind: type[Request]
    part: str = ""
    asked: dict[str, Any] = field(default_factory=dict)
    method: Callable[[Any, Any, Any], Any] | None = None


type Timer = Callable[[Step], tuple[float, Any]]  # a step's seconds and, of the step `predict`, the scores


def steps_of(task: Task) -> dict[str, Step]:
    def training(out: str, part: str = "train", method: Any = None, **more: Any) -> Step:
        return Step(Train, part, {"label": "y", "params": task["parameters"], "out": Path(out)} | more, method)

    def linear(trees: Any, X: Any, y: Any) -> None:
        xgb.SecureLinearClassifier(parties=trees.parties, dealer=trees.dealer, **_LINEAR).fit(X, y)

    model = {"model": Path("model")}
    screen = Step(Screen, "train", {"label": "y"}, lambda it, X, y: it.screen(X, y))
    return {
        "screen, as the first call": screen,
        "screen": screen,
        "train": training("model", method=lambda it, X, y: it.fit(X, y)),
        "train, left and many-to-one": training("left", "repeated", join="left", many_to_one=True),
        "train, hidden matches": training("hidden", hide_matches=True),
        "train, linear, 2 steps": training("linear", method=linear, params=_LINEAR),
        "predict": Step(Predict, "test", model, lambda it, X, _: it.predict_proba(X)[:, 1]),
        "contributions": Step(
            Predict, "few", model | {"contributions": True}, lambda it, X, _: it.predict(X, pred_contribs=True)
        ),
        "reasons": Step(Predict, "few", model | {"reasons": 4}),
        "evaluate": Step(Evaluate, "test", model, lambda it, X, y: it.evaluate(X, y)),
        "importance": Step(Importance, "", model, lambda it, *_: it.importances()),
        "reveal": Step(Reveal, "", model | {"to": "alice"}, lambda it, *_: it.reveal()),
        "psi": Step(Psi, "train"),
    }


def _files(task: Task, part: str) -> dict[str, Path]:
    return {"alice": data.table(task, part, "alice"), "bob": data.table(task, "all", "bob")}


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = perf_counter()
    result = call()
    return perf_counter() - began, result


@contextmanager
def engine(task: Task) -> Iterator[Timer]:
    """Only matching and the protocols count, as in the other jobs."""

    def run(step: Step) -> tuple[float, Any]:
        requests = {
            name: step.kind(**step.asked, **({"data": file, "ids": ("id",)} if step.part else {}))  # type: ignore[arg-type]
            for name, file in _files(task, step.part).items()
        }
        outcomes = run_parties(task, requests)
        seconds = max(
            each.train_seconds + each.usage.psi_seconds
            if step.kind is Train
            else booked_seconds(each.usage.phases)
            for each in outcomes.values()
        )
        return seconds, getattr(outcomes["alice"], "predictions", None)

    yield run
    reap_parties()


@contextmanager
def command_line(task: Task) -> Iterator[Timer]:
    def run(step: Step) -> tuple[float, Any]:
        asked = {"no_dealer": not task["options"]["dealer"], **step.asked}
        asked |= asked.pop("params", {})
        if step.kind in (Predict, Psi, Reveal):
            asked["out"] = "model.json" if step.kind is Reveal else "out.csv"
        command = [*SSXGB, step.kind.name]
        if step.part:
            command += ["--id=id", *(f"--party={name}={file}" for name, file in _files(task, step.part).items())]
        command += [f"--{k.replace('_', '-')}{'' if x is True else f'={x}'}" for k, x in asked.items() if x]
        seconds, _ = _timed(lambda: subprocess.run(command, check=True))
        return seconds, pd.read_csv("out.csv")["prediction"] if step.kind is Predict else None

    yield run


@contextmanager
def estimators(task: Task) -> Iterator[Timer]:
    """They take one frame, of rows that are already joined."""
    read = cache(pd.read_csv)
    parties = {name: list(read(file).filter(like="_")) for name, file in _files(task, "few").items()}
    estimator = xgb.SecureXGBClassifier(parties=parties, dealer=task["options"]["dealer"], **task["parameters"])

    def run(step: Step) -> tuple[float, Any]:
        X = pd.merge(*map(read, _files(task, step.part or "few").values()), on="id").drop(columns="id")
        y, method = X.pop("y"), step.method
        assert method is not None
        return _timed(lambda: method(estimator, X, y))

    yield run
    reap_parties()


@contextmanager
def standing(task: Task) -> Iterator[Timer]:
    """Alice has data frames and `xgb.connect`. Bob and any dealer are up before her first call."""
    others, only = ["bob", "dealer"][: 1 + task["options"]["dealer"]], ["alice"]
    addresses = {name: {"address": each} for name, each in zip(others, free_addresses(2), strict=False)}
    consent = dict.fromkeys(("contributions", "reasons", "evaluate", "reveal"), only)
    write_job(
        {"alice": {}} | addresses,
        {
            "disclose": consent | dict.fromkeys(("screen", "importance"), data.NAMES[:2]),
            "limits": {"rows_per_day": 10**9, "jobs_per_day": 100, "min_rows": 1},
            "limits.params": {name: [x, x] for name, x in task["parameters"].items()}
            | {"learner": ["linear"], "max_iter": [1, 9]},
        },
    )
    bob = as_party("bob", "serve", "--data", _files(task, "")["bob"], "--id", "id", "--models", "served")
    frames = {part: pd.read_csv(_files(task, part)["alice"]) for part in raw_data.PARTS}
    with ExitStack() as stack:
        for command in [bob, [*DEALER, "--forever"]][: len(others)]:
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            _await_standing(process.stderr or ())
        partner = cache(lambda: stack.enter_context(xgb.connect(JOB, as_party="alice", key="alice.key")))

        def run(step: Step) -> tuple[float, Any]:
            asked = step.asked | ({"data": frames[step.part], "ids": "id"} if step.part else {})
            seconds, outcome = _timed(lambda: getattr(partner(), step.kind.name)(**asked))
            return seconds, getattr(outcome, "predictions", None)

        yield run


def _await_standing(log: Iterable[str]) -> None:
    for line in log:
        print(line, end="")
        if "standing by" in line:
            return
    raise SystemExit("the partner or the dealer did not start")


def measure(task: Task) -> Steps:
    interface, steps = _INTERFACES[task["options"]["interface"]], {}
    with interface(task) as run:
        for title, step in steps_of(task).items():
            if step.method or interface is not estimators:
                seconds, scores = run(step)
                steps[title] = {"seconds": seconds}
                if title == "predict":
                    np.save(SCORES, scores)
    return steps


_INTERFACES = {each.__name__: each for each in (engine, command_line, estimators, standing)}

if __name__ == "__main__":
    serve(measure)
