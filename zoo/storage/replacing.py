"""Which saved fits a new fit may replace without being told to."""

from pathlib import Path
from typing import Any

import xarray as xr

from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.settings import Settings
from zoo.storage import saved_fit
from zoo.storage.files import Kind


def model_in(path: Path) -> str | None:
    """Return the name of the model whose fit the file holds, or None if it holds no fit."""
    import h5py

    try:
        # Given a name, HDF5 refuses a file that this process has open with other flags.
        with path.open("rb") as stream, h5py.File(stream) as file:
            name = file.attrs.get("zoo_model")
    except (OSError, KeyError, ValueError, RuntimeError):
        return None
    name = name.decode(errors="replace") if isinstance(name, bytes) else name
    return name if isinstance(name, str) else None


def unfinished_run(idata: xr.DataTree, settings: Settings) -> Settings | None:
    """Return the settings of the run that `resume` would finish, if the fit holds one."""
    if extension := saved_fit.extension_of(idata):
        return extension[0]
    chains = saved_fit.chains_of(idata)
    is_finished = all(chain.is_finished(settings.schedule) for chain in chains)
    return None if is_finished and "posterior" in idata else settings


def fit_of(model: Model[Any], data: Any, settings: Settings) -> Kind:
    """Return the kind of file that this run replaces.

    That is a fit of its model and data, which is finished or else is this very run.
    """

    def objection(path: Path) -> str:
        try:
            saved = saved_fit.read(path)
        except InputError:
            return "holds a fit that cannot be read, and so may be of other data"
        is_same_data = data.same_data(saved.data)
        if unfinished := unfinished_run(saved.idata, saved.settings):
            if is_same_data and model.options_to_share() == saved.model.options_to_share():
                # The saved data have had any search that the default lengths depend on.
                planned = settings.with_defaults(model, saved.data)
                if all(
                    getattr(planned, name) == getattr(unfinished, name)
                    for name in ("sampler", "schedule", "seed")
                ):
                    return ""
            difference = "with other settings" if is_same_data else "of other data"
            return f"holds an unfinished run {difference}, which `zoo resume {path}` would finish"
        if is_same_data:
            return ""
        source = f" ({saved.data.source})" if saved.data.source else ""
        return f"holds a fit of other data{source}, or of these data read in another way"

    name = model.info.name
    return Kind(f"a saved fit of {name}", lambda path: model_in(path) == name, objection)
