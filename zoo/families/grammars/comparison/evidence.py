"""Estimates the evidence of an ambiguous grammar, in two ways.

The estimate is by annealed importance sampling over the trees. A run starts from trees drawn under
a mixture of fixed rule weights w[j], and passes through the distributions proportional to
sum_j share[j] P(trees | w[j])^(1 - b) B(alpha + b uses) as b goes from 0 to 1. The weights are
variational optima, so the path is short, and modes that a run cannot cross each get their own
runs. Equal weights are among them, for whatever no optimum explains.

The cross-check is bridge sampling over the rule probabilities, from a Gibbs chain at each optimum.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp, softmax

from zoo.families.grammars.forest import Forest
from zoo.families.grammars.inside import compiled, inside, log_probabilities, sample_uses
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.variational import Optimum
from zoo.findings import Evidence
from zoo.models.grammar_selection.kernel import TreeKernel, draw_log_rules
from zoo.numerics.dirichlet import log_add
from zoo.numerics.draws import batches
from zoo.numerics.importance import log_mean_error
from zoo.priors import Prior

_EDGE_VISITS = 5e8
_MAX_SWEEPS, _MIN_SWEEPS = 600_000, 10_000
_SHARE_OF_EQUAL_WEIGHTS = 0.05
_NEGLIGIBLE_OPTIMUM = 8.0  # nats below the best bound
_SAME_OPTIMUM = 2.0  # nats of symmetric divergence
_FEWEST_TO_BRIDGE = 20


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


class _References(NamedTuple):
    log_weights: np.ndarray
    log_normalisers: np.ndarray
    log_shares: np.ndarray


@compiled
def _log_mixture(
    references: _References, log_chances: np.ndarray, power: float, rng: np.random.Generator
) -> tuple[float, int]:
    """log sum_j share[j] chance[j]^power, and a j drawn in proportion to its term."""
    total, chosen = -np.inf, 0
    for j in range(len(log_chances)):
        term = references.log_shares[j] + power * log_chances[j]
        total = log_add(total, term)
        if -rng.standard_exponential() <= term - total:
            chosen = j
    return total, chosen


@compiled
def _anneal(
    forest: Forest,
    counts: np.ndarray,
    starts: np.ndarray,
    alpha: float,
    references: _References,
    path: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, np.ndarray]:
    """One run's log weight, and its last uses of the rules."""
    shares, uses = np.empty(len(forest.edges)), np.zeros(starts[-1], np.int64)
    log_chances, log_weight = np.zeros(len(references.log_shares)), 0.0
    j = _log_mixture(references, log_chances, 1.0, rng)[1]
    for step in range(len(path) - 1):
        b, next_b = path[step], path[step + 1]
        logs = b * draw_log_rules(starts, alpha + b * uses, rng)
        inside(forest, logs + (1 - b) * references.log_weights[j], shares)
        uses = sample_uses(forest, shares, counts, len(uses), rng)
        for k in range(len(log_chances)):
            log_chances[k] = -references.log_normalisers[k]
            for rule in range(len(uses)):
                log_chances[k] += uses[rule] * references.log_weights[k, rule]
        after, j = _log_mixture(references, log_chances, 1 - next_b, rng)
        log_weight += after - _log_mixture(references, log_chances, 1 - b, rng)[0]
        log_weight += _log_step(starts, alpha, uses, b, next_b)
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
    return math.ceil(effort * np.clip(_EDGE_VISITS / problem.sweep_cost, _MIN_SWEEPS, _MAX_SWEEPS))


def annealed(
    problem: Problem,
    optima: list[Optimum],
    effort: float,
    rng: np.random.Generator,
    prior: Prior | None = None,
) -> tuple[Evidence, np.ndarray]:
    """Return the evidence, and the posterior mean of the rule probabilities.

    With a prior on alpha, each run is reweighted from the problem's alpha to that prior.
    """
    optima, sweeps = _distinct(optima), _sweeps(problem, effort)
    runs = int(np.clip(sweeps / 400, 50, 2000))
    # Slow at both ends: the prior gives way at the first, and trees mix slowest at the last.
    path = np.sin(np.linspace(0, np.pi / 2, max(2, sweeps // runs) + 1)) ** 2
    path[-1] = 1
    equal = np.log(problem.mean_rules(np.zeros(len(problem.grammar.rules))))
    tried = np.array([*(found.log_weights for found in optima), equal])
    shares = (1 - _SHARE_OF_EQUAL_WEIGHTS) * softmax([found.value / 2 for found in optima])
    references = _References(
        tried,
        np.array([problem.counts @ log_probabilities(problem.forest, row) for row in tried]),
        np.log([*shares, _SHARE_OF_EQUAL_WEIGHTS]),
    )
    arguments = problem.forest, problem.counts, problem.grammar.starts, problem.alpha, references
    ends = [_anneal(*arguments, path, rng) for _ in range(runs)]
    log_weights, uses = map(np.array, zip(*ends, strict=True))
    mean = softmax(log_weights) @ problem.mean_rules(uses)
    if prior:
        log_weights -= problem.log_marginal(uses)
        log_weights, mean = problem.over_alpha(prior, uses * 1.0, log_weights)
    value, se = float(logsumexp(log_weights) - np.log(runs)), log_mean_error(log_weights, rng)
    evidence = Evidence(value, se, "annealed importance sampling", "the sentences")
    return evidence, mean


def bridged(
    problem: Problem, optima: list[Optimum], effort: float, rng: np.random.Generator
) -> Evidence:
    """Bridge the posterior and a mixture of its conditional Dirichlets (Meng and Wong 1996).

    Chains may never cross between modes, so they do not show the modes' weights. The evidence is
    therefore summed over regions, one nearest to each optimum, each with a bridge of its own.
    """
    optima, kernel, starts = _distinct(optima), TreeKernel(problem), problem.grammar.starts
    size = int(np.clip(_sweeps(problem, effort) / 20, 100, 2000))
    alpha = np.array(problem.alpha)
    states = [{"uses": np.round(found.uses).astype(np.int64), "alpha": alpha} for found in optima]
    visited = []
    for state in states:
        kernel.sweep(state, rng, 100)
    for at in range(2 * size):
        kernel.sweep(state := states[at % len(states)], rng, 2)
        visited.append(state["uses"].copy())
    parts, later = np.split(np.array(visited), 2)
    log_marginals, centres = problem.log_marginal(parts), np.array([o.uses for o in optima])

    def log_ratios(uses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return prior times likelihood over the mixture, and the region, at a draw given each."""
        logs = np.array([draw_log_rules(starts, problem.alpha + row, rng) for row in uses])
        likelihoods = [problem.counts @ log_probabilities(problem.forest, row) for row in logs]
        mixture = logsumexp(logs @ parts.T - log_marginals, axis=1) - np.log(size)
        return likelihoods - mixture, (logs @ centres.T - problem.log_marginal(centres)).argmax(1)

    (posterior, regions), (proposed, proposed_regions) = log_ratios(later), log_ratios(parts)

    def total(run: slice | np.ndarray) -> float:
        ours, theirs = posterior[run], proposed[run]
        return logsumexp(
            [
                _bridge(ours[regions[run] == j], theirs[proposed_regions[run] == j], len(theirs))
                for j in np.unique(proposed_regions[run])
            ]
        )

    runs = [total(run) for run in batches(size)]
    se = float(np.std(runs, ddof=1) / np.sqrt(len(runs)))
    return Evidence(float(total(slice(None))), se, "bridge sampling", "the sentences")


def _bridge(posterior: np.ndarray, proposed: np.ndarray, proposals: int) -> float:
    """Return a region's log evidence, from the log ratios of the draws that fell in it."""
    if min(len(posterior), len(proposed)) < _FEWEST_TO_BRIDGE:  # plain importance sampling
        return logsumexp(proposed) - np.log(proposals)

    def gap(value: float) -> float:
        return logsumexp(log_expit(proposed - value)) - logsumexp(log_expit(value - posterior))

    both = np.concatenate([posterior, proposed])
    return brentq(gap, both.min() - 20, both.max() + 20) + np.log(len(posterior) / proposals)
