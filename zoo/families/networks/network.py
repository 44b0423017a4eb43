"""A network with one hidden layer or none, whose weights are one flat vector."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from zoo.data.cases import Cases
from zoo.errors import InputError
from zoo.priors import Prior


class Examples(NamedTuple):
    inputs: np.ndarray
    """Standardised numbers, then an indicator for each level of each category."""
    classes: np.ndarray
    class_count: int

    @classmethod
    def of(cls, data: Cases) -> "Examples":
        """The target is the last categorical column."""
        *sizes, class_count = np.diff(data.level_starts).tolist()
        indicators = [data.codes[:, [j]] == np.arange(size) for j, size in enumerate(sizes)]
        inputs = np.hstack([(data.values - data.centres) / data.spreads, *indicators])
        return cls(np.ascontiguousarray(inputs), data.codes[:, -1].astype(np.int64), class_count)


def size(examples: Examples, hidden: int) -> int:
    inputs = examples.inputs.shape[1]
    return (inputs + 1) * hidden + ((hidden or inputs) + 1) * examples.class_count


def layers(hidden: int) -> list[str]:
    return [f"hidden_{hidden}"] * bool(hidden) + [f"output_{hidden}"]


def layer_of_weights(examples: Examples, hidden: int) -> np.ndarray:
    """Return each weight's place among its own network's layers."""
    below = (examples.inputs.shape[1] + 1) * hidden
    return (np.arange(size(examples, hidden)) >= below) * int(hidden > 0)


def by_architecture(scales: Any, architectures: Iterable[int]) -> dict[int, np.ndarray]:
    """Return each network's own scales, from one for all or one for every layer in turn."""
    ends = np.cumsum([len(layers(hidden)) for hidden in architectures])
    return dict(zip(architectures, np.split(np.resize(scales, ends[-1]), ends[:-1]), strict=True))


def scales_from_prior(
    scale: Prior | np.ndarray, hidden: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return one network's scales by draw and layer, under a prior or at their fixed values."""
    shape = count, len(layers(hidden))
    if not isinstance(scale, Prior):
        return np.broadcast_to(scale, shape)
    match scale.family, scale.parameters:
        case "exponential", (rate,):
            drawn = rng.exponential(1 / rate, shape)
        case "gamma", (power, rate):
            drawn = rng.gamma(power, 1 / rate, shape)
        case "inverse-gamma", (power, width):
            drawn = width / rng.gamma(power, 1, shape).clip(1e-100)
        case "lognormal", (mu, sigma):
            drawn = rng.lognormal(mu, sigma, shape)
        case "half-cauchy", (width,):
            drawn = width * abs(rng.standard_cauchy(shape))
        case "half-normal", (width,):
            drawn = width * abs(rng.standard_normal(shape))
        case _:
            raise InputError(f"prior_scale is positive, so its prior cannot be {scale}.")
    return drawn.clip(1e-50, 1e50)  # beyond which the network's classes no longer change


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
