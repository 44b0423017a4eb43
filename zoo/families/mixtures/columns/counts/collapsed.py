"""Counts in the Gibbs kernel, with each cluster's q integrated out.

`zoo.families.mixtures.columns.collapsed` says what each compiled function is for. The densities
leave out each cell's binomial coefficient, which is the same in every cluster.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from zoo.contract import State
from zoo.families.mixtures.columns.compiling import compiled, inlined
from zoo.families.mixtures.columns.counts.definition import Counts
from zoo.families.mixtures.columns.kernel_part import (
    IS_LEARNED,
    KernelPart,
    PositivePriors,
    log_prior,
    log_rising,
)
from zoo.numerics.slice import slice_update
from zoo.numerics.variates import log_gamma_draws

_LARGEST_MULTIPLIED_OUT = 12
_A, _B, _LOG_ZERO = range(3)


class CountTable(NamedTuple):
    counts: np.ndarray
    """By row and column; -1 where missing."""
    typical: np.ndarray
    dispersion: np.ndarray


class CountClusters(NamedTuple):
    table: CountTable
    betas: np.ndarray
    """By cluster and column: q's posterior Beta(a, b), and the log probability of a next 0."""


class CountPriors(NamedTuple):
    dispersion: PositivePriors
    distinct: np.ndarray
    repeats: np.ndarray
    """By column: the counts that occur, and how often; padded with zeros."""


class CountPart(KernelPart[Counts]):
    column_type = Counts

    @cached_property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {"dispersion": (len(self.columns),)}

    @cached_property
    def _tallies(self) -> np.ndarray:
        """`CountPriors.distinct` and `repeats`."""
        observed = (counts[counts >= 0] for counts in self.columns.counts.T)
        tallies = [np.unique(counts, return_counts=True) for counts in observed]
        longest = max((len(distinct) for distinct, _ in tallies), default=0)
        padded = np.zeros((2, len(tallies), longest))
        for column, (distinct, repeats) in enumerate(tallies):
            padded[:, column, : len(distinct)] = distinct, repeats
        return padded

    def table(self, state: State) -> CountTable:
        dispersion = self.value(state, "dispersion")
        return CountTable(self.columns.counts, self.columns.typical, dispersion)

    def hyperpriors(self) -> CountPriors:
        return CountPriors(self.positive_priors("dispersion"), *self._tallies)

    def updated(self, table: CountTable) -> State:
        return {"dispersion": table.dispersion}

    def coordinates(self) -> list[np.ndarray]:
        return [np.sqrt(self.columns.counts.clip(0))]

    def start(self, z: np.ndarray, rng: np.random.Generator) -> State:
        return {"dispersion": np.array(20.0)}

    def draw(
        self, table: CountTable, z: np.ndarray, components: int, rng: np.random.Generator
    ) -> State:
        logs = log_gamma_draws(rng, build(table, z, components).betas[..., :_LOG_ZERO])
        return {"count_log_odds": logs[..., _A] - logs[..., _B], "dispersion": table.dispersion}

    def log_constant(self, table: CountTable) -> float:
        distinct, repeats = self._tallies
        by_column = map(_log_coefficients, distinct, repeats, table.dispersion)
        return sum(by_column) - (repeats * gammaln(distinct + 1)).sum()

    def statistics(self, table: CountTable, z: np.ndarray, components: int) -> State:
        cells, sums = _cells_and_sums(table.counts, z, components)
        return {"count_cells": cells, "count_sums": sums}

    def log_marginal(
        self, hyper: Mapping[str, Any], statistics: Mapping[str, Any], distributions: Any
    ) -> Any:
        import pytensor.tensor as pt

        distinct, repeats = self._tallies
        dispersion = hyper["dispersion"] * np.ones(len(self.columns))
        prior_b = 1 + dispersion / self.columns.typical
        b = prior_b + dispersion * statistics["count_cells"]
        total = (pt.log(prior_b) - log_rising(b, 1 + statistics["count_sums"])).sum()
        return total + (repeats * log_rising(dispersion[:, None], distinct)).sum()


@compiled
def _log_zero(a: float, b: float, dispersion: float) -> float:
    total = math.lgamma(b + dispersion) - math.lgamma(b)
    return total + math.lgamma(a + b) - math.lgamma(a + b + dispersion)


@compiled
def _log_beta_ratio(a: float, b: float, prior_b: float) -> float:
    """Return a column's log marginal likelihood, from its Beta(a, b) and its Beta(1, prior_b)."""
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b) + math.log(prior_b)


@inlined
def copy(clusters: CountClusters, source: int, target: int) -> None:
    for column in range(clusters.betas.shape[1]):
        for field in range(3):
            clusters.betas[target, column, field] = clusters.betas[source, column, field]


@inlined
def update(clusters: CountClusters, k: int, row: int, sign: int) -> None:
    betas = clusters.betas
    for column in range(betas.shape[1]):
        count = clusters.table.counts[row, column]
        if count >= 0:
            dispersion = clusters.table.dispersion[column]
            betas[k, column, _A] += sign * count
            betas[k, column, _B] += sign * dispersion
            log_zero = _log_zero(betas[k, column, _A], betas[k, column, _B], dispersion)
            betas[k, column, _LOG_ZERO] = log_zero


@compiled
def build(table: CountTable, z: np.ndarray, count: int) -> CountClusters:
    clusters = CountClusters(table, np.zeros((count, len(table.dispersion), 3)))
    for column, dispersion in enumerate(table.dispersion):
        prior_b = 1 + dispersion / table.typical[column]
        clusters.betas[0, column, _A] = 1.0
        clusters.betas[0, column, _B] = prior_b
        clusters.betas[0, column, _LOG_ZERO] = _log_zero(1.0, prior_b, dispersion)
    for k in range(1, count):
        copy(clusters, k - 1, k)
    for row in range(len(z) if len(table.dispersion) else 0):
        update(clusters, z[row], row, np.int64(1))
    return clusters


@inlined
def predictive(
    clusters: CountClusters, k: int, row: int, so_far: tuple[float, float, float]
) -> tuple[float, float, float]:
    log_factor, numerator, denominator = so_far
    for column in range(clusters.betas.shape[1]):
        count = clusters.table.counts[row, column]
        if count < 0:
            continue
        log_factor += clusters.betas[k, column, _LOG_ZERO]
        a = clusters.betas[k, column, _A]
        mass = a + clusters.betas[k, column, _B] + clusters.table.dispersion[column]
        if count > _LARGEST_MULTIPLIED_OUT:
            log_factor += math.lgamma(a + count) - math.lgamma(a)
            log_factor -= math.lgamma(mass + count) - math.lgamma(mass)
            continue
        for step in range(count):
            numerator *= a + step
            denominator *= mass + step
        if denominator > 1e50:
            log_factor += math.log(numerator / denominator)
            numerator = denominator = 1.0
    return log_factor, numerator, denominator


@inlined
def log_marginal(clusters: CountClusters, k: int, total: float) -> float:
    betas = clusters.betas
    for column in range(betas.shape[1]):
        prior_b = 1 + clusters.table.dispersion[column] / clusters.table.typical[column]
        total += _log_beta_ratio(betas[k, column, _A], betas[k, column, _B], prior_b)
    return total


@compiled
def _cells_and_sums(counts: np.ndarray, z: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, by cluster and column, how many cells are observed and their sum."""
    cells = np.zeros((count, counts.shape[1]))
    sums = np.zeros((count, counts.shape[1]))
    for row, k in enumerate(z):
        for column in range(counts.shape[1]):
            if counts[row, column] >= 0:
                cells[k, column] += 1
                sums[k, column] += counts[row, column]
    return cells, sums


@compiled
def _log_coefficients(distinct: np.ndarray, repeats: np.ndarray, dispersion: float) -> float:
    """Return the log of a column's binomial coefficients, without the counts' factorials."""
    total = 0.0
    for index, count in enumerate(distinct):
        if count:
            total += repeats[index] * (math.lgamma(count + dispersion) - math.lgamma(dispersion))
    return total


@compiled
def _log_dispersion_posterior(
    log_dispersion: float, context: tuple[np.ndarray, np.ndarray, float, CountPriors, int]
) -> float:
    cells, sums, typical, priors, column = context
    total = log_prior(log_dispersion, priors.dispersion, column)
    if total == -np.inf:
        return total
    dispersion = math.exp(log_dispersion)
    prior_b = 1 + dispersion / typical
    for k in range(len(cells)):
        b = prior_b + dispersion * cells[k, column]
        total += _log_beta_ratio(1 + sums[k, column], b, prior_b)
    return total + _log_coefficients(priors.distinct[column], priors.repeats[column], dispersion)


@compiled
def update_base(
    table: CountTable, priors: CountPriors, z: np.ndarray, count: int, rng: np.random.Generator
) -> None:
    if not len(table.dispersion) or not priors.dispersion.coefficients[0, IS_LEARNED]:
        return
    cells, sums = _cells_and_sums(table.counts, z, count)
    for column, typical in enumerate(table.typical):
        context = cells, sums, typical, priors, column
        current = math.log(table.dispersion[column])
        moved = slice_update(_log_dispersion_posterior, context, current, 2.0, rng)
        table.dispersion[column] = math.exp(moved)
