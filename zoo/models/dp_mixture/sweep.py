"""The sweep: each row in turn, splits and merges, the order and alpha, then the base measure."""

import math

import numpy as np

from zoo.families.partitions import sticks
from zoo.families.partitions.split_merge import EMPTY, SAVED, SPARE, split_or_merge
from zoo.families.partitions.sticks import compiled, uncounted
from zoo.models.dp_mixture import base_measure
from zoo.models.dp_mixture.base_measure import DF, KAPPA, SCALES, Learning
from zoo.models.dp_mixture.clusters import (
    REMOVE,
    Base,
    Clusters,
    Rows,
    add,
    build,
    copy,
    fill_in,
    log_marginal,
    log_predictive,
    log_predictive_observed,
    update,
)
from zoo.priors import CompiledPrior

_SPLIT_MERGE_TRIES = 8


@uncounted
def _remove(clusters: Clusters, z: np.ndarray, row: int) -> None:
    k = z[row]
    if clusters.sizes[k] == 1:
        copy(clusters, EMPTY, k)
    elif not update(clusters, k, row, REMOVE):
        copy(clusters, EMPTY, k)
        for other in range(len(z)):
            if z[other] == k and other != row:
                add(clusters, k, other)


@compiled
def _reassign_rows(
    clusters: Clusters,
    values: np.ndarray,
    z: np.ndarray,
    order: np.ndarray,
    alpha: float,
    finite: bool,
    rng: np.random.Generator,
) -> None:
    """Draw each row's cluster and its missing values together."""
    rows, base, sizes, columns = clusters.rows, clusters.base, clusters.sizes, values.shape[1]
    logs, seen_first = np.empty(len(order)), np.arange(columns)
    factor = np.empty((columns, columns))
    for row in range(len(z)):
        old = z[row]
        copy(clusters, old, SAVED)
        _remove(clusters, z, row)
        incomplete = 0 < rows.missing_counts[row] < columns
        if incomplete:
            gaps = 0
            for column in range(columns):
                gaps += rows.missing[row, column]
                seen_first[columns - gaps if rows.missing[row, column] else column - gaps] = column
            alone = log_predictive_observed(clusters, EMPTY, row, seen_first, factor)
        else:
            alone = log_predictive(clusters, EMPTY, row)
        position, later = 0, len(z) - 1
        while later:
            k = order[position]
            if sizes[k] and incomplete:
                logs[position] = log_predictive_observed(clusters, k, row, seen_first, factor)
            elif sizes[k]:
                logs[position] = log_predictive(clusters, k, row)
            position, later = position + 1, later - sizes[k]
        z[row] = sticks.seat(logs, alone, sizes, order, len(z) - 1, alpha, finite, rng)

        if incomplete:
            fill_in(clusters, z[row], row, seen_first, factor, rng)
            for j in range(columns):
                if rows.missing[row, j]:
                    values[row, j] = base.mean[j] + math.sqrt(base.scale[j]) * clusters.x[row, j]
        if z[row] == old and not incomplete:
            copy(clusters, SAVED, old)
        else:
            add(clusters, z[row], row)


@compiled
def _split_or_merge(
    clusters: Clusters,
    z: np.ndarray,
    order: np.ndarray,
    alpha: float,
    finite: bool,
    rng: np.random.Generator,
) -> None:
    split_or_merge(add, copy, log_predictive, log_marginal, clusters, z, order, alpha, finite, rng)


@compiled
def sweep(
    rows: Rows,
    values: np.ndarray,
    z: np.ndarray,
    order: np.ndarray,
    alpha: float,
    finite: bool,
    alpha_prior: CompiledPrior,
    mean: np.ndarray,
    hyper: np.ndarray,
    learning: Learning,
    sweeps: int,
    rng: np.random.Generator,
) -> float:
    """Update the missing values, z, the order, `mean` and `hyper` in place, and return alpha."""
    counts, levels = SCALES + len(mean), len(hyper) - rows.level_starts[-1]
    scale, dispersion, feature = hyper[SCALES:counts], hyper[counts:levels], hyper[levels:]
    for _ in range(sweeps):
        base = Base(mean, hyper[KAPPA], hyper[DF], scale, feature, dispersion)
        clusters = build(rows, base, values, z, len(order) + SPARE)
        _reassign_rows(clusters, values, z, order, alpha, finite, rng)
        for _ in range(_SPLIT_MERGE_TRIES * (len(z) > 1)):
            _split_or_merge(clusters, z, order, alpha, finite, rng)
        sizes = clusters.sizes[: len(order)]
        alpha = sticks.reorder(sizes, order, alpha, finite, alpha_prior, rng)
        if learning.is_needed:
            base_measure.update(rows, values, z, sizes, mean, hyper, learning, rng)
    return alpha
