"""The counts, laid out so that any set of groups is quick to tabulate and to score."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from zoo.families.counts.concentration import Tabulated
from zoo.families.partitions.sticks import compiled, uncounted
from zoo.numerics.dirichlet import log_multichoose


class Cells(NamedTuple):
    """A table in which each distinct non-zero count of a column is one cell, whoever holds it.

    The columns are the categories, followed by a column of totals for each feature.

    Attributes
    ----------
    feature_starts : (features + 1,) int
        Where each feature's categories begin, and where the last one's end.
    column_starts : (columns + 1,) int
        The same for each column's cells.
    columns, counts : (cells,)
        Each cell's column and count.
    row_starts, row_cells : (groups + 1,) and (non-zero entries,) int
        Group i holds the cells `row_cells[row_starts[i] : row_starts[i + 1]]`.
    """

    feature_starts: np.ndarray
    column_starts: np.ndarray
    columns: np.ndarray
    counts: np.ndarray
    row_starts: np.ndarray
    row_cells: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, starts: np.ndarray) -> Self:
        """Lay out a dense table of groups by categories."""
        totals = np.add.reduceat(counts, starts[:-1], axis=1)
        table = sparse.csr_array(np.hstack([counts, totals]))
        values, ranks = np.unique(table.data, return_inverse=True)
        # One integer stands for a column and a count, and sorts by the column first.
        keys = table.indices.astype(int) * len(values) + ranks
        keys, row_cells = np.unique(keys, return_inverse=True)
        columns, ranks = np.divmod(keys, max(1, len(values)))
        return cls(
            feature_starts=starts,
            column_starts=np.searchsorted(columns, np.arange(table.shape[1] + 1)),
            columns=columns,
            counts=values[ranks].astype(float),
            row_starts=table.indptr.astype(int),
            row_cells=row_cells,
        )


@uncounted
def log_sum(logs: np.ndarray) -> float:
    """Return log(sum(exp(logs)))."""
    largest = -np.inf
    for value in logs:
        largest = max(largest, value)
    if largest == -np.inf:
        return largest
    total = 0.0
    for value in logs:
        total += math.exp(value - largest)
    return largest + math.log(total)


@compiled
def repeats_in(cells: Cells, rows: np.ndarray) -> np.ndarray:
    """Return how many of the groups numbered in `rows` hold each cell."""
    repeats = np.zeros(len(cells.counts), np.int64)
    for row in rows:
        for entry in range(cells.row_starts[row], cells.row_starts[row + 1]):
            repeats[cells.row_cells[entry]] += 1
    return repeats


@compiled
def tabulated(cells: Cells, repeats: np.ndarray, feature: int) -> Tabulated:
    """Return one feature's counts in some groups, given those groups' `repeats_in`."""
    first = cells.feature_starts[feature]
    categories = cells.feature_starts[feature + 1] - first
    starts = np.zeros(categories + 2, np.int64)
    groups_with = np.zeros(categories + 1, np.int64)
    counts = np.empty(len(repeats))
    times = np.empty_like(repeats)
    end = 0
    for k in range(categories + 1):  # the last is the feature's column of totals
        column = first + k if k < categories else cells.feature_starts[-1] + feature
        for cell in range(cells.column_starts[column], cells.column_starts[column + 1]):
            if repeats[cell]:
                counts[end] = cells.counts[cell]
                times[end] = repeats[cell]
                groups_with[k] += repeats[cell]
                end += 1
        starts[k + 1] = end
    totals = starts[categories]
    return Tabulated(
        starts[:-1],
        counts[:totals],
        times[:totals],
        counts[totals:end],
        times[totals:end],
        groups_with[:-1],
    )


@compiled
def log_likelihoods(cells: Cells, rows: np.ndarray, log_a: np.ndarray) -> np.ndarray:
    """Return some groups' Dirichlet-multinomial log probabilities in one kind.

    Parameters
    ----------
    rows : (n,) int
        The groups.
    log_a : (categories,)
        The kind's log(alpha * beta).

    Returns
    -------
    (n,)
        Each includes the multinomial coefficients.
    """
    starts = cells.feature_starts
    log_alpha = np.empty(len(starts) - 1)
    for feature in range(len(log_alpha)):
        log_alpha[feature] = log_sum(log_a[starts[feature] : starts[feature + 1]])
    terms = np.empty(len(cells.counts))
    terms.fill(np.nan)  # each is worked out when it is first needed
    logs = np.zeros(len(rows))
    for place, row in enumerate(rows):
        for entry in range(cells.row_starts[row], cells.row_starts[row + 1]):
            cell = cells.row_cells[entry]
            if np.isnan(terms[cell]):
                column = cells.columns[cell]
                count = cells.counts[cell]
                if column < len(log_a):
                    terms[cell] = log_multichoose(log_a[column], count)
                else:
                    terms[cell] = -log_multichoose(log_alpha[column - len(log_a)], count)
            logs[place] += terms[cell]
    return logs
