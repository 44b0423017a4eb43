"""Suits a grammar to a corpus: adds the rules that it lacks, and drops those that go unused."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from zoo.families.grammars import variational
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import best_trees, outside
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.rules import Body, Symbol, is_proper, never_leading_to_start, shifted
from zoo.families.grammars.substrings import Substrings
from zoo.families.grammars.trees import Tree, best_parses
from zoo.readers.sentences.reader import Sentence

_TRIMMING_ITERATIONS = 50
# A new rule has as few parts as it can, then as few bare words, then the smallest trees below it.
_COST_OF_A_PHRASE = 1000.0
_COST_OF_A_WORD = 1010.0
_COST_OF_AN_OLD_RULE = 1.0


def missed(grammar: Grammar, substrings: Substrings) -> list[Sentence]:
    """Return the sentences that have no parse."""
    roots = parse(grammar, substrings).roots
    return [substrings.sentences[row] for row in np.flatnonzero(roots < 0).tolist()]


def extended(grammar: Grammar, substrings: Substrings, *, recursive: bool = True) -> Grammar:
    """Return the grammar with a rule of the start symbol for each sentence that has no parse.

    Parameters
    ----------
    grammar
        It is returned as it is if it covers the sentences; otherwise its weights are dropped.
    substrings
        The sentences. A new rule is the fewest constituents that make one of them, in a row.
    recursive
        Whether those constituents may lead back to the start symbol.
    """
    sentences = missed(grammar, substrings)
    if not sentences:
        return grammar

    # Parse them under a new start symbol, number 0, that strings any symbols together.
    phrases = range(len(grammar.names)) if recursive else never_leading_to_start(grammar.rules)
    symbols: list[Symbol] = [*(left + 1 for left in phrases), *substrings.terminals]
    glue = [(0, body) for symbol in symbols for body in ((symbol, 0), (symbol,))]
    old_rules = [(left + 1, shifted(body, 1)) for left, body in grammar.rules]
    glued = Grammar(("", *grammar.names), (*glue, *old_rules))
    costs = [_COST_OF_A_WORD if isinstance(body[0], str) else _COST_OF_A_PHRASE for _, body in glue]
    costs += [_COST_OF_AN_OLD_RULE] * len(old_rules)
    trees = best_parses(glued, -np.array(costs), Substrings(sentences))

    rules = dict.fromkeys(grammar.rules)
    for sentence, tree in zip(sentences, filter(None, trees), strict=True):
        body = _glued_symbols(tree)
        makes_no_cycle = len(body) > 1 or is_proper([*rules, (0, body)])
        rules[0, body if makes_no_cycle else sentence] = None
    return Grammar.of(rules, dict(enumerate(grammar.names)))


def _glued_symbols(tree: Tree) -> Body:
    first, *rest = tree.children
    symbol = first if isinstance(first, str) else first.symbol - 1
    return (symbol, *_glued_symbols(rest[0])) if rest else (symbol,)


def extended_automaton(grammar: Grammar, substrings: Substrings) -> Grammar:
    """Return a grammar in regular notation with the fewest rules added for each sentence in turn.

    The non-terminals are the automaton's states. A -> t B is a step from A to B on the word t, and
    A -> t is a step to a final state.
    """
    final = len(grammar.names)
    rules = dict.fromkeys(grammar.rules)
    steps_on: dict[Symbol, dict[tuple[int, Symbol], None]] = defaultdict(dict)
    for left, (word, *rest) in rules:
        steps_on[word][left, rest[0] if rest else final] = None

    for sentence in missed(grammar, substrings):
        # For each state: the fewest new rules that reach it, and the states on the way.
        paths: dict[Symbol, tuple[int, list[Any]]] = {0: (0, [0])}
        for word in sentence:
            paths.pop(final, None)
            cost, path = min(paths.values())
            shorter = paths
            paths = {state: (cost + 1, [*path, state]) for state in range(final + 1)}
            for left, state in steps_on[word]:
                if left in shorter and shorter[left][0] < paths[state][0]:
                    paths[state] = shorter[left][0], [*shorter[left][1], state]
        for word, (left, state) in zip(sentence, pairwise(paths[final][1]), strict=True):
            steps_on[word][left, state] = None
            rules[left, (word,) if state == final else (word, state)] = None
    return Grammar.of(rules, dict(enumerate(grammar.names)))


def trimmed(problem: Problem) -> Grammar:
    """Return only the rules that the sentences' best trees use, weighted by those uses.

    The problem's grammar must cover the sentences.
    """
    grammar = problem.grammar
    fit = variational.optimum(problem, np.ones(len(grammar.rules)), _TRIMMING_ITERATIONS)
    shares = np.empty(len(problem.forest.edges))
    best_trees(problem.forest, fit.log_weights, shares)
    counts = outside(problem.forest, shares, problem.counts.astype(float), len(grammar.rules))
    uses = zip(grammar.rules, counts.tolist(), strict=True)
    used = {rule: count for rule, count in uses if count}
    return Grammar.from_uses(used, dict(enumerate(grammar.names)))
