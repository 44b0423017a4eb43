"""Updates of the base measure given the partition, with the clusters' parameters integrated out.

The positive hyperparameters lie in one vector: kappa, df, each normal column's scale, each count
column's dispersion, then each level's prior count, those of ratings first.
"""

import math
from typing import NamedTuple

import numpy as np

from zoo.families.partitions.sticks import compiled, uncounted
from zoo.models.dp_mixture.clusters import Rows, log_beta_ratio
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior

KAPPA, DF, SCALES = 0, 1, 2
_IS_LEARNED = CompiledPrior._fields.index("is_learned")
_LEAST_STEP, _RANGE_OF_STEPS = 0.15, 25.0


class Learning(NamedTuple):
    is_needed: bool
    priors: np.ndarray
    """By hyperparameter: the fields of its `CompiledPrior`."""
    lower: np.ndarray
    """The bound below which each one's prior is cut off."""
    directions: np.ndarray
    """By move and hyperparameter: which of the logs a Metropolis move shifts together."""
    mean_prior: np.ndarray
    """The means and the sds of the prior mean's normal prior; no columns if it is not learned."""
    distinct: np.ndarray
    repeats: np.ndarray
    """By count column: the counts that occur, and how often; padded with zeros."""


class Statistics(NamedTuple):
    """By cluster. Scatter matrices are about the cluster's own mean, in their lower triangles."""

    measured: np.ndarray
    centres: np.ndarray
    scatters: np.ndarray
    count_cells: np.ndarray
    count_sums: np.ndarray
    level_counts: np.ndarray


@compiled
def statistics(rows: Rows, values: np.ndarray, z: np.ndarray, count: int) -> Statistics:
    columns, counted = values.shape[1], rows.counts.shape[1]
    measured, centres = np.zeros(count), np.zeros((count, columns))
    scatters, gaps = np.zeros((count, columns, columns)), np.empty(columns)
    cells, sums = np.zeros((count, counted)), np.zeros((count, counted))
    level_counts = np.zeros((count, rows.level_starts[-1]))
    for row, k in enumerate(z):
        for column in range(rows.levels.shape[1]):
            if rows.levels[row, column] >= 0:
                level_counts[k, rows.levels[row, column]] += 1
        for column in range(counted):
            if rows.counts[row, column] >= 0:
                cells[k, column] += 1
                sums[k, column] += rows.counts[row, column]
        if rows.missing_counts[row] < columns:  # Welford's update
            measured[k] += 1
            share = 1 / measured[k]
            for i in range(columns):
                gaps[i] = values[row, i] - centres[k, i]
                centres[k, i] += share * gaps[i]
                for j in range(i + 1):
                    scatters[k, i, j] += (1 - share) * gaps[i] * gaps[j]
    return Statistics(measured, centres, scatters, cells, sums, level_counts)


@compiled
def _log_prior(log_value: float, learning: Learning, at: int) -> float:
    c = learning.priors[at]
    if not c[_IS_LEARNED]:
        return 0.0
    if not math.exp(log_value) > max(learning.lower[at], 1e-300):
        return -np.inf
    return log_hyperprior(log_value, CompiledPrior(c[0], c[1], c[2], c[3], c[4], c[5], True, 1.0))


@uncounted
def _cholesky(matrix: np.ndarray, least: float) -> float:
    """Factor in place, with no pivot below `least`; return half the log determinant."""
    total, product = 0.0, 1.0
    for i in range(len(matrix)):
        for j in range(i + 1):
            value = matrix[i, j]
            for m in range(j):
                value -= matrix[i, m] * matrix[j, m]
            matrix[i, j] = math.sqrt(max(value, least)) if i == j else value / matrix[j, j]
        product *= matrix[i, i]
        if product > 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@uncounted
def _factorise(
    found: Statistics, k: int, mean: np.ndarray, kappa: float, units: np.ndarray, factor: np.ndarray
) -> float:
    """Factor the posterior scale matrix, times `units` on each side to make the prior's I."""
    pull = kappa * found.measured[k] / (kappa + found.measured[k]) if kappa else 0.0
    for i in range(len(mean)):
        gap = pull * (found.centres[k, i] - mean[i])
        for j in range(i + 1):
            value = found.scatters[k, i, j] + gap * (found.centres[k, j] - mean[j])
            factor[i, j] = value * units[i] * units[j] + (i == j)
    return _cholesky(factor, 1.0)


@compiled
def _units(hyper: np.ndarray, columns: int) -> np.ndarray:
    units = np.empty(columns)
    for j in range(columns):
        units[j] = 1 / math.sqrt(hyper[SCALES + j])
    return units


@compiled
def _inverses(found: Statistics, mean: np.ndarray, kappa: float, units: np.ndarray) -> np.ndarray:
    """Return the lower triangles of the inverses of the matrices that `_factorise` factors."""
    count, columns = found.centres.shape
    inverses, work = np.zeros((count, columns, columns)), np.empty(columns)
    factor = np.empty((columns, columns))
    for k in range(count):
        _factorise(found, k, mean, kappa, units, factor)
        for i in range(columns):  # row i of the factor's inverse
            for j in range(i, -1, -1):
                value = 1.0 if j == i else 0.0
                for m in range(j + 1, i + 1):
                    value -= work[m] * factor[m, j]
                work[j] = value / factor[j, j]
            for a in range(i + 1):
                for b in range(a + 1):
                    inverses[k, a, b] += work[a] * work[b]
    return inverses


@compiled
def _update_mean(
    found: Statistics,
    mean: np.ndarray,
    hyper: np.ndarray,
    prior: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw the prior mean. Each cluster's centre is t about it, so normal given a gamma weight."""
    columns, kappa, units = len(mean), hyper[KAPPA], _units(hyper, len(mean))
    inverses, gaps = _inverses(found, mean, 0.0, units), np.empty(columns)
    precision, step, pull = np.zeros((columns, columns)), np.empty(columns), np.empty(columns)
    for j in range(columns):
        precision[j, j] = (prior[1, j] * units[j]) ** -2
        step[j] = precision[j, j] * (prior[0, j] - mean[j]) * units[j]
    for k, n in enumerate(found.measured):
        distance, share = 0.0, kappa * n / (kappa + n)
        for j in range(columns):
            gaps[j] = (found.centres[k, j] - mean[j]) * units[j]
        for i in range(columns):
            pull[i] = 0
            for j in range(columns):
                pull[i] += inverses[k, max(i, j), min(i, j)] * gaps[j]
            distance += pull[i] * gaps[i]
        weight = share * rng.chisquare(hyper[DF] + n) / (1 + share * distance)
        for i in range(columns):
            step[i] += weight * pull[i]
            for j in range(i + 1):
                precision[i, j] += weight * inverses[k, i, j]
    _cholesky(precision, 1e-300)
    for i in range(columns):
        for j in range(i):
            step[i] -= precision[i, j] * step[j]
        step[i] /= precision[i, i]
    for i in range(columns - 1, -1, -1):
        step[i] += rng.standard_normal()
        for j in range(i + 1, columns):
            step[i] -= precision[j, i] * step[j]
        step[i] /= precision[i, i]
        mean[i] += step[i] / units[i]


@compiled
def _log_normal_posterior(
    found: Statistics, mean: np.ndarray, hyper: np.ndarray, learning: Learning, factor: np.ndarray
) -> float:
    """Return the log density of the logs of kappa, df and the scales, up to a constant."""
    total, rows, columns = 0.0, found.measured.sum(), len(mean)
    for at in range(SCALES + columns):
        total += _log_prior(math.log(hyper[at]), learning, at)
    if total == -np.inf:
        return total
    kappa, df, empty, units = hyper[KAPPA], hyper[DF], 0.0, _units(hyper, columns)
    for j in range(columns):
        total -= rows / 2 * math.log(hyper[SCALES + j])
        empty += math.lgamma((df - j) / 2)
    for k, n in enumerate(found.measured):
        if n:
            total += columns / 2 * math.log(kappa / (kappa + n)) - empty
            total -= (df + n) * _factorise(found, k, mean, kappa, units, factor)
            for j in range(columns):
                total += math.lgamma((df + n - j) / 2)
    return total


@compiled
def _log_stretch(
    step: float, context: tuple[np.ndarray, np.ndarray, float, float, Learning, int]
) -> float:
    """Return the log density when one scale grows by exp(step), a rank-one change."""
    measured, diagonal, df, log_scale, learning, at = context
    total, growth = _log_prior(log_scale + step, learning, at), math.expm1(step)
    for k, n in enumerate(measured):
        if n:
            if not 1 + growth * diagonal[k] > 0:
                return -np.inf
            total += df / 2 * step - (df + n) / 2 * math.log(1 + growth * diagonal[k])
    return total


@compiled
def _update_scales(
    found: Statistics,
    mean: np.ndarray,
    hyper: np.ndarray,
    learning: Learning,
    rng: np.random.Generator,
) -> None:
    """Update each column's scale in turn, keeping the inverses of the scale matrices current."""
    count, columns = found.centres.shape
    inverses = _inverses(found, mean, hyper[KAPPA], _units(hyper, columns))
    diagonal = np.empty(count)
    for j in range(columns):
        for k in range(count):
            diagonal[k] = inverses[k, j, j]
        at = SCALES + j
        context = found.measured, diagonal, hyper[DF], math.log(hyper[at]), learning, at
        step = slice_update(_log_stretch, context, 0.0, 1.0, rng)
        hyper[at] *= math.exp(step)
        growth = math.expm1(step)
        for k in range(count):  # Sherman and Morrison's formula, on the columns still to come
            weight = growth / (1 + growth * diagonal[k])
            for a in range(j + 1, columns):
                for b in range(j + 1, a + 1):
                    inverses[k, a, b] -= weight * inverses[k, a, j] * inverses[k, b, j]


@compiled
def log_count_coefficients(learning: Learning, column: int, dispersion: float) -> float:
    """Return the part of a count column's density that the partition does not affect."""
    total = 0.0
    for count, times in zip(learning.distinct[column], learning.repeats[column]):  # noqa: B905
        if count:
            total += times * (math.lgamma(count + dispersion) - math.lgamma(dispersion))
    return total


@compiled
def _log_dispersion(
    log_value: float, context: tuple[Statistics, float, Learning, int, int]
) -> float:
    found, typical, learning, column, at = context
    total = _log_prior(log_value, learning, at)
    if total == -np.inf:
        return total
    dispersion = math.exp(log_value)
    prior_b = 1 + dispersion / typical
    for k in range(len(found.measured)):
        b = prior_b + dispersion * found.count_cells[k, column]
        total += log_beta_ratio(1 + found.count_sums[k, column], b, prior_b)
    return total + log_count_coefficients(learning, column, dispersion)


@compiled
def _log_prior_count(
    log_value: float, context: tuple[np.ndarray, np.ndarray, float, Learning, int]
) -> float:
    """Return the density of one level's prior count, given the sum of its column's others."""
    counts, cells, others, learning, at = context
    total, own = _log_prior(log_value, learning, at), math.exp(log_value)
    if total == -np.inf:
        return total
    for k in range(len(counts)):
        total += math.lgamma(own + counts[k]) - math.lgamma(own + others + cells[k])
    return total - len(counts) * (math.lgamma(own) - math.lgamma(own + others))


@compiled
def _update_prior_counts(
    found: Statistics,
    starts: np.ndarray,
    hyper: np.ndarray,
    learning: Learning,
    rng: np.random.Generator,
) -> None:
    first, count = len(hyper) - starts[-1], len(found.measured)
    for column in range(len(starts) - 1):
        levels = range(starts[column], starts[column + 1])
        if not learning.priors[first + starts[column], _IS_LEARNED]:
            return
        cells = np.zeros(count)
        for level in levels:
            for k in range(count):
                cells[k] += found.level_counts[k, level]
        for level in levels:
            at, others = first + level, 0.0
            for other in levels:
                others += hyper[first + other] * (other != level)
            context = found.level_counts[:, level], cells, others, learning, at
            hyper[at] = math.exp(
                slice_update(_log_prior_count, context, math.log(hyper[at]), 2.0, rng)
            )


@compiled
def update(
    rows: Rows,
    values: np.ndarray,
    z: np.ndarray,
    sizes: np.ndarray,
    mean: np.ndarray,
    hyper: np.ndarray,
    learning: Learning,
    rng: np.random.Generator,
) -> None:
    """Update, in `mean` and `hyper`, those that are learned."""
    places, packed, occupied = np.empty_like(sizes), np.empty_like(z), np.int64(0)
    for k, size in enumerate(sizes):
        places[k] = occupied
        occupied += size > 0
    for row, k in enumerate(z):
        packed[row] = places[k]
    found, columns = statistics(rows, values, packed, occupied), len(mean)

    factor, proposed = np.empty((columns, columns)), hyper.copy()
    if columns and learning.priors[SCALES, _IS_LEARNED]:
        _update_scales(found, mean, hyper, learning, rng)
    if learning.mean_prior.size:
        _update_mean(found, mean, hyper, learning.mean_prior, rng)
    if len(learning.directions):
        current = _log_normal_posterior(found, mean, hyper, learning, factor)
        for direction in learning.directions:
            # The posterior's width is unknown and changes with the partition, so steps vary.
            step = _LEAST_STEP * _RANGE_OF_STEPS ** rng.random() * rng.standard_normal()
            for at in range(SCALES + columns):
                proposed[at] = hyper[at] * math.exp(step * direction[at])
            density = _log_normal_posterior(found, mean, proposed, learning, factor)
            if -rng.standard_exponential() < density - current:
                current = density
                for at in range(len(hyper)):
                    hyper[at] = proposed[at]
    for column, typical in enumerate(rows.typical_counts):
        at = SCALES + columns + column
        if learning.priors[at, _IS_LEARNED]:
            context = found, typical, learning, column, at
            hyper[at] = math.exp(
                slice_update(_log_dispersion, context, math.log(hyper[at]), 2.0, rng)
            )
    _update_prior_counts(found, rows.level_starts, hyper, learning, rng)
