"""The oracle: a sum over all partitions, by a recursion over subsets of the rows.

A partition's prior depends only on its shape, the sizes of its blocks, whatever the truncation.
So the likelihood is summed for each shape, and the prior is worked out for each shape apart.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numba import njit
from scipy.special import betaln, gammaln, logsumexp, multigammaln

from zoo.blocks.dirichlet import log_add
from zoo.blocks.quadrature import exponential_grid
from zoo.contract import Evidence, Exact, Table
from zoo.data.records.records import Records
from zoo.errors import NoExactAnswer
from zoo.models.dp_mixture.priors import MAX_ROWS_IN_PAIRS, Priors

MAX_ROWS = MAX_ROWS_IN_PAIRS
_SPACING, _QUADRATURE_ERROR = 0.12, 1e-8


class _Shapes(NamedTuple):
    """Every way of writing 0, 1, ... n as a sum; those of m are `starts[m]` to `starts[m + 1]`."""

    parts: list[tuple[int, ...]]
    starts: np.ndarray
    grown: np.ndarray
    """By shape and size: the shape with one more block of that size."""


@cache
def _shapes(rows: int) -> _Shapes:
    by_total: list[list[tuple[int, ...]]] = [[()]]
    for total in range(1, rows + 1):
        sums = [(*rest, s) for s in range(1, total + 1) for rest in by_total[total - s]]
        by_total.append([shape for shape in sums if shape == tuple(sorted(shape))])
    parts = [shape for shapes in by_total for shape in shapes]
    index = {shape: at for at, shape in enumerate(parts)}
    grown = [[index.get(tuple(sorted((*p, s))), -1) for s in range(rows + 1)] for p in parts]
    return _Shapes(parts, np.cumsum([0, *map(len, by_total)]), np.array(grown))


def _log_priors(shapes: _Shapes, alpha: np.ndarray, truncation: int) -> np.ndarray:
    """Of one partition of each shape, by shape and alpha: built from the stick's end backwards."""
    totals = np.array([sum(shape) for shape in shapes.parts])[:, None]
    logs = np.where([[len(shape) <= 1] for shape in shapes.parts], np.zeros(len(alpha)), -np.inf)
    steps = []
    for size in range(1, shapes.grown.shape[1]):
        smaller = np.flatnonzero(shapes.grown[:, size] >= 0)
        ways = np.array([shapes.parts[at].count(size) + 1 for at in smaller])[:, None]
        factor = np.log(ways * alpha) + betaln(1 + size, alpha + totals[smaller])
        steps.append((smaller, shapes.grown[smaller, size], factor))
    for _ in range(truncation - 1):
        earlier = logs + np.log(alpha / (alpha + totals))
        for smaller, larger, factor in steps:
            earlier[larger] = np.logaddexp(earlier[larger], logs[smaller] + factor)
        if np.array_equal(logs, earlier):
            break
        logs = earlier
    return logs


def _log_normal(members: np.ndarray, x: np.ndarray, kappa: float, df: float) -> np.ndarray:
    """The marginal likelihood of each subset of complete standardised rows."""
    columns, n = x.shape[1], members.sum(axis=1)
    if not columns:
        return np.zeros(len(n))
    means = members @ x / np.maximum(n, 1)[:, None]
    centred = (x - means[:, None]) * members[:, :, None]
    pulled = np.sqrt(kappa * n / (kappa + n))[:, None] * means
    singular = np.linalg.svd(np.concatenate([centred, pulled[:, None]], axis=1), compute_uv=False)
    total = multigammaln((df + n) / 2, columns) - multigammaln(df / 2, columns)
    total += columns / 2 * (np.log(kappa / (kappa + n)) - n * np.log(np.pi))
    return total - (df + n) / 2 * np.log1p(singular**2).sum(axis=1)


def _nested_order(data: Records) -> np.ndarray | None:
    """An order of the numeric columns in which a row's missing values come last, if any."""
    missing = np.isnan(data.values)
    order = np.argsort(missing.sum(axis=0), kind="stable")
    return order if (np.diff(missing[:, order].astype(int), axis=1) >= 0).all() else None


def _log_likelihoods(data: Records, priors: Priors, members: np.ndarray) -> np.ndarray:
    """Of each subset of the rows as one cluster."""
    x = priors.standardised(data)[:, _nested_order(data)]
    total, seen, columns = members @ priors.log_jacobians(data), ~np.isnan(x), x.shape[1]
    # Each run of columns that is seen in the same rows is conditioned on the columns before it.
    start = 0
    for stop in range(1, columns + 1):
        if stop == columns or (seen[:, stop] != seen[:, start]).any():
            rows = seen[:, start]
            for width, sign in ((stop, 1), (start, -1)):
                df = priors.df - columns + width
                total += sign * _log_normal(members[:, rows], x[rows, :width], priors.kappa, df)
            start = stop
    for codes, levels in zip(data.codes.T, data.levels.values(), strict=True):
        counts, mass = members @ (codes[:, None] == np.unique(codes[codes >= 0])), len(levels)
        total += (gammaln(priors.feature + counts) - gammaln(priors.feature)).sum(axis=1)
        total -= gammaln(mass * priors.feature + counts.sum(axis=1)) - gammaln(
            mass * priors.feature
        )
    return total


@njit(cache=True)
def _sum_by_shape(
    blocks: np.ndarray, sizes: np.ndarray, starts: np.ndarray, grown: np.ndarray
) -> np.ndarray:
    """By subset and shape, the likelihood summed over the subset's partitions of that shape."""
    sums = np.full((len(blocks), starts[-1] - starts[-2]), -np.inf)
    sums[0, 0] = 0
    for subset in range(1, len(blocks)):
        others = subset & (subset - 1)  # the block in question holds the first row
        rest = others
        while True:
            block, first = subset ^ rest, starts[sizes[rest]]
            for shape in range(first, starts[sizes[rest] + 1]):
                at = grown[shape, sizes[block]] - starts[sizes[subset]]
                sums[subset, at] = log_add(
                    sums[subset, at], blocks[block] + sums[rest, shape - first]
                )
            if rest == 0:
                break
            rest = (rest - 1) & others
    return sums


def covers(data: Records) -> bool:
    return len(data.rows) <= MAX_ROWS and _nested_order(data) is not None


def posterior(data: Records, priors: Priors) -> Exact:
    if not covers(data):
        raise NoExactAnswer(
            f"The oracle handles up to {MAX_ROWS} rows, whose missing numbers must be nested: "
            "of two rows, one lacks all that the other does. Sample these with `zoo fit`."
        )
    rows = len(data.rows)
    members = (np.arange(2**rows)[:, None] >> np.arange(rows) & 1).astype(float)
    shapes, sizes = _shapes(rows), members.sum(axis=1).astype(int)
    blocks = _log_likelihoods(data, priors, members)
    sums = _sum_by_shape(blocks, sizes, shapes.starts, shapes.grown)

    alpha, log_weights = exponential_grid(_SPACING, rows)
    if priors.alpha is not None:
        alpha, log_weights = np.array([priors.alpha]), np.zeros(1)
    by_alpha = _log_priors(shapes, alpha, priors.truncation) + log_weights
    joint = by_alpha[shapes.starts[rows] :] + sums[-1, :, None]
    log_evidence = logsumexp(joint)
    chances = np.exp(joint - log_evidence)

    is_block, log_priors = np.zeros(len(blocks)), logsumexp(by_alpha, axis=1)
    for size in range(1, rows + 1):
        subsets, rest = np.flatnonzero(sizes == size), np.arange(*shapes.starts[rows - size :][:2])
        ways = sums[len(blocks) - 1 - subsets, : len(rest)] + log_priors[shapes.grown[rest, size]]
        is_block[subsets] = np.exp(blocks[subsets] + logsumexp(ways, axis=1) - log_evidence)
    together = np.clip((members.T * is_block) @ members, 0, 1)[np.triu_indices(rows, 1)]

    whole = shapes.parts[shapes.starts[rows] :]
    counts = np.array([len(shape) for shape in whole])
    entropies = np.array([-sum(s / rows * np.log(s / rows) for s in shape) for shape in whole])
    values = {"n_clusters": counts[:, None], "entropy": entropies[:, None]}
    mean, sd = xr.Dataset(), xr.Dataset()
    for name, value in (values | ({"alpha": alpha} if priors.alpha is None else {})).items():
        mean[name] = centre = np.sum(chances * value)
        sd[name] = np.sqrt(np.sum(chances * (value - centre) ** 2))
    if rows > 1:
        mean["together"] = xr.DataArray(together, {"pair": pair_labels(data)})
        sd["together"] = np.sqrt(mean["together"] * (1 - mean["together"]))

    by_count = pd.DataFrame({"clusters": counts, "probability": chances.sum(axis=1)})
    table = Table("n_clusters", "Number of clusters", by_count.groupby("clusters").sum())
    error = _QUADRATURE_ERROR * (priors.alpha is None)
    method = "a sum over partitions" + " and quadrature" * (priors.alpha is None)
    evidence = Evidence(float(log_evidence), error, method, "the rows in their order")
    return Exact(mean=mean, sd=sd, evidence=evidence, method=method, error=error, tables=(table,))


def pair_labels(data: Records) -> list[str]:
    return [f"{a}, {b}" for at, a in enumerate(data.rows) for b in data.rows[at + 1 :]]
