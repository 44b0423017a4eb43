"""Choosing among draws, and the Monte Carlo error of averages over them."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import xarray as xr

_BATCHES = 20


def pooled(draws: xr.DataArray) -> np.ndarray:
    """Return the chains end to end: (chains, draws, ...) gives (chains * draws, ...)."""
    return draws.values.reshape(-1, *draws.shape[2:])


def evenly_spaced(total: int, most: int) -> np.ndarray:
    """Return up to `most` distinct indices, spread evenly from 0 to `total - 1`."""
    return np.linspace(0, total - 1, min(total, most)).astype(int)


def batches(total: int) -> list[slice]:
    """Divide `total` draws into consecutive batches, for `batch_error`.

    There are few batches, so that each is long and their means are nearly independent.
    """
    edges = np.linspace(0, total, min(total, _BATCHES) + 1).astype(int)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def batch_error(deviations: Iterable[np.ndarray]) -> np.ndarray:
    """Return the Monte Carlo standard error of an average, by the method of batch means.

    Parameters
    ----------
    deviations
        For each batch, its own average less the average of all. They are read one at a time.

    Returns
    -------
    ndarray
        With the shape of one deviation. It is NaN if there is only one batch.
    """
    count = 0
    sum_of_squares = np.zeros(())
    for deviation in deviations:
        count += 1
        sum_of_squares = sum_of_squares + deviation**2
    if count < 2:
        return sum_of_squares * np.nan
    return np.sqrt(sum_of_squares / (count * (count - 1)))
