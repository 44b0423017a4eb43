from itertools import product

import numpy as np
from scipy.stats import chisquare

from zoo.families.lexicons import likelihood
from zoo.families.lexicons.simulator import simulate_utterances


def test_the_simulator_and_the_gradient_follow_the_density():
    rng, filler = np.random.default_rng(1), np.array([0.6, 0.3, 0.1])
    link = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0]], np.int8)
    every = np.array(list(product(range(3), repeat=3)), np.int32)
    scenes = np.tile(np.arange(4, dtype=np.int32), (27, 1))

    def logs(filler=filler, referential=0.7):
        return likelihood.over_intentions(filler, referential, link, scenes, every).log_likelihood

    many = np.ones((40_000, 3), bool)
    drawn = simulate_utterances(filler, 0.7, link, scenes[np.zeros(40_000, int)], many, rng)
    counts = np.bincount(drawn @ [9, 3, 1])
    assert chisquare(counts, 40_000 * np.exp(logs())).pvalue > 0.001
    assert chisquare(counts, 40_000 * np.exp(logs(referential=0.6))).pvalue < 1e-6

    weights = rng.random(27)
    gradient = likelihood.gradient(weights, filler, np.array([0.7]), link, scenes, every)
    moved = [*(logs(filler + step) for step in 1e-7 * np.eye(3)), logs(referential=0.7 + 1e-7)]
    np.testing.assert_allclose(np.concatenate(gradient), (moved - logs()) @ weights / 1e-7, 1e-4)
