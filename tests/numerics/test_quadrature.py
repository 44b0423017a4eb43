import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from zoo.numerics.quadrature import integrate, integrate_sparingly


@given(st.floats(-2, 8), st.floats(-20, 20))
def test_quadrature_finds_a_skewed_peak_of_any_width(log10_shape, shift):
    shape = 10**log10_shape

    def log_density(nodes):
        x = np.minimum(nodes[:, 0] - shift, 600)
        return shape * (x - np.log(shape) + 1) - np.exp(x)

    grid = integrate(log_density, np.zeros(1))
    right = math.lgamma(shape) - shape * (math.log(shape) - 1)
    assert grid.log_integral == pytest.approx(right, abs=1e-5)
    assert grid.weights @ np.exp(grid.nodes[:, 0] - shift) == pytest.approx(shape, rel=1e-6)


@given(st.floats(-0.3, 6), st.floats(-10, 10))
@example(4.875, 0.0)
def test_the_sparing_quadrature_is_accurate_in_few_evaluations(log10_shape, shift):
    shape = 10**log10_shape
    asked = []

    def log_density(node):
        asked.append(node)
        x = min(node - shift, 600)
        return shape * (x - math.log(shape) + 1) - math.exp(x)

    grid = integrate_sparingly(log_density, 0.0)
    right = math.lgamma(shape) - shape * (math.log(shape) - 1)
    assert grid.log_integral == pytest.approx(right, abs=1e-6)
    assert grid.weights @ np.exp(grid.nodes[:, 0] - shift) == pytest.approx(shape, rel=1e-6)
    assert shape < 30 or len(asked) < 143  # the fewest that `integrate` takes


def test_quadrature_follows_a_narrow_ridge_in_the_plane():
    normal = stats.multivariate_normal([7, -3], [[1e-6, 0.99e-6], [0.99e-6, 1e-6]])
    grid = integrate(normal.logpdf, np.zeros(2))
    assert grid.log_integral == pytest.approx(0, abs=1e-7)
    assert grid.weights @ grid.nodes == pytest.approx([7, -3], abs=1e-9)
