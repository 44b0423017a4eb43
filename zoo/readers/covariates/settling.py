"""Settles what each covariate's cells stand for: dates, amounts, months, or codes for missing.

It is done once, as the data are read, and `Columns` records the outcome. So a saved fit keeps its
meaning when these rules change.
"""

import re
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from zoo.data.columns import Columns
from zoo.data.labels import natural_key, spelling_key
from zoo.errors import InputError, listed
from zoo.readers.covariates import dates
from zoo.readers.covariates.formula import Factor
from zoo.readers.tables.cells import Column
from zoo.readers.tables.missing_codes import notes_on_codes

_AMOUNT = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?P<unit> ?(?:°|[^\W\d])[^\d\s]*)")
_YEAR_OF_MONTHS = pd.date_range("2001-01-01", periods=12, freq="MS")
_MONTHS = {
    name[:length].lower(): number
    for number, name in enumerate(_YEAR_OF_MONTHS.month_name())
    for length in (3, 4, None)
}


def settled(
    columns: Columns,
    factors: list[Factor],
    notes: list[str],
    *,
    kept: Collection[str],
    day_first: bool | None,
    exact: bool,
) -> Columns:
    """Return the columns with the levels and the date formats of these factors.

    Parameters
    ----------
    columns, factors
        The data's other columns, and the factors of the formula.
    notes
        Gains whatever was assumed.
    kept
        In lower case, the columns whose numbers the user says are just numbers.
    day_first, exact
        The flags `--day-first` and `--exact-labels`.
    """
    levels = dict(columns.levels)
    formats = {}
    for factor in factors:
        name = columns.name_of(factor.column)
        column = Column.of(name, columns.cells[name])
        is_kept = name.casefold() in kept
        is_category = factor.transform == "C" or (name in levels and not factor.transform)
        may_be_dates = not is_category and not (is_kept and column.holds_numbers)
        if may_be_dates and (format := dates.format_of(column, day_first=day_first)):
            formats[name] = format
            notes.append(_note_on_dates(column, format))
        elif column.holds_numbers and not is_category:
            values = pd.to_numeric(column.cells, errors="coerce").astype(float)
            notes += notes_on_codes(name, values, is_kept=is_kept)
        elif name not in levels and (order := _order_of(column, factor, notes, exact=exact)):
            levels[name] = order
    return replace(columns, levels=levels, date_formats=formats)


def _note_on_dates(column: Column, format: str) -> str:
    read = dates.dates_in(column.texts, format)
    place = read.notna().argmax()
    advice = "; --keep leaves them numbers" if column.holds_numbers else ""
    return (
        f"Read {column} as dates, such as {column.texts[place]!r} for {read[place]:%Y-%m-%d}. "
        f"Its effect is for one year{advice}."
    )


def _order_of(column: Column, factor: Factor, notes: list[str], *, exact: bool) -> tuple[str, ...]:
    """Return the levels, if they are not to be merged by spelling and put in alphabetical order."""
    texts = column.select(~column.blank).texts
    spellings = {spelling_key(text): text for text in texts[::-1]}
    distinct = list(texts if exact else spellings.values())
    if len(distinct) > 1 and all(_month_of(text) is not None for text in distinct):
        order = tuple(sorted(distinct, key=lambda text: _month_of(text) or 0))
        notes.append(
            f"Read {column} as categories in the calendar's order: {listed(order)}. For a trend, "
            "give dates or numbers."
        )
        return order
    if are_amounts(distinct):
        if factor.transform != "C":
            raise InputError(
                f"The covariate {column} holds amounts with units: {listed(distinct, 3)}. Write "
                f"them as plain numbers for a slope, or give C({column.name}) for categories."
            )
        return tuple(sorted(distinct, key=natural_key))
    return tuple(sorted(distinct, key=natural_key)) if len(distinct) > len(spellings) else ()


def _month_of(text: str) -> int | None:
    return _MONTHS.get(text.lower().rstrip("."))


def are_amounts(texts: list[str]) -> bool:
    """Say whether most texts are a number with a unit, as 5 mg and 5mg are, and 1a and 2b not."""
    units = [match["unit"] for match in map(_AMOUNT.fullmatch, texts) if match]
    are_units = len(set(units)) == 1 or all(unit.startswith(" ") for unit in units)
    return are_units and len(units) > max(1, len(texts) / 2)
