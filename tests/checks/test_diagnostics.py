"""The table of diagnostics, on awkward and numerous quantities."""

import numpy as np
import xarray as xr

import zoo
from zoo.checks import labels
from zoo.checks.diagnostics import diagnose


def test_many_independent_draws_have_a_known_ess():
    fit = zoo.fit("dirichlet-multinomial", np.arange(150), seed=1, cores=1)
    table, whole = fit.summary(), diagnose(fit.quantities).table
    assert fit.diagnose().converged
    assert list(table["status"]) == ["ok"] * 100 + ["independent"] * 50
    assert (table["ess"][100:] == 4000).all() and table["r_hat"][100:].isna().all()
    assert abs((table["mcse"] / whole["mcse"])[100:].mean() - 1) < 0.05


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
