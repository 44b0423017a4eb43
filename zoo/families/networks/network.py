"""The layout of a network's weights, and the class probabilities that they give.

The weights are one flat vector: the hidden layer's matrix, if there is one, and then the output
layer's. A matrix has a row for each of its inputs, a last row of biases, and a column for each of
its units. All the weights of a layer share one prior sd, which is that layer's scale.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from scipy.special import log_softmax

from zoo.families.networks.examples import Examples
from zoo.priors import AnyPrior

_SCALE_RANGE = (1e-50, 1e50)
"""Beyond it a network's classes do not change, and its arithmetic would overflow."""


def layer_names(hidden: int) -> list[str]:
    """Return the labels of one architecture's layers, the output's last."""
    return [f"hidden_{hidden}", f"output_{hidden}"] if hidden else ["output_0"]


def _hidden_weight_count(examples: Examples, hidden: int) -> int:
    return (examples.inputs.shape[1] + 1) * hidden


def weight_count(examples: Examples, hidden: int) -> int:
    """Return the number of weights in a network, its biases included."""
    output_inputs = hidden or examples.inputs.shape[1]
    return _hidden_weight_count(examples, hidden) + (output_inputs + 1) * examples.class_count


def layer_of_weights(examples: Examples, hidden: int) -> np.ndarray:
    """Return the layer of each weight, as a place in `layer_names(hidden)`."""
    layers = np.zeros(weight_count(examples, hidden), int)
    if hidden:
        layers[_hidden_weight_count(examples, hidden) :] = 1
    return layers


def by_architecture(scales: Any, architectures: Collection[int]) -> dict[int, np.ndarray]:
    """Return the scales of each architecture's layers.

    Parameters
    ----------
    scales : () or (layers,)
        One for all, or one for each layer of each architecture in turn.
    architectures
        The numbers of hidden units.
    """
    ends = np.cumsum([len(layer_names(hidden)) for hidden in architectures])
    return dict(zip(architectures, np.split(np.resize(scales, ends[-1]), ends[:-1]), strict=True))


def weight_sds(examples: Examples, architectures: Collection[int], scales: Any) -> dict[int, Any]:
    """Return the prior sd of each weight of each architecture.

    Parameters
    ----------
    examples, architectures
        The inputs, and the numbers of hidden units.
    scales : (layers,)
        An array or a tensor, with one scale for each layer of each architecture in turn.
    """
    layer_count = sum(len(layer_names(hidden)) for hidden in architectures)
    places = by_architecture(np.arange(layer_count), architectures)
    return {hidden: scales[places[hidden][layer_of_weights(examples, hidden)]] for hidden in places}


def draw_scales(prior: AnyPrior, hidden: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return draws from the prior of one architecture's scales, with the shape (count, layers)."""
    return prior.draw(rng, (count, len(layer_names(hidden)))).clip(*_SCALE_RANGE)


def _layer(inputs: Any, weights: Any, input_count: int, unit_count: int) -> Any:
    leading = weights.shape[:-1] if weights.ndim > 1 else ()
    matrix = weights.reshape((*leading, input_count + 1, unit_count))
    return inputs @ matrix[..., :-1, :] + matrix[..., -1:, :]


def scores(
    examples: Examples, hidden: int, weights: Any, tanh: Callable[[Any], Any] = np.tanh
) -> Any:
    """Return the output of a network, whose softmax is each row's class probabilities.

    Parameters
    ----------
    examples, hidden
        The inputs, and the number of hidden units.
    weights : (..., weights)
        An array or a tensor.
    tanh
        NumPy's for an array, or PyMC's for a tensor.

    Returns
    -------
    (..., rows, classes)
    """
    input_count = examples.inputs.shape[1]
    if not hidden:
        return _layer(examples.inputs, weights, input_count, examples.class_count)
    output_start = _hidden_weight_count(examples, hidden)
    activations = tanh(_layer(examples.inputs, weights[..., :output_start], input_count, hidden))
    return _layer(activations, weights[..., output_start:], hidden, examples.class_count)


def log_probabilities(examples: Examples, hidden: int, weights: np.ndarray) -> np.ndarray:
    """Return the log probability of each class: (..., weights) gives (..., rows, classes)."""
    # NumPy is slow to reduce a short last axis.
    classes_first = np.moveaxis(scores(examples, hidden, weights), -1, 0).copy()
    return np.moveaxis(log_softmax(classes_first, axis=0), 0, -1)


def of_own_class(examples: Examples, by_class: np.ndarray) -> np.ndarray:
    """Return each row's value for the class that it has: (..., rows, classes) gives (..., rows)."""
    return by_class[..., np.arange(len(examples.classes)), examples.classes]
