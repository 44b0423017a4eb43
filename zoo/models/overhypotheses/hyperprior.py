"""The prior on alpha, written like `gamma(2, 0.5)`."""

import math
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from zoo.errors import InputError, unknown

_PARAMETERS = {
    "exponential": ("RATE",),
    "gamma": ("SHAPE", "RATE"),
    "lognormal": ("MU", "SIGMA"),
    "half-cauchy": ("SCALE",),
    "textbook": (),
}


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

    def log_density(self, log_alpha: float) -> float:
        """Of log alpha, for the oracle. The kernel has a form of its own."""
        alpha = math.exp(min(log_alpha, 700))
        match self.family, self.parameters:
            case "exponential", (rate,):
                return math.log(rate) + log_alpha - rate * alpha
            case "gamma", (shape, rate):
                return shape * (math.log(rate) + log_alpha) - rate * alpha - math.lgamma(shape)
            case "lognormal", (mu, sigma):
                return -(((log_alpha - mu) / sigma) ** 2 + math.log(math.tau * sigma**2)) / 2
            case "half-cauchy", (scale,):
                offset = log_alpha - math.log(scale)
                return math.log(2 / math.pi) - float(np.logaddexp(offset, -offset))
        return -log_alpha / 2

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
