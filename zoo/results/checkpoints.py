"""Saves unfinished Gibbs chains, as often as is cheap."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import xarray as xr

from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.chains import Chain
from zoo.inference.settings import Settings
from zoo.results import storage

_LEAST_SECONDS = 3.0
_SAMPLING_FOR_EACH_SECOND_SAVING = 40


class Checkpoints:
    """As a context, it also saves the latest chains on Ctrl-C. With no path it does nothing."""

    def __init__(
        self,
        path: Path | None,
        model: Model[Any],
        data: Any,
        settings: Settings,
        chains: list[Chain],
    ):
        self.path, self.fit = path, (model, data, settings)
        self.latest: Callable[[], list[Chain]] = lambda: chains
        self.due = time.monotonic() + _LEAST_SECONDS
        self.is_saved = False

    def __enter__(self) -> Self:
        if self.path and not self.path.exists():  # an earlier fit is kept until there are draws
            self._save(self.path)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.path and kind and issubclass(kind, KeyboardInterrupt):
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
            storage.write(storage.stamped(xr.DataTree(), *self.fit, self.latest()), path)
            self.is_saved = True
        except InputError as error:
            logging.getLogger("zoo").warning(f"{error} Sampling goes on without this checkpoint.")
        spent = time.monotonic() - start
        self.due = time.monotonic() + max(_LEAST_SECONDS, _SAMPLING_FOR_EACH_SECOND_SAVING * spent)
