"""Counts of words in topics, in the form in which they travel between machines."""

from typing import NamedTuple

import numpy as np
from numba import njit

from zoo.families.topics.assignments import Cells


class Table(NamedTuple):
    """Word w's non-zero counts and their topics run from `starts[w]` to `starts[w + 1]`."""

    starts: np.ndarray
    topics: np.ndarray
    counts: np.ndarray


@njit(cache=True, nogil=True)
def packed(counts: np.ndarray) -> Table:
    """Return the table of an array that is by word and topic."""
    size, found = np.count_nonzero(counts), 0
    starts = np.zeros(len(counts) + 1, np.int32)
    topics, values = np.empty(size + 1, np.uint16), np.empty(size + 1, np.int32)
    for word in range(len(counts)):
        for k in range(counts.shape[1]):
            topics[found], values[found] = k, counts[word, k]
            found += counts[word, k] != 0
        starts[word + 1] = found
    return Table(starts, topics[:size], values[:size])


@njit(cache=True, nogil=True)
def add_to(counts: np.ndarray, table: Table, first: int) -> None:
    """Add the table to an array whose rows are the words from `first` on."""
    for row in range(len(counts)):
        for at in range(table.starts[first + row], table.starts[first + row + 1]):
            counts[row, table.topics[at]] += table.counts[at]


def cells_in(counts: np.ndarray) -> Cells:
    table = packed(counts)
    words = np.repeat(np.arange(len(counts), dtype=np.uint32), np.diff(table.starts))
    return Cells(words, table.topics, table.counts, counts.sum(axis=0, dtype=np.int32))
