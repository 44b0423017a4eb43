"""The sweep: each row in turn, splits and merges, the order and alpha, then the base measure.

`z[row]` is a row's cluster, and `order[position]` the cluster at that position along the stick.
`finite` says that the weights are a symmetric Dirichlet, as in `zoo.families.partitions.sticks`.
"""

# Numba takes no keyword-only parameters.
# ruff: noqa: FBT001

import numpy as np

from zoo.families.mixtures.columns.collapsed import (
    ByType,
    Clusters,
    begin_row,
    build,
    copy,
    fill_in,
    log_marginal,
    log_predictive,
    log_predictive_observed,
    update,
    update_base,
)
from zoo.families.mixtures.columns.compiling import compiled, inlined, uncounted
from zoo.families.partitions import sticks
from zoo.families.partitions.split_merge import EMPTY, SAVED, SPARE, split_or_merge
from zoo.priors import CompiledPrior

_SPLIT_MERGE_TRIES = 3
# Python's integers would each compile a function anew.
_ADD = np.int64(1)
_REMOVE = np.int64(-1)


@inlined
def _add(clusters: Clusters, k: int, row: int) -> None:
    update(clusters, k, row, _ADD)


@uncounted
def _copy(clusters: Clusters, source: int, target: int) -> None:
    """`copy` as a call, which spares compiling it again in places that are seldom reached."""
    copy(clusters, source, target)


@uncounted
def _rebuild_without(clusters: Clusters, z: np.ndarray, row: int) -> None:
    """Build a row's cluster afresh from its other rows."""
    k = z[row]
    _copy(clusters, EMPTY, k)
    for other in range(len(z)):
        if z[other] == k and other != row:
            _add(clusters, k, other)


@inlined
def _remove(clusters: Clusters, z: np.ndarray, row: int) -> None:
    k = z[row]
    if clusters.sizes[k] == 1:
        _copy(clusters, EMPTY, k)
    elif not update(clusters, k, row, _REMOVE):
        _rebuild_without(clusters, z, row)


@compiled
def _reassign_rows(
    tables: ByType,
    clusters: Clusters,
    z: np.ndarray,
    order: np.ndarray,
    alpha: float,
    finite: bool,
    rng: np.random.Generator,
) -> None:
    """Draw each row's cluster and its missing values together."""
    sizes = clusters.sizes
    logs = np.empty(len(order))
    for row in range(len(z)):
        previous = z[row]
        copy(clusters, previous, SAVED)
        _remove(clusters, z, row)
        is_incomplete = begin_row(tables, clusters, row)
        if is_incomplete:
            log_alone = log_predictive_observed(clusters, EMPTY, row)
        else:
            log_alone = log_predictive(clusters, EMPTY, row)
        position = 0
        rows_beyond = len(z) - 1
        while rows_beyond:
            k = order[position]
            if sizes[k] and is_incomplete:
                logs[position] = log_predictive_observed(clusters, k, row)
            elif sizes[k]:
                logs[position] = log_predictive(clusters, k, row)
            position += 1
            rows_beyond -= sizes[k]
        z[row] = sticks.seat(logs, log_alone, sizes, order, len(z) - 1, alpha, finite, rng)

        if is_incomplete:
            fill_in(tables, clusters, z[row], row, rng)
        if z[row] == previous and not is_incomplete:
            copy(clusters, SAVED, previous)
        else:
            _add(clusters, z[row], row)


@compiled
def _split_or_merge(
    clusters: Clusters,
    z: np.ndarray,
    order: np.ndarray,
    alpha: float,
    finite: bool,
    rng: np.random.Generator,
) -> None:
    split_or_merge(
        _add, _copy, log_predictive, log_marginal, clusters, z, order, alpha, finite, rng
    )


@compiled
def _without_empty(z: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, int]:
    """Return z with the occupied clusters numbered from 0, and how many those are."""
    numbers = np.empty_like(sizes)
    occupied = np.int64(0)
    for k, size in enumerate(sizes):
        numbers[k] = occupied
        occupied += size > 0
    renumbered = np.empty_like(z)
    for row, k in enumerate(z):
        renumbered[row] = numbers[k]
    return renumbered, int(occupied)


@compiled
def sweep(
    tables: ByType,
    hyperpriors: ByType,
    learns_base: bool,
    z: np.ndarray,
    order: np.ndarray,
    alpha: float,
    alpha_prior: CompiledPrior,
    finite: bool,
    sweeps: int,
    rng: np.random.Generator,
) -> float:
    """Make that many sweeps, updating `tables`, `z` and `order` in place, and return alpha.

    `tables` and `hyperpriors` are those of each type's `KernelPart`. `learns_base` says whether
    any hyperparameter in the tables is learned.
    """
    for _ in range(sweeps):
        clusters = build(tables, z, len(order) + SPARE)
        _reassign_rows(tables, clusters, z, order, alpha, finite, rng)
        for _ in range(_SPLIT_MERGE_TRIES if len(z) > 1 else 0):
            _split_or_merge(clusters, z, order, alpha, finite, rng)
        sizes = clusters.sizes[: len(order)]
        alpha = sticks.reorder(sizes, order, alpha, finite, alpha_prior, rng)
        if learns_base:
            renumbered, occupied = _without_empty(z, sizes)
            update_base(tables, hyperpriors, renumbered, occupied, rng)
    return alpha


@compiled
def log_marginals(tables: ByType, z: np.ndarray, count: int) -> np.ndarray:
    """Return the `log_marginal` of each of that many clusters.

    It is one compiled call, as passing `Clusters` to and from Python takes longer than the work.
    """
    clusters = build(tables, z, count)
    logs = np.zeros(len(clusters.sizes))
    for k, size in enumerate(clusters.sizes):
        if size:
            logs[k] = log_marginal(clusters, k)
    return logs
