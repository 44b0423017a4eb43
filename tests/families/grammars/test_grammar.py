"""A grammar's notation and type."""

import pytest

from tests.families.grammars.examples import (
    read,
)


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
