"""The priors under which a compiled kernel can update a hyperparameter by itself."""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from zoo.numerics.dirichlet import log_add
from zoo.priors import Prior

FAMILIES = ("exponential", "gamma", "lognormal", "half-cauchy", "textbook")
_MAX_LOG = 300.0


class CompiledPrior(NamedTuple):
    """Coefficients that express each family's density of the log value in one formula."""

    constant: float = 0.0
    power: float = 0.0
    rate: float = 0.0
    centre: float = 0.0
    precision: float = 0.0
    cauchy: float = 0.0
    is_learned: bool = True

    @classmethod
    def of(cls, prior: Prior | np.ndarray) -> Self:
        """A value in the prior's place gives one whose `is_learned` is false."""
        if not isinstance(prior, Prior):
            return cls(is_learned=False)
        match prior.family, prior.parameters:
            case "exponential", (rate,):
                return cls(math.log(rate), power=1.0, rate=rate)
            case "gamma", (shape, rate):
                return cls(shape * math.log(rate) - math.lgamma(shape), power=shape, rate=rate)
            case "lognormal", (mu, sigma):
                return cls(-math.log(sigma * math.tau**0.5), centre=mu, precision=sigma**-2)
            case "half-cauchy", (scale,):
                constant = math.log(2 / math.pi / scale)
                return cls(constant, power=1.0, centre=math.log(scale), cauchy=1.0)
        assert prior.family == "textbook", f"{prior} is left to NUTS"
        return cls(power=-0.5)


@njit(cache=True)
def log_hyperprior(log_value: float, prior: CompiledPrior) -> float:
    """Return the prior density of the hyperparameter's log."""
    if log_value > _MAX_LOG:
        return -np.inf
    offset = log_value - prior.centre
    value = prior.constant + prior.power * log_value - prior.rate * math.exp(log_value)
    value -= prior.precision * offset**2 / 2
    return value - log_add(0.0, 2 * offset) if prior.cauchy else value
