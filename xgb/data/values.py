"""A feature column as training sees it, whatever file or data frame it came from."""

import unicodedata
from dataclasses import dataclass, field, replace

import numpy as np

LARGEST = float(np.finfo(np.float32).max)
LEAST_ROWS = 5  # a category with fewer is rare
BLANK_ROW = -1  # in place of a row's number: a row that this party lacks
FEW = 20  # so few distinct words are taken for categories, however rare they are and whatever they look like


@dataclass(frozen=True, eq=False)
class Categories:
    """A column of categories: row i is names[codes[i]], or missing where codes[i] is -1."""

    codes: np.ndarray = field(repr=False)
    names: tuple[str, ...] = field(repr=False)  # distinct
    loose: bool = False  # a name stands for every spelling that is the same when `folded`

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> Categories:
        return Categories(self.codes[rows], self.names, self.loose)

    def counts(self) -> np.ndarray:
        """The number of rows of each name."""
        return np.bincount(self.codes + np.intp(1), minlength=len(self.names) + 1)[1:]


type Column = np.ndarray | Categories  # an array holds floats, with NaN for missing


def spread(column: Column, rows: np.ndarray) -> Column:
    """These rows, with a missing value for each BLANK_ROW."""
    if isinstance(column, Categories):
        return replace(column, codes=np.pad(column.codes, (0, 1), constant_values=-1)[rows])
    return np.pad(column, (0, 1), constant_values=np.nan)[rows]


def single(values: np.ndarray, copy: bool = False) -> np.ndarray:
    """Numbers rounded to float32, as XGBoost rounds them."""
    if values.dtype == np.float32:  # which spares a few rows the slow change of NumPy's settings
        return values.astype(np.float32, order="C", copy=copy)
    with np.errstate(over="ignore"):
        return values.astype(np.float32, order="C", copy=copy)


def folded(name: str) -> str:
    """A name without the accidents of typing: letter case, width, runs of spaces, a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
