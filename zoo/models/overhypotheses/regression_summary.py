"""What follows from a regression of counts: effects, checks, theta and predictions."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from zoo import datasets
from zoo.contract import Plots, State
from zoo.data.counts import Counts, batch_size
from zoo.errors import InputError, listed
from zoo.families import predictive
from zoo.families.counts.new_groups import theta_table
from zoo.families.counts.theta import ThetaEstimates
from zoo.families.regression import evidence
from zoo.families.regression.effects import Effects, shares_table, terms_table, verdict_on_terms
from zoo.families.regression.levels import effects_of_new_rows, grouped_by
from zoo.families.regression.prior import scores
from zoo.findings import Concern, Departure, Table
from zoo.models.overhypotheses.regression_residuals import Residuals
from zoo.models.overhypotheses.regression_unshrunk import unshrunk_effects, widened
from zoo.models.overhypotheses.summary import GroupSummary
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled
from zoo.numerics.variates import dirichlet_draws
from zoo.readers.covariates.design import Design

_DRAWS_FOR_FITTED_GROUPS = 400
_DRAWS_FOR_NEW_GROUPS = 2000
_MAX_TRIPS = 10
_UNIT = "change in the log of the share, less the mean change over the categories"
_UNIT_OF_A_SHIFT = "change in the log odds of each category against the one below it"
_SHIFT = "upwards"


class RegressionSummary(GroupSummary):
    """The summary with covariates, whose data have only one feature."""

    @cached_property
    def design(self) -> Design:
        """The covariates of the fitted groups."""
        return self.model.reader.design(self.data)

    @cached_property
    def effects(self) -> Effects:
        """The draws of the regression, from which its tables are made."""
        intercepts = np.log(self._posterior["beta"].values)
        coefficients = self._by_category(self._posterior["coefficient"].values)
        labels = pd.Index(self.data.categories, name="category")
        return Effects(self.design, intercepts, coefficients, labels)

    @cached_property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    def _by_category(self, coefficients: np.ndarray) -> np.ndarray:
        """Return what each category takes of some coefficients, which may be shifts on a scale."""
        is_shift = self.data.is_ordered
        return coefficients * scores(len(self.data.categories)) if is_shift else coefficients

    @property
    def _alpha(self) -> np.ndarray:
        return self.features[0].alpha

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return pooled(self._posterior["coefficient"])

    @cached_property
    def _group_effects(self) -> np.ndarray:
        return pooled(self._posterior["group_effect"])

    def _predictor(self, draw: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the linear predictor of fitted rows in one draw."""
        predictor = self.design.matrix[self.design.row_of[rows]] @ self._coefficients[draw]
        for levels in self.design.level_of:
            predictor += self._group_effects[draw, levels[rows]]
        return predictor

    def _prior_counts(self, draws: Any, predictor: np.ndarray) -> np.ndarray:
        """Return alpha times the shares of some rows, for one draw or for an array of them."""
        intercepts = np.log(self.features[0].beta[draws])
        shares = softmax(intercepts[..., None, :] + self._by_category(predictor), axis=-1)
        return np.maximum(np.asarray(self._alpha[draws])[..., None, None] * shares, 1e-300)

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        def new_theta(draw: int, rows: np.ndarray) -> np.ndarray:
            return dirichlet_draws(rng, self._prior_counts(draw, self._predictor(draw, rows)))

        checks = predictive.of_counts(self.data.matrix, len(self._alpha), new_theta, rng)
        factors = evidence.term_evidence(self, states, rng, _MAX_TRIPS)
        return {"predictive_checks": checks} | factors | unshrunk_effects(self, states, rng)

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
        table = terms_table(self.idata)
        if "matters" not in table.frame:
            return table
        return self._residuals.checked(table)

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals(self.data, self.design, self._posterior)

    def concerns(self) -> list[Concern]:
        concerns = super().concerns()
        if patchy := self._residuals.patchy_categories():
            message = (
                f"Some categories are patchier than the model allows ({listed(patchy)}), so the "
                f"intervals of their effects are too narrow, by up to {max(patchy.values()):.1f} "
                "times. To give each category its own spread, add (1 | COLUMN) to --covariates, "
                "with the column that labels the rows."
            )
            concerns.append(Concern(message, fails=False))
        return concerns

    @cached_property
    def _ranked_effects(self) -> pd.DataFrame:
        if "unshrunk_effects" in self.idata:
            return widened(self.effects.on_log_shares(), self.idata["unshrunk_effects"].dataset)
        if not self.data.is_ordered:
            return self.effects.on_log_shares()
        by_step = np.diff(self.effects.coefficients[..., :2])
        labels = pd.Index([_SHIFT], name="category")
        return replace(self.effects, coefficients=by_step, labels=labels).on_log_shares()

    @property
    def _unit(self) -> str:
        return _UNIT_OF_A_SHIFT if self.data.is_ordered else _UNIT

    def tables(self) -> list[Table]:
        note = (
            f"The estimated {self._unit}: for one unit of a number, or for a level against the "
            "first. The clearest come first."
        )
        if "unshrunk_effects" in self.idata:
            note += (
                " Intervals are the posterior's, widened to allow for a category that changes "
                "more than the others suggest."
            )
        shares = shares_table(self.effects.expected_shares)
        if self.design.groupings:
            typical = "They are those of a typical group, whose own effect is 0."
            shares = replace(shares, note=f"{shares.note} {typical}")
        return [self._terms, Table("effects", "Effects", self._ranked_effects, note), shares]

    def answer(self) -> str:
        sentences = [verdict_on_terms(self._terms.frame), self._clearest()]
        sentences += self._residuals.advice(self._terms.frame)
        sentences.append(grouped_by(self.design))
        return " ".join(filter(None, sentences))

    def _clearest(self) -> str:
        term, row = next(self._ranked_effects.iterrows())
        interval = f"(95% interval: {row['lower']:.3g} to {row['upper']:.3g})"
        matters = "yes" in list(self._terms.frame.get("matters", []))
        if self.data.is_ordered and (matters or row["lower"] * row["upper"] > 0):
            towards = self.data.categories[-1 if row["mean"] > 0 else 0]
            return (
                f"The clearest shift is with {term}, towards {towards}: {row['mean']:+.3g} in the "
                f"log odds of each step up {interval}."
            )
        if not matters:
            return ""
        return (
            f"The clearest effect is of {term} on {row['category']}: {row['mean']:+.3g} in its log "
            f"share {interval}."
        )

    def plots(self) -> Plots:
        from zoo.families.regression.plots import forest, pictures

        names = {name: name for name in self.data.categories}
        drawn = pictures(lambda: self._ranked_effects, self.effects, names, self._unit)
        if self.data.is_ordered:
            drawn["effects"] = lambda: forest(self._ranked_effects, {_SHIFT: _SHIFT}, self._unit)
        return drawn

    def theta_by_feature(self) -> list[ThetaEstimates]:
        draws = evenly_spaced(len(self._alpha), _DRAWS_FOR_FITTED_GROUPS)
        weights = np.full(len(draws), 1 / len(draws))
        return [self._theta(self.data.dense(), self._predictor, draws, weights)]

    def _theta(
        self,
        counts: np.ndarray,
        predictor: Callable[[int], np.ndarray],
        draws: np.ndarray,
        weights: np.ndarray,
    ) -> ThetaEstimates:
        """Average theta over weighted draws, given groups' counts and their predictor by draw."""
        runs = batches(len(draws))
        contributions = np.zeros((len(runs), *counts.shape))
        mean_square = np.zeros(counts.shape)
        for run, contribution in zip(runs, contributions, strict=True):
            for draw, weight in zip(draws[run], weights[run], strict=True):
                shapes = self._prior_counts(draw, predictor(draw)) + counts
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
        return self._predicted_theta(reader.read_new(source, self.data), rng)

    def _predicted_theta(self, new: Counts, rng: np.random.Generator) -> pd.DataFrame:
        """The draws are weighted by a group's likelihood, so that it informs the regression too."""
        matrix = self.design.matrix_at(self.design.values(new.others, new.groups))
        draws = evenly_spaced(len(self._alpha), _DRAWS_FOR_NEW_GROUPS)
        estimates = np.empty((*new.matrix.shape, 3))
        effective_draws = np.inf
        for row, counts in enumerate(new.dense().astype(float)):
            predictor = matrix[[row]] @ self._coefficients
            if self.design.groupings:
                columns = new.others.select(np.array([row]))
                of_groups = effects_of_new_rows(self.design, self._posterior, columns, 1, rng)
                predictor += of_groups.reshape(predictor.shape)
            log_a = np.log(self._prior_counts(draws, predictor[draws]))
            log_likelihoods = log_multichoose_each(log_a, counts).sum(axis=(1, 2))
            log_likelihoods -= log_multichoose_each(np.log(self._alpha[draws]), counts.sum())
            weights = softmax(log_likelihoods)
            theta = self._theta(counts[None], predictor.__getitem__, draws, weights)
            estimates[row] = np.concatenate(theta).T
            effective_draws = min(effective_draws, 1 / (weights @ weights))
        return theta_table(new, estimates, effective_draws)
