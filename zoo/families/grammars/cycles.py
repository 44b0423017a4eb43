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
from zoo.families.grammars.grammar import Grammar, Rule, Symbol, nullable

_DOUBLINGS = _NEWTON_STEPS = 30
_MAX_EDGES = 2_000_000

type _Way = tuple[int, int, int]
"""A rule or -1, and two nodes. Node 0 has the value 1."""
type _Short = tuple[int, int, tuple[Symbol, ...]]
"""A head, a rule or -1, and at most two symbols."""


class Unfolded(NamedTuple):
    grammar: Grammar
    """It has the same sentences, and neither empty rules nor cycles."""
    factors: np.ndarray
    """For each of its rules: the original rule or -1, and the node that multiplies it or 0."""
    edges: np.ndarray
    """Those nodes' edges, as (head, rule, left, right)."""


class _Sums:
    def __init__(self) -> None:
        self.edges: list[tuple[int, int, int, int]] = []

    def node(self, ways: list[_Way]) -> int:
        if len(ways) == 1 and ways[0][0] < 0 and 0 in ways[0][1:]:
            return max(ways[0])
        if len(self.edges) > _MAX_EDGES:
            raise InputError("The grammar has too many empty rules and cycles of unit rules.")
        head = self.edges[-1][0] + 1 if self.edges else 1
        self.edges += [(head, *way) for way in ways]
        return head

    def times(self, a: int, b: int, plus: int | None = None) -> int:
        return self.node([(-1, a, b), *([] if plus is None else [(-1, plus, 0)])])

    def series(self, x: int) -> int:
        total = 0
        for _ in range(_DOUBLINGS):
            total, x = self.times(total, x, total), self.times(x, x)
        return total

    def chains(self, rules: Iterable[_Short], empty: dict[Symbol, int]) -> dict[int, dict]:
        """Return the sums over chains of one or more steps from A to B, all else being empty."""
        steps: dict[tuple[int, Symbol], list[_Way]] = defaultdict(list)
        for head, rule, body in rules:
            if len(body) == 1:
                steps[head, body[0]].append((rule, 0, 0))
            for kept, other in (body, body[::-1]) if len(body) == 2 else ():
                if other in empty:
                    steps[head, kept].append((rule, empty[other], 0))
        rows: dict[int, dict[Symbol, int]] = defaultdict(dict)
        for (head, symbol), ways in steps.items():
            rows[head][symbol] = self.node(ways)
        for middle, through in rows.items():  # Kleene's algorithm
            loops = self.series(through[middle]) if middle in through else 0
            through.update({end: self.times(loops, x) for end, x in through.items()})
            for row in rows.values():
                if row is not through and (first := row.get(middle)) is not None:
                    for end, rest in through.items():
                        row[end] = self.times(first, rest, row.get(end))
        return rows

    def empties(self, rules: list[_Short]) -> dict[Symbol, int]:
        """Return the sum over each symbol's trees that yield no word."""
        empty = nullable([(head, body) for head, _, body in rules])
        rules = [rule for rule in rules if empty.issuperset(rule[2])]
        total: dict[Symbol, int] = {}
        step: dict[Symbol, int] = {}
        for at in range(_NEWTON_STEPS):
            ways: dict[Symbol, list[_Way]] = defaultdict(list)
            for head, rule, body in rules:
                if len(body) == (2 if at else 0) and all(symbol in step for symbol in body):
                    ways[head].append((rule, step[body[0]], step[body[1]]) if at else (rule, 0, 0))
            if not (residuals := {head: self.node(own) for head, own in ways.items()}):
                break
            ways = defaultdict(list, {head: [(-1, x, 0)] for head, x in residuals.items()})
            for head, row in self.chains(rules, total).items():
                ways[head] += [
                    (-1, x, residuals[end]) for end, x in row.items() if end in residuals
                ]
            step = {head: self.node(own) for head, own in ways.items() if own}
            total |= {head: self.times(x, 0, total.get(head)) for head, x in step.items()}
        return total


def unfolded(grammar: Grammar) -> Unfolded:
    short: list[_Short] = []
    count = len(grammar.names)
    for at, (left, body) in enumerate(grammar.rules):
        while len(body) > 2:
            short.append((count, -1, body[:2]))
            body, count = (count, *body[2:]), count + 1
        short.append((left, at, body))
    sums = _Sums()
    chains = sums.chains(short, sums.empties(short))

    # Symbol count + A stands for A's trees whose top rule has words under both its children.
    rules: list[tuple[Rule, int, int]] = [((a, ("",)), -1, 0) for a in range(2 * count)]
    rules += [((count + head, body), rule, 0) for head, rule, body in short if len(body) == 2]
    for head in range(count):
        row = chains[head] | {head: sums.times(0, 0, chains[head].get(head))}
        for end, node in row.items():
            rules.append(((head, (end if isinstance(end, str) else count + end,)), -1, node))
    rules.sort(key=lambda rule: rule[0][0])
    return Unfolded(
        Grammar(("",) * 2 * count, tuple(rule[0] for rule in rules)),
        np.array([rule[1:] for rule in rules], np.int32),
        np.array(sums.edges, np.int32).reshape(-1, 4),
    )
