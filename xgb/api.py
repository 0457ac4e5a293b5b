"""The tasks as functions, each for one party of a job file, with the others on their own machines."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpc.net.probe import Route
from xgb.files.envelope import Stored
from xgb.run.connection import Listener
from xgb.run.job_file import read_job
from xgb.run.member import FilePath, dealer_of
from xgb.run.progress import showing
from xgb.run.remote import Remote, Standing
from xgb.run.task import Outcome, Request
from xgb.tasks.evaluate import Evaluate
from xgb.tasks.importance import Importance
from xgb.tasks.predict import Predict
from xgb.tasks.psi import Psi
from xgb.tasks.reveal import Reveal
from xgb.tasks.screen import Screen
from xgb.tasks.train import Train

_COMMON = """

`job` is the job file's path, `as_party` this party's name in it, and `key` the path of its private key. With
`dealer=False`, two parties do without the job's dealer. `on_report(name, event)` hears of progress. Bad input
raises `mpc.InputError`, and another process's failure `mpc.PeerError`.
"""


def _names(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else (str(given),)


def _stored(model: FilePath | bytes) -> Stored:
    return model if isinstance(model, bytes) else Path(model)


# What an argument is turned into, by its field's type. A frame's column labels, and its classes, may be numbers.
_CONVERSIONS: dict[Any, Callable[[Any], Any]] = {
    kind: convert
    for plain, convert in ((str, str), (Path, Path), (Stored, _stored), (tuple[str, ...], _names))
    for kind in (plain, plain | None)
}


class Partners:
    """What `connect` gives: a method for each task's function, without the arguments that `connect` took."""

    def __init__(self, connection: Standing) -> None:
        self._connection, self._turn = connection, threading.Lock()

    if TYPE_CHECKING:

        def __getattr__(self, task: str) -> Callable[..., Any]: ...


def _as_function[R: Outcome](kind: type[Request[R]]) -> Callable[..., R]:
    """The request's fields become keyword arguments. None leaves one at its default. `Partners` gets it too."""
    types = {each.name: each.type for each in fields(kind)}

    def perform(connection: Remote, asked: dict[str, Any]) -> R:
        given = {name: _CONVERSIONS.get(types[name], lambda x: x)(x) for name, x in asked.items() if x is not None}
        return connection.run({connection.here[0]: kind(**given)})[connection.here[0]]

    def method(self: Partners, **asked: Any) -> R:
        inspect.Signature(own).bind(**asked)
        with self._turn:
            return perform(self._connection, asked)

    def run(
        job: FilePath,
        *,
        as_party: str,
        key: FilePath,
        dealer: bool = True,
        on_report: Listener = None,
        **asked: Any,
    ) -> R:
        signature.bind(job, as_party=as_party, key=key, **asked)
        with Remote(read_job(job), as_party, key, dealer and kind.uses_dealer, on_report) as connection:
            return perform(connection, asked)

    *common, _ = inspect.signature(run).parameters.values()
    own = [each for each in inspect.signature(kind).parameters.values() if not each.name.startswith("_")]
    run.__signature__ = signature = inspect.Signature([*common, *own])  # type: ignore[attr-defined]
    itself, _ = inspect.signature(method).parameters.values()
    method.__signature__ = inspect.Signature([itself, *own])  # type: ignore[attr-defined]
    run.__name__ = run.__qualname__ = method.__name__ = kind.name
    method.__doc__ = inspect.cleandoc(kind.__doc__ or "")
    run.__doc__ = method.__doc__ + _COMMON
    setattr(Partners, kind.name, method)
    return run


screen = _as_function(Screen)
train = _as_function(Train)
evaluate = _as_function(Evaluate)
predict = _as_function(Predict)
psi = _as_function(Psi)
importance = _as_function(Importance)
reveal = _as_function(Reveal)


@contextmanager
def connect(
    job: FilePath,
    *,
    as_party: str,
    key: FilePath,
    dealer: bool = True,
    on_report: Listener = None,
    progress: bool | None = None,
) -> Iterator[Partners]:
    """Meet the others once, and run any number of tasks, as in `partner.train(data="a.csv", ...)`.

    The others run `ssxgb serve`, or the same tasks in a block of their own. A request that is refused raises
    `mpc.InputError`, and harms no other. After `mpc.PeerError` the next task meets the others anew.
    `progress` shows bars, by default in a notebook.
    """
    with (
        showing(progress, on_report) as listener,
        Standing(read_job(job), as_party, key, dealer, listener) as connection,
    ):
        yield Partners(connection)


def deal(
    job: FilePath, *, key: FilePath, workers: int | None = None, ray: str | None = None, on_report: Listener = None
) -> list[Route]:
    """Be the dealer, for whichever one task the parties run. If that is a check, return what it measured."""
    dealer = dealer_of(read_job(job), key, on_report)
    with dealer.excusing():
        dealer.deal(workers, ray)
    return dealer.routes
