"""Test statistics for predictive checks: fillers should ignore the scene, and each other."""

import numpy as np

from zoo.data.situations import Situations


def dependence_on_scene(data: Situations, is_filler: np.ndarray) -> float:
    """Return Pearson's chi-square, per cell, of the words in `is_filler` against the objects."""
    counts = data.together()[is_filler]
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(1, counts.sum())
    return np.sum((counts - expected) ** 2 / expected) / max(1, counts.size)


def repeats(data: Situations) -> int:
    """Return how many tokens repeat an earlier word of their utterance."""
    ordered = np.sort(data.utterances, axis=1)
    return int(np.sum((np.diff(ordered) == 0) & (ordered[:, 1:] >= 0)))
