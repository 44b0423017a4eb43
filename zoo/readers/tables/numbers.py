"""Measurements and counts, whichever marks they use for decimals and thousands."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd

from zoo.data.labels import clean
from zoo.readers.tables.cells import MISSING_NUMBER, Column, Grid

MAX_COUNT = 10**12
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_LARGEST = 1e100


def _shown_marks(columns: list[Column]) -> set[str]:
    """The decimal mark of each column's first cell that can be read in only one way."""
    shown = set()
    for column in columns:
        for text in column.select(column.numeric).texts if column.holds_numbers else ():
            if (marks := re.findall("[.,]", text)) and not AMBIGUOUS.fullmatch(text):
                repeated = marks.count(marks[-1]) > 1
                shown.add({".": ",", ",": "."}[marks[-1]] if repeated else marks[-1])
                break
    return shown


def _decimal_mark(grid: Grid, column: Column, whole: bool) -> str | None:
    """The mark that this column shows, or else the table; None if nothing settles it."""
    marked = "".join(column.texts)
    if grid.decimal and (grid.separator or "," in marked):
        return grid.decimal
    if "," not in marked and ("." not in marked or grid.separator in ("", ",")):
        return "."
    if len(shown := _shown_marks([column]) or _shown_marks(grid.columns)) == 1:
        return shown.pop()
    if "," not in marked:
        return None if whole or grid.separator == ";" else "."
    has_plain = any(text.isdecimal() for text in column.texts)
    return "." if grid.separator == "," and (whole or has_plain) else None


def values_of(grid: Grid, column: Column, mark: str | None = None) -> np.ndarray:
    """Return the column's numbers: NaN for a missing cell, and infinity for anything else."""
    mark = mark or _decimal_mark(grid, column, False) or "."
    if mark == "." and column.numeric.all():
        with suppress(ValueError):
            return column.texts.astype(float)[column.codes]
    grouping = "." if mark == "," else ","
    groups = re.compile(rf"(?<=\d)[\s'\u2019_{grouping}](?=\d{{3}}(?!\d))|[$€£%]")
    values = np.full(len(column.texts), np.nan)
    for code, text in enumerate(column.texts):
        if text.casefold() not in MISSING_NUMBER:
            plain = groups.sub("", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
            try:
                values[code] = np.inf if grouping in plain else float(plain.replace(",", "."))
            except ValueError:
                values[code] = np.inf
    return values[column.codes]


def _settled(grid: Grid, column: Column, whole: bool) -> np.ndarray:
    mark = _decimal_mark(grid, column, whole)
    if mark is None and (unclear := column.matching(AMBIGUOUS)).any():
        reason = "could be in thousands or a decimal; give --decimal '.' or --decimal ','"
        raise grid.refuse(column, unclear, reason)
    return values_of(grid, column, mark)


def numbers_in(grid: Grid, column: Column) -> np.ndarray:
    """Return the column's values, with NaN where a cell is missing."""
    values = _settled(grid, column, False)
    if (bad := np.abs(values) > _LARGEST).any():
        reason = "is not a number like the others; correct it, or see --missing and --categorical"
        raise grid.refuse(column, bad, reason)
    return values


def plain_numbers(grid: Grid, column: Column, is_needed: bool) -> Column:
    """Return the column with numbers such as `1.234,5` as `1234.5`, and all else as it is.

    A number that can be read in two ways is refused if the column is needed, and otherwise kept.
    """
    is_plain = not re.search(r"[^\d-]", "".join(column.texts))
    if is_plain or not column.holds_numbers:
        return column
    if not is_needed and _decimal_mark(grid, column, False) is None:
        return column
    values = np.empty(len(column.texts))
    values[column.codes] = _settled(grid, column, False)
    pairs = zip(column.texts, values, pd.to_numeric(column.texts, errors="coerce"), strict=True)
    return column.relabelled(clean(v) if np.isfinite(v) and v != own else x for x, v, own in pairs)


def counts_in(grid: Grid, column: Column) -> np.ndarray:
    """Return the column's counts, an empty cell being 0."""
    values = np.where(column.blank, 0, _settled(grid, column, True))
    if (large := (values > MAX_COUNT) & column.numeric).any():
        raise grid.refuse(column, large, f"is over the limit of {MAX_COUNT:.0e} for a count")
    bad = ~((values >= 0) & (values <= MAX_COUNT) & (values == np.floor(values)))
    if (bad := bad | is_percent(column)).any():
        reason = "is not a count (a whole number, 0 or more); see --missing and --ignore"
        raise grid.refuse(column, bad, reason)
    return values.astype(np.int64)


def is_percent(column: Column) -> np.ndarray:
    return np.array([text.endswith("%") for text in column.texts], bool)[column.codes]


def last_place(values: np.ndarray) -> float:
    """Return the unit to which all these numbers are rounded, such as 0.01."""
    values = values[np.isfinite(values)]
    return next((10.0**-d for d in range(9) if (values.round(d) == values).all()), 1e-9)


def counts_up(grid: Grid, column: Column) -> bool:
    """Say whether each number is one more than the last, as ids are and data are not."""
    is_numbered = len(column.codes) > 1 and column.is_unique and column.numeric.all()
    return bool(is_numbered and (np.diff(values_of(grid, column).clip(-1e18, 1e18)) == 1).all())
