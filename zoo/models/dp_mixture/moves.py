"""The sweep: each row in turn, then splits and merges, then the order of the clusters and alpha.

Plain loops stand where NumPy's masks and slices would do, as those triple the time to compile.
"""

import math

import numpy as np

from zoo.blocks.dirichlet import log_add
from zoo.models.dp_mixture import sticks
from zoo.models.dp_mixture.clusters import (
    ADD,
    REMOVE,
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

# Working clusters, after the model's own. Python's integers would each compile a function anew.
_EMPTY, _SAVED, _LEFT, _RIGHT = np.arange(-1, -5, -1)
_SPARE = 4
_SPLIT_MERGE_TRIES = 8


@uncounted
def _remove(rows: Rows, x: np.ndarray, z: np.ndarray, clusters: Clusters, row: int) -> None:
    k = z[row]
    if clusters.sizes[k] == 1:
        copy(clusters, _EMPTY, k)
    elif not update(rows, x, clusters, k, row, REMOVE):
        copy(clusters, _EMPTY, k)
        for other in range(len(z)):
            if z[other] == k and other != row:
                update(rows, x, clusters, k, other, ADD)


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
            gaps = 0
            for column in range(columns):
                gaps += rows.missing[row, column]
                seen_first[columns - gaps if rows.missing[row, column] else column - gaps] = column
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
            update(rows, x, clusters, z[row], row, ADD)


@compiled
def _members(z: np.ndarray, first: int, second: int, rng: np.random.Generator) -> np.ndarray:
    """Those two rows, then the others of their clusters in a random order."""
    members, count = np.empty(len(z), np.int64), 2
    members[0], members[1] = first, second
    for row in range(len(z)):
        if (z[row] == z[first] or z[row] == z[second]) and row != first and row != second:
            place = 2 + int(rng.random() * (count - 1))
            members[count] = members[place]
            members[place] = row
            count += 1
    return members[:count]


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
        update(rows, x, clusters, _LEFT if goes_left[at] else _RIGHT, row, ADD)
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
    first = int(rng.random() * len(z))
    second = (first + 1 + int(rng.random() * (len(z) - 1))) % len(z)
    left, right, splitting = z[first], z[second], z[first] == z[second]
    sizes, proposed = clusters.sizes[: len(order)].copy(), np.empty_like(order)
    needed = sticks.log_truncation_factor(sizes, order, alpha) - rng.standard_exponential()
    members = _members(z, first, second, rng)
    goes_left = np.empty(len(members), np.bool_)
    for at, row in enumerate(members):
        goes_left[at] = at != 1 and z[row] == left

    if splitting:
        right = 0
        while right < len(order) and sizes[right]:
            right += 1
        if right == len(order):
            return
        gain = -_allocate(rows, x, clusters, members, goes_left, splitting, rng)
        gain += _log_weight(rows, clusters, _LEFT, alpha) + _log_weight(
            rows, clusters, _RIGHT, alpha
        )
        gain -= _log_weight(rows, clusters, left, alpha)
        sizes[left], sizes[right] = clusters.sizes[_LEFT], clusters.sizes[_RIGHT]
        if not gain + sticks.propose_order(sizes, proposed, alpha, rng) > needed:
            return
        copy(clusters, _LEFT, left)
        copy(clusters, _RIGHT, right)
    else:
        large, small = (left, right) if sizes[left] > sizes[right] else (right, left)
        copy(clusters, large, _SAVED)
        for row in members:
            if z[row] == small:
                update(rows, x, clusters, _SAVED, row, ADD)
        sizes[large], sizes[small] = clusters.sizes[_SAVED], 0
        gain = _log_weight(rows, clusters, _SAVED, alpha)
        gain -= _log_weight(rows, clusters, left, alpha) + _log_weight(rows, clusters, right, alpha)
        gain += sticks.propose_order(sizes, proposed, alpha, rng)
        if gain > needed:  # the chance of the reverse split can only lower it
            gain += _allocate(rows, x, clusters, members, goes_left, splitting, rng)
        if not gain > needed:
            return
        copy(clusters, _SAVED, large)
        copy(clusters, _EMPTY, small)
        left = right = large
    for at, row in enumerate(members):
        z[row] = left if goes_left[at] else right
    for position in range(len(order)):
        order[position] = proposed[position]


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
