"""The partially collapsed sweep (Magnusson et al. 2018): draw phi, then documents independently.

Work is cut into blocks by the data alone, and each has its own random numbers, so the draws do
not depend on the number of threads or shards.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numba import njit, uint64

from zoo.families.topics.assignments import Tokens
from zoo.families.topics.sweeps import aligned_zeros, padded, sweep_given_topics
from zoo.numerics.hashed import new_seed, shifted, uniform
from zoo.numerics.variates import dirichlet_draws

type Map = Callable[..., Iterable[Any]]
"""`map`, or a thread pool's."""

_WORK_PER_BLOCK = 40_000
_MAX_BLOCKS = 64
_NEGLIGIBLE = 1e-20  # beside a Gamma(1) or larger in the same topic; float32 is slow below 1e-38


def _blocks(running_work: np.ndarray) -> list[tuple[int, int]]:
    count = np.clip(running_work[-1] // _WORK_PER_BLOCK, 1, _MAX_BLOCKS)
    edges = np.searchsorted(running_work, np.arange(1, count) * running_work[-1] / count)
    return list(pairwise([0, *edges.tolist(), len(running_work) - 1]))


@njit(cache=True, nogil=True)
def _counts_of(tokens: Tokens, z: np.ndarray, first: int, stop: int) -> np.ndarray:
    counts = np.zeros((stop - first, len(tokens.seed_totals)), np.int32)
    for word in range(first, stop):
        row = counts[word - first]
        for at in range(tokens.word_starts[word], tokens.word_starts[word + 1]):
            row[z[tokens.by_word[uint64(at)]]] += 1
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
    """Gamma(eta + count) for the words from `first` on; returns the topics' sums and counts."""
    topics = rows.shape[1]
    sums = np.zeros((2, topics))
    bound, floor = 1 + eta / math.e, _NEGLIGIBLE**eta
    for word in range(first, first + len(rows)):
        counts = rows[word - first]
        for k in range(topics):
            value = -1.0
            if counts[k] == 0 and eta < 1:
                # One round of Ahrens and Dieter's rejection sampler, which nearly always accepts.
                position = 2 * (word * topics + k)
                p = bound * uniform(seed, position)
                x = 0.0 if p < floor else math.exp(math.log(p) / eta)
                if p > 1:
                    x = -math.log((bound - p) / eta)
                u = uniform(seed, position + 1)
                if u < 1 - x or u < (math.exp(-x) if p <= 1 else x ** (eta - 1)):
                    value = x
            if value < 0:
                value = rng.standard_gamma(eta + counts[k])
            weights[word, k] = value
            sums[0, k] += value
            sums[1, k] += counts[k]
    return sums


@dataclass(frozen=True, eq=False)
class Documents:
    """A run of a corpus's documents, which is swept just as it would be among all the rest."""

    starts: np.ndarray
    words: np.ndarray
    word_starts: np.ndarray
    """The running total of the words' frequencies in the whole corpus."""
    topics: int
    first_token: int = 0

    @cached_property
    def weights(self) -> np.ndarray:
        return aligned_zeros(len(self.word_starts) - 1, padded(self.topics), np.float32)

    @cached_property
    def _word_blocks(self) -> list[tuple[int, int]]:
        return _blocks(self.word_starts // 4 + self.topics * np.arange(len(self.word_starts)) // 2)

    @cached_property
    def _document_blocks(self) -> list[tuple[int, int]]:
        return _blocks(2 * self.starts)

    def sweep(
        self,
        run: Map,
        counts: Callable[[int, int], np.ndarray],
        z: np.ndarray,
        alpha: np.ndarray,
        eta: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Draw phi and then z, and return the scales that normalised phi.

        `counts` gives the whole corpus's counts by word and topic, for a range of words.
        """
        weights, word_seed = self.weights, new_seed(rng)
        token_seed, block_seed = shifted(new_seed(rng), self.first_token), new_seed(rng)

        def draw_words(block: tuple[int, int]) -> np.ndarray:
            own = np.random.default_rng([int(block_seed), block[0]])
            return _draw_weights(counts(*block), eta, block[0], weights, word_seed, own)

        sums, totals = sum(run(draw_words, self._word_blocks), np.zeros((2, self.topics)))
        for k in np.flatnonzero(totals == 0):  # every weight of an empty topic may underflow
            phi = dirichlet_draws(rng, np.full(len(weights), eta))
            weights[:, k], sums[k] = np.where(phi > _NEGLIGIBLE, phi, 0), 1
        scales = (1 / sums).astype(np.float32)

        def sweep_documents(block: tuple[int, int]) -> None:
            starts = self.starts[block[0] : block[1] + 1]
            own = alpha[block[0] : block[1]] if alpha.ndim > 1 else alpha
            sweep_given_topics(starts, self.words, z, weights, scales, own, token_seed)

        list(run(sweep_documents, self._document_blocks))
        return scales


class PartiallyCollapsed:
    """The sweep of a whole corpus in one process."""

    def __init__(self, tokens: Tokens, run: Map):
        self.tokens, self.run = tokens, run
        topics = len(tokens.seed_totals)
        self.documents = Documents(tokens.starts, tokens.words, tokens.word_starts, topics)

    def sweep(self, z: np.ndarray, alpha: np.ndarray, eta: float, rng: np.random.Generator) -> None:
        self.documents.sweep(self.run, partial(_counts_of, self.tokens, z), z, alpha, eta, rng)
