"""Estimates the evidence of an ambiguous grammar, in two ways.

The estimate is by annealed importance sampling over the trees. A run starts from trees drawn under
a mixture of fixed rule weights w[j], and passes through the distributions proportional to

    sum_j share[j] P(trees | w[j])^(1 - beta) B(alpha + beta uses)

as beta goes from 0 to 1, where B is the product of the Dirichlets' normalisers. The weights are
variational optima, so the path is short, and modes that a run cannot cross each get their own
runs. Equal weights are among them, for whatever no optimum explains. They get a fixed number of
runs, since those mostly weigh nothing, and a random number of them would be most of the error.

The cross-check is bridge sampling over the rule probabilities, from a Gibbs chain at each optimum.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp, softmax

from zoo.families.grammars.forest import Forest
from zoo.families.grammars.gibbs import draw_log_probabilities, redraw_trees
from zoo.families.grammars.inside import compiled, inside, log_probabilities, sample_uses
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.variational import Optimum
from zoo.findings import Evidence
from zoo.numerics.dirichlet import log_add
from zoo.numerics.draws import batches
from zoo.numerics.importance import log_mean_error
from zoo.priors import Prior

_EDGE_VISITS = 5e8  # the work of one estimate, within the next two limits
_MIN_SWEEPS = 10_000
_MAX_SWEEPS = 600_000
_SHARE_OF_EQUAL_WEIGHTS = 0.05
# A path is made up to this many times shorter, if trial runs show that their log weights would
# still have no more than this standard deviation.
_MOST_SHORTENING = 4
_SMALL_SPREAD = 0.15
_TRIAL_RUNS = 10
_NEGLIGIBLE_OPTIMUM = 8.0  # nats below the best bound
_SAME_OPTIMUM = 2.0  # nats of symmetric divergence
_WARM_UP_SWEEPS = 100
_FEWEST_TO_BRIDGE = 20
_ROWS_AT_ONCE = 32  # few enough for their densities to stay in the processor's cache


def _distinct(optima: list[Optimum]) -> list[Optimum]:
    """Return the optima that are near the best in their bound, each only once."""
    kept: list[Optimum] = []
    for optimum in optima:
        divergences = [
            (optimum.uses - other.uses) @ (optimum.log_weights - other.log_weights)
            for other in kept
        ]
        is_new = min(divergences, default=np.inf) > _SAME_OPTIMUM
        if is_new and optimum.bound > optima[0].bound - _NEGLIGIBLE_OPTIMUM:
            kept.append(optimum)
    return kept


def _affordable_sweeps(problem: Problem, effort: float) -> int:
    return math.ceil(effort * np.clip(_EDGE_VISITS / problem.sweep_cost, _MIN_SWEEPS, _MAX_SWEEPS))


def _log_likelihoods(problem: Problem, log_weights: np.ndarray) -> np.ndarray:
    """Return the corpus's log likelihood under each row of log rule weights."""
    return np.array([problem.counts @ log_probabilities(problem.forest, w) for w in log_weights])


# Annealed importance sampling.


class _Mixture(NamedTuple):
    """The distribution of trees from which runs start.

    Attributes
    ----------
    log_weights : (components, rules)
        Each component's rule weights.
    log_normalisers : (components,)
        The total weight of the corpus's trees under each.
    log_shares : (components,)
        Each one's share of the mixture.
    """

    log_weights: np.ndarray
    log_normalisers: np.ndarray
    log_shares: np.ndarray


def annealed(
    problem: Problem,
    optima: list[Optimum],
    effort: float,
    rng: np.random.Generator,
    prior: Prior | None = None,
) -> tuple[Evidence, np.ndarray]:
    """Estimate the evidence by annealed importance sampling.

    Parameters
    ----------
    problem
        Its grammar must cover the sentences.
    optima
        Its variational optima, the best first.
    effort
        Multiplies the work.
    rng
        The source of randomness.
    prior
        If alpha is learned, each run is reweighted from the problem's alpha to this prior.

    Returns
    -------
    evidence
        With a bootstrap standard error.
    mean : (rules,)
        The posterior mean of the rule probabilities.
    """
    optima = _distinct(optima)
    sweeps = _affordable_sweeps(problem, effort)
    runs = int(np.clip(sweeps / 400, 50, 2000))
    even_runs = math.ceil(_SHARE_OF_EQUAL_WEIGHTS * runs)
    of_optima = softmax([optimum.bound / 2 for optimum in optima])
    shares = [*(1 - even_runs / runs) * of_optima, even_runs / runs]
    rule_logs = np.array([*(optimum.log_weights for optimum in optima), np.log(problem.prior_mean)])
    mixture = _Mixture(rule_logs, _log_likelihoods(problem, rule_logs), np.log(shares))

    longest = max(2, sweeps // runs)
    shortest = max(2, longest // _MOST_SHORTENING)
    trials = rng.choice(len(optima), _TRIAL_RUNS, p=of_optima)
    spread = np.std(_runs(problem, mixture, trials, shortest, rng)[0], ddof=1)
    steps = int(np.clip(shortest * (spread / _SMALL_SPREAD) ** 2, shortest, longest))

    components = np.full(runs, len(optima))
    components[even_runs:] = rng.choice(len(optima), runs - even_runs, p=of_optima)
    log_weights, uses = _runs(problem, mixture, components, steps, rng)
    if prior:
        log_weights -= problem.log_marginal(uses)
        log_weights, mean = problem.over_alpha(prior, uses.astype(float), log_weights)
    else:
        mean = softmax(log_weights) @ problem.mean_given(uses)
    log_total = logsumexp(log_weights)
    errors = [
        math.exp(logsumexp(part) - log_total) * log_mean_error(part, rng)
        for part in np.split(log_weights, [even_runs])
    ]
    value = float(log_total - np.log(runs))
    return Evidence(
        value, math.hypot(*errors), "annealed importance sampling", "the sentences"
    ), mean


def _runs(
    problem: Problem,
    mixture: _Mixture,
    components: np.ndarray,
    steps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log weight and the last uses of a run from each of these components."""
    # Slow at both ends: the prior gives way at the first, and trees mix slowest at the last.
    betas = np.sin(np.linspace(0, np.pi / 2, steps + 1)) ** 2
    betas[-1] = 1
    fixed = problem.forest, problem.counts, problem.grammar.starts, problem.alpha, mixture, betas
    ends = [_anneal(*fixed, component, rng) for component in components.tolist()]
    log_weights, uses = map(np.array, zip(*ends, strict=True))
    return log_weights + problem.log_marginal(uses), uses


@compiled
def _anneal(
    forest: Forest,
    counts: np.ndarray,
    starts: np.ndarray,
    alpha: float,
    mixture: _Mixture,
    betas: np.ndarray,
    component: int,
    rng: np.random.Generator,
) -> tuple[float, np.ndarray]:
    """Return one run's log importance weight less its last trees' log marginal, and their uses.

    A step's factor in the weight has B at the next beta over B at this one, with the same trees.
    Regrouped, that is B of the old trees over B of the new at each beta, where most terms cancel.
    """
    shares = np.zeros(len(forest.edges))
    uses = np.zeros(starts[-1], np.int64)
    concentrations = np.zeros(len(uses))
    tree_logs = np.zeros(len(mixture.log_shares))  # log P(trees | w[j])
    log_weight = 0.0
    for step in range(len(betas) - 1):
        beta = betas[step]
        if step:
            component = _drawn_component(mixture.log_shares, tree_logs, 1 - beta, rng)
        for rule in range(len(uses)):
            concentrations[rule] = alpha + beta * uses[rule]
        logs = draw_log_probabilities(starts, concentrations, rng)
        for rule in range(len(uses)):
            logs[rule] = beta * logs[rule] + (1 - beta) * mixture.log_weights[component, rule]
        inside(forest, logs, shares)
        old_uses = uses
        uses = sample_uses(forest, shares, counts, len(uses), rng)
        for j in range(len(tree_logs)):
            tree_logs[j] = -mixture.log_normalisers[j]
            for rule in range(len(uses)):
                tree_logs[j] += uses[rule] * mixture.log_weights[j, rule]
        log_weight += _log_mixture(mixture.log_shares, tree_logs, 1 - betas[step + 1])
        log_weight -= _log_mixture(mixture.log_shares, tree_logs, 1 - beta)
        log_weight += _log_normaliser_ratio(starts, alpha, beta, old_uses, uses)
    return log_weight, uses


@compiled
def _log_mixture(log_shares: np.ndarray, tree_logs: np.ndarray, power: float) -> float:
    """Return log sum_j share[j] P(trees | w[j])^power."""
    log_total = -np.inf
    for j in range(len(tree_logs)):
        log_total = log_add(log_total, log_shares[j] + power * tree_logs[j])
    return log_total


@compiled
def _drawn_component(
    log_shares: np.ndarray, tree_logs: np.ndarray, power: float, rng: np.random.Generator
) -> int:
    """Draw a j in proportion to its term in `_log_mixture`."""
    log_total = _log_mixture(log_shares, tree_logs, power)
    level = rng.random()
    for j in range(len(tree_logs) - 1):
        level -= math.exp(log_shares[j] + power * tree_logs[j] - log_total)
        if level < 0:
            return j
    return len(tree_logs) - 1


@compiled
def _log_normaliser_ratio(
    starts: np.ndarray, alpha: float, beta: float, old_uses: np.ndarray, uses: np.ndarray
) -> float:
    """Return log B(alpha + beta * old_uses) - log B(alpha + beta * uses)."""
    ratio = 0.0
    for left in range(len(starts) - 1):
        old_total = 0
        total = 0
        for rule in range(starts[left], starts[left + 1]):
            old_total += old_uses[rule]
            total += uses[rule]
            if uses[rule] != old_uses[rule]:
                ratio += math.lgamma(alpha + beta * old_uses[rule])
                ratio -= math.lgamma(alpha + beta * uses[rule])
        prior_total = alpha * (starts[left + 1] - starts[left])
        ratio -= math.lgamma(prior_total + beta * old_total)
        ratio += math.lgamma(prior_total + beta * total)
    return ratio


# Bridge sampling.


def bridged(
    problem: Problem, optima: list[Optimum], effort: float, rng: np.random.Generator
) -> Evidence:
    """Estimate the evidence by bridge sampling (Meng and Wong 1996), given what `annealed` is.

    The bridge is between the posterior and a proposal, which is a mixture of the conditional
    Dirichlets given the trees in the first half of the chains. Chains may never cross between
    modes, so they do not show the modes' weights. The evidence is therefore summed over regions,
    one nearest to each optimum, each with a bridge of its own.
    """
    optima = _distinct(optima)
    draws = int(np.clip(_affordable_sweeps(problem, effort) / 20, 100, 2000))
    earlier_uses, later_uses = np.split(_sampled_uses(problem, optima, 2 * draws, rng), 2)
    log_marginals = problem.log_marginal(earlier_uses)
    earlier_columns = earlier_uses.T.astype(float)
    centres = np.array([optimum.uses for optimum in optima])
    starts = problem.grammar.starts

    def log_ratios(uses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Draw theta given each row; return its log posterior over the proposal, and its region."""
        logs = np.array([draw_log_probabilities(starts, problem.alpha + row, rng) for row in uses])
        parts = np.array_split(logs, 1 + len(logs) // _ROWS_AT_ONCE)
        proposal_over_prior = np.concatenate(
            [_log_mean_exp(part @ earlier_columns - log_marginals) for part in parts]
        )
        regions = (logs @ centres.T - problem.log_marginal(centres)).argmax(axis=1)
        return _log_likelihoods(problem, logs) - proposal_over_prior, regions

    posterior_ratios, posterior_regions = log_ratios(later_uses)
    proposal_ratios, proposal_regions = log_ratios(earlier_uses)

    def log_evidence(rows: slice | np.ndarray) -> float:
        by_region = [
            _bridge(
                posterior_ratios[rows][posterior_regions[rows] == region],
                proposal_ratios[rows][proposal_regions[rows] == region],
                proposals=len(proposal_ratios[rows]),
            )
            for region in np.unique(proposal_regions[rows])
        ]
        return logsumexp(by_region)

    by_batch = [log_evidence(rows) for rows in batches(draws)]
    se = float(np.std(by_batch, ddof=1) / np.sqrt(len(by_batch)))
    return Evidence(float(log_evidence(slice(None))), se, "bridge sampling", "the sentences")


def _log_mean_exp(logs: np.ndarray) -> np.ndarray:
    """Reduce the last axis of finite logs, in a fifth of the time of SciPy's `logsumexp`."""
    greatest = logs.max(axis=-1)
    return greatest + np.log(np.exp(logs - greatest[..., None]).mean(axis=-1))


def _sampled_uses(
    problem: Problem, optima: list[Optimum], draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Return draws of the uses, of shape (draws, rules), from a chain at each optimum in turn."""
    chains = [np.round(optimum.uses).astype(np.int64) for optimum in optima]
    for uses in chains:
        redraw_trees(problem, problem.alpha, uses, rng, _WARM_UP_SWEEPS)
    sampled = []
    for draw in range(draws):
        uses = chains[draw % len(chains)]
        redraw_trees(problem, problem.alpha, uses, rng, sweeps=2)
        sampled.append(uses.copy())
    return np.array(sampled)


def _bridge(posterior: np.ndarray, proposed: np.ndarray, proposals: int) -> float:
    """Return a region's log evidence, from the log ratios of the draws that fell in it."""
    if min(len(posterior), len(proposed)) < _FEWEST_TO_BRIDGE:  # plain importance sampling
        return logsumexp(proposed) - np.log(proposals)

    def imbalance(value: float) -> float:
        of_proposed = _log_mean_exp(log_expit(proposed - value)) + math.log(len(proposed))
        of_posterior = _log_mean_exp(log_expit(value - posterior)) + math.log(len(posterior))
        return float(of_proposed - of_posterior)

    both = np.concatenate([posterior, proposed])
    return brentq(imbalance, both.min() - 20, both.max() + 20) + np.log(len(posterior) / proposals)
