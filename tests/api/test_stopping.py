"""Stopping when the draws look good enough must not narrow the intervals."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

from zoo.api.lengthening import MAX_LENGTHENING, lengthening
from zoo.checks import convergence
from zoo.checks.diagnostics import Diagnosis
from zoo.contract import Schedule

RUNS = 150


def sticky_chains(rng, correlation, draws):
    """Stationary AR(1) chains whose marginal is exactly Normal(0, 1)."""
    noise = rng.normal(0, np.sqrt(1 - correlation**2), (4, draws))
    noise[:, 0] = rng.normal(size=4)
    return signal.lfilter([1], [1, -correlation], noise)


def mass_in_the_interval(rng, correlation, draws):
    """Run the stopping rule on a skewed posterior; return the exact mass of its 95% interval."""
    chains = np.exp(sticky_chains(rng, correlation, draws * MAX_LENGTHENING))
    allowed = MAX_LENGTHENING
    while True:
        so_far = xr.Dataset({"x": (("chain", "draw"), chains[:, :draws])})
        table = convergence.table(so_far, needed=convergence.MIN_ESS).assign(reported=True)
        concerns = convergence.concerns(table, Schedule(draws=draws), advise_longer=True)
        times = lengthening(Diagnosis(table, 0, concerns), allowed)
        if times == 1:
            return np.ptp(stats.lognorm(1).cdf(table.loc["x", ["lower", "upper"]].astype(float)))
        draws *= times
        allowed /= times


def covers(correlation, first_draws):
    """Is the mean mass 0.95, within four standard errors and the 1 / ESS that any sample loses?"""
    rng = np.random.default_rng(1)
    masses = [mass_in_the_interval(rng, correlation, first_draws) for _ in range(RUNS)]
    return abs(np.mean(masses) - 0.95) < 4 * stats.sem(masses) + 1 / 400


@pytest.mark.parametrize("correlation", [0.5, 0.95])
def test_intervals_cover_where_a_run_stops(correlation):
    assert covers(correlation, Schedule().first_draws)


def test_a_rule_that_stops_too_soon_is_seen_not_to_cover(monkeypatch):
    monkeypatch.setattr(convergence, "MAX_R_HAT", 1.2)
    monkeypatch.setattr(convergence, "MIN_ESS", 20)
    assert not covers(0.95, Schedule().first_draws)
