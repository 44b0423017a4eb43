"""A bottom-up chart parser, which parses a whole corpus once into one packed forest."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from zoo.errors import InputError
from zoo.families.grammars.cycles import unfolded
from zoo.families.grammars.forest import Forest
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import compiled
from zoo.families.grammars.rules import Symbol, is_proper, unit_order
from zoo.families.grammars.substrings import (
    ENDS_A_SENTENCE,
    LAST_WORD,
    STARTS_A_SENTENCE,
    WITHOUT_FIRST,
    WITHOUT_LAST,
    Substrings,
)

_MAX_EDGES = 32_000_000
_LEAST_ROOM = 2**15  # edges
_EDGES_A_SUBSTRING = 40
_MAX_TRANSITIONS = 100_000_000


class TooAmbiguous(InputError):
    """The forest would not fit in memory."""


def parse(grammar: Grammar, substrings: Substrings) -> Forest:
    """Return the forest of all the sentences' trees. A sentence need not have any.

    Raises
    ------
    TooAmbiguous
        If the forest would have too many edges.
    """
    if is_proper(grammar.rules):
        return _packed(*_edges(grammar, substrings))

    # Parse with a proper grammar, then restore the original's rules and its wordless subtrees.
    proper, factors, shared_edges = unfolded(grammar)
    edges, roots = _edges(proper, substrings)
    shared_nodes = shared_edges[:, 0].max(initial=0)
    original_rules, multipliers = factors[edges[:, 1]].T
    edges = np.where(edges > 0, edges + shared_nodes, 0).astype(np.int32)
    edges[:, 1] = original_rules
    edges[:, 3] += multipliers  # only an edge with no right child has a multiplier
    roots = np.where(roots < 0, roots, roots + shared_nodes)
    return _packed(np.concatenate([shared_edges, edges]), roots)


def _edges(grammar: Grammar, substrings: Substrings) -> tuple[np.ndarray, np.ndarray]:
    """Return the chart's edges, and each sentence's root."""
    trie = _trie(grammar, substrings.terminals)
    # Untouched room costs no memory, but to map a large one takes longer than a small parse.
    first_room = max(_EDGES_A_SUBSTRING * len(substrings.table), _LEAST_ROOM)
    for room in dict.fromkeys(min(first_room * 8**times, _MAX_EDGES) for times in range(5)):
        edges, start_nodes = _chart(substrings.table, trie, room)
        if len(start_nodes):
            return edges, start_nodes[substrings.wholes]
    raise TooAmbiguous(
        f"The parse forest would have over {_MAX_EDGES:,} edges, the limit. Use fewer or shorter "
        "sentences, or a less ambiguous grammar."
    )


class _Trie(NamedTuple):
    """The rules' right sides as a tree of states, in which state 0 has read no symbol.

    Symbols are numbered with the non-terminals first, and then the corpus's terminals.

    Attributes
    ----------
    transitions : (rows, symbols) int
        The next state, or 0 if no rule goes on so.
    rows : (states,) int
        Each state's row of `transitions`, or -1 if no rule goes beyond it.
    rule_starts, rules
        The rules that end in state s are `rules[rule_starts[s] : rule_starts[s + 1]]`.
    lefts : (rules,) int
        Each rule's left side.
    order : (nonterminals,) int
        B comes before A wherever A -> B.
    only_at : (nonterminals, 2) bool
        Whether each can occur only at the start of a sentence, and only at the end.
    """

    transitions: np.ndarray
    rows: np.ndarray
    rule_starts: np.ndarray
    rules: np.ndarray
    lefts: np.ndarray
    order: np.ndarray
    only_at: np.ndarray


def _trie(grammar: Grammar, terminals: dict[str, int]) -> _Trie:
    nonterminals = len(grammar.names)
    symbols = nonterminals + len(terminals)
    codes: dict[Symbol, int] = {word: nonterminals + code for word, code in terminals.items()}
    codes |= {left: left for left in range(nonterminals)}
    next_state: dict[tuple[int, int], int] = {}
    last_states = np.full(len(grammar.rules), -1)
    for rule, (_, body) in enumerate(grammar.rules):
        if all(map(codes.__contains__, body)):
            state = 0
            for symbol in body:
                state = next_state.setdefault((state, codes[symbol]), len(next_state) + 1)
            last_states[rule] = state
    states = len(next_state) + 1

    continued = dict.fromkeys([0, *(state for state, _ in next_state)])
    row_of = {state: row for row, state in enumerate(continued)}
    if len(row_of) * symbols > _MAX_TRANSITIONS:
        raise InputError("The grammar has too many rules and symbols; use fewer sentences or tags.")
    transitions = np.zeros((len(row_of), symbols), np.int32)
    for (source, code), state in next_state.items():
        transitions[row_of[source], code] = state

    rules = np.argsort(last_states, kind="stable")
    return _Trie(
        transitions=transitions,
        rows=np.array([row_of.get(state, -1) for state in range(states)]),
        rule_starts=np.searchsorted(last_states[rules], np.arange(states + 1)),
        rules=rules,
        lefts=grammar.lefts,
        order=np.array(unit_order(grammar.rules)),
        only_at=_only_at_the_ends(grammar),
    )


def _only_at_the_ends(grammar: Grammar) -> np.ndarray:
    """Return `_Trie.only_at`, which spares the parser nodes that no sentence could use."""
    only_at = np.ones((len(grammar.names), 2), dtype=bool)
    for side, (outer, inner) in enumerate([(0, slice(1, None)), (-1, slice(None, -1))]):
        inner_symbols: set[Symbol] = set()
        outermost = defaultdict(list)
        for left, body in grammar.rules:
            inner_symbols.update(body[inner])
            outermost[left].append(body[outer])
        waiting = [symbol for symbol in inner_symbols if isinstance(symbol, int)]
        for left in waiting:  # it grows as it is read
            only_at[left, side] = False
            waiting += {symbol for symbol in outermost.pop(left, ()) if isinstance(symbol, int)}
    return only_at


@compiled
def _chart(table: np.ndarray, trie: _Trie, room: int) -> tuple[np.ndarray, np.ndarray]:  # noqa: C901
    """Parse every substring, from the shorter ones.

    A substring has *complete* items, each a symbol and its node, and *partial* items, each the row
    of a state of the trie and its node. A partial item of a prefix and a complete item of the rest
    make an item of the whole.

    Returns
    -------
    edges : (edges, 4) int
        A parent node, a rule or -1, and two children.
    start_nodes : (substrings,) int
        The start symbol's node over each substring, or -1. Empty if `room` was too few edges.
    """
    transitions, rows, rule_starts, rules, lefts, order, only_at = trie
    nonterminals = len(order)
    capacity = room + len(rules) + len(rows) + 2
    edges = np.empty((capacity, 4), np.int32)
    complete = np.empty((capacity, 2), np.int32)
    partial = np.empty((capacity, 2), np.int32)
    # Where each substring's complete items (column 0) and partial items (column 1) start.
    item_starts = np.zeros((len(table) + 1, 2), np.int64)
    # A key is a non-terminal, or `nonterminals` plus a state. Its node is valid only for the
    # substring that last set it, so that nothing needs clearing in between.
    node_of = np.zeros(nonterminals + len(rows), np.int64)
    set_by = np.zeros(nonterminals + len(rows), np.int64)
    for key in range(len(set_by)):
        set_by[key] = -1
    start_nodes = np.zeros(len(table), np.int64)
    prefixes = np.zeros(len(table), np.int64)
    edge_count = 0
    node_count = 1
    complete_count = 0
    partial_count = 0

    for substring in range(len(table)):

        def add_edge(key: int, rule: int, left: int, right: int) -> None:
            nonlocal edge_count, node_count
            if set_by[key] != substring:  # noqa: B023
                set_by[key] = substring  # noqa: B023
                node_of[key] = node_count
                node_count += 1
            edges[edge_count, 0] = node_of[key]
            edges[edge_count, 1] = rule
            edges[edge_count, 2] = left
            edges[edge_count, 3] = right
            edge_count += 1

        def add_rules_ending_in(state: int, left: int, right: int) -> None:
            for place in range(rule_starts[state], rule_starts[state + 1]):
                head = lefts[rules[place]]
                if (
                    only_at[head, 0] <= table[substring, STARTS_A_SENTENCE]  # noqa: B023
                    and only_at[head, 1] <= table[substring, ENDS_A_SENTENCE]  # noqa: B023
                ):
                    add_edge(head, rules[place], left, right)

        splits = 0
        prefix = table[substring, WITHOUT_LAST]
        while prefix >= 0:
            prefixes[splits] = prefix
            prefix = table[prefix, WITHOUT_LAST]
            splits += 1

        # Join the items of each prefix, from the shortest, to those of the rest.
        suffix = table[substring, WITHOUT_FIRST]
        for split in range(splits - 1, -1, -1):
            prefix = prefixes[split]
            for first in range(item_starts[prefix, 1], item_starts[prefix + 1, 1]):
                for second in range(item_starts[suffix, 0], item_starts[suffix + 1, 0]):
                    state = transitions[partial[first, 0], complete[second, 0]]
                    if state:
                        if max(edge_count, partial_count) >= room:
                            return edges, start_nodes[:0]
                        add_rules_ending_in(state, partial[first, 1], complete[second, 1])
                        if rows[state] >= 0:
                            state_key = nonterminals + state
                            is_new = set_by[state_key] != substring
                            add_edge(state_key, -1, partial[first, 1], complete[second, 1])
                            if is_new:
                                partial[partial_count, 0] = rows[state]
                                partial[partial_count, 1] = node_of[state_key]
                                partial_count += 1
            suffix = table[suffix, WITHOUT_FIRST]

        # Each symbol that spans the substring may begin a rule. Rank -1 is a lone word itself.
        for rank in range(0 if splits else -1, nonterminals):
            symbol = nonterminals + table[substring, LAST_WORD] if rank < 0 else order[rank]
            if rank < 0 or set_by[symbol] == substring:
                if max(edge_count, complete_count, partial_count) >= room:
                    return edges, start_nodes[:0]
                node = 0 if rank < 0 else node_of[symbol]
                complete[complete_count, 0] = symbol
                complete[complete_count, 1] = node
                complete_count += 1
                state = transitions[0, symbol]
                if state:
                    add_rules_ending_in(state, node, 0)
                    if rows[state] >= 0:
                        partial[partial_count, 0] = rows[state]
                        partial[partial_count, 1] = node
                        partial_count += 1

        item_starts[substring + 1, 0] = complete_count
        item_starts[substring + 1, 1] = partial_count
        start_nodes[substring] = node_of[0] if set_by[0] == substring else -1
    return edges[:edge_count], start_nodes


@compiled
def _packed(edges: np.ndarray, roots: np.ndarray) -> Forest:  # noqa: C901
    """Keep the edges that some sentence uses, with nodes numbered in the order they were ended."""
    size = 1
    for edge in range(len(edges)):
        size = max(size, edges[edge, 0] + 1)
    is_used = np.zeros(size, np.bool_)
    ranks_from_last = np.zeros(size, np.int64)
    edge_counts = np.zeros(size, np.int64)
    for root in roots:
        is_used[max(root, 0)] = True
    nodes = 0
    for edge in range(len(edges) - 1, -1, -1):
        parent = edges[edge, 0]
        if is_used[parent]:
            is_used[edges[edge, 2]] = True
            is_used[edges[edge, 3]] = True
            if not edge_counts[parent]:
                ranks_from_last[parent] = nodes
                nodes += 1
            edge_counts[parent] += 1

    numbers = np.zeros(size, np.int64)
    starts = np.zeros(nodes + 2, np.int64)
    for parent in range(size):
        if edge_counts[parent]:
            numbers[parent] = nodes - ranks_from_last[parent]
            starts[numbers[parent] + 1] = edge_counts[parent]
    next_free = np.zeros(nodes + 1, np.int64)
    for node in range(nodes + 1):
        next_free[node] = starts[node]
        starts[node + 1] += starts[node]
    kept = np.empty((starts[-1], 3), np.int32)
    for edge in range(len(edges)):
        node = numbers[edges[edge, 0]]
        if node:
            kept[next_free[node], 0] = edges[edge, 1]
            kept[next_free[node], 1] = numbers[edges[edge, 2]]
            kept[next_free[node], 2] = numbers[edges[edge, 3]]
            next_free[node] += 1
    new_roots = np.zeros(len(roots), np.int64)
    for sentence, root in enumerate(roots):
        new_roots[sentence] = numbers[root] if root >= 0 else -1
    return Forest(starts, kept, new_roots)
