"""Ratings and categories in the Gibbs kernel, with each cluster's probabilities integrated out.

`zoo.families.mixtures.columns.collapsed` says what each compiled function is for.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from zoo.contract import State
from zoo.families.mixtures.columns.compiling import compiled, inlined
from zoo.families.mixtures.columns.kernel_part import (
    IS_LEARNED,
    KernelPart,
    PositivePriors,
    log_prior,
    log_rising,
)
from zoo.families.mixtures.columns.levels.definition import Levels
from zoo.numerics.slice import slice_update
from zoo.numerics.variates import log_gamma_draws


class LevelTable(NamedTuple):
    ids: np.ndarray
    """By row and column: each cell's level; -1 where missing."""
    starts: np.ndarray
    """Where each column's levels begin."""
    prior_counts: np.ndarray
    """By level."""


class LevelClusters(NamedTuple):
    table: LevelTable
    level_masses: np.ndarray
    """By cluster and level: the parameters of the Dirichlet posterior."""
    column_masses: np.ndarray
    """By cluster and column: their sums."""


class LevelPart(KernelPart[Levels]):
    column_type = Levels

    @cached_property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {
            "rating_prior": (self.columns.rating_count,),
            "feature_prior": (self.columns.category_count,),
        }

    def table(self, state: State) -> LevelTable:
        prior_counts = np.concatenate([self.value(state, name) for name in self.shapes])
        return LevelTable(self.columns.ids, self.columns.starts, prior_counts)

    def hyperpriors(self) -> PositivePriors:
        return self.positive_priors(*self.shapes)

    def updated(self, table: LevelTable) -> State:
        return {
            "rating_prior": table.prior_counts[: self.columns.rating_count],
            "feature_prior": table.prior_counts[self.columns.rating_count :],
        }

    def mismatches(self, row: int) -> np.ndarray:
        return (self.columns.ids != self.columns.ids[row]).sum(axis=1)

    def start(self, z: np.ndarray, rng: np.random.Generator) -> State:
        return dict.fromkeys(self.shapes, np.array(1.0))

    def draw(
        self, table: LevelTable, z: np.ndarray, components: int, rng: np.random.Generator
    ) -> State:
        logs = log_gamma_draws(rng, build(table, z, components).level_masses)
        log_sums = np.logaddexp.reduceat(logs, table.starts[:-1], axis=1)
        return {"log_levels": logs - np.repeat(log_sums, np.diff(table.starts), axis=1)}

    def statistics(self, table: LevelTable, z: np.ndarray, components: int) -> State:
        return {"level_counts": _level_counts(table, z, components)}

    def log_marginal(
        self, hyper: Mapping[str, Any], statistics: Mapping[str, Any], distributions: Any
    ) -> Any:
        import pytensor.tensor as pt

        prior_counts = pt.concatenate(
            [hyper[name] * np.ones(shape) for name, shape in self.shapes.items() if name in hyper]
        )
        counts = statistics["level_counts"]
        in_column = np.repeat(np.eye(len(self.columns)), np.diff(self.columns.starts), axis=0)
        by_column = log_rising(prior_counts @ in_column, counts @ in_column)
        return log_rising(prior_counts, counts).sum() - by_column.sum()


@inlined
def copy(clusters: LevelClusters, source: int, target: int) -> None:
    for level in range(clusters.level_masses.shape[1]):
        clusters.level_masses[target, level] = clusters.level_masses[source, level]
    for column in range(clusters.column_masses.shape[1]):
        clusters.column_masses[target, column] = clusters.column_masses[source, column]


@inlined
def update(clusters: LevelClusters, k: int, row: int, sign: int) -> None:
    for column in range(clusters.table.ids.shape[1]):
        level = clusters.table.ids[row, column]
        if level >= 0:
            clusters.level_masses[k, level] += sign
            clusters.column_masses[k, column] += sign


@compiled
def build(table: LevelTable, z: np.ndarray, count: int) -> LevelClusters:
    starts = table.starts
    columns = len(starts) - 1
    clusters = LevelClusters(table, np.zeros((count, starts[-1])), np.zeros((count, columns)))
    for column in range(columns):
        for level in range(starts[column], starts[column + 1]):
            clusters.level_masses[0, level] = table.prior_counts[level]
            clusters.column_masses[0, column] += table.prior_counts[level]
    for k in range(1, count):
        copy(clusters, k - 1, k)
    for row in range(len(z) if columns else 0):
        update(clusters, z[row], row, np.int64(1))
    return clusters


@inlined
def predictive(
    clusters: LevelClusters, k: int, row: int, so_far: tuple[float, float, float]
) -> tuple[float, float, float]:
    log_factor, numerator, denominator = so_far
    for column in range(clusters.table.ids.shape[1]):
        level = clusters.table.ids[row, column]
        if level >= 0:
            numerator *= clusters.level_masses[k, level]
            denominator *= clusters.column_masses[k, column]
            if numerator < 1e-100 or denominator > 1e100:
                log_factor += math.log(numerator / denominator)
                numerator = denominator = 1.0
    return log_factor, numerator, denominator


@inlined
def log_marginal(clusters: LevelClusters, k: int, total: float) -> float:
    starts = clusters.table.starts
    for column in range(len(starts) - 1):
        prior_mass = 0.0
        for level in range(starts[column], starts[column + 1]):
            prior_count = clusters.table.prior_counts[level]
            total += math.lgamma(clusters.level_masses[k, level]) - math.lgamma(prior_count)
            prior_mass += prior_count
        total -= math.lgamma(clusters.column_masses[k, column]) - math.lgamma(prior_mass)
    return total


@compiled
def _level_counts(table: LevelTable, z: np.ndarray, count: int) -> np.ndarray:
    """Return, by cluster and level, how many cells hold it."""
    counts = np.zeros((count, table.starts[-1]))
    for row, k in enumerate(z):
        for column in range(table.ids.shape[1]):
            if table.ids[row, column] >= 0:
                counts[k, table.ids[row, column]] += 1
    return counts


@compiled
def _log_prior_count_posterior(
    log_value: float, context: tuple[np.ndarray, np.ndarray, float, PositivePriors, int]
) -> float:
    """Return the log density of one level's log prior count, given its column's others' sum."""
    counts, cells, others, priors, level = context
    total = log_prior(log_value, priors, level)
    if total == -np.inf:
        return total
    value = math.exp(log_value)
    for k in range(len(counts)):
        total += math.lgamma(value + counts[k]) - math.lgamma(value + others + cells[k])
    return total - len(counts) * (math.lgamma(value) - math.lgamma(value + others))


@compiled
def update_base(
    table: LevelTable, priors: PositivePriors, z: np.ndarray, count: int, rng: np.random.Generator
) -> None:
    starts = table.starts
    prior_counts = table.prior_counts
    # Ratings come first, and the kernel learns no prior counts but theirs.
    if not len(prior_counts) or not priors.coefficients[0, IS_LEARNED]:
        return
    counts = _level_counts(table, z, count)
    for column in range(len(starts) - 1):
        if not priors.coefficients[starts[column], IS_LEARNED]:
            return
        levels = range(starts[column], starts[column + 1])
        cells = np.zeros(count)
        for level in levels:
            for k in range(count):
                cells[k] += counts[k, level]
        for level in levels:
            others = 0.0
            for other in levels:
                if other != level:
                    others += prior_counts[other]
            context = counts[:, level], cells, others, priors, level
            current = math.log(prior_counts[level])
            moved = slice_update(_log_prior_count_posterior, context, current, 2.0, rng)
            prior_counts[level] = math.exp(moved)
