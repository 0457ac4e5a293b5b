"""One run of training: telling the callbacks of each round, and summing up."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xgb import local
from xgb.estimators.settings import Callback
from xgb.jobs import TrainOutcome, TrainRequest, Usage


@dataclass(frozen=True)
class Report:
    """What `fit` cost and disclosed. `rounds` are of communication, and `columns` says how each was read."""

    seconds: float
    train_seconds: float
    bytes: int
    rounds: int
    disclosures: tuple[str, ...]
    columns: dict[str, list[str]]


class _Stop(Exception):
    """A callback wants no round after this one."""


class _Listener:
    def __init__(self, holder: str, callbacks: Sequence[Callback], planned: int) -> None:
        self._holder, self._callbacks, self._planned = holder, callbacks, planned
        self.grown = 0
        self.columns: dict[str, list[str]] = {}
        self.notes: list[str] = []

    def __call__(self, party: str, event: Any) -> None:
        match event:
            case "columns", _, lines:
                self.columns[party] = lines
            case "note", text:
                self.notes.append(text)
            case "round", number, metrics if party == self._holder:
                self.grown += 1
                answers = [callback(number, dict(metrics)) for callback in self._callbacks]
                if any(answers) and self.grown < self._planned:
                    raise _Stop


def train(
    requests: Mapping[str, TrainRequest], holder: str, callbacks: Sequence[Callback]
) -> tuple[dict[str, TrainOutcome], Report]:
    parameters = requests[holder].parameters
    listener = _Listener(holder, callbacks, parameters.n_estimators)
    try:
        outcomes = local.train(requests, listener)
    except _Stop:
        # The parties do not wait for callbacks, and have all been stopped. Training is deterministic, so a job of
        # that many rounds gives the very model that the callback saw.
        shorter = replace(parameters, n_estimators=listener.grown)
        outcomes = local.train({name: replace(each, parameters=shorter) for name, each in requests.items()})
    for note in listener.notes:
        warnings.warn(note, stacklevel=3)
    usage, seconds = Usage.total(outcomes.values()), max(each.train_seconds for each in outcomes.values())
    columns = {party: listener.columns[party] for party in requests}
    return outcomes, Report(
        usage.seconds, seconds, usage.bytes, usage.rounds, outcomes[holder].disclosures, columns
    )
