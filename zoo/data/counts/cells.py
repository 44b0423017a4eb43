"""The cells of a count table: whole numbers however they are written, and totals among them."""

import re
from decimal import Decimal, InvalidOperation

import numpy as np

from zoo.data.tables.grids import Column, Grid

MAX_COUNT = 10**12
COUNT_NAME = re.compile(r"counts?|n|freq|frequency|tally|tokens|occurrences", re.I)
_TOTAL = re.compile(
    r"((grand|row|column|col)[ _]?)?(totals?|sum|all|overall|margin):?|total[ _].*", re.I
)


def is_total(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label))


def counts_in(grid: Grid, column: Column) -> np.ndarray:
    """The column's counts, an empty cell being 0."""
    values = np.zeros(len(column.texts), dtype=np.int64)
    for code, text in enumerate(column.texts):
        try:
            values[code] = _count(text, grid.separator)
        except ValueError as error:
            raise grid.refuse(column, column.codes == code, str(error)) from None
    return values[column.codes]


def _count(text: str, separator: str) -> int:
    digits = re.sub(r"(?<=\d)[\s'_](?=\d{3}\b)", "", text) or "0"
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        # Only a comma-separated file settles which mark is the decimal one.
        if separator != ",":
            raise ValueError("could be in thousands or a decimal; write it with digits alone")
        digits = digits.replace(",", "")
    elif thousands := re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", digits):
        digits = digits.replace(thousands[1], "")
    try:
        value = Decimal(digits.replace(",", "."))
    except InvalidOperation:
        value = Decimal("NaN")
    if not value.is_finite() or value < 0 or value != value.to_integral_value():
        raise ValueError("is not a count: a whole number, 0 or more")
    if value > MAX_COUNT:
        raise ValueError(f"is over the limit of {MAX_COUNT:.0e} for a count")
    return int(value)
