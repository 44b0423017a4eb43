"""Ratings and categories, as the reader, the graph, the oracle and the summary know them."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.special import gammaln

from zoo.contract import Hyperparameter, Hyperparameters, State
from zoo.families.mixtures.columns.column_type import (
    MOST_RATINGS,
    Discrete,
    Moments,
    Outcome,
    SubsetMarginal,
)
from zoo.numerics.dirichlet import above_zero
from zoo.priors import Prior


class Levels(Discrete):
    """Columns whose cells are each one of a few levels: first those of ratings, then categories.

    A column of ratings is numeric, so it has a mean and an sd, and its prior counts are learned.
    The order of its levels plays no part in the likelihood. The levels of all the columns are laid
    end to end along the dimension `level`.
    """

    likelihood = "ordinal"
    announced_as = "ratings or codes"
    variables = ("p",)
    parameter_dims = MappingProxyType({"log_p": ("component", "level")})
    draw_dims = MappingProxyType({"log_levels": ("component", "level")})
    has_shape = False

    @cached_property
    def places(self) -> np.ndarray:
        categorical = len(self.data.numeric) + np.arange(len(self.data.levels))
        return np.r_[self.numeric_places, categorical]

    @cached_property
    def supports(self) -> list[np.ndarray]:
        """What each column's cells can be, in order: its ratings, or its categories' numbers."""
        ratings = [padded[~np.isnan(padded)] for padded in self.data.ratings[self.numeric_places]]
        codes = [np.arange(len(labels), dtype=float) for labels in self.data.levels.values()]
        return ratings + codes

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each column's levels begin, and last the number of levels."""
        return np.cumsum([0, *map(len, self.supports)])

    @cached_property
    def rating_count(self) -> int:
        """How many of the levels are ratings."""
        return int(self.starts[len(self.numeric_places)])

    @property
    def category_count(self) -> int:
        """How many of the levels are categories."""
        return int(self.starts[-1]) - self.rating_count

    @cached_property
    def ids(self) -> np.ndarray:
        """Each cell's level, of shape (row, column); -1 where missing."""
        ids = np.empty((len(self.data.rows), len(self)), np.int32)
        for column, place in enumerate(self.places):
            cells = self.data.cells[:, place]
            levels = self.starts[column] + np.searchsorted(self.supports[column], cells)
            ids[:, column] = np.where(np.isnan(cells), -1, levels)
        return ids

    @staticmethod
    def suits(distinct: np.ndarray, repeats: np.ndarray) -> bool:
        # Two runs of values with a hole between are rounded measurements of two groups.
        gaps = np.diff(distinct)
        has_hole = len(gaps) > 4 and gaps[2:-2].max() > 2.5 * max(*gaps[:2], *gaps[-2:])
        return len(distinct) <= MOST_RATINGS and not has_hole

    def nearest(self, column: int, values: np.ndarray) -> np.ndarray:
        ratings = self.supports[column]
        return ratings[abs(values[:, None] - ratings).argmin(axis=1)]

    @property
    def coords(self) -> dict[str, list[str]]:
        names = [outcome.name for outcome in self.outcomes]
        return {
            "level": names,
            "rating": names[: self.rating_count],
            "category": names[self.rating_count :],
        }

    def hyperparameters(self, given: Mapping[str, Any]) -> dict[str, Hyperparameter]:
        records = {}
        if self.rating_count:
            records["rating_prior"] = Hyperparameter(
                given["rating_prior"] or Prior("exponential", (2.0,)),
                dims=("rating",),
                in_kernel=True,
            )
        if self.category_count:
            records["feature_prior"] = Hyperparameter(
                given["feature_prior"], may_vary_by=("category",)
            )
        return records

    def declare(self, hyper: Hyperparameters, distributions: Any) -> dict[str, Any]:
        import pymc as pm

        prior_counts = []
        if self.rating_count:
            prior_counts.append(hyper("rating_prior"))
        if self.category_count:
            prior_counts.append(hyper("feature_prior") * np.ones(self.category_count))
        p = distributions.dirichlet(
            "p", pm.math.concatenate(prior_counts), ("component", "level"), self.starts
        )
        return {"log_p": pm.math.log(p)}

    def encoded(self, cells: Any, dither: Any) -> Any:
        """Return `ids` for a tensor of cells."""
        import pytensor.tensor as pt

        if not self.supports:
            return pt.zeros((cells.shape[0], 0), "int64")
        padded = np.full((len(self), max(map(len, self.supports))), np.inf)
        for column, support in enumerate(self.supports):
            padded[column, : len(support)] = support
        levels = self.starts[:-1] + (cells[..., None] > padded).sum(axis=-1)
        return pt.where(pt.isnan(cells), -1, levels)

    def simulate(self, parameters: State, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        cells = np.empty((*z.shape, len(self)))
        for column, (start, stop) in enumerate(pairwise(self.starts)):
            cumulative = np.cumsum(np.exp(parameters["log_p"][:, start:stop]), axis=1)
            chosen = (rng.random((*z.shape, 1)) > cumulative[z, :-1]).sum(axis=-1)
            cells[..., column] = self.supports[column][chosen]
        return cells

    def subset_marginal(self, members: np.ndarray) -> SubsetMarginal:
        members = members.astype(np.int8)
        seen_levels = np.unique(self.ids[self.ids >= 0])
        level_counts = [members @ (self.ids == level).any(axis=1) for level in seen_levels]
        column_counts = (members @ (self.ids >= 0)).T
        steps = np.arange(members.shape[1] + 1)

        def log_marginal(hyper: State) -> np.ndarray:
            prior = np.full(self.starts[-1], hyper.get("feature_prior", 1.0))
            prior[: self.rating_count] = hyper.get("rating_prior", 1.0)
            column_prior = np.add.reduceat(prior, self.starts[:-1])
            total = np.zeros(len(members))
            for mass, counts in zip(prior[seen_levels], level_counts, strict=True):
                total += (gammaln(mass + steps) - gammaln(mass))[counts]
            for mass, counts in zip(column_prior, column_counts, strict=True):
                total -= (gammaln(mass + steps) - gammaln(mass))[counts]
            return total

        return log_marginal

    def from_variables(self, variables: State) -> State:
        return {"log_levels": np.log(above_zero(variables["p"]))}

    def to_variables(self, draw: State) -> State:
        return {"p": above_zero(np.exp(draw["log_levels"]))}

    def log_density(self, draw: State) -> np.ndarray:
        components = len(draw["log_levels"])
        # A missing cell's level is -1, and so picks the zeros.
        by_level = np.vstack([draw["log_levels"].T, np.zeros(components)])
        logs = np.zeros((len(self.ids), components))
        for levels in self.ids.T:
            logs += by_level[levels]
        return logs

    def moments(self, draw: State) -> Moments:
        means, variances = np.empty((2, len(draw["log_levels"]), len(self.numeric_places)))
        for column in range(len(self.numeric_places)):
            ratings = self.supports[column]
            probabilities = np.exp(self._of_column(draw, column))
            means[:, column] = probabilities @ ratings
            variances[:, column] = (probabilities * (ratings - means[:, [column]]) ** 2).sum(axis=1)
        return Moments(means, variances)

    def grid(self, column: int) -> np.ndarray:
        return self.supports[column]

    def log_density_on(self, grids: list[np.ndarray], draw: State) -> list[np.ndarray]:
        return [self._of_column(draw, column).T for column in range(len(grids))]

    @cached_property
    def outcomes(self) -> list[Outcome]:
        outcomes = []
        for name, place, support in zip(self.names, self.places, self.supports, strict=True):
            labels = self.data.levels.get(name) or [f"{rating:.12g}" for rating in support]
            for label, value in zip(labels, support, strict=True):
                outcomes.append(Outcome(f"{name}={label}", place, value))
        return outcomes

    def outcome_probabilities(self, draw: State) -> np.ndarray:
        return np.exp(draw["log_levels"])

    def cumulative(self, draw: State, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = np.exp(draw["log_levels"])
        # The running sum gains 1 from each earlier column.
        up_to = np.cumsum(probabilities, axis=1)[z[:, None], self.ids] - np.arange(len(self))
        return up_to - probabilities[z[:, None], self.ids], up_to

    def _of_column(self, draw: State, column: int) -> np.ndarray:
        return draw["log_levels"][:, self.starts[column] : self.starts[column + 1]]
