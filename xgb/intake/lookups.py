"""The conversation of online scoring. The label holder gives each order, and its partners follow.

The ids go out with the scoring's first message, and the partners' shares of the scores come back with its last.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from time import monotonic
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from mpc.errors import InputError, PeerError, Refusal
from mpc.party import Party
from xgb.data.coding import Coding, Recent
from xgb.data.drift import FEWEST_ROWS, compare
from xgb.disclosures import LOOKUPS, REASONS, SCORES
from xgb.files.storage import Part
from xgb.gate import Gate
from xgb.intake.directory import BARRED, Directory, Index
from xgb.intake.queries import Query
from xgb.learners import learner_of
from xgb.learning.explaining import Explaining
from xgb.learning.explanation import Explanation
from xgb.learning.learner import Groups
from xgb.learning.online import OnlineScorer, Told
from xgb.learning.scoring import margins_of
from xgb.text import printable
from xgb.typed import from_peer

DRIFT_ROWS = 1000
REVIEW_SECONDS = 5.0  # between entries in the record, and reports of drift, while requests come
_STREAK = 8  # batches of a lone row without reasons, after which another is expected
_IDLE_SECONDS = 0.25  # a failure of the links reaches a thread only when it wakes

type Declared = Mapping[str, Sequence[str]]  # a party's own groups of columns


@dataclass(frozen=True, eq=False, repr=False)
class Reply:
    """An entry for each row of a query. A row that has no score has None, and no reasons."""

    predictions: list[Any]
    matched: list[bool]
    reasons: list[list[str] | None]


class Inbox(Protocol):
    def ready(self) -> None:
        """The model is prepared."""

    def take(self, seconds: float) -> list[Query] | None:
        """The first queries that wait, which all ask for the same, if any come in time. None ends the task."""

    def reply(self, replies: Sequence[Reply | InputError]) -> None:
        """To the queries that were last taken."""


class _Score(Struct, tag=True):
    ids: list[list[str]]  # for each query
    again: bool  # get ready for a lone row


class _Explain(Struct, tag=True):
    rows: list[int]  # of the batch that has just been scored
    reasons: int
    adverse: str | None


class _Review(Struct, tag=True): ...


class _Stop(Struct, tag=True): ...


_Order = _Score | _Explain | _Review | _Stop


class _Side:
    """What the label holder and a partner do alike."""

    def __init__(self, party: Party, gate: Gate, part: Part, groups: Declared) -> None:
        self._party, self._part, self._model, self._left = party, part, part.model, gate.matching.left
        model, learner = part.model, learner_of(part.model.shape.parameters)
        self._holder = model.shape.label_holder
        self._partners = [name for name in party.names if name != self._holder]
        lookups, scores = gate.open(LOOKUPS, *self._partners), gate.open(SCORES, self._holder)
        self._opening = lookups if party.name == self._holder else scores  # for what this party sends
        self._coding, self._recent = Coding(model.schema, model.questions), Recent(DRIFT_ROWS)
        blank = np.full((1, len(self._coding.features)), np.nan, self._coding.dtype)
        with party.links.phase("setup"):
            self._scorer = OnlineScorer(party, gate, learner, model, self._coding.columns(blank))
            self._explaining, self._obstacle = None, ""
            try:  # all parties refuse alike, and scores can be had all the same
                if self._holder not in gate.allowed(REASONS):
                    raise InputError(
                        f'every party\'s job file needs reasons = ["{self._holder}"] under [disclose]'
                    )
                learner.explainer(party, gate, model, Groups(1, np.zeros(blank.size, np.int64)))
            except InputError as error:
                self._obstacle = f"there are no reasons to be had: {error}"
            else:
                self._explaining = Explaining(party, gate, learner, model, self._holder, groups)

    def _score(self, values: np.ndarray, lacking: np.ndarray, withheld: np.ndarray, again: bool) -> Told | None:
        with self._party.links.phase("scoring"):
            return self._scorer.score(self._coding.columns(values), lacking, withheld, again)

    def _explainer(self) -> Explaining:
        if self._explaining is None:
            raise InputError(self._obstacle)
        return self._explaining

    def _tidy_up(self, values: np.ndarray, matched: np.ndarray, again: bool) -> None:
        """After a batch has been answered."""
        if again:
            self._party.keep_transfers_ready()
        self._recent.add(values)
        self._party.report(("looked up", self._model.run, len(matched), int(np.count_nonzero(matched))))

    def _review(self) -> None:
        self._party.report(("sign",))
        if self._recent.rows >= FEWEST_ROWS:
            columns = self._coding.columns(self._recent.matrix())
            found = compare(self._model.questions, self._part.record.profiles, columns)
            indices = {name: drift.index for name, drift in found.items() if drift.index is not None}
            self._party.report(("drift", self._model.run, indices))


class Asker(_Side):
    """The label holder."""

    def serve(self, inbox: Inbox) -> None:
        due, streak = np.inf, _STREAK
        inbox.ready()
        self._party.report(("note", "ready to score"))
        while (batch := inbox.take(_IDLE_SECONDS)) is not None:
            if batch:
                streak = streak + 1 if len(batch) == len(batch[0].ids) == 1 and not batch[0].explanation else 0
                self._answer(batch, inbox, streak >= _STREAK)
                due = min(due, monotonic() + REVIEW_SECONDS)
            if monotonic() >= due:
                self._order(_Review())
                self._review()
                due = np.inf
        self._order(_Stop())

    def _order(self, order: _Order) -> None:
        for peer in self._partners:
            self._opening.send(self._party, peer, order)

    def _answer(self, batch: list[Query], inbox: Inbox, again: bool) -> None:
        model, asked, ids = self._model, batch[0].explanation, [query.ids for query in batch]
        try:
            if asked:
                self._explainer()
        except InputError as error:
            return inbox.reply([InputError(str(error)) for _ in batch])
        self._order(_Score(ids, again))
        values = np.concatenate([query.values for query in batch])
        none = np.zeros(len(values), bool)
        told = self._score(values, none, none, again)
        assert told is not None
        assert model.scaling is not None
        refusals = self._refusals()
        self._party.report(("asked", sum(len(keys) for place, keys in enumerate(ids) if place not in refusals)))

        units = told.sums + np.concatenate([query.offsets for query in batch], 1)
        margins = margins_of(units, model.scaling.exponent)
        predictions = model.shape.objective.predictions(margins).tolist()
        scores = [each if scored else None for each, scored in zip(predictions, told.scored.tolist(), strict=True)]
        matched, reasons = told.matched.tolist(), self._reasons(values, margins, told.scored, asked)
        replies = (Reply(scores[span], matched[span], reasons[span]) for span in _spans(ids))
        inbox.reply([refusals.get(place, reply) for place, reply in enumerate(replies)])
        return self._tidy_up(values, told.matched, again)

    def _refusals(self) -> dict[int, Refusal]:
        """By the place of the query in its batch."""
        links, kind = self._party.links, list[tuple[int, str]]
        heard = {peer: from_peer(peer, links.receive_json(peer), kind, "its refusals") for peer in self._partners}
        return {k: Refusal(f"{peer} refuses: {printable(why)}") for peer, own in heard.items() for k, why in own}

    def _reasons(
        self, values: np.ndarray, margins: np.ndarray, scored: np.ndarray, asked: Explanation
    ) -> list[list[str] | None]:
        found = {}
        if asked.reasons and (rows := np.flatnonzero(scored).tolist()):
            self._order(_Explain(rows, asked.reasons, asked.adverse))
            explained = self._explainer().explain(self._coding.columns(values[rows]), asked, margins=margins[rows])
            assert explained is not None
            found = dict(zip(rows, explained.reasons or (), strict=True))
        return list(map(found.get, range(len(values))))


class Answerer(_Side):
    """A partner. A query that passes one of its limits is refused alone."""

    def serve(self, directory: Directory, check: Callable[[], object] = lambda: None) -> None:
        """`check` may refuse to go on. It is called at each review."""
        party, holder = self._party, self._holder
        values, scored = np.empty((0, 0)), set[int]()
        while True:
            order = from_peer(holder, party.links.receive_json(holder), _Order, "an order")
            match order:
                case _Score(ids, again):
                    values, withheld = self._look_up(directory.index, ids, again)
                    scored = set(np.flatnonzero(~withheld).tolist())
                case _Explain(rows, reasons, adverse):
                    if not scored.issuperset(rows):
                        raise PeerError(holder, "asked for the reasons of a row that has no score")
                    asked, scored = Explanation(reasons=reasons, adverse=adverse), set()
                    self._explainer().explain(self._coding.columns(values[rows]), asked)
                case _Review():
                    check()
                    self._review()
                case _Stop():
                    return

    def _look_up(self, index: Index, ids: list[list[str]], again: bool) -> tuple[np.ndarray, np.ndarray]:
        """Score a batch. Returns its rows, and those whose scores were withheld."""
        refusals = self._charge(ids)
        rows = index.rows([key.encode() for keys in ids for key in keys])
        for place, _ in refusals:
            rows[_spans(ids)[place]] = BARRED
        values, lacking = index.values(rows), rows < 0
        withheld = rows == BARRED if self._left else lacking
        self._score(values, lacking, withheld, again)
        self._opening.send(self._party, self._holder, refusals)
        self._party.links.flush()
        self._tidy_up(values[~lacking], ~lacking, again)
        return values, withheld

    def _charge(self, ids: list[list[str]]) -> list[tuple[int, str]]:
        """Count the rows against the limits: all at once or, if that is refused, a query at a time."""
        try:
            self._party.report(("asked", sum(map(len, ids))))
        except Refusal as error:
            if len(ids) == 1:
                return [(0, str(error))]
            return [(place, why) for place, keys in enumerate(ids) for _, why in self._charge([keys])]
        return []


def _spans(ids: list[list[str]]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(map(len, ids), initial=0))]
