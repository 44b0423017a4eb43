"""Updates of the measurements' prior mean, kappa, degrees of freedom and scales.

Each is given the partition, with the clusters' means and covariances integrated out. Below,
`positive` is `MeasurementTable.positive`, and `units` are the inverse square roots of the scales.
"""

import math
from typing import NamedTuple

import numpy as np

from zoo.families.mixtures.columns.compiling import compiled, inlined, uncounted
from zoo.families.mixtures.columns.kernel_part import IS_LEARNED, PositivePriors, log_prior
from zoo.families.mixtures.columns.measurements.collapsed import (
    DF,
    KAPPA,
    SCALES,
    MeasurementTable,
)
from zoo.numerics.slice import slice_update

_LEAST_STEP = 0.15
_RANGE_OF_STEPS = 25.0


class MeasurementPriors(NamedTuple):
    positive: PositivePriors
    directions: np.ndarray
    """By Metropolis move and element of `positive`: 1 for the logs that it shifts together."""
    mean: np.ndarray
    """The means, then the sds, of the prior mean's normal prior; no columns if it is fixed."""


class Statistics(NamedTuple):
    """By cluster. Scatter matrices are about the cluster's own mean, in their lower triangles."""

    measured: np.ndarray
    centres: np.ndarray
    scatters: np.ndarray


@compiled
def sufficient_statistics(table: MeasurementTable, z: np.ndarray, count: int) -> Statistics:
    """Return the statistics of that many clusters, with row i in cluster `z[i]`."""
    columns = table.values.shape[1]
    measured = np.zeros(count)
    centres = np.zeros((count, columns))
    scatters = np.zeros((count, columns, columns))
    deviations = np.empty(columns)
    for row, k in enumerate(z):
        if table.missing_counts[row] < columns:  # Welford's update
            measured[k] += 1
            share = 1 / measured[k]
            for i in range(columns):
                deviations[i] = table.values[row, i] - centres[k, i]
                centres[k, i] += share * deviations[i]
                for j in range(i + 1):
                    scatters[k, i, j] += (1 - share) * deviations[i] * deviations[j]
    return Statistics(measured, centres, scatters)


@inlined
def _cholesky(matrix: np.ndarray, least: float) -> float:
    """Factor in place, with no pivot below `least`; return half the log determinant."""
    total = 0.0
    product = 1.0
    for i in range(len(matrix)):
        for j in range(i + 1):
            value = matrix[i, j]
            for m in range(j):
                value -= matrix[i, m] * matrix[j, m]
            matrix[i, j] = math.sqrt(max(value, least)) if i == j else value / matrix[j, j]
        product *= matrix[i, i]
        if product > 1e100:
            total += math.log(product)
            product = 1.0
    return total + math.log(product)


@uncounted
def _factorise(
    statistics: Statistics,
    k: int,
    mean: np.ndarray,
    kappa: float,
    units: np.ndarray,
    factor: np.ndarray,
) -> float:
    """Factor a cluster's standardised posterior scale matrix; return half its log determinant."""
    n = statistics.measured[k]
    shrinkage = kappa * n / (kappa + n) if kappa else 0.0
    for i in range(len(mean)):
        shrunk = shrinkage * (statistics.centres[k, i] - mean[i])
        for j in range(i + 1):
            value = statistics.scatters[k, i, j] + shrunk * (statistics.centres[k, j] - mean[j])
            factor[i, j] = value * units[i] * units[j] + (i == j)
    return _cholesky(factor, 1.0)


@compiled
def _units(positive: np.ndarray) -> np.ndarray:
    units = np.empty(len(positive) - SCALES)
    for j in range(len(units)):
        units[j] = 1 / math.sqrt(positive[SCALES + j])
    return units


@compiled
def _inverses(
    statistics: Statistics, mean: np.ndarray, kappa: float, units: np.ndarray
) -> np.ndarray:
    """Return the lower triangles of the inverses of the matrices that `_factorise` factors."""
    count, columns = statistics.centres.shape
    inverses = np.zeros((count, columns, columns))
    factor = np.empty((columns, columns))
    inverse_row = np.empty(columns)  # one row of the factor's inverse
    for k in range(count):
        _factorise(statistics, k, mean, kappa, units, factor)
        for i in range(columns):
            for j in range(i, -1, -1):
                value = 1.0 if j == i else 0.0
                for m in range(j + 1, i + 1):
                    value -= inverse_row[m] * factor[m, j]
                inverse_row[j] = value / factor[j, j]
            for a in range(i + 1):
                for b in range(a + 1):
                    inverses[k, a, b] += inverse_row[a] * inverse_row[b]
    return inverses


@compiled
def _update_mean(  # noqa: C901
    statistics: Statistics,
    mean: np.ndarray,
    positive: np.ndarray,
    prior: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw the prior mean. Each cluster's centre is t about it, so normal given a gamma weight."""
    columns = len(mean)
    kappa = positive[KAPPA]
    units = _units(positive)
    inverses = _inverses(statistics, mean, 0.0, units)

    # The standardised step to the new mean is normal. `step` begins as precision @ its mean.
    precision = np.zeros((columns, columns))
    step = np.empty(columns)
    for j in range(columns):
        precision[j, j] = (prior[1, j] * units[j]) ** -2
        step[j] = precision[j, j] * (prior[0, j] - mean[j]) * units[j]
    deviations = np.empty(columns)
    solved = np.empty(columns)
    for k, n in enumerate(statistics.measured):
        for j in range(columns):
            deviations[j] = (statistics.centres[k, j] - mean[j]) * units[j]
        distance = 0.0
        for i in range(columns):
            solved[i] = 0
            for j in range(columns):
                solved[i] += inverses[k, max(i, j), min(i, j)] * deviations[j]
            distance += solved[i] * deviations[i]
        shrinkage = kappa * n / (kappa + n)
        weight = shrinkage * rng.chisquare(positive[DF] + n) / (1 + shrinkage * distance)
        for i in range(columns):
            step[i] += weight * solved[i]
            for j in range(i + 1):
                precision[i, j] += weight * inverses[k, i, j]

    # Solve forwards with the precision's factor, add standard noise, and solve backwards.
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
def log_stretch_posterior(
    step: float, context: tuple[np.ndarray, np.ndarray, float, float, PositivePriors, int]
) -> float:
    """Return the log density when one scale grows by exp(step), a rank-one change."""
    measured, inverse_diagonal, df, log_scale, priors, element = context
    total = log_prior(log_scale + step, priors, element)
    growth = math.expm1(step)
    for k, n in enumerate(measured):
        if n:
            determinant_ratio = 1 + growth * inverse_diagonal[k]
            if not determinant_ratio > 0:
                return -np.inf
            total += df / 2 * step - (df + n) / 2 * math.log(determinant_ratio)
    return total


@compiled
def _update_scales(
    statistics: Statistics,
    mean: np.ndarray,
    positive: np.ndarray,
    priors: PositivePriors,
    rng: np.random.Generator,
) -> None:
    """Update each column's scale in turn, keeping the inverses of the scale matrices current."""
    count, columns = statistics.centres.shape
    inverses = _inverses(statistics, mean, positive[KAPPA], _units(positive))
    diagonal = np.empty(count)
    for j in range(columns):
        for k in range(count):
            diagonal[k] = inverses[k, j, j]
        element = SCALES + j
        log_scale = math.log(positive[element])
        context = statistics.measured, diagonal, positive[DF], log_scale, priors, element
        step = slice_update(log_stretch_posterior, context, 0.0, 1.0, rng)
        positive[element] *= math.exp(step)
        growth = math.expm1(step)
        for k in range(count):  # Sherman and Morrison's formula, on the columns still to come
            weight = growth / (1 + growth * diagonal[k])
            for a in range(j + 1, columns):
                for b in range(j + 1, a + 1):
                    inverses[k, a, b] -= weight * inverses[k, a, j] * inverses[k, b, j]


@compiled
def _log_posterior(
    statistics: Statistics,
    mean: np.ndarray,
    positive: np.ndarray,
    priors: PositivePriors,
    work: np.ndarray,
) -> float:
    """Return the log density of the logs of `positive`, up to a constant."""
    total = 0.0
    for element in range(len(positive)):
        total += log_prior(math.log(positive[element]), priors, element)
    if total == -np.inf:
        return total
    rows = statistics.measured.sum()
    columns = len(mean)
    kappa = positive[KAPPA]
    df = positive[DF]
    units = _units(positive)
    prior_gammas = 0.0
    for j in range(columns):
        total -= rows / 2 * math.log(positive[SCALES + j])
        prior_gammas += math.lgamma((df - j) / 2)
    for k, n in enumerate(statistics.measured):
        if n:
            total += columns / 2 * math.log(kappa / (kappa + n)) - prior_gammas
            total -= (df + n) * _factorise(statistics, k, mean, kappa, units, work)
            for j in range(columns):
                total += math.lgamma((df + n - j) / 2)
    return total


@compiled
def update_base(
    table: MeasurementTable,
    priors: MeasurementPriors,
    z: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> None:
    """Update the scales, then the mean, then take a Metropolis step in each of the directions."""
    mean = table.mean
    positive = table.positive
    if not len(mean):
        return
    statistics = sufficient_statistics(table, z, count)
    if priors.positive.coefficients[SCALES, IS_LEARNED]:
        _update_scales(statistics, mean, positive, priors.positive, rng)
    if priors.mean.size:
        _update_mean(statistics, mean, positive, priors.mean, rng)
    if not len(priors.directions):
        return
    work = np.empty((len(mean), len(mean)))
    proposed = np.empty(len(positive))
    current = _log_posterior(statistics, mean, positive, priors.positive, work)
    for direction in priors.directions:
        # The posterior's width is unknown and changes with the partition, so steps vary.
        step = _LEAST_STEP * _RANGE_OF_STEPS ** rng.random() * rng.standard_normal()
        for element in range(len(positive)):
            proposed[element] = positive[element] * math.exp(step * direction[element])
        density = _log_posterior(statistics, mean, proposed, priors.positive, work)
        if -rng.standard_exponential() < density - current:
            current = density
            for element in range(len(positive)):
                positive[element] = proposed[element]
