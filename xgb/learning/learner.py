"""A learner, as the tasks and the files see it: what it is given, what it makes, and what it can do."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from mpc.party import Party
from mpc.rings import Ring
from mpc.shares import Shared
from xgb.data.columns import Columns
from xgb.data.questions import Questions
from xgb.data.schema import Schema
from xgb.data.values import Column
from xgb.gate import Gate, Opening
from xgb.learning.parameters import JobParameters
from xgb.learning.shape import JobShape
from xgb.learning.union import Places
from xgb.objectives.scaling import Labels, Scaling, Targets

type Arrays = dict[str, Any]  # shares and NumPy arrays, by name. The learner says what they are.


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One party's rows, aligned with the other parties'. Only the label holder has `labels`.

    Where ids may repeat, `groups` numbers each row's id from 0. Where the matches are hidden, the rows are this
    party's own and have `places`: only `in_union` are the columns aligned, while the labels stay as they are.
    """

    columns: Columns
    labels: Labels | None = None
    groups: np.ndarray | None = field(default=None, kw_only=True)
    places: Places | None = field(default=None, kw_only=True)

    @property
    def rows(self) -> int:
        return self.columns.rows

    def take(self, rows: np.ndarray) -> Dataset:
        labels, places = self.labels and self.labels.take(rows), self.places and self.places.take(rows)
        groups = None if self.groups is None else self.groups[rows]
        return Dataset(self.columns.take(rows), labels, groups=groups, places=places)

    def in_union(self) -> Dataset:
        return replace(self, columns=self.columns.spread(self.places.rows)) if self.places else self


@dataclass(frozen=True, eq=False, repr=False)
class Model[S: JobShape]:
    """One party's part. `run` is a random name that all parts have in common. Only the label holder has `scaling`.

    `iterations` has what each iteration added, such as a boosting round's trees. Any first few are a model too.
    An unfinished model may have a `state`: private values that follow from them, and spare a resume some work.
    """

    party: str
    run: str
    shape: S
    schema: Schema
    questions: Questions
    scaling: Scaling | None
    iterations: tuple[Arrays, ...]
    state: Arrays | None = None

    def targets(self, data: Dataset, training: bool = False) -> Targets | None:
        """At the label holder. Only rows for `training` are weighted by their class.

        In a union, the rows that it lacks get the targets of its last, and never count.
        """
        if self.scaling is None or data.labels is None:
            return None
        own = self.shape.objective.targets(data.labels, self.scaling, training)
        return own.take(data.places.rows) if data.places else own


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """What one party brings to training. `constraints` maps its own columns to 1 (increasing) or -1.

    `start` is a model to add iterations to or, with `resume`, an unfinished model of this very job.
    """

    parameters: JobParameters
    data: Dataset
    validation: Dataset | None = None
    constraints: Mapping[str, int] = field(default_factory=dict)
    width: int | None = None  # what to pad the questions to
    start: Model | None = None
    resume: bool = False
    stoppable: bool = False  # by `OnIteration`


@dataclass(frozen=True)
class Estimate:
    """Of training: the bytes on all links, the rounds of messages, and one core's seconds at each process."""

    traffic: int
    rounds: int
    seconds: float


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """All parties' `count` groups of columns, and in `own` the private group of each of this party's features."""

    count: int
    own: np.ndarray


# Some rows' contributions (outputs, groups + 1, rows), in 64 bits. The last is the bias. They add up to `sums`.
type Explainer = Callable[[Columns], Shared]

# Some rows' `sums`. Its second argument promises that the dealer's next work is another call, likely for one row.
type Prepared = Callable[[Columns, bool], Shared]

# It is given the model so far, and the metrics that this party saw. All parties stop if it returns True.
type OnIteration = Callable[[Model, dict[str, float]], bool | None]


class Learner(Protocol):
    """Every party calls a method that takes a party. The parties have agreed on the parameters and the model."""

    shape: type[JobShape]

    def questions(
        self, columns: Mapping[str, Column], bins: int, constrained: Collection[str], width: int | None
    ) -> Questions:
        """A party's buckets, and the width that the others learn."""
        return Questions.fit(columns, bins, constrained, width)

    def fit(self, party: Party, gate: Gate, training: Training, on_iteration: OnIteration) -> Model: ...

    def sums(self, party: Party, gate: Gate, model: Model, columns: Columns, ring: Ring) -> Shared:
        """What the model adds to each row's first margins (outputs, rows), in a ring of up to 64 bits."""

    def prepared(self, party: Party, gate: Gate, model: Model, ring: Ring) -> Prepared:
        """`sums`, for a few rows at a time and many times in one task. A learner may make that quicker."""
        return lambda columns, again: self.sums(party, gate, model, columns, ring)

    def explainer(self, party: Party, gate: Gate, model: Model, groups: Groups) -> Explainer:
        """Refuses at once what it cannot explain, and sends nothing yet. The result may serve many tasks."""

    def importance(self, party: Party, opening: Opening, model: Model) -> dict[str, dict[str, float]]:
        """Figures by name, for each of this party's own features."""

    def export(self, party: Party, opening: Opening, model: Model) -> dict[str, Any] | None:
        """The whole model as JSON values, at the one recipient."""

    def is_sound(self, model: Model) -> bool:
        """Whether arrays that were read from a file can be this model's."""

    def describe(self, model: Model) -> tuple[str, str, str]:
        """For people: the model's size, what this part can tell of it, and what it cannot."""

    def memory(self, shape: Any, dealer: bool, holds_label: bool = False) -> dict[str, int]:
        """The bytes that training takes at one party, by what makes them grow."""

    def estimate(self, shape: Any, dealer: bool) -> Estimate:
        """Without matching ids or validation."""
