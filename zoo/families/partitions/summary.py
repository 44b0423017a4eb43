"""What a fit says about a partition of its rows, whatever the rows hold.

Three words are kept apart. A *component* is one of a draw's labels. A *piece* is a block of the
partition that is nearest to all the draws. A *cluster* is what is reported: unless a model says
otherwise, a piece that very probably stands apart, with the doubtful ones that usually go with it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from zoo.contract import State, Summary
from zoo.families import kept
from zoo.families.partitions import estimates
from zoo.families.partitions.sticks import MAX_TRUNCATION, enough_components
from zoo.findings import Concern, Table
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled

_TRUNCATION_THAT_MATTERS = 0.01
"""The share of draws in which the last component may hold rows."""
_MOST_CERTAIN = 0.99


def stated_probability(probability: float) -> str:
    """Return an estimated probability as an answer gives it, which never claims certainty."""
    return f"{_MOST_CERTAIN} or more" if probability > _MOST_CERTAIN else f"{probability:.2f}"


def posterior_of_count(draws: xr.DataArray, note: str) -> Table:
    """Return the probability of each value of a count, which has a name such as `n_clusters`."""
    counted = str(draws.name).removeprefix("n_")
    counts = pooled(draws)
    distinct = np.unique(counts)
    hits = counts[:, None] == distinct
    probability = hits.mean(axis=0)
    mcse = batch_error(hits[run].mean(axis=0) - probability for run in batches(len(hits)))
    frame = pd.DataFrame(
        {"probability": probability, "mcse": mcse}, pd.Index(distinct, name=counted)
    )
    return Table(str(draws.name), f"Number of {counted}", frame, note)


class PartitionSummary[D](Summary[Any, D], ABC):
    """The part of a summary that every stick-breaking mixture shares.

    The model has the options `truncation` and `min_truncation`, and a method `components(data)`.
    Its kernel keeps whole draws, with `z`, by `zoo.families.kept`. With every draw it records
    `last_used` and the number of occupied components, such as `n_clusters`.

    Attributes
    ----------
    saved_as
        The name of the fit's group that holds what `whole_draws` returns.
    row, cluster
        The model's words for these, in the singular. They name dimensions, variables, tables and
        columns, and are used in messages.
    """

    saved_as: ClassVar[str]
    row: ClassVar[str] = "row"
    cluster: ClassVar[str] = "cluster"

    @property
    def is_finite(self) -> bool:
        """Whether the user chose the number of components, so that there is no truncation."""
        return False

    @abstractmethod
    def concentration(self) -> float:
        """Return the Dirichlet process's concentration that a new truncation should allow for."""

    # The draws and the best partition.

    def whole_draws(
        self, states: list[State], dims: Mapping[str, tuple[str, ...]], rows: Sequence[str]
    ) -> xr.Dataset:
        """Return the draws that the chains kept whole, and their best partition.

        Parameters
        ----------
        states
            The kernel's last state in each chain.
        dims
            The dimensions, after chain and draw, of each kept array but `z`.
        rows
            The rows' labels.

        Returns
        -------
        Dataset
            The kept arrays and, by row, `piece`, the cluster (under the model's word for it) and
            `certainty`. Pieces and clusters are numbered from 0, largest first.
        """
        chains = [kept.kept(state) for state in states]
        arrays = {
            name: (("chain", "draw", *inner), np.array([chain[name] for chain in chains]))
            for name, inner in {**dims, "z": (self.row,)}.items()
        }
        draw_numbers = int(states[0]["stride"]) * np.arange(len(chains[0]["z"]))
        whole = xr.Dataset(arrays, {self.row: list(rows), "draw": draw_numbers})

        search = estimates.modal_partition if self.is_finite else estimates.best_partition
        pieces, certainty = search(pooled(whole["z"]))
        by_row = {"piece": pieces, self.cluster: pieces, "certainty": certainty}
        whole = whole.assign({name: (self.row, values) for name, values in by_row.items()})
        return whole if self.is_finite else self.with_clusters(whole)

    def with_clusters(self, whole: xr.Dataset) -> xr.Dataset:
        """Return the whole draws with each row's cluster and certainty, given its `piece`."""
        clusters, certainty = estimates.supported_partition(
            whole["piece"].values, pooled(whole["z"])
        )
        by_row = {self.cluster: clusters, "certainty": certainty}
        return whole.assign({name: (self.row, values) for name, values in by_row.items()})

    @cached_property
    def posterior(self) -> xr.Dataset:
        """Every draw, though perhaps not of every variable."""
        return self.idata["posterior"].to_dataset()

    @cached_property
    def whole(self) -> xr.Dataset:
        """What `whole_draws` returned when the fit was made."""
        return self.idata[self.saved_as].to_dataset()

    @property
    def sizes(self) -> np.ndarray:
        """How many rows each cluster has, largest first."""
        return np.bincount(self.whole[self.cluster].values)

    def picks(self, count: int) -> np.ndarray:
        """Return that many places among the pooled whole draws, repeating them if need be."""
        total = self.whole.sizes["chain"] * self.whole.sizes["draw"]
        return np.resize(evenly_spaced(total, count), count)

    # The truncation.

    @property
    def is_truncated(self) -> bool:
        """Whether the last component is used often enough to matter.

        Given that it is empty, the posterior is exactly that of the untruncated process.
        """
        share_used = self.posterior["last_used"].values.mean()
        is_reached = not self.is_finite and bool(share_used > _TRUNCATION_THAT_MATTERS)
        return is_reached and (bool(self.model.truncation) or not self.has_components_to_spare)

    @property
    def has_components_to_spare(self) -> bool:
        """Whether the answer would be the same with more components, even if the last is used."""
        return False

    def refit(self) -> Any:
        """Return the model with at least twice the components, if it needs and may have them."""
        components = self.model.components(self.data)
        if not self.is_truncated or self.model.truncation or components >= MAX_TRUNCATION:
            return None
        enough = enough_components(self.whole.sizes[self.row], self.concentration())
        return replace(self.model, min_truncation=min(max(2 * components, enough), MAX_TRUNCATION))

    def concerns(self) -> list[Concern]:
        """Say whether the truncation matters."""
        if self.is_finite:
            return []
        used = self.posterior["last_used"].values
        last = f"the last of {self.model.components(self.data)} components holds {self.row}s in"
        if self.is_truncated:
            message = (
                f"The truncation matters: {last} {used.mean():.0%} of draws, so this is not a "
                f"Dirichlet process, and there may be more {self.cluster}s than it can show. Leave "
                f"--truncation out, or give --truncation {2 * self.model.components(self.data)}."
            )
            reason = "the truncation is too small"
            return [Concern(message, fails=True, longer_helps=False, reason=reason)]
        message = f"The truncation does not matter: {last} {used.sum()} of {used.size:,} draws."
        return [Concern(message, fails=False)]

    # Sentences and tables.

    def undecided_split(self) -> str:
        """Return a sentence, after a space, on the likeliest piece that is not a cluster.

        It is empty if no sizeable piece was joined to another.
        """
        pieces = self.whole["piece"].values
        sizes = np.bincount(pieces)
        first_rows = np.unique(pieces, return_index=True)[1]
        clusters = self.whole[self.cluster].values[first_rows]
        is_joined = pd.Series(clusters).duplicated().to_numpy() & estimates.is_sizeable(sizes)
        if not is_joined.any():
            return ""
        support = estimates.support(pieces, pooled(self.whole["z"]))
        piece = np.where(is_joined, support, -1).argmax()
        return (
            f" The data cannot tell whether {sizes[piece]:,} of {self.cluster} "
            f"{clusters[piece] + 1}'s {self.row}s form another: the probability is about "
            f"{support[piece]:.2f}."
        )

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """Each row's cluster, numbered from 1, and its certainty."""
        columns = {
            self.cluster: self.whole[self.cluster].values + 1,
            "certainty": self.whole["certainty"].values,
        }
        return pd.DataFrame(columns, pd.Index(self.whole[self.row].values.tolist(), name=self.row))

    def cluster_table(self, descriptions: pd.DataFrame | None = None, note: str = "") -> Table:
        """Return each cluster's size and mean certainty.

        Parameters
        ----------
        descriptions
            Further columns, indexed by the clusters' numbers from 1.
        note
            A sentence about those columns.
        """
        certainty = self.memberships.groupby(self.cluster)["certainty"]
        frame = pd.DataFrame({f"{self.row}s": certainty.size(), "certainty": certainty.mean()})
        if descriptions is not None:
            frame = frame.join(descriptions)
        title = "The best single partition"
        return Table(f"{self.cluster}s", title, frame, f"{self.method()} {note}".strip())

    def method(self) -> str:
        """Return a sentence on how the best partition was found."""
        if self.is_finite:
            return f"Each {self.row} is in its most probable component."
        return (
            "It has the least expected variation of information that a greedy search found, "
            f"with doubtful {self.cluster}s joined to others."
        )

    def count_table(self, note: str) -> Table:
        """Return the posterior of the number of occupied components, with this note under it."""
        return posterior_of_count(self.posterior[f"n_{self.cluster}s"], note)

    def row_table(self) -> Table:
        """Return each row's cluster and certainty."""
        return Table(
            f"{self.row}s",
            f"Each {self.row}'s {self.cluster}",
            self.memberships,
            f"Certainty is the share of a {self.row}'s companions in a draw that share its "
            f"{self.cluster}.",
            rows_shown=5,
        )
