"""log p(words, z | alpha, eta), with theta and phi integrated out."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import gammaln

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


def word_statistics(tokens: Tokens, cells: Cells) -> WordStatistics:
    """Return the few numbers from which `log_words` is quick to evaluate at any eta."""
    repeats = np.bincount(cells.counts, minlength=1)
    if len(tokens.seed_z):
        repeats[tokens.seed_weight] -= len(tokens.seed_z) // tokens.seed_weight
    counts = np.flatnonzero(repeats)
    words = tokens.vocabulary_size
    return WordStatistics(counts, repeats[counts], cells.totals, tokens.seed_totals, words)


@njit(cache=True)
def log_words(eta: float, statistics: WordStatistics) -> float:
    """Return log p(words | z, eta)."""
    counts, repeats, totals, seed_totals, words = statistics
    of_none = math.lgamma(eta)
    total = 0.0
    for index in range(len(counts)):
        total += repeats[index] * (math.lgamma(eta + counts[index]) - of_none)
    for k in range(len(totals)):
        total -= math.lgamma(words * eta + totals[k]) - math.lgamma(words * eta + seed_totals[k])
    return total


def log_documents(in_documents: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return log p(z | alpha) as a coarse and a fine part, which are to be added.

    Each part is on a grid where sums are exact, so shards' parts add up to the same last bit.

    Parameters
    ----------
    in_documents : (documents, topics)
        The counts of tokens.
    alpha : (topics,) or (documents, topics)
    """
    alphas = np.atleast_2d(alpha)
    terms = np.empty(len(in_documents))
    _log_by_document(in_documents, alphas, gammaln(alphas), terms)
    coarse = np.rint(terms / _COARSE_GRID) * _COARSE_GRID
    fine = np.rint((terms - coarse) / _FINE_GRID) * _FINE_GRID
    return np.array([coarse.sum(), fine.sum()])


@njit(cache=True, nogil=True)
def _log_by_document(
    counts: np.ndarray, alphas: np.ndarray, log_gammas: np.ndarray, terms: np.ndarray
) -> None:
    for document in range(len(counts)):
        row = document if len(alphas) > 1 else 0
        alpha_total = 0.0
        length = 0
        term = 0.0
        for k in range(counts.shape[1]):
            alpha_total += alphas[row, k]
            length += counts[document, k]
            if counts[document, k]:
                term += math.lgamma(alphas[row, k] + counts[document, k]) - log_gammas[row, k]
        terms[document] = term + math.lgamma(alpha_total) - math.lgamma(alpha_total + length)


def log_joint(
    tokens: Tokens, cells: Cells, in_documents: np.ndarray, alpha: np.ndarray, eta: float
) -> float:
    """Return log p(words, z | alpha, eta), from the counts of z by word and by document."""
    return log_words(eta, word_statistics(tokens, cells)) + log_documents(in_documents, alpha).sum()
