"""The normal density and its gradient, for `zoo.families.mixtures.columns.density`."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from zoo.families.mixtures.columns.compiling import compiled, inlined
from zoo.numerics.small_matrices import cholesky, lower_inverse


class Seen(NamedTuple):
    """Each component's normal distribution of the columns that one row has."""

    columns: np.ndarray
    whiteners: np.ndarray
    """By component: the inverse of the covariance's Cholesky factor."""
    log_peaks: np.ndarray
    """By component: the log density at the mean."""


class Normals(NamedTuple):
    values: np.ndarray
    """By row and column; NaN where missing."""
    means: np.ndarray
    covariances: np.ndarray
    complete: Seen
    """For a row that lacks nothing."""
    whitened: np.ndarray
    """By component and seen column: the current row's residuals, which the gradient reuses."""
    columns: np.ndarray
    work: np.ndarray
    """Room for a number for each column, like `columns`."""
    mean_gradient: np.ndarray
    covariance_gradient: np.ndarray


@compiled
def _seen(covariances: np.ndarray, columns: np.ndarray) -> Seen:
    blocks = np.empty((len(covariances), len(columns), len(columns)))
    for k in range(len(blocks)):
        for i in range(len(columns)):
            for j in range(len(columns)):
                blocks[k, i, j] = covariances[k, columns[i], columns[j]]
    whiteners = lower_inverse(cholesky(blocks))
    log_peaks = np.zeros(len(blocks))
    for k in range(len(blocks)):
        for i in range(len(columns)):
            log_peaks[k] += math.log(whiteners[k, i, i] / math.sqrt(math.tau))
    return Seen(columns, whiteners, log_peaks)


@compiled
def prepare(means: np.ndarray, covariances: np.ndarray, values: np.ndarray) -> Normals:
    """Return what the other functions take."""
    columns = means.shape[1]
    return Normals(
        values,
        means,
        covariances,
        _seen(covariances, np.arange(columns)),
        np.empty(means.shape),
        np.empty(columns, np.int64),
        np.empty(columns),
        np.zeros(means.shape),
        np.zeros(covariances.shape),
    )


@inlined
def _list_seen(prepared: Normals, row: int) -> int:
    count = 0
    for j in range(len(prepared.columns)):
        prepared.columns[count] = j
        count += not np.isnan(prepared.values[row, j])
    return count


@njit(inline="always")
def begin_row(prepared: Normals, row: int) -> Seen:
    """Return the components' distributions with this row's missing values integrated out."""
    count = _list_seen(prepared, row)
    if count == len(prepared.columns):
        return prepared.complete
    return _seen(prepared.covariances, prepared.columns[:count])


@inlined
def add_log_density(prepared: Normals, seen: Seen, k: int, row: int, total: float) -> float:
    """Return `total` plus the row's log density in component k, but for its `log_peaks`."""
    for i in range(len(seen.columns)):
        residual = 0.0
        for j in range(i + 1):
            column = seen.columns[j]
            deviation = prepared.values[row, column] - prepared.means[k, column]
            residual += seen.whiteners[k, i, j] * deviation
        prepared.whitened[k, i] = residual
        total -= residual * residual / 2
    return total


@inlined
def add_gradient(prepared: Normals, seen: Seen, k: int, weight: float) -> None:
    """Add the weighted gradient of the current row's log density in component k."""
    columns = seen.columns
    whiteners = seen.whiteners
    score = prepared.work  # the precision matrix times the row's deviation
    for j in range(len(columns)):
        score[j] = 0
        for i in range(j, len(columns)):
            score[j] += whiteners[k, i, j] * prepared.whitened[k, i]
        prepared.mean_gradient[k, columns[j]] += weight * score[j]
    for i in range(len(columns)):
        for j in range(len(columns)):
            value = score[i] * score[j]
            for m in range(max(i, j), len(columns)):
                value -= whiteners[k, m, i] * whiteners[k, m, j]
            prepared.covariance_gradient[k, columns[i], columns[j]] += weight * value / 2
