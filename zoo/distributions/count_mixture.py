"""Rows of counts from a mixture of Dirichlet-multinomials, with each row's component summed out."""

import math
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit

from zoo.distributions.compiled import core, differentiable, distribution
from zoo.distributions.counts import log_multichoose_derivative
from zoo.distributions.simplex import random_simplexes
from zoo.numerics.dirichlet import log_multichoose

# Up to these, a difference of log gammas loses less than 1e-10.
_PLAIN_LOG_A = 9.0
_PLAIN_COUNT = 1e4


@njit(cache=True)
def _row_terms(log_a: np.ndarray, rows: Any, columns: Any, counts: Any, size: Any) -> np.ndarray:
    """Return `_summed_terms`, given the non-zero cells and, in `size[0]`, the number of rows.

    Cells with the same column and count are adjacent, and are worked out once.
    """
    components = len(log_a)
    totals = np.zeros((size[0], components))
    terms = np.empty(components)
    a = np.exp(log_a)
    log_gamma = np.full(log_a.shape, np.nan)  # each is worked out when it is first needed
    for cell in range(len(rows)):
        k = columns[cell]
        count = float(counts[cell])
        if cell == 0 or k != columns[cell - 1] or counts[cell] != counts[cell - 1]:
            log_factorial = math.lgamma(count + 1)
            for c in range(components):
                if count > _PLAIN_COUNT or not -600 < log_a[c, k] < _PLAIN_LOG_A:
                    terms[c] = log_multichoose(log_a[c, k], count)
                    continue
                if np.isnan(log_gamma[c, k]):
                    log_gamma[c, k] = math.lgamma(a[c, k])
                terms[c] = math.lgamma(a[c, k] + count) - log_gamma[c, k] - log_factorial
        for c in range(components):
            totals[rows[cell], c] += terms[c]
    return totals


@njit(cache=True)
def _row_gradient(
    cotangent: np.ndarray, log_a: np.ndarray, rows: Any, columns: Any, counts: Any, size: Any
) -> np.ndarray:
    gradient = np.zeros(log_a.shape)
    for cell in range(len(rows)):
        for c in range(len(log_a)):
            derivative = log_multichoose_derivative(log_a[c, columns[cell]], float(counts[cell]))
            gradient[c, columns[cell]] += cotangent[rows[cell], c] * derivative
    return gradient


def _summed_terms(counts: Any, log_a: Any) -> Any:
    """Return the sum over columns of log_multichoose(a, count), by row and component.

    `counts` is (rows, columns), and `log_a` is (components, columns).
    """
    columns, rows = pt.nonzero(counts.T)
    order = pt.argsort(counts[rows, columns], stable=True)
    rows = rows[order]
    columns = columns[order]
    terms = differentiable(_row_terms, _row_gradient, rank=2)
    return terms(log_a, rows, columns, counts[rows, columns].astype("int64"), counts.shape[:1])


def _logp(
    starts: np.ndarray, value: Any, sizes: Any, log_weights: Any, log_alpha: Any, log_beta: Any
) -> Any:
    log_alpha = core(log_alpha, 2)
    block_of_column = np.repeat(range(len(starts) - 1), np.diff(starts))
    log_a = log_alpha[:, block_of_column] + core(log_beta, 2)
    first_total = value[:, : starts[1]].sum(axis=1, keepdims=True)
    later_totals = pt.diff(pt.cumsum(value, axis=1)[:, starts[1:] - 1], axis=1)
    totals = pt.concatenate([first_total, later_totals], axis=1)
    by_component = _summed_terms(value, log_a) - _summed_terms(totals, log_alpha)
    return pt.logsumexp(by_component + core(log_weights, 1), axis=1)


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
    thetas = np.split(random_simplexes(starts, np.exp(log_a), rng), starts[1:-1], axis=-1)
    counts = [rng.multinomial(sizes[..., block], theta) for block, theta in enumerate(thetas)]
    return np.concatenate(counts, axis=-1)


def count_mixture(
    name: str,
    log_weights: Any,
    alpha: Any,
    beta: Any,
    *,
    starts: np.ndarray,
    observed: np.ndarray,
    dims: tuple[str, str],
) -> Any:
    """Add observed counts to the open model, and return the variable.

    A row picks one component. Each block of its columns is then Dirichlet-multinomial, with the
    total that was observed there.

    Parameters
    ----------
    log_weights : (components,)
        The logs of the mixture's weights.
    alpha : (components, blocks), or (components,) if there is one block
        The concentrations.
    beta : (components, columns)
        The mean proportions, which sum to 1 in each block.
    starts : (blocks + 1,) int
        Where each block's columns begin, and where the last one's end.
    observed : (rows, columns) int
        The counts.
    dims
        The names of the rows' and the columns' dimensions.
    """
    return distribution(
        "DirichletMultinomialMixture",
        name,
        np.add.reduceat(observed, starts[:-1], axis=1),
        log_weights,
        pt.log(alpha if alpha.ndim == 2 else alpha[:, None]),
        pt.log(beta),
        logp=partial(_logp, starts),
        random=partial(_random, starts),
        signature="(b),(c),(c,b),(c,k)->(k)",
        dtype="int64",
        observed=observed,
        dims=dims,
    )
