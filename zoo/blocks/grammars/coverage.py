"""Extends a grammar until it covers a corpus."""

import numpy as np

from zoo.blocks.grammars.forest import Substrings, parse
from zoo.blocks.grammars.grammar import Body, Grammar, Symbol
from zoo.blocks.grammars.inside import best_trees
from zoo.blocks.grammars.trees import Tree, best_tree
from zoo.data.sequences.sentences import Sentence


def missed(grammar: Grammar, substrings: Substrings) -> list[Sentence]:
    roots = parse(grammar, substrings).roots
    return [substrings.sentences[at] for at in np.flatnonzero(roots < 0).tolist()]


def extended(grammar: Grammar, substrings: Substrings) -> Grammar:
    """Add a rule for each sentence that has no parse: its fewest constituents in a row."""
    if not (sentences := missed(grammar, substrings)):
        return grammar
    # Parse them under a new start symbol, number 0, that strings any symbols together.
    symbols: list[Symbol] = [*range(1, len(grammar.names) + 1), *substrings.terminals]
    glue = [(0, body) for symbol in symbols for body in ((symbol, 0), (symbol,))]
    shifted = [
        (left + 1, tuple(s + 1 if isinstance(s, int) else s for s in body))
        for left, body in grammar.rules
    ]
    glued = Grammar(("", *grammar.names), (*glue, *shifted))
    forest = parse(glued, Substrings(sentences))
    shares = np.empty(len(forest.edges))
    costs = [1000.0 + 10 * isinstance(body[0], str) for _, body in glue] + [1.0] * len(shifted)
    best_trees(forest, -np.array(costs), shares)

    rules = dict.fromkeys(grammar.rules)
    for sentence, root in zip(sentences, forest.roots, strict=True):
        body = _in_a_row(best_tree(glued, forest, shares, root))
        rules[0, sentence if len(body) == 1 and _leads_to_start(grammar, body[0]) else body] = None
    return Grammar.of(rules, dict(enumerate(grammar.names)))


def _in_a_row(tree: Tree) -> Body:
    first, *rest = tree.children
    symbol = first if isinstance(first, str) else first.symbol - 1
    return (symbol, *_in_a_row(rest[0])) if rest else (symbol,)


def _leads_to_start(grammar: Grammar, symbol: Symbol) -> bool:
    """By unit rules, so that S -> symbol would close a cycle."""
    units = [body[0] for left, body in grammar.rules if left == symbol and len(body) == 1]
    return symbol == 0 or any(_leads_to_start(grammar, unit) for unit in units)
