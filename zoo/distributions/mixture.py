"""The rows of a table under a mixture, with each row's component and missing cells summed out.

In a component the measurements are jointly normal, each count is negative binomial, and each other
cell is categorical.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numba import njit

from zoo.distributions.compiled import core, differentiable, distribution
from zoo.distributions.normal_wishart import cholesky, lower_inverse

_compiled = njit(cache=True, error_model="numpy")
_NEGLIGIBLE = 40.0  # exp(-40) is lost in rounding
_RANKS = (1, 2, 3, 2, 2, 1)


class Layout(NamedTuple):
    """Which columns are of each kind, and the values that each categorical one takes, in order."""

    normal: np.ndarray
    counted: np.ndarray
    levelled: np.ndarray
    supports: list[np.ndarray]


@_compiled
def _whiteners(covariances: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for the seen columns, each component's inverse factor and greatest log density."""
    parts = np.empty((len(covariances), len(seen), len(seen)))
    for k in range(len(parts)):
        for i in range(len(seen)):
            for j in range(len(seen)):
                parts[k, i, j] = covariances[k, seen[i], seen[j]]
    whiteners, peaks = lower_inverse(cholesky(parts)), np.zeros(len(parts))
    for k in range(len(parts)):
        for i in range(len(seen)):
            peaks[k] += math.log(whiteners[k, i, i] / math.sqrt(math.tau))
    return whiteners, peaks


@_compiled
def _rows(
    parameters: Any, x: np.ndarray, counts: np.ndarray, levels: np.ndarray, cotangent: np.ndarray
) -> tuple[np.ndarray, Any]:
    """Return each row's log density and, unless `cotangent` is empty, the parameters' slopes."""
    log_weights, means, covariances, log_levels, q, dispersion = parameters
    count, columns = means.shape
    slopes = (
        np.zeros(count),
        np.zeros(means.shape),
        np.zeros(covariances.shape),
        np.zeros(log_levels.shape),
        np.zeros(q.shape),
        np.zeros(dispersion.shape),
    )
    log_q, log_rest = np.log(q), np.log1p(-q)
    found, logs, white = np.empty(len(x)), np.empty(count), np.empty((count, columns))
    whole = _whiteners(covariances, np.arange(columns))
    seen, pull = np.empty(columns, np.int64), np.empty(columns)
    for row in range(len(x)):
        size, ways, top = 0, 0.0, -np.inf
        for j in range(columns):
            seen[size] = j
            size += not np.isnan(x[row, j])
        whiteners, peaks = whole if size == columns else _whiteners(covariances, seen[:size])
        for j, r in enumerate(dispersion):
            if counts[row, j] > 0:
                ways += math.lgamma(counts[row, j] + r) - math.lgamma(r)
                ways -= math.lgamma(counts[row, j] + 1)
        for k in range(count):
            total = log_weights[k] + peaks[k]
            logs[k] = -np.inf
            if total < top - _NEGLIGIBLE:
                continue
            for i in range(size):
                value = 0.0
                for j in range(i + 1):
                    value += whiteners[k, i, j] * (x[row, seen[j]] - means[k, seen[j]])
                white[k, i] = value
                total -= value * value / 2
            for j in range(levels.shape[1]):
                if levels[row, j] >= 0:
                    total += log_levels[k, levels[row, j]]
            if len(dispersion):
                total += ways
                for j in range(len(dispersion)):
                    if counts[row, j] >= 0:
                        total += counts[row, j] * log_q[k, j] + dispersion[j] * log_rest[k, j]
            logs[k], top = total, max(top, total)
        total = 0.0
        for k in range(count):
            logs[k] = 0.0 if logs[k] < top - _NEGLIGIBLE else math.exp(logs[k] - top)
            total += logs[k]
        found[row] = top + math.log(total) if top > -np.inf else top

        for k in range(count if len(cotangent) else 0):
            share = cotangent[row] * logs[k] / total
            if share == 0:
                continue
            slopes[0][k] += share
            for j in range(size):
                pull[j] = 0
                for i in range(j, size):
                    pull[j] += whiteners[k, i, j] * white[k, i]
                slopes[1][k, seen[j]] += share * pull[j]
            for i in range(size):
                for j in range(size):
                    value = pull[i] * pull[j]
                    for m in range(max(i, j), size):
                        value -= whiteners[k, m, i] * whiteners[k, m, j]
                    slopes[2][k, seen[i], seen[j]] += share * value / 2
            for j in range(levels.shape[1]):
                if levels[row, j] >= 0:
                    slopes[3][k, levels[row, j]] += share
            for j, r in enumerate(dispersion):
                if counts[row, j] >= 0:
                    slopes[4][k, j] += share * (counts[row, j] / q[k, j] - r / (1 - q[k, j]))
                    slopes[5][j] += share * (log_rest[k, j] + _digamma(counts[row, j] + r))
                    slopes[5][j] -= share * _digamma(r)
    return found, slopes


@_compiled
def _digamma(x: float) -> float:
    """SciPy's cannot be called from a cached Numba function."""
    total = 0.0
    while x < 12:
        total, x = total - 1 / x, x + 1
    square = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - square * (1 / 12 - square * (1 / 120 - square / 252))


@_compiled
def _tidy(array: np.ndarray) -> np.ndarray:
    """Return a plain copy, so that `_rows` is compiled for one layout only."""
    return array.copy()


@_compiled
def _density(w: Any, mu: Any, cov: Any, p: Any, q: Any, r: Any, x: Any, n: Any, z: Any) -> Any:
    parameters = _tidy(w), _tidy(mu), _tidy(cov), _tidy(p), _tidy(q), _tidy(r)
    return _rows(parameters, _tidy(x), _tidy(n), _tidy(z), np.empty(0))[0]


@_compiled
def _gradient(
    g: Any, w: Any, mu: Any, cov: Any, p: Any, q: Any, r: Any, x: Any, n: Any, z: Any
) -> Any:
    parameters = _tidy(w), _tidy(mu), _tidy(cov), _tidy(p), _tidy(q), _tidy(r)
    return _rows(parameters, _tidy(x), _tidy(n), _tidy(z), _tidy(g))[1]


_DENSITY = differentiable(_density, _gradient, inputs=6)


def _logp(layout: Layout, value: Any, offsets: Any, *parameters: Any) -> Any:
    cells, levels = value[:, layout.levelled], pt.zeros((value.shape[0], 0), "int64")
    if layout.supports:
        padded = np.full((len(layout.supports), max(map(len, layout.supports))), np.inf)
        for column, support in enumerate(layout.supports):
            padded[column, : len(support)] = support
        starts = np.cumsum([0, *map(len, layout.supports)])[:-1]
        levels = pt.where(pt.isnan(cells), -1, starts + (cells[..., None] > padded).sum(axis=-1))
    x = value[:, layout.normal] + offsets[:, layout.normal]
    shared = [core(each, rank) for each, rank in zip(parameters, _RANKS, strict=True)]
    density = _DENSITY(*shared, x, value[:, layout.counted], levels)
    return pt.specify_shape(density, value.type.shape[:1])


def _random(layout: Layout, offsets: np.ndarray, *parameters: Any, rng: Any, size: Any) -> Any:
    log_weights, means, covariances, log_levels, q, r = map(core, parameters, _RANKS)
    shape = size or offsets.shape[:-1]
    weights = np.exp(log_weights)
    z = rng.choice(len(weights), shape, p=weights / weights.sum())
    cells, roots = np.empty((*shape, offsets.shape[-1])), cholesky(covariances)
    x = rng.standard_normal((*shape, len(layout.normal)))
    for k in np.unique(z):
        x[z == k] = means[k] + x[z == k] @ roots[k].T
    cells[..., layout.normal] = x
    # NumPy's own negative binomial refuses a mean past 1e18, which a wide prior can draw.
    cells[..., layout.counted] = rng.poisson(rng.gamma(r, (q / (1 - q))[z]).clip(max=2**52))
    start = 0
    for column, support in zip(layout.levelled, layout.supports, strict=True):
        running = np.cumsum(np.exp(log_levels[:, start : start + len(support)]), axis=1)
        cells[..., column] = support[(rng.random((*shape, 1)) > running[z, :-1]).sum(axis=-1)]
        start += len(support)
    return cells - offsets


def mixture_rows(
    name: str,
    log_weights: Any,
    layout: Layout,
    observed: np.ndarray,
    dither: np.ndarray,
    dims: tuple[str, str],
    *,
    mu: Any = None,
    Sigma: Any = None,
    p: Any = None,
    q: Any = None,
    dispersion: Any = None,
) -> Any:
    """Return the observed rows, in which NaN is a missing cell. Draws lack the same cells.

    It is `observed + dither` that is normal. A kind of column that is absent needs no parameters.
    """
    count = len(pm.modelcontext(None).coords["component"])
    given = mu, Sigma, p if p is None else pt.log(p), q, dispersion
    nothing = (count, 0), (count, 0, 0), (count, 0), (count, 0), (0,)
    return distribution(
        "Mixture",
        name,
        np.where(np.isnan(observed), np.nan, dither),
        log_weights,
        *(np.empty(shape) if x is None else x for x, shape in zip(given, nothing, strict=True)),
        logp=partial(_logp, layout),
        random=partial(_random, layout),
        signature="(c),(k),(k,d),(k,d,d),(k,l),(k,m),(m)->(c)",
        observed=pt.constant(observed),  # PyMC would impute the NaNs of a plain array
        dims=dims,
    )
