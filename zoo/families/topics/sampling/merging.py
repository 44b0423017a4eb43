"""Merging topics greedily, which turns a start with spare topics into one with the right number.

Gibbs sampling seldom parts two topics that began as one. With topics to spare, few begin so.
"""

import math

import numpy as np
from numba import njit


@njit(cache=True)
def _add_gains(
    table: np.ndarray, row: int, others: np.ndarray, prior: float, sign: int, gains: np.ndarray
) -> None:
    """Add what the log of a product of rising factorials gains if `row` joins each other row."""
    of_none = math.lgamma(prior)
    for column in range(table.shape[1]):
        count = table[row, column]
        if not count:
            continue
        apart = math.lgamma(count + prior) - of_none
        for other in others:
            more = table[other, column]
            if more:
                gain = math.lgamma(count + more + prior) - math.lgamma(more + prior) - apart
                gains[other] += sign * gain


def merged_labels(
    by_word: np.ndarray, by_document: np.ndarray, topics: int, alpha: float, eta: float
) -> np.ndarray:
    """Merge pairs of topics, each time the pair that leaves the log joint highest.

    Parameters
    ----------
    by_word : (topics before, words)
    by_document : (topics before, documents)
        The counts of tokens. Both are overwritten.
    topics
        How many are to be left.
    alpha, eta
        The symmetric concentrations.

    Returns
    -------
    ndarray : (topics before,)
        The new label of each topic.
    """
    count = len(by_word)
    totals = by_word.sum(axis=1, keepdims=True, dtype=by_word.dtype)
    terms = ((by_word, eta, 1), (by_document, alpha, 1), (totals, eta * by_word.shape[1], -1))
    labels = np.arange(count)
    gains = np.full((count, count), -np.inf)  # each pair's is in the row of one of the two

    def weigh(row: int, others: np.ndarray) -> None:
        gains[row, others] = 0
        for table, prior, sign in terms:
            _add_gains(table, row, others, prior, sign, gains[row])

    for row in range(count):
        weigh(row, np.arange(row))
    for _ in range(count - topics):
        kept, gone = sorted(divmod(int(gains.argmax()), count))
        for table, _, _ in terms:
            table[kept] += table[gone]
        labels[labels == gone] = kept
        gains[[kept, gone]] = -np.inf
        gains[:, [kept, gone]] = -np.inf
        weigh(kept, np.setdiff1d(labels, kept))
    return np.searchsorted(np.unique(labels), labels)
