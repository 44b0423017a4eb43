"""The table of diagnostics, on awkward and numerous quantities."""

import re

import numpy as np
import pandas as pd
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.checks import convergence, labels, predictive
from zoo.contract import Schedule
from zoo.findings import Departure


def test_many_independent_draws_have_a_known_ess():
    fit = zoo.fit("dirichlet-multinomial", np.arange(150), seed=1, cores=1)
    table, whole = fit.summary(), convergence.table(fit.quantities)
    assert fit.diagnose().converged
    assert list(table["status"]) == ["ok"] * 100 + ["independent"] * 50
    assert (table["ess"][100:] == 4000).all() and table["r_hat"][100:].isna().all()
    assert abs((table["mcse"] / whole["mcse"])[100:].mean() - 1) < 0.05


def test_tiny_quantities_are_judged_as_large_ones_and_broken_ones_never_pass():
    x = np.random.default_rng(1).random((4, 500))
    broken = [np.where(x == x.max(), value, x) for value in (np.nan, np.inf)]
    values = np.array([x, x * 1e-250, 0 * x, *broken, x + np.inf])
    table = convergence.table(xr.Dataset({"x": (("x_dim", "chain", "draw"), values)}))
    assert list(table["status"]) == ["ok", "ok", "constant", "failed", "failed", "failed"]
    judged = table[["mcse", "ess", "ess_tail", "r_hat"]].to_numpy()
    np.testing.assert_allclose(judged[1], judged[0] * [1e-250, 1, 1, 1])


@given(st.floats(1.01, 1.1, exclude_min=True), st.floats(1, 400, exclude_max=True))
def test_a_failing_figure_is_never_rounded_to_its_limit(r_hat, ess):
    row = {"r_hat": r_hat, "ess": ess, "ess_tail": 900, "status": "failed", "reported": True}
    rows = pd.DataFrame([row | {"ess_needed": convergence.MIN_ESS}])
    [concern] = convergence.concerns(rows, Schedule(), advise_longer=True)
    shown = re.search(r"reaches ([\d.]+),.* as few as (\d+),", concern.message)
    assert float(shown[1]) > 1.01 and int(shown[2]) < 400


def test_a_statistic_is_never_rounded_into_its_range():
    described = predictive._described(Departure("cells", 12_346, 12_001, 12_345))
    assert described == "cells (12,350, against 12,000 to 12,340)"


def test_batches_and_single_rows_are_in_the_order_of_the_names():
    values = np.random.default_rng(1).random((2, 9000, 3, 4))
    dims = "chain", "draw", "a", "b"
    quantities = xr.Dataset({"x": (dims, values), "y": (dims[:2], values[..., 0, 0] > 0.5)})
    flat = labels.flat_draws(quantities)
    np.testing.assert_array_equal(np.concatenate(list(labels.in_batches(quantities))), flat)
    np.testing.assert_array_equal([labels.draws_of(quantities, at) for at in range(13)], flat)
