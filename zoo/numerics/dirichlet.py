"""Dirichlet mathematics in log space, accurate for tiny and for huge concentrations."""

import math

import numpy as np
from numba import njit, vectorize
from scipy import sparse

_STIRLING_FROM = 15.0


@njit(cache=True)
def _stirling_remainder(x: float) -> float:
    square = 1 / (x * x)
    return (
        1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188)))
    ) / x


@njit(cache=True)
def log_beta(a: float, b: float) -> float:
    """Log of the beta function. Differences of log gammas lose every digit near 1e15."""
    small, large = min(a, b), max(a, b)
    total = small + large
    if large < _STIRLING_FROM:
        return math.lgamma(small) + math.lgamma(large) - math.lgamma(total)
    shared = (large - 0.5) * math.log1p(-small / total)
    shared += _stirling_remainder(large) - _stirling_remainder(total)
    if small < _STIRLING_FROM:
        return shared + math.lgamma(small) + small * (1 - math.log(total))
    shared += _stirling_remainder(small) + 0.5 * math.log(2 * math.pi / small)
    return shared + small * math.log(small / total)


@njit(cache=True)
def log_multichoose(log_x: float, n: float) -> float:
    """log(x (x + 1) ... (x + n - 1) / n!), of which Dirichlet-multinomial terms are ratios."""
    if n == 0:
        return 0.0
    if n == 1 or log_x < -600:
        return log_x - math.log(n)
    return -math.log(n) - log_beta(math.exp(min(log_x, 700.0)), n)


@vectorize(cache=True)
def log_multichoose_each(log_x: float, n: float) -> float:
    return log_multichoose(log_x, n)


@njit(cache=True)
def log_add(a: float, b: float) -> float:
    larger = max(a, b)
    return larger if larger == -np.inf else larger + math.log1p(math.exp(-abs(a - b)))


def above_zero[Array](probabilities: Array) -> Array:
    """Raise what has underflowed to the least normal number, so that its log is finite."""
    return np.maximum(probabilities, np.finfo(float).tiny)  # type: ignore[call-overload]


def row_sums(matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Sum, over each row, values that stand in for the stored cells."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)


def log_multinomial_coefficients(counts: sparse.csr_array) -> np.ndarray:
    """For each row, the log of the number of orders in which it could have been drawn."""
    running = np.concatenate([[0], np.cumsum(counts.data)])
    before = running[:-1] - np.repeat(running[counts.indptr[:-1]], np.diff(counts.indptr))
    return row_sums(counts, log_multichoose_each(np.log1p(before), counts.data.astype(float)))


def dirichlet_multinomial_log_pmf(counts: sparse.csr_array, alpha: np.ndarray) -> np.ndarray:
    """For each row, its log probability with theta integrated out, coefficient included."""
    cells = log_multichoose_each(np.log(alpha)[counts.indices], counts.data.astype(float))
    sizes = counts.sum(axis=1).astype(float)
    return row_sums(counts, cells) - log_multichoose_each(np.log(alpha.sum()), sizes)
