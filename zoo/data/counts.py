"""Counts of categories in groups: the data of the count models."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo.contract import Data
from zoo.data.columns import Columns
from zoo.data.labels import inert, spelling_key
from zoo.errors import InputError, listed, unknown

_MAX_CELLS = 50_000_000
_GROUPS_CALIBRATED = 100
_MAX_BATCH = 10**15
_UNSEEN = "(new)"


@dataclass(frozen=True, kw_only=True, eq=False)
class Counts(Data):
    """How often each category was seen in each group.

    Attributes
    ----------
    matrix : (groups, categories)
        Integers.
    groups, categories
        Their labels. With several features, such as shape and colour, the categories of each are
        adjacent and are labelled `feature, value`.
    features
        The feature of each category; empty when there is only one.
    is_ordered
        Whether the categories are the steps of a scale, from lowest to highest.
    is_open
        Whether the last category stands for all those that have not been seen.
    named_in
        Where the table named the categories, if it did. It is not saved.
    others
        What else the table says of each group.
    reading
        How the table was read, for `describe`.
    """

    matrix: sparse.csr_array
    groups: tuple[str, ...]
    categories: tuple[str, ...]
    features: tuple[str, ...] = ()
    is_ordered: bool = False
    is_open: bool = False
    named_in: Literal["header", "cells"] | None = None
    others: Columns = field(default_factory=Columns)
    reading: str = "given as counts"

    @property
    def coords(self) -> dict[str, Any]:
        """The groups, the categories, and the features if there are several."""
        features = {"feature": tuple(self.blocks)} if self.features else {}
        return {"group": self.groups, "category": self.categories, **features}

    @property
    def blocks(self) -> dict[str, slice]:
        """The columns of each feature."""
        if not self.features:
            return {"": slice(0, len(self.categories))}
        names = list(dict.fromkeys(self.features))
        edges = [*map(self.features.index, names), len(self.features)]
        return {name: slice(edges[place], edges[place + 1]) for place, name in enumerate(names)}

    @property
    def cells(self) -> int:
        """The number of groups times the number of categories."""
        return len(self.groups) * len(self.categories)

    def dense(self) -> np.ndarray:
        """Return the counts as an array, by group and category, unless that is too large."""
        _refuse_if_too_many(self.cells)
        return self.matrix.toarray()

    @property
    def starts(self) -> np.ndarray:
        """Where each feature's columns begin, and where the last one's end."""
        return np.array([0, *(columns.stop for columns in self.blocks.values())])

    def resized(self, size: int) -> Self:
        _refuse_if_too_many(size * len(self.categories))
        rows = np.arange(size) % len(self.groups)
        groups = self.groups if size == len(self.groups) else numbered(size)
        return replace(
            self, matrix=self.matrix[rows], groups=groups, others=self.others.select(rows)
        )

    def reduced(self) -> Self:
        """Return groups from all through the table, which may be sorted by a covariate."""
        size = min(len(self.groups), _GROUPS_CALIBRATED)
        rows = np.arange(size) * len(self.groups) // size
        groups = tuple(self.groups[row] for row in rows)
        return replace(
            self, matrix=self.matrix[rows], groups=groups, others=self.others.select(rows)
        )

    def same_observations(self, other: Self) -> bool:
        no_others = Columns()
        return Data.same_observations(
            replace(self, others=no_others), replace(other, others=no_others)
        )

    def exports(self) -> dict[str, pd.DataFrame | str]:
        """Return `group_columns.csv`, if the groups have other columns."""
        groups = pd.DataFrame(index=pd.Index(self.groups, name="group"))
        return {"group_columns.csv": self.others.after(groups)} if self.others else {}

    def simulated(self, counts: np.ndarray, covariates: Iterable[str] = ()) -> Self:
        """Return these groups with other counts, and of their other columns only the covariates."""
        matrix = sparse.csr_array(counts)
        others = self.others.only(covariates)
        return replace(self, matrix=matrix, others=others, reading="simulated from the prior")

    def describe(self) -> str:
        features = f" of {len(self.blocks)} features" if self.features else ""
        groups = "1 group" if len(self.groups) == 1 else f"{len(self.groups):,} groups"
        return (
            f"{int(self.matrix.sum()):,} observations in {groups} and "
            f"{len(self.categories) - self.is_open:,} categories{features}, {self.reading}."
        )

    def opened(self) -> Self:
        """Return the categories that were seen, and then an empty one for all the others."""
        seen = np.flatnonzero(self.matrix.sum(axis=0))
        labels = [self.categories[place] for place in seen]
        if not labels:
            raise InputError("Every count is 0, so the first draw is sure to be of a new category.")
        if _UNSEEN in labels:
            raise InputError(f"{_UNSEEN} is the name for the unseen; rename that category.")
        matrix = self.matrix[:, seen]
        matrix.resize(len(self.groups), len(seen) + 1)
        return replace(self, matrix=matrix, categories=(*labels, _UNSEEN), is_open=True)

    def place_of(self, category: str) -> int:
        """Return the column of the category that a user named."""
        [place] = self._places_of([category])
        if place < 0:
            raise unknown("category", category, self.categories)
        return place

    def _places_of(self, labels: Iterable[str]) -> list[int]:
        """Return each label's column, by its exact spelling or else a like one; -1 for none."""
        places = {spelling_key(label): place for place, label in enumerate(self.categories)}
        places |= {label: place for place, label in enumerate(self.categories)}
        return [places.get(label, places.get(spelling_key(label), -1)) for label in labels]

    def in_categories_of(self, fitted: "Counts") -> "Counts":
        """Return these counts, laid out in the columns of the data that a model was fitted to.

        If those data are open, any categories that they lack follow theirs.
        """
        places = np.array(fitted._places_of(self.categories))
        if fitted.is_open and (places < 0).any():
            unseen = np.array(self.categories)[places < 0].tolist()
            places[places < 0] = len(fitted.categories) + np.arange(len(unseen))
            fitted = replace(fitted, categories=(*fitted.categories, *unseen))
        if (places < 0).any():
            raise InputError(
                f"The fit has no category {listed(np.array(self.categories)[places < 0])}. Its "
                f"categories are {listed(fitted.categories)}; to allow another, fit again with "
                "a count of 0 for it, or fit dirichlet-multinomial with --new-categories."
            )
        shape = (len(self.groups), len(fitted.categories))
        cells = self.matrix.tocoo()
        matrix = sparse.csr_array((cells.data, (cells.row, places[cells.col])), shape=shape)
        return replace(self, matrix=matrix, categories=fitted.categories, features=fitted.features)

    def to_text(self) -> str:
        groups = pd.Index(list(map(inert, self.groups)), name="group")
        table = pd.DataFrame(self.matrix.toarray(), index=groups)
        if not self.features:
            return self.others.to_csv(table.set_axis([*map(inert, self.categories)], axis=1))
        pairs = zip(self.features, self.categories, strict=True)
        table.columns = pd.MultiIndex.from_tuples(
            [(inert(name), inert(label.removeprefix(f"{name}, "))) for name, label in pairs],
            names=["feature", "value"],
        )
        return table.stack([0, 1]).rename("count").to_csv(lineterminator="\n")

    def to_dataset(self) -> xr.Dataset:
        cells = self.matrix.tocoo()
        return xr.Dataset(
            {
                "count": ("cell", cells.data),
                "row": ("cell", cells.row),
                "column": ("cell", cells.col),
                "feature": ("category", list(self.features or [""] * len(self.categories))),
                **self.others.to_variables("group"),
            },
            coords={"group": list(self.groups), "category": list(self.categories)},
            attrs={"reading": self.reading}
            | {name: 1 for name in ("is_ordered", "is_open") if getattr(self, name)},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        cells = dataset["count"].values, (dataset["row"].values, dataset["column"].values)
        features = tuple(dataset["feature"].values.tolist())
        return cls(
            matrix=sparse.csr_array(cells, (dataset.sizes["group"], dataset.sizes["category"])),
            groups=tuple(dataset["group"].values.tolist()),
            categories=tuple(dataset["category"].values.tolist()),
            features=features if any(features) else (),
            is_ordered="is_ordered" in dataset.attrs,
            is_open="is_open" in dataset.attrs,
            others=Columns.from_dataset(dataset),
            reading=dataset.attrs["reading"],
        )


def numbered(size: int, prefix: str = "") -> tuple[str, ...]:
    """Return labels for things that have none: 1, 2, ... after the prefix."""
    return tuple([f"{prefix}{number}" for number in range(1, size + 1)])


def batch_size(new: object) -> int | None:
    """Return the number of observations that `predict` was asked for, or None if it got a table."""
    if not (isinstance(new, int | np.integer | str) and str(new).removeprefix("-").isdecimal()):
        return None
    if not 1 <= int(new) <= _MAX_BATCH:
        raise InputError(f"Predict from 1 to {_MAX_BATCH:,} observations.")
    return int(new)


def per_category(values: float | tuple[float, ...], data: Counts, flag: str) -> np.ndarray:
    """Return a value for each category, from an option that has one for all or one for each."""
    if np.size(values) not in (1, len(data.categories)):
        raise InputError(
            f"{flag} has {np.size(values)} values, for {len(data.categories):,} categories "
            f"({listed(data.categories)})."
        )
    return np.full(len(data.categories), values, dtype=float)


def _refuse_if_too_many(cells: int) -> None:
    if cells > _MAX_CELLS:
        raise InputError(f"Groups by categories make {cells:,} cells; the limit is {_MAX_CELLS:,}.")
