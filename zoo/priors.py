"""Priors of hyperparameters, written like `gamma(2, 0.5)`.

`FAMILIES` is the one place that knows the families. To add one, add an entry there: the flag
`--hyperprior`, the graph, the oracles and the kernels all read it.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from zoo.errors import InputError, unknown

type Support = Literal["positive", "real", "probability"]


class CompiledPrior(NamedTuple):
    """A prior of a positive number, as coefficients that compiled code can take.

    With x the log of the number and d = x - centre, the log density of x is::

        constant + power x - rate exp(exponent x) - precision d^2 / 2 - cauchy log(1 + exp(2 d))

    `zoo.numerics.hyperprior.log_hyperprior` evaluates it. `is_learned` is false for a fixed value.
    """

    constant: float = 0.0
    power: float = 0.0
    rate: float = 0.0
    centre: float = 0.0
    precision: float = 0.0
    cauchy: float = 0.0
    is_learned: bool = True
    exponent: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Family:
    """All that is known of one family of priors.

    The density is given once for oracles and once for kernels, on purpose: they share no formula,
    so a mistake in one cannot agree with itself. A test holds both to PyMC's.

    Attributes
    ----------
    parameters
        Their names, in the order in which users write them. Each function below takes them last.
    support
        The kind of number that it is a prior of.
    pymc
        Given the module `pymc`, returns the distribution's class.
    scipy
        Given the module `scipy.stats`, returns the frozen distribution. None if it is improper.
    log_density
        For oracles, of a positive number: given its log, returns the log density of that log.
    compiled
        For kernels, of a positive number: returns the same density as a `CompiledPrior`.
    in_kernels
        Whether kernels update a hyperparameter under it. If not, NUTS does, between their sweeps.
    has_moments
        Whether draws can estimate a mean and an sd.
    """

    parameters: tuple[str, ...]
    support: Support = "positive"
    pymc: Callable[[Any], Any]
    scipy: Callable[..., Any] | None
    log_density: Callable[..., Any] | None = None
    compiled: Callable[..., CompiledPrior] | None = None
    in_kernels: bool = False
    has_moments: Callable[..., bool] = lambda *parameters: True


def _exp(log_value: Any) -> Any:
    """Return the value, kept where neither it nor its square overflows."""
    return np.exp(np.clip(log_value, -700, 340))


def _log_gamma_density(log_value: Any, shape: float, rate: float) -> Any:
    return shape * (math.log(rate) + log_value) - rate * _exp(log_value) - math.lgamma(shape)


def _compiled_gamma(shape: float, rate: float, exponent: float = 1.0) -> CompiledPrior:
    """Return the prior under which the number, raised to `exponent`, is gamma."""
    constant = shape * math.log(rate) - math.lgamma(shape) + math.log(abs(exponent))
    return CompiledPrior(constant, power=shape * exponent, rate=rate, exponent=exponent)


def _power_law(pm: Any) -> Callable[..., Any]:
    """Return the textbook's prior (a + b)^(-5/2), with the Jacobian of (a, b) in alpha and beta."""

    def refuse_to_draw(*_: Any, **__: Any) -> np.ndarray:
        raise InputError("The textbook hyperprior is improper, so nothing can be drawn from it.")

    return lambda name, dims: pm.CustomDist(
        name,
        -1.5,
        logp=lambda value, power: power * pm.math.log(value),
        random=refuse_to_draw,
        support_point=lambda variable, *_: pm.math.ones(variable.shape),
        signature="()->()",
        class_name="ZooPowerLaw",
        default_transform=pm.distributions.transforms.log,
        dims=dims,
    )


FAMILIES = {
    "exponential": Family(
        parameters=("RATE",),
        pymc=lambda pm: pm.Exponential,
        scipy=lambda stats, rate: stats.expon(scale=1 / rate),
        log_density=lambda x, rate: _log_gamma_density(x, 1, rate),
        compiled=lambda rate: _compiled_gamma(1.0, rate),
        in_kernels=True,
    ),
    "gamma": Family(
        parameters=("SHAPE", "RATE"),
        pymc=lambda pm: pm.Gamma,
        scipy=lambda stats, shape, rate: stats.gamma(shape, scale=1 / rate),
        log_density=_log_gamma_density,
        compiled=_compiled_gamma,
        in_kernels=True,
    ),
    "lognormal": Family(
        parameters=("MU", "SIGMA"),
        pymc=lambda pm: pm.LogNormal,
        scipy=lambda stats, mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
        log_density=lambda x, mu, sigma: (
            -(((x - mu) / sigma) ** 2 + math.log(math.tau * sigma**2)) / 2
        ),
        compiled=lambda mu, sigma: CompiledPrior(
            -math.log(sigma * math.tau**0.5), centre=mu, precision=sigma**-2
        ),
        in_kernels=True,
    ),
    "half-cauchy": Family(
        parameters=("SCALE",),
        pymc=lambda pm: pm.HalfCauchy,
        scipy=lambda stats, scale: stats.halfcauchy(scale=scale),
        log_density=lambda x, scale: (
            math.log(2 / math.pi) - np.logaddexp(x - math.log(scale), math.log(scale) - x)
        ),
        compiled=lambda scale: CompiledPrior(
            math.log(2 / math.pi / scale), power=1.0, centre=math.log(scale), cauchy=1.0
        ),
        in_kernels=True,
        has_moments=lambda scale: False,
    ),
    "half-normal": Family(
        parameters=("SCALE",),
        pymc=lambda pm: pm.HalfNormal,
        scipy=lambda stats, scale: stats.halfnorm(scale=scale),
        log_density=lambda x, scale: (
            x + (math.log(2 / math.pi / scale**2) - np.minimum(_exp(x) / scale, 1e150) ** 2) / 2
        ),
        compiled=lambda scale: _compiled_gamma(0.5, 0.5 / scale**2, exponent=2.0),
    ),
    "inverse-gamma": Family(
        parameters=("SHAPE", "SCALE"),
        pymc=lambda pm: pm.InverseGamma,
        scipy=lambda stats, shape, scale: stats.invgamma(shape, scale=scale),
        log_density=lambda x, shape, scale: _log_gamma_density(-x, shape, scale),
        compiled=lambda shape, scale: _compiled_gamma(shape, scale, exponent=-1.0),
        has_moments=lambda shape, scale: shape > 4,
    ),
    "normal": Family(
        parameters=("MEAN", "SD"),
        support="real",
        pymc=lambda pm: pm.Normal,
        scipy=lambda stats, mean, sd: stats.norm(mean, sd),
        in_kernels=True,
    ),
    "beta": Family(
        parameters=("A", "B"),
        support="probability",
        pymc=lambda pm: pm.Beta,
        scipy=lambda stats, a, b: stats.beta(a, b),
        in_kernels=True,
    ),
    "textbook": Family(
        parameters=(),
        pymc=_power_law,
        scipy=None,
        log_density=lambda x: -x / 2,
        compiled=lambda: CompiledPrior(power=-0.5),
        in_kernels=True,
        has_moments=lambda: False,
    ),
}
_USUAL_RANGE = (1e-12, 1e12)
_RANGES = {"MU": (-50, 50), "SIGMA": (1e-6, 8), "MEAN": (-1e12, 1e12)}
"""What a user may give for a parameter of that name, where it is not the usual range."""


@dataclass(frozen=True)
class Prior:
    """The prior of a hyperparameter that is learned. A vector's elements are independent under it.

    Attributes
    ----------
    family
        A key of `FAMILIES`.
    parameters
        Numbers. In a model's own default, a tuple in a number's place has one for each element.
    lower
        If positive, the prior is truncated to values above this. `log_density` and `compiled`
        ignore it.
    """

    family: str
    parameters: tuple[Any, ...]
    lower: float | tuple[float, ...] = 0.0

    is_learned: ClassVar[Literal[True]] = True

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a prior as users write it, such as `lognormal(2, 4)`."""
        written, *numbers = re.split(r"[\s(),:]+", text.strip(" )").lower())
        spellings = {name.replace("-", ""): name for name in FAMILIES}
        family = spellings.get(re.sub("[-_]", "", written))
        if family is None:
            raise unknown("hyperprior", written, FAMILIES)
        names = FAMILIES[family].parameters
        try:
            values = dict(zip(names, map(float, filter(None, numbers)), strict=True))
        except ValueError:
            raise InputError(f"Write this hyperprior as {family}({', '.join(names)}).") from None
        for name, value in values.items():
            low, high = _RANGES.get(name, _USUAL_RANGE)
            if not low <= value <= high:
                raise InputError(f"The {name} of the hyperprior must be from {low:g} to {high:g}.")
        return cls(family, tuple(values.values()))

    def __str__(self) -> str:
        shown = ("each its own" if np.ndim(value) else f"{value:g}" for value in self.parameters)
        return f"{self.family}({', '.join(shown)})"

    @property
    def support(self) -> Support:
        """The kind of number that this is a prior of."""
        return FAMILIES[self.family].support

    @property
    def in_kernels(self) -> bool:
        """Whether kernels can update a hyperparameter under this prior."""
        return FAMILIES[self.family].in_kernels

    @property
    def is_proper(self) -> bool:
        """Whether the density integrates to 1."""
        return FAMILIES[self.family].scipy is not None

    @property
    def has_moments(self) -> bool:
        """Whether draws can estimate a mean and an sd; if not, the log is what is reported.

        The likelihood of a concentration levels off as it grows, so its posterior keeps this tail.
        """
        return FAMILIES[self.family].has_moments(*self.parameters)

    @property
    def compiled(self) -> CompiledPrior:
        """This prior of a positive number, as kernels take it."""
        if (coefficients := FAMILIES[self.family].compiled) is None:
            raise InputError(f"The prior {self} cannot be used here. Choose another family.")
        return coefficients(*map(float, self.parameters))

    def element(self, index: int) -> Self:
        """Return the prior of one element of a vector."""

        def chosen(value: Any) -> Any:
            return value[index] if np.ndim(value) else value

        return type(self)(self.family, tuple(map(chosen, self.parameters)), chosen(self.lower))

    def variable(self, name: str, dims: tuple[str, ...] = ()) -> Any:
        """Add a variable with this prior to the open `pm.Model`, and return it."""
        import pymc as pm

        distribution = FAMILIES[self.family].pymc(pm)
        if not np.any(self.lower):
            return distribution(name, *self.parameters, dims=dims or None)
        whole = distribution.dist(*self.parameters)
        return pm.Truncated(name, whole, np.asarray(self.lower), dims=dims or None)

    def log_density(self, log_value: Any) -> Any:
        """Return the log density of a positive hyperparameter's log, for oracles."""
        if (log_density := FAMILIES[self.family].log_density) is None:
            raise InputError(f"This hyperparameter is positive, so its prior cannot be {self}.")
        return log_density(log_value, *self.parameters)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Return independent draws, for oracles and estimates of evidence."""
        if np.any(self.lower):
            return self.at_normal_scores(rng.standard_normal(shape))
        return self._frozen().rvs(shape, random_state=rng)

    def at_normal_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the values whose quantiles in this prior are those of `scores` in Normal(0, 1)."""
        distribution = self._frozen()
        scores = scores.clip(-30, 30)
        lowest = self.lower if self.support == "positive" else -np.inf
        cut_off = distribution.cdf(lowest)
        remaining = distribution.sf(lowest)
        # Each tail is reached from its own end, where its probabilities are not rounded to 1.
        values = np.where(
            scores < 0,
            distribution.ppf(cut_off + remaining * ndtr(scores)),
            distribution.isf(remaining * ndtr(-scores)),
        )
        return values.clip(1e-300, 1e100) if self.support == "positive" else values

    def _frozen(self) -> Any:
        from scipy import stats

        if (frozen := FAMILIES[self.family].scipy) is None:
            raise InputError(f"The prior {self} is improper, so nothing can be drawn from it.")
        return frozen(stats, *map(np.asarray, self.parameters))


class Fixed:
    """A hyperparameter that is not learned: a prior with all its mass on `value`.

    It answers what a `Prior` does wherever that makes sense, so most code need not ask which it
    has. To a kernel, a hyperparameter that NUTS moves between sweeps is fixed too.
    """

    is_learned: ClassVar[Literal[False]] = False
    is_proper: ClassVar = True
    has_moments: ClassVar = True
    compiled: ClassVar = CompiledPrior(is_learned=False)

    def __init__(self, value: Any):
        self.value = np.asarray(value, float)

    def __repr__(self) -> str:
        return f"Fixed({self.value})"

    def element(self, index: int) -> "Fixed":
        """Return one element of a vector."""
        return Fixed(self.value[index]) if self.value.ndim else self

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Return the value, in that shape. It uses no random numbers."""
        return np.broadcast_to(self.value, shape)


type AnyPrior = Prior | Fixed


class Priors(dict[str, AnyPrior]):
    """Each of a model's hyperparameters by name: its `Prior` if it is learned, or else `Fixed`."""

    @property
    def learned(self) -> dict[str, Prior]:
        """The priors of those that are learned."""
        return {name: prior for name, prior in self.items() if prior.is_learned}

    @property
    def fixed(self) -> dict[str, np.ndarray]:
        """The values of the others."""
        return {name: prior.value for name, prior in self.items() if not prior.is_learned}


WIDE_CONCENTRATION = Prior("lognormal", (2.0, 4.0))
"""The default prior on how alike groups of counts are."""


def named_prior(text: str) -> tuple[str, Prior]:
    """Read one `--hyperprior`, which is `NAME=PRIOR`, or a prior alone for alpha."""
    name, _, prior = text.replace("~", "=").rpartition("=")
    return name.strip(" -").lower().replace("-", "_") or "alpha", Prior.parse(prior)
