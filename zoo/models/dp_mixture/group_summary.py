"""The default answer of a mixture: groups, each of one or more components."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import xarray as xr

from zoo.contract import Plots
from zoo.families.mixtures.groups.doubts import doubts
from zoo.families.mixtures.groups.joining import groups_of_components, groups_of_rows
from zoo.families.partitions import estimates
from zoo.families.partitions.summary import posterior_of_count, stated_probability
from zoo.findings import Table
from zoo.models.dp_mixture.summary import MixtureSummary

_COMPONENTS_A_GROUP = 5


class GroupSummary(MixtureSummary):
    """Reports as one cluster the components that no valley of the density separates."""

    # Groups follow the density, whatever the shape of the components that make it up.
    _ON_WRONG_SHAPES = ""

    @property
    def has_components_to_spare(self) -> bool:
        """A flat group takes ever more tiles if it is given them, and is still one group."""
        components = self.model.components(self.data)
        is_full = self.posterior["n_clusters"].values.max() >= components
        return not is_full and _COMPONENTS_A_GROUP * len(self.sizes) <= components

    def with_clusters(self, whole: xr.Dataset) -> xr.Dataset:
        whole["group"] = ("chain", "draw", "component"), groups_of_components(self.data, whole)
        groups = groups_of_rows(whole)
        counts = estimates.sizeable_counts(groups).reshape(whole.sizes["chain"], -1)
        clusters, certainty = estimates.likeliest_partition(groups)
        return whole.assign(
            n_groups=(("chain", "draw"), counts),
            cluster=("row", clusters),
            certainty=("row", certainty),
        )

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        count = np.count_nonzero(estimates.is_sizeable(self.sizes))
        weights = self._profiles.weights[:, :count].reshape(self.whole.sizes["chain"], -1, count)
        reported = self.whole[["n_groups"]].assign_coords(chain=quantities["chain"])
        if count == 1:  # what its weight lacks of 1 belongs to stray rows
            return reported
        weight = ("chain", "draw", "group"), weights
        return reported.assign(group_weight=weight).assign_coords(group=1 + np.arange(count))

    def _how_many(self, count: int) -> str:
        probability = stated_probability(self._group_counts.frame["probability"].get(count, 0.0))
        return f"{count} group{'s' if count > 1 else ''} (probability {probability})"

    def _reservations(self, count: int) -> str:
        text = doubts(self.whole["cluster"].values, groups_of_rows(self.whole))
        return text + self._on_pieces(count)

    def _on_pieces(self, groups: int) -> str:
        """Overlapping normal clusters have no valley between them, so users must hear of those."""
        pieces = np.count_nonzero(estimates.is_sizeable(np.bincount(self.whole["piece"].values)))
        if pieces <= groups:
            return ""
        return f" The model needs {pieces} pieces for their shapes; --pieces reports those."

    def method(self) -> str:
        return "Each cluster is a group: components that no real valley of the density separates."

    @cached_property
    def _group_counts(self) -> Table:
        note = "Estimates. A few stray rows do not count as a group."
        return posterior_of_count(self.whole["n_groups"], note)

    def _count_tables(self) -> list[Table]:
        return [self._group_counts, replace(self._counts, rows_shown=0)]

    def _count_plots(self) -> Plots:
        from zoo.families.mixtures import plots
        from zoo.families.partitions.plots import number_of_clusters

        pictures: Plots = {}
        if len(self.data.numeric) > 1:
            pictures["groups"] = lambda: plots.groups(self.data, self.whole)
        pictures["n_groups"] = lambda: number_of_clusters(self._group_counts.frame)
        return pictures | super()._count_plots()
