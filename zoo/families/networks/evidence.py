"""A network's evidence, by annealed importance sampling over its weights and learned scales.

Each run starts from a draw of the prior, and raises the power of the likelihood from 0 to 1.
"""

import math

import numpy as np
from scipy.special import logsumexp

from zoo.errors import InputError
from zoo.families.networks.examples import Examples
from zoo.families.networks.hamiltonian import MAX_STIFFENING, TARGET_ACCEPTANCE, first_log_stiffness
from zoo.families.networks.likelihood import Network
from zoo.families.networks.network import draw_scales, weight_count
from zoo.families.networks.sweeps import sweep_network
from zoo.findings import Evidence
from zoo.numerics.importance import log_mean_error
from zoo.priors import AnyPrior, CompiledPrior

_RUNS = 40
_WORK_PER_RUN = 1e7
"""In steps times weights times rows, at an effort of 1."""
_STEP_RANGE = (300, 600)
_MAX_EASING = 6.0
"""How far tuning may lower the log stiffness below its first guess."""


def annealed(value: float, se: float) -> Evidence:
    """Return an estimate of this module's, with the words that describe it."""
    return Evidence(value, se, "annealed importance sampling", "the classes, given the inputs")


def compiled_prior(prior: AnyPrior) -> CompiledPrior:
    """Return the scales' prior as annealing takes it, or refuse a family that it cannot take."""
    try:
        return prior.compiled
    except InputError:
        raise InputError(
            f"A network's evidence cannot be estimated when its scales have the prior {prior}. "
            "Choose another family for --hyperprior."
        ) from None


def pilot_run(
    network: Network,
    prior: CompiledPrior,
    position: np.ndarray,
    steps: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Anneal a position in place, and return the log stiffness that was tuned for each step.

    Tuning makes the run's importance weight invalid, so it has none.
    """
    first = first_log_stiffness(network)
    log_stiffness = [first]
    for power in _powers(steps)[1:, None]:
        stiffness = np.exp(log_stiffness[-1:])
        [acceptance], _ = sweep_network(
            network, prior, position, power, stiffness, is_annealing=True, rng=rng
        )
        tuned = log_stiffness[-1] + 0.4 * (TARGET_ACCEPTANCE - acceptance)
        log_stiffness.append(min(max(tuned, first - _MAX_EASING), first + MAX_STIFFENING))
    return np.array(log_stiffness[:-1])


def _powers(steps: int) -> np.ndarray:
    return np.linspace(0, 1, steps + 1) ** 4


def estimate(
    examples: Examples, hidden: int, prior: AnyPrior, effort: float, seed: list[int]
) -> Evidence:
    """Return one architecture's log evidence, with a bootstrap standard error.

    Parameters
    ----------
    examples, hidden
        The data, and the number of hidden units.
    prior
        The prior of each layer's scale, or its fixed value.
    effort
        Multiplies the number of steps in each run.
    seed
        Seeds all the runs.
    """
    rng = np.random.default_rng(seed)
    network = Network.of(examples, hidden)
    compiled = compiled_prior(prior)
    size = weight_count(examples, hidden)
    steps = math.ceil(effort * np.clip(_WORK_PER_RUN / size / len(examples.classes), *_STEP_RANGE))
    powers = _powers(steps)

    scales = draw_scales(prior, hidden, _RUNS + 1, rng)
    pilot, *starts = np.hstack([rng.normal(size=(_RUNS + 1, size)), np.log(scales)])
    stiffness = np.exp(pilot_run(network, compiled, pilot, steps, rng))
    log_weights = []
    for start in starts:
        _, log_likelihoods = sweep_network(
            network, compiled, start, powers[1:], stiffness, is_annealing=True, rng=rng
        )
        log_weights.append(np.sum(np.diff(powers) * log_likelihoods))
    value = float(logsumexp(log_weights) - np.log(_RUNS))
    return annealed(value, log_mean_error(np.array(log_weights), rng))
