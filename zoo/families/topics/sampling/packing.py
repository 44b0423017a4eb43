"""Counts of words in topics, in the form in which they travel between machines."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Packed(NamedTuple):
    """The counts that are not zero.

    Attributes
    ----------
    starts : (words + 1,)
        Word w has the cells from `starts[w]` to `starts[w + 1]`.
    topics, counts : (cells,)
    """

    starts: np.ndarray
    topics: np.ndarray
    counts: np.ndarray


@njit(cache=True, nogil=True)
def packed(counts: np.ndarray) -> Packed:
    """Return counts of shape (words, topics) without their zeros."""
    size = np.count_nonzero(counts)
    starts = np.zeros(len(counts) + 1, np.int32)
    topics = np.empty(size + 1, np.uint16)
    values = np.empty(size + 1, np.int32)
    filled = 0
    for word in range(len(counts)):
        for k in range(counts.shape[1]):
            topics[filled] = k
            values[filled] = counts[word, k]
            filled += counts[word, k] != 0  # a zero is overwritten, which saves a branch
        starts[word + 1] = filled
    return Packed(starts, topics[:size], values[:size])


@njit(cache=True, nogil=True)
def add_to(counts: np.ndarray, addition: Packed, first_word: int) -> None:
    """Add to `counts`, of shape (words, topics), whose rows are the words from `first_word` on."""
    for row in range(len(counts)):
        word = first_word + row
        for cell in range(addition.starts[word], addition.starts[word + 1]):
            counts[row, addition.topics[cell]] += addition.counts[cell]
