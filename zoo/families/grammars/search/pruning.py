"""Fits a grammar's rule probabilities, and drops the rules that do not pay for themselves.

The score is the entropy of the trees plus the log marginal probability of their expected rule
counts, which is a lower bound on the log evidence.
"""

import math

import numpy as np

from zoo.families.grammars.forest import Forest
from zoo.families.grammars.inside import compiled, inside, outside

_UNUSED = 0.03  # expected uses below which a rule is dropped untested
_NEGLIGIBLE_FLOW = 1e-6
_CONVERGED = 0.05
_MAX_VISITS = 2e8
_WORTH_TESTING = 5.0  # uses for each nat of a rule's cost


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
    totals, sizes = np.zeros(lefts[-1] + 1), np.zeros(lefts[-1] + 1)
    logs = np.full(len(uses), -np.inf)
    for rule in range(len(uses)):
        totals[lefts[rule]] += uses[rule]
    for rule in range(len(uses)):
        if uses[rule] > 0:
            logs[rule] = math.log(uses[rule] / totals[lefts[rule]])
    bound = 0.0
    for sentence, value in enumerate(inside(forest, logs, shares)):
        bound += counts[sentence] * value
    if bound == -np.inf:
        return bound, uses
    uses = outside(forest, shares, counts, len(uses))
    totals[:] = 0
    for rule in range(len(uses)):
        if uses[rule] > _UNUSED:
            bound += math.lgamma(alpha + uses[rule]) - math.lgamma(alpha) - uses[rule] * logs[rule]
            totals[lefts[rule]] += uses[rule]
            sizes[lefts[rule]] += alpha
        else:
            uses[rule] = 0
    for left in range(len(totals)):
        if sizes[left]:
            bound += math.lgamma(sizes[left]) - math.lgamma(sizes[left] + totals[left])
    return bound, uses


@compiled
def _likely_part(forest: Forest, shares: np.ndarray, uses: np.ndarray) -> Forest:
    """Return the forest without the edges that next to no tree passes through."""
    starts, edges, roots = forest
    flows, kept = np.zeros(len(starts) - 1), np.zeros(len(edges), np.bool_)
    for root in roots:
        flows[root] = 1
    for node in range(len(flows) - 1, 0, -1):
        first, stop = starts[node], starts[node + 1] if flows[node] else 0
        for at in range(first, stop):
            flow = flows[node] * shares[at]
            is_live = flow > _NEGLIGIBLE_FLOW and (edges[at, 0] < 0 or uses[edges[at, 0]] > 0)
            if is_live or shares[at] * (stop - first) > 0.999:  # a node keeps at least one edge
                kept[at] = True
                flows[edges[at, 1]] += flow
                flows[edges[at, 2]] += flow
    numbers, new_starts = np.zeros(len(flows), np.int64), np.zeros(len(starts), np.int64)
    new_edges, nodes, made = np.empty_like(edges), 1, 0
    for node in range(1, len(flows)):
        if flows[node]:
            for at in range(starts[node], starts[node + 1]):
                if kept[at]:
                    new_edges[made, 0] = edges[at, 0]
                    new_edges[made, 1] = numbers[edges[at, 1]]
                    new_edges[made, 2] = numbers[edges[at, 2]]
                    made += 1
            numbers[node], nodes = nodes, nodes + 1
            new_starts[nodes] = made
    return Forest(new_starts[: nodes + 1], new_edges[:made], numbers[roots])


def pruned(
    forest: Forest,
    counts: np.ndarray,
    lefts: np.ndarray,
    alpha: float,
    uses: np.ndarray,
    costs: np.ndarray,
    trusted: np.ndarray,
    steps: int,
) -> tuple[float, np.ndarray, int]:
    """Return the bound, each rule's expected uses, and the number of edges visited.

    `costs` are the rules' costs in the prior. A rule that keeps its `trusted` uses is not tested.
    """
    visits, shares = 0, np.empty(len(forest.edges))

    def step(uses: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal visits
        visits += len(forest.edges) + 10 * len(uses) + 300
        return _expectation(forest, counts, lefts, alpha, uses, shares)

    def fitted(bound: float, uses: np.ndarray, steps: int) -> tuple[float, np.ndarray]:
        nonlocal forest
        for at in range(steps):
            before, (bound, uses) = bound, step(uses)
            if abs(bound - before) < _CONVERGED or bound == -np.inf:
                break
            if at % 5 == 1:
                forest = _likely_part(forest, shares, uses)
        return bound, uses

    if len(forest.edges) == len(forest.starts) - 2:  # no sentence has two trees
        return *step(uses), visits
    bound, uses = fitted(-np.inf, uses, steps)
    if bound == -np.inf:
        return bound, uses, visits
    score, before = bound - costs @ (uses > 0), uses
    doubtful = np.flatnonzero((uses > 0) & (uses < trusted) & (uses < _WORTH_TESTING * costs))
    for rule in doubtful[np.argsort(uses[doubtful], kind="stable")]:
        if uses[rule] and visits < _MAX_VISITS:
            without = uses.copy()
            without[rule] = 0
            new_bound, new_uses = step(without)
            if (new_score := new_bound - costs @ (new_uses > 0)) > score:
                bound, uses, score = new_bound, new_uses, new_score
    if uses is not before:
        bound, uses = fitted(bound, uses, 3)
    return bound, uses, visits
