"""One bag of marbles: a single distribution over categories, learned from counts."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Literal

import numpy as np
import xarray as xr
from pydantic import BeforeValidator, Field

from zoo.contract import (
    Case,
    Hyperparameter,
    Hyperparameters,
    Info,
    Kernel,
    Model,
    Oracle,
    Sampler,
    Schedule,
    State,
    Summary,
)
from zoo.data.counts import Counts, per_category
from zoo.errors import InputError, listed
from zoo.models.dirichlet_multinomial.given_summary import GivenSummary
from zoo.models.dirichlet_multinomial.kernel import ConjugateKernel, GivenKernel, ProcessKernel
from zoo.models.dirichlet_multinomial.oracle import ConjugateOracle, GivenOracle, ProcessOracle
from zoo.models.dirichlet_multinomial.plates import PLATES
from zoo.models.dirichlet_multinomial.process_summary import ProcessSummary
from zoo.models.dirichlet_multinomial.summary import ProportionSummary
from zoo.options import Concentration, Items, Positive, flag, option
from zoo.readers.counts.reader import CountReader

_MAX_SEQUENCE = 1_000_000
_ROUNDING = 0.011  # so that 0.33,0.33,0.33 will do


def _as_number(value: Any) -> Any:
    """Read a fraction, such as 1/3, and leave anything else as it is."""
    if not (isinstance(value, str) and "/" in value):
        return value
    try:
        return float(Fraction(value))
    except (ValueError, ArithmeticError):
        raise ValueError("A fraction is two whole numbers, such as 1/3") from None


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_number)]


@dataclass(frozen=True, kw_only=True)
class DirichletMultinomial(Model[Counts]):
    """The proportions of categories in one population. `info.story` gives the model."""

    info = Info(
        name="dirichlet-multinomial",
        summary="The proportions of categories in one population, from counts.",
        story=(
            "A bag holds marbles of several colours in unknown proportions theta.\n"
            "Every row of the table is a handful from that same bag.\n\n"
            "    theta     ~ Dirichlet(alpha)\n"
            "    counts[i] ~ Multinomial(n[i], theta)\n\n"
            "With new categories, theta is a Dirichlet process: after n draws, the next\n"
            "is of a colour never seen before with probability alpha / (n + alpha)."
        ),
        tags=("counts", "conjugate"),
        references=("Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 3.4.",),
        plates=PLATES,
        default_data="marbles",
    )
    changes_observations = ("likelihood",)

    reader: CountReader = CountReader()
    alpha: Concentration | Items[Concentration] = option(
        1.0,
        "The counts of the Dirichlet prior on the proportions: one number for all categories, or "
        "one for each in the order of the output.",
        metavar="A|A,B,C",
    )
    strength: Concentration | None = option(
        None,
        "The total of the prior counts, in place of --alpha. It is divided equally between the "
        "categories unless --base is given.",
        metavar="TOTAL",
    )
    base: Items[Positive] | None = option(
        None,
        "The proportions in which the prior's total count, --strength, is divided between the "
        "categories, in the order of the output.",
        metavar="A,B,C",
    )
    likelihood: Literal["multinomial", "categorical"] = option(
        "multinomial",
        "Treat the data as counts in any order (multinomial), or as one ordered sequence "
        "(categorical). The evidence differs, and the posterior does not.",
        metavar="multinomial|categorical",
    )
    theta: Items[Share] | None = option(
        None,
        "Take these proportions as known, in the order of the output, such as 0.5,0,0.5 or "
        "1/3,1/3,1/3. The evidence is then their likelihood.",
        metavar="A,B,C",
    )
    new_categories: bool = option(
        default=False,
        help="Allow categories that have never been seen, by a Dirichlet process. After n draws, "
        "the next is of a new one with probability alpha / (n + alpha).",
    )

    @property
    def kernel(self) -> type[Kernel[Any, Any]]:
        if self.new_categories:
            return ProcessKernel
        return GivenKernel if self.theta else ConjugateKernel

    @property
    def oracle(self) -> type[Oracle[Any, Any]]:
        if self.new_categories:
            return ProcessOracle
        return GivenOracle if self.theta else ConjugateOracle

    @property
    def summary(self) -> type[Summary[Any, Any]]:
        if self.new_categories:
            return ProcessSummary
        return GivenSummary if self.theta else ProportionSummary

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.new_categories:
            self._refuse_beside("new_categories", "theta", "strength", "base")
            if np.size(self.alpha) > 1 or self.concentration_name != "alpha":
                raise InputError("With --new-categories the prior is one number, alpha.")
        if self.theta:
            self._refuse_beside("theta", "alpha", "strength", "base", "hyperprior")
            if abs(sum(self.theta) - 1) > _ROUNDING:
                raise InputError(
                    f"--theta must add up to 1, and adds up to {sum(self.theta):g}. To compare "
                    'several, bracket each: --over "theta=(0.5,0.5),(0.2,0.8)".'
                )
        if self.base is not None and self.concentration_name != "strength":
            raise InputError("--base needs --strength, the total of the prior counts.")
        if self.concentration_name == "strength" and self.alpha != 1.0:
            raise InputError("Give the prior as --alpha or as --strength and --base, not both.")

    def _refuse_beside(self, chosen: str, *others: str) -> None:
        for name in others:
            if name in self.changed_options():
                raise InputError(f"{flag(name)} does not apply with {flag(chosen)}; give one.")

    def given_theta(self, data: Counts) -> np.ndarray:
        """Return `theta` by category, with its rounding undone so that it adds up to 1."""
        theta = np.array(self.theta)
        if len(theta) != len(data.categories):
            raise InputError(
                f"--theta needs a value for each of the {len(data.categories):,} categories "
                f"({listed(data.categories)}), and has {len(theta)}."
            )
        return theta / theta.sum()

    @property
    def concentration_name(self) -> str:
        """The name of the one hyperparameter, which times `base_measure` is the prior counts."""
        return "strength" if self.strength or "strength" in self.hyperprior_names else "alpha"

    def base_measure(self, data: Counts) -> np.ndarray:
        """Return, by category, the proportions that divide `strength`, or ones for `alpha`.

        A Dirichlet process keeps all of its prior count for the categories that are yet unseen.
        """
        if self.new_categories:
            return np.append(np.zeros(len(data.categories) - 1), 1.0)
        base = per_category(self.base or 1.0, data, "--base")
        return base / base.sum() if self.concentration_name == "strength" else base

    def read(self, source: Any) -> Counts:
        data = self.reader.read(source)
        if data.features:
            raise InputError(
                f"This model takes one column of categories, and found {listed(data.blocks)}. "
                "Choose one with --columns."
            )
        return data

    def search(self, data: Counts, seed: int | None = 0) -> Counts:
        return data.opened() if self.new_categories and not data.is_open else data

    def coords(self, data: Counts) -> dict[str, Any]:
        if self.likelihood == "multinomial" and not self.new_categories:
            return data.coords
        return data.coords | {"observation": np.arange(1, len(_sequence(data)) + 1)}

    def hyperparameters(self, data: Counts) -> dict[str, Hyperparameter]:
        if self.theta:
            return {}
        if self.new_categories:
            return {"alpha": Hyperparameter(np.asarray(self.alpha).item())}
        value = self.strength or per_category(self.alpha, data, "--alpha")
        return {self.concentration_name: Hyperparameter(value, may_vary_by=("category",))}

    def declare(self, data: Counts, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions.arrivals import arrivals
        from zoo.distributions.counts import multinomial
        from zoo.distributions.simplex import LogSpaceSimplex, dirichlet

        if self.new_categories:
            theta = pm.StickBreakingWeights(
                "theta",
                hyper("alpha"),
                K=len(data.categories) - 1,
                dims="category",
                default_transform=LogSpaceSimplex(),
            )
            # Every order of the draws is as likely, so they are taken category by category.
            arrivals("sequence", theta, np.sort(_sequence(data)), dims="observation")
            return

        if self.theta:
            theta = pm.DiracDelta("theta", self.given_theta(data), dims="category")
        else:
            alpha = hyper(self.concentration_name) * self.base_measure(data)
            theta = dirichlet("theta", alpha, dims="category")

        dims = ("group", "category")
        if self.likelihood == "categorical":
            pm.Categorical("sequence", theta, observed=_sequence(data), dims="observation")
        elif self.theta:  # PyMC's density is slower than ours, but allows a proportion of 0
            sizes = data.matrix.sum(axis=1)
            pm.Multinomial("counts", sizes, theta, observed=data.dense(), dims=dims)
        else:
            multinomial("counts", theta, data.dense(), dims=dims)

    def quantities(self, data: Counts, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        learned = self.learned_draws(data, posterior, self.concentration_name)
        return learned.merge(posterior[["theta"]])

    def with_observations(self, like: Counts, drawn: State) -> Counts:
        if self.new_categories:
            raise InputError(
                "Under --new-categories each simulated table would have categories of its own, so "
                "it can be neither simulated nor calibrated. `zoo check` tests its samplers."
            )
        if self.likelihood == "multinomial":
            return like.simulated(drawn["counts"])
        counts = np.zeros(like.matrix.shape, int)
        groups = np.repeat(np.arange(len(like.groups)), like.matrix.sum(axis=1))
        np.add.at(counts, (groups, drawn["sequence"]), 1)
        return like.simulated(counts)

    def samplers(self) -> tuple[Sampler, ...]:
        return ("gibbs",) if self.theta else super().samplers()

    def calibration_design(self, data: Counts, *, full_size: bool) -> tuple[Model[Any], Counts]:
        if self.theta:
            raise InputError("With --theta nothing is learned, so there is nothing to calibrate.")
        return super().calibration_design(data, full_size=full_size)

    def schedule(self, data: Counts, sampler: Sampler) -> Schedule:
        if self.theta:
            is_impossible = (self.given_theta(data) == 0) & (data.matrix.sum(axis=0) > 0)
            if is_impossible.any():
                raise InputError(
                    f"The likelihood is 0: {listed(np.array(data.categories)[is_impossible])} "
                    "was seen, and --theta says that it cannot be."
                )
        has_independent_draws = sampler == "gibbs" and not self.hyperprior
        return Schedule(tune=0, first_draws=1000) if has_independent_draws else Schedule()

    @classmethod
    def cases(cls) -> list[Case]:
        return [
            Case("marbles", cls(), "marbles"),
            Case(
                "two handfuls in order",
                cls(strength=3, base=(1, 2, 1, 1), likelihood="categorical"),
                [[3, 0, 1, 0], [2, 2, 0, 0]],
            ),
        ]


def _sequence(data: Counts) -> np.ndarray:
    """Return the observations, group by group; their order within a group makes no difference."""
    if not 0 < data.matrix.sum() <= _MAX_SEQUENCE:
        raise InputError(
            f"--likelihood categorical and --new-categories are sampled for 1 to {_MAX_SEQUENCE:,} "
            "observations. `zoo exact` takes any number."
        )
    return np.repeat(data.matrix.indices, data.matrix.data)


MODEL = DirichletMultinomial
