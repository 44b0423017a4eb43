"""Single trees: a sentence's most probable one, and its text in brackets."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from zoo.families.grammars.forest import Forest
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import best_trees
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.rules import Body, Symbol, is_proper
from zoo.families.grammars.substrings import Substrings
from zoo.readers.sentences.reader import Sentence


class Tree(NamedTuple):
    """A non-terminal's number, and the trees and terminals under it."""

    symbol: int
    children: list[Any]


type _Chart = dict[tuple[Symbol, int], dict[int, tuple[float, Tree | str]]]
"""By a symbol and where it starts, then by where it stops: the best log weight, and its tree."""


def best_parses(
    grammar: Grammar, log_weights: np.ndarray, substrings: Substrings
) -> list[Tree | None]:
    """Return each sentence's most probable tree, or None if it has none.

    Parameters
    ----------
    grammar
        Any grammar, though one with empty rules or cycles is parsed far more slowly.
    log_weights : (rules,)
        The log of each rule's weight.
    substrings
        The sentences.
    """
    forest = parse(grammar, substrings)
    if not is_proper(grammar.rules):  # the forest then holds sums, from which no tree can be read
        return [
            _best_by_relaxation(grammar, log_weights, sentence) if root >= 0 else None
            for sentence, root in zip(substrings.sentences, forest.roots, strict=True)
        ]
    shares = np.empty(len(forest.edges))
    best_trees(forest, log_weights, shares)
    return [_marked(grammar, forest, shares, root) if root >= 0 else None for root in forest.roots]


def _marked(grammar: Grammar, forest: Forest, shares: np.ndarray, root: int) -> Tree:
    """Return the tree that follows the edges which `best_trees` marked."""

    def best_edge(node: int) -> list[int]:
        first = forest.starts[node]
        return forest.edges[first + shares[first : forest.starts[node + 1]].argmax()].tolist()

    top = Tree(0, [])
    waiting = [(top, root)]
    while waiting:
        tree, node = waiting.pop()
        rule, left, right = best_edge(node)
        body = grammar.rules[rule][1]
        # A long rule was made binary from the left, so its children come out from the last.
        later_children = [right] if len(body) > 1 else []
        for _ in body[2:]:
            _, left, right = best_edge(left)
            later_children.append(right)
        for symbol, child in zip(body, [left, *reversed(later_children)], strict=True):
            if isinstance(symbol, str):
                tree.children.append(symbol)
            else:
                subtree = Tree(symbol, [])
                tree.children.append(subtree)
                waiting.append((subtree, child))
    return top


def _best_by_relaxation(grammar: Grammar, log_weights: np.ndarray, sentence: Sentence) -> Tree:
    """Viterbi parsing for any grammar: the trees from each place improve until none changes."""
    chart: _Chart = defaultdict(dict)
    for position, word in enumerate(sentence):
        chart[word, position][position + 1] = 0.0, word
    for start in range(len(sentence), -1, -1):
        has_changed = True
        while has_changed:
            has_changed = False
            for (left, body), log_weight in zip(grammar.rules, log_weights.tolist(), strict=True):
                matches = _best_matches(chart, body, start, log_weight)
                best = chart[left, start]
                for stop, (score, children) in matches.items():
                    if stop not in best or score > best[stop][0]:
                        best[stop] = score, Tree(left, children)
                        has_changed = True
    _, tree = chart[0, 0][len(sentence)]
    assert isinstance(tree, Tree)
    return tree


def _best_matches(
    chart: _Chart, body: Body, start: int, log_weight: float
) -> dict[int, tuple[float, list[Any]]]:
    """Return, for each place where the body can stop, its best log weight and children."""
    matches: dict[int, tuple[float, list[Any]]] = {start: (log_weight, [])}
    for symbol in body:
        longer: dict[int, tuple[float, list[Any]]] = {}
        for middle, (score, children) in matches.items():
            for stop, (child_score, child) in chart[symbol, middle].items():
                if stop not in longer or score + child_score > longer[stop][0]:
                    longer[stop] = score + child_score, [*children, child]
        matches = longer
    return matches


def bracketed(grammar: Grammar, tree: Tree) -> str:
    """Return the tree as the Penn Treebank writes it, such as `(S (NP det n) (VP v))`."""
    parts = []
    waiting: list[Tree | str | None] = [tree]  # None closes a bracket
    while waiting:
        match waiting.pop():
            case None:
                parts.append(")")
            case str(word):
                parts.append(" " + word.replace("(", "-LRB-").replace(")", "-RRB-"))
            case Tree(symbol, children):
                parts.append(f" ({grammar.names[symbol]}")
                waiting += [None, *reversed(children)]
    return "".join(parts).lstrip()
