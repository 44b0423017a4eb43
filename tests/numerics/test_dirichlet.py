import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from zoo.numerics import dirichlet


@given(st.floats(-0.999, 1e300) | st.floats(-1e-9, 1e-9))
def test_log_one_plus_is_within_rounding_of_log1p(x):
    assert dirichlet.log_one_plus(x) == pytest.approx(math.log1p(x), rel=1e-15, abs=0)


@given(st.floats(-700, 60), st.integers(0, 30) | st.integers(0, 10**12))
def test_log_multichoose_matches_arbitrary_precision(log_x, n):
    with mpmath.workdps(80):
        x = mpmath.exp(log_x)
        right = float(mpmath.loggamma(x + n) - mpmath.loggamma(x) - mpmath.loggamma(n + 1))
    assert dirichlet.log_multichoose(log_x, float(n)) == pytest.approx(right, rel=1e-12, abs=1e-12)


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
