"""The story, as a plate diagram."""

from zoo.contract import Node

PLATES = (
    Node("α", "how alike the groups are", (0, 0)),
    Node("β", "the population's proportions", (0, 1)),
    Node("θ", "a group's proportions", (1, 0), ("α", "β"), ("groups",)),
    Node(
        "x",
        "an observation's category",
        (2, 0),
        ("θ",),
        ("groups", "observations"),
        is_observed=True,
    ),
)
