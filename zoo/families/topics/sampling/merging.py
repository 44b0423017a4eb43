"""Merging topics greedily, which turns a start with spare topics into one with the right number.

Gibbs sampling seldom parts two topics that began as one. With topics to spare, few begin so.
"""

import math

import numpy as np
from numba import njit


@njit(cache=True)
def _gain(first: np.ndarray, second: np.ndarray, prior: float) -> float:
    """Return how much the log of a product of rising factorials gains by adding two rows."""
    total = 0.0
    for column in range(len(first)):
        if first[column] and second[column]:
            total += math.lgamma(first[column] + second[column] + prior) + math.lgamma(prior)
            total -= math.lgamma(first[column] + prior) + math.lgamma(second[column] + prior)
    return total


@njit(cache=True)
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
    eta_total = eta * by_word.shape[1]
    totals = by_word.sum(axis=1).reshape(-1, 1)
    labels = np.arange(count)
    gains = np.full((count, count), -np.inf)
    changed = np.ones(count, np.bool_)
    for _ in range(count - topics):
        for a in range(count):
            for b in range(a):
                if labels[a] == a and labels[b] == b and (changed[a] or changed[b]):
                    gains[a, b] = (
                        _gain(by_word[a], by_word[b], eta)
                        - _gain(totals[a], totals[b], eta_total)
                        + _gain(by_document[a], by_document[b], alpha)
                    )
        gone, kept = divmod(gains.argmax(), count)
        by_word[kept] += by_word[gone]
        by_document[kept] += by_document[gone]
        totals[kept] += totals[gone]
        labels[labels == gone] = kept
        gains[gone] = -np.inf
        gains[:, gone] = -np.inf
        changed = np.arange(count) == kept
    return np.searchsorted(np.unique(labels), labels)
