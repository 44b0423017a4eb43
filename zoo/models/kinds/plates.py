"""The story, as a plate diagram."""

from zoo.contract import Node

PLATES = (
    Node("γ", "how readily kinds are added", (0, 0)),
    Node("π", "the kinds' weights", (1, 0), ("γ",)),
    Node("z", "a group's kind", (2, 0), ("π",), ("groups",)),
    Node("α", "how alike a kind's groups are", (2, 1), (), ("kinds",)),
    Node("β", "a kind's proportions", (3, 1), (), ("kinds",)),
    Node("θ", "a group's proportions", (3, 0), ("z", "α", "β"), ("groups",)),
    Node(
        "x",
        "an observation's category",
        (4, 0),
        ("θ",),
        ("groups", "observations"),
        is_observed=True,
    ),
)
