"""Clusters with their parameters integrated out, updated one row at a time.

Values are standardised, so the prior has mean 0 and scale matrix I. Each cluster keeps the Cholesky
factor of its posterior scale matrix. A row with no numeric value at all counts in `sizes` but not
in `measured`; other missing values are filled in by the kernel.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

compiled = njit(cache=True, error_model="numpy")
# Inlined and without reference counts, or passing a dozen arrays would cost more than the work.
uncounted = njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)
ADD, REMOVE = np.int64(1), np.int64(-1)


class Rows(NamedTuple):
    missing: np.ndarray
    """By row and numeric column."""
    missing_counts: np.ndarray
    levels: np.ndarray
    """By row and categorical column, numbered across all the columns; -1 where missing."""
    level_starts: np.ndarray
    kappa: float
    df: float
    feature: float
    log_constants: np.ndarray
    """Of the predictive t density, by the number of measured rows in the cluster."""


class Clusters(NamedTuple):
    sizes: np.ndarray
    measured: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    log_roots: np.ndarray
    """Half the log determinant of each scale matrix."""
    level_counts: np.ndarray
    column_counts: np.ndarray
    work: np.ndarray


@compiled
def log_constant(kappa: float, df: float, columns: int) -> float:
    gammas = math.lgamma((df + 1) / 2) - math.lgamma((df + 1 - columns) / 2)
    return gammas + columns / 2 * math.log(kappa / (kappa + 1) / math.pi)


@compiled
def log_constants(kappas: np.ndarray, dfs: np.ndarray, columns: int) -> np.ndarray:
    return np.array([log_constant(kappas[n], dfs[n], columns) for n in range(len(dfs))])


@compiled
def empty(rows: Rows, count: int) -> Clusters:
    columns = rows.missing.shape[1]
    clusters = Clusters(
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros((count, columns)),
        np.zeros((count, columns, columns)),
        np.zeros(count),
        np.zeros((count, rows.level_starts[-1]), np.int32),
        np.zeros((count, rows.levels.shape[1]), np.int32),
        np.zeros(columns),
    )
    for k in range(count):
        for j in range(columns):
            clusters.factors[k, j, j] = 1
    return clusters


@uncounted
def copy(clusters: Clusters, source: int, target: int) -> None:
    clusters.sizes[target] = clusters.sizes[source]
    clusters.measured[target] = clusters.measured[source]
    clusters.log_roots[target] = clusters.log_roots[source]
    for i in range(clusters.means.shape[1]):
        clusters.means[target, i] = clusters.means[source, i]
        for j in range(i + 1):
            clusters.factors[target, i, j] = clusters.factors[source, i, j]
    for level in range(clusters.level_counts.shape[1]):
        clusters.level_counts[target, level] = clusters.level_counts[source, level]
    for column in range(clusters.column_counts.shape[1]):
        clusters.column_counts[target, column] = clusters.column_counts[source, column]


@uncounted
def update(rows: Rows, x: np.ndarray, clusters: Clusters, k: int, row: int, sign: int) -> bool:
    """Add a row or remove it. False if a removal lost the factor's precision."""
    clusters.sizes[k] += sign
    for column in range(rows.levels.shape[1]):
        if rows.levels[row, column] >= 0:
            clusters.level_counts[k, rows.levels[row, column]] += sign
            clusters.column_counts[k, column] += sign
    columns, work, factors = x.shape[1], clusters.work, clusters.factors
    if rows.missing_counts[row] == columns:
        return True
    before = rows.kappa + clusters.measured[k]
    clusters.measured[k] += sign
    after = rows.kappa + clusters.measured[k]
    stretch, growth = math.sqrt(before / after), 1.0
    for j in range(columns):
        gap = x[row, j] - clusters.means[k, j]
        work[j] = stretch * gap
        clusters.means[k, j] += sign * gap / after
    for j in range(columns):  # a rank-one change of the Cholesky factor
        sine = work[j] / factors[k, j, j]
        square = 1 + sign * sine * sine
        if square < 1e-8:
            return False
        cosine = math.sqrt(square)
        factors[k, j, j] *= cosine
        growth *= cosine
        inverse = 1 / cosine
        for i in range(j + 1, columns):
            factors[k, i, j] = (factors[k, i, j] + sign * sine * work[i]) * inverse
            work[i] = cosine * work[i] - sine * factors[k, i, j]
    clusters.log_roots[k] += math.log(growth)
    return True


@compiled
def build(rows: Rows, x: np.ndarray, z: np.ndarray, count: int) -> Clusters:
    clusters = empty(rows, count)
    for row in range(len(z)):
        update(rows, x, clusters, z[row], row, ADD)
    return clusters


@uncounted
def log_categorical(rows: Rows, clusters: Clusters, k: int, row: int) -> float:
    total, above, below = 0.0, 1.0, 1.0
    for column in range(rows.levels.shape[1]):
        level = rows.levels[row, column]
        if level >= 0:
            levels = rows.level_starts[column + 1] - rows.level_starts[column]
            above *= clusters.level_counts[k, level] + rows.feature
            below *= clusters.column_counts[k, column] + rows.feature * levels
            if above < 1e-100 or below > 1e100:
                total, above, below = total + math.log(above / below), 1.0, 1.0
    return total + math.log(above / below) if above != below else total


@uncounted
def log_predictive(rows: Rows, x: np.ndarray, clusters: Clusters, k: int, row: int) -> float:
    """Of a row that is not in the cluster, taking its filled-in values as data."""
    total, work = log_categorical(rows, clusters, k, row), clusters.work
    if rows.missing_counts[row] == x.shape[1]:
        return total
    distance = 0.0
    for i in range(x.shape[1]):
        gap = x[row, i] - clusters.means[k, i]
        for j in range(i):
            gap -= clusters.factors[k, i, j] * work[j]
        work[i] = gap / clusters.factors[k, i, i]
        distance += work[i] ** 2
    n = clusters.measured[k]
    distance *= (rows.kappa + n) / (rows.kappa + n + 1)
    total += rows.log_constants[n] - clusters.log_roots[k]
    return total - (rows.df + n + 1) / 2 * math.log(1 + distance)


@uncounted
def _solve_observed(
    x: np.ndarray,
    clusters: Clusters,
    k: int,
    row: int,
    order: np.ndarray,
    seen: int,
    factor: np.ndarray,
    size: int,
) -> float:
    """Refactor the first `size` columns in `order`; return the distance over the first `seen`."""
    distance = 0.0
    for i in range(size):
        for j in range(i + 1):
            value = 0.0
            for m in range(min(order[i], order[j]) + 1):
                value += clusters.factors[k, order[i], m] * clusters.factors[k, order[j], m]
            for m in range(j):
                value -= factor[i, m] * factor[j, m]
            # The prior's I is part of every scale matrix, so no pivot is truly below 1.
            factor[i, j] = math.sqrt(max(value, 1.0)) if i == j else value / factor[j, j]
        if i < seen:
            gap = x[row, order[i]] - clusters.means[k, order[i]]
            for j in range(i):
                gap -= factor[i, j] * clusters.work[j]
            clusters.work[i] = gap / factor[i, i]
            distance += clusters.work[i] ** 2
    return distance


@uncounted
def log_predictive_observed(
    rows: Rows,
    x: np.ndarray,
    clusters: Clusters,
    k: int,
    row: int,
    order: np.ndarray,
    factor: np.ndarray,
) -> float:
    """With the row's missing values integrated out; `order` lists its observed columns first."""
    seen = x.shape[1] - rows.missing_counts[row]
    distance = _solve_observed(x, clusters, k, row, order, seen, factor, seen)
    kappa, df = rows.kappa + clusters.measured[k], rows.df + clusters.measured[k]
    df -= rows.missing_counts[row]
    total = log_categorical(rows, clusters, k, row) + log_constant(kappa, df, seen)
    for j in range(seen):
        total -= math.log(factor[j, j])
    return total - (df + 1) / 2 * math.log1p(distance * kappa / (kappa + 1))


@compiled
def fill_in(
    rows: Rows,
    x: np.ndarray,
    clusters: Clusters,
    k: int,
    row: int,
    order: np.ndarray,
    factor: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw the row's missing values from the cluster's predictive t, given its observed ones."""
    columns, seen = x.shape[1], x.shape[1] - rows.missing_counts[row]
    distance = _solve_observed(x, clusters, k, row, order, seen, factor, columns)
    kappa, df = rows.kappa + clusters.measured[k], rows.df + clusters.measured[k]
    spread = math.sqrt(((kappa + 1) / kappa + distance) / rng.chisquare(df - columns + 1 + seen))
    for i in range(seen, columns):
        clusters.work[i] = spread * rng.standard_normal()
        x[row, order[i]] = clusters.means[k, order[i]]
        for j in range(i + 1):
            x[row, order[i]] += factor[i, j] * clusters.work[j]


@compiled
def log_marginal(rows: Rows, clusters: Clusters, k: int) -> float:
    """Of all the rows in the cluster."""
    n, columns = clusters.measured[k], clusters.means.shape[1]
    total = columns / 2 * (math.log(rows.kappa / (rows.kappa + n)) - n * math.log(math.pi))
    total -= (rows.df + n) * clusters.log_roots[k]
    for j in range(columns):
        total += math.lgamma((rows.df + n - j) / 2) - math.lgamma((rows.df - j) / 2)
    for count in clusters.level_counts[k]:
        total += math.lgamma(rows.feature + count) - math.lgamma(rows.feature)
    for column, count in enumerate(clusters.column_counts[k]):
        mass = rows.feature * (rows.level_starts[column + 1] - rows.level_starts[column])
        total -= math.lgamma(mass + count) - math.lgamma(mass)
    return total
