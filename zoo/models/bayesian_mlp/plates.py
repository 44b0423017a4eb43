"""The story, as a plate diagram."""

from zoo.contract import Node

PLATES = (
    Node("H", "the number of hidden units", (0, 0)),
    Node("σ", "each layer's prior scale", (0, 1)),
    Node("W", "the weights and biases", (1, 0), ("H", "σ")),
    Node("y", "a row's class", (2, 0), ("W", "x"), ("rows",), is_observed=True),
    Node("x", "the row's inputs", (3, 0), (), ("rows",), is_observed=True),
)
