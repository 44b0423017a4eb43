"""One bag of marbles: a single distribution over categories, learned from counts."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import xarray as xr

from zoo.contract import (
    Case,
    Hyperparameter,
    Hyperparameters,
    Info,
    Model,
    Sampler,
    Schedule,
    State,
)
from zoo.data.counts import Counts, per_category
from zoo.errors import InputError, listed
from zoo.models.dirichlet_multinomial.kernel import ConjugateKernel
from zoo.models.dirichlet_multinomial.oracle import ConjugateOracle
from zoo.models.dirichlet_multinomial.summary import ProportionSummary
from zoo.options import Concentration, Items, Positive, option
from zoo.readers.counts.reader import CountReader

_MAX_SEQUENCE = 1_000_000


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
            "    counts[i] ~ Multinomial(n[i], theta)"
        ),
        tags=("counts", "conjugate"),
        references=("Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 3.4.",),
        default_data="marbles",
    )
    kernel = ConjugateKernel
    oracle = ConjugateOracle
    summary = ProportionSummary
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.base is not None and self.concentration_name != "strength":
            raise InputError("--base needs --strength, the total of the prior counts.")
        if self.concentration_name == "strength" and self.alpha != 1.0:
            raise InputError("Give the prior as --alpha or as --strength and --base, not both.")

    @property
    def concentration_name(self) -> str:
        """The name of the one hyperparameter, which times `base_measure` is the prior counts."""
        return "strength" if self.strength or "strength" in self.hyperprior_names else "alpha"

    def base_measure(self, data: Counts) -> np.ndarray:
        """Return, by category, the proportions that divide `strength`, or ones for `alpha`."""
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

    def coords(self, data: Counts) -> dict[str, Any]:
        if self.likelihood == "multinomial":
            return data.coords
        return data.coords | {"observation": np.arange(1, len(_sequence(data)) + 1)}

    def hyperparameters(self, data: Counts) -> dict[str, Hyperparameter]:
        value = self.strength or per_category(self.alpha, data, "--alpha")
        return {self.concentration_name: Hyperparameter(value, may_vary_by=("category",))}

    def declare(self, data: Counts, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions.counts import multinomial
        from zoo.distributions.simplex import dirichlet

        alpha = hyper(self.concentration_name) * self.base_measure(data)
        theta = dirichlet("theta", alpha, dims="category")
        if self.likelihood == "multinomial":
            multinomial("counts", theta, data.dense(), dims=("group", "category"))
        else:
            pm.Categorical("sequence", theta, observed=_sequence(data), dims="observation")

    def quantities(self, data: Counts, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        learned = self.learned_draws(data, posterior, self.concentration_name)
        return learned.merge(posterior[["theta"]])

    def with_observations(self, like: Counts, drawn: State) -> Counts:
        if self.likelihood == "multinomial":
            return like.simulated(drawn["counts"])
        counts = np.zeros(like.matrix.shape, int)
        groups = np.repeat(np.arange(len(like.groups)), like.matrix.sum(axis=1))
        np.add.at(counts, (groups, drawn["sequence"]), 1)
        return like.simulated(counts)

    def schedule(self, data: Counts, sampler: Sampler) -> Schedule:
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
            f"The categorical likelihood is sampled for 1 to {_MAX_SEQUENCE:,} observations. "
            "The multinomial one has the same posterior, at any size."
        )
    return np.repeat(data.matrix.indices, data.matrix.data)


MODEL = DirichletMultinomial
