"""Trees in the clear, as the recipient of a model has them, whatever mode grew them."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from xgb.learning.questions import Questions

# A question, spelt so that it can be read without its owner's buckets. All zeros is no question.
# `owner` is a party's index, and `feature` counts within that party.
CONDITION = np.dtype([("value", "<f4"), ("feature", "<u2"), ("owner", "u1"), ("kind", "u1")])


class Kind(IntEnum):
    """When a row answers yes."""

    NEVER = 0
    BELOW = 1  # x < value
    BELOW_OR_MISSING = 2
    PRESENT = 3
    CATEGORY = 4  # x is categories[value]
    NO_CATEGORY = 5  # x is blank, or is none of the categories


@dataclass(frozen=True, eq=False, repr=False)
class OpenTree:
    """Arrays with an entry for each node. Node 0 is the root, and nodes that it does not lead to are ignored.

    `children` (2, nodes) are the yes and the no child, or -1 at a leaf. A node whose condition is NEVER stands
    for its no child. Only leaves have `values`. All figures are real numbers in the label holder's units.
    """

    children: np.ndarray
    conditions: np.ndarray
    values: np.ndarray
    covers: np.ndarray
    gains: np.ndarray


def conditions_of(questions: Questions, owner: int) -> np.ndarray:
    """A party's questions as CONDITION, padded to their width."""
    out = np.zeros(questions.width, CONDITION)
    ranges = zip(questions.feature.tolist(), questions.start.tolist(), questions.stop.tolist(), strict=True)
    for question, (index, start, stop) in enumerate(ranges):
        feature = questions.features[index]
        value: float
        if feature.categories is not None:
            kind, value = (Kind.CATEGORY, start - 1) if start else (Kind.NO_CATEGORY, 0)
        elif stop == feature.bucket_count:
            kind, value = Kind.PRESENT, 0
        else:
            kind, value = Kind.BELOW if start else Kind.BELOW_OR_MISSING, feature.thresholds[stop - 2]
        out[question] = value, index, owner, kind
    return out
