"""Slice updates of a network's scales, which go further than a Hamiltonian move can.

Each draws a `shift` of a log scale, and changes a position in place; see `positions`.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from zoo.families.networks.likelihood import Network
from zoo.families.networks.positions import layout, log_likelihood_at
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior


@njit(cache=True)
def log_density_given_weights(shift: float, context: Any) -> float:
    """Return the log density of a shift of one log scale, with its layer's weights held."""
    prior, log_scale, weight_count, sum_of_squares = context
    log_prior = log_hyperprior(log_scale + shift, prior)
    return log_prior - weight_count * shift - sum_of_squares * math.exp(-2 * shift) / 2


@njit(inline="always")
def restandardised(standardised: float, shift: float) -> float:
    """Return the same weight, in units of a scale whose log has been shifted."""
    return standardised * math.exp(-shift)


@njit(cache=True)
def update_scales(
    network: Network, prior: CompiledPrior, position: np.ndarray, rng: np.random.Generator
) -> None:
    """Update each scale with its weights held, which mixes well where the data pin those down.

    The likelihood does not change, so this is valid at any power of it.
    """
    output_start, scales_start = layout(network, position)
    for place in range(scales_start, len(position)):
        is_output = place == len(position) - 1
        layer = position[output_start:scales_start] if is_output else position[:output_start]
        sum_of_squares = 0.0
        for standardised in layer:
            sum_of_squares += standardised**2
        context = prior, position[place], len(layer), sum_of_squares
        shift = slice_update(log_density_given_weights, context, 0.0, 1.0, rng)
        position[place] += shift
        for i in range(len(layer)):
            layer[i] = restandardised(layer[i], shift)


@njit(cache=True)
def _log_density_given_standardised(shift: float, context: Any) -> float:
    network, prior, position, hidden_direction = context
    moved = position.copy()
    moved[-2] += hidden_direction * shift
    moved[-1] += shift
    log_prior = log_hyperprior(moved[-1], prior)
    if hidden_direction:
        log_prior += log_hyperprior(moved[-2], prior)
    return log_prior + log_likelihood_at(network, moved)


@njit(cache=True)
def stretch_layers(
    network: Network, prior: CompiledPrior, position: np.ndarray, rng: np.random.Generator
) -> None:
    """Update the scales with the standardised weights held, so that the weights stretch with them.

    First the output's scale moves alone, which crosses the long tail where the data say little.
    Then it moves one way and the hidden layer's the other. That follows the ridge of a nearly
    linear network, whose likelihood depends only on the product of the two.
    """
    for update in range(2 if network.hidden else 1):
        hidden_direction = -float(update)
        context = network, prior, position, hidden_direction
        shift = slice_update(_log_density_given_standardised, context, 0.0, 1.0, rng)
        position[-2] += hidden_direction * shift
        position[-1] += shift
