"""Reads a table for a mixture: settles each numeric column's type, and sets known classes aside."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from zoo.contract import announced
from zoo.data.cases import Cases
from zoo.errors import InputError, listed
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.columns import COLUMN_TYPES
from zoo.families.mixtures.columns.column_type import MOST_RATINGS, ColumnType, Continuous
from zoo.families.mixtures.columns.levels.definition import Levels
from zoo.families.mixtures.columns.measurements.definition import Measurements
from zoo.options import Items, flag, option
from zoo.readers.cases.reader import CaseReader

_ROWS_FOR_EACH_VALUE = 3

type Named = Mapping[type[ColumnType], Collection[str]]
"""The columns that a user has said are of each type."""


@dataclass(frozen=True, kw_only=True)
class MixtureReader(CaseReader):
    """Reads one case a row, and gives each numeric column a type."""

    normal: Items[str] | None = option(
        None,
        "Take these numeric columns as measurements, even if they look like counts or ratings.",
        metavar="A,B",
    )
    counts: Items[str] | None = option(
        None, "Take these numeric columns as counts, which are negative binomial.", metavar="A,B"
    )
    classes: str | None = option(
        None,
        "A column of known classes. It is not fitted, and the clusters are compared with it.",
        metavar="COLUMN",
    )

    def read(self, source: Any, *, as_measured: bool = False) -> MixtureCases:
        """Return the table.

        Parameters
        ----------
        source
            A path, a table in memory, or plain `Cases`.
        as_measured
            Take every numeric column that no option names as a measurement, with its ties intact.
        """
        named = {
            column_type: getattr(self, column_type.option) or ()
            for column_type in COLUMN_TYPES
            if column_type.option
        }
        if isinstance(source, Cases):
            return with_column_types(source, named, as_measured=as_measured)
        grid = self.read_grid(source)
        for column_type, names in named.items():
            named[column_type] = [grid.column(name).name for name in names]
        grid.kept |= {name.casefold() for names in named.values() for name in names}
        if not self.classes:
            return with_column_types(self.read_columns(grid), named, as_measured=as_measured)
        cases, classes = _without_classes(self.read_columns(grid, grid.column(self.classes)))
        return replace(with_column_types(cases, named, as_measured=as_measured), classes=classes)


def _without_classes(cases: Cases) -> tuple[Cases, np.ndarray]:
    """Return the cases without their last categorical column, and each row's label in that."""
    *others, (name, labels) = cases.levels.items()
    if not others and not cases.numeric:
        raise InputError(f"The table has no column to use but the classes, {name!r}.")
    reading = f"{cases.reading}; {name!r} holds the known classes, and is not fitted"
    rest = replace(cases, levels=dict(others), codes=cases.codes[:, :-1], reading=reading)
    return rest, np.array([*labels, ""])[cases.codes[:, -1]]


def with_column_types(cases: Cases, named: Named, *, as_measured: bool) -> MixtureCases:
    """Return the cases with a type for each numeric column, as `MixtureReader.read` does."""
    if as_measured:
        others = (names for column_type, names in named.items() if column_type is not Measurements)
        named = {**named, Measurements: set(cases.numeric).difference(*others)}
    given = _type_by_name(cases, named)
    types = []
    ratings = np.full((len(cases.numeric), MOST_RATINGS), np.nan)
    steps = cases.spreads.copy()
    dither = np.zeros_like(cases.values)
    rng = np.random.default_rng(0)
    for j, (name, values) in enumerate(zip(cases.numeric, cases.values.T, strict=True)):
        # The rows that have a value, sorted by it, with ties in a random order.
        rows = rng.permutation(np.flatnonzero(~np.isnan(values)))
        rows = rows[np.argsort(values[rows], kind="stable")]
        distinct, repeats = np.unique(values[rows], return_counts=True)
        if len(distinct) > 1:
            steps[j] = np.quantile(np.diff(distinct), 0.25, method="lower")
        column_type = given.get(name) or _detected(distinct, repeats)
        if wanted := column_type.refusal(distinct):
            raise InputError(f"{flag(column_type.option)} takes {wanted}, unlike {name!r}.")
        if column_type is Levels:
            ratings[j, : len(distinct)] = distinct
        elif issubclass(column_type, Continuous) and not as_measured:
            dither[rows, j] = steps[j] * _spread_ties(repeats)
        types.append(column_type)

    detected = {name: types[j] for j, name in enumerate(cases.numeric) if name not in given}
    return MixtureCases.of(
        cases,
        notes=(*cases.notes, *_notices(detected)),
        likelihoods=tuple(column_type.likelihood for column_type in types),
        ratings=ratings,
        steps=steps,
        dither=dither,
        classes=np.full(len(cases.rows), ""),
    )


def _type_by_name(cases: Cases, named: Named) -> dict[str, type[ColumnType]]:
    given = {name: column_type for column_type, names in named.items() for name in names}
    if others := [name for name in given if name not in cases.numeric]:
        flags = " and ".join(flag(column_type.option) for column_type in named)
        raise InputError(f"{flags} take numeric columns that are used, unlike {listed(others)}.")
    for first, second in combinations(named, 2):
        if both := set(named[first]) & set(named[second]):
            flags = f"{flag(first.option)} and {flag(second.option)}"
            raise InputError(f"{listed(sorted(both))} cannot be both {flags}.")
    return given


def _detected(distinct: np.ndarray, repeats: np.ndarray) -> type[ColumnType]:
    """Return the type of a column that holds these values, so many times each."""
    if repeats.sum() < _ROWS_FOR_EACH_VALUE * min(len(distinct), MOST_RATINGS - 1):
        return Measurements  # there are too few rows to tell
    return next(kind for kind in reversed(COLUMN_TYPES) if kind.suits(distinct, repeats))


def _spread_ties(repeats: np.ndarray) -> np.ndarray:
    """Return offsets that spread each run of so many ties evenly between -1/2 and 1/2.

    A cluster of equal values would have no variance, and so a density without bound.
    """
    ranks = np.arange(repeats.sum()) - np.repeat(np.cumsum(repeats) - repeats, repeats)
    return (ranks + 0.5) / np.repeat(repeats, repeats) - 0.5


def _notices(detected: Mapping[str, type[ColumnType]]) -> list[str]:
    notices = []
    for column_type in reversed(COLUMN_TYPES):
        names = [repr(name) for name in detected if detected[name] is column_type]
        if names and column_type.announced_as:
            taken_as = column_type.announced_as
            notices.append(f"Took {listed(names)} as {taken_as}; --normal overrides that.")
    return notices


def as_new_rows(new: Cases, fitted: MixtureCases) -> MixtureCases:
    """Return rows to predict, and tell the user of values that a column cannot take."""
    values = new.values.copy()
    for columns in fitted.column_types:
        for column, place in enumerate(columns.numeric_places):
            seen = ~np.isnan(values[:, place])
            values[seen, place] = columns.nearest(column, values[seen, place])
    moved = ((values != new.values) & ~np.isnan(values)).sum(axis=0)
    notes = tuple(
        f"Moved {count:,} new value(s) of {name!r} to the nearest it can take."
        for name, count in zip(fitted.numeric, moved, strict=True)
        if count
    )
    rows = replace(fitted, rows=new.rows, values=values, codes=new.codes, notes=notes)
    return announced(replace(rows, dither=np.zeros_like(values), classes=np.full(len(values), "")))
