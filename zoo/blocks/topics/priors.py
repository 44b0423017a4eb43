"""The priors, as both the samplers and the oracle take them."""

from typing import NamedTuple

import numpy as np


class Priors(NamedTuple):
    """A concentration that is None is learned, under an Exponential(1) prior."""

    topics: int
    alpha: np.ndarray | None
    eta: float | None
    seeds: np.ndarray
    """Pairs of a topic and a word, whose prior count is eta plus `seed_weight`."""
    seed_weight: int

    def seed_counts(self, words: int) -> np.ndarray:
        counts = np.zeros((self.topics, words))
        counts[*self.seeds.T] = self.seed_weight
        return counts

    @property
    def seeded_topics(self) -> int:
        """They come first, and keep their labels."""
        return int(self.seeds[:, 0].max(initial=-1)) + 1
