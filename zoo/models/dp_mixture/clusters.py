"""Clusters with their parameters integrated out, updated one row at a time.

Measurements are standardised, so the prior has mean 0 and scale matrix I. Each cluster keeps the
Cholesky factor of its posterior scale matrix. A row with no measurement at all counts in `sizes`
but not in `measured`; other missing measurements are filled in by the kernel.

The densities of counts leave out each cell's binomial coefficient, which is the same in every
cluster.
"""

import math
from typing import NamedTuple

import numpy as np

from zoo.families.partitions.sticks import compiled, uncounted

ADD, REMOVE = np.int64(1), np.int64(-1)
_COUNTS_MULTIPLIED_OUT = 12


class Rows(NamedTuple):
    """What never changes in the data."""

    missing: np.ndarray
    """By row and normal column."""
    missing_counts: np.ndarray
    levels: np.ndarray
    """By row and categorical column, numbered across all the columns; -1 where missing."""
    level_starts: np.ndarray
    counts: np.ndarray
    """By row and count column; -1 where missing."""
    typical_counts: np.ndarray


class Base(NamedTuple):
    """The hyperparameters of the base measure, in the data's units."""

    mean: np.ndarray
    kappa: float
    df: float
    scale: np.ndarray
    feature: np.ndarray
    """By level."""
    dispersion: np.ndarray


class Clusters(NamedTuple):
    rows: Rows
    base: Base
    x: np.ndarray
    log_constants: np.ndarray
    """Of the predictive t density, by the number of measured rows in the cluster."""
    sizes: np.ndarray
    measured: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    log_roots: np.ndarray
    """Half the log determinant of each scale matrix."""
    level_masses: np.ndarray
    """By cluster and level: the Dirichlet posterior's parameters."""
    column_masses: np.ndarray
    betas: np.ndarray
    """By cluster and count column: the beta posterior's two parameters, and log P(next is 0)."""
    work: np.ndarray


@compiled
def log_constant(kappa: float, df: float, columns: int) -> float:
    gammas = math.lgamma((df + 1) / 2) - math.lgamma((df + 1 - columns) / 2)
    return gammas + columns / 2 * math.log(kappa / (kappa + 1) / math.pi)


@compiled
def _log_constants(kappa: float, df: float, columns: int, rows: int) -> np.ndarray:
    """Return `log_constant` for every size, by a recurrence, as log gammas would be slow."""
    logs = np.zeros(rows)
    for n in range(rows if columns else 0):
        if n < 2:
            logs[n] = log_constant(kappa + n, df + n, columns)
        else:
            k = kappa + n
            pull = math.sqrt((k * (k - 1) / ((k + 1) * (kappa + (n - 2)))) ** columns)
            logs[n] = logs[n - 2] + math.log(pull * (df + n - 1) / (df + n - 1 - columns))
            if not np.isfinite(logs[n]):
                logs[n] = log_constant(k, df + n, columns)
    return logs


@compiled
def _log_zero(a: float, b: float, dispersion: float) -> float:
    total = math.lgamma(b + dispersion) - math.lgamma(b)
    return total + math.lgamma(a + b) - math.lgamma(a + b + dispersion)


@uncounted
def copy(clusters: Clusters, source: int, target: int) -> None:
    clusters.sizes[target] = clusters.sizes[source]
    clusters.measured[target] = clusters.measured[source]
    clusters.log_roots[target] = clusters.log_roots[source]
    for i in range(clusters.means.shape[1]):
        clusters.means[target, i] = clusters.means[source, i]
        for j in range(i + 1):
            clusters.factors[target, i, j] = clusters.factors[source, i, j]
    for level in range(clusters.level_masses.shape[1]):
        clusters.level_masses[target, level] = clusters.level_masses[source, level]
    for column in range(clusters.column_masses.shape[1]):
        clusters.column_masses[target, column] = clusters.column_masses[source, column]
    for column in range(clusters.betas.shape[1]):
        for part in range(3):
            clusters.betas[target, column, part] = clusters.betas[source, column, part]


@uncounted
def update(clusters: Clusters, k: int, row: int, sign: int) -> bool:
    """Add a row or remove it. Return False if a removal lost the factor's precision."""
    rows, x, betas = clusters.rows, clusters.x, clusters.betas
    clusters.sizes[k] += sign
    for column in range(rows.levels.shape[1]):
        if rows.levels[row, column] >= 0:
            clusters.level_masses[k, rows.levels[row, column]] += sign
            clusters.column_masses[k, column] += sign
    for column in range(rows.counts.shape[1]):
        if rows.counts[row, column] >= 0:
            dispersion = clusters.base.dispersion[column]
            betas[k, column, 0] += sign * rows.counts[row, column]
            betas[k, column, 1] += sign * dispersion
            betas[k, column, 2] = _log_zero(betas[k, column, 0], betas[k, column, 1], dispersion)
    columns, work, factors = x.shape[1], clusters.work, clusters.factors
    if rows.missing_counts[row] == columns:
        return True
    before = clusters.base.kappa + clusters.measured[k]
    clusters.measured[k] += sign
    if clusters.measured[k] == 0:
        return False
    after = clusters.base.kappa + clusters.measured[k]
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


@uncounted
def add(clusters: Clusters, k: int, row: int) -> None:
    update(clusters, k, row, ADD)


@compiled
def build(rows: Rows, base: Base, values: np.ndarray, z: np.ndarray, count: int) -> Clusters:
    """Return that many clusters. `values` are the measurements, complete and in their units."""
    columns, starts = values.shape[1], rows.level_starts
    clusters = Clusters(
        rows,
        base,
        np.empty_like(values),
        _log_constants(base.kappa, base.df, columns, len(z)),
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros((count, columns)),
        np.zeros((count, columns, columns)),
        np.zeros(count),
        np.zeros((count, starts[-1])),
        np.zeros((count, len(starts) - 1)),
        np.zeros((count, len(base.dispersion), 3)),
        np.zeros(columns),
    )
    for j in range(columns):
        clusters.factors[0, j, j], inverse = 1, 1 / math.sqrt(base.scale[j])
        for row in range(len(z)):
            clusters.x[row, j] = (values[row, j] - base.mean[j]) * inverse
    for column in range(len(starts) - 1):
        for level in range(starts[column], starts[column + 1]):
            clusters.level_masses[0, level] = base.feature[level]
            clusters.column_masses[0, column] += base.feature[level]
    for column, dispersion in enumerate(base.dispersion):
        b = 1 + dispersion / rows.typical_counts[column]
        clusters.betas[0, column, 0], clusters.betas[0, column, 1] = 1.0, b
        clusters.betas[0, column, 2] = _log_zero(1.0, b, dispersion)
    for k in range(1, count):
        copy(clusters, k - 1, k)
    for row in range(len(z)):
        add(clusters, z[row], row)
    return clusters


@uncounted
def _log_discrete(clusters: Clusters, k: int, row: int) -> float:
    rows, total, above, below = clusters.rows, 0.0, 1.0, 1.0
    for column in range(rows.levels.shape[1]):
        level = rows.levels[row, column]
        if level >= 0:
            above *= clusters.level_masses[k, level]
            below *= clusters.column_masses[k, column]
            if above < 1e-100 or below > 1e100:
                total, above, below = total + math.log(above / below), 1.0, 1.0
    for column in range(rows.counts.shape[1]):
        count, a = rows.counts[row, column], clusters.betas[k, column, 0]
        if count >= 0:
            total += clusters.betas[k, column, 2]
            mass = a + clusters.betas[k, column, 1] + clusters.base.dispersion[column]
            if count > _COUNTS_MULTIPLIED_OUT:
                total += math.lgamma(a + count) - math.lgamma(a)
                total -= math.lgamma(mass + count) - math.lgamma(mass)
                continue
            for step in range(count):
                above *= a + step
                below *= mass + step
            if below > 1e50:
                total, above, below = total + math.log(above / below), 1.0, 1.0
    return total + math.log(above / below) if above != below else total


@uncounted
def log_predictive(clusters: Clusters, k: int, row: int) -> float:
    """Return the density of a row that is not in the cluster, taking filled-in values as data."""
    total, work, x = _log_discrete(clusters, k, row), clusters.work, clusters.x
    if clusters.rows.missing_counts[row] == x.shape[1]:
        return total
    distance = 0.0
    for i in range(x.shape[1]):
        gap = x[row, i] - clusters.means[k, i]
        for j in range(i):
            gap -= clusters.factors[k, i, j] * work[j]
        work[i] = gap / clusters.factors[k, i, i]
        distance += work[i] ** 2
    n, base = clusters.measured[k], clusters.base
    distance *= (base.kappa + n) / (base.kappa + n + 1)
    total += clusters.log_constants[n] - clusters.log_roots[k]
    return total - (base.df + n + 1) / 2 * math.log(1 + distance)


@uncounted
def _solve_observed(
    clusters: Clusters, k: int, row: int, order: np.ndarray, factor: np.ndarray, size: int
) -> float:
    """Refactor the first `size` columns in `order`; return the distance over the observed ones."""
    distance, seen = 0.0, len(order) - clusters.rows.missing_counts[row]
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
            gap = clusters.x[row, order[i]] - clusters.means[k, order[i]]
            for j in range(i):
                gap -= factor[i, j] * clusters.work[j]
            clusters.work[i] = gap / factor[i, i]
            distance += clusters.work[i] ** 2
    return distance


@uncounted
def log_predictive_observed(
    clusters: Clusters, k: int, row: int, order: np.ndarray, factor: np.ndarray
) -> float:
    """Return that with missing values integrated out; `order` lists the observed columns first."""
    gaps, n = clusters.rows.missing_counts[row], clusters.measured[k]
    seen, kappa, df = len(order) - gaps, clusters.base.kappa + n, clusters.base.df + n - gaps
    distance = _solve_observed(clusters, k, row, order, factor, seen)
    total = _log_discrete(clusters, k, row) + log_constant(kappa, df, seen)
    for j in range(seen):
        total -= math.log(factor[j, j])
    return total - (df + 1) / 2 * math.log1p(distance * kappa / (kappa + 1))


@compiled
def fill_in(
    clusters: Clusters,
    k: int,
    row: int,
    order: np.ndarray,
    factor: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw the row's missing values from the cluster's predictive t, given its observed ones."""
    x, n, gaps = clusters.x, clusters.measured[k], clusters.rows.missing_counts[row]
    distance = _solve_observed(clusters, k, row, order, factor, len(order))
    kappa, df = clusters.base.kappa + n, clusters.base.df + n
    spread = math.sqrt(((kappa + 1) / kappa + distance) / rng.chisquare(df + 1 - gaps))
    for i in range(len(order) - gaps, len(order)):
        clusters.work[i] = spread * rng.standard_normal()
        x[row, order[i]] = clusters.means[k, order[i]]
        for j in range(i + 1):
            x[row, order[i]] += factor[i, j] * clusters.work[j]


@compiled
def log_beta_ratio(a: float, b: float, prior_b: float) -> float:
    """Return a count column's marginal likelihood, from its beta posterior and prior."""
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b) + math.log(prior_b)


@compiled
def log_marginal(clusters: Clusters, k: int) -> float:
    """Return the density of all the rows in the cluster, in standardised units."""
    n, columns, base = clusters.measured[k], clusters.means.shape[1], clusters.base
    total = columns / 2 * (math.log(base.kappa / (base.kappa + n)) - n * math.log(math.pi))
    total -= (base.df + n) * clusters.log_roots[k]
    for j in range(columns):
        total += math.lgamma((base.df + n - j) / 2) - math.lgamma((base.df - j) / 2)
    starts = clusters.rows.level_starts
    for column in range(len(starts) - 1):
        mass = 0.0
        for level in range(starts[column], starts[column + 1]):
            total += math.lgamma(clusters.level_masses[k, level]) - math.lgamma(base.feature[level])
            mass += base.feature[level]
        total -= math.lgamma(clusters.column_masses[k, column]) - math.lgamma(mass)
    for column, dispersion in enumerate(base.dispersion):
        prior_b = 1 + dispersion / clusters.rows.typical_counts[column]
        total += log_beta_ratio(clusters.betas[k, column, 0], clusters.betas[k, column, 1], prior_b)
    return total
