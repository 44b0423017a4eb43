"""Finds a group or a category, anywhere in a matrix of counts, that is the sum of all the rest."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from zoo.readers.tables import names
from zoo.readers.tables.cells import Grid, series_of
from zoo.readers.tables.verdicts import SUSPICIOUS_ODDS, Verdict, ask_if_summary, verdict_by_odds


def without_total(
    grid: Grid, counts: sparse.csr_array, labels: Sequence[str], what: str
) -> np.ndarray:
    """Return a mask of the rows of a matrix to keep: all but one that is the total of the rest.

    Parameters
    ----------
    grid
        The table that the counts came from, which gains any note.
    counts : (labels, cells)
        The matrix, transposed if its columns are to be tested.
    labels, what
        The label of each row, and the user's word for one, such as "column".
    """
    sizes = counts.sum(axis=1)
    sums = counts.sum(axis=0)
    parts = int((sizes > 0).sum()) - 1
    for place in np.flatnonzero((2 * sizes == sizes.sum()) & (sizes > 0))[::-1]:
        row = counts[[place]].toarray()[0]
        label = labels[place]
        if grid.keeps(label) or not np.array_equal(2 * row, sums):
            continue
        evidence = row[_distinct_columns(counts)]
        cells = int((evidence > 0).sum())
        odds = np.prod(1.0 + np.sort(evidence)[-10:])
        is_named = names.is_total(label) or (names.is_trials(label) and min(parts, cells) > 1)
        is_placed = not is_in_series(label, labels) and (place == len(labels) - 1 or cells > 1)
        verdict = verdict_by_odds(parts, cells, odds) if is_placed else Verdict.PLAIN
        if is_named or verdict == Verdict.SUMMARY:
            grid.notes.append(f"Left out the {what} {label!r}, the total of the others.")
            return np.arange(len(labels)) != place
        if verdict == Verdict.DOUBTFUL:
            ask_if_summary(grid, what, label)
        elif is_placed and odds >= SUSPICIOUS_ODDS and parts == 2:
            grid.notes.append(f"Kept the {what} {label!r}, the sum of the other two; see --ignore.")
    return np.ones(len(labels), bool)


def is_in_series(label: str, labels: Sequence[str]) -> bool:
    """Say whether one of the labels is in a series with another, as C is with A, or p3 with p1."""
    series = series_of(label)
    return bool(series) and list(map(series_of, labels)).count(series) > 1


def _distinct_columns(counts: sparse.csr_array) -> np.ndarray:
    """Twenty columns that are all (5, 5, 10) are no better evidence than one."""
    fingerprints = np.sqrt(np.arange(counts.shape[0]) + 2.0) @ counts
    return np.unique(fingerprints, return_index=True)[1]
