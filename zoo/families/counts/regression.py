"""The likelihood of a Dirichlet-multinomial regression, at a cost that does not grow with counts.

Group i has the prior counts `alpha * softmax(x[i] @ coefficients)`. Coefficients are those of a
`Predictor`, with the intercepts first. Groups with the same covariates and levels share one of its
rows, and so their shares.
"""

import math
from functools import cached_property

import numpy as np
from numba import njit
from scipy import sparse

from zoo.families.regression.predictor import Curvature, Predictor
from zoo.numerics.dirichlet import log_multichoose
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior
from zoo.readers.covariates.design import Design

# Up to these counts, a product or a sum is taken term by term; beyond them, by a series.
_FACTORS_MULTIPLIED = 10
_TERMS_SUMMED = 4
_SMALLEST_A = 1e-290
_LARGEST_A = 1e25
_HUGE_COUNT = 1e6


@njit(cache=True, error_model="numpy")
def _log_rising(shares: np.ndarray, counts: np.ndarray, alpha: float) -> float:
    """Return the sum of log(a (a + 1) ... (a + n - 1)) for a = alpha * share, up to a constant."""
    total = 0.0
    product = 1.0  # logs are slow, so factors gather here until they near overflow
    for cell in range(len(shares)):
        a = max(alpha * shares[cell], _SMALLEST_A)
        n = counts[cell]
        if n > _HUGE_COUNT:  # less log n!, which would swamp the digits that matter
            total += log_multichoose(math.log(a), n)
            continue
        if a > _LARGEST_A:
            total += n * math.log(a)
            continue
        first_factors = a
        for step in range(1, int(min(n, _FACTORS_MULTIPLIED))):
            first_factors *= a + step
        if n > _FACTORS_MULTIPLIED:  # Stirling's series, in a form that is accurate for a huge a
            low = a + _FACTORS_MULTIPLIED
            high = a + n
            rest = n - _FACTORS_MULTIPLIED
            u = 1 / low
            v = 1 / high
            total += (low - 0.5) * math.log1p(rest * u) + rest * (math.log(high) - 1)
            total += (v - u) / 12 - (v**3 - u**3) / 360 + (v**5 - u**5) / 1260
        if 1e-150 < product * first_factors < 1e150:
            product *= first_factors
        else:
            total = total + math.log(product) + math.log(first_factors)
            product = 1.0
    return total + math.log(product)


@njit(cache=True, error_model="numpy", fastmath=True)
def _log_rising_gradient(
    shares: np.ndarray, share_of: np.ndarray, counts: np.ndarray, alpha: float
) -> np.ndarray:
    """Return the derivative of `_log_rising` in the log of each share, to 4 digits.

    That is the sum of a (digamma(a + n) - digamma(a)) over the cells that have the share.
    """
    gradient = np.zeros(len(shares))
    for cell in range(len(share_of)):
        a = alpha * shares[share_of[cell]]
        n = counts[cell]
        total = 0.0
        for step in range(1, int(min(n, _TERMS_SUMMED))):
            total += 1 / (a + step)
        if n > _TERMS_SUMMED:
            u = 1 / (a + _TERMS_SUMMED - 0.5)
            v = 1 / (a + n - 0.5)
            total += math.log1p((n - _TERMS_SUMMED) * u) + (v * v - u * u) / 24
        gradient[share_of[cell]] += 1 + a * total
    return gradient


@njit(cache=True)
def _log_alpha_density(log_alpha: float, context: tuple) -> float:
    prior, shares, counts, sizes = context
    alpha = math.exp(min(log_alpha, 700.0))
    total = _log_rising(shares, counts, alpha) - _log_rising(np.ones(len(sizes)), sizes, alpha)
    return total + log_hyperprior(log_alpha, prior) if alpha > _SMALLEST_A else -np.inf


@njit(cache=True)
def _next_alpha(alpha: float, context: tuple, rng: np.random.Generator) -> float:
    return math.exp(slice_update(_log_alpha_density, context, math.log(alpha), 1.0, rng))


class Cells:
    """The non-zero cells of a table of counts, each with its place in the design.

    Parameters
    ----------
    table : (groups, categories) sparse array
    design
        The covariates of the groups.

    Attributes
    ----------
    counts, group_of, share_of : (cells,) arrays
        Each cell's count, its group, and its place in the flattened result of `shares`.
    sizes : (groups,) array
        Each group's total.
    predictor
        Of the logs of the shares.
    """

    def __init__(self, table: sparse.csr_array, design: Design):
        cells = table.tocoo()
        order = np.argsort(cells.data, kind="stable")  # so that the CPU foresees loops' branches
        self.counts = cells.data[order].astype(float)
        self.group_of = cells.row[order]
        category_of = cells.col[order].astype(int)
        self.predictor = predictor = Predictor(design)
        self.share_of = category_of * predictor.rows + predictor.row_of[self.group_of]
        self.sizes = table.sum(axis=1).astype(float)

    def shares(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the expected shares, of the shape (categories, distinct rows)."""
        logs = self.predictor(coefficients)
        logs -= logs.max(axis=0)
        shares = np.exp(logs, out=logs)
        return np.multiply(shares, 1 / shares.sum(axis=0), out=shares)

    def shares_by_cell(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the expected share of each non-zero cell."""
        return self.shares(coefficients).ravel()[self.share_of]

    def next_alpha(
        self, alpha: float, prior: CompiledPrior, coefficients: np.ndarray, rng: np.random.Generator
    ) -> float:
        """Return alpha after one slice update, given the coefficients."""
        context = prior, self.shares_by_cell(coefficients), self.counts, self.sizes[self.sizes > 0]
        return _next_alpha(alpha, context, rng)


class CountLikelihood:
    """The `zoo.families.regression.sampler.Likelihood` of counts, at one value of alpha.

    The intercepts are the logs of independent gamma variables, whose proportions are beta.

    Parameters
    ----------
    cells, alpha
        The counts, and how alike the groups are.
    beta_prior : (categories,) array
        The parameters of beta's Dirichlet prior, which are the shapes of those gamma variables.
    """

    def __init__(self, cells: Cells, alpha: float, beta_prior: np.ndarray):
        self.cells = cells
        self.alpha = alpha
        self.beta_prior = beta_prior

    @cached_property
    def information(self) -> np.ndarray:
        """A guess at what each distinct row says of its log shares, by category and row."""
        cells = self.cells
        # Under a large alpha, the information in a cell is its count. Under a small one, all that
        # matters is that the cell is not empty.
        weight = (self.alpha / (self.alpha + cells.sizes))[cells.group_of]
        by_cell = weight * cells.counts + 0.8 * (1 - weight)
        shape = len(self.beta_prior), cells.predictor.rows
        return np.bincount(cells.share_of, by_cell, math.prod(shape)).astype(float).reshape(shape)

    @cached_property
    def curvature(self) -> Curvature:
        """A guess at minus the Hessian in each category's coefficients."""
        curvature = self.cells.predictor.curvature(self.information)
        curvature.dense[:, 0, 0] += self.beta_prior
        return curvature

    def log_density(self, coefficients: np.ndarray) -> float:
        """Return the log likelihood plus the intercepts' log prior, up to a constant."""
        shares = self.cells.shares_by_cell(coefficients)
        log_prior = self.beta_prior @ coefficients[0] - np.exp(coefficients[0]).sum()
        return _log_rising(shares, self.cells.counts, self.alpha) + log_prior

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the gradient of `log_density`, in the shape of the coefficients."""
        cells = self.cells
        shares = cells.shares(coefficients)
        in_log_shares = _log_rising_gradient(
            shares.ravel(), cells.share_of, cells.counts, self.alpha
        ).reshape(shares.shape)
        shares *= in_log_shares.sum(axis=0)  # the part that goes through the normaliser
        gradient = cells.predictor.gradient(np.subtract(in_log_shares, shares, out=shares))
        gradient[0] += self.beta_prior - np.exp(coefficients[0])
        return gradient
