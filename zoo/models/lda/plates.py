"""The story, as a plate diagram."""

from zoo.contract import Node

PLATES = (
    Node("α", "the prior on mixes of topics", (0, 0)),
    Node("θ", "a document's mix of topics", (1, 0), ("α",), ("documents",)),
    Node("z", "a word's topic", (2, 0), ("θ",), ("documents", "words")),
    Node("w", "the word", (3, 0), ("z", "φ"), ("documents", "words"), is_observed=True),
    Node("η", "the prior on topics", (1, 1)),
    Node("φ", "a topic's words", (2, 1), ("η",), ("topics",)),
)
