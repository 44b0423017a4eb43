"""The saved fit: one netCDF file with no pickle, described in docs/saved-fits.md."""

import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xarray as xr

from zoo import registry
from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.settings import Settings
from zoo.results.files import write_atomically

FORMAT_VERSION = 1
_DATA_GROUP = "zoo_data"
_LIBRARIES = ["dirichlet-zoo", "pymc", "pytensor", "arviz", "numba", "numpy", "scipy", "pandas"]


def stamp(idata: xr.DataTree, model: Model[Any], data: Any, settings: Settings) -> None:
    """Add what it takes to reopen and repeat the fit."""
    idata[_DATA_GROUP] = data.to_dataset()
    idata.attrs |= {
        "zoo_format": FORMAT_VERSION,
        "zoo_model": model.info.name,
        "zoo_options": json.dumps(model.options()),
        "zoo_settings": json.dumps(settings.options()),
        "zoo_data_notes": json.dumps(data.notes),
        "zoo_versions": json.dumps({library: version(library) for library in _LIBRARIES}),
    }


def write(idata: xr.DataTree, path: Path) -> None:
    # Draws hardly compress, but data and assignments do.
    encoding = {
        group.path: {
            name: {"compression": "gzip", "compression_opts": 1}
            for name, array in group.data_vars.items()
            if array.dtype.kind in "iu" and array.size > 10_000
        }
        for group in idata.subtree
    }
    # Built in memory, because HDF5 does not recover from a write that fails.
    write_atomically(path, idata.to_netcdf(engine="h5netcdf", encoding=encoding))


def read(path: Path) -> tuple[Model[Any], Any, Settings, xr.DataTree]:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as lazy:
            idata = lazy.load()
        for group in idata.subtree:
            for array in group.variables.values():
                array.encoding = {}
        if (found := idata.attrs["zoo_format"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} is in format {found}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade dirichlet-zoo."
            )
        model = registry.get(idata.attrs["zoo_model"], **json.loads(idata.attrs["zoo_options"]))
        data = model.data_type.from_dataset(idata[_DATA_GROUP].to_dataset())
        data = replace(data, notes=tuple(json.loads(idata.attrs["zoo_data_notes"])))
        return model, data, Settings(**json.loads(idata.attrs["zoo_settings"])), idata
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a fit saved by zoo ({error}).") from None
