"""Whether ranks are uniform, by simultaneous bands on their ECDF (Säilynoja et al. 2022)."""

from functools import cache

import numpy as np


def rank(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each quantity, the truth's place among the draws, with ties broken at random."""
    return (draws < truth).sum(axis=0) + rng.integers((draws == truth).sum(axis=0) + 1)


def cumulative(ranks: np.ndarray, places: int) -> np.ndarray:
    """By quantity and place: how many of the replicates rank at or below it."""
    return (ranks.T[:, None, :] <= np.arange(places)[:, None]).sum(axis=2)


@cache
def band(replicates: int, places: int, false_alarm_rate: float) -> np.ndarray:
    """Least and greatest counts at each place, which uniform ranks leave at most that often."""
    from scipy.stats import binom

    shares = np.arange(1, places + 1) / places

    def limits(log_level: float) -> np.ndarray:
        return np.array(binom.interval(1 - np.exp(log_level), replicates, shares), dtype=int)

    def chance_of_leaving(limits: np.ndarray) -> float:
        counts, chances = np.zeros(1, int), np.ones(1)
        for place, (low, high) in enumerate(limits.T):
            inside = np.arange(low, high + 1)
            steps = binom.pmf(
                inside - counts[:, None], replicates - counts[:, None], 1 / (places - place)
            )
            counts, chances = inside, chances @ steps
        return 1 - chances.sum()

    safe, unsafe = np.log(false_alarm_rate / places), np.log(false_alarm_rate)
    for _ in range(8):
        middle = (safe + unsafe) / 2
        is_safe = chance_of_leaving(limits(middle)) <= false_alarm_rate
        safe, unsafe = (middle, unsafe) if is_safe else (safe, middle)
    return limits(safe)
