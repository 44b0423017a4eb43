"""The story, as a plate diagram."""

from zoo.contract import Node

PLATES = (
    Node("T", "the type of grammar", (0, 0)),
    Node("G", "the grammar's rules", (1, 0), ("T",)),
    Node("α", "each rule's prior count", (0, 1)),
    Node("θ", "a non-terminal's rule probabilities", (1, 1), ("G", "α"), ("symbols",)),
    Node("t", "a sentence's tree", (2, 0), ("G", "θ"), ("sentences",)),
    Node("s", "the sentence", (3, 0), ("t",), ("sentences",), is_observed=True),
)
