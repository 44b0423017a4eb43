"""The prior on alpha, written like `gamma(2, 0.5)`."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit

from zoo.errors import InputError, unknown
from zoo.numerics.dirichlet import log_add

_PARAMETERS = {
    "exponential": ("RATE",),
    "gamma": ("SHAPE", "RATE"),
    "lognormal": ("MU", "SIGMA"),
    "half-cauchy": ("SCALE",),
    "textbook": (),
}
_MAX_LOG_ALPHA = 300.0


class Terms(NamedTuple):
    """Coefficients that express every family's log density of log alpha in one formula."""

    constant: float = 0.0
    power: float = 0.0
    rate: float = 0.0
    centre: float = 0.0
    precision: float = 0.0
    cauchy: float = 0.0


@njit(cache=True)
def log_density(log_alpha: float, terms: Terms) -> float:
    """The prior density of log alpha."""
    if log_alpha > _MAX_LOG_ALPHA:
        return -np.inf
    offset = log_alpha - terms.centre
    value = terms.constant + terms.power * log_alpha - terms.rate * math.exp(log_alpha)
    value -= terms.precision * offset**2 / 2
    return value - log_add(0.0, 2 * offset) if terms.cauchy else value


@dataclass(frozen=True)
class Hyperprior:
    family: str
    parameters: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        family, *numbers = re.split(r"[\s(),:]+", text.strip(" )").lower())
        if family not in _PARAMETERS:
            raise unknown("hyperprior", family, _PARAMETERS)
        names = _PARAMETERS[family]
        try:
            values = dict(zip(names, map(float, filter(None, numbers)), strict=True))
        except ValueError:
            raise InputError(f"Write this hyperprior as {family}({', '.join(names)}).") from None
        for name, value in values.items():
            low, high = {"MU": (-50, 50), "SIGMA": (1e-6, 8)}.get(name, (1e-12, 1e12))
            if not low <= value <= high:
                raise InputError(f"The {name} of the hyperprior must be from {low:g} to {high:g}.")
        return cls(family, tuple(values.values()))

    @property
    def is_proper(self) -> bool:
        return self.family != "textbook"

    @property
    def has_moments(self) -> bool:
        """The likelihood levels off as alpha grows, so the posterior keeps the prior's tail."""
        return self.family not in ("textbook", "half-cauchy")

    @property
    def terms(self) -> Terms:
        match self.family, self.parameters:
            case "exponential", (rate,):
                return Terms(math.log(rate), power=1.0, rate=rate)
            case "gamma", (shape, rate):
                return Terms(shape * math.log(rate) - math.lgamma(shape), power=shape, rate=rate)
            case "lognormal", (mu, sigma):
                return Terms(-math.log(sigma * math.tau**0.5), centre=mu, precision=sigma**-2)
            case "half-cauchy", (scale,):
                constant = math.log(2 / math.pi / scale)
                return Terms(constant, power=1.0, centre=math.log(scale), cauchy=1.0)
        return Terms(power=-0.5)

    def declare(self, name: str, dims: str | None) -> Any:
        import pymc as pm

        match self.family, self.parameters:
            case "exponential", (rate,):
                return pm.Exponential(name, rate, dims=dims)
            case "gamma", (shape, rate):
                return pm.Gamma(name, shape, rate, dims=dims)
            case "lognormal", (mu, sigma):
                return pm.LogNormal(name, mu, sigma, dims=dims)
            case "half-cauchy", (scale,):
                return pm.HalfCauchy(name, scale, dims=dims)
        # (a + b)^(-5/2), times the Jacobian of (a, b) = (alpha * beta, alpha * (1 - beta)).
        alpha = pm.HalfFlat(name, dims=dims)
        pm.Potential("hyperprior", -1.5 * pm.math.log(alpha).sum())
        return alpha

    def draw(self, rng: np.random.Generator) -> float:
        match self.family, self.parameters:
            case "exponential", (rate,):
                return rng.exponential(1 / rate)
            case "gamma", (shape, rate):
                return rng.gamma(shape, 1 / rate)
            case "lognormal", (mu, sigma):
                return rng.lognormal(mu, sigma)
            case "half-cauchy", (scale,):
                return abs(scale * rng.standard_cauchy())
        raise InputError("The textbook hyperprior is improper, so nothing can be drawn from it.")
