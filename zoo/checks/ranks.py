"""Whether ranks are uniform, by simultaneous bands on their ECDF (Säilynoja et al. 2022)."""

from functools import cache

import numpy as np


def rank(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the truth's place among draws of shape (draws, quantities); ties fall at random."""
    return (draws < truth).sum(axis=0) + rng.integers((draws == truth).sum(axis=0) + 1)


def cumulative(ranks: np.ndarray, places: int) -> np.ndarray:
    """Return how many replicates rank at or below each place.

    `ranks` has the shape (replicates, quantities), and the result (quantities, places).
    """
    return (ranks.T[:, None, :] <= np.arange(places)[:, None]).sum(axis=2)


@cache
def band(replicates: int, places: int, false_alarm_rate: float) -> np.ndarray:
    """Return the least and the greatest count at each place, in the shape (2, places).

    Uniform ranks leave these limits, anywhere, with at most that probability.
    """
    from scipy.stats import binom

    shares = np.arange(1, places + 1) / places

    def limits(log_level: float) -> np.ndarray:
        return np.array(binom.interval(1 - np.exp(log_level), replicates, shares), dtype=int)

    def probability_of_leaving(limits: np.ndarray) -> float:
        # Of the counts so far, among the paths that have stayed inside.
        counts = np.zeros(1, int)
        probabilities = np.ones(1)
        for place, (low, high) in enumerate(limits.T):
            inside = np.arange(low, high + 1)
            steps = binom.pmf(
                inside - counts[:, None], replicates - counts[:, None], 1 / (places - place)
            )
            counts = inside
            probabilities = probabilities @ steps
        return 1 - probabilities.sum()

    # Bisect for the narrowest pointwise level whose band is wide enough as a whole.
    safe = np.log(false_alarm_rate / places)
    unsafe = np.log(false_alarm_rate)
    for _ in range(8):
        middle = (safe + unsafe) / 2
        if probability_of_leaving(limits(middle)) <= false_alarm_rate:
            safe = middle
        else:
            unsafe = middle
    return limits(safe)
