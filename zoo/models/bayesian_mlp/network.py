"""A network with one hidden layer or none, whose weights are one flat vector."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from zoo.data.records.records import Records


class Examples(NamedTuple):
    inputs: np.ndarray
    """Standardised numbers, then an indicator for each level of each category."""
    classes: np.ndarray
    class_count: int

    @classmethod
    def of(cls, data: Records) -> "Examples":
        """The target is the last categorical column."""
        *sizes, class_count = np.diff(data.level_starts).tolist()
        indicators = [data.codes[:, [j]] == np.arange(size) for j, size in enumerate(sizes)]
        inputs = np.hstack([(data.values - data.centres) / data.spreads, *indicators])
        return cls(np.ascontiguousarray(inputs), data.codes[:, -1].astype(np.int64), class_count)


def size(examples: Examples, hidden: int) -> int:
    inputs = examples.inputs.shape[1]
    return (inputs + 1) * hidden + ((hidden or inputs) + 1) * examples.class_count


def scores(examples: Examples, hidden: int, weights: Any, tanh: Any = np.tanh) -> Any:
    """By row and class, after any leading axes of the weights. A layer's last row is its bias."""
    layer, used = examples.inputs, 0
    for width, is_hidden in [(hidden, True)] * bool(hidden) + [(examples.class_count, False)]:
        rows = (hidden if used else examples.inputs.shape[1]) + 1
        matrix = weights[..., used : used + rows * width]
        matrix = matrix.reshape((*(weights.shape[:-1] if weights.ndim > 1 else ()), rows, width))
        layer, used = layer @ matrix[..., :-1, :] + matrix[..., -1:, :], used + rows * width
        layer = tanh(layer) if is_hidden else layer
    return layer


def log_probabilities(examples: Examples, hidden: int, weights: np.ndarray) -> np.ndarray:
    return log_softmax(scores(examples, hidden, weights), axis=-1)


def of_own_class(examples: Examples, logs: np.ndarray) -> np.ndarray:
    return logs[..., np.arange(len(examples.classes)), examples.classes]
