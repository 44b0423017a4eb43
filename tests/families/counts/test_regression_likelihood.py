import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln

from zoo.families.counts import regression
from zoo.numerics.dirichlet import log_multichoose_each


@given(st.floats(-200, 200), st.lists(st.integers(1, 10**5), min_size=1, max_size=40))
def test_the_kernels_sums_at_any_concentration(log_a, counts):
    counts = np.array(counts, float)
    ones = np.ones(len(counts))

    def reference(shift):
        return np.sum(log_multichoose_each(log_a + shift, counts) + gammaln(counts + 1))

    total = regression._log_rising(ones, counts, np.exp(log_a))
    assert total == pytest.approx(reference(0), rel=1e-11, abs=1e-8)
    share_of = np.zeros(len(counts), int)
    [derivative] = regression._log_rising_gradient(ones[:1], share_of, counts, np.exp(log_a))
    assert derivative == pytest.approx((reference(1e-2) - reference(-1e-2)) / 2e-2, rel=1e-3)
