"""What follows from a regression of counts: effects, checks, theta and predictions."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.counts import Counts, batch_size
from zoo.errors import InputError
from zoo.families import predictive
from zoo.families.regression import evidence
from zoo.families.regression.effects import Effects, terms_table, verdict_on_terms
from zoo.findings import Averages, Concern, Table
from zoo.models.overhypotheses.shrinkage import labelled
from zoo.models.overhypotheses.summary import MAX_CELLS_SUMMARISED, notes_on_fit, theta_table
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled
from zoo.numerics.variates import dirichlet_draws
from zoo.readers.covariates.design import Design

_DRAWS_OF_THETA, _MOST_TRIPS = 400, 10
_UNIT = "change in the log of the share, less the mean change over the categories"


class RegressionSummary(Summary[Any, Counts]):
    @cached_property
    def design(self) -> Design:
        return self.model.reader.design(self.data)

    @cached_property
    def effects(self) -> Effects:
        posterior = self.idata["posterior"].dataset
        labels = pd.Index(self.data.categories, name="category")
        return Effects(
            self.design, np.log(posterior["beta"].values), posterior["coefficient"].values, labels
        )

    @cached_property
    def _draws(self) -> list[np.ndarray]:
        posterior = self.idata["posterior"].dataset
        return [pooled(posterior[name]) for name in ("alpha", "beta", "coefficient")]

    def _prior_counts(self, draws: Any, matrix: np.ndarray) -> np.ndarray:
        """Return alpha times each row's expected shares, for one draw or for several."""
        alpha, beta, coefficients = (each[draws] for each in self._draws)
        shares = softmax(np.log(beta)[..., None, :] + matrix @ coefficients, axis=-1)
        return np.maximum(np.asarray(alpha)[..., None, None] * shares, 1e-300)

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        def theta(at: int, rows: np.ndarray) -> np.ndarray:
            matrix = self.design.matrix[self.design.row_of[rows]]
            return dirichlet_draws(rng, self._prior_counts(at, matrix))

        advice = "A covariate may be missing from the formula, or need a spline."
        checks = predictive.of_counts(self.data.matrix, len(self._draws[0]), theta, rng, advice)
        return {"predictive_checks": checks} | evidence.group(self, states, rng, _MOST_TRIPS)

    @cached_property
    def _terms(self) -> Table:
        return terms_table(self.idata)

    @cached_property
    def _effects(self) -> pd.DataFrame:
        return self.effects.on_log_shares()

    def tables(self) -> list[Table]:
        note = (
            f"The estimated {_UNIT}: for one unit of a number, or for a level against the first. "
            "The clearest come first."
        )
        return [
            self._terms,
            Table("effects", "Effects", self._effects, note),
            self.effects.shares_table(self.effects.expected_shares),
        ]

    def answer(self) -> str:
        term, row = next(self._effects.iterrows())
        clearest = (
            f" The clearest effect is of {term} on {row['category']}: {row['mean']:+.3g} in its "
            f"log share (95% interval: {row['lower']:.3g} to {row['upper']:.3g})."
        )
        matters = "yes" in list(self._terms.frame.get("matters", []))
        return verdict_on_terms(self._terms.frame) + clearest * matters

    def concerns(self) -> list[Concern]:
        return notes_on_fit(self, [self._draws[0]])

    def plots(self) -> Plots:
        from zoo.families.regression.plots import pictures

        names = {name: name for name in self.data.categories}
        return pictures(lambda: self._effects, self.effects, names, _UNIT)

    def _theta(
        self, counts: np.ndarray, matrix: np.ndarray, draws: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return theta's mean, sd and Monte Carlo error, from its moments given each draw."""
        runs, means, square = batches(len(draws)), [], np.zeros(counts.shape)
        for run in runs:
            means.append(np.zeros(counts.shape))
            for at, weight in zip(draws[run], weights[run], strict=True):
                shapes = self._prior_counts(at, matrix) + counts
                totals = shapes.sum(axis=1, keepdims=True)
                means[-1] += weight * (own := shapes / totals)
                square += weight * own * (shapes + 1) / (totals + 1)
        mean = np.sum(means, axis=0)
        gaps = (
            len(runs) * (own - mean * weights[run].sum())
            for own, run in zip(means, runs, strict=True)
        )
        return mean, np.sqrt(np.maximum(square - mean**2, 0)), batch_error(gaps)

    @cached_property
    def _average_theta(self) -> Averages:
        draws = evenly_spaced(len(self._draws[0]), _DRAWS_OF_THETA)
        matrix, even = self.design.matrix[self.design.row_of], np.full(len(draws), 1 / len(draws))
        moments = self._theta(self.data.dense(), matrix, draws, even)
        return Averages(*(labelled(self.data, theta=[each]) for each in moments))

    def averages(self) -> Averages | None:
        is_needed = "theta" not in self.idata["posterior"]
        return (
            self._average_theta if is_needed and self.data.cells <= MAX_CELLS_SUMMARISED else None
        )

    def exports(self) -> dict[str, pd.DataFrame | str]:
        averages = self._average_theta._asdict()
        found = {f"theta_{name}.csv": one["theta"].to_pandas() for name, one in averages.items()}
        return found | self.data.exports()

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Expected shares for a table of covariates; with counts beside them, each row's theta."""
        if new is None:
            values = self.design.distinct[self.design.row_of]
            return self.effects.predicted(values, self.data.groups, "group")
        if batch_size(new):
            raise InputError("This fit has covariates, so give a table that has their columns.")
        source = datasets.resolve(new)
        if found := self.model.reader.covariates_alone(source, self.design, self.data.categories):
            return self.effects.predicted(found[0], found[1], "group")
        groups = self.model.reader.read_new(source, self.data)
        matrix = self.design.matrix_at(self.design.values(groups.others, groups.groups))
        draws = evenly_spaced(len(self._draws[0]), 5 * _DRAWS_OF_THETA)
        figures, fewest = np.empty((*groups.matrix.shape, 3)), np.inf
        for row, counts in enumerate(groups.dense().astype(float)):
            # Weighting the draws lets the group inform the regression too.
            cells = log_multichoose_each(np.log(self._prior_counts(draws, matrix[[row]])), counts)
            whole = log_multichoose_each(np.log(self._draws[0][draws]), counts.sum())
            weights = softmax(cells.sum(axis=(1, 2)) - whole)
            figures[row] = np.concatenate(
                self._theta(counts[None], matrix[[row]], draws, weights)
            ).T
            fewest = min(fewest, 1 / (weights @ weights))
        return theta_table(groups, figures, fewest)
