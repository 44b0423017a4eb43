"""New documents under posterior draws of the topics: their proportions, and perplexity."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr
from numba import njit

from zoo.blocks.hashed import bits, new_seed, uniform
from zoo.blocks.topics.assignments import Tokens
from zoo.blocks.topics.sweeps import aligned_zeros, count_words, padded, sweep_given_topics
from zoo.data.corpus.corpus import Corpus
from zoo.support.progress import progress

_WARM_UP, _SWEEPS = 10, 15


class Topics(NamedTuple):
    """One draw: phi[k, w] is `weights[w, k] * scales[k]`, with rows padded for the sweep."""

    weights: np.ndarray
    scales: np.ndarray
    alpha: np.ndarray


class Perplexity(NamedTuple):
    value: float
    se: float
    """From the variation between documents; NaN for one document."""
    tokens: int


def sampled_topics(tokens: Tokens, topics: xr.Dataset) -> Iterator[Topics]:
    """Each kept draw, with phi at its mean given that draw's counts."""
    names = ("sample_z", "sample_alpha", "sample_eta")
    with progress("Predicting", topics.sizes["sample"]) as advance:
        for z, alpha, eta in zip(*(topics[name].values for name in names), strict=True):
            counts = np.zeros((topics.sizes["word"], len(alpha)), np.int32)
            totals = np.zeros(len(alpha), np.int32)
            count_words(tokens.words, tokens.with_seeds(z), counts, totals)
            weights = aligned_zeros(len(counts), padded(len(alpha)), np.float32)
            np.add(counts, eta, out=weights[:, : len(alpha)], casting="unsafe")
            yield Topics(weights, (1 / (totals + eta * len(counts))).astype(np.float32), alpha)
            advance(1)


@njit(cache=True)
def _infer(starts: np.ndarray, words: np.ndarray, topics: Topics, seed: int) -> np.ndarray:
    """Mean theta. Every document gets the same random numbers, so its neighbours don't matter."""
    weights, scales, alpha = topics
    theta = np.zeros((len(starts) - 1, len(alpha)))
    for document in range(len(theta)):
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

    def perplexity(self) -> Perplexity:
        if not len(self.scored):
            return Perplexity(np.nan, np.nan, 0)
        running = np.concatenate([[0], np.cumsum(np.log(self.sums / self.draws))])
        logs, sizes = np.diff(running[self.scored_starts]), np.diff(self.scored_starts)
        mean, documents = logs.sum() / sizes.sum(), np.count_nonzero(sizes)
        spread = np.sum((logs - mean * sizes) ** 2) * documents / ((documents - 1) or np.nan)
        value = float(np.exp(-mean))
        return Perplexity(value, value * float(np.sqrt(spread) / sizes.sum()), len(self.scored))


def proportions(corpus: Corpus, topics: Topics, seed: np.uint64) -> np.ndarray:
    return _infer(*corpus.tokens(), topics, seed)


def perplexity(corpus: Corpus, draws: Iterable[Topics], rng: np.random.Generator) -> Perplexity:
    """Probabilities are averaged over the draws before their logs are taken."""
    completion = Completion(corpus)
    for topics in draws:
        completion.add(topics, new_seed(rng))
    return completion.perplexity()
