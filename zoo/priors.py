"""Priors of hyperparameters, written like `gamma(2, 0.5)`."""

import math
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from zoo.errors import InputError, unknown

FAMILIES = {
    "exponential": ("RATE",),
    "gamma": ("SHAPE", "RATE"),
    "lognormal": ("MU", "SIGMA"),
    "half-cauchy": ("SCALE",),
    "half-normal": ("SCALE",),
    "inverse-gamma": ("SHAPE", "SCALE"),
    "normal": ("MEAN", "SD"),
    "beta": ("A", "B"),
    "textbook": (),
}
_RANGES = {"MU": (-50, 50), "SIGMA": (1e-6, 8), "MEAN": (-1e12, 1e12)}

type Priors = dict[str, Prior | np.ndarray]
"""Each hyperparameter's prior if it is learned, or else its value."""


@dataclass(frozen=True)
class Prior:
    """A family and its parameters. The elements of a vector are independent under it."""

    family: str
    parameters: tuple[Any, ...]
    """Numbers. In a model's own default, a tuple in a number's place has one for each element."""
    lower: float | tuple[float, ...] = 0.0
    """If positive, the prior is truncated to values above this. `log_density` ignores it."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a prior as users write it, such as `lognormal(2, 4)`."""
        written, *numbers = re.split(r"[\s(),:]+", text.strip(" )").lower())
        family = {f.replace("-", ""): f for f in FAMILIES}.get(re.sub("[-_]", "", written))
        if family is None:
            raise unknown("hyperprior", written, FAMILIES)
        names = FAMILIES[family]
        try:
            values = dict(zip(names, map(float, filter(None, numbers)), strict=True))
        except ValueError:
            raise InputError(f"Write this hyperprior as {family}({', '.join(names)}).") from None
        for name, value in values.items():
            low, high = _RANGES.get(name, (1e-12, 1e12))
            if not low <= value <= high:
                raise InputError(f"The {name} of the hyperprior must be from {low:g} to {high:g}.")
        return cls(family, tuple(values.values()))

    def __str__(self) -> str:
        shown = ("each its own" if np.ndim(x) else f"{x:g}" for x in self.parameters)
        return f"{self.family}({', '.join(shown)})"

    def element(self, at: int) -> Self:
        """Return the prior of one element of a vector."""
        both: tuple[Any, ...] = (*self.parameters, self.lower)
        *parameters, lower = (x[at] if np.ndim(x) else x for x in both)
        return type(self)(self.family, tuple(parameters), lower)

    @property
    def is_proper(self) -> bool:
        return self.family != "textbook"

    @property
    def has_moments(self) -> bool:
        """Whether draws can estimate a mean and an sd; if not, the log is what is reported.

        The likelihood of a concentration levels off as it grows, so its posterior keeps this tail.
        """
        if self.family == "inverse-gamma":
            return self.parameters[0] > 4
        return self.family not in ("textbook", "half-cauchy")

    def log_density(self, log_value: Any) -> Any:
        """Return the density of the hyperparameter's log, for oracles. Kernels have their own."""
        value = np.exp(np.clip(log_value, -700, 340))
        match self.family, self.parameters:
            case "exponential", (rate,):
                return math.log(rate) + log_value - rate * value
            case "gamma", (shape, rate):
                return shape * (math.log(rate) + log_value) - rate * value - math.lgamma(shape)
            case "lognormal", (mu, sigma):
                return -(((log_value - mu) / sigma) ** 2 + math.log(math.tau * sigma**2)) / 2
            case "half-cauchy", (scale,):
                offset = log_value - math.log(scale)
                return math.log(2 / math.pi) - np.logaddexp(offset, -offset)
            case "half-normal", (scale,):
                squared = np.minimum(value / scale, 1e150) ** 2
                return log_value + math.log(2 / math.pi / scale**2) / 2 - squared / 2
            case "inverse-gamma", (shape, scale):
                return Prior("gamma", (shape, scale)).log_density(-log_value)
            case "textbook", ():
                return -log_value / 2
        raise InputError(f"This hyperparameter is positive, so its prior cannot be {self}.")


WIDE_CONCENTRATION = Prior("lognormal", (2.0, 4.0))
"""The default prior on how alike groups of counts are."""


def named_prior(text: str) -> tuple[str, Prior]:
    """Read one `--hyperprior`, which is `NAME=PRIOR`, or a prior alone for alpha."""
    name, _, prior = text.replace("~", "=").rpartition("=")
    return name.strip(" -").lower().replace("-", "_") or "alpha", Prior.parse(prior)
