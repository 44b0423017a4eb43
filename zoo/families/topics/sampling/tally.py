"""What a chain keeps of its topics: running means of every draw, and a few draws in full.

Labels may swap as a chain runs, so each draw's topics are first matched to the running means. The
match is an `order`: `order[label]` is the sampler's topic that is tallied under that label.
"""

from functools import cached_property

import numpy as np
from numba import njit

from zoo.contract import State
from zoo.data.corpus import Corpus
from zoo.families import kept
from zoo.families.topics.counts import Cells, document_counts
from zoo.families.topics.sampling.log_joint import log_documents
from zoo.families.topics.tokens import Tokens
from zoo.numerics.alignment import best_order

TOP_WORDS = 20
"""How many words of each topic a fit lists."""
_MOST_KEPT = 16
_MOST_KEPT_IF_TINY = 64
_TINY_CORPUS = 1000  # in tokens

STATE_ARRAYS = {
    "tallied_words": "(tallied words,): the words that have rows in word_sums, in order.",
    "word_sums": "(tallied words, topics): over draws, the sum of count / (total + words * eta).",
    "word_squares": "(topics,): the sum of the squares of each column of word_sums.",
    "smoothing_sums": "(topics,): over draws, the sum of eta / (total + words * eta).",
    "document_sums": "(documents, topics): over draws, the sum of theta's mean given z.",
    "kept_z": "(slots, tokens): draws of z, relabelled, without the seed words' fixed tokens.",
    "kept_priors": "(slots, topics + 1): alpha and then eta, in each of those draws.",
    "offered": "(): how many draws have been tallied.",
    "stride": "(): how many draws there are from one that is kept to the next.",
}


class Tally:
    """Makes the `STATE_ARRAYS`, and adds each draw's topics to them.

    Parameters
    ----------
    corpus, tokens
        What is being fitted.
    classes : (topics,)
        Only topics with the same number here may swap labels.
    megabytes
        The room for whole draws of z.
    """

    def __init__(self, corpus: Corpus, tokens: Tokens, classes: np.ndarray, megabytes: float):
        self.corpus = corpus
        self.tokens = tokens
        self.classes = classes
        self._z_type = np.min_scalar_type(tokens.topic_count - 1)
        most = _MOST_KEPT_IF_TINY if tokens.size < _TINY_CORPUS else _MOST_KEPT
        self._slots = kept.slots_within(megabytes, tokens.size * self._z_type.itemsize, most)

    @cached_property
    def _words(self) -> np.ndarray:
        """Those that occur, and enough others to fill a list of top words. The rest are alike."""
        occurs = np.diff(self.tokens.word_starts) > 0
        return np.flatnonzero(occurs | (np.cumsum(~occurs) <= TOP_WORDS)).astype(np.uint32)

    def empty_for_documents(self) -> State:
        """Return the part of an empty tally that grows with the corpus."""
        shape = (self.tokens.document_count, self.tokens.topic_count)
        return {
            "document_sums": self.corpus.zeros(shape, np.float32),
            "kept_z": self.corpus.zeros((self._slots, self.tokens.size), self._z_type),
        }

    def empty(self) -> State:
        """Return the tally of no draws."""
        topics = self.tokens.topic_count
        return {
            "tallied_words": self._words,
            "word_sums": np.zeros((len(self._words), topics), np.float32),
            "word_squares": np.zeros(topics),
            "smoothing_sums": np.zeros(topics),
            **self.empty_for_documents(),
            **kept.room_for(self._slots, priors=np.empty(topics + 1)),
        }

    def add_words(self, state: State, cells: Cells, eta: float) -> np.ndarray:
        """Add one draw's mean of phi, and return the order that matched it, of shape (topics,)."""
        words = self.tokens.vocabulary_size
        if len(state["tallied_words"]) < words:
            cells = cells._replace(words=_rows(state, cells.words))
        cosines = _cosines(cells, state["word_sums"], state["word_squares"])
        order = best_order(cosines, self.classes)
        scales = 1 / (cells.totals + eta * words)
        _add_cells(cells, np.argsort(order), scales, state["word_sums"], state["word_squares"])
        state["smoothing_sums"] += eta * scales[order]
        return order


def add_documents(
    state: State, starts: np.ndarray, alpha: np.ndarray, order: np.ndarray, **beside: np.ndarray
) -> np.ndarray:
    """Add one draw's mean of theta, and keep its z if it is this draw's turn.

    Parameters
    ----------
    state
        A chain's state, or a shard's part of it.
    starts : (documents + 1,)
        Where its documents start in its z.
    alpha : (topics,) or (documents, topics)
    order : (topics,)
        What `Tally.add_words` returned for this draw.
    **beside
        Arrays to keep whenever z is kept.

    Returns
    -------
    ndarray
        The two parts of `log_documents`, which need the same counts.
    """
    counts = document_counts(starts, state["z"], len(order))
    _add_proportions(counts, np.atleast_2d(alpha), order, state["document_sums"])
    labels = np.argsort(order).astype(state["kept_z"].dtype)
    kept.offer(state, lambda: {"z": labels[state["z"][: starts[-1]]], **beside})
    return log_documents(counts, alpha)


def mean_phi(state: State, words: np.ndarray, others: int = 0) -> np.ndarray:
    """Return a chain's mean probabilities of these tallied words, of shape (topics, words).

    With `others`, one more column has the total of that many words that never occur.
    """
    smoothing = state["smoothing_sums"][:, None].astype(np.float32)
    sums = state["word_sums"][_rows(state, words)].T + smoothing
    if others:
        sums = np.hstack([sums, np.float32(others) * smoothing])
    return np.ascontiguousarray(sums / np.float32(state["offered"]))


def mean_theta(state: State, rows: slice) -> np.ndarray:
    """Return a chain's mean proportions in a run of documents, of shape (documents, topics)."""
    return state["document_sums"][rows] / np.float32(state["offered"])


def _rows(state: State, words: np.ndarray) -> np.ndarray:
    return state["tallied_words"].searchsorted(words).astype(np.uint32)


def _cosines(cells: Cells, word_sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return the cosine between each running mean (row) and each current topic (column)."""
    topics = len(squares)
    products = np.zeros((topics, topics), np.float32)
    _add_products(cells, word_sums, products)
    current_squares = np.bincount(cells.topics, np.square(cells.counts, dtype=float), topics)
    return products.T / (np.sqrt(np.outer(squares, current_squares)) + 1e-30)


@njit(cache=True)
def _add_products(cells: Cells, word_sums: np.ndarray, products: np.ndarray) -> None:
    for cell in range(len(cells.counts)):
        word = cells.words[cell]
        topic = cells.topics[cell]
        count = np.float32(cells.counts[cell])
        for label in range(len(products)):
            products[topic, label] += count * word_sums[word, label]


@njit(cache=True)
def _add_cells(
    cells: Cells, labels: np.ndarray, scales: np.ndarray, word_sums: np.ndarray, squares: np.ndarray
) -> None:
    for cell in range(len(cells.counts)):
        word = cells.words[cell]
        label = labels[cells.topics[cell]]
        before = np.float64(word_sums[word, label])
        word_sums[word, label] += cells.counts[cell] * scales[cells.topics[cell]]
        after = np.float64(word_sums[word, label])
        squares[label] += after * after - before * before


@njit(cache=True, error_model="numpy")
def _add_proportions(
    counts: np.ndarray, alphas: np.ndarray, order: np.ndarray, sums: np.ndarray
) -> None:
    for document in range(len(counts)):
        row = document if len(alphas) > 1 else 0
        total = 0.0
        for k in range(len(order)):
            total += counts[document, k] + alphas[row, k]
        for label in range(len(order)):
            k = order[label]
            sums[document, label] += (counts[document, k] + alphas[row, k]) / total
