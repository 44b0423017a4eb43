"""Integrates beta out exactly, for any number of categories.

A count y contributes x (x + 1) ... (x + y - 1) / y!, a polynomial in x = alpha * beta[k] whose
coefficients are Stirling numbers. The product over groups is a polynomial for each category, each
power of beta has a known Dirichlet expectation, and what is left is a polynomial in alpha.
Polynomials are arrays of log coefficients, with the lowest power factored out.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from numba import njit
from scipy import sparse
from scipy.special import gammaln, logsumexp, softmax

from zoo.numerics.dirichlet import log_add, log_multichoose_each

_NEGLIGIBLE = 45.0  # nats below the largest term


def seconds(counts: sparse.csr_array) -> float:
    """A rough forecast of the time taken."""
    degree = float(counts.sum() - counts.nnz)
    largest = float(counts.max())
    return 3e-9 * degree**2 + 1e-8 * largest**2 + (2e-4 + 5e-8 * degree) * counts.shape[1]


@njit(cache=True, fastmath=True)
def _multiply(a: np.ndarray, b: np.ndarray, length: int) -> np.ndarray:
    """The first `length` coefficients of a product."""
    flipped = b[::-1].copy()
    product = np.empty(min(length, len(a) + len(b) - 1))
    for power in range(len(product)):
        first, last = max(0, power - len(b) + 1), min(power, len(a) - 1)
        left, right = a[first : last + 1], flipped[len(b) - 1 - power + first :]
        top = left[0] + right[0]
        for at in range(len(left)):
            top = max(top, left[at] + right[at])
        total = 0.0
        for at in range(len(left)):
            if left[at] + right[at] > top - _NEGLIGIBLE:
                total += np.exp(left[at] + right[at] - top)
        product[power] = top + np.log(total)
    return product


@njit(cache=True)
def _category_polynomial(ascending_counts: np.ndarray) -> np.ndarray:
    product = np.zeros(1)
    factor = np.full(ascending_counts[-1] if len(ascending_counts) else 1, -np.inf)
    factor[0], y = 0.0, 1
    for count in ascending_counts:
        while y < count:  # multiply by (x + y) / (y + 1)
            keep, rise = np.log(y / (y + 1)), -np.log(y + 1)
            for power in range(y, 0, -1):
                factor[power] = log_add(factor[power] + keep, factor[power - 1] + rise)
            factor[0] += keep
            y += 1
        if count > 1:
            product = _multiply(product, factor[:count], len(product) + count)
    return product


def _log_rising(x: float, powers: np.ndarray) -> np.ndarray:
    return log_multichoose_each(np.log(x), powers.astype(float)) + gammaln(powers + 1)


def _product(factors: list[np.ndarray], length: int, start: np.ndarray) -> np.ndarray:
    return reduce(lambda a, b: _multiply(a, b, length), factors, start)


def _all_but_each(factors: list[np.ndarray], outside: np.ndarray, n: int) -> Iterator[np.ndarray]:
    """For each factor in order, the product of the others, by halving."""
    if len(factors) == 1:
        yield outside
        return
    left, right = factors[: len(factors) // 2], factors[len(factors) // 2 :]
    for inside, other in ((left, right), (right, left)):
        others = _multiply(outside, _product(other, n, np.zeros(1)), n)
        yield from _all_but_each(inside, others, n)


class StirlingSum:
    method = "Stirling numbers and quadrature"
    error = 0.0

    def __init__(self, counts: sparse.csr_array, beta_prior: np.ndarray):
        by_category = counts.tocsc()
        self.factors, self.shapes = [], []
        for prior, column in zip(
            beta_prior, np.split(by_category.data, by_category.indptr[1:-1]), strict=True
        ):
            polynomial = _category_polynomial(np.sort(column))
            powers = len(column) + np.arange(len(polynomial))
            self.factors.append(polynomial + _log_rising(prior, powers))
            self.shapes.append(prior + powers)
        self.product = _product(self.factors, int(counts.sum()) + 1, np.zeros(1))
        self.powers = counts.nnz + np.arange(len(self.product))
        self.totals = beta_prior.sum() + self.powers
        self.coefficients = self.product - _log_rising(beta_prior.sum(), self.powers)

    def log_cells(self, log_alpha: float) -> float:
        """log E[the product of every cell's term], over the prior of beta."""
        return logsumexp(self.coefficients + self.powers * log_alpha)

    def beta_moments(self, log_alpha: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """E[beta | alpha] and E[beta^2 | alpha], by moment, node and category."""
        # Powers that no likely alpha gives weight to need not be computed again.
        length = 1
        for node, weight in zip(log_alpha, weights, strict=True):
            shares = weight * softmax(self.coefficients + self.powers * node)
            length = max(length, 1 + int(np.flatnonzero(shares > 1e-20).max(initial=0)))
        chances = softmax(self.coefficients[:length] + np.outer(log_alpha, self.powers[:length]), 1)
        totals = self.totals[:length]

        moments = np.empty((2, len(log_alpha), len(self.factors)))
        for k, others in enumerate(_all_but_each(self.factors, np.zeros(1), length)):
            weighted = self.factors[k]
            divisor = self.product[:length]
            for order in range(2):
                weighted = weighted + np.log(self.shapes[k] + order)
                divisor = divisor + np.log(totals + order)
                moments[order, :, k] = chances @ np.exp(
                    _multiply(weighted, others, length) - divisor
                )
        return moments
