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
    """Every way of writing 0, 1, ... n as a sum; those of m are `starts[m]` to `starts[m + 1]`."""

    parts: list[tuple[int, ...]]
    starts: np.ndarray
    grown: np.ndarray
    """By shape and size: the shape with one more block of that size."""
    members: np.ndarray
    """By subset and row: 1 if it holds the row."""
    sizes: np.ndarray

    @property
    def whole(self) -> slice:
        """The shapes of partitions of all the rows."""
        return slice(self.starts[-2], None)


@cache
def shapes_of(rows: int) -> Shapes:
    by_total: list[list[tuple[int, ...]]] = [[()]]
    for total in range(1, rows + 1):
        sums = [(*rest, s) for s in range(1, total + 1) for rest in by_total[total - s]]
        by_total.append([shape for shape in sums if shape == tuple(sorted(shape))])
    parts = [shape for shapes in by_total for shape in shapes]
    index = {shape: at for at, shape in enumerate(parts)}
    grown = [[index.get(tuple(sorted((*p, s))), -1) for s in range(rows + 1)] for p in parts]
    members = np.arange(2**rows)[:, None] >> np.arange(rows) & 1
    starts = np.cumsum([0, *map(len, by_total)])
    return Shapes(parts, starts, np.array(grown), members.astype(float), members.sum(axis=1))


def log_priors(shapes: Shapes, alpha: np.ndarray, components: int, finite: bool) -> np.ndarray:
    """Return the prior of one partition of each whole shape, by shape and alpha."""
    if finite:

        def rising(base: np.ndarray, steps: int) -> np.ndarray:
            return gammaln(steps) - betaln(base, steps)

        return np.array(
            [
                sum(rising(alpha, size) for size in shape)
                - rising(components * alpha, sum(shape))
                + (math.log(ways) if (ways := math.perm(components, len(shape))) else -np.inf)
                for shape in shapes.parts[shapes.whole]
            ]
        )
    # It is built from the stick's end backwards.
    totals = np.array([sum(shape) for shape in shapes.parts])[:, None]
    logs = np.where([[len(shape) <= 1] for shape in shapes.parts], np.zeros(len(alpha)), -np.inf)
    steps = []
    for size in range(1, shapes.grown.shape[1]):
        smaller = np.flatnonzero(shapes.grown[:, size] >= 0)
        alike = np.array([shapes.parts[at].count(size) + 1 for at in smaller])[:, None]
        factor = np.log(alike * alpha) + betaln(1 + size, alpha + totals[smaller])
        steps.append((smaller, shapes.grown[smaller, size], factor))
    for _ in range(components - 1):
        earlier = logs + np.log(alpha / (alpha + totals))
        for smaller, larger, factor in steps:
            earlier[larger] = np.logaddexp(earlier[larger], logs[smaller] + factor)
        if np.array_equal(logs, earlier):
            break
        logs = earlier
    return logs[shapes.whole]


@njit(cache=True)
def _sum_by_shape(
    blocks: np.ndarray, sizes: np.ndarray, starts: np.ndarray, grown: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each subset's best log likelihood and, relative to that, its sum for each shape."""
    best, sums = np.zeros(len(blocks)), np.zeros((len(blocks), starts[-1] - starts[-2]))
    sums[0, 0] = 1
    for subset in range(1, len(blocks)):
        others = subset & (subset - 1)  # the block in question holds the first row
        top, rest, own = blocks[subset], others, starts[sizes[subset]]
        while rest:
            top, rest = max(top, blocks[subset ^ rest] + best[rest]), (rest - 1) & others
        best[subset], rest = top, others
        while True:
            block, first = subset ^ rest, starts[sizes[rest]]
            factor = math.exp(blocks[block] + best[rest] - top)
            for shape in range(first, starts[sizes[rest] + 1]):
                sums[subset, grown[shape, sizes[block]] - own] += factor * sums[rest, shape - first]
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
    rows, everyone = sizes[-1], len(blocks) - 1
    together = np.zeros(rows * (rows - 1) // 2)
    for block in range(1, len(blocks)):
        rest, total, pair = everyone ^ block, 0.0, 0
        first = starts[sizes[rest]]
        for shape in range(first, starts[sizes[rest] + 1]):
            total += sums[rest, shape - first] * priors[grown[shape, sizes[block]] - starts[rows]]
        total *= math.exp(blocks[block] + best[rest] - best[everyone])
        for a in range(rows):
            for b in range(a + 1, rows):
                together[pair] += total * (block >> a & block >> b & 1)
                pair += 1
    return together


def posterior(
    shapes: Shapes, blocks: np.ndarray, log_prior: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the log evidence, each whole shape's probability, and each pair's of sharing a block.

    `blocks` is each subset's log likelihood as one block, and `log_prior` that of one partition of
    each shape. The evidence is -inf if all that the prior allows is 1e300 times less likely than
    something that it forbids.
    """
    layout, priors = (
        (shapes.sizes, shapes.starts, shapes.grown),
        np.exp(log_prior - log_prior.max()),
    )
    best, sums = _sum_by_shape(blocks, *layout)
    joint, together = sums[-1] * priors, _pairs(blocks, best, sums, priors, *layout)
    if not (total := joint.sum()) > 1e-300:
        return -np.inf, np.zeros_like(joint), np.zeros_like(together)
    return math.log(total) + best[-1] + log_prior.max(), joint / total, together / total
