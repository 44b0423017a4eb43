"""The prior of the assignments with the weights integrated out, and moves that touch only it.

`sizes[k]` counts the rows of cluster k, and `order[position]` is the cluster at that position along
the stick. The weights are a truncated Dirichlet process or, if `finite`, a symmetric Dirichlet.

Without truncation the order given the partition is a size-biased one with gaps, and can be drawn
afresh. That draw is proposed here, and corrected for the last position, which is where the
truncated prior differs.
"""

import math

import numpy as np
from numba import njit

from zoo.numerics.dirichlet import log_beta
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.numerics.variates import log_gamma_draws
from zoo.priors import CompiledPrior

compiled = njit(cache=True, error_model="numpy")
# Inlined and without reference counts, or passing a dozen arrays would cost more than the work.
uncounted = njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)

MAX_TRUNCATION = 2000
_LEAST_LOG_ALPHA = -700.0


def enough_components(rows: int, alpha: float) -> int:
    """Return the truncation whose last component the prior reaches once in 1,000 data sets."""
    # A row reaches the last component with prior chance (alpha / (1 + alpha)) ** (T - 1).
    return min(math.ceil(math.log(1000 * rows) / math.log1p(1 / alpha)), MAX_TRUNCATION)


def draw_sticks(
    sizes: np.ndarray, alpha: float, finite: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return the log odds of the breaks v, given the sizes in their order along the stick."""
    later = np.cumsum(sizes[::-1])[-2::-1]
    own, rest = (alpha, alpha * np.arange(len(later), 0, -1)) if finite else (1.0, alpha)
    return log_gamma_draws(rng, own + sizes[:-1]) - log_gamma_draws(rng, rest + later)


@compiled
def log_prior(sizes: np.ndarray, order: np.ndarray, alpha: float, finite: bool) -> float:
    """Return log p(z | alpha)."""
    total, later = 0.0, sizes[: len(order)].sum()
    for position in range(len(order) - 1):
        if later == 0:
            break
        size = sizes[order[position]]
        later -= size
        if finite:
            rest = alpha * (len(order) - 1 - position)
            total += log_beta(alpha + size, rest + later) - log_beta(alpha, rest)
        else:
            total += math.log(alpha) + log_beta(1.0 + size, alpha + later)
    return total


@uncounted
def seat(
    logs: np.ndarray,
    alone: float,
    sizes: np.ndarray,
    order: np.ndarray,
    others: int,
    alpha: float,
    finite: bool,
    rng: np.random.Generator,
) -> int:
    """Return a draw of one row's cluster, given where the `others` are.

    `logs[position]` is the row's log predictive density in the cluster at each occupied position,
    and is overwritten. `alone` is that in an empty cluster.
    """
    last, top, later, position = len(order) - 1, alone, others, 0
    while later:
        if sizes[order[position]]:
            later -= sizes[order[position]]
            top = max(top, logs[position])
        position += 1
    # Positions after the last occupied one are weighed as one.
    final, later, rest, total, empty = min(position, last), others, 1.0, 0.0, math.exp(alone - top)
    for position in range(final + 1):
        size = sizes[order[position]]
        if position == final:
            share = 1.0
        elif finite:
            share = (alpha + size) / (alpha * (len(order) - position) + later)
        else:
            share = (1 + size) / (1 + alpha + later)
        total += rest * share * (math.exp(logs[position] - top) if size else empty)
        logs[position], rest, later = total, rest * (1 - share), later - size
    level, chosen = rng.random() * total, 0
    while chosen < final and logs[chosen] <= level:
        chosen += 1
    if chosen == final:
        while chosen < last and rng.random() * (len(order) - chosen if finite else 1 + alpha) > 1:
            chosen += 1
    return order[chosen]


@compiled
def log_cluster_factor(size: int, alpha: float, finite: bool) -> float:
    """Return what one cluster contributes to the prior of a partition."""
    if finite:
        return math.lgamma(size + alpha) - math.lgamma(alpha)
    return math.log(alpha) + math.lgamma(size)


@compiled
def log_order_factor(sizes: np.ndarray, order: np.ndarray, alpha: float, finite: bool) -> float:
    """Return the prior over the clusters' factors and the chance of proposing this order."""
    if finite:
        return -math.lgamma(1.0 + len(order) - np.count_nonzero(sizes[: len(order)]))
    last = sizes[order[-1]]
    return -math.log(alpha) - log_beta(1.0 + last, alpha) if last else 0.0


@compiled
def propose_order(
    sizes: np.ndarray, order: np.ndarray, alpha: float, finite: bool, rng: np.random.Generator
) -> float:
    """Fill `order`; return its log order factor, or -inf if it runs past the truncation."""
    if finite:
        for position in range(len(order)):
            other = int(rng.random() * (position + 1))
            order[position] = order[other]
            order[other] = position
        return log_order_factor(sizes, order, alpha, finite)
    waiting = sizes[: len(order)].copy()
    rows, spare = waiting.sum(), 0
    for position in range(len(order)):
        place = rng.random() * (rows + alpha) if rows else 0.0
        if place < rows:
            k = 0
            while place >= waiting[k]:
                place -= waiting[k]
                k += 1
            rows -= waiting[k]
            waiting[k], order[position] = 0, k
        else:
            while spare < len(order) and sizes[spare]:
                spare += 1
            if spare == len(order):
                return -np.inf
            order[position] = spare
            spare += 1
    return log_order_factor(sizes, order, alpha, finite)


@compiled
def _log_alpha_given_partition(log_alpha: float, context: tuple[int, int, CompiledPrior]) -> float:
    clusters, rows, prior = context
    total = log_hyperprior(log_alpha, prior)
    if total == -np.inf or log_alpha < _LEAST_LOG_ALPHA:
        return -np.inf
    return total + clusters * log_alpha + log_beta(math.exp(log_alpha), float(rows))


@compiled
def _log_alpha_given_order(
    log_alpha: float, context: tuple[np.ndarray, np.ndarray, bool, CompiledPrior]
) -> float:
    sizes, order, finite, prior = context
    total = log_hyperprior(log_alpha, prior)
    if total == -np.inf or log_alpha < _LEAST_LOG_ALPHA:
        return -np.inf
    return total + log_prior(sizes, order, math.exp(log_alpha), finite)


@compiled
def reorder(
    sizes: np.ndarray,
    order: np.ndarray,
    alpha: float,
    finite: bool,
    prior: CompiledPrior,
    rng: np.random.Generator,
) -> float:
    """Update the order and, if it is learned, alpha, which is returned."""
    proposed_alpha, proposed = alpha, np.empty_like(order)
    if prior.is_learned and not finite:  # a slice update is reversible, so it can be a proposal
        counts = np.count_nonzero(sizes[: len(order)]), sizes[: len(order)].sum(), prior
        moved = slice_update(_log_alpha_given_partition, counts, math.log(alpha), 2.0, rng)
        proposed_alpha = math.exp(moved)
    gain = propose_order(sizes, proposed, proposed_alpha, finite, rng)
    if -rng.standard_exponential() < gain - log_order_factor(sizes, order, alpha, finite):
        alpha = proposed_alpha
        for position in range(len(order)):
            order[position] = proposed[position]

    # Local moves, for a truncation so tight that the fresh order is seldom accepted.
    current = log_prior(sizes, order, alpha, finite)
    for _ in range(3):
        a, b = int(rng.random() * len(order)), int(rng.random() * len(order))
        order[a], order[b] = order[b], order[a]
        swapped = log_prior(sizes, order, alpha, finite)
        if -rng.standard_exponential() < swapped - current:
            current = swapped
        else:
            order[a], order[b] = order[b], order[a]
    if prior.is_learned:
        context = sizes, order, finite, prior
        alpha = math.exp(slice_update(_log_alpha_given_order, context, math.log(alpha), 2.0, rng))
    return alpha
