"""Screening columns before training, as one party."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import mpc
from mpc.errors import InputError
from xgb.disclosures import CORRELATIONS, EVERYONE, HOLDER, SCREEN, SCREEN_OTHERS
from xgb.gate import Gate
from xgb.intake.sources import LabelledSource
from xgb.parameters import Parameters
from xgb.run.task import JOB, Job, Outcome, Request, Served, Task, table_terms
from xgb.typed import Finite, from_peer

if TYPE_CHECKING:
    from xgb.learning.correlations import Correlations

# The parameters that a figure depends on
PARAMETERS = ("objective", "max_bin", "reg_lambda", "min_child_weight", "tweedie_variance_power", "base_score")
type Figures = dict[str, Finite | None]


@dataclass(frozen=True, eq=False, repr=False)
class ScreenOutcome(Outcome):
    """`figures` are by party and column: this party's own, and any that it was shown, under their aliases.

    The `measure` is "iv" or "gain". A column in which all but a few rows are alike has None.
    """

    label_holder: str
    rows: int
    measure: str
    figures: dict[str, Figures]
    aliases: dict[str, str]  # of this party's columns, if they went to another
    correlations: Correlations | None  # at their recipients


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Screen(Request[ScreenOutcome], LabelledSource):
    """Learn how much each of this party's columns tells of the label by itself, as the others do of theirs.

    Another party is shown a column under its name in `aliases`, or else as `column_N`, by its place among the
    features. Only with `real_names` does it get the column's own name instead.
    """

    name = "screen"
    served = Served(JOB, params=dict[str, Any], share=bool, correlations=bool)

    params: Mapping[str, Any] = field(default_factory=dict)  # laid over the job file's
    share: bool = False  # the label holder must see the others' figures
    correlations: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)
    real_names: bool = False

    @classmethod
    def side_by_side(cls, requests: Mapping[str, Self]) -> Mapping[str, Self]:
        """A column that is named to all need be only one's."""
        first, *rest = (
            [*each.options.drop, *each.options.categorical, *each.aliases] for each in requests.values()
        )
        anywhere = tuple(name for name in first if all(name in named for named in rest))
        return {name: replace(each, _anywhere=anywhere) for name, each in requests.items()}

    def task(self, job: Job, party: str) -> Task[ScreenOutcome]:
        self.check_roles(job.label_holder or party, party)
        if self.validation is not None or self.constraints or self.base_margin:
            raise InputError("screening takes no validation rows, constraints or base margin")
        given = job.parameters({}, self.params)
        chosen = {name: value for name, value in given.changed().items() if name in PARAMETERS}
        stump = Parameters(**chosen, n_estimators=1, max_depth=1)
        terms, needs = table_terms(self)
        terms |= {"params": {name: getattr(stump, name) for name in PARAMETERS}, "correlations": self.correlations}
        needs |= {SCREEN: (EVERYONE,), SCREEN_OTHERS: (HOLDER,) * self.share}
        if self.correlations:
            needs[CORRELATIONS] = (job.recipient(CORRELATIONS) or HOLDER,)
        return Task(partial(self._work, stump, job.widths.get(party)), terms, needs, parameters=given)

    def _work(self, parameters: Parameters, width: int | None, party: mpc.Party, gate: Gate) -> ScreenOutcome:
        from xgb.intake.training import take_in
        from xgb.learning.correlations import correlate
        from xgb.learning.evaluation import check_rows
        from xgb.learning.screening import screen

        data = take_in(party, gate, self, parameters, keep_table=self.correlations).data
        holder = gate.label_holder or ""
        check_rows("screening", data)
        aliases, correlations = self._aliases(party.name, list(data.columns)), None
        party.report(("step", "screening", 0, 1))
        if self.correlations:  # first, since it may refuse
            with party.links.phase("correlations"):
                correlations = correlate(party, gate, data, aliases)
        with party.links.phase("screening"):
            own = screen(party, gate, parameters, parameters.min_child_weight, data, width)
            figures, seeing = {party.name: own}, {*gate.allowed(SCREEN_OTHERS), *gate.allowed(CORRELATIONS)}
            if gate.allowed(SCREEN_OTHERS):
                figures |= _share(party, gate, holder, {aliases[name]: value for name, value in own.items()})
        party.report(("step", "screening", 1, 1))
        for name in (name for name, value in own.items() if value is None):
            party.report(("note", f"column {name!r} hardly varies, so its figure would show a few rows' labels"))
        measure = "iv" if parameters.as_objective().most_classes == 2 else "gain"
        return ScreenOutcome(
            holder, data.rows, measure, figures, aliases if seeing - {party.name} else {}, correlations
        )

    def _aliases(self, party: str, names: list[str]) -> dict[str, str]:
        if strangers := [name for name in self.aliases if name not in (*names, *self._anywhere)]:
            raise InputError(f"an alias is given for {strangers[0]!r}, which is none of {party}'s features")
        aliases: dict[str, str] = {}
        for place, name in enumerate(names, 1):
            alias = str(self.aliases.get(name, name if self.real_names else f"column_{place}"))
            if not alias or alias in aliases:
                raise InputError(
                    f"each of {party}'s columns needs an alias of its own, and {name!r} has {alias!r}"
                )
            aliases[alias] = name
        return {name: alias for alias, name in aliases.items()}


def _share(party: mpc.Party, gate: Gate, holder: str, own: Figures) -> dict[str, Figures]:
    """The other parties' figures, at the label holder."""
    opening = gate.open(SCREEN_OTHERS, holder)
    if party.name == holder:
        return {
            name: from_peer(name, party.links.receive_json(name), Figures, "its figures") for name in party.others
        }
    opening.send(party, holder, own)
    party.links.flush()
    return {}
