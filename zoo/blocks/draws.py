"""Choosing among draws, and the error of averages over them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import xarray as xr

_MAX_POINTWISE_VALUES = 50_000_000  # 400 MB
_BATCHES = 20


def thinned_for_pointwise(posterior: xr.Dataset, observations: int) -> xr.Dataset:
    """As many of the draws as leave room for a log likelihood of every observation."""
    values = posterior.sizes["chain"] * posterior.sizes["draw"] * observations
    return posterior.isel(draw=slice(None, None, max(1, -(-values // _MAX_POINTWISE_VALUES))))


def pooled(draws: xr.DataArray) -> np.ndarray:
    """The chains end to end, along one first axis."""
    return draws.values.reshape(-1, *draws.shape[2:])


def one_by_one(posterior: xr.Dataset) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Each draw's chain and variables."""
    arrays = {str(name): array.values for name, array in posterior.items()}
    for at in np.ndindex(posterior.sizes["chain"], posterior.sizes["draw"]):
        yield at[0], {name: values[at] for name, values in arrays.items()}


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


def with_records(
    posterior: xr.Dataset,
    records: Sequence[Mapping[str, np.ndarray]],
    dims: Mapping[str, tuple[str, ...]],
) -> xr.Dataset:
    """Add arrays that were recorded draw by draw, with the chains end to end."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    for name in records[0]:
        values = np.array([record[name] for record in records])
        variable = ("chain", "draw", *dims.get(name, ())), values.reshape(shape + values.shape[1:])
        posterior = posterior.assign({name: variable})
    return posterior
