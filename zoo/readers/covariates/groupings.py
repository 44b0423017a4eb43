"""A group-level term, such as `(1 | subject)`: which rows share an effect of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from zoo.data.columns import Columns
from zoo.readers.tables.cells import MISSING, Column


@dataclass(frozen=True, eq=False)
class Grouping:
    """The rows of the data in groups, by their values in some columns.

    Attributes
    ----------
    columns
        One, or for a nested term such as `site:plot`, several.
    levels
        The label of each group. A row with a missing cell is a group by itself.
    codes : (rows,)
        Each row's place among the levels.
    """

    columns: tuple[str, ...]
    levels: tuple[str, ...]
    codes: np.ndarray

    @classmethod
    def of(cls, names: Sequence[str], columns: Columns) -> Self:
        """Return the groups that these columns make."""
        known = tuple(map(columns.name_of, names))
        labels = _labels(known, columns)
        for row in np.flatnonzero(labels == ""):
            labels[row] = f"missing in row {row + 1}"
        codes, levels = pd.factorize(labels)
        return cls(known, tuple(levels), codes)

    @property
    def name(self) -> str:
        """The columns, as a formula joins them."""
        return ":".join(self.columns)

    def __str__(self) -> str:
        return f"(1 | {self.name})"

    def codes_of(self, columns: Columns, rows: int) -> np.ndarray:
        """Return the level of each of some new rows, or -1 where it is not a fitted one."""
        names = [columns.find(name) for name in self.columns]
        if None in names:
            return np.full(rows, -1)
        labels = _labels(list(filter(None, names)), columns)
        return pd.Index(self.levels).get_indexer(pd.Index(labels))

    def is_within(self, other: "Grouping") -> bool:
        """Say whether each of these groups lies inside one of the other's."""
        return len(np.unique(self.codes * len(other.levels) + other.codes)) == len(self.levels)

    def is_same_as(self, other: "Grouping") -> bool:
        """Say whether the two put the same rows together, whatever their labels."""
        return len(self.levels) == len(other.levels) and self.is_within(other)


def means_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the means of the rows of `values` that have each code, in the order of the codes."""
    _, places, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    cells = 1 / sizes[places], (places, np.arange(len(codes)))
    return sparse.csr_array(cells, (len(sizes), len(codes))) @ values


def less_means_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the rows of `values`, each less the mean of those that have its code."""
    return values - means_by(codes, values)[np.unique(codes, return_inverse=True)[1]]


def missing_rows(names: Sequence[str], columns: Columns) -> np.ndarray:
    """Return, for each row, whether it lacks a value in any of these columns."""
    return np.any([Column.of(name, columns.cells[name]).among(MISSING) for name in names], axis=0)


def _labels(names: Sequence[str], columns: Columns) -> np.ndarray:
    """Return each row's cells as one label, which is empty if any of them is missing."""
    parts = [list(columns.cells[name]) for name in names]
    if len(parts) > 1:  # so that a colon in a cell cannot make two groups one
        parts = [[repr(cell) if ":" in cell else cell for cell in cells] for cells in parts]
    labels = np.array([":".join(cells) for cells in zip(*parts, strict=True)], object)
    labels[missing_rows(names, columns)] = ""
    return labels
