"""CSV files that are safe to open in a spreadsheet or to print."""

from pathlib import Path

import polars as pl

from xgb.files.output import atomic
from xgb.text import printable

_FORMULA = r"^\s*[=+@-]"
_SIGNED_NUMBER = r"(?i)^\s*[+-]([$€£¥]?[0-9., ]*(e[+-]?[0-9]+)?%?|inf|infinity)\s*$"
_CONTROL = r"[\p{Cc}\p{Bidi_Control}]"


def write_csv(frame: pl.DataFrame, path: Path, separator: str = ",") -> None:
    """Write numbers at full precision. Text that a spreadsheet would run gets a leading apostrophe."""
    frame = frame.with_columns(_inert(column) for column in frame if column.dtype == pl.String)
    header = _inert(pl.Series(frame.columns)).to_frame().transpose()
    with atomic(path) as file:
        for rows in header, frame:
            rows.write_csv(file, include_header=False, separator=separator)


def _inert(cells: pl.Series) -> pl.Series:
    odd = cells.filter(cells.str.contains(_CONTROL)).unique().to_list()
    cells = cells.replace(odd, [printable(each) for each in odd]) if odd else cells
    formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_SIGNED_NUMBER)
    return ("'" + cells).zip_with(formula, cells).alias(cells.name) if formula.any() else cells
