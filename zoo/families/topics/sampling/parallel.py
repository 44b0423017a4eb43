"""The partially collapsed sweep (Magnusson et al. 2018): draw phi, then documents independently.

Work is cut into blocks by the data alone, and each has its own random numbers, so the draws do
not depend on the number of threads or shards.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numba import njit, uint64

from zoo.families.topics.sampling.sweeps import aligned_zeros, padded, sweep_given_topics
from zoo.families.topics.tokens import Tokens
from zoo.numerics.hashed import new_seed, shifted, uniform
from zoo.numerics.variates import dirichlet_draws

type Map = Callable[..., Iterable[Any]]
"""`map`, or a thread pool's."""

_WORK_PER_BLOCK = 40_000
_MOST_BLOCKS = 64
_NEGLIGIBLE = 1e-20  # beside a Gamma(1) or larger in the same topic; float32 is slow below 1e-38


@contextmanager
def on_threads(threads: int) -> Iterator[Map]:
    """Yield a `map` that runs on that many threads."""
    with ThreadPoolExecutor(threads) as pool:
        yield pool.map if threads > 1 else map


@dataclass(frozen=True, eq=False)
class Documents:
    """A run of a corpus's documents, which is swept just as it would be among all the rest.

    Attributes
    ----------
    starts : (documents + 1,)
        Where each document starts in `words`.
    words : (tokens,)
        The word of each token of the run.
    word_starts : (words + 1,)
        The running total of the words' frequencies in the whole corpus.
    topics
        How many there are.
    first_token
        The run's place in the whole corpus.
    """

    starts: np.ndarray
    words: np.ndarray
    word_starts: np.ndarray
    topics: int
    first_token: int = 0

    @cached_property
    def _weights(self) -> np.ndarray:
        """Room for phi before it is normalised, of shape (words, padded topics)."""
        return aligned_zeros(len(self.word_starts) - 1, padded(self.topics), np.float32)

    @cached_property
    def _word_blocks(self) -> list[tuple[int, int]]:
        cells_before = self.topics * np.arange(len(self.word_starts))
        return _blocks(self.word_starts // 4 + cells_before // 2)

    @cached_property
    def _document_blocks(self) -> list[tuple[int, int]]:
        return _blocks(2 * self.starts)

    def sweep(
        self,
        run: Map,
        counts_of_words: Callable[[int, int], np.ndarray],
        z: np.ndarray,
        alpha: np.ndarray,
        eta: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Draw phi and then z, and return the scales that normalised phi, of shape (topics,).

        Parameters
        ----------
        run
            What maps a function over the blocks.
        counts_of_words
            Given a first word and one past the last, returns the whole corpus's counts of those,
            of shape (words, topics).
        z : (tokens,)
            It is changed in place.
        alpha : (topics,) or (documents, topics)
        """
        weights = self._weights
        word_seed = new_seed(rng)
        token_seed = shifted(new_seed(rng), self.first_token)
        block_seed = new_seed(rng)

        def draw_words(block: tuple[int, int]) -> np.ndarray:
            first, stop = block
            block_rng = np.random.default_rng([int(block_seed), first])
            counts = counts_of_words(first, stop)
            return _draw_weights(counts, eta, first, weights, word_seed, block_rng)

        sums, totals = sum(run(draw_words, self._word_blocks), np.zeros((2, self.topics)))
        for k in np.flatnonzero(totals == 0):  # every weight of an empty topic may underflow
            phi = dirichlet_draws(rng, np.full(len(weights), eta))
            weights[:, k] = np.where(phi > _NEGLIGIBLE, phi, 0)
            sums[k] = 1
        scales = _normalisers(sums)

        def sweep_documents(block: tuple[int, int]) -> None:
            first, stop = block
            starts = self.starts[first : stop + 1]
            block_alpha = alpha[first:stop] if alpha.ndim > 1 else alpha
            sweep_given_topics(starts, self.words, z, weights, scales, block_alpha, token_seed)

        list(run(sweep_documents, self._document_blocks))
        return scales


class PartiallyCollapsed:
    """Sweeps the z of a whole corpus in place, in one process."""

    def __init__(self, tokens: Tokens, z: np.ndarray, run: Map):
        self.tokens = tokens
        self.z = z
        self.run = run
        self.documents = Documents(
            tokens.starts, tokens.words, tokens.word_starts, tokens.topic_count
        )

    def _counts_of_words(self, first: int, stop: int) -> np.ndarray:
        return _count_range(self.tokens, self.z, first, stop)

    def sweep(self, alpha: np.ndarray, eta: float, rng: np.random.Generator) -> None:
        self.documents.sweep(self.run, self._counts_of_words, self.z, alpha, eta, rng)


def _blocks(running_work: np.ndarray) -> list[tuple[int, int]]:
    """Return ranges of items that have about equal work, given its running total from zero."""
    count = np.clip(running_work[-1] // _WORK_PER_BLOCK, 1, _MOST_BLOCKS)
    edges = np.searchsorted(running_work, np.arange(1, count) * running_work[-1] / count)
    return list(pairwise([0, *edges.tolist(), len(running_work) - 1]))


def _normalisers(sums: np.ndarray) -> np.ndarray:
    return (1 / sums).astype(np.float32)


@njit(cache=True, nogil=True)
def _count_range(tokens: Tokens, z: np.ndarray, first: int, stop: int) -> np.ndarray:
    counts = np.zeros((stop - first, len(tokens.seed_totals)), np.int32)
    for word in range(first, stop):
        row = counts[word - first]
        for place in range(tokens.word_starts[word], tokens.word_starts[word + 1]):
            row[z[tokens.by_word[uint64(place)]]] += 1
    return counts


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_weights(
    rows: np.ndarray,
    eta: float,
    first: int,
    weights: np.ndarray,
    seed: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw Gamma(eta + count) into `weights`, for the words from `first` on with these counts.

    Returns each topic's sum of the draws and of the counts, in the shape (2, topics).
    """
    topics = rows.shape[1]
    sums = np.zeros((2, topics))
    bound = 1 + eta / math.e
    floor = _NEGLIGIBLE**eta
    for word in range(first, first + len(rows)):
        counts = rows[word - first]
        for k in range(topics):
            value = -1.0
            if counts[k] == 0 and eta < 1:
                # One round of Ahrens and Dieter's rejection sampler, which nearly always accepts.
                position = 2 * (word * topics + k)
                p = bound * uniform(seed, position)
                proposal = 0.0 if p < floor else math.exp(math.log(p) / eta)
                if p > 1:
                    proposal = -math.log((bound - p) / eta)
                u = uniform(seed, position + 1)
                if u < 1 - proposal or u < (
                    math.exp(-proposal) if p <= 1 else proposal ** (eta - 1)
                ):
                    value = proposal
            if value < 0:
                value = rng.standard_gamma(eta + counts[k])
            weights[word, k] = value
            sums[0, k] += value
            sums[1, k] += counts[k]
    return sums
