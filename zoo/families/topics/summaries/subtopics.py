"""A predictive check for too few topics: do a topic's words fall into groups by document?

Given the assignments, LDA makes the words of a topic exchangeable among its tokens, so shuffling
them gives exact replicates. Half of the documents suggest how each topic might divide, and the
other half test it. Only pairs of different words count: a word that repeats within a document, as
words do, is no sign of a missing topic.
"""

import numpy as np
from numba import njit

from zoo.runtime import spool

_MAX_TOKENS, _MAX_OF_A_DOCUMENT, _POWER_ITERATIONS = 60_000, 1000, 25
_LEAST_DOCUMENTS = 10


def can_check(starts: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(starts) > 1) >= _LEAST_DOCUMENTS)


def check(
    starts: np.ndarray, words: np.ndarray, z: np.ndarray, replicates: int, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Return the statistic for one draw of the assignments, and for that many shuffles.

    It is the correlation between two words that share a document and a topic, when each word is
    scored along its topic's likeliest division.
    """
    lengths = np.diff(starts)
    order = rng.permutation(np.flatnonzero(lengths > 1))
    taken = np.minimum(lengths, _MAX_OF_A_DOCUMENT)
    order = order[np.cumsum(taken[order]) <= _MAX_TOKENS]
    documents = np.repeat(np.arange(len(order)), taken[order])
    tokens = np.concatenate([starts[d] + rng.choice(lengths[d], taken[d], False) for d in order])
    topics, own = spool.taken(z, tokens).astype(np.int64), spool.taken(words, tokens)
    by_topic = np.lexsort((documents, topics))
    documents, topics, own = documents[by_topic], topics[by_topic], own[by_topic]
    cells = np.unique(topics * (int(own.max(initial=0)) + 1) + own, return_inverse=True)[1]
    groups, size = topics * len(order) + documents, cells.max(initial=0) + 1

    first = documents % 2 == 0
    topic_of = np.zeros(size, np.int64)
    topic_of[cells] = topics
    frequencies, scores = np.bincount(cells[first], minlength=size), rng.normal(size=size)
    for _ in range(_POWER_ITERATIONS):
        scores = _standardised(scores, frequencies, topic_of)
        scores = _neighbours(groups[first], cells[first], scores) / (frequencies + 3)

    groups, cells, topics = groups[~first], cells[~first], topics[~first]
    scores = _standardised(scores, np.bincount(cells, minlength=size), topic_of)
    sizes = np.unique(groups, return_counts=True)[1]
    found = []
    for _ in range(replicates + 1):
        found.append(_neighbours(groups, cells, scores) @ scores / max(sizes @ (sizes - 1), 1))
        for own in np.split(cells, np.flatnonzero(np.diff(topics)) + 1):
            rng.shuffle(own)
    return found[0], np.array(found[1:])


def _standardised(scores: np.ndarray, counts: np.ndarray, topic_of: np.ndarray) -> np.ndarray:
    totals = np.maximum(np.bincount(topic_of, counts), 1)
    scores = scores - (np.bincount(topic_of, counts * scores) / totals)[topic_of]
    spread = np.sqrt(np.bincount(topic_of, counts * scores**2) / totals)[topic_of]
    return scores / np.where(spread > 1e-9, spread, np.inf)


@njit(cache=True)
def _neighbours(groups: np.ndarray, cells: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return for each cell the summed scores of the other cells' tokens in its tokens' groups."""
    sums, repeats, start = np.zeros(len(scores)), np.zeros(len(scores)), 0
    while start < len(cells):
        stop, total = start, 0.0
        while stop < len(cells) and groups[stop] == groups[start]:
            total += scores[cells[stop]]
            repeats[cells[stop]] += 1
            stop += 1
        for at in range(start, stop):
            sums[cells[at]] += total - repeats[cells[at]] * scores[cells[at]]
        for at in range(start, stop):
            repeats[cells[at]] = 0
        start = stop
    return sums
