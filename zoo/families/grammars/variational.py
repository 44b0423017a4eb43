"""Point fits of the rule probabilities: the variational optimum, and the maximum likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from zoo.families.grammars.inside import inside, outside
from zoo.families.grammars.problem import Problem

_MAX_ITERATIONS = 300
_STARTS, _EDGE_VISITS = (12, 100), 1e5
_TOLERANCE = 1e-3


class Optimum(NamedTuple):
    value: float
    """A lower bound on the log evidence, or a log likelihood."""
    log_weights: np.ndarray
    uses: np.ndarray


def _expectation(problem: Problem, log_weights: np.ndarray) -> tuple[float, np.ndarray]:
    shares, counts = np.empty(len(problem.forest.edges)), problem.counts.astype(float)
    log_normaliser = float(counts @ inside(problem.forest, log_weights, shares))
    return log_normaliser, outside(problem.forest, shares, counts, len(log_weights))


def bound(problem: Problem, uses: np.ndarray, iterations: int = _MAX_ITERATIONS) -> Optimum:
    """Mean-field variational Bayes, starting from these expected uses of the rules."""
    best = -np.inf
    for _ in range(iterations):
        shapes = problem.alpha + uses
        log_weights = digamma(shapes) - digamma(problem.grammar.totals(shapes))
        log_normaliser, uses = _expectation(problem, log_weights)
        previous, best = best, log_normaliser - uses @ log_weights + problem.log_marginal(uses)
        if best - previous < _TOLERANCE:
            break
    return Optimum(float(best), log_weights, uses)


def optima(problem: Problem, rng: np.random.Generator, starts: int | None = None) -> list[Optimum]:
    """From the grammar's own weights, or equal ones, and from random ones; the best first."""
    rules = len(problem.grammar.rules)
    affordable = int(np.clip(_EDGE_VISITS / len(problem.forest.edges), *_STARTS))
    starts = starts or (affordable if problem.is_ambiguous else 1)
    own = np.array(problem.grammar.weights or np.zeros(rules)) * problem.counts.sum()
    beginnings = [own + 1, *rng.gamma(0.5, 20, (starts - 1, rules)) + 1]
    return sorted((bound(problem, uses) for uses in beginnings), key=lambda found: -found.value)


def maximum_likelihood(problem: Problem, uses: np.ndarray) -> float:
    """Expectation maximisation from these uses; with ambiguity, a local maximum."""
    best = -np.inf
    for _ in range(_MAX_ITERATIONS):
        shares = uses / np.maximum(problem.grammar.totals(uses), 1e-300)
        previous, (best, uses) = best, _expectation(problem, np.log(np.maximum(shares, 1e-30)))
        if best - previous < _TOLERANCE / 100:
            break
    return best
