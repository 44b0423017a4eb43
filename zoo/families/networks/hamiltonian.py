"""Hamiltonian moves of a network, and slice updates of its scales (after Neal 1996).

Each leaves the prior times a power of the likelihood invariant. A `position` holds the weights,
each divided by its layer's scale, and then the log of each layer's scale, the output's last.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit

from zoo.contract.unconverted import wrapped
from zoo.models.bayesian_mlp.likelihood import Network, log_likelihood
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior, Prior

AIMED_ACCEPTANCE = 0.8
MOST_STIFFENING = 2.5
"""Above the first log stiffness, at which every row is in doubt. More would freeze a chain."""
_STEP_IN_THE_PRIOR, _TRAJECTORY = 0.5, 1.5
_TETHER = 0.5
_DIVERGENCE = 50.0


class ScalePrior(NamedTuple):
    """The prior of a power of each scale, which lets a gamma stand for two more families."""

    compiled: CompiledPrior
    exponent: float = 1.0

    @classmethod
    def of(cls, prior: Prior | np.ndarray) -> Self:
        match prior:
            case Prior("half-normal", (scale,)):
                return cls(wrapped(Prior("gamma", (0.5, 0.5 / scale**2))).compiled, 2.0)
            case Prior("inverse-gamma", parameters):
                return cls(wrapped(Prior("gamma", parameters)).compiled, -1.0)
        return cls(wrapped(prior).compiled)


def first_log_stiffness(network: Network) -> float:
    """Return a cautious guess at how sharp the likelihood is, for warm-up to improve on."""
    return math.log(network.columns.size * (network.hidden + 1) / 64)


@njit(cache=True)
def _log_prior(prior: ScalePrior, log_scale: float) -> float:
    return log_hyperprior(prior.exponent * log_scale, prior.compiled)


@njit(cache=True)
def _layout(network: Network, position: np.ndarray) -> tuple[int, int]:
    """Return where the output layer's weights start, and where the scales do."""
    return len(network.columns) * network.hidden, len(position) - (2 if network.hidden else 1)


@njit(cache=True)
def weights_at(network: Network, position: np.ndarray) -> np.ndarray:
    top, size = _layout(network, position)
    inner, outer, weights = math.exp(position[size]), math.exp(position[-1]), np.empty(size)
    for at in range(size):
        weights[at] = position[at] * (inner if at < top else outer)
    return weights


@njit(cache=True)
def fit_at(network: Network, position: np.ndarray) -> float:
    """Return the log likelihood."""
    return log_likelihood(network, weights_at(network, position), np.empty(0))


@njit(cache=True)
def log_density(
    network: Network, prior: ScalePrior, power: float, position: np.ndarray, slope: np.ndarray
) -> float:
    """Return it up to a constant, and fill in its slope. Fixed scales count for nothing."""
    (top, size), weights = _layout(network, position), weights_at(network, position)
    density = power * log_likelihood(network, weights, slope[:size])
    for at in range(size, len(position)):
        here = _log_prior(prior, position[at])
        density += here
        slope[at] = (_log_prior(prior, position[at] + 1e-6) - here) / 1e-6
    inner, outer = math.exp(position[size]), math.exp(position[-1])
    for at in range(size):
        slope[size if at < top else -1] += power * slope[at] * weights[at]
        slope[at] = power * slope[at] * (inner if at < top else outer) - position[at]
        density -= position[at] ** 2 / 2
    return density


@njit(cache=True)
def _steps(network: Network, prior: ScalePrior, anchor: np.ndarray, stiffness: float) -> np.ndarray:
    """Return a step for each coordinate, from how sharply the scores can turn on it."""
    top, size = _layout(network, anchor)
    inner, outer = math.exp(anchor[size]), stiffness * math.exp(2 * anchor[-1])
    steps = np.zeros(len(anchor))
    for at in range(len(anchor) if prior.compiled.is_learned else size):
        curvature = outer
        if at < top or size <= at < len(anchor) - 1:
            curvature *= inner**2 / (1 + inner)
        elif network.hidden and not size - len(network.indicators) <= at < size:  # not a bias
            curvature *= inner**2 / (1 + inner**2)
        if at >= size:
            around = _log_prior(prior, anchor[at] - 0.5) + _log_prior(prior, anchor[at] + 0.5)
            curvature += 4 * abs(around - 2 * _log_prior(prior, anchor[at]))
        steps[at] = _STEP_IN_THE_PRIOR / math.sqrt(1 + curvature)
    return steps


@njit(cache=True)
def hamiltonian_move(
    network: Network,
    prior: ScalePrior,
    power: float,
    position: np.ndarray,
    stiffness: float,
    most_leaps: int,
    rng: np.random.Generator,
) -> float:
    """Move the weights and any learned scales, and return the chance of acceptance.

    Steps must suit the scales, yet cannot depend on what moves. So they depend on an anchor: an
    auxiliary variable that is drawn about the log scales, and then tethers them.
    """
    (_, size), count = _layout(network, position), len(position)
    anchor, moved = position.copy(), position.copy()
    for at in range(size, count if prior.compiled.is_learned else size):
        anchor[at] += _TETHER * rng.standard_normal()
    steps, jitter = _steps(network, prior, anchor, power * stiffness), rng.random() ** 0.5
    momentum, slope = np.empty(count), np.zeros(count)
    for at in range(count):
        momentum[at], steps[at] = rng.standard_normal(), jitter * steps[at]
    leaps = _TRAJECTORY / steps[0] if steps[0] * most_leaps > _TRAJECTORY else most_leaps
    first, energy, lowest, highest = 0.0, 0.0, np.inf, -np.inf
    for leap in range(math.ceil(leaps * (1 - rng.random() / 2)) + 1):
        for at in range(count if leap else 0):
            momentum[at] += steps[at] / 2 * slope[at]
            moved[at] += steps[at] * momentum[at]
        energy = -log_density(network, prior, power, moved, slope)
        for at in range(size, count):
            energy += ((moved[at] - anchor[at]) / _TETHER) ** 2 / 2
            slope[at] -= (moved[at] - anchor[at]) / _TETHER**2
        for at in range(count):
            momentum[at] += steps[at] / 2 * slope[at] if leap else 0.0
            energy += momentum[at] ** 2 / 2
        first = first if leap else energy
        lowest, highest = min(lowest, energy), max(highest, energy)
        # The reversed trajectory has the same range, so giving up here keeps detailed balance.
        if not (highest - lowest < _DIVERGENCE and math.isfinite(energy)):
            return 0.0
    chance = math.exp(min(0.0, first - energy))
    for at in range(count if rng.random() < chance else 0):
        position[at] = moved[at]
    return chance


@njit(cache=True)
def _given_weights(shift: float, context: Any) -> float:
    prior, log_scale, count, squares = context
    return _log_prior(prior, log_scale + shift) - count * shift - squares * math.exp(-2 * shift) / 2


@njit(cache=True)
def update_scales(
    network: Network, prior: ScalePrior, position: np.ndarray, rng: np.random.Generator
) -> None:
    """Update each scale with its weights held, which is quick where the data pin those down."""
    top, size = _layout(network, position)
    for at in range(size, len(position)):
        own, squares = position[top:size] if at == len(position) - 1 else position[:top], 0.0
        for value in own:
            squares += value**2
        context = prior, position[at], len(own), squares
        shift = slice_update(_given_weights, context, 0.0, 1.0, rng)
        position[at] += shift
        for each in range(len(own)):
            own[each] *= math.exp(-shift)


@njit(cache=True)
def _given_standardised(shift: float, context: Any) -> float:
    network, prior, position, inner = context
    moved = position.copy()
    moved[-2] += inner * shift
    moved[-1] += shift
    density = _log_prior(prior, moved[-1]) + (_log_prior(prior, moved[-2]) if inner else 0.0)
    return density + fit_at(network, moved)


@njit(cache=True)
def stretch_layers(
    network: Network, prior: ScalePrior, position: np.ndarray, rng: np.random.Generator
) -> None:
    """Update the output's scale with its weights carried along; then trade it against the other.

    The first crosses the long tail where the data say little. The second follows the ridge of a
    nearly linear network, which knows only the product of its scales.
    """
    for way in range(2 if network.hidden else 1):
        context = network, prior, position, -float(way)
        shift = slice_update(_given_standardised, context, 0.0, 1.0, rng)
        position[-2] -= way * shift
        position[-1] += shift
