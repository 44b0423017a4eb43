"""Tells how a column's dates are written, and reads them."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from zoo.errors import InputError
from zoo.readers.tables import names
from zoo.readers.tables.cells import MISSING_NUMBER, Column

ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ].*)?)?")
SERIAL = "days since 1899-12-30"
"""The format of a spreadsheet's date that has lost its formatting."""

_SERIALS = (18_264, 73_051)  # the years 1950 to 2099
_TEXTS_TO_GUESS_FROM = 10
# Formats that pandas does not guess: with a year of two digits, with no day, and Twitter's.
_OTHER_FORMATS = [
    *(mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%y"), ("%m", "%d", "%y"))),
    *("%d-%b-%y", "%d %b %y", "%b %Y", "%B %Y", "%m/%Y"),
    "%a %b %d %H:%M:%S %z %Y",
]


def dates_in(cells: np.ndarray, format: str) -> pd.DatetimeIndex:
    """Return each cell's date, or NaT if it is not in the format."""
    if format == SERIAL:
        days = pd.to_numeric(cells, errors="coerce").astype(float)
        days[(days < _SERIALS[0]) | (days > _SERIALS[1])] = np.nan
        return pd.to_datetime(days, unit="D", origin="1899-12-30", utc=True)
    return pd.to_datetime(cells, format=format, errors="coerce", utc=True)


def format_of(column: Column, *, day_first: bool | None) -> str | None:
    """Return the format of a column of dates, or None if it holds none or they are ISO's.

    It asks if the day and the month could be either way round, and `day_first` does not say.
    """
    texts = column.select(~column.among(MISSING_NUMBER)).texts
    if not len(texts) or 2 * column.matching(ISO_DATE).sum() > len(column.codes):
        return None
    if column.holds_numbers:
        return _format_of_numbers(column.name, texts)
    parsed = {format: dates_in(texts, format) for format in _guesses(texts)}
    fitting = {format: int(dates.notna().sum()) for format, dates in parsed.items()}
    most = max(fitting.values())
    best = [format for format in parsed if fitting[format] == most]
    if 2 * most <= len(texts):
        return None
    if day_first is not None and any(map(_starts_with_day_or_month, best)):
        # The flag is obeyed, so a cell that contradicts it is then refused as no date.
        wanted = "%d" if day_first else "%m"
        return next((format for format in best if format.startswith(wanted)), _swapped(best[0]))
    if any(not parsed[format].equals(parsed[best[0]]) for format in best):
        raise InputError(
            f"The covariate {column} holds dates such as {texts[0]!r}, which can be read in "
            "several ways. Give --day-first if the day comes before the month, or else "
            "--no-day-first."
        )
    return best[0]


def _starts_with_day_or_month(format: str) -> bool:
    return bool(re.match("%d.%m|%m.%d", format))


def _swapped(format: str) -> str:
    return format[3:5] + format[2] + format[:2] + format[5:]


def _guesses(texts: np.ndarray) -> list[str]:
    """Return formats that have a year and a month. A year that comes first is before the month."""
    with warnings.catch_warnings(action="ignore"):
        guesses = [
            guess_datetime_format(text, dayfirst=day_first)
            for text in texts[:_TEXTS_TO_GUESS_FROM]
            for day_first in (False, True)
            if len(text) < 50
        ]
    whole = [
        format
        for format in filter(None, guesses)
        if "%Y" in format and re.search("%[mbB]", format) and not re.match("%Y.?%d", format)
    ]
    return list(dict.fromkeys([*whole, *_OTHER_FORMATS]))


def _format_of_numbers(name: str, texts: np.ndarray) -> str | None:
    is_compact = all(re.fullmatch(r"(19|20)\d{6}", text) for text in texts)
    if is_compact and dates_in(texts, "%Y%m%d").notna().all():
        return "%Y%m%d"
    return SERIAL if names.is_date(name) and dates_in(texts, SERIAL).notna().all() else None
