"""One column of a formula as a category, a number, a date or a spline."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from zoo.data.columns import Columns
from zoo.data.labels import spelling_key
from zoo.errors import InputError, listed, unknown
from zoo.readers.covariates.dates import ISO_DATE, dates_in
from zoo.readers.covariates.formula import Factor
from zoo.readers.tables.cells import ERROR, MISSING, MISSING_NUMBER, Column

MAX_COLUMNS = 200
_REACH = 0.1  # how far beyond a spline's ends a new row may lie, as a share of its range
_OTHER_DATE = re.compile(r"\d{1,4}[-/.](\d{1,2}|[^\W\d]{3})[-/.]\d{1,4}( .*)?")
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
_YEAR = pd.Timedelta(days=365.2425)


@dataclass(frozen=True, eq=False)
class Variable:
    """A factor of a formula, with what was learned of it from the fitted rows.

    Its values are numbers, after any log or root, or else places among its levels.

    Attributes
    ----------
    factor
        The column and its transform.
    levels
        A category's, in order; the others are compared with the first. Empty for a number.
    is_date
        Whether its cells are dates, whose values are in years.
    knots
        A spline's, from its least value to its greatest.
    centre
        A number's mean.
    date_format
        How the fitted rows' dates were written, if not as in 2024-12-31. New rows may use either.
    """

    factor: Factor
    levels: tuple[str, ...] = ()
    is_date: bool = False
    knots: tuple[float, ...] = ()
    centre: float = 0.0
    date_format: str | None = None

    @classmethod
    def of(cls, factor: Factor, columns: Columns, rows: Sequence[str]) -> Self:
        """Return the variable that a factor makes of the columns. `rows` are their labels."""
        column = _column(columns, factor.column)
        factor = factor._replace(column=column.name)
        if column.levels and factor.transform in ("", "C"):
            return cls(factor, _reference_first(_declared_levels(column), factor))
        date_format = columns.date_formats.get(column.name)
        is_date = bool(date_format) or 2 * column.matching(ISO_DATE).sum() > len(rows)
        is_unclear = not is_date and 2 * column.matching(_OTHER_DATE).sum() > len(rows)
        if is_unclear and factor.transform != "C":
            raise InputError(
                f"The covariate {column} holds dates such as {column.texts[0]!r}, which can be "
                "read in several ways. Write them as 2024-12-31."
            )
        if factor.transform == "C" or not (factor.transform or is_date or column.holds_numbers):
            return cls(factor, _reference_first(_levels(column), factor))
        plain = cls(factor, is_date=bool(is_date), date_format=date_format)
        values = plain.values(columns, rows)
        knots: tuple[float, ...] = ()
        distinct = np.unique(values)
        if factor.transform == "spline" and len(distinct) > 2:
            knots = tuple(
                np.quantile(distinct, np.linspace(0, 1, min(len(distinct), factor.df + 1)))
            )
        return replace(plain, knots=knots, centre=float(values.mean()))

    def __str__(self) -> str:
        return str(self.factor)

    def values(self, columns: Columns, rows: Sequence[str]) -> np.ndarray:
        """Return each row's value, or refuse with the column and the rows that have none."""
        if columns.find(self.factor.column) is None:
            raise InputError(
                f"The fit has the covariate {self.factor.column!r}, so new rows must be in a table "
                "with that column."
            )
        column = _column(columns, self.factor.column)

        def refuse(bad: np.ndarray, reason: str) -> None:
            """Refuse any bad rows. The first one's cell takes the place of {} in the reason."""
            if bad.any():
                where = listed(rows[row] for row in np.flatnonzero(bad).tolist())
                text = repr(column.cells[bad.argmax()][:40])
                raise InputError(
                    f"The covariate {column} {reason.replace('{}', text, 1)} ({where})."
                )

        missing = column.among(MISSING if self.levels else MISSING_NUMBER) | column.matching(ERROR)
        refuse(missing, "is missing for some rows. Fill it in, or leave them out")
        if self.levels:
            by_text = np.array([place_among(self.levels, text) for text in column.texts])
            values = by_text[column.codes]
            refuse(values < 0, f"has the level {{}}, and the fit knows only {listed(self.levels)}")
            return values.astype(float)
        if self.is_date:
            values = _years(column.cells, "ISO8601")
            is_iso = column.matching(ISO_DATE)
            others = _years(column.cells, self.date_format) if self.date_format else np.nan
            values = np.where(is_iso, values, others)
            refuse(np.isnan(values), "holds {}, which is not a date like the others")
        else:
            values = pd.to_numeric(column.cells, errors="coerce").astype(float)
            advice = f"; C({column.name}) would read it as categories"
            refuse(~(abs(values) < 1e100), "holds {}, which is not a number" + advice)
        values = self.transformed(values)
        refuse(~np.isfinite(values), f"holds {{}}, which has no {self.factor.transform}")
        if self.knots:
            low, high = self.knots[0], self.knots[-1]
            beyond = np.maximum(low - values, values - high)
            outside = beyond > _REACH * (high - low)
            refuse(outside, f"holds {{}}, and its spline is known only from {low:g} to {high:g}")
            if (beyond > 0).any():
                logging.getLogger("zoo").warning(
                    f"{np.sum(beyond > 0):,} row(s) lie just beyond the fitted range of {column}, "
                    "and were taken to be at its nearer end."
                )
            values = np.clip(values, low, high)
        return values

    @cached_property
    def _contrasts(self) -> np.ndarray:
        """Orthonormal contrasts, under which the prior treats every level alike."""
        from scipy.linalg import helmert

        return helmert(len(self.levels)).T if len(self.levels) > 1 else np.zeros((1, 1))

    def basis(self, values: np.ndarray) -> np.ndarray:
        """Return its part of the design matrix by row and column, not yet centred or scaled."""
        from scipy.interpolate import CubicSpline

        if self.levels:
            return self._contrasts[values.astype(int)]
        if not self.knots:
            return (values - self.centre)[:, None]
        # A natural cubic spline through a random walk, so that the prior favours smooth curves.
        knots = np.array(self.knots) - self.centre
        walk = np.tri(len(knots), len(knots) - 1, -1) * np.sqrt(np.diff(knots))
        return CubicSpline(knots, walk, bc_type="natural")(values - self.centre)

    def transformed(self, numbers: Any) -> Any:
        """Return numbers in the column's units as values. `natural` undoes it."""
        transform = {"log": np.log, "sqrt": np.sqrt}.get(self.factor.transform)
        with np.errstate(all="ignore"):
            return transform(numbers) if transform else numbers

    def natural(self, values: np.ndarray) -> np.ndarray:
        """Return numeric values in the units of the column."""
        undo = {"log": np.exp, "sqrt": np.square}.get(self.factor.transform)
        return undo(values) if undo else values


def _years(cells: np.ndarray, format: str) -> np.ndarray:
    return np.asarray(1970 + (dates_in(cells, format) - _EPOCH) / _YEAR)


def _column(columns: Columns, name: str) -> Column:
    name = columns.name_of(name)
    return replace(Column.of(name, columns.cells[name]), levels=columns.levels.get(name, ()))


def place_among(levels: tuple[str, ...], text: str) -> int:
    """Return the place of the level that is this text, or else is spelt like it; -1 if none."""
    if text in levels:
        return levels.index(text)
    keys = list(map(spelling_key, levels))
    return keys.index(spelling_key(text)) if spelling_key(text) in keys else -1


def _reference_first(levels: tuple[str, ...], factor: Factor) -> tuple[str, ...]:
    if not factor.reference:
        return levels
    place = place_among(levels, factor.reference)
    if place < 0:
        raise unknown(f"level of {factor.column!r} called", factor.reference, levels)
    return (levels[place], *levels[:place], *levels[place + 1 :])


def _declared_levels(column: Column) -> tuple[str, ...]:
    """Return those of the column's own levels that some row has."""
    present = set(column.texts)
    levels = tuple(level for level in dict.fromkeys(column.levels) if level in present)
    _refuse_many(column, levels)
    return levels or _levels(column)


def _refuse_many(column: Column, levels: Sequence[str]) -> None:
    if len(levels) > MAX_COLUMNS:
        raise InputError(
            f"The covariate {column} has {len(levels):,} levels; the limit is {MAX_COLUMNS}."
        )


def _levels(column: Column) -> tuple[str, ...]:
    """Return the levels in order, with `Red` and `red` as the commoner of the two."""
    rarest_first = column.texts[np.argsort(np.bincount(column.codes), kind="stable")]
    levels = list({spelling_key(text): text for text in rarest_first}.values())
    _refuse_many(column, levels)
    numbers = np.nan_to_num(pd.to_numeric(np.array(levels, object), errors="coerce"), nan=np.inf)
    in_order = sorted(zip(numbers, map(str.casefold, levels), levels, strict=True))
    return tuple(level for *_, level in in_order)
