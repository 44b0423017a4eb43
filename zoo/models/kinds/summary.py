"""What a fit comes to: the best partition into kinds, its tables and pictures, and predictions."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo import datasets
from zoo.contract import Plots, State
from zoo.data.counts import Counts
from zoo.families import predictive
from zoo.families.kinds import profiles, whole_draws
from zoo.families.kinds.prediction import Predictor
from zoo.families.partitions.summary import PartitionSummary, stated_probability
from zoo.findings import Departure, Table

_SIZES_LISTED = 6


class KindsSummary(PartitionSummary[Counts]):
    """The shared summary of a partition, and what each kind is like."""

    saved_as = "kinds"
    row = "group"
    cluster = "kind"

    def concentration(self) -> float:
        return self.model.gamma

    @cached_property
    def _profiles(self) -> profiles.Profiles:
        return profiles.Profiles.of(self.whole)

    @cached_property
    def _counts(self) -> Table:
        return self.count_table("Estimates. A kind counts even if it has only one group.")

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        dims = {
            "v": ("stick",),
            "alpha": ("component", "feature") if self.data.features else ("component",),
            "beta": ("component", "category"),
            "gamma": (),
            "beta_prior": ("category",) if states[0]["beta_prior"].ndim else (),
        }
        whole = self.whole_draws(states, dims, self.data.groups)
        whole = whole.assign_coords(category=list(self.data.categories))
        return {self.saved_as: whole}

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        groups = {"predictive_checks": whole_draws.predictive_checks(self.data, self.whole, rng)}
        if "log_likelihood" not in self.idata:
            groups["log_likelihood"] = whole_draws.log_likelihood(self.data, self.whole)
        return groups

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        return quantities[["n_kinds", "entropy", "mean_log_alpha"]]

    def misfit(self, departure: Departure) -> str:
        if not predictive.is_large_for_counts(departure):
            return ""
        return (
            "Within a kind, categories vary together or by more than one alpha allows, so the "
            "kinds may be stretches of a gradient. If a column measures it, fit overhypotheses "
            "with that column as --covariates."
        )

    def draws(self, count: int, rng: np.random.Generator) -> State:
        drawn = [whole_draws.variables(self.data, self.whole, pick) for pick in self.picks(count)]
        return {name: np.array([draw[name] for draw in drawn]) for name in drawn[0]}

    def answer(self) -> str:
        probabilities = self._counts.frame["probability"]
        probability = stated_probability(probabilities.max())
        text = (
            f"The likeliest number of kinds is {probabilities.idxmax()} (probability "
            f"{probability}). The best single partition "
        )
        sizes = [f"{size:,}" for size in self.sizes]
        if len(sizes) == 1:
            return f"{text}keeps all the groups together.{self.undecided_split()}"
        if len(sizes) <= _SIZES_LISTED:
            spread = f"{', '.join(sizes[:-1])} and {sizes[-1]}"
        else:
            spread = f"{sizes[-1]} to {sizes[0]}"
        return (
            f"{text}has kinds of {spread} groups, and a group's mean certainty is "
            f"{self.whole['certainty'].values.mean():.2f}.{self.undecided_split()}"
        )

    def tables(self) -> list[Table]:
        intervals = "with central 95% intervals, estimated from the draws"
        telling = profiles.telling_categories(self.data, self._profiles)
        return [
            self.cluster_table(),
            self._counts,
            Table(
                "concentrations",
                "Each kind's concentration, alpha",
                profiles.concentrations(self.data, self._profiles),
                f"Medians {intervals}. With a small alpha, each group is nearly all one category; "
                "with a large one, each is like the kind's profile.",
            ),
            Table(
                "telling_categories",
                "The categories that tell kinds apart",
                telling,
                f"A kind's share, the other kinds', and the excess {intervals}. They were chosen "
                "for being large, and in the data that formed the kinds, so they are no test.",
                rows_shown=20 if len(telling) else 0,
            ),
            Table(
                "profiles",
                "Each kind's profile, beta",
                profiles.shares(self.data, self._profiles),
                f"Means {intervals}.",
                rows_shown=6,
            ),
            self.row_table(),
        ]

    def plots(self) -> Plots:
        from zoo.families.kinds import plots
        from zoo.families.partitions.plots import number_of_clusters

        category = self.model.show_category
        column = None if category is None else self.data.place_of(category)
        return {
            "heat_map": lambda: plots.heat_map(self.data, self._profiles, self.whole),
            "n_kinds": lambda: number_of_clusters(self._counts.frame),
            "concentrations": lambda: plots.concentrations(self.data, self._profiles),
            "profiles": lambda: plots.profiles(self.data, self._profiles),
            "joint": lambda: plots.joint(self.data, self._profiles, column),
        }

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return predictions for each row of a table, or else for a group not yet seen."""
        if new is None:
            nothing = sparse.csr_array((1, len(self.data.categories)), dtype=np.int64)
            groups = replace(self.data, matrix=nothing, groups=("new",))
        else:
            groups = self.model.reader.read_new(datasets.resolve(new), self.data)
        alpha_prior = self.model.priors(self.data)["alpha"]
        return Predictor(self.data, self.whole, alpha_prior).predict(groups, rng)
