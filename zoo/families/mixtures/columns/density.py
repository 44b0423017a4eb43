"""The graph's density of each row, with its component and its missing cells summed out.

A type's `density.py` has these compiled functions, and may have one for what a row's components
share:

    prepare(*parameters, cells)                 a named tuple of those, with zeros for the gradients
    add_log_density(prepared, k, row, total)    add the log density of a row in component k
    add_gradient(prepared, k, row, weight)      add that log density's gradient, times a weight

The arguments of `log_density` are the log weights, every type's `parameter_dims`, and then every
type's `encoded` cells, each in the order of `COLUMN_TYPES`.
"""

import math
from typing import Any

import numpy as np

from zoo.families.mixtures.columns.compiling import compiled, inlined
from zoo.families.mixtures.columns.counts import density as counts
from zoo.families.mixtures.columns.levels import density as levels
from zoo.families.mixtures.columns.measurements import density as measurements

_NEGLIGIBLE = 40.0  # exp(-40) is lost in rounding


@inlined
def _exponentiate(terms: np.ndarray, largest: float) -> float:
    """Turn logs into their ratios to the largest, in place, and return the sum of those."""
    total = 0.0
    for k in range(len(terms)):
        terms[k] = 0.0 if terms[k] < largest - _NEGLIGIBLE else math.exp(terms[k] - largest)
        total += terms[k]
    return total


@compiled
def _rows(arguments: Any, cotangent: np.ndarray) -> tuple[np.ndarray, Any]:
    """Return each row's log density and, unless `cotangent` is empty, the gradients."""
    log_weights, mu, sigma, log_p, q, dispersion, values, level_ids, count_cells = arguments
    normal = measurements.prepare(mu, sigma, values)
    categorical = levels.prepare(log_p, level_ids)
    negative_binomial = counts.prepare(q, dispersion, count_cells)

    components = len(log_weights)
    weight_gradient = np.zeros(components)
    log_densities = np.empty(len(values))
    terms = np.empty(components)
    for row in range(len(values)):
        seen = measurements.begin_row(normal, row)
        log_coefficient = counts.log_coefficient(negative_binomial, row)
        largest = -np.inf
        for k in range(components):
            terms[k] = -np.inf
            total = log_weights[k] + seen.log_peaks[k]
            if total < largest - _NEGLIGIBLE:  # nothing that is added below is positive
                continue
            total = measurements.add_log_density(normal, seen, k, row, total)
            total = levels.add_log_density(categorical, k, row, total)
            total = counts.add_log_density(negative_binomial, k, row, total + log_coefficient)
            terms[k] = total
            largest = max(largest, total)
        total = _exponentiate(terms, largest)
        log_densities[row] = largest + math.log(total) if largest > -np.inf else largest

        for k in range(components if len(cotangent) else 0):
            weight = cotangent[row] * terms[k] / total
            if weight != 0:
                weight_gradient[k] += weight
                measurements.add_gradient(normal, seen, k, weight)
                levels.add_gradient(categorical, k, row, weight)
                counts.add_gradient(negative_binomial, k, row, weight)
    return log_densities, (
        weight_gradient,
        normal.mean_gradient,
        normal.covariance_gradient,
        categorical.gradient,
        negative_binomial.q_gradient,
        negative_binomial.dispersion_gradient,
    )


@compiled
def _plain(array: np.ndarray) -> np.ndarray:
    return array.copy()


@compiled
def _all_plain(arguments: Any) -> Any:
    """Return writable copies in C order, so that `_rows` is compiled for one layout only."""
    log_weights, mu, sigma, log_p, q, dispersion, values, level_ids, count_cells = arguments
    return (
        _plain(log_weights),
        _plain(mu),
        _plain(sigma),
        _plain(log_p),
        _plain(q),
        _plain(dispersion),
        _plain(values),
        _plain(level_ids),
        _plain(count_cells),
    )


@compiled
def log_density(*arguments: np.ndarray) -> np.ndarray:
    """Return the log density of each row."""
    return _rows(_all_plain(arguments), np.empty(0))[0]


@compiled
def gradient(cotangent: np.ndarray, *arguments: np.ndarray) -> Any:
    """Return the gradient of `cotangent @ log_density` in the log weights and each parameter."""
    return _rows(_all_plain(arguments), _plain(cotangent))[1]
