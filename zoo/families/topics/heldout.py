"""New documents under posterior draws of the topics: their proportions, and perplexity."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr
from numba import njit

from zoo.data.corpus import Corpus
from zoo.families.topics.assignments import Tokens
from zoo.families.topics.sweeps import aligned_zeros, count_words, padded, sweep_given_topics
from zoo.numerics.hashed import bits, new_seed, uniform
from zoo.runtime.progress import progress

_WARM_UP, _SWEEPS = 10, 15
_LEAST_SHARE, _MOST_SHARE = 0.1, 0.25
_TOKENS_WANTED, _DOCUMENTS_WANTED, _LEAST_DOCUMENTS = 40_000, 200, 30


class Topics(NamedTuple):
    """One draw: phi[k, w] is `weights[w, k] * scales[k]`, with rows padded for the sweep."""

    weights: np.ndarray
    scales: np.ndarray
    alpha: np.ndarray
    """By topic, or by document and topic."""


class Perplexity(NamedTuple):
    value: float
    se: float
    """From the variation between documents; NaN for one document."""
    tokens: int
    pointwise: np.ndarray
    """Each document's pseudo-value, by the delta method: their mean is the perplexity."""

    @classmethod
    def of(cls, logs: np.ndarray, sizes: np.ndarray) -> "Perplexity":
        """Return it from each document's log probability and number of tokens scored."""
        if not sizes.sum():
            return cls(np.nan, np.nan, 0, np.empty(0))
        logs, sizes, mean = logs[sizes > 0], sizes[sizes > 0], logs.sum() / sizes.sum()
        value = float(np.exp(-mean))
        pointwise = value * (1 - (logs - mean * sizes) / sizes.mean())
        se = pointwise.std(ddof=1) / np.sqrt(len(sizes)) if len(sizes) > 1 else np.nan
        return cls(value, float(se), int(sizes.sum()), pointwise)


def sampled_topics(
    tokens: Tokens, topics: xr.Dataset, alphas: Iterable[np.ndarray]
) -> Iterator[Topics]:
    """Each kept draw, with phi at its mean given that draw's counts."""
    assignments, etas, size = (
        topics["sample_z"].values,
        topics["sample_eta"].values,
        topics.sizes["topic"],
    )
    with progress("Predicting", topics.sizes["sample"]) as advance:
        for z, alpha, eta in zip(assignments, alphas, etas, strict=True):
            counts = np.zeros((topics.sizes["word"], size), np.int32)
            totals = np.zeros(size, np.int32)
            for run in tokens.runs(z):
                count_words(*run, counts, totals)
            weights = aligned_zeros(len(counts), padded(size), np.float32)
            np.add(counts, eta, out=weights[:, :size], casting="unsafe")
            yield Topics(weights, (1 / (totals + eta * len(counts))).astype(np.float32), alpha)
            advance(1)


@njit(cache=True)
def _infer(starts: np.ndarray, words: np.ndarray, topics: Topics, seed: int) -> np.ndarray:
    """Mean theta. Every document gets the same random numbers, so its neighbours don't matter."""
    weights, scales, alphas = topics.weights, topics.scales, np.atleast_2d(topics.alpha)
    theta = np.zeros((len(starts) - 1, len(scales)))
    for document in range(len(theta)):
        alpha = alphas[min(document, len(alphas) - 1)]
        own = words[starts[document] : starts[document + 1]]
        z, span = np.empty(len(own), np.uint16), np.array([0, len(own)])
        for token in range(len(own)):
            z[token] = len(alpha) * uniform(seed, token)
        for sweep in range(_WARM_UP + _SWEEPS):
            sweep_given_topics(span, own, z, weights, scales, alpha, bits(~seed, sweep))
            if sweep >= _WARM_UP:
                for k in z:
                    theta[document, k] += 1
        theta[document] = (theta[document] / _SWEEPS + alpha) / (len(own) + alpha.sum())
    return theta


@njit(cache=True, fastmath=True)
def _add_probabilities(
    starts: np.ndarray, words: np.ndarray, weights: np.ndarray, mix: np.ndarray, sums: np.ndarray
) -> None:
    for document in range(len(mix)):
        for token in range(starts[document], starts[document + 1]):
            row, probability = weights[words[token]], 0.0
            for k in range(mix.shape[1]):
                probability += row[k] * mix[document, k]
            sums[token] += probability


class Completion:
    """Document completion: theta is inferred from a random half, and the other half is scored."""

    def __init__(self, corpus: Corpus):
        starts, words = corpus.tokens()
        scored = np.zeros(len(words), dtype=bool)
        for start, length in zip(starts, corpus.lengths, strict=False):
            # Seeded by the length alone: the same document is always split in the same way.
            scored[start + np.random.default_rng(length).permutation(length)[: length // 2]] = True
        self.scored_starts = np.concatenate([[0], np.cumsum(corpus.lengths // 2)])
        self.seen_starts = starts - self.scored_starts
        self.seen, self.scored = words[~scored], words[scored]
        self.sums, self.draws = np.zeros(len(self.scored)), 0

    def add(self, topics: Topics, seed: np.uint64) -> None:
        mix = _infer(self.seen_starts, self.seen, topics, seed) * topics.scales
        _add_probabilities(self.scored_starts, self.scored, topics.weights, mix, self.sums)
        self.draws += 1

    def by_document(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the log probability of each document's scored half, and its size."""
        running = np.concatenate([[0], np.cumsum(np.log(self.sums / self.draws))])
        return np.diff(running[self.scored_starts]), np.diff(self.scored_starts)

    def perplexity(self) -> Perplexity:
        return Perplexity.of(*self.by_document())


def folds(corpus: Corpus, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the rows to hold out of each fit: one set, unless that would leave few to score."""
    rows = rng.permutation(np.flatnonzero(corpus.lengths > 1))
    if len(rows) < 4:
        return []
    share = max(_TOKENS_WANTED / corpus.size, _DOCUMENTS_WANTED / len(rows))
    size = int(np.ceil(np.clip(share, _LEAST_SHARE, _MOST_SHARE) * len(rows)))
    firsts = range(0, min(_LEAST_DOCUMENTS, len(rows)), size)
    return [np.sort(rows[first : first + size]) for first in firsts]


def proportions(corpus: Corpus, topics: Topics, seed: np.uint64) -> np.ndarray:
    return _infer(*corpus.tokens(), topics, seed)


def completed(corpus: Corpus, draws: Iterable[Topics], rng: np.random.Generator) -> Completion:
    """Return the documents' completion, its probabilities averaged over the draws."""
    completion = Completion(corpus)
    for topics in draws:
        completion.add(topics, new_seed(rng))
    return completion
