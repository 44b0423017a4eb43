"""The prior of the assignments with the weights integrated out, and moves that touch only it.

The functions here share these arguments:

    sizes    (clusters,) int      how many rows each cluster holds; any past `len(order)` are spare
    order    (components,) int    the cluster at each position along the stick
    alpha    float                the concentration
    finite   bool                 true for symmetric Dirichlet weights, and false for a truncated
                                  Dirichlet process

Without truncation, the order given the partition is a size-biased one with gaps, and can be drawn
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
# For what allocates nothing, where counting references to arrays would cost more than the work.
uncounted = njit(cache=True, error_model="numpy", _nrt=False)

MAX_TRUNCATION = 2000
_LEAST_LOG_ALPHA = -700.0
_SLICE_WIDTH = 2.0
_SWAPS = 3


def enough_components(rows: int, alpha: float) -> int:
    """Return the truncation whose last component the prior reaches once in 1,000 data sets."""
    # A row reaches the last component with prior probability (alpha / (1 + alpha)) ** (T - 1).
    return min(math.ceil(math.log(1000 * rows) / math.log1p(1 / alpha)), MAX_TRUNCATION)


def draw_sticks(
    sizes: np.ndarray,
    alpha: float,
    *,
    finite: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw the breaks v from their posterior.

    Parameters
    ----------
    sizes : (components,) int
        How many rows each component holds, in their order along the stick.

    Returns
    -------
    (components - 1,)
        The log odds of each break.
    """
    later = np.cumsum(sizes[::-1])[-2::-1]
    prior_here = alpha if finite else 1.0
    prior_later = alpha * np.arange(len(later), 0, -1) if finite else alpha
    return log_gamma_draws(rng, prior_here + sizes[:-1]) - log_gamma_draws(rng, prior_later + later)


@compiled
def _clusters_and_rows(sizes: np.ndarray, order: np.ndarray) -> tuple[int, int]:
    """Count the occupied clusters and their rows. NumPy's reductions are slow to compile."""
    clusters = 0
    rows = 0
    for cluster in range(len(order)):
        clusters += sizes[cluster] > 0
        rows += sizes[cluster]
    return clusters, rows


@compiled
def log_prior(sizes: np.ndarray, order: np.ndarray, alpha: float, finite: bool) -> float:  # noqa: FBT001
    """Return log p(z | alpha), where z is each row's position along the stick."""
    total = 0.0
    _, later = _clusters_and_rows(sizes, order)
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


@njit(inline="always")
def expected_break(size: int, rows: int, positions: int, alpha: float, finite: bool) -> float:  # noqa: FBT001
    """Return the posterior mean of v at a position that holds `size` rows.

    `rows` and `positions` count those from this position to the end of the stick.
    """
    return (
        (alpha + size) / (alpha * positions + rows) if finite else (1 + size) / (1 + alpha + rows)
    )


@uncounted
def seat(
    logs: np.ndarray,
    alone: float,
    sizes: np.ndarray,
    order: np.ndarray,
    others: int,
    alpha: float,
    finite: bool,  # noqa: FBT001
    rng: np.random.Generator,
) -> int:
    """Draw one row's cluster, given where the other rows are.

    Parameters
    ----------
    logs : (components,)
        The row's log predictive density in the cluster at each occupied position. It is
        overwritten with running sums of the probabilities.
    alone
        Its log predictive density in an empty cluster.
    others
        How many other rows there are. `sizes` counts only those.
    """
    last = len(order) - 1
    top = alone
    remaining = others
    position = 0
    while remaining:
        if sizes[order[position]]:
            remaining -= sizes[order[position]]
            top = max(top, logs[position])
        position += 1

    # All the positions after the last occupied one are weighed as one, which is `final`.
    final = min(position, last)
    remaining = others
    unbroken = 1.0
    total = 0.0
    density_alone = math.exp(alone - top)
    for position in range(final + 1):
        size = sizes[order[position]]
        if position == final:
            share = 1.0
        else:
            share = expected_break(size, remaining, len(order) - position, alpha, finite)
        total += unbroken * share * (math.exp(logs[position] - top) if size else density_alone)
        logs[position] = total
        unbroken *= 1 - share
        remaining -= size

    level = rng.random() * total
    chosen = 0
    while chosen < final and logs[chosen] <= level:
        chosen += 1
    if chosen == final:
        while chosen < last and rng.random() * (len(order) - chosen if finite else 1 + alpha) > 1:
            chosen += 1
    return order[chosen]


@compiled
def log_cluster_factor(size: int, alpha: float, finite: bool) -> float:  # noqa: FBT001
    """Return what one cluster contributes to the log prior of a partition."""
    if finite:
        return math.lgamma(size + alpha) - math.lgamma(alpha)
    return math.log(alpha) + math.lgamma(size)


@compiled
def log_order_factor(sizes: np.ndarray, order: np.ndarray, alpha: float, finite: bool) -> float:  # noqa: FBT001
    """Return what the order contributes to a log acceptance ratio.

    That is the log prior, less the clusters' factors and less the log probability that
    `propose_order` gives this order, up to a constant.
    """
    if finite:
        clusters, _ = _clusters_and_rows(sizes, order)
        return -math.lgamma(1.0 + len(order) - clusters)
    last = sizes[order[-1]]
    return -math.log(alpha) - log_beta(1.0 + last, alpha) if last else 0.0


@compiled
def propose_order(
    sizes: np.ndarray,
    order: np.ndarray,
    alpha: float,
    finite: bool,  # noqa: FBT001
    rng: np.random.Generator,
) -> float:
    """Fill `order`; return its `log_order_factor`, or -inf if it runs past the truncation."""
    if finite:
        for position in range(len(order)):
            other = int(rng.random() * (position + 1))
            order[position] = order[other]
            order[other] = position
        return log_order_factor(sizes, order, alpha, finite)

    # Each position goes to a waiting cluster in proportion to its size, or is left empty.
    waiting = sizes[: len(order)].copy()
    _, rows = _clusters_and_rows(sizes, order)
    next_empty = 0
    for position in range(len(order)):
        level = rng.random() * (rows + alpha) if rows else 0.0
        if level < rows:
            cluster = 0
            while level >= waiting[cluster]:
                level -= waiting[cluster]
                cluster += 1
            rows -= waiting[cluster]
            waiting[cluster] = 0
            order[position] = cluster
        else:
            while next_empty < len(order) and sizes[next_empty]:
                next_empty += 1
            if next_empty == len(order):
                return -np.inf
            order[position] = next_empty
            next_empty += 1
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
    finite: bool,  # noqa: FBT001
    prior: CompiledPrior,
    rng: np.random.Generator,
) -> float:
    """Update the order in place and, if `prior` says that it is learned, alpha. Return alpha."""
    proposed_alpha = alpha
    proposed = np.empty_like(order)
    if prior.is_learned and not finite:  # a slice update is reversible, so it can be a proposal
        clusters, rows = _clusters_and_rows(sizes, order)
        counts = clusters, rows, prior
        moved = slice_update(_log_alpha_given_partition, counts, math.log(alpha), _SLICE_WIDTH, rng)
        proposed_alpha = math.exp(moved)
    gain = propose_order(sizes, proposed, proposed_alpha, finite, rng)
    if -rng.standard_exponential() < gain - log_order_factor(sizes, order, alpha, finite):
        alpha = proposed_alpha
        for position in range(len(order)):
            order[position] = proposed[position]

    # Local moves, for a truncation so tight that the fresh order is seldom accepted.
    current = log_prior(sizes, order, alpha, finite)
    for _ in range(_SWAPS):
        first = int(rng.random() * len(order))
        second = int(rng.random() * len(order))
        order[first], order[second] = order[second], order[first]
        swapped = log_prior(sizes, order, alpha, finite)
        if -rng.standard_exponential() < swapped - current:
            current = swapped
        else:
            order[first], order[second] = order[second], order[first]
    if prior.is_learned:
        context = sizes, order, finite, prior
        moved = slice_update(_log_alpha_given_order, context, math.log(alpha), _SLICE_WIDTH, rng)
        alpha = math.exp(moved)
    return alpha
