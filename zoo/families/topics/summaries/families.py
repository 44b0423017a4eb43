"""Families: a few topics that chains divide in different ways, but that are reliable as a whole.

Any large part of a corpus is stable, so stability alone makes no family. Its topics must be few,
and some chains must hold them as one. benchmarks/topics_for_papers.py tests the promise.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.families.topics.summaries import intervals
from zoo.families.topics.summaries.consensus import mixing, overlap
from zoo.families.topics.summaries.shares import shares
from zoo.families.topics.summaries.status import needed_stability

_MOST_TOPICS = 3
_LEAST_MERGES = 2
_LARGEST_SHARE = 0.5
_MARGIN = 0.05  # of stability, since a family is picked for being stable


def families_of(topics: xr.Dataset, chain_phi: np.ndarray, chain_shares: np.ndarray) -> xr.Dataset:
    """Return each topic's `family` (its first topic's number, or 0) and `family_stability`.

    The result is empty if there is no family.

    Parameters
    ----------
    topics
        The consensus, with its statuses.
    chain_phi : (chains, topics, words)
    chain_shares : (chains, topics)
        Each chain's topics and their sizes, in the order of the consensus.
    """
    count = topics.sizes["topic"]
    status = topics["status"].values
    matrices = list(map(mixing, topics["parts"].values, topics["part_weights"].values))
    tokens = [matrix.T * sizes for matrix, sizes in zip(matrices, chain_shares, strict=True)]
    tokens = [matrix.tocsr() for matrix in tokens]  # by the consensus's topic, and the chain's
    sizes = np.mean([matrix.sum(axis=1) for matrix in tokens], axis=0)

    def stability(members: tuple[int, ...]) -> float:
        versions = []
        for matrix, phi in zip(tokens, chain_phi, strict=True):
            weights = matrix[list(members)].sum(axis=0)
            used = np.flatnonzero(weights)
            versions.append(weights[used] @ phi[used] / (weights.sum() + 1e-30))
        return float(np.mean([overlap(*pair) for pair in combinations(versions, 2)]))

    may_join = (status != "empty") & (topics["twin"].values == 0)
    merges = _merges(topics["merged_with"].values, may_join)
    needed = needed_stability(topics.sizes["chain"]) + _MARGIN
    family = np.zeros(count, int)
    stabilities = np.full(count, np.nan)
    candidates: set[tuple[int, ...]] = {(int(k),) for k in np.flatnonzero(status == "unstable")}
    for _ in range(_MOST_TOPICS - 1 if needed < 1 else 0):  # pairs, and then threes
        candidates = {
            tuple(sorted([*members, int(other)]))
            for members in candidates
            for other in set(np.flatnonzero(merges[list(members)].any(axis=0))).difference(members)
        }
        scored = [
            (merges[np.ix_(members, members)].sum(), stability(members), list(members))
            for members in candidates
            if not family[list(members)].any() and sizes[list(members)].sum() <= _LARGEST_SHARE
        ]
        for _, value, members in sorted(scored, reverse=True):
            if value >= needed and not family[members].any():
                family[members] = members[0] + 1
                stabilities[members] = value
    if not family.any():
        return xr.Dataset()
    return xr.Dataset({"family": ("topic", family), "family_stability": ("topic", stabilities)})


def _merges(merged_with: np.ndarray, may_join: np.ndarray) -> np.ndarray:
    """Return how many chains hold each pair of topics as one, or 0 if too few do."""
    merges = np.zeros((len(may_join), len(may_join)), np.int16)
    for of_chain in merged_with:
        merged = np.flatnonzero(of_chain)
        others = of_chain[merged] - 1
        # A pair that is listed from both sides is still counted once.
        merges[np.r_[merged, others], np.r_[others, merged]] += 1
    return merges * ((merges >= _LEAST_MERGES) & may_join & may_join[:, None])


def membership(topics: xr.Dataset) -> pd.DataFrame:
    """Return whether each topic, by row, is in each family, which has a name such as `7+12`."""
    numbers = topics["topic"].to_index()
    family = topics["family"].values if "family" in topics else np.zeros(len(numbers), int)
    masks = [family == first for first in np.unique(family[family > 0])]
    columns = {"+".join(map(str, numbers[mask])): mask for mask in masks}
    return pd.DataFrame(columns, numbers, dtype=bool).rename_axis(columns="family")


def labels(topics: xr.Dataset) -> dict[str, str]:
    """Return each family's label, which joins those of its topics, by its name."""
    return {
        str(name): " / ".join(topics["label"].values[mask])
        for name, mask in membership(topics).items()
    }


def overview(corpus: Corpus, topics: xr.Dataset, token_shares: np.ndarray) -> pd.DataFrame:
    """Return each family's share with its 95% interval, its stability and its label.

    `token_shares` are draws for each chain's own topics, of shape (chains, draws, topics). Each
    such topic counts wholly or not at all, as it would in another run's table.
    """
    members = membership(topics)
    matrix = members.to_numpy(float)
    share = shares(corpus, topics["theta"].values) @ matrix
    mixings = map(mixing, topics["parts"].values, topics["part_weights"].values)
    errors = token_shares @ np.array([weights @ matrix > 0.5 for weights in mixings]) - share
    of_chains = intervals.widening(len(errors)) * np.mean(errors.mean(axis=1) ** 2, axis=0)
    lower, upper = intervals.bounds(share, np.sqrt(np.mean(errors**2, axis=(0, 1)) + of_chains))
    columns = {
        "share": share,
        "lower": lower,
        "upper": upper,
        "stability": topics["family_stability"].values[matrix.argmax(axis=0)],
        "label": list(labels(topics).values()),
    }
    return pd.DataFrame(columns, members.columns)
