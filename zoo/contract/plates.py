"""A plate diagram of a model's story, with the variables that its graph sums out."""

from typing import NamedTuple


class Node(NamedTuple):
    """A variable in the diagram.

    Attributes
    ----------
    symbol, meaning
        What is written in its circle, and in the key.
    at
        Its column and row, from the top left.
    parents, plates
        The symbols that it depends on, and the labels of the plates that it is in.
    is_observed
        Whether it is data, which are shaded.
    """

    symbol: str
    meaning: str
    at: tuple[int, int]
    parents: tuple[str, ...] = ()
    plates: tuple[str, ...] = ()
    is_observed: bool = False
