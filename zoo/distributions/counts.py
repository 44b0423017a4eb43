"""Distributions of tables of counts, accurate for any concentration and quick on sparse tables."""

import math
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit

from zoo.distributions.compiled import core, differentiable, distribution
from zoo.distributions.simplex import random_simplexes
from zoo.numerics.dirichlet import log_multichoose

_REMEMBERED = 16  # a category's term is worked out once for each count below this


@njit(cache=True)
def _row_terms(log_a: np.ndarray, rows: Any, columns: Any, counts: Any, size: Any) -> np.ndarray:
    totals, known = np.zeros(size[0]), np.full((log_a.shape[1], _REMEMBERED), np.nan)
    for at in range(len(rows)):
        row, k, count = rows[at], columns[at], counts[at]
        if len(log_a) > 1 or count >= _REMEMBERED:
            totals[row] += log_multichoose(log_a[min(row, len(log_a) - 1), k], float(count))
            continue
        if np.isnan(known[k, count]):
            known[k, count] = log_multichoose(log_a[0, k], float(count))
        totals[row] += known[k, count]
    return totals


@njit(cache=True)
def log_multichoose_slope(log_x: float, n: float) -> float:
    """Return x (digamma(x + n) - digamma(x)), by recurrence and then Stirling's series."""
    x, total, steps = math.exp(min(max(log_x, -700.0), 700.0)), 0.0, min(n, 12.0)
    for step in range(int(steps)):
        total += x / (x + step)
    low, high = 1 / (x + steps), 1 / (x + n)
    if n == steps:
        return total
    series = (low - high) / 2 + (low**2 - high**2) / 12 - (low**4 - high**4) / 120
    return total + x * (math.log1p((n - steps) * low) + series + (low**6 - high**6) / 252)


@njit(cache=True)
def _row_slopes(
    cotangent: np.ndarray, log_a: np.ndarray, rows: Any, columns: Any, counts: Any, size: Any
) -> np.ndarray:
    slopes = np.zeros(log_a.shape)
    for at in range(len(rows)):
        row, k = min(rows[at], len(log_a) - 1), columns[at]
        slopes[row, k] += cotangent[rows[at]] * log_multichoose_slope(
            log_a[row, k], float(counts[at])
        )
    return slopes


def _terms(counts: Any, log_a: Any) -> Any:
    rows, columns = pt.nonzero(counts)
    cells = rows, columns, counts[rows, columns].astype("int64"), counts.shape[:1]
    return differentiable(_row_terms, _row_slopes)(log_a, *cells)


def log_probability(counts: Any, log_a: Any, starts: np.ndarray | None = None) -> Any:
    """Return each row's log probability, multinomial coefficient included.

    `log_a` holds the log concentrations, for every row or for all. With `starts`, each block of
    columns is a Dirichlet-multinomial of its own.
    """
    counts, log_a = pt.as_tensor(counts), pt.atleast_2d(log_a)
    if starts is None or len(starts) == 2:
        sizes, totals = counts.sum(1, keepdims=True), pt.logsumexp(log_a, 1, keepdims=True)
    else:
        steps = np.arange(np.diff(starts).max())
        members = np.minimum(starts[:-1, None] + steps, starts[1:, None] - 1)
        is_real = steps < np.diff(starts)[:, None]
        sizes = (counts[:, members] * is_real).sum(axis=2)
        totals = pt.logsumexp(log_a[:, members] + np.where(is_real, 0, -1e300), axis=2)
    return _terms(counts, log_a) - _terms(sizes, totals)


def _logp(starts: np.ndarray, value: Any, sizes: Any, log_a: Any) -> Any:
    return log_probability(value, log_a, starts)


def _random(
    starts: np.ndarray, sizes: np.ndarray, log_a: np.ndarray, rng: np.random.Generator, size: Any
) -> np.ndarray:
    theta = random_simplexes(starts, np.exp(log_a), rng, size or sizes.shape[:-1])
    blocks = np.split(theta, starts[1:-1], axis=-1)
    return np.concatenate([rng.multinomial(sizes[..., at], p) for at, p in enumerate(blocks)], -1)


def dirichlet_multinomial(
    name: str, log_a: Any, observed: np.ndarray, starts: np.ndarray, dims: tuple[str, str]
) -> Any:
    """Return the observed counts, each block of each row with proportions of its own."""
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


def _multinomial_logp(value: Any, sizes: Any, log_theta: Any) -> Any:
    coefficients = pt.gammaln(sizes + 1.0) - pt.gammaln(value + 1.0).sum(axis=-1)
    return coefficients + pt.dot(core(log_theta, 1), value.T.astype("float64"))


def _multinomial_random(sizes: np.ndarray, log_theta: Any, rng: Any, size: Any) -> np.ndarray:
    return rng.multinomial(sizes, np.exp(core(log_theta, 1)), size)


def multinomial(name: str, theta: Any, observed: np.ndarray, dims: tuple[str, str]) -> Any:
    """Return the observed counts of rows that share theta; their density is one matrix product."""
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
