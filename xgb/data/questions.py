"""Binning: a party's columns become buckets, and ranges of buckets become yes/no questions.

Bucket 0 holds missing values, and categories that were not kept. Values are in buckets 1 to B.
Numbers are rounded to float32 first, as XGBoost rounds them, so an exported model answers alike.
"""

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import types

from mpc.errors import InputError
from mpc.kernels.jit import kernel, reads, u16, writes
from protocols.matrices.selectors import Selectors
from xgb import limits
from xgb.data.columns import Columns
from xgb.data.values import LARGEST, Categories, Column, folded, single

LEAST_CATEGORY_ROWS = 5  # a rarer one teaches little, and its name may be a person's


@dataclass(frozen=True)
class Feature:
    """How one column is cut into buckets."""

    name: str
    thresholds: tuple[float, ...] = ()  # ascending; x < thresholds[i] means buckets 1 to i + 1
    categories: tuple[str, ...] | None = None  # categories[i] is bucket i + 1; None for a numeric column
    blanks: bool = False  # some of the training rows, but not all, were in bucket 0

    def __post_init__(self) -> None:
        cuts, names = single(np.array(self.thresholds)), self.categories or ()
        if not (np.isfinite(cuts).all() and np.unique(cuts).tolist() == list(self.thresholds)):
            raise ValueError("thresholds must be ascending, and finite in float32")
        if (len(cuts) and self.categories is not None) or len(set(names)) < len(names):
            raise ValueError("a column has either thresholds or distinct categories")
        if len(cuts) + len(names) > limits.MAX_BINS:
            raise ValueError("a column has too many buckets")

    @property
    def bucket_count(self) -> int:
        """B + 1."""
        return len(self.thresholds) + 2 if self.categories is None else len(self.categories) + 1

    @property
    def shortfall(self) -> str:
        """What its owner should be told of categories that were not kept, if anything."""
        if self.categories == ():
            return f"has no category with {LEAST_CATEGORY_ROWS} rows, so it is not used"
        if self.blanks and len(self.categories or ()) == limits.MAX_BINS:
            return f"keeps its {limits.MAX_BINS:,} most frequent categories, and any others count as blanks"
        return ""

    def questions(self) -> list[tuple[int, int, int]]:
        """(start, stop, direction) of each question, in the order of XGBoost's hist method."""
        end = self.bucket_count
        if self.categories is not None:
            ranges = [(bucket, bucket + 1, 0) for bucket in range(1, end)] + [(0, 1, 0)] * self.blanks
            # Of two groups, the second is the first one's complement. A single group is constant.
            return ranges if len(ranges) > 2 else ranges[:-1]
        below = [(1, stop, 1) for stop in range(2, end)]
        if not self.blanks:
            return below
        return [*below, (1, end, 1), *((0, stop, 1) for stop in range(end - 1, 1, -1))]


def padded(questions: int) -> int:
    return max(64, -(-questions // 64) * 64)


class Questions:
    """A party's questions. Question j is true for a row iff start[j] <= buckets[feature[j], row] < stop[j].

    `feature`, `start`, `stop` and `direction` are int64, one entry a question, without the padding.
    `direction` is 1 where "yes" means the smaller side of a numeric column, and 0 for categories.
    `width`, which is all that the other parties learn, is the count padded to a multiple of 64, or as given.
    """

    def __init__(self, features: Sequence[Feature], width: int | None = None) -> None:
        self.features = tuple(features)
        rows = [(index, *each) for index, feature in enumerate(features) for each in feature.questions()]
        table = np.array(rows, np.int64).reshape(-1, 4).T.copy()
        self.feature, self.start, self.stop, self.direction = table
        self.bucket_counts = np.array([feature.bucket_count for feature in features], np.int64)
        self.width = (width or padded(len(rows))) if features else 0
        if len(rows) > self.width:
            raise InputError(
                f"the columns give {len(rows):,} candidate splits, more than the width of {self.width:,}; "
                "raise that, lower max_bin, or drop columns"
            )

    @classmethod
    def fit(
        cls,
        columns: Mapping[str, Column],
        max_bin: int,
        constrained: Collection[str] = (),
        width: int | None = None,
    ) -> Questions:
        """Choose each column's buckets. The result does not depend on the order of the rows.

        `constrained` names the columns that have a monotone constraint.
        """
        return cls([_fit(name, columns[name], max_bin, name in constrained) for name in columns], width)

    def buckets(self, columns: Mapping[str, Column], rows: int) -> np.ndarray:
        """Each row's bucket in each feature: uint16 (features, rows). Columns are matched by name."""
        names = set(columns)  # `in` on a lazy mapping would load the column
        buckets = np.empty((len(self.features), rows), np.uint16)
        for feature, out in zip(self.features, buckets, strict=True):
            if feature.name not in names:
                raise InputError(f"column {feature.name!r} is missing, and the model was trained with it")
            _assign(feature, columns[feature.name], out)
        return buckets

    def selectors(self, columns: Columns) -> Selectors:
        """These rows' answers."""
        return Selectors(self.buckets(columns, columns.rows), self.feature, self.start, self.stop, self.width)


def _fit(name: str, column: Column, max_bin: int, constrained: bool) -> Feature:
    if isinstance(column, Categories):
        counts = column.counts().tolist()
        ranked = ((-n, each) for n, each in zip(counts, column.names, strict=True) if n >= LEAST_CATEGORY_ROWS)
        kept = heapq.nsmallest(limits.MAX_BINS, ranked)
        blanks = 0 < -sum(count for count, _ in kept) < len(column)
        return Feature(name, categories=tuple(sorted(each for _, each in kept)), blanks=blanks)
    values = single(column, copy=True)
    values.sort()
    present = values[: values.searchsorted(np.float32(np.nan))]
    # Infinities count as the largest finite values, so that thresholds are finite.
    present[: present.searchsorted(np.float32(-LARGEST))] = -LARGEST
    present[present.searchsorted(np.float32(LARGEST)) :] = LARGEST
    thresholds = present[_cuts(present, max_bin)] + np.float32(0)  # -0.0 becomes 0.0
    blanks = 0 < len(present) < len(values)
    # A constraint lets blanks alone score on one side of the rest by "is present". As in XGBoost, a threshold
    # below every number gives them the other side.
    return Feature(name, (-LARGEST,) * (blanks and constrained) + tuple(thresholds.tolist()), blanks=blanks)


def _cuts(ordered: np.ndarray, max_bin: int) -> np.ndarray:
    """The positions in sorted values at which the second and later buckets begin.

    Quantile q has the angle arccos(1 - 2 q), and buckets span equal angles, so they are finest in the tails. But
    no value spans more than one: a column that is mostly zero spends one on zero, and the others on the rest.
    """
    changes = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:-1])
    edges = np.flatnonzero(changes)  # the i-th distinct value fills edges[i] to edges[i + 1]
    if len(edges) - 1 <= max_bin:
        return edges[1:-1]

    def spans(values: np.ndarray) -> np.ndarray:
        return np.arccos(1 - 2 * edges[np.stack([values, values + 1], 1)] / len(ordered))

    # A heavy value overfills a bucket, so a cut falls on it. Setting it aside makes the other buckets smaller.
    heavy, cuts = np.empty(0, np.intp), np.arange(1, max_bin)
    while True:
        angles = np.concatenate([[0], spans(heavy).ravel(), [np.pi]])
        steps = np.diff(angles)  # over light values and over a heavy one, in turn
        size = steps[::2].sum() / (max_bin - len(heavy))
        steps[1::2] = size
        buckets = np.concatenate([[0], steps.cumsum() / size])  # below each of the angles
        # Rounded, so that the last digit of a machine's cosine settles no tie.
        targets = (len(ordered) * (1 - np.cos(np.interp(cuts, buckets, angles))) / 2).round(3)
        hit = edges.searchsorted(targets.astype(np.intp), "right").clip(1, len(edges) - 1) - 1
        if len(found := np.union1d(heavy, hit[np.diff(spans(hit))[:, 0] > size])) == len(heavy):
            break
        heavy = found
    chosen = _nearest(edges, targets)
    if len(heavy):  # a cut near a heavy value moves next to it, so that it gets a bucket of its own
        sides, places = np.stack([heavy, heavy + 1], 1).ravel(), buckets[1:-1].round(9)
        side = _nearest(places, cuts)
        chosen = np.where(np.abs(places[side] - cuts) <= 0.5, sides[side], chosen)
    return edges[np.unique(chosen.clip(1, len(edges) - 2))]


def _nearest(ordered: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The index of the entry nearest to each target."""
    # Searching with the entries' own type saves converting them all.
    above = ordered.searchsorted(targets.astype(ordered.dtype), "right").clip(1, len(ordered) - 1)
    return above - (targets - ordered[above - 1] <= ordered[above] - targets)


def _assign(feature: Feature, column: Column, out: np.ndarray) -> None:
    if len(column) != len(out):
        raise InputError(f"column {feature.name!r} has {len(column):,} rows, not {len(out):,}")
    if isinstance(column, Categories) and feature.categories is not None:
        bucket = {name: index for index, name in enumerate(feature.categories, 1)}
        alike = {folded(name): index for name, index in bucket.items()} if column.loose else {}
        found = [bucket.get(name) or alike.get(folded(name), 0) for name in column.names]
        by_code = np.array([*found, 0], np.uint16)
        by_code.take(column.codes, out=out, mode="wrap")  # code -1 is the last entry
    elif not isinstance(column, Categories) and feature.categories is None:
        _search(single(column), _search_tree(feature.thresholds), out)
    else:
        trained = "numbers" if feature.categories is None else "categories"
        raise InputError(f"column {feature.name!r} must hold {trained}, as it did in training")


@lru_cache(maxsize=1 << 10)  # making it takes longer than a few rows' search
def _search_tree(thresholds: tuple[float, ...]) -> np.ndarray:
    """The thresholds, padded with NaN, as a full binary tree in which node i has children 2i and 2i + 1."""
    depth = len(thresholds).bit_length()
    table = np.full(2**depth, np.nan, np.float32)
    table[1 : len(thresholds) + 1] = thresholds
    return np.concatenate([table[:1], *(table[2**k :: 2 ** (k + 1)] for k in reversed(range(depth)))])


@kernel(reads(types.float32), reads(types.float32), writes(u16))
def _search(values: np.ndarray, tree: np.ndarray, out: np.ndarray) -> None:
    """out = 1 + the number of thresholds <= value, or 0 for NaN.

    A block of rows goes down each level of the tree together, so no step branches or waits for another.
    """
    found = np.empty(1024, np.uint32)
    for first in range(0, len(values), 1024):
        block, buckets = values[first : first + 1024], out[first : first + 1024]
        found[:] = 1
        nodes = 1
        while nodes < len(tree):
            for row in range(len(block)):
                found[row] = 2 * found[row] + (block[row] >= tree[found[row]])
            nodes *= 2
        for row in range(len(block)):
            buckets[row] = (found[row] - nodes + 1) * (block[row] == block[row])
