"""The partially collapsed sweep (Magnusson et al. 2018): draw phi, then documents independently.

Work is cut into blocks by the data alone, and each has its own random numbers, so the draws do
not depend on the number of threads.
"""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numba import njit, uint64

from zoo.blocks.hashed import new_seed, uniform
from zoo.blocks.topics.assignments import Tokens
from zoo.blocks.topics.sweeps import aligned_zeros, padded, sweep_given_topics
from zoo.blocks.variates import dirichlet_draws

_WORK_PER_BLOCK = 40_000
_MAX_BLOCKS = 64
_NEGLIGIBLE = 1e-20  # beside a Gamma(1) or larger in the same topic; float32 is slow below 1e-38


def _blocks(running_work: np.ndarray) -> list[tuple[int, int]]:
    count = np.clip(running_work[-1] // _WORK_PER_BLOCK, 1, _MAX_BLOCKS)
    edges = np.searchsorted(running_work, np.arange(1, count) * running_work[-1] / count)
    return list(pairwise([0, *edges.tolist(), len(running_work) - 1]))


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_weights(
    tokens: Tokens,
    z: np.ndarray,
    eta: float,
    first: int,
    stop: int,
    weights: np.ndarray,
    seed: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Gamma(eta + count) for these words in every topic; returns the topics' sums and counts."""
    topics = len(tokens.seed_totals)
    counts, sums = np.zeros(topics, np.int32), np.zeros((2, topics))
    bound, floor = 1 + eta / math.e, _NEGLIGIBLE**eta
    for word in range(first, stop):
        counts[:] = 0
        for at in range(tokens.word_starts[word], tokens.word_starts[word + 1]):
            counts[z[tokens.by_word[uint64(at)]]] += 1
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


class PartiallyCollapsed:
    def __init__(self, tokens: Tokens, run: Callable[..., Iterable[Any]]):
        """`run` is `map`, or a thread pool's."""
        self.tokens, self.run = tokens, run
        words, topics = len(tokens.word_starts) - 1, len(tokens.seed_totals)
        self.weights = aligned_zeros(words, padded(topics), np.float32)
        self.word_blocks = _blocks(tokens.word_starts // 4 + topics * np.arange(words + 1) // 2)
        self.document_blocks = _blocks(2 * tokens.starts)

    def sweep(self, z: np.ndarray, alpha: np.ndarray, eta: float, rng: np.random.Generator) -> None:
        tokens, weights = self.tokens, self.weights
        word_seed, token_seed, block_seed = new_seed(rng), new_seed(rng), new_seed(rng)

        def draw_words(block: tuple[int, int]) -> np.ndarray:
            own = np.random.default_rng([int(block_seed), block[0]])
            return _draw_weights(tokens, z, eta, *block, weights, word_seed, own)

        sums, totals = sum(self.run(draw_words, self.word_blocks), np.zeros((2, alpha.shape[-1])))
        for k in np.flatnonzero(totals == 0):  # every weight of an empty topic may underflow
            phi = dirichlet_draws(rng, np.full(len(weights), eta))
            weights[:, k], sums[k] = np.where(phi > _NEGLIGIBLE, phi, 0), 1
        scales = (1 / sums).astype(np.float32)

        def sweep_documents(block: tuple[int, int]) -> None:
            starts = tokens.starts[block[0] : block[1] + 1]
            own = alpha[block[0] : block[1]] if alpha.ndim > 1 else alpha
            sweep_given_topics(starts, tokens.words, z, weights, scales, own, token_seed)

        list(self.run(sweep_documents, self.document_blocks))
