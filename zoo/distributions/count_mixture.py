"""Rows of counts from a mixture of Dirichlet-multinomials, with each row's component summed out."""

import math
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit

from zoo.distributions.compiled import core, differentiable, distribution
from zoo.distributions.counts import log_multichoose_slope
from zoo.distributions.simplex import random_simplexes
from zoo.numerics.dirichlet import log_multichoose

_PLAIN_LOG_A, _PLAIN_COUNT = 9.0, 1e4  # up to these, a difference of log gammas loses under 1e-10


@njit(cache=True)
def _row_terms(log_a: np.ndarray, rows: Any, columns: Any, counts: Any, size: Any) -> np.ndarray:
    """Return the sums by row and component. Equal cells are adjacent, and worked out once."""
    totals, terms = np.zeros((size[0], len(log_a))), np.empty(len(log_a))
    a, log_gamma = np.exp(log_a), np.full(log_a.shape, np.nan)
    for at in range(len(rows)):
        k, count = columns[at], float(counts[at])
        if at == 0 or k != columns[at - 1] or counts[at] != counts[at - 1]:
            log_factorial = math.lgamma(count + 1)
            for c in range(len(terms)):
                if count > _PLAIN_COUNT or not -600 < log_a[c, k] < _PLAIN_LOG_A:
                    terms[c] = log_multichoose(log_a[c, k], count)
                    continue
                if np.isnan(log_gamma[c, k]):
                    log_gamma[c, k] = math.lgamma(a[c, k])
                terms[c] = math.lgamma(a[c, k] + count) - log_gamma[c, k] - log_factorial
        for c in range(len(terms)):
            totals[rows[at], c] += terms[c]
    return totals


@njit(cache=True)
def _row_slopes(
    cotangent: np.ndarray, log_a: np.ndarray, rows: Any, columns: Any, counts: Any, size: Any
) -> np.ndarray:
    slopes = np.zeros(log_a.shape)
    for at in range(len(rows)):
        for c in range(len(log_a)):
            slope = log_multichoose_slope(log_a[c, columns[at]], float(counts[at]))
            slopes[c, columns[at]] += cotangent[rows[at], c] * slope
    return slopes


def _terms(counts: Any, log_a: Any) -> Any:
    columns, rows = pt.nonzero(counts.T)
    order = pt.argsort(counts[rows, columns], stable=True)
    rows, columns = rows[order], columns[order]
    cells = rows, columns, counts[rows, columns].astype("int64"), counts.shape[:1]
    return differentiable(_row_terms, _row_slopes, rank=2)(log_a, *cells)


def _logp(
    starts: np.ndarray, value: Any, sizes: Any, log_weights: Any, log_alpha: Any, log_beta: Any
) -> Any:
    feature, log_alpha = np.repeat(range(len(starts) - 1), np.diff(starts)), core(log_alpha, 2)
    totals = pt.diff(pt.cumsum(value, axis=1)[:, starts[1:] - 1], axis=1)
    totals = pt.concatenate([value[:, : starts[1]].sum(axis=1, keepdims=True), totals], axis=1)
    logs = _terms(value, log_alpha[:, feature] + core(log_beta, 2)) - _terms(totals, log_alpha)
    return pt.logsumexp(logs + core(log_weights, 1), axis=1)


def _random(
    starts: np.ndarray,
    sizes: np.ndarray,
    log_weights: np.ndarray,
    log_alpha: np.ndarray,
    log_beta: np.ndarray,
    rng: np.random.Generator,
    size: Any,
) -> np.ndarray:
    shape = tuple(size or sizes.shape[:-1])
    z = (log_weights + rng.gumbel(size=(*shape, log_weights.shape[-1]))).argmax(axis=-1)
    log_a = np.repeat(log_alpha, np.diff(starts), axis=-1) + log_beta
    log_a = np.broadcast_to(log_a, (*shape, *log_a.shape[-2:]))[(*np.indices(shape), z)]
    blocks = np.split(random_simplexes(starts, np.exp(log_a), rng), starts[1:-1], axis=-1)
    return np.concatenate([rng.multinomial(sizes[..., at], p) for at, p in enumerate(blocks)], -1)


def count_mixture(
    name: str,
    log_weights: Any,
    alpha: Any,
    beta: Any,
    observed: np.ndarray,
    starts: np.ndarray,
    dims: tuple[str, str],
) -> Any:
    """Return the observed counts. Each component has an alpha for each block of the columns."""
    return distribution(
        "DirichletMultinomialMixture",
        name,
        np.add.reduceat(observed, starts[:-1], axis=1),
        log_weights,
        pt.log(alpha),
        pt.log(beta),
        logp=partial(_logp, starts),
        random=partial(_random, starts),
        signature="(b),(c),(c,b),(c,k)->(k)",
        dtype="int64",
        observed=observed,
        dims=dims,
    )
