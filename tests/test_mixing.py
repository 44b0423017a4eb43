"""Our own statistics of convergence and sensitivity are ArviZ's."""

import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from scipy.special import softmax

from zoo.checks import labels
from zoo.checks.diagnostics import diagnose
from zoo.checks.sensitivity import power_scaling


def awkward(chains, draws):
    noise = np.random.default_rng(draws).normal(size=(8, chains, draws))
    series = [lfilter([1], [1, -rho], noise) for rho in (-0.9, 0, 0.5, 0.95, 1)]
    apart = noise + 3 * np.arange(chains)[:, None]
    return np.concatenate([*series, apart, noise.round(), noise > 0, noise > 1.7, noise**9])


@pytest.mark.parametrize(
    ("chains", "draws"), [(4, 500), (1, 117), (3, 41), (2, 19), (2, 10), (5, 7), (2, 4)]
)
def test_the_diagnostics_equal_arviz(chains, draws):
    values = np.array([each for each in awkward(chains, draws) if np.ptp(each)])
    ours = diagnose(xr.Dataset({"x": (("x_dim", "chain", "draw"), values)})).table
    with np.errstate(all="ignore"):
        theirs = {
            "mcse": array_stats.mcse(values),
            "ess": array_stats.ess(values, method="bulk"),
            "ess_tail": array_stats.ess(values, method="tail", prob=(0.05, 0.95)),
            "r_hat": array_stats.rhat(values, method="rank"),
            "lower": np.quantile(values, 0.025, axis=(1, 2)),
            "upper": np.quantile(values, 0.975, axis=(1, 2)),
        }
    for name, expected in theirs.items():
        np.testing.assert_allclose(ours[name], expected, rtol=1e-9, err_msg=name)


def test_tiny_quantities_are_judged_as_large_ones_and_broken_ones_never_pass():
    x = np.random.default_rng(1).random((4, 500))
    broken = [np.where(x == x.max(), value, x) for value in (np.nan, np.inf)]
    values = np.array([x, x * 1e-250, 0 * x, *broken, x + np.inf])
    table = diagnose(xr.Dataset({"x": (("x_dim", "chain", "draw"), values)})).table
    assert list(table["status"]) == ["ok", "ok", "constant", "failed", "failed", "failed"]
    judged = table[["mcse", "ess", "ess_tail", "r_hat"]].to_numpy()
    np.testing.assert_allclose(judged[1], judged[0] * [1e-250, 1, 1, 1])


def test_batches_and_single_rows_are_in_the_order_of_the_names():
    values = np.random.default_rng(1).random((2, 9000, 3, 4))
    dims = "chain", "draw", "a", "b"
    quantities = xr.Dataset({"x": (dims, values), "y": (dims[:2], values[..., 0, 0] > 0.5)})
    flat = labels.flat_draws(quantities)
    np.testing.assert_array_equal(np.concatenate(list(labels.in_batches(quantities))), flat)
    np.testing.assert_array_equal([labels.draws_of(quantities, at) for at in range(13)], flat)


@pytest.mark.parametrize("pull", [0.1, 1, 10])
def test_the_sensitivity_equals_arviz(pull):
    values, noise = np.random.default_rng(1).normal(size=(2, 2000))
    log_prior = noise - pull * np.exp(values)
    weights = [softmax((power - 1) * log_prior)[None] for power in (0.99, 1.01)]
    theirs = array_stats.power_scale_sense(values[None], *weights, 0.99, 1.01)
    assert power_scaling(values, log_prior) == pytest.approx(theirs, rel=1e-6)
