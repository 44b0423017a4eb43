"""Parses a corpus once into one packed forest.

A node is a non-terminal, or the first symbols of some rules, over a substring. What lies under a
node does not depend on the sentence around it, so all the sentences share their nodes.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from zoo.errors import InputError
from zoo.families.grammars.cycles import unfolded
from zoo.families.grammars.grammar import Grammar, is_proper, unit_order
from zoo.readers.sentences.reader import Sentence

_MAX_SUBSTRINGS = 3_000_000
_MAX_EDGES = 32_000_000
_MAX_TRANSITIONS = 100_000_000


class TooAmbiguous(InputError):
    pass


class Forest(NamedTuple):
    """Node 0 stands for any terminal, and children come before their parents.

    Node n is built in any of the ways `edges[starts[n] : starts[n + 1]]`. An edge is a rule and two
    children; the rule is -1 for the first symbols of longer rules, so binarising adds no parameter.
    """

    starts: np.ndarray
    edges: np.ndarray
    roots: np.ndarray
    """Each sentence's node, or -1 if it has no parse."""


class Substrings:
    """The distinct substrings of some sentences, each after the two that are one word shorter."""

    def __init__(self, sentences: Sequence[Sentence]):
        self.sentences = sentences
        self.terminals = {t: at for at, t in enumerate(sorted({t for s in sentences for t in s}))}
        ids: dict[tuple[int, str], int] = {}
        rows: list[tuple[int, int, int]] = []
        starting, ending, wholes = set(), set(), []
        for sentence in sentences:
            if len(rows) + len(sentence) ** 2 / 2 > _MAX_SUBSTRINGS:
                raise InputError(
                    f"The sentences have over {_MAX_SUBSTRINGS:,} distinct substrings, the limit. "
                    "Use fewer with --levels, or shorter ones."
                )
            ending_here: list[int] = []  # from the shortest
            for word in sentence:
                before, ending_here = [-1, *ending_here], []
                for prefix in before:
                    if (prefix, word) not in ids:
                        ids[prefix, word] = len(rows)
                        rows.append((prefix, (ending_here or [-1])[-1], self.terminals[word]))
                    ending_here.append(ids[prefix, word])
                starting.add(ending_here[-1])
            ending.update(ending_here)
            wholes.append(ending_here[-1])
        self.wholes = np.array(wholes)
        flags = [(at in starting, at in ending) for at in range(len(rows))]
        self.table = np.column_stack([rows, flags]).astype(np.int32)
        """Without its last word; without its first; its last word; starts a sentence; ends one."""


class _Trie(NamedTuple):
    """The right sides. Symbols are the non-terminals, then the corpus's terminals."""

    transitions: np.ndarray
    rows: np.ndarray
    """Each state's row of transitions, or -1 if it has none."""
    rule_starts: np.ndarray
    rules: np.ndarray
    lefts: np.ndarray
    order: np.ndarray
    only_at: np.ndarray
    """Whether each non-terminal can occur only at the start of a sentence, and only at the end."""


def _trie(grammar: Grammar, terminals: dict[str, int]) -> _Trie:
    count = len(grammar.names)
    steps: dict[tuple[int, int], int] = {}
    ends = np.full(len(grammar.rules), -1)
    for at, (_, body) in enumerate(grammar.rules):
        if all(isinstance(symbol, int) or symbol in terminals for symbol in body):
            state = 0
            for symbol in body:
                code = symbol if isinstance(symbol, int) else count + terminals[symbol]
                state = steps.setdefault((state, code), len(steps) + 1)
            ends[at] = state
    parents = {state: row for row, state in enumerate({0: 0} | {s: 0 for s, _ in steps})}
    if len(parents) * (count + len(terminals)) > _MAX_TRANSITIONS:
        raise InputError("The grammar has too many rules and symbols; use fewer sentences or tags.")
    rows = np.array([parents.get(state, -1) for state in range(len(steps) + 1)])
    transitions = np.zeros((len(parents), count + len(terminals)), np.int32)
    for (source, code), state in steps.items():
        transitions[parents[source], code] = state

    only_at = np.ones((count, 2), dtype=bool)
    for side in (0, 1):
        inner, outermost = set[int | str](), defaultdict(list)
        for left, body in grammar.rules:
            inner.update(body[:-1] if side else body[1:])
            outermost[left].append(body[-side])
        waiting = [symbol for symbol in inner if isinstance(symbol, int)]
        for left in waiting:
            only_at[left, side] = False
            waiting += {s for s in outermost.pop(left, ()) if isinstance(s, int)}
    rules = np.argsort(ends, kind="stable")
    rule_starts = np.searchsorted(ends[rules], np.arange(len(steps) + 2))
    order = np.array(unit_order(grammar.rules))
    return _Trie(transitions, rows, rule_starts, rules, grammar.lefts, order, only_at)


@njit(cache=True)
def _chart(table: np.ndarray, trie: _Trie, room: int) -> tuple[np.ndarray, np.ndarray]:
    """Bottom-up: edges as (head, rule, left, right), and each substring's start node, or -1.

    No start nodes are returned if the edges need more room.
    """
    transitions, rows, rule_starts, rules, lefts, order, only_at = trie
    count, spare = len(order), len(rules) + len(rows) + 2
    edges = np.empty((room + spare, 4), np.int32)
    complete, partial = np.empty((room + spare, 2), np.int32), np.empty((room + spare, 2), np.int32)
    ends = np.zeros((len(table) + 1, 2), np.int64)  # of each substring's complete and partial items
    node_of, stamps = np.zeros(count + len(rows), np.int32), np.full(count + len(rows), -1)
    tops, prefixes = np.full(len(table), -1, np.int32), np.empty(len(table), np.int32)
    made, nodes, completes, partials = 0, 1, 0, 0

    for x in range(len(table)):

        def link(key: int, rule: int, left: int, right: int) -> None:
            nonlocal made, nodes
            if stamps[key] != x:  # noqa: B023
                stamps[key], node_of[key] = x, nodes  # noqa: B023
                nodes += 1
            edges[made, 0], edges[made, 1] = node_of[key], rule
            edges[made, 2], edges[made, 3] = left, right
            made += 1

        def finish(state: int, left: int, right: int) -> None:
            for at in range(rule_starts[state], rule_starts[state + 1]):
                head = lefts[rules[at]]
                if only_at[head, 0] <= table[x, 3] and only_at[head, 1] <= table[x, 4]:  # noqa: B023
                    link(head, rules[at], left, right)

        length, prefix = 0, table[x, 0]
        while prefix >= 0:
            prefixes[length], prefix, length = prefix, table[prefix, 0], length + 1
        suffix = table[x, 1]
        for split in range(length - 1, -1, -1):
            prefix = prefixes[split]
            for a in range(ends[prefix, 1], ends[prefix + 1, 1]):
                for b in range(ends[suffix, 0], ends[suffix + 1, 0]):
                    state = transitions[partial[a, 0], complete[b, 0]]
                    if state:
                        if max(made, partials) >= room:
                            return edges, tops[:0]
                        finish(state, partial[a, 1], complete[b, 1])
                        if rows[state] >= 0:
                            is_new = stamps[count + state] != x
                            link(count + state, -1, partial[a, 1], complete[b, 1])
                            if is_new:
                                partial[partials, 0] = rows[state]
                                partial[partials, 1] = node_of[count + state]
                                partials += 1
            suffix = table[suffix, 1]

        for at in range(0 if length else -1, count):
            symbol = count + table[x, 2] if at < 0 else order[at]
            if at < 0 or stamps[symbol] == x:
                if max(made, completes, partials) >= room:
                    return edges, tops[:0]
                node, state = 0 if at < 0 else node_of[symbol], transitions[0, symbol]
                complete[completes, 0], complete[completes, 1] = symbol, node
                completes += 1
                if state:
                    finish(state, node, 0)
                    if rows[state] >= 0:
                        partial[partials, 0], partial[partials, 1] = rows[state], node
                        partials += 1
        ends[x + 1, 0], ends[x + 1, 1] = completes, partials
        if stamps[0] == x:
            tops[x] = node_of[0]
    return edges[:made], tops


@njit(cache=True)
def _pruned(edges: np.ndarray, roots: np.ndarray) -> Forest:
    """Keep what some sentence uses, with nodes numbered in the order they were finished."""
    size = edges[:, 0].max() + 1 if len(edges) else 1
    used, ranks, ways = np.zeros(size, np.bool_), np.zeros(size, np.int32), np.zeros(size, np.int64)
    used[roots[roots >= 0]] = True
    nodes = 0
    for at in range(len(edges) - 1, -1, -1):
        head = edges[at, 0]
        if used[head]:
            used[edges[at, 2]] = used[edges[at, 3]] = True
            if not ways[head]:
                ranks[head], nodes = nodes, nodes + 1
            ways[head] += 1
    numbers, starts = np.where(ways > 0, nodes - ranks, 0), np.zeros(nodes + 2, np.int64)
    starts[numbers + 1] = ways
    starts = np.cumsum(starts)
    kept, filled = np.empty((starts[-1], 3), np.int32), starts.copy()
    for at in range(len(edges)):
        node = numbers[edges[at, 0]]
        if node:
            kept[filled[node], 0] = edges[at, 1]
            kept[filled[node], 1], kept[filled[node], 2] = (
                numbers[edges[at, 2]],
                numbers[edges[at, 3]],
            )
            filled[node] += 1
    return Forest(starts, kept, np.where(roots >= 0, numbers[np.maximum(roots, 0)], -1))


def _edges(grammar: Grammar, substrings: Substrings) -> tuple[np.ndarray, np.ndarray]:
    trie, room = _trie(grammar, substrings.terminals), _MAX_EDGES // 16
    while room <= _MAX_EDGES:  # untouched room costs no memory
        edges, tops = _chart(substrings.table, trie, room)
        if len(tops):
            return edges, tops[substrings.wholes]
        room *= 4
    raise TooAmbiguous(
        f"The parse forest would have over {_MAX_EDGES:,} edges, the limit. Use fewer or shorter "
        "sentences, or a less ambiguous grammar."
    )


def parse(grammar: Grammar, substrings: Substrings) -> Forest:
    if is_proper(grammar.rules):
        return _pruned(*_edges(grammar, substrings))
    plain, factors, shared = unfolded(grammar)
    edges, roots = _edges(plain, substrings)
    offset = shared[:, 0].max(initial=0)
    rules, nodes = factors[edges[:, 1]].T
    edges = np.where(edges > 0, edges + offset, 0).astype(np.int32)
    edges[:, 1], edges[:, 3] = rules, edges[:, 3] + nodes
    return _pruned(np.concatenate([shared, edges]), np.where(roots < 0, roots, roots + offset))
