"""A Dirichlet-process mixture: clusters, with their number learned from the data."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from zoo.contract import (
    Case,
    Fitter,
    Hyperparameter,
    Hyperparameters,
    Info,
    Model,
    Sampler,
    Schedule,
    State,
)
from zoo.errors import InputError
from zoo.families.mixtures import prediction
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.columns.levels.definition import Levels
from zoo.families.mixtures.reader import MixtureReader
from zoo.families.partitions import estimates
from zoo.families.partitions.sticks import MAX_TRUNCATION, enough_components
from zoo.findings import Score
from zoo.models.dp_mixture.group_summary import GroupSummary
from zoo.models.dp_mixture.kernel import MixtureKernel
from zoo.models.dp_mixture.oracle import MixtureOracle
from zoo.models.dp_mixture.plates import PLATES
from zoo.models.dp_mixture.summary import MixtureSummary
from zoo.numerics.draws import pooled
from zoo.options import Finite, Items, Positive, option
from zoo.priors import Prior

Moderate = Annotated[float, Field(ge=1e-6, le=1e6)]
Truncation = Annotated[int, Field(ge=2, le=MAX_TRUNCATION)]
_MAX_ROWS_IN_A_MATRIX = 20_000
_MAX_NUTS_WORK = 2_000_000
_ROW_UPDATES = 14_000_000
_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class DPMixture(Model[MixtureCases]):
    """The options and the story. `zoo.families.mixtures.columns` has each column type's part."""

    info = Info(
        name="dp-mixture",
        summary="Groups among the rows of a table: how many, how sure, and who is with whom.",
        story=(
            "A stick of length 1 is broken into the weights of T components. Each row\n"
            "picks a component z, then its cells from it. Missing cells and z are\n"
            "summed out in the graph. Unless they are given, alpha, kappa, df and each\n"
            "column's mean, scale and dispersion are learned.\n\n"
            "    v[k]         ~ Beta(1, alpha), and v[T] = 1\n"
            "    weights[k]   = v[k] (1 - v[1]) ... (1 - v[k - 1])\n"
            "    Sigma[k]     ~ InverseWishart(df, diag(scale))\n"
            "    mu[k]        ~ Normal(mean, Sigma[k] / kappa)\n"
            "    p[k, j]      ~ Dirichlet(feature_prior)\n"
            "    q[k, j]      ~ Beta(1, 1 + dispersion[j] / the column's mean)\n"
            "    measurements ~ Normal(mu[z], Sigma[z])\n"
            "    category[j]  ~ Categorical(p[z, j]), as are ratings\n"
            "    count[j]     ~ NegativeBinomial(dispersion[j], q[z, j])"
        ),
        tags=("tables", "clustering", "nonparametric"),
        references=(
            "Ishwaran and James (2001), Gibbs sampling methods for stick-breaking priors.",
            "Dahl (2003), An improved merge-split sampler for conjugate mixture models.",
            "Hennig (2010), Methods for merging Gaussian mixture components.",
            "Anderson (1991), The adaptive nature of human categorization.",
        ),
        plates=PLATES,
        default_data="penguins",
    )
    kernel = MixtureKernel
    oracle = MixtureOracle
    monitors = ("partition_fit",)

    reader: MixtureReader = MixtureReader()
    clusters: Annotated[int, Field(ge=1, le=MAX_TRUNCATION)] | None = option(
        None,
        "Fit a finite mixture of this many components, with Dirichlet(alpha) weights.",
        metavar="K",
    )
    alpha: Moderate | None = option(
        None,
        "Fix the concentration, which says how readily rows start new clusters. By default it is "
        "learned, or is 1 with --clusters.",
        metavar="A",
    )
    truncation: Truncation | None = option(
        None,
        "Fix the number of components at which the Dirichlet process is cut off. By default it "
        "grows until it does not matter.",
        metavar="T",
    )
    min_truncation: Truncation = option(
        50, "Start with at least this many components, unless --truncation fixes them.", metavar="T"
    )
    prior_mean: Items[Finite] | None = option(
        None,
        "Fix the prior mean of the clusters' centres: one value, or one for each column of "
        "measurements. By default it is learned, or with --prior-scale is each column's mean.",
        metavar="M|A,B",
    )
    prior_kappa: Moderate | None = option(
        None,
        "Fix how many rows the prior mean of the centres is worth. By default it is learned.",
        metavar="KAPPA",
    )
    prior_df: Moderate | None = option(
        None,
        "Fix the degrees of freedom of the inverse Wishart prior on the clusters' covariances. By "
        "default they are learned, or with --prior-scale are 2 more than the measured columns.",
        metavar="DF",
    )
    prior_scale: Items[Positive] | None = option(
        None,
        "Fix the scale of the inverse Wishart prior on the covariances, in squared units: "
        "one value, or one for each column. Every numeric column that --counts does not name is "
        "then a measurement. By default it is learned.",
        metavar="S|A,B",
    )
    feature_prior: Moderate = option(
        1.0, "The prior count of each category in each cluster.", metavar="B"
    )
    rating_prior: Moderate | None = option(
        None,
        "Fix the prior count of each rating in each cluster. By default it is learned.",
        metavar="B",
    )
    dispersion: Moderate | None = option(
        None,
        "Fix the negative binomial dispersion of counts, which are Poisson when it is large. By "
        "default it is learned.",
        metavar="R",
    )
    pieces: bool = option(
        default=False,
        help="Report the normal components themselves. By default, those that no real valley of "
        "the density separates are joined into groups.",
    )
    keep_draws: bool = option(
        default=False,
        help="Keep every draw of every component's weight and parameters, however large they are.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.clusters and self.truncation:
            raise InputError("--clusters and --truncation both set the components; give one.")

    @property
    def is_finite(self) -> bool:
        """Whether the weights are a symmetric Dirichlet, and not a Dirichlet process."""
        return self.clusters is not None

    @property
    def joins_components(self) -> bool:
        """Whether the answer is of groups, and not of the components themselves."""
        return not (self.is_finite or self.pieces)

    @property
    def summary(self) -> type[MixtureSummary]:
        """What reports the fit: as groups, or as components."""
        return GroupSummary if self.joins_components else MixtureSummary

    def components(self, data: MixtureCases) -> int:
        """Return the number of components in the graph."""
        enough = enough_components(len(data.rows), max(self.alpha or 0, 4))
        return self.clusters or self.truncation or max(enough, self.min_truncation)

    def read(self, source: Any) -> MixtureCases:
        # A given scale states the whole normal model, so the reader is to assume nothing.
        return self.reader.read(source, as_measured=self.prior_scale is not None)

    def hyperparameters(self, data: MixtureCases) -> dict[str, Hyperparameter]:
        usual_alpha = 1.0 if self.is_finite else Prior("exponential", (1.0,))
        records = {"alpha": Hyperparameter(self.alpha or usual_alpha, in_kernel=True)}
        for columns in data.column_types:
            records |= columns.hyperparameters(self.option_values())
        return records

    def declare(self, data: MixtureCases, hyper: Hyperparameters) -> None:
        from zoo.distributions.mixture import BEYOND_PYMC, mixture_rows
        from zoo.distributions.sticks import stick_breaking

        log_weights = stick_breaking(hyper("alpha"), self.components(data), finite=self.is_finite)
        parameters: dict[str, Any] = {}
        for columns in data.column_types:
            parameters |= columns.declare(hyper, BEYOND_PYMC)
        mixture_rows("rows", data, log_weights, parameters)

    def quantities(self, data: MixtureCases, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        alpha = self.learned_draws(data, posterior, "alpha")
        others = [name for name in ("entropy", "partition_fit", "together") if name in posterior]
        return posterior[["n_clusters"]].merge(alpha).merge(posterior[others])

    def with_observations(self, like: MixtureCases, drawn: State) -> MixtureCases:
        return like.with_cells(drawn["rows"])

    def schedule(self, data: MixtureCases, sampler: Sampler) -> Schedule:
        rows = len(data.rows)
        if sampler == "nuts":
            if data.cells.size * self.components(data) > _MAX_NUTS_WORK:
                raise InputError("NUTS would take hours on this table. Use --sampler gibbs.")
            return Schedule()
        # Rows move between clusters more slowly the more columns they have; levels count twice.
        columns = len(data.columns) + len(data.of_type(Levels))
        thousands = np.clip(3 + columns, 5, 30)
        if self.joins_components:  # groups settle long before the number of their pieces does
            thousands = min(thousands, 12)
        wanted = 1000 * (10 if rows <= 100 else thousands)
        sweeps = int(np.clip(_ROW_UPDATES / rows, 250, wanted))
        return Schedule(
            tune=max(150, sweeps // 20), draws=min(sweeps, 1000), thin=max(1, sweeps // 1000)
        )

    def co_clustering(self, idata: xr.DataTree) -> pd.DataFrame:
        """Return, for every two rows, the estimated probability of one component."""
        z = idata["mixture"].dataset["z"]
        if z.sizes["row"] > _MAX_ROWS_IN_A_MATRIX:
            raise InputError(f"The matrix is limited to {_MAX_ROWS_IN_A_MATRIX:,} rows.")
        rows = z["row"].to_index()
        return pd.DataFrame(estimates.co_clustering(pooled(z)), rows, list(rows))

    def score(self, data: MixtureCases, rng: np.random.Generator, fit: Fitter) -> Score | None:
        if MixtureOracle(self, data).enumeration.is_in_reach:
            return None
        rows = rng.permutation(len(data.rows))
        test, training = np.split(rows, [max(2, round(_HELD_OUT_SHARE * len(rows)))])
        kept = fit(self, data.select(np.sort(training)))["mixture"].to_dataset()
        logs = prediction.predict(data.select(test), kept)["log_density"]
        method = f"{len(test):,} held-out rows, the same for every setting"
        return Score(
            logs.mean(), logs.sem(), method, "log density a row", pointwise=logs.to_numpy()
        )

    @classmethod
    def cases(cls) -> list[Case]:
        mixed = pd.DataFrame(
            {
                "x": [-1.1, -0.6, 0.2, 1.3, 0.9],
                "y": [0.5, None, -0.8, 1.0, None],
                "kind": ["a", "a", None, "b", "c"],
            }
        )
        counted = pd.DataFrame({"x": [-1.1, -0.6, 0.2, 1.3], "visits": [0, 3, None, 1]})
        fixed = cls(truncation=4, prior_kappa=1, prior_df=5, prior_scale=(2,))
        finite = cls(clusters=3, prior_kappa=1, reader=MixtureReader(counts=("visits",)))
        return [
            Case("mixed, incomplete", fixed, mixed),
            Case("six items", cls(alpha=7 / 3, truncation=6), "six-items"),
            Case("finite, learned", finite, counted),
        ]


MODEL = DPMixture
