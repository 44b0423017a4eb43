"""Labelled arrays to a flat list of quantities, named like `theta[give, NP]`."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

_SAMPLE_DIMS = ("chain", "draw")
_VALUES_AT_ONCE = 100_000  # what stays in the processor's cache


def names(dataset: xr.Dataset) -> pd.Index:
    """Return a name for each element of each variable, in the order in which they are stored."""
    flat = []
    for name, array in dataset.data_vars.items():
        labels = [array[dim].values.astype(str) for dim in array.dims if dim not in _SAMPLE_DIMS]
        if labels:
            flat += [f"{name}[{', '.join(element)}]" for element in product(*labels)]
        else:
            flat.append(str(name))
    return pd.Index(flat, name="quantity")


def flat_draws(quantities: xr.Dataset) -> np.ndarray:
    """Return an array of shape (quantities, chains, draws), in the order of `names`."""
    shape = (-1, quantities.sizes["chain"], quantities.sizes["draw"])
    arrays = [array.transpose(..., *_SAMPLE_DIMS).values for array in quantities.data_vars.values()]
    return np.concatenate([array.reshape(shape) for array in arrays], dtype=float)


def in_batches(quantities: xr.Dataset) -> Iterator[np.ndarray]:
    """Yield the rows of `flat_draws` a few at a time, which spares a copy of them all."""
    shape = quantities.sizes["chain"], quantities.sizes["draw"]
    at_once = max(1, _VALUES_AT_ONCE // (shape[0] * shape[1]))
    for array in quantities.data_vars.values():
        values = array.transpose(*_SAMPLE_DIMS, ...).values.reshape(*shape, -1)
        for start in range(0, values.shape[2], at_once):
            batch = np.ascontiguousarray(values[..., start : start + at_once], float)
            yield np.ascontiguousarray(batch.transpose(2, 0, 1))


def draws_of(quantities: xr.Dataset, index: int) -> np.ndarray:
    """Return that row of `flat_draws`."""
    for array in quantities.data_vars.values():
        values = array.transpose(..., *_SAMPLE_DIMS).values
        if index < (count := values[..., 0, 0].size):
            return values[np.unravel_index(index, values.shape[:-2])].astype(float)
        index -= count
    raise IndexError(index)


def flat_table(**columns: xr.Dataset) -> pd.DataFrame:
    """Return a row for each quantity, and a column for each of these like-shaped data sets."""
    first = next(iter(columns.values()))
    values = {
        column: np.concatenate([np.empty(0), *(dataset[name].values.ravel() for name in first)])
        for column, dataset in columns.items()
    }
    return pd.DataFrame(values, index=names(first))
