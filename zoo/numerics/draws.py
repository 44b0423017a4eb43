"""Choosing among draws, and the error of averages over them."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import xarray as xr

_BATCHES = 20


def pooled(draws: xr.DataArray) -> np.ndarray:
    """The chains end to end, along one first axis."""
    return draws.values.reshape(-1, *draws.shape[2:])


def evenly_spaced(total: int, most: int) -> np.ndarray:
    return np.linspace(0, total - 1, min(total, most)).astype(int)


def batches(total: int) -> list[slice]:
    """Runs of consecutive draws, long enough for their means to be nearly independent."""
    edges = np.linspace(0, total, min(total, _BATCHES) + 1).astype(int)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def batch_error(deviations: Iterable[np.ndarray]) -> np.ndarray:
    """The Monte Carlo standard error of an average, from how far each batch's is from it."""
    count, squares = 0, np.zeros(())
    for deviation in deviations:
        count, squares = count + 1, squares + deviation**2
    return np.sqrt(squares / (count * (count - 1))) if count > 1 else squares * np.nan
