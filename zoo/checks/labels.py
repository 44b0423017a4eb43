"""Labelled arrays to a flat list of quantities, named like `theta[give, NP]`."""

from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

_SAMPLE_DIMS = ("chain", "draw")


def names(dataset: xr.Dataset) -> pd.Index:
    found = []
    for name, array in dataset.data_vars.items():
        labels = [array[dim].values.astype(str) for dim in array.dims if dim not in _SAMPLE_DIMS]
        found += [f"{name}[{', '.join(at)}]" for at in product(*labels)] if labels else [str(name)]
    return pd.Index(found, name="quantity")


def flat_draws(quantities: xr.Dataset) -> np.ndarray:
    """Draws by quantity, chain and draw, in the order of `names`."""
    shape = (-1, quantities.sizes["chain"], quantities.sizes["draw"])
    arrays = [array.transpose(..., *_SAMPLE_DIMS).values for array in quantities.data_vars.values()]
    return np.concatenate([array.reshape(shape) for array in arrays], dtype=float)


def flat_table(**columns: xr.Dataset) -> pd.DataFrame:
    """One row for each quantity, from data sets of the same shape."""
    first = next(iter(columns.values()))
    values = {
        column: np.concatenate([np.empty(0), *(dataset[name].values.ravel() for name in first)])
        for column, dataset in columns.items()
    }
    return pd.DataFrame(values, index=names(first))
