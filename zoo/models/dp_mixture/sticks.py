"""Moves on the clusters' order along the stick, and on alpha, with the weights integrated out.

`order[position]` is the cluster at that position. Without truncation the order given the partition
is a size-biased one with gaps, and can be drawn afresh. That draw is proposed here, and corrected
for the last position, which is where the truncated prior differs.
"""

import math

import numpy as np

from zoo.blocks.dirichlet import log_beta
from zoo.blocks.slice import slice_update
from zoo.models.dp_mixture.clusters import compiled


@compiled
def log_prior(sizes: np.ndarray, order: np.ndarray, alpha: float) -> float:
    """log p(z | alpha) under the declared truncation."""
    total, later = 0.0, sizes[: len(order)].sum()
    for k in order[:-1]:
        if later == 0:
            break
        later -= sizes[k]
        total += math.log(alpha) + log_beta(1.0 + sizes[k], alpha + later)
    return total


@compiled
def log_truncation_factor(sizes: np.ndarray, order: np.ndarray, alpha: float) -> float:
    """The truncated prior over the untruncated one."""
    last = sizes[order[-1]]
    return -math.log(alpha) - log_beta(1.0 + last, alpha) if last else 0.0


@compiled
def propose_order(
    sizes: np.ndarray, order: np.ndarray, alpha: float, rng: np.random.Generator
) -> float:
    """Fill `order`; return its log truncation factor, or -inf if it runs past the truncation."""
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
    return log_truncation_factor(sizes, order, alpha)


@compiled
def _log_alpha_given_partition(log_alpha: float, context: tuple[int, int]) -> float:
    clusters, rows = context
    alpha = math.exp(log_alpha)
    return (clusters + 1) * log_alpha - alpha + log_beta(alpha, float(rows))


@compiled
def _log_alpha_given_order(log_alpha: float, context: tuple[np.ndarray, np.ndarray]) -> float:
    return log_alpha - math.exp(log_alpha) + log_prior(context[0], context[1], math.exp(log_alpha))


@compiled
def reorder(
    sizes: np.ndarray, order: np.ndarray, alpha: float, learn: bool, rng: np.random.Generator
) -> float:
    """Update the order and, if it is learned, alpha, which is returned."""
    proposed_alpha, proposed = alpha, np.empty_like(order)
    if learn:  # a slice update is reversible, so it can serve as a proposal
        counts = np.count_nonzero(sizes[: len(order)]), sizes[: len(order)].sum()
        moved = slice_update(_log_alpha_given_partition, counts, math.log(alpha), 2.0, rng)
        proposed_alpha = math.exp(moved)
    gain = propose_order(sizes, proposed, proposed_alpha, rng)
    if -rng.standard_exponential() < gain - log_truncation_factor(sizes, order, alpha):
        alpha = proposed_alpha
        for position in range(len(order)):
            order[position] = proposed[position]

    # Local moves, for a truncation so tight that the fresh order is seldom accepted.
    current = log_prior(sizes, order, alpha)
    for _ in range(3):
        a, b = int(rng.random() * len(order)), int(rng.random() * len(order))
        order[a], order[b] = order[b], order[a]
        swapped = log_prior(sizes, order, alpha)
        if -rng.standard_exponential() < swapped - current:
            current = swapped
        else:
            order[a], order[b] = order[b], order[a]
    if learn:
        alpha = math.exp(
            slice_update(_log_alpha_given_order, (sizes, order), math.log(alpha), 2.0, rng)
        )
    return alpha
