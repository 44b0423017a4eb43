"""What follows from a regression of counts: effects, checks, theta and predictions."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from zoo import datasets
from zoo.contract import Plots, State
from zoo.data.counts import Counts, batch_size
from zoo.errors import InputError
from zoo.families import predictive
from zoo.families.counts.new_groups import theta_table
from zoo.families.counts.theta import ThetaEstimates
from zoo.families.regression import evidence
from zoo.families.regression.effects import Effects, shares_table, terms_table, verdict_on_terms
from zoo.findings import Departure, Table
from zoo.models.overhypotheses.summary import GroupSummary
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled
from zoo.numerics.variates import dirichlet_draws
from zoo.readers.covariates.design import Design

_DRAWS_FOR_FITTED_GROUPS = 400
_DRAWS_FOR_NEW_GROUPS = 2000
_MAX_TRIPS = 10
_UNIT = "change in the log of the share, less the mean change over the categories"


class RegressionSummary(GroupSummary):
    """The summary with covariates, whose data have only one feature."""

    @cached_property
    def design(self) -> Design:
        """The covariates of the fitted groups."""
        return self.model.reader.design(self.data)

    @cached_property
    def effects(self) -> Effects:
        """The draws of the regression, from which its tables are made."""
        posterior = self.idata["posterior"].dataset
        intercepts = np.log(posterior["beta"].values)
        labels = pd.Index(self.data.categories, name="category")
        return Effects(self.design, intercepts, posterior["coefficient"].values, labels)

    @property
    def _alpha(self) -> np.ndarray:
        return self.features[0].alpha

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return pooled(self.idata["posterior"].dataset["coefficient"])

    def _prior_counts(self, draws: Any, matrix: np.ndarray) -> np.ndarray:
        """Return alpha times the shares of each row of a design, for one draw or for an array."""
        intercepts = np.log(self.features[0].beta[draws])
        shares = softmax(intercepts[..., None, :] + matrix @ self._coefficients[draws], axis=-1)
        return np.maximum(np.asarray(self._alpha[draws])[..., None, None] * shares, 1e-300)

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        def new_theta(draw: int, rows: np.ndarray) -> np.ndarray:
            matrix = self.design.matrix[self.design.row_of[rows]]
            return dirichlet_draws(rng, self._prior_counts(draw, matrix))

        checks = predictive.of_counts(self.data.matrix, len(self._alpha), new_theta, rng)
        return {"predictive_checks": checks} | evidence.term_evidence(self, states, rng, _MAX_TRIPS)

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        return quantities[["effect", "beta"]]

    def misfit(self, departure: Departure) -> str:
        if not predictive.is_large_for_counts(departure):
            return ""
        return (
            "Chance can then pass for an effect. A column may be missing from --covariates, or a "
            "number may need a spline, as in spline(x)."
        )

    @cached_property
    def _terms(self) -> Table:
        return terms_table(self.idata)

    @cached_property
    def _ranked_effects(self) -> pd.DataFrame:
        return self.effects.on_log_shares()

    def tables(self) -> list[Table]:
        note = (
            f"The estimated {_UNIT}: for one unit of a number, or for a level against the first. "
            "The clearest come first."
        )
        return [
            self._terms,
            Table("effects", "Effects", self._ranked_effects, note),
            shares_table(self.effects.expected_shares),
        ]

    def answer(self) -> str:
        verdict = verdict_on_terms(self._terms.frame)
        if "yes" not in list(self._terms.frame.get("matters", [])):
            return verdict
        term, row = next(self._ranked_effects.iterrows())
        return (
            f"{verdict} The clearest effect is of {term} on {row['category']}: {row['mean']:+.3g} "
            f"in its log share (95% interval: {row['lower']:.3g} to {row['upper']:.3g})."
        )

    def plots(self) -> Plots:
        from zoo.families.regression.plots import pictures

        names = {name: name for name in self.data.categories}
        return pictures(lambda: self._ranked_effects, self.effects, names, _UNIT)

    def theta_by_feature(self) -> list[ThetaEstimates]:
        draws = evenly_spaced(len(self._alpha), _DRAWS_FOR_FITTED_GROUPS)
        weights = np.full(len(draws), 1 / len(draws))
        matrix = self.design.matrix[self.design.row_of]
        return [self._theta(self.data.dense(), matrix, draws, weights)]

    def _theta(
        self, counts: np.ndarray, matrix: np.ndarray, draws: np.ndarray, weights: np.ndarray
    ) -> ThetaEstimates:
        """Average theta over weighted draws, for groups with these counts and rows of a design."""
        runs = batches(len(draws))
        contributions = np.zeros((len(runs), *counts.shape))
        mean_square = np.zeros(counts.shape)
        for run, contribution in zip(runs, contributions, strict=True):
            for draw, weight in zip(draws[run], weights[run], strict=True):
                shapes = self._prior_counts(draw, matrix) + counts
                totals = shapes.sum(axis=1, keepdims=True)
                weighted_mean = weight * (shapes / totals)
                contribution += weighted_mean
                mean_square += weighted_mean * (shapes + 1) / (totals + 1)
        mean = contributions.sum(axis=0)
        deviations = (
            len(runs) * (contribution - mean * weights[run].sum())
            for run, contribution in zip(runs, contributions, strict=True)
        )
        sd = np.sqrt(np.maximum(mean_square - mean**2, 0))
        return ThetaEstimates(mean, sd, batch_error(deviations))

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Predict the shares for a table of covariates; with counts beside them, each theta."""
        if new is None:
            values = self.design.distinct[self.design.row_of]
            return self.effects.predicted(values, self.data.groups, "group")
        if batch_size(new):
            raise InputError("This fit has covariates, so give a table that has their columns.")
        source = datasets.resolve(new)
        reader = self.model.reader
        if covariates := reader.covariates_alone(source, self.design, self.data.categories):
            values, names = covariates
            return self.effects.predicted(values, names, "group")
        return self._predicted_theta(reader.read_new(source, self.data))

    def _predicted_theta(self, new: Counts) -> pd.DataFrame:
        """The draws are weighted by a group's likelihood, so that it informs the regression too."""
        matrix = self.design.matrix_at(self.design.values(new.others, new.groups))
        draws = evenly_spaced(len(self._alpha), _DRAWS_FOR_NEW_GROUPS)
        estimates = np.empty((*new.matrix.shape, 3))
        effective_draws = np.inf
        for row, counts in enumerate(new.dense().astype(float)):
            log_a = np.log(self._prior_counts(draws, matrix[[row]]))
            log_likelihoods = log_multichoose_each(log_a, counts).sum(axis=(1, 2))
            log_likelihoods -= log_multichoose_each(np.log(self._alpha[draws]), counts.sum())
            weights = softmax(log_likelihoods)
            theta = self._theta(counts[None], matrix[[row]], draws, weights)
            estimates[row] = np.concatenate(theta).T
            effective_draws = min(effective_draws, 1 / (weights @ weights))
        return theta_table(new, estimates, effective_draws)
