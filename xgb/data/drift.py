"""Whether a party's rows still look like those that it trained on. All of it is local, and none of it is sent.

A value is *strange* if it is a category that the model does not know, or a number of another magnitude than the
training values. Other units multiply a column, while time and growth mostly add to it, so a date, a year or a
counter that moves on is not strange.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from xgb.data.columns import Columns
from xgb.data.questions import Feature, Questions
from xgb.data.values import LARGEST, Categories, Column
from xgb.typed import Count, Finite

FEWEST_ROWS = 20  # fewer may well be one customer's, and prove nothing

_SAMPLE = 10_000
_DEVIATIONS = 5  # chance passes this once in three million columns
_FACTOR = 5  # beyond ordinary growth
_GROUPS = 10
_CATEGORIES_IN_VERSION_1 = 64  # a column with fewer had lost none


@dataclass(frozen=True, repr=False)
class Scale:
    """Where a column's numbers lay, apart from the `commonest`, which may be a mere 0 or -999.

    `low` and `high` are the 1st and 99th percentiles, and `small` is the 5th of the magnitudes other than 0.
    """

    commonest: Finite
    low: Finite
    high: Finite
    small: Finite

    @classmethod
    def of(cls, values: np.ndarray) -> Scale:
        commonest = _commonest(values)
        rest = values[values != commonest]
        low, high = np.quantile(rest if len(rest) else [commonest], [0.01, 0.99], method="nearest").tolist()
        sizes = np.abs(rest[rest != 0])
        return cls(commonest, low, high, float(np.quantile(sizes, 0.05, method="lower")) if len(sizes) else 0.0)

    @property
    def large(self) -> float:
        return max(abs(self.low), abs(self.high))

    def strange(self, values: np.ndarray) -> np.ndarray:
        reach = max(self.high - self.low, self.large)
        tiny = np.abs(values) < self.small / 2
        # Within the range, a few values near 0 are somebody's question, as in a plot of partial dependence.
        shrunk = (values != 0) & (len(np.unique(values[tiny])) >= FEWEST_ROWS / 2)
        outside = np.maximum(self.low - values, values - self.high)
        return ((outside > reach) | (tiny & (shrunk | (outside > 0)))) & (values != self.commonest)


@dataclass(frozen=True, repr=False)
class Profile:
    """How a sample of rows fell in one column: the count in each bucket, and three counts that cut across them."""

    buckets: list[Count]
    blank: Count
    commonest: Count
    strange: Count
    scale: Scale | None  # None for categories

    def fits(self, feature: Feature) -> bool:
        most = max(self.blank + self.commonest + self.strange, 1)
        return len(self.buckets) == feature.bucket_count and self.rows >= most

    @property
    def rows(self) -> int:
        return sum(self.buckets)

    @property
    def usual(self) -> int:
        return self.rows - self.blank - self.strange


@dataclass(frozen=True)
class Drift:
    """How one column of a batch compares with training.

    `index` is the population stability index, if the model has a profile. `change` says what became of most of
    the values, if anything did, and `certain` that there are rows enough to refuse them.
    """

    index: float | None
    change: str = ""
    certain: bool = False


def profile(questions: Questions, columns: Columns, earlier: Mapping[str, Profile]) -> dict[str, Profile]:
    """What to remember of the training rows. A few that continue a model do not replace an `earlier` many."""
    found = {}
    for feature, column, buckets in _sample(questions, columns):
        own = _count(column, buckets, None if isinstance(column, Categories) else Scale.of(_numbers(column)))
        found[feature.name] = max(own, earlier.get(feature.name, own), key=lambda each: each.rows)
    return found


def compare(questions: Questions, profiles: Mapping[str, Profile], columns: Columns) -> dict[str, Drift]:
    """Each column's drift, from at most 10,000 of the rows. A model of version 1 has no `profiles`."""
    found = {}
    for feature, column, buckets in _sample(questions, columns):
        then = profiles.get(feature.name)
        now = _count(column, buckets, then.scale if then else _implied_scale(feature, column))
        index = _stability(then, now) if then else None
        used = feature.bucket_count > 2 or feature.blanks  # or else no split can ask about it
        change = _change(then or _implied_profile(feature, now), now) if used else ""
        if used and not change and then and then.scale and not isinstance(column, Categories):
            change = _rescaled(then, _numbers(column))
        found[feature.name] = Drift(index, change, bool(change) and now.rows >= FEWEST_ROWS)
    return found


def _sample(questions: Questions, columns: Columns) -> list[tuple[Feature, Column, np.ndarray]]:
    """Each feature's values and counts by bucket. The rows are drawn at random, since files are often sorted."""
    if not (columns := columns.own()).rows:
        return []
    if columns.rows > _SAMPLE:
        columns = columns.take(np.sort(np.random.default_rng(0).choice(columns.rows, _SAMPLE, replace=False)))
    values = dict(columns)
    return [
        (feature, values[feature.name], np.bincount(buckets, minlength=feature.bucket_count))
        for feature, buckets in zip(questions.features, questions.buckets(values, columns.rows), strict=True)
    ]


def _numbers(column: np.ndarray) -> np.ndarray:
    return column[~np.isnan(column)].astype(np.float64).clip(-LARGEST, LARGEST)


def _commonest(values: np.ndarray) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]) if len(values) else 0.0


def _count(column: Column, buckets: np.ndarray, scale: Scale | None) -> Profile:
    blank = int(np.sum(column.codes < 0 if isinstance(column, Categories) else np.isnan(column)))
    if isinstance(column, Categories) or scale is None:
        return Profile(buckets.tolist(), blank, 0, int(buckets[0]) - blank, None)
    values = _numbers(column)
    commonest, strange = int(np.sum(values == scale.commonest)), int(np.sum(scale.strange(values)))
    return Profile(buckets.tolist(), blank, commonest, strange, scale)


def _implied_scale(feature: Feature, column: Column) -> Scale | None:
    """From the thresholds alone. Beyond the outer ones lay one bucket's rows, or else a single common value."""
    cuts = [each for each in feature.thresholds if each > -LARGEST]
    if isinstance(column, Categories) or len(cuts) < 4:
        return None
    return Scale(_commonest(_numbers(column)), cuts[0], cuts[-1], min(abs(each) for each in cuts if each))


def _implied_profile(feature: Feature, now: Profile) -> Profile:
    """The batch, with no blank and no strange value where the feature shows that training had none."""
    lost_some = feature.blanks and len(feature.categories or ()) >= _CATEGORIES_IN_VERSION_1
    return replace(now, blank=now.blank * feature.blanks, strange=now.strange * lost_some)


def _change(then: Profile, now: Profile) -> str:
    """Judged over all rows, and over those that say something: a column may be mostly blank or 0 by nature."""
    telling = [(each.usual - each.commonest, each.rows - each.blank - each.commonest) for each in (then, now)]
    if not (
        _fell((then.usual, then.rows), (now.usual, now.rows))
        or (now.strange >= max(FEWEST_ROWS, now.rows / 20) and _fell(*telling))
    ):
        return ""
    gain = {what: getattr(now, what) / now.rows - getattr(then, what) / then.rows for what in ("blank", "strange")}
    if gain["blank"] > gain["strange"]:
        return (
            f"is blank in {now.blank / now.rows:.0%} of the rows, against {then.blank / then.rows:.0%} in training"
        )
    share = f"{now.strange / (now.rows - now.blank - now.commonest):.0%} of its values"
    if now.scale is None:
        return f"has categories that the model does not know, for {share}"
    usual = f"{now.scale.low:.4g} to {now.scale.high:.4g}"
    return f"is far from its training values, such as {usual}, for {share}, as if in other units"


def _rescaled(then: Profile, values: np.ndarray) -> str:
    """A widely spread column overlaps itself in other units. Both its ends then move by one factor."""
    before, now = then.scale, Scale.of(values)
    counts = then.usual - then.commonest, int(np.count_nonzero(values != now.commonest))
    if before is None or min(counts) < FEWEST_ROWS or not (before.small and before.large and now.small):
        return ""
    least, most = sorted((now.small / before.small, now.large / before.large))
    factor = math.sqrt(least * most)
    # The standard error of its logarithm, were the values lognormal.
    error = 0.55 * math.log(before.large / before.small) * math.sqrt(sum(1 / count for count in counts))
    if most > 3 * least or max(least, 1 / most) < _FACTOR or abs(math.log(factor)) < _DEVIATIONS * error:
        return ""
    return f"has values about {float(f'{factor:.2g}'):,g} times those of training, as if in other units"


def _fell(then: tuple[int, int], now: tuple[int, int]) -> bool:
    """Whether a share, given as (count, total), has halved, fallen by 25 points, and not by chance (a z-test)."""
    if not then[1]:
        return False
    before, after, both = then[0] / then[1], now[0] / now[1], (then[0] + now[0]) / (then[1] + now[1])
    error = math.sqrt(both * (1 - both) * (1 / then[1] + 1 / now[1]))
    return before - after > max(before / 2, 0.25, _DEVIATIONS * error)


def _stability(then: Profile, now: Profile) -> float:
    """The sum of (p - q) ln(p / q), over bucket 0 and ten groups of the others with about equal training rows."""
    expected, actual = (np.array(each.buckets) / each.rows for each in (then, now))
    groups = np.arange(len(expected))
    if len(groups) > _GROUPS + 1:
        order = groups[1:] if then.scale else 1 + np.argsort(-expected[1:], kind="stable")
        middles = expected[order].cumsum() - expected[order] / 2
        groups[order] = 1 + np.minimum(_GROUPS * middles / max(1 - expected[0], 1e-9), _GROUPS - 1).astype(int)
    p, q = (np.maximum(np.bincount(groups, shares), 1e-4) for shares in (expected, actual))
    return float(np.sum((p - q) * np.log(p / q)))
