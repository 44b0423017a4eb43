"""What a fit keeps of a partition: its marginal likelihood, and a draw of the parameters.

Each is one compiled call, as passing `Clusters` to and from Python takes longer than the work.
"""

import math

import numpy as np

from zoo.families.partitions.sticks import compiled
from zoo.models.dp_mixture.clusters import Base, Rows, build, log_marginal


@compiled
def log_marginals(rows: Rows, base: Base, values: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return each cluster's marginal likelihood, in standardised units."""
    clusters = build(rows, base, values, z, z.max() + 1)
    logs = np.zeros(len(clusters.sizes))
    for k, size in enumerate(clusters.sizes):
        if size:
            logs[k] = log_marginal(clusters, k)
    return logs


@compiled
def posteriors(
    rows: Rows, base: Base, values: np.ndarray, z: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return draws of the means and precision factors, then the Dirichlets' and betas' shapes."""
    clusters, columns = build(rows, base, values, z, count), values.shape[1]
    means, factors = np.empty((count, columns)), np.zeros((count, columns, columns))
    for k, n in enumerate(clusters.measured):
        root, factor, noise = clusters.factors[k], factors[k], clusters.work
        # Bartlett's upper triangle, divided on the left by the scale matrix's factor.
        for j in range(columns):
            for i in range(j, -1, -1):
                freedom = base.df + n - (columns - 1 - j)
                value = math.sqrt(rng.chisquare(freedom)) if i == j else rng.standard_normal()
                for m in range(i + 1, j + 1):
                    value -= root[m, i] * factor[m, j]
                factor[i, j] = value / root[i, i]
        for j in range(columns):
            value = rng.standard_normal() / math.sqrt(base.kappa + n)
            for i in range(j):
                value -= factor[i, j] * noise[i]
            noise[j] = value / factor[j, j]
        for i in range(columns):
            unit = math.sqrt(base.scale[i])
            means[k, i] = base.mean[i] + unit * (clusters.means[k, i] + noise[i])
            for j in range(i, columns):
                factor[i, j] /= unit
    return means, factors, clusters.level_masses, clusters.betas
