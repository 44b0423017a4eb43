"""Single trees: read out of a forest, written in brackets, and drawn from a grammar."""

from bisect import bisect_left
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from zoo.families.grammars.forest import Forest, Substrings, parse
from zoo.families.grammars.grammar import Grammar, Symbol, is_proper
from zoo.families.grammars.inside import best_trees
from zoo.readers.sentences.reader import Sentence

_STEPS_FOR_EACH_WORD = 1000


class Tree(NamedTuple):
    symbol: int
    children: list[Any]
    """Trees and terminals."""


def best_parses(
    grammar: Grammar, log_weights: np.ndarray, substrings: Substrings
) -> list[Tree | None]:
    """Return each sentence's most probable tree, or None if it has none."""
    forest = parse(grammar, substrings)
    if not is_proper(grammar.rules):  # the forest then holds sums, from which no tree can be read
        pairs = zip(substrings.sentences, forest.roots, strict=True)
        return [_relaxed(grammar, log_weights, s) if root >= 0 else None for s, root in pairs]
    best_trees(forest, log_weights, shares := np.empty(len(forest.edges)))
    return [_marked(grammar, forest, shares, root) if root >= 0 else None for root in forest.roots]


def _relaxed(grammar: Grammar, log_weights: np.ndarray, sentence: Sentence) -> Tree:
    """Viterbi parsing for any grammar: the trees from each place improve until none changes."""
    best: dict[tuple[Symbol, int], dict[int, tuple[float, Any]]] = defaultdict(dict)
    for at, word in enumerate(sentence):
        best[word, at][at + 1] = 0.0, word
    for start in range(len(sentence), -1, -1):
        changed = True
        while changed:
            changed = False
            for (left, body), weight in zip(grammar.rules, log_weights.tolist(), strict=True):
                reached: dict[int, tuple[float, list[Any]]] = {start: (weight, [])}
                for symbol in body:
                    before, reached = reached, {}
                    for middle, (value, children) in before.items():
                        for stop, (more, child) in best[symbol, middle].items():
                            if stop not in reached or value + more > reached[stop][0]:
                                reached[stop] = value + more, [*children, child]
                own = best[left, start]
                for stop, (value, children) in reached.items():
                    if stop not in own or value > own[stop][0]:
                        own[stop], changed = (value, Tree(left, children)), True
    return best[0, 0][len(sentence)][1]


def _marked(grammar: Grammar, forest: Forest, shares: np.ndarray, root: int) -> Tree:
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
    """Return one sentence, or None if it passes `longest` words or its derivation runs away."""
    words, waiting = list[str](), list[Symbol]([0])
    running, starts = np.cumsum(weights).tolist(), grammar.starts.tolist()
    empty, needed = grammar.nullable, int(0 not in grammar.nullable)  # the fewest words in all
    for _ in range(_STEPS_FOR_EACH_WORD * longest):
        if not waiting or needed > longest:
            break
        symbol = waiting.pop()
        if isinstance(symbol, str):
            words.append(symbol)
            continue
        first, stop = starts[symbol : symbol + 2]
        rule = bisect_left(running, running[stop - 1] - rng.random(), first, stop - 1)
        waiting += reversed(body := grammar.rules[rule][1])
        needed += sum(s not in empty for s in body) - (symbol not in empty)
    return None if waiting else tuple(words)
