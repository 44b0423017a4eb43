"""Saves unfinished Gibbs chains, as often as is cheap."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import xarray as xr

from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.results import storage

_LEAST_SECONDS = 3.0
_SAMPLING_FOR_EACH_SECOND_SAVING = 60


class Checkpoints:
    """As a context, it also saves the latest chains on Ctrl-C or an error.

    `tree` gives what to write for some chains. With no path, nothing is written.
    """

    def __init__(
        self, path: Path | None, tree: Callable[[list[Chain]], xr.DataTree], chains: list[Chain]
    ):
        self.path, self.tree = path, tree
        self.latest: Callable[[], list[Chain]] = lambda: chains
        self.due = time.monotonic() + _LEAST_SECONDS
        self.is_saved = False

    def __enter__(self) -> Self:
        if self.path and not self.path.exists():  # an earlier file is not replaced by no work
            self._save(self.path)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.path and kind:
            if any(chain.sweeps for chain in self.latest()):
                self._save(self.path)
            if self.is_saved:
                logging.getLogger("zoo").warning(f"To carry on: zoo resume {self.path}")

    def offer(self, latest: Callable[[], list[Chain]]) -> None:
        self.latest = latest
        if self.path and time.monotonic() >= self.due:
            self._save(self.path)

    def _save(self, path: Path) -> None:
        start = time.monotonic()
        try:
            storage.write(self.tree(self.latest()), path)
            self.is_saved = True
        except InputError as error:
            logging.getLogger("zoo").warning(f"{error} Sampling goes on without this checkpoint.")
        spent = time.monotonic() - start
        self.due = time.monotonic() + max(_LEAST_SECONDS, _SAMPLING_FOR_EACH_SECOND_SAVING * spent)
