"""Sentences on the splits, made or not made, of which the draws are least sure."""

import numpy as np

from zoo.families.partitions.estimates import is_sizeable, overlaps

_WORTH_A_WORD = 0.1
_LEAST_PART = 0.1
"""A draw cuts a group in two if this share of its rows, and enough for a group, go elsewhere."""


def doubts(best: np.ndarray, groups: np.ndarray) -> str:
    """Return up to two sentences, each after a space, on the likeliest merger and division.

    Parameters
    ----------
    best : (rows,) int
        Each row's reported group, numbered from 0, largest first.
    groups : (draws, rows) int
        Each row's group in each draw.
    """
    sizes = np.bincount(best)
    count = np.count_nonzero(is_sizeable(sizes))
    together = np.zeros((count, count))
    divided = np.zeros(count)
    for draw in groups:
        table = overlaps(draw, best, draw.max() + 1)
        is_group = is_sizeable(table.sum(axis=1))
        table = table[:, :count]
        homes = table.argmax(axis=0)
        together += np.triu(homes[:, None] == homes, 1) / len(groups)
        # A part counts if it is a group of its own, and not rows that strayed into a neighbour.
        is_group[homes] = False
        divided += (table[is_group] > _LEAST_PART * sizes[:count]).any(axis=0) / len(groups)

    text = ""
    if together.max() >= _WORTH_A_WORD:
        first, second = np.unravel_index(together.argmax(), together.shape)
        text += (
            f" The data cannot tell whether groups {first + 1} and {second + 1} are one: the "
            f"probability is about {together.max():.2f}."
        )
    if divided.max() >= _WORTH_A_WORD:
        text += (
            f" The data cannot tell whether group {divided.argmax() + 1} is two: the probability "
            f"is about {divided.max():.2f}."
        )
    return text
