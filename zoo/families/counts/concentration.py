"""Slice sampling of alpha and beta, at a cost that does not grow with the counts.

The state is `log_a`, the log of alpha * beta. A sweep first rescales it, which moves alpha alone.
It then draws w[i] ~ Beta(alpha, n[i]) for each group, given which the likelihood factorises over
categories, and moves each category in turn. Equal counts are summed once, with their multiplicity.

Each density takes what it is conditioned on as one tuple, `context`, as `slice_update` requires.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from scipy import sparse

from zoo.numerics.dirichlet import log_add, log_multichoose
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior

# A product of this many factors, each with a log below this, does not overflow.
_LONGEST_PRODUCT = 14
_LARGEST_LOG_FACTOR = 45.0

_uncounted = njit(cache=True, _nrt=False)
"""For what allocates nothing, and is slowed by counting the references to its arrays."""


class Tabulated(NamedTuple):
    """A table of counts, reduced to its distinct non-zero values and how often each occurs.

    Attributes
    ----------
    starts : (categories + 1,) array
        Category k has the entries `starts[k] : starts[k + 1]` of the next two arrays.
    counts, count_repeats : (distinct cells,) arrays
        Each category's distinct counts in ascending order, and how many groups have each.
    sizes, size_repeats : (distinct sizes,) arrays
        The groups' distinct totals in ascending order, and how many groups have each.
    groups_with : (categories,) array
        How many groups hold each category.
    """

    starts: np.ndarray
    counts: np.ndarray
    count_repeats: np.ndarray
    sizes: np.ndarray
    size_repeats: np.ndarray
    groups_with: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        """Tabulate counts of the shape (groups, categories)."""
        cells = np.column_stack([matrix.indices, matrix.data])
        distinct_cells, count_repeats = np.unique(cells, axis=0, return_counts=True)
        sizes = matrix.sum(axis=1)
        sizes, size_repeats = np.unique(sizes[sizes > 0], return_counts=True)
        return cls(
            starts=np.searchsorted(distinct_cells[:, 0], np.arange(matrix.shape[1] + 1)),
            counts=distinct_cells[:, 1].astype(float),
            count_repeats=count_repeats,
            sizes=sizes.astype(float),
            size_repeats=size_repeats,
            groups_with=np.bincount(matrix.indices, minlength=matrix.shape[1]),
        )


@_uncounted
def summed_terms(log_a: float, counts: np.ndarray, repeats: np.ndarray) -> float:
    """Return the sum of `repeats * log_multichoose(log_a, counts)`, for arrays of one length.

    Where a count is a little above the last, the log of a short product spares three log gammas.
    """
    a = math.exp(min(log_a, 700.0))
    total = 0.0
    term = 0.0
    previous = 0.0
    for cell in range(len(counts)):
        gap = counts[cell] - previous
        if not (0 <= gap <= _LONGEST_PRODUCT and -600 < log_a < _LARGEST_LOG_FACTOR):
            term = log_multichoose(log_a, counts[cell])
        else:
            numerator = 1.0
            denominator = 1.0
            for step in range(int(gap)):
                numerator *= a + (previous + step)
                denominator *= previous + step + 1
            term += math.log(numerator / denominator)
        total += repeats[cell] * term
        previous = counts[cell]
    return total


@_uncounted
def _category_terms(table: Tabulated, k: int, log_a: float) -> float:
    start = table.starts[k]
    stop = table.starts[k + 1]
    return summed_terms(log_a, table.counts[start:stop], table.count_repeats[start:stop])


@njit(cache=True)
def _slice_width(shape: float) -> float:
    """Return about three sds of the log of a gamma variable with this shape."""
    return 3 * max(1 / shape, shape**-0.5)


@_uncounted
def log_alpha_density(log_alpha: float, context: tuple) -> float:
    """Return the log density of log alpha given beta, up to a constant.

    `context` is the `Tabulated` counts, alpha's `CompiledPrior`, and log beta by category.
    """
    table, prior, log_beta = context
    total = log_hyperprior(log_alpha, prior)
    for k in range(len(log_beta)):
        total += _category_terms(table, k, log_alpha + log_beta[k])
    return total - summed_terms(log_alpha, table.sizes, table.size_repeats)


@_uncounted
def log_likelihood_of_beta(table: Tabulated, log_a: np.ndarray) -> float:
    """Return the log likelihood of `log_a`, without the terms that depend on alpha alone."""
    total = 0.0
    for k in range(len(log_a)):
        total += _category_terms(table, k, log_a[k])
    return total


@_uncounted
def log_category_density(log_a: float, context: tuple) -> float:
    """Return the log density of one category's `log_a`, given the others' and the groups' w.

    `context` is the counts, alpha's prior, the category, the log of the other categories' total,
    log(-sum(log w)), and beta's prior count of this category and of all.
    """
    table, prior, k, log_others, log_decay, prior_count, prior_total = context
    log_alpha = log_add(log_a, log_others)
    total = log_hyperprior(log_alpha, prior) + prior_count * log_a - prior_total * log_alpha
    return total + _category_terms(table, k, log_a) - math.exp(log_a + log_decay)


@njit(cache=True)
def _draw_log_decay(table: Tabulated, log_alpha: float, rng: np.random.Generator) -> float:
    """Draw each group's w, and return log(-sum(log w)).

    What is added up is alpha times that sum, which stays finite however small alpha is.
    """
    alpha = max(math.exp(log_alpha), 1e-200)
    total = 0.0
    for place in range(len(table.sizes)):
        for _ in range(table.size_repeats[place]):
            odds = rng.standard_gamma(table.sizes[place]) / rng.standard_gamma(alpha + 1)
            total += alpha * log_add(0.0, math.log(odds) + rng.standard_exponential() / alpha)
    return math.log(total) - log_alpha if total > 0 else -np.inf


@njit(inline="always")
def _rescale(log_a: np.ndarray, log_tails: np.ndarray, log_factor: float) -> None:
    """Multiply the prior counts, and their running totals, by one factor."""
    for k in range(len(log_a)):
        log_a[k] += log_factor
        log_tails[k] += log_factor


@njit(cache=True)
def sweep(
    prior: CompiledPrior,
    table: Tabulated,
    beta_prior: np.ndarray,
    log_a: np.ndarray,
    rng: np.random.Generator,
    sweeps: int,
) -> None:
    """Update alpha and beta.

    Parameters
    ----------
    prior
        The prior of alpha.
    table
        The counts.
    beta_prior : (categories,) array
        The parameters of beta's Dirichlet prior.
    log_a : (categories,) array
        The log of alpha * beta, which is changed in place.
    rng, sweeps
        The source of randomness, and how many sweeps to make.
    """
    prior_total = beta_prior.sum()
    log_beta = np.empty(len(log_a))
    log_tails = np.empty(len(log_a) + 1)  # the log of the total from each category on
    log_tails[-1] = -np.inf
    for _ in range(sweeps):
        for k in range(len(log_a) - 1, -1, -1):
            log_tails[k] = log_add(log_tails[k + 1], log_a[k])
        old_log_alpha = log_tails[0]
        for k in range(len(log_a)):
            log_beta[k] = log_a[k] - old_log_alpha
        given_beta = (table, prior, log_beta)
        log_alpha = slice_update(log_alpha_density, given_beta, old_log_alpha, 2.0, rng)
        _rescale(log_a, log_tails, log_alpha - old_log_alpha)

        log_decay = _draw_log_decay(table, log_alpha, rng)
        log_before = -np.inf
        for k in range(len(log_a)):
            log_others = log_add(log_before, log_tails[k + 1])
            context = (table, prior, k, log_others, log_decay, beta_prior[k], prior_total)
            width = _slice_width(beta_prior[k] + table.groups_with[k])
            log_a[k] = slice_update(log_category_density, context, log_a[k], width, rng)
            log_before = log_add(log_before, log_a[k])


@_uncounted
def log_pair_density(log_odds: float, context: tuple) -> float:
    """Return the log density of the log ratio of two categories' prior counts, given their sum.

    `context` is the counts, beta's prior counts, the two categories, and the log of that sum.
    """
    table, beta_prior, k, partner, log_sum = context
    log_first = log_sum - log_add(0.0, -log_odds)
    log_second = log_sum - log_add(0.0, log_odds)
    total = beta_prior[k] * log_first + beta_prior[partner] * log_second
    total += _category_terms(table, k, log_first)
    return total + _category_terms(table, partner, log_second)


@_uncounted
def _first_to_reach(ascending: np.ndarray, level: float) -> int:
    """Bisect, since `np.searchsorted` is slow to compile. If none reaches it, return the last."""
    low = 0
    high = len(ascending) - 1
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < level:
            low = middle + 1
        else:
            high = middle
    return low


@njit(cache=True)
def sweep_given_total(
    table: Tabulated,
    beta_prior: np.ndarray,
    log_a: np.ndarray,
    rng: np.random.Generator,
    sweeps: int,
) -> None:
    """Update beta with alpha fixed. The parameters are those of `sweep`.

    Each category trades part of its prior count with a partner, which tends to be a common one.
    """
    shapes = np.empty(len(log_a))
    cumulative = np.empty(len(log_a))
    for k in range(len(log_a)):
        shapes[k] = beta_prior[k] + table.groups_with[k]
        cumulative[k] = shapes[k] + (cumulative[k - 1] if k else 0.0)
    for _ in range(sweeps):
        for k in range(len(log_a)):
            partner = _first_to_reach(cumulative, rng.random() * cumulative[-1])
            if partner == k:
                partner = (k + 1) % len(log_a)
            if partner == k:  # there is only one category
                continue
            log_sum = log_add(log_a[k], log_a[partner])
            width = _slice_width(min(shapes[k], shapes[partner]))
            context = (table, beta_prior, k, partner, log_sum)
            log_odds = log_a[k] - log_a[partner]
            log_odds = slice_update(log_pair_density, context, log_odds, width, rng)
            log_a[k] = log_sum - log_add(0.0, -log_odds)
            log_a[partner] = log_sum - log_add(0.0, log_odds)
