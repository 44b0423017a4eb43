"""A Dirichlet-process mixture: clusters, with their number learned from the data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from zoo.blocks import kept
from zoo.blocks.draws import evenly_spaced, one_by_one, pooled, with_records
from zoo.contract import (
    Case,
    Concern,
    Draws,
    Exact,
    Fitter,
    Info,
    Model,
    Plots,
    Probes,
    Sampler,
    Schedule,
    Score,
    Simulation,
    State,
    Table,
)
from zoo.data import datasets
from zoo.data.counts.counts import numbered
from zoo.data.records.columns import RecordOptions
from zoo.data.records.records import Records
from zoo.errors import InputError, listed
from zoo.models.dp_mixture import clusters, exact, findings, partition, prediction
from zoo.models.dp_mixture.kernel import (
    MixtureKernel,
    draw_components,
    kept_layout,
    partition_quantities,
)
from zoo.models.dp_mixture.priors import Priors
from zoo.options import Finite, Items, Positive, option

if TYPE_CHECKING:
    import pymc as pm

Moderate = Annotated[float, Field(ge=1e-6, le=1e6)]
_MAX_TRUNCATION = 2000
_MAX_ROWS_EXPORTED_IN_PAIRS, _MAX_ROWS_IN_A_MATRIX = 2000, 20_000
_MAX_NUTS_WORK = 2_000_000
_ROW_UPDATES = 14_000_000
_ROWS_CALIBRATED = 30
_HELD_OUT_SHARE = 0.2
_KEPT_DIMS = {
    "z": ("row",),
    "stick_log_odds": ("stick",),
    "factors": ("component", "column", "other_column"),
    "shifts": ("component", "column"),
    "log_levels": ("component", "level"),
}


@dataclass(frozen=True, kw_only=True)
class DPMixture(RecordOptions, Model[Records]):
    info = Info(
        name="dp-mixture",
        summary="Clusters among the rows of a table: how many, how sure, and who is with whom.",
        story=(
            "A stick of length 1 is broken into the weights of T components. Each row\n"
            "picks a component z, then its cells from it. Missing cells and z are\n"
            "summed out in the graph.\n\n"
            "    alpha       ~ Exponential(1), unless given\n"
            "    v[k]        ~ Beta(1, alpha), and v[T] = 1\n"
            "    weight[k]   = v[k] (1 - v[1]) ... (1 - v[k - 1])\n"
            "    Sigma[k]    ~ InverseWishart(df, diag(scale))\n"
            "    mu[k]       ~ Normal(mean, Sigma[k] / kappa)\n"
            "    p[k, j]     ~ Dirichlet(feature_prior)\n"
            "    numbers     ~ Normal(mu[z], Sigma[z])\n"
            "    category[j] ~ Categorical(p[z, j])"
        ),
        oracle=f"A sum over all partitions, for the declared truncation: {exact.MAX_ROWS} rows.",
        tags=("tables", "clustering", "nonparametric"),
        references=(
            "Ishwaran and James (2001), Gibbs sampling methods for stick-breaking priors.",
            "Dahl (2003), An improved merge-split sampler for conjugate mixture models.",
            "Anderson (1991), The adaptive nature of human categorization.",
        ),
        default_data="penguins",
    )
    data_type = Records
    record_dims = MappingProxyType({"together": ("pair",)})

    alpha: Moderate | None = option(
        None, "Fix the concentration; learned if left out.", metavar="A"
    )
    truncation: Annotated[int, Field(ge=2, le=_MAX_TRUNCATION)] | None = option(
        None, "The number of components; by default, enough not to matter.", metavar="T"
    )
    prior_mean: Items[Finite] | None = option(
        None, "For all numeric columns, or each; by default the column's mean.", metavar="M|A,B"
    )
    prior_kappa: Moderate = option(0.25, "How many rows the prior mean is worth.", metavar="KAPPA")
    prior_df: Moderate | None = option(
        None, "Of the inverse Wishart; by default the numeric columns plus 2.", metavar="DF"
    )
    prior_scale: Items[Positive] | None = option(
        None, "In squared units; by default a fifth of the column's variance.", metavar="S|A,B"
    )
    feature_prior: Moderate = option(1.0, "The prior count of each category.", metavar="B")

    def priors(self, data: Records) -> Priors:
        """By default, a new cluster's rows have each column's own mean and variance."""
        columns = len(data.numeric)

        def per_column(given: tuple[float, ...] | None, flag: str, default: Any) -> np.ndarray:
            if given and len(given) not in (1, columns):
                raise InputError(
                    f"{flag} takes one value, or one for each of {listed(data.numeric)}."
                )
            return np.full(columns, given or default, dtype=float)

        df = self.prior_df or columns + 2.0
        if df < columns:
            raise InputError(
                f"--prior-df must be at least {columns}, the number of numeric columns."
            )
        # A row reaches the last component with prior chance (alpha / (1 + alpha)) ** (T - 1).
        enough = math.log(1000 * len(data.rows)) / math.log1p(1 / max(self.alpha or 0, 4))
        priors = Priors(
            self.alpha,
            self.truncation or int(np.clip(math.ceil(enough), 50, _MAX_TRUNCATION)),
            per_column(self.prior_mean, "--prior-mean", data.centres),
            self.prior_kappa,
            df,
            per_column(self.prior_scale, "--prior-scale", data.spreads**2 / 5),
            self.feature_prior,
        )
        if (np.abs(priors.standardised(data)) > 1e7).any():
            raise InputError(
                "--prior-mean and --prior-scale are far from the data; check their units."
            )
        return priors

    def declare(self, data: Records) -> pm.Model:
        from zoo.models.dp_mixture.declaration import declare

        model = declare(data, self.priors(data))
        if 1 < len(data.rows) <= exact.MAX_ROWS:
            model.add_coord("pair", exact.pair_labels(data))
        return model

    def kernel(self, data: Records) -> MixtureKernel:
        return MixtureKernel.of(data, self.priors(data))

    def schedule(self, data: Records, sampler: Sampler) -> Schedule:
        rows = len(data.rows)
        if sampler == "nuts":
            cells = rows * (len(data.numeric) + len(data.levels))
            if cells * self.priors(data).truncation > _MAX_NUTS_WORK:
                raise InputError("NUTS would take hours on this table. Use --sampler gibbs.")
            return Schedule()
        # Rows move between clusters more slowly the more columns they have.
        columns = len(data.numeric) + 2 * len(data.levels)
        wanted = 1000 * (10 if rows <= 100 else np.clip(3 + columns, 5, 30))
        sweeps = int(np.clip(_ROW_UPDATES / rows, 250, wanted))
        return Schedule(max(150, sweeps // 10), min(sweeps, 1000), max(1, sweeps // 1000))

    def chain_bytes(self, data: Records, sampler: Sampler, draws: int) -> int:
        slots, size = kept_layout(data, self.priors(data).truncation)
        return slots * size + draws * (size if sampler == "nuts" else 200)

    def complete(
        self, data: Records, draws: Draws, rng: np.random.Generator
    ) -> dict[str, xr.Dataset]:
        priors = self.priors(data)
        if not draws.states:
            draws = self._with_assignments(data, draws.posterior, rng)
        chains = [kept.kept(state) for state in draws.states]
        whole = xr.Dataset(
            {
                name: (("chain", "draw", *dims), np.array([chain[name] for chain in chains]))
                for name, dims in _KEPT_DIMS.items()
            },
            coords={"row": list(data.rows)},
        )
        best, certainty = partition.best_partition(pooled(whole["z"]))
        whole = whole.assign(cluster=("row", best), certainty=("row", certainty))
        groups = {"posterior": draws.posterior, "mixture": whole}

        each = min(whole.sizes["draw"], prediction.affordable_draws(data, priors) // len(chains))
        if each >= min(whole.sizes["draw"], 25):
            some = whole.isel(draw=evenly_spaced(whole.sizes["draw"], each))
            logs = prediction.log_likelihood(data, priors, some, np.arange(len(chains) * each))
            groups["log_likelihood"] = xr.Dataset(
                {"rows": (("chain", "draw", "row"), logs.reshape(len(chains), each, -1))},
                coords={"chain": range(len(chains)), "draw": range(each), "row": list(data.rows)},
            )
        return groups

    def _with_assignments(
        self, data: Records, posterior: xr.Dataset, rng: np.random.Generator
    ) -> Draws:
        """NUTS draws in the form of Gibbs draws, by drawing z given the parameters."""
        kernel, records = self.kernel(data), []
        states = [kernel.room_to_keep() for _ in range(posterior.sizes["chain"])]
        for chain, drawn in one_by_one(posterior):
            components, z, _ = kernel.given_parameters(drawn, rng)
            kept.offer(states[chain], ({"z": z} | components._asdict()).copy)
            records.append(kernel.describe(z))
        posterior = with_records(posterior, records, self.record_dims)
        if "pair" in posterior.dims:
            posterior.coords["pair"] = exact.pair_labels(data)
        return Draws(posterior, states)

    def quantities(self, data: Records, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        names = ["n_clusters", "alpha", "entropy", "partition_fit", "together"]
        return posterior[[name for name in names if name in posterior]]

    def concerns(self, data: Records, idata: xr.DataTree) -> list[Concern]:
        return [findings.truncation_concern(self.priors(data), idata["posterior"].to_dataset())]

    def findings(self, data: Records, idata: xr.DataTree) -> list[Table]:
        groups = idata["posterior"].to_dataset(), idata["mixture"].to_dataset()
        return findings.tables(data, self.priors(data), *groups)

    def plots(self, data: Records, idata: xr.DataTree) -> Plots:
        from zoo.models.dp_mixture import plots

        tables, whole = (
            {t.key: t.frame for t in self.findings(data, idata)},
            idata["mixture"].to_dataset(),
        )
        found: Plots = {}
        if data.numeric:
            found["density"] = lambda: plots.density(data, tables["density"])
        if len(data.numeric) > 1:
            found["partition"] = lambda: plots.partition(data, whole)
        found["n_clusters"] = lambda: plots.number_of_clusters(tables["n_clusters"])
        return found | {"co_clustering": lambda: plots.together(data, whole)}

    def co_clustering(self, idata: xr.DataTree) -> pd.DataFrame:
        """For every two rows, the estimated chance that they are in one cluster."""
        z = idata["mixture"].dataset["z"]
        if z.sizes["row"] > _MAX_ROWS_IN_A_MATRIX:
            raise InputError(f"The matrix is limited to {_MAX_ROWS_IN_A_MATRIX:,} rows.")
        rows = z["row"].to_index()
        return pd.DataFrame(partition.co_clustering(pooled(z)), rows, list(rows))

    def exports(self, data: Records, idata: xr.DataTree) -> dict[str, pd.DataFrame | str]:
        small = len(data.rows) <= _MAX_ROWS_EXPORTED_IN_PAIRS
        return {"co_clustering.csv": self.co_clustering(idata)} if small else {}

    def exact(self, data: Records) -> Exact:
        return exact.posterior(data, self.priors(data))

    def exact_is_quick(self, data: Records) -> bool:
        return len(data.rows) <= 13

    def score(self, data: Records, rng: np.random.Generator, fit: Fitter) -> Score:
        if exact.covers(data):
            return super().score(data, rng, fit)
        rows = rng.permutation(len(data.rows))
        test, training = np.split(rows, [max(2, round(_HELD_OUT_SHARE * len(rows)))])
        known = data.select(np.sort(training))
        whole = fit(self, known)["mixture"].to_dataset()
        logs = prediction.predict(data.select(test), self.priors(known), whole)["log_density"]
        method = f"{len(test):,} held-out rows, the same for every setting"
        return Score(logs.mean(), logs.sem(), method, "log density a row")

    def simulate(
        self, like: Records, rng: np.random.Generator, size: int | None
    ) -> Simulation[Records]:
        if size:
            like = replace(like.select(np.arange(size) % len(like.rows)), rows=numbered(size))
        kernel = self.kernel(like)
        priors, alpha = kernel.priors, self.alpha or rng.exponential()
        nothing = clusters.empty(kernel.rows, priors.truncation)
        components = draw_components(kernel.rows, nothing, alpha, rng)
        z = rng.choice(priors.truncation, len(like.rows), p=np.exp(components.log_weights))
        x, codes = components.rows_from(z, like.level_starts, rng)
        simulated = replace(
            like,
            values=np.where(np.isnan(like.values), np.nan, priors.mean + np.sqrt(priors.scale) * x),
            codes=np.where(like.codes < 0, -1, codes).astype(np.int32),
            notes=(),
        )
        learned = {} if self.alpha else {"alpha": np.array(alpha)}
        found = partition_quantities(z) | learned
        truth = xr.Dataset({k: (self.record_dims.get(k, ()), v) for k, v in found.items()})
        if "pair" in truth.dims:
            truth.coords["pair"] = exact.pair_labels(like)
        variables = components.to_natural_variables(kernel.groups, priors.kappa)
        return Simulation(simulated, truth, variables | learned)

    def design(self, data: Records, full_size: bool) -> tuple[Model[Records], Records]:
        return self, data if full_size else data.select(
            evenly_spaced(len(data.rows), _ROWS_CALIBRATED)
        )

    def probes(self, data: Records, variables: State, rng: np.random.Generator) -> Probes:
        _, z, log_likelihood = self.kernel(data).given_parameters(variables, rng)
        found = partition_quantities(z) | ({} if self.alpha else {"alpha": variables["alpha"]})
        scalars = {name: float(value) for name, value in found.items() if name != "together"}
        return scalars | {"first_with_last": z[0] == z[-1], "log_likelihood": log_likelihood}

    def predict(
        self, data: Records, idata: xr.DataTree, new: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        """For new rows, with their missing cells predicted; with none, for the fitted rows."""
        rows = data if new is None else self.read_new(datasets.resolve(new), data)
        table = prediction.predict(rows, self.priors(data), idata["mixture"].to_dataset())
        table = table.join(prediction.exact_predictions(data, rows, self.priors(data)))
        note = (
            "Estimates for each row as a new one, apart from the others: the log density of its "
            "observed cells, the chance of a new cluster and of each cluster of the best "
            "partition, and its missing cells."
        )
        table.attrs = {
            "note": note,
            "mean_log_density": table["log_density"].mean(),
        }
        return table

    @classmethod
    def cases(cls) -> list[Case]:
        mixed = pd.DataFrame(
            {
                "x": [-1.1, -0.6, 0.2, 1.3, 0.9],
                "y": [0.5, None, -0.8, 1.0, None],
                "kind": ["a", "a", None, "b", "c"],
            }
        )
        return [
            Case(
                "mixed, incomplete",
                cls(truncation=4, prior_kappa=1, prior_df=5, prior_scale=(2,)),
                mixed,
            ),
            Case("six items", cls(alpha=7 / 3, truncation=6), "six-items"),
        ]


MODEL = DPMixture
