"""Evidence by annealed importance sampling from the prior, with Hamiltonian moves."""

import math

import numpy as np
from numba import njit
from scipy.special import logsumexp

from zoo.blocks.importance import log_mean_error
from zoo.findings import Evidence
from zoo.models.bayesian_mlp.network import Examples, size

DESCRIPTION = "annealed importance sampling", "the classes, given the inputs"
_RUNS, _LEAPS = 40, 8
_WORK_A_RUN = 6e6
_LEAST_STEPS, _MOST_STEPS = 300, 1000
_AIMED_ACCEPTANCE = 0.8


@njit(cache=True, fastmath=True)
def log_likelihood(
    examples: Examples, hidden: int, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """With its gradient in the weights."""
    inputs, classes, count = examples
    width = inputs.shape[1]
    top, units = (width + 1) * hidden, hidden or width
    total, gradient = 0.0, np.zeros(len(weights))
    layer, odds = np.ones(units + 1), np.empty(count)
    for row in range(len(inputs)):
        for j in range(units):
            if hidden:
                value = weights[width * hidden + j]
                for i in range(width):
                    value += inputs[row, i] * weights[i * hidden + j]
                layer[j] = 1 - 2 / (math.exp(min(2 * value, 100.0)) + 1)  # tanh, but quicker
            else:
                layer[j] = inputs[row, j]
        for k in range(count):
            odds[k] = 0
            for j in range(units + 1):
                odds[k] += layer[j] * weights[top + j * count + k]
        largest, normaliser = odds.max(), 0.0
        total += odds[classes[row]] - largest
        for k in range(count):
            odds[k] = math.exp(odds[k] - largest)
            normaliser += odds[k]
        total -= math.log(normaliser)
        for j in range(units + 1):
            passed = 0.0
            for k in range(count):
                error = (k == classes[row]) - odds[k] / normaliser
                gradient[top + j * count + k] += error * layer[j]
                passed += error * weights[top + j * count + k]
            if j < hidden:
                passed *= 1 - layer[j] ** 2
                gradient[width * hidden + j] += passed
                for i in range(width):
                    gradient[i * hidden + j] += passed * inputs[row, i]
    return total, gradient


@njit(cache=True)
def _anneal(
    examples: Examples,
    hidden: int,
    scale: float,
    weights: np.ndarray,
    path: np.ndarray,
    step_sizes: np.ndarray,
    adapt: bool,
    rng: np.random.Generator,
) -> float:
    """One run's log weight. A run that adapts fills in the step sizes, and must be discarded."""
    log_weight, (fit, slope) = 0.0, log_likelihood(examples, hidden, weights)
    for at in range(1, len(path)):
        power, step = path[at], step_sizes[at - 1] * (0.5 + rng.random())
        log_weight += (power - path[at - 1]) * fit
        momentum = np.array([rng.standard_normal() for _ in weights])
        energy = ((weights / scale) ** 2 + momentum**2).sum() / 2 - power * fit
        moved, new_fit, new_slope = weights, fit, slope
        for _ in range(_LEAPS):
            momentum += step / 2 * (power * new_slope - moved / scale**2)
            moved = moved + step * momentum
            new_fit, new_slope = log_likelihood(examples, hidden, moved)
            momentum += step / 2 * (power * new_slope - moved / scale**2)
        gain = energy - ((moved / scale) ** 2 + momentum**2).sum() / 2 + power * new_fit
        accepted = -rng.standard_exponential() < gain
        if accepted:
            weights, fit, slope = moved, new_fit, new_slope
        if adapt:
            step_sizes[at] = step_sizes[at - 1] * math.exp(0.2 * (accepted - _AIMED_ACCEPTANCE))
    return log_weight


def estimate(
    examples: Examples, hidden: int, scale: float, effort: float, seed: list[int]
) -> Evidence:
    rng, weights = np.random.default_rng(seed), size(examples, hidden)
    steps = np.clip(_WORK_A_RUN / weights / len(examples.classes), _LEAST_STEPS, _MOST_STEPS)
    path = np.linspace(0, 1, math.ceil(effort * steps) + 1) ** 4
    step_sizes = np.full(len(path), scale / 2)
    _, *logs = (
        _anneal(
            examples, hidden, scale, rng.normal(0, scale, weights), path, step_sizes, run == 0, rng
        )
        for run in range(_RUNS + 1)
    )
    value, error = logsumexp(logs) - np.log(_RUNS), log_mean_error(np.array(logs), rng)
    return Evidence(float(value), error, *DESCRIPTION)
