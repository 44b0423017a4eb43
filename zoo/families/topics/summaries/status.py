"""Whether a topic is reliable, unstable or empty. benchmarks/topic_replication.py tests this."""

from collections import Counter

import numpy as np
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.families.topics.consensus import overlap
from zoo.runtime import spool

ALIKE = 0.7
"""Two topics are the same one if this much of their probability falls on the same words."""
_OF_AN_EQUAL_SHARE, _FEW_TOKENS = 0.1, 50
_RIVALS = 3


def needed_stability(chains: int) -> float:
    """Return the stability from which about 95% of topics came back in an independent run.

    The consensus of many chains is steadier than any one of them, and so needs less.
    """
    return max(0.58, 0.5 + 0.75 / chains)


def judged(topics: xr.Dataset) -> xr.Dataset:
    """Return each topic's `status`, and its `twin`: the number of a topic just like it, or 0."""
    phi, z = topics["phi"].values, topics["sample_z"].values
    sizes = np.zeros((len(z), len(phi)))
    for own, draw in zip(sizes, z, strict=True):
        for run in spool.runs(len(draw)):
            own += np.bincount(draw[run], minlength=len(phi))
    tokens = np.median(sizes, axis=0)
    # A topic with fewer tokens than its prior counts is mostly prior, on which all chains agree.
    few = max(_FEW_TOKENS, topics["sample_eta"].values.mean() * phi.shape[1])
    is_empty = tokens < min(few, _OF_AN_EQUAL_SHARE * z.shape[1] / len(phi))

    stability, twins, roots = topics["stability"].values, np.zeros(len(phi), int), np.sqrt(phi)
    is_stable = stability >= needed_stability(topics.sizes["chain"])
    likeness = np.where(is_empty | np.eye(len(phi), dtype=bool), -1, roots @ roots.T)
    for k in np.flatnonzero(is_stable & ~is_empty):
        for rival in np.argsort(-likeness[k])[:_RIVALS]:
            # Copies of one topic agree from chain to chain, but each is nothing of its own.
            if likeness[k, rival] > 0 and overlap(phi[k], phi[rival]) >= min(stability[k], 0.9):
                twins[k] = twins[k] or rival + 1
    status = np.select([is_empty, is_stable & (twins == 0)], ["empty", "reliable"], "unstable")
    return xr.Dataset({"status": ("topic", status.astype(object)), "twin": ("topic", twins)})


def instability(corpus: Corpus, topic: xr.Dataset) -> str:
    """Return a phrase on what becomes of one unstable topic from chain to chain."""
    if topic.sizes["chain"] == 1:
        return "one chain cannot tell"
    found = [f"hardly differs from topic {twin}"] if (twin := int(topic["twin"])) else []
    if "merged_with" in topic:  # fits of format 1 did not record this
        partners = Counter(filter(None, topic["merged_with"].values.tolist())).most_common(2)
        found += [f"merges with topic {other} in {_chains(count)}" for other, count in partners]
        if count := int(topic["is_split"].sum()):
            parts = (
                " ".join(corpus.words[w] for w in part) for part in topic["split_words"].values
            )
            found.append(f"splits in {_chains(count)}, as into '{"' and '".join(parts)}'")
        if count := int(topic["is_absent"].sum()):
            found.append(f"is missing from {_chains(count)}")
    return "; ".join(found) or "its words vary from chain to chain"


def _chains(count: int) -> str:
    return f"{count} chain{'s' * (count > 1)}"
