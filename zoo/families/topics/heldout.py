"""New documents under posterior draws of the topics: their proportions, and perplexity."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr
from numba import njit

from zoo.data.corpus import Corpus
from zoo.families.topics.counts import count_words
from zoo.families.topics.sampling.sweeps import aligned_zeros, padded, sweep_given_topics
from zoo.families.topics.tokens import Tokens
from zoo.numerics.hashed import bits, new_seed, uniform
from zoo.runtime.progress import progress

_WARM_UP = 10
_SWEEPS = 15
# A fold has this share of the documents: as little as gives the tokens and documents wanted.
_LEAST_SHARE = 0.1
_MOST_SHARE = 0.25
_TOKENS_WANTED = 40_000
_DOCUMENTS_WANTED = 200
_LEAST_DOCUMENTS_SCORED = 30


class Topics(NamedTuple):
    """One draw of what new documents are inferred under.

    Attributes
    ----------
    weights : (words, padded topics)
    scales : (topics,)
        `phi[k, w]` is `weights[w, k] * scales[k]`.
    alpha : (topics,) or (documents, topics)
    """

    weights: np.ndarray
    scales: np.ndarray
    alpha: np.ndarray


class Perplexity(NamedTuple):
    """The exponential of minus the mean log probability of a token.

    Attributes
    ----------
    value, se
        The standard error is from the variation between documents, and NaN for one document.
    tokens
        How many were scored.
    pointwise : (documents with a token scored,)
        Each document's pseudo-value, by the delta method. Their mean is the perplexity.
    """

    value: float
    se: float
    tokens: int
    pointwise: np.ndarray

    @classmethod
    def of(cls, logs: np.ndarray, sizes: np.ndarray) -> "Perplexity":
        """Return it from each document's log probability and number of tokens scored."""
        if not sizes.sum():
            return cls(np.nan, np.nan, 0, np.empty(0))
        mean = logs.sum() / sizes.sum()
        logs = logs[sizes > 0]
        sizes = sizes[sizes > 0]
        value = float(np.exp(-mean))
        pointwise = value * (1 - (logs - mean * sizes) / sizes.mean())
        se = pointwise.std(ddof=1) / np.sqrt(len(sizes)) if len(sizes) > 1 else np.nan
        return cls(value, float(se), int(sizes.sum()), pointwise)


def sampled_topics(
    tokens: Tokens, topics: xr.Dataset, alphas: Iterable[np.ndarray]
) -> Iterator[Topics]:
    """Yield each draw that a fit kept whole, with phi at its mean given that draw's counts.

    Parameters
    ----------
    tokens, topics
        The fitted tokens, and the fit's group `topics`.
    alphas
        The new documents' alpha in each of those draws.
    """
    words = topics.sizes["word"]
    topic_count = topics.sizes["topic"]
    draws = zip(topics["sample_z"].values, alphas, topics["sample_eta"].values, strict=True)
    with progress("Predicting", topics.sizes["sample"]) as advance:
        for z, alpha, eta in draws:
            counts = np.zeros((words, topic_count), np.int32)
            totals = np.zeros(topic_count, np.int32)
            for run_words, run_z in tokens.runs(z):
                count_words(run_words, run_z, counts, totals)
            weights = aligned_zeros(words, padded(topic_count), np.float32)
            np.add(counts, eta, out=weights[:, :topic_count], casting="unsafe")
            yield Topics(weights, (1 / (totals + eta * words)).astype(np.float32), alpha)
            advance(1)


def proportions(corpus: Corpus, topics: Topics, seed: np.uint64) -> np.ndarray:
    """Return an estimate of the mean of theta under one draw, of shape (documents, topics)."""
    return _mean_theta(*corpus.tokens(), topics, seed)


class Completion:
    """Document completion: theta is inferred from a random half, and the other half is scored."""

    def __init__(self, corpus: Corpus):
        starts, words = corpus.tokens()
        is_scored = np.zeros(len(words), dtype=bool)
        for start, length in zip(starts[:-1], corpus.lengths, strict=True):
            # Seeded by the length alone, so that the same document is always split in the same way.
            shuffled = np.random.default_rng(length).permutation(length)
            is_scored[start + shuffled[: length // 2]] = True
        self.scored_starts = np.concatenate([[0], np.cumsum(corpus.lengths // 2)])
        self.scored_words = words[is_scored]
        self.seen_starts = starts - self.scored_starts
        self.seen_words = words[~is_scored]
        self.sums = np.zeros(len(self.scored_words))
        self.draws = 0

    def add(self, topics: Topics, seed: np.uint64) -> None:
        """Add each scored token's probability under one more draw."""
        theta = _mean_theta(self.seen_starts, self.seen_words, topics, seed)
        _add_probabilities(
            self.scored_starts, self.scored_words, topics.weights, theta * topics.scales, self.sums
        )
        self.draws += 1

    def by_document(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the log probability of each document's scored half, and its number of tokens."""
        running = np.concatenate([[0], np.cumsum(np.log(self.sums / self.draws))])
        return np.diff(running[self.scored_starts]), np.diff(self.scored_starts)

    def perplexity(self) -> Perplexity:
        """Return the perplexity of all the scored halves."""
        return Perplexity.of(*self.by_document())


def completed(corpus: Corpus, draws: Iterable[Topics], rng: np.random.Generator) -> Completion:
    """Return the documents' completion, its probabilities averaged over the draws."""
    completion = Completion(corpus)
    for topics in draws:
        completion.add(topics, new_seed(rng))
    return completion


def folds(corpus: Corpus, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the rows to hold out of each fit: one set, unless that would leave few to score."""
    rows = rng.permutation(np.flatnonzero(corpus.lengths > 1))
    if len(rows) < 4:
        return []
    share = max(_TOKENS_WANTED / corpus.size, _DOCUMENTS_WANTED / len(rows))
    size = int(np.ceil(np.clip(share, _LEAST_SHARE, _MOST_SHARE) * len(rows)))
    firsts = range(0, min(_LEAST_DOCUMENTS_SCORED, len(rows)), size)
    return [np.sort(rows[first : first + size]) for first in firsts]


@njit(cache=True)
def _mean_theta(starts: np.ndarray, words: np.ndarray, topics: Topics, seed: int) -> np.ndarray:
    """Every document gets the same random numbers, so its answer does not depend on the others."""
    weights = topics.weights
    scales = topics.scales
    alphas = np.atleast_2d(topics.alpha)
    theta = np.zeros((len(starts) - 1, len(scales)))
    for document in range(len(theta)):
        alpha = alphas[min(document, len(alphas) - 1)]
        text = words[starts[document] : starts[document + 1]]
        ends = np.array([0, len(text)])
        z = np.empty(len(text), np.uint16)
        for token in range(len(text)):
            z[token] = len(alpha) * uniform(seed, token)
        for sweep in range(_WARM_UP + _SWEEPS):
            sweep_given_topics(ends, text, z, weights, scales, alpha, bits(~seed, sweep))
            if sweep >= _WARM_UP:
                for k in z:
                    theta[document, k] += 1
        theta[document] = (theta[document] / _SWEEPS + alpha) / (len(text) + alpha.sum())
    return theta


@njit(cache=True, fastmath=True)
def _add_probabilities(
    starts: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    scaled_theta: np.ndarray,
    sums: np.ndarray,
) -> None:
    for document in range(len(scaled_theta)):
        for token in range(starts[document], starts[document + 1]):
            row = weights[words[token]]
            probability = 0.0
            for k in range(scaled_theta.shape[1]):
                probability += row[k] * scaled_theta[document, k]
            sums[token] += probability
