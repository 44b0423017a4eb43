"""Extending a grammar to cover a corpus."""

from tests.families.grammars.examples import SENTENCES, read
from zoo.families.grammars.coverage import extended_automaton, missed
from zoo.families.grammars.substrings import Substrings


def test_an_automaton_is_extended_within_its_notation():
    substrings = Substrings(SENTENCES)
    grammar = extended_automaton(read("S -> 'a' B; B -> 'b'"), substrings)
    assert not missed(grammar, substrings) and grammar.notation(2) == "regular"
