"""The sweep: each row in turn, then splits and merges, then the order of the clusters and alpha."""

import math

import numpy as np

from zoo.models.dp_mixture import sticks
from zoo.models.dp_mixture.clusters import (
    Clusters,
    Rows,
    build,
    compiled,
    copy,
    fill_in,
    log_marginal,
    log_predictive,
    log_predictive_observed,
    uncounted,
    update,
)
from zoo.numerics.dirichlet import log_add

# Working clusters, after the model's own.
_EMPTY, _SAVED, _LEFT, _RIGHT, _SPARE = -1, -2, -3, -4, 4
_SPLIT_MERGE_TRIES = 3


@uncounted
def _remove(rows: Rows, x: np.ndarray, z: np.ndarray, clusters: Clusters, row: int) -> None:
    k = z[row]
    if clusters.sizes[k] == 1:
        copy(clusters, _EMPTY, k)
    elif not update(rows, x, clusters, k, row, -1):
        copy(clusters, _EMPTY, k)
        for other in range(len(z)):
            if z[other] == k and other != row:
                update(rows, x, clusters, k, other, 1)


@compiled
def _reassign_rows(
    rows: Rows,
    x: np.ndarray,
    z: np.ndarray,
    clusters: Clusters,
    order: np.ndarray,
    alpha: float,
    rng: np.random.Generator,
) -> None:
    """A row's cluster and its missing values are drawn together."""
    last, sizes, columns = len(order) - 1, clusters.sizes, x.shape[1]
    priors, logs = np.empty(len(order)), np.empty(len(order))
    seen_first, factor = np.arange(columns), np.empty((columns, columns))
    for row in range(len(z)):
        old = z[row]
        copy(clusters, old, _SAVED)
        _remove(rows, x, z, clusters, row)
        incomplete = 0 < rows.missing_counts[row] < columns
        if incomplete:
            seen_first = np.argsort(rows.missing[row], kind="mergesort")
            alone = log_predictive_observed(rows, x, clusters, _EMPTY, row, seen_first, factor)
        else:
            alone = log_predictive(rows, x, clusters, _EMPTY, row)

        # Positions after the last occupied one are weighed as one.
        position, later, rest, top = 0, len(z) - 1, 1.0, -np.inf
        while True:
            k = order[position]
            is_final = later == 0 or position == last
            share = 1.0 if is_final else (1 + sizes[k]) / (1 + alpha + later)
            priors[position], rest, later = rest * share, rest * (1 - share), later - sizes[k]
            if sizes[k] == 0:
                logs[position] = alone
            elif incomplete:
                logs[position] = log_predictive_observed(
                    rows, x, clusters, k, row, seen_first, factor
                )
            else:
                logs[position] = log_predictive(rows, x, clusters, k, row)
            top = max(top, logs[position])
            if is_final:
                break
            position += 1
        total = 0.0
        for at in range(position + 1):
            total += priors[at] * math.exp(logs[at] - top)
            priors[at] = total
        level, chosen = rng.random() * total, 0
        while chosen < position and priors[chosen] <= level:
            chosen += 1
        if chosen == position:
            while chosen < last and rng.random() * (1 + alpha) > 1:
                chosen += 1

        z[row] = order[chosen]
        if incomplete:
            fill_in(rows, x, clusters, z[row], row, seen_first, factor, rng)
        if z[row] == old and not incomplete:
            copy(clusters, _SAVED, old)
        else:
            update(rows, x, clusters, z[row], row, 1)


@compiled
def _shuffled(members: np.ndarray, first: int, second: int, rng: np.random.Generator) -> np.ndarray:
    """Those two, then the others in a random order."""
    shuffled, count = np.empty_like(members), 2
    shuffled[0], shuffled[1] = first, second
    for row in members:
        if row != first and row != second:
            place = 2 + int(rng.random() * (count - 1))
            shuffled[count] = shuffled[place]
            shuffled[place] = row
            count += 1
    return shuffled


@compiled
def _allocate(
    rows: Rows,
    x: np.ndarray,
    clusters: Clusters,
    members: np.ndarray,
    goes_left: np.ndarray,
    choose: bool,
    rng: np.random.Generator,
) -> float:
    """Deal the members to two clusters seeded by the first two; return the log chance of it."""
    copy(clusters, _EMPTY, _LEFT)
    copy(clusters, _EMPTY, _RIGHT)
    log_chance = 0.0
    for at, row in enumerate(members):
        if at >= 2:
            odds = math.log(clusters.sizes[_RIGHT] / clusters.sizes[_LEFT])
            odds += log_predictive(rows, x, clusters, _RIGHT, row)
            odds -= log_predictive(rows, x, clusters, _LEFT, row)
            log_left = -log_add(0.0, odds)
            if choose:
                goes_left[at] = -rng.standard_exponential() < log_left
            log_chance += log_left if goes_left[at] else log_left + odds
        update(rows, x, clusters, _LEFT if goes_left[at] else _RIGHT, row, 1)
    return log_chance


@compiled
def _log_weight(rows: Rows, clusters: Clusters, k: int, alpha: float) -> float:
    """A cluster's factor in the posterior of the untruncated partition."""
    return math.log(alpha) + math.lgamma(clusters.sizes[k]) + log_marginal(rows, clusters, k)


@compiled
def _split_or_merge(
    rows: Rows,
    x: np.ndarray,
    z: np.ndarray,
    clusters: Clusters,
    order: np.ndarray,
    alpha: float,
    rng: np.random.Generator,
) -> None:
    """Dahl's sequentially allocated move, with a fresh order of the clusters."""
    first = rng.integers(0, len(z))
    second = (first + rng.integers(1, len(z))) % len(z)
    left, right = z[first], z[second]
    splitting = left == right
    sizes = clusters.sizes[: len(order)].copy()
    if splitting and sizes.min() > 0:
        return
    members = np.flatnonzero((z == left) | (z == right))
    needed = sticks.log_truncation_factor(sizes, order, alpha) - rng.standard_exponential()
    proposed = np.empty_like(order)

    if splitting:
        members = _shuffled(members, first, second, rng)
        goes_left, right = members == first, sizes.argmin()
        gain = -_allocate(rows, x, clusters, members, goes_left, True, rng)
        gain += _log_weight(rows, clusters, _LEFT, alpha) + _log_weight(
            rows, clusters, _RIGHT, alpha
        )
        gain -= _log_weight(rows, clusters, left, alpha)
        sizes[left], sizes[right] = clusters.sizes[_LEFT], clusters.sizes[_RIGHT]
        if gain + sticks.propose_order(sizes, proposed, alpha, rng) > needed:
            copy(clusters, _LEFT, left)
            copy(clusters, _RIGHT, right)
            z[members[~goes_left]], order[:] = right, proposed
        return

    large, small = (left, right) if sizes[left] > sizes[right] else (right, left)
    copy(clusters, large, _SAVED)
    for row in members[z[members] == small]:
        update(rows, x, clusters, _SAVED, row, 1)
    sizes[large], sizes[small] = clusters.sizes[_SAVED], 0
    gain = _log_weight(rows, clusters, _SAVED, alpha) + sticks.propose_order(
        sizes, proposed, alpha, rng
    )
    gain -= _log_weight(rows, clusters, left, alpha) + _log_weight(rows, clusters, right, alpha)
    if gain > needed:  # the chance of the reverse split can only lower it
        members = _shuffled(members, first, second, rng)
        if gain + _allocate(rows, x, clusters, members, z[members] == left, False, rng) > needed:
            copy(clusters, _SAVED, large)
            copy(clusters, _EMPTY, small)
            z[members], order[:] = large, proposed


@compiled
def sweep(
    rows: Rows,
    x: np.ndarray,
    z: np.ndarray,
    order: np.ndarray,
    alpha: float,
    learn_alpha: bool,
    sweeps: int,
    rng: np.random.Generator,
) -> float:
    """Update x's missing values, z and the order in place, and return alpha."""
    for _ in range(sweeps):
        clusters = build(rows, x, z, len(order) + _SPARE)  # afresh, so rounding cannot build up
        _reassign_rows(rows, x, z, clusters, order, alpha, rng)
        for _ in range(_SPLIT_MERGE_TRIES * (len(z) > 1)):
            _split_or_merge(rows, x, z, clusters, order, alpha, rng)
        alpha = sticks.reorder(clusters.sizes, order, alpha, learn_alpha, rng)
    return alpha
