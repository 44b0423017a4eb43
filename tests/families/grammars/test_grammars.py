"""The machinery under grammar selection: types, empty rules and cycles, and the search's parts."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.families.grammars import edits, notation
from zoo.families.grammars.climb import Climb, Corpus
from zoo.families.grammars.coverage import extended, extended_automaton, missed, proper
from zoo.families.grammars.draft import Draft
from zoo.families.grammars.forest import Substrings, parse
from zoo.families.grammars.grammar import Grammar, is_proper
from zoo.families.grammars.growth import promising
from zoo.families.grammars.inside import log_probabilities
from zoo.families.grammars.trees import best_parses, bracketed


def read(text):
    return notation.parse(text.replace(";", "\n"), "", [])


@pytest.mark.parametrize(
    ("text", "written", "kind"),
    [
        ("S -> 'a' 'b' | 'b'", "flat", "flat"),
        ("S -> 'a' S | 'b' S | 'a' | 'b'", "one-state", "one-state"),
        ("S -> 'a' S | 'b'", "regular", "regular"),
        ("S -> W S | W; W -> 'a' | 'b'", "context-free", "regular"),
        ("S -> A B; A -> A 'a' | 'a'; B -> 'b' B | 'b'", "context-free", "regular"),
        ("S -> 'a' S 'b' | 'b'", "context-free", "context-free"),
        ("S -> S S | 'a'", "context-free", "context-free"),
        ("S -> 'a' A | 'b'; A -> B; B -> S 'b'", "context-free", "context-free"),
        ("S -> 'a' S E | 'b'; E ->", "context-free", "regular"),
        ("S -> 'a' S E | 'b'; E -> 'b' |", "context-free", "context-free"),
        ("S -> 'a' 'b'; X -> 'a' X 'b' | 'a'", "context-free", "regular"),
        ("S -> 'a' | X; X -> 'a' X 'b'", "context-free", "regular"),
    ],
)
def test_the_type_turns_on_self_embedding_and_the_notation_on_the_rules(text, written, kind):
    assert (read(text).notation(2), read(text).kind(2)) == (written, kind)


SENTENCES = [words for n in (1, 2, 3) for words in itertools.product("ab", repeat=n)]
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


def test_an_automaton_is_extended_within_its_notation():
    substrings = Substrings(SENTENCES)
    grammar = extended_automaton(read("S -> 'a' B; B -> 'b'"), substrings)
    assert not missed(grammar, substrings) and grammar.notation(2) == "regular"


PALINDROMES = [
    (*half, "c", *half[::-1]) for n in range(4) for half in itertools.product("ab", repeat=n)
]


def test_the_missing_rule_is_priced_highest():
    corpus = Corpus(PALINDROMES, np.ones(len(PALINDROMES)), 1.0)
    grammar = read("S -> 'a' S 'a' [6] | 'c' [5] | 'b' S [1] | S 'b' [1]")
    weights = dict(zip(grammar.rules, grammar.weights, strict=True))
    arguments = {0: 50.0}, corpus.coded, corpus.counts, corpus.terminals, False, 2.0, 3
    assert promising(weights, *arguments)[0][0] == (0, ("b", 0, "b"))


def test_every_edit_gains_what_it_foresees_and_keeps_the_sentences():
    corpus = Corpus(PALINDROMES, np.ones(len(PALINDROMES)), 1.0)
    climb = Climb(corpus, "any", 1.0, np.random.default_rng(0))
    start = climb.fitted({(0, sentence): 1.0 for sentence in PALINDROMES})
    draft, compared = Draft(start.uses, "context-free", 3, 1.0), 0
    for move in edits.moves(draft):
        edited = Draft(start.uses, "context-free", 3, 1.0)
        edited.apply(edit := move())
        grammar = Grammar.of(edited.counts, {})
        assert not missed(grammar, corpus.substrings)
        forest = parse(grammar, corpus.substrings)
        if edit and np.diff(forest.starts).max() == 1:  # without ambiguity the forecast is exact
            gain = climb.score(climb.fitted(edited.counts)) - climb.score(start)
            assert draft.gain(edit, 1.0) == pytest.approx(gain)
            compared += 1
    assert compared > 10
