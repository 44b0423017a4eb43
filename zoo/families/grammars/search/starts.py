"""The grammars from which climbs begin."""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np

from zoo.families.grammars.coverage import extended, extended_automaton, missed
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.reader import read_grammars
from zoo.families.grammars.rules import (
    UNUSABLE_START_RULE,
    Rule,
    Symbol,
    Uses,
    defined,
    is_proper,
    never_leading_to_start,
    self_embeds,
    shifted,
)
from zoo.families.grammars.search.climb import Family
from zoo.families.grammars.search.training import TrainingSet
from zoo.readers.sentences.reader import Sentence

_ENGLISH = ("english-compact", "english-large")
_SHARE_THAT_SHOWS_ENGLISH = 0.9
_MAX_VARIANTS = 64
_MOST_PATCHED = {"phrases": 8, "any": 400}
"""Up to this many missed sentences each get a rule. With more, the grammar gets a catch-all."""


def english(sentences: Sequence[Sentence]) -> dict[str, Grammar]:
    """Return the bundled grammars by name if the corpus is in their categories, and else none."""
    grammars = read_grammars(_ENGLISH, [])
    categories = set(grammars[_ENGLISH[0]].terminals)
    share = np.mean([word in categories for sentence in sentences for word in sentence])
    return grammars if share >= _SHARE_THAT_SHOWS_ENGLISH else {}


def bigram(sentences: Sequence[Sentence]) -> Uses:
    """Return the automaton whose state is the word before."""
    states: dict[str, int] = {}
    uses: Uses = {}
    for sentence in sentences:
        state = 0
        for word in sentence[:-1]:
            next_state = states.setdefault(word, len(states) + 1)
            uses[state, (word, next_state)] = 1.0
            state = next_state
        uses[state, sentence[-1:]] = 1.0
    return uses


def covering(uses: Uses, corpus: TrainingSet, family: Family) -> Uses:
    """Return the grammar with the rules added that the corpus needs, keeping to the family."""
    rules = sorted(uses, key=lambda rule: rule[0])
    grammar = Grammar.of(rules, {})
    renumbered = dict(zip(grammar.rules, map(uses.__getitem__, rules), strict=True))
    if family == "automata":
        grammar = extended_automaton(grammar, corpus.substrings)
    else:
        misses = len(missed(grammar, corpus.substrings))
        if misses > _MOST_PATCHED[family]:
            return renumbered | _catch_all(grammar, corpus.terminals, misses)
        grammar = extended(grammar, corpus.substrings, recursive=family == "any")
    return {rule: renumbered.get(rule, 1.0) for rule in grammar.rules}


def _catch_all(grammar: Grammar, terminals: list[str], misses: int) -> Uses:
    """Return rules by which a sentence can be any row of words and of the grammar's phrases."""
    row = len(grammar.names)
    item = row + 1
    symbols: list[Symbol] = [*never_leading_to_start(grammar.rules), *terminals]
    uses: Uses = {(item, (symbol,)): 1.0 for symbol in symbols}
    return uses | {(0, (row,)): misses, (row, (item, row)): 2.0, (row, (item,)): 1.0}


def unrolled(uses: Uses) -> Uses:
    """Return a similar grammar with no self-embedding.

    The rare rules that would make some lead instead to a copy of the grammar without them.
    """
    kept: list[Rule] = []
    for rule in sorted(uses, key=lambda rule: -uses[rule]):
        if not self_embeds([*kept, rule]):
            kept.append(rule)
    offset = max(left for left, _ in uses) + 1
    outer = {
        (left, body if (left, body) in kept else shifted(body, offset)): count
        for (left, body), count in uses.items()
    }
    copy = {(left + offset, shifted(body, offset)): uses[left, body] for left, body in kept}
    both = outer | copy | {UNUSABLE_START_RULE: 1.0}
    return {rule: both[rule] for rule in defined(both)}


def proper(grammar: Grammar) -> Grammar:
    """Return a similar grammar with no empty rule and no cycle of unit rules."""
    if is_proper(grammar.rules):
        return grammar
    rules: dict[Rule, None] = {UNUSABLE_START_RULE: None}
    for left, body in grammar.rules:
        choices = [
            [(symbol,), ()] if symbol in grammar.nullable else [(symbol,)] for symbol in body
        ]
        for parts in islice(product(*choices), _MAX_VARIANTS):
            variant = tuple(symbol for part in parts for symbol in part)
            if len(variant) > 1 or is_proper([*rules, (left, variant)]):
                rules[left, variant] = None
    return Grammar.of(defined(rules), dict(enumerate(grammar.names)))
