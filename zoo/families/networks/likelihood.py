"""A network's compiled log likelihood and gradient. Inner loops run over rows, to vectorise."""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from zoo.models.bayesian_mlp.network import Examples

_SERIES = tuple(1 / math.factorial(n) for n in range(10, -1, -1))


class Network(NamedTuple):
    columns: np.ndarray
    """By input and row. The last input is 1, for the bias."""
    indicators: np.ndarray
    """By class and row."""
    hidden: int

    @classmethod
    def of(cls, examples: Examples, hidden: int) -> Self:
        columns = np.vstack([examples.inputs.T, np.ones(len(examples.classes))])
        indicators = np.arange(examples.class_count)[:, None] == examples.classes
        return cls(np.ascontiguousarray(columns), indicators.astype(float), hidden)


@njit(inline="always")
def _decay(x: float) -> float:
    """Return exp(-x) to within 1e-13 for x >= 0. A call to `exp` would not vectorise."""
    small, value = min(x, 36.0) / -32, 0.0
    for coefficient in _SERIES:
        value = value * small + coefficient
    for _ in range(5):
        value *= value
    return value


@njit(cache=True, fastmath=True, error_model="numpy")
def _forward(below: np.ndarray, weights: np.ndarray, above: np.ndarray) -> None:
    for j in range(len(above)):
        for i in range(len(below)):
            weight = weights[i * len(above) + j]
            for row in range(below.shape[1]):
                above[j, row] += weight * below[i, row]


@njit(cache=True, fastmath=True, error_model="numpy")
def _backward(below: np.ndarray, errors: np.ndarray, gradient: np.ndarray) -> None:
    for i in range(len(below)):
        for j in range(len(errors)):
            total = 0.0
            for row in range(below.shape[1]):
                total += below[i, row] * errors[j, row]
            gradient[i * len(errors) + j] = total


@njit(cache=True, fastmath=True, error_model="numpy")
def _softmax(scores: np.ndarray, indicators: np.ndarray) -> float:
    """Return the log likelihood, and replace the scores with its gradient in them."""
    count, rows = scores.shape
    largest, sums, total = scores[0].copy(), np.zeros(rows), 0.0
    for k in range(1, count):
        for row in range(rows):
            largest[row] = max(largest[row], scores[k, row])
    for k in range(count):
        for row in range(rows):
            gap = largest[row] - scores[k, row]
            total -= indicators[k, row] * gap
            scores[k, row] = odds = _decay(gap)
            sums[row] += odds
    for k in range(count):
        for row in range(rows):
            scores[k, row] = indicators[k, row] - scores[k, row] / sums[row]
    for first in range(0, rows, 32):  # one log serves many rows, as no sum exceeds the count
        product = 1.0
        for row in range(first, min(first + 32, rows)):
            product *= sums[row]
        total -= math.log(product)
    return total


@njit(cache=True, fastmath=True, error_model="numpy")
def log_likelihood(network: Network, weights: np.ndarray, gradient: np.ndarray) -> float:
    """Return it, and fill in `gradient` unless that is empty."""
    columns, indicators, hidden = network
    (count, rows), top, layer = indicators.shape, len(columns) * hidden, columns
    if hidden:
        layer = np.zeros((hidden + 1, rows))
        _forward(columns, weights, layer[:hidden])
        for j in range(hidden):
            for row in range(rows):
                decay = _decay(2 * abs(layer[j, row]))
                layer[j, row] = math.copysign((1 - decay) / (1 + decay), layer[j, row])  # tanh
        for row in range(rows):
            layer[hidden, row] = 1.0
    errors = np.zeros((count, rows))
    _forward(layer, weights[top:], errors)
    total = _softmax(errors, indicators)
    if len(gradient):
        _backward(layer, errors, gradient[top:])
        passed = np.zeros((hidden, rows))
        for j in range(hidden):
            for k in range(count):
                weight = weights[top + j * count + k]
                for row in range(rows):
                    passed[j, row] += weight * errors[k, row] * (1 - layer[j, row] ** 2)
        _backward(columns, passed, gradient)
    return total
