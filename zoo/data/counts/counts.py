"""Counts of categories in groups: the data of the count models."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo.contract import Data
from zoo.data.tables.cells import spelling_key
from zoo.errors import InputError, listed

_MAX_CELLS = 50_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Counts(Data):
    """With several features, the columns of each are adjacent and labelled `feature, value`."""

    matrix: sparse.csr_array
    groups: tuple[str, ...]
    categories: tuple[str, ...]
    features: tuple[str, ...] = ()
    """The feature of each category; empty when there is only one."""
    reading: str = "given as counts"

    @property
    def blocks(self) -> dict[str, slice]:
        """The columns of each feature."""
        if not self.features:
            return {"": slice(0, len(self.categories))}
        names = list(dict.fromkeys(self.features))
        edges = [*map(self.features.index, names), len(self.features)]
        return {name: slice(edges[at], edges[at + 1]) for at, name in enumerate(names)}

    @property
    def cells(self) -> int:
        return len(self.groups) * len(self.categories)

    def dense(self) -> np.ndarray:
        _refuse_if_too_many(self.cells)
        return self.matrix.toarray()

    def observed_groups(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The labels and counts of the groups that are not empty."""
        rows = np.flatnonzero(np.diff(self.matrix.indptr))
        return np.array(self.groups)[rows], self.matrix[rows]

    def resized(self, groups: int | None) -> "Counts":
        """A design to simulate on: these groups, or their sizes repeated over that many."""
        _refuse_if_too_many((groups or len(self.groups)) * len(self.categories))
        design = replace(self, reading="simulated from the prior", notes=())
        if groups in (None, len(self.groups)):
            return design
        rows = np.resize(np.arange(len(self.groups)), groups or 0)
        return replace(design, matrix=self.matrix[rows], groups=numbered(len(rows)))

    def describe(self) -> str:
        features = f" of {len(self.blocks)} features" if self.features else ""
        groups = "1 group" if len(self.groups) == 1 else f"{len(self.groups):,} groups"
        return (
            f"{int(self.matrix.sum()):,} observations in {groups} and "
            f"{len(self.categories):,} categories{features}, {self.reading}."
        )

    def in_categories_of(self, fitted: "Counts") -> "Counts":
        """These counts, laid out in the columns of the data that a model was fitted to."""
        known = {spelling_key(label): at for at, label in enumerate(fitted.categories)}
        known |= {label: at for at, label in enumerate(fitted.categories)}
        places = np.array([known.get(x, known.get(spelling_key(x), -1)) for x in self.categories])
        if (places < 0).any():
            raise InputError(
                f"The fit has no category {listed(np.array(self.categories)[places < 0])}. Its "
                f"categories are {listed(fitted.categories)}; to allow another, fit again with "
                "a count of 0 for it."
            )
        shape = (len(self.groups), len(fitted.categories))
        cells = self.matrix.tocoo()
        matrix = sparse.csr_array((cells.data, (cells.row, places[cells.col])), shape=shape)
        return replace(self, matrix=matrix, categories=fitted.categories, features=fitted.features)

    def to_text(self) -> str:
        table = pd.DataFrame(self.matrix.toarray(), index=pd.Index(self.groups, name="group"))
        if not self.features:
            return table.set_axis(self.categories, axis=1).to_csv(lineterminator="\n")
        pairs = zip(self.features, self.categories, strict=True)
        table.columns = pd.MultiIndex.from_tuples(
            [(feature, label.removeprefix(f"{feature}, ")) for feature, label in pairs],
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
            },
            coords={"group": list(self.groups), "category": list(self.categories)},
            attrs={"reading": self.reading},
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
            reading=dataset.attrs["reading"],
        )


def numbered(size: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, size + 1))


def per_category(values: float | tuple[float, ...], data: Counts, flag: str) -> np.ndarray:
    """An option that is one value for every category, or one for each."""
    if np.size(values) not in (1, len(data.categories)):
        raise InputError(
            f"{flag} has {np.size(values)} values, for {len(data.categories):,} categories "
            f"({listed(data.categories)})."
        )
    return np.full(len(data.categories), values, dtype=float)


def _refuse_if_too_many(cells: int) -> None:
    if cells > _MAX_CELLS:
        raise InputError(f"Groups by categories make {cells:,} cells; the limit is {_MAX_CELLS:,}.")
