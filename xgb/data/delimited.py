"""CSV and other delimited text. Polars parses a regular file, and DuckDB, which names faults, any other."""

import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb import limits
from xgb.data import sheets
from xgb.data.read_options import ReadOptions
from xgb.data.sheets import Sheet

_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
# String views are Polars' own layout, so it takes them without a copy.
_SETTINGS = (
    "set enable_progress_bar = false; set produce_arrow_string_view = true; set arrow_output_version = '1.4'"
)
_QUOTED = re.compile(rb'(?<![^,;\t|\n ])"[^"]*(?:""[^"]*)*"')
_EMPTY = "\x1e"  # fills empty lines, which DuckDB would skip, so that rows can be counted as lines
_LONGEST_ROW = 2**24  # bytes
_FAULTS = {
    "TOO MANY COLUMNS": " has more fields than the header",
    "LINE SIZE OVER MAXIMUM": f": unbalanced quotes, or a row of more than {_LONGEST_ROW:,} bytes",
}


def read(source: str, data: bytes, options: ReadOptions) -> Sheet:
    """Every cell as text. Bytes that are not text are a fault of their column alone."""
    advice = (
        f"is not {options.encoding} text; correct it, or name the file's encoding with --encoding, "
        "such as gbk, big5, cp1252 or utf-16"
    )
    try:
        if options.encoding != "utf-8":
            data = data.decode(options.encoding).encode()
        elif not data.isascii():
            data.decode()
    except LookupError:
        raise InputError(f"unknown encoding {options.encoding!r}") from None
    except UnicodeError:
        data = data.decode(options.encoding, "replace").encode(errors="replace")
    else:
        return _sheet(source, data, options)
    line = len(data[: data.find("\ufffd".encode()) + 1].splitlines())
    garbled = InputError(f"{source}, line {line} {advice}")
    try:
        sheet = _sheet(source, data, options)
    except InputError:
        raise garbled from None
    if "\ufffd" in "".join(sheet.header):
        raise garbled
    for column in sheet.body:
        if len(rows := column.str.contains("\ufffd").arg_true()):
            sheet.faults[column.name] = f"line {sheet.lines[rows[0]]} {advice}"
    return sheet


def _sheet(source: str, data: bytes, options: ReadOptions) -> Sheet:
    data = data.removeprefix("\ufeff".encode())
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    separator, width = _shape(data, options)
    limits.check_size(source, 0, width)
    data = _filled(_unpadded(data, separator.encode()))
    grid, lines = _regular_grid(data, separator, width) or _grid(source, data, separator, width)
    fields = grid.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    # In one piece, from which a join takes its rows several times as fast.
    grid = grid.select(pl.when((pl.all() != "") & (pl.all() != _EMPTY)).then(pl.all())).rechunk()
    sheet = sheets.below_header(source, grid, lines, fields, options)
    sheet.separator = separator
    return sheets.trim(source, sheet, options)


def _shape(data: bytes, options: ReadOptions) -> tuple[str, int]:
    """The separator that gives the most lines one number of fields, and the most fields to expect.

    DuckDB's own guess is thrown by a title, a footer or a ragged row, and it then leaves rows out unasked.
    """
    first = (options.header_line or 1) - 1
    head = _QUOTED.sub(b"x", b"".join(islice(io.BytesIO(data), first, first + 10 * sheets.HEAD)))
    records = list(islice(filter(None, head.split(b"\n")), sheets.HEAD))
    widths = {each: [line.count(each.encode()) + 1 for line in records] for each in options.separator or ",;\t|"}

    def score(separator: str) -> tuple[int, int]:
        found = widths[separator]
        best = max(((count, width) for width, count in Counter(found).items() if width > 1), default=(0, 0))
        return best if 2 * best[0] > len(found) or (found and found[0] == best[1]) else (0, 0)

    separator = max(widths, key=score)
    usual = score(separator)[1] or limits.MAX_COLUMNS
    return separator, min(max(widths[separator], default=1), usual + 32)  # one ragged row must not fill the memory


def _unpadded(data: bytes, separator: bytes) -> bytes:
    """Without the spaces that line columns up, where DuckDB would take them for fields or miss a quote."""
    if separator == b" " and len({line.count(b" ") for line in data.splitlines()}) > 1:
        return re.sub(rb"(?m)^ +| +(?= )", b"", data)
    if separator != b" " and b'"' in data and re.search(b'  "', data):
        return re.sub(b"(?<![^\n" + re.escape(separator) + b']) +"', b'"', data)
    return data


def _filled(data: bytes) -> bytes:
    """With `_EMPTY` on each empty line above the last full one."""
    if not (data.startswith(b"\n") or re.search(b"\n\n", data)):
        return data
    filled = f"\n{_EMPTY}\n".encode()
    return (b"\n" + data.rstrip(b"\n")).replace(b"\n\n", filled).replace(b"\n\n", filled)[1:]


def _regular_grid(data: bytes, separator: str, width: int) -> tuple[pl.DataFrame, np.ndarray] | None:
    """What `_grid` gives, sooner, if every line has `width` fields and any quotes are as in RFC 4180.

    Polars refuses a long row, but forgives a short one and stray quotes.
    """
    if separator not in ",;\t|":
        return None
    field = f'(?:[^"\n{separator}]*|"(?:[^"\n]|"")*")'
    if (quotes := b'"' in data) and not (
        pl.Series([data]).cast(pl.String).str.contains(f"^{field}(?:[\n{separator}]{field})*$").item()
    ):
        return None
    try:  # Polars would take a file that starts with `x^` for a compressed one
        grid = pl.read_csv(
            b"\n" + data,
            skip_lines=1,
            has_header=False,
            separator=separator,
            infer_schema=False,
            empty_string_is_null=False,
        )
    except pl.exceptions.PolarsError:
        return None
    between = np.count_nonzero(np.frombuffer(data, np.uint8) == ord(separator))
    if quotes:
        between -= sum(grid.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    regular = grid.width == width and between == (width - 1) * grid.height
    return (grid, np.arange(grid.height) + 1) if regular else None


def _grid(source: str, data: bytes, separator: str, width: int) -> tuple[pl.DataFrame, np.ndarray]:
    """The records, with null beyond the end of each, and the line on which each starts."""
    import duckdb

    if quotes := b'"' in data:  # a quote that is never closed shows only by swallowing a last, empty line
        data += (_EMPTY if data.endswith(b"\n") else "\n" + _EMPTY).encode()
    with duckdb.connect(config=_OFFLINE) as database:
        database.execute(_SETTINGS)
        for escape in '"\\':  # Spark writes \" where the rest write ""
            records = database.read_csv(
                io.BytesIO(data),
                auto_detect=False,
                header=False,
                sep=separator,
                quotechar='"',
                escapechar=escape,
                columns={str(index): "VARCHAR" for index in range(width + 3)},  # a row may end in separators
                na_values="\n\n",  # no cell is this
                null_padding=True,
                parallel=not quotes,  # padding needs it where a cell may hold a line break
                max_line_size=_LONGEST_ROW,
                buffer_size=2 * _LONGEST_ROW,
                store_rejects=True,
            )
            grid = pl.DataFrame(records)
            rejects = database.sql("select line_byte_position, error_type from reject_errors order by 1 limit 1")
            rejected, closed = rejects.fetchall(), not quotes or grid[-1:, 0].to_list() == [_EMPTY]
            if (closed and not rejected) or b'\\"' not in data:
                break
            database.execute("delete from reject_errors")
    if rejected:
        ((position, kind),) = rejected
        line = data.count(b"\n", 0, position) + 1
        raise InputError(f"{source}, line {line}{_FAULTS.get(kind, ': unbalanced quotes')}")
    lines = np.arange(grid.height) + 1
    if not quotes:
        return grid, lines
    if data.count(b"\n") >= grid.height:
        breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines[1:] += breaks.to_numpy()[:-1].cumsum(dtype=np.int64)
        grid = grid.select(pl.all().str.replace_all("\n" + _EMPTY, "\n", literal=True))
    if not closed:
        raise InputError(f"{source}, line {lines[-1]}: unbalanced quotes")
    return grid[:-1], lines[:-1]
