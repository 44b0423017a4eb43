"""Averages of documents' proportions, weighted by the documents' lengths."""

import numpy as np
from scipy import sparse

from zoo.data.corpus import Corpus
from zoo.data.runs import in_runs


def shares(corpus: Corpus, theta: np.ndarray) -> np.ndarray:
    """Return each topic's share of the tokens, given theta of shape (documents, topics)."""
    parts = (corpus.lengths[rows] @ theta[rows] for rows in in_runs(theta))
    return sum(parts, np.zeros(theta.shape[1])) / corpus.size


def by_whole(corpus: Corpus) -> sparse.csr_array:
    """Return the matrix that averages the pieces of documents, of shape (wholes, pieces)."""
    assert corpus.pieces
    wholes = corpus.pieces.whole_of
    weights = corpus.lengths + 1e-9  # a whole may be empty
    weights = weights / np.bincount(wholes, weights)[wholes]
    return sparse.csr_array((weights, (wholes, np.arange(len(wholes)))))
