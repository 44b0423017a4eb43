"""Measurements in the Gibbs kernel, with each cluster's mean and covariance integrated out.

`zoo.families.mixtures.columns.collapsed` says what the public functions are for.

Values are standardised, so that the prior has mean 0 and the identity for its scale matrix. Each
cluster keeps the Cholesky factor of its posterior scale matrix. A row with no measurement at all is
passed over, and any other row's missing measurements are filled in.
"""

import math
from typing import NamedTuple

import numpy as np

from zoo.families.mixtures.columns.compiling import compiled, inlined

KAPPA, DF, SCALES = range(3)
"""Places in `MeasurementTable.positive`."""


class MeasurementTable(NamedTuple):
    """The cells and the hyperparameters, in the data's units."""

    values: np.ndarray
    """By row and column, with missing ones filled in."""
    missing: np.ndarray
    missing_counts: np.ndarray
    """By row."""
    mean: np.ndarray
    positive: np.ndarray
    """Kappa, the degrees of freedom, and then each column's scale."""


class MeasurementClusters(NamedTuple):
    """Each cluster's posterior, in standardised units."""

    values: np.ndarray
    missing_counts: np.ndarray
    kappa: float
    df: float
    log_constants: np.ndarray
    """Of the predictive t density, by the number of measured rows in the cluster."""
    measured: np.ndarray
    """By cluster: how many of its rows have any measurement."""
    means: np.ndarray
    factors: np.ndarray
    """By cluster: the lower Cholesky factor of its scale matrix."""
    log_determinants: np.ndarray
    """Of those factors."""
    work: np.ndarray
    """Room for a number for each column."""
    seen_first: np.ndarray
    """The columns, beginning with those that the current row has."""
    reordered: np.ndarray
    """Room for one factor with its columns in that order."""


@compiled
def _log_constant(kappa: float, df: float, columns: int) -> float:
    gammas = math.lgamma((df + 1) / 2) - math.lgamma((df + 1 - columns) / 2)
    return gammas + columns / 2 * math.log(kappa / (kappa + 1) / math.pi)


@compiled
def _log_constants(kappa: float, df: float, columns: int, rows: int) -> np.ndarray:
    """Return `_log_constant` for every size, by a recurrence, as log gammas would be slow."""
    logs = np.zeros(rows)
    for n in range(rows if columns else 0):
        kappa_n = kappa + n
        if n >= 2:
            ratio = kappa_n * (kappa_n - 1) / ((kappa_n + 1) * (kappa + (n - 2)))
            growth = math.sqrt(ratio**columns) * (df + n - 1) / (df + n - 1 - columns)
            logs[n] = logs[n - 2] + math.log(growth)
        if n < 2 or not np.isfinite(logs[n]):
            logs[n] = _log_constant(kappa_n, df + n, columns)
    return logs


@inlined
def copy(clusters: MeasurementClusters, source: int, target: int) -> None:
    clusters.measured[target] = clusters.measured[source]
    clusters.log_determinants[target] = clusters.log_determinants[source]
    for i in range(clusters.means.shape[1]):
        clusters.means[target, i] = clusters.means[source, i]
        for j in range(i + 1):
            clusters.factors[target, i, j] = clusters.factors[source, i, j]


@inlined
def update(clusters: MeasurementClusters, k: int, row: int, sign: int) -> bool:
    """Add a row or remove it. Return False if a removal lost the factor's precision."""
    columns = clusters.values.shape[1]
    if clusters.missing_counts[row] == columns:
        return True
    kappa_before = clusters.kappa + clusters.measured[k]
    clusters.measured[k] += sign
    if clusters.measured[k] == 0:
        return False
    kappa_after = clusters.kappa + clusters.measured[k]

    change = clusters.work
    stretch = math.sqrt(kappa_before / kappa_after)
    share = sign / kappa_after
    for j in range(columns):
        deviation = clusters.values[row, j] - clusters.means[k, j]
        change[j] = stretch * deviation
        clusters.means[k, j] += share * deviation

    # The scale matrix gains or loses the outer product of `change`, by one rotation a column.
    # `change` is left unscaled, so that no column waits for the square root of the one before.
    factors = clusters.factors
    growth = 1.0  # of the determinant, over the columns so far
    root = 1.0
    inverse_root = 1.0
    for j in range(columns):
        whitened = change[j] * (1 / factors[k, j, j])
        growth += sign * whitened * whitened
        if growth < 1e-8:
            return False
        next_root = math.sqrt(growth)
        next_inverse_root = 1 / next_root
        factors[k, j, j] *= next_root * inverse_root
        kept = root * next_inverse_root
        added = sign * whitened * inverse_root * next_inverse_root
        for i in range(j + 1, columns):
            before = factors[k, i, j]
            factors[k, i, j] = kept * before + added * change[i]
            change[i] -= whitened * before
        root = next_root
        inverse_root = next_inverse_root
    clusters.log_determinants[k] += math.log(root)
    return True


@compiled
def build(table: MeasurementTable, z: np.ndarray, count: int) -> MeasurementClusters:
    columns = table.values.shape[1]
    kappa = table.positive[KAPPA]
    df = table.positive[DF]
    clusters = MeasurementClusters(
        values=np.empty_like(table.values),
        missing_counts=table.missing_counts,
        kappa=kappa,
        df=df,
        log_constants=_log_constants(kappa, df, columns, len(z)),
        measured=np.zeros(count, np.int64),
        means=np.zeros((count, columns)),
        factors=np.zeros((count, columns, columns)),
        log_determinants=np.zeros(count),
        work=np.zeros(columns),
        seen_first=np.zeros(columns, np.int64),
        reordered=np.zeros((columns, columns)),
    )
    for j in range(columns):
        for k in range(count):
            clusters.factors[k, j, j] = 1
        inverse_unit = 1 / math.sqrt(table.positive[SCALES + j])
        for row in range(len(z)):
            clusters.values[row, j] = (table.values[row, j] - table.mean[j]) * inverse_unit
    for row in range(len(z)):
        update(clusters, z[row], row, np.int64(1))
    return clusters


@inlined
def log_predictive(clusters: MeasurementClusters, k: int, row: int, total: float) -> float:
    """Return `total` plus the row's log density under the cluster's predictive t."""
    columns = clusters.values.shape[1]
    if clusters.missing_counts[row] == columns:
        return total
    whitened = clusters.work
    distance = 0.0
    for i in range(columns):
        deviation = clusters.values[row, i] - clusters.means[k, i]
        for j in range(i):
            deviation -= clusters.factors[k, i, j] * whitened[j]
        # The reciprocal is worked out meanwhile, where a division would hold up the next column.
        whitened[i] = deviation * (1 / clusters.factors[k, i, i])
        distance += whitened[i] ** 2
    n = clusters.measured[k]
    distance *= (clusters.kappa + n) / (clusters.kappa + n + 1)
    total += clusters.log_constants[n] - clusters.log_determinants[k]
    return total - (clusters.df + n + 1) / 2 * math.log(1 + distance)


@inlined
def log_marginal(clusters: MeasurementClusters, k: int, total: float) -> float:
    n = clusters.measured[k]
    columns = clusters.means.shape[1]
    kappa = clusters.kappa
    df = clusters.df
    total += columns / 2 * (math.log(kappa / (kappa + n)) - n * math.log(math.pi))
    total -= (df + n) * clusters.log_determinants[k]
    for j in range(columns):
        total += math.lgamma((df + n - j) / 2) - math.lgamma((df - j) / 2)
    return total


@inlined
def begin_row(table: MeasurementTable, clusters: MeasurementClusters, row: int) -> bool:
    """Say whether a row has some measurements but not all, and if so set `seen_first` for it."""
    columns = table.values.shape[1]
    if not 0 < table.missing_counts[row] < columns:
        return False
    missed = 0
    for column in range(columns):
        if table.missing[row, column]:
            missed += 1
            clusters.seen_first[columns - missed] = column
        else:
            clusters.seen_first[column - missed] = column
    return True


@inlined
def _refactor(clusters: MeasurementClusters, k: int, row: int, size: int) -> float:
    """Factor the first `size` columns of `seen_first` into `reordered`.

    Return the row's squared Mahalanobis distance over the columns that it has, whose whitened
    deviations are left in `work`.
    """
    order = clusters.seen_first
    factor = clusters.reordered
    seen = len(order) - clusters.missing_counts[row]
    distance = 0.0
    for i in range(size):
        for j in range(i + 1):
            value = 0.0
            for m in range(min(order[i], order[j]) + 1):
                value += clusters.factors[k, order[i], m] * clusters.factors[k, order[j], m]
            for m in range(j):
                value -= factor[i, m] * factor[j, m]
            # The prior's identity is part of every scale matrix, so no pivot is truly below 1.
            factor[i, j] = math.sqrt(max(value, 1.0)) if i == j else value / factor[j, j]
        if i < seen:
            deviation = clusters.values[row, order[i]] - clusters.means[k, order[i]]
            for j in range(i):
                deviation -= factor[i, j] * clusters.work[j]
            clusters.work[i] = deviation / factor[i, i]
            distance += clusters.work[i] ** 2
    return distance


@inlined
def log_predictive_observed(clusters: MeasurementClusters, k: int, row: int, total: float) -> float:
    """Return `log_predictive` with the row's missing values integrated out."""
    missing = clusters.missing_counts[row]
    seen = len(clusters.seen_first) - missing
    kappa = clusters.kappa + clusters.measured[k]
    df = clusters.df + clusters.measured[k] - missing
    distance = _refactor(clusters, k, row, seen)
    total += _log_constant(kappa, df, seen)
    for j in range(seen):
        total -= math.log(clusters.reordered[j, j])
    return total - (df + 1) / 2 * math.log1p(distance * kappa / (kappa + 1))


@compiled
def fill_in(
    table: MeasurementTable,
    clusters: MeasurementClusters,
    k: int,
    row: int,
    rng: np.random.Generator,
) -> None:
    """Draw the row's missing values from the cluster's predictive t, given its observed ones."""
    columns = len(clusters.seen_first)
    missing = clusters.missing_counts[row]
    kappa = clusters.kappa + clusters.measured[k]
    df = clusters.df + clusters.measured[k]
    distance = _refactor(clusters, k, row, columns)
    spread = math.sqrt(((kappa + 1) / kappa + distance) / rng.chisquare(df + 1 - missing))
    for i in range(columns - missing, columns):
        column = clusters.seen_first[i]
        clusters.work[i] = spread * rng.standard_normal()
        value = clusters.means[k, column]
        for j in range(i + 1):
            value += clusters.reordered[i, j] * clusters.work[j]
        clusters.values[row, column] = value
        unit = math.sqrt(table.positive[SCALES + column])
        table.values[row, column] = table.mean[column] + unit * value


@compiled
def draw_parameters(
    table: MeasurementTable, z: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a draw of each cluster's mean and precision factor, in the data's units."""
    clusters = build(table, z, count)
    columns = table.values.shape[1]
    means = np.empty((count, columns))
    factors = np.zeros((count, columns, columns))
    noise = clusters.work
    for k, n in enumerate(clusters.measured):
        scale_factor = clusters.factors[k]
        factor = factors[k]
        # Bartlett's upper triangle, divided on the left by the scale matrix's factor.
        for j in range(columns):
            df = clusters.df + n - (columns - 1 - j)
            for i in range(j, -1, -1):
                value = math.sqrt(rng.chisquare(df)) if i == j else rng.standard_normal()
                for m in range(i + 1, j + 1):
                    value -= scale_factor[m, i] * factor[m, j]
                factor[i, j] = value / scale_factor[i, i]
        for j in range(columns):
            value = rng.standard_normal() / math.sqrt(clusters.kappa + n)
            for i in range(j):
                value -= factor[i, j] * noise[i]
            noise[j] = value / factor[j, j]
        for i in range(columns):
            unit = math.sqrt(table.positive[SCALES + i])
            means[k, i] = table.mean[i] + unit * (clusters.means[k, i] + noise[i])
            for j in range(i, columns):
                factor[i, j] /= unit
    return means, factors
