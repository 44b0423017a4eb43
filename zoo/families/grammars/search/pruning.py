"""Fits a grammar's rule probabilities, and drops the rules that do not pay for themselves.

The score is the entropy of the trees plus the log marginal probability of their expected rule
counts, which is a lower bound on the log evidence.
"""

import math
from typing import NamedTuple

import numpy as np

from zoo.families.grammars.forest import Forest
from zoo.families.grammars.inside import compiled, inside, outside
from zoo.families.grammars.problem import Problem

_UNUSED = 0.03  # expected uses below which a rule is dropped untested
_NEGLIGIBLE_FLOW = 1e-6
_CONVERGED = 0.05  # nats
_MAX_VISITS = 2e8
_WORTH_TESTING = 5.0  # uses for each nat of a rule's cost; one with more is sure to pay


class Pruned(NamedTuple):
    """A fitted grammar.

    Attributes
    ----------
    bound
        The lower bound on the log evidence, or -inf if some sentence has no tree.
    uses : (rules,)
        Each rule's expected uses, which are 0 if it was dropped.
    visits
        The work that was done, in visits to an edge.
    """

    bound: float
    uses: np.ndarray
    visits: int


def pruned(
    problem: Problem, uses: np.ndarray, costs: np.ndarray, trusted: np.ndarray, steps: int
) -> Pruned:
    """Fit by EM, then try the grammar without each little-used rule, from the least used.

    Parameters
    ----------
    problem
        The grammar and its forest, with the counts as floats.
    uses : (rules,)
        The expected uses to start from.
    costs : (rules,)
        What each rule costs in the log prior.
    trusted : (rules,)
        A rule that has at least this many uses is not tested.
    steps
        The most steps of EM before the tests.
    """
    fitter = _Fitter(problem)
    is_unambiguous = len(problem.forest.edges) == len(problem.forest.starts) - 2
    if is_unambiguous:
        bound, uses = fitter.step(uses)
        return Pruned(bound, uses, fitter.visits)
    bound, uses = fitter.converge(-np.inf, uses, steps)
    if bound == -np.inf:
        return Pruned(bound, uses, fitter.visits)

    score = bound - costs @ (uses > 0)
    has_dropped = False
    doubtful = np.flatnonzero((uses > 0) & (uses < trusted) & (uses < _WORTH_TESTING * costs))
    for rule in doubtful[np.argsort(uses[doubtful], kind="stable")]:
        if uses[rule] and fitter.visits < _MAX_VISITS:
            without = uses.copy()
            without[rule] = 0
            new_bound, new_uses = fitter.step(without)
            new_score = new_bound - costs @ (new_uses > 0)
            if new_score > score:
                bound = new_bound
                uses = new_uses
                score = new_score
                has_dropped = True
    if has_dropped:
        bound, uses = fitter.converge(bound, uses, 3)
    return Pruned(bound, uses, fitter.visits)


class _Fitter:
    """Runs EM on a forest that it thins as the fit settles, and counts the work."""

    def __init__(self, problem: Problem):
        self.problem = problem
        self.forest = problem.forest
        self.shares = np.empty(len(problem.forest.edges))
        self.visits = 0

    def step(self, uses: np.ndarray) -> tuple[float, np.ndarray]:
        problem = self.problem
        self.visits += len(self.forest.edges) + 10 * len(uses) + 300
        return _expectation(
            self.forest, problem.counts, problem.grammar.lefts, problem.alpha, uses, self.shares
        )

    def converge(self, bound: float, uses: np.ndarray, steps: int) -> tuple[float, np.ndarray]:
        for step in range(steps):
            previous = bound
            bound, uses = self.step(uses)
            if abs(bound - previous) < _CONVERGED or bound == -np.inf:
                break
            if step % 5 == 1:
                self.forest = _likely_part(self.forest, self.shares, uses)
        return bound, uses


@compiled
def _expectation(
    forest: Forest,
    counts: np.ndarray,
    lefts: np.ndarray,
    alpha: float,
    uses: np.ndarray,
    shares: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Return the bound and the expected uses, under probabilities in proportion to `uses`."""
    totals = np.zeros(lefts[-1] + 1)
    logs = np.zeros(len(uses))
    for rule in range(len(uses)):
        totals[lefts[rule]] += uses[rule]
    for rule in range(len(uses)):
        logs[rule] = math.log(uses[rule] / totals[lefts[rule]]) if uses[rule] > 0 else -np.inf
    bound = 0.0
    for sentence, log_probability in enumerate(inside(forest, logs, shares)):
        bound += counts[sentence] * log_probability
    if bound == -np.inf:
        return bound, uses

    # The log likelihood less the trees' expected log probability is their entropy.
    uses = outside(forest, shares, counts, len(uses))
    totals = np.zeros(lefts[-1] + 1)
    of_no_uses = math.lgamma(alpha)
    prior_totals = np.zeros(lefts[-1] + 1)
    for rule in range(len(uses)):
        if uses[rule] > _UNUSED:
            bound += math.lgamma(alpha + uses[rule]) - of_no_uses - uses[rule] * logs[rule]
            totals[lefts[rule]] += uses[rule]
            prior_totals[lefts[rule]] += alpha
        else:
            uses[rule] = 0
    for left, prior_total in enumerate(prior_totals):
        if prior_total:
            bound += math.lgamma(prior_total) - math.lgamma(prior_total + totals[left])
    return bound, uses


@compiled
def _likely_part(forest: Forest, shares: np.ndarray, uses: np.ndarray) -> Forest:
    """Return the forest without the edges that next to no tree passes through."""
    starts, edges, roots = forest
    flows = np.zeros(len(starts) - 1)
    is_kept = np.zeros(len(edges), np.bool_)
    for root in roots:
        flows[root] = 1
    for node in range(len(flows) - 1, 0, -1):
        first = starts[node]
        stop = starts[node + 1] if flows[node] else first
        for edge in range(first, stop):
            flow = flows[node] * shares[edge]
            rule = edges[edge, 0]
            is_live = flow > _NEGLIGIBLE_FLOW and (rule < 0 or uses[rule] > 0)
            # An edge with at least an even share stays, so that its node keeps one.
            if is_live or shares[edge] * (stop - first) > 0.999:
                is_kept[edge] = True
                flows[edges[edge, 1]] += flow
                flows[edges[edge, 2]] += flow

    new_numbers = np.zeros(len(flows), np.int64)
    new_starts = np.zeros(len(starts), np.int64)
    new_edges = np.empty((len(edges), 3), np.int32)
    node_count = 1
    edge_count = 0
    for node in range(1, len(flows)):
        if flows[node]:
            for edge in range(starts[node], starts[node + 1]):
                if is_kept[edge]:
                    new_edges[edge_count, 0] = edges[edge, 0]
                    new_edges[edge_count, 1] = new_numbers[edges[edge, 1]]
                    new_edges[edge_count, 2] = new_numbers[edges[edge, 2]]
                    edge_count += 1
            new_numbers[node] = node_count
            node_count += 1
            new_starts[node_count] = edge_count
    new_roots = np.zeros(len(roots), np.int64)
    for sentence, root in enumerate(roots):
        new_roots[sentence] = new_numbers[root]
    return Forest(new_starts[: node_count + 1], new_edges[:edge_count], new_roots)
