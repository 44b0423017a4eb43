"""Does the prior fight the data? ArviZ's power-scaling (Kallioinen et al. 2024), prior by prior.

Raising a prior to a power moves a quantity's mean by its covariance with the log prior. A prior
that matters only because the data are few moves it by under one posterior sd for each doubling of
the power, however few they are. One that the data contradict moves it by more.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri, softmax

from zoo.checks import labels
from zoo.checks.convergence import mean_ess
from zoo.contract import Summary
from zoo.findings import Concern
from zoo.options import flag
from zoo.priors import Prior

NOTED = 0.05
"""The sensitivity from which a prior is said to matter: ArviZ's own threshold."""
CONFLICT = 0.25
"""The sensitivity from which it fights the data: that of a shift of about one and a half sds."""
UNLIKE_ARVIZ = (
    "az.psense_summary differs: it scales all priors at once on their natural scales, and not each "
    "on its unconstrained (log) scale, and it compares values, not ranks."
)
_CANDIDATES = 3
_MIN_DRAWS = 100
_STANDARD_ERRORS = 5
_POWERS = 0.99, 1.01


def concerns(
    quantities: xr.Dataset, log_priors: xr.Dataset, summary: Summary[Any, Any]
) -> list[Concern]:
    """Return a concern for each prior that matters, and one more to say that priors were judged.

    Parameters
    ----------
    quantities
        Draws of what is reported, which may be fewer than those of the priors.
    log_priors
        Each top-level prior's log density by chain and draw, with the attribute `option`.
    summary
        The fit's, from which a better prior is suggested.
    """
    log_priors = log_priors.sel(draw=quantities["draw"])
    if quantities.sizes["chain"] * quantities.sizes["draw"] < _MIN_DRAWS:
        return []
    with np.errstate(all="ignore"):
        correlations = _correlations(quantities, labels.flat_draws(log_priors))
    names = labels.names(quantities)
    raised = []
    for (name, log_prior), with_prior in zip(log_priors.items(), correlations, strict=True):
        if not 0 < np.ptp(log_prior.values) < np.inf:
            continue
        with np.errstate(all="ignore"):
            moved = _sensitivities(quantities, pd.Series(with_prior, names), log_prior.values)
        if not moved.empty and moved.max() >= NOTED:
            raised.append(_concern(str(name), log_prior.attrs["option"], moved, summary))
    return [*raised, Concern(UNLIKE_ARVIZ if raised else "", fails=False, question="prior")]


def _concern(
    prior: str, option: str, sensitivities: pd.Series, summary: Summary[Any, Any]
) -> Concern:
    moved = f"{sensitivities.idxmax()} (power-scaling sensitivity {sensitivities.max():.2f})"
    if sensitivities.max() < CONFLICT:
        message = f"The data are few enough for the prior of {prior} to matter to {moved}."
        return Concern(message, fails=False, question="prior")
    message = (
        f"The data pull against the prior of {prior}, so the estimate of {moved} is a compromise "
        f"between them. {_remedy(prior, option, summary)}"
    )
    return Concern(message, fails=True, question="prior")


def _remedy(variable: str, option: str, summary: Summary[Any, Any]) -> str:
    """Return advice: a wide prior around where the data pull, or to learn what was fixed."""
    records = summary.model.hyperparameters(summary.data)
    priors = summary.model.priors(summary.data)
    if prior := priors.learned.get(variable):
        median = float(summary.idata["posterior"][variable].median())
        wide = _wide_prior(records[variable].support, median)
        advice = f'Give --hyperprior "{variable}={wide}", in place of any other flag for it.'
        if not prior.is_proper:
            return advice
        expected = np.median(prior.at_normal_scores(np.zeros(1)))
        direction = "larger" if median > expected else "smaller"
        return f"They call for a {direction} value than {prior} expects. {advice}"
    for name in priors.fixed:
        if flag(name) in option.split():
            wide = _wide_prior(records[name].support, float(np.median(priors.fixed[name])))
            return f'Let the data choose: give --hyperprior "{name}={wide}", and no {flag(name)}.'
    return "Give the model a wider prior."


def _wide_prior(support: str, centre: float) -> Prior:
    if support == "probability":
        return Prior("beta", (1, 1))
    if support == "real":
        return Prior("normal", (float(f"{centre:.2g}"), float(f"{10 * abs(centre) or 10:.1g}")))
    return Prior("lognormal", (int(np.clip(np.round(np.log(centre)), -50, 50)), 4))


def _correlations(quantities: xr.Dataset, log_priors: np.ndarray) -> np.ndarray:
    """Return the size of each log prior's correlation with each quantity."""

    def unit_vectors(values: np.ndarray) -> np.ndarray:
        flat = values.reshape(len(values), -1)
        centred = flat - flat.mean(axis=1, keepdims=True)
        return centred / np.sqrt(np.vecdot(centred, centred))[:, None]

    priors = unit_vectors(log_priors)
    parts = [priors @ unit_vectors(batch).T for batch in labels.in_batches(quantities)]
    correlations = np.hstack(parts)
    return np.where(np.isfinite(correlations), abs(correlations), 0)


def _sensitivities(
    quantities: xr.Dataset, correlations: pd.Series, log_prior: np.ndarray
) -> pd.Series:
    """Return them for the few quantities whose ranks the prior moves most, beyond chance."""
    from arviz_stats.base import array_stats

    # Powers so near 1 give even weights, which need none of ArviZ's Pareto smoothing.
    weights = [softmax((power - 1) * log_prior) for power in _POWERS]
    sensitivities = {}
    for index in np.argsort(-correlations.to_numpy())[:_CANDIDATES]:
        draws = labels.draws_of(quantities, index)
        ess = max(mean_ess(draws), mean_ess(log_prior))
        if correlations.iloc[index] * np.sqrt(ess) > _STANDARD_ERRORS:
            ranks = draws.ravel().argsort().argsort()
            normal_scores = ndtri((ranks + 0.5) / draws.size).reshape(draws.shape)
            sensitivity = array_stats.power_scale_sense(normal_scores, *weights, *_POWERS)
            sensitivities[correlations.index[index]] = float(sensitivity)
    return pd.Series(sensitivities, dtype=float)
