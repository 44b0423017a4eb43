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
from zoo.families.grammars.trees import generate
from zoo.readers.sentences.reader import Sentence

_MOST_CHECKED = 300
_POOL, _LEAST_POOL = 6000, 3  # sentences; and of a length, for each one in the data


def checks(
    grammar: Grammar,
    thetas: np.ndarray,
    sentences: Sequence[Sentence],
    counts: np.ndarray,
    distinct: bool,
    rng: np.random.Generator,
) -> xr.Dataset:
    """Return the group `predictive_checks`, empty if the grammar seldom gives these lengths."""
    heard: dict[int, list[Sentence]] = defaultdict(list)
    units = rng.choice(counts.sum(), min(counts.sum(), _MOST_CHECKED), replace=False)
    for at in np.searchsorted(np.cumsum(counts), units, side="right"):
        heard[len(sentences[at])].append(sentences[at])
    pool: dict[int, Counter[Sentence]] = defaultdict(Counter)
    for theta in thetas[rng.integers(len(thetas), size=_POOL)]:
        if drawn := generate(grammar, theta, max(heard), rng):
            pool[len(drawn)][drawn] += 1

    observed: list[Sentence] = []
    replicates: list[list[Sentence]] = [[] for _ in range(predictive.REPLICATES)]
    for length, own in heard.items():
        choices, weights = list(pool[length]), np.array(list(pool[length].values()))
        if weights.sum() >= _LEAST_POOL * len(own) and len(choices) >= distinct * len(own):
            observed += own
            for replicate in replicates:
                picks = rng.choice(len(choices), len(own), not distinct, weights / weights.sum())
                replicate += [choices[at] for at in picks.tolist()]
    if not observed:
        return xr.Dataset()

    @cache
    def features(sentence: Sentence) -> tuple[set[Sentence], set[Sentence], int]:
        padded = ("", *sentence, "")
        pairs, triples = ({padded[i : i + n] for i in range(len(padded) + 1 - n)} for n in (2, 3))
        return pairs, triples, len(sentence) - len(set(sentence))

    def statistics(some: list[Sentence]) -> dict[str, float]:
        pairs, triples, repeats = zip(*map(features, some), strict=True)
        return {
            "distinct word pairs": len(set().union(*pairs)),
            "distinct word triples": len(set().union(*triples)),
            "words said again": sum(repeats),
        }

    return predictive.checks(
        statistics(observed),
        list(map(statistics, replicates)),
        note=f"Each matches the lengths of {len(observed)} of the sentences.",
        advice="The sampled grammar misses some pattern, so a better one may exist.",
    )
