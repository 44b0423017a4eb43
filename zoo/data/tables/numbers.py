"""Measurements, whichever marks they use for decimals and thousands."""

import re
import unicodedata

import numpy as np

from zoo.data.tables.grids import Column, Grid

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?"}
_MISSING_NUMBER = _MISSING | {"none", "-", ".", "\u2013", "\u2014"}
_LARGEST = 1e100
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


def is_missing(column: Column, among_numbers: bool = False) -> np.ndarray:
    marks = _MISSING_NUMBER if among_numbers else _MISSING
    return np.array([text.casefold() in marks for text in column.texts], bool)[column.codes]


def holds_numbers(column: Column) -> bool:
    """True if half the filled cells do: the rest are then mistakes to report, not labels."""
    gaps = is_missing(column, among_numbers=True) if column.numeric.any() else column.blank
    return 2 * column.numeric.sum() >= (~gaps).sum()


def _shown_mark(columns: list[Column]) -> str | None:
    """The decimal mark, from the first cell that can be read in only one way."""
    for column in filter(holds_numbers, columns):
        for text in column.texts:
            marks = re.findall("[.,]", text)
            if marks and any(map(str.isdigit, text)) and not _AMBIGUOUS.fullmatch(text):
                repeated = marks.count(marks[-1]) > 1
                return {".": ",", ",": "."}[marks[-1]] if repeated else marks[-1]
    return None


def numbers_in(grid: Grid, column: Column) -> np.ndarray:
    """The column's values, with NaN where a cell is missing."""
    marked = "".join(column.texts)
    mark = _shown_mark([column]) if "," in marked or grid.separator == ";" else "."
    if mark is None and ("," in marked or "." in marked):
        mark = "." if grid.separator == "," else _shown_mark(grid.columns)
    if mark is None and ("," in marked or "." in marked):
        unclear = np.array([bool(_AMBIGUOUS.fullmatch(text)) for text in column.texts])
        if unclear.any():
            reason = "could be in thousands or a decimal; save the table with commas between cells"
            raise grid.refuse(column, unclear[column.codes], reason)
    grouping = "." if mark == "," else ","
    groups = re.compile(rf"(?<=\d)[\s'_{grouping}](?=\d{{3}}(?!\d))")

    values = np.full(len(column.texts), np.nan)
    for code, text in enumerate(column.texts):
        if text.casefold() not in _MISSING_NUMBER:
            plain = groups.sub("", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
            plain = re.sub("[$€£]|%$", "", plain)
            try:
                values[code] = np.inf if grouping in plain else float(plain.replace(",", "."))
            except ValueError:
                values[code] = np.inf
    if (bad := np.abs(values) > _LARGEST).any():
        reason = "is not a number like the others; correct it, or list the column in --categorical"
        raise grid.refuse(column, bad[column.codes], reason)
    return values[column.codes]
