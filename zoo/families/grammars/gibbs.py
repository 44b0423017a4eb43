"""Gibbs sampling that alternates between the rule probabilities and the sentences' trees.

The trees matter only through how often they use each rule, so those uses are the whole state.
"""

import math

import numpy as np
from numba import njit

from zoo.families.grammars import variational
from zoo.families.grammars.forest import Forest
from zoo.families.grammars.inside import compiled, inside, sample_uses
from zoo.families.grammars.problem import Problem

_MODES_TRIED = 4
_WIDENING = 4
"""A chain starts about a mode as if the corpus were this many times smaller."""


@njit(inline="always")
def _draw_log_gamma(shape: float, rng: np.random.Generator) -> float:
    """Gamma(a) is Gamma(a + 1) times U^(1/a), whose log cannot underflow when a is small."""
    is_small = shape < 1
    log_draw = math.log(rng.standard_gamma(shape + is_small))
    return log_draw - rng.standard_exponential() / shape if is_small else log_draw


@compiled
def draw_log_probabilities(
    starts: np.ndarray, concentrations: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the logs of one Dirichlet draw for each non-terminal, of shape (rules,).

    Parameters
    ----------
    starts : (nonterminals + 1,) int
        Where each non-terminal's rules start.
    concentrations : (rules,)
        The Dirichlets' parameters, end to end.
    rng
        The source of randomness.
    """
    logs = np.zeros(len(concentrations))
    for left in range(len(starts) - 1):
        greatest = -np.inf
        for rule in range(starts[left], starts[left + 1]):
            logs[rule] = _draw_log_gamma(concentrations[rule], rng)
            greatest = max(greatest, logs[rule])
        total = 0.0
        for rule in range(starts[left], starts[left + 1]):
            logs[rule] -= greatest
            total += math.exp(logs[rule])
        log_total = math.log(total)
        for rule in range(starts[left], starts[left + 1]):
            logs[rule] -= log_total
    return logs


@compiled
def _sweep(
    forest: Forest,
    counts: np.ndarray,
    starts: np.ndarray,
    alpha: np.ndarray,
    uses: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    shares = np.zeros(len(forest.edges))
    concentrations = np.zeros(len(uses))
    for _ in range(sweeps):
        for rule in range(len(uses)):
            concentrations[rule] = alpha[rule] + uses[rule]
        inside(forest, draw_log_probabilities(starts, concentrations, rng), shares)
        for rule, count in enumerate(sample_uses(forest, shares, counts, len(uses), rng)):
            uses[rule] = count


def redraw_trees(
    problem: Problem,
    alpha: float | np.ndarray,
    uses: np.ndarray,
    rng: np.random.Generator,
    sweeps: int,
) -> None:
    """Advance a chain: draw rule probabilities given the trees, then trees given those.

    Parameters
    ----------
    problem
        The grammar, forest and counts.
    alpha : float or (rules,)
        The prior counts, in place of the problem's own.
    uses : (rules,) int
        The chain's state, which is updated in place.
    rng
        The source of randomness.
    sweeps
        How many times to draw both.
    """
    alphas = alpha * np.ones(len(uses))
    _sweep(problem.forest, problem.counts, problem.grammar.starts, alphas, uses, sweeps, rng)


def uses_given(problem: Problem, probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the uses in trees drawn under these rule probabilities; both have shape (rules,)."""
    shares = np.empty(len(problem.forest.edges))
    inside(problem.forest, np.log(probabilities), shares)
    return sample_uses(problem.forest, shares, problem.counts, len(probabilities), rng)


def uses_near_a_mode(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Return a fraction of the uses at a variational optimum, of shape (rules,).

    The optimum is one of a few, chosen in proportion to the square root of its bound's evidence.
    """
    modes = variational.optima(problem, rng, _MODES_TRIED)
    chosen = max(modes, key=lambda mode: mode.bound / 2 + rng.gumbel())
    return (chosen.uses / _WIDENING).astype(np.int64)
