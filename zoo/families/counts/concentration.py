"""The concentrations of Dirichlet-multinomial counts, at a cost that does not grow with the counts.

The state is log(alpha * beta). A sweep first rescales it, which moves alpha alone. It then draws
w[i] ~ Beta(alpha, n[i]) for each group, given which the likelihood factorises over categories,
and moves each category in turn. Equal counts are summed once, with their multiplicity.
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

_LONGEST_PRODUCT, _LARGEST_LOG_FACTOR = 14, 45.0  # so that no product overflows


class Tabulated(NamedTuple):
    """The distinct non-zero counts of category k are `counts[starts[k] : starts[k + 1]]`."""

    starts: np.ndarray
    counts: np.ndarray
    count_repeats: np.ndarray
    sizes: np.ndarray
    size_repeats: np.ndarray
    groups_with: np.ndarray
    """How many groups hold each category."""

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        cells = np.column_stack([matrix.indices, matrix.data])
        pairs, repeats = np.unique(cells, axis=0, return_counts=True)
        sizes = matrix.sum(axis=1)
        sizes, size_repeats = np.unique(sizes[sizes > 0], return_counts=True)
        return cls(
            np.searchsorted(pairs[:, 0], np.arange(matrix.shape[1] + 1)),
            pairs[:, 1].astype(float),
            repeats,
            sizes.astype(float),
            size_repeats,
            np.bincount(matrix.indices, minlength=matrix.shape[1]),
        )


@njit(cache=True)
def summed_terms(log_a: float, counts: np.ndarray, repeats: np.ndarray) -> float:
    """Return the sum of `repeats * log_multichoose(log_a, counts)`.

    Where a count is a little above the last, the log of a short product spares three log gammas.
    """
    a, total, term, last = math.exp(min(log_a, 700.0)), 0.0, 0.0, 0.0
    for at in range(len(counts)):
        if not (0 <= counts[at] - last <= _LONGEST_PRODUCT and -600 < log_a < _LARGEST_LOG_FACTOR):
            term = log_multichoose(log_a, counts[at])
        else:
            above, below = 1.0, 1.0
            for step in range(int(counts[at] - last)):
                above, below = above * (a + (last + step)), below * (last + step + 1)
            term += math.log(above / below)
        total, last = total + repeats[at] * term, counts[at]
    return total


@njit(cache=True)
def _category_terms(table: Tabulated, k: int, log_a: float) -> float:
    start, stop = table.starts[k], table.starts[k + 1]
    return summed_terms(log_a, table.counts[start:stop], table.count_repeats[start:stop])


@njit(cache=True)
def _width(information: float) -> float:
    return 3 * max(1 / information, information**-0.5)


@njit(cache=True)
def log_alpha_density(log_alpha: float, context: tuple) -> float:
    table, prior, log_beta = context
    total = log_hyperprior(log_alpha, prior)
    for k in range(len(log_beta)):
        total += _category_terms(table, k, log_alpha + log_beta[k])
    return total - summed_terms(log_alpha, table.sizes, table.size_repeats)


@njit(cache=True)
def log_category_density(log_a: float, context: tuple) -> float:
    table, prior, k, log_others, log_decay, prior_count, prior_total = context
    log_alpha = log_add(log_a, log_others)
    total = log_hyperprior(log_alpha, prior) + prior_count * log_a - prior_total * log_alpha
    return total + _category_terms(table, k, log_a) - math.exp(log_a + log_decay)


@njit(cache=True)
def _draw_log_decay(table: Tabulated, log_alpha: float, rng: np.random.Generator) -> float:
    """log(-sum log w), through alpha times that sum, which is finite however small alpha is."""
    alpha = max(math.exp(log_alpha), 1e-200)
    total = 0.0
    for at in range(len(table.sizes)):
        for _ in range(table.size_repeats[at]):
            odds = rng.standard_gamma(table.sizes[at]) / rng.standard_gamma(alpha + 1)
            total += alpha * log_add(0.0, math.log(odds) + rng.standard_exponential() / alpha)
    return math.log(total) - log_alpha if total > 0 else -np.inf


@njit(cache=True)
def sweep(
    prior: CompiledPrior,
    table: Tabulated,
    beta_prior: np.ndarray,
    log_a: np.ndarray,
    rng: np.random.Generator,
    sweeps: int,
) -> None:
    """Update log(alpha * beta) in place."""
    prior_total = beta_prior.sum()
    log_after = np.full(len(log_a) + 1, -np.inf)
    for _ in range(sweeps):
        for k in range(len(log_a) - 1, -1, -1):
            log_after[k] = log_add(log_after[k + 1], log_a[k])
        old = log_after[0]
        log_alpha = slice_update(log_alpha_density, (table, prior, log_a - old), old, 2.0, rng)
        log_a += log_alpha - old
        log_after += log_alpha - old

        log_decay = _draw_log_decay(table, log_alpha, rng)
        log_before = -np.inf
        for k in range(len(log_a)):
            log_others = log_add(log_before, log_after[k + 1])
            context = (table, prior, k, log_others, log_decay, beta_prior[k], prior_total)
            width = _width(beta_prior[k] + table.groups_with[k])
            log_a[k] = slice_update(log_category_density, context, log_a[k], width, rng)
            log_before = log_add(log_before, log_a[k])


@njit(cache=True)
def log_pair_density(log_odds: float, context: tuple) -> float:
    table, beta_prior, k, other, log_sum = context
    own, rest = log_sum - log_add(0.0, -log_odds), log_sum - log_add(0.0, log_odds)
    total = beta_prior[k] * own + beta_prior[other] * rest
    return total + _category_terms(table, k, own) + _category_terms(table, other, rest)


@njit(cache=True)
def sweep_given_total(
    table: Tabulated,
    beta_prior: np.ndarray,
    log_a: np.ndarray,
    rng: np.random.Generator,
    sweeps: int,
) -> None:
    """Update log(alpha * beta) with alpha fixed: each category trades with one that is common."""
    information = beta_prior + table.groups_with
    running = np.cumsum(information)
    for _ in range(sweeps):
        for k in range(len(log_a)):
            other = min(np.searchsorted(running, rng.random() * running[-1]), len(log_a) - 1)
            other = (k + 1) % len(log_a) if other == k else other
            if other != k:
                log_sum, width = (
                    log_add(log_a[k], log_a[other]),
                    _width(min(information[k], information[other])),
                )
                context = (table, beta_prior, k, other, log_sum)
                odds = slice_update(log_pair_density, context, log_a[k] - log_a[other], width, rng)
                log_a[k], log_a[other] = log_sum - log_add(0.0, -odds), log_sum - log_add(0.0, odds)
