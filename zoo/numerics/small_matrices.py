"""Factors and inverses of many small matrices at once, for which LAPACK's calls cost too much."""

import numpy as np
from numba import njit


@njit(cache=True, error_model="numpy")
def cholesky(matrices: np.ndarray) -> np.ndarray:
    """Return the lower Cholesky factors of matrices of shape (matrix, size, size).

    A pivot that is lost to rounding is taken as the size of that error.
    """
    factors = np.zeros(matrices.shape)
    for k in range(len(matrices)):
        for i in range(matrices.shape[1]):
            for j in range(i + 1):
                value = matrices[k, i, j]
                for m in range(j):
                    value -= factors[k, i, m] * factors[k, j, m]
                if i == j:
                    factors[k, i, i] = np.sqrt(max(value, 1e-16 * matrices[k, i, i]))
                else:
                    factors[k, i, j] = value / factors[k, j, j]
    return factors


@njit(cache=True, error_model="numpy")
def lower_inverse(factors: np.ndarray) -> np.ndarray:
    """Return the inverses of lower triangular matrices of shape (matrix, size, size)."""
    inverses = np.zeros(factors.shape)
    for k in range(len(factors)):
        for i in range(factors.shape[1]):
            for j in range(i + 1):
                value = 1.0 if i == j else 0.0
                for m in range(j, i):
                    value -= factors[k, i, m] * inverses[k, m, j]
                inverses[k, i, j] = value / factors[k, i, i]
    return inverses
