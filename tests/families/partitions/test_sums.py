import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from zoo.families.partitions import sticks, sums

SEEDS = st.integers(0, 1000)


@settings(max_examples=15)
@given(SEEDS, st.floats(0.01, 50), st.integers(2, 4), st.booleans())
def test_the_sums_over_partitions_match_every_assignment(seed, alpha, components, finite):
    blocks, shapes = np.r_[0, np.random.default_rng(seed).normal(0, 20, 15)], sums.shapes_of(4)
    every, logs = np.array([*itertools.product(range(components), repeat=4)]), []
    for z in every:
        prior = sticks.log_prior(
            np.bincount(z, minlength=components), np.arange(components), alpha, finite
        )
        logs.append(prior + blocks[np.bincount(z, 2 ** np.arange(4)).astype(int)].sum())
    prior = sums.log_priors(shapes, np.array([alpha]), components, finite=finite)[:, 0]
    evidence, _, together = sums.posterior(shapes, blocks, prior)
    assert evidence == pytest.approx(logsumexp(logs))
    assert together[0] == pytest.approx(
        np.exp(logs - logsumexp(logs)) @ (every[:, 0] == every[:, 1])
    )
