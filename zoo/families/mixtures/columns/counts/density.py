"""The negative binomial's density and gradient, for `zoo.families.mixtures.columns.density`."""

import math
from typing import NamedTuple

import numpy as np

from zoo.families.mixtures.columns.compiling import compiled, inlined


class NegativeBinomials(NamedTuple):
    """Arrays are by component and column, but for the dispersions and the cells."""

    counts: np.ndarray
    """By row and column; NaN where missing."""
    dispersion: np.ndarray
    q: np.ndarray
    log_q: np.ndarray
    log_one_minus_q: np.ndarray
    q_gradient: np.ndarray
    dispersion_gradient: np.ndarray


@compiled
def prepare(q: np.ndarray, dispersion: np.ndarray, counts: np.ndarray) -> NegativeBinomials:
    """Return what the other functions take."""
    q_gradient = np.zeros(q.shape)
    dispersion_gradient = np.zeros(dispersion.shape)
    return NegativeBinomials(
        counts, dispersion, q, np.log(q), np.log1p(-q), q_gradient, dispersion_gradient
    )


@inlined
def log_coefficient(prepared: NegativeBinomials, row: int) -> float:
    """Return the log of a row's binomial coefficients, which are the same in every component."""
    total = 0.0
    for j in range(len(prepared.dispersion)):
        count = prepared.counts[row, j]
        if count > 0:
            dispersion = prepared.dispersion[j]
            total += math.lgamma(count + dispersion) - math.lgamma(dispersion)
            total -= math.lgamma(count + 1)
    return total


@inlined
def add_log_density(prepared: NegativeBinomials, k: int, row: int, total: float) -> float:
    """Return `total` plus the row's log probability in component k, but for `log_coefficient`."""
    for j in range(len(prepared.dispersion)):
        count = prepared.counts[row, j]
        if count >= 0:
            of_zero = prepared.dispersion[j] * prepared.log_one_minus_q[k, j]
            total += count * prepared.log_q[k, j] + of_zero
    return total


@inlined
def _digamma(x: float) -> float:
    """SciPy's cannot be called from a cached Numba function."""
    total = 0.0
    while x < 12:
        total -= 1 / x
        x += 1
    square = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - square * (1 / 12 - square * (1 / 120 - square / 252))


@inlined
def add_gradient(prepared: NegativeBinomials, k: int, row: int, weight: float) -> None:
    """Add the weighted gradient of the row's log probability in component k."""
    for j in range(len(prepared.dispersion)):
        count = prepared.counts[row, j]
        if count >= 0:
            dispersion = prepared.dispersion[j]
            q = prepared.q[k, j]
            prepared.q_gradient[k, j] += weight * (count / q - dispersion / (1 - q))
            rise = prepared.log_one_minus_q[k, j] + _digamma(count + dispersion)
            prepared.dispersion_gradient[j] += weight * rise
            prepared.dispersion_gradient[j] -= weight * _digamma(dispersion)
