"""The table as the mixture takes it: each numeric column with the likelihood that suits it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import xarray as xr

from zoo.data.cases import Cases
from zoo.families.mixtures.columns import COLUMN_TYPES
from zoo.families.mixtures.columns.column_type import ColumnType, Continuous, Discrete, Outcome
from zoo.families.mixtures.columns.measurements.definition import Measurements
from zoo.families.partitions.estimates import pair_labels


@dataclass(frozen=True, kw_only=True, eq=False)
class MixtureCases(Cases):
    """Cases, and what was settled on reading them. Subsets and simulated data keep that.

    Attributes
    ----------
    likelihoods
        For each numeric column, the `likelihood` of its `ColumnType`.
    ratings
        Of shape (numeric column, 11): the values that a column of ratings takes, padded with NaN.
    steps
        For each numeric column, the usual gap between neighbouring values.
    dither
        Of the shape of `values`: what is added to a tied measurement, to spread ties over its step.
    classes
        Each row's known class, or "". The model never sees these.
    """

    likelihoods: tuple[str, ...]
    ratings: np.ndarray
    steps: np.ndarray
    dither: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(cls, cases: Cases, **settled: Any) -> Self:
        """Return plain cases with the attributes above."""
        return cls(**{field.name: getattr(cases, field.name) for field in fields(Cases)} | settled)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the numeric columns, and then of the categorical ones."""
        return *self.numeric, *self.levels

    @cached_property
    def cells(self) -> np.ndarray:
        """Values and the numbers of categories, of shape (row, column); NaN where missing."""
        return np.column_stack([self.values, np.where(self.codes < 0, np.nan, self.codes)])

    @cached_property
    def _by_type(self) -> dict[type, ColumnType]:
        return {column_type: column_type(self) for column_type in COLUMN_TYPES}

    def of_type[C: ColumnType](self, column_type: type[C]) -> C:
        """Return the columns of one type, of which there may be none."""
        return cast(C, self._by_type[column_type])

    @cached_property
    def column_types(self) -> list[ColumnType]:
        """The columns of each type that the table has, in the order of `COLUMN_TYPES`."""
        return [columns for columns in self._by_type.values() if len(columns)]

    @property
    def continuous(self) -> list[Continuous]:
        """Those of `column_types` that are continuous."""
        return [columns for columns in self.column_types if isinstance(columns, Continuous)]

    @property
    def discrete(self) -> list[Discrete]:
        """The others, last first. What a seed simulates depends on this order."""
        return [columns for columns in self.column_types[::-1] if isinstance(columns, Discrete)]

    @property
    def measurements(self) -> Measurements:
        """The columns that are jointly normal."""
        return self.of_type(Measurements)

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The values, in all the columns, whose probabilities are reported and predicted."""
        return [outcome for columns in self.column_types for outcome in columns.outcomes]

    @property
    def coords(self) -> dict[str, Any]:
        """The labels of the graph's dimensions. One that would be empty is left out."""
        labels = {"row": list(self.rows), "column": list(self.columns)}
        for columns in self.column_types:
            labels |= columns.coords
        labels["pair"] = pair_labels(self.rows)
        return {dim: values for dim, values in labels.items() if values}

    def select(self, rows: Any) -> Self:
        rows = np.asarray(rows, dtype=int)
        cases: Any = Cases.select(self, rows)
        return replace(cases, dither=self.dither[rows], classes=self.classes[rows])

    def with_cells(self, cells: np.ndarray) -> Self:
        """Return the data with other `cells`, and so with no known classes."""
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
        return cls.of(
            Cases.from_dataset(dataset),
            likelihoods=tuple(dataset["likelihoods"].values.tolist()),
            ratings=dataset["ratings"].values,
            steps=dataset["steps"].values,
            dither=dataset["dither"].values,
            classes=dataset["classes"].values.astype(str),
        )
