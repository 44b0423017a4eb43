"""One bag of marbles: a single distribution over categories, learned from counts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo.blocks.count_checks import predictive_check_table, replicated_statistics
from zoo.blocks.dirichlet import above_zero, dirichlet_draws, log_multinomial_coefficients
from zoo.blocks.draws import evenly_spaced, pooled, thinned_for_pointwise
from zoo.contract import (
    Case,
    Draws,
    Exact,
    Info,
    Model,
    Plots,
    Probes,
    Sampler,
    Schedule,
    Simulation,
    State,
    Table,
)
from zoo.data import datasets
from zoo.data.counts.counts import Counts, per_category
from zoo.data.counts.layouts import CountTableOptions
from zoo.errors import InputError, listed
from zoo.models.dirichlet_multinomial import exact
from zoo.models.dirichlet_multinomial.kernel import ConjugateKernel
from zoo.options import Concentration, Items, Positive, option

if TYPE_CHECKING:
    import pymc as pm

_MAX_SEQUENCE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class DirichletMultinomial(CountTableOptions, Model[Counts]):
    info = Info(
        name="dirichlet-multinomial",
        summary="The proportions of categories in one population, from counts.",
        story=(
            "A bag holds marbles of several colours in unknown proportions theta.\n"
            "Every row of the table is a handful from that same bag.\n\n"
            "    theta     ~ Dirichlet(alpha)\n"
            "    counts[i] ~ Multinomial(n[i], theta)"
        ),
        oracle="Closed form, at any size.",
        tags=("counts", "conjugate"),
        references=("Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 3.4.",),
        default_data="marbles",
    )
    data_type = Counts
    changes_observations = ("likelihood",)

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
        if self.base is not None and self.strength is None:
            raise InputError("--base needs --strength, the total of the prior counts.")
        if self.strength is not None and self.alpha != 1.0:
            raise InputError("Give the prior as --alpha or as --strength and --base, not both.")

    def prior(self, data: Counts) -> np.ndarray:
        if self.strength is None:
            return per_category(self.alpha, data, "--alpha")
        base = per_category(self.base or 1.0, data, "--base")
        return self.strength * base / base.sum()

    def read(self, source: Any) -> Counts:
        data = super().read(source)
        if data.features:
            raise InputError(
                f"This model takes one column of categories, and found {listed(data.blocks)}. "
                "Choose one with --columns."
            )
        return data

    def declare(self, data: Counts) -> pm.Model:
        import pymc as pm

        from zoo.distributions.simplex import dirichlet

        with pm.Model(coords={"group": data.groups, "category": data.categories}) as model:
            theta = dirichlet("theta", self.prior(data), dims="category")
            if self.likelihood == "multinomial":
                counts = data.dense()
                sizes = counts.sum(axis=1)
                pm.Multinomial("counts", sizes, theta, observed=counts, dims=("group", "category"))
            else:
                sequence = _sequence(data)
                model.add_coord("observation", np.arange(1, len(sequence) + 1))
                pm.Categorical("sequence", theta, observed=sequence, dims="observation")
        return model

    def kernel(self, data: Counts) -> ConjugateKernel:
        return ConjugateKernel(self.prior(data), data.matrix.sum(axis=0))

    def schedule(self, data: Counts, sampler: Sampler) -> Schedule:
        return Schedule(tune=0) if sampler == "gibbs" else Schedule()

    def chain_bytes(self, data: Counts, sampler: Sampler, draws: int) -> int:
        return 8 * draws * len(data.categories)

    def complete(
        self, data: Counts, draws: Draws, rng: np.random.Generator
    ) -> dict[str, xr.Dataset]:
        posterior = draws.posterior.assign(theta=above_zero(draws.posterior["theta"]))
        theta = pooled(posterior["theta"])
        checks = replicated_statistics(data.matrix, len(theta), lambda at, _: theta[at], rng)
        return {
            "posterior": posterior,
            "log_likelihood": self._log_likelihood(data, posterior),
            "predictive_checks": checks,
        }

    def _log_likelihood(self, data: Counts, posterior: xr.Dataset) -> xr.Dataset:
        if self.likelihood == "categorical":
            sequence = _sequence(data)
            kept = thinned_for_pointwise(posterior, len(sequence))
            values = np.log(kept["theta"].values)[..., sequence]
            name, dim, labels = "sequence", "observation", np.arange(1, len(sequence) + 1)
        else:
            labels, counts = data.observed_groups()
            kept = thinned_for_pointwise(posterior, len(labels))
            values = np.stack([np.log(chain) @ counts.T for chain in kept["theta"].values])
            values += log_multinomial_coefficients(counts)
            name, dim = "counts", "group"
        coords = {"chain": kept["chain"], "draw": kept["draw"], dim: labels}
        return xr.Dataset({name: (("chain", "draw", dim), values)}, coords=coords)

    def quantities(self, data: Counts, idata: xr.DataTree) -> xr.Dataset:
        return idata["posterior"].to_dataset()[["theta"]]

    def findings(self, data: Counts, idata: xr.DataTree) -> list[Table]:
        checks = predictive_check_table(idata["predictive_checks"].to_dataset())
        return [*self.exact(data).tables, checks]

    def plots(self, data: Counts, idata: xr.DataTree) -> Plots:
        from zoo.models.dirichlet_multinomial import plots

        estimates, theta = self.exact(data).tables[0].frame, idata["posterior"].dataset["theta"]
        return {
            "simplex": lambda: plots.simplex(estimates, pooled(theta)),
            "intervals": lambda: plots.intervals(estimates),
        }

    def exact(self, data: Counts) -> Exact:
        return exact.posterior(data, self.prior(data), self.likelihood)

    def exact_is_quick(self, data: Counts) -> bool:
        return True

    def simulate(
        self, like: Counts, rng: np.random.Generator, size: int | None
    ) -> Simulation[Counts]:
        like = like.resized(size)
        theta = dirichlet_draws(rng, self.prior(like))
        counts = sparse.csr_array(rng.multinomial(like.matrix.sum(axis=1), theta))
        truth = xr.Dataset({"theta": ("category", theta)}, {"category": list(like.categories)})
        return Simulation(replace(like, matrix=counts), truth, {"theta": theta})

    def probes(self, data: Counts, variables: State, rng: np.random.Generator) -> Probes:
        theta = variables["theta"]
        found = {f"theta[{data.categories[k]}]": theta[k] for k in evenly_spaced(len(theta), 4)}
        return found | {"log_likelihood": data.matrix.data @ np.log(theta)[data.matrix.indices]}

    def predict(
        self, data: Counts, idata: xr.DataTree, new: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        """With nothing, the next draw; with a number, a batch that large; or a table of batches."""
        if new is None or (isinstance(new, int | np.integer | str) and str(new).isdecimal()):
            return exact.next_batch(data, self.prior(data), 1 if new is None else int(new))
        batches = self.read_new(datasets.resolve(new), data)
        return exact.batch_probabilities(data, self.prior(data), batches)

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
    """The observations, group by group; their order within a group makes no difference."""
    if not 0 < data.matrix.sum() <= _MAX_SEQUENCE:
        raise InputError(
            f"The categorical likelihood is sampled for 1 to {_MAX_SEQUENCE:,} observations. "
            "The multinomial one has the same posterior, at any size."
        )
    return np.repeat(data.matrix.indices, data.matrix.data)


MODEL = DirichletMultinomial
