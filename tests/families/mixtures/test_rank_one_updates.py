import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.families.mixtures.columns.measurements.collapsed import MeasurementTable, build, update


def log_determinant(values, kappa):
    """Of the posterior scale matrix's factor, by a QR decomposition, which squares nothing."""
    centre = values.mean(axis=0)
    shrunk = np.sqrt(kappa * len(values) / (kappa + len(values))) * centre
    stacked = np.vstack([np.eye(len(centre)), values - centre, shrunk])
    return np.log(abs(np.linalg.qr(stacked, mode="r").diagonal())).sum()


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(2, 30), st.floats(-3, 7))
def test_adding_and_removing_rows_keep_the_determinant(seed, columns, rows, log_spread):
    values = np.random.default_rng(seed).normal(size=(rows, columns)) * 10**log_spread
    values[:, -1] = values[:, 0]  # the hard case, in which only the prior keeps the rank
    missing = np.zeros(values.shape, bool)
    positive = np.array([0.1, columns + 1, *np.ones(columns)])
    table = MeasurementTable(values, missing, missing.sum(axis=1), np.zeros(columns), positive)
    clusters = build(table, np.zeros(rows, int), 1)
    assert clusters.log_determinants[0] == pytest.approx(log_determinant(values, 0.1), abs=1e-6)
    if update(clusters, 0, 0, -1):
        without = log_determinant(values[1:], 0.1)
        assert clusters.log_determinants[0] == pytest.approx(without, abs=1e-6)
    else:
        assert rows <= columns + 1  # only a row that alone spans a direction may force a rebuild
