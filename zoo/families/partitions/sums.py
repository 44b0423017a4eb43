"""For oracles: sums over all the partitions of a few rows, by a recursion over their subsets.

A partition's prior depends only on its shape, the sizes of its blocks, whatever the truncation.
So the likelihood is summed for each shape, and the prior is worked out for each shape apart.
A subset is numbered by its bits: it holds row i if bit i is set.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import betaln, gammaln


class Shapes(NamedTuple):
    """The shapes of the partitions of 0, 1, ... n rows, and the subsets of n rows.

    Attributes
    ----------
    parts
        Each shape: its blocks' sizes, in rising order.
    starts : (n + 2,) int
        The shapes of m rows are those from `starts[m]` to `starts[m + 1]`.
    grown : (shapes, n + 1) int
        The shape that has one more block of each size, or -1 if that would pass n rows.
    members : (subsets, n)
        1 if the subset holds the row.
    sizes : (subsets,) int
        How many rows each subset holds.
    """

    parts: list[tuple[int, ...]]
    starts: np.ndarray
    grown: np.ndarray
    members: np.ndarray
    sizes: np.ndarray

    @property
    def whole(self) -> slice:
        """The shapes of partitions of all the rows."""
        return slice(self.starts[-2], None)


@cache
def shapes_of(rows: int) -> Shapes:
    """Return the shapes and the subsets of that many rows."""
    by_total: list[list[tuple[int, ...]]] = [[()]]
    for total in range(1, rows + 1):
        sums = [(*rest, size) for size in range(1, total + 1) for rest in by_total[total - size]]
        by_total.append([shape for shape in sums if shape == tuple(sorted(shape))])
    parts = [shape for shapes in by_total for shape in shapes]
    numbers = {shape: number for number, shape in enumerate(parts)}
    grown = [
        [numbers.get(tuple(sorted((*shape, size))), -1) for size in range(rows + 1)]
        for shape in parts
    ]
    members = np.arange(2**rows)[:, None] >> np.arange(rows) & 1
    starts = np.cumsum([0, *map(len, by_total)])
    return Shapes(parts, starts, np.array(grown), members.astype(float), members.sum(axis=1))


def log_priors(shapes: Shapes, alpha: np.ndarray, components: int, *, finite: bool) -> np.ndarray:
    """Return the log prior of any one partition of each whole shape.

    Parameters
    ----------
    alpha : (values,)
        Values of the concentration.
    components
        The most blocks that there can be.
    finite
        Whether the weights are a symmetric Dirichlet, and not a truncated Dirichlet process.

    Returns
    -------
    (whole shapes, values)
    """
    if finite:
        return np.array(
            [_log_finite_prior(shape, alpha, components) for shape in shapes.parts[shapes.whole]]
        )
    return _log_truncated_priors(shapes, alpha, components)[shapes.whole]


def _log_finite_prior(shape: tuple[int, ...], alpha: np.ndarray, components: int) -> np.ndarray:
    def log_rising(base: np.ndarray, steps: int) -> np.ndarray:
        return gammaln(steps) - betaln(base, steps)

    labellings = math.perm(components, len(shape))
    return (
        sum(log_rising(alpha, size) for size in shape)
        - log_rising(components * alpha, sum(shape))
        + (math.log(labellings) if labellings else -np.inf)
    )


def _log_truncated_priors(shapes: Shapes, alpha: np.ndarray, components: int) -> np.ndarray:
    """Build the stick from its end backwards: each earlier position holds one block, or none."""
    totals = np.array([sum(shape) for shape in shapes.parts])[:, None]
    additions = []
    for size in range(1, shapes.grown.shape[1]):
        smaller = np.flatnonzero(shapes.grown[:, size] >= 0)
        # Any of the blocks of this size could be the one at the new position.
        ways = np.array([shapes.parts[shape].count(size) + 1 for shape in smaller])[:, None]
        log_factor = np.log(ways * alpha) + betaln(1 + size, alpha + totals[smaller])
        additions.append((smaller, shapes.grown[smaller, size], log_factor))

    # The last position takes all the rows that reach it.
    logs = np.where([[len(shape) <= 1] for shape in shapes.parts], np.zeros(len(alpha)), -np.inf)
    for _ in range(components - 1):
        longer = logs + np.log(alpha / (alpha + totals))
        for smaller, larger, log_factor in additions:
            longer[larger] = np.logaddexp(longer[larger], logs[smaller] + log_factor)
        if np.array_equal(logs, longer):
            break
        logs = longer
    return logs


@njit(cache=True)
def _sum_by_shape(
    blocks: np.ndarray, sizes: np.ndarray, starts: np.ndarray, grown: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each subset's best log likelihood and, relative to that, its sum for each shape.

    A partition of a subset is the block that holds its first row, and a partition of the `rest`.
    `(rest - 1) & others` steps through all the subsets of the other rows.
    """
    best = np.zeros(len(blocks))
    sums = np.zeros((len(blocks), starts[-1] - starts[-2]))
    sums[0, 0] = 1
    for subset in range(1, len(blocks)):
        others = subset & (subset - 1)
        top = blocks[subset]
        rest = others
        while rest:
            top = max(top, blocks[subset ^ rest] + best[rest])
            rest = (rest - 1) & others
        best[subset] = top

        subset_start = starts[sizes[subset]]
        rest = others
        while True:
            block = subset ^ rest
            rest_start = starts[sizes[rest]]
            factor = math.exp(blocks[block] + best[rest] - top)
            for shape in range(rest_start, starts[sizes[rest] + 1]):
                larger = grown[shape, sizes[block]]
                sums[subset, larger - subset_start] += factor * sums[rest, shape - rest_start]
            if rest == 0:
                break
            rest = (rest - 1) & others
    return best, sums


@njit(cache=True)
def _pairs(
    blocks: np.ndarray,
    best: np.ndarray,
    sums: np.ndarray,
    priors: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    grown: np.ndarray,
) -> np.ndarray:
    """Return, for each pair of rows, the sum over the partitions that have them in one block."""
    rows = sizes[-1]
    everyone = len(blocks) - 1
    together = np.zeros(rows * (rows - 1) // 2)
    for block in range(1, len(blocks)):
        rest = everyone ^ block
        rest_start = starts[sizes[rest]]
        total = 0.0
        for shape in range(rest_start, starts[sizes[rest] + 1]):
            whole = grown[shape, sizes[block]]
            total += sums[rest, shape - rest_start] * priors[whole - starts[rows]]
        total *= math.exp(blocks[block] + best[rest] - best[everyone])
        pair = 0
        for first in range(rows):
            for second in range(first + 1, rows):
                together[pair] += total * (block >> first & block >> second & 1)
                pair += 1
    return together


def posterior(
    shapes: Shapes, blocks: np.ndarray, log_prior: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Sum over all the partitions.

    Parameters
    ----------
    blocks : (subsets,)
        Each subset's log likelihood as one block.
    log_prior : (whole shapes,)
        The log prior of one partition of each shape.

    Returns
    -------
    log_evidence : float
        It is -inf if all that the prior allows is 1e300 times less likely than something that it
        forbids.
    probabilities : (whole shapes,)
        The posterior probability of each shape.
    together : (pairs,)
        The posterior probability that each pair of rows shares a block.
    """
    layout = shapes.sizes, shapes.starts, shapes.grown
    priors = np.exp(log_prior - log_prior.max())
    best, sums = _sum_by_shape(blocks, *layout)
    joint = sums[-1] * priors
    together = _pairs(blocks, best, sums, priors, *layout)
    total = joint.sum()
    if not total > 1e-300:
        return -np.inf, np.zeros_like(joint), np.zeros_like(together)
    return math.log(total) + best[-1] + log_prior.max(), joint / total, together / total
