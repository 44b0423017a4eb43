"""Inside, outside, best trees and sampled trees, as loops over a packed forest."""

import math

import numpy as np
from numba import njit, uint32, uint64

from zoo.families.grammars.forest import Forest

compiled = njit(cache=True, error_model="numpy")
# A probability is a mantissa between 1e-80 and 1e80 times a power of 1e-80, so none underflows.
_UNIT = 1e-80
_LOG_UNIT = math.log(_UNIT)
_ZERO = 2**40  # the power that stands for probability 0
_DEALT_SINGLY = 8


@compiled
def inside(forest: Forest, log_weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each sentence's log probability. Fills `shares` with each edge's share of its node."""
    starts, edges, roots = forest
    weights, depths = np.ones(len(log_weights) + 1), np.zeros(len(log_weights) + 1, np.int64)
    for r, value in enumerate(log_weights):
        depths[r + 1] = int(value / _LOG_UNIT) if value > -1e9 else _ZERO
        weights[r + 1] = math.exp(value - depths[r + 1] * _LOG_UNIT) if value > -1e9 else 1
    mantissas, powers = np.ones(len(starts) - 1), np.zeros(len(starts) - 1, np.int64)
    for node in range(1, len(mantissas)):
        first, stop = uint64(starts[node]), uint64(starts[node + 1])
        total, least, most = 0.0, 4 * _ZERO, -_ZERO
        for at in range(first, stop):
            rule, left, right = (
                uint32(edges[at, 0] + 1),
                uint32(edges[at, 1]),
                uint32(edges[at, 2]),
            )
            shares[at] = weights[rule] * mantissas[left] * mantissas[right]
            total += shares[at]
            power = depths[rule] + powers[left] + powers[right]
            least, most = min(least, power), max(most, power)
        if least != most:
            logs = np.log(shares[first:stop])
            for at in range(first, stop):
                power = depths[edges[at, 0] + 1] + powers[edges[at, 1]] + powers[edges[at, 2]]
                logs[at - first] += (power - least) * _LOG_UNIT
            extra = int(logs.max() / _LOG_UNIT)
            shares[first:stop] = np.exp(logs - extra * _LOG_UNIT)
            total, least = shares[first:stop].sum(), least + extra
        inverse = 1 / total
        for at in range(first, stop):
            shares[at] *= inverse
        while total < _UNIT:
            total, least = total / _UNIT, least + 1
        while total > 1 / _UNIT:
            total, least = total * _UNIT, least - 1
        mantissas[node], powers[node] = total, min(least, _ZERO)
    logs = np.full(len(roots), -np.inf)
    for sentence, root in enumerate(roots):
        if root >= 0 and powers[root] < _ZERO // 2:
            logs[sentence] = math.log(mantissas[root]) + powers[root] * _LOG_UNIT
    return logs


@compiled
def _root_flows(forest: Forest, counts: np.ndarray) -> np.ndarray:
    flows = np.zeros(len(forest.starts) - 1, counts.dtype)
    for sentence, root in enumerate(forest.roots):
        if root >= 0:
            flows[root] += counts[sentence]
    return flows


@compiled
def outside(forest: Forest, shares: np.ndarray, counts: np.ndarray, rules: int) -> np.ndarray:
    """Expected uses of each rule: the gradient of `counts @ inside` in the log weights."""
    starts, edges, _ = forest
    flows, uses = _root_flows(forest, counts), np.zeros(rules + 1)
    for node in range(len(flows) - 1, 0, -1):
        if flows[node]:
            for at in range(uint64(starts[node]), uint64(starts[node + 1])):
                flow = flows[node] * shares[at]
                uses[uint32(edges[at, 0] + 1)] += flow
                flows[uint32(edges[at, 1])] += flow
                flows[uint32(edges[at, 2])] += flow
    return uses[1:]


@compiled
def sample_uses(
    forest: Forest, shares: np.ndarray, counts: np.ndarray, rules: int, rng: np.random.Generator
) -> np.ndarray:
    """Uses of each rule in one sampled tree for every count of every sentence.

    The trees through a node are dealt among its edges together, so large counts cost no more.
    """
    starts, edges, _ = forest
    flows, uses = _root_flows(forest, counts), np.zeros(rules + 1, np.int64)
    for node in range(len(flows) - 1, 0, -1):
        waiting, first, last, rest = flows[node], starts[node], starts[node + 1] - 1, 1.0
        while waiting:
            at, flow = first, waiting
            if first < last and waiting > _DEALT_SINGLY:
                flow = rng.binomial(waiting, shares[at] / max(rest, shares[at], 1e-300))
                first, rest = first + 1, rest - shares[at]
            elif first < last:
                level, flow = rest * rng.random(), 1
                while at < last and level >= shares[at]:
                    level, at = level - shares[at], at + 1
            uses[edges[at, 0] + 1] += flow
            flows[edges[at, 1]] += flow
            flows[edges[at, 2]] += flow
            waiting -= flow
    return uses[1:]


@compiled
def best_trees(forest: Forest, log_weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """As `inside`, but of each sentence's best tree; a node's best edge gets all its share."""
    starts, edges, roots = forest
    weights, logs = np.concatenate((np.zeros(1), log_weights)), np.zeros(len(starts) - 1)
    shares[:] = 0
    for node in range(1, len(logs)):
        best, chosen = -np.inf, uint64(starts[node])
        for at in range(uint64(starts[node]), uint64(starts[node + 1])):
            value = weights[uint32(edges[at, 0] + 1)]
            value += logs[uint32(edges[at, 1])] + logs[uint32(edges[at, 2])]
            if value > best:
                best, chosen = value, at
        logs[node], shares[chosen] = best, 1
    return np.where(roots >= 0, logs[roots], -np.inf)


def log_probabilities(forest: Forest, log_weights: np.ndarray) -> np.ndarray:
    return inside(forest, log_weights, np.empty(len(forest.edges)))
