"""Does the prior fight the data? ArviZ's power-scaling (Kallioinen et al. 2024), prior by prior.

Raising a prior to a power moves a quantity's mean by its covariance with the log prior. A prior
that matters only because the data are few moves it by under one posterior sd for each doubling of
the power, however few they are. One that the data contradict moves it by more.
"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri, softmax

from zoo.checks import labels
from zoo.checks.agreement import mean_ess
from zoo.findings import Concern

NOTED, CONFLICT = 0.05, 0.25
"""Sensitivities: ArviZ's own threshold, and that of a shift of about one and a half sds."""
UNLIKE_ARVIZ = (
    "az.psense_summary differs: it scales all priors at once on their natural scales, and not each "
    "on its unconstrained (log) scale, and it compares values, not ranks."
)
_CANDIDATES, _MIN_DRAWS, _STANDARD_ERRORS = 3, 100, 5
_POWERS = 0.99, 1.01


def _pulls(quantities: xr.Dataset, log_priors: np.ndarray) -> np.ndarray:
    """Return the size of each prior's correlation with each quantity."""

    def standard(values: np.ndarray) -> np.ndarray:
        flat = values.reshape(len(values), -1)
        centred = flat - flat.mean(axis=1, keepdims=True)
        return centred / np.sqrt(np.vecdot(centred, centred))[:, None]

    priors = standard(log_priors)
    found = np.hstack([priors @ standard(some).T for some in labels.in_batches(quantities)])
    return np.where(np.isfinite(found), abs(found), 0)


def _sensitivities(quantities: xr.Dataset, pulls: pd.Series, log_prior: np.ndarray) -> pd.Series:
    """Return them for the few quantities whose ranks the prior moves most, beyond chance."""
    from arviz_stats.base import array_stats

    # Powers so near 1 give even weights, which need none of ArviZ's Pareto smoothing.
    weights, found = [softmax((power - 1) * log_prior) for power in _POWERS], {}
    for at in np.argsort(-pulls.to_numpy())[:_CANDIDATES]:
        draws = labels.draws_of(quantities, at)
        ess = max(mean_ess(draws), mean_ess(log_prior))
        if pulls.iloc[at] * np.sqrt(ess) > _STANDARD_ERRORS:
            normal = ndtri((draws.ravel().argsort().argsort() + 0.5) / draws.size)
            moved = array_stats.power_scale_sense(normal.reshape(draws.shape), *weights, *_POWERS)
            found[pulls.index[at]] = float(moved)
    return pd.Series(found, dtype=float)


def concerns(quantities: xr.Dataset, log_priors: xr.Dataset) -> list[Concern]:
    """Return a concern for each prior that matters and a note on the figures, or an empty one."""
    if quantities.sizes["chain"] * quantities.sizes["draw"] < _MIN_DRAWS:
        return []
    with np.errstate(all="ignore"):
        pulls = _pulls(quantities, labels.flat_draws(log_priors))
    names = labels.names(quantities)
    found = []
    for (name, log_prior), own in zip(log_priors.items(), pulls, strict=True):
        if not 0 < np.ptp(log_prior.values) < np.inf:
            continue
        with np.errstate(all="ignore"):
            moved = _sensitivities(quantities, pd.Series(own, names), log_prior.values)
        if moved.empty or moved.max() < NOTED:
            continue
        figure = f"{moved.idxmax()} (power-scaling sensitivity {moved.max():.2f})"
        if moved.max() >= CONFLICT:
            change = log_prior.attrs["option"] or "the prior"
            message = f"The data pull against the prior of {name}, which holds back {figure}."
            found.append(Concern(f"{message} Change {change}.", True, "prior"))
        else:
            message = f"The data are few enough for the prior of {name} to matter to {figure}."
            found.append(Concern(message, False, "prior"))
    return [*found, Concern(UNLIKE_ARVIZ if found else "", False, "prior")]
