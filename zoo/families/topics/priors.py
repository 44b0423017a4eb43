"""The priors, as both the samplers and the oracle take them."""

from typing import NamedTuple

import numpy as np

from zoo.priors import Prior


class TopicPriors(NamedTuple):
    topics: int
    alpha: Prior | np.ndarray
    eta: Prior | np.ndarray
    """Each concentration's prior if it is learned, or else its value."""
    seeds: np.ndarray
    """Pairs of a topic and a word, whose prior count is eta plus `seed_weight`."""
    seed_weight: int

    def seed_counts(self, words: int) -> np.ndarray:
        counts = np.zeros((self.topics, words))
        counts[*self.seeds.T] = self.seed_weight
        return counts

    @property
    def seed_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """The topics and words of the fixed tokens that stand for the extra prior counts."""
        topics, words = np.repeat(self.seeds, self.seed_weight, axis=0).T
        return topics.astype(np.uint16), words.astype(np.uint32)

    @property
    def classes(self) -> np.ndarray:
        """A number for each topic, shared by those whose priors are the same."""
        own = np.zeros((self.topics, 2))
        own[self.seeds[:, 0], 0] = self.seeds[:, 0] + 1
        own[:, 1] = 0 if isinstance(self.alpha, Prior) else self.alpha
        return np.unique(own, axis=0, return_inverse=True)[1]
