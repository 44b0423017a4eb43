"""Temporary folders for the libraries' caches, where the home folder cannot be written."""

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def scratch() -> Path:
    """Return a private folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="zoo-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _expanded(folder: str) -> Path:
    return Path(os.path.expanduser(folder))  # noqa: PTH111 (Path's own raises if there is no home)


def _can_write(folder: str) -> bool:
    """Whether the folder can be written, or else be made."""
    path = _expanded(folder)
    nearest = next((place for place in (path, *path.parents) if os.access(place, os.F_OK)), path)
    return path.is_absolute() and os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()


def _pytensor_has_a_folder() -> bool:
    settings = os.environ.get("PYTENSOR_FLAGS", "")
    for file in os.environ.get("PYTENSORRC", "~/.pytensorrc").split(os.pathsep):
        with suppress(OSError):
            settings += _expanded(file).read_text(errors="replace")
    return "base_compiledir" in settings or _can_write("~/.pytensor")


def _matplotlib_has_a_folder() -> bool:
    if os.environ.get("MPLCONFIGDIR"):
        return True
    if sys.platform == "darwin":
        return _can_write("~/.matplotlib")
    bases = {"XDG_CONFIG_HOME": "~/.config", "XDG_CACHE_HOME": "~/.cache"}
    return all(
        _can_write(f"{os.environ.get(variable) or default}/matplotlib")
        for variable, default in bases.items()
    )


def replace_unwritable() -> None:
    """Redirect PyTensor, which would fail on import, and Matplotlib, which would complain.

    The environment carries this to the workers. A folder that the user chose is left alone.
    """
    if sys.platform == "win32":  # where both use the local application data, and not the home
        return
    if not _pytensor_has_a_folder():
        flags = [os.environ.get("PYTENSOR_FLAGS"), f'base_compiledir="{scratch() / "pytensor"}"']
        os.environ["PYTENSOR_FLAGS"] = ",".join(filter(None, flags))
    if not _matplotlib_has_a_folder():
        os.environ["MPLCONFIGDIR"] = str(scratch() / "matplotlib")
