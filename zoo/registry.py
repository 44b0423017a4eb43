"""Finds models: folders under `zoo/models`, and `zoo.models` entry points of other packages."""

import pkgutil
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from zoo.contract import Model
from zoo.errors import unknown

_GROUP = "zoo.models"


@cache
def _entries() -> dict[str, EntryPoint]:
    folders = pkgutil.iter_modules([str(Path(__file__).with_name("models"))])
    built_in = [
        EntryPoint(folder.name.replace("_", "-"), f"{_GROUP}.{folder.name}.model:MODEL", _GROUP)
        for folder in folders
    ]
    return {entry.name: entry for entry in [*entry_points(group=_GROUP), *built_in]}


def names() -> list[str]:
    """Return the names of all models, without importing any."""
    return sorted(_entries())


def model_class(name: str) -> type[Model[Any]]:
    """Return the named model's class, importing it."""
    if name not in _entries():
        raise unknown("model", name, names())
    return _entries()[name].load()


def get(name: str, /, **options: Any) -> Model[Any]:
    """Return the named model.

    Parameters
    ----------
    name
        One of `zoo.names()`.
    **options
        Its flags as keywords, such as `alpha_rate=1`. `zoo show NAME` lists them.
    """
    cls = model_class(name)
    known = cls.option_fields()
    for given in options:
        if given not in known:
            raise unknown(f"{name} option", given, known)
    return cls().with_options(**options)  # type: ignore[call-arg]
