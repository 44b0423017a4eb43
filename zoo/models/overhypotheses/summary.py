"""What follows from draws of alpha and beta: theta, predictive checks and predictions."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.counts import Counts, batch_size
from zoo.families import predictive
from zoo.families.counts import new_groups
from zoo.families.counts.theta import (
    FeatureDraws,
    ThetaEstimates,
    labelled,
    theta_estimates,
    theta_mean,
)
from zoo.findings import Averages, Concern, Departure
from zoo.numerics.draws import pooled
from zoo.numerics.variates import dirichlet_draws

_MAX_FEATURES_ANSWERED = 4
_MAX_CELLS_SUMMARISED = 200_000


class GroupSummary(Summary[Any, Counts], ABC):
    """What the summaries with and without covariates share."""

    @abstractmethod
    def theta_by_feature(self) -> list[ThetaEstimates]:
        """Return theta's estimates, to which each draw contributes its conditional moments."""

    @cached_property
    def features(self) -> list[FeatureDraws]:
        """Each feature's draws of alpha and beta."""
        posterior = self.idata["posterior"].dataset
        beta = pooled(posterior["beta"])
        alpha = pooled(posterior["alpha"]).reshape(len(beta), -1)
        return [
            FeatureDraws(columns, alpha[:, feature], beta[:, columns])
            for feature, columns in enumerate(self.data.blocks.values())
        ]

    @cached_property
    def _theta_averages(self) -> Averages:
        by_estimate = zip(*self.theta_by_feature(), strict=True)
        return Averages(*(labelled(self.data, theta=parts) for parts in by_estimate))

    def averages(self) -> Averages | None:
        if "theta" in self.idata["posterior"] or self.data.cells > _MAX_CELLS_SUMMARISED:
            return None
        return self._theta_averages

    def concerns(self) -> list[Concern]:
        notes = []
        if not self.model.priors(self.data)["alpha"].has_moments:
            notes.append("Under this hyperprior alpha has no finite mean, so its log is reported.")
        elif any(draws.alpha.std() > 2 * draws.alpha.mean() for draws in self.features):
            notes.append(
                "Rare large values make up the mean of alpha, so read its interval or its log."
            )
        if "theta" not in self.idata["posterior"]:
            notes.append(
                "Theta is averaged over the draws of alpha and beta, and has none of its own; "
                "`zoo export` writes it as a table."
            )
        return [Concern(note, fails=False) for note in notes]

    def exports(self) -> dict[str, pd.DataFrame | str]:
        files = {
            f"theta_{name}.csv": estimate["theta"].to_pandas()
            for name, estimate in self._theta_averages._asdict().items()
        }
        return files | self.data.exports()


class CountSummary(GroupSummary):
    """The summary without covariates."""

    def theta_by_feature(self) -> list[ThetaEstimates]:
        return [
            theta_estimates(
                self.data.matrix[:, draws.columns].toarray(), draws, draws.equal_weights
            )
            for draws in self.features
        ]

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        checks = [self._predictive_checks(draws, rng) for draws in self.features]
        if not self.data.features:
            return {"predictive_checks": checks[0]}
        features = xr.DataArray(list(self.data.blocks), dims="feature", name="feature")
        return {"predictive_checks": xr.concat(checks, features)}

    def _predictive_checks(self, draws: FeatureDraws, rng: np.random.Generator) -> xr.Dataset:
        """Replicates get new thetas, so that the checks test what is shared between groups."""

        def new_theta(draw: int, rows: np.ndarray) -> np.ndarray:
            prior_counts = draws.alpha[draw] * draws.beta[draw]
            return dirichlet_draws(rng, np.tile(prior_counts, (len(rows), 1)))

        counts = self.data.matrix[:, draws.columns]
        return predictive.of_counts(counts, len(draws.alpha), new_theta, rng)

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        return quantities.drop_vars(["beta_prior", "log_beta_prior"], errors="ignore")

    def misfit(self, departure: Departure) -> str:
        if not predictive.is_large_for_counts(departure):
            return ""
        return (
            "No one alpha and beta describe all the groups, so both may mislead. `zoo fit kinds` "
            "lets the groups fall into kinds, and --covariates lets a column explain them."
        )

    def answer(self) -> str:
        features = list(zip(self.data.blocks, self.features, strict=True))
        sentences = [_how_alike(name, draws) for name, draws in features[:_MAX_FEATURES_ANSWERED]]
        return " ".join([*sentences, self._smallest_group()]).strip()

    def _smallest_group(self) -> str:
        """Return a sentence on the group that borrows most from the others, if one stands out."""
        sizes = self.data.matrix.sum(axis=1)
        row = sizes.argmin()
        if self.data.features or not 0 < sizes[row] < np.median(sizes):
            return ""
        [draws] = self.features
        counts = self.data.matrix[[row]].toarray()
        [theta] = theta_mean(counts, draws.alpha, draws.equal_weights, draws.beta)
        return (
            f"The smallest group, {self.data.groups[row]}, next gives "
            f"{self.data.categories[theta.argmax()]} with probability {theta.max():.3f}."
        )

    def plots(self) -> Plots:
        from zoo.models.overhypotheses import plots

        shown = plots.shown_categories(self.data, self.features, self.model.shown_column(self.data))
        return {
            "shrinkage": lambda: plots.shrinkage(self.data, shown),
            "joint": lambda: plots.joint(shown),
        }

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Predict an unseen group's theta; given a number, its counts; given a table, each row."""
        if size := batch_size(new):
            return self._new_counts(size, rng)
        if new is None:
            no_counts = sparse.csr_array((1, len(self.data.categories)), dtype=np.int64)
            groups = replace(self.data, matrix=no_counts, groups=("new",))
        else:
            groups = self.model.reader.read_new(datasets.resolve(new), self.data)
        return new_groups.predicted_theta(self.features, groups)

    def _new_counts(self, size: int, rng: np.random.Generator) -> pd.DataFrame:
        parts = [new_groups.predicted_counts(draws, size, rng) for draws in self.features]
        frame = pd.concat(parts).set_axis(pd.Index(self.data.categories, name="category"))
        frame.attrs["note"] = (
            f"The estimated mean, sd and central 95% interval of each count among {size:,} "
            "observations of a new group."
        )
        return frame


def _how_alike(feature: str, draws: FeatureDraws) -> str:
    """Return a sentence on how probable it is that two observations are in the same category."""
    lower, median, upper = np.quantile(draws.alpha, [0.025, 0.5, 0.975])
    between_groups = (draws.beta**2).sum(axis=1)
    within_a_group = (1 + draws.alpha * between_groups) / (1 + draws.alpha)
    opening = f"In {feature}, two" if feature else "Two"
    return (
        f"{opening} observations match with probability {within_a_group.mean():.2f} "
        f"within a group and {between_groups.mean():.2f} between groups; "
        f"alpha's median is {median:.3g} (95% interval: {lower:.3g} to {upper:.3g})."
    )
