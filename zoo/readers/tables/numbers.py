"""Measurements and counts, whichever marks they use for decimals and thousands."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd

from zoo.data.labels import clean
from zoo.readers.tables.cells import MISSING_NUMBER, Column, Grid

MAX_COUNT = 10**12
MAX_NUMBER = 1e100
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""A number such as 1.234, whose mark could be for decimals or for thousands."""
_OTHER_MARK = {".": ",", ",": "."}


def mark_shown_by(numeral: str) -> str | None:
    """Return the decimal mark that a number's spelling proves, if it proves one."""
    marks = re.findall("[.,]", numeral)
    if not marks or AMBIGUOUS.fullmatch(numeral):
        return None
    last = marks[-1]
    return _OTHER_MARK[last] if marks.count(last) > 1 else last


def _shown_marks(columns: list[Column]) -> set[str]:
    """Return the decimal mark of each column's first cell that can be read in only one way."""
    shown = set()
    for column in columns:
        numerals = column.select(column.numeric).texts if column.holds_numbers else ()
        if mark := next(filter(None, map(mark_shown_by, numerals)), None):
            shown.add(mark)
    return shown


def decimal_mark(grid: Grid, column: Column, *, of_counts: bool = False) -> str | None:
    """Return the mark that this column shows, or else the table; None if nothing settles it."""
    characters = "".join(column.texts)
    has_commas = "," in characters
    # Outside delimited text, a point is how we ourselves wrote a number that was stored as one.
    if grid.decimal and (grid.separator or has_commas):
        return grid.decimal
    if not has_commas and ("." not in characters or grid.separator in ("", ",")):
        return "."
    shown = _shown_marks([column]) or _shown_marks(grid.columns)
    if len(shown) == 1:
        return shown.pop()
    if not has_commas:
        return None if of_counts or grid.separator == ";" else "."
    has_whole_numbers = any(text.isdecimal() for text in column.texts)
    return "." if grid.separator == "," and (of_counts or has_whole_numbers) else None


def values_of(grid: Grid, column: Column, mark: str | None = None) -> np.ndarray:
    """Return the column's numbers, for rules to test. It refuses nothing.

    Parameters
    ----------
    grid, column
        The table, and one of its columns.
    mark
        The decimal mark. By default it is the one that they show, or else a point.

    Returns
    -------
    (rows,) array
        NaN for a missing cell, and infinity for any other that is no number.
    """
    mark = mark or decimal_mark(grid, column) or "."
    if mark == "." and column.numeric.all():
        with suppress(ValueError):
            return column.texts.astype(float)[column.codes]
    thousands = _OTHER_MARK[mark]
    dressing = re.compile(rf"(?<=\d)[\s'\u2019_{thousands}](?=\d{{3}}(?!\d))|[$€£%]")
    values = np.full(len(column.texts), np.nan)
    for code, text in enumerate(column.texts):
        if text.casefold() not in MISSING_NUMBER:
            plain = dressing.sub("", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
            try:
                values[code] = np.inf if thousands in plain else float(plain.replace(",", "."))
            except ValueError:
                values[code] = np.inf
    return values[column.codes]


def bounded_values_of(grid: Grid, column: Column) -> np.ndarray:
    """As `values_of`, but with no infinities, so that differences can be taken."""
    return values_of(grid, column).clip(-1e18, 1e18)


def _unambiguous_values(grid: Grid, column: Column, *, of_counts: bool = False) -> np.ndarray:
    mark = decimal_mark(grid, column, of_counts=of_counts)
    if mark is None and (unclear := column.matching(AMBIGUOUS)).any():
        reason = "could be in thousands or a decimal; give --decimal '.' or --decimal ','"
        raise grid.refuse(column, unclear, reason)
    return values_of(grid, column, mark)


def numbers_in(grid: Grid, column: Column, *, flags: str) -> np.ndarray:
    """Return each row's number, or NaN if it is missing. A refusal of text offers the `flags`."""
    values = _unambiguous_values(grid, column)
    not_numbers = np.abs(values) > MAX_NUMBER
    if not_numbers.any():
        reason = f"is not a number like the others; correct it, or see {flags}"
        raise grid.refuse(column, not_numbers, reason)
    return values


def counts_in(grid: Grid, column: Column) -> np.ndarray:
    """Return each row's count, an empty cell being 0, or refuse a cell that is no count."""
    values = np.where(column.blank, 0, _unambiguous_values(grid, column, of_counts=True))
    too_large = (values > MAX_COUNT) & column.numeric
    if too_large.any():
        raise grid.refuse(column, too_large, f"is over the limit of {MAX_COUNT:.0e} for a count")
    are_whole = (values >= 0) & (values <= MAX_COUNT) & (values == np.floor(values))
    not_counts = ~are_whole | is_percent(column)
    if not_counts.any():
        reason = "is not a count (a whole number, 0 or more); see --missing and --ignore"
        raise grid.refuse(column, not_counts, reason)
    return values.astype(np.int64)


def plain_numbers(grid: Grid, column: Column, *, is_needed: bool) -> Column:
    """Return the column with numbers such as `1.234,5` as `1234.5`, and all else as it is.

    A number that can be read in two ways is refused if the column is needed, and otherwise kept.
    """
    is_digits = not re.search(r"[^\d-]", "".join(column.texts))
    if is_digits or not column.holds_numbers:
        return column
    if not is_needed and decimal_mark(grid, column) is None:
        return column
    values = np.empty(len(column.texts))
    values[column.codes] = _unambiguous_values(grid, column)
    is_dressed = np.isfinite(values) & (values != pd.to_numeric(column.texts, errors="coerce"))
    texts = column.texts.copy()
    texts[is_dressed] = [clean(value) for value in values[is_dressed]]
    return column.relabelled(texts)


def is_percent(column: Column) -> np.ndarray:
    """Return, for each row, whether its cell ends in a percent sign."""
    return np.array([text.endswith("%") for text in column.texts], bool)[column.codes]


def last_place(values: np.ndarray) -> float:
    """Return the unit to which all these numbers are rounded, such as 0.01."""
    values = values[np.isfinite(values)]
    for decimals in range(9):
        if (values.round(decimals) == values).all():
            return 10.0**-decimals
    return 1e-9


def counts_up(grid: Grid, column: Column) -> bool:
    """Say whether each number is one more than the last, as ids are and data are not."""
    is_numbered = len(column.codes) > 1 and column.is_unique and column.numeric.all()
    return bool(is_numbered and (np.diff(bounded_values_of(grid, column)) == 1).all())
