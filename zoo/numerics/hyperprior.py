"""The density of a hyperparameter's prior, for compiled kernels."""

import math

import numpy as np
from numba import njit

from zoo.numerics.dirichlet import log_add
from zoo.priors import CompiledPrior

_MAX_LOG = 300.0


@njit(cache=True)
def log_hyperprior(log_value: float, prior: CompiledPrior) -> float:
    """Return the prior density of the hyperparameter's log."""
    if log_value > _MAX_LOG:
        return -np.inf
    offset = log_value - prior.centre
    value = (
        prior.constant + prior.power * log_value - prior.rate * math.exp(prior.exponent * log_value)
    )
    value -= prior.precision * offset**2 / 2
    return value - log_add(0.0, 2 * offset) if prior.cauchy else value
