import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from zoo.families.marginals import Dirichlets, OnGrids, Outcomes, mixed
from zoo.numerics.quadrature import integrate, integrate_sparingly

LEVELS = np.array([0.025, 0.5, 0.975])


@given(st.floats(0.3, 300), st.booleans())
def test_a_quadrature_gives_its_distribution_function(shape, is_sparing):
    def log_density(log):
        return shape * log - np.exp(np.minimum(log, 300))

    if is_sparing:
        grid = integrate_sparingly(log_density, 0.0)
    else:
        grid = integrate(lambda nodes: log_density(nodes[:, 0]), np.zeros(1))
    points, probabilities = OnGrids([(grid.nodes[:, 0], grid.weights)], as_log=False).steps(LEVELS)
    assert stats.gamma(shape).cdf(points) == pytest.approx(probabilities, abs=1e-4)


@given(st.lists(st.floats(0.001, 1000), min_size=2, max_size=5))
def test_one_dirichlet_matches_scipy(counts):
    counts = np.array(counts)
    # A second block, of one share, which is certain.
    known = Dirichlets(np.ones(1), np.append(counts, 2)[None], np.cumsum([0, len(counts), 1]))
    points, probabilities = known.steps(LEVELS)
    expected = stats.beta(counts, counts.sum() - counts).cdf(points[:, :-1])
    assert probabilities[:, :-1] == pytest.approx(expected, abs=1e-7)
    assert probabilities[:, -1] == pytest.approx(0)
    assert known.covariance(0, 1) == pytest.approx(stats.dirichlet(counts).cov()[0, 1], abs=1e-12)
    assert known.covariance(0, len(counts)) == pytest.approx(0)


def test_a_mixture_matches_simulation():
    counts = np.array([[1.0, 5, 2], [6, 1, 0.3]])
    parts = [Dirichlets(np.ones(1), row[None], np.array([0, 3])) for row in counts]
    known = mixed(parts, np.array([0.25, 0.75]))
    rng = np.random.default_rng(1)
    simulated = np.vstack([rng.dirichlet(counts[0], 25_000), rng.dirichlet(counts[1], 75_000)])
    points, probabilities = known.steps(LEVELS)
    for draws in (simulated, known.draws(100_000, rng)):
        shares = (draws[:, None] <= points).mean(axis=0)
        assert shares == pytest.approx(probabilities, abs=4 * 0.5 / len(draws) ** 0.5)
        assert np.cov(draws.T)[0, 1] == pytest.approx(known.covariance(0, 1), abs=1e-3)


def test_outcomes_that_differ_by_rounding_are_one():
    known = Outcomes(np.array([0.1, 0.4, 0.5]), np.array([[0.3], [0.1 + 0.2], [1.0]]))
    points, probabilities = known.steps(LEVELS)
    assert points == pytest.approx(0.65) and probabilities == pytest.approx(0.5)
