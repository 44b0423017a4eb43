"""Bundled and downloadable data sets, each described by a TOML file in `data/`."""

import os
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from zoo.errors import InputError, unknown

# The wheel holds data/ inside the package; a checkout holds it beside the package.
_IN_A_WHEEL = Path(__file__).with_name("data") / "bundled"
FOLDER = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else Path(__file__).parents[1] / "data"
_inputs: ContextVar[list[Path] | None] = ContextVar("inputs", default=None)


@dataclass(frozen=True, kw_only=True)
class DataSet:
    """One entry of `zoo data list`.

    Attributes
    ----------
    name, summary, origin, licence
        What users type, what it holds, where it comes from, and on what terms.
    path
        The file or folder to read, under `data/` or under the set's download folder.
    base_url, downloads
        If it is not bundled: where its files are, and the SHA-256 of each by name.
    """

    name: str
    summary: str
    origin: str
    licence: str
    path: str
    base_url: str = ""
    downloads: dict[str, str] = field(default_factory=dict)

    @property
    def location(self) -> Path:
        """The file or folder to read, which may not have been downloaded yet."""
        return (_download_folder() / self.name if self.downloads else FOLDER) / self.path

    def is_present(self) -> bool:
        """Say whether it is bundled, or has been downloaded whole."""
        folder = _download_folder() / self.name
        return self.location.exists() and all((folder / file).exists() for file in self.downloads)

    def fetch(self) -> Path:
        """Download whatever is missing or fails its checksum, and return the location."""
        import pooch

        for file, sha256 in self.downloads.items():
            try:
                pooch.retrieve(
                    self.base_url + file,
                    known_hash=sha256,
                    fname=file,
                    path=_download_folder() / self.name,
                    processor=pooch.Untar(extract_dir=".") if file.endswith(".tgz") else None,
                    progressbar=sys.stderr.isatty(),
                )
            except (OSError, ValueError) as error:
                raise InputError(f"Could not download {self.base_url + file}: {error}") from None
        return self.location


def _download_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("ZOO_DOWNLOADS") or platformdirs.user_cache_dir("dirichlet-zoo"))


@cache
def catalogue() -> dict[str, DataSet]:
    """Return every data set by name."""
    return {
        path.stem: DataSet(name=path.stem, **tomllib.loads(path.read_text(encoding="utf-8")))
        for path in sorted(FOLDER.glob("*.toml"))
    }


def get(name: str) -> DataSet:
    """Return the data set of that name, or raise an error that offers the nearest."""
    if name not in catalogue():
        raise unknown("data set", name, catalogue())
    return catalogue()[name]


@contextmanager
def watching() -> Iterator[list[Path]]:
    """Yield a list that gathers the files and folders which are read within the block."""
    inputs: list[Path] = []
    token = _inputs.set(inputs)
    try:
        yield inputs
    finally:
        _inputs.reset(token)


def as_input[Source](source: Source) -> Source:
    """Return the source, having told `watching` of it if it is a path."""
    if isinstance(source, Path) and (inputs := _inputs.get()) is not None:
        inputs.append(source.absolute())
    return source


def locate(source: Any) -> Any:
    """Return a `Path` if `source` names a file, or failing that a data set; else `source`."""
    if not isinstance(source, str | os.PathLike):
        return source
    # Unlike pathlib, os.path raises nothing for text that cannot be a name.
    path = os.path.expanduser(source)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        return Path(path)
    if source not in catalogue():
        return source
    dataset = get(str(source))
    if not dataset.is_present():
        raise InputError(f"Download this data set first: zoo data get {source}")
    return dataset.location


def resolve(source: Any) -> Any:
    """As `locate`, but a name that leads nowhere is an error."""
    located = locate(source)
    if isinstance(located, str | os.PathLike) and not os.path.exists(located):  # noqa: PTH110
        if Path(located).suffix or len(Path(located).parts) > 1:
            raise InputError(f"There is no file {str(located)!r}.")
        raise unknown("file or data set", str(located), catalogue())
    return as_input(located)


def resolve_or_text(source: Any) -> Any:
    """As `resolve`, but text that is nothing like a file's name is a list of that one text."""
    located = locate(source)
    is_text = isinstance(located, str) and not re.search(r"\.\w{1,7}$|^\S*[/\\]\S*$", located)
    return [located] if is_text else resolve(located)
