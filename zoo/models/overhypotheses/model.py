"""Many bags of marbles: learning what bags are like in general, while learning about each."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo.blocks.count_checks import predictive_check_table
from zoo.blocks.dirichlet import above_zero, dirichlet_draws, dirichlet_multinomial_log_pmf
from zoo.contract import (
    Averages,
    Case,
    Concern,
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
from zoo.errors import InputError
from zoo.models.overhypotheses import exact, posterior
from zoo.models.overhypotheses.hyperprior import Hyperprior
from zoo.models.overhypotheses.kernel import CollapsedKernel, Feature, Terms
from zoo.models.overhypotheses.layout import beta_names, labelled
from zoo.options import Concentration, Items, Positive, option

if TYPE_CHECKING:
    import pymc as pm

_MAX_CELLS_DRAWN = 500
_MAX_CELLS_SUMMARISED = 200_000
_GROUPS_CALIBRATED = 100
_QUICK_SECONDS = 1.5


@dataclass(frozen=True, kw_only=True)
class Overhypotheses(CountTableOptions, Model[Counts]):
    info = Info(
        name="overhypotheses",
        summary="Counts in many groups: how alike the groups are, and what a new one holds.",
        story=(
            "Each group has its own proportions theta, drawn around the population's\n"
            "beta. With a small alpha, each group is nearly all one category; with a\n"
            "large one, every group is like the population. Each feature has its own\n"
            "alpha and beta. Theta is integrated out for sampling.\n\n"
            "    alpha     ~ Exponential(alpha_rate)\n"
            "    beta      ~ Dirichlet(beta_prior)\n"
            "    theta[i]  ~ Dirichlet(alpha * beta)\n"
            "    counts[i] ~ Multinomial(n[i], theta[i])"
        ),
        oracle=(
            "Stirling numbers and one quadrature: any number of categories, up to about 100,000 "
            "observations. Nested quadrature: two or three categories, counts of any size."
        ),
        tags=("counts", "hierarchical"),
        references=(
            "Kemp, Perfors and Tenenbaum (2007), Learning overhypotheses with hierarchical "
            "Bayesian models.",
            "Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 5.3.",
        ),
        default_data="bags",
    )
    data_type = Counts

    alpha_rate: Positive = option(1.0, "The rate of alpha's exponential prior.", metavar="RATE")
    beta_prior: Concentration | Items[Concentration] = option(
        1.0, "Beta's prior count of every category, or of each in order.", metavar="B|A,B,C"
    )
    hyperprior: str | None = option(
        None,
        "Another prior on alpha: gamma(SHAPE, RATE), lognormal(MU, SIGMA), half-cauchy(SCALE), "
        "or textbook, the improper one of Gelman et al.",
        metavar="FAMILY",
    )
    keep_theta: bool = option(False, f"Keep draws of theta beyond {_MAX_CELLS_DRAWN} cells.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hyperprior is not None and self.alpha_rate != 1.0:
            raise InputError("--hyperprior replaces --alpha-rate; give one of them.")
        self.alpha_prior()

    def alpha_prior(self) -> Hyperprior:
        return Hyperprior.parse(self.hyperprior or f"exponential({self.alpha_rate})")

    def _priors(self, data: Counts) -> tuple[Hyperprior, np.ndarray]:
        if not self.alpha_prior().is_proper:
            for columns in data.blocks.values():
                if np.diff(data.matrix[:, columns].indptr).max() < 2:
                    raise InputError(
                        "No group holds two categories, so the textbook hyperprior gives no "
                        "proper posterior. Choose another."
                    )
        return self.alpha_prior(), per_category(self.beta_prior, data, "--beta-prior")

    def declare(self, data: Counts) -> pm.Model:
        import pymc as pm

        from zoo.distributions.simplex import dirichlet

        alpha_prior, beta_prior = self._priors(data)
        counts = data.dense()
        coords = {"group": data.groups, "category": data.categories}
        with pm.Model(
            coords=coords | ({"feature": list(data.blocks)} if data.features else {})
        ) as model:
            alpha = alpha_prior.declare("alpha", dims="feature" if data.features else None)
            betas = []
            for at, columns in enumerate(data.blocks.values()):
                suffix = beta_names(data)[at].removeprefix("beta")
                model.add_coord(category := f"category{suffix}", data.categories[columns])
                betas.append(dirichlet(f"beta{suffix}", beta_prior[columns], dims=category))
                concentration = (alpha[at] if data.features else alpha) * betas[-1]
                pm.DirichletMultinomial(
                    f"counts{suffix}",
                    n=counts[:, columns].sum(axis=1),
                    a=pm.math.maximum(concentration, 1e-300),  # PyMC rejects one that underflows
                    observed=counts[:, columns],
                    dims=("group", category),
                )
            if data.features:
                pm.Deterministic("beta", pm.math.concatenate(betas), dims="category")
        return model

    def kernel(self, data: Counts) -> CollapsedKernel:
        alpha_prior, beta_prior = self._priors(data)
        features = [Feature.of(data.matrix[:, at], beta_prior[at]) for at in data.blocks.values()]
        return CollapsedKernel(
            dict(zip(beta_names(data), features, strict=True)), Terms.of(alpha_prior)
        )

    def schedule(self, data: Counts, sampler: Sampler) -> Schedule:
        return Schedule(tune=300, thin=2) if sampler == "gibbs" else Schedule()

    def _keeps_theta(self, data: Counts) -> bool:
        return self.keep_theta or data.cells <= _MAX_CELLS_DRAWN

    def chain_bytes(self, data: Counts, sampler: Sampler, draws: int) -> int:
        theta = data.cells * self._keeps_theta(data)
        return 8 * draws * (len(data.blocks) + len(data.categories) + theta)

    def complete(
        self, data: Counts, draws: Draws, rng: np.random.Generator
    ) -> dict[str, xr.Dataset]:
        drawn = draws.posterior.map(above_zero, keep_attrs=True)
        if self._keeps_theta(data):
            drawn["theta"] = posterior.draw_theta(data, drawn, rng)
        return {
            "posterior": drawn,
            "log_likelihood": posterior.log_likelihood(data, drawn),
            "predictive_checks": posterior.predictive_checks(data, drawn, rng),
        }

    def quantities(self, data: Counts, idata: xr.DataTree) -> xr.Dataset:
        drawn = idata["posterior"].to_dataset()
        drawn = drawn.assign(log_alpha=np.log(drawn["alpha"]))
        names = ["alpha" if self.alpha_prior().has_moments else "log_alpha", "beta", "theta"]
        return drawn[[name for name in names if name in drawn]]

    def averages(self, data: Counts, idata: xr.DataTree) -> Averages | None:
        if "theta" in idata["posterior"] or data.cells > _MAX_CELLS_SUMMARISED:
            return None
        return posterior.average_theta(data, idata["posterior"].to_dataset())

    def concerns(self, data: Counts, idata: xr.DataTree) -> list[Concern]:
        notes = []
        if not self.alpha_prior().has_moments:
            notes.append("Under this hyperprior alpha has no finite mean, so its log is reported.")
        if "theta" not in idata["posterior"]:
            notes.append(
                "Theta is averaged over the draws of alpha and beta, and has none of its own; "
                "`zoo export` writes it as a table."
            )
        return [Concern(note, fails=False) for note in notes]

    def findings(self, data: Counts, idata: xr.DataTree) -> list[Table]:
        return [predictive_check_table(idata["predictive_checks"].to_dataset())]

    def plots(self, data: Counts, idata: xr.DataTree) -> Plots:
        from zoo.models.overhypotheses import plots

        drawn = data, idata["posterior"].to_dataset()
        return {"shrinkage": lambda: plots.shrinkage(*drawn), "joint": lambda: plots.joint(*drawn)}

    def exports(self, data: Counts, idata: xr.DataTree) -> dict[str, pd.DataFrame | str]:
        averages = posterior.average_theta(data, idata["posterior"].to_dataset())._asdict()
        return {f"theta_{name}.csv": one["theta"].to_pandas() for name, one in averages.items()}

    def exact(self, data: Counts) -> Exact:
        return exact.posterior(data, *self._priors(data))

    def exact_is_quick(self, data: Counts) -> bool:
        return exact.seconds(data) < _QUICK_SECONDS

    def simulate(
        self, like: Counts, rng: np.random.Generator, size: int | None
    ) -> Simulation[Counts]:
        like = like.resized(size)
        beta_prior = per_category(self.beta_prior, like, "--beta-prior")
        alpha, beta, theta, counts = [], [], [], []
        for columns in like.blocks.values():
            alpha.append(above_zero(self.alpha_prior().draw(rng)))
            beta.append(dirichlet_draws(rng, beta_prior[columns]))
            theta.append(dirichlet_draws(rng, np.tile(alpha[-1] * beta[-1], (len(like.groups), 1))))
            counts.append(rng.multinomial(like.matrix[:, columns].sum(axis=1), theta[-1]))
        truth = labelled(like, alpha=alpha, beta=beta, theta=theta)
        if not self.alpha_prior().has_moments:
            truth["log_alpha"] = np.log(truth["alpha"])
        variables = {"alpha": np.squeeze(alpha), **dict(zip(beta_names(like), beta, strict=True))}
        return Simulation(
            replace(like, matrix=sparse.csr_array(np.hstack(counts))), truth, variables
        )

    def design(self, data: Counts, full_size: bool) -> tuple[Model[Counts], Counts]:
        return self, data if full_size else data.resized(min(len(data.groups), _GROUPS_CALIBRATED))

    def probes(self, data: Counts, variables: State, rng: np.random.Generator) -> Probes:
        found, log_likelihood = {}, 0.0
        features = zip(
            data.blocks.items(), np.atleast_1d(variables["alpha"]), beta_names(data), strict=True
        )
        for (feature, columns), alpha, name in features:
            beta, label = variables[name], data.categories[columns.start]
            counts = data.matrix[:, columns] if data.features else data.matrix
            first = alpha * beta + counts[:1].toarray()[0]
            found[f"alpha[{feature}]" if feature else "alpha"], found[f"beta[{label}]"] = (
                alpha,
                beta[0],
            )
            found[f"theta[{data.groups[0]}, {label}]"] = dirichlet_draws(rng, first)[0]
            log_likelihood += dirichlet_multinomial_log_pmf(counts, above_zero(alpha * beta)).sum()
        return found | {"log_likelihood": log_likelihood}

    def predict(
        self, data: Counts, idata: xr.DataTree, new: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        """For each row of a table of new groups; with none, for a group not yet seen at all."""
        if new is None:
            nothing = sparse.csr_array((1, len(data.categories)), dtype=np.int64)
            groups = replace(data, matrix=nothing, groups=("new",))
        else:
            groups = self.read_new(datasets.resolve(new), data)
        return posterior.predict_groups(data, idata["posterior"].to_dataset(), groups)

    @classmethod
    def cases(cls) -> list[Case]:
        mixed = [[6, 1, 0, 0], [2, 2, 3, 0], [0, 0, 0, 0], [9, 0, 4, 0], [1, 5, 1, 0]]
        return [
            Case("bags", cls(), "bags"),
            Case("four colours", cls(hyperprior="gamma(2, 0.5)", beta_prior=(2, 1, 1, 0.7)), mixed),
            Case("shape bias", cls(), "shape-bias"),
        ]


MODEL = Overhypotheses
