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
_CANDIDATES, _MIN_DRAWS, _STANDARD_ERRORS = 3, 100, 5


def _sensitivities(draws: np.ndarray, names: pd.Index, log_prior: np.ndarray) -> pd.Series:
    """Return them for the few quantities whose ranks the prior moves most, beyond chance."""
    from arviz_stats.base import array_stats

    def standard(values: np.ndarray) -> np.ndarray:
        centred = values - values.mean(axis=-1, keepdims=True)
        return np.nan_to_num(centred / centred.std(axis=-1, keepdims=True))

    flat = standard(log_prior.ravel())
    pulls = np.array([abs(standard(each.ravel()) @ flat) for each in draws]) / len(flat)
    powers = 0.99, 1.01
    # Powers so near 1 give even weights, which need none of ArviZ's Pareto smoothing.
    weights = [softmax((power - 1) * log_prior) for power in powers]
    found = {}
    for at in np.argsort(-pulls)[:_CANDIDATES]:
        ess = max(mean_ess(draws[at]), mean_ess(log_prior))
        if pulls[at] * np.sqrt(ess) > _STANDARD_ERRORS:
            ranks = draws[at].ravel().argsort().argsort().reshape(draws[at].shape)
            normal = ndtri((ranks + 0.5) / ranks.size)
            found[names[at]] = float(array_stats.power_scale_sense(normal, *weights, *powers))
    return pd.Series(found, dtype=float)


def concerns(quantities: xr.Dataset, log_priors: xr.Dataset) -> list[Concern]:
    """Return a concern for each prior that matters, or an empty one if none does."""
    draws, names = labels.flat_draws(quantities), labels.names(quantities)
    if draws[0].size < _MIN_DRAWS:
        return []
    found = []
    for name, log_prior in log_priors.items():
        if not 0 < np.ptp(log_prior.values) < np.inf:
            continue
        with np.errstate(all="ignore"):
            moved = _sensitivities(draws, names, log_prior.values)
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
    return found or [Concern("", False, "prior")]
