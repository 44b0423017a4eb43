"""Every tree of every sentence in a corpus, packed into arrays."""

from typing import NamedTuple

import numpy as np


class Forest(NamedTuple):
    """A packed parse forest, which all the sentences share.

    A node is a non-terminal, or the first symbols of some rules, over a substring. What lies under
    it does not depend on the sentence around it. Node 0 stands for any terminal, and children come
    before their parents.

    Attributes
    ----------
    starts : (nodes + 1,) int
        Node n is built in any of the ways `edges[starts[n] : starts[n + 1]]`.
    edges : (edges, 3) int
        A rule, a left child and a right child, which is node 0 if there is none. The rule is -1
        for the first symbols of longer rules, so that making the trees binary adds no parameter.
    roots : (sentences,) int
        Each sentence's node, or -1 if it has no parse.
    """

    starts: np.ndarray
    edges: np.ndarray
    roots: np.ndarray
