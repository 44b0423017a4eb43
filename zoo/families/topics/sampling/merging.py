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
    for at in range(len(first)):
        if first[at] and second[at]:
            total += math.lgamma(first[at] + second[at] + prior) + math.lgamma(prior)
            total -= math.lgamma(first[at] + prior) + math.lgamma(second[at] + prior)
    return total


@njit(cache=True)
def merged_labels(
    by_word: np.ndarray, by_document: np.ndarray, topics: int, alpha: float, eta: float
) -> np.ndarray:
    """Return each topic's label among `topics`, after the merges that best keep the log joint.

    The counts have a row for each topic, and are overwritten.
    """
    count, mass = len(by_word), eta * by_word.shape[1]
    totals, labels = by_word.sum(axis=1).reshape(-1, 1), np.arange(count)
    gains = np.full((count, count), -np.inf)
    changed = np.ones(count, np.bool_)
    for _ in range(count - topics):
        for a in range(count):
            for b in range(a):
                if labels[a] == a and labels[b] == b and (changed[a] or changed[b]):
                    gains[a, b] = (
                        _gain(by_word[a], by_word[b], eta)
                        - _gain(totals[a], totals[b], mass)
                        + _gain(by_document[a], by_document[b], alpha)
                    )
        gone, kept = divmod(gains.argmax(), count)
        by_word[kept] += by_word[gone]
        by_document[kept] += by_document[gone]
        totals[kept] += totals[gone]
        labels[labels == gone] = kept
        gains[gone], gains[:, gone] = -np.inf, -np.inf
        changed = np.arange(count) == kept
    return np.searchsorted(np.unique(labels), labels)
