"""How high the density stands at each component of one draw, and how low it falls between them.

The way from one normal to another is the ridgeline of Ray and Lindsay (2005), on which the two have
every peak and saddle. The density along it is the whole mixture's, since a third component may fill
the valley, and is averaged over several draws, since one draw's tiles leave ripples of their own.
"""

import math

import numpy as np

from zoo.families.mixtures.columns.compiling import compiled, inlined
from zoo.families.mixtures.groups.space import Normals

_NEIGHBOURS = 3
_STEPS_EACH_WAY = 3
"""A ridgeline is tried at so many points on either side of its middle."""
_NEGLIGIBLE = 12.0


@inlined
def _squared_distance(normals: Normals, k: int, point: np.ndarray) -> float:
    """Return the square of the Mahalanobis distance from component k."""
    total = 0.0
    for i in range(len(point)):
        deviation = point[i] - normals.means[k, i]
        inner = normals.precisions[k, i, i] * deviation
        for j in range(i):
            inner += 2 * normals.precisions[k, i, j] * (point[j] - normals.means[k, j])
        total += deviation * inner
    return total


@inlined
def _log_density(normals: Normals, draws: np.ndarray, point: np.ndarray) -> float:
    """Return the log of the sum of those draws' densities."""
    largest = -np.inf
    total = 0.0
    for draw in draws:
        for k in range(normals.starts[draw], normals.starts[draw + 1]):
            term = normals.log_heights[k] - _squared_distance(normals, k, point) / 2
            if term > largest:
                total = total * math.exp(largest - term) + 1
                largest = term
            elif term > largest - _NEGLIGIBLE:
                total += math.exp(term - largest)
    return largest + math.log(total)


@inlined
def _ridge_point(
    normals: Normals, first: int, second: int, odds: float, work: np.ndarray, point: np.ndarray
) -> None:
    """Write the mean of the two means, weighted by the first precision and `odds` times the second.

    It is found by Gaussian elimination in `work`, which needs no pivots as it is positive definite.
    """
    size = len(point)
    for i in range(size):
        point[i] = 0.0
        for j in range(size):
            pull = odds * normals.precisions[second, i, j]
            work[i, j] = normals.precisions[first, i, j] + pull
            point[i] += pull * (normals.means[second, j] - normals.means[first, j])
    for j in range(size):
        for i in range(size):
            if i != j:
                multiple = work[i, j] / work[j, j]
                point[i] -= multiple * point[j]
                for m in range(j, size):
                    work[i, m] -= multiple * work[j, m]
    for i in range(size):
        point[i] = normals.means[first, i] + point[i] / work[i, i]


@compiled
def _neighbours(closeness: np.ndarray) -> np.ndarray:
    """Say which pairs are worth a ridgeline: each one's closest, and a tree that links them all."""
    count = len(closeness)
    linked = np.zeros((count, count), np.bool_)
    in_tree = np.zeros(count, np.bool_)
    in_tree[0] = True
    nearest_in_tree = np.zeros(count, np.int64)
    for _ in range(count - 1):  # Prim's algorithm
        best = -1
        for k in range(count):
            if not in_tree[k] and (
                best < 0
                or closeness[k, nearest_in_tree[k]] > closeness[best, nearest_in_tree[best]]
            ):
                best = k
        linked[best, nearest_in_tree[best]] = True
        in_tree[best] = True
        for k in range(count):
            if closeness[k, best] > closeness[k, nearest_in_tree[k]]:
                nearest_in_tree[k] = best
    for k in range(count):
        for _ in range(min(_NEIGHBOURS, count - 2)):
            best = -1
            for m in range(count):
                if (
                    m != k
                    and not linked[k, m]
                    and (best < 0 or closeness[k, m] > closeness[k, best])
                ):
                    best = m
            linked[k, best] = True
    return linked


@compiled
def heights(normals: Normals, draws: np.ndarray) -> np.ndarray:
    """Return log densities at and between the components of `draws[0]`, averaged over `draws`.

    Returns
    -------
    (components, components)
        On the diagonal, the height at each one's mean. Below it, the lowest point on the way
        between two neighbours. All else is minus infinity.
    """
    start = normals.starts[draws[0]]
    count = normals.starts[draws[0] + 1] - start
    size = normals.means.shape[1]
    logs = np.full((count, count), -np.inf)
    distances = np.empty((count, count))
    for k in range(count):
        logs[k, k] = _log_density(normals, draws, normals.means[start + k])
        for m in range(count):
            squared = _squared_distance(normals, start + k, normals.means[start + m])
            distances[k, m] = math.sqrt(max(squared, 1e-12))

    # Roughly the height at which two components alone would meet.
    closeness = np.empty((count, count))
    for k in range(count):
        for m in range(count):
            lower = min(normals.log_heights[start + k], normals.log_heights[start + m])
            closeness[k, m] = lower - (1 / distances[k, m] + 1 / distances[m, k]) ** -2 / 2
    linked = _neighbours(closeness)

    work = np.empty((size, size))
    point = np.empty(size)
    for k in range(count):
        for m in range(k):
            if linked[k, m] or linked[m, k]:
                logs[k, m] = min(logs[k, k], logs[m, m])
                # At these odds, the point is as many sds from the one as from the other.
                middle = distances[k, m] / distances[m, k]
                for step in range(-_STEPS_EACH_WAY, _STEPS_EACH_WAY + 1):
                    odds = middle * math.exp(0.8 * step)
                    _ridge_point(normals, start + k, start + m, odds, work, point)
                    logs[k, m] = min(logs[k, m], _log_density(normals, draws, point))
    return logs
