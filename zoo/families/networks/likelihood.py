"""A network's compiled log likelihood and its gradient, by backpropagation.

Rows are the last axis of every array and the innermost loop, so that the loops are vectorised.
The weights are laid out as `zoo.families.networks.network` describes.

The arithmetic has the precision of the rows that it is given. Single precision is twice as quick,
and serves to steer a proposal. Double precision decides whether the proposal is accepted.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit

from zoo.families.networks.examples import Examples

_BLOCK = 32
"""Rows are padded to a multiple of this, so that no loop ends on part of a vector."""
_WIDEST_GAP = 36
"""Beyond it, exp(-x) is lost in rounding when it is added to 1."""
_TERMS_OF_EXP: dict[Any, int] = {np.float32: 5, np.float64: 11}


class Rows(NamedTuple):
    """Examples in one precision, followed by rows of zeros that add nothing to any gradient.

    Attributes
    ----------
    columns : (inputs + 1, rows)
        The inputs. The last is 1 for every example, for the biases.
    indicators : (classes, rows)
        1 where the row has that class, and otherwise 0.
    padding
        The number of rows of zeros.
    exp_series
        As many of the Taylor coefficients of exp(-x / 32) as the precision needs, the last first.
    """

    columns: np.ndarray
    indicators: np.ndarray
    padding: int
    exp_series: tuple[Any, ...]

    @classmethod
    def of(cls, examples: Examples, precision: type) -> Self:
        """Return the examples as `np.float32` or as `np.float64`."""
        columns = np.vstack([examples.inputs.T, np.ones(len(examples.classes))])
        indicators = np.arange(examples.class_count)[:, None] == examples.classes
        padding = -len(examples.classes) % _BLOCK
        orders = reversed(range(_TERMS_OF_EXP[precision]))
        return cls(
            np.ascontiguousarray(np.pad(columns, [(0, 0), (0, padding)]), precision),
            np.ascontiguousarray(np.pad(indicators, [(0, 0), (0, padding)]), precision),
            padding,
            tuple(precision((-1 / 32) ** order / math.factorial(order)) for order in orders),
        )


class Network(NamedTuple):
    """An architecture and its examples, as compiled code takes them.

    Attributes
    ----------
    precise, rough
        The examples in double precision, and in single.
    hidden
        The number of hidden units.
    """

    precise: Rows
    rough: Rows
    hidden: int

    @classmethod
    def of(cls, examples: Examples, hidden: int) -> Self:
        """Return the network with that many hidden units."""
        return cls(Rows.of(examples, np.float64), Rows.of(examples, np.float32), hidden)


@njit(inline="always")
def _exp_of_minus(x: float, series: tuple[Any, ...]) -> float:
    """Return exp(-x) for x from 0 to 36. A call to `exp` would not be vectorised.

    It sums the series of exp(-x / 32), and squares that five times. In double precision the error
    is under 1e-13.
    """
    value = series[0]
    for coefficient in series[1:]:
        value = value * x + coefficient
    for _ in range(5):
        value *= value
    return value


@njit(cache=True, fastmath=True, error_model="numpy")
def _forward(inputs: np.ndarray, weights: np.ndarray, units: np.ndarray, count: int) -> None:
    """Add to each of a layer's first `count` units its weighted sum of the layer's inputs."""
    for j in range(count):
        for i in range(len(inputs)):
            weight = units.dtype.type(weights[i * count + j])
            for row in range(inputs.shape[1]):
                units[j, row] += weight * inputs[i, row]


@njit(cache=True, fastmath=True, error_model="numpy")
def _backward(inputs: np.ndarray, errors: np.ndarray, gradient: np.ndarray) -> None:
    """Fill in the gradient in a layer's weights, from `errors`, which is that in its units."""
    for i in range(len(inputs)):
        for j in range(len(errors)):
            total = errors.dtype.type(0)
            for row in range(inputs.shape[1]):
                total += inputs[i, row] * errors[j, row]
            gradient[i * len(errors) + j] = total


@njit(cache=True, fastmath=True, error_model="numpy")
def _softmax(scores: np.ndarray, rows: Rows) -> float:
    """Return the log likelihood, and replace the scores with its gradient in them."""
    _, indicators, padding, series = rows
    number = scores.dtype.type
    class_count, row_count = scores.shape
    largest = scores[0].copy()
    for k in range(1, class_count):
        for row in range(row_count):
            largest[row] = max(largest[row], scores[k, row])
    sums = np.zeros(row_count, number)
    own_gaps = number(0)
    for k in range(class_count):
        for row in range(row_count):
            gap = largest[row] - scores[k, row]
            own_gaps += indicators[k, row] * gap
            odds = _exp_of_minus(min(gap, number(_WIDEST_GAP)), series)
            scores[k, row] = odds
            sums[row] += odds
    for k in range(class_count):
        for row in range(row_count):
            scores[k, row] = indicators[k, row] - scores[k, row] / sums[row]
    total = padding * math.log(class_count) - own_gaps  # a row of zeros sums to class_count
    # One log serves many rows. No sum exceeds the number of classes, so the product is finite.
    for first in range(0, row_count, _BLOCK):
        block = sums[first : first + _BLOCK]
        product = 1.0
        for row in range(len(block)):
            product *= block[row]
        total -= math.log(product)
    return total


@njit(cache=True, fastmath=True, error_model="numpy")
def log_likelihood(
    rows: Rows, hidden: int, weights: np.ndarray, gradient: np.ndarray | None
) -> float:
    """Return the log probability of the rows' classes.

    Parameters
    ----------
    rows, hidden
        The examples, and the number of hidden units.
    weights : (weights,)
        On their natural scale.
    gradient : (weights,) or None
        Filled with the gradient in the weights.
    """
    columns, indicators, _, series = rows
    number = columns.dtype.type  # a plain constant would turn single precision into double
    one = number(1)
    class_count, row_count = indicators.shape
    output_start = len(columns) * hidden

    activations = columns
    if hidden:
        activations = np.zeros((hidden + 1, row_count), number)
        _forward(columns, weights, activations, hidden)
        for j in range(hidden):
            for row in range(row_count):
                # tanh(|x|) is (1 - exp(-2 |x|)) / (1 + exp(-2 |x|)).
                x = activations[j, row]
                decay = _exp_of_minus(min(abs(x + x), number(_WIDEST_GAP)), series)
                activations[j, row] = math.copysign((one - decay) / (one + decay), x)
        for row in range(row_count):
            activations[hidden, row] = columns[len(columns) - 1, row]
    errors = np.zeros((class_count, row_count), number)  # the scores, until `_softmax`
    _forward(activations, weights[output_start:], errors, class_count)
    total = _softmax(errors, rows)

    if gradient is not None:
        _backward(activations, errors, gradient[output_start:])
        hidden_errors = np.zeros((hidden, row_count), number)
        for j in range(hidden):
            for k in range(class_count):
                weight = number(weights[output_start + j * class_count + k])
                for row in range(row_count):
                    slope = one - activations[j, row] * activations[j, row]  # that of tanh
                    hidden_errors[j, row] += weight * errors[k, row] * slope
        _backward(columns, hidden_errors, gradient)
    return total
