"""Kinds of bags: groups cluster into kinds, and each kind has an overhypothesis of its own."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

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
from zoo.data.counts import Counts
from zoo.errors import InputError
from zoo.families.counts.prior import BETA_PRIOR_HELP, BETA_PRIOR_STORY, beta_prior, log_beta_prior
from zoo.families.partitions.estimates import pair_labels
from zoo.families.partitions.sticks import MAX_TRUNCATION, enough_components
from zoo.models.kinds.kernel import KindsKernel
from zoo.models.kinds.oracle import KindsOracle
from zoo.models.kinds.plates import PLATES
from zoo.models.kinds.summary import KindsSummary
from zoo.options import Items, Positive, option
from zoo.priors import WIDE_CONCENTRATION, Prior
from zoo.readers.counts.reader import CountReader

PriorCount = Annotated[float, Field(ge=1e-6, le=1e6)]
Components = Annotated[int, Field(ge=2, le=MAX_TRUNCATION)]
_MAX_OBSERVATIONS = 10**11
_MAX_PARAMETERS = 2_000_000
_MAX_NUTS_WORK = 100_000
_CELL_UPDATES = 20_000_000
"""About how many non-zero cells a chain visits in a run of the default length."""


@dataclass(frozen=True, kw_only=True)
class Kinds(Model[Counts]):
    info = Info(
        name="kinds",
        summary="Counts in many groups: the kinds that they fall into, and what each kind is like.",
        story=(
            "A stick is broken into the weights of T kinds, and each group picks one.\n"
            "A kind has a profile beta, and a concentration alpha that says how closely\n"
            "its groups follow it; with several features, it has both for each. The\n"
            "kind z and the proportions theta are summed out in the graph.\n\n"
            "    v[k]       ~ Beta(1, gamma), and v[T] = 1\n"
            f"    alpha[k]   ~ {WIDE_CONCENTRATION}, or exponential(alpha_rate)\n"
            f"    beta_prior ~ {BETA_PRIOR_STORY}\n"
            "    beta[k]    ~ Dirichlet(beta_prior)\n"
            "    z[i]       ~ Categorical(v[k] (1 - v[1]) ... (1 - v[k - 1]))\n"
            "    theta[i]   ~ Dirichlet(alpha[z[i]] * beta[z[i]])\n"
            "    counts[i]  ~ Multinomial(n[i], theta[i])"
        ),
        tags=("counts", "clustering", "hierarchical", "nonparametric"),
        references=(
            "Kemp, Perfors and Tenenbaum (2007), Learning overhypotheses with hierarchical "
            "Bayesian models.",
            "Holmes, Harris and Quince (2012), Dirichlet multinomial mixtures: generative models "
            "for microbial metagenomics.",
            "Jain and Neal (2007), Splitting and merging components of a nonconjugate Dirichlet "
            "process mixture model.",
        ),
        plates=PLATES,
        default_data="solids-and-substances",
    )
    kernel = KindsKernel
    oracle = KindsOracle
    summary = KindsSummary
    monitors = ("entropy", "partition_fit")

    reader: CountReader = CountReader()
    gamma: Annotated[float, Field(ge=1e-12, le=100)] = option(
        0.5, "The Dirichlet process's concentration: how readily new kinds arise.", metavar="G"
    )
    alpha_rate: Positive | None = option(
        None,
        "Give each kind's concentration, alpha, an exponential prior with this rate, in place of "
        "a wide lognormal one. Kemp, Perfors and Tenenbaum use 1.",
        metavar="RATE",
    )
    beta_prior: PriorCount | Items[PriorCount] | None = option(
        None,
        f"The counts of the Dirichlet prior on each kind's profile, beta: {BETA_PRIOR_HELP}",
        metavar="B|A,B,C",
    )
    truncation: Components | None = option(
        None,
        "Fix the most kinds that there can be. If it is left out, that limit grows as needed.",
        metavar="T",
    )
    min_truncation: Components = option(
        20,
        "Allow for at least this many kinds in the first fit, when --truncation is left out.",
        metavar="T",
    )
    keep_draws: bool = option(
        default=False,
        help="Keep every draw of every kind's profile, beta, however large they are.",
    )
    keep_theta: bool = option(
        default=False, help="Keep draws of every group's own proportions, theta, in the fit."
    )
    show_category: str | None = option(
        None,
        "The category whose share is plotted against alpha in the picture `joint`. By default it "
        "is the one that differs most between kinds.",
        metavar="NAME",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha_rate and "alpha" in self.hyperprior_names:
            raise InputError("--alpha-rate and --hyperprior both set alpha's prior; give one.")

    def hyperparameters(self, data: Counts) -> dict[str, Hyperparameter]:
        self._check_against(data)
        return {
            "gamma": Hyperparameter(self.gamma, in_kernel=True),
            "alpha": Hyperparameter(
                Prior("exponential", (self.alpha_rate,)) if self.alpha_rate else WIDE_CONCENTRATION,
                dims=("component", "feature") if data.features else ("component",),
                in_kernel=True,
            ),
            "beta_prior": beta_prior(self.beta_prior, data),
        }

    def declare(self, data: Counts, hyper: Hyperparameters) -> None:
        from zoo.distributions.count_mixture import count_mixture
        from zoo.distributions.simplex import dirichlet
        from zoo.distributions.sticks import stick_breaking

        log_weights = stick_breaking(hyper("gamma"), self.components(data))
        alpha = hyper("alpha")
        beta = dirichlet("beta", hyper("beta_prior"), ("component", "category"), data.starts)
        count_mixture(
            "counts",
            log_weights,
            alpha,
            beta,
            starts=data.starts,
            observed=data.dense(),
            dims=("group", "category"),
        )

    def quantities(self, data: Counts, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        learned = self.learned_draws(data, posterior, "gamma", "beta_prior")
        learned.update(log_beta_prior(self.priors(data)["beta_prior"], posterior))
        names = "entropy", "mean_log_alpha", "partition_fit", "together", "log_alpha", "theta"
        recorded = posterior[[name for name in names if name in posterior]]
        return posterior[["n_kinds"]].merge(learned).merge(recorded)

    # The story ends here.

    def coords(self, data: Counts) -> dict[str, Any]:
        pairs = pair_labels(data.groups)
        return data.coords | ({"pair": pairs} if pairs else {})

    def components(self, data: Counts) -> int:
        """Return the number of kinds in the graph, occupied or not."""
        enough = enough_components(len(data.groups), self.gamma)
        return self.truncation or max(enough, self.min_truncation)

    def _check_against(self, data: Counts) -> None:
        """Refuse data that do not suit these options.

        `read` would be too early: a refit or a simulation brings data that were read already.
        """
        if data.matrix.sum(dtype=float) > _MAX_OBSERVATIONS:
            raise InputError(f"This model takes up to {_MAX_OBSERVATIONS:.0e} observations.")
        size = self.components(data) * len(data.categories)
        if size > _MAX_PARAMETERS:
            raise InputError(
                f"Kinds by categories make {size:,} parameters; the limit is {_MAX_PARAMETERS:,}. "
                "Pool the rarest categories, or lower --truncation."
            )
        if self.show_category is not None:
            data.place_of(self.show_category)

    def with_observations(self, like: Counts, drawn: State) -> Counts:
        return like.simulated(drawn["counts"])

    def schedule(self, data: Counts, sampler: Sampler) -> Schedule:
        if sampler == "nuts":
            if data.cells * self.components(data) > _MAX_NUTS_WORK:
                raise InputError("NUTS would take hours on this table. Use --sampler gibbs.")
            return Schedule()
        sweeps = int(np.clip(_CELL_UPDATES / (1 + data.matrix.nnz), 500, 5000))
        return Schedule(
            tune=max(300, sweeps // 8), draws=min(sweeps, 1000), thin=max(1, sweeps // 1000)
        )

    @classmethod
    def cases(cls) -> list[Case]:
        bags = [[9, 0, 0], [0, 8, 0], [0, 0, 9], [3, 3, 3], [4, 2, 3], [2, 4, 3]]
        objects = pd.DataFrame(
            {"group": [*"aaabbbccddd"], "shape": [*"xxxyyyxzxyz"], "material": [*"pqpqpqpqqqq"]}
        )
        learned = ("gamma(2, 0.5)", "gamma=gamma(4, 4)")
        return [
            Case("two kinds", cls(alpha_rate=1, truncation=3), bags),
            Case("wide priors", cls(truncation=3, beta_prior=(2, 1, 0.7)), bags[1:]),
            Case("two features", cls(hyperprior=learned, truncation=4), objects),
        ]


MODEL = Kinds
