"""Finding the table in a text file or a workbook: its separator, its header and its rows."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import fastexcel
import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb import limits
from xgb.data import cells
from xgb.data.read_options import ReadOptions

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it warns of each empty column

Record = tuple[int, list[str]]  # a line number, and the cells that start on that line

_HEAD = 100  # the records in which the separator and the header are looked for
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|合计|合計|总计|總計):?")


@dataclass
class Sheet:
    """The cells below a header, with the line on which each row starts."""

    header: list[str]
    body: pl.DataFrame
    lines: np.ndarray
    separator: str = ""
    notes: list[str] = field(default_factory=list)


def read_text(source: str, data: bytes, options: ReadOptions) -> Sheet:
    """A CSV or TSV file, with every cell as text."""
    try:
        if options.encoding != "utf-8":
            data = data.decode(options.encoding).encode()
        separator = options.separator or _separator(source, data)
        head = list(islice(_records(source, data, separator), _HEAD + (options.header_line or 0)))
        line, header = _header(source, head, options)
        limits.check_size(source, 0, len(header))
        body, lines = _plain_body(data, separator, line, header) or _any_body(
            source, _records(source, data, separator), line, len(header)
        )
    except UnicodeError:
        raise InputError(
            f"{source} is not {options.encoding} text; name its encoding with --encoding, "
            "such as gbk, big5, cp1252 or utf-16"
        ) from None
    except LookupError:
        raise InputError(f"unknown encoding {options.encoding!r}") from None
    notes = _title_notes(head, line)
    if len(header) == 1 and (blank := _blank(body[:, 0])).any():
        notes.append(f"read empty lines as missing values, the first on line {lines[blank.argmax()]}")
    return _trim(source, Sheet(header, body, lines, separator, notes), options)


def read_workbook(source: str, data: bytes, options: ReadOptions) -> Sheet:
    """One sheet of a workbook. A column whose cells are all numbers, or all dates, keeps that type."""
    try:
        book = fastexcel.read_excel(data)
        name, grid = _choose_sheet(source, book, options.sheet)
        rows = grid.head(_HEAD + (options.header_line or 0)).fill_null("").iter_rows()
        head = [(line, list(row)) for line, row in enumerate(rows, 1)]
        line, header = _header(source, head, options)
        body = grid[line:]
        if body.height:  # as text, numbers are rounded to nine decimals
            typed = book.load_sheet(name, header_row=None, skip_rows=line, schema_sample_rows=None)
            body = typed.to_polars()
    except fastexcel.FastExcelError as error:
        raise InputError(f"{source} is not a readable workbook: {str(error).splitlines()[0]}") from None
    notes = [f"read sheet {name!r} of {len(book.sheet_names)}"] if len(book.sheet_names) > 1 else []
    lines = np.arange(body.height) + line + 1
    return _trim(source, Sheet(header, body, lines, notes=notes + _title_notes(head, line)), options)


def _choose_sheet(source: str, book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
    """The sheet that was asked for, or else the first with several columns, or else the first."""
    if wanted is not None and wanted not in book.sheet_names:
        raise InputError(f"{source} has no sheet {wanted!r}; it has {', '.join(map(repr, book.sheet_names))}")
    grids = []
    for name in book.sheet_names if wanted is None else [wanted]:
        grids.append((name, book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()))
        if min(grids[-1][1].shape) > 1:
            return grids[-1]
    return grids[0]


def _records(source: str, data: bytes, separator: str, strict: bool = True) -> Iterator[Record]:
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig")
    # Strict parsing notices a quote that is never closed, but would refuse spaces after one that is.
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')
    lines = (padding.sub('"', line) if '" ' in line else line for line in stream)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"{source}, line {line}: unbalanced quotes or too long a cell ({error})") from None


def _separator(source: str, data: bytes) -> str:
    """The separator that gives the most lines one number of fields."""

    def score(separator: str) -> tuple[int, int]:
        head = islice(_records(source, data, separator, strict=False), _HEAD)
        widths = [len(record) for _, record in head if record]
        best = max(((count, width) for width, count in Counter(widths).items() if width > 1), default=(0, 0))
        return best if 2 * best[0] > len(widths) or (widths and widths[0] == best[1]) else (0, 0)

    return max(",;\t|", key=score)


def _filled(record: list[str]) -> int:
    return sum(1 for cell in record if cell.strip())


def _header(source: str, head: list[Record], options: ReadOptions) -> Record:
    """The first record that is more than half as wide as the table. What stands above it is a title."""
    head = [(line, record) for line, record in head if _filled(record)]
    if not head:
        raise InputError(f"{source} is empty")
    if options.header_line is not None:
        if options.header_line not in dict(head):
            raise InputError(f"{source} has no column names on line {options.header_line}")
        return options.header_line, dict(head)[options.header_line]
    widths = sorted(_filled(record) for _, record in head)
    width = widths[len(widths) * 3 // 4]  # not the largest, which may be a ragged row
    (line, header), *below = [(line, record) for line, record in head if 2 * _filled(record) > width]
    numeric = cells.is_number(pl.Series(header))
    counted = [name.strip() for name in header if name] == list(map(str, range(_filled(header))))
    if numeric.any() and below and not counted:
        under = cells.is_number(pl.Series(below[0][1]))
        if not any(number and not name for name, number in zip(numeric, under, strict=False)):
            raise InputError(
                f"{source}, line {line} looks like data, not column names; add a header, "
                "or give its line with --header-line"
            )
    return line, header


def _title_notes(head: list[Record], header_line: int) -> list[str]:
    titled = any(_filled(record) for line, record in head if line < header_line)
    return [f"skipped the title above the header on line {header_line}"] if titled else []


def _plain_body(
    data: bytes, separator: str, line: int, header: list[str]
) -> tuple[pl.DataFrame, np.ndarray] | None:
    """The rows at Polars' speed, if each line is one whole row. Polars pads short rows and gives no lines."""
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        return None
    stream = io.BytesIO(data)
    start, end = sum(len(stream.readline()) for _ in range(line)), len(data)
    while end > start and data[end - 1] in b"\r\n":
        end -= 1
    if len(header) == 1 and max(data.find(gap, start - 1, end) for gap in (b"\n\n", b"\n\r\n")) >= 0:
        return None  # an empty line is then a value
    schema = {str(index): pl.String for index in range(len(header))}
    try:
        body = pl.read_csv(data, has_header=False, separator=separator, skip_lines=line, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    body = body.head(max(0, body.height - max(0, data.count(b"\n", end) - 1)))
    inside = 0
    if data.find(b'"', start) >= 0:
        if body.select(pl.any_horizontal(pl.all().str.contains('\n|^ +"|" *$').any())).item():
            return None
        inside = body.select(pl.all().str.count_matches(separator, literal=True).sum()).sum_horizontal().item()
    gaps = body.height * (body.width - 1)
    if body[:, -1].has_nulls() and data.count(separator.encode(), start) - inside != gaps:
        return None
    return body, np.arange(body.height) + line + 1


def _any_body(source: str, records: Iterator[Record], after: int, width: int) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows, one record at a time."""

    def rows() -> Iterator[Record]:
        blank: list[Record] = []  # in a file of one column, a blank line before a value is a missing value
        for line, record in records:
            if line <= after:
                continue
            if width == 1 and not record:
                blank.append((line, [""]))
            elif len(record) == width or (len(record) > width and not _filled(record[width:])):
                yield from blank
                blank.clear()
                yield line, record[:width]
            elif _filled(record):
                raise InputError(f"{source}, line {line} has {len(record)} fields, but the header has {width}")

    schema = {str(index): pl.String for index in range(width)}
    parts, lines, stream = [pl.DataFrame(schema=schema)], [np.empty(0, np.int64)], rows()
    while block := list(islice(stream, 1 + 2**20 // width)):
        parts.append(pl.DataFrame([record for _, record in block], schema=schema, orient="row"))
        lines.append(np.array([line for line, _ in block]))
    return pl.concat(parts), np.concatenate(lines)


def _blank(column: pl.Series) -> np.ndarray:
    blank = column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()
    return blank.to_numpy()


def _trim(source: str, sheet: Sheet, options: ReadOptions) -> Sheet:
    """Leave out what is not data: empty margins, spacer rows, and the rows that the user skips."""
    pairs = zip(sheet.header, sheet.body, strict=True)
    kept = [(name, column) for name, column in pairs if name.strip() or not _blank(column).all()]
    sheet.header, sheet.body = [name for name, _ in kept], pl.DataFrame([column for _, column in kept])
    if not options.keep_empty_rows and len(spacers := _spacers(sheet.body)):
        keep = np.ones(sheet.body.height, bool)
        keep[spacers] = False
        sheet.notes.append(
            f"skipped {len(spacers):,} empty rows, the first on line {sheet.lines[spacers[0]]} "
            "(--keep-empty-rows reads them as missing values)"
        )
        sheet.body, sheet.lines = sheet.body.filter(keep), sheet.lines[keep]
    rows = slice(options.skip_rows or 0, max(0, sheet.body.height - (options.skip_footer or 0)))
    sheet.body, sheet.lines = sheet.body[rows], sheet.lines[rows]
    if options.skip_rows is None and sheet.body.height > 1:
        _refuse_rule(source, sheet)
    if options.skip_footer is None and sheet.body.height > 2 and sheet.body.width > 1:
        _refuse_totals(source, sheet)
    return sheet


def _spacers(body: pl.DataFrame) -> np.ndarray:
    """The empty rows, if some column is filled in all the others. If none is, they are likely real rows."""
    empty, fewest = np.ones(body.height, bool), body.height
    for column in body:
        blank = _blank(column)
        empty &= blank
        fewest = min(fewest, int(blank.sum()))
        if not empty.any():
            break
    return np.flatnonzero(empty & (body.width > 1 and fewest == empty.sum()))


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
