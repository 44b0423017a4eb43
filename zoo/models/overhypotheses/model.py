"""Many bags of marbles: learning what bags are like in general, while learning about each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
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
    Summary,
)
from zoo.contract.unconverted import Unconverted
from zoo.data.counts import Counts, per_category
from zoo.errors import InputError
from zoo.families.oracles import over_hyperparameter
from zoo.families.regression import prior as effects_prior
from zoo.families.regression.prior import FREEDOM, SCALE_STORY
from zoo.findings import Exact
from zoo.models.overhypotheses import oracle, regression_oracle
from zoo.models.overhypotheses.kernel import CountKernel
from zoo.models.overhypotheses.regression_kernel import RegressionKernel
from zoo.models.overhypotheses.regression_summary import RegressionSummary
from zoo.models.overhypotheses.summary import GroupSummary
from zoo.options import Concentration, Items, Positive, option
from zoo.priors import WIDE_CONCENTRATION, Prior, Priors
from zoo.readers.counts.with_covariates import GroupCountReader

_MAX_CELLS_DRAWN, _CELLS_OF_A_SLOW_SWEEP = 500, 5000
_QUICK_SECONDS = 1.5


@dataclass(frozen=True, kw_only=True)
class Overhypotheses(Unconverted, Model[Counts]):
    info = Info(
        name="overhypotheses",
        summary="Counts in many groups: how alike the groups are, and what a new one holds.",
        story=(
            "Each group has its own proportions theta, drawn around the population's\n"
            "beta. With a small alpha, each group is nearly all one category; with a\n"
            "large one, every group is like the population. Each feature has its own\n"
            "alpha and beta. Theta is integrated out in the graph.\n\n"
            f"    alpha     ~ {WIDE_CONCENTRATION}, or exponential(alpha_rate)\n"
            "    beta      ~ Dirichlet(beta_prior)\n"
            "    theta[i]  ~ Dirichlet(alpha * beta)\n"
            "    counts[i] ~ Multinomial(n[i], theta[i])\n\n"
            "With covariates x and K categories, each group has a beta of its own:\n\n"
            f"    effect_scale[term] ~ {SCALE_STORY}\n"
            f"    raw[j, k]          ~ StudentT({FREEDOM:g}, 0, effect_scale[term of column j])\n"
            "    coefficient[j]     = raw[j] - mean(raw[j])\n"
            "    beta[i]            = softmax(log beta + x[i] @ coefficient)"
        ),
        tags=("counts", "hierarchical"),
        references=(
            "Kemp, Perfors and Tenenbaum (2007), Learning overhypotheses with hierarchical "
            "Bayesian models.",
            "Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 5.3.",
        ),
        default_data="bags",
    )
    oracle_description = (
        "Stirling numbers and one quadrature: any number of categories, up to about 100,000 "
        "observations. Nested quadrature: two or three categories, counts of any size. "
        "With covariates, importance sampling: about 50 observations."
    )
    monitors = effects_prior.MONITORS

    reader: GroupCountReader = GroupCountReader()
    alpha_rate: Positive | None = option(
        None, "Give alpha the paper's exponential prior, with this rate.", metavar="RATE"
    )
    beta_prior: Concentration | Items[Concentration] = option(
        1.0, "Beta's prior count of every category, or of each in order.", metavar="B|A,B,C"
    )
    keep_theta: bool = option(False, f"Keep draws of theta beyond {_MAX_CELLS_DRAWN} cells.")
    show_category: str | None = option(
        None, "The category that pictures show; by default the commonest.", metavar="NAME"
    )
    local_variances: bool = True
    """It has no flag. A saved fit in which it is false has normal effects, not Student's t."""

    @property
    def summary(self) -> type[Summary[Any, Counts]]:
        return RegressionSummary if self.reader.covariates else GroupSummary

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha_rate is not None and "alpha" in self.hyperprior_names:
            raise InputError("--hyperprior replaces --alpha-rate; give one of them.")
        if self.reader.covariates and self.show_category is not None:
            raise InputError("--show-category does not apply to the pictures of --covariates.")

    def coords(self, data: Counts) -> dict[str, Any]:
        if not self.reader.covariates:
            return data.coords
        design = self.reader.design(data)
        contrasts = {"contrast": tuple(design.linear_contrasts)}
        return data.coords | {"term": design.terms, "column": design.columns} | contrasts

    @property
    def freedom(self) -> float:
        return FREEDOM if self.local_variances else np.inf

    def hyperparameters(self, data: Counts) -> dict[str, Hyperparameter]:
        feature = ("feature",) if data.features else ()
        scale = effects_prior.effect_scale(len(data.categories))
        return {
            **({"effect_scale": scale} if self.reader.covariates else {}),
            "alpha": Hyperparameter(
                Prior("exponential", (self.alpha_rate,)) if self.alpha_rate else WIDE_CONCENTRATION,
                dims=feature,
                may_vary_by=("group", *feature),
                may_be_improper=all(
                    np.diff(data.matrix[:, at].indptr).max() >= 2 for at in data.blocks.values()
                ),
                in_kernel=True,
            ),
            "beta": Hyperparameter(None, may_vary_by=("group", "category")),
            "beta_prior": Hyperparameter(
                per_category(self.beta_prior, data, "--beta-prior"), may_vary_by=("category",)
            ),
        }

    def declare(self, data: Counts, hyper: Hyperparameters) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from zoo.distributions.counts import dirichlet_multinomial
        from zoo.distributions.effects import coefficients
        from zoo.distributions.simplex import dirichlet

        self.shown(data)
        feature = ("feature",) if data.features else ()
        alpha = hyper("alpha")
        if "beta" in hyper.given:
            beta = hyper("beta")
        else:
            beta = dirichlet("beta", hyper("beta_prior"), dims="category", starts=data.starts)
        by_feature = (alpha if feature else alpha[..., None]) * pt.ones(len(data.blocks))
        by_category = by_feature[..., np.repeat(range(len(data.blocks)), np.diff(data.starts))]
        log_beta = pt.log(beta)
        if self.reader.covariates:
            design = self.reader.design(data)
            slopes, contrasts = (
                coefficients(design, hyper, self.freedom, "category", True),
                design.linear_contrasts,
            )
            effects = np.array(list(contrasts.values())) @ slopes
            pm.Deterministic("effect", effects, dims=("contrast", "category"))
            log_beta += design.matrix[design.row_of] @ slopes
            log_beta -= pt.logsumexp(log_beta, axis=1, keepdims=True)
        log_a = pt.log(by_category) + log_beta
        dirichlet_multinomial("counts", log_a, data.dense(), data.starts, ("group", "category"))

    def quantities(self, data: Counts, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        found = self.learned_draws(data, posterior, "alpha", "beta_prior")
        if self._has_the_wide_prior:
            found["log_alpha"] = np.log(posterior["alpha"])
        found.update(self.learned_draws(data, posterior, "effect_scale"))
        return found.merge(posterior[[n for n in ("effect", "beta", "theta") if n in posterior]])

    @property
    def _has_the_wide_prior(self) -> bool:
        """Its tail can own the mean of alpha, so the log is reported as well."""
        return self.alpha_rate is None and "alpha" not in self.hyperprior_names

    def shown(self, data: Counts) -> int | None:
        return None if self.show_category is None else data.place_of(self.show_category)

    def with_observations(self, like: Counts, drawn: State) -> Counts:
        return like.simulated(drawn["counts"], self.reader.covariate_names)

    def make_kernel(self, data: Counts, priors: Priors) -> CountKernel | RegressionKernel | None:
        if "beta" in priors or getattr(priors["alpha"], "ndim", 0) > bool(data.features):
            return None  # a user's beta, or an alpha for each group
        keeps_theta = self.keep_theta or data.cells <= _MAX_CELLS_DRAWN
        if self.reader.covariates:
            return RegressionKernel(
                data.matrix, self.reader.design(data), priors, self.freedom, keeps_theta
            )
        return CountKernel(data, priors, keeps_theta)

    def schedule(self, data: Counts, sampler: Sampler) -> Schedule:
        is_costly = self.reader.covariates and data.matrix.nnz > _CELLS_OF_A_SLOW_SWEEP
        return Schedule(tune=300, thin=1 if is_costly else 2) if sampler == "gibbs" else Schedule()

    def exact(self, data: Counts) -> Exact:
        priors: dict[str, Any] = self.bare_priors(data)
        if self.reader.covariates:
            return regression_oracle.posterior(
                data, self.reader.design(data), priors, self.freedom, self._has_the_wide_prior
            )

        def exact_at(beta_prior: Any) -> Exact:
            each = np.resize(beta_prior, len(data.categories))
            return oracle.posterior(data, priors["alpha"], each, self._has_the_wide_prior)

        if isinstance(priors["beta_prior"], Prior):
            oracle.refuse_if_slow(data, repeats=300)
            return over_hyperparameter(exact_at, "beta_prior", priors["beta_prior"])
        return exact_at(priors["beta_prior"])

    def exact_is_quick(self, data: Counts) -> bool:
        is_plain = not self.reader.covariates and "beta_prior" not in self.hyperprior_names
        return is_plain and oracle.seconds(data) < _QUICK_SECONDS

    @classmethod
    def cases(cls) -> list[Case]:
        mixed = [[6, 1, 0, 0], [2, 2, 3, 0], [0, 0, 0, 0], [9, 0, 4, 0], [1, 5, 1, 0]]
        plots: dict[str, Any] = {"site": list("aabbcc"), "depth": [1.5, 3, 2, 6, 0.5, 4]}
        plots |= {"moss": [4, 2, 0, 1, 2, 0], "fern": [0, 1, 3, 2, 1, 0], "ivy": [1, 2, 0, 3, 0, 2]}
        return [
            Case("bags", cls(alpha_rate=1), "bags"),
            Case("four colours", cls(beta_prior=(2, 1, 1, 0.7)), mixed),
            Case("shape bias", cls(hyperprior=("gamma(2, 0.5)",)), "shape-bias"),
            Case(
                "covariates",
                cls(alpha_rate=0.2).with_options(covariates="site + depth"),
                pd.DataFrame(plots),
            ),
        ]


MODEL = Overhypotheses
