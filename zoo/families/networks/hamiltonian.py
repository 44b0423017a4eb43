"""A Hamiltonian move of a network's weights and scales together (after Neal 1996).

The step sizes must suit the scales, yet cannot depend on anything that the move changes. So they
depend on an anchor: an auxiliary variable that is drawn from a normal around the log scales. The
anchor is held during the move, and its density tethers the log scales to it.

The step sizes also depend on the stiffness, a guess at the curvature of the log likelihood when
the scales are 1. It is all that is tuned.

The trajectory is steered in single precision. Leapfrog steps are reversible and keep volume under
any force that depends on the position alone, so the move is exact as long as the energies at its
two ends are. Those are in double precision.
"""

import math

import numpy as np
from numba import njit

from zoo.families.networks.likelihood import Network
from zoo.families.networks.positions import layout, log_likelihood_at, rough_density
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior

TARGET_ACCEPTANCE = 0.8
MAX_STIFFENING = 2.5
"""How far tuning may raise the log stiffness above its first guess. More would freeze a chain."""

_STEP_UNDER_THE_PRIOR = 0.5
_TRAJECTORY_LENGTH = 1.5
_ANCHOR_SD = 0.5
_MAX_ENERGY_RANGE = 50.0


def first_log_stiffness(network: Network) -> float:
    """Return a cautious guess at the log stiffness, for tuning to improve on.

    It supposes that the class of every row is in doubt, which is when the curvature is greatest.
    """
    columns, row_count = network.precise.columns.shape
    example_count = row_count - network.precise.padding
    return math.log(columns * example_count * (network.hidden + 1) / 64)


@njit(cache=True)
def _step_sizes(
    network: Network, prior: CompiledPrior, anchor: np.ndarray, stiffness: float
) -> np.ndarray:
    """Return a step for each coordinate, from a guess at its curvature. Fixed scales get 0."""
    output_start, scales_start = layout(network, anchor)
    biases_start = scales_start - len(network.precise.indicators)
    hidden_scale = math.exp(anchor[scales_start])
    output_curvature = stiffness * math.exp(2 * anchor[-1])
    steps = np.zeros(len(anchor))
    for i in range(len(anchor) if prior.is_learned else scales_start):
        is_in_hidden_layer = i < output_start or scales_start <= i < len(anchor) - 1
        is_output_bias = biases_start <= i < scales_start
        curvature = output_curvature
        if is_in_hidden_layer:
            curvature *= hidden_scale**2 / (1 + hidden_scale)
        elif network.hidden and not is_output_bias:
            curvature *= hidden_scale**2 / (1 + hidden_scale**2)
        if i >= scales_start:  # add the prior's curvature, by second differences
            around = log_hyperprior(anchor[i] - 0.5, prior) + log_hyperprior(anchor[i] + 0.5, prior)
            curvature += 4 * abs(around - 2 * log_hyperprior(anchor[i], prior))
        steps[i] = _STEP_UNDER_THE_PRIOR / math.sqrt(1 + curvature)
    return steps


@njit(inline="always")
def tether_energy(offset: float) -> float:
    """Return minus the log density of an anchor that lies so far from its log scale."""
    return (offset / _ANCHOR_SD) ** 2 / 2


@njit(cache=True)
def hamiltonian_move(  # noqa: C901 (each part would be compiled apart)
    network: Network,
    prior: CompiledPrior,
    power: float,
    position: np.ndarray,
    stiffness: float,
    max_leaps: int,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Move the weights and any learned scales.

    Parameters
    ----------
    network, prior, power
        The move leaves invariant the prior times that power of the likelihood.
    position : (weights + layers,)
        Updated in place.
    stiffness
        The greater it is, the shorter the steps.
    max_leaps
        The most leapfrog steps in one trajectory.
    rng
        The source of randomness.

    Returns
    -------
    acceptance
        The probability that the move had of being accepted.
    first_log_likelihood
        That of the position from which it began.
    """
    _, scales_start = layout(network, position)
    first_log_likelihood = log_likelihood_at(network, position)
    size = len(position)
    anchor = position.copy()
    if prior.is_learned:
        for i in range(scales_start, size):
            anchor[i] += _ANCHOR_SD * rng.standard_normal()

    steps = _step_sizes(network, prior, anchor, power * stiffness)
    jitter = rng.random() ** 0.5
    momentum = np.empty(size)
    for i in range(size):
        momentum[i] = rng.standard_normal()
        steps[i] *= jitter
    is_in_reach = steps[0] * max_leaps > _TRAJECTORY_LENGTH
    full_length = _TRAJECTORY_LENGTH / steps[0] if is_in_reach else max_leaps
    leaps = math.ceil(full_length * (1 - rng.random() / 2))

    proposal = position.copy()
    gradient = np.zeros(size)
    first_energy = 0.0
    energy = 0.0
    lowest = np.inf
    highest = -np.inf
    for leap in range(leaps + 1):  # leap 0 only finds the energy and the gradient at the start
        if leap > 0:
            for i in range(size):
                momentum[i] += steps[i] / 2 * gradient[i]
                proposal[i] += steps[i] * momentum[i]
        log_prior, rough_log_likelihood = rough_density(network, prior, power, proposal, gradient)
        energy = -log_prior  # all but the likelihood's part
        for i in range(scales_start, size):
            offset = proposal[i] - anchor[i]
            energy += tether_energy(offset)
            gradient[i] -= offset / _ANCHOR_SD**2
        for i in range(size):
            if leap > 0:
                momentum[i] += steps[i] / 2 * gradient[i]
            energy += momentum[i] ** 2 / 2
        if leap == 0:
            first_energy = energy - power * first_log_likelihood
        rough_energy = energy - power * rough_log_likelihood
        lowest = min(lowest, rough_energy)
        highest = max(highest, rough_energy)
        # The reversed trajectory has the same range, so giving up here keeps detailed balance.
        if not (highest - lowest < _MAX_ENERGY_RANGE and math.isfinite(rough_energy)):
            return 0.0, first_log_likelihood

    last_energy = energy - power * log_likelihood_at(network, proposal)
    if not math.isfinite(last_energy):
        return 0.0, first_log_likelihood
    acceptance = math.exp(min(0.0, first_energy - last_energy))
    if rng.random() < acceptance:
        for i in range(size):
            position[i] = proposal[i]
    return acceptance, first_log_likelihood
