import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from zoo.families.counts import shuffling


def test_residuals_are_the_gradient_of_the_likelihood():
    counts = np.array([7, 0, 2])
    logs = np.array([0.3, -1, 0.5])

    def density(logs):
        return stats.dirichlet_multinomial.logpmf(counts, 4 * softmax(logs), counts.sum())

    slopes = [(density(logs + step) - density(logs - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    [residuals] = shuffling.residuals(counts[None], 4 * softmax(logs)[None])
    assert residuals == pytest.approx(slopes, abs=1e-6)


def test_shuffles_of_whole_groups_are_not_fooled_by_their_rows(monkeypatch):
    monkeypatch.setattr(shuffling, "_SHUFFLES", shuffling._FEWEST_SHUFFLES)
    rng = np.random.default_rng(1)
    subject = np.arange(80) // 5
    x = (subject % 2 - 0.5)[:, None]
    tables = [rng.normal(size=(16, 4))[subject] + rng.normal(size=(80, 4)) for _ in range(40)]

    def p_values(codes):
        return [shuffling.shuffled_share(table, x, np.array([True]), codes) for table in tables]

    assert stats.kstest(p_values(subject), "uniform").pvalue > 0.01
    assert stats.kstest(p_values(np.arange(80)), "uniform").pvalue < 1e-6
