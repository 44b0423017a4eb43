"""Empty rules and cycles of unit rules, which can give a sentence infinitely many trees.

The forest must stay finite, and its parameters must stay the grammar's own rules. So the parts of
a tree that yield no further word are summed beforehand, in nodes that all substrings share. A
geometric series is the product (1 + x)(1 + x^2)(1 + x^4)..., and the trees of the empty string are
summed by Newton's method, which needs no subtraction (Esparza, Kiefer and Luttenberger 2010).
Every tree is counted once; only those that go round a cycle a billion times are left out.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from zoo.errors import InputError
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.rules import Body, Rule, Symbol, nullable

_DOUBLINGS = 30
_NEWTON_STEPS = 30
_MAX_EDGES = 2_000_000
_ONE = 0
"""The node whose value is 1."""
_NO_RULE = -1

type _Term = tuple[int, int, int]
"""The product of a rule's probability (or of 1, for `_NO_RULE`) and the values of two nodes."""
type _BinaryRule = tuple[int, int, Body]
"""A left side, the original rule's number or `_NO_RULE`, and at most two symbols."""


class Unfolded(NamedTuple):
    """A proper grammar, and what turns its forest into that of the original.

    Attributes
    ----------
    grammar
        It has the same sentences, and neither empty rules nor cycles.
    factors : (rules, 2) int
        For each of its rules: the original rule or -1, and the node that multiplies it or 0.
    edges : (edges, 4) int
        Those nodes' edges, each a parent, a rule or -1, and two children.
    """

    grammar: Grammar
    factors: np.ndarray
    edges: np.ndarray


class _Sums:
    """Arithmetic on the rule probabilities, written as nodes of a forest.

    Each method returns the numbers of nodes, whose values the inside algorithm will compute.
    """

    def __init__(self) -> None:
        self.edges: list[tuple[int, int, int, int]] = []

    def sum(self, terms: list[_Term]) -> int:
        if len(terms) == 1 and terms[0][0] == _NO_RULE and _ONE in terms[0][1:]:
            return max(terms[0])  # 1 times a node is that node
        if len(self.edges) > _MAX_EDGES:
            raise InputError("The grammar has too many empty rules and cycles of unit rules.")
        node = self.edges[-1][0] + 1 if self.edges else 1
        self.edges += [(node, *term) for term in terms]
        return node

    def product(self, first: int, second: int, *, plus: int | None = None) -> int:
        terms = [(_NO_RULE, first, second)]
        if plus is not None:
            terms.append((_NO_RULE, plus, _ONE))
        return self.sum(terms)

    def geometric_series(self, ratio: int) -> int:
        total = _ONE
        power = ratio
        for _ in range(_DOUBLINGS):
            total = self.product(total, power, plus=total)
            power = self.product(power, power)
        return total

    def single_steps(
        self, rules: Iterable[_BinaryRule], empty: dict[Symbol, int]
    ) -> dict[int, dict[Symbol, int]]:
        """Return, by A and B, the sum over the rules that take A to B with all else empty."""
        terms: dict[tuple[int, Symbol], list[_Term]] = defaultdict(list)
        for left, rule, body in rules:
            if len(body) == 1:
                terms[left, body[0]].append((rule, _ONE, _ONE))
            elif len(body) == 2:
                for kept, other in (body, body[::-1]):
                    if other in empty:
                        terms[left, kept].append((rule, empty[other], _ONE))
        steps: dict[int, dict[Symbol, int]] = defaultdict(dict)
        for (left, symbol), summands in terms.items():
            steps[left][symbol] = self.sum(summands)
        return steps

    def chains(
        self, rules: Iterable[_BinaryRule], empty: dict[Symbol, int]
    ) -> dict[int, dict[Symbol, int]]:
        """Return the same over chains of one or more such steps, by Kleene's algorithm."""
        rows = self.single_steps(rules, empty)
        for middle, onward in rows.items():
            loops = self.geometric_series(onward[middle]) if middle in onward else _ONE
            onward.update({end: self.product(loops, node) for end, node in onward.items()})
            for row in rows.values():
                if row is not onward and middle in row:
                    to_middle = row[middle]
                    for end, from_middle in onward.items():
                        row[end] = self.product(to_middle, from_middle, plus=row.get(end))
        return rows

    def empty_trees(self, rules: list[_BinaryRule]) -> dict[Symbol, int]:
        """Return the sum over each symbol's trees that yield no word, by Newton's method."""
        may_be_empty = nullable([(left, body) for left, _, body in rules])
        rules = [rule for rule in rules if may_be_empty.issuperset(rule[2])]
        totals: dict[Symbol, int] = {}
        increments: dict[Symbol, int] = {}
        for step in range(_NEWTON_STEPS):
            # The equations are quadratic, so after the first step, whose residual is the empty
            # rules, the residual is the quadratic part at the last increment.
            terms: dict[Symbol, list[_Term]] = defaultdict(list)
            for left, rule, body in rules:
                if step == 0 and not body:
                    terms[left].append((rule, _ONE, _ONE))
                elif len(body) == 2 and all(symbol in increments for symbol in body):
                    terms[left].append((rule, increments[body[0]], increments[body[1]]))
            residuals = {left: self.sum(summands) for left, summands in terms.items()}
            if not residuals:
                break

            # The sums over chains invert the linear part.
            terms = defaultdict(list)
            for symbol, residual in residuals.items():
                terms[symbol].append((_NO_RULE, residual, _ONE))
            for left, row in self.chains(rules, totals).items():
                terms[left] += [
                    (_NO_RULE, chain, residuals[end])
                    for end, chain in row.items()
                    if end in residuals
                ]
            increments = {left: self.sum(summands) for left, summands in terms.items() if summands}
            for symbol, increment in increments.items():
                totals[symbol] = self.product(increment, _ONE, plus=totals.get(symbol))
        return totals


def _binarised(grammar: Grammar) -> tuple[list[_BinaryRule], int]:
    """Return rules of at most two symbols, and the number of non-terminals that they have."""
    binary: list[_BinaryRule] = []
    nonterminals = len(grammar.names)
    for rule, (left, body) in enumerate(grammar.rules):
        while len(body) > 2:
            binary.append((nonterminals, _NO_RULE, body[:2]))
            body = (nonterminals, *body[2:])
            nonterminals += 1
        binary.append((left, rule, body))
    return binary, nonterminals


def unfolded(grammar: Grammar) -> Unfolded:
    """Return a proper grammar that gives every sentence the same probability."""
    binary, nonterminals = _binarised(grammar)
    sums = _Sums()
    chains = sums.chains(binary, sums.empty_trees(binary))

    # Symbol `nonterminals + A` stands for A's trees whose top rule has words under both children.
    # Every symbol gets a rule that no sentence can use, since a grammar must define them all.
    rules: list[tuple[Rule, int, int]] = [
        ((left, ("",)), _NO_RULE, _ONE) for left in range(2 * nonterminals)
    ]
    rules += [
        ((nonterminals + left, body), rule, _ONE) for left, rule, body in binary if len(body) == 2
    ]
    for left in range(nonterminals):
        to_itself = sums.product(_ONE, _ONE, plus=chains[left].get(left))
        for end, node in (chains[left] | {left: to_itself}).items():
            symbol = end if isinstance(end, str) else nonterminals + end
            rules.append(((left, (symbol,)), _NO_RULE, node))
    rules.sort(key=lambda entry: entry[0][0])
    return Unfolded(
        Grammar(("",) * 2 * nonterminals, tuple(entry[0] for entry in rules)),
        np.array([entry[1:] for entry in rules], np.int32),
        np.array(sums.edges, np.int32).reshape(-1, 4),
    )
