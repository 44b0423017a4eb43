"""What a chain keeps of its topics: running means of every draw, and a few draws in full.

Each draw's topics are first matched to the running means, in case their labels have swapped.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numba import njit

from zoo.contract import State
from zoo.data.corpus import Corpus
from zoo.families import kept
from zoo.families.topics.assignments import Cells, Tokens, cells_of, document_counts, log_joint
from zoo.families.topics.priors import TopicPriors
from zoo.numerics.alignment import best_order
from zoo.runtime import spool

TOP_WORDS = 20
_MAX_KEPT, _MAX_KEPT_IF_TINY, _TINY = 16, 64, 1000


def kept_layout(tokens: int, topics: int, megabytes: float) -> tuple[int, np.dtype]:
    """Return how many draws of z fit in the budget, and their type."""
    dtype = np.min_scalar_type(topics - 1)
    most = _MAX_KEPT_IF_TINY if tokens < _TINY else _MAX_KEPT
    return kept.slots_within(megabytes, tokens * dtype.itemsize, most), dtype


@njit(cache=True, fastmath=True)
def _likeness(cells: Cells, word_sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The cosine between each running mean and each current topic."""
    topics = len(squares)
    dots, own_squares = np.zeros((topics, topics), np.float32), np.zeros(topics)
    for at in range(len(cells.counts)):
        row, sums, count = dots[cells.topics[at]], word_sums[cells.words[at]], cells.counts[at]
        own_squares[cells.topics[at]] += float(count) ** 2
        for k in range(topics):
            row[k] += np.float32(count) * sums[k]
    return dots.T / (np.sqrt(np.outer(squares, own_squares)) + 1e-30)


@njit(cache=True)
def _add_words(
    cells: Cells, labels: np.ndarray, scales: np.ndarray, word_sums: np.ndarray, squares: np.ndarray
) -> None:
    for at in range(len(cells.counts)):
        word, label = cells.words[at], labels[cells.topics[at]]
        before = float(word_sums[word, label])
        word_sums[word, label] += cells.counts[at] * scales[cells.topics[at]]
        squares[label] += float(word_sums[word, label]) ** 2 - before**2


@njit(cache=True)
def add_documents(
    counts: np.ndarray, alphas: np.ndarray, order: np.ndarray, sums: np.ndarray
) -> None:
    for document in range(len(counts)):
        alpha = alphas[min(document, len(alphas) - 1)]
        scale = 1 / (counts[document].sum() + alpha.sum())
        for label, k in enumerate(order):
            sums[document, label] += (counts[document, k] + alpha[k]) * scale


@dataclass(frozen=True, eq=False)
class Tally:
    tokens: Tokens
    priors: TopicPriors
    megabytes: float

    @cached_property
    def _classes(self) -> np.ndarray:
        return self.priors.classes

    @cached_property
    def _words(self) -> np.ndarray:
        """Those that occur, and enough others to fill a list of top words. The rest are alike."""
        occurs = np.diff(self.tokens.word_starts) > 0
        return np.flatnonzero(occurs | (np.cumsum(~occurs) <= TOP_WORDS)).astype(np.uint32)

    @cached_property
    def _layout(self) -> tuple[int, np.dtype]:
        return kept_layout(int(self.tokens.starts[-1]), self.priors.topics, self.megabytes)

    def by_document(self) -> State:
        """Return the part of an empty tally that grows with the corpus."""
        (slots, dtype), starts = self._layout, self.tokens.starts
        zeros = partial(spool.zeros, on_disk=spool.holds(self.tokens.words))
        return {
            "document_sums": zeros((len(starts) - 1, self.priors.topics), np.float32),
            "kept_z": zeros((slots, int(starts[-1])), dtype),
        }

    def empty(self) -> State:
        topics = self.priors.topics
        sums: State = {
            "tallied_words": self._words,
            "word_sums": np.zeros((len(self._words), topics), np.float32),
            "word_squares": np.zeros(topics),
            "smoothing_sums": np.zeros(topics),
        }
        return (
            sums | self.by_document() | kept.room_for(self._layout[0], priors=np.empty(topics + 1))
        )

    def add(
        self,
        state: State,
        z: np.ndarray,
        alpha: np.ndarray,
        eta: float,
        baseline: np.ndarray | None = None,
    ) -> State:
        """Tally one draw; `order[label]` is the sampler's topic that was given that label.

        Where alpha is by document, its `baseline` is what is kept.
        """
        cells = cells_of(self.tokens, z)
        order = self.add_words(state, cells, eta)
        in_documents = document_counts(self.tokens.starts, z, len(order))
        add_documents(in_documents, np.atleast_2d(alpha), order, state["document_sums"])

        labels = np.argsort(order)
        own, baseline = z[: self.tokens.starts[-1]], alpha if baseline is None else baseline
        kept.offer(state, lambda: {"z": labels[own], "priors": np.append(baseline[order], eta)})
        joint = log_joint(self.tokens, cells, in_documents, alpha, eta)
        return {"log_joint": np.array(joint), "order": order}

    def add_words(self, state: State, cells: Cells, eta: float) -> np.ndarray:
        """Tally one draw's topics alone, and return their order."""
        words = len(self.tokens.word_starts) - 1
        if len(state["tallied_words"]) < words:
            cells = cells._replace(words=_rows(state, cells.words))
        likeness = _likeness(cells, state["word_sums"], state["word_squares"])
        order = best_order(likeness, self._classes)
        scales = 1 / (cells.totals + eta * words)
        _add_words(cells, np.argsort(order), scales, state["word_sums"], state["word_squares"])
        state["smoothing_sums"] += eta * scales[order]
        return order


def _rows(state: State, words: np.ndarray) -> np.ndarray:
    return state["tallied_words"].searchsorted(words).astype(np.uint32)


def mean_phi(state: State, words: np.ndarray, others: int = 0) -> np.ndarray:
    """By topic and tallied word. With `others`, a last column sums that many that never occur."""
    smoothing = state["smoothing_sums"][:, None].astype(np.float32)
    sums = state["word_sums"][_rows(state, words)].T + smoothing
    sums = np.hstack([sums, np.float32(others) * smoothing]) if others else sums
    return np.ascontiguousarray(sums / np.float32(state["offered"]))


def mean_theta(state: State, rows: slice) -> np.ndarray:
    return state["document_sums"][rows] / np.float32(state["offered"])


def shares(corpus: Corpus, theta: np.ndarray) -> np.ndarray:
    """Return the mean of rows by document, weighted by the documents' lengths."""
    parts = (corpus.lengths[rows] @ theta[rows] for rows in spool.runs(*theta.shape))
    return sum(parts, np.zeros(theta.shape[1])) / corpus.size
