"""The story, as a plate diagram."""

from zoo.contract import Node

PLATES = (
    Node("α", "the prior counts", (0, 0)),
    Node("θ", "the bag's proportions", (1, 0), ("α",)),
    Node("x", "a marble's colour", (2, 0), ("θ",), ("n marbles",), is_observed=True),
)
