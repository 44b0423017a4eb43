"""Whether a topic is reliable, unstable or empty. benchmarks/topic_replication.py tests this."""

from collections import Counter

import numpy as np
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.data.runs import in_runs
from zoo.families.topics.summaries.consensus import overlap

ALIKE = 0.7
"""Two topics are the same one if this much of their probability falls on the same words."""
_EMPTY_BELOW_EQUAL_SHARES = 0.1
_FEW_TOKENS = 50
_NEIGHBOURS_TRIED = 3
_OVERLAP_OF_COPIES = 0.9


def needed_stability(chains: int) -> float:
    """Return the stability from which about 95% of topics came back in an independent run.

    The consensus of many chains is steadier than any one of them, and so needs less.
    """
    return max(0.58, 0.5 + 0.75 / chains)


def judged(topics: xr.Dataset) -> xr.Dataset:
    """Return each topic's `status`, and its `twin`: the number of a topic just like it, or 0."""
    is_empty = _is_empty(topics)
    is_stable = topics["stability"].values >= needed_stability(topics.sizes["chain"])
    twins = _twins(topics, is_stable, is_empty)
    status = np.select([is_empty, is_stable & (twins == 0)], ["empty", "reliable"], "unstable")
    return xr.Dataset({"status": ("topic", status.astype(object)), "twin": ("topic", twins)})


def _is_empty(topics: xr.Dataset) -> np.ndarray:
    count = topics.sizes["topic"]
    sizes = np.zeros((topics.sizes["sample"], count))
    for sample, z in enumerate(topics["sample_z"].values):
        for run in in_runs(z):
            sizes[sample] += np.bincount(z[run], minlength=count)
    # A topic with fewer tokens than its prior counts is mostly prior, on which all chains agree.
    few = max(_FEW_TOKENS, topics["sample_eta"].values.mean() * topics.sizes["word"])
    small = _EMPTY_BELOW_EQUAL_SHARES * topics.sizes["token"] / count
    return np.median(sizes, axis=0) < min(few, small)


def _twins(topics: xr.Dataset, is_stable: np.ndarray, is_empty: np.ndarray) -> np.ndarray:
    """Copies of one topic agree from chain to chain, but none of them is a topic of its own."""
    phi = topics["phi"].values
    stability = topics["stability"].values
    roots = np.sqrt(phi)
    likeness = np.where(is_empty | np.eye(len(phi), dtype=bool), -1, roots @ roots.T)
    twins = np.zeros(len(phi), int)
    for k in np.flatnonzero(is_stable & ~is_empty):
        enough = min(stability[k], _OVERLAP_OF_COPIES)
        for other in np.argsort(-likeness[k])[:_NEIGHBOURS_TRIED]:
            if likeness[k, other] > 0 and overlap(phi[k], phi[other]) >= enough:
                twins[k] = other + 1
                break
    return twins


def instability(corpus: Corpus, topic: xr.Dataset) -> str:
    """Return a phrase on what becomes of one unstable topic from chain to chain."""
    if topic.sizes["chain"] == 1:
        return "one chain cannot tell"
    phrases = []
    if twin := int(topic["twin"]):
        phrases.append(f"hardly differs from topic {twin}")
    partners = Counter(filter(None, topic["merged_with"].values.tolist()))
    for other, count in partners.most_common(2):
        phrases.append(f"merges with topic {other} in {_chains(count)}")
    if count := int(topic["is_split"].sum()):
        first, second = (
            " ".join(corpus.words[word] for word in half) for half in topic["split_words"].values
        )
        phrases.append(f"splits in {_chains(count)}, as into '{first}' and '{second}'")
    if count := int(topic["is_absent"].sum()):
        phrases.append(f"is missing from {_chains(count)}")
    return "; ".join(phrases) or "its words vary from chain to chain"


def _chains(count: int) -> str:
    return "1 chain" if count == 1 else f"{count} chains"
