"""Single trees: read out of a forest, written in brackets, and drawn from a grammar."""

from typing import Any, NamedTuple

import numpy as np

from zoo.blocks.grammars.forest import Forest
from zoo.blocks.grammars.grammar import Grammar
from zoo.data.sequences.sentences import Sentence


class Tree(NamedTuple):
    symbol: int
    children: list[Any]
    """Trees and terminals."""


def best_tree(grammar: Grammar, forest: Forest, shares: np.ndarray, root: int) -> Tree:
    """Follow the edges that `best_trees` marked."""

    def edge(node: int) -> list[int]:
        first = forest.starts[node]
        return forest.edges[first + shares[first : forest.starts[node + 1]].argmax()].tolist()

    top = Tree(0, [])
    waiting = [(top, root)]
    while waiting:
        tree, node = waiting.pop()
        rule, left, right = edge(node)
        body = grammar.rules[rule][1]
        nodes = [right] if len(body) > 1 else []
        for _ in body[2:]:
            _, left, right = edge(left)
            nodes.append(right)
        for symbol, child in zip(body, [left, *reversed(nodes)], strict=True):
            tree.children.append(symbol if isinstance(symbol, str) else Tree(symbol, []))
            waiting += [(tree.children[-1], child)] * isinstance(symbol, int)
    return top


def bracketed(grammar: Grammar, tree: Tree) -> str:
    """As in the Penn Treebank, brackets that are words included."""
    parts, waiting = [], list[Any]([tree])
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


def generate(
    grammar: Grammar, weights: np.ndarray, longest: int, rng: np.random.Generator
) -> Sentence | None:
    """One sentence, or None if the derivation passes `longest` words, and may never end."""
    words, waiting = list[str](), list[int | str]([0])
    running = np.cumsum(weights)
    while waiting and len(words) + len(waiting) <= longest:
        symbol = waiting.pop()
        if isinstance(symbol, str):
            words.append(symbol)
            continue
        first, stop = grammar.starts[symbol : symbol + 2]
        rule = np.searchsorted(running, running[stop - 1] - rng.random())
        waiting += reversed(grammar.rules[min(max(rule, first), stop - 1)][1])
    return None if waiting else tuple(words)
