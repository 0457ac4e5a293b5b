"""Reading one column of a table as numbers, dates or categories, with errors that name the cell."""

from functools import cached_property

import numpy as np
import polars as pl

from mpc.errors import InputError
from xgb.data import bands, cells
from xgb.data.tables import Table
from xgb.data.values import FEW, Categories, folded
from xgb.text import quoted


class Reading:
    """One column, loaded once. Text that is not a plain number is parsed once for each distinct value.

    `kept` are words that would otherwise mean a missing value. `unit` is the one that `numbers` or `bands` found.
    """

    def __init__(self, table: Table, name: str, kept: tuple[str, ...] = ()) -> None:
        self.table, self.name, self.kept, self.unit = table, table.require(name), kept, ""
        self.where = f"{table.source}, column {self.name!r}"
        self.cells = table.cells(self.name)
        if self.cells.dtype.is_nested() or self.cells.dtype == pl.Object:
            raise InputError(f"{self.where} holds lists or objects, not single values; drop it")
        self._distinct: tuple[pl.Series, np.ndarray] | None = None

    def distinct(self) -> tuple[pl.Series, np.ndarray]:
        """The distinct cells as words (null if missing), and each row's index among them."""
        if self._distinct is None:
            as_stored = self.cells.dtype == pl.String or (
                self.cells.dtype == pl.Decimal and self.table.version == 1
            )
            raw = (self.cells.cast(pl.String) if as_stored else cells.text(self.cells)).fill_null("")
            unique = raw.unique()
            index = raw.cast(pl.Enum(unique)).to_physical().to_numpy()
            self._distinct = cells.words(unique, self.table.options.missing, self.kept), index
        return self._distinct

    def numbers(self, decimal: str | None = None, guess: bool = False) -> tuple[np.ndarray | None, str | None]:
        """The column as float64, and the decimal mark that it shows. `decimal` is the mark in training.

        With `guess`, a column that is mostly words gives None in place of an error.
        """
        options = self.table.options
        if (plain := self.plain_numbers(decimal)) is not None:
            return plain, self.table.mark
        words, usual = self._words, self.table.mark or decimal
        if guess and cells.only_names(words):
            return None, None
        self.unit, bare = _without_unit(words, guess)
        # Where these are spent, a comma separates thousands.
        if not words.str.contains(",").any() or self.unit in ("$", "£", "¥", "₹"):
            usual = self._likely_mark(decimal)
        styles = [options.decimal] if options.decimal else [".", ","]
        tried = {mark: cells.numbers(bare, mark) / (100 if self.unit == "%" else 1) for mark in styles}
        return self._choose(tried, usual, guess, "a number", "--decimal . or --decimal ,")

    def plain_numbers(self, decimal: str | None = None) -> np.ndarray | None:
        """The fast way, for a column of bare numbers and missing values, in which nothing is ambiguous."""
        mark = self._likely_mark(decimal)
        if self._plain(self.cells.head(100), mark) is None:  # this spares a long column of words
            return None
        return self._plain(self.cells, mark)

    def bands(self, decimal: str | None = None, guess: bool = False) -> tuple[np.ndarray | None, str | None]:
        """The column as the numbers by which its bands are ordered. Otherwise like `numbers`."""
        words, index = self._words, self.distinct()[1]
        if guess and not bands.likely(words.drop_nulls()):
            return None, None
        likely = self._likely_mark(decimal) or ","
        for mark in dict.fromkeys([likely, ".", ","] if guess and not self.table.options.decimal else [likely]):
            found = bands.read(words, mark)
            stray = np.isnan(found.places) & words.is_not_null().to_numpy()
            if not guess:
                self._refuse_stray(stray, "a band or a number", guess)
            if not guess or (found.ordered and not stray.any()):
                self.unit = found.unit
                return found.places[index], mark
        return None, None

    def dates(self, day_first: bool | None = None, guess: bool = False) -> tuple[np.ndarray | None, bool | None]:
        """The column as days since 1970, and whether it shows the day first. Otherwise like `numbers`."""
        if self.cells.dtype.is_temporal():
            unit = pl.Duration("us") if self.cells.dtype in (pl.Duration, pl.Time) else pl.Datetime("us")
            return self.cells.cast(unit).to_physical().to_numpy() / (1e6 * cells.SECONDS_A_DAY), None
        words, given = self._words, self.table.options.day_first
        if guess and cells.only_names(words):
            return None, None
        tried = {order: cells.dates(words, order) for order in ([True, False] if given is None else [given])}
        return self._choose(tried, day_first, guess, "a date", "--day-first or --no-day-first")

    def short_years(self) -> np.ndarray:
        """Whether each row's date has two digits for its year."""
        if self.cells.dtype.is_temporal():
            return np.zeros(len(self.cells), bool)
        words, index = self.distinct()
        return cells.short_years(words).to_numpy()[index]

    def categories(self, exact: bool) -> Categories:
        """The column as sorted names. Unless `exact`, the commonest spelling stands for its like."""
        words, index = self.distinct()
        name = pl.col("name")
        names = (
            pl.DataFrame({"name": words, "rows": np.bincount(index, minlength=len(words))})
            .with_columns(name.str.replace(r"^(-?[0-9]+)\.0$", "${1}"))  # pandas writes codes so, beside blanks
            .with_columns(pl.col("rows").sum().over(name), key=name)
        )
        if not exact:
            keys = [each and folded(each) for each in names["name"]]
            names = names.with_columns(key=pl.Series(keys, dtype=pl.String))
        commonest = names.sort(["rows", "name"], descending=[True, False]).unique("key", keep="first")
        kept = commonest.drop_nulls("key").sort("key")
        codes = names["key"].cast(pl.Enum(kept["key"])).to_physical().cast(pl.Int32).fill_null(-1)
        return Categories(codes.to_numpy()[index], tuple(kept["name"]), loose=not exact)

    def finite_numbers(self, what: str) -> np.ndarray:
        """The column as float64, with no blank or infinity. `what` is one value's name in messages."""
        values, _ = self.numbers()
        assert values is not None
        self.refuse(np.isnan(values), f"the {what} is blank")
        self.refuse(np.isinf(values), f"the {what} is infinite")
        return values

    def refuse(self, faulty: np.ndarray, problem: str) -> None:
        """Raise an error about the first faulty row, if there is one."""
        if count := np.count_nonzero(faulty):
            more = f" ({count:,} such rows)" if count > 1 else ""
            raise self.table.error(self.name, int(faulty.argmax()), problem + more)

    def _likely_mark(self, trained: str | None) -> str | None:
        return self.table.mark or trained or (None if self.table.separator == ";" else ".")

    def _plain(self, column: pl.Series, mark: str | None) -> np.ndarray | None:
        missing = self.table.options.missing
        if column.dtype == pl.String:
            if mark != "." and column.str.contains(".", literal=True).any():
                return None
            written = column.str.replace(",", ".", literal=True) if mark == "," else column
            values = written.cast(pl.Float64, strict=False)
            if values.null_count() > column.null_count():
                values = written.str.strip_chars().cast(pl.Float64, strict=False)
                if cells.words(column.filter(values.is_null()).unique(), missing + cells.NO_NUMBER).count():
                    return None
        elif column.dtype.is_numeric() or column.dtype == pl.Boolean:
            values = column.cast(pl.Float64)
        else:
            return None
        if missing:  # such as -999
            codes = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls()
            if column.dtype.is_float() and self.table.version > 1:  # float32 holds -999.9 only roughly
                codes = codes.cast(column.dtype)
            values = values.set(values.is_in(codes.to_list()).fill_null(False), None)
        return values.to_numpy()

    @cached_property
    def _words(self) -> pl.Series:
        return cells.words(self.distinct()[0], cells.NO_NUMBER)

    def _choose[Style](
        self, parsed: dict[Style, pl.Series], usual: Style | None, guess: bool, what: str, flags: str
    ) -> tuple[np.ndarray | None, Style | None]:
        """The style that explains the most rows. On a tie that matters, `usual` decides."""
        words, index = self._words, self.distinct()[1]
        present = words.is_not_null().to_numpy()
        counts = np.bincount(index, minlength=len(words))
        tried = {style: values.to_numpy() for style, values in parsed.items()}
        explained = {style: counts[~np.isnan(values)].sum() for style, values in tried.items()}
        best = [style for style in tried if explained[style] == max(explained.values())]
        style = usual if usual is not None and usual in best else best[0]
        values = tried[style]
        stray = present & np.isnan(values)
        mostly_words = counts[stray].sum() > explained[style] and 2 * stray.sum() >= present.sum()
        if guess and (mostly_words or not explained[style]):
            return None, None
        self._refuse_stray(stray, what, guess)
        differ = present & (tried[best[0]] != tried[best[-1]])
        if differ.any() and usual is None:
            row = int(differ[index].argmax())
            raise self.table.error(self.name, row, f"{quoted(words[int(index[row])])} is ambiguous; pass {flags}")
        return values[index], style if len(best) == 1 or differ.any() else None

    def _refuse_stray(self, stray: np.ndarray, what: str, guess: bool) -> None:
        """`stray` marks the distinct words that did not parse."""
        if stray.any():
            words, index = self.distinct()
            row = int(stray[index].argmax())
            fix = "correct it, or pass it to --missing" + (", or the column to --categorical" if guess else "")
            if self.table.selection[row] == 0 and self.table.lines is not None:
                fix = f"if this line is a second header, pass --skip-rows 1; otherwise {fix}"
            raise self.table.error(self.name, row, f"{quoted(words[int(index[row])])} is not {what}; {fix}")


def _without_unit(words: pl.Series, guess: bool) -> tuple[str, pl.Series]:
    """The unit and the bare words. All must have it, or most if they must be numbers or are too many for names."""
    count = words.count()
    few = guess and count <= FEW
    coded = guess and 2 * words.str.contains("[0-9]([A-Z]+|th)$").sum() > count  # 4WD, 12A and 6th
    if (few and coded) or not words.str.contains(r"[^-+0-9.,' ()]").any():
        return "", words
    bare, units = cells.amounts(words)
    unit = cells.commonest(units)
    bare = cells.in_unit(bare, units, unit)
    enough = bare.count() == count or (not (few or coded) and 2 * bare.count() >= count)
    return (unit, bare) if unit and enough else ("", words)
