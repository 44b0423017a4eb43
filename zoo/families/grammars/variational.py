"""Point fits of the rule probabilities: the variational optimum, and the maximum likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from zoo.families.grammars.inside import inside, outside
from zoo.families.grammars.problem import Problem

_MAX_ITERATIONS = 300
_TOLERANCE = 1e-3  # nats
# A small forest affords more starting points: together they have about this many edges.
_EDGES_OF_ALL_STARTS = 1e5
_FEWEST_STARTS = 12
_MOST_STARTS = 100


class Optimum(NamedTuple):
    """A local optimum of mean-field variational Bayes.

    Attributes
    ----------
    bound
        A lower bound on the log evidence.
    log_weights : (rules,)
        The expected log of each rule's probability.
    uses : (rules,)
        Each rule's expected uses under those weights.
    """

    bound: float
    log_weights: np.ndarray
    uses: np.ndarray


def _expectation(problem: Problem, log_weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the log of the total weight of the corpus's trees, and the expected uses."""
    shares = np.empty(len(problem.forest.edges))
    counts = problem.counts.astype(float)
    log_normaliser = float(counts @ inside(problem.forest, log_weights, shares))
    return log_normaliser, outside(problem.forest, shares, counts, len(log_weights))


def optimum(problem: Problem, uses: np.ndarray, iterations: int = _MAX_ITERATIONS) -> Optimum:
    """Return the optimum that is reached from these expected uses, of shape (rules,)."""
    bound = -np.inf
    for _ in range(iterations):
        shapes = problem.alpha + uses
        log_weights = digamma(shapes) - digamma(problem.grammar.totals(shapes))
        log_normaliser, uses = _expectation(problem, log_weights)
        previous = bound
        bound = log_normaliser - uses @ log_weights + problem.log_marginal(uses)
        if bound - previous < _TOLERANCE:
            break
    return Optimum(float(bound), log_weights, uses)


def first_optimum(problem: Problem) -> Optimum:
    """Return the optimum that is reached from the grammar's own weights, or from equal ones."""
    weights = np.array(problem.grammar.weights or np.zeros(len(problem.grammar.rules)))
    return optimum(problem, weights * problem.counts.sum() + 1)


def optima(problem: Problem, rng: np.random.Generator, starts: int | None = None) -> list[Optimum]:
    """Return the `first_optimum` and others from random starting points, the best first.

    Parameters
    ----------
    problem
        Its grammar must cover the sentences.
    rng
        Draws the starting points.
    starts
        How many in all; by default, as many as the forest's size affords.
    """
    if starts is None:
        affordable = _EDGES_OF_ALL_STARTS / len(problem.forest.edges)
        affordable = np.clip(affordable, _FEWEST_STARTS, _MOST_STARTS)
        starts = int(affordable) if problem.is_ambiguous else 1
    random_uses = rng.gamma(0.5, 20, (starts - 1, len(problem.grammar.rules))) + 1
    reached = [first_optimum(problem), *(optimum(problem, uses) for uses in random_uses)]
    return sorted(reached, key=lambda local: -local.bound)


def maximum_likelihood(problem: Problem, uses: np.ndarray) -> float:
    """Return the log likelihood that EM reaches from these uses; with ambiguity it is local."""
    log_likelihood = -np.inf
    for _ in range(_MAX_ITERATIONS):
        probabilities = uses / np.maximum(problem.grammar.totals(uses), 1e-300)
        previous = log_likelihood
        log_likelihood, uses = _expectation(problem, np.log(np.maximum(probabilities, 1e-30)))
        if log_likelihood - previous < _TOLERANCE / 100:
            break
    return log_likelihood
