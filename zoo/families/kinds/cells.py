"""The counts, laid out so that any set of groups is quick to tabulate and to score."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from zoo.families.counts.concentration import Tabulated
from zoo.families.partitions.sticks import compiled
from zoo.numerics.dirichlet import log_add, log_multichoose


class Cells(NamedTuple):
    """Each distinct count of a column is one cell. A column of totals follows for each feature."""

    features: np.ndarray
    """Where each feature's categories begin, and where the last one's end."""
    column_starts: np.ndarray
    columns: np.ndarray
    counts: np.ndarray
    row_starts: np.ndarray
    of_rows: np.ndarray
    """Group i holds the cells `of_rows[row_starts[i] : row_starts[i + 1]]`."""

    @classmethod
    def of(cls, counts: np.ndarray, features: np.ndarray) -> Self:
        table = sparse.csr_array(np.hstack([counts, np.add.reduceat(counts, features[:-1], 1)]))
        values, ranks = np.unique(table.data, return_inverse=True)
        keys = table.indices.astype(int) * len(values) + ranks
        keys, of_rows = np.unique(keys, return_inverse=True)
        columns, ranks = np.divmod(keys, max(1, len(values)))
        starts = np.searchsorted(columns, np.arange(table.shape[1] + 1))
        rows = table.indptr.astype(int)
        return cls(features, starts, columns, values[ranks].astype(float), rows, of_rows)


@compiled
def log_sum(logs: np.ndarray) -> float:
    total = -np.inf
    for value in logs:
        total = log_add(total, value)
    return total


@compiled
def repeats_in(cells: Cells, rows: np.ndarray) -> np.ndarray:
    """Return how many of these groups hold each cell."""
    repeats = np.zeros(len(cells.counts), np.int64)
    for row in rows:
        for at in range(cells.row_starts[row], cells.row_starts[row + 1]):
            repeats[cells.of_rows[at]] += 1
    return repeats


@compiled
def tabulated(cells: Cells, repeats: np.ndarray, feature: int) -> Tabulated:
    """Return one feature of the groups that `repeats` counts."""
    first, size = cells.features[feature], cells.features[feature + 1] - cells.features[feature]
    starts, holding = np.zeros(size + 2, np.int64), np.zeros(size + 1, np.int64)
    counts, times, end = np.empty(len(repeats)), np.empty_like(repeats), 0
    for k in range(size + 1):
        column = first + k if k < size else cells.features[-1] + feature
        for cell in range(cells.column_starts[column], cells.column_starts[column + 1]):
            if repeats[cell]:
                counts[end], times[end] = cells.counts[cell], repeats[cell]
                holding[k] += repeats[cell]
                end += 1
        starts[k + 1] = end
    at = starts[size]
    return Tabulated(
        starts[:-1], counts[:at], times[:at], counts[at:end], times[at:end], holding[:-1]
    )


@compiled
def log_likelihoods(cells: Cells, rows: np.ndarray, log_a: np.ndarray) -> np.ndarray:
    """Return each of these groups' log probability in a kind, given its log(alpha * beta)."""
    log_alpha = np.empty(len(cells.features) - 1)
    for feature in range(len(log_alpha)):
        log_alpha[feature] = log_sum(log_a[cells.features[feature] : cells.features[feature + 1]])
    terms, logs = np.full(len(cells.counts), np.nan), np.zeros(len(rows))
    for place, row in enumerate(rows):
        for at in range(cells.row_starts[row], cells.row_starts[row + 1]):
            cell = cells.of_rows[at]
            if np.isnan(terms[cell]):
                column, count = cells.columns[cell], cells.counts[cell]
                if column < len(log_a):
                    terms[cell] = log_multichoose(log_a[column], count)
                else:
                    terms[cell] = -log_multichoose(log_alpha[column - len(log_a)], count)
            logs[place] += terms[cell]
    return logs
