"""Inside, outside, best trees and sampled trees, as loops over a packed forest.

An upward pass, `inside` or `best_trees`, fills `shares`: the probability of each edge given its
node. A downward pass, `outside` or `sample_uses`, then sends the sentences' trees down from their
roots by those shares. A node's *flow* is the number of trees that pass through it.

Arrays by rule have one extra place in front, for the edges whose rule is -1. Indices are cast to
unsigned integers so that Numba does not test whether they are negative.
"""

import math

import numpy as np
from numba import njit, uint32, uint64

from zoo.families.grammars.forest import Forest

compiled = njit(cache=True, error_model="numpy")
# For a small function in an inner loop. It allocates nothing, so need not count references.
inlined = njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)

# A probability is a mantissa between 1e-80 and 1e80 times a power of 1e-80, so none underflows.
_UNIT = 1e-80
_LOG_UNIT = math.log(_UNIT)
_POWER_OF_ZERO = 2**40
_MOST_DEALT_SINGLY = 8


@compiled
def inside(forest: Forest, log_weights: np.ndarray, shares: np.ndarray) -> np.ndarray:  # noqa: C901
    """Return each sentence's log probability, summed over its trees.

    Parameters
    ----------
    forest
        The sentences' trees.
    log_weights : (rules,)
        The log of each rule's weight. The weights need not be normalised.
    shares : (edges,)
        Is filled with each edge's share of its node's inside probability.

    Returns
    -------
    (sentences,)
        With -inf for a sentence that has no tree.
    """
    starts, edges, roots = forest
    rule_mantissas = np.zeros(len(log_weights) + 1)
    rule_powers = np.zeros(len(log_weights) + 1, np.int64)
    rule_mantissas[0] = 1
    for place, log_weight in enumerate(log_weights):
        if log_weight > -1e9:
            rule_powers[place + 1] = int(log_weight / _LOG_UNIT)
            rule_mantissas[place + 1] = math.exp(log_weight - rule_powers[place + 1] * _LOG_UNIT)
        else:
            rule_powers[place + 1] = _POWER_OF_ZERO
            rule_mantissas[place + 1] = 1

    mantissas = np.zeros(len(starts) - 1)
    powers = np.zeros(len(starts) - 1, np.int64)
    mantissas[0] = 1
    for node in range(1, len(mantissas)):
        first = uint64(starts[node])
        stop = uint64(starts[uint64(node + 1)])
        total = 0.0
        least_power = 4 * _POWER_OF_ZERO
        greatest_power = -_POWER_OF_ZERO
        for edge in range(first, stop):
            rule = uint32(edges[edge, 0] + 1)
            left = uint32(edges[edge, 1])
            right = uint32(edges[edge, 2])
            shares[edge] = rule_mantissas[rule] * mantissas[left] * mantissas[right]
            total += shares[edge]
            power = rule_powers[rule] + powers[left] + powers[right]
            least_power = min(least_power, power)
            greatest_power = max(greatest_power, power)
        if least_power != greatest_power:  # rarely, the terms must be brought to one power
            greatest_log = -np.inf
            for edge in range(first, stop):
                power = rule_powers[edges[edge, 0] + 1]
                power += powers[edges[edge, 1]] + powers[edges[edge, 2]]
                shares[edge] = math.log(shares[edge]) + (power - least_power) * _LOG_UNIT
                greatest_log = max(greatest_log, shares[edge])
            shift = int(greatest_log / _LOG_UNIT)
            total = 0.0
            for edge in range(first, stop):
                shares[edge] = math.exp(shares[edge] - shift * _LOG_UNIT)
                total += shares[edge]
            least_power += shift
        if stop - first == 1:  # as at most nodes
            shares[first] = 1
        else:
            inverse = 1 / total
            for edge in range(first, stop):
                shares[edge] *= inverse
        while total < _UNIT:
            total /= _UNIT
            least_power += 1
        while total > 1 / _UNIT:
            total *= _UNIT
            least_power -= 1
        mantissas[node] = total
        powers[node] = min(least_power, _POWER_OF_ZERO)

    logs = np.zeros(len(roots))
    for sentence, root in enumerate(roots):
        logs[sentence] = -np.inf
        if root >= 0 and powers[root] < _POWER_OF_ZERO // 2:
            logs[sentence] = math.log(mantissas[root]) + powers[root] * _LOG_UNIT
    return logs


def log_probabilities(forest: Forest, log_weights: np.ndarray) -> np.ndarray:
    """Return what `inside` does, where the shares are not wanted."""
    return inside(forest, log_weights, np.empty(len(forest.edges)))


@compiled
def best_trees(forest: Forest, log_weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the log probability of each sentence's best tree, by the Viterbi algorithm.

    The parameters are those of `inside`. A node's best edge gets a share of 1, and the others 0.
    """
    starts, edges, roots = forest
    rule_logs = np.zeros(len(log_weights) + 1)
    for rule, log_weight in enumerate(log_weights):
        rule_logs[rule + 1] = log_weight
    node_logs = np.zeros(len(starts) - 1)
    for node in range(1, len(node_logs)):
        best_log = -np.inf
        best_edge = uint64(starts[node])
        for edge in range(uint64(starts[node]), uint64(starts[node + 1])):
            edge_log = rule_logs[uint32(edges[edge, 0] + 1)]
            edge_log += node_logs[uint32(edges[edge, 1])] + node_logs[uint32(edges[edge, 2])]
            shares[edge] = 0
            if edge_log > best_log:
                best_log = edge_log
                best_edge = edge
        node_logs[node] = best_log
        shares[best_edge] = 1
    logs = np.zeros(len(roots))
    for sentence, root in enumerate(roots):
        logs[sentence] = node_logs[root] if root >= 0 else -np.inf
    return logs


@njit(inline="always")
def _add_at_roots(flows: np.ndarray, roots: np.ndarray, counts: np.ndarray) -> None:
    for sentence in range(len(roots)):
        if roots[sentence] >= 0:
            flows[roots[sentence]] += counts[sentence]


@compiled
def outside(forest: Forest, shares: np.ndarray, counts: np.ndarray, rules: int) -> np.ndarray:
    """Return each rule's expected uses, which is the gradient of `counts @ inside(...)`.

    Parameters
    ----------
    forest
        The sentences' trees.
    shares : (edges,)
        As an upward pass left them.
    counts : (sentences,) float
        How many times each sentence counts.
    rules
        How many rules the grammar has, and so the length of the result.
    """
    starts, edges, roots = forest
    flows = np.zeros(len(starts) - 1)
    _add_at_roots(flows, roots, counts)
    uses = np.zeros(rules + 1)
    for node in range(len(flows) - 1, 0, -1):
        if flows[node]:
            for edge in range(uint64(starts[node]), uint64(starts[node + 1])):
                flow = flows[node] * shares[edge]
                uses[uint32(edges[edge, 0] + 1)] += flow
                flows[uint32(edges[edge, 1])] += flow
                flows[uint32(edges[edge, 2])] += flow
    return uses[1:]


@compiled
def sample_uses(
    forest: Forest, shares: np.ndarray, counts: np.ndarray, rules: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw a tree for every count of every sentence, and return how often they use each rule.

    The parameters are those of `outside`, but the counts are integers. Many trees through one node
    are dealt among its edges by binomial draws, so large counts cost no more than small ones.
    """
    starts, edges, roots = forest
    flows = np.zeros(len(starts) - 1, np.int64)
    _add_at_roots(flows, roots, counts)
    uses = np.zeros(rules + 1, np.int64)
    for node in range(len(flows) - 1, 0, -1):
        # The trees that are waiting go to the edges from `first` to `last`.
        waiting = flows[node]
        first = starts[node]
        last = starts[node + 1] - 1
        remaining_share = 1.0
        while waiting:
            edge = first
            flow = waiting
            if first < last and waiting > _MOST_DEALT_SINGLY:
                probability = shares[edge] / max(remaining_share, shares[edge], 1e-300)
                flow = rng.binomial(waiting, probability)
                first += 1
                remaining_share -= shares[edge]
            elif first < last:
                flow = 1
                level = remaining_share * rng.random()
                while edge < last and level >= shares[edge]:
                    level -= shares[edge]
                    edge += 1
            uses[uint32(edges[edge, 0] + 1)] += flow
            flows[uint32(edges[edge, 1])] += flow
            flows[uint32(edges[edge, 2])] += flow
            waiting -= flow
    return uses[1:]
