"""log p(words, z | alpha, eta), with theta and phi integrated out."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from zoo.families.topics.counts import Cells
from zoo.families.topics.tokens import Tokens

_COARSE_GRID = 2.0**-16
_FINE_GRID = 2.0**-44


class WordStatistics(NamedTuple):
    """All that p(words | z, eta) depends on.

    Attributes
    ----------
    counts, repeats : (distinct counts,)
        Each count of a word in a topic, and how many cells have it. The cells that the seed words
        would have by themselves are subtracted, since they are part of the prior.
    totals, seed_totals : (topics,)
        Each topic's tokens, and its fixed tokens alone.
    words
        The size of the vocabulary.
    """

    counts: np.ndarray
    repeats: np.ndarray
    totals: np.ndarray
    seed_totals: np.ndarray
    words: int


@njit(cache=True)
def word_statistics(tokens: Tokens, cells: Cells) -> WordStatistics:
    """Return the few numbers from which `log_words` is quick to evaluate at any eta."""
    repeats = np.bincount(cells.counts)
    if len(tokens.seed_z):
        repeats[tokens.seed_weight] -= len(tokens.seed_z) // tokens.seed_weight
    counts = np.flatnonzero(repeats)
    words = len(tokens.word_starts) - 1
    return WordStatistics(counts, repeats[counts], cells.totals, tokens.seed_totals, words)


@njit(cache=True)
def log_words(eta: float, statistics: WordStatistics) -> float:
    """Return log p(words | z, eta)."""
    counts, repeats, totals, seed_totals, words = statistics
    total = -repeats.sum() * math.lgamma(eta)
    for index in range(len(counts)):
        total += repeats[index] * math.lgamma(eta + counts[index])
    for k in range(len(totals)):
        total -= math.lgamma(words * eta + totals[k]) - math.lgamma(words * eta + seed_totals[k])
    return total


@njit(cache=True, nogil=True)
def log_documents(in_documents: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return log p(z | alpha) as a coarse and a fine part, which are to be added.

    Each part is on a grid where sums are exact, so shards' parts add up to the same last bit.

    Parameters
    ----------
    in_documents : (documents, topics)
        The counts of tokens.
    alpha : (topics,) or (documents, topics)
    """
    parts = np.zeros(2)
    alphas = np.atleast_2d(alpha)
    log_gammas = np.array([math.lgamma(value) for value in alphas[0]])
    for document, counts in enumerate(in_documents):
        prior = alphas[min(document, len(alphas) - 1)]
        prior_total = prior.sum()
        term = math.lgamma(prior_total) - math.lgamma(prior_total + counts.sum())
        for k in range(len(prior)):
            if counts[k]:
                log_gamma = log_gammas[k] if len(alphas) == 1 else math.lgamma(prior[k])
                term += math.lgamma(prior[k] + counts[k]) - log_gamma
        coarse = np.rint(term / _COARSE_GRID) * _COARSE_GRID
        parts[0] += coarse
        parts[1] += np.rint((term - coarse) / _FINE_GRID) * _FINE_GRID
    return parts


def log_joint(
    tokens: Tokens, cells: Cells, in_documents: np.ndarray, alpha: np.ndarray, eta: float
) -> float:
    """Return log p(words, z | alpha, eta), from the counts of z by word and by document."""
    return log_words(eta, word_statistics(tokens, cells)) + log_documents(in_documents, alpha).sum()
