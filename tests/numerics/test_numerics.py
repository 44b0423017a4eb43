import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from zoo.families.counts import concentration
from zoo.numerics import dirichlet
from zoo.numerics.quadrature import integrate


@given(st.floats(-700, 60), st.integers(0, 30) | st.integers(0, 10**12))
def test_log_multichoose_matches_arbitrary_precision(log_x, n):
    with mpmath.workdps(80):
        x = mpmath.exp(log_x)
        right = float(mpmath.loggamma(x + n) - mpmath.loggamma(x) - mpmath.loggamma(n + 1))
    assert dirichlet.log_multichoose(log_x, float(n)) == pytest.approx(right, rel=1e-12, abs=1e-12)


@given(st.floats(-700, 60), st.lists(st.integers(-3, 20) | st.integers(0, 10**12), max_size=30))
def test_terms_that_follow_from_each_other_equal_those_worked_out_alone(log_x, gaps):
    counts, repeats = abs(np.cumsum(gaps, dtype=float)), np.arange(len(gaps)) + 1
    terms = repeats * dirichlet.log_multichoose_each(log_x, counts)
    found = concentration.summed_terms(log_x, counts, repeats)
    assert found == pytest.approx(terms.sum(), abs=1e-12 * (1 + abs(terms).sum()))


@given(
    st.lists(st.lists(st.integers(0, 60), min_size=3, max_size=3), min_size=1), st.floats(0.01, 50)
)
def test_row_probabilities_match_scipy(rows, alpha):
    counts, prior = sparse.csr_array(rows), alpha * np.array([1, 2, 0.5])
    sizes = counts.sum(axis=1)
    right = stats.dirichlet_multinomial.logpmf(rows, prior, sizes)
    assert dirichlet.dirichlet_multinomial_log_pmf(counts, prior) == pytest.approx(right, abs=1e-9)
    orders = [math.factorial(sum(row)) // math.prod(map(math.factorial, row)) for row in rows]
    assert dirichlet.log_multinomial_coefficients(counts) == pytest.approx(
        [math.log(n) for n in orders], abs=1e-9
    )


@given(st.floats(-2, 8), st.floats(-20, 20))
def test_quadrature_finds_a_skewed_peak_of_any_width(log10_shape, shift):
    shape = 10**log10_shape

    def log_density(nodes):
        x = np.minimum(nodes[:, 0] - shift, 600)
        return shape * (x - np.log(shape) + 1) - np.exp(x)

    found = integrate(log_density, np.zeros(1))
    right = math.lgamma(shape) - shape * (math.log(shape) - 1)
    assert found.log_integral == pytest.approx(right, abs=1e-5)
    assert found.weights @ np.exp(found.nodes[:, 0] - shift) == pytest.approx(shape, rel=1e-6)


def test_quadrature_follows_a_narrow_ridge_in_the_plane():
    normal = stats.multivariate_normal([7, -3], [[1e-6, 0.99e-6], [0.99e-6, 1e-6]])
    found = integrate(normal.logpdf, np.zeros(2))
    assert found.log_integral == pytest.approx(0, abs=1e-7)
    assert found.weights @ found.nodes == pytest.approx([7, -3], abs=1e-9)
