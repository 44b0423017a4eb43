"""The search's forecasts of what a new rule or an edit will gain."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.families.grammars.examples import (
    read,
)
from zoo.families.grammars.coverage import missed
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.search import proposals
from zoo.families.grammars.search.climb import Climb
from zoo.families.grammars.search.draft import Draft
from zoo.families.grammars.search.growth import _rough_log, promising
from zoo.families.grammars.search.training import TrainingSet

PALINDROMES = [
    (*half, "c", *half[::-1]) for n in range(4) for half in itertools.product("ab", repeat=n)
]


@given(st.floats(1.001, 1e300))
def test_the_rough_log_is_within_a_percent(value):
    assert _rough_log(value) == pytest.approx(np.log(value), rel=0.01)


def test_the_missing_rule_is_priced_highest():
    corpus = TrainingSet(PALINDROMES, np.ones(len(PALINDROMES)), 1.0)
    grammar = read("S -> 'a' S 'a' [6] | 'c' [5] | 'b' S [1] | S 'b' [1]")
    weights = dict(zip(grammar.rules, grammar.weights, strict=True))
    arguments = {0: 50.0}, corpus.coded, corpus.counts, corpus.terminals
    best, *_ = promising(weights, *arguments, regular=False, symbol_cost=2.0, most=3)
    assert best.rule == (0, ("b", 0, "b"))


def test_every_edit_gains_what_it_foresees_and_keeps_the_sentences():
    corpus = TrainingSet(PALINDROMES, np.ones(len(PALINDROMES)), 1.0)
    climb = Climb(corpus, "any", 1.0, np.random.default_rng(0))
    start = climb.fitted({(0, sentence): 1.0 for sentence in PALINDROMES})
    draft, compared = Draft(start.uses, "context-free", 3, 1.0), 0
    for move in proposals.worth_scoring(draft):
        edited = Draft(start.uses, "context-free", 3, 1.0)
        edited.apply(edit := move())
        grammar = Grammar.of(edited.uses, {})
        assert not missed(grammar, corpus.substrings)
        forest = parse(grammar, corpus.substrings)
        if edit and np.diff(forest.starts).max() == 1:  # without ambiguity the forecast is exact
            gain = climb.score(climb.fitted(edited.uses)) - climb.score(start)
            assert draft.gain(edit, 1.0) == pytest.approx(gain)
            compared += 1
    assert compared > 10
