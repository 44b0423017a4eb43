"""The coordinates in which a network is sampled, and its density in them.

A `position` is one vector, of shape (weights + layers,). It holds the standardised weights, each
divided by its layer's scale, and then the log of each layer's scale, the output's last. The
standardised weights are Normal(0, 1) beforehand whatever the scales are, so there is no funnel.
"""

import math

import numpy as np
from numba import njit

from zoo.families.networks.likelihood import Network, log_likelihood
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior

_DIFFERENCE = 1e-6
"""The step by which the prior is differentiated. An inexact gradient does not bias a move."""


@njit(cache=True)
def layout(network: Network, position: np.ndarray) -> tuple[int, int]:
    """Return where in a position the output layer's weights start, and where the scales do."""
    output_start = len(network.precise.columns) * network.hidden
    return output_start, len(position) - (2 if network.hidden else 1)


@njit(cache=True)
def weights_at(network: Network, position: np.ndarray) -> np.ndarray:
    """Return the weights on their natural scale."""
    output_start, scales_start = layout(network, position)
    hidden_scale = math.exp(position[scales_start])
    output_scale = math.exp(position[-1])
    weights = np.empty(scales_start)
    for i in range(scales_start):
        weights[i] = position[i] * (hidden_scale if i < output_start else output_scale)
    return weights


@njit(cache=True)
def log_likelihood_at(network: Network, position: np.ndarray) -> float:
    """Return the log probability of the rows' classes."""
    return log_likelihood(network.precise, network.hidden, weights_at(network, position), None)


@njit(cache=True)
def rough_density(
    network: Network, prior: CompiledPrior, power: float, position: np.ndarray, gradient: np.ndarray
) -> tuple[float, float]:
    """Return the log prior, up to a constant, and the log likelihood in single precision.

    Parameters
    ----------
    network
        The architecture and the examples.
    prior
        The prior of each scale. Fixed scales add nothing to the density.
    power
        1 for the posterior, and less while annealing.
    position : (weights + layers,)
        Where the density is evaluated.
    gradient : (weights + layers,)
        Filled with the gradient there of the log prior plus `power` times the log likelihood.
    """
    output_start, scales_start = layout(network, position)
    weights = weights_at(network, position)
    rough_log_likelihood = log_likelihood(network.rough, network.hidden, weights, gradient)
    log_prior = 0.0
    for i in range(scales_start, len(position)):
        of_scale = log_hyperprior(position[i], prior)
        log_prior += of_scale
        gradient[i] = (log_hyperprior(position[i] + _DIFFERENCE, prior) - of_scale) / _DIFFERENCE

    # The chain rule turns the gradient in each weight into those in its two coordinates.
    hidden_scale = math.exp(position[scales_start])
    output_scale = math.exp(position[-1])
    for i in range(scales_start):
        gradient[scales_start if i < output_start else -1] += power * gradient[i] * weights[i]
        scale = hidden_scale if i < output_start else output_scale
        gradient[i] = power * gradient[i] * scale - position[i]
        log_prior -= position[i] * position[i] / 2
    return log_prior, rough_log_likelihood
