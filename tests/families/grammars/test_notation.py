"""Grammars as text."""

import pytest

from zoo.families.grammars import notation


def test_a_declared_start_symbol():
    for text in ("% start S", "%start S"):
        assert notation.parse(f"{text}\nN -> 'n'\nS -> N N", "", []).labels[0] == "S -> N N"


def test_grammars_as_people_write_them():
    notes = []
    text = "# pets\nS -> PRP$ 'dog' [0.5] \\\n | \"it's\" [0.49]"
    text += "\nPRP$->'my'\n  | '#'\nX -> 'x' # unused"
    grammar = notation.parse(text, "pets", notes)
    assert grammar.labels[:4] == ["S -> PRP$ 'dog'", 'S -> "it\'s"', "PRP$ -> 'my'", "PRP$ -> '#'"]
    assert grammar.weights == pytest.approx([50 / 99, 49 / 99, 0.5, 0.5, 1])
    assert "never reaches X" in notes[0] and "renormalised the weights of S" in notes[-1]
