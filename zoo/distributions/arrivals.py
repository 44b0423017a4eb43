"""Draws from a Dirichlet process, with the categories numbered as they first appear.

In that order their shares follow the stick-breaking prior (Pitman 1995). `theta` holds the shares
of the first K categories, and then that of all later ones together.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from zoo.distributions.compiled import core, distribution


def arrivals(name: str, theta: Any, observed: np.ndarray, dims: str) -> Any:
    """Declare an observed sequence in which category k first appears before category k + 1.

    Parameters
    ----------
    name, dims
        The variable's name, and that of its dimension.
    theta : (K + 1,) tensor
    observed : (observations,) array
    """
    return distribution(
        "Arrivals",
        name,
        theta,
        np.arange(len(observed)),
        logp=_logp,
        random=_random,
        signature="(k),(n)->(n)",
        dtype="int64",
        observed=observed,
        dims=dims,
    )


def _logp(value: Any, theta: Any, positions: Any) -> Any:
    """A repeat has its category's share, and a first appearance has all that is not yet taken."""
    theta = core(theta, 1)
    positions = core(positions, 1)
    untaken = pt.cumsum(theta[::-1])[::-1]
    # Sorted by category and then by position, a first appearance is the first key of its category.
    least_keys = value * positions.size
    keys = least_keys + positions
    in_order = pt.sort(keys)
    is_first = pt.eq(in_order[pt.searchsorted(in_order, least_keys)], keys)
    return pt.log(pt.switch(is_first, untaken[value], theta[value]))


def _random(theta: np.ndarray, positions: np.ndarray, rng: Any, size: Any) -> np.ndarray:
    theta = core(theta, 1)
    draws = rng.choice(len(theta), (*(size or ()), positions.shape[-1]), p=theta / theta.sum())
    for sequence in draws.reshape(-1, draws.shape[-1]):
        seen = 0
        for position, category in enumerate(sequence):
            if category >= seen:
                sequence[position] = seen
                seen += 1
    return draws
