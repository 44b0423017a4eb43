"""Distributions of tables of counts, accurate for any concentration and quick on sparse tables.

`log_a` is the log of a Dirichlet's parameters. `starts` divides the columns of a table into the
blocks of its features: it holds where each begins, and where the last one ends.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit

from zoo.data.counts import Counts
from zoo.distributions.compiled import core, differentiable, distribution
from zoo.distributions.simplex import random_simplexes
from zoo.numerics.dirichlet import log_multichoose

_REMEMBERED_COUNTS = 16  # a category's term is worked out once for each count below this


def dirichlet_multinomial(
    name: str, log_a: Any, observed: np.ndarray, starts: np.ndarray, dims: tuple[str, str]
) -> Any:
    """Declare observed counts in which each block of each row has proportions of its own.

    Parameters
    ----------
    name, dims
        The variable's name, and those of its two dimensions.
    log_a : (categories,) or (rows, categories) tensor
    observed : (rows, categories) array
    starts : (features + 1,) array
    """
    return distribution(
        "DirichletMultinomial",
        name,
        np.add.reduceat(observed, starts[:-1], axis=1),
        log_a,
        logp=partial(_logp, starts),
        random=partial(_random, starts),
        signature="(b),(k)->(k)",
        dtype="int64",
        observed=observed,
        dims=dims,
    )


def multinomial(name: str, theta: Any, observed: np.ndarray, dims: tuple[str, str]) -> Any:
    """Declare observed counts whose rows share theta; their density is one matrix product.

    Parameters
    ----------
    name, dims
        The variable's name, and those of its two dimensions.
    theta : (categories,) tensor
    observed : (rows, categories) array
    """
    return distribution(
        "Multinomial",
        name,
        observed.sum(axis=1),
        pt.log(theta),
        logp=_multinomial_logp,
        random=_multinomial_random,
        signature="(),(k)->(k)",
        dtype="int64",
        observed=observed,
        dims=dims,
    )


def by_category(alpha: Any, data: Counts) -> Any:
    """Return each feature's alpha repeated for each of its categories, along a last axis.

    If the data have several features, the last axis of `alpha` is theirs.
    """
    features = len(data.blocks)
    by_feature = (alpha if data.features else alpha[..., None]) * pt.ones(features)
    return by_feature[..., np.repeat(range(features), np.diff(data.starts))]


def log_probability(counts: Any, log_a: Any, starts: np.ndarray | None = None) -> Any:
    """Return each row's Dirichlet-multinomial log probability, multinomial coefficient included.

    Parameters
    ----------
    counts : (rows, categories) array or tensor
    log_a : (categories,) or (rows, categories) tensor
    starts : (features + 1,) array, optional
        If it is given, each block of columns is a Dirichlet-multinomial of its own.

    Returns
    -------
    (rows,) tensor
    """
    counts = pt.as_tensor(counts)
    log_a = pt.atleast_2d(log_a)
    if starts is None or len(starts) == 2:
        sizes = counts.sum(1, keepdims=True)
        log_totals = pt.logsumexp(log_a, 1, keepdims=True)
    else:
        # The blocks are padded to the width of the widest, and the padding is masked.
        offsets = np.arange(np.diff(starts).max())
        members = np.minimum(starts[:-1, None] + offsets, starts[1:, None] - 1)
        is_real = offsets < np.diff(starts)[:, None]
        sizes = (counts[:, members] * is_real).sum(axis=2)
        log_totals = pt.logsumexp(log_a[:, members] + np.where(is_real, 0, -1e300), axis=2)
    return _summed_terms(counts, log_a) - _summed_terms(sizes, log_totals)


@njit(cache=True)
def log_multichoose_derivative(log_x: float, n: float) -> float:
    """Return the derivative of `log_multichoose` in log x: x (digamma(x + n) - digamma(x)).

    The first terms are by recurrence, and the rest by Stirling's series.
    """
    x = math.exp(min(max(log_x, -700.0), 700.0))
    steps = min(n, 12.0)
    total = 0.0
    for step in range(int(steps)):
        total += x / (x + step)
    if n == steps:
        return total
    u = 1 / (x + steps)
    v = 1 / (x + n)
    series = (u - v) / 2 + (u**2 - v**2) / 12 - (u**4 - v**4) / 120
    return total + x * (math.log1p((n - steps) * u) + series + (u**6 - v**6) / 252)


def _summed_terms(counts: Any, log_a: Any) -> Any:
    """Return each row's sum of `log_multichoose(log_a, counts)`, visiting only non-zero cells."""
    rows, columns = pt.nonzero(counts)
    values = counts[rows, columns].astype("int64")
    operation = differentiable(_row_terms, _row_terms_gradient)
    return operation(log_a, rows, columns, values, counts.shape[:1])


@njit(cache=True)
def _row_terms(log_a: np.ndarray, rows: Any, columns: Any, counts: Any, shape: Any) -> np.ndarray:
    totals = np.zeros(shape[0])
    remembered = np.full((log_a.shape[1], _REMEMBERED_COUNTS), np.nan)
    for cell in range(len(rows)):
        row = rows[cell]
        k = columns[cell]
        count = counts[cell]
        if len(log_a) > 1 or count >= _REMEMBERED_COUNTS:
            totals[row] += log_multichoose(log_a[min(row, len(log_a) - 1), k], float(count))
            continue
        if np.isnan(remembered[k, count]):
            remembered[k, count] = log_multichoose(log_a[0, k], float(count))
        totals[row] += remembered[k, count]
    return totals


@njit(cache=True)
def _row_terms_gradient(
    cotangent: np.ndarray, log_a: np.ndarray, rows: Any, columns: Any, counts: Any, shape: Any
) -> np.ndarray:
    gradient = np.zeros(log_a.shape)
    for cell in range(len(rows)):
        row = min(rows[cell], len(log_a) - 1)
        k = columns[cell]
        derivative = log_multichoose_derivative(log_a[row, k], float(counts[cell]))
        gradient[row, k] += cotangent[rows[cell]] * derivative
    return gradient


def _logp(starts: np.ndarray, value: Any, sizes: Any, log_a: Any) -> Any:
    return log_probability(value, log_a, starts)


def _random(
    starts: np.ndarray, sizes: np.ndarray, log_a: np.ndarray, rng: np.random.Generator, size: Any
) -> np.ndarray:
    theta = random_simplexes(starts, np.exp(log_a), rng, size or sizes.shape[:-1])
    blocks = np.split(theta, starts[1:-1], axis=-1)
    counts = [rng.multinomial(sizes[..., feature], block) for feature, block in enumerate(blocks)]
    return np.concatenate(counts, axis=-1)


def _multinomial_logp(value: Any, sizes: Any, log_theta: Any) -> Any:
    log_orders = pt.gammaln(sizes + 1.0) - pt.gammaln(value + 1.0).sum(axis=-1)
    return log_orders + pt.dot(core(log_theta, 1), value.T.astype("float64"))


def _multinomial_random(sizes: np.ndarray, log_theta: Any, rng: Any, size: Any) -> np.ndarray:
    return rng.multinomial(sizes, np.exp(core(log_theta, 1)), size)
