"""The exact posterior of one grammar's rule probabilities, as a sum over joint parses.

A joint parse is one tree for every count of every sentence. Given one, the posterior is a product
of Dirichlets that depends only on how often each rule is used, so parses with equal uses are
counted together. This is the oracle's arithmetic, and it shares none with `gibbs` or `inside`.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from zoo.errors import NoExactAnswer
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.rules import cycle
from zoo.families.marginals import Dirichlets
from zoo.findings import Evidence
from zoo.priors import Prior

type _Tally = dict[int, int]
"""The number of parses with each vector of uses. A vector is packed in one integer, 64 bits a
rule, so that adding the integers adds the vectors."""

_MAX_WORK = 30_000_000  # in additions of one rule's uses
_OVERHEAD_OF_A_VECTOR = 20  # in the same unit
_MAX_CELLS_OVER_ALPHA = 100_000


class Posterior(NamedTuple):
    """The log evidence, and the mean and sd of each rule's probability, of shape (rules,).

    `distribution` is the whole posterior.
    """

    evidence: Evidence
    mean: np.ndarray
    sd: np.ndarray
    distribution: Dirichlets


def posterior(problem: Problem, effort: float = 1) -> Posterior:
    """Return the exact posterior under the problem's alpha.

    Parameters
    ----------
    problem
        Its grammar must cover the sentences.
    effort
        Multiplies the work that is allowed.

    Raises
    ------
    NoExactAnswer
        If the joint parses are too many.
    """
    uses, log_parses, method = _distinct_uses(problem, effort)
    log_masses = log_parses + problem.log_marginal(uses)
    weights = softmax(log_masses)
    means = problem.mean_given(uses)
    variances = means * (1 - means) / (problem.grammar.totals(problem.alpha + uses) + 1)
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    evidence = Evidence(float(logsumexp(log_masses)), 0.0, method, "the sentences")
    distribution = Dirichlets(weights, problem.alpha + uses, problem.grammar.starts)
    return Posterior(evidence, mean, sd, distribution)


def with_alpha_learned(
    problem: Problem, prior: Prior, effort: float = 1
) -> tuple[Evidence, np.ndarray]:
    """Return the evidence and the mean as `posterior` does, with alpha integrated over a prior."""
    uses, log_parses, method = _distinct_uses(problem, effort)
    if len(uses) > 1 and uses.size > _MAX_CELLS_OVER_ALPHA:
        raise NoExactAnswer("The joint parses are too many to sum at every alpha.")
    log_masses, mean = problem.over_alpha(prior, uses.astype(float), log_parses)
    method += ", and quadrature over alpha"
    return Evidence(float(logsumexp(log_masses)), 0.0, method, "the sentences"), mean


def _distinct_uses(problem: Problem, effort: float) -> tuple[np.ndarray, np.ndarray, str]:
    """Return each vector of uses, the log of its number of joint parses, and the method."""
    if not problem.is_ambiguous:
        return _uses_of_the_only_parse(problem)[None], np.zeros(1), "closed form"
    if path := cycle(problem.grammar.rules):
        raise NoExactAnswer(
            f"The cycle {' -> '.join(problem.grammar.names[left] for left in path)} gives "
            "infinitely many parses. `zoo fit` estimates the evidence, with its error."
        )
    tally = _joint_parses(problem, effort)
    size = 8 * len(problem.grammar.rules)
    uses = np.array([np.frombuffer(packed.to_bytes(size, "little"), "<i8") for packed in tally])
    return uses, np.array([math.log(parses) for parses in tally.values()]), "enumeration"


def _uses_of_the_only_parse(problem: Problem) -> np.ndarray:
    starts, edges, roots = problem.forest
    trees_through = Counter(dict(zip(roots.tolist(), problem.counts.tolist(), strict=True)))
    uses = np.zeros(len(problem.grammar.rules) + 1)  # the last place takes rule -1
    for node in range(len(starts) - 2, 0, -1):
        rule, left, right = edges[starts[node]].tolist()
        uses[rule] += trees_through[node]
        trees_through[left] += trees_through[node]
        trees_through[right] += trees_through[node]
    return uses[:-1]


class _Multiplier:
    """Multiplies tallies, as polynomials in the rule probabilities, until its work is spent."""

    def __init__(self, rules: int, allowed_work: float):
        self.cost_of_a_pair = rules + _OVERHEAD_OF_A_VECTOR
        self.remaining_work = allowed_work

    def require(self, pairs: int) -> None:
        """Give up unless enough work remains to pair this many parses."""
        if pairs * self.cost_of_a_pair > self.remaining_work:
            raise NoExactAnswer(
                "The sentences have too many joint parses to enumerate. `zoo fit` estimates the "
                "evidence, with its error."
            )

    def add_product(self, total: _Tally, first: _Tally, second: _Tally, rule: int = -1) -> _Tally:
        """Add every pairing of two parses to `total`, with one more use of `rule` unless -1."""
        self.require(len(first) * len(second))
        self.remaining_work -= len(first) * len(second) * self.cost_of_a_pair
        one_use = 0 if rule < 0 else 1 << 64 * rule
        for first_uses, first_parses in first.items():
            for second_uses, second_parses in second.items():
                uses = first_uses + second_uses + one_use
                total[uses] = total.get(uses, 0) + first_parses * second_parses
        return total

    def times_power(self, product: _Tally, base: _Tally, exponent: int) -> _Tally:
        """Return `product` times `base` to that power, by repeated squaring."""
        while exponent:
            if exponent % 2:
                product = self.add_product({}, product, base)
            exponent //= 2
            if exponent:
                base = self.add_product({}, base, base)
        return product


def _joint_parses(problem: Problem, effort: float) -> _Tally:
    starts, edges, roots = problem.forest
    multiplier = _Multiplier(len(problem.grammar.rules), effort * _MAX_WORK)
    by_node: list[_Tally] = [{0: 1}]
    for node in range(1, len(starts) - 1):
        by_node.append({})
        for rule, left, right in edges[starts[node] : starts[node + 1]].tolist():
            multiplier.add_product(by_node[node], by_node[left], by_node[right], rule)

    # The least ambiguous sentences come first, which keeps the running product small for longest.
    sentences = zip(roots, problem.counts.tolist(), strict=True)
    joint = by_node[0]
    to_pair_with = sum(len(by_node[root]) for root in roots[problem.counts > 0])
    for root, count in sorted(sentences, key=lambda sentence: len(by_node[sentence[0]])):
        multiplier.require(len(joint) * to_pair_with)  # at least, for the product never shrinks
        to_pair_with -= len(by_node[root]) if count else 0
        joint = multiplier.times_power(joint, by_node[root], count)
    return joint
