"""Saves unfinished Gibbs chains, as often as is cheap, and never in the place of other work."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import xarray as xr

from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.results import storage
from zoo.results.files import Output

_LEAST_SECONDS = 3.0
_SAMPLING_FOR_EACH_SECOND_SAVING = 60


def beside(path: Path) -> Path:
    """Return where a run keeps its checkpoints while `path` holds other work."""
    return path.with_name(f"{path.name}.checkpoint")


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


class Destination:
    """The file of one run. Until the run is finished it replaces only what it has itself saved."""

    def __init__(self, output: Output, resumed: bool = False):
        self.output, self.path = output, output.checked()
        self.ours = _identity(self.path) if resumed else None

    def checkpoint(self, tree: xr.DataTree) -> Path:
        """Save unfinished work, and return where."""
        content = storage.encoded(tree, is_finished=False)
        if _identity(self.path) not in (None, self.ours):
            return self.output._replace(path=beside(self.path), overwrite=False).write(content)
        self.ours = _identity(self.output.write(content))
        return self.path

    def finish(self, tree: xr.DataTree) -> None:
        self.ours = _identity(self.output.write(storage.encoded(tree)))
        if beside(self.path).is_file() and self.output.kind.holds(beside(self.path)):
            beside(self.path).unlink(missing_ok=True)


class Checkpoints:
    """As a context, it also saves the latest chains on Ctrl-C or an error.

    `tree` gives what to write for some chains. With no destination, nothing is written.
    """

    def __init__(
        self,
        destination: Destination | None,
        tree: Callable[[list[Chain]], xr.DataTree],
        chains: list[Chain],
    ):
        self.destination, self.tree, self.chains = destination, tree, chains
        self.due = time.monotonic() + _LEAST_SECONDS
        self.is_saved = False

    def __enter__(self) -> "Checkpoints":
        if self.destination and not self.destination.path.exists():
            self._save(self.destination)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.destination and kind:
            if any(chain.sweeps for chain in self.chains):
                self._save(self.destination)
            if self.is_saved:
                logging.getLogger("zoo").warning(f"To carry on: zoo resume {self.destination.path}")

    def offer(self, chains: list[Chain]) -> None:
        self.chains = chains
        if self.destination and time.monotonic() >= self.due:
            self._save(self.destination)

    def _save(self, destination: Destination) -> None:
        start = time.monotonic()
        try:
            destination.checkpoint(self.tree(self.chains))
            self.is_saved = True
        except InputError as error:
            logging.getLogger("zoo").warning(f"{error} Sampling goes on without this checkpoint.")
        spent = time.monotonic() - start
        self.due = time.monotonic() + max(_LEAST_SECONDS, _SAMPLING_FOR_EACH_SECOND_SAVING * spent)
