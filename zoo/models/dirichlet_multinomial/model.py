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
from zoo.contract.unconverted import Unconverted
from zoo.data.counts import Counts, per_category
from zoo.errors import InputError, listed
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Exact
from zoo.models.dirichlet_multinomial import oracle
from zoo.models.dirichlet_multinomial.kernel import ConjugateKernel
from zoo.models.dirichlet_multinomial.summary import ProportionSummary
from zoo.options import Concentration, Items, Positive, option
from zoo.priors import Prior, Priors
from zoo.readers.counts.reader import CountReader

_MAX_SEQUENCE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class DirichletMultinomial(Unconverted, Model[Counts]):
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
    oracle_description = "Closed form, at any size."
    summary = ProportionSummary
    changes_observations = ("likelihood",)

    reader: CountReader = CountReader()
    alpha: Concentration | Items[Concentration] = option(
        1.0, "The prior count of every category, or of each in order.", metavar="A|A,B,C"
    )
    strength: Concentration | None = option(
        None, "The prior as a total count, shared out by --base.", metavar="TOTAL"
    )
    base: Items[Positive] | None = option(
        None, "Prior proportions for --strength; equal if left out.", metavar="A,B,C"
    )
    likelihood: Literal["multinomial", "categorical"] = option(
        "multinomial",
        "Model the counts, or one ordered sequence. The posterior is the same.",
        metavar="multinomial|categorical",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.base is not None and self.scale != "strength":
            raise InputError("--base needs --strength, the total of the prior counts.")
        if self.scale == "strength" and self.alpha != 1.0:
            raise InputError("Give the prior as --alpha or as --strength and --base, not both.")

    @property
    def scale(self) -> str:
        """The name of the one hyperparameter, which multiplies `shares` into the prior counts."""
        return "strength" if self.strength or "strength" in self.hyperprior_names else "alpha"

    def shares(self, data: Counts) -> np.ndarray:
        base = per_category(self.base or 1.0, data, "--base")
        return base / base.sum() if self.scale == "strength" else base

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
        return {self.scale: Hyperparameter(value, may_vary_by=("category",))}

    def declare(self, data: Counts, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions.counts import multinomial
        from zoo.distributions.simplex import dirichlet

        alpha = hyper(self.scale) * self.shares(data)
        theta = dirichlet("theta", alpha, dims="category")
        if self.likelihood == "multinomial":
            multinomial("counts", theta, data.dense(), dims=("group", "category"))
        else:
            sequence = _sequence(data)
            pm.Categorical("sequence", theta, observed=sequence, dims="observation")

    def quantities(self, data: Counts, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        return self.learned_draws(data, posterior, self.scale).merge(posterior[["theta"]])

    def with_observations(self, like: Counts, drawn: State) -> Counts:
        if "counts" in drawn:
            return like.simulated(drawn["counts"])
        counts = np.zeros(like.matrix.shape, int)
        groups = np.repeat(np.arange(len(like.groups)), like.matrix.sum(axis=1))
        np.add.at(counts, (groups, drawn["sequence"]), 1)
        return like.simulated(counts)

    def make_kernel(self, data: Counts, priors: Priors) -> ConjugateKernel:
        value = np.asarray(priors[self.scale])
        return ConjugateKernel(self.scale, value, self.shares(data), data.matrix.sum(axis=0))

    def schedule(self, data: Counts, sampler: Sampler) -> Schedule:
        return Schedule(tune=0) if sampler == "gibbs" and not self.hyperprior else Schedule()

    def exact(self, data: Counts) -> Exact:
        is_fixed = not self.hyperprior

        def exact_at(value: Any) -> Exact:
            return oracle.posterior(data, value * self.shares(data), self.likelihood, is_fixed)

        if isinstance(prior := self.bare_priors(data)[self.scale], Prior):
            return over_hyperparameter(exact_at, self.scale, prior)
        return exact_at(prior)

    def exact_is_quick(self, data: Counts) -> bool:
        return not self.hyperprior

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
