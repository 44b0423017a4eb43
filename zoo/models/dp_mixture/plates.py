"""The story, as a plate diagram."""

from zoo.contract import Node

PLATES = (
    Node("α", "how readily components are added", (0, 0)),
    Node("π", "the components' weights", (1, 0), ("α",)),
    Node("z", "a row's component", (2, 0), ("π",), ("rows",)),
    Node("x", "the row's cells", (3, 0), ("z", "θ"), ("rows",), is_observed=True),
    Node("H", "the prior on components", (1, 1)),
    Node("θ", "a component's parameters", (2, 1), ("H",), ("components",)),
)
