"""A topic model's priors, as both the samplers and the oracles take them."""

from typing import NamedTuple

import numpy as np

from zoo.priors import AnyPrior


class TopicPriors(NamedTuple):
    """The number of topics and their priors.

    Attributes
    ----------
    topics
        How many there are.
    alpha, eta
        The concentrations of theta and of phi.
    seeds : (seed words, 2)
        Pairs of a topic and a word that anchors it.
    seed_weight
        What is added to eta for each such pair.
    """

    topics: int
    alpha: AnyPrior
    eta: AnyPrior
    seeds: np.ndarray
    seed_weight: int

    def seed_counts(self, words: int) -> np.ndarray:
        """Return what is added to eta, of shape (topics, words)."""
        counts = np.zeros((self.topics, words))
        counts[*self.seeds.T] = self.seed_weight
        return counts

    @property
    def seed_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """The topics and the words of the fixed tokens that stand for the extra prior counts."""
        topics, words = np.repeat(self.seeds, self.seed_weight, axis=0).T
        return topics.astype(np.uint16), words.astype(np.uint32)

    @property
    def classes(self) -> np.ndarray:
        """A number for each topic. Those that share one have the same prior, so may swap labels."""
        seeded = self.seeds[:, 0]
        traits = np.zeros((self.topics, 2))
        traits[seeded, 0] = seeded + 1
        traits[:, 1] = 0 if self.alpha.is_learned else self.alpha.value
        return np.unique(traits, axis=0, return_inverse=True)[1]
