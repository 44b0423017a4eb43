"""Spooled arrays go into a saved fit, and come back out of it, a block at a time."""

import errno
import os
import shutil
import tempfile
from typing import Any

import numpy as np
import xarray as xr

from zoo.inference.deferred import backing
from zoo.runtime import spool
from zoo.storage import sealing

_MARK = "spooled"

type Taken = dict[tuple[str, str], xr.Variable]
"""Arrays by group and name."""


def without_spooled(idata: xr.DataTree) -> tuple[xr.DataTree, Taken]:
    """Return the tree without its spooled arrays, and those arrays."""
    idata = idata.copy()
    taken = {}
    for group in idata.subtree:
        for name, array in list(group.data_vars.items()):
            if spool.holds(backing(array)):
                taken[group.path, str(name)] = array.variable
                del group[str(name)]
    return idata, taken


def with_spooled(content: memoryview, taken: Taken, encoding: Any) -> memoryview:
    """Return a netCDF file's content, spooled and sealed, with those arrays added."""
    # HDF5 does not recover from a write that fails, so there must be room beforehand.
    needed = 1.05 * (len(content) + sum(array.nbytes for array in taken.values()))
    with content, spool.explained(), tempfile.TemporaryFile() as file:
        if shutil.disk_usage(tempfile.gettempdir()).free < needed:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        file.write(content)
        with sealing.netcdf_in(file, "a") as netcdf:
            for (path, name), array in taken.items():
                _add(netcdf[path], name, array, encoding[path].get(name, {}))
        sealing.seal(file)
        return spool.mapped(file, np.uint8).data


def _add(group: Any, name: str, array: xr.Variable, encoding: dict[str, Any]) -> None:
    for dim, size in array.sizes.items():
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    chunks = array.values[next(spool.blocks(array.shape))].shape
    filters = {key: value for key, value in encoding.items() if key != "chunksizes"}
    stored = group.create_variable(name, array.dims, array.dtype, chunks=chunks, **filters)
    stored.attrs.update({**array.attrs, _MARK: 1})
    for block in spool.blocks(array.shape):
        stored[block] = array.values[block]


def loaded(lazy: xr.DataTree) -> xr.DataTree:
    """Return an open file's tree, read. What was spooled when it was saved is spooled again."""
    for group in lazy.subtree:
        for array in group.variables.values():
            if array.attrs.pop(_MARK, None):
                blocks = (array[block].values for block in spool.blocks(array.shape))
                array.data = spool.joined(blocks, array.dtype, on_disk=True).reshape(array.shape)
    return lazy.load()
