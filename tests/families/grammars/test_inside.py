"""The parser and the sums over its forest, against a listing of every tree."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.families.grammars import inside, notation
from zoo.families.grammars.coverage import extended, missed
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.substrings import Substrings

symbols = st.sampled_from([0, 1, 2, "a", "b"])
rules = st.tuples(st.integers(0, 2), st.lists(symbols, min_size=1, max_size=3).map(tuple)).filter(
    lambda rule: len(rule[1]) > 1 or isinstance(rule[1][0], str) or rule[1][0] > rule[0]
)
sentences = st.lists(st.sampled_from("ab"), min_size=1, max_size=5).map(tuple)


@given(
    st.lists(rules, max_size=9), st.lists(sentences, min_size=1, max_size=4, unique=True), st.data()
)
def test_inside_and_outside_match_brute_force(rules, sentences, data):
    grammar = Grammar.of(dict.fromkeys([(0, ("a",)), (1, ("b",)), (2, ("a",)), *rules]), {})
    size = len(grammar.rules)
    logs = np.array(data.draw(st.lists(st.floats(-900, 0), min_size=size, max_size=size)))

    @cache
    def derivations(body, words):
        if len(body) > 1:
            cuts = range(1, len(words) - len(body) + 2)
            return [
                a + b
                for n in cuts
                for a in derivations(body[:1], words[:n])
                for b in derivations(body[1:], words[n:])
            ]
        if isinstance(body[0], str):
            return [()] * (body == words)
        own = [(at, rule[1]) for at, rule in enumerate(grammar.rules) if rule[0] == body[0]]
        return [(at, *rest) for at, right in own for rest in derivations(right, words)]

    forest, uses = parse(grammar, Substrings(sentences)), np.zeros(size)
    shares = np.empty(len(forest.edges))
    for sentence, found in zip(sentences, inside.inside(forest, logs, shares), strict=True):
        trees = derivations((0,), sentence)
        weights = [logs[list(tree)].sum() for tree in trees]
        assert found == pytest.approx(np.logaddexp.reduce([-np.inf, *weights]))
        for tree, weight in zip(trees, weights, strict=True):
            uses += np.bincount(tree, minlength=size) * np.exp(weight - found)
    assert inside.outside(forest, shares, np.ones(len(sentences)), size) == pytest.approx(
        uses, abs=1e-9
    )

    substrings = Substrings(sentences)
    assert not missed(extended(grammar, substrings), substrings)
    assert notation.parse(notation.write(grammar), "", []).rules == grammar.rules
