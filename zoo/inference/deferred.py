"""Arrays that follow from a fit's draws, and are worked out only when they are first read."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing


class _Deferred(BackendArray):
    """To xarray this is an array in a file that has not been read yet."""

    def __init__(
        self, function: Callable[[xr.Dataset], np.ndarray], draws: xr.Dataset, shape: tuple
    ):
        self.function = function
        self.draws = draws
        self.shape = shape
        self.dtype = np.dtype(float)
        self.whole = indexing.LazilyIndexedArray(self)

    @cached_property
    def values(self) -> np.ndarray:
        return self.function(self.draws).reshape(self.shape)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self.values.__getitem__)

    def __setitem__(self, key: indexing.ExplicitIndexer, value: Any) -> None:
        indexing.set_with_indexer(indexing.as_indexable(self.values), key, value)

    @property
    def is_unchanged(self) -> bool:
        """Whoever has read the values could have written to them."""
        return "values" not in vars(self) or np.array_equal(
            self.values.ravel(), self.function(self.draws).ravel(), equal_nan=True
        )


def deferred(
    function: Callable[[xr.Dataset], np.ndarray], draws: xr.Dataset, sizes: Mapping[Any, int]
) -> xr.Variable:
    """Return a variable of these sizes that holds `function(draws)`."""
    return xr.Variable(tuple(sizes), _Deferred(function, draws, tuple(sizes.values())).whole)


def backing(array: xr.DataArray) -> Any:
    """Return what backs the array. Every public way to that would work deferred values out."""
    return array.variable._data


def follows_from(array: xr.DataArray, posterior: xr.Dataset) -> bool:
    """Say whether this is a deferred array of these very draws, as it was made."""
    held = backing(array)
    source = getattr(held, "array", None)
    return (
        isinstance(source, _Deferred)
        and held is source.whole
        and "draw" in array.coords
        and source.draws.equals(posterior.reindex(draw=array["draw"].values))
        and source.is_unchanged
    )
