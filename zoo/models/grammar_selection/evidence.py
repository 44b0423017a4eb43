"""Estimates the evidence of an ambiguous grammar, in two ways.

The estimate is by annealed importance sampling over the trees. A run starts from trees drawn under
a variational optimum's weights w, and passes through the distributions proportional to
w^((1 - b) uses) B(alpha + b uses) as b goes from 0 to 1. That path is short, since its ends are
already alike. Several optima share the work: each is responsible for the trees that it explains
best, so that modes which a run cannot cross are all counted, and none twice.

The cross-check is bridge sampling over the rule probabilities, from Gibbs draws.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp, softmax

from zoo.contract import Evidence
from zoo.models.grammar_selection.forest import Forest
from zoo.models.grammar_selection.inside import compiled, inside, log_probabilities, sample_uses
from zoo.models.grammar_selection.kernel import TreeKernel, draw_log_rules
from zoo.models.grammar_selection.problem import Problem
from zoo.models.grammar_selection.variational import Optimum
from zoo.numerics.draws import batches
from zoo.numerics.importance import log_sum_error

_EDGE_VISITS = 1.5e9
_MAX_SWEEPS, _MIN_SWEEPS = 100_000, 4_000
_NEGLIGIBLE_OPTIMUM = 8.0  # nats below the best bound
_SAME_OPTIMUM = 2.0  # nats of symmetric divergence


@compiled
def _log_step(starts: np.ndarray, alpha: float, uses: np.ndarray, low: float, high: float) -> float:
    """log B(alpha + high * uses) - log B(alpha + low * uses)."""
    total = 0.0
    for left in range(len(starts) - 1):
        mass, used = alpha * (starts[left + 1] - starts[left]), 0
        for count in uses[starts[left] : starts[left + 1]]:
            total += math.lgamma(alpha + high * count) - math.lgamma(alpha + low * count)
            used += count
        total -= math.lgamma(mass + high * used) - math.lgamma(mass + low * used)
    return total


@compiled
def _anneal(
    forest: Forest,
    counts: np.ndarray,
    starts: np.ndarray,
    alpha: float,
    reference: np.ndarray,
    path: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, np.ndarray]:
    """One run's log weight, relative to the reference's normaliser, and its last uses."""
    shares, uses, log_weight = np.empty(len(forest.edges)), np.zeros(len(reference), np.int64), 0.0
    for step in range(len(path) - 1):
        b, next_b = path[step], path[step + 1]
        logs = b * draw_log_rules(starts, alpha + b * uses, rng) + (1 - b) * reference
        inside(forest, logs, shares)
        uses = sample_uses(forest, shares, counts, len(uses), rng)
        log_weight += _log_step(starts, alpha, uses, b, next_b)
        log_weight -= (next_b - b) * (uses * reference).sum()
    return log_weight, uses


def _distinct(optima: list[Optimum]) -> list[Optimum]:
    kept: list[Optimum] = []
    for found in optima:
        gaps = [(found.uses - k.uses) @ (found.log_weights - k.log_weights) for k in kept]
        if (
            found.value > optima[0].value - _NEGLIGIBLE_OPTIMUM
            and min(gaps, default=np.inf) > _SAME_OPTIMUM
        ):
            kept.append(found)
    return kept


def _sweeps(problem: Problem, effort: float) -> int:
    cost = len(problem.forest.edges) + 40 * len(problem.grammar.rules)
    return math.ceil(effort * np.clip(_EDGE_VISITS / cost, _MIN_SWEEPS, _MAX_SWEEPS))


def annealed(
    problem: Problem, optima: list[Optimum], effort: float, rng: np.random.Generator
) -> tuple[Evidence, np.ndarray]:
    """With the posterior mean of the rule probabilities."""
    optima, sweeps = _distinct(optima), _sweeps(problem, effort)
    runs = int(np.clip(sweeps / 500, 16, 200))
    # Slow at both ends: the prior gives way at the first, and trees mix slowest at the last.
    path = np.sin(np.linspace(0, np.pi / 2, max(2, sweeps // runs) + 1)) ** 2
    path[-1] = 1
    references = np.array([found.log_weights for found in optima])
    normalisers = np.array([found.log_normaliser for found in optima])
    shares = softmax([found.value / 2 for found in optima])
    each = np.maximum(2, np.round(runs * shares)).astype(int)

    arguments = problem.forest, problem.counts, problem.grammar.starts, problem.alpha
    log_weights, means = [], []
    for j in np.repeat(np.arange(len(optima)), each):
        log_weight, uses = _anneal(*arguments, references[j], path, rng)
        claims = references @ uses - normalisers + np.log(shares)
        log_weights.append(
            log_weight + normalisers[j] + claims[j] - logsumexp(claims) - np.log(each[j])
        )
        means.append(problem.mean_rules(uses))
    weights = softmax(log_weights)
    groups = np.split(np.array(log_weights), np.cumsum(each)[:-1])
    value, se = float(logsumexp(log_weights)), log_sum_error(groups, rng)
    evidence = Evidence(value, se, "annealed importance sampling", "the sentences")
    return evidence, weights @ np.array(means)


def bridged(
    problem: Problem, start: np.ndarray, effort: float, rng: np.random.Generator
) -> Evidence:
    """Between the posterior and a mixture of its conditional Dirichlets (Meng and Wong 1996)."""
    kernel, state = TreeKernel(problem), {"uses": np.round(start).astype(np.int64)}
    starts, size = problem.grammar.starts, int(np.clip(_sweeps(problem, effort) / 20, 100, 2000))
    kernel.sweep(state, rng, 100)
    visited = []
    for _ in range(2 * size):
        kernel.sweep(state, rng, 2)
        visited.append(state["uses"].copy())
    parts, later = np.split(np.array(visited), 2)
    log_marginals = problem.log_marginal(parts)

    def log_ratios(uses: np.ndarray) -> np.ndarray:
        """Of prior times likelihood to the mixture, at a draw given each of these uses."""
        logs = np.array([draw_log_rules(starts, problem.alpha + row, rng) for row in uses])
        likelihoods = [problem.counts @ log_probabilities(problem.forest, row) for row in logs]
        return likelihoods - logsumexp(logs @ parts.T - log_marginals, axis=1) + np.log(size)

    def solve(posterior: np.ndarray, proposed: np.ndarray) -> float:
        def gap(value: float) -> float:
            return logsumexp(log_expit(proposed - value)) - logsumexp(log_expit(value - posterior))

        both = np.concatenate([posterior, proposed])
        return brentq(gap, both.min() - 1, both.max() + 1)

    posterior, proposed = log_ratios(later), log_ratios(parts)
    runs = [solve(posterior[run], proposed[run]) for run in batches(size)]
    se = float(np.std(runs, ddof=1) / np.sqrt(len(runs)))
    return Evidence(solve(posterior, proposed), se, "bridge sampling", "the sentences")
