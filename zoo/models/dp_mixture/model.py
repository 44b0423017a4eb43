"""A Dirichlet-process mixture: clusters, with their number learned from the data."""

from __future__ import annotations

from dataclasses import dataclass, replace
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
from zoo.contract.unconverted import Unconverted, bare
from zoo.data.cases import Cases
from zoo.errors import InputError, listed
from zoo.families.mixtures.cases import ORDINAL, MixtureCases, cases_of, without_classes
from zoo.families.partitions import estimates
from zoo.families.partitions.sticks import MAX_TRUNCATION, enough_components
from zoo.findings import Exact, Score
from zoo.models.dp_mixture import oracle, prediction
from zoo.models.dp_mixture.kernel import MixtureKernel
from zoo.models.dp_mixture.summary import MixtureSummary
from zoo.numerics.draws import pooled
from zoo.options import Finite, Items, Positive, flag, option
from zoo.priors import Prior, Priors
from zoo.readers.cases.reader import CaseReader

Moderate = Annotated[float, Field(ge=1e-6, le=1e6)]
Components = Annotated[int, Field(ge=2, le=MAX_TRUNCATION)]
_MAX_ROWS_IN_A_MATRIX = 20_000
_MAX_NUTS_WORK = 2_000_000
_ROW_UPDATES = 14_000_000
_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class DPMixture(Unconverted, Model[MixtureCases]):
    info = Info(
        name="dp-mixture",
        summary="Clusters among the rows of a table: how many, how sure, and who is with whom.",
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
            "Anderson (1991), The adaptive nature of human categorization.",
        ),
        default_data="penguins",
    )
    oracle_description = (
        f"A sum over all partitions, for the declared truncation: {oracle.MAX_ROWS} rows. A "
        "learned base measure is integrated out by importance sampling."
    )
    summary = MixtureSummary
    monitors = ("partition_fit",)

    reader: CaseReader = CaseReader()
    normal: Items[str] | None = option(
        None, "Numeric columns to take as measurements, however tied.", metavar="A,B"
    )
    counts: Items[str] | None = option(None, "Numeric columns to take as counts.", metavar="A,B")
    classes: str | None = option(
        None, "Known classes: left out, and compared with the clusters.", metavar="COLUMN"
    )
    clusters: Annotated[int, Field(ge=1, le=MAX_TRUNCATION)] | None = option(
        None, "Fit a finite mixture, with Dirichlet(alpha) weights.", metavar="K"
    )
    alpha: Moderate | None = option(
        None, "Fix the concentration; else it is learned, or 1 with --clusters.", metavar="A"
    )
    truncation: Components | None = option(
        None, "Fix the number of components; else it grows as needed.", metavar="T"
    )
    min_truncation: Components = option(50, "The least that it grows from.", metavar="T")
    prior_mean: Items[Finite] | None = option(
        None,
        "For all normal columns, or each; learned, or with --prior-scale their means.",
        metavar="M|A,B",
    )
    prior_kappa: Moderate | None = option(
        None, "How many rows the prior mean is worth; learned if left out.", metavar="KAPPA"
    )
    prior_df: Moderate | None = option(
        None, "Of the inverse Wishart; learned, or with --prior-scale columns + 2.", metavar="DF"
    )
    prior_scale: Items[Positive] | None = option(
        None, "In squared units, taking all numbers as normal; else learned.", metavar="S|A,B"
    )
    feature_prior: Moderate = option(1.0, "The prior count of each category.", metavar="B")
    rating_prior: Moderate | None = option(
        None, "The prior count of each rating; learned if left out.", metavar="B"
    )
    dispersion: Moderate | None = option(
        None, "Of counts, which are Poisson if it is large; learned if left out.", metavar="R"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.clusters and self.truncation:
            raise InputError("--clusters and --truncation both set the components; give one.")

    def read(self, source: Any) -> MixtureCases:
        classes, named = None, {"normal": self.normal or (), "counts": self.counts or ()}
        if isinstance(source, Cases):
            records = source
        else:
            grid = self.reader.read_grid(source)
            named = {kind: tuple(grid.column(name).name for name in named[kind]) for kind in named}
            grid.kept |= {name.casefold() for names in named.values() for name in names}
            records = self.reader.read_columns(
                grid, grid.column(self.classes) if self.classes else None
            )
            if self.classes:
                records, classes = without_classes(records)
        if self.prior_scale:
            named["normal"] = tuple(set(records.numeric) - set(named["counts"]))
        cases = cases_of(records, named["normal"], named["counts"], not self.prior_scale)
        return cases if classes is None else replace(cases, classes=classes)

    def hyperparameters(self, data: MixtureCases) -> dict[str, Hyperparameter]:
        found: dict[str, Any] = {}
        found["alpha"] = self.alpha or (1.0 if self.clusters else Prior("exponential", (1.0,)))
        if columns := len(data.normal):
            centres, variances = data.centres[data.normal], data.spreads[data.normal] ** 2
            mean = Prior("normal", (tuple(centres), tuple(3 * np.sqrt(variances))))
            # The floor on the scale keeps Sigma invertible when columns depend on each other.
            floors = np.minimum(1e-8 * variances, data.steps[data.normal] ** 2)
            scale = Prior(
                "lognormal", (tuple(np.log((columns + 1) * variances)), 3.0), tuple(floors)
            )
            df = Prior("lognormal", (np.log(columns + 1) + 2, 2.0), lower=columns + 1.0)
            found |= {
                "prior_mean": self._per_column(
                    "prior_mean", data, centres if self.prior_scale else mean
                ),
                # Were kappa free to grow, clusters could coincide, in any number.
                "prior_kappa": self.prior_kappa or Prior("gamma", (0.25, 10.0)),
                "prior_df": self.prior_df or (columns + 2.0 if self.prior_scale else df),
                "prior_scale": self._per_column("prior_scale", data, scale),
            }
        if ORDINAL in data.likelihoods:
            found["rating_prior"] = self.rating_prior or Prior("exponential", (2.0,))
        if data.levels:
            found["feature_prior"] = self.feature_prior
        if len(data.counted):
            found["dispersion"] = self.dispersion or Prior("lognormal", (3.0, 2.0))
        extra: dict[str, dict[str, Any]] = {
            "prior_mean": {"dims": ("measure",), "support": "real"},
            "prior_scale": {"dims": ("measure",)},
            "prior_df": {"lower": float(columns)},
            "rating_prior": {"dims": ("rating",)},
            "feature_prior": {"may_vary_by": ("category",), "in_kernel": False},
            "dispersion": {"dims": ("counted",)},
        }
        return {
            name: Hyperparameter(value, **{"in_kernel": True} | extra.get(name, {}))
            for name, value in found.items()
        }

    def declare(self, data: MixtureCases, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions.mixture import Layout, mixture_rows
        from zoo.distributions.normal_wishart import inverse_wishart, normal
        from zoo.distributions.simplex import dirichlet
        from zoo.distributions.sticks import stick_breaking

        coords = data.coords
        log_weights = stick_breaking(hyper("alpha"), self.components(data), bool(self.clusters))
        parts = {}
        if "measure" in coords:
            df, scale = hyper("prior_df"), hyper("prior_scale")
            mean, kappa = hyper("prior_mean"), hyper("prior_kappa")
            dims = "component", "measure"
            parts["Sigma"] = inverse_wishart("Sigma", df, scale, (*dims, "other_measure"))
            parts["mu"] = normal("mu", mean, parts["Sigma"] / kappa, dims)
        if "level" in coords:
            counts = [hyper("rating_prior")] if "rating" in coords else []
            if "category" in coords:
                feature = hyper("feature_prior")
                counts.append(feature * np.ones(len(coords["category"])))
            parts["p"] = dirichlet(
                "p", pm.math.concatenate(counts), ("component", "level"), data.starts
            )
        if "counted" in coords:
            r = parts["dispersion"] = hyper("dispersion")
            typical = data.centres[data.counted]
            parts["q"] = pm.Beta("q", 1, 1 + r / typical, dims=("component", "counted"))
        layout = Layout(data.normal, data.counted, data.levelled, data.supports)
        dither = np.pad(data.dither, [(0, 0), (0, len(data.levels))])
        mixture_rows("rows", log_weights, layout, data.cells, dither, ("row", "column"), **parts)

    def quantities(self, data: MixtureCases, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        found = posterior[["n_clusters"]].merge(self.learned_draws(data, posterior, "alpha"))
        names = "entropy", "partition_fit", "together"
        return found.merge(posterior[[name for name in names if name in posterior]])

    def components(self, data: MixtureCases) -> int:
        """Return the number of components in the graph."""
        enough = enough_components(len(data.rows), max(self.alpha or 0, 4))
        return self.clusters or self.truncation or max(enough, self.min_truncation)

    def _per_column(self, name: str, data: MixtureCases, default: Any) -> Any:
        if (given := getattr(self, name)) is None:
            return default
        if len(given) == len(data.numeric):
            return np.array(given)[data.normal]
        if len(given) not in (1, len(data.normal)):
            names = listed(data.names(data.normal))
            raise InputError(f"{flag(name)} takes one value, or one for each of {names}.")
        return np.full(len(data.normal), given)

    def priors(self, data: MixtureCases) -> Priors:
        priors, columns = super().priors(data), len(data.normal)
        if not columns:
            return priors
        df, mean, scale = (bare(priors)[name] for name in ("prior_df", "prior_mean", "prior_scale"))
        if not isinstance(df, Prior) and df < columns:
            raise InputError(
                f"--prior-df must be at least {columns}, the number of normal columns."
            )
        mean = data.centres[data.normal] if isinstance(mean, Prior) else mean
        scale = data.spreads[data.normal] ** 2 if isinstance(scale, Prior) else scale
        if (self.prior_mean or self.prior_scale) and (
            abs(data.measurements - mean) > 1e7 * np.sqrt(scale)
        ).any():
            raise InputError(
                "--prior-mean and --prior-scale are far from the data; check their units."
            )
        return priors

    def with_observations(self, like: MixtureCases, drawn: State) -> MixtureCases:
        return like.with_cells(drawn["rows"])

    def make_kernel(self, data: MixtureCases, priors: Priors) -> MixtureKernel:
        return MixtureKernel.of(data, priors, self.components(data), bool(self.clusters))

    def schedule(self, data: MixtureCases, sampler: Sampler) -> Schedule:
        rows = len(data.rows)
        if sampler == "nuts":
            if data.cells.size * self.components(data) > _MAX_NUTS_WORK:
                raise InputError("NUTS would take hours on this table. Use --sampler gibbs.")
            return Schedule()
        # Rows move between clusters more slowly the more columns they have.
        columns = len(data.columns) + len(data.levelled)
        wanted = 1000 * (10 if rows <= 100 else np.clip(3 + columns, 5, 30))
        sweeps = int(np.clip(_ROW_UPDATES / rows, 250, wanted))
        return Schedule(max(150, sweeps // 10), min(sweeps, 1000), max(1, sweeps // 1000))

    def co_clustering(self, idata: xr.DataTree) -> pd.DataFrame:
        """Return, for every two rows, the estimated chance that they are in one cluster."""
        z = idata["mixture"].dataset["z"]
        if z.sizes["row"] > _MAX_ROWS_IN_A_MATRIX:
            raise InputError(f"The matrix is limited to {_MAX_ROWS_IN_A_MATRIX:,} rows.")
        rows = z["row"].to_index()
        return pd.DataFrame(estimates.co_clustering(pooled(z)), rows, list(rows))

    def exact(self, data: MixtureCases) -> Exact:
        return oracle.posterior(
            data, self.bare_priors(data), self.components(data), bool(self.clusters)
        )

    def exact_is_quick(self, data: MixtureCases) -> bool:
        return len(data.rows) <= (8 if oracle.learned_sizes(data, self.bare_priors(data)) else 13)

    def score(self, data: MixtureCases, rng: np.random.Generator, fit: Fitter) -> Score | None:
        if oracle.covers(data, self.bare_priors(data)):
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
        return [
            Case("mixed, incomplete", fixed, mixed),
            Case("six items", cls(alpha=7 / 3, truncation=6), "six-items"),
            Case("finite, learned", cls(clusters=3, counts=("visits",), prior_kappa=1), counted),
        ]


MODEL = DPMixture
