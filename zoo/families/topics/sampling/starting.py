"""Where a chain starts. No start changes the posterior, only which of its modes a chain finds."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from zoo.data.corpus import Corpus
from zoo.data.runs import in_runs
from zoo.families.topics.priors import TopicPriors
from zoo.families.topics.sampling.abreast import Abreast, most_chains
from zoo.families.topics.sampling.merging import merged_labels
from zoo.families.topics.tokens import Tokens

TYPICAL_ETA = 0.05
HELD_SWEEPS_IF_LARGE = 120
_HELD_SWEEPS = 30
_TINY_CORPUS = 1000  # in tokens
_LARGE_CORPUS = 50_000
_SWEEPS_WITH_SPARES = 50
_MOST_TOPICS_WITH_SPARES = 50
_PRIOR_COUNTS_PER_TOKEN = 0.1


def typical_alpha(tokens: Tokens, topics: int) -> float:
    """Return the value around which chains' first alphas are dispersed.

    On large corpora of real text, topics that form slowly under a large alpha vary less.
    """
    total = 5.0
    if tokens.size >= _LARGE_CORPUS:
        total = np.clip(_PRIOR_COUNTS_PER_TOKEN * np.diff(tokens.starts).mean(), total, 20)
    return min(1, total / topics)


def held_sweeps(tokens: Tokens) -> int:
    """Return for how many sweeps the first alpha and eta are held, before they are learned.

    Uniformly random topics look like huge concentrations, which would then keep them random.
    """
    return _HELD_SWEEPS if tokens.size < _LARGE_CORPUS else HELD_SWEEPS_IF_LARGE


def first_zs(
    corpus: Corpus, tokens: Tokens, priors: TopicPriors, rngs: Sequence[np.random.Generator]
) -> list[np.ndarray]:
    """Return each chain's topic for every token: at random, or by merging spare topics.

    Merging lets the chains of a small corpus converge. Those of large real ones never do, and
    they agree less after it.
    """
    is_exchangeable = not (len(priors.seeds) or priors.classes.any())
    is_small = _TINY_CORPUS <= tokens.size < _LARGE_CORPUS
    if is_exchangeable and is_small and 1 < priors.topics <= _MOST_TOPICS_WITH_SPARES:
        groups = batched(rngs, most_chains(tokens))
        return [z for group in groups for z in _from_twice_as_many(tokens, priors.topics, group)]
    return [corpus.joined(_random_runs(tokens, priors, rng), np.uint16) for rng in rngs]


def _random_runs(
    tokens: Tokens, priors: TopicPriors, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield z in runs. A seed word starts in the topic that it anchors, and any other anywhere."""
    topic_of_word = np.full(tokens.vocabulary_size, -1, np.int16)
    topic_of_word[priors.seeds[:, 1]] = priors.seeds[:, 0]
    words = tokens.words[: tokens.size]
    for run in in_runs(words):
        anchored = topic_of_word[words[run]]
        random = rng.integers(priors.topics, size=len(anchored), dtype=np.uint16)
        yield np.where(anchored < 0, random, anchored)
    yield tokens.seed_z


def _from_twice_as_many(
    tokens: Tokens, topics: int, rngs: Sequence[np.random.Generator]
) -> list[np.ndarray]:
    doubled = 2 * topics
    alpha = np.full(doubled, typical_alpha(tokens, doubled))
    zs = [rng.integers(doubled, size=len(tokens.words), dtype=np.uint16) for rng in rngs]
    abreast = Abreast(tokens, zs, doubled)
    abreast.sweep([alpha] * len(zs), [TYPICAL_ETA] * len(zs), rngs, _SWEEPS_WITH_SPARES)
    return [
        merged_labels(*abreast.counts_of(chain), topics, alpha[0], TYPICAL_ETA)[z].astype(np.uint16)
        for chain, z in enumerate(zs)
    ]
