"""What the text in a cell means: a number, a date, a name or nothing.

Each function takes and returns a whole Polars column. A cell that does not parse becomes null.
"""

import polars as pl

SECONDS_A_DAY = 86_400

_MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n", "-", "--", "—", "?", "."),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
NO_NUMBER = ("none", "nil")  # missing among numbers and dates, but ordinary names for a category
SIGNS = ("na", "-", "--")  # missing, but for a declared category: North America, or the opposite of +

_TYPED = dict(zip("０１２３４５６７８９．，－＋％−–’\xa0\u202f\u2009", "0123456789.,-+%--'   ", strict=True))
_SYMBOLS = "$€£¥￥₹%"
CURRENCY = r"[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|cad|aud|cny|rmb|jpy|inr|brl|sek|nok|dkk|pln|zar|rs\.?|rp\.?|kr\.?"
UNIT = r"[\p{L}\p{Sc}%‰°℃㎡/][\p{L}\p{Sc}/²³]{0,11}\.?|k?m[23]"
_AMOUNT = (
    rf"^(?<open>[-+(]?)(?<before>{CURRENCY}|%)? ?"
    r"(?<number>[-+(]?(?:[.,]?[0-9][0-9.,' ]*?(?:e[-+]?[0-9]+)?|inf(?:inity)?)\)?|-)"
    rf" ?(?<after>{UNIT})?(?<close>[)-]?)$"
)
_SAME_UNIT = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "inr": "₹", "rs": "₹", "￥": "¥"}
_GROUPED = r"[1-9][0-9]{0,2}(?:G[0-9]{3})+|[1-9][0-9]?(?:G[0-9]{2})+G[0-9]{3}"  # 1,234,567 or 12,34,567
_NUMBER = rf"^[-+]?(?:(?:(?:{_GROUPED}|[0-9]+)(?:D[0-9]*)?|D[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)$"

WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b"
_TIME = (
    rf"(?i)^(?:{WEEKDAY}[.,]* +)?(?<date>.*?)(?:(?:T|,? +|:)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT|(?<sign>[-+])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
# Each shape of date, and its formats once the separators are spaces. D and M are in the file's order.
_DATES = {
    r"^\d{4}[-/.年]\d\d?[-/.月]\d\d?日?$": "%Y %m %d",
    r"^(19|20)\d\d[-/年]\d\d?月?$": "%Y %m",
    r"^\d\d?\.\d\d?\.\d{4}$": "%d %m %Y",
    r"^\d\d\.\d\d\.\d\d$": "%d %m %y",
    r"^\d\d?[-/]\d\d?[-/]\d{4}$": "D M %Y",
    r"^\d\d?[-/]\d\d?[-/]\d\d$": "D M %y",
    r"^\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}$": "%d %B %Y",
    r"^\d\d?[- ][A-Za-z]{3,9}[- ]\d\d$": "%d %B %y",
    r"^[A-Za-z]{3,9} \d\d?,? \d{4}$": "%B %d %Y",
    r"^\d\d?[A-Za-z]{3}\d{4}$": "%d%B%Y",
    r"^\d\d?[A-Za-z]{3}\d\d$": "%d%B%y",
    r"^[A-Za-z]{3,9}[-/ ]?(19|20)\d\d$": "%B %Y",
    r"^[A-Za-z]{3}-\d\d$": "%B %y",
    r"^\d\d?[-/](19|20)\d\d$": "%m %Y",
}


def text(cells: pl.Series) -> pl.Series:
    """Any column as text without surrounding spaces. A whole number has no decimal point."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None) + 0.0
        return cells.cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Decimal:
        return cells.cast(pl.String).str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "${1}")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    if not (cells := cells.cast(pl.String)).str.contains("[^!-~]").any():  # as in most long columns of ids
        return cells
    return cells.str.strip_chars().str.strip_chars("\0").str.normalize("NFC")


def words(cells: pl.Series, missing: tuple[str, ...], kept: tuple[str, ...] = ()) -> pl.Series:
    """`text`, with null for each of the `missing` words, and for the usual ones that are not `kept`."""
    cells, usual = text(cells), (word for word in _MISSING if word not in kept)
    blank = cells.str.to_lowercase().is_in([*usual, *(word.strip().lower() for word in missing)])
    return cells.set(blank.fill_null(False), None)


def typed(cells: pl.Series) -> pl.Series:
    """Words in lower case, with ASCII for the digits, signs and spaces of other keyboards."""
    return cells.str.to_lowercase().str.replace_many(_TYPED)


def unit_names(units: pl.Series) -> pl.Series:
    """One name for each unit, whether it is written `year`, `years`, `$` or `usd`."""
    return units.str.strip_suffix(".").str.replace(r"^([a-z]{2,})s$", "${1}").replace(_SAME_UNIT)


def amounts(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each word without its unit, and that unit. A bare number's is empty, and other words have null for both."""
    parts = typed(cells).str.extract_groups(_AMOUNT).struct.unnest()
    number = parts["number"].replace("-", "0")  # `$ -` is the accountants' zero
    unit = parts["before"].fill_null("") + parts["after"].fill_null("")
    unit = unit.set(number.is_null() | ((parts["number"] == "-") & ~is_currency(unit)), None)
    return parts["open"] + number + parts["close"], unit_names(unit)


def commonest(units: pl.Series) -> str:
    """The unit that is named most often, if any is."""
    return str(units.filter(units != "").mode().min() or "")


def is_currency(units: pl.Series) -> pl.Series:
    return units.str.contains(f"^(?:{CURRENCY})$")


def in_unit(bare: pl.Series, units: pl.Series, unit: str) -> pl.Series:
    """Those of the `amounts` that are in this unit, and null for the rest. Zero and money may go without it."""
    unsaid = bare.str.contains(r"^0+([.,]0+)?$") | is_currency(pl.Series([unit])).item()
    return bare.set(~((units == unit) | ((units == "") & unsaid)).fill_null(False), None)


def numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Words as Float64, given the decimal mark. The other mark may separate thousands."""
    cells = typed(cells)
    if cells.is_in(["true", "false"]).all():
        return (cells == "true").cast(pl.Float64)
    symbol = next((each for each in _SYMBOLS if cells.str.contains(each, literal=True).all()), None)
    if symbol:  # only one that all the words have
        cells = in_unit(*amounts(cells), _SAME_UNIT.get(symbol, symbol))
    cells = cells.str.replace(r"^\((.+)\)$", "-${1}").str.replace(r"^(.+)-$", "-${1}")
    group = "[, ']" if decimal == "." else "[. ']"
    valid = cells.str.contains(_NUMBER.replace("G", group).replace("D", f"[{decimal}]"))
    plain = cells.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return plain.set(~valid.fill_null(False), None).cast(pl.Float64, strict=False) / (100 if symbol == "%" else 1)


def only_names(cells: pl.Series) -> bool:
    """A quick proof that none of these words is a number or a date."""
    return not cells.str.contains(r"[0-9０-９]|(?i:inf|true|false)").any()


def is_number(cells: pl.Series) -> pl.Series:
    """Whether each cell is a number under either decimal mark."""
    cells = text(cells)
    return numbers(cells, ".").is_not_null() | numbers(cells, ",").is_not_null()


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark that explains more of these cells, if either does."""
    cells = text(cells)
    point, comma = (numbers(cells, mark).count() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Words as days since 1970-01-01, in UTC where they name a time zone. Two digits are a year from 1970 on."""
    parts = cells.str.extract_groups(_TIME).struct.unnest()
    day = pl.Series([None], dtype=pl.Date).new_from_index(0, len(cells))
    for shape, layout in _DATES.items():
        if (fits := parts["date"].str.contains(shape).fill_null(False)).any():
            spaced = parts["date"].set(~fits, None).str.replace_all("[-/., 年月日]+", " ").str.strip_chars()
            layout = layout.replace("D M", "%d %m" if day_first else "%m %d")
            day = day.fill_null(spaced.str.to_date(layout, strict=False))
            if day.count() == cells.count():
                break
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = (60 * zone_hour + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = parts.select(3600 * hour + 60 * (minute - zone) + second).to_series()
    return day.cast(pl.Float64) + seconds / SECONDS_A_DAY


def short_years(cells: pl.Series) -> pl.Series:
    """Whether each of these dates has two digits for its year."""
    shapes = "|".join(shape for shape, layout in _DATES.items() if "%y" in layout)
    return cells.str.extract(_TIME).str.contains(shapes).fill_null(False)
