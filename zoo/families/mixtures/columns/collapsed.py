"""The Gibbs kernel's view of a row: each function here calls every column type's in turn.

Clusters have their parameters integrated out. A type's `collapsed.py` keeps them in a named tuple
of its own, and has these compiled functions, where `table` is its `KernelPart.table`:

    build(table, z, count)                      that many clusters, with row i in cluster z[i]
    copy(clusters, source, target)              overwrite one cluster with another
    update(clusters, k, row, sign)              add a row to cluster k, or remove it
    predictive(clusters, k, row, so_far)        multiply in the density of a row not in cluster k
    log_marginal(clusters, k, so_far)           add the log density of all the rows in cluster k
    update_base(table, priors, z, count, rng)   update its learned hyperparameters, in `table`

Only measurements depend on each other within a cluster, so only they are filled in when missing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from zoo.families.mixtures.columns.compiling import compiled, inlined, uncounted
from zoo.families.mixtures.columns.counts import collapsed as counts
from zoo.families.mixtures.columns.levels import collapsed as levels
from zoo.families.mixtures.columns.measurements import base_measure
from zoo.families.mixtures.columns.measurements import collapsed as measurements
from zoo.families.mixtures.columns.measurements.part import MeasurementPart


class ByType(NamedTuple):
    """Something for each of `COLUMN_TYPES`, such as its table or its hyperpriors."""

    measurements: Any
    levels: Any
    counts: Any


class Clusters(NamedTuple):
    """How many rows each cluster has, and what each type keeps of them."""

    sizes: np.ndarray
    measurements: Any
    levels: Any
    counts: Any


PARTS = ByType(MeasurementPart, levels.LevelPart, counts.CountPart)


@compiled
def build(tables: ByType, z: np.ndarray, count: int) -> Clusters:
    """Return that many clusters, with row i in cluster `z[i]`."""
    sizes = np.zeros(count, np.int64)
    for k in z:
        sizes[k] += 1
    return Clusters(
        sizes,
        measurements.build(tables.measurements, z, count),
        levels.build(tables.levels, z, count),
        counts.build(tables.counts, z, count),
    )


@inlined
def copy(clusters: Clusters, source: int, target: int) -> None:
    """Overwrite one cluster with another."""
    clusters.sizes[target] = clusters.sizes[source]
    measurements.copy(clusters.measurements, source, target)
    levels.copy(clusters.levels, source, target)
    counts.copy(clusters.counts, source, target)


@inlined
def update(clusters: Clusters, k: int, row: int, sign: int) -> bool:
    """Add a row (sign 1) or remove it (-1). Return False if the cluster must be built afresh."""
    clusters.sizes[k] += sign
    levels.update(clusters.levels, k, row, sign)
    counts.update(clusters.counts, k, row, sign)
    return measurements.update(clusters.measurements, k, row, sign)


@inlined
def _log_predictive_discrete(clusters: Clusters, k: int, row: int) -> float:
    # Logs are slow, so a probability is carried as exp(log_factor) * numerator / denominator.
    so_far = 0.0, 1.0, 1.0
    so_far = levels.predictive(clusters.levels, k, row, so_far)
    so_far = counts.predictive(clusters.counts, k, row, so_far)
    log_factor, numerator, denominator = so_far
    if numerator == denominator:
        return log_factor
    return log_factor + math.log(numerator / denominator)


@uncounted
def log_marginal(clusters: Clusters, k: int) -> float:
    """Return the log density of all the rows in a cluster, but for each part's `log_constant`."""
    total = measurements.log_marginal(clusters.measurements, k, 0.0)
    total = levels.log_marginal(clusters.levels, k, total)
    return counts.log_marginal(clusters.counts, k, total)


@njit(inline="always")
def update_base(
    tables: ByType, priors: ByType, z: np.ndarray, count: int, rng: np.random.Generator
) -> None:
    """Update the learned hyperparameters in `tables`, given `count` clusters that all have rows."""
    base_measure.update_base(tables.measurements, priors.measurements, z, count, rng)
    counts.update_base(tables.counts, priors.counts, z, count, rng)
    levels.update_base(tables.levels, priors.levels, z, count, rng)


# A new type that is discrete changes nothing below.


@inlined
def log_predictive(clusters: Clusters, k: int, row: int) -> float:
    """Return the log density of a row that is not in cluster k, taking filled-in cells as data."""
    total = _log_predictive_discrete(clusters, k, row)
    return measurements.log_predictive(clusters.measurements, k, row, total)


@inlined
def begin_row(tables: ByType, clusters: Clusters, row: int) -> bool:
    """Say whether a row has cells to fill in. If so, prepare the next two functions for it."""
    return measurements.begin_row(tables.measurements, clusters.measurements, row)


@inlined
def log_predictive_observed(clusters: Clusters, k: int, row: int) -> float:
    """Return `log_predictive` with the row's missing cells integrated out."""
    total = _log_predictive_discrete(clusters, k, row)
    return measurements.log_predictive_observed(clusters.measurements, k, row, total)


@compiled
def fill_in(tables: ByType, clusters: Clusters, k: int, row: int, rng: np.random.Generator) -> None:
    """Draw the missing cells of a row that is about to join cluster k."""
    measurements.fill_in(tables.measurements, clusters.measurements, k, row, rng)
