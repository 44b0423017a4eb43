"""Integrates beta out exactly, for any number of categories.

A count y contributes x (x + 1) ... (x + y - 1) / y!, a polynomial in x = alpha * beta[k] whose
coefficients are Stirling numbers. The product over groups is a polynomial for each category, each
power of beta has a known Dirichlet expectation, and what is left is a polynomial in alpha.
Polynomials are arrays of log coefficients, with the lowest power factored out.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit
from scipy import sparse
from scipy.special import gammaln, logsumexp, softmax

from zoo.numerics.dirichlet import log_add, log_multichoose_each

_NEGLIGIBLE = 45.0  # nats below the largest term


def seconds(counts: sparse.csr_array) -> float:
    """Return a rough forecast of the time that `StirlingSum` takes on these counts."""
    degree = float(counts.sum() - counts.nnz)
    largest = float(counts.max())
    return 3e-9 * degree**2 + 1e-8 * largest**2 + (2e-4 + 5e-8 * degree) * counts.shape[1]


@njit(cache=True, fastmath=True)
def _multiply(a: np.ndarray, b: np.ndarray, length: int) -> np.ndarray:
    """Return the first `length` coefficients of the product of two polynomials."""
    flipped = b[::-1].copy()
    product = np.empty(min(length, len(a) + len(b) - 1))
    for power in range(len(product)):
        first = max(0, power - len(b) + 1)
        last = min(power, len(a) - 1)
        left = a[first : last + 1]
        right = flipped[len(b) - 1 - power + first :]
        largest = left[0] + right[0]
        for pair in range(len(left)):
            largest = max(largest, left[pair] + right[pair])
        total = 0.0
        for pair in range(len(left)):
            if left[pair] + right[pair] > largest - _NEGLIGIBLE:
                total += np.exp(left[pair] + right[pair] - largest)
        product[power] = largest + np.log(total)
    return product


@njit(cache=True)
def _category_polynomial(ascending_counts: np.ndarray) -> np.ndarray:
    """Return the product of the terms of one category's non-zero cells."""
    product = np.empty(1)  # as `zeros` and `full` are slow to compile
    product[0] = 0.0
    # This is the term of the count y, which is built up from one count to the next.
    term = np.empty(ascending_counts[-1] if len(ascending_counts) else 1)
    term[0] = 0.0
    y = 1
    for count in ascending_counts:
        while y < count:  # multiply by (x + y) / (y + 1)
            log_constant = np.log(y / (y + 1))
            log_linear = -np.log(y + 1)
            term[y] = -np.inf
            for power in range(y, 0, -1):
                term[power] = log_add(term[power] + log_constant, term[power - 1] + log_linear)
            term[0] += log_constant
            y += 1
        if count > 1:
            product = _multiply(product, term[:count], len(product) + count)
    return product


def _log_rising(x: float, powers: np.ndarray) -> np.ndarray:
    return log_multichoose_each(np.log(x), powers.astype(float)) + gammaln(powers + 1)


def _product(factors: list[np.ndarray], length: int) -> np.ndarray:
    product = np.zeros(1)
    for factor in factors:
        product = _multiply(product, factor, length)
    return product


def _products_without_each(
    factors: list[np.ndarray], outside: np.ndarray, length: int
) -> Iterator[np.ndarray]:
    """Yield, for each factor in order, `outside` times all the other factors. Halving is quick."""
    if len(factors) == 1:
        yield outside
        return
    left = factors[: len(factors) // 2]
    right = factors[len(factors) // 2 :]
    for half, other_half in ((left, right), (right, left)):
        outside_half = _multiply(outside, _product(other_half, length), length)
        yield from _products_without_each(half, outside_half, length)


class StirlingSum:
    """The product of every cell's term, averaged over beta's prior, as a polynomial in alpha.

    Parameters
    ----------
    counts : (groups, categories) sparse array
        The counts of one feature.
    beta_prior : (categories,) array
        The parameters of beta's Dirichlet prior.

    Attributes
    ----------
    powers, coefficients : (terms,) arrays
        The polynomial's powers of alpha, and the log of the coefficient of each.
    method, error
        What users are told of the method, and its error, which is none.
    """

    method = "Stirling numbers and quadrature"
    error = 0.0

    def __init__(self, counts: sparse.csr_array, beta_prior: np.ndarray):
        by_category = counts.tocsc()
        columns = np.split(by_category.data, by_category.indptr[1:-1])
        # Given its power in each category, beta is Dirichlet with the prior counts plus the powers.
        self._factors = []
        self._shapes = []
        for prior_count, column in zip(beta_prior, columns, strict=True):
            polynomial = _category_polynomial(np.sort(column))
            powers = len(column) + np.arange(len(polynomial))
            self._factors.append(polynomial + _log_rising(prior_count, powers))
            self._shapes.append(prior_count + powers)
        self._product = _product(self._factors, int(counts.sum()) + 1)
        self.powers = counts.nnz + np.arange(len(self._product))
        self._total_shapes = beta_prior.sum() + self.powers
        self.coefficients = self._product - _log_rising(beta_prior.sum(), self.powers)

    def log_cells(self, log_alpha: float) -> float:
        """Return log E[the product of every cell's term], over the prior of beta."""
        return logsumexp(self.coefficients + self.powers * log_alpha)

    def beta_moments(self, log_alpha: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the posterior means of beta and of its square, given each value of alpha.

        Parameters
        ----------
        log_alpha, weights : (nodes,) arrays
            The nodes of a quadrature over log alpha, and their posterior probabilities.

        Returns
        -------
        (2, nodes, categories) array
        """
        # Powers that no likely alpha gives weight to need not be computed again.
        length = 1
        for node, weight in zip(log_alpha, weights, strict=True):
            masses = weight * softmax(self.coefficients + self.powers * node)
            length = max(length, 1 + int(np.flatnonzero(masses > 1e-20).max(initial=0)))
        log_terms = self.coefficients[:length] + np.outer(log_alpha, self.powers[:length])
        power_probabilities = softmax(log_terms, axis=1)

        moments = np.empty((2, len(log_alpha), len(self._factors)))
        for k, others in enumerate(_products_without_each(self._factors, np.zeros(1), length)):
            numerator = self._factors[k]
            denominator = self._product[:length]
            for order in range(2):
                numerator = numerator + np.log(self._shapes[k] + order)
                denominator = denominator + np.log(self._total_shapes[:length] + order)
                given_power = np.exp(_multiply(numerator, others, length) - denominator)
                moments[order, :, k] = power_probabilities @ given_power
        return moments
