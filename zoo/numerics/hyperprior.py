"""The density of a hyperparameter's prior, for compiled kernels."""

import math

import numpy as np
from numba import njit

from zoo.numerics.dirichlet import log_add
from zoo.priors import CompiledPrior

_MAX_LOG = 300.0


@njit(cache=True)
def log_hyperprior(log_value: float, prior: CompiledPrior) -> float:
    """Return the log prior density of the log of a positive hyperparameter.

    Parameters
    ----------
    log_value
        The hyperparameter's log. Above 300 the density is cut off, so that nothing overflows.
    prior
        The coefficients of the density; `CompiledPrior` gives the formula.
    """
    if log_value > _MAX_LOG:
        return -np.inf
    offset = log_value - prior.centre
    density = prior.constant + prior.power * log_value
    density -= prior.rate * math.exp(prior.exponent * log_value)
    density -= prior.precision * offset**2 / 2
    return density - prior.cauchy * log_add(0.0, 2 * offset) if prior.cauchy else density
