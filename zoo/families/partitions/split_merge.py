"""Dahl's (2003) sequentially allocated split-merge move, for any conjugate clusters.

A model supplies `clusters`, a tuple whose field `sizes` counts each one's rows, and four compiled
functions of it:

    add(clusters, k, row)              put a row in cluster k
    copy(clusters, source, target)     overwrite one cluster with another
    log_predictive(clusters, k, row)   the density of a row that is not in cluster k
    log_marginal(clusters, k)          the density of all the rows in cluster k

After the model's own clusters come `SPARE` working ones, of which `EMPTY` must stay empty.
Plain loops stand where NumPy's masks and slices would do, as those triple the time to compile.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from zoo.families.partitions import sticks
from zoo.numerics.dirichlet import log_add

# Python's integers would each compile a function anew.
EMPTY, SAVED, _LEFT, _RIGHT = np.arange(-1, -5, -1)
SPARE = 4


@sticks.compiled
def _members(z: np.ndarray, first: int, second: int, rng: np.random.Generator) -> np.ndarray:
    """Return those two rows, then the others of their clusters in a random order."""
    members = np.empty(len(z), np.int64)
    members[0] = first
    members[1] = second
    count = 2
    for row in range(len(z)):
        if (z[row] == z[first] or z[row] == z[second]) and row != first and row != second:
            place = 2 + int(rng.random() * (count - 1))
            members[count] = members[place]
            members[place] = row
            count += 1
    return members[:count]


@njit(inline="always")
def log_side_probability(log_left: float, log_odds: float, goes_left: bool) -> float:  # noqa: FBT001
    """Return the log probability that a row is dealt to its side. The odds are right to left."""
    return log_left if goes_left else log_left + log_odds


# Inlined, because Numba cannot cache a function that is passed another function.
@njit(inline="always")
def split_or_merge(  # noqa: C901
    add: Callable[[Any, Any, int], Any],
    copy: Callable[[Any, Any, Any], None],
    log_predictive: Callable[[Any, Any, int], float],
    log_marginal: Callable[[Any, Any], float],
    clusters: Any,
    z: np.ndarray,
    order: np.ndarray,
    alpha: float,
    finite: bool,  # noqa: FBT001
    rng: np.random.Generator,
) -> None:
    """Try one split or merge, with a fresh order. Call it from a compiled function of your own.

    Two rows are chosen at random. If they share a cluster it may be split, and otherwise their
    clusters may be merged.

    Parameters
    ----------
    add, copy, log_predictive, log_marginal, clusters
        See the head of this module. `clusters` is updated in place.
    z : (rows,) int
        Each row's cluster, updated in place.
    order, alpha, finite
        As in `zoo.families.partitions.sticks`. `order` is updated in place.
    """
    first = int(rng.random() * len(z))
    second = (first + 1 + int(rng.random() * (len(z) - 1))) % len(z)
    left = z[first]
    right = z[second]
    splitting = left == right
    sizes = clusters.sizes[: len(order)].copy()
    proposed = np.empty_like(order)
    # The log acceptance ratio less the log of a uniform draw: the move is made if it ends above 0.
    gain = rng.standard_exponential() - sticks.log_order_factor(sizes, order, alpha, finite)
    members = _members(z, first, second, rng)
    gain -= sticks.log_cluster_factor(sizes[left], alpha, finite) + log_marginal(clusters, left)

    if splitting:
        right = 0
        while right < len(order) and sizes[right]:
            right += 1
        if right == len(order):
            return
    else:
        gain -= sticks.log_cluster_factor(sizes[right], alpha, finite)
        gain -= log_marginal(clusters, right)
        if sizes[left] < sizes[right]:
            left, right = right, left
        copy(clusters, left, SAVED)
        for row in members:
            if z[row] == right:
                add(clusters, SAVED, row)
        sizes[left] = clusters.sizes[SAVED]
        sizes[right] = 0
        gain += sticks.log_cluster_factor(sizes[left], alpha, finite)
        gain += log_marginal(clusters, SAVED)
        gain += sticks.propose_order(sizes, proposed, alpha, finite, rng)
        if not gain > 0:  # the probability of the reverse split can only lower it
            return

    # The members are dealt to two clusters seeded by the first two: at random, or as they are.
    copy(clusters, EMPTY, _LEFT)
    copy(clusters, EMPTY, _RIGHT)
    log_proposal = 0.0
    goes_left = np.empty(len(members), np.bool_)
    for place, row in enumerate(members):
        goes_left[place] = place != 1 and z[row] == z[first]
        if place >= 2:
            log_odds = math.log(clusters.sizes[_RIGHT] / clusters.sizes[_LEFT])
            log_odds += log_predictive(clusters, _RIGHT, row) - log_predictive(clusters, _LEFT, row)
            log_left = -log_add(0.0, log_odds)
            if splitting:
                goes_left[place] = -rng.standard_exponential() < log_left
            log_proposal += log_side_probability(log_left, log_odds, goes_left[place])
        add(clusters, _LEFT if goes_left[place] else _RIGHT, row)

    if splitting:
        sizes[left] = clusters.sizes[_LEFT]
        sizes[right] = clusters.sizes[_RIGHT]
        for half in (_LEFT, _RIGHT):
            gain += sticks.log_cluster_factor(clusters.sizes[half], alpha, finite)
            gain += log_marginal(clusters, half)
        gain += sticks.propose_order(sizes, proposed, alpha, finite, rng) - log_proposal
    else:
        gain += log_proposal
    if gain > 0:
        copy(clusters, _LEFT if splitting else SAVED, left)
        copy(clusters, _RIGHT if splitting else EMPTY, right)
        for place, row in enumerate(members):
            z[row] = right if splitting and not goes_left[place] else left
        for position in range(len(order)):
            order[position] = proposed[position]
