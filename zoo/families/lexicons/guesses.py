"""Guesses at which links there are. They shape the sampler's proposals, and not its target."""

from typing import NamedTuple

import numpy as np

_MOVES_PER_LINK = 5
_MIN_MOVES = 20
NO_SCAN = np.zeros(0, np.int64)


class Guesses(NamedTuple):
    """The guesses as the compiled sampler reads them.

    Attributes
    ----------
    probability : (objects, words)
        The guessed probability of each link, if its object has a name. None is 0 or 1.
    cumulative : (links + 1,)
        Its running sum, from 0.
    moves
        How many random moves of single links a sweep proposes.
    scanned
        The links that a sweep first tries in turn. Only a pilot run has any, and in such a run
        every object keeps a name.
    """

    probability: np.ndarray
    cumulative: np.ndarray
    moves: int
    scanned: np.ndarray


def guesses_of(probability: np.ndarray, links: float, scanned: np.ndarray = NO_SCAN) -> Guesses:
    """Return guessed probabilities, with enough moves for a lexicon of about this many links."""
    cumulative = np.concatenate([[0], np.cumsum(probability)])
    moves = max(_MIN_MOVES, int(_MOVES_PER_LINK * links))
    return Guesses(np.ascontiguousarray(probability), cumulative, moves, scanned)
