"""The categorical density and its gradient, for `zoo.families.mixtures.columns.density`."""

from typing import NamedTuple

import numpy as np

from zoo.families.mixtures.columns.compiling import compiled, inlined


class Categoricals(NamedTuple):
    ids: np.ndarray
    """By row and column: each cell's level; -1 where missing."""
    log_p: np.ndarray
    gradient: np.ndarray
    """By component and level, like `log_p`."""


@compiled
def prepare(log_p: np.ndarray, ids: np.ndarray) -> Categoricals:
    """Return what the other functions take."""
    return Categoricals(ids, log_p, np.zeros(log_p.shape))


@inlined
def add_log_density(prepared: Categoricals, k: int, row: int, total: float) -> float:
    """Return `total` plus the row's log probability in component k."""
    for j in range(prepared.ids.shape[1]):
        if prepared.ids[row, j] >= 0:
            total += prepared.log_p[k, prepared.ids[row, j]]
    return total


@inlined
def add_gradient(prepared: Categoricals, k: int, row: int, weight: float) -> None:
    """Add the weighted gradient of the row's log probability in component k."""
    for j in range(prepared.ids.shape[1]):
        if prepared.ids[row, j] >= 0:
            prepared.gradient[k, prepared.ids[row, j]] += weight
