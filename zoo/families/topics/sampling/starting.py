"""Where a chain starts. No start changes the posterior, only which of its modes a chain finds."""

import numpy as np

from zoo.families.topics.assignments import Tokens, document_counts
from zoo.families.topics.interleaved import Interleaved
from zoo.families.topics.merging import merged_labels
from zoo.families.topics.priors import TopicPriors
from zoo.numerics.hashed import new_seed
from zoo.runtime import spool

LONGEST = 120
"""In sweeps."""
# Uniformly random topics look like huge concentrations, which would then keep them random.
_SWEEPS_BEFORE_LEARNING = 30
_TINY, _LARGE = 1000, 50_000
_SWEEPS_WITH_SPARES, _MOST_TOPICS_WITH_SPARES = 50, 50
_PRIOR_COUNTS_A_TOKEN = 0.1


def alpha_and_sweeps(tokens: Tokens, topics: int) -> tuple[float, int]:
    """Return a typical first alpha, and how long to hold it before it is learned.

    On large corpora of real text, topics that form slowly under a large alpha vary less.
    """
    if tokens.starts[-1] < _LARGE:
        return min(1, 5 / topics), _SWEEPS_BEFORE_LEARNING
    total = max(5, _PRIOR_COUNTS_A_TOKEN * np.diff(tokens.starts).mean())
    return min(1, min(total, 20) / topics), LONGEST


def assignments(tokens: Tokens, priors: TopicPriors, rng: np.random.Generator) -> np.ndarray:
    """Return a topic for every token: at random, or for a small corpus by merging spare topics.

    Merging lets the chains of a small corpus converge. Those of large real ones never do, and
    they agreed less after it.
    """
    size, topics = tokens.starts[-1], priors.topics
    is_exchangeable = not (len(priors.seeds) or priors.classes.any())
    if is_exchangeable and _TINY <= size < _LARGE and 1 < topics <= _MOST_TOPICS_WITH_SPARES:
        return _from_twice_as_many(tokens, topics, rng)
    seeded = np.full(len(tokens.word_starts) - 1, -1, np.int16)
    seeded[priors.seeds[:, 1]] = priors.seeds[:, 0]
    z = spool.Growing(np.uint16, spool.holds(tokens.words))
    for run in spool.runs(size):
        given = seeded[tokens.words[run]]
        z.append(np.where(given < 0, rng.integers(topics, size=len(given), dtype=np.uint16), given))
    z.append(tokens.seed_z)
    return z.finished()


def _from_twice_as_many(tokens: Tokens, topics: int, rng: np.random.Generator) -> np.ndarray:
    many, eta = 2 * topics, 0.05
    alpha = np.full(many, alpha_and_sweeps(tokens, many)[0])
    z = rng.integers(many, size=len(tokens.words), dtype=np.uint16)
    sweeper = Interleaved(tokens, z, many)
    for _ in range(_SWEEPS_WITH_SPARES):
        sweeper.sweep(alpha, eta, new_seed(rng))
    by_word = sweeper.counts.T[:many].astype(np.int32, order="C")
    by_document = document_counts(tokens.starts, z, many).T.copy()
    labels = merged_labels(by_word, by_document, topics, alpha[0], eta)
    return labels[z].astype(np.uint16)
