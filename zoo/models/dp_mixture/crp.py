"""The Chinese restaurant process: the prior over partitions when the truncation is large."""

import numpy as np
from numpy.typing import ArrayLike


def seating_probabilities(sizes: ArrayLike, alpha: float) -> np.ndarray:
    """Return the probability that the next row joins each cluster, and last a new one."""
    weights = np.append(np.asarray(sizes, dtype=float), alpha)
    return weights / weights.sum()


def expected_clusters(rows: int, alpha: float) -> float:
    """Return the expected number of clusters among that many rows."""
    return float(np.sum(alpha / (alpha + np.arange(rows))))


def simulate(rows: int, alpha: float, rng: np.random.Generator) -> np.ndarray:
    """Return a draw of each row's cluster, numbered from 0 in order of appearance."""
    clusters = np.empty(rows, dtype=int)
    count = 0
    for row, place in enumerate(rng.random(rows) * (alpha + np.arange(rows))):
        # Sitting beside a random earlier row favours each cluster by its size.
        clusters[row] = clusters[int(place)] if place < row else count
        count += place >= row
    return clusters
