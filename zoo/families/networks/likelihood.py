"""A network's compiled log likelihood and its gradient, by backpropagation.

Rows are the last axis of every array and the innermost loop, so that the loops are vectorised.
The weights are laid out as `zoo.families.networks.network` describes.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from zoo.families.networks.examples import Examples

_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(10, -1, -1))
_ROWS_PER_LOG = 32


class Network(NamedTuple):
    """An architecture and its examples, as compiled code takes them.

    Attributes
    ----------
    columns : (inputs + 1, rows)
        The inputs. The last is always 1, for the biases.
    indicators : (classes, rows)
        1 where the row has that class, and otherwise 0.
    hidden
        The number of hidden units.
    """

    columns: np.ndarray
    indicators: np.ndarray
    hidden: int

    @classmethod
    def of(cls, examples: Examples, hidden: int) -> Self:
        """Return the network with that many hidden units."""
        columns = np.vstack([examples.inputs.T, np.ones(len(examples.classes))])
        indicators = np.arange(examples.class_count)[:, None] == examples.classes
        return cls(np.ascontiguousarray(columns), indicators.astype(float), hidden)


@njit(inline="always")
def _exp_of_minus(x: float) -> float:
    """Return exp(-x) to within 1e-13 for x >= 0. A call to `exp` would not be vectorised.

    It sums the Taylor series of exp(-x / 32), and squares that five times.
    """
    reduced = min(x, 36.0) / -32
    value = 0.0
    for coefficient in _EXP_SERIES:
        value = value * reduced + coefficient
    for _ in range(5):
        value *= value
    return value


@njit(cache=True, fastmath=True, error_model="numpy")
def _forward(inputs: np.ndarray, weights: np.ndarray, units: np.ndarray) -> None:
    """Add to each of a layer's units its weighted sum of the layer's inputs."""
    for j in range(len(units)):
        for i in range(len(inputs)):
            weight = weights[i * len(units) + j]
            for row in range(inputs.shape[1]):
                units[j, row] += weight * inputs[i, row]


@njit(cache=True, fastmath=True, error_model="numpy")
def _backward(inputs: np.ndarray, errors: np.ndarray, gradient: np.ndarray) -> None:
    """Fill in the gradient in a layer's weights, from `errors`, which is that in its units."""
    for i in range(len(inputs)):
        for j in range(len(errors)):
            total = 0.0
            for row in range(inputs.shape[1]):
                total += inputs[i, row] * errors[j, row]
            gradient[i * len(errors) + j] = total


@njit(cache=True, fastmath=True, error_model="numpy")
def _softmax(scores: np.ndarray, indicators: np.ndarray) -> float:
    """Return the log likelihood, and replace the scores with its gradient in them."""
    class_count, rows = scores.shape
    largest = scores[0].copy()
    sums = np.zeros(rows)
    total = 0.0
    for k in range(1, class_count):
        for row in range(rows):
            largest[row] = max(largest[row], scores[k, row])
    for k in range(class_count):
        for row in range(rows):
            gap = largest[row] - scores[k, row]
            total -= indicators[k, row] * gap
            odds = _exp_of_minus(gap)
            scores[k, row] = odds
            sums[row] += odds
    for k in range(class_count):
        for row in range(rows):
            scores[k, row] = indicators[k, row] - scores[k, row] / sums[row]
    # One log serves many rows. No sum exceeds the number of classes, so the product is finite.
    for first in range(0, rows, _ROWS_PER_LOG):
        product = 1.0
        for row in range(first, min(first + _ROWS_PER_LOG, rows)):
            product *= sums[row]
        total -= math.log(product)
    return total


@njit(cache=True, fastmath=True, error_model="numpy")
def log_likelihood(network: Network, weights: np.ndarray, gradient: np.ndarray) -> float:
    """Return the log probability of the rows' classes.

    Parameters
    ----------
    network
        The architecture and the examples.
    weights : (weights,)
        On their natural scale.
    gradient : (weights,) or (0,)
        Filled with the gradient in the weights, unless it is empty.
    """
    columns, indicators, hidden = network
    class_count, rows = indicators.shape
    output_start = len(columns) * hidden
    activations = columns
    if hidden:
        activations = np.zeros((hidden + 1, rows))
        _forward(columns, weights, activations[:hidden])
        for j in range(hidden):
            for row in range(rows):
                # tanh(|x|) is (1 - exp(-2 |x|)) / (1 + exp(-2 |x|)).
                decay = _exp_of_minus(2 * abs(activations[j, row]))
                activations[j, row] = math.copysign((1 - decay) / (1 + decay), activations[j, row])
        for row in range(rows):
            activations[hidden, row] = 1.0
    errors = np.zeros((class_count, rows))  # the scores, until `_softmax` replaces them
    _forward(activations, weights[output_start:], errors)
    total = _softmax(errors, indicators)
    if len(gradient):
        _backward(activations, errors, gradient[output_start:])
        hidden_errors = np.zeros((hidden, rows))
        for j in range(hidden):
            for k in range(class_count):
                weight = weights[output_start + j * class_count + k]
                for row in range(rows):
                    # The derivative of tanh is 1 - tanh^2.
                    hidden_errors[j, row] += (
                        weight * errors[k, row] * (1 - activations[j, row] ** 2)
                    )
        _backward(columns, hidden_errors, gradient)
    return total
