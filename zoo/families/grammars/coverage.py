"""Extends a grammar until it covers a corpus."""

from collections import defaultdict
from itertools import islice, pairwise, product
from typing import Any

import numpy as np

from zoo.families.grammars.forest import Substrings, parse
from zoo.families.grammars.grammar import (
    Body,
    Grammar,
    Rule,
    Symbol,
    defined,
    descendants,
    is_proper,
)
from zoo.families.grammars.trees import Tree, best_parses
from zoo.readers.sentences.reader import Sentence

_MAX_VARIANTS = 64


def missed(grammar: Grammar, substrings: Substrings) -> list[Sentence]:
    roots = parse(grammar, substrings).roots
    return [substrings.sentences[at] for at in np.flatnonzero(roots < 0).tolist()]


def extended(grammar: Grammar, substrings: Substrings, recursive: bool = True) -> Grammar:
    """Add a rule for each sentence that has no parse: its fewest constituents in a row.

    Unless `recursive`, none of those leads back to the start symbol.
    """
    if not (sentences := missed(grammar, substrings)):
        return grammar
    # Parse them under a new start symbol, number 0, that strings any symbols together.
    below = descendants(grammar.rules)
    allowed = [left + 1 for left in below if recursive or (left and not below[left] & 1)]
    symbols: list[Symbol] = [*allowed, *substrings.terminals]
    glue = [(0, body) for symbol in symbols for body in ((symbol, 0), (symbol,))]
    shifted = [
        (left + 1, tuple(s + 1 if isinstance(s, int) else s for s in body))
        for left, body in grammar.rules
    ]
    glued = Grammar(("", *grammar.names), (*glue, *shifted))
    costs = [1000.0 + 10 * isinstance(body[0], str) for _, body in glue] + [1.0] * len(shifted)
    trees = best_parses(glued, -np.array(costs), Substrings(sentences))

    rules = dict.fromkeys(grammar.rules)
    for sentence, tree in zip(sentences, filter(None, trees), strict=True):
        body = _in_a_row(tree)
        rules[0, body if len(body) > 1 or is_proper([*rules, (0, body)]) else sentence] = None
    return Grammar.of(rules, dict(enumerate(grammar.names)))


def _in_a_row(tree: Tree) -> Body:
    first, *rest = tree.children
    symbol = first if isinstance(first, str) else first.symbol - 1
    return (symbol, *_in_a_row(rest[0])) if rest else (symbol,)


def extended_automaton(grammar: Grammar, substrings: Substrings) -> Grammar:
    """Add the fewest rules of the form A -> t B or A -> t that each sentence needs, in turn."""
    end, rules = len(grammar.names), dict.fromkeys(grammar.rules)
    steps: dict[Symbol, dict[tuple[int, Symbol], None]] = defaultdict(dict)
    for left, (word, *rest) in rules:
        steps[word][left, rest[0] if rest else end] = None
    for sentence in missed(grammar, substrings):
        # For each state: the fewest new rules that reach it, and the states on the way.
        paths: dict[Symbol, tuple[int, list[Any]]] = {0: (0, [0])}
        for word in sentence:
            paths.pop(end, None)
            cost, path = min(paths.values())
            before, paths = paths, {state: (cost + 1, [*path, state]) for state in range(end + 1)}
            for left, state in steps[word]:
                if left in before and before[left][0] < paths[state][0]:
                    paths[state] = before[left][0], [*before[left][1], state]
        for word, (left, state) in zip(sentence, pairwise(paths[end][1]), strict=True):
            steps[word][left, state] = rules[left, (word, state)[: 1 + (state != end)]] = None
    return Grammar.of(rules, dict(enumerate(grammar.names)))


def proper(grammar: Grammar) -> Grammar:
    """Return a like grammar with no empty rule or unit cycle, for the search to start from."""
    if is_proper(grammar.rules):
        return grammar
    rules: dict[Rule, None] = {(0, ("",)): None}  # no sentence uses it, but the start must stay
    for left, body in grammar.rules:
        choices = [[(symbol,), *[()] * (symbol in grammar.nullable)] for symbol in body]
        for parts in islice(product(*choices), _MAX_VARIANTS):
            rule = left, tuple(symbol for part in parts for symbol in part)
            if len(rule[1]) > 1 or is_proper([*rules, rule]):
                rules[rule] = None
    return Grammar.of(defined(rules), dict(enumerate(grammar.names)))
