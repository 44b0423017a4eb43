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
    Kernel,
    Model,
    Oracle,
    Sampler,
    Schedule,
    State,
    Summary,
)
from zoo.data.counts import Counts
from zoo.errors import InputError
from zoo.families.counts.prior import BETA_PRIOR_HELP, BETA_PRIOR_STORY, beta_prior, log_beta_prior
from zoo.families.regression import prior as effects_prior
from zoo.families.regression.prior import DEGREES_OF_FREEDOM, GROUP_STORY, MONITORS, SCALE_STORY
from zoo.models.overhypotheses.kernel import CountKernel
from zoo.models.overhypotheses.oracle import CountOracle
from zoo.models.overhypotheses.plates import PLATES
from zoo.models.overhypotheses.regression_kernel import RegressionKernel
from zoo.models.overhypotheses.regression_oracle import RegressionOracle
from zoo.models.overhypotheses.regression_summary import RegressionSummary
from zoo.models.overhypotheses.summary import CountSummary
from zoo.options import Concentration, Items, Positive, option
from zoo.priors import WIDE_CONCENTRATION, Prior, named_prior
from zoo.readers.counts.with_covariates import GroupCountReader

_MAX_CELLS_DRAWN = 500
_CELLS_OF_A_SLOW_SWEEP = 5000


@dataclass(frozen=True, kw_only=True)
class Overhypotheses(Model[Counts]):
    """Counts in many groups, each with proportions of its own. `info.story` gives the model."""

    info = Info(
        name="overhypotheses",
        summary="Counts in many groups: how alike the groups are, and what a new one holds.",
        story=(
            "Each group has its own proportions theta, drawn around the population's\n"
            "beta. With a small alpha, each group is nearly all one category; with a\n"
            "large one, every group is like the population. Each feature has its own\n"
            "alpha and beta. Theta is integrated out in the graph.\n\n"
            f"    alpha      ~ {WIDE_CONCENTRATION}, or exponential(alpha_rate)\n"
            f"    beta_prior ~ {BETA_PRIOR_STORY}\n"
            "    beta       ~ Dirichlet(beta_prior)\n"
            "    theta[i]   ~ Dirichlet(alpha * beta)\n"
            "    counts[i]  ~ Multinomial(n[i], theta[i])\n\n"
            "With covariates x and K categories, each group has a beta of its own:\n\n"
            f"    effect_scale[term] ~ {SCALE_STORY}\n"
            f"    raw[j, k]          ~ StudentT({DEGREES_OF_FREEDOM:g}, 0, "
            "effect_scale[term of column j])\n"
            "    coefficient[j]     = raw[j] - mean(raw[j])\n"
            "    beta[i]            = softmax(log beta + x[i] @ coefficient)\n\n"
            f"{GROUP_STORY}\n"
            "With ordered categories, coefficient[j] is one such raw number times\n"
            "their scores, which rise evenly from -1/2 to 1/2."
        ),
        tags=("counts", "hierarchical"),
        references=(
            "Kemp, Perfors and Tenenbaum (2007), Learning overhypotheses with hierarchical "
            "Bayesian models.",
            "Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 5.3.",
        ),
        plates=PLATES,
        default_data="bags",
    )
    monitors = MONITORS

    reader: GroupCountReader = GroupCountReader()
    alpha_rate: Positive | None = option(
        None,
        "Give alpha, which says how alike the groups are, an exponential prior with this rate in "
        "place of the wide default. Kemp et al. (2007) use a rate of 1.",
        metavar="RATE",
    )
    beta_prior: Concentration | Items[Concentration] | None = option(
        None,
        "The counts of the Dirichlet prior on beta, the population's proportions: "
        + BETA_PRIOR_HELP,
        metavar="B|A,B,C",
    )
    keep_theta: bool = option(
        default=False,
        help="Keep draws of theta, each group's proportions, even if the table has more than "
        f"{_MAX_CELLS_DRAWN} cells.",
    )
    show_category: str | None = option(
        None,
        "The category whose share the pictures show. By default it is the commonest.",
        metavar="NAME",
    )
    local_variances: bool = True
    """It has no flag. A saved fit in which it is false has normal effects, not Student's t."""

    @property
    def kernel(self) -> type[Kernel[Any, Counts]]:
        return RegressionKernel if self.reader.covariates else CountKernel

    @property
    def oracle(self) -> type[Oracle[Any, Counts]]:
        return RegressionOracle if self.reader.covariates else CountOracle

    @property
    def summary(self) -> type[Summary[Any, Counts]]:
        return RegressionSummary if self.reader.covariates else CountSummary

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha_rate is not None and "alpha" in self.hyperprior_names:
            raise InputError("--hyperprior replaces --alpha-rate; give one of them.")
        if self.reader.covariates and self.show_category is not None:
            raise InputError("--show-category does not apply to the pictures of --covariates.")

    @property
    def degrees_of_freedom(self) -> float:
        """The degrees of freedom of the effects' prior, which are infinite if it is normal."""
        return DEGREES_OF_FREEDOM if self.local_variances else np.inf

    @property
    def has_default_alpha_prior(self) -> bool:
        """Whether alpha has the wide prior, whose tail can make up most of its posterior mean."""
        return self.alpha_rate is None and "alpha" not in self.hyperprior_names

    def records_theta(self, data: Counts) -> bool:
        """Say whether a fit keeps draws of theta. If not, the summary averages theta instead."""
        return self.keep_theta or data.cells <= _MAX_CELLS_DRAWN

    def shown_column(self, data: Counts) -> int | None:
        """Return the column that `show_category` names, if any, or refuse an unknown name."""
        return None if self.show_category is None else data.place_of(self.show_category)

    def read(self, source: Any) -> Counts:
        data = self.reader.read(source)
        self.shown_column(data)  # so that a misspelt name is refused before a long fit
        return data

    def coords(self, data: Counts) -> dict[str, Any]:
        if not self.reader.covariates:
            return data.coords
        design = self.reader.design(data)
        coords = data.coords | design.coords | {"contrast": tuple(design.linear_contrasts)}
        return coords | ({"direction": ("upwards",)} if data.is_ordered else {})

    def hyperparameters(self, data: Counts) -> dict[str, Hyperparameter]:
        self._refuse_an_improper_posterior(data)
        feature = ("feature",) if data.features else ()
        records: dict[str, Hyperparameter] = {}
        if self.reader.covariates:
            categories = 1 if data.is_ordered else len(data.categories)
            records |= effects_prior.scales(self.reader.design(data), categories)
        records["alpha"] = Hyperparameter(
            Prior("exponential", (self.alpha_rate,)) if self.alpha_rate else WIDE_CONCENTRATION,
            dims=feature,
            may_vary_by=("group", *feature),
            may_be_improper=True,
            in_kernel=True,
        )
        records["beta"] = Hyperparameter(None, may_vary_by=("group", "category"))
        records["beta_prior"] = beta_prior(self.beta_prior, data)
        return records

    def _refuse_an_improper_posterior(self, data: Counts) -> None:
        """Only a group that holds two categories makes the likelihood vanish as alpha nears 0."""
        prior = dict(map(named_prior, self.hyperprior)).get("alpha")
        if prior is None or prior.is_proper:
            return
        for columns in data.blocks.values():
            if data.matrix[:, columns].count_nonzero(axis=1).max() < 2:
                raise InputError(
                    f"No group holds two categories, so the {prior.family} hyperprior gives no "
                    "proper posterior. Choose another."
                )

    def declare(self, data: Counts, hyper: Hyperparameters) -> None:
        import pytensor.tensor as pt

        from zoo.distributions.counts import by_category, dirichlet_multinomial
        from zoo.distributions.simplex import dirichlet

        alpha = hyper("alpha")
        if "beta" in hyper.given:
            beta = hyper("beta")
        else:
            beta = dirichlet("beta", hyper("beta_prior"), dims="category", starts=data.starts)
        log_beta = pt.log(beta)
        if self.reader.covariates:
            log_beta += self._declare_effects(data, hyper)
            log_beta -= pt.logsumexp(log_beta, axis=1, keepdims=True)
        log_a = pt.log(by_category(alpha, data)) + log_beta
        dirichlet_multinomial("counts", log_a, data.dense(), data.starts, ("group", "category"))

    def _declare_effects(self, data: Counts, hyper: Hyperparameters) -> Any:
        """Return what the covariates add to each group's log shares."""
        import pymc as pm

        from zoo.distributions.effects import contrasts, linear_predictor

        x = self.reader.design(data)
        dim = "direction" if data.is_ordered else "category"
        predictor, coefficient = linear_predictor(
            x, hyper, self.degrees_of_freedom, dim, zero_sum=not data.is_ordered
        )
        effect = contrasts(x, coefficient)
        if data.is_ordered:
            scores = effects_prior.scores(len(data.categories))
            predictor = predictor @ scores[None]
            effect *= scores[1] - scores[0]
        pm.Deterministic("effect", effect, dims=("contrast", dim))
        return predictor

    def quantities(self, data: Counts, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        quantities = self.learned_draws(data, posterior, "alpha", "beta_prior")
        if self.has_default_alpha_prior:
            quantities["log_alpha"] = np.log(posterior["alpha"])
        quantities.update(log_beta_prior(self.priors(data)["beta_prior"], posterior))
        quantities.update(self.learned_draws(data, posterior, "effect_scale", "group_scale"))
        names = [name for name in ("effect", "beta", "theta") if name in posterior]
        return quantities.merge(posterior[names])

    def with_observations(self, like: Counts, drawn: State) -> Counts:
        return like.simulated(drawn["counts"], self.reader.covariate_names)

    def schedule(self, data: Counts, sampler: Sampler) -> Schedule:
        if sampler == "nuts":
            return Schedule()
        is_costly = self.reader.covariates and data.matrix.nnz > _CELLS_OF_A_SLOW_SWEEP
        schedule = Schedule(tune=300, thin=1 if is_costly else 2)
        if self.reader.covariates or data.matrix.nnz > _CELLS_OF_A_SLOW_SWEEP:
            return schedule
        return schedule._replace(first_draws=schedule.draws)  # drawing is quicker than judging

    @classmethod
    def cases(cls) -> list[Case]:
        mixed = [[6, 1, 0, 0], [2, 2, 3, 0], [0, 0, 0, 0], [9, 0, 4, 0], [1, 5, 1, 0]]
        plots = pd.DataFrame(
            {
                "site": list("aabbcc"),
                "depth": [1.5, 3, 2, 6, 0.5, 4],
                "moss": [4, 2, 0, 1, 2, 0],
                "fern": [0, 1, 3, 2, 1, 0],
                "ivy": [1, 2, 0, 3, 0, 2],
            }
        )
        nested = plots.drop(columns="depth").assign(mown=list("yyyynn"))
        by_site = cls(alpha_rate=0.2).with_options(covariates="mown + (1 | site)")
        return [
            Case("bags", cls(alpha_rate=1), "bags"),
            Case("four colours", cls(beta_prior=(2, 1, 1, 0.7)), mixed),
            Case("shape bias", cls(hyperprior=("gamma(2, 0.5)",)), "shape-bias"),
            Case("plots in sites", by_site, nested),
            Case("ordered", by_site.with_options(ordered=True), nested),
            Case("covariates", cls(alpha_rate=0.2).with_options(covariates="site + depth"), plots),
        ]


MODEL = Overhypotheses
