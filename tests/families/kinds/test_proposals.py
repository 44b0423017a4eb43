import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.models.kinds.helpers import (
    assert_mean,
    communities,
    evidence,
    started,
)
from zoo.families.kinds.proposals import weigh


@given(
    st.lists(st.lists(st.sampled_from([0, 0, 1, 2, 7, 10**6]), min_size=3, max_size=3), min_size=1),
    st.sampled_from([1e-6, 0.1, 1, 1e4]),
    st.sampled_from(["lognormal(2, 4)", "exponential(1e-6)", "gamma(0.1, 9)", "half-cauchy(1)"]),
)
def test_a_proposal_has_the_same_weight_when_it_is_weighed_again(counts, beta_prior, prior):
    model = zoo.get("kinds", beta_prior=beta_prior, hyperprior=prior)
    kernel, state, rng = started(model, np.array([[1, 1, 0], *counts[:20]]))
    arguments = kernel.cells, kernel.base(state), kernel.rows[1:], 0, np.zeros(3)
    fresh = weigh(*arguments, fresh=True, rng=rng)
    assert np.isfinite(fresh)
    assert weigh(*arguments, fresh=False, rng=rng) == pytest.approx(fresh, abs=1e-4)


def over_the_evidence(groups, beta_prior):
    """The weights of proposals, which are made given the prior count, over the exact evidence."""
    counts, _ = communities(200, [groups], depth=150)
    kernel, state, rng = started(zoo.get("kinds", beta_prior=beta_prior), counts)
    arguments = kernel.cells, kernel.base(state), kernel.rows, 0, np.zeros(200), True, rng
    logs = np.array([weigh(*arguments) for _ in range(2000)])
    return np.exp(logs - evidence(zoo.get("overhypotheses", beta_prior=beta_prior), counts))


@pytest.mark.parametrize("groups", [1, 8])
def test_proposals_estimate_a_kinds_evidence_closely_in_200_categories(groups):
    ratios = over_the_evidence(groups, beta_prior=1)
    assert_mean(ratios, 1)
    assert ratios.std() < 0.6


def test_proposals_are_unbiased_under_the_prior_count_that_a_long_tail_teaches():
    assert_mean(over_the_evidence(8, beta_prior=0.3), 1)
