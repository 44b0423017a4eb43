import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from zoo.families.counts import varying
from zoo.families.counts.nested_quadrature import NestedQuadrature
from zoo.families.counts.stirling import StirlingSum


@settings(max_examples=15)
@given(
    st.integers(2, 3).flatmap(lambda k: arrays(np.int64, (4, k), elements=st.integers(0, 40))),
    st.floats(0.3, 5),
    st.floats(-5, 8),
)
def test_the_two_oracles_agree(counts, prior, log_alpha):
    arguments = sparse.csr_array(counts), np.full(counts.shape[1], prior)
    one, other = StirlingSum(*arguments), NestedQuadrature(*arguments)
    assert one.log_cells(log_alpha) == pytest.approx(other.log_cells(log_alpha), abs=1e-6)
    grid = np.array([log_alpha]), np.ones(1)
    assert one.beta_moments(*grid) == pytest.approx(other.beta_moments(*grid), abs=1e-6)


@pytest.mark.parametrize(("categories", "prior"), [(2, 1.0), (200, 0.1)])
def test_laplaces_method_is_near_the_exact_evidence(categories, prior):
    rng = np.random.default_rng(1)
    counts = sparse.csr_array(rng.multinomial(30, rng.dirichlet([5 / categories] * categories, 12)))
    beta_prior = np.full(categories, prior)
    exact = varying.log_evidence(counts, beta_prior)
    approximate = varying.log_evidence(counts, beta_prior, exact_if_quick=False)
    assert exact.is_exact and not approximate.is_exact
    assert approximate.value == pytest.approx(exact.value, abs=0.1)
