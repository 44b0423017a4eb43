"""What a mixture's fit comes to: the best partition, its tables and pictures, and predictions."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from zoo import datasets
from zoo.contract import Plots, State
from zoo.families import kept
from zoo.families.mixtures.cases import MixtureCases, as_new_rows
from zoo.families.mixtures.components import DIMS, Components
from zoo.families.partitions import estimates
from zoo.families.partitions.summary import PartitionSummary
from zoo.findings import Concern, Table
from zoo.models.dp_mixture import checks, crp, oracle, parameters, prediction
from zoo.numerics.draws import evenly_spaced, pooled

_MAX_ROWS_EXPORTED_IN_PAIRS = 2000
_FEWEST_POINTWISE_DRAWS, _SIZES_SHOWN = 25, 8


class MixtureSummary(PartitionSummary[MixtureCases]):
    saved_as = "mixture"

    @property
    def is_finite(self) -> bool:
        return bool(self.model.clusters)

    def concentration(self) -> float:
        return self.model.alpha or float(self.posterior["alpha"].quantile(0.9))

    @cached_property
    def _profiles(self) -> parameters.Profiles:
        return parameters.profiles(self.data, self.whole)

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        names = [name for name in kept.kept(states[0]) if name in self.posterior]
        dims: dict[str, Any] = {name: self.posterior[name].dims[2:] for name in names}
        whole = self.whole_draws(states, dims | DIMS, self.data.rows)
        groups = {"mixture": whole}
        groups["predictive_checks"] = checks.predictive_checks(self.data, whole, rng)
        if "log_likelihood" not in self.idata:
            groups["log_likelihood"] = self._log_likelihood(whole)
        return groups

    def _log_likelihood(self, whole: xr.Dataset) -> xr.Dataset:
        """Return it for the whole draws, where the posterior lacks the components."""
        chains, draws = whole.sizes["chain"], whole.sizes["draw"]
        each = min(draws, prediction.affordable_draws(self.data, whole) // chains)
        if each < min(draws, _FEWEST_POINTWISE_DRAWS):
            return xr.Dataset()
        some = whole.isel(draw=evenly_spaced(draws, each))
        picked = Components.each(some, np.arange(chains * each))
        logs = np.array([logsumexp(one.given(self.data).log_joint, axis=1) for one in picked])
        return xr.Dataset(
            {"rows": (("chain", "draw", "row"), logs.reshape(chains, each, -1))},
            {"chain": range(chains), "draw": some["draw"], "row": some["row"]},
        )

    def draws(self, count: int, rng: np.random.Generator) -> State:
        picks = self.picks(count)
        drawn = [each.variables() for each in Components.each(self.whole, picks)]
        found = {name: np.array([each[name] for each in drawn]) for name in drawn[0]}
        found = {name: x for name, x in found.items() if x.size or name == "v"}
        learned = [name for name in self.model.bare_priors(self.data) if name in self.posterior]
        return found | {name: pooled(self.whole[name])[picks] for name in learned}

    def concerns(self) -> list[Concern]:
        separation = checks.separation(self.data, self.whole, self._profiles, self.is_finite)
        return [*super().concerns(), *separation]

    def answer(self) -> str:
        sizes = self.sizes
        large = sizes[estimates.is_sizeable(sizes)]
        text = f"The rows form {len(large)} cluster{'s' * (len(large) > 1)}"
        if 1 < len(large) <= _SIZES_SHOWN:
            text += f", of {', '.join(f'{size:,}' for size in large[:-1])} and {large[-1]:,} rows"
        elif len(large) > 1:
            text += f", of {large[-1]:,} to {large[0]:,} rows"
        if strays := sizes.sum() - large.sum():
            text += f"; {strays:,} other row{'s stand' if strays > 1 else ' stands'} apart"
        text += f". A row's mean certainty is {self.whole['certainty'].values.mean():.2f}."
        text += self.undecided_split()
        if self._agreement is not None:
            index = estimates.adjusted_rand_index(self._agreement.to_numpy())
            text += f" The adjusted Rand index with the known classes is {index:.2f}."
        return text

    @cached_property
    def _agreement(self) -> pd.DataFrame | None:
        if not (known := self.data.classes != "").any():
            return None
        table = pd.crosstab(self.data.classes[known], self.whole["cluster"].values[known] + 1)
        return table.add_prefix("cluster_").rename_axis(index="class", columns=None)

    @cached_property
    def _counts(self) -> Table:
        note = "Occupied clusters, however small, so often more than the groups one would name."
        if self.model.alpha and not self.model.clusters:
            expected = crp.expected_clusters(len(self.data.rows), self.model.alpha)
            note += f" The prior expects {expected:.3g}."
        return self.count_table(note)

    @cached_property
    def _densities(self) -> pd.DataFrame:
        return parameters.densities(self.data, self.whole)

    def tables(self) -> list[Table]:
        found = [
            self.cluster_table(
                _descriptions(self.data, self.memberships),
                "Shown: its rows' means, and their commonest categories.",
            )
        ]
        if self._agreement is not None:
            index = estimates.adjusted_rand_index(self._agreement.to_numpy())
            scores = pd.DataFrame(
                {"value": index}, pd.Index(["adjusted_rand_index"], name="measure")
            )
            note = f"The adjusted Rand index is {index:.3f}: 1 is full agreement, and 0 is chance."
            found.append(Table("classes", "Known classes by cluster", self._agreement, note))
            found.append(Table("agreement", "Agreement with the classes", scores, rows_shown=0))
        found += [
            self._counts,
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
            found.append(Table("density", "Predictive density", self._densities, rows_shown=0))
        return found

    def plots(self) -> Plots:
        from zoo.families.partitions.plots import number_of_clusters
        from zoo.models.dp_mixture import plots

        found: Plots = {}
        if self.data.numeric:
            found["density"] = lambda: plots.density(self.data, self._densities)
        if len(self.data.numeric) > 1:
            found["partition"] = lambda: plots.partition(self.data, self.whole)
        found["n_clusters"] = lambda: number_of_clusters(self._counts.frame)
        return found | {"co_clustering": lambda: plots.together(self.data, self.whole)}

    def exports(self) -> dict[str, pd.DataFrame | str]:
        small = len(self.data.rows) <= _MAX_ROWS_EXPORTED_IN_PAIRS
        return {"co_clustering.csv": self.model.co_clustering(self.idata)} if small else {}

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return predictions for new rows and their missing cells, or else for the fitted rows."""
        data, priors = self.data, self.model.bare_priors(self.data)

        def log_evidence(cases: MixtureCases) -> float:
            if oracle.learned_sizes(cases, priors) or not oracle.covers(cases, priors):
                return np.nan
            parts = self.model.components(data), bool(self.model.clusters)
            return getattr(oracle.posterior(cases, priors, *parts).evidence, "value", np.nan)

        rows = data if new is None else self.model.reader.read_new(datasets.resolve(new), data)
        rows = as_new_rows(rows, data)
        table = prediction.predict(rows, self.whole)
        table = table.join(prediction.exact_predictions(data, rows, log_evidence))
        note = (
            "Estimates for each row as a new one, apart from the others: the log density of its "
            "observed cells, the chance of a new cluster and of each cluster of the best "
            "partition, and its missing cells."
        )
        table.attrs = {"note": note, "mean_log_density": table["log_density"].mean()}
        return table


def _descriptions(data: MixtureCases, rows: pd.DataFrame) -> pd.DataFrame:
    def commonest(cells: pd.Series) -> str:
        shares = cells.value_counts(normalize=True)
        return f"{shares.index[0]} {shares.iloc[0]:.0%}" if cells.notna().any() else ""

    summaries = dict.fromkeys(data.numeric, "mean") | dict.fromkeys(data.levels, commonest)
    frame = data.to_frame().astype(dict.fromkeys(data.levels, object))
    profiles = frame.groupby(rows["cluster"]).agg(summaries)
    profiles.columns = [f"{'mean' if c in data.numeric else 'mode'}[{c}]" for c in profiles]
    return profiles
