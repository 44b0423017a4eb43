"""The table as the mixture takes it: each numeric column with the likelihood that suits it."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax, xlogy

from zoo.contract import announced
from zoo.data.cases import Cases
from zoo.errors import InputError, listed
from zoo.families.partitions.estimates import MAX_ROWS_IN_PAIRS

NORMAL, COUNT, ORDINAL = "normal", "count", "ordinal"
_MOST_RATINGS, _ROWS_FOR_EACH_RATING = 11, 3
_LARGEST_TYPICAL_COUNT, _LARGEST_COUNT = 100, 2**53


@dataclass(frozen=True, kw_only=True, eq=False)
class MixtureCases(Cases):
    """Cases, and what was settled on reading them. Subsets and simulated data keep that."""

    likelihoods: tuple[str, ...]
    """Of each numeric column: normal, count, or ordinal for a few tied values."""
    ratings: np.ndarray
    """By numeric column: the values that an ordinal one takes, padded with NaN."""
    steps: np.ndarray
    """Of each numeric column: the usual gap between neighbouring values."""
    dither: np.ndarray
    """Like `values`: what is added to a tied measurement, to spread ties over their step."""
    classes: np.ndarray
    """Each row's known class, or "". The model never sees these."""

    def _numbers(self, likelihood: str) -> np.ndarray:
        return np.flatnonzero([each == likelihood for each in self.likelihoods])

    @cached_property
    def normal(self) -> np.ndarray:
        """The places, among `columns`, of those with a normal likelihood."""
        return self._numbers(NORMAL)

    @cached_property
    def counted(self) -> np.ndarray:
        return self._numbers(COUNT)

    @cached_property
    def levelled(self) -> np.ndarray:
        """The places of the ordinal and the categorical columns, which share a likelihood."""
        return np.r_[self._numbers(ORDINAL), len(self.numeric) + np.arange(len(self.levels))]

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.numeric, *self.levels

    def names(self, places: np.ndarray) -> list[str]:
        return [self.columns[at] for at in places]

    @cached_property
    def supports(self) -> list[np.ndarray]:
        """What each levelled column's cells can be: ratings, or the numbers of categories."""
        ratings = [each[~np.isnan(each)] for each in self.ratings[self._numbers(ORDINAL)]]
        return ratings + [np.arange(len(each), dtype=float) for each in self.levels.values()]

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each levelled column begins when the levels of all are laid end to end."""
        return np.cumsum([0, *map(len, self.supports)])

    @property
    def level_names(self) -> list[str]:
        ordinal = zip(self.names(self._numbers(ORDINAL)), self.supports, strict=False)
        labels = {name: tuple(f"{x:.12g}" for x in each) for name, each in ordinal} | self.levels
        return [f"{name}={label}" for name, each in labels.items() for label in each]

    @property
    def coords(self) -> dict[str, Any]:
        """The labels of the graph's dimensions; a kind of column that is absent has none."""
        pairs = combinations(self.rows if len(self.rows) <= MAX_ROWS_IN_PAIRS else (), 2)
        labels = dict.fromkeys(["measure", "other_measure"], self.names(self.normal))
        labels |= {"row": list(self.rows), "column": list(self.columns), "level": self.level_names}
        ratings = self.starts[-1] - self.level_starts[-1]
        labels |= {"rating": labels["level"][:ratings], "category": labels["level"][ratings:]}
        labels |= {"counted": self.names(self.counted), "pair": [f"{a}, {b}" for a, b in pairs]}
        return {dim: values for dim, values in labels.items() if values}

    @cached_property
    def cells(self) -> np.ndarray:
        """By row and column: values, and the numbers of categories; NaN where missing."""
        return np.column_stack([self.values, np.where(self.codes < 0, np.nan, self.codes)])

    @cached_property
    def measurements(self) -> np.ndarray:
        return np.ascontiguousarray((self.values + self.dither)[:, self.normal])

    @cached_property
    def counts(self) -> np.ndarray:
        """By row and count column; -1 where missing."""
        return np.nan_to_num(self.values[:, self.counted], nan=-1).astype(np.int64, order="C")

    @cached_property
    def level_ids(self) -> np.ndarray:
        """By row and levelled column, numbered across all the columns; -1 where missing."""
        ids = np.empty((len(self.rows), len(self.levelled)), np.int32)
        for j, (at, support) in enumerate(zip(self.levelled, self.supports, strict=True)):
            found = self.starts[j] + np.searchsorted(support, self.cells[:, at])
            ids[:, j] = np.where(np.isnan(self.cells[:, at]), -1, found)
        return ids

    def select(self, rows: Any) -> Self:
        rows = np.asarray(rows, dtype=int)
        arrays = {n: getattr(self, n)[rows] for n in ("values", "codes", "dither", "classes")}
        return replace(self, rows=tuple(self.rows[row] for row in rows), **arrays)

    def with_cells(self, cells: np.ndarray) -> Self:
        """Return the data with other cells, and so with no known classes."""
        values, codes = np.split(cells, [len(self.numeric)], axis=1)
        codes = np.nan_to_num(codes, nan=-1).astype(np.int32)
        return replace(self, values=values, codes=codes, classes=np.full(len(cells), ""))

    def same_observations(self, other: Self) -> bool:
        same = self.columns == other.columns and self.likelihoods == other.likelihoods
        return same and np.array_equal(self.cells, other.cells, equal_nan=True)

    def same_data(self, other: Self) -> bool:
        same = self.columns == other.columns and self.levels == other.levels
        return same and np.array_equal(self.cells, other.cells, equal_nan=True)

    def to_dataset(self) -> xr.Dataset:
        return Cases.to_dataset(self).assign(
            likelihoods=("numeric", np.array(self.likelihoods, dtype=str)),
            ratings=(("numeric", "rating"), self.ratings),
            steps=("numeric", self.steps),
            dither=(("row", "numeric"), self.dither),
            classes=("row", self.classes),
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        return cls(
            **_fields_of(Cases.from_dataset(dataset)),
            likelihoods=tuple(dataset["likelihoods"].values.tolist()),
            classes=dataset["classes"].values.astype(str),
            ratings=dataset["ratings"].values,
            steps=dataset["steps"].values,
            dither=dataset["dither"].values,
        )


def _fields_of(records: Cases) -> dict[str, Any]:
    return {field.name: getattr(records, field.name) for field in fields(Cases)}


def without_classes(records: Cases) -> tuple[Cases, np.ndarray]:
    """Return the records without their last categorical column, and that column's labels."""
    *others, (name, labels) = records.levels.items()
    if not others and not records.numeric:
        raise InputError(f"The table has no column to use but the classes, {name!r}.")
    reading = f"{records.reading}; {name!r} holds the known classes, and is not fitted"
    rest = replace(records, levels=dict(others), codes=records.codes[:, :-1], reading=reading)
    return rest, np.array([*labels, ""])[records.codes[:, -1]]


def cases_of(
    records: Cases, normal: Collection[str], counts: Collection[str], spread_ties: bool
) -> MixtureCases:
    """Return the records with a likelihood for each numeric column that is not named."""
    if others := [name for name in (*normal, *counts) if name not in records.numeric]:
        raise InputError(
            f"--normal and --counts take numeric columns that are used, unlike {listed(others)}."
        )
    if both := set(normal) & set(counts):
        raise InputError(f"{listed(sorted(both))} cannot be both --normal and --counts.")
    likelihoods, rng = [], np.random.default_rng(0)
    ratings = np.full((len(records.numeric), _MOST_RATINGS), np.nan)
    steps, dither = records.spreads.copy(), np.zeros_like(records.values)
    for j, (name, column) in enumerate(zip(records.numeric, records.values.T, strict=True)):
        rows = rng.permutation(np.flatnonzero(~np.isnan(column)))
        rows = rows[np.argsort(column[rows], kind="stable")]
        distinct, first, repeats = np.unique(column[rows], return_index=True, return_counts=True)
        if len(distinct) > 1:
            steps[j] = np.quantile(np.diff(distinct), 0.25, method="lower")
        if name in counts and not _are_counts(distinct):
            raise InputError(f"--counts takes whole numbers from 0, not all 0, unlike {name!r}.")
        given = NORMAL if name in normal else COUNT if name in counts else None
        likelihoods.append(given or _likelihood(distinct, repeats))
        if likelihoods[-1] == ORDINAL:
            ratings[j, : len(distinct)] = distinct
        elif likelihoods[-1] == NORMAL and spread_ties:
            # A cluster of equal values has no variance, and so a density without bound.
            ranks = np.arange(len(rows)) - np.repeat(first, repeats)
            dither[rows, j] = steps[j] * ((ranks + 0.5) / np.repeat(repeats, repeats) - 0.5)
    notes = list(records.notes)
    for likelihood, what in {COUNT: "counts", ORDINAL: "ratings or codes"}.items():
        pairs = zip(records.numeric, likelihoods, strict=True)
        if names := [name for name, each in pairs if each == likelihood and name not in counts]:
            notes.append(f"Took {listed([*map(repr, names)])} as {what}; --normal overrides that.")
    return MixtureCases(
        **_fields_of(replace(records, notes=tuple(notes))),
        likelihoods=tuple(likelihoods),
        ratings=ratings,
        steps=steps,
        dither=dither,
        classes=np.full(len(records.rows), ""),
    )


def _are_counts(distinct: np.ndarray) -> bool:
    return distinct[0] >= 0 and 0 < distinct[-1] < _LARGEST_COUNT and not (distinct % 1).any()


def _likelihood(distinct: np.ndarray, repeats: np.ndarray) -> str:
    """Return the likelihood for a column that holds these values, so many times each."""
    size = repeats.sum()
    if size < _ROWS_FOR_EACH_RATING * min(len(distinct), _MOST_RATINGS - 1):
        return NORMAL
    is_few = len(distinct) <= _MOST_RATINGS
    median = distinct[np.searchsorted(np.cumsum(repeats), size / 2)]
    if _are_counts(distinct) and median <= _LARGEST_TYPICAL_COUNT:
        # A scale of ratings ends abruptly, where counts trail off.
        trails_off = len(distinct) > 3 and distinct[0] == 0 and repeats[-1] < 0.05 * size
        reaches_down = distinct[0] <= max(1, median / 4)
        if (trails_off if is_few else reaches_down) and _is_poisson_mixture(distinct, repeats):
            return COUNT
    # Two runs of values with a hole between are rounded measurements of two groups.
    gaps = np.diff(distinct)
    has_hole = len(gaps) > 4 and gaps[2:-2].max() > 2.5 * max(*gaps[:2], *gaps[-2:])
    return ORDINAL if is_few and not has_hole else NORMAL


def _is_poisson_mixture(distinct: np.ndarray, repeats: np.ndarray) -> bool:
    """Say whether some mixture of Poissons fits; rounded measurements have sharper peaks."""
    from scipy.stats import poisson

    # Beyond the bulk, values are too sparse to contradict anything.
    bulk = distinct <= 4 * _LARGEST_TYPICAL_COUNT
    distinct, size, shares = (
        distinct[bulk],
        repeats[bulk].sum(),
        repeats[bulk] / repeats[bulk].sum(),
    )
    rates = np.arange(0.01, np.sqrt(distinct[-1]) + 0.1, 0.05) ** 2
    likelihoods = softmax(xlogy(distinct[:, None], rates) - rates, axis=1)
    weights = np.full(len(rates), 1 / len(rates))
    for _ in range(300):  # EM for the nonparametric maximum likelihood
        weights *= (shares / (likelihoods @ weights)) @ likelihoods
    after, before = (poisson.cdf(distinct[:, None] - back, rates) @ weights for back in (0, 1))
    seen = np.cumsum(shares)
    gaps = np.r_[seen - after, seen - shares - before]
    return np.ptp(gaps) * np.sqrt(size) < 1.3  # Kuiper's statistic


def as_new_rows(new: Cases, fitted: MixtureCases) -> MixtureCases:
    """Return rows to predict, and tell the user of values that a column cannot take."""
    values, notes = new.values.copy(), []
    for j, name in enumerate(fitted.numeric):
        column = pd.Series(values[:, j]).dropna()
        if fitted.likelihoods[j] == ORDINAL:
            distances = abs(column.to_numpy()[:, None] - fitted.ratings[j])
            nearest = fitted.ratings[j, np.nanargmin(distances, axis=1)]
        elif fitted.likelihoods[j] == COUNT:
            nearest = column.round().clip(0, _LARGEST_COUNT).to_numpy()
        else:
            continue
        values[column.index, j] = nearest
        if moved := np.count_nonzero(nearest != column):
            notes.append(f"Moved {moved:,} new value(s) of {name!r} to the nearest it can take.")
    rows = replace(fitted, rows=new.rows, values=values, codes=new.codes, notes=tuple(notes))
    return announced(replace(rows, dither=np.zeros_like(values), classes=np.full(len(values), "")))
