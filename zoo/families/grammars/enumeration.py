"""The oracle: a sum over joint parses, which matter only through how often they use each rule."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from zoo.errors import NoExactAnswer
from zoo.families.grammars.grammar import cycle
from zoo.families.grammars.problem import Problem
from zoo.findings import Evidence
from zoo.priors import Prior

type _Sum = dict[int, int]
"""The number of parses with each vector of uses. A vector is packed in one integer, 64 bits a
rule, so that adding the integers adds the vectors."""

_MAX_WORK = 30_000_000  # in additions of one rule's uses
_COST_OF_AN_ADDITION = 20
_MAX_CELLS_OVER_ALPHA = 100_000


class Answer(NamedTuple):
    evidence: Evidence
    mean: np.ndarray
    sd: np.ndarray


def _joint_parses(problem: Problem, effort: float) -> _Sum:
    if path := cycle(problem.grammar.rules):
        raise NoExactAnswer(
            f"The cycle {' -> '.join(problem.grammar.names[left] for left in path)} gives "
            "infinitely many parses. `zoo fit` estimates the evidence, with its error."
        )
    starts, edges, roots = problem.forest
    work = 0

    def product(a: _Sum, b: _Sum, into: _Sum, rule: int = -1) -> _Sum:
        nonlocal work
        work += len(a) * len(b) * (len(problem.grammar.rules) + _COST_OF_AN_ADDITION)
        if work > effort * _MAX_WORK:
            raise NoExactAnswer(
                "The sentences have too many joint parses to enumerate. `zoo fit` estimates the "
                "evidence, with its error."
            )
        own = 0 if rule < 0 else 1 << 64 * rule
        for first, ways in a.items():
            for second, other_ways in b.items():
                uses = first + second + own
                into[uses] = into.get(uses, 0) + ways * other_ways
        return into

    sums: list[_Sum] = [{0: 1}]
    for node in range(1, len(starts) - 1):
        sums.append({})
        for rule, left, right in edges[starts[node] : starts[node + 1]].tolist():
            product(sums[left], sums[right], sums[node], rule)
    total = sums[0]
    for root, count in sorted(
        zip(roots, problem.counts.tolist(), strict=True), key=lambda r: len(sums[r[0]])
    ):
        power = sums[root]
        while count:  # by squaring
            total = product(total, power, {}) if count % 2 else total
            power = product(power, power, {}) if (count := count // 2) else power
    return total


def _only_uses(problem: Problem) -> np.ndarray:
    starts, edges, roots = problem.forest
    flows = Counter(dict(zip(roots.tolist(), problem.counts.tolist(), strict=True)))
    uses = np.zeros(len(problem.grammar.rules) + 1)
    for node in range(len(starts) - 2, 0, -1):
        rule, left, right = edges[starts[node]].tolist()
        uses[rule] += flows[node]
        flows[left] += flows[node]
        flows[right] += flows[node]
    return uses[:-1]


def _parses(problem: Problem, effort: float) -> tuple[np.ndarray, np.ndarray, str]:
    """Return each vector of uses, the log of its number of joint parses, and the method."""
    if not problem.is_ambiguous:
        return _only_uses(problem)[None], np.zeros(1), "closed form"
    parses, size = _joint_parses(problem, effort), 8 * len(problem.grammar.rules)
    uses = np.array([np.frombuffer(key.to_bytes(size, "little"), "<i8") for key in parses])
    return uses, np.array([math.log(ways) for ways in parses.values()]), "enumeration"


def with_alpha_learned(
    problem: Problem, prior: Prior, effort: float = 1
) -> tuple[Evidence, np.ndarray]:
    """Return the evidence, and the mean of each rule's probability."""
    uses, log_ways, method = _parses(problem, effort)
    if len(uses) > 1 and uses.size > _MAX_CELLS_OVER_ALPHA:
        raise NoExactAnswer("The joint parses are too many to sum at every alpha.")
    logs, mean = problem.over_alpha(prior, uses * 1.0, log_ways)
    method += ", and quadrature over alpha"
    return Evidence(float(logsumexp(logs)), 0.0, method, "the sentences"), mean


def posterior(problem: Problem, effort: float = 1) -> Answer:
    """The evidence, and each rule's probability. The grammar must cover the sentences."""
    uses, log_ways, method = _parses(problem, effort)
    logs = log_ways + problem.log_marginal(uses)
    weights, means = softmax(logs), problem.mean_rules(uses)
    variances = means * (1 - means) / (problem.grammar.totals(problem.alpha + uses) + 1)
    sd = np.sqrt(weights @ (variances + (means - weights @ means) ** 2))
    return Answer(
        Evidence(float(logsumexp(logs)), 0.0, method, "the sentences"), weights @ means, sd
    )
