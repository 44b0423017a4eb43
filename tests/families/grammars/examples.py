"""Grammars and corpora that several tests share."""

import itertools
from collections import Counter

import numpy as np

import zoo
from tests.helpers import CASES
from zoo.families.grammars import notation
from zoo.families.grammars.simulation import generate

NAME = "grammar-selection"
ATTACHMENT = CASES / "attachment.cfg"
SENTENCES = [words for n in (1, 2, 3) for words in itertools.product("ab", repeat=n)]
PALINDROMES = "S -> 'a' S 'a' [0.4] | 'b' S 'b' [0.4] | 'c' [0.2]"
PLANTED = {
    "palindromes": ("context-free", PALINDROMES),
    "independent words": ("regular", "S -> W S | W\nW -> 'a' | 'b' | 'c' | 'd' | 'e' | 'f' | 'g'"),
    "repeated pairs": ("regular", "S -> P S [0.7] | P [0.3]\nP -> 'a' 'a' | 'b' 'b' | 'c' 'c'"),
    "Reber": (
        "regular",
        "S -> 't' A | 'p' B\nA -> 's' A | 'x' C\n"
        "B -> 't' B | 'v' D\nC -> 'x' B | 's'\nD -> 'p' C | 'v'",
    ),
    "a list": ("flat", "S -> 'the' 'dog' 'barks' | 'rain' 'fell' 'all' 'night' | 'who' 'knows'"),
}


def read(text):
    return notation.parse(text.replace(";", "\n"), "", [])


def problem(grammar, sentences, **options):
    model = zoo.get(NAME, grammar=grammar, **options)
    return model.problem(model.search(model.prepare(sentences)))


def sampled(text, size):
    grammar, rng = notation.parse(text, "", []), np.random.default_rng(1)
    weights = np.array(grammar.weights or 1 / grammar.totals(np.ones(len(grammar.rules))))
    return Counter(filter(None, (generate(grammar, weights, 24, rng) for _ in range(size))))
