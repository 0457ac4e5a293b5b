"""Finding the table among the cells of a text file or a workbook: its header and its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb.data import cells
from xgb.data.read_options import ReadOptions

HEAD = 100  # the records in which the separator and the header are looked for
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|合计|合計|总计|總計):?")


@dataclass
class Sheet:
    """The cells below a header. Each row has the line on which it starts, and its number of fields."""

    header: list[str]
    body: pl.DataFrame
    lines: np.ndarray
    fields: np.ndarray
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # why a column of `body` cannot be read
    exact: list[pl.Series] = field(default_factory=list)  # the columns that `body` has rounded, with every digit

    def take(self, rows: slice | np.ndarray) -> Sheet:
        """The rows of a slice, or those that are flagged."""
        body = self.body[rows] if isinstance(rows, slice) else self.body.filter(rows)
        return replace(self, body=body, lines=self.lines[rows], fields=self.fields[rows])


def below_header(
    source: str, grid: pl.DataFrame, lines: np.ndarray, fields: np.ndarray, options: ReadOptions
) -> Sheet:
    """Find the header in all of a file's records. What stands above it is a title."""
    rows = grid.head(2 * HEAD + (options.header_line or 0)).fill_null("").iter_rows()
    head = {index: list(row[: fields[index]]) for index, row in enumerate(rows) if _filled(row)}
    if not head:
        raise InputError(f"{source} is empty")
    whole = Sheet([], grid, lines, fields)
    if options.no_header:
        first = head[min((index for index in head if index >= (options.skip_rows or 0)), default=max(head))]
        return replace(whole, header=[f"f{index}" for index in range(len(first))])
    if options.header_line is None:
        chosen = _header(source, head, lines)
    elif (chosen := {lines[index]: index for index in head}.get(options.header_line, -1)) < 0:
        raise InputError(f"{source} has no column names on line {options.header_line}")
    notes = [f"skipped the title above the header on line {lines[chosen]}"] * (chosen > min(head))
    return replace(whole.take(slice(chosen + 1, None)), header=head[chosen], notes=notes)


def _filled(record: Sequence[str]) -> int:
    return sum(1 for cell in record if cell.strip())


def _header(source: str, head: dict[int, list[str]], lines: np.ndarray) -> int:
    """The first record that is more than half as wide as the table."""
    widths = {index: _filled(record) for index, record in islice(head.items(), HEAD)}
    width = sorted(widths.values())[len(widths) * 3 // 4]  # not the largest, which may be a ragged row
    for index in widths:  # R and pandas give no name to their row numbers
        widths[index] += not head[index][0] and head.get(index + 1, [""])[0] in ("0", "1")
    chosen, *others = [index for index in widths if 2 * widths[index] > width]
    header, below = head[chosen], [head[index] for index in others]
    numeric = cells.is_number(pl.Series(header))
    if numeric.any() and below and not _numbered(header, below):
        under = cells.is_number(pl.Series(below[0]))
        if not any(number and not name for name, number in zip(numeric, under, strict=False)):
            raise InputError(
                f"{source}, line {lines[chosen]} looks like data, not column names; pass --no-header if the file "
                "has none, or give their line with --header-line"
            )
    return chosen


def _numbered(header: list[str], below: list[list[str]]) -> bool:
    """Whether the names count from 0, or are three or more numbers in a row that their columns do not hold."""
    names = [name.strip() for name in header if name.strip()]
    first = int(names[0]) if re.fullmatch("[0-9]{1,9}", names[0]) else 0
    if names != [str(first + index) for index in range(len(names))]:
        return False
    recurring = sum(
        any(record[index : index + 1] == [name] for record in below) for index, name in enumerate(header)
    )
    return first == 0 or (len(names) > 2 and 2 * recurring < len(names))


def _blank(column: pl.Series) -> np.ndarray:
    blank = column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()
    return blank.to_numpy()


def trim(source: str, sheet: Sheet, options: ReadOptions) -> Sheet:
    """Leave out what is not data: blank lines, empty margins, spacer rows, and the rows that the user skips."""
    width = len(sheet.header)
    if (short := sheet.fields < width).any():
        short[short] = _all_blank(sheet.body.filter(short))
        sheet = sheet.take(~short)
    if width > 1 and not options.keep_empty_rows and (spacers := _spacers(sheet)).any():
        sheet.notes.append(
            f"skipped {spacers.sum():,} empty rows, the first on line {sheet.lines[spacers.argmax()]} "
            "(--keep-empty-rows reads them as missing values)"
        )
        sheet = sheet.take(~spacers)
    sheet = sheet.take(slice(options.skip_rows or 0, max(0, sheet.body.height - (options.skip_footer or 0))))
    _refuse_ragged(source, sheet, options.skip_footer or 0)
    kept = _columns(sheet)
    sheet.header, sheet.body = [name for name, _ in kept], pl.DataFrame([column for _, column in kept])
    if width == 1 and kept and (blank := _blank(sheet.body[:, 0])).any():
        sheet.notes.append(f"read empty lines as missing values, the first on line {sheet.lines[blank.argmax()]}")
    if options.skip_rows is None and sheet.body.height > 1:
        _refuse_rule(source, sheet)
    if options.skip_footer is None and sheet.body.height > 2 and sheet.body.width > 1:
        _refuse_totals(source, sheet)
    return sheet


def _columns(sheet: Sheet) -> list[tuple[str, pl.Series]]:
    """Those that have a name or a value."""
    pairs = zip(sheet.header, sheet.body, strict=False)
    return [(name, column) for name, column in pairs if name.strip() or not _blank(column).all()]


def _all_blank(body: pl.DataFrame) -> np.ndarray:
    """Whether each row is empty."""
    empty = np.ones(body.height, bool)
    for column in body:
        if not (empty := empty & _blank(column)).any():
            break
    return empty


def _spacers(sheet: Sheet) -> np.ndarray:
    """The empty rows, if some column is filled in all the others. If none is, they are likely real rows."""
    if not (empty := _all_blank(sheet.body)).any():
        return empty
    others = ~empty & (sheet.fields >= len(sheet.header))  # a short footer does not count
    columns = [column for _, column in _columns(sheet)]
    return empty & (len(columns) > 1 and not all(_blank(column)[others].any() for column in columns))


def _refuse_ragged(source: str, sheet: Sheet, skipped: int) -> None:
    width = len(sheet.header)
    ragged = sheet.fields < width
    if (sheet.fields > width).any():
        ragged |= ~_all_blank(sheet.body[:, width:])
    if ragged.any():
        row = int(ragged.argmax())
        count, footer = sheet.fields[row], len(ragged) - row + skipped
        advice = f"; if the table ends above it, pass --skip-footer {footer}" * bool(row and ragged[row:].all())
        raise InputError(
            f"{source}, line {sheet.lines[row]} has {count} field{'s' * int(count != 1)}, "
            f"but the header has {width}{advice}"
        )


def _refuse_rule(source: str, sheet: Sheet) -> None:
    """Dashes under the header, as a rule or for "no unit", would otherwise pass for missing values."""
    first = "".join(str(cell) for cell in sheet.body.row(0) if cell is not None)
    if set(first.replace(" ", "")) == {"-"}:
        raise InputError(
            f"{source}, line {sheet.lines[0]} holds only dashes; "
            "pass --skip-rows 1 to leave it out, or --skip-rows 0 to keep it"
        )


def _refuse_totals(source: str, sheet: Sheet) -> None:
    for index, cell in enumerate(sheet.body.row(-1)):
        if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) and (sheet.body[:, index] == cell).sum() == 1:
            raise InputError(
                f"{source}, line {sheet.lines[-1]} looks like a row of totals; "
                "pass --skip-footer 1 to leave it out, or --skip-footer 0 to keep it"
            )
