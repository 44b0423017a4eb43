"""Evidence by annealed importance sampling from the prior, over weights and learned scales."""

import math

import numpy as np
from numba import njit
from scipy.special import logsumexp

from zoo.findings import Evidence
from zoo.models.bayesian_mlp import moves
from zoo.models.bayesian_mlp.likelihood import Network
from zoo.models.bayesian_mlp.network import Examples, scales_from_prior, size
from zoo.numerics.importance import log_mean_error
from zoo.priors import Prior

DESCRIPTION = "annealed importance sampling", "the classes, given the inputs"
_RUNS, _LEAPS = 40, 16
_WORK_A_RUN = 1e7
_LEAST_STEPS, _MOST_STEPS = 300, 600
_MOST_EASING = 6.0


@njit(cache=True)
def _anneal(
    network: Network,
    prior: moves.ScalePrior,
    position: np.ndarray,
    path: np.ndarray,
    log_stiffness: np.ndarray,
    adapt: bool,
    rng: np.random.Generator,
) -> float:
    """Return one run's log weight. A run that adapts fills in the stiffness, and is discarded."""
    log_weight = 0.0
    for at in range(1, len(path)):
        log_weight += (path[at] - path[at - 1]) * moves.fit_at(network, position)
        stiffness = math.exp(log_stiffness[at - 1])
        chance = moves.hamiltonian_move(network, prior, path[at], position, stiffness, _LEAPS, rng)
        if prior.compiled.is_learned:
            moves.update_scales(network, prior, position, rng)
        if adapt:
            wanted = log_stiffness[at - 1] + 0.4 * (moves.AIMED_ACCEPTANCE - chance)
            wanted = min(wanted, log_stiffness[0] + moves.MOST_STIFFENING)
            log_stiffness[at] = max(wanted, log_stiffness[0] - _MOST_EASING)
    return log_weight


def estimate(
    examples: Examples, hidden: int, scale: Prior | np.ndarray, effort: float, seed: list[int]
) -> Evidence:
    """Return one architecture's evidence, given its layers' scales or their prior."""
    rng, weights = np.random.default_rng(seed), size(examples, hidden)
    network, prior = Network.of(examples, hidden), moves.ScalePrior.of(scale)
    steps = np.clip(_WORK_A_RUN / weights / len(examples.classes), _LEAST_STEPS, _MOST_STEPS)
    path = np.linspace(0, 1, math.ceil(effort * steps) + 1) ** 4
    log_stiffness = np.full(len(path), moves.first_log_stiffness(network))
    scales = scales_from_prior(scale, hidden, _RUNS + 1, rng)
    starts = np.hstack([rng.normal(size=(_RUNS + 1, weights)), np.log(scales)])
    _, *logs = (
        _anneal(network, prior, position, path, log_stiffness, run == 0, rng)
        for run, position in enumerate(starts)
    )
    value, error = logsumexp(logs) - np.log(_RUNS), log_mean_error(np.array(logs), rng)
    return Evidence(float(value), error, *DESCRIPTION)
