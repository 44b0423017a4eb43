import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.families.counts import concentration
from zoo.numerics import dirichlet


@given(st.floats(-700, 60), st.lists(st.integers(-3, 20) | st.integers(0, 10**12), max_size=30))
def test_terms_that_follow_from_each_other_equal_those_worked_out_alone(log_x, gaps):
    counts, repeats = abs(np.cumsum(gaps, dtype=float)), np.arange(len(gaps)) + 1
    terms = repeats * dirichlet.log_multichoose_each(log_x, counts)
    total = concentration.summed_terms(log_x, counts, repeats)
    assert total == pytest.approx(terms.sum(), abs=1e-12 * (1 + abs(terms).sum()))
