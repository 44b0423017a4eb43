"""What a mixture's fit comes to: the best partition, its tables and pictures, and predictions."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.families import kept
from zoo.families.mixtures.cases import MixtureCases, as_new_rows
from zoo.families.mixtures.components import DIMS, Components
from zoo.families.partitions import estimates
from zoo.families.partitions.sticks import MAX_TRUNCATION, enough_components
from zoo.findings import Concern, Table
from zoo.models.dp_mixture import checks, crp, oracle, parameters, prediction
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled

if TYPE_CHECKING:
    from zoo.models.dp_mixture.model import DPMixture

_TRUNCATION_THAT_MATTERS = 0.01
_MAX_ROWS_EXPORTED_IN_PAIRS = 2000
_FEWEST_POINTWISE_DRAWS, _SIZES_SHOWN = 25, 8


class MixtureSummary(Summary["DPMixture", MixtureCases]):
    @cached_property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @cached_property
    def _kept(self) -> xr.Dataset:
        """Some whole draws, and the best partition."""
        return self.idata["mixture"].to_dataset()

    @cached_property
    def _profiles(self) -> parameters.Profiles:
        return parameters.profiles(self.data, self._kept)

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        chains, posterior = [kept.kept(state) for state in states], self._posterior
        dims = {name: posterior[name].dims[2:] for name in chains[0] if name in posterior}
        arrays = {
            name: (("chain", "draw", *own), np.array([chain[name] for chain in chains]))
            for name, own in (dims | DIMS | {"z": ("row",)}).items()
        }
        numbers = int(states[0]["stride"]) * np.arange(len(chains[0]["z"]))
        whole = xr.Dataset(arrays, {"row": list(self.data.rows), "draw": numbers})
        z = pooled(whole["z"])
        if self.model.clusters:
            pieces, _ = best, certainty = estimates.modal_partition(z)
        else:
            pieces, _ = estimates.best_partition(z)
            best, certainty = estimates.supported_partition(pieces, z)
        by_row = {"piece": pieces, "cluster": best, "certainty": certainty}
        whole = whole.assign({name: ("row", values) for name, values in by_row.items()})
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
        total = self._kept.sizes["chain"] * self._kept.sizes["draw"]
        picks = np.resize(evenly_spaced(total, count), count)
        drawn = [each.variables() for each in Components.each(self._kept, picks)]
        found = {name: np.array([each[name] for each in drawn]) for name in drawn[0]}
        found = {name: x for name, x in found.items() if x.size or name == "v"}
        learned = [name for name in self.model.bare_priors(self.data) if name in self._posterior]
        return found | {name: pooled(self._kept[name])[picks] for name in learned}

    @property
    def _is_truncated(self) -> bool:
        """Given that the last component is empty, the posterior is exactly the untruncated one."""
        used = self._posterior["last_used"].values.mean()
        return not self.model.clusters and used > _TRUNCATION_THAT_MATTERS

    def refit(self) -> DPMixture | None:
        now = self.model.components(self.data)
        if not self._is_truncated or self.model.truncation or now == MAX_TRUNCATION:
            return None
        alpha = self.model.alpha or float(self._posterior["alpha"].quantile(0.9))
        enough = max(2 * now, enough_components(len(self.data.rows), alpha))
        return replace(self.model, min_truncation=min(enough, MAX_TRUNCATION))

    def concerns(self) -> list[Concern]:
        finite = bool(self.model.clusters)
        found = checks.separation(self.data, self._kept, self._profiles, finite)
        if finite:
            return found
        used = self._posterior["last_used"].values
        last = f"the last of {self.model.components(self.data)} components holds rows in"
        if self._is_truncated:
            message = (
                f"The truncation matters: {last} {used.mean():.0%} of draws, so this is not a "
                "Dirichlet process. Raise --truncation, or leave it out."
            )
            return [Concern(message, True, longer_helps=False), *found]
        message = f"The truncation does not matter: {last} {used.sum()} of {used.size:,} draws."
        return [Concern(message, False), *found]

    def answer(self) -> str:
        sizes = np.bincount(self._kept["cluster"].values)
        large = sizes[checks.is_sizeable(sizes)]
        text = f"The rows form {len(large)} cluster{'s' * (len(large) > 1)}"
        if 1 < len(large) <= _SIZES_SHOWN:
            text += f", of {', '.join(f'{size:,}' for size in large[:-1])} and {large[-1]:,} rows"
        elif len(large) > 1:
            text += f", of {large[-1]:,} to {large[0]:,} rows"
        if strays := sizes.sum() - large.sum():
            text += f"; {strays:,} other row{'s stand' if strays > 1 else ' stands'} apart"
        text += f". A row's mean certainty is {self._kept['certainty'].values.mean():.2f}."
        text += self._undecided_split()
        if self._agreement is not None:
            index = estimates.adjusted_rand_index(self._agreement.to_numpy())
            text += f" The adjusted Rand index with the known classes is {index:.2f}."
        return text

    def _undecided_split(self) -> str:
        """Return a sentence on the likeliest group that is too doubtful to be a cluster, if any."""
        pieces, clusters = self._kept["piece"].values, self._kept["cluster"].values
        owners, sizes = clusters[np.unique(pieces, return_index=True)[1]], np.bincount(pieces)
        is_joined = pd.Series(owners).duplicated().to_numpy() & checks.is_sizeable(sizes)
        if not is_joined.any():
            return ""
        chances = estimates.support(pieces, pooled(self._kept["z"]))
        at = np.where(is_joined, chances, -1).argmax()
        return (
            f" The data cannot tell whether {sizes[at]:,} of cluster {owners[at] + 1}'s rows form "
            f"another: the probability is about {chances[at]:.2f}."
        )

    @cached_property
    def _agreement(self) -> pd.DataFrame | None:
        if not (known := self.data.classes != "").any():
            return None
        table = pd.crosstab(self.data.classes[known], self._kept["cluster"].values[known] + 1)
        return table.add_prefix("cluster_").rename_axis(index="class", columns=None)

    @cached_property
    def _counts(self) -> Table:
        counts = pooled(self._posterior["n_clusters"])
        seen = np.unique(counts)
        hits = counts[:, None] == seen
        errors = batch_error(hits[run].mean(0) - hits.mean(0) for run in batches(len(hits)))
        frame = pd.DataFrame(
            {"probability": hits.mean(axis=0), "mcse": errors}, pd.Index(seen, name="clusters")
        )
        note = "Occupied clusters, however small, so often more than the groups one would name."
        if self.model.alpha and not self.model.clusters:
            expected = crp.expected_clusters(len(self.data.rows), self.model.alpha)
            note += f" The prior expects {expected:.3g}."
        return Table("n_clusters", "Number of clusters", frame, note)

    @cached_property
    def _densities(self) -> pd.DataFrame:
        return parameters.densities(self.data, self._kept)

    def tables(self) -> list[Table]:
        rows = pd.DataFrame(
            {
                "cluster": self._kept["cluster"].values + 1,
                "certainty": self._kept["certainty"].values,
            },
            pd.Index(self.data.rows, name="row"),
        )
        chosen = (
            "It has the least expected variation of information that a greedy search found, with "
            "doubtful clusters joined to others."
        )
        if self.model.clusters:
            chosen = "Each row is in its most probable component."
        found = [
            Table(
                "clusters",
                "The best single partition",
                _descriptions(self.data, rows),
                f"{chosen} Shown: its rows' means, and their commonest categories.",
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
            Table(
                "rows",
                "Each row's cluster",
                rows,
                "Certainty is the share of a row's companions in a draw that share its cluster.",
                rows_shown=5,
            ),
        ]
        if self.data.numeric:
            found.append(Table("density", "Predictive density", self._densities, rows_shown=0))
        return found

    def plots(self) -> Plots:
        from zoo.models.dp_mixture import plots

        found: Plots = {}
        if self.data.numeric:
            found["density"] = lambda: plots.density(self.data, self._densities)
        if len(self.data.numeric) > 1:
            found["partition"] = lambda: plots.partition(self.data, self._kept)
        found["n_clusters"] = lambda: plots.number_of_clusters(self._counts.frame)
        return found | {"co_clustering": lambda: plots.together(self.data, self._kept)}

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
        table = prediction.predict(rows, self._kept)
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
    return rows.groupby("cluster")["certainty"].agg(rows="size", certainty="mean").join(profiles)
