"""Posterior predictive checks of the order of words, given the sentences' lengths.

Counting each type once thins out the short sentences, which no grammar imitates. So a replicate
has as many sentences of each length as the data, all distinct if types are counted.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
import xarray as xr

from zoo.families import predictive
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.simulation import generate
from zoo.readers.sentences.reader import Sentence

_MOST_CHECKED = 300
_POOL_SIZE = 6000
"""How many sentences are simulated, for all the replicates to be drawn from."""
_LEAST_POOL_RATIO = 3
"""A length is checked only if the pool has this many sentences of it for each one in the data."""


def checks(
    grammar: Grammar,
    thetas: np.ndarray,
    sentences: Sequence[Sentence],
    counts: np.ndarray,
    rng: np.random.Generator,
    *,
    distinct: bool,
) -> xr.Dataset:
    """Return the group `predictive_checks`, which is empty if no length can be replicated.

    Parameters
    ----------
    grammar
        The fitted grammar.
    thetas : (draws, rules)
        Posterior draws of its rule probabilities.
    sentences, counts
        The sentence types, and how many times each counts.
    rng
        The source of randomness.
    distinct
        Whether a replicate may hold each sentence only once.
    """
    observed_by_length = _subsample_by_length(sentences, counts, rng)
    pool_by_length: dict[int, Counter[Sentence]] = defaultdict(Counter)
    for theta in thetas[rng.integers(len(thetas), size=_POOL_SIZE)]:
        if simulated := generate(grammar, theta, max(observed_by_length), rng):
            pool_by_length[len(simulated)][simulated] += 1

    observed: list[Sentence] = []
    replicates: list[list[Sentence]] = [[] for _ in range(predictive.REPLICATES)]
    for length, of_length in observed_by_length.items():
        needed = len(of_length)
        pool = pool_by_length[length]
        if pool.total() < _LEAST_POOL_RATIO * needed or (distinct and len(pool) < needed):
            continue
        observed += of_length
        choices = list(pool)
        probabilities = np.array(list(pool.values())) / pool.total()
        for replicate in replicates:
            picks = rng.choice(len(choices), needed, replace=not distinct, p=probabilities)
            replicate += [choices[pick] for pick in picks.tolist()]
    if not observed:
        return xr.Dataset()

    features = cache(_features)

    def statistics(sample: list[Sentence]) -> dict[str, float]:
        pairs, triples, repeats = zip(*map(features, sample), strict=True)
        return {
            "distinct word pairs": len(set().union(*pairs)),
            "distinct word triples": len(set().union(*triples)),
            "words said again": sum(repeats),
        }

    return predictive.checks(
        statistics(observed),
        list(map(statistics, replicates)),
        note=f"Each matches the lengths of {len(observed)} of the sentences.",
    )


def _subsample_by_length(
    sentences: Sequence[Sentence], counts: np.ndarray, rng: np.random.Generator
) -> dict[int, list[Sentence]]:
    tokens = rng.choice(counts.sum(), min(counts.sum(), _MOST_CHECKED), replace=False)
    by_length = defaultdict(list)
    for row in np.searchsorted(np.cumsum(counts), tokens, side="right"):
        by_length[len(sentences[row])].append(sentences[row])
    return by_length


def _features(sentence: Sentence) -> tuple[set[Sentence], set[Sentence], int]:
    """Return its word pairs and triples, boundaries included, and how many words are repeats."""
    padded = ("", *sentence, "")
    pairs = {padded[start : start + 2] for start in range(len(padded) - 1)}
    triples = {padded[start : start + 3] for start in range(len(padded) - 2)}
    return pairs, triples, len(sentence) - len(set(sentence))
