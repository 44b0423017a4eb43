"""The story, as a plate diagram."""

from zoo.contract import Node

PLATES = (
    Node("O", "the objects in view", (0, 1), (), ("situations",), is_observed=True),
    Node("I", "those that are meant", (1, 1), ("O",), ("situations",)),
    Node("w", "a word", (2, 1), ("I", "L", "γ", "φ"), ("situations", "words"), is_observed=True),
    Node("L", "the lexicon", (1, 0)),
    Node("γ", "how often a word refers", (2, 0)),
    Node("φ", "the fillers' shares", (3, 0)),
)
