"""Empty rules and cycles of unit rules."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.families.grammars.examples import (
    SENTENCES,
    read,
)
from zoo.families.grammars import notation
from zoo.families.grammars.coverage import extended, missed
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import log_probabilities
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.rules import is_proper
from zoo.families.grammars.search.starts import proper
from zoo.families.grammars.substrings import Substrings
from zoo.families.grammars.trees import best_parses, bracketed

bodies = st.lists(st.sampled_from([0, 1, 2, "a", "b"]), max_size=3).map(tuple)
any_rules = st.lists(st.tuples(st.integers(0, 2), bodies), max_size=8)


def by_iteration(grammar, weights):
    """The least solution of the grammar's equations, over all strings of up to three words."""
    strings = [(), *SENTENCES]
    at = {words: i for i, words in enumerate(strings)}
    joins = np.zeros((len(strings),) * 3)
    for x, y in itertools.product(strings, strings):
        if x + y in at:
            joins[at[x], at[y], at[x + y]] = 1
    values, unit = np.zeros((len(grammar.names), len(strings))), np.eye(len(strings))
    for _ in range(3000):
        new = np.zeros_like(values)
        for (left, body), weight in zip(grammar.rules, weights, strict=True):
            row = weight * unit[0]
            for s in body:
                row = row @ ((unit[at[s,]] if isinstance(s, str) else values[s]) @ joins)
            new[left] += row
        if np.allclose(new, values, rtol=1e-12, atol=0):
            return new[0, 1:]
        values = new
    raise AssertionError("the iteration did not converge")


@given(any_rules, st.integers(0, 1000))
def test_empty_rules_and_cycles_give_the_grammars_own_probabilities(rules, seed):
    grammar = Grammar.of(dict.fromkeys([(0, ("a",)), (1, ("b",)), (2, ("a",)), *rules]), {})
    weights = np.random.default_rng(seed).uniform(0.3, 1, len(grammar.rules))
    weights /= grammar.totals(weights)
    substrings = Substrings(SENTENCES)
    found = np.exp(log_probabilities(parse(grammar, substrings), np.log(weights)))
    assert found == pytest.approx(by_iteration(grammar, weights), rel=1e-8)

    trees = best_parses(grammar, np.log(weights), substrings)
    for words, tree, probability in zip(SENTENCES, trees, found, strict=True):
        text = bracketed(grammar, tree) if tree else ""
        assert [letter for letter in text if letter in "ab"] == list(words) * bool(probability)
    assert notation.parse(notation.write(grammar), "", []).rules == grammar.rules
    assert not missed(extended(grammar, substrings), substrings)
    assert is_proper(extended(proper(grammar), substrings).rules)


def test_empty_trees_at_the_edge_of_never_ending():
    """e = 0.5 + 0.5 e^2 has a double root, where plain iteration would need a million steps."""
    grammar = read("S -> E 'a'; E -> E E [0.5] | [0.5]")
    forest = parse(grammar, Substrings([("a",)]))
    assert log_probabilities(forest, np.log([1, 0.5, 0.5])) == pytest.approx(0, abs=1e-6)
