"""A network's sweeps at any powers of its likelihood, for chains and for annealing alike.

Python calls the moves only through `sweep_network`, so that they are compiled once.
"""

import numpy as np
from numba import njit

from zoo.families.networks.hamiltonian import hamiltonian_move
from zoo.families.networks.likelihood import Network
from zoo.families.networks.scales import stretch_layers, update_scales
from zoo.priors import CompiledPrior

_MAX_LEAPS = 128
_MAX_LEAPS_IN_ANNEALING = 16


@njit(cache=True)
def sweep_network(
    network: Network,
    prior: CompiledPrior,
    position: np.ndarray,
    powers: np.ndarray,
    stiffness: np.ndarray,
    is_annealing: bool,  # noqa: FBT001
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Make a Hamiltonian move, and then update any learned scales, at each power in turn.

    Parameters
    ----------
    network, prior
        The architecture with its examples, and the prior of each scale.
    position : (weights + layers,)
        Updated in place.
    powers, stiffness : (sweeps,)
        As `hamiltonian_move` takes them.
    is_annealing
        Make short moves, and do not stretch the layers. Unless it is true, the powers must be 1.
    rng
        The source of randomness.

    Returns
    -------
    acceptances : (sweeps,)
        The probability that each Hamiltonian move had of being accepted.
    log_likelihoods : (sweeps,)
        That of the position from which each sweep began.
    """
    max_leaps = _MAX_LEAPS_IN_ANNEALING if is_annealing else _MAX_LEAPS
    acceptances = np.empty(len(powers))
    log_likelihoods = np.empty(len(powers))
    for sweep in range(len(powers)):
        acceptances[sweep], log_likelihoods[sweep] = hamiltonian_move(
            network, prior, powers[sweep], position, stiffness[sweep], max_leaps, rng
        )
        if prior.is_learned:
            update_scales(network, prior, position, rng)
            if not is_annealing:
                stretch_layers(network, prior, position, rng)
    return acceptances, log_likelihoods
