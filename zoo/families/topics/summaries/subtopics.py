"""A predictive check for too few topics: do a topic's words fall into groups by document?

Given the assignments, LDA makes the words of a topic exchangeable among its tokens, so shuffling
them gives exact replicates. Half of the documents suggest how each topic might divide, and the
other half test it. Only pairs of different words count: a word that repeats within a document, as
words do, is no sign of a missing topic.

Here a cell is a word in a topic, and a group is the tokens that share a document and a topic.
"""

import numpy as np
import xarray as xr
from numba import njit

from zoo.data.runs import values_at
from zoo.families.topics.tokens import Tokens
from zoo.numerics.draws import evenly_spaced

_STATISTIC = "word groups within topics"
_DRAWS_CHECKED = 8
_REPLICATES = 256
_LEAST_DOCUMENTS = 10
_MOST_TOKENS = 60_000
_MOST_TOKENS_OF_A_DOCUMENT = 1000
_POWER_ITERATIONS = 25
_SHRINKAGE = 3  # in tokens, so that a rare word's score stays near zero


def predictive_checks(tokens: Tokens, draws: np.ndarray, rng: np.random.Generator) -> xr.Dataset:
    """Return a fit's group `predictive_checks`, from draws of z of shape (samples, tokens).

    It is empty if there are too few documents.
    """
    if np.count_nonzero(np.diff(tokens.starts) > 1) < _LEAST_DOCUMENTS:
        return xr.Dataset()
    chosen = evenly_spaced(len(draws), _DRAWS_CHECKED)
    per_draw = -(-_REPLICATES // len(chosen))
    results = [check(tokens.starts, tokens.words, draws[draw], per_draw, rng) for draw in chosen]
    observed, replicated = zip(*results, strict=True)
    dims = ("replicate", "statistic")
    return xr.Dataset(
        {
            "observed": (dims, np.repeat(observed, per_draw)[:, None]),
            "replicated": (dims, np.concatenate(replicated)[:, None]),
        },
        coords={"statistic": [_STATISTIC]},
        attrs={
            "upper_only": _STATISTIC,
            "note": "The statistic is a correlation between words that share a document and "
            "a topic. In real text it is above chance, since topics have finer themes within them.",
        },
    )


def check(
    starts: np.ndarray, words: np.ndarray, z: np.ndarray, replicates: int, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Return the statistic for one draw of z, and for that many shuffles.

    It is the correlation between two words that share a document and a topic, when each word is
    scored along its topic's likeliest division. `starts` and `words` are as in `Tokens`.
    """
    documents, topics, words = _some_tokens(starts, words, z, rng)
    cells = np.unique(topics * (int(words.max(initial=0)) + 1) + words, return_inverse=True)[1]
    cell_count = cells.max(initial=0) + 1
    groups = topics * (documents.max() + 1) + documents
    topic_of = np.zeros(cell_count, np.int64)
    topic_of[cells] = topics

    # Power iteration finds the scores on which the words of a group agree most.
    suggests = documents % 2 == 0
    frequencies = np.bincount(cells[suggests], minlength=cell_count)
    scores = rng.normal(size=cell_count)
    suggesting = groups[suggests], cells[suggests]
    for _ in range(_POWER_ITERATIONS):
        scores = _standardised(scores, frequencies, topic_of)
        scores = _neighbours(*suggesting, scores) / (frequencies + _SHRINKAGE)

    groups = groups[~suggests]
    cells = cells[~suggests]
    topic_starts = np.flatnonzero(np.diff(topics[~suggests])) + 1
    scores = _standardised(scores, np.bincount(cells, minlength=cell_count), topic_of)
    group_sizes = np.unique(groups, return_counts=True)[1]
    pairs = max(group_sizes @ (group_sizes - 1), 1)
    statistics = []
    for _ in range(replicates + 1):
        statistics.append(_neighbours(groups, cells, scores) @ scores / pairs)
        for cells_of_topic in np.split(cells, topic_starts):
            rng.shuffle(cells_of_topic)
    return statistics[0], np.array(statistics[1:])


def _some_tokens(
    starts: np.ndarray, words: np.ndarray, z: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the documents, topics and words of a sample, sorted by topic and then by document.

    The documents are numbered afresh, in a random order.
    """
    lengths = np.diff(starts)
    taken = np.minimum(lengths, _MOST_TOKENS_OF_A_DOCUMENT)
    rows = rng.permutation(np.flatnonzero(lengths > 1))
    rows = rows[np.cumsum(taken[rows]) <= _MOST_TOKENS]
    documents = np.repeat(np.arange(len(rows)), taken[rows])
    tokens = np.concatenate(
        [
            starts[row] + rng.choice(lengths[row], taken[row], replace=False)
            if taken[row] < lengths[row]
            else np.arange(starts[row], starts[row + 1])
            for row in rows
        ]
    )
    topics = values_at(z, tokens).astype(np.int64)
    order = np.lexsort((documents, topics))
    return documents[order], topics[order], values_at(words, tokens)[order]


def _standardised(scores: np.ndarray, counts: np.ndarray, topic_of: np.ndarray) -> np.ndarray:
    """Return the cells' scores with a mean of 0 and an sd of 1 over each topic's tokens."""
    totals = np.maximum(np.bincount(topic_of, counts), 1)
    scores = scores - (np.bincount(topic_of, counts * scores) / totals)[topic_of]
    sd = np.sqrt(np.bincount(topic_of, counts * scores**2) / totals)[topic_of]
    return scores / np.where(sd > 1e-9, sd, np.inf)


@njit(cache=True)
def _neighbours(groups: np.ndarray, cells: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return for each cell the sum, over its tokens, of the scores of their groups' other words."""
    sums = np.zeros(len(scores))
    repeats = np.zeros(len(scores))
    start = 0
    while start < len(cells):
        stop = start
        total = 0.0
        while stop < len(cells) and groups[stop] == groups[start]:
            total += scores[cells[stop]]
            repeats[cells[stop]] += 1
            stop += 1
        for token in range(start, stop):
            sums[cells[token]] += total - repeats[cells[token]] * scores[cells[token]]
        for token in range(start, stop):
            repeats[cells[token]] = 0
        start = stop
    return sums
