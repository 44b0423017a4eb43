"""The default of `beta_prior`, which `overhypotheses` and `kinds` share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from zoo.contract import Hyperparameter
from zoo.data.counts import Counts, per_category
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Exact
from zoo.priors import AnyPrior, Prior

ENOUGH_CATEGORIES = 20
"""So many shares give the prior count to within about a third. With fewer, a flat prior is mild."""
BETA_PRIOR = Prior("lognormal", (-1.0, 2.0))
BETA_PRIOR_STORY = f"{BETA_PRIOR}, or 1 with under {ENOUGH_CATEGORIES} categories"
BETA_PRIOR_HELP = (
    "one number for all categories, or one for each in the order of the output. If it is left "
    f"out, one number is learned from the data, or is 1 with under {ENOUGH_CATEGORIES} categories."
)


def beta_prior(given: float | tuple[float, ...] | None, data: Counts) -> Hyperparameter:
    """Return the record of `beta_prior`, given the option of that name.

    With several features, the one with most categories decides whether it is learned.
    """
    is_learned = given is None and np.diff(data.starts).max() >= ENOUGH_CATEGORIES
    default = BETA_PRIOR if is_learned else per_category(given or 1.0, data, "--beta-prior")
    return Hyperparameter(default, may_vary_by=("category",), in_kernel=True)


def log_beta_prior(prior: AnyPrior, posterior: xr.Dataset) -> dict[str, xr.DataArray]:
    """Return the quantity `log_beta_prior` under the default prior, and otherwise nothing.

    The likelihood levels off as the count grows, so values too rare to be drawn can make up its sd.
    """
    if prior != BETA_PRIOR:
        return {}
    return {"log_beta_prior": xr.ufuncs.log(posterior["beta_prior"])}


def over_beta_prior(exact_at: Callable[[Any], Exact], prior: AnyPrior) -> Exact:
    """Return an oracle's answer under a prior of `beta_prior`, given its answer at any value."""
    as_log = prior == BETA_PRIOR
    return over_hyperparameter(exact_at, "beta_prior", prior, is_costly=True, as_log=as_log)
