"""The saved fit: one netCDF file with no pickle, described in docs/saved-fits.md."""

import io
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from zoo import registry
from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.inference.interrupts import recovering_ctrl_c
from zoo.inference.settings import Settings
from zoo.storage import packing, sealing, spooling
from zoo.storage.migrations import FORMAT_VERSION, migrate

_DATA_GROUP = "zoo_data"
_CHAINS_GROUP = "zoo_chains"
_EXTENSION_GROUP = "zoo_extension"
_LIBRARIES = ["dirichlet-zoo", "pymc", "pytensor", "arviz", "numba", "numpy", "scipy", "pandas"]


class Saved(NamedTuple):
    """What a saved fit or a checkpoint holds, in today's format."""

    model: Model[Any]
    data: Any
    settings: Settings
    idata: xr.DataTree


@cache
def _versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}


def stamped(
    idata: xr.DataTree,
    model: Model[Any],
    data: Any,
    settings: Settings,
    chains: Sequence[Chain] = (),
) -> xr.DataTree:
    """Add what it takes to reopen, repeat and resume the fit."""
    idata[_DATA_GROUP] = data.to_dataset()
    for chain in chains:
        idata[f"{_CHAINS_GROUP}/{chain.number}"] = chain.to_dataset(_posterior(idata))
    idata.attrs |= {
        "zoo_format": FORMAT_VERSION,
        "zoo_model": model.info.name,
        "zoo_options": json.dumps(model.options_to_share()),
        "zoo_settings": json.dumps(settings.options()),
        "zoo_data_notes": json.dumps(data.notes),
        "zoo_data_source": json.dumps(data.source),
        "zoo_versions": json.dumps(_versions()),
    }
    return idata


def versions_of(idata: xr.DataTree) -> dict[str, str]:
    """Return the versions of the libraries that made a fit."""
    return json.loads(idata.attrs["zoo_versions"])


def _posterior(idata: xr.DataTree) -> xr.Dataset | None:
    return idata["posterior"].to_dataset() if "posterior" in idata else None


def chains_of(idata: xr.DataTree, name: str = _CHAINS_GROUP) -> list[Chain]:
    """Return the Gibbs chains that a fit or a checkpoint holds."""
    groups = idata.children[name].children.values() if name in idata else ()
    chains = [Chain.from_dataset(group.to_dataset(), _posterior(idata)) for group in groups]
    return sorted(chains, key=lambda chain: chain.number)


def with_extension(finished: xr.DataTree, settings: Settings, chains: list[Chain]) -> xr.DataTree:
    """Return a checkpoint of longer chains that leaves the finished fit whole."""
    groups = {str(chain.number): xr.DataTree(chain.to_dataset(None)) for chain in chains}
    about = xr.Dataset(attrs={"settings": json.dumps(settings.options())})
    return finished.assign({_EXTENSION_GROUP: xr.DataTree(about, groups)})


def extension_of(idata: xr.DataTree) -> tuple[Settings, list[Chain]] | None:
    """Return the settings and the chains of an unfinished longer run, if the fit holds one."""
    if _EXTENSION_GROUP not in idata:
        return None
    settings = Settings(**json.loads(idata[_EXTENSION_GROUP].attrs["settings"]))
    return settings, chains_of(idata, _EXTENSION_GROUP)


@recovering_ctrl_c()
def encoded(idata: xr.DataTree, *, is_finished: bool = True) -> memoryview:
    """Return the file's content: small for a finished fit, and quick to make for a checkpoint.

    Use it in a `with`: Python 3.12 can crash in collecting a view that a traceback has kept.
    """
    idata = packing.without_log_likelihood(idata)
    idata = packing.without_repeats(idata) if is_finished else idata
    encoding = {
        group.path: packing.encoding(group, is_finished=is_finished) for group in idata.subtree
    }
    idata, spooled = spooling.without_spooled(idata)
    in_memory = {
        path: {name: how for name, how in of_group.items() if (path, name) not in spooled}
        for path, of_group in encoding.items()
    }
    # Built in memory, because HDF5 does not recover from a write that fails.
    file = io.BytesIO()
    with sealing.netcdf_in(file, "w") as netcdf:  # `to_netcdf` cannot choose the layout
        for group in idata.subtree:
            store = xr.backends.H5NetCDFStore(netcdf, group.path, mode="w")
            group.to_dataset(inherit=False).dump_to_store(store, encoding=in_memory[group.path])
    if spooled:
        return spooling.with_spooled(file.getbuffer(), spooled, encoding)
    sealing.seal(file)
    return file.getbuffer()


@recovering_ctrl_c()
def read(path: Path) -> Saved:
    """Return a saved fit or checkpoint of any format, or raise an `InputError`."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    try:
        sealing.refuse_if_damaged(path)
        # Given a name that ArviZ has open, xarray would read that file even if it was replaced.
        with path.open("rb") as file, xr.open_datatree(file, engine="h5netcdf") as lazy:
            idata = spooling.loaded(lazy)
        if idata.attrs["zoo_format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} is in format {idata.attrs['zoo_format']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade dirichlet-zoo."
            )
        return _unpacked(idata)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a fit saved by zoo ({error}).") from None


def _unpacked(idata: xr.DataTree) -> Saved:
    for group in idata.subtree:
        for array in group.variables.values():
            array.encoding = {}
    packing.restore_repeats(idata)
    options = json.loads(idata.attrs["zoo_options"])
    migrate(idata, options)
    model = registry.get(idata.attrs["zoo_model"], **options)
    idata.attrs["zoo_options"] = json.dumps(model.options_to_share())
    data = replace(
        model.data_type().from_dataset(idata[_DATA_GROUP].to_dataset()),
        notes=tuple(json.loads(idata.attrs["zoo_data_notes"])),
        source=json.loads(idata.attrs["zoo_data_source"]),
    )
    packing.restore_log_likelihood(idata, model, data)
    return Saved(model, data, Settings(**json.loads(idata.attrs["zoo_settings"])), idata)
