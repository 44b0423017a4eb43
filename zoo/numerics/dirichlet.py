"""Dirichlet mathematics in log space, accurate for tiny and for huge concentrations."""

import math

import numpy as np
from numba import njit, vectorize
from scipy import sparse

_STIRLING_FROM = 15.0


@njit(cache=True, error_model="numpy", fastmath=False)
def log_one_plus(x: float) -> float:
    """Return `log1p` of a finite number above -1, about as exactly and in less than half the time.

    It is the log of the rounded sum, corrected to first order for that rounding.
    """
    rounded = 1 + x
    return math.log(rounded) + (x - (rounded - 1)) / rounded


@njit(cache=True)
def _stirling_remainder(x: float) -> float:
    """Return log Gamma(x) less Stirling's approximation, for x of at least `_STIRLING_FROM`."""
    square = 1 / (x * x)
    return (
        1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188)))
    ) / x


@njit(cache=True)
def log_beta(a: float, b: float) -> float:
    """Return the log of the beta function of two positive numbers.

    A difference of log gammas would lose every digit near 1e15. So a large argument is handled by
    Stirling's series, in which the large terms cancel before they are computed.
    """
    small = min(a, b)
    large = max(a, b)
    total = small + large
    if large < _STIRLING_FROM:
        return math.lgamma(small) + math.lgamma(large) - math.lgamma(total)
    value = (large - 0.5) * log_one_plus(-small / total)
    value += _stirling_remainder(large) - _stirling_remainder(total)
    if small < _STIRLING_FROM:
        return value + math.lgamma(small) + small * (1 - math.log(total))
    value += _stirling_remainder(small) + 0.5 * math.log(2 * math.pi / small)
    return value + small * math.log(small / total)


@njit(cache=True)
def log_multichoose(log_x: float, n: float) -> float:
    """Return log(x (x + 1) ... (x + n - 1) / n!).

    A Dirichlet-multinomial probability is the product of these over the categories, divided by the
    one for their totals.

    Parameters
    ----------
    log_x
        The log of a concentration, which may be too small to be held itself.
    n
        A count.
    """
    if n == 0:
        return 0.0
    if n == 1 or log_x < -600:
        return log_x - math.log(n)
    return -math.log(n) - log_beta(math.exp(min(log_x, 700.0)), n)


@vectorize(cache=True)
def log_multichoose_each(log_x: float, n: float) -> float:
    """Return `log_multichoose` of arrays, which are broadcast together."""
    return log_multichoose(log_x, n)


@njit(cache=True)
def log_add(a: float, b: float) -> float:
    """Return log(exp(a) + exp(b)). Either or both may be -inf."""
    larger = max(a, b)
    return larger if larger == -np.inf else larger + log_one_plus(math.exp(-abs(a - b)))


def above_zero[Array](probabilities: Array) -> Array:
    """Raise what has underflowed to the least full-precision float, so that its log is finite."""
    return np.maximum(probabilities, np.finfo(float).tiny)  # type: ignore[call-overload]


def row_sums(matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Return the row sums of a sparse matrix, with other values in its stored cells.

    Parameters
    ----------
    matrix : (rows, columns)
        Only the places of its cells are used.
    values : (cells,)
        In the order of `matrix.data`.

    Returns
    -------
    (rows,)
    """
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)


def log_multinomial_coefficients(counts: sparse.csr_array) -> np.ndarray:
    """Return the log of the number of orders in which each row could have been drawn.

    Parameters
    ----------
    counts : (rows, categories)

    Returns
    -------
    (rows,)
    """
    # Each cell in turn is interleaved with those before it, in multichoose(before + 1, count) ways.
    running = np.concatenate([[0], np.cumsum(counts.data)])
    before = running[:-1] - np.repeat(running[counts.indptr[:-1]], np.diff(counts.indptr))
    return row_sums(counts, log_multichoose_each(np.log1p(before), counts.data.astype(float)))


def dirichlet_multinomial_log_pmf(counts: sparse.csr_array, alpha: np.ndarray) -> np.ndarray:
    """Return each row's log probability, with its multinomial coefficient.

    Parameters
    ----------
    counts : (rows, categories)
        Each row has its own probabilities, which are integrated out.
    alpha : (categories,)
        The concentration of their Dirichlet prior.

    Returns
    -------
    (rows,)
    """
    cells = log_multichoose_each(np.log(alpha)[counts.indices], counts.data.astype(float))
    sizes = counts.sum(axis=1).astype(float)
    return row_sums(counts, cells) - log_multichoose_each(np.log(alpha.sum()), sizes)
