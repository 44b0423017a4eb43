import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo.families.networks import network
from zoo.families.networks.examples import Examples
from zoo.families.networks.likelihood import Network, log_likelihood


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(0, 5), st.integers(2, 5), st.floats(-6, 6))
def test_the_compiled_likelihood_is_accurate_at_any_scale(rows, hidden, classes, exponent):
    rng = np.random.default_rng(rows)
    examples = Examples(rng.normal(size=(rows, 2)), rng.integers(classes, size=rows), classes)
    weights = rng.normal(0, 10**exponent, network.weight_count(examples, hidden))
    right = network.of_own_class(examples, network.log_probabilities(examples, hidden, weights))
    compiled = log_likelihood(Network.of(examples, hidden).precise, hidden, weights, None)
    assert compiled == pytest.approx(right.sum(), rel=1e-10, abs=1e-10)
