"""What a mixture's fit comes to: the best partition, its tables and pictures, and predictions."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from zoo import datasets
from zoo.contract import Plots, State
from zoo.families import kept
from zoo.families.mixtures import checks, parameters, prediction
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.columns.measurements.definition import SPREAD
from zoo.families.mixtures.components import DIMS, Components
from zoo.families.mixtures.reader import as_new_rows
from zoo.families.partitions import estimates
from zoo.families.partitions.summary import PartitionSummary
from zoo.findings import Departure, Table
from zoo.models.dp_mixture import crp
from zoo.models.dp_mixture.oracle import MixtureOracle
from zoo.numerics.draws import evenly_spaced, pooled

_MAX_ROWS_EXPORTED_IN_PAIRS = 2000
_FEWEST_POINTWISE_DRAWS = 25
_MOST_POINTWISE_DRAWS = 125
_SIZES_SHOWN = 8
_HARMLESS_FACTOR = 1.5


class MixtureSummary(PartitionSummary[MixtureCases]):
    """Reports the components themselves as the clusters, as under --pieces or --clusters."""

    saved_as = "mixture"
    _ON_WRONG_SHAPES = (
        "The clusters may then follow the columns' shapes and not real groups. Take logs of "
        "skewed columns, or leave columns out with --ignore."
    )

    @property
    def is_finite(self) -> bool:
        return self.model.is_finite

    def concentration(self) -> float:
        return self.model.alpha or float(self.posterior["alpha"].quantile(0.9))

    @cached_property
    def _profiles(self) -> parameters.Profiles:
        return parameters.profiles(self.data, self.whole)

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        names = [name for name in kept.kept(states[0]) if name in self.posterior]
        dims: dict[str, Any] = {name: self.posterior[name].dims[2:] for name in names}
        return {"mixture": self.whole_draws(states, dims | DIMS, self.data.rows)}

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        groups = {"predictive_checks": checks.predictive_checks(self.data, self.whole, rng)}
        if "log_likelihood" not in self.idata:
            groups["log_likelihood"] = self._log_likelihood(self.whole)
        return groups

    def _log_likelihood(self, whole: xr.Dataset) -> xr.Dataset:
        """Return each row's log likelihood in some whole draws, if enough are affordable."""
        chains = whole.sizes["chain"]
        available = whole.sizes["draw"]
        affordable = prediction.affordable_draws(self.data, whole) // chains
        draws = min(available, affordable, _MOST_POINTWISE_DRAWS)
        if draws < min(available, _FEWEST_POINTWISE_DRAWS):
            return xr.Dataset()
        thinned = whole.isel(draw=evenly_spaced(available, draws))
        picked = Components.from_kept(thinned, np.arange(chains * draws))
        logs = np.array([logsumexp(draw.log_joint(self.data), axis=1) for draw in picked])
        return xr.Dataset(
            {"rows": (("chain", "draw", "row"), logs.reshape(chains, draws, -1))},
            {"chain": range(chains), "draw": thinned["draw"], "row": thinned["row"]},
        )

    def draws(self, count: int, rng: np.random.Generator) -> State:
        picks = self.picks(count)
        drawn = [draw.variables(self.data) for draw in Components.from_kept(self.whole, picks)]
        variables = {name: np.array([draw[name] for draw in drawn]) for name in drawn[0]}
        learned = [name for name in self.model.priors(self.data) if name in self.posterior]
        return variables | {name: pooled(self.whole[name])[picks] for name in learned}

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        return quantities[["n_clusters", "entropy"]]

    def misfit(self, departure: Departure) -> str:
        if not departure.is_beyond(_HARMLESS_FACTOR):
            return ""
        if departure.statistic == SPREAD:
            return (
                "The prior then sets the components' width, and the rows do not, so groups may be "
                "run together or cut up. Leave out --prior-scale and --prior-df."
            )
        return self._ON_WRONG_SHAPES

    def answer(self) -> str:
        large = self.sizes[estimates.is_sizeable(self.sizes)]
        text = f"The rows form {self._how_many(len(large))}"
        if len(large) > 1 and large[0] == large[-1]:
            text += f", of {large[0]:,} rows each"
        elif 1 < len(large) <= _SIZES_SHOWN:
            text += f", of {', '.join(f'{size:,}' for size in large[:-1])} and {large[-1]:,} rows"
        elif len(large) > 1:
            text += f", of {large[-1]:,} to {large[0]:,} rows"
        if strays := self.sizes.sum() - large.sum():
            text += f"; {strays:,} other {'rows stand' if strays > 1 else 'row stands'} apart"
        text += f". A row's mean certainty is {self.whole['certainty'].values.mean():.2f}."
        text += self._reservations(len(large))
        if self._agreement is not None:
            index = estimates.adjusted_rand_index(self._agreement.to_numpy())
            text += f" The adjusted Rand index with the known classes is {index:.2f}."
        return text

    def _how_many(self, count: int) -> str:
        return f"{count} cluster{'s' if count > 1 else ''}"

    def _reservations(self, count: int) -> str:
        """Return what qualifies the answer of that many clusters."""
        return self.undecided_split()

    def row_table(self) -> Table:
        table = super().row_table()
        return replace(table, frame=table.frame.assign(piece=self.whole["piece"].values + 1))

    @cached_property
    def _agreement(self) -> pd.DataFrame | None:
        """The known classes by cluster, if any row has one."""
        known = self.data.classes != ""
        if not known.any():
            return None
        table = pd.crosstab(self.data.classes[known], self.whole["cluster"].values[known] + 1)
        return table.add_prefix("cluster_").rename_axis(index="class", columns=None)

    @cached_property
    def _counts(self) -> Table:
        note = "Occupied components, however small. A group is often made of several."
        if self.model.alpha and not self.model.clusters:
            expected = crp.expected_clusters(len(self.data.rows), self.model.alpha)
            note += f" The prior expects {expected:.3g}."
        return self.count_table(note)

    def _count_tables(self) -> list[Table]:
        return [self._counts]

    def _count_plots(self) -> Plots:
        from zoo.families.partitions.plots import number_of_clusters

        return {"n_clusters": lambda: number_of_clusters(self._counts.frame)}

    @cached_property
    def _densities(self) -> pd.DataFrame:
        return parameters.densities(self.data, self.whole)

    def tables(self) -> list[Table]:
        tables = [
            self.cluster_table(
                parameters.descriptions(self.data, self.memberships["cluster"]),
                "Shown: its rows' means, and their commonest categories.",
            )
        ]
        if self._agreement is not None:
            index = estimates.adjusted_rand_index(self._agreement.to_numpy())
            scores = pd.DataFrame(
                {"value": index}, pd.Index(["adjusted_rand_index"], name="measure")
            )
            note = f"The adjusted Rand index is {index:.3f}: 1 is full agreement, and 0 is chance."
            tables.append(Table("classes", "Known classes by cluster", self._agreement, note))
            tables.append(Table("agreement", "Agreement with the classes", scores, rows_shown=0))
        tables += [
            *self._count_tables(),
            Table(
                "cluster_parameters",
                "Each cluster's parameters",
                parameters.parameter_table(self.data, self._profiles),
                "Posterior means and central 95% intervals, in the data's units, estimated from "
                "each draw's components matched to the best partition.",
            ),
            self.row_table(),
        ]
        if self.data.numeric:
            tables.append(Table("density", "Predictive density", self._densities, rows_shown=0))
        return tables

    def plots(self) -> Plots:
        from zoo.families.mixtures import plots

        pictures: Plots = {}
        if self.data.numeric:
            pictures["density"] = lambda: plots.density(self.data, self._densities)
        if len(self.data.numeric) > 1:
            pictures["partition"] = lambda: plots.partition(self.data, self.whole)
        pictures |= self._count_plots()
        pictures["co_clustering"] = lambda: plots.together(self.data, self.whole)
        return pictures

    def exports(self) -> dict[str, pd.DataFrame | str]:
        if len(self.data.rows) > _MAX_ROWS_EXPORTED_IN_PAIRS:
            return {}
        return {"co_clustering.csv": self.model.co_clustering(self.idata)}

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return predictions for new rows and their missing cells, or else for the fitted rows."""
        data = self.data
        rows = data if new is None else self.model.reader.read_new(datasets.resolve(new), data)
        rows = as_new_rows(rows, data)
        enumeration = MixtureOracle(self.model, data).enumeration
        table = prediction.predict(rows, self.whole)
        table = table.join(prediction.exact_predictions(enumeration, rows))
        note = (
            "Estimates for each row as a new one, apart from the others: the log density of its "
            "observed cells, the probability of a new cluster and of each cluster of the best "
            "partition, and its missing cells."
        )
        table.attrs = {"note": note, "mean_log_density": table["log_density"].mean()}
        return table
